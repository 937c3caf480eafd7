"""`check` on what the proxy recorded."""

from netkit.games.hpw import codec
from tests.support.captures import tshark_fields
from tests.support.hosts import address_of
from tests.support.proxying import (
    await_ticks,
    connect,
    messages_in,
    start_proxy,
    tcp_listener,
    udp_pair,
)
from tests.support.snake import encode


def record_a_game(host, path, options):
    """A player that first asks for the announcement, without which most rules are skipped."""
    server = host.serve("snake --tick 500ms --seed 1")
    proxy = start_proxy(host, server.target, f"--announce --seed 1 {options} --write", path)
    asker = host.socket()
    for number in range(5):
        asker.sendto(encode("discover", number), proxy.address)
    host.start(f"watch {proxy.target} --json")
    await_ticks(proxy, 3)
    return messages_in(proxy.interrupt())


def rules_passed(host, path):
    records = host.run("check --json", path).records
    assert [record for record in records if record["verdict"] in ("fail", "warn")] == []
    return {record["rule"] for record in records if record["verdict"] == "pass"}


def test_an_unimpaired_conversation_is_judged_in_full(lan, tmp_path):
    host, path = lan.host(), tmp_path / "out"
    shown = record_a_game(host, path, "")
    assert {"ACK-1", "JOIN-6", "PLR-3", "MOVE-1"} <= rules_passed(host, path)
    saved = host.run("decode --json", path).records
    assert [(m["frame"], m["fields"]) for m in saved] == [(m["frame"], m["fields"]) for m in shown]


def test_a_server_is_not_blamed_for_ignoring_what_never_reached_it(local, tmp_path):
    options = """--loss 100% --where 'type == "ping"' --write"""
    client, proxy, server = udp_pair(local, options, tmp_path / "out", scheme="hpw")
    for number in range(20):
        client.send(codec.encode("ping", time=float(number), resend=True))
    client.send(codec.encode("chat", text="anyone there?"))
    server.sendto(codec.encode("chat", text="yes"), server.recvfrom(999)[1])
    client.recv(999)
    proxy.interrupt()
    assert "HPW-CHECKSUM" in rules_passed(local, tmp_path / "out")


def test_a_game_on_a_bad_network_passes_and_its_losses_are_marked(lan, tmp_path):
    host, path = lan.host(), tmp_path / "out"
    options = "--loss 20% --corrupt 10% --duplicate 20% --reorder 20% --delay 30ms --jitter 30ms"
    shown = record_a_game(host, path, options)
    assert {"WIRE-1", "SEQ-1"} <= rules_passed(host, path)
    dropped = tshark_fields(path, "frame.number", where='frame.comment contains "dropped"')
    assert dropped == [[str(m["frame"])] for m in shown if "dropped" in m.get("impairment", {})]


def test_a_delayed_stream_is_not_judged(local, tmp_path):
    listener, path = tcp_listener(local), tmp_path / "out"
    proxy = start_proxy(local, f"http://{address_of(listener)}", "--delay 1ms --write", path)
    client, _ = connect(local, proxy, listener)
    client.sendall(b"GET / HTTP/1.1\r\nHost: x\r\n\r\n")
    proxy.await_line('"request"')
    proxy.interrupt()
    assert local.run("check", path).is_one_line_error(2, "no --delay")
