import pytest
from hypothesis import given
from hypothesis import strategies as st

from netkit.games.snake.codec.schema.modern_pb2 import GameMessage
from netkit.wire.protobuf.audit import audit
from netkit.wire.protobuf.codec import Codec
from tests.support.snake import announcement

CODEC = Codec(GameMessage)


@pytest.mark.parametrize(
    ("payload", "problems"),
    [
        ("0801 1200", []),
        ("1200 5001 0801", []),
        ("088100 1200", []),
        ("0801 1200 7807", ["unknown field 15: varint 7"]),
        ("0801 1204 0a02abcd", ["unknown field ping.1: bytes abcd"]),
        ("0801 1a020800", ["unknown Direction value 0 in steer.direction"]),
        ("0801 1a00", ["missing required field steer.direction"]),
        ("0801 1200 50 8180808020", ["8589934593 does not fit in sender_id"]),
        ("0801 1200 50 ffffffff0f", []),
        ("1200", ["missing required field msg_seq"]),
        ("0801 1200 5200", ["sender_id has the wrong wire type: bytes (empty)"]),
        ("0801 42040a0261ff", ["invalid UTF-8 in error.error_message at offset 6: bytes 61ff"]),
        (
            "0801 1200 0802 2200",
            [
                "msg_seq at offset 4 overrides field 1 at offset 0: varint 1",
                "ack at offset 6 overrides field 2 at offset 2: bytes (empty)",
            ],
        ),
    ],
)
def test_nothing_on_the_wire_is_hidden(payload, problems):
    proto, found = CODEC.parse(bytes.fromhex(payload))
    assert proto is not None
    assert list(found) == problems


@pytest.mark.parametrize(
    ("payload", "problem"),
    [
        ("0801 1a05 08", "offset 2: field 3 needs 5 bytes but has 1"),
        ("0801 1a01 08", "offset 5: the data ends inside a varint (in steer)"),
        ("0801 0000", "offset 2: 0 is not a valid field number"),
        ("0801 0f", "offset 2: field 1 has wire type 7, which does not exist"),
        ("0801 7c", "offset 2: group 15 ends but never began"),
        ("0801" + "7b" * 200, "offset 103: nested deeper than the limit of 100"),
        ("0801 50" + "ff" * 11, "offset 3: a varint runs past 10 bytes"),
    ],
)
def test_malformed_bytes_give_an_offset_a_reason_and_what_came_before(payload, problem):
    assert CODEC.parse(bytes.fromhex(payload)) == (None, [problem])
    assert CODEC.salvage(bytes.fromhex(payload)) == {"msg_seq": "1"}


def test_invalid_text_is_found_deep_in_a_repeated_field():
    payload = announcement(players=[("ann", "MASTER"), ("b@b", "NORMAL")]).replace(
        b"b@b", b"b\xffb"
    )
    (problem,) = CODEC.parse(payload)[1]
    assert problem.startswith("invalid UTF-8 in announcement.games[0].players.players[1].name")


@given(st.lists(st.tuples(st.integers(0, 200), st.integers(0, 255)), min_size=1, max_size=3))
def test_the_fast_tests_never_pass_what_the_audit_would_report(changes):
    payload = bytearray(announcement(players=[("ann", "MASTER"), ("bob", "NORMAL")]))
    for index, byte in changes:
        payload[index % len(payload)] = byte
    is_clean = CODEC.parse_clean(bytes(payload)) is not None
    assert not (is_clean and audit(bytes(payload), GameMessage.DESCRIPTOR))
