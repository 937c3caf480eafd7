import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from netkit.engine.dispatch import Dispatcher, choose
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


def polling(revision, body, sid=""):
    path = f"/socket.io/?EIO={revision}&transport=polling{sid and '&sid='}{sid}"
    return request("GET", path), response(body)


CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n3;x\r\nllo\r\n0\r\n\r\n"
CONVERSATIONS = {
    "pipelining, with HEAD": (
        [
            (UP, request("HEAD", "/a")[1] + request("GET", "/b")[1]),
            (DOWN, response(content_length=5)[1] + response(b"hello")[1]),
        ],
        ["HEAD /a", "GET /b", "200 to HEAD /a", "200 to GET /b: hello"],
    ),
    "chunks, and no Host": (
        [(UP, b"GET / HTTP/1.1\r\n\r\n"), (DOWN, CHUNKED)],
        ["GET /", "200 to GET /: hello"],
    ),
    "100 Continue": (
        [
            request("PUT", "/a", content_length=2, expect="100-continue"),
            (DOWN, b"HTTP/1.1 100 Continue\r\n\r\n"),
            (UP, b"hi"),
            response(status=204),
        ],
        ["100", "PUT /a: hi", "204 to PUT /a"],
    ),
    "gzip": (
        [request("GET", "/"), response(gzip.compress(b"plain"), content_encoding="gzip")],
        ["GET /", "200 to GET /: plain"],
    ),
    "a body that ends with the connection": (
        [(UP, b"GET / HTTP/1.0\r\n\r\n"), (DOWN, b"HTTP/1.0 200 OK\r\n\r\nto the end")],
        ["GET /", "200 to GET /: to the end"],
    ),
    "fragments around a ping, in the segment of the 101": (
        [
            UPGRADE[0],
            (DOWN, UPGRADE[1][1] + frame(DOWN, "é".encode()[:1], 0x01)[1]),
            frame(DOWN, b"?", 0x89),
            frame(DOWN, "é".encode()[1:], 0x80),
            frame(UP, "x" * 200),
            frame(UP, b"\x03\xe8bye", 0x88),
        ],
        [
            "GET /chat",
            "101 to GET /chat",
            "ping, 1 byte: 3f",
            "text é",
            "text xxx",
            "close 1000 bye",
        ],
    ),
    "permessage-deflate, with its context kept": (
        [*DEFLATE_UPGRADE, *(frame(UP, d, 0xC1) for d in deflated(b"again and again", b"again!"))],
        ["GET /chat", "101", "text again and again", "text again!"],
    ),
    "MQTT 5, with an alias": (
        [
            mqtt(UP, 0x10, "MQTT", b"\x05\x02\x00\x3c\x00", "me"),
            mqtt(DOWN, 0x20, b"\x00\x87\x00"),
            mqtt(UP, 0x33, "a/b", b"\x00\x07\x03\x23\x00\x01", b"x" * 200),
            mqtt(UP, 0x30, "", b"\x03\x23\x00\x01", b"\xff"),
        ],
        [
            'connect as "me", MQTT 5',
            "connack: not authorised",
            "publish a/b (QoS 1, retained) xxx",
            "publish a/b (QoS 0) 1 byte",
        ],
    ),
    "MQTT as a byte stream on a WebSocket": (
        [
            (UP, UPGRADE[0][1][:-2] + b"Sec-WebSocket-Protocol: mqtt\r\n\r\n"),
            UPGRADE[1],
            frame(UP, MQTT_CONNECT[1][:1]),
            frame(UP, b""),
            frame(UP, MQTT_CONNECT[1][1:] + b"\xc0\x00"),
        ],
        ["GET /chat", "101", 'connect as "me"', "pingreq"],
    ),
    "Socket.IO with an attachment": (
        [
            *engine_socket(4),
            frame(UP, '451-/n,7["up",{"_placeholder":true,"num":0}]'),
            frame(UP, b"\x01\x02"),
            frame(DOWN, "43/n,7[true]"),
        ],
        ["GET", "101", 'event /n #7 "up" [{"$hex":"0102"}]', "ack /n #7 [true]"],
    ),
    "Engine.IO 3 on a WebSocket": (
        [
            *engine_socket(3),
            frame(DOWN, '451-["up",{"_placeholder":true,"num":0}]'),
            frame(DOWN, b"\x04\xab"),
        ],
        ["GET", "101", 'event "up" [{"$hex":"ab"}]'],
    ),
    "Engine.IO 3 polling, which counts in UTF-16": (
        [*polling(3, '12:0{"sid":"s"}2:4012:42["a","🗺"]1:2'.encode())],
        ["open session s", "connect", 'event "a" ["🗺"]', "ping"],
    ),
    "Engine.IO 3 polling in binary, and in base64": (
        [
            *polling(
                3,
                b'\x00\x03\x09\xff451-["a",{"_placeholder":true,"num":0}]\x01\x02\xff\x04\xab',
                "s",
            ),
            *polling(3, b'39:451-["b",{"_placeholder":true,"num":0}]6:b4qw==', "s"),
        ],
        ['event "a" [{"$hex":"ab"}]', 'event "b" [{"$hex":"ab"}]'],
    ),
    "more packets in a body than python-engineio takes": (
        [*polling(4, b"\x1e".join([b'42["a"]'] * 20), "s")],
        ['event "a"'] * 20,
    ),
    "TLS": (
        [
            (UP, b"\x16\x03\x01\x00\x30\x01\x00\x00\x2c\x03\x03" + bytes(42)),
            (DOWN, b"\x16\x03\x03"),
        ],
        ["encrypted"],
    ),
}


def shown(messages):
    return [(each.protocol, each.type, each.fields(), list(each.problems)) for each in messages]


@pytest.mark.parametrize(("turns", "summaries"), CONVERSATIONS.values(), ids=CONVERSATIONS)
def test_a_conversation_reads_the_same_however_it_is_cut(turns, summaries):
    whole = read(turns)
    assert [each.summary()[: len(s)] for each, s in zip(whole, summaries, strict=True)] == summaries
    assert not any(each.problems for each in whole)
    for piece in (1, 2, 7):
        assert shown(read(turns, piece=piece)) == shown(whole)


@pytest.mark.parametrize("name", [name for name in CONVERSATIONS if "ends with" not in name])
def test_trailing_data_changes_nothing_before_it(name):
    *earlier, (way, data) = turns = CONVERSATIONS[name][0]
    whole, trailed = shown(read(turns)), shown(read([*earlier, (way, data + b"\x81")]))
    assert trailed[: len(whole)] == whole
    assert [kind for _, kind, _, _ in trailed[len(whole) :]] == ["truncated"] * (name != "TLS")


@given(st.sampled_from(list(CONVERSATIONS.values())), st.data())
def test_damage_anywhere_gives_messages_that_can_be_shown(conversation, data):
    turns = list(conversation[0])
    index = data.draw(st.integers(0, len(turns) - 1))
    way, text = turns[index]
    place = data.draw(st.integers(0, len(text) - 1))
    damage = data.draw(st.binary(max_size=3) | st.integers(1, 9))
    turns[index : index + 1] = [(way, text[:place]), (way, damage), (way, text[place + 1 :])]
    for message in read([turn for turn in turns if turn[1]]):
        assert json.dumps(message.record(), ensure_ascii=False).encode()
        assert message.summary()


def test_a_start_that_was_too_short_to_judge_is_not_counted_as_unrecognised():
    dispatcher = Dispatcher(choose(()))
    assert len(dispatcher.decode(packets([MQTT_CONNECT], piece=1))) == 1
    assert dispatcher.unrecognised_tcp_bytes == 0


def test_each_layer_can_be_asked_for():
    turns = [*engine_socket(4), frame(UP, '42["join player",{"roomID":"ABCDE"}]')]
    assert {
        layer: [each.type for each in read(turns, layer)]
        for layer in ("http", "ws", "engineio", "socketio", "duxit", "mqtt")
    } == {
        "http": ["request", "response"],
        "ws": ["text"],
        "engineio": ["message"],
        "socketio": ["event"],
        "duxit": ["join player"],
        "mqtt": [],
    }


def test_bodies_are_parsed_by_their_type():
    form = request("POST", "/", b"a=1+2&b=%C3%A9", content_type="application/x-www-form-urlencoded")
    asked, answered, binary = read([form, response({"x": [1]}), response(b"\xff")])
    assert asked.fields()["form"] == {"a": "1 2", "b": "é"}
    assert answered.fields()["json"] == {"x": [1]}
    assert (binary.fields()["body"]) is None
    assert binary.fields()["body_hex"] == "ff"


@pytest.mark.parametrize(
    ("turn", "summary"),
    [
        (request("GET", "/later"), "GET /later"),
        (frame(DOWN, '42["hello",1]'), 'event "hello" [1]'),
        (frame(UP, "plain"), "text plain"),
        (mqtt(DOWN, 0x30, "a/b", b"hi"), "publish a/b (QoS 0) hi (MQTT 3.1.1 is a guess)"),
        (
            mqtt(DOWN, 0x30, "a/b", b'\x00{"v":5}'),
            'publish a/b (QoS 0) {"v":5} (MQTT 5 is a guess)',
        ),
    ],
)
def test_a_capture_may_begin_in_the_middle(turn, summary):
    turns = [(turn[0], b"the end of something"), turn]
    assert [each.summary() for each in read(turns, saw_start=False)] == [summary]


def test_a_capture_may_hold_one_direction():
    assert [each.type for each in read([UPGRADE[0], frame(UP, "hi")])] == ["request", "text"]
    assert [each.type for each in read([UPGRADE[1], frame(DOWN, "hi")])] == ["response", "text"]


def test_a_bad_mqtt_packet_costs_only_itself():
    bad = mqtt(UP, 0x36, "a")[1]
    _, malformed, ping = read([MQTT_CONNECT, (UP, bad + b"\xc0\x00")])
    assert malformed.problems == ["offset 0: QoS 3 does not exist"]
    assert ping.type == "pingreq"


def test_other_streams_are_left_alone():
    assert (
        read([(UP, b"SSH-2.0-x\r\n"), request("GET", "/inside"), (DOWN, b"\x30\x03\x00\x01a")])
        == []
    )


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('"\\ud83d"', "\\ud83d"),
        ("1" * 30, "1" * 30),
        ("[" * 500 + "]" * 500, None),
        ("[]," * 500_000 + "1", None),
    ],
    ids=["half a surrogate", "a long number", "too deep", "too many"],
)
def test_json_that_could_not_be_written_again_is_tamed(text, value):
    (message,) = read([response(f"[{text}]".encode())])
    assert message.fields().get("json", [None]) == [value]


SECRET = "hunter2"
LEAKS = {
    "headers": [request("GET", "/", authorization=f"Basic {SECRET}", cookie=f"a={SECRET}")],
    "a new cookie": [response(set_cookie=f"a={SECRET}")],
    "a query": [request("GET", f"/?a=1&access_token={SECRET}")],
    "a form": [
        request(
            "POST",
            "/",
            f"password={SECRET}".encode(),
            content_type="application/x-www-form-urlencoded",
        )
    ],
    "JSON": [request("POST", "/", {"user": {"Password": SECRET}})],
    "JSON in JSON": [request("POST", "/", {"data": json.dumps({"password": SECRET})})],
    "MQTT": [mqtt(UP, 0x10, "MQTT", b"\x04\xc2\x00\x3c", "me", "ann", SECRET)],
    "Socket.IO": [*engine_socket(4), frame(UP, f'40{{"token":"{SECRET}"}}')],
    "a reason for closing": [*UPGRADE, frame(DOWN, b"\x03\xf0token=" + SECRET.encode(), 0x88)],
    "a binary message": [*UPGRADE, frame(DOWN, b"\xfftoken=" + SECRET.encode())],
    "an event named for it": [*engine_socket(4), frame(UP, f'42["auth","{SECRET}"]')],
    "a topic": [MQTT_CONNECT, mqtt(UP, 0x30, f"a?token={SECRET}")],
    "a server-sent event": [
        response(f'data: {{"token":"{SECRET}"}}\n\n'.encode(), content_type="text/event-stream")
    ],
    "a head cut short": [(UP, request("GET", "/", cookie=SECRET)[1][:-4])],
    "a bad head": [
        (UP, f"GET / HTTP/1.1\r\nCookie : {SECRET}\r\nCookie: {SECRET}\r\n\r\n".encode())
    ],
    "a bad CONNECT": [mqtt(UP, 0x10, "MQTT", b"\x04\xc2\x00\x3c", "me", "ann", SECRET, b"more")],
}


@pytest.mark.parametrize("turns", LEAKS.values(), ids=LEAKS)
def test_secrets_are_shown_only_on_request(turns):
    def leaks(messages):
        text = str([(each.record(), each.summary(), each.tree()) for each in messages])
        return SECRET in text or SECRET.encode().hex() in text

    assert not leaks(read(turns))
    assert leaks(read(turns, shows_secrets=True))
