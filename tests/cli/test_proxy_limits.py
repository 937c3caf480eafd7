"""The proxy goes on serving, in bounded memory, whatever its clients and its reader do."""

import socket
import subprocess
from contextlib import suppress
from random import Random

import pytest

from netkit.games.hpw import codec
from netkit.tools.proxy.inspector import MAX_CLIENTS
from tests.support.hosts import TIME_LIMIT, address_of, python_of
from tests.support.needs import not_on_windows
from tests.support.proxying import (
    connect,
    read_to_end,
    start_proxy,
    summary_of,
    tcp_listener,
    udp_pair,
)
from tests.support.snake import announcement, encode, join

MEGABYTE = 2**20


def memory_of(popen):
    return python_of(popen).memory_info().rss


def junk(random, samples):
    """Noise, or a real message: out of turn, cut short, or with a byte changed."""
    sample = random.choice(samples)
    cut = random.randrange(len(sample))
    changed = sample[:cut] + random.randbytes(1) + sample[cut + 1 :]
    return random.choice([random.randbytes(cut), sample, sample[:cut], changed])


def await_player(server):
    """Read up to the player's next datagram, and return where it came from."""
    while True:
        payload, source = server.recvfrom(2**16)
        if payload == b"player":
            return source


@not_on_windows("it has no descriptors to count, and no signal to end with")
def test_a_flood_of_junk_datagrams_from_many_ports_disturbs_no_player(local, tmp_path):
    options = """--reorder 30% --corrupt 30% --where 'type == "steer"' --write"""
    player, proxy, server = udp_pair(local, options, tmp_path / "out")
    samples = [join(), announcement(), encode("steer", direction="UP"), encode("ack", 2**40)]
    samples += [codec.encode("buttons", frame=9, keys=[1]), codec.encode("chat", text="hi")]
    random, upstreams, memory = Random(1), set(), []
    for _ in range(1000):  # in bursts that a socket's buffer can hold
        player.send(b"player")
        upstreams.add(upstream := await_player(server))
        server.sendto(b"answer", upstream)
        assert player.recv(99) == b"answer"
        memory.append(memory_of(proxy.popen))
        with socket.socket(type=socket.SOCK_DGRAM) as other:
            for _ in range(100):
                other.sendto(junk(random, samples), proxy.address)
    local.socket().sendto(b"player", proxy.address)
    assert await_player(server) not in upstreams
    assert len(upstreams) == 1
    assert max(memory) - memory[0] < 40 * MEGABYTE
    assert python_of(proxy.popen).num_fds() < 2 * MAX_CLIENTS + 20
    result = proxy.interrupt()
    assert summary_of(result)["to_server"]["received"] == 100_000 + 1001
    assert f"limit of {MAX_CLIENTS} clients" in result.err


def test_junk_on_many_connections_leaves_it_serving(local):
    listener = tcp_listener(local)
    proxy = start_proxy(local, f"tcp://{address_of(listener)} --profile docs/orbit/orbit.toml")
    samples = [bytes.fromhex(text) for text in ("4f52 0002 2a00", "4f52 0006 0801 1a02 0807")]
    random, before = Random(1), memory_of(proxy.popen)
    for _ in range(250):
        client, server = connect(local, proxy, listener)
        with client, server:
            client.sendall(data := b"".join(junk(random, samples) for _ in range(400)))
            client.shutdown(socket.SHUT_WR)
            assert read_to_end(server) == data
    assert memory_of(proxy.popen) - before < 40 * MEGABYTE
    assert summary_of(proxy.interrupt())["clients"] == 250


def test_connections_over_the_limit_are_refused_until_one_ends(local):
    listener = tcp_listener(local)
    proxy = start_proxy(local, f"tcp://{address_of(listener)}")
    (client, server), *_ = [connect(local, proxy, listener) for _ in range(MAX_CLIENTS)]
    with pytest.raises(ConnectionResetError), socket.create_connection(proxy.address) as extra:
        extra.recv(99)
    proxy.await_line(f"limit of {MAX_CLIENTS} connections", stream="err")
    client.shutdown(socket.SHUT_WR)
    assert read_to_end(server) == b""
    server.close()
    assert read_to_end(client) == b""
    client, server = connect(local, proxy, listener)
    client.sendall(b"hello")
    assert server.recv(99) == b"hello"


def test_a_peer_that_stops_reading_holds_up_only_its_own_connection(local):
    listener = tcp_listener(local)
    proxy = start_proxy(local, f"tcp://{address_of(listener)} -q")
    writer, deaf = connect(local, proxy, listener)
    sent = 0
    writer.settimeout(0.3)
    with suppress(TimeoutError):
        while sent < 100 * MEGABYTE:
            sent += writer.send(bytes(MEGABYTE))
    assert sent < 100 * MEGABYTE
    client, server = connect(local, proxy, listener)
    client.sendall(b"hello")
    assert server.recv(99) == b"hello"
    writer.close()
    assert len(read_to_end(deaf)) == sent


def test_what_a_long_delay_cannot_hold_is_dropped_and_counted(local):
    options = "--delay 10s --protocol raw --where 'length > 99' -q"
    client, proxy, server = udp_pair(local, options)
    for _ in range(1000):
        client.send(bytes(60_000))
        client.send(b"player")
        await_player(server)
    result = proxy.interrupt()
    assert summary_of(result)["to_server"]["unsent"] > 0
    assert "too much is being delayed" in result.err


def test_relaying_goes_on_while_nobody_reads_the_output(local):
    client, server = local.socket(), local.socket()
    argv = local.argv(f"proxy --to udp://{address_of(server)} --listen :0 --json --duration 1m")
    popen = subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    local.enter_context(popen)
    local.callback(popen.kill)
    port = int(popen.stdout.readline().rpartition(":")[2].strip('"}\n'))
    for _ in range(500):
        client.sendto(b"\xff" * 60_000, ("127.0.0.1", port))
        assert len(server.recv(2**16)) == 60_000
    assert "some messages are not shown" in "".join(popen.stderr.readline() for _ in range(3))
    popen.stdout.close()
    assert popen.wait(TIME_LIMIT) == 0
    assert popen.stderr.read() == ""


def test_a_datagram_that_is_still_delayed_at_the_end_is_counted(local):
    client, proxy, _ = udp_pair(local, "--delay 10s")
    client.send(b"late")
    proxy.await_line("late")
    assert summary_of(proxy.interrupt())["to_server"]["unsent"] == 1


def test_a_read_that_is_still_delayed_at_the_end_is_counted(local):
    listener = tcp_listener(local)
    proxy = start_proxy(local, f"tcp://{address_of(listener)}", "--delay 10s")
    connect(local, proxy, listener)[0].send(b"late")
    proxy.await_line("late")
    assert summary_of(proxy.interrupt())["to_server"]["unsent"] == 1
