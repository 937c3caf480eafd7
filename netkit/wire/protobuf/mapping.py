"""Protobuf's standard JSON mapping, with the `.proto` field names.

`json_format.MessageToDict` asks each field what it is every time it meets it. Here each field
is asked once and gets a converter, which is several times faster.
"""

from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from math import isfinite, isnan
from struct import pack
from typing import Any, cast

from google.protobuf.descriptor import Descriptor
from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.descriptor_pb2 import DescriptorProto
from google.protobuf.message import Message as Proto

from netkit.core.cache import Memo
from netkit.wire.protobuf.records import WireType

Converter = Callable[[Any], Any]
Plan = tuple[str, Converter | None]
"""A field's key in JSON, and how its value becomes JSON; None if it already is."""

_MOST_REMEMBERED, _LONGEST_REMEMBERED = 256, 64
_WRAPPERS = frozenset(
    f"google.protobuf.{name}Value"
    for name in ("Bool", "Bytes", "Double", "Float", "Int32", "Int64", "String", "UInt32", "UInt64")
)
_SPECIAL_FORMS = _WRAPPERS | {
    f"google.protobuf.{name}"
    for name in ("Any", "Duration", "FieldMask", "ListValue", "Struct", "Timestamp", "Value")
}
_WIRE_TYPES = {
    Field.TYPE_DOUBLE: WireType.FIXED64,
    Field.TYPE_FIXED64: WireType.FIXED64,
    Field.TYPE_SFIXED64: WireType.FIXED64,
    Field.TYPE_FLOAT: WireType.FIXED32,
    Field.TYPE_FIXED32: WireType.FIXED32,
    Field.TYPE_SFIXED32: WireType.FIXED32,
    Field.TYPE_STRING: WireType.BYTES,
    Field.TYPE_BYTES: WireType.BYTES,
    Field.TYPE_MESSAGE: WireType.BYTES,
    Field.TYPE_GROUP: WireType.GROUP,
}
# All types share these methods. Looked up once: a message searches its fields for a name first.
list_fields: Callable[[Any], list[tuple[Any, Any]]] = DescriptorProto.ListFields  # type: ignore[assignment]
has_field: Callable[[Any, Any], bool] = DescriptorProto.HasField
which_oneof: Callable[..., Any] = DescriptorProto.WhichOneof


def fields_converter(plan: Callable[[Field], Plan]) -> Callable[[Proto], dict[str, Any]]:
    """A function from a message to its JSON, which plans each field when it first meets it."""
    plans: dict[Field, Plan] = {}

    def to_fields(proto: Proto) -> dict[str, Any]:
        fields = {}
        for field, value in list_fields(proto):
            try:
                name, convert = plans[field]
            except KeyError:
                name, convert = plans[field] = plan(field)
            fields[name] = value if convert is None else convert(value)
        return fields

    return to_fields


class _BoundedMemo(Memo[Any, Any]):
    def __setitem__(self, key: Any, value: Any) -> None:
        if len(self) < _MOST_REMEMBERED and len(str(key)) <= _LONGEST_REMEMBERED:
            super().__setitem__(key, value)


def remembered(convert: Converter) -> Converter:
    """A converter that looks up what it has met before, since names and enum values recur."""
    return _BoundedMemo(convert).__getitem__


def descriptor_of(proto: Proto) -> Descriptor:
    """The stubs tell the C descriptor classes from the Python ones. Nothing else does."""
    return cast(Descriptor, proto.DESCRIPTOR)


def text_of(value: str | bytes) -> str:
    """A string field's value. The runtime hands over bytes when they are not UTF-8."""
    return value if isinstance(value, str) else value.decode(errors="replace")


def has_special_form(descriptor: Descriptor) -> bool:
    """Whether this is a well-known type that JSON does not write as an object of its fields."""
    return descriptor.full_name in _SPECIAL_FORMS


def is_empty(descriptor: Descriptor) -> bool:
    """Whether a type can hold nothing, as a ping's often cannot."""
    return not descriptor.fields and not descriptor.is_extendable


def is_wrapper(descriptor: Descriptor) -> bool:
    return descriptor.full_name in _WRAPPERS


def json_key(field: Field) -> str:
    name: str = field.name
    return f"[{field.full_name}]" if field.is_extension else name


def is_map(field: Field) -> bool:
    entry = field.message_type if field.is_repeated else None
    return entry is not None and entry.GetOptions().map_entry


def wire_type_of(field: Field) -> WireType:
    return _WIRE_TYPES.get(field.type, WireType.VARINT)


def fields_of(descriptor: Descriptor) -> list[Field]:
    """A message's fields, with its extensions."""
    return [*descriptor.fields, *descriptor.file.pool.FindAllExtensions(descriptor)]


def fields_within(roots: Iterable[Field]) -> Iterator[Field]:
    """These fields, and those of the messages that they hold at any depth, each once."""
    seen = set(roots)
    pending = list(seen)
    while pending:
        yield (field := pending.pop())
        if field.message_type is not None:
            fresh = set(fields_of(field.message_type)) - seen
            pending += fresh
            seen |= fresh


def entries_of(entries: Any) -> list[tuple[Any, Any]]:
    """A map's entries by key, since the runtime's order differs from run to run.

    The runtime cannot hand over a proto2 key that is not UTF-8.
    """
    keys, found = iter(entries), []
    for _ in range(len(entries)):
        with suppress(UnicodeDecodeError):
            key = next(keys)
            found.append((key, entries[key]))
    return sorted(found, key=lambda each: text_of(each[0]) if type(each[0]) is bytes else each[0])


def plain_plan(field: Field) -> Plan:
    name = json_key(field)
    if field.message_type is not None and is_map(field):
        convert_value = _converter(field.message_type.fields_by_name["value"]) or (lambda v: v)
        return name, lambda entries: {map_key(k): convert_value(v) for k, v in entries_of(entries)}
    convert = _converter(field)
    return name, for_each(convert) if field.is_repeated else convert


to_fields = fields_converter(plain_plan)


def for_each(convert: Converter | None) -> Converter:
    """The converter of a repeated field. Its slice is a list, which iterates faster."""
    if convert is None:
        return lambda values: values[:]
    return lambda values: [convert(value) for value in values[:]]


def _converter(field: Field) -> Converter | None:
    """How one value of the field becomes JSON; None if it already is."""
    if field.message_type is not None:
        if is_empty(field.message_type):
            return lambda _: {}
        return _special_form if has_special_form(field.message_type) else to_fields
    if field.enum_type is not None:
        if field.enum_type.full_name == "google.protobuf.NullValue":
            return lambda _: None
        names = {number: value.name for number, value in field.enum_type.values_by_number.items()}
        return remembered(lambda number: names.get(number, number))
    if field.cpp_type in (Field.CPPTYPE_INT64, Field.CPPTYPE_UINT64):
        return str
    return _SCALARS.get(field.type)


def map_key(key: str | int) -> str:
    return str(key).lower() if isinstance(key, int) else key


def _double(value: float) -> float | str:
    if isfinite(value):
        return value
    return "NaN" if isnan(value) else "Infinity" if value > 0 else "-Infinity"


def shortest_float(value: float) -> float | str:
    """The shortest decimal that is the same 32-bit float: 0.1, not 0.10000000149011612."""
    if not isfinite(value):
        return _double(value)
    packed = pack("f", value)
    for form in (".6g", ".7g", ".8g"):
        if pack("f", rounded := float(format(value, form))) == packed:
            return rounded
    return float(f"{value:.9g}")  # which tells any two apart


def _special_form(proto: Proto) -> Any:
    from google.protobuf import json_format
    from google.protobuf.message import DecodeError

    try:
        return json_format.MessageToDict(
            proto, preserving_proto_field_name=True, descriptor_pool=descriptor_of(proto).file.pool
        )
    except (json_format.Error, DecodeError, TypeError, ValueError, RecursionError):
        # An Any of a type not in the schema, or a value with no JSON form: keep its plain fields.
        return to_fields(proto)


_SCALARS: dict[int, Converter] = {
    Field.TYPE_BYTES: lambda value: b64encode(value).decode(),
    Field.TYPE_DOUBLE: _double,
    Field.TYPE_FLOAT: shortest_float,
    Field.TYPE_STRING: text_of,
}
