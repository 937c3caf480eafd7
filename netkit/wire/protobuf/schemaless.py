"""Reading protobuf with no schema.

The wire format has no types, so every value here is a guess, with the other readings beside it.
"""

import re
import struct
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from operator import attrgetter
from typing import Any

from netkit.wire.protobuf.mapping import shortest_float
from netkit.wire.protobuf.records import (
    MalformedError,
    WireType,
    read_packed_varints,
    read_record,
    read_varint,
    signed,
)
from netkit.wire.secrets.text import may_hold_secrets
from netkit.wire.text import text_of

MAX_GUESSED_DEPTH = 32
"""Deeper than this, a value is left as bytes."""

_HIGHEST_LIKELY_FIELD = 100_000
_MAX_PACKED = 256
_EXACT_IN_JSON = 2**53
_WHITESPACE = str.maketrans("", "", "\t\n\r")
_CONTROL_BYTE = re.compile(rb"[\0-\x08]").search
_MAY_BE_SECRET = attrgetter("may_be_secret")
_LONGEST_CACHED = 64
_VARINT, _BYTES, _GROUP = WireType.VARINT.value, WireType.BYTES.value, WireType.GROUP.value
_SHORT_VARINT_TAGS = frozenset(number << 3 | _VARINT for number in range(1, 16))
_SHORT_BYTES_TAGS = frozenset(number << 3 | _BYTES for number in range(1, 16))


class Guess:
    """One field. Equal bytes may give the same object, so it is never changed."""

    __slots__ = (
        *("alternatives", "is_nested", "kind", "may_be_secret", "name", "number", "parts"),
        *("readings", "value"),
    )

    def __init__(self, number: int, kind: str, value: Any, alternatives: dict[str, Any]) -> None:
        self.number, self.name, self.kind = number, str(number), kind
        self.value = value
        """The likeliest value. A message's or a group's is a list of Guesses."""
        self.alternatives = alternatives
        self.readings = {"guess": kind, "or": alternatives}
        self.is_nested = self.may_be_secret = False
        if type(value) is list:
            self.is_nested, self.parts = True, labelled(value)
            self.may_be_secret = "string" in alternatives or any(map(_MAY_BE_SECRET, value))
        elif kind == "string":
            self.may_be_secret = may_hold_secrets(value)
        elif kind == "bytes":
            self.may_be_secret = True


Labelled = Sequence[tuple[str, Guess]]


def labelled(guesses: list[Guess]) -> Labelled:
    """The fields under their steps in a path: `3`, or `3[0]` for one that is repeated."""
    if len(by_name := {guess.name: guess for guess in guesses}) == len(guesses):
        return list(by_name.items())
    groups: dict[str, list[Guess]] = {name: [] for name in by_name}
    for guess in guesses:
        groups[guess.name].append(guess)
    return [
        (f"{name}[{index}]" if len(group) > 1 else name, guess)
        for name, group in groups.items()
        for index, guess in enumerate(group)
    ]


def guess_fields(data: bytes) -> tuple[list[Guess], MalformedError | None]:
    """The fields that can be read, and why the rest does not look like protobuf."""
    records, flaw = _likely_records(data)
    return _guesses(records, 1), flaw


def looks_like_protobuf(data: bytes) -> bool:
    return _likely_records(data)[1] is None


def _likely_records(data: bytes) -> tuple[list[bytes], MalformedError | None]:
    """The bytes of each record, up to the first flaw."""
    records: list[bytes] = []
    scalar_tags: dict[int, int] = {}
    offset, size = 0, len(data)
    try:
        while offset < size:
            tag = data[offset]
            # Most tags are one byte, and so is the length or the varint that follows.
            second = data[offset + 1] if offset + 1 < size else 0x80
            if tag in _SHORT_VARINT_TAGS:
                end = offset + 2 if second < 0x80 else read_varint(data, offset + 1, size)[1]
            elif tag in _SHORT_BYTES_TAGS and second < 0x80 and offset + 2 + second <= size:
                end = offset + 2 + second
            else:
                record, end = read_record(data, offset, size)
                if record.number > _HIGHEST_LIKELY_FIELD:
                    raise MalformedError(
                        offset, f"field number {record.number:,} is implausibly high"
                    )
                tag = record.number << 3 | record.wire_type
            # Bytes may go with any other type, as a repeated field can be packed in part.
            if tag & 7 != _BYTES and scalar_tags.setdefault(tag >> 3, tag) != tag:
                raise MalformedError(offset, f"field {tag >> 3} has two wire types")
            records.append(data[offset:end])
            offset = end
    except MalformedError as flaw:
        return records, flaw
    return records, None


def _guesses(records: list[bytes], depth: int) -> list[Guess]:
    return [(_guess if len(r) > _LONGEST_CACHED else _cached_guess)(r, depth) for r in records]


def _guess(record: bytes, depth: int) -> Guess:
    tag, start = (record[0], 1) if record[0] < 0x80 else read_varint(record, 0, len(record))
    number, wire_type = tag >> 3, tag & 7
    if wire_type == _VARINT:
        return _guess_varint(number, read_varint(record, start, len(record))[0])
    if wire_type == _BYTES:
        return _guess_delimited(number, record[read_varint(record, start, len(record))[1] :], depth)
    if wire_type == _GROUP:
        end = read_record(record, 0, len(record))[0].end
        return _guess_delimited(number, record[start:end], depth, is_group=True)
    return _guess_fixed(number, record[start:])


_cached_guess = lru_cache(maxsize=2048)(_guess)  # ids, names and small messages recur


def _guess_varint(number: int, value: int) -> Guess:
    zigzag = value >> 1 ^ -(value & 1)
    if value < 2**31:
        return Guess(number, "varint", value, {"zigzag": zigzag} if value else {})
    others = {"zigzag": _exact(zigzag)}
    if value >> 63:
        return Guess(number, "varint", _exact(signed(value)), others | {"unsigned": _exact(value)})
    if value >> 31 == 1:  # some encoders do not extend a negative int32 to 64 bits
        others["int32"] = signed(value, 32)
    return Guess(number, "varint", _exact(value), others)


def _guess_fixed(number: int, raw: bytes) -> Guess:
    bits, integer = 8 * len(raw), int.from_bytes(raw, "little")
    (real,) = struct.unpack("<f" if bits == 32 else "<d", raw)
    name = "float" if bits == 32 else "double"
    shown = shortest_float(real) if bits == 32 else real if is_ordinary(real) else repr(real)
    readings = {name: shown, f"fixed{bits}": _exact(integer)}
    if signed(integer, bits) < 0:
        readings[f"sfixed{bits}"] = _exact(signed(integer, bits))
    kind = name if integer and is_ordinary(real) else list(readings)[-1]
    return Guess(number, kind, readings.pop(kind), readings)


def _guess_delimited(number: int, raw: bytes, depth: int, *, is_group: bool = False) -> Guess:
    inner, flaw = _likely_records(raw)
    wire_types = {record[0] & 7 for record in inner}
    # Groups are rare in real messages, and text is full of bytes that look like their tags.
    is_message = flaw is None and (is_group or _GROUP not in wire_types)
    text = None if is_group else _as_text(raw)
    # A message whose field 1 is text of 32 to 126 bytes is all printable but for a leading "\n".
    if text is not None and not (is_message and text[:1].isspace() and text[0] != " "):
        return Guess(number, "string", text, {"message": raw.hex()} if raw and not flaw else {})
    if not is_message or depth >= MAX_GUESSED_DEPTH:
        return Guess(number, "bytes", raw.hex(), {} if is_group else _packed_readings(raw))
    if is_group:
        return Guess(number, "group", _guesses(inner, depth + 1), {})
    # Nearly any bytes can be read as varints, so that reading needs more for it.
    as_varints = wire_types <= {_VARINT}
    others = _packed_readings(raw, as_varints=as_varints) if text is None else {"string": text}
    del raw  # or each level of a large message would hold two copies of it
    return Guess(number, "message", _guesses(inner, depth + 1), others)


def _as_text(raw: bytes) -> str | None:
    text = None if _CONTROL_BYTE(raw) else text_of(raw)
    return text if text is not None and text.translate(_WHITESPACE).isprintable() else None


def _packed_readings(raw: bytes, *, as_varints: bool = True) -> dict[str, Any]:
    readings: dict[str, Any] = {}
    if len(raw) > _MAX_PACKED * 8:
        return readings
    if as_varints and raw.isascii():
        readings["packed varints"] = list(raw)
    elif as_varints:
        with suppress(MalformedError):
            varints = read_packed_varints(raw, 0, len(raw))
            readings["packed varints"] = [_exact(signed(value)) for value in varints]
    for name, code, size in (("packed floats", "f", 4), ("packed doubles", "d", 8)):
        if len(raw) % size == 0:
            reals = struct.unpack(f"<{len(raw) // size}{code}", raw)
            if any(reals) and all(real == 0 or is_ordinary(real) for real in reals):
                readings[name] = [shortest_float(real) if size == 4 else real for real in reals]
    return readings


def is_ordinary(real: float) -> bool:
    """Integers read as floats come out tiny, huge or NaN."""
    return 1e-9 < abs(real) < 1e13


def _exact(integer: int) -> int | str:
    """The integer, or its text if a JSON reader would round it, as with protobuf's 64-bit ones."""
    return integer if abs(integer) <= _EXACT_IN_JSON else str(integer)
