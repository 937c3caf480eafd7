from random import Random

import pytest

from netkit.capture import preambles
from netkit.capture.dissect import Dissector
from netkit.capture.omissions import Omissions
from tests.support.captures import CLIENT, SERVER, as_frames, decode, segment

REQUEST = b"GET /a HTTP/1.1\r\nHost: h\r\n\r\n"
RESPONSE = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
V1 = b"PROXY TCP4 192.0.2.7 192.0.2.8 5000 80\r\n"
V2 = b"\r\n\r\n\0\r\nQUIT\n"
GRANTED_4, GRANTED_5 = b"\0\x5a" + bytes(6), b"\5\0\0\1" + bytes(6)
CONNECT_5 = b"\5\1\0\1\xc0\0\2\7\0\x50"

# What the client and the server say in turn.
PREAMBLES = {
    "PROXY v1": [V1, b""],
    "PROXY v1, unknown": [b"PROXY UNKNOWN\r\n", b""],
    "PROXY v2 with a TLV": [V2 + b"\x21\x11\0\x10" + bytes(12) + b"\4\0\1\0", b""],
    "PROXY v2, local": [V2 + b"\x20\0\0\0", b""],
    "SOCKS 4": [b"\4\1\0\x50\xc0\0\2\7ann\0", GRANTED_4],
    "SOCKS 4a": [b"\4\1\0\x50\0\0\0\1\0game.test\0", GRANTED_4],
    "SOCKS 5": [b"\5\1\0", b"\5\0", CONNECT_5, GRANTED_5],
    "SOCKS 5, password offered": [b"\5\3\0\1\2", b"\5\0", CONNECT_5, GRANTED_5],
    "SOCKS 5, password and name": [
        *(b"\5\2\0\2", b"\5\2", b"\1\3ann\3SEK", b"\1\0"),
        *(b"\5\1\0\3\x09game.test\0\x50", b"\5\0\0\4" + bytes(18)),
    ],
    "PROXY, then SOCKS 5": [V1 + b"\5\1\0", b"\5\0", CONNECT_5, GRANTED_5],
}


def conversation(turns, *, size=999, handshake=True):
    ways = [{"src": CLIENT, "dst": SERVER}, {"src": SERVER, "dst": CLIENT}]
    frames = [segment(0, flags="S"), segment(0, flags="SA", **ways[1])] if handshake else []
    seqs = [1, 1]
    for number, data in enumerate(turns):
        for part in (data[start : start + size] for start in range(0, len(data), size)):
            frames.append(segment(seqs[number % 2], part, "PA", **ways[number % 2]))
            seqs[number % 2] += len(part)
    return as_frames(frames)


def streams(frames):
    messages, _ = decode(frames, "raw")
    return [
        b"".join(each.packet.payload for each in messages if each.packet.src == end)
        for end in (CLIENT, SERVER)
    ]


@pytest.mark.parametrize("options", [{}, {"size": 1}, {"size": 7}, {"handshake": False}], ids=str)
@pytest.mark.parametrize("name", PREAMBLES)
def test_only_what_follows_a_preamble_is_the_stream(name, options):
    assert streams(conversation([*PREAMBLES[name], b"up", b"down"], **options)) == [b"up", b"down"]


@pytest.mark.parametrize("name", PREAMBLES)
def test_a_client_that_does_not_wait_for_the_proxy(name):
    turns = [*PREAMBLES[name], REQUEST, RESPONSE]
    messages, _ = decode(conversation([b"".join(turns[::2]), b"".join(turns[1::2])]))
    assert [(each.protocol, list(each.problems)) for each in messages] == [("http", [])] * 2


def test_a_server_that_speaks_before_the_proxy_header_comes():
    assert streams(conversation([b"", b"hello", V1 + b"up"])) == [b"up", b"hello"]


@pytest.mark.parametrize(
    ("name", "noun"),
    [("PROXY v1", "PROXY header"), ("SOCKS 5", "SOCKS handshake"), ("SOCKS 4", "SOCKS handshake")],
)
def test_a_preamble_is_counted_once(name, noun):
    assert decode(conversation(PREAMBLES[name])) == (
        [],
        [f"1 {noun} passed over (first at frame 3)"],
    )


@pytest.mark.parametrize(
    "turns",
    [
        [b"PROXY me\r\n", b"no"],
        [b"P", b"Q", b"R"],
        [b"\5\1\0", b"\2ok", b"\5\1\0"],
        [b"\4\1\0\x50\xc0\0\2\7\0", b"\0\1ok"],
        [b"\5\x08\1\x10\3\0", b"\2\x08\1"],
        [b"\0\x5a" + bytes(90), b"\0\x5a" + bytes(90)],
        [b"\r\n"],
    ],
)
def test_bytes_that_only_begin_like_one_come_out_as_they_went_in(turns):
    assert [each.packet.payload for each in decode(conversation(turns), "raw")[0]] == turns


@pytest.mark.parametrize("seed", range(5))
def test_streams_of_small_numbers_are_not_changed(seed):
    random = Random(seed)
    for _ in range(20):
        turns = [bytes(random.choices(b"\0\1\2\4\5", k=random.randint(1, 6))) for _ in range(4)]
        assert streams(conversation(turns)) == [b"".join(turns[::2]), b"".join(turns[1::2])]


def test_what_is_held_is_limited(monkeypatch):
    monkeypatch.setattr(preambles, "MAX_UNDECIDED", 2)
    frames = [segment(1, b"PRO", src=f"10.0.0.2:{port}") for port in range(1, 6)]
    assert len(Dissector(Omissions()).dissect(as_frames(frames))) == 3


def test_a_request_that_is_never_answered_is_not_held_for_ever():
    frames = conversation([PREAMBLES["SOCKS 4"][0] + bytes(preambles.MAX_SIZE)])
    assert len(Dissector(Omissions()).dissect(frames)) == len(frames) - 2


def test_a_socket_that_is_connected_to_itself_is_read():
    ends = {"src": CLIENT, "dst": CLIENT}
    frames = as_frames([segment(0, flags="S", **ends), segment(1, b"hello", "PA", ack=1, **ends)])
    assert [each.payload for each in Dissector(Omissions()).dissect(frames)] == [b"hello"]
