"""Bytes fields that hold another message, whose type a field beside them chooses."""

from base64 import b64encode
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

from google.protobuf.descriptor import FieldDescriptor

from netkit.carriers.protobuf.messages import Embedded
from netkit.errors import UsageError, unknown_name
from netkit.profile.config import EmbeddedSpec
from netkit.profile.type_ids import id_names, parse_id
from netkit.wire.protobuf import compose
from netkit.wire.protobuf.mapping import descriptor_of, fields_within, is_map, json_key
from netkit.wire.protobuf.root_type import RootType
from netkit.wire.protobuf.schema import Schema

Steps = tuple[str | int, ...]


class EmbeddedField:
    def __init__(
        self, schema: Schema, name: str, spec: EmbeddedSpec, root_named: Callable[[str], RootType]
    ) -> None:
        """`name` is written as `Message.field`."""
        message, _, field = name.rpartition(".")
        parent = schema.find(message)
        if field not in parent.fields_by_name:
            raise unknown_name(f"{parent.name} field", field, parent.fields_by_name)
        self.field: FieldDescriptor = parent.fields_by_name[field]
        if self.field.type != FieldDescriptor.TYPE_BYTES or self.field.is_repeated:
            raise UsageError(f"embedded {name} must be one bytes field")
        self._names = id_names(parent, spec.by, f"embedded.{name}.by")
        self._by = parent.fields_by_name[spec.by]
        self._types = {parse_id(k, self._names): root_named(v) for k, v in spec.types.items()}

    def type_in(self, parent: Any) -> RootType | None:
        return self._types.get(getattr(parent, self._by.name))

    def encoded(self, data: Any) -> Any:
        """Users' JSON, with this field as base64 wherever they gave its content as an object."""
        if isinstance(data, list):
            return list(map(self.encoded, data))
        if not isinstance(data, dict):
            return data
        data = {key: self.encoded(value) for key, value in data.items()}
        choice = data.get(self._by.name, data.get(self._by.json_name))
        for key in {self.field.name, self.field.json_name}:
            if choice is not None and isinstance(data.get(key), dict):
                root = self._types.get(parse_id(str(choice).upper(), self._upper_names))
                if root is None:
                    raise UsageError(
                        f"the profile gives {key} no type for {self._by.name} {choice}"
                    )
                proto = compose.build(root.proto_class, None, data[key])
                compose.require_complete(proto)
                data[key] = b64encode(root.body_of(proto)).decode()
        return data

    @property
    def _upper_names(self) -> dict[str, int]:
        return {name.upper(): number for name, number in self._names.items()}


def read_embedded(proto: Any, fields: Sequence[EmbeddedField]) -> tuple[list[Embedded], list[str]]:
    """The messages embedded in a message, and their problems."""
    found, problems = [], []
    for field in fields:
        for steps, parent in _parents(proto, field.field, ()):
            if (root := field.type_in(parent)) is not None:
                inner, flaws = root.codec.parse(getattr(parent, field.field.name))
                embedded = Embedded((*steps, json_key(field.field)), root, inner)
                found.append(embedded)
                problems += [f"{embedded.path}: {flaw}" for flaw in flaws]
    return found, problems


def _parents(proto: Any, wanted: FieldDescriptor, steps: Steps) -> Iterator[tuple[Steps, Any]]:
    """The messages, at any depth, of the type that has the wanted field."""
    if descriptor_of(proto) is wanted.containing_type:
        yield steps, proto
    for field, value in proto.ListFields():
        if field.message_type and _leads_to(field, wanted):
            here = (*steps, json_key(field))
            if not field.is_repeated:
                yield from _parents(value, wanted, here)
                continue
            for key, item in value.items() if is_map(field) else enumerate(value):
                yield from _parents(item, wanted, (*here, _map_key(key) if is_map(field) else key))


def _map_key(key: object) -> str:
    return str(key).lower() if isinstance(key, bool) else str(key)


@cache
def _leads_to(field: FieldDescriptor, wanted: FieldDescriptor) -> bool:
    return wanted in fields_within([field])
