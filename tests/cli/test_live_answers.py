"""What a live command makes of answers that are unusual, wrong, or from the wrong place."""

import os
import socket
import subprocess
import threading
from contextlib import ExitStack, suppress

import brotli
import pytest

from netkit.net.poller import allow_open_files
from tests.support.captures import datagram, save
from tests.support.faults import BAD_GATEWAY
from tests.support.hosts import TIME_LIMIT, address_of, python_of, wait_until
from tests.support.needs import CAPTURES, ROOT, not_on_windows, skip_on_windows
from tests.support.web import DOWN, UP, mqtt, recorded, request, response
from tests.support.web_servers import certificate, serve_beadgame, serve_canned, serve_echo

SNAKE_PING = bytes.fromhex("08011200")


@pytest.fixture(params=["127.0.0.1", "127.0.0.2"], ids=["port", "address"])
def misdirected(request, local):
    """An echo server that answers from another socket, as its address and that socket's."""
    skip_on_windows("a second socket on a connected one's port might take its datagrams")
    front, back = local.socket(), local.socket(request.param)

    def echo():
        with suppress(OSError):
            while True:  # until the socket times out or is closed
                back.sendto(*front.recvfrom(2000))

    threading.Thread(target=echo, daemon=True).start()
    return address_of(front), address_of(back)


def test_send_shows_a_reply_from_elsewhere(local, misdirected):
    server, other = misdirected
    result = local.run(f"send udp://{server} text hi --json")
    assert [(r["src"], r["fields"]["hex"]) for r in result.records[1:]] == [(other, "6869")]
    assert f"came from {other}" in result.err


def test_a_reply_from_elsewhere_does_not_answer_a_game(local, misdirected):
    server, other = misdirected
    result = local.run(f"send snake://{server} ping")
    assert result.code == 1
    assert f"came from {other}" in result.err.splitlines()[-1]


def test_ping_names_where_the_reply_came_from(local, misdirected):
    server, other = misdirected
    result = local.run(f"ping udp://{server} -c 1 --json")
    assert result.code == 1
    assert f"came from {other}" in result.records[0]["reason"]


def test_watching_a_silent_server_fails_however_short_the_watch(local):
    result = local.run(f"stats hpw://{address_of(local.socket())} --duration 50ms")
    assert (result.code, "nothing came from" in result.err) == (1, True)


def test_replay_fails_if_a_broker_refuses_what_the_recorded_one_took(local, tmp_path):
    connect = mqtt(UP, 0x10, "MQTT", b"\5\2\0\x3c\0", "me")
    accepted, publish = mqtt(DOWN, 0x20, bytes(3)), mqtt(UP, 0x32, "a", b"\0\1\0hi")
    capture = recorded(tmp_path, [connect, accepted, publish, mqtt(DOWN, 0x40, b"\0\1")])
    (listener := local.socket(kind=socket.SOCK_STREAM)).listen()
    replay = local.start(f"replay {capture} --to mqtt://{address_of(listener)} --topspeed")
    with listener.accept()[0] as broker:
        broker.settimeout(TIME_LIMIT)
        for _, answer in (accepted, mqtt(DOWN, 0x40, b"\0\1\x87")):
            broker.recv(99)
            broker.sendall(answer)
        result = replay.finish()
    assert (result.code, "refused: not authorised" in result.err) == (1, True)


def test_replay_names_where_the_reply_came_from(local, misdirected, tmp_path):
    server, other = misdirected
    capture = save(tmp_path / "a.pcap", [datagram(SNAKE_PING)])
    result = local.run(f"replay {capture} --to udp://{server} --json")
    assert f"came from {other}" in result.err
    assert result.records[-1]["replies"] == 0


def test_proxy_names_where_the_reply_came_from(local, misdirected):
    server, other = misdirected
    proxy = local.start(f"proxy --to udp://{server} --duration 30s")
    port = int(proxy.await_line().rpartition(":")[2])
    local.socket().sendto(b"hi", ("127.0.0.1", port))
    assert other in proxy.await_line("came from", "err")


@pytest.mark.parametrize("scheme", ["http", "mqtt", "duxit", "ws", "socketio"])
def test_a_filtered_port_loses_each_probe_within_the_wait(lan, scheme):
    host = lan.host()
    host.firewall("input", "tcp dport 7000 drop")
    # At 5 s for each connection, as without -W, these would outlast the test's time limit.
    result = host.run(f"ping {scheme}://127.0.0.1:7000 -c 10 -i 20ms -W 50ms --json")
    assert result.records[-1]["sent"] == 10
    assert result.records[-1]["loss_percent"] == 100


@pytest.mark.parametrize("scheme", ["duxit", "http", "mqtt"])
def test_the_probes_after_a_server_is_killed_are_lost(isolated, scheme):
    server = serve_beadgame(isolated) if scheme == "mqtt" else isolated.serve("duxit")
    target = server.broker if scheme == "mqtt" else server.target.replace("duxit", scheme)
    ping = isolated.start(f"ping {target} -i 100ms -W 10s --max-loss 1% --json")
    ping.await_line('"seq"')
    server.kill()
    for _ in range(2):
        ping.await_line("port closed")
    *probes, totals = ping.interrupt().records
    refused = sum("port closed" in (each["reason"] or "") for each in probes)
    assert totals["unsent"] == 0
    assert totals["sent"] - totals["received"] >= refused


@pytest.mark.parametrize("game", ["duxit", "beadgame", "cinemania"])
def test_a_gateways_error_is_not_a_games_answer(local, game):
    port, _ = serve_canned(local, BAD_GATEWAY)
    result = local.run(f"ping {game}://127.0.0.1:{port} -c 1 -W 10s --json")
    assert result.code == 1
    assert "status 502" in result.records[0]["reason"]


@pytest.mark.parametrize("game", ["duxit", "beadgame", "cinemania"])
def test_check_does_not_judge_a_gateway(local, game):
    port, _ = serve_canned(local, BAD_GATEWAY)
    result = local.run(f"check {game}://127.0.0.1:{port}")
    assert result.is_one_line_error(1, "only a gateway answers, with status 502")
    assert result.out == ""


def test_replay_does_not_count_server_errors_as_replies(local):
    port, _ = serve_canned(local, BAD_GATEWAY)
    capture = CAPTURES / "cinemania-game.pcapng"
    result = local.run(f"replay {capture} --to cinemania://127.0.0.1:{port} --topspeed --json")
    assert result.code == 1
    assert result.records[-1]["replies"] == 0


def test_a_huge_error_response_is_shown_and_fails(local):
    port, _ = serve_canned(local, response(b"x" * 20_000_000, 500)[1])
    result = local.run(f"send http://127.0.0.1:{port} get / --json")
    assert result.code == 1
    assert result.records[-1]["fields"]["status"] == 500


def test_a_brotli_response_is_read(local):
    body = brotli.compress(b'{"score":1}')
    port, _ = serve_canned(local, response(body, content_encoding="br")[1])
    result = local.run(f"send http://127.0.0.1:{port} get / --json")
    assert result.code == 0
    assert result.records[-1]["fields"]["json"] == {"score": 1}


def test_a_socketio_server_may_refuse_polling(local):
    port = serve_echo(local, transports=["websocket"])
    result = local.run(f"send socketio://127.0.0.1:{port} echo 7 --json")
    assert result.code == 0, result.err
    assert result.records[-1]["type"] == "ack"


def test_an_hpw_join_needs_a_sign_of_the_server(local, tmp_path):
    (script := tmp_path / "s.yaml").write_text("steps: [join]")
    result = local.run(f"run {script} --target hpw://{address_of(local.socket())}")
    assert result.code == 1
    assert "no answer" in result.out


def test_ping_takes_hundreds_of_web_targets(local):
    port, _ = serve_canned(local, response()[1])
    targets = [f"http://127.0.0.1:{port}/{number}" for number in range(230)]
    result = local.run("ping -c 1 -W 20s --json", *targets)
    assert sum(record.get("received", 0) for record in result.records) == 230


@not_on_windows("a socket is no descriptor")
def test_ping_works_with_descriptors_above_1023(local):
    port, _ = serve_canned(local, response()[1])
    allow_open_files(2048)
    with ExitStack() as stack:
        while stack.enter_context(open(os.devnull)).fileno() < 1024:  # noqa: PTH123
            pass
        argv = local.argv(f"ping -c 1 -W 20s http://127.0.0.1:{port}")
        done = subprocess.run(argv, pass_fds=range(3, 1025), timeout=TIME_LIMIT, cwd=ROOT)
    assert done.returncode == 0


@pytest.mark.parametrize("scheme", ["http", "ws", "mqtt"])
def test_a_targets_password_is_in_no_output_or_report(isolated, tmp_path, scheme):
    if scheme == "mqtt":
        port = serve_beadgame(isolated).broker.rpartition(":")[2]
    else:
        port, _ = serve_canned(isolated, BAD_GATEWAY)
    target = f"{scheme}://ann:hunter2@127.0.0.1:{port}"
    step = {"http": "request", "ws": "ping", "mqtt": "pingreq"}[scheme]
    (script := tmp_path / "s.yaml").write_text(
        f"steps: [send: {step}, {{expect: malformed, within: 100ms}}]"
    )
    reports = f"--junit {tmp_path}/r.xml --html {tmp_path}/r.html"
    sent = {"http": "get /", "ws": "ping", "mqtt": "publish a b"}[scheme]
    results = [
        isolated.run(f"run {script} --target {target} {reports}"),
        isolated.run(f"ping {target} -c 1 --json"),
        isolated.run(f"send {target} {sent} -v"),
    ]
    shown = [each.out + each.err for each in results]
    shown += [(tmp_path / name).read_text() for name in ("r.xml", "r.html")]
    assert 2 not in [each.code for each in results]
    assert [text for text in shown if "hunter2" in text or "YW5uOmh1" in text] == []


def test_a_tls_targets_only_connection_is_to_the_server(local, tmp_path):
    port = serve_echo(local, cert := certificate(tmp_path))
    sender = local.start(f"send wss://localhost:{port}/ws text hi -W 20s --ca-file {cert}")
    sender.await_line("hi")
    sockets = wait_until(python_of(sender.popen).net_connections)
    own = {each.laddr for each in sockets}  # on Windows, a socket pair is a TCP connection
    outward = [each for each in sockets if each.raddr not in own]
    assert [(each.type, each.raddr.port) for each in outward] == [(socket.SOCK_STREAM, port)]


def test_replay_does_not_send_a_request_that_the_capture_cut(local, tmp_path):
    way, cut = request("POST", "/cut", b"0123456789")
    turns = [request("GET", "/whole"), response(), (way, cut[:-4]), (way, 4)]
    port, requests = serve_canned(local, response()[1])
    result = local.run(f"replay {recorded(tmp_path, turns)} --to http://127.0.0.1:{port} --json")
    assert [each.split()[1] for each in requests] == [b"/whole"]
    assert "not wholly captured" in result.records[-1]["skipped_by_reason"]
