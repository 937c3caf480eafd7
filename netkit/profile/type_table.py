"""A profile's message types, resolved against its schema."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeGuard

from google.protobuf.descriptor import Descriptor, FieldDescriptor

from netkit.carriers.protobuf.messages import TypedMessage
from netkit.errors import UsageError, unknown_name
from netkit.message import Message
from netkit.profile.config import Profile
from netkit.shape import NUMBER, TEXT, Shape, object_of
from netkit.wire.protobuf.redaction import secret_fields
from netkit.wire.protobuf.root_type import RootType, root_type
from netkit.wire.protobuf.schema import AmbiguousNameError, Schema
from netkit.wire.protobuf.shapes import shape_of


@dataclass(frozen=True)
class TypeRef:
    """What a TYPE on the command line means: a root type, or one member of an envelope."""

    table: "TypeTable"
    root: RootType
    member: str | None = None

    @property
    def type_id(self) -> int:
        return next((number for number, root in self.table.by_id.items() if root is self.root), 0)


def is_of_type(message: Message, ref: TypeRef) -> TypeGuard[TypedMessage]:
    is_same_root = isinstance(message, TypedMessage) and message.root is ref.root
    return is_same_root and ref.member in (None, message.type)


class TypeTable:
    def __init__(self, profile: Profile, schema: Schema | None) -> None:
        self.profile, self.schema = profile, schema
        self.from_client = self._roots(profile.client_types)
        self.from_server = self._roots(profile.server_types)
        self.either = list(dict.fromkeys([*self.from_client, *self.from_server]))
        self.header: RootType | None = None
        self.type_field: str | None = None
        id_names: dict[str, int] = {}
        if header := profile.layout.header:
            (self.header,), self.type_field = self._roots([header.type]), header.type_field
            id_names = self._id_names(self.header.descriptor)
        self.by_id = {
            _parse_id(key, id_names): self._roots([name])[0]
            for key, name in profile.types_by_id.items()
        }

    @property
    def roots(self) -> list[RootType]:
        return list(dict.fromkeys([*self.either, *self.by_id.values()]))

    @cached_property
    def secrets(self) -> list[FieldDescriptor]:
        return secret_fields(self.schema.messages if self.schema else ())

    @cached_property
    def header_shape(self) -> Shape:
        shape = shape_of(self.header.descriptor) if self.header else object_of()
        members = {"skipped": TEXT, "type_id": NUMBER, "hex": TEXT, **shape.members()}
        return replace(shape, members=lambda: members)

    def find(self, name: str, *, from_client: bool = True) -> TypeRef:
        schema = self._require_schema()
        same_side = self.from_client if from_client else self.from_server
        known = dict.fromkeys([*same_side, *self.roots] or map(root_type, schema.roots()))
        wanted = name.lower().replace("-", "_")
        for root in known:
            for member in root.members:
                if member.lower() == wanted:
                    return TypeRef(self, root, member)
        for root in self.roots:
            if root.descriptor.name.lower() == wanted:
                return TypeRef(self, root)
        try:
            root = root_type(schema.find(name))
        except AmbiguousNameError:
            raise
        except UsageError:
            names = (each for root in known for each in root.members or [root.descriptor.name])
            raise unknown_name("message type", name, names) from None
        if self.by_id and root not in self.roots:
            raise UsageError(f"{root.descriptor.name} has no id in the profile's [types]")
        return TypeRef(self, root)

    def _roots(self, names: Iterable[str]) -> Sequence[RootType]:
        return [root_type(self._require_schema().find(name)) for name in names]

    def _require_schema(self) -> Schema:
        if self.schema is None:
            raise UsageError(
                "naming a message type needs a schema: a .proto file or a descriptor set"
            )
        return self.schema

    def _id_names(self, header: Descriptor) -> dict[str, int]:
        if self.type_field is None:
            return {}
        field = header.fields_by_name.get(self.type_field)
        if field is None:
            raise unknown_name(f"{header.name} field", self.type_field, header.fields_by_name)
        if field.is_repeated or type(field.default_value) is not int:
            raise UsageError(f"type_field {field.name} must be one integer or enum")
        values = field.enum_type.values if field.enum_type else ()
        return {value.name: value.number for value in values}


def _parse_id(key: str, names: dict[str, int]) -> int:
    if key in names:
        return names[key]
    try:
        number = int(key, 16 if key.lower().startswith("0x") else 10)
    except ValueError:
        number = -1
    if number < 0:
        raise unknown_name(
            "key", f"types.{key}", [f"types.{name}" for name in names] or ["a number"]
        )
    return number
