"""Telling what the bytes around the bodies are: a checksum, a type id or a magic."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import islice, pairwise, product, takewhile
from math import log2
from typing import TypeVar, get_args

from netkit.tools.learn.cutting import Piece
from netkit.tools.learn.fields import Outline, fields_in, outline
from netkit.wire.checksums import CHECKSUMS
from netkit.wire.framing import (
    INTEGERS,
    ByteOrder,
    Checksum,
    ChecksumScope,
    Framing,
    Length,
    Magic,
    Part,
    Skip,
    Trailer,
    TypeId,
    Unit,
)
from netkit.wire.protobuf.records import WireType

T = TypeVar("T")

_CHECKSUM_BITS = 24
"""So many bits of checksums must agree, since some hundreds of them are tried."""
_ID_SIZES = ("u8", "u16be", "u16le", "u32be", "u32le")

# What it costs, in bits, to describe a type, each of its fields, and each clash of wire types.
_TYPE_COST, _FIELD_COST, _CLASH_COST = 2, 4, 12
_WORTHWHILE = 0.9
"""Bodies are told apart only by what cuts their description to this share."""


def with_checksum(framing: Framing, messages: Sequence[bytes]) -> Framing:
    distinct = list(dict.fromkeys(messages))[:40]
    units = [framing.read(each) for each in distinct]
    orders: tuple[ByteOrder, ...] = ("big", "little")
    for algorithm, order in product(CHECKSUMS.values(), orders):
        for index, offset in _places(framing, algorithm.size, Skip, Trailer):
            values = dict(
                zip(distinct, _bytes_at(framing, index, offset, algorithm.size, units), strict=True)
            )
            is_before = isinstance(framing.parts[index], Skip)
            for covers in get_args(ChecksumScope) if is_before else ("body", "before"):
                checksum = Checksum(algorithm, order, covers, is_before)
                tried = _carved(framing, index, offset, algorithm.size, checksum)
                right = {values[each] for each in _if_mostly_right(tried, distinct)}
                if 8 * algorithm.size * (len(right) - 1) >= _CHECKSUM_BITS:
                    return tried
    return framing


def _if_mostly_right(framing: Framing, messages: Sequence[bytes]) -> list[bytes]:
    """The messages whose checksums are right, or none if a tenth are wrong."""
    right = []
    for count, message in enumerate(messages, 1):
        right += [] if framing.read(message).problems else [message]
        if 10 * (count - len(right)) > len(messages):
            return []
    return right


def with_type_id(framing: Framing, pieces: Sequence[Piece]) -> Framing:
    """The framing with the skipped number that tells most about the bodies as its type id."""
    units = [framing.read(each.data) for each in pieces]
    orders = {part.integer.order for part in framing.parts if isinstance(part, Length)}
    places = {}
    for name in _ID_SIZES:
        size, order = INTEGERS[name].size, INTEGERS[name].order
        for index, offset in _places(framing, size, Skip):
            values = list(_bytes_at(framing, index, offset, size, units))
            ids = [int.from_bytes(each, order) for each in values]
            columns = [set(each) for each in zip(*values, strict=True)]
            # Of numbers that tell as much, the best has each byte that changes, and then zeros.
            changing = sum(len(each) > 1 for each in columns)
            is_odd = size > 1 and offset % 2
            rank = -changing, (max(ids).bit_length() + 7) // 8, is_odd, -size, order not in orders
            places[rank, index, offset, name] = ids
    best = _best_ids(dict(sorted(places.items())), pieces, units)
    if best is None:
        return framing
    _, index, offset, name = best
    integer, varint = INTEGERS[name], INTEGERS["varint"]
    is_varint = name == "u8" and max(places[best]) < 0x80 and Length(varint) in framing.parts
    return _carved(framing, index, offset, integer.size, TypeId(varint if is_varint else integer))


def type_field(framing: Framing, pieces: Sequence[Piece]) -> int | None:
    """The number of the header message's field that tells the body's type, if one does."""
    units = [framing.read(each.data) for each in pieces]
    headers = [header_numbers(each) for each in units]
    numbers = sorted({number for each in headers for number in each})
    return _best_ids({n: [each.get(n, 0) for each in headers] for n in numbers}, pieces, units)


def has_own_headers(units: Sequence[Unit]) -> bool:
    """Whether the header messages are all much alike, and of another type than the bodies."""
    if len({outline(unit.header or b"") for unit in units}) > max(2, len(units) // 4):
        return False
    outlines = [outline(each) for unit in units for each in (unit.header or b"", unit.body)]
    apart = _description_length([True, False] * len(units), outlines)
    return apart < _WORTHWHILE * _description_length([None] * len(outlines), outlines)


def header_numbers(unit: Unit) -> dict[int, int]:
    fields = fields_in(unit.header or b"") or ()
    return {each.number: each.integer for each in fields if each.wire_type is WireType.VARINT}


def _best_ids(
    options: Mapping[T, Sequence[int]], pieces: Sequence[Piece], units: Sequence[Unit]
) -> T | None:
    """The first of the options whose values give the shortest description of the bodies."""
    outlines = [outline(each.body) for each in units]
    sides = [(each.run.from_client, each.run.route) for each in pieces]
    best, least = None, _WORTHWHILE * _description_length(sides, outlines)
    for key, ids in options.items():
        if len(set(ids)) > 1 and not _is_counter(ids, pieces):
            cost = _description_length(list(zip(sides, ids, strict=True)), outlines)
            best, least = (key, cost) if cost < least - 1e-6 else (best, least)
    return best


def _is_counter(values: Sequence[int], pieces: Sequence[Piece]) -> bool:
    """Whether it mostly changes by one step along a run, as a sequence number does."""
    by_run = defaultdict(list)
    for value, piece in zip(values, pieces, strict=True):
        by_run[piece.run].append(value)
    steps = [after - before for each in by_run.values() for before, after in pairwise(each)]
    commonest = Counter(step for step in steps if step).most_common(1)
    return len(steps) > 3 and bool(commonest) and commonest[0][1] > 0.75 * len(steps)


def _description_length(keys: Sequence[Hashable], outlines: Sequence[Outline | None]) -> float:
    """The bits that say which fields each body has, if there is one type for each key."""
    groups: defaultdict[Hashable, Counter[Outline | None]] = defaultdict(Counter)
    for key, each in zip(keys, outlines, strict=True):
        groups[key][each] += 1
    bits = 0.0
    for group in groups.values():
        total, unread = group.total(), group[None]
        counts: Counter[tuple[tuple[int, ...], WireType]] = Counter()
        for fields, count in group.items():
            counts.update(dict.fromkeys(fields or (), count))
        clashes = len(counts) - len({path for path, _ in counts}) + min(unread, total - unread)
        bits += _TYPE_COST + _FIELD_COST * len(counts) + _CLASH_COST * clashes
        bits += sum(total * _entropy(count / total) for count in counts.values())
    return bits


def _entropy(share: float) -> float:
    return -sum(each * log2(each) for each in (share, 1 - share) if each)


def constant_start(framing: Framing, messages: Sequence[bytes]) -> bytes:
    """The skipped bytes with which every message begins."""
    if not framing.parts or not isinstance(skip := framing.parts[0], Skip):
        return b""
    starts = {each[: len(skip.fill)] for each in messages}
    pairs = zip(min(starts), max(starts), strict=True)
    start = bytes(lowest for lowest, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
    # Zeros beside bytes that change are likely the high end of a number.
    return start if len(start) == len(skip.fill) else start.rstrip(b"\0")


def with_fills(framing: Framing, units: Sequence[Unit], most: int) -> Framing:
    """The framing, set to send the unknown bytes that never change, if they are so few."""
    columns = [set(each) for each in zip(*(u.skipped + u.trailer for u in units), strict=True)]
    constants = iter([min(each) if len(each) == 1 else 0 for each in columns])
    if sum(len(each) == 1 and any(each) for each in columns) > most:
        return framing
    return Framing(
        [
            type(part)(bytes(islice(constants, len(part.fill))))
            if isinstance(part, Skip | Trailer)
            else part
            for part in framing.parts
        ]
    )


def with_magic(framing: Framing, magic: bytes) -> Framing:
    return _carved(framing, 0, 0, len(magic), Magic(magic)) if magic else framing


def _places(framing: Framing, size: int, *kinds: type[Skip | Trailer]) -> Iterator[tuple[int, int]]:
    """Where so many bytes lie within a part of unknown bytes: its index, and the offset in it."""
    for index, part in enumerate(framing.parts):
        if isinstance(part, kinds):
            yield from ((index, offset) for offset in range(len(part.fill) - size + 1))


def _bytes_at(
    framing: Framing, index: int, offset: int, size: int, units: Sequence[Unit]
) -> Iterator[bytes]:
    earlier = (p for p in framing.parts[:index] if isinstance(p, Skip | Trailer))
    start = offset + sum(len(part.fill) for part in earlier)
    return ((each.skipped + each.trailer)[start : start + size] for each in units)


def _carved(framing: Framing, index: int, offset: int, size: int, part: Part) -> Framing:
    """The framing with a part in place of some unknown bytes."""
    unknown = framing.parts[index]
    assert isinstance(unknown, Skip | Trailer)
    sizes = offset, len(unknown.fill) - offset - size
    before, after = ([type(unknown)(bytes(each))] if each else [] for each in sizes)
    return Framing([*framing.parts[:index], *before, part, *after, *framing.parts[index + 1 :]])
