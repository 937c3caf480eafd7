"""The wire format on its own: a message is a run of (field number, wire type, value) records."""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

MAX_DEPTH = 100
"""The protobuf runtime's own limit on nesting."""

_MAX_FIELD_NUMBER = 2**29 - 1
_MAX_VARINT_BYTES = 10


class WireType(IntEnum):
    VARINT = 0
    FIXED64 = 1
    BYTES = 2
    GROUP = 3
    END_GROUP = 4
    FIXED32 = 5


FIXED_SIZES: dict[int, int] = {WireType.FIXED32: 4, WireType.FIXED64: 8}
_WIRE_TYPES = {each.value: each for each in WireType}


class MalformedError(ValueError):
    def __init__(self, offset: int, reason: str) -> None:
        super().__init__(f"offset {offset}: {reason}")
        self.offset = offset
        self.reason = reason


class MalformedProblem(str):
    """A MalformedError as one of a message's problems. It begins with the offset."""


class Record(NamedTuple):
    number: int
    wire_type: WireType
    offset: int
    """Where the tag begins."""
    start: int
    end: int
    """`data[start:end]` is the value, without its tag, length or end-of-group mark."""
    value: int
    """The value of a varint or fixed record, unsigned."""


def read_varint(data: bytes, offset: int, end: int) -> tuple[int, int]:
    """The varint at `offset`, and the offset after it."""
    value, shift, position = 0, 0, offset
    while position < end and shift < 7 * _MAX_VARINT_BYTES:
        byte, position = data[position], position + 1
        if byte < 0x80:
            return (value | byte << shift) & (2**64 - 1), position
        value, shift = value | (byte & 0x7F) << shift, shift + 7
    if end - offset >= _MAX_VARINT_BYTES:
        raise MalformedError(offset, f"a varint runs past {_MAX_VARINT_BYTES} bytes")
    raise MalformedError(offset, "the data ends inside a varint")


def read_packed_varints(data: bytes, start: int, end: int) -> Iterator[int]:
    while start < end:
        value, start = read_varint(data, start, end)
        yield value


def write_varint(value: int) -> bytes:
    groups = bytearray()
    while value > 0x7F:
        groups.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*groups, value])


def signed(value: int, bits: int = 64) -> int:
    value &= (1 << bits) - 1
    return value - (1 << bits) if value >> (bits - 1) else value


def read_records(data: bytes, start: int = 0, end: int | None = None) -> Iterator[Record]:
    """The records of `data[start:end]`, then MalformedError if they do not fill it exactly."""
    end = len(data) if end is None else end
    while start < end:
        record, start = read_record(data, start, end)
        yield record


def read_record(data: bytes, offset: int, end: int) -> tuple[Record, int]:
    """The record at `offset`, and the offset after it."""
    record, after = _read_record(data, offset, end, depth=0)
    if record.wire_type is WireType.END_GROUP:
        raise MalformedError(offset, f"group {record.number} ends but never began")
    return record, after


def _read_record(data: bytes, offset: int, end: int, depth: int) -> tuple[Record, int]:
    tag, start = read_varint(data, offset, end)
    number = tag >> 3
    if not 0 < number <= _MAX_FIELD_NUMBER:
        raise MalformedError(offset, f"{number} is not a valid field number")
    if (wire_type := _WIRE_TYPES.get(tag & 7)) is None:
        raise MalformedError(
            offset, f"field {number} has wire type {tag & 7}, which does not exist"
        )

    if wire_type is WireType.VARINT:
        value, after = read_varint(data, start, end)
        return Record(number, wire_type, offset, start, after, value), after
    if wire_type is WireType.END_GROUP:
        return Record(number, wire_type, offset, start, start, 0), start
    if wire_type is WireType.GROUP:
        body_end, after = _find_group_end(data, number, start, end, depth + 1)
        return Record(number, wire_type, offset, start, body_end, 0), after

    if wire_type is WireType.BYTES:
        size, start = read_varint(data, start, end)
    else:
        size = FIXED_SIZES[wire_type]
    if size > end - start:
        raise MalformedError(offset, f"field {number} needs {size} bytes but has {end - start}")
    after = start + size
    value = 0 if wire_type is WireType.BYTES else int.from_bytes(data[start:after], "little")
    return Record(number, wire_type, offset, start, after, value), after


def _find_group_end(data: bytes, number: int, start: int, end: int, depth: int) -> tuple[int, int]:
    if depth > MAX_DEPTH:
        raise MalformedError(start, f"nested deeper than the limit of {MAX_DEPTH}")
    position = start
    while position < end:
        record, position = _read_record(data, position, end, depth)
        if record.wire_type is WireType.END_GROUP:
            if record.number != number:
                raise MalformedError(record.offset, f"group {number} is ended as {record.number}")
            return record.offset, position
    raise MalformedError(start, f"group {number} never ends")
