"""Calls to a real grpcio server, and to servers that are not one."""

import json
import socket
import threading

import pytest
from hyperframe import frame as frames

from netkit import api
from netkit.carriers.grpc.standard import REFLECTION
from netkit.errors import NegativeAnswerError
from netkit.net.transports.http2 import _DrainingConnection
from tests.support import web
from tests.support.captures import tshark_fields
from tests.support.grpc import (
    ARENA,
    JOIN_ANN,
    OPENING,
    SETTINGS,
    WELCOME,
    Talk,
    data,
    prefixed,
    reset,
    serve_arena,
)
from tests.support.hosts import Lan
from tests.support.web import DOWN, UP
from tests.support.web_servers import certificate


@pytest.fixture(scope="module")
def arena():
    """One server for the tests that leave it as it was. Its `host` runs commands beside it."""
    with Lan() as lan:
        host = lan.host()
        server = serve_arena(host, "--gzip")
        server.host = host
        yield server


def send(server, arguments, *more):
    return server.host.run(f"send {server.target} {arguments}", *more)


def replies(result, server):
    assert result.code == 0, result.err
    return [each["fields"] for each in result.records if each["src"].endswith(f":{server.port}")]


def test_with_no_method_they_are_listed(arena):
    listed = send(arena, "").out.splitlines()
    assert (
        "arena.v1.Arena/Watch (arena.v1.WatchRequest) returns (stream arena.v1.Snapshot)" in listed
    )


@pytest.mark.parametrize("how", ["arena.v1.Arena/Join", f"arena.v1.Arena.Join --proto {ARENA}"])
def test_a_call_has_its_metadata_and_shows_only_its_own_messages(arena, how):
    done = send(arena, f"{how} --json --header 'Greeting: hi' --data", '{"name": "ann"}')
    assert replies(done, arena) == [{"player_id": 3, "motd": "hi ann"}]


@pytest.mark.parametrize("series", ['{"tick": 4} {"tick": 5}', '[{"tick": 4}, {"tick": 5}]'])
def test_a_stream_takes_several_requests(arena, series):
    done = send(arena, "play --json --data", series)
    assert [each["tick"] for each in replies(done, arena)] == [4, 5]


def test_a_template_comes_from_reflection(arena):
    assert json.loads(send(arena, "Play --template").out) == {"tick": 0, "dx": 0, "dy": 0}


def test_a_template_from_a_schema_needs_no_server(local):
    assert json.loads(local.run(f"send Join --template --proto {ARENA}").out) == {"name": ""}


def test_a_schema_with_no_service_is_refused(local):
    done = local.run("send grpc://127.0.0.1:1 Join --proto docs/orbit/orbit.proto")
    assert done.is_one_line_error(2, "needs a schema that declares a service")


def test_a_long_reply_is_shown_whole(arena):
    assert "unit29" in send(arena, "Watch --data", '{"ticks": 1, "units": 30}').out


@pytest.mark.parametrize(
    ("method", "fields", "code", "text"),
    [
        ("Join", '{"name": "taken"}', 1, "failed with ALREADY_EXISTS: name is taken ☹"),
        ("Join --deadline 200ms", '{"name": "stall"}', 1, "failed with DEADLINE_EXCEEDED"),
        ("Join", "{} {}", 2, "takes one request, and --data has 2"),
        ("Jion", "{}", 2, "did you mean 'Join'?"),
        ("Join --header 'te: x'", "{}", 2, "cannot be the name"),
    ],
)
def test_a_failure_is_named(arena, method, fields, code, text):
    assert send(arena, f"{method} --data", fields).is_one_line_error(code, text)


def test_a_saved_call_has_the_messages_that_tshark_finds(arena, tmp_path):
    saved = tmp_path / "call.pcapng"
    send(arena, f"Watch --write {saved} --data", '{"ticks": 3, "units": 3000}')
    options = "-d", f"tcp.port=={arena.port},http2"
    rows = tshark_fields(saved, "grpc.message_data", where="grpc", options=options)
    theirs = [each for (row,) in rows for each in row.split(",")]
    ours = [m.packet.payload.hex() for m in api.read_capture(saved) if m.type != "status"]
    assert (len(ours), sorted(ours)) == (13, sorted(theirs))


def test_ping_asks_for_health(arena):
    done = arena.host.run(f"ping {arena.target} -c 2 -i 10ms")
    assert (done.code, "2 received" in done.out, "the server" in done.out) == (0, True, False)


def test_a_script_holds_a_stream_open_between_other_calls(arena, tmp_path):
    (tmp_path / "play.yaml").write_text("""
        steps:
          - join: {headers: {greeting: hi}}
          - {send: Play, fields: {tick: 1}}
          - {expect: Snapshot, where: tick == 1, within: 5s}
          - {send: Join, fields: {name: ann}}
          - {expect: JoinReply, where: motd == "hi ann", save: {id: player_id}}
          - {send: Play, fields: {tick: $id}}
          - {expect: Snapshot, where: "tick == 3 and units[0].id == 2", within: 5s}
          - {send: end stream}
          - {expect_no: status, for: 10ms}
          - {send: Join, fields: {name: taken}}
          - {expect: status, where: status == "ALREADY_EXISTS"}
    """)
    done = arena.host.run(f"run {tmp_path}/play.yaml --target {arena.target}")
    assert done.code == 0, done.out + done.err


@pytest.mark.parametrize(("name", "code"), [(JOIN_ANN, 0), (b"\x0a\x05taken", 1)])
def test_a_replay_fails_on_a_status_that_was_not_recorded(arena, tmp_path, name, code):
    talk = Talk()
    turns = [*OPENING, talk.call(1, "Play"), data(UP, 1, prefixed(b"\x08\x01"))]
    turns += [*talk.unary(3, request=name), data(UP, 1, prefixed(b"") * 2, ends=True)]
    capture = web.recorded(tmp_path, turns)
    done = arena.host.run(f"replay {capture} --to {arena.target} -v --proto {ARENA} --wait 20s")
    assert done.code == code, done.err
    assert "units=[{id=3}]" in done.out, "the three requests of the stream went on one call"


def test_a_replay_fails_if_a_call_that_was_answered_is_not(arena, tmp_path):
    capture = web.recorded(tmp_path, [*OPENING, *Talk().unary(1, request=b"\x0a\x05stall")])
    done = arena.host.run(f"replay {capture} --to {arena.target}")
    assert (done.code, "sent nothing like frame" in done.err) == (1, True)


def test_a_replay_keeps_credentials_from_another_host(local, tmp_path):
    turns = Talk().call(1, "Join", authorization="Bearer x"), data(UP, 1, prefixed(JOIN_ANN))
    capture = web.recorded(tmp_path, [*OPENING, *turns])
    done = local.run(f"replay {capture} --to grpc://127.0.0.1:1 --dry-run")
    assert "withheld the header authorization, recorded for a" in done.err


def test_one_client_outlasts_large_messages_and_a_goaway(isolated):
    with api.connect(serve_arena(isolated).target) as client:
        client.send("Join", name="x" * 4_000_000)
        assert client.expect("JoinReply").fields()["player_id"] == 4_000_000
        client.send("Leave")
        client.expect("LeaveReply")


def test_h2_still_reads_a_response_after_a_goaway():
    """The client overrides a private method of h2 for this, so a change there must show here."""
    client = _DrainingConnection()
    client.initiate_connection()
    client.send_headers(1, [(":method", "GET"), (":path", "/"), (":scheme", "http"), ("host", "a")])
    status_200 = frames.HeadersFrame(1, b"\x88", flags=["END_HEADERS"])
    sent = frames.SettingsFrame(), frames.GoAwayFrame(last_stream_id=1), status_200
    *_, goaway, response = client.receive_data(b"".join(each.serialize() for each in sent))
    assert (goaway.last_stream_id, response.headers) == (1, [(b":status", b"200")])


def test_a_server_that_dies_is_reported(isolated):
    died = pytest.raises(NegativeAnswerError, match="closed the connection")
    with api.connect(serve_arena(isolated).target) as client, died:
        client.send("Join", name="die")


def test_tls_and_a_server_with_neither_reflection_nor_health(isolated, tmp_path):
    cert = certificate(tmp_path)
    port = serve_arena(isolated, "--no-reflection", "--certificate", cert).port
    secure = f"grpcs://localhost:{port} --ca-file {cert}"
    assert "welcome" in isolated.run(f"send {secure} Join --proto {ARENA}").out
    assert isolated.run(f"send {secure} Join").is_one_line_error(2, "give its schema with --proto")
    assert "has no health service" in isolated.run(f"ping {secure} -c 1 -W 5s").out
    assert isolated.run(f"send grpc://127.0.0.1:{port}").is_one_line_error(1, "TLS")


def test_an_http_1_server_is_named(local):
    port = serve_once(local, b"HTTP/1.1 400 Bad Request\r\n\r\n")
    assert local.run(f"send grpc://127.0.0.1:{port}").is_one_line_error(1, "speaks HTTP/1")


def serve_once(host, answer):
    """Send SETTINGS if `answer` is HTTP/2's, and `answer` once a request has come."""
    listener = host.socket(kind=socket.SOCK_STREAM)
    listener.listen()

    def serve():
        with listener.accept()[0] as connection:
            connection.settimeout(30)
            received, is_http2 = b"", not answer.startswith(b"HTTP")
            connection.sendall(SETTINGS if is_http2 else answer)
            while piece := connection.recv(2**16):
                received += piece
                if is_http2 and received.endswith(data(UP, 1, prefixed(b""), ends=True)[1]):
                    connection.sendall(answer)

    threading.Thread(target=serve, daemon=True).start()
    return listener.getsockname()[1]


@pytest.mark.parametrize(
    ("answer", "text"),
    [
        (lambda t: [t.response(1, 404, ends=True)], "HTTP status 404, and no gRPC status"),
        (lambda t: [t.response(1), data(DOWN, 1, b"<html>", ends=True)], "has no gRPC status"),
        (lambda t: [t.answer(1), t.trailers(1)], "gave 0 replies"),
        (lambda t: [t.answer(1), data(DOWN, 1, prefixed(WELCOME)[:-1]), t.trailers(1)], "be read"),
        (lambda t: [reset(DOWN, 1, 11)], "RESOURCE_EXHAUSTED"),
        (lambda t: [(DOWN, frames.GoAwayFrame(0, 0).serialize())], "UNAVAILABLE"),
        (lambda t: [(DOWN, b"\0\0\x01\x01\x05\0\0\0\x01\xff")], "broke the rules of HTTP/2"),
    ],
)
def test_a_server_that_does_not_answer_as_grpc_fails_the_call(local, answer, text):
    port = serve_once(local, b"".join(wire for _, wire in answer(Talk())))
    done = local.run(f"send grpc://127.0.0.1:{port} grpc.health.v1.Health/Check")
    assert done.is_one_line_error(1, text)


def test_a_clients_call_that_no_grpc_server_answers_is_an_error(local):
    port = serve_once(local, Talk().response(1, 404, ends=True)[1])
    refused = pytest.raises(NegativeAnswerError, match="HTTP status 404")
    with api.connect(f"grpc://127.0.0.1:{port}") as client, refused:
        client.send("grpc.health.v1.Health/Check")


def test_a_request_for_a_call_that_has_ended_is_an_error(isolated):
    server = serve_arena(isolated, "--no-reflection")
    with api.connect(server.target) as client:
        client.send(REFLECTION[0])
        client.expect("status", within=20)
        with pytest.raises(NegativeAnswerError, match="has ended with UNIMPLEMENTED"):
            client.send(REFLECTION[0])


def test_ping_takes_no_web_server_for_a_grpc_one(local):
    port = serve_once(local, Talk().response(1, 404, ends=True)[1])
    assert local.run(f"ping grpc://127.0.0.1:{port} -c 1 -W 5s").code == 1


def test_a_replay_keeps_a_password_field_from_another_host(local, tmp_path):
    schema = "message L { string password = 1; } service S { rpc In(L) returns (L); }"
    (tmp_path / "l.proto").write_text(f'syntax = "proto3"; {schema}')
    turns = Talk().call(1, "/S/In"), data(UP, 1, prefixed(JOIN_ANN))
    capture = web.recorded(tmp_path, [*OPENING, *turns])
    done = local.run(
        f"replay {capture} --to grpc://127.0.0.1:1 --dry-run --proto {tmp_path}/l.proto"
    )
    assert "withheld the field password, recorded for a" in done.err
