"""Guessing a message's fields from many bodies of one type."""

import struct
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from math import gcd

from google.protobuf.descriptor_pb2 import DescriptorProto
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Proto

from netkit.tools.learn.fields import (
    MAX_NESTING,
    Path,
    WireField,
    fields_in,
    is_printable,
    varied_fields,
)
from netkit.wire.protobuf.records import MalformedError, WireType, read_packed_varints, signed
from netkit.wire.protobuf.schemaless import is_ordinary

_WORDS = {
    "message": "message",
    "string": "text",
    "bytes": "bytes",
    "float": "real",
    "double": "real",
}
_MOST_PACKED = 4096
"""The bytes of one value that are looked at."""
_ENVELOPE_SHARE = 0.75
_MOST_BESIDE_ONEOF = 8


@dataclass
class InferredField:
    number: int
    wire_type: WireType
    type: str
    """As a `.proto` file has it, or `message`."""
    values: Sequence[float | bytes] = ()
    fields: list["InferredField"] = field(default_factory=list)
    """A message's."""
    is_repeated: bool = False
    is_in_oneof: bool = False

    @property
    def name(self) -> str:
        return f"{_WORDS.get(self.type, 'number')}_{self.number}"

    @property
    def type_name(self) -> str:
        """A message's."""
        return f"Message{self.number}"

    @property
    def is_packed(self) -> bool:
        return self.wire_type is WireType.BYTES and self.type not in ("message", "string", "bytes")


def infer(bodies: Sequence[bytes], depth: int = 0) -> list[InferredField]:
    """The fields of bodies that are protobuf, and that agree on each field's wire type."""
    columns: defaultdict[int, list[WireField]] = defaultdict(list)
    repeated: set[int] = set()
    numbers_in: list[Counter[int]] = []
    for body in bodies:
        for each in (fields := list(varied_fields(body))):
            column = columns[each.number]
            if not column or column[0].wire_type is each.wire_type:
                column.append(each)
        numbers_in.append(counts := Counter(each.number for each in fields))
        repeated.update(number for number, count in counts.items() if count > 1)
    inferred = [_infer_field(columns[number], depth) for number in sorted(columns)]
    for one in inferred:
        one.is_repeated = one.number in repeated or one.is_packed
    if depth == 0:
        _mark_oneof(inferred, [set(each) for each in numbers_in if each])
    return inferred


def wire_types_agree(bodies: Sequence[bytes]) -> bool:
    tags = {(each.number, each.wire_type) for body in bodies for each in fields_in(body) or ()}
    return len(tags) == len(dict(tags))


def kinds(fields: Sequence[InferredField], path: Path = ()) -> Iterator[tuple[Path, str]]:
    """What each field is at any depth, in terms coarse enough for two samples to agree."""
    for each in fields:
        is_told = each.type == "string" or each.fields
        yield (*path, each.number), each.type if is_told else each.wire_type.name
        yield from kinds(each.fields, (*path, each.number))


def descriptor(name: str, fields: Sequence[InferredField]) -> DescriptorProto:
    """A proto2 message, so that a zero that was sent is shown."""
    message = DescriptorProto(name=name)
    if any(each.is_in_oneof for each in fields):
        message.oneof_decl.add(name="body")
    for each in sorted(fields, key=lambda each: each.is_in_oneof):
        added = message.field.add(name=each.name, number=each.number)
        added.type = Proto.Type.Value(f"TYPE_{each.type.upper()}")
        added.label = Proto.LABEL_REPEATED if each.is_repeated else Proto.LABEL_OPTIONAL
        if each.is_packed:
            added.options.packed = True
        if each.is_in_oneof:
            added.oneof_index = 0
        if each.type == "message":
            added.type_name = each.type_name
            message.nested_type.append(descriptor(added.type_name, each.fields))
    return message


def _infer_field(column: Sequence[WireField], depth: int) -> InferredField:
    number, wire_type = column[0].number, column[0].wire_type
    if wire_type is WireType.VARINT:
        return InferredField(number, wire_type, *_varints([each.integer for each in column]))
    values = [each.data for each in column]
    if wire_type is not WireType.BYTES:
        return InferredField(number, wire_type, *_fixed(b"".join(values), len(values[0])))
    distinct = list(dict.fromkeys(filter(None, values)))
    texts = sum(map(is_printable, distinct))
    messages = sum(fields_in(each) is not None for each in distinct)
    if distinct and texts == len(distinct):
        return InferredField(number, wire_type, "string", values)
    if messages == len(distinct) and depth + 1 < MAX_NESTING and _are_messages(distinct):
        return InferredField(number, wire_type, "message", fields=infer(values, depth + 1))
    is_mixed = len(distinct) > 2 and 3 * max(texts, messages) > len(distinct)
    packed = None if is_mixed else _packed([each[:_MOST_PACKED] for each in distinct])
    return InferredField(number, wire_type, *packed or ("bytes", values))


def _are_messages(values: Sequence[bytes]) -> bool:
    """A few short values parse by chance, but seldom with low numbers in order."""
    lists = [[each.number for each in fields_in(value) or ()] for value in values]
    is_tidy = all(each == sorted(each) and each[0] < 128 for each in lists)
    return wire_types_agree(values) and (is_tidy or len(values) > 3)


def _varints(values: list[int]) -> tuple[str, list[int]]:
    numbers = [signed(each) for each in values]
    lowest, highest = min(numbers), max(numbers)
    if lowest < -(2**56):  # far likelier an id or a hash
        return "uint64", values
    if lowest >= 0 and _is_zigzag(values):
        return "sint32" if highest < 2**32 else "sint64", [v >> 1 ^ -(v & 1) for v in values]
    if lowest >= -(2**31) and highest < 2**31:
        return "int32", numbers
    return "uint32" if lowest >= 0 and highest < 2**32 else "int64", numbers


def _is_zigzag(values: list[int]) -> bool:
    """Zigzag keeps the sign in the lowest bit, so a number that moves a little moves by twos."""
    distinct = set(values)
    if len(distinct) < 8 or not any(each & 1 for each in distinct):  # none would be negative
        return False
    steps = [abs(after - before) for before, after in pairwise(values) if after != before]
    even_steps = [step for step in steps if step % 2 == 0]
    is_beyond_chance = 2 * len(even_steps) - len(steps) > 3 * len(steps) ** 0.5
    # A counter or a score that goes up by tens has even steps too, but of few sizes.
    if is_beyond_chance and len(set(even_steps)) > 3:
        return gcd(*even_steps) == 2
    neighbours = sum(each + 2 in distinct and each + 1 not in distinct for each in distinct)
    return neighbours >= 0.6 * len(distinct)


def _fixed(data: bytes, size: int) -> tuple[str, Sequence[float]]:
    count, bits = len(data) // size, 8 * size
    if reals := _reals(data, size):
        return "float" if size == 4 else "double", reals
    numbers = struct.unpack(f"<{count}{'i' if size == 4 else 'q'}", data)
    if -(2 ** (bits - 4)) < min(numbers) < 0:
        return f"sfixed{bits}", numbers
    return f"fixed{bits}", [each % 2**bits for each in numbers]


def _reals(data: bytes, size: int) -> Sequence[float] | None:
    """The numbers, if nearly all are such as programs use. Zero is a real's guess too."""
    reals = struct.unpack(f"<{len(data) // size}{'f' if size == 4 else 'd'}", data)
    strange = sum(not is_ordinary(each) for each in reals if each)
    return reals if 20 * strange <= len(reals) - reals.count(0) else None


def _packed(values: Sequence[bytes]) -> tuple[str, Sequence[float]] | None:
    data = b"".join(values)
    # Round doubles also read as floats, every other one of them zero.
    has_low_words = any(data[at : at + 4] != bytes(4) for at in range(0, len(data), 8))
    for size in (4, 8) if has_low_words else (8, 4):
        is_whole = all(len(each) % size == 0 for each in values) and len(data) > size
        if is_whole and any(data) and _reals(data, size):
            return _fixed(data, size)
    if all(len(each) % 4 == 0 for each in values) and _are_small_words(data):
        return _fixed(data, 4)
    try:
        numbers = [n for each in values for n in read_packed_varints(each, 0, len(each))]
    except MalformedError:
        return None
    # Random bytes are varints half of the time, though of every size.
    is_small = all(abs(signed(each)) < 2**14 for each in numbers)
    is_one_size = len(values) < 6 and len({len(each) for each in values}) == 1
    if len(values) >= 6 or (is_small and not (is_one_size and len(values[0]) >= 16)):
        return _varints(numbers)
    return None


def _are_small_words(data: bytes) -> bool:
    return len(data) >= 16 and any(data) and set(data[3::4]) <= {0, 255} >= set(data[2::4])


def _mark_oneof(fields: list[InferredField], present: list[set[int]]) -> None:
    """An envelope has one of several messages in nearly every body, and never two."""
    members = {each.number for each in fields if each.type == "message" and not each.is_repeated}
    sets = {frozenset(each & members) for each in present}
    for _ in range(_MOST_BESIDE_ONEOF):  # such as a header, which is beside every member
        together = Counter(n for each in sets if len(each & members) > 1 for n in each & members)
        if not together:
            break
        members.remove(together.most_common(1)[0][0])
    else:
        return
    holding = sum(not members.isdisjoint(each) for each in present)
    if len(members) > 1 and holding >= _ENVELOPE_SHARE * len(present):
        for each in fields:
            each.is_in_oneof = each.number in members
