"""Connections whose start the capture lacks."""

from random import Random

import pytest

from tests.support.web import DOWN, UP, deflated, frame, read

MOVE = bytes.fromhex("08011203616e6e1803")
OPAQUE = b"\xff\x00 no format"


def midway(*turns):
    return read(turns, saw_start=False)


@pytest.mark.parametrize("way", [UP, DOWN])
def test_one_websocket_frame_of_protobuf_is_enough(way):
    assert [(m.type, m.data, m.from_client) for m in midway(frame(way, MOVE))] == [
        ("binary", MOVE, way)
    ]


def test_other_frames_are_read_once_both_directions_have_sent_some():
    found = midway(frame(DOWN, OPAQUE), frame(DOWN, b"", 0x89), frame(UP, OPAQUE))
    assert [(m.packet.frame, m.type) for m in found] == [(1, "binary"), (2, "ping"), (3, "binary")]


@pytest.mark.parametrize(
    "turns",
    [
        [frame(DOWN, OPAQUE)] * 3,
        [frame(DOWN, OPAQUE), (UP, frame(DOWN, OPAQUE)[1])],
        [frame(DOWN, OPAQUE), (DOWN, b"something else"), frame(UP, OPAQUE)],
    ],
    ids=["one direction", "neither is masked", "other bytes between"],
)
def test_a_type_and_a_length_of_one_byte_each_are_no_websocket(turns):
    assert midway(*turns) == []


def test_random_bytes_behind_a_frames_header_are_seldom_taken():
    random = Random(1)
    turns = [
        frame(DOWN, random.randbytes(random.randrange(8, 120)), random.choice(b"\x81\x82\xc2"))
        for _ in range(1000)
    ]
    assert sum(bool(midway(turn)) for turn in turns) <= 3


def test_deflated_messages_are_read_unless_they_refer_to_what_was_missed():
    texts = b"the first message", b"the first message again", b"0123456789"
    found = midway(*(frame(DOWN, data, 0xC2) for data in deflated(*texts)[1:]))
    assert [(m.data, m.problems, m.faults) for m in found] == [
        (b"", ["it is compressed against messages that were not read"], []),
        (b"0123456789", [], []),
    ]
