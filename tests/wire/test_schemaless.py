import struct
from random import Random

import pytest

from netkit.wire.protobuf.records import write_varint
from netkit.wire.protobuf.schemaless import guess_fields


def delimited(data, number=1):
    return bytes([number << 3 | 2]) + write_varint(len(data)) + data


def guess(data):
    (only,), flaw = guess_fields(data)
    assert flaw is None
    return only


@pytest.mark.parametrize("text", ["PLAYERGROUP", "image.png", "xs"])
def test_printable_text_wins_over_a_nested_message(text):
    found = guess(delimited(text.encode()))
    assert found.kind == "string"
    assert found.value == text
    assert list(found.alternatives) == ["message"]


@pytest.mark.parametrize("text", ["", "Пилот 🚀", "two\nlines\n"])
def test_other_text(text):
    assert guess(delimited(text.encode())).value == text


@pytest.mark.parametrize("text", ["bob", "x" * 9, "x" * 10, "x" * 40])
def test_a_message_that_holds_only_text_is_still_a_message(text):
    found = guess(delimited(delimited(text.encode())))
    assert found.kind == "message"
    assert found.value[0].value == text


@pytest.mark.parametrize(
    ("data", "kind", "value", "alternatives"),
    [
        (b"\x08\x03", "varint", 3, {"zigzag": -2}),
        (
            b"\x08" + write_varint(2**64 - 1),
            "varint",
            -1,
            {"zigzag": str(-(2**63)), "unsigned": str(2**64 - 1)},
        ),
        (b"\x0d" + struct.pack("<f", 0.1), "float", 0.1, {"fixed32": 1036831949}),
        (b"\x0d" + struct.pack("<i", -7), "sfixed32", -7, {"float": "NaN", "fixed32": 2**32 - 7}),
        (b"\x09" + struct.pack("<d", 2.0), "double", 2.0, {"fixed64": str(2**62)}),
        (delimited(b"\x01\x02\xac\x02"), "bytes", "0102ac02", {"packed varints": [1, 2, 300]}),
        (
            delimited(struct.pack("<2f", 1.5, -2)),
            "bytes",
            "0000c03f000000c0",
            {"packed floats": [1.5, -2.0]},
        ),
    ],
)
def test_numbers_come_with_their_other_readings(data, kind, value, alternatives):
    found = guess(data)
    assert found.kind == kind
    assert found.value == value
    assert found.alternatives.items() >= alternatives.items()


def test_nearly_all_random_data_does_not_look_like_protobuf():
    random = Random(1)
    assert sum(guess_fields(random.randbytes(40))[1] is None for _ in range(3000)) < 15


def test_deep_nesting_is_cut_off():
    data = b"\x08\x01"
    for _ in range(500):
        data = delimited(data)
    found, depth = guess(data), 1
    while found.is_nested:
        found, depth = found.value[0], depth + 1
    assert depth == 32
    assert found.kind == "bytes"


def test_a_negative_int32_that_was_not_extended_to_64_bits():
    (guess,), _ = guess_fields(bytes.fromhex("1090ab969f0d"))
    assert guess.alternatives["int32"] == -739928688
