"""A field that a profile names by its path, such as `ping.nonce` or `header.sequence`."""

from functools import reduce
from typing import Any

from google.protobuf.descriptor import Descriptor
from google.protobuf.descriptor import FieldDescriptor as Field

from netkit.carriers.protobuf.messages import TypedMessage
from netkit.errors import UsageError, unknown_name
from netkit.profile.type_table import TypeRef
from netkit.profile.writer import OutgoingMessage
from netkit.wire.protobuf.mapping import text_of

_INTEGERS = (Field.CPPTYPE_INT32, Field.CPPTYPE_INT64, Field.CPPTYPE_UINT32, Field.CPPTYPE_UINT64)


class FieldPath:
    """A field's path. In an envelope, it may start from the envelope or from its member."""

    def __init__(self, path: str, ref: TypeRef) -> None:
        names, scope = path.split("."), ref.root.descriptor
        self._in_header = path.startswith("header.") and not ref.root.has_field_named_header
        if self._in_header and ref.table.header is not None:
            names, scope = names[1:], ref.table.header.descriptor
        elif ref.member is not None and names[0] != ref.member:
            inner = scope.fields_by_name[ref.member].message_type
            if inner is not None and (
                names[0] in inner.fields_by_name or names[0] not in scope.fields_by_name
            ):
                names = [ref.member, *names]
        self._names = names
        self.field = field = _follow(scope, names)
        self.is_integer = field.cpp_type in _INTEGERS
        self.is_text = field.type == Field.TYPE_STRING

    @property
    def holds(self) -> str:
        if self.field.is_repeated:
            return "list of numbers" if self.is_integer else "list"
        return "number" if self.is_integer else "text" if self.is_text else "other"

    def read(self, message: TypedMessage) -> Any:
        if self._in_header:
            value: Any = message.headers[0] if message.headers else {}
            for name in self._names:
                value = value.get(name) if isinstance(value, dict) else None
            if value is None:
                return self.field.default_value
            return int(value) if self.is_integer else value
        value = reduce(getattr, self._names, message.proto)
        if self.is_text:
            return list(map(text_of, value)) if self.field.is_repeated else text_of(value)
        return value

    def is_in(self, message: TypedMessage) -> bool:
        """Whether a message gives the field. With no presence, a default value does not count."""
        if self._in_header or not self.field.has_presence:
            return bool(self.read(message))
        return bool(reduce(getattr, self._names[:-1], message.proto).HasField(self.field.name))

    def is_set(self, message: OutgoingMessage) -> bool:
        return bool(getattr(self._parent(message), self.field.name))

    def write(self, message: OutgoingMessage, value: int | str) -> None:
        parent, name = self._parent(message), self.field.name
        if self.field.is_repeated:
            getattr(parent, name)[:] = [value]
        else:
            setattr(parent, name, str(value) if self.is_text else value)

    def _parent(self, message: OutgoingMessage) -> Any:
        top = message.header if self._in_header else message.body
        return reduce(getattr, self._names[:-1], top)


def _follow(scope: Descriptor, names: list[str]) -> Field:
    field: Field | None = scope.fields_by_name.get(names[0])
    if field is None:
        raise unknown_name(f"{scope.name} field", names[0], scope.fields_by_name)
    if len(names) == 1:
        return field
    if field.message_type is None or field.is_repeated:
        raise UsageError(
            f"{scope.name}.{field.name} is not a single message, so it has no {names[1]}"
        )
    return _follow(field.message_type, names[1:])


def field_path(key: str, path: str | None, ref: TypeRef, *wanted: str) -> FieldPath | None:
    """The path under a profile's key, whose field must hold one of the `wanted` kinds."""
    if path is None:
        return None
    target = FieldPath(path, ref)
    if target.holds not in wanted and not ("list" in wanted and target.field.is_repeated):
        raise UsageError(
            f"{key} must name a field that holds a {' or '.join(wanted)}, and {path} does not"
        )
    return target
