"""A profile's message types, resolved against its schema."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor

from netkit.errors import UsageError, unknown_name
from netkit.profile.config import Profile
from netkit.wire.protobuf.codec import Codec
from netkit.wire.protobuf.redaction import secret_fields
from netkit.wire.protobuf.schema import AmbiguousNameError, Schema, class_of


class RootType:
    """A message that is sent whole, and not only as part of another."""

    def __init__(self, descriptor: Descriptor) -> None:
        self.descriptor = descriptor
        self.proto_class = class_of(descriptor)
        # An envelope holds one of several messages, and is better known by the one it holds.
        choices = [
            o
            for o in descriptor.oneofs
            if len(o.fields) > 1 and any(f.message_type for f in o.fields)
        ]
        self._oneof: str | None = choices[0].name if len(choices) == 1 else None
        self.members: list[str] = [field.name for field in choices[0].fields] if self._oneof else []

    @cached_property
    def codec(self) -> Codec[Any]:
        return Codec(self.proto_class)

    def type_of(self, proto: Any) -> str:
        member: str | None = self._oneof and proto.WhichOneof(self._oneof)
        return member or self.descriptor.name


@cache
def root_type(descriptor: Descriptor) -> RootType:
    return RootType(descriptor)


@dataclass(frozen=True)
class TypeRef:
    """What a TYPE on the command line means: a root type, or one member of an envelope."""

    root: RootType
    member: str | None = None
    type_id: int = 0

    def describes(self, root: RootType, message_type: str) -> bool:
        return root is self.root and self.member in (None, message_type)


class TypeTable:
    def __init__(self, profile: Profile, schema: Schema | None) -> None:
        self.schema = schema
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

    def find(self, name: str, *, from_client: bool = True) -> TypeRef:
        schema = self._require_schema()
        same_side = self.from_client if from_client else self.from_server
        known = list(dict.fromkeys([*same_side, *self.roots])) or list(
            map(root_type, schema.roots())
        )
        wanted = name.lower().replace("-", "_")
        for root in known:
            for member in root.members:
                if member.lower() == wanted:
                    return TypeRef(root, member, self._id_of(root))
        for root in self.roots:
            if root.descriptor.name.lower() == wanted:
                return TypeRef(root, None, self._id_of(root))
        try:
            root = root_type(schema.find(name))
        except AmbiguousNameError:
            raise
        except UsageError:
            names = (each for root in known for each in root.members or [root.descriptor.name])
            raise unknown_name("message type", name, names) from None
        if self.by_id and root not in self.roots:
            raise UsageError(f"{root.descriptor.name} has no id in the profile's [types]")
        return TypeRef(root, None, self._id_of(root))

    def _id_of(self, root: RootType) -> int:
        return next((number for number, each in self.by_id.items() if each is root), 0)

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
        return (
            {value.name: value.number for value in field.enum_type.values}
            if field.enum_type
            else {}
        )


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
