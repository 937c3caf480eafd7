"""Where the fields of a protobuf message lie, with a schema or without one."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from google.protobuf.descriptor import Descriptor
from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.message_factory import GetMessageClass

from netkit.message import AnnotatedValue, Fields
from netkit.wire.protobuf.mapping import (
    fields_of,
    has_special_form,
    is_map,
    json_key,
    map_key,
    wire_type_of,
)
from netkit.wire.protobuf.records import (
    FIXED_SIZES,
    MalformedError,
    Record,
    WireType,
    read_record,
    read_varint,
    signed,
)
from netkit.wire.ranges import FieldPath, FieldRange, FieldRanges


@dataclass(frozen=True)
class SchemaLocator:
    descriptor: Descriptor
    embedded: tuple[tuple[FieldPath, Descriptor], ...] = ()
    """The bytes fields that the tree shows as messages."""

    def __call__(self, data: bytes, tree: Fields) -> FieldRanges:
        walk = _SchemaWalk(data, dict(self.embedded))
        walk.message(self.descriptor, (), 0, len(data))
        return walk.ranges


def locate_guesses(data: bytes, tree: Fields) -> FieldRanges:
    """With no schema, the tree tells which records were read as messages."""
    ranges: FieldRanges = {}

    def walk(fields: Fields, path: FieldPath, start: int, end: int) -> None:
        seen = Counter[str]()
        for record, place in _records(data, start, end):
            if (value := fields.get(name := str(record.number))) is None:
                continue
            here = (*path, name)
            if type(value) is list:
                ranges.setdefault(here, []).append(place)
                here, value = (*here, seen[name]), value[seen[name]]
                seen[name] += 1
            ranges[here] = [place]
            if isinstance(value, AnnotatedValue) and isinstance(value.value, dict):
                walk(value.value, here, record.start, record.end)

    walk(tree, (), 0, len(data))
    return ranges


class _SchemaWalk:
    """Follows the runtime: what it sets aside as unknown has no range, and takes no index."""

    def __init__(self, data: bytes, embedded: dict[FieldPath, Descriptor]) -> None:
        self._data, self._embedded = data, embedded
        self._counts = Counter[FieldPath]()
        self._members: dict[tuple[FieldPath, str], FieldPath] = {}
        self.ranges: FieldRanges = {}

    def message(self, descriptor: Descriptor, path: FieldPath, start: int, end: int) -> None:
        fields = {field.number: field for field in fields_of(descriptor)}
        for record, place in _records(self._data, start, end):
            if (field := fields.get(record.number)) is None:
                continue
            here = (*path, json_key(field))
            if record.wire_type == wire_type_of(field):
                if _is_known(field, record.value):
                    self._field(field, here, record, place)
            elif field.is_repeated and record.wire_type is WireType.BYTES:
                self._add(here, place)
                for item in self._packed(field, record):
                    self._add(self._next_item(here), item)

    def _field(self, field: Field, path: FieldPath, record: Record, place: FieldRange) -> None:
        if field.containing_oneof is not None:
            earlier = self._members.get(oneof := (path[:-1], field.containing_oneof.name), path)
            self._members[oneof] = path
            if earlier != path:
                self._forget(earlier)
        self._add(path, place)
        inner: Any = field.message_type
        if is_map(field):
            self._entry(inner, path, record, place)
            return
        if field.is_repeated:
            self._add(path := self._next_item(path), place)
        self._value(inner, path, record)

    def _value(self, inner: Descriptor | None, path: FieldPath, record: Record) -> None:
        inner = inner or self._embedded.get(path)
        if inner is not None and not has_special_form(inner):
            self.message(inner, path, record.start, record.end)

    def _entry(self, entry: Descriptor, path: FieldPath, record: Record, place: FieldRange) -> None:
        parsed: Any = GetMessageClass(entry).FromString(self._data[record.start : record.end])
        path, value_field = (*path, map_key(parsed.key)), entry.fields_by_name["value"]
        for part, _ in _records(self._data, record.start, record.end):
            if (part.number, part.wire_type) == (value_field.number, wire_type_of(value_field)):
                place = place._replace(value_start=part.start)
                self._value(value_field.message_type, path, part)
        self._add(path, place)

    def _packed(self, field: Field, record: Record) -> Iterator[FieldRange]:
        start, size = record.start, FIXED_SIZES.get(wire_type_of(field))
        while start < record.end and wire_type_of(field) is not WireType.GROUP:
            value, end = (0, start + size) if size else read_varint(self._data, start, record.end)
            if _is_known(field, value):
                yield FieldRange(start, start, end)
            start = end

    def _next_item(self, path: FieldPath) -> FieldPath:
        self._counts[path] += 1
        return (*path, self._counts[path] - 1)

    def _add(self, path: FieldPath, place: FieldRange) -> None:
        self.ranges.setdefault(path, []).append(place)

    def _forget(self, member: FieldPath) -> None:
        """Setting one member of a oneof clears the one before."""
        for path in [each for each in self.ranges if each[: len(member)] == member]:
            del self.ranges[path], self._counts[path]


def _is_known(field: Field, value: int) -> bool:
    enum: Any = field.enum_type
    return enum is None or not enum.is_closed or signed(value, 32) in enum.values_by_number


def _records(data: bytes, start: int, end: int) -> Iterator[tuple[Record, FieldRange]]:
    with suppress(MalformedError):
        while start < end:
            record, start = read_record(data, start, end)
            yield record, FieldRange(record.offset, record.start, start)
