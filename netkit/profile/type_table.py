"""A profile's message types, resolved against its schema."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeGuard

from google.protobuf.descriptor import Descriptor, FieldDescriptor

from netkit.carriers.protobuf.messages import TypedMessage
from netkit.errors import UsageError, unknown_name
from netkit.message import Message
from netkit.profile.config import ServiceSpec, Sides
from netkit.profile.embedded import EmbeddedField
from netkit.profile.type_ids import id_names, ids_from_option, ids_in_order, parse_id
from netkit.shape import NUMBER, TEXT, Shape, object_of
from netkit.wire.protobuf.raw_type import PLAIN_FIELDS, RawType, plain_type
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
    from_client: bool = field(default=True, compare=False)

    @property
    def type_id(self) -> int:
        """Its id on its sender's side, or else on the other."""
        by_id, sides = self.table.by_id, (self.from_client, None)
        return next((n for side in sides for n in by_id if self.root in by_id[n].by_side[side]), 0)


def is_of_type(message: Message, ref: TypeRef) -> TypeGuard[TypedMessage]:
    is_same_root = isinstance(message, TypedMessage) and message.root is ref.root
    return is_same_root and ref.member in (None, message.type)


class Roots:
    """The types that each end sends in one context."""

    def __init__(self, client: Sequence[RootType] = (), server: Sequence[RootType] = ()) -> None:
        either = list(dict.fromkeys([*client, *server]))
        self.by_side: dict[bool | None, Sequence[RootType]] = {
            True: client,
            False: server,
            None: either,
        }
        """By whether the client sent it, which may be unknown."""


class TypeTable:
    others: Sequence["TypeTable"] = ()
    """The tables of the other services that were loaded with it."""

    def __init__(self, spec: ServiceSpec, schema: Schema | None) -> None:
        self.spec, self.schema = spec, schema
        raw = (self._require_schema().find(name) for name in spec.raw_types)
        self._raw = {descriptor: RawType(descriptor) for descriptor in raw}
        self.usual, self.first = self._roots(spec.types), self._roots(spec.first_types)
        self.by_topic = {key: self._roots(sides) for key, sides in spec.types_by_topic.items()}
        self.by_path = {key: self._roots(sides) for key, sides in spec.types_by_path.items()}
        self.header: RootType | None = None
        self.type_field: str | None = None
        names: dict[str, int] = {}
        if header := spec.layout.header:
            self.header, self.type_field = self._root_named(header.type), header.type_field
            if header.type_field is not None:
                names = id_names(self.header.descriptor, header.type_field, "type_field")
        by_id = {number: [self._root(each)] for number, each in self._schema_ids().items()}
        self.by_id = {number: Roots(roots, roots) for number, roots in by_id.items()}
        for key, sides in spec.types_by_id.items():
            self.by_id[parse_id(key, names)] = self._roots(sides)
        self.embedded = [
            EmbeddedField(self._require_schema(), name, each, self._root_named)
            for name, each in spec.embedded.items()
        ]

    @cached_property
    def roots(self) -> list[RootType]:
        numbered = (root for each in self.by_id.values() for root in each.by_side[None])
        return list(dict.fromkeys([*self.sent_by(None), *numbered]))

    @cached_property
    def secrets(self) -> list[FieldDescriptor]:
        return secret_fields(self.schema.messages if self.schema else ())

    @cached_property
    def header_shape(self) -> Shape:
        shape = shape_of(self.header.descriptor) if self.header else object_of()
        texts = dict.fromkeys(("skipped", "trailer", "hex"), TEXT)
        members = {**texts, "type_id": NUMBER, **shape.members()}
        return replace(shape, members=lambda: members)

    @property
    def port_sharer(self) -> "TypeTable | None":
        """The service that has the other transport on one of its ports."""
        spec = self.spec
        beside = (each for each in self.others if set(each.spec.ports) & set(spec.ports))
        found = (e for e in beside if e.spec.carrier and e.spec.transport != spec.transport)
        return next(found, None) if spec.carrier else None

    def find(self, name: str, *, from_client: bool = True) -> TypeRef:
        known = dict.fromkeys([*self.sent_by(from_client), *self.roots])
        known = known or dict.fromkeys(map(self._root, self._require_schema().roots()))
        wanted = name.lower().replace("-", "_")
        for root in known:
            for member in root.members:
                if member.lower() == wanted:
                    return TypeRef(self, root, member, from_client)
        for root in self.roots:
            if root.descriptor.name.lower() == wanted:
                return TypeRef(self, root, None, from_client)
        try:
            root = self._root(self._require_schema().find(name))
        except AmbiguousNameError:
            raise
        except UsageError:
            names = (each for root in known for each in root.members or [root.descriptor.name])
            raise unknown_name("message type", name, names) from None
        if self.by_id and root not in self.roots:
            raise UsageError(f"{root.descriptor.name} has no id in the profile's [types]")
        return TypeRef(self, root, None, from_client)

    def sent_by(self, client: bool | None) -> list[RootType]:
        contexts = (self.usual, self.first, *self.by_topic.values(), *self.by_path.values())
        return [root for each in contexts for root in each.by_side[client]]

    def _schema_ids(self) -> dict[int, Descriptor]:
        if self.spec.id_option is not None:
            return ids_from_option(self._require_schema(), self.spec.id_option)
        if self.spec.first_id is not None:
            return ids_in_order(self._require_schema(), self.spec.first_id)
        return {}

    def _roots(self, sides: Sides) -> Roots:
        return Roots(*([self._root_named(name) for name in names] for names in sides))

    def _root_named(self, name: str) -> RootType:
        """The type of a name. A schema's own Text or Bytes hides the built-in one."""
        own = (each.name.lower() for each in self.schema.messages) if self.schema else ()
        if name in PLAIN_FIELDS and name not in own:
            return plain_type(name)
        return self._root(self._require_schema().find(name))

    def _root(self, descriptor: Descriptor) -> RootType:
        return self._raw.get(descriptor) or root_type(descriptor)

    def _require_schema(self) -> Schema:
        if self.schema is None:
            raise UsageError(
                "naming a message type needs a schema: a .proto file or a descriptor set"
            )
        return self.schema
