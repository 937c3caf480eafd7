"""IP fragments and TCP streams."""

from itertools import pairwise
from random import Random

import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6, IPv6ExtHdrFragment

from netkit.capture import fragments, tcp
from netkit.capture.dissect import Dissector
from netkit.capture.omissions import Omissions
from tests.support.captures import CLIENT, SERVER, as_frames, decode, ether, segment, stream


def fragment(version, data, start, end, identifier=1):
    more = end < len(data)
    if version == 4:
        header = IP(
            src="10.0.0.2",
            dst="10.0.0.1",
            id=identifier,
            proto=17,
            frag=start // 8,
            flags=int(more),
        )
    else:
        header = IPv6(src="fd00::2", dst="fd00::1") / IPv6ExtHdrFragment(
            nh=17, id=identifier, offset=start // 8, m=more
        )
    return ether() / header / data[start:end]


def udp(payload):
    return bytes(UDP(sport=1, dport=2, len=8 + len(payload), chksum=0)) + payload


def cuts(random, size, unit=1):
    return list(
        pairwise([0, *sorted(random.sample(range(unit, size, unit), random.randint(1, 8))), size])
    )


def runs(frames):
    messages, _ = decode(as_frames(frames), "raw")
    return [message.packet.missing or message.packet.payload for message in messages]


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize("version", [4, 6])
def test_any_split_order_and_duplication_of_fragments_gives_the_datagram(version, seed):
    random = Random(seed)
    payload = random.randbytes(random.randint(100, 3000))
    data = udp(payload)
    spans = cuts(random, len(data), unit=8)
    spans += random.sample(spans, random.randrange(len(spans)))
    random.shuffle(spans)
    (message,), remarks = decode(as_frames(fragment(version, data, *span) for span in spans), "raw")
    assert message.packet.payload == payload
    assert remarks == []
    assert message.packet.frame == max(spans.index(span) for span in spans) + 1
    assert len(message.packet.frames) == len(set(spans))


@pytest.mark.parametrize("version", [4, 6])
def test_overlapping_and_interleaved_fragments(version):
    one, two = udp(bytes(range(40))), udp(bytes(range(100, 140)))
    pieces = [(one, 0, 24, 1), (two, 16, 48, 2), (one, 16, 48, 1), (two, 0, 32, 2)]
    assert runs(fragment(version, *piece) for piece in pieces) == [one[8:], two[8:]]


@pytest.mark.parametrize("cut", [0, 4])
def test_a_datagram_with_a_fragment_missing_or_cut_is_reported_and_never_decoded(cut):
    data = udp(bytes(40))
    middle = [bytes(fragment(4, data, 16, 32))[:-cut]] if cut else []
    frames = [fragment(4, data, 0, 16), *middle, fragment(4, data, 32, 48)]
    assert decode(as_frames(frames), "raw") == (
        [],
        ["1 IP datagram left out, with fragments missing (first at frame 1)"],
    )


def test_a_stale_fragment_does_not_join_a_later_datagram_with_its_identifier():
    old, new = udp(b"o" * 24), udp(b"n" * 24)
    frames = as_frames(
        [fragment(4, old, 16, 32), fragment(4, new, 0, 16), fragment(4, new, 16, 32)]
    )
    for frame in frames[1:]:
        frame.time_ns += 31 * 10**9
    assert [message.packet.payload for message in decode(frames, "raw")[0]] == [new[8:]]


def test_waiting_fragments_are_limited(monkeypatch):
    monkeypatch.setattr(fragments, "MAX_PENDING_DATAGRAMS", 10)
    omissions = Omissions()
    Dissector(omissions).dissect(
        as_frames(fragment(4, udp(bytes(24)), 0, 16, n) for n in range(30))
    )
    assert omissions.sentences()[0].startswith("20 IP datagrams left out")


@pytest.mark.parametrize("seed", range(40))
def test_any_split_order_duplication_and_overlap_of_segments_gives_the_stream(seed):
    random = Random(seed)
    data = random.randbytes(random.randint(20, 2000))
    first = random.choice([1, 2**31 - 10, 2**32 - len(data) // 2])
    spans = cuts(random, len(data)) + cuts(random, len(data))[::2]
    frames = [segment(first + start, data[start:end]) for start, end in spans]
    frames += [*random.sample(frames, 2), segment(first + len(data), flags="FA")]
    random.shuffle(frames)
    messages, remarks = decode(as_frames([segment(first - 1, flags="S"), *frames]), "raw")
    assert b"".join(message.packet.payload for message in messages) == data
    assert remarks == []
    numbers = [message.packet.frame for message in messages]
    assert numbers == sorted(numbers)


@pytest.mark.parametrize("seed", range(10))
def test_a_stream_whose_handshake_was_missed(seed):
    random = Random(seed)
    data = random.randbytes(500)
    first, *rest = [segment(7 + start, data[start:end]) for start, end in cuts(random, len(data))]
    random.shuffle(rest)
    assert b"".join(runs([first, *rest, first])) == data


def test_bytes_from_before_a_mid_stream_start_are_reported():
    _, remarks = decode(as_frames([segment(110, b"later"), segment(105, b"early")]), "raw")
    assert "before the stream's start" in remarks[0]


def test_a_gap_is_reported_in_its_place():
    assert runs(stream(b"ab", 5, b"cd")) == [b"ab", 5, b"cd"]


def test_a_gap_is_known_as_soon_as_the_other_side_acknowledges_past_it():
    reply = segment(0, b"ok", src=SERVER, dst=CLIENT, ack=109)
    assert runs([*stream(b"ab", 5, b"cd"), reply]) == [b"ab", 5, b"cd", b"ok"]


def test_a_segment_cut_by_the_snap_length_leaves_a_gap():
    syn, first, second = stream(b"abcdef", b"gh")
    assert runs([syn, bytes(first)[:-4], second]) == [b"ab", 4, b"gh"]


def test_a_keep_alive_is_not_data():
    assert runs([*stream(b"ab"), segment(101, b"\0"), segment(102, b"cd")]) == [b"ab", b"cd"]


@pytest.mark.parametrize("byte", [b"\0", b"\xff"])
def test_a_keep_alive_that_opens_the_capture_is_not_data(byte):
    keep_alive = segment(99, byte, ack=7)
    assert runs([keep_alive, keep_alive, segment(100, b"ab", "PA", ack=7)]) == [b"ab"]


def test_a_generators_first_byte_is_data():
    assert runs([segment(99, b"a"), segment(100, b"b")]) == [b"a", b"b"]


def test_one_pushed_byte_that_opens_the_capture_is_data():
    assert runs([segment(99, b"\0", "PA"), segment(100, b"ab", "PA")]) == [b"\0", b"ab"]


@pytest.mark.parametrize(("last", "is_cut"), [("A", True), ("FA", False), ("R", False)])
def test_a_stream_is_cut_unless_its_sender_ended_it(last, is_cut):
    (message,), _ = decode(as_frames([*stream(b"ab"), segment(102, flags=last)]), "raw")
    assert message.packet.stream.is_cut == is_cut


def streams_among_many(monkeypatch, last):
    """How many streams one connection is read as, around many others that end with `last`."""
    monkeypatch.setattr(tcp, "MAX_STREAMS", 4)
    others = [
        segment(seq, data, flags, src=f"10.0.0.3:{port}")
        for port in range(1, 9)
        for seq, data, flags in ((1, b"xx", "A"), (3, b"", last))
    ]
    messages, remarks = decode(as_frames([*stream(b"ab"), *others, segment(102, b"cd")]), "raw")
    return len({m.packet.stream for m in messages if m.packet.src == CLIENT}), remarks


@pytest.mark.parametrize("last", ["FA", "R"])
def test_closed_connections_make_room_before_an_open_one(monkeypatch, last):
    assert streams_among_many(monkeypatch, last) == (1, [])


def test_an_open_connection_that_must_make_room_is_reported(monkeypatch):
    assert streams_among_many(monkeypatch, "A")[1][0].startswith("6 TCP streams dropped while open")


def test_a_new_connection_between_the_same_ports_starts_afresh():
    frames = [*stream(b"old"), segment(5, flags="S"), segment(6, b"new")]
    old, new = (message.packet for message in decode(as_frames(frames), "raw")[0])
    assert old.payload == b"old"
    assert new.payload == b"new"
    assert old.stream is not new.stream


def test_a_hole_is_skipped_when_the_buffer_is_full(monkeypatch):
    monkeypatch.setattr(tcp, "MAX_HELD_PER_STREAM", 3000)
    packets = Dissector(Omissions()).dissect(as_frames(stream(1, *[bytes(1000)] * 2)))
    assert [packet.missing or len(packet.payload) for packet in packets] == [1, 1000, 1000]
