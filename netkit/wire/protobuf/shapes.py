"""The Shape of a protobuf message's JSON."""

from dataclasses import replace
from functools import cache

from google.protobuf.descriptor import Descriptor
from google.protobuf.descriptor import FieldDescriptor as Field

from netkit.shape import ANY, BOOL, NUMBER, TEXT, Shape
from netkit.wire.protobuf.mapping import fields_of, has_special_form, is_map, is_wrapper, json_key

_SINGLE_VALUES = {
    "google.protobuf.Timestamp": Shape("time", example="1970-01-01T00:00:01Z"),
    "google.protobuf.Duration": Shape("time", example="1s"),
    "google.protobuf.FieldMask": TEXT,
    "google.protobuf.Any": Shape("any", example={}),
    "google.protobuf.Struct": Shape("any", example={}),
    "google.protobuf.ListValue": Shape("any", example=[]),
}


@cache
def shape_of(descriptor: Descriptor) -> Shape:
    if has_special_form(descriptor):
        return ANY

    members = cache(lambda: {json_key(each): _field_shape(each) for each in fields_of(descriptor)})
    return Shape("object", members=members)


def members_to_send(descriptor: Descriptor, member: str | None) -> dict[str, Shape]:
    """The members that `compose.build` takes: an envelope's, and those of the message in it."""
    members = dict(shape_of(descriptor).members())
    if member is None:
        return members
    inner = members[member].members()
    if member in inner:  # {"state": {"state": {...}}} may be given from either level
        both = {**inner[member].members(), **inner}
        return {**members, **inner, member: replace(inner[member], members=lambda: both)}
    return {**members, **inner}


def _held_shape(descriptor: Descriptor) -> Shape:
    """JSON writes some well-known types as one value, so their own fields cannot be named."""
    if is_wrapper(descriptor):
        return replace(_field_shape(descriptor.fields[0]), default=None)
    return _SINGLE_VALUES.get(descriptor.full_name) or shape_of(descriptor)


def _field_shape(field: Field) -> Shape:
    if (inner := field.message_type) is not None:
        if is_map(field):
            return Shape("map", members=shape_of(inner).members)
        held = _held_shape(inner)
        return replace(held, is_repeated=field.is_repeated, is_required=field.is_required)
    default: object
    if field.enum_type is not None:
        names = {value.name: value.number for value in field.enum_type.values}
        shape, default = Shape("enum", names=names), next(iter(names))
    elif field.type == Field.TYPE_BYTES:
        shape, default = Shape("text", example="1111"), ""
    elif field.cpp_type == Field.CPPTYPE_STRING:
        shape, default = TEXT, ""
    elif field.cpp_type == Field.CPPTYPE_BOOL:
        shape, default = BOOL, False
    elif field.cpp_type in (Field.CPPTYPE_INT64, Field.CPPTYPE_UINT64):
        shape, default = NUMBER, "0"
    else:
        shape, default = NUMBER, 0
    is_implicit = not field.has_presence and not field.is_repeated
    shape = replace(shape, is_repeated=field.is_repeated, is_required=field.is_required)
    return replace(shape, default=default if is_implicit else None)
