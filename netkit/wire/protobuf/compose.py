"""Messages from the JSON that users type."""

from base64 import b64decode
from collections.abc import Iterable
from typing import Any, TypeVar

from google.protobuf.descriptor import Descriptor
from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.descriptor_pb2 import FieldDescriptorProto
from google.protobuf.message import Message as Proto
from google.protobuf.message_factory import GetMessageClass

from netkit.errors import UsageError, unknown_name
from netkit.wire.protobuf.mapping import (
    descriptor_of,
    entries_of,
    has_special_form,
    is_map,
    json_key,
    map_key,
)

P = TypeVar("P", bound=Proto)

_TEMPLATE_DEPTH = 8
_JSON_KINDS = {
    Field.TYPE_STRING: "text",
    Field.TYPE_BYTES: "text in base64",
    Field.TYPE_BOOL: "true or false",
    Field.TYPE_DOUBLE: "a number",
    Field.TYPE_FLOAT: "a number that fits a float",
}


def merge_fields(proto: Proto, fields: dict[str, Any]) -> None:
    """Set fields from their JSON mapping. Enum names may be in any letter case."""
    descriptor = descriptor_of(proto)
    if error := _parse_error(proto, fields):
        raise UsageError(f"bad message fields: {_bad_field(descriptor, fields) or error}")


def _parse_error(proto: Proto, fields: dict[str, Any]) -> str | None:
    """Set the fields, or give the runtime's reason why it cannot."""
    from google.protobuf import json_format

    descriptor = descriptor_of(proto)
    try:
        json_format.ParseDict(_checked(fields, descriptor), proto, False, descriptor.file.pool)
        _set_opaque_anys(proto, fields)
    except (json_format.ParseError, OverflowError, TypeError, ValueError) as error:
        return str(error).partition("\n")[0].rstrip(".")
    return None


def _bad_field(descriptor: Descriptor, fields: Any) -> str | None:
    """The path of the first field that cannot be set on its own, and what it must be."""
    by_name = _fields_by_name(descriptor)
    for name, value in () if has_special_form(descriptor) else fields.items():
        field = by_name.get(name)
        if field is None or not _parse_error(GetMessageClass(descriptor)(), {name: value}):
            continue
        inner = _nested_objects(name, value, field)
        if not inner:
            return f"{name} must be {_json_kind(field)}"
        for path, (message_type, item) in inner.items():
            if found := _bad_field(message_type, item):
                return f"{path}.{found}"
    return None


def _nested_objects(name: str, value: Any, field: Field) -> dict[str, tuple[Descriptor, Any]]:
    """The plain messages that were given for a field, each with its type, by their paths."""
    kind, items = field.message_type, {} if field.is_repeated else {name: value}
    if kind is not None and is_map(field):
        kind = kind.fields_by_name["value"].message_type
        items = {f"{name}[{k}]": v for k, v in value.items()} if isinstance(value, dict) else {}
    elif field.is_repeated and isinstance(value, list):
        items = {f"{name}[{index}]": item for index, item in enumerate(value)}
    if kind is None or has_special_form(kind):
        return {}
    return {path: (kind, item) for path, item in items.items() if isinstance(item, dict)}


def _json_kind(field: Field) -> str:
    if field.message_type is not None and is_map(field):
        key, value = map(_json_kind, field.message_type.fields)
        return f"a JSON object in which each key is {key} and each value is {value}"
    if field.message_type is not None:
        kind = f"the JSON form of {field.message_type.name}"
    elif field.enum_type is not None:
        kind = f"a value of {field.enum_type.name}"
    else:
        name = FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()  # type: ignore[arg-type]
        kind = _JSON_KINDS.get(field.type, f"a whole number that fits {name}")
    return f"a list in which each item is {kind}" if field.is_repeated else kind


def _fields_by_name(descriptor: Descriptor) -> dict[str, Field]:
    return {name: field for field in descriptor.fields for name in (field.name, field.json_name)}


def _is_opaque_any(value: Any, descriptor: Descriptor) -> bool:
    """Whether it is an Any as `decode` shows one whose type is not in the schema."""
    return (
        descriptor.full_name == "google.protobuf.Any"
        and isinstance(value, dict)
        and value.keys() <= {"type_url", "value"}
        and all(isinstance(each, str) for each in value.values())
    )


def _set_opaque_anys(proto: Any, fields: Any) -> None:
    """The JSON mapping has no form for these, so `_checked` left them empty."""
    descriptor = descriptor_of(proto)
    pairs: Iterable[tuple[Any, Any]]
    if _is_opaque_any(fields, descriptor):
        proto.type_url = fields.get("type_url", "")
        proto.value = b64decode(fields.get("value", ""), validate=True)
    for field, value in () if has_special_form(descriptor) else proto.ListFields():
        given = fields.get(json_key(field), fields.get(field.json_name))
        if field.message_type is None or not given:
            continue
        if not is_map(field):
            pairs = zip(value, given, strict=True) if field.is_repeated else [(value, given)]
        else:
            pairs = [(item, given.get(map_key(key))) for key, item in entries_of(value)]
        for item, item_given in pairs:
            if isinstance(item, Proto) and item_given:
                _set_opaque_anys(item, item_given)


def build(proto_class: type[P], member: str | None, data: dict[str, Any]) -> P:
    """A message, or an envelope holding `member`.

    For an envelope, the data may be the whole of it, as `decode --json` shows it, or only the
    member's fields with any of the envelope's own beside them.
    """
    proto = proto_class()
    if member is None:
        merge_fields(proto, data)
        return proto
    descriptor = descriptor_of(proto)
    field = descriptor.fields_by_name[member]
    if field.message_type is None:
        setattr(proto, member, field.default_value)
        merge_fields(proto, data)
        return proto

    getattr(proto, member).SetInParent()
    inner_keys = _keys(field.message_type.fields)
    outer_keys = _keys(f for f in descriptor.fields if f.containing_oneof != field.containing_oneof)
    wrapped = data.get(member, data.get(field.json_name))
    # A member may have a field with its own name, as in {"state": {"state": {...}}}.
    is_whole = isinstance(wrapped, dict) and (
        member not in inner_keys or wrapped.keys() <= inner_keys
    )
    if not is_whole:
        outer = {key: value for key, value in data.items() if key in outer_keys - inner_keys}
        data = outer | {member: {key: value for key, value in data.items() if key not in outer}}
    merge_fields(proto, data)
    return proto


def _keys(fields: Iterable[Field]) -> set[str]:
    return {key for field in fields for key in (field.name, field.json_name)}


def require_complete(proto: Any) -> None:
    if missing := proto.FindInitializationErrors():
        raise UsageError(
            f"the message needs {', '.join(missing)}; `netkit send --template` shows its fields"
        )


def _checked(value: Any, descriptor: Descriptor, holder: str = "") -> Any:
    if has_special_form(descriptor):
        return {} if _is_opaque_any(value, descriptor) else value
    if not isinstance(value, dict):
        raise UsageError(
            f"bad message fields: {holder or descriptor.name} takes a JSON object, not {value!r}"
        )
    by_name = _fields_by_name(descriptor)
    checked = {}
    for name, inner in value.items():
        field = by_name.get(name)
        if field is None and not name.startswith("["):  # brackets mark an extension
            raise unknown_name(f"{descriptor.name} field", name, descriptor.fields_by_name)
        if field is None or inner is None or (is_map(field) and not isinstance(inner, dict)):
            checked[name] = inner
        elif field.message_type is not None and is_map(field):
            item_field = field.message_type.fields_by_name["value"]
            checked[name] = {
                key: _checked_item(item, item_field, name) for key, item in inner.items()
            }
        elif field.is_repeated and isinstance(inner, list):
            checked[name] = [_checked_item(item, field, name) for item in inner]
        else:
            checked[name] = _checked_item(inner, field, name)
    return checked


def _checked_item(value: Any, field: Field, holder: str) -> Any:
    if field.message_type is not None:
        return _checked(value, field.message_type, holder)
    if field.enum_type is None or not isinstance(value, str) or value.lstrip("-").isdigit():
        return value
    names: list[str] = list(field.enum_type.values_by_name)
    if value in names:
        return value
    for name in names:
        if name.lower() == value.lower():
            return name
    raise unknown_name(field.enum_type.name, value.upper(), names)


def template(proto: Proto, member: str | None = None) -> dict[str, Any]:
    """JSON for a message of this type with every field at its default, ready to be edited."""
    from google.protobuf import json_format

    skeleton = type(proto)()
    _fill(skeleton, frozenset(), member)
    return json_format.MessageToDict(
        skeleton, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )


def _fill(proto: Proto, ancestors: frozenset[str], member: str | None = None) -> None:
    """Set every field once. Of a oneof, set `member` if it is there, or else the first."""
    descriptor = descriptor_of(proto)
    ancestors |= {descriptor.full_name}
    for field in descriptor.fields:
        inner, value = field.message_type, getattr(proto, field.name)
        rivals = [f.name for f in field.containing_oneof.fields] if field.containing_oneof else []
        if is_map(field) or (rivals and field.name != (member if member in rivals else rivals[0])):
            continue
        if inner is None:
            if not field.is_repeated:
                setattr(proto, field.name, value)
        elif inner.full_name not in ancestors and len(ancestors) < _TEMPLATE_DEPTH:
            child = value.add() if field.is_repeated else value
            child.SetInParent()
            if not has_special_form(inner):
                _fill(child, ancestors)
