"""What the protobuf runtime would hide or refuse without saying why.

The runtime sets aside unknown fields and enum values, lets a second value replace the first, and
answers bad bytes with "error parsing message". This walks the bytes beside the schema and names
each such thing. It is slow, so `codec` calls it only for a message that looks wrong.
"""

from collections.abc import Iterator
from itertools import islice

from google.protobuf.descriptor import Descriptor
from google.protobuf.descriptor import FieldDescriptor as Field

from netkit.wire.protobuf.mapping import fields_of, wire_type_of
from netkit.wire.protobuf.records import (
    FIXED_SIZES,
    MAX_DEPTH,
    MalformedError,
    MalformedProblem,
    Record,
    WireType,
    read_packed_varints,
    read_records,
    signed,
)
from netkit.wire.protobuf.redaction import holds_secrets
from netkit.wire.secrets import MASK, masked_bytes

MAX_PROBLEMS = 100

_RANGES = {
    **dict.fromkeys(
        (Field.TYPE_INT32, Field.TYPE_UINT32, Field.TYPE_SINT32), range(-(2**31), 2**32)
    ),
    Field.TYPE_BOOL: range(2),
}
"""The varints that the runtime keeps whole. Encoders differ in how they extend a sign."""


class MissingField(str):
    """The problem that a required field is absent."""


class UnknownEnumValue(str):
    """The problem that an enum holds a value that its schema does not declare."""


class IgnorableProblem(str):
    """A problem that a proto2 receiver does not notice: an unknown field, bad UTF-8 or overflow."""


def audit(payload: bytes, descriptor: Descriptor) -> list[str]:
    """The payload's problems in wire order. If it is malformed, the last one says where."""
    problems: list[str] = []
    try:
        walk = _audit_message(payload, 0, len(payload), descriptor, "", depth=0)
        for problem in islice(walk, MAX_PROBLEMS):
            problems.append(problem)
        if unlisted := sum(1 for _ in walk):
            problems.append(f"and {unlisted} more")
    except MalformedError as error:
        problems.append(MalformedProblem(error))
    return problems


def _audit_message(
    data: bytes, start: int, end: int, descriptor: Descriptor, path: str, depth: int
) -> Iterator[str]:
    if depth > MAX_DEPTH:
        raise MalformedError(start, f"nested deeper than the limit of {MAX_DEPTH}")
    counts: dict[str, int] = {}
    occupants: dict[object, Record] = {}  # by field, or by oneof for its members
    for record in _records_of(data, start, end, path):
        field = _find_field(descriptor, record.number)
        if field is None:
            yield IgnorableProblem(f"unknown field {path}{record.number}: {_show(data, record)}")
            continue
        name = path + field.name
        if not _fits(field, record):
            yield f"{name} has the wrong wire type: {_show(data, record, field)}"
            continue
        index = counts[field.name] = counts.get(field.name, -1) + 1
        if field.is_repeated:
            name += f"[{index}]"
        else:
            slot = field.containing_oneof or field
            if earlier := occupants.get(slot):
                lost = _show(data, earlier, _find_field(descriptor, earlier.number))
                yield (
                    f"{name} at offset {record.offset} overrides field {earlier.number}"
                    f" at offset {earlier.offset}: {lost}"
                )
            occupants[slot] = record
        if field.message_type is not None:
            yield from _audit_message(
                data, record.start, record.end, field.message_type, name + ".", depth + 1
            )
        else:
            yield from _audit_scalar(data, record, field, name)
    for field in descriptor.fields:
        if field.is_required and field.name not in counts:
            yield MissingField(f"missing required field {path}{field.name}")


def _records_of(data: bytes, start: int, end: int, path: str) -> Iterator[Record]:
    try:
        yield from read_records(data, start, end)
    except MalformedError as error:
        place = f" (in {path[:-1]})" if path else ""
        raise MalformedError(error.offset, error.reason + place) from None


def _audit_scalar(data: bytes, record: Record, field: Field, name: str) -> Iterator[str]:
    if field.type == Field.TYPE_STRING:
        try:
            data[record.start : record.end].decode()
        except UnicodeDecodeError:
            yield IgnorableProblem(
                f"invalid UTF-8 in {name} at offset {record.start}: {_show(data, record, field)}"
            )
    elif size := FIXED_SIZES.get(wire_type_of(field)):
        if (record.end - record.start) % size:
            reason = f"{name} is not a whole number of {size}-byte values"
            raise MalformedError(record.offset, reason)
    elif field.type != Field.TYPE_BYTES:
        for varint in read_packed_varints(data, record.start, record.end):
            number = signed(varint, 32)
            if field.enum_type and number not in field.enum_type.values_by_number:
                yield UnknownEnumValue(f"unknown {field.enum_type.name} value {number} in {name}")
            elif field.type in _RANGES and signed(varint) not in _RANGES[field.type]:
                value = MASK if holds_secrets(field) else signed(varint)
                yield IgnorableProblem(f"{value} does not fit in {name}")


def _find_field(descriptor: Descriptor, number: int) -> Field | None:
    field: Field | None = descriptor.fields_by_number.get(number)
    if field is None and descriptor.is_extendable:
        return next((each for each in fields_of(descriptor) if each.number == number), None)
    return field


def _fits(field: Field, record: Record) -> bool:
    packed = field.is_repeated and field.message_type is None and record.wire_type is WireType.BYTES
    return packed or record.wire_type is wire_type_of(field)


def _show(data: bytes, record: Record, field: Field | None = None) -> str:
    if field is not None and holds_secrets(field):
        value = MASK
    elif record.wire_type in (WireType.BYTES, WireType.GROUP):
        value = masked_bytes(data[record.start : record.end]).hex() or "(empty)"
    else:
        value = str(record.value)
    return f"{record.wire_type.name.lower()} {value}"
