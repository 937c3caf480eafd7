"""All that the specifications allow, and what lax peers send. Each case is read in many cuts."""

import gzip
import zlib

import brotli
import pytest
import zstandard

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
    read,
    request,
    response,
)

GET = request("GET", "/")
OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
EVENTS = OK + b"Content-Type: text/event-stream\r\n"
CONNECT_5 = mqtt(UP, 0x10, "MQTT", b"\x05\x02\x00\x3c\x00", "me")
PLAIN = b"plain " * 50


def chunks(*parts):
    return b"".join(b"%x\r\n%b\r\n" % (len(part), part) for part in (*parts, b""))


def coded(body, coding):
    return [GET, response(body, content_encoding=coding)]


def final_block(text, window=b""):
    squeezer = zlib.compressobj(wbits=-15, zdict=window)
    return squeezer.compress(text) + squeezer.flush()


def served(data):
    return [GET, (DOWN, data)]


BODY = {"body": PLAIN.decode()}
LEGAL = {
    "Brotli": (coded(brotli.compress(PLAIN), "br"), BODY),
    "a long Brotli body": (coded(brotli.compress(PLAIN * 999), "br"), {"body": BODY["body"] * 999}),
    "zstd frames": (coded(zstandard.compress(PLAIN[:150]) * 2, "zstd"), BODY),
    "zlib": (coded(zlib.compress(PLAIN), "Deflate"), BODY),
    "stacked codings": (coded(brotli.compress(gzip.compress(PLAIN)), "gzip, identity, br"), BODY),
    "compressed nothing": (coded(gzip.compress(b""), "gzip"), {"body": ""}),
    "a transfer coding": (
        served(OK + b"Transfer-Encoding: gzip, Chunked\r\n\r\n" + chunks(gzip.compress(PLAIN))),
        BODY,
    ),
    "chunk extensions and trailers": (
        served(CHUNKED + b'02 ;a="b"\r\nhi\r\n000;c\r\nSum: 1\r\n\r\n'),
        {"body": "hi", "headers": {"transfer-encoding": "chunked", "sum": "1"}},
    ),
    "early hints": (
        [*served(b"HTTP/1.1 103 Hints\r\nLink: a\r\n\r\n"), response(b"x")],
        {"path": "/", "body": "x"},
    ),
    "304 with a length": ([GET, response(status=304, content_length=9)], {"status": 304}),
    "a repeated length": (served(OK + b"Content-Length: 1, 1\r\n\r\nx"), {"body": "x"}),
    "blank lines around requests": ([(UP, b"\r\n" + GET[1] + b"\r\n")], {"path": "/"}),
    "a high byte in a header": (
        served(OK + b"A: caf\xe9\r\n\r\n"),
        {"headers": {"a": "caf\\xe9"}},
    ),
    "an answer before the request's body": (
        [
            request("PUT", "/big", content_length=2),
            response(status=413),
            *((UP, b"hi"), request("GET", "/b"), response(b"b")),
        ],
        {"path": "/b", "body": "b"},
    ),
    "an event": (
        served(EVENTS + b'\r\n\xef\xbb\xbfevent: e\r\nid:7\rdata: {"a":\ndata: 1}\r\n\r\n'),
        {"event": "e", "id": "7", "data": '{"a":\n1}', "json": {"a": 1}},
    ),
    "a comment among events": (served(EVENTS + b"\r\ndata: 1\n\n: ping\n\n"), {"comment": "ping"}),
    "compressed events": (
        served(EVENTS + b"Content-Encoding: gzip\r\n\r\n" + gzip.compress(b"data: 1\n\n")),
        {"data": "1"},
    ),
    "a response after events": (
        [
            *served(EVENTS + CHUNKED[len(OK) :] + chunks(b"data: 1\n", b"\n")),
            *(request("GET", "/b"), response(b"b")),
        ],
        {"path": "/b", "body": "b"},
    ),
    **{
        f"BFINAL, {name}": (
            [
                *DEFLATE_UPGRADE,
                frame(UP, final_block(PLAIN) + padding, 0xC1),
                frame(UP, final_block(PLAIN + b"!", PLAIN) + padding, 0xC1),
            ],
            {"text": f"{PLAIN.decode()}!"},
        )
        for name, padding in (("as in RFC 7692", b"\0"), ("with no empty block after it", b""))
    },
    "an empty compressed message": ([*DEFLATE_UPGRADE, frame(UP, b"\0", 0xC1)], {"text": ""}),
    "a plain message among compressed ones": (
        [
            *DEFLATE_UPGRADE,
            frame(UP, deflated(PLAIN)[0], 0xC1),
            frame(UP, "between"),
            frame(UP, deflated(PLAIN, PLAIN)[1], 0xC1),
        ],
        {"text": PLAIN.decode()},
    ),
    "an empty last fragment": (
        [*UPGRADE, frame(UP, b"a", 0x01), frame(UP, b"", 0x80)],
        {"text": "a"},
    ),
    "MQTT 3.1 with a user name promised and absent": (
        [mqtt(UP, 0x10, "MQIsdp", b"\x03\x82\x00\x3c", "me")],
        {"client_id": "me"},
    ),
    "MQTT 5's short ack": ([CONNECT_5, mqtt(DOWN, 0x40, b"\x00\x01\x10")], {"reason": 16}),
    "MQTT 5's auth": ([CONNECT_5, mqtt(DOWN, 0xF0, b"\x18\x00")], {"reason": 24}),
}

LAX = {
    "bare line feeds": (served(b"HTTP/1.0 200 OK\n\nhi"), {"body": "hi"}, "bare line feed"),
    "bare line feeds in chunks": (served(CHUNKED + b"2\nhi\n0\n\n"), {"body": "hi"}, "line feed"),
    "no reason": (served(b"HTTP/1.1 200\r\n\r\nhi"), {"status": 200}, "status line"),
    "a space in a path": ([request("GET", "/a b")], {"path": "/a b"}, "request line"),
    "a folded header": (served(OK + b"A: b\r\n c\r\n\r\n"), {"headers": {"a": "b c"}}, "folded"),
    "a space before a colon": (served(OK + b"A : b\r\n\r\n"), {"headers": {"a": "b"}}, "name"),
    "a null in a header": (served(OK + b"A: \0\r\n\r\n"), {"headers": {"a": "\0"}}, "control"),
    "no colon": (served(OK + b"junk\r\nA: b\r\n\r\n"), {"headers": {"a": "b"}}, "no colon"),
    "two framings": (
        served(OK + b"Content-Length: 1\r\n" + CHUNKED[len(OK) :] + chunks(b"hi")),
        {"body": "hi"},
        "both",
    ),
    "two lengths": (
        served(OK + b"Content-Length: 1, 2\r\n\r\n"),
        {"status": 200},
        "Content-Length",
    ),
    "a bad chunk": (served(CHUNKED + b"2\r\nhi\r\nxx\r\n"), {"body": "hi"}, "its size"),
    "bytes after gzip": (coded(gzip.compress(PLAIN) + b"junk", "gzip"), BODY, "other bytes"),
    "gzip cut short": (coded(gzip.compress(PLAIN)[:-4], "gzip"), BODY, "cut short"),
    **{
        f"not {coding}": (coded(b"plain text", coding), {"body": "plain text"}, "not valid")
        for coding in ("gzip", "zstd")
    },
    "a masked server": ([*UPGRADE, (DOWN, frame(UP, "hi")[1])], {"text": "hi"}, "is masked"),
    "a long length": ([*UPGRADE, (DOWN, b"\x81\x7e\x00\x02hi")], {"text": "hi"}, "shortest"),
    "Latin-1": ([*UPGRADE, frame(UP, b"caf\xe9", 0x81)], {"text": "caf\\xe9"}, "UTF-8"),
    "a reserved bit": ([*UPGRADE, frame(UP, b"hi", 0x91)], {"text": "hi"}, "reserved bit"),
    "a long ping": ([*UPGRADE, frame(UP, bytes(126), 0x89)], {"hex": "00" * 126}, "125 bytes"),
    "close 1005": ([*UPGRADE, frame(UP, b"\x03\xed", 0x88)], {"code": 1005}, "may not be sent"),
    "a stray fragment": ([*UPGRADE, frame(UP, b"a", 0x80)], {"hex": "61"}, "continues no"),
    "text after close": ([*UPGRADE, frame(UP, b"", 0x88), frame(UP, "a")], {"text": "a"}, "close"),
    "compression not agreed": (
        [*UPGRADE, frame(UP, deflated(b"hi")[0], 0xC1)],
        {"text": "hi"},
        "not agreed",
    ),
    "an unmasked Socket.IO client": (
        [*engine_socket(4), (UP, frame(DOWN, '42["a"]')[1])],
        {"event": "a"},
        "not masked",
    ),
    "a long MQTT length": (
        [MQTT_CONNECT, (UP, b"\x30\x84\x00\x00\x01ax")],
        {"payload": "x"},
        "shortest",
    ),
    "pubrel's flags": ([MQTT_CONNECT, mqtt(UP, 0x60, b"\0\1")], {"packet_id": 1}, "flags"),
    "packet id 0": ([MQTT_CONNECT, mqtt(UP, 0x32, "a", b"\0\0x")], {"payload": "x"}, "id is 0"),
    "a wildcard": ([MQTT_CONNECT, mqtt(UP, 0x30, "a/#")], {"topic": "a/#"}, "wildcard"),
    "a topic in Latin-1": (
        [MQTT_CONNECT, mqtt(UP, 0x30, b"\0\1\xe9")],
        {"topic": "\\xe9"},
        "UTF-8",
    ),
    "an alias never set": (
        [CONNECT_5, mqtt(UP, 0x30, "", b"\x03\x23\x00\x01x")],
        {"payload": "x"},
        "never set",
    ),
}

PIECES = pytest.mark.parametrize("piece", [None, 1, 7])


@PIECES
@pytest.mark.parametrize(("turns", "fields"), LEGAL.values(), ids=LEGAL)
def test_what_is_allowed_is_read_with_no_problem(turns, fields, piece):
    messages = read(turns, piece=piece, shows_secrets=True)
    assert [problem for each in messages for problem in each.problems] == []
    assert {name: messages[-1].fields().get(name) for name in fields} == fields


@PIECES
@pytest.mark.parametrize(("turns", "fields", "words"), LAX.values(), ids=LAX)
def test_what_is_lax_is_read_with_one_fault(turns, fields, words, piece):
    messages = read(turns, piece=piece)
    assert {name: messages[-1].fields().get(name) for name in fields} == fields
    (fault,) = (fault for each in messages for fault in each.faults)
    assert words in fault


def test_the_answer_to_an_unseen_head_does_not_swallow_the_next():
    assert [each.text for each in read([response(content_length=99), response(b"b")])] == ["", "b"]


def test_a_connack_alone_gives_mqtts_version():
    last = read([mqtt(DOWN, 0x20, b"\0\0\0"), mqtt(DOWN, 0x30, "a", b"\0hi")])[-1]
    assert (last.header) is None
    assert last.content["payload"] == "hi"


def test_an_event_comes_with_its_own_segment():
    turns = [*served(EVENTS + b"\r\n"), (DOWN, b"data: 1\n\n"), (DOWN, b"data: 2\n\n")]
    assert [each.packet.frame for each in read(turns)] == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("payloads", "version", "expected"),
    [
        ([b"\x08\x01\x12\x03ann\x18\x03"], "3.1.1", "\x08\x01\x12\x03ann\x18\x03"),
        ([b"\x02\x01\x01hi"], "5", "hi"),
        ([b"text", b"\x00\x01"], "3.1.1", "\x00\x01"),
        ([b""], "3.1.1", ""),
    ],
)
def test_mqtts_version_is_guessed_from_what_fits(payloads, version, expected):
    last = read([mqtt(DOWN, 0x30, "a/b", each) for each in payloads], saw_start=False)[-1]
    assert last.header == {"guess": f"MQTT {version}"}
    assert last.content["payload"] == expected


def test_a_games_message_shows_its_carriers_guess():
    (found,) = read([mqtt(DOWN, 0x30, "catgirl/room/1", b'\0{"a":1}')], saw_start=False)
    assert found.protocol == "beadgame"
    assert found.summary()[-19:] == "(MQTT 5 is a guess)"
