"""Recorded cookies and logins go only to the host that they were recorded for."""

import json
import socket

import pytest

from tests.support.captures import datagram, save, stream
from tests.support.hosts import address_of
from tests.support.profile_servers import profile_in, serve_http
from tests.support.web import (
    DOWN,
    MQTT_CONNECT,
    UP,
    engine_socket,
    frame,
    mqtt,
    recorded,
    request,
    response,
)
from tests.support.web_servers import serve_canned


def visit(host, mark):
    secrets = {"cookie": f"id={mark}1", "authorization": f"Bearer {mark}2", "x_api_key": f"{mark}3"}
    asked = request("GET", f"/a?page=2&access_token={mark}4", host=host, accept="a/b", **secrets)
    return [asked, response()]


def replayed(local, tmp_path, turns, options="", scheme="http"):
    """The result, and all that the server got."""
    port, requests = serve_canned(local, response()[1])
    result = local.run(
        f"replay {recorded(tmp_path, turns)} --to {scheme}://127.0.0.1:{port} --json {options}"
    )
    return result, b"".join(requests)


def test_another_hosts_credentials_are_withheld(local, tmp_path):
    result, got = replayed(local, tmp_path, visit("game.example", "SEK"))
    assert b"SEK" not in got
    assert got.startswith(b"GET /a?page=2 HTTP/1.1")
    assert b"a/b" in got
    assert "withheld the header cookie, recorded for game.example" in result.err


@pytest.mark.parametrize("options", ["", "--dry-run"])
def test_what_is_withheld_is_listed(local, tmp_path, options):
    result, _ = replayed(local, tmp_path, visit("game.example", "SEK"), options)
    assert result.records[-1]["withheld"] == [
        "the header authorization",
        "the header cookie",
        "the header x-api-key",
        "the parameter access_token",
    ]


def test_a_secret_inside_another_header_or_a_path_is_withheld(local, tmp_path):
    headers = {"referer": "http://a/?token=SEK1", "sec_websocket_protocol": "access_token, SEK2"}
    asked = request("GET", "/eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhbm4ifQ.SEK3/a", **headers)
    result, got = replayed(local, tmp_path, [asked, response()])
    assert b"/a HTTP/1.1" in got
    assert b"SEK" not in got
    assert "withheld the header referer" in result.err


def test_each_site_in_a_capture_keeps_its_own(local, tmp_path):
    _, got = replayed(local, tmp_path, visit("127.0.0.1:81", "OWN") + visit("b.example", "SEK"))
    assert got.count(b"OWN") == 4
    assert b"SEK" not in got


@pytest.mark.parametrize("scheme", ["http", "tcp"])
def test_a_flag_sends_them(local, tmp_path, scheme):
    _, got = replayed(local, tmp_path, visit("game.example", "SEK"), "--send-credentials", scheme)
    assert got.count(b"SEK") == 4


def test_a_plain_tcp_replay_leaves_out_a_connection_that_has_some(local, tmp_path):
    result, got = replayed(local, tmp_path, visit("game.example", "SEK"), scheme="tcp")
    assert got == b""
    assert result.is_one_line_error(2, "--send-credentials")


def test_an_mqtt_login_is_withheld(local, tmp_path):
    connect = mqtt(UP, 0x10, "MQTT", b"\x04\xc2\x00\x3c", "id", "SEKuser", "SEKword")
    result, got = replayed(local, tmp_path, [connect], "", "mqtt")
    assert b"MQTT" in got
    assert b"SEK" not in got
    assert "withheld the MQTT login" in result.err


LOGIN = {"user": "ann", "password": "SEKword", "token": "red"}


@pytest.mark.parametrize(
    ("host", "options", "is_sent"),
    [("a", "", False), ("a", "--send-credentials", True), ("127.0.0.1", "", True)],
)
def test_a_password_in_a_body_stays_with_its_host(local, tmp_path, host, options, is_sent):
    turns = [request("POST", "/login", LOGIN, host=host), response()]
    port, received = serve_http(local, lambda *_: (200, b""))
    result = local.run(f"replay {recorded(tmp_path, turns)} --to http://127.0.0.1:{port} {options}")
    assert json.loads(received[0][3]) == LOGIN | ({} if is_sent else {"password": "*******"})
    assert ("withheld the field password, recorded for a" in result.err) != is_sent


def test_a_password_in_a_publish_is_withheld(local, tmp_path):
    capture = recorded(tmp_path, [MQTT_CONNECT, mqtt(UP, 0x30, "t", json.dumps(LOGIN).encode())])
    result = local.run(f"replay {capture} --to mqtt://127.0.0.1:1 --dry-run --json")
    assert result.records[-1]["withheld"] == ["the field password"]


def test_a_password_in_a_plain_datagram_is_withheld(local, tmp_path):
    save(tmp_path / "x.pcap", [datagram(b"user=ann&password=SEKword")])
    sock = local.socket()
    local.run(f"replay {tmp_path}/x.pcap --to udp://{address_of(sock)} --wait 0")
    assert sock.recv(99) == b"user=ann&password=*******"


@pytest.mark.parametrize("session", ["", 'session.login = [{ send = "ping" }]'])
def test_a_protobuf_password_is_withheld_outside_a_login(local, tmp_path, session):
    save(tmp_path / "x.pcap", [datagram(b"\x12\x0e\x0a\x03Ann\x12\x07SEKword")])
    profile, sock = profile_in(tmp_path, f'schema.type = "Packet"\n{session}'), local.socket()
    local.run(f"replay {tmp_path}/x.pcap --to {address_of(sock)} --profile {profile} --wait 0")
    assert sock.recv(99) == b"\x12\x05\x0a\x03Ann"


def test_a_message_that_is_only_a_password_is_sent_empty(local, tmp_path):
    save(tmp_path / "x.pcap", [datagram(b"\x12\x07SEKword")])
    text = 'schema.type = "Hello"\nsession.login = [{ send = "Hello" }]'
    profile, sock = profile_in(tmp_path, text), local.socket()
    local.run(f"replay {tmp_path}/x.pcap --to {address_of(sock)} --profile {profile} --wait 0")
    assert sock.recv(99) == b""


@pytest.mark.parametrize("cut", [10, 17, 22, 25, 29])
def test_a_secret_that_spans_two_segments_is_withheld(local, tmp_path, cut):
    line = b'{"user":"ann","token":"SEK-4711"}\n'
    save(tmp_path / "x.pcap", stream(line[:cut], line[cut:]))
    listener = local.socket(kind=socket.SOCK_STREAM)
    listener.listen()
    local.run(f"replay {tmp_path}/x.pcap --to tcp://{address_of(listener)} --wait 0")
    with listener.accept()[0] as connection, connection.makefile("rb") as received:
        sent = received.readline()
    assert len(sent) == len(line)
    assert sent.startswith(b'{"user":"ann","token":"')
    assert sent.endswith(b'*****"}\n')  # its first letters alone may be a game's word


TOKENS = 'syntax = "proto3"; message Packet { uint32 player = 1; string token = 2; }'


@pytest.mark.parametrize(("token", "is_sent"), [(b"SEK4711", False), (b"top_hat", True)])
def test_a_protobuf_token_is_withheld_unless_it_is_a_word(local, tmp_path, token, is_sent):
    save(tmp_path / "x.pcap", [datagram(payload := b"\x08\x01\x12\x07" + token)])
    (tmp_path / "t.proto").write_text(TOKENS)
    sock, schema = local.socket(), f"--proto {tmp_path}/t.proto --type Packet"
    local.run(f"replay {tmp_path}/x.pcap --to {address_of(sock)} {schema} --wait 0")
    assert sock.recv(99) == (payload if is_sent else b"\x08\x01")


@pytest.mark.parametrize(("options", "withheld"), [("", ["the field sessionId"]), ("--adapt", [])])
def test_an_id_that_the_live_server_replaces_is_not_withheld(local, tmp_path, options, withheld):
    turns = [
        *engine_socket(4),
        frame(DOWN, '0{"sid":"e1","upgrades":[],"pingInterval":25000,"pingTimeout":20000}'),
        frame(UP, "40"),
        frame(DOWN, '40{"sid":"Zx81-Qa7"}'),
        frame(UP, '42["move",{"sessionId":"Zx81-Qa7"}]'),
    ]
    target = "--to socketio://127.0.0.1:1 --dry-run --json"
    result = local.run(f"replay {recorded(tmp_path, turns)} {target} {options}")
    assert result.records[-1]["withheld"] == withheld
