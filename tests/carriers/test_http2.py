"""HTTP/2 in captures."""

import gzip

import pytest
from hyperframe import frame as frames

from netkit.carriers.http2.decoder import MAX_STREAMS
from netkit.wire.http2 import MAX_BLOCK
from tests.support import web
from tests.support.grpc import JOIN_ANN, OPENING, PREFACE, SETTINGS, Talk, data, goaway, reset
from tests.support.schemas import profile_of
from tests.support.web import DOWN, UP


def read(*turns, **how):
    return web.read([*OPENING, *turns], **how)


def lines(messages):
    return [each.summary() for each in messages]


def interleaved():
    talk = Talk()
    return [
        talk.request(1, "GET", "/a", ends=True),
        talk.request(3, "POST", "/b"),
        data(UP, 3, b"up", ends=True, padding=7),
        talk.response(3, 201),
        talk.response(1, 103),
        talk.response(1, content_encoding="gzip"),
        data(DOWN, 1, gzip.compress(b"first")[:9]),
        (DOWN, frames.PingFrame().serialize() + frames.WindowUpdateFrame(3, 9).serialize()),
        data(DOWN, 3, b"second", ends=True),
        data(DOWN, 1, gzip.compress(b"first")[9:]),
        talk.headers(DOWN, 1, {"checksum": "1"}, ends=True),
    ]


@pytest.mark.parametrize("piece", [None, 1, 10])
def test_interleaved_streams_are_paired_however_the_bytes_are_cut(piece):
    messages = read(*interleaved(), piece=piece)
    assert [(each.summary(), list(each.problems)) for each in messages] == [
        ("GET /a (stream 1)", []),
        ("POST /b (stream 3): up", []),
        ("103 to GET /a (stream 1)", []),
        ("201 to POST /b (stream 3): second", []),
        ("200 to GET /a (stream 1): first", []),
    ]


@pytest.mark.parametrize("padding", [0, 200])
@pytest.mark.parametrize("piece", [1400, 2**16 + 9, 200_100])
def test_a_frame_of_any_length_is_whole(padding, piece):
    body = bytes(range(250)) * 800
    turns = Talk().request(1, "POST", "/"), data(UP, 1, body, ends=True, padding=padding)
    (message,) = read(*turns, piece=piece)
    assert (message.unit.body, message.problems) == (body, [])


def test_trailers_join_the_headers():
    assert read(*interleaved())[-1].fields()["headers"]["checksum"] == "1"


def test_a_server_may_speak_first():
    turns = [OPENING[1], OPENING[0], Talk().request(1, "GET", "/", ends=True)]
    assert lines(web.read(turns)) == ["GET / (stream 1)"]


def test_a_block_may_have_priority_padding_and_continuations():
    block = Talk().block(UP, {":method": "GET", ":path": "/long/path", "x": "y"})
    flags = ["END_STREAM", "PRIORITY", "PADDED"]
    parts = [
        frames.HeadersFrame(1, block[:3], flags=flags, pad_length=4, stream_weight=9),
        frames.ContinuationFrame(1, block[3:6]),
        frames.ContinuationFrame(1, block[6:], flags=["END_HEADERS"]),
    ]
    (message,) = read(*((UP, each.serialize()) for each in parts))
    assert (message.fields()["path"], message.fields()["headers"]) == ("/long/path", {"x": "y"})


def test_a_pushed_response_has_the_promised_path():
    talk = Talk()
    block = talk.block(DOWN, {":method": "GET", ":path": "/style"})
    promise = frames.PushPromiseFrame(1, 2, block, flags=["END_HEADERS"]).serialize()
    messages = read((DOWN, promise), talk.response(2, ends=True))
    assert lines(messages) == ["push GET /style (stream 2)", "200 to GET /style (stream 2)"]


def test_an_upgrade_is_answered_on_stream_1():
    turns = [
        web.request("GET", "/old", upgrade="h2c", connection="Upgrade"),
        (DOWN, b"HTTP/1.1 101 Switching\r\nUpgrade: h2c\r\n\r\n" + SETTINGS),
        (UP, PREFACE + SETTINGS),
        Talk().response(1, 204, ends=True),
    ]
    assert lines(web.read(turns, "http2")) == ["204 to GET /old (stream 1)"]


def test_a_reset_cuts_a_body_short_and_is_nobodys_fault():
    talk = Talk()
    turns = talk.request(1, "GET", "/", ends=True), talk.response(1), data(DOWN, 1, b"so")
    _, cut, event = read(*turns, reset(UP, 1), data(DOWN, 1, b"late", ends=True))
    assert (cut.fields()["body"], cut.is_partial, cut.faults) == ("so", True, [])
    assert event.fields() == {"stream": 1, "error": "CANCEL"}


def test_a_goaway_is_named():
    (event,) = read(goaway(11, b"too_many_pings"))
    assert (
        event.summary() == 'goaway error="ENHANCE_YOUR_CALM" last_stream=1 debug="too_many_pings"'
    )


def test_secrets_in_headers_are_masked():
    (message,) = read(Talk().request(1, "GET", "/?token=s3cr3t", ends=True, cookie="a=s3cr3t"))
    assert "s3cr3t" not in f"{message.record()} {message.summary()}"


def test_a_profile_reads_bodies_by_their_path():
    proto = 'syntax = "proto3"; message Hello { string name = 1; } message Chat { string a = 1; }'
    paths = '[paths]\n"/hello" = "Hello"\n"/chat" = "Chat"'
    profile = profile_of(f'carrier = "http"\nschema.proto = "game.proto"\n{paths}', proto)
    turns = Talk().request(1, "POST", "/hello"), data(UP, 1, JOIN_ANN, ends=True)
    (record,) = (each.record() for each in read(*turns, profile=profile))
    assert (record["message"], record["header"]["path"]) == ("Hello", "/hello")


def test_without_the_table_only_headers_sent_since_are_known():
    talk = Talk()
    talk.request(1, "GET", "/old", ends=True, token="s3cr3t-one")
    turns = [
        talk.request(3, "GET", "/old", ends=True, token="s3cr3t-two"),
        talk.request(5, "GET", "/new", ends=True),
        talk.request(7, "GET", "/new", ends=True),
    ]
    messages = web.read(turns, saw_start=False, shows_secrets=True)
    assert [each.fields()["path"] for each in messages] == [None, "/new", "/new"]
    assert [each.faults for each in messages if each.is_partial] == [[], [], []]
    assert "s3cr3t" not in str(messages[0].record())


def test_a_gap_that_may_hide_headers_makes_the_table_unknown():
    talk = Talk()
    first, lost, last = (talk.request(n, "GET", f"/{n % 4}", ends=True) for n in (1, 3, 5))
    messages = read(first, (UP, len(lost[1])), last)
    assert [each.fields().get("path") for each in messages] == ["/1", None, None]


def test_a_gap_inside_data_keeps_the_table():
    talk = Talk()
    first, (_, body) = talk.request(1, "POST", "/same"), data(UP, 1, bytes(50), ends=True)
    turns = first, (UP, body[:20]), (UP, 10), (UP, body[30:]), talk.request(3, "POST", "/same")
    _, cut, second = read(*turns, data(UP, 3, b"", ends=True))
    assert (cut.is_partial, second.fields()["path"], second.problems) == (True, "/same", [])


def test_headers_tell_the_client_when_the_ports_mislead():
    talk = Talk()
    turns = [talk.request(1, "GET", "/", ends=True), talk.response(1, ends=True)]
    messages = web.read(turns, saw_start=False, client="10.0.0.9:7")
    assert [each.type for each in messages] == ["request", "response"]


@pytest.mark.parametrize(
    ("wire", "problem"),
    [
        (b"\0\0\x01\x01\x05\0\0\0\x01\xff", "not valid HPACK"),
        (b"\0\0\x01\x00\x08\0\0\0\x01\x09", "padding is longer"),
        (b"\0\0\x01\x00\x00\0\0\0\x00x", "on stream 0"),
        (b"\0\0\x01\x09\x04\0\0\0\x01\x82", "follows no HEADERS"),
        (b"\0\0\x01\x01\x00\0\0\0\x01\x82" + SETTINGS, "interrupts a header block"),
    ],
)
def test_a_bad_frame_is_the_senders_fault(wire, problem):
    (message,) = read((UP, wire))
    assert problem in message.faults[0]


def test_endless_continuations_are_refused_at_the_limit():
    more = frames.ContinuationFrame(1, bytes(2**14)).serialize() * (MAX_BLOCK // 2**14 + 1)
    (message,) = read((UP, frames.HeadersFrame(1, b"\x82").serialize() + more))
    assert "over the limit" in message.problems[0]


def test_a_block_that_expands_past_the_limit_is_refused():
    block = Talk().block(UP, {"x": "y" * 3000}) + b"\xbe" * 100
    frame = frames.HeadersFrame(1, block, flags=["END_HEADERS", "END_STREAM"])
    (message,) = read((UP, frame.serialize()))
    assert (message.is_partial, message.fields()["headers"]) == (True, {})


def test_the_oldest_stream_is_given_up_past_the_limit():
    talk = Talk()
    opened = b"".join(talk.request(2 * n + 1, "GET", "/")[1] for n in range(MAX_STREAMS + 1))
    assert "10,000 streams are open" in read((UP, opened))[0].problems[0]
