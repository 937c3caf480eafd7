"""Reading protobuf with no schema.

The wire format has no types, so every value here is a guess, with the other readings beside it.
"""

import struct
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from netkit.wire.protobuf.mapping import shortest_float
from netkit.wire.protobuf.records import (
    MalformedError,
    Record,
    WireType,
    read_packed_varints,
    read_records,
    signed,
)

MAX_GUESSED_DEPTH = 32
"""Deeper than this, a value is left as bytes."""

_HIGHEST_LIKELY_FIELD = 100_000
_MAX_PACKED = 256
_EXACT_IN_JSON = 2**53
_WHITESPACE = str.maketrans("", "", "\t\n\r")


@dataclass
class Guess:
    number: int
    kind: str
    value: Any
    """The likeliest value. A message's or a group's is a list of Guesses."""
    alternatives: dict[str, Any] = field(default_factory=dict)

    @property
    def is_nested(self) -> bool:
        return self.kind in ("message", "group")


def guess_fields(data: bytes) -> tuple[list[Guess], MalformedError | None]:
    """The fields that can be read, and why the rest does not look like protobuf."""
    records, flaw = _likely_records(data, 0, len(data))
    return [_guess(data, record, depth=1) for record in records], flaw


def looks_like_protobuf(data: bytes) -> bool:
    return _likely_records(data, 0, len(data))[1] is None


def _likely_records(
    data: bytes, start: int, end: int
) -> tuple[list[Record], MalformedError | None]:
    records: list[Record] = []
    scalar_types: dict[int, WireType] = {}
    try:
        for record in read_records(data, start, end):
            number, wire_type = record.number, record.wire_type
            if number > _HIGHEST_LIKELY_FIELD:
                raise MalformedError(record.offset, f"field number {number:,} is implausibly high")
            # Bytes may go with any other type, as a repeated field can be packed in part.
            if (
                wire_type is not WireType.BYTES
                and scalar_types.setdefault(number, wire_type) is not wire_type
            ):
                raise MalformedError(record.offset, f"field {number} has two wire types")
            records.append(record)
    except MalformedError as flaw:
        return records, flaw
    return records, None


def _guess(data: bytes, record: Record, depth: int) -> Guess:
    number, value = record.number, record.value
    match record.wire_type:
        case WireType.VARINT:
            others = {"zigzag": _exact(value >> 1 ^ -(value & 1))} if value else {}
            if signed(value) < 0:
                others["unsigned"] = _exact(value)
            elif value >> 31 == 1:  # some encoders do not extend a negative int32 to 64 bits
                others["int32"] = signed(value, 32)
            return Guess(number, "varint", _exact(signed(value)), others)
        case WireType.FIXED32 | WireType.FIXED64:
            return _guess_fixed(number, data[record.start : record.end])
        case _:
            return _guess_delimited(data, record, depth)


def _guess_fixed(number: int, raw: bytes) -> Guess:
    bits, integer = 8 * len(raw), int.from_bytes(raw, "little")
    (real,) = struct.unpack("<f" if bits == 32 else "<d", raw)
    name = "float" if bits == 32 else "double"
    shown = shortest_float(real) if bits == 32 else real if _is_ordinary(real) else repr(real)
    readings = {name: shown, f"fixed{bits}": _exact(integer)}
    if signed(integer, bits) < 0:
        readings[f"sfixed{bits}"] = _exact(signed(integer, bits))
    kind = name if integer and _is_ordinary(real) else list(readings)[-1]
    return Guess(number, kind, readings.pop(kind), readings)


def _guess_delimited(data: bytes, record: Record, depth: int) -> Guess:
    raw, is_group = data[record.start : record.end], record.wire_type is WireType.GROUP
    inner, flaw = _likely_records(data, record.start, record.end)
    # Groups are rare in real messages, and text is full of bytes that look like their tags.
    is_message = flaw is None and (
        is_group or all(r.wire_type is not WireType.GROUP for r in inner)
    )
    text = None if is_group else _as_text(raw)
    # A message whose field 1 is text of 32 to 126 bytes is all printable but for a leading "\n".
    if text is not None and not (is_message and text[:1].isspace() and text[0] != " "):
        return Guess(
            record.number, "string", text, {"message": raw.hex()} if raw and flaw is None else {}
        )

    others = {} if is_group else _packed_readings(raw)
    if is_message and depth < MAX_GUESSED_DEPTH:
        if text is not None:
            others = {"string": text}
        fields = [_guess(data, each, depth + 1) for each in inner]
        if any(each.wire_type is not WireType.VARINT for each in inner):
            others.pop("packed varints", None)  # nearly any bytes can be read that way
        return Guess(record.number, "group" if is_group else "message", fields, others)
    return Guess(record.number, "bytes", raw.hex(), others)


def _as_text(raw: bytes) -> str | None:
    with suppress(UnicodeDecodeError):
        if (text := raw.decode()).translate(_WHITESPACE).isprintable():
            return text
    return None


def _packed_readings(raw: bytes) -> dict[str, Any]:
    readings: dict[str, Any] = {}
    if len(raw) > _MAX_PACKED * 8:
        return readings
    with suppress(MalformedError):
        varints = read_packed_varints(raw, 0, len(raw))
        readings["packed varints"] = [_exact(signed(value)) for value in varints]
    for name, code, size in (("packed floats", "f", 4), ("packed doubles", "d", 8)):
        if len(raw) % size == 0:
            reals = struct.unpack(f"<{len(raw) // size}{code}", raw)
            if any(reals) and all(real == 0 or _is_ordinary(real) for real in reals):
                readings[name] = [shortest_float(real) if size == 4 else real for real in reals]
    return readings


def _is_ordinary(real: float) -> bool:
    """Integers read as floats come out tiny, huge or NaN."""
    return 1e-9 < abs(real) < 1e13


def _exact(integer: int) -> int | str:
    """The integer, or its text if a JSON reader would round it, as with protobuf's 64-bit ones."""
    return integer if abs(integer) <= _EXACT_IN_JSON else str(integer)
