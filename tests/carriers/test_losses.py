"""Gaps, cuts and limits: what is still shown, and who is blamed."""

import gzip

import pytest

from netkit.capture.synthesis import Recorder
from netkit.capture.writer import CaptureWriter
from netkit.carriers.engineio import decoder
from netkit.carriers.length_prefixed import LengthPrefixedStreams, UnitReader
from netkit.engine.dispatch import Dispatcher, choose
from netkit.message import Endpoint
from netkit.wire.framing import INTEGERS, Framing, Length
from netkit.wire.parsing import MAX_MESSAGE
from tests.support.captures import decode, frames_in
from tests.support.web import (
    DEFLATE_UPGRADE,
    DOWN,
    MQTT_CONNECT,
    UP,
    UPGRADE,
    deflated,
    engine_socket,
    frame,
    mqtt,
    packets,
    read,
    request,
    response,
)

A, B, C, D = (request("GET", f"/{name}") for name in "abcd")
LONG = response(b"x" * 100, 500)[1]
ATTACHED = '451-["up",{"_placeholder":true,"num":0}]'


def faults(messages):
    return [fault for each in messages for fault in each.faults]


def answer(name):
    return response(name.encode())


def lost(*turns):
    return turns[0][0], sum(len(data) for _, data in turns)


def together(*turns):
    return turns[0][0], b"".join(data for _, data in turns)


PAIRINGS = {
    "a gap inside a body": (
        [together(A, B), (DOWN, LONG[:60]), (DOWN, 20), (DOWN, LONG[80:]), answer("b")],
        ["/a", "/b"],
    ),
    "a snap length": (
        [A, (DOWN, LONG[:60]), (DOWN, len(LONG) - 60), B, answer("b")],
        ["/a", "/b"],
    ),
    "a lost response": ([A, B, lost(answer("a")), answer("b"), C, answer("c")], ["/b?", "/c"]),
    "two lost responses": (
        [A, B, C, lost(answer("a"), answer("b")), answer("c"), D, answer("d")],
        [None, "/d?"],
    ),
    "two lost from a pipeline": (
        [together(A, B, C), lost(answer("a"), answer("b")), answer("c")],
        [None],
    ),
    "a pipeline drains": (
        [together(A, B, C), lost(answer("a")), answer("b"), answer("c"), D, answer("d")],
        [None, None, "/d"],
    ),
    "a lost request": ([A, answer("a"), answer("b"), lost(B), C, answer("c")], ["/a", None, "/c?"]),
    "a request lost from a pipeline": (
        [A, lost(B), C, answer("a"), answer("b"), answer("c")],
        [None, None, None],
    ),
    "more requests than are kept": (
        [together(A, *[B] * 1024), answer("a"), answer("b")],
        [None, "/b"],
    ),
}


@pytest.mark.parametrize(("turns", "paths"), PAIRINGS.values(), ids=PAIRINGS)
def test_pairing_is_right_or_a_guess_or_absent(turns, paths):
    messages = read(turns)
    assert faults(messages) == []
    assert paths == [
        f"{each.unit.path}?" if "a guess" in str(each.problems) else each.unit.path
        for each in messages
        if each.type == "response"
    ]


CUTS = {
    "HTTP": [A, (DOWN, LONG[:60])],
    "an HTTP head": [A, (DOWN, LONG[:20])],
    "WebSocket": [*UPGRADE, (DOWN, frame(DOWN, "héllo")[1][:4])],
    "fragments before a ping": [*UPGRADE, frame(DOWN, b"a", 0x01), frame(DOWN, b"", 0x89)],
    "MQTT": [MQTT_CONNECT, (DOWN, b"\x20")],
    "gzip": [A, (DOWN, response(gzip.compress(bytes(99)), content_encoding="gzip")[1][:-9])],
}


@pytest.mark.parametrize("turns", CUTS.values(), ids=CUTS)
def test_closing_in_a_message_is_the_senders_fault(turns):
    assert faults(read(turns)) == ["the message is unfinished, and the stream ends"]


@pytest.mark.parametrize("turns", CUTS.values(), ids=CUTS)
@pytest.mark.parametrize("gap", [[], [(DOWN, 1000)]], ids=["its end", "a gap"])
def test_a_cut_by_the_capture_is_no_fault(turns, gap):
    messages = read(turns + gap, is_cut=True)
    assert faults(messages) == []
    assert any(each.is_partial and each.type != "gap" for each in messages)


def test_a_cut_response_keeps_its_status_and_request():
    last = read(CUTS["HTTP"], is_cut=True)[-1]
    assert last.refusal == "status 500"
    assert last.request.route == "/a"


def test_a_download_that_the_client_abandons_is_no_fault():
    assert faults(read([(UP, A[1] + b"\r"), (DOWN, LONG[:60]), (UP, b"\n")])) == []


def test_a_body_that_runs_to_the_end_of_the_capture_may_be_unfinished():
    assert read([A, (DOWN, b"HTTP/1.0 200 OK\r\n\r\nhi")], is_cut=True)[-1].is_partial


def test_a_game_finds_no_fault_in_a_cut_body():
    _, data = request("POST", "/app/index.php/games/passturn", b'device=1&data={"game": {}}')
    (message,) = read([(UP, data[:-3])], is_cut=True)
    assert message.protocol == "cinemania"
    assert message.is_partial
    assert message.faults == []


def test_json_past_a_limit_is_no_fault():
    payload = b'{"a":' * 200 + b"1" + b"}" * 200
    last = read([MQTT_CONNECT, mqtt(UP, 0x30, "catgirl/room/1", payload)])[-1]
    assert last.protocol == "beadgame"
    assert last.is_partial
    assert last.faults == []


def test_a_lost_opening_is_no_fault():
    turns = [(UP, 10), response(status=100), (UP, b"of a body\r\n"), answer("a"), B, answer("b")]
    messages = read(turns)
    assert faults(messages) == []
    assert messages[-1].unit.path == "/b"


def test_pairing_is_a_guess_when_only_the_responses_lack_their_start():
    run = list(packets([A, answer("b")]))
    run[1].stream.from_client = None
    assert "a guess" in Dispatcher(choose(())).decode(run)[-1].problems[0]


def test_a_lost_start_of_mqtt_on_a_websocket_is_no_fault():
    asked = UP, UPGRADE[0][1][:-2] + b"Sec-WebSocket-Protocol: mqtt\r\n\r\n"
    assert faults(read([asked, UPGRADE[1], (UP, 9), frame(UP, b"\x3b\x00")])) == []


def test_compression_against_a_lost_message_is_no_fault():
    first, second = (frame(DOWN, each, 0xC1) for each in deflated(b"once more", b"once more"))
    last = read([*DEFLATE_UPGRADE, lost(first), second])[-1]
    assert last.type == "text"
    assert last.is_partial
    assert last.faults == []


def test_a_gap_inside_a_frame_costs_only_its_message():
    _, data = frame(UP, "x" * 100)
    turns = [*UPGRADE, (UP, data[:9]), (UP, 10), (UP, data[19:] + frame(UP, "next")[1])]
    assert [each.data for each in read(turns) if each.type == "text"] == ["xxx", "next"]


OVERSIZED = {
    "HTTP": (lambda big: [A, response(big, 500), B, answer("b")], "500 to GET /a: xxx", "200 to"),
    "gzip": (
        lambda big: [A, response(gzip.compress(big, 1), content_encoding="gzip"), answer("b")],
        "200 to GET /a: xxx",
        "200: b",
    ),
    "headers": (
        lambda big: [A, (DOWN, LONG.replace(b"\r\n", b"\r\nA: %b\r\n" % big, 1)), answer("b")],
        "500 to GET /a: xxx",
        "200: b",
    ),
    "WebSocket": (
        lambda big: [*UPGRADE, together(frame(DOWN, big, 0x81), frame(DOWN, "b"))],
        "text xxx",
        "text b",
    ),
    "permessage-deflate": (
        lambda big: [*DEFLATE_UPGRADE, *(frame(DOWN, d, 0xC1) for d in deflated(big, b"xxxxb"))],
        "text xxx",
        "text xxxxb",
    ),
    "MQTT": (
        lambda big: [MQTT_CONNECT, together(mqtt(UP, 0x30, "a/b", big), mqtt(UP, 0xC0))],
        "publish a/b (QoS 0) xxx",
        "pingreq",
    ),
}


@pytest.mark.parametrize(("turns", "start", "following"), OVERSIZED.values(), ids=OVERSIZED)
def test_a_message_over_the_limit_is_still_shown(turns, start, following):
    messages = read(turns(b"x" * (MAX_MESSAGE + 99)), piece=60_000)
    (partial,) = (each for each in messages if each.problems)
    assert partial.summary().startswith(start)
    assert "over the limit" in partial.problems[0]
    assert partial.faults == []
    assert messages[-1].summary().startswith(following)


def test_a_packet_whose_attachment_never_comes_is_shown():
    turns = [*engine_socket(4), frame(UP, ATTACHED), frame(UP, '42["next"]')]
    assert [(each.content["event"], len(each.faults)) for each in read(turns, "socketio")] == [
        ("up", 1),
        ("next", 0),
    ]


def advice(*conversations):
    dispatcher = Dispatcher(choose(()))
    for port, turns in enumerate(conversations, 2000):
        dispatcher.decode(packets(turns, client=Endpoint.of("10.9.9.9", port)))
    return dispatcher.advice()


def test_a_packet_that_still_waits_at_the_end_is_counted():
    assert advice([*engine_socket(4), frame(UP, ATTACHED)]) == [
        "1 Socket.IO packet left out, for lack of attachments"
    ]


def poll(sid, body):
    return [request("GET", f"/socket.io/?EIO=4&sid={sid}"), response(body)]


@pytest.mark.parametrize(
    ("body", "lines"),
    [(b"1", []), (b"2", ["1 Engine.IO session forgotten while open, past the limit of 2"])],
    ids=["closed", "open"],
)
def test_closed_sessions_make_room_first(monkeypatch, body, lines):
    monkeypatch.setattr(decoder, "MAX_SESSIONS", 2)
    assert advice(poll("live", b"2"), poll("other", body), poll("new", b"2")) == lines


def captured(folder, run):
    path = folder / "run.pcapng"
    with CaptureWriter(str(path), overwrite=False) as writer:
        recorder = Recorder(writer)
        for packet in run:
            recorder.record(packet)
    return frames_in(path)


@pytest.mark.parametrize(("fins", "count"), [(0, 0), (1, 1)], ids=["no FIN", "the server's FIN"])
def test_only_a_fin_makes_a_short_response_a_fault(tmp_path, fins, count):
    run = list(packets(CUTS["HTTP"]))[: 2 + fins]
    assert len(faults(decode(captured(tmp_path, run))[0])) == count


def test_closed_connections_do_not_evict_a_live_one(tmp_path):
    _, publish = mqtt(UP, 0x30, "a/b", b"hello")
    *before, after, _ = packets([MQTT_CONNECT, (UP, publish[:5]), (UP, publish[5:])])
    clients = (Endpoint.of("10.9.9.9", 2000 + n) for n in range(4200))
    short = [each for client in clients for each in packets([A, answer("a")], client=client)]
    found = decode(captured(tmp_path, [*before, *short, after]), "mqtt")[0]
    assert [each.summary() for each in found[1:]] == ["publish a/b (QoS 0) hello"]


@pytest.mark.parametrize(
    ("data", "gap", "is_cut", "blames"),
    [
        (b"\0\0\0\x05a", [], False, True),
        (b"\0\0\0\x05a", [], True, False),
        (b"\0\0\0\x05a", [(UP, 2), (UP, b"aa")], False, False),
        (b"\x01\0\0\0", [], False, False),
    ],
    ids=["closed", "the capture's end", "a gap", "over the limit"],
)
def test_a_games_own_stream_is_blamed_only_for_closing(data, gap, is_cut, blames):
    class Reader(UnitReader):
        name, framing = "own", Framing([Length(INTEGERS["u32be"])])
        read_unit = is_plausible = None  # no message here is ever whole

    streams = LengthPrefixedStreams(Reader())
    run = packets([(UP, data), *gap], is_cut=is_cut)
    messages = [message for packet in run for message in streams.feed(packet)]
    assert messages
    assert bool(faults(messages)) == blames


def publish(payload):
    return mqtt(UP, 0x30, "t", payload)[1]


NESTED = publish(b"abc" + publish(b"inner"))


@pytest.mark.parametrize(
    ("turns", "shown"),
    [
        ([NESTED[:8], NESTED[8:]], [len(NESTED)]),
        ([NESTED[:8], 3, publish(b"x")], [8, 3, 6]),
        ([publish(b"x") * 2], [6, 6]),
    ],
    ids=["an end that looks like a packet", "a gap", "two in a segment"],
)
def test_a_run_of_whole_mqtt_packets_may_be_broken_by(turns, shown):
    whole = [publish(b"a"), publish(b"b")]
    messages = read([MQTT_CONNECT, *((UP, each) for each in [*whole, *turns, *whole])])
    assert [each.length for each in messages[1:]] == [6, 6, *shown, 6, 6]
