"""The fields in a body, and how much they show that it is protobuf."""

from collections.abc import Hashable, Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from netkit.wire.protobuf.records import MalformedError, WireType, read_record
from netkit.wire.text import is_text, text_of

MAX_NESTING = 16
"""Deeper than this, a value is left as bytes."""

_HIGHEST_NUMBER = 18_999  # those after it are reserved

Path = tuple[int, ...]
"""The numbers of a field and of those around it, from the outside in."""
Outline = frozenset[tuple[Path, WireType]]


class WireField(NamedTuple):
    number: int
    wire_type: WireType
    integer: int
    data: bytes


def field_at(data: bytes, offset: int) -> tuple[WireField, int] | None:
    """The field that begins there and the offset after it, if a program might have written it."""
    tag = data[offset]
    if tag < 8 or tag & 7 not in (0, 1, 2, 5):  # groups are far likelier to be chance
        return None
    try:
        record, end = read_record(data, offset, len(data))
    except MalformedError:
        return None
    if record.number > _HIGHEST_NUMBER:
        return None
    return WireField(record.number, record.wire_type, record.value, data[record.start : end]), end


@lru_cache(maxsize=8192)
def fields_in(body: bytes) -> tuple[WireField, ...] | None:
    """A body's fields, or None if it is not protobuf."""
    fields, offset, wire_types = [], 0, dict[int, WireType]()
    while offset < len(body):
        if (found := field_at(body, offset)) is None:
            return None
        field, offset = found
        if wire_types.setdefault(field.number, field.wire_type) is not field.wire_type:
            return None
        fields.append(field)
    return tuple(fields)


def is_printable(data: bytes) -> bool:
    """Whether a value is text, and not a message whose first tag and length happen to print."""
    text = text_of(data)
    if text is None or not "".join(text.split()).isprintable():
        return False
    return data >= b" " or (text[:1] in "\t\n\r" and not fields_in(data))


def walk(body: bytes, path: Path = ()) -> Iterator[tuple[Path, int, WireField]]:
    """Each field at any depth, with its path and how far its number is past the one before."""
    previous = 0
    for field in fields_in(body) or ():
        yield (inner := (*path, field.number)), field.number - previous, field
        previous = field.number
        if field.wire_type is WireType.BYTES and len(inner) < MAX_NESTING:
            yield from () if is_printable(field.data) else walk(field.data, inner)


@lru_cache(maxsize=2048)
def outline(body: bytes) -> Outline | None:
    if fields_in(body) is None:
        return None
    return frozenset((path, field.wire_type) for path, _, field in walk(body))


def evidence(bodies: Iterable[bytes]) -> int:
    """Roughly how many bits of luck other data would need, to look this much like protobuf.

    A fact counts once, so a datagram that is sent again with a new counter adds next to nothing.
    """
    bits: dict[Hashable, int] = {}
    distinct = [each for each in set(bodies) if fields_in(each) and not is_text(each)]
    for body in distinct:
        bits[len(body)] = 2
        for path, step, field in walk(body):
            # Encoders write fields in order, and most schemas number them densely from 1.
            order = 4 if 0 < step <= 3 else 1 if 0 <= step < 64 else 0 if 0 < step < 2048 else -4
            bits[path, field.wire_type] = max(order, bits.get((path, field.wire_type), order))
            if field.wire_type is WireType.BYTES and len(field.data) > 1:
                size = len(field.data)
                nested = 3 if fields_in(field.data) else 0
                worth = min(size, 6) if is_printable(field.data) else nested
                bits[path, "content"] = max(worth, bits.get((path, "content"), 0))
                bits[path, "size", size] = min(worth, 1)
    return sum(bits.values()) + min(len(distinct), 4)
