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
from netkit.wire.protobuf.schema import Schema, class_of


class Body:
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
def body_of(descriptor: Descriptor) -> Body:
    return Body(descriptor)


@dataclass(frozen=True)
class Kind:
    """What a TYPE on the command line means: a body, or one member of an envelope."""

    body: Body
    member: str | None = None
    type_id: int = 0

    def describes(self, body: Body, message_type: str) -> bool:
        return body is self.body and self.member in (None, message_type)


class Catalogue:
    def __init__(self, profile: Profile, schema: Schema | None) -> None:
        self.schema = schema
        self.from_client = self._bodies(profile.client_types)
        self.from_server = self._bodies(profile.server_types)
        self.either = list(dict.fromkeys([*self.from_client, *self.from_server]))
        self.header: Body | None = None
        self.type_field: str | None = None
        id_names: dict[str, int] = {}
        if header := profile.layout.header:
            (self.header,), self.type_field = self._bodies([header.type]), header.type_field
            id_names = self._id_names(self.header.descriptor)
        self.by_id = {
            _parse_id(key, id_names): self._bodies([name])[0]
            for key, name in profile.types_by_id.items()
        }

    @property
    def bodies(self) -> list[Body]:
        return list(dict.fromkeys([*self.either, *self.by_id.values()]))

    @cached_property
    def secrets(self) -> list[FieldDescriptor]:
        return secret_fields(self.schema.messages if self.schema else ())

    def kind(self, name: str, *, from_client: bool = True) -> Kind:
        schema = self._require_schema()
        own_side = self.from_client if from_client else self.from_server
        known = list(dict.fromkeys([*own_side, *self.bodies])) or list(map(body_of, schema.roots()))
        wanted = name.lower().replace("-", "_")
        for body in known:
            for member in body.members:
                if member.lower() == wanted:
                    return Kind(body, member, self._id_of(body))
        for body in self.bodies:
            if body.descriptor.name.lower() == wanted:
                return Kind(body, None, self._id_of(body))
        try:
            body = body_of(schema.find(name))
        except UsageError as error:
            if "could be" in str(error):
                raise
            names = (each for body in known for each in body.members or [body.descriptor.name])
            raise unknown_name("message type", name, names) from None
        if self.by_id and body not in self.bodies:
            raise UsageError(f"{body.descriptor.name} has no id in the profile's [types]")
        return Kind(body, None, self._id_of(body))

    def _id_of(self, body: Body) -> int:
        return next((number for number, each in self.by_id.items() if each is body), 0)

    def _bodies(self, names: Iterable[str]) -> Sequence[Body]:
        return [body_of(self._require_schema().find(name)) for name in names]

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
