"""The ways in which a message may begin, up to the length that says where it ends."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product

from netkit.profile.layout import Layout
from netkit.wire.framing import (
    INTEGERS,
    Framing,
    Header,
    Integer,
    Length,
    LengthScope,
    Part,
    Skip,
    TypeId,
)
from netkit.wire.protobuf.records import MalformedError

MAX_UNCOUNTED = 24
"""The bytes after a length that it may leave out."""

_NUMBERS = ("u32be", "u32le", "u16be", "u16le", "varint", "u8", "u24be", "u24le")
_VARINT = INTEGERS["varint"]
_USUALLY_UNCOUNTED = (0, 1, 2, 4)
_TOTALS: tuple[LengthScope, ...] = ("header+body", "rest", "all", "body")

Parts = Sequence[Part]


def heads(
    starts: Sequence[bytes], most: int, last_offset: int, *, has_datagrams: bool
) -> Iterator[Layout]:
    """The plainest first. Each of `starts` begins with a message of up to `most` bytes."""
    places = [each for each in _places(last_offset) if _may_be_length(*each, starts, most)]
    for offset, integer in places:
        yield from map(_layout, _with_length(offset, integer, starts))
    yield Layout()
    for offset, integer in places:
        yield from map(_layout, _with_varint_id(offset, integer) if offset <= 4 else ())
    for offset, integer in places:
        yield from map(_layout, _with_header(offset, integer) if offset <= 8 else ())
    for offset, integer in places if has_datagrams else ():
        for own, adjust in product(range(min(offset, 3)), _USUALLY_UNCOUNTED[:3]):
            message = Framing([*skip(own), Length(integer, adjust=adjust)])
            yield Layout(Framing(skip(offset - own)), message)


def skip(size: int) -> list[Part]:
    return [Skip(bytes(size))] if size else []


def _layout(parts: Parts) -> Layout:
    return Layout(message=Framing(parts))


def _places(last_offset: int) -> list[tuple[int, Integer]]:
    """Where a number may be. A narrow one fits the low byte of a wide one, so it comes later."""
    places = product((INTEGERS[name] for name in _NUMBERS), range(last_offset + 1))
    return sorted(
        ((offset, integer) for integer, offset in places),
        key=lambda place: place[0] % 2 if place[1].size in (2, 4) else 2,
    )


def _numbers_at(
    offset: int, integer: Integer, starts: Sequence[bytes]
) -> Iterator[tuple[int, int]]:
    """The number in each payload, and how many bytes follow it there."""
    for start in starts:
        with suppress(MalformedError):
            number, end = integer.read(start[: offset + 10], offset)
            yield number, len(start) - end


def _may_be_length(offset: int, integer: Integer, starts: Sequence[bytes], most: int) -> bool:
    numbers = [number for number, _ in _numbers_at(offset, integer, starts) if number <= most]
    return any(numbers) and 4 * len(numbers) >= len(starts)


def _with_length(offset: int, integer: Integer, starts: Sequence[bytes]) -> Iterator[Parts]:
    """Any byte may be a short length, so one is tried only as is usual, or as payloads end."""
    possible = range(-offset - integer.size, MAX_UNCOUNTED + 1)
    implied = {rest - number for number, rest in _numbers_at(offset, integer, starts)}
    likely = {*_USUALLY_UNCOUNTED, 3, -integer.size, possible.start, *implied}
    for adjust in sorted(possible, key=abs):
        if integer.size > 1 or adjust in likely:
            yield [*skip(offset), Length(integer, adjust=adjust)]
    if integer == _VARINT:
        yield [*skip(offset), Length(integer, "all")]


def _with_varint_id(offset: int, integer: Integer) -> Iterator[Parts]:
    for adjust in _USUALLY_UNCOUNTED:
        length = Length(integer, adjust=adjust)
        yield [*skip(offset), length, TypeId(_VARINT)]
        yield [*skip(offset), replace(length, counts="rest"), TypeId(_VARINT)]
        for size in (1, 2)[:offset]:  # of the first message's id
            yield [*skip(offset - size), TypeId(_VARINT), length]


def _with_header(offset: int, integer: Integer) -> Iterator[Parts]:
    lead, own = skip(offset), Length(integer, "header")
    for adjust in (0, 2, 4):
        yield [*lead, own, Header(), Length(integer, adjust=adjust)]
        yield [*lead, own, Length(integer, adjust=adjust), Header()]
    narrower = [Integer(2, integer.order), _VARINT, INTEGERS["u8"]] if integer.size > 1 else []
    for counts, second in product(_TOTALS, dict.fromkeys([integer, *narrower])):
        yield [*lead, Length(integer, counts), Length(second, "header"), Header()]
    yield [*lead, own, Header()]
