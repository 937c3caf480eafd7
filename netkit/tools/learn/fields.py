"""The fields in a body, and how much they show that it is protobuf."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from google.protobuf.empty_pb2 import Empty

from netkit.wire.protobuf.codec import Codec
from netkit.wire.protobuf.records import MalformedError, WireType, read_record
from netkit.wire.text import is_text, text_of

MAX_NESTING = 16
"""Deeper than this, a value is left as bytes."""

_HIGHEST_NUMBER = 18_999  # those after it are reserved
_MOST_FIELDS = 300
"""Of a longer message, the runtime checks the rest, which is far quicker."""
_RARE = 8
_LONGEST_CACHED = 2048
_ANY_FIELDS = Codec(Empty)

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


def fields_in(body: bytes) -> tuple[WireField, ...] | None:
    """A body's first fields, or None if it is not protobuf."""
    return (_first_fields if len(body) > _LONGEST_CACHED else _cached_fields)(body)


def _first_fields(body: bytes) -> tuple[WireField, ...] | None:
    fields, offset, wire_types = list[WireField](), 0, dict[int, WireType]()
    while offset < len(body) and len(fields) < _MOST_FIELDS:
        if (found := field_at(body, offset)) is None:
            return None
        field, offset = found
        if wire_types.setdefault(field.number, field.wire_type) is not field.wire_type:
            return None
        fields.append(field)
    is_whole = offset == len(body) or _ANY_FIELDS.parse_leniently(body) is not None
    return tuple(fields) if is_whole else None


_cached_fields = lru_cache(maxsize=8192)(_first_fields)


def varied_fields(body: bytes) -> Iterator[WireField]:
    """A body's first fields, and later ones of a number or a size that has been rare."""
    first = fields_in(body) or ()
    if len(first) < _MOST_FIELDS:
        yield from first
        return
    seen: Counter[tuple[int, int]] = Counter()
    wire_types, offset = dict[int, WireType](), 0
    for index in range(len(body)):
        if offset == len(body) or (found := field_at(body, offset)) is None:
            return
        field, offset = found
        seen[kind := (field.number, len(field.data))] += 1
        is_same_type = wire_types.setdefault(field.number, field.wire_type) is field.wire_type
        if is_same_type and (index < _MOST_FIELDS or seen[kind] <= _RARE):
            yield field


def is_printable(data: bytes) -> bool:
    """Whether a value is text, and not a message whose first tag and length happen to print."""
    text = text_of(data)
    if text is None or not "".join(text.split()).isprintable():
        return False
    return data >= b" " or (text[:1] in "\t\n\r" and not fields_in(data))


def walk(body: bytes) -> Iterator[tuple[Path, int, WireField]]:
    """The first fields at any depth, with their paths and the steps from the numbers before."""
    return islice(_walk(body, ()), 2 * _MOST_FIELDS)


def _walk(body: bytes, path: Path) -> Iterator[tuple[Path, int, WireField]]:
    previous = 0
    for field in fields_in(body) or ():
        yield (inner := (*path, field.number)), field.number - previous, field
        previous = field.number
        if field.wire_type is WireType.BYTES and len(inner) < MAX_NESTING:
            yield from () if is_printable(field.data) else _walk(field.data, inner)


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
