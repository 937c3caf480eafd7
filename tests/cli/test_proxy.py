"""`proxy` over UDP."""

import json
import sys
from math import sqrt

import pytest

from tests.support.hosts import address_of
from tests.support.needs import ROOT
from tests.support.proxying import await_ticks, messages_in, start_proxy, summary_of, udp_pair
from tests.support.snake import encode, kind_of
from tests.support.terminal import Terminal


def test_each_client_has_its_own_upstream_and_both_ways_are_decoded(local):
    first, proxy, server = udp_pair(local)
    second = local.socket()
    assert proxy.target.startswith("udp://127.0.0.1:")
    requests, upstreams = {first: encode("ping", 7), second: bytes(65_507)}, set()
    for client, request in requests.items():
        client.sendto(request, proxy.address)
        payload, upstream = server.recvfrom(2**16)
        server.sendto(encode("ack", len(payload)), upstream)
        reply, source = client.recvfrom(99)
        assert reply == encode("ack", len(request))
        assert source == proxy.address
        upstreams.add(upstream)
    result = proxy.interrupt()
    assert result.code == 0
    assert len(upstreams) == 2
    assert summary_of(result)["clients"] == 2
    one, two, there = map(address_of, (first, second, server))
    assert [(m["src"], m["dst"], m["type"]) for m in messages_in(result)[:2]] == [
        (one, there, "ping"),
        (there, one, "ack"),
    ]
    assert [event["client"] for event in result.events("client")] == [one, two]
    assert "--bind 0.0.0.0" in result.err


def test_ping_measures_the_loss_and_the_delay(local):
    server = local.serve("snake")
    proxy = start_proxy(local, server.target, "--loss 20% --delay 30ms --seed 1 -q")
    count, share = 500, 1 - 0.8**2
    ping = local.run(f"ping {proxy.target} -c {count} -i 1ms -W 1500ms --json").records
    summary = summary_of(proxy.interrupt())
    assert ping[-1]["loss_percent"] / 100 == pytest.approx(
        share, abs=3 * sqrt(share * (1 - share) / count)
    )
    dropped = summary["to_server"]["dropped"] + summary["to_client"]["dropped"]
    assert count - ping[-1]["received"] == dropped
    # A busy machine can only add to a round trip.
    assert 60 <= min(probe["rtt_ms"] for probe in ping[:-1] if probe["rtt_ms"]) < 70


def test_a_snake_game_survives_heavy_loss(lan):
    host = lan.host()
    server = host.serve("snake --tick 500ms --seed 1")
    proxy = start_proxy(host, server.target, "--loss 20% --seed 1 --announce")
    player = host.start(f"serve snake --join {proxy.target} --name ann --json --duration 1m")
    player.await_line('"joined"')
    state = await_ticks(proxy, 6)
    assert [each["role"] for each in state["players"]["players"]] == ["MASTER", "DEPUTY"]
    assert [snake["state"] for snake in state["snakes"]] == ["ALIVE", "ALIVE"]
    result = player.interrupt()
    assert result.code == 0
    assert len(result.events("joined")) == 1
    assert result.events("takeover") == []
    summary = summary_of(proxy.interrupt())
    assert min(summary[way]["dropped"] for way in ("to_server", "to_client")) > 0


def test_where_and_direction_limit_the_impairment(local):
    options = """--loss 100 --direction to-client --where 'type == "ack"'"""
    client, proxy, server = udp_pair(local, options, scheme="snake")
    client.send(encode("ack"))
    payload, upstream = server.recvfrom(99)
    for kind in ("ack", "ping"):
        server.sendto(encode(kind), upstream)
    assert kind_of(payload) == "ack"
    assert kind_of(client.recv(99)) == "ping"
    effects = [message.get("impairment") for message in messages_in(proxy.interrupt())]
    assert effects == [None, {"dropped": True}, None]


def test_a_seed_repeats_a_run_and_the_output_tells_what_arrives(local):
    def run():
        options = "--loss 10% --duplicate 10% --corrupt 10% --reorder 10% --seed 5"
        client, proxy, server = udp_pair(local, options)
        for number in range(100):
            client.send(bytes([number]) * 4)
        effects = [
            json.loads(proxy.await_line('"fields"')).get("impairment", {}) for _ in range(100)
        ]
        copies = [0 if "dropped" in effect else 1 + ("duplicated" in effect) for effect in effects]
        arrived = [server.recv(99) for _ in range(sum(copies))]
        numbers = [sorted(payload)[1] for payload in arrived]  # of four bytes, three are intact
        assert [numbers.count(number) for number in range(100)] == copies
        assert numbers != sorted(numbers)
        assert {
            n for n, payload in zip(numbers, arrived, strict=True) if len(set(payload)) > 1
        } == {n for n, effect in enumerate(effects) if "corrupted_byte" in effect}
        return effects, sorted(arrived)

    assert run() == run()


def test_a_server_that_is_down_is_reported_and_may_start_later(lan):
    host = lan.host()
    proxy, client = start_proxy(host, "udp://127.0.0.1:7000"), host.socket()
    client.sendto(b"early", proxy.address)
    proxy.await_line("127.0.0.1:7000: port closed", stream="err")
    server = host.socket(port=7000)
    client.sendto(b"", proxy.address)
    assert server.recv(99) == b""


def test_on_the_lan_it_serves_other_machines(lan):
    middle, far = lan.host(red="10.1.0.1/24"), lan.host(red="10.1.0.2/24")
    server = middle.serve("hpw --port 7000")
    proxy = start_proxy(middle, server.target, "--listen 49099 --bind 0.0.0.0 --announce")
    assert proxy.target == "hpw://10.1.0.1:49099"
    found = far.run("discover hpw://10.1.0.1 --duration 3.2s --json").records
    assert [game["target"] for game in found] == [proxy.target]
    assert far.run(f"ping {proxy.target} -c 1").code == 0
    clients = [event["client"] for event in proxy.interrupt().events("client")]
    assert not any(client.endswith(":49099") for client in clients)  # it hears its own broadcasts
    assert clients[-1].startswith("10.1.0.2:")


def test_a_server_out_of_earshot_is_asked_for_its_announcement(lan):
    near, far = lan.host(red="10.1.0.1/24"), lan.host(red="10.1.0.2/24")
    far.firewall("output", "ip daddr 239.192.0.4 drop")
    server = far.serve("snake --bind 10.1.0.2 --name friday")
    proxy = start_proxy(near, server.target, "--announce")
    found = near.run("discover --protocol snake --duration 1.5s --json").records
    assert [(game["name"], game["target"]) for game in found] == [("friday", proxy.target)]


def test_a_profile_is_decoded_and_announced_if_its_port_is_kept(lan):
    host, orbit = lan.host(), "--profile docs/orbit/orbit.toml"
    server = host.start_program([*host.prefix, sys.executable, ROOT / "docs/orbit/server.py"])
    server.await_line("listening")
    astray = start_proxy(host, "127.0.0.1", f"{orbit} --announce")
    astray.await_line("--listen 127.0.0.2:7777", stream="err")
    proxy = start_proxy(host, "127.0.0.1", f"{orbit} --announce --listen 127.0.0.2:7777")
    found = host.run(f"discover {orbit} --duration 1.5s --json").records
    assert {game["target"] for game in found} == {"orbit://127.0.0.1:7777", proxy.target}
    assert host.run(f"ping {proxy.target} {orbit} -c 1").code == 0
    assert [message["type"] for message in messages_in(proxy.interrupt())] == ["ping", "pong"]


def test_a_bare_schema_needs_no_type(local):
    schema = "--proto netkit/games/snake/codec/schema/modern.proto"
    client, proxy, server = udp_pair(local, f"{schema} --loss 100 --where 'msg_seq == 1'")
    for number in (1, 2):
        client.send(encode("ping", number))
    assert server.recv(99) == encode("ping", 2)
    assert [message["type"] for message in messages_in(proxy.interrupt())] == ["ping", "ping"]


def test_a_terminal_gets_a_table_and_the_closing_counts(lan):
    host = lan.host()
    terminal = Terminal(host, "proxy --listen :7001 --to 127.0.0.1:7000 --loss 100%")
    terminal.wait_for("snake://127.0.0.1:7001")
    host.socket().sendto(encode("error", error_message="\x1b[2J"), ("127.0.0.1", 7001))
    terminal.wait_for("[dropped]")
    terminal.type("\x03")
    assert terminal.finish() == 0
    assert "to server: 1 datagram, 10 bytes; 1 dropped" in terminal.text
    assert b"\x1b[2J" not in terminal.raw


@pytest.mark.parametrize(
    ("options", "code", "cause"),
    [
        ("--to tcp://127.0.0.1:1 --loss 1%", 2, "use --delay or --jitter"),
        ("--to 127.0.0.1:1 --where 'type == \"ack\"'", 2, "add --loss"),
        ("--to 127.0.0.1:1 --delay 50", 2, "a bare number is seconds"),
        ("--to 127.0.0.1:7000 --listen 0.0.0.0:7000", 2, "the proxy itself"),
        ("--to 127.0.0.1:1 --listen :2 --bind :3", 2, "keep one"),
        ("--to 239.192.0.4:9192", 2, "one server"),
        ("--to udp://127.0.0.1:1 --announce", 2, "nothing to --announce"),
        ("--to 10.9.9.9:1", 1, "no route"),
        ("--to tcp://127.0.0.1:1 --listen 10.9.9.9", 3, "not an address of this machine"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_no_capture(lan, tmp_path, options, code, cause):
    result = lan.host().run(f"proxy {options} --write", tmp_path / "out")
    assert result.is_one_line_error(code, cause)
    assert result.out == ""
    assert list(tmp_path.iterdir()) == []
