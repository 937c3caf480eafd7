"""The types of message that are sent whole."""

import re
from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any

from google.protobuf.descriptor import Descriptor, EnumValueDescriptor, FieldDescriptor
from google.protobuf.message_factory import GetMessageClass

from netkit.wire.protobuf.codec import Codec
from netkit.wire.protobuf.mapping import which_oneof
from netkit.wire.protobuf.values import can_be_bad


class RootType:
    """A message that is sent whole, and not only as part of another.

    An envelope holds one of several messages, and is better known by the one it holds. It has
    them in a `oneof`, or else as optional fields beside an enum that names the one that is set.
    """

    def __init__(self, descriptor: Descriptor) -> None:
        self.descriptor = descriptor
        self.shown_name: str | None = descriptor.full_name
        self.proto_class = GetMessageClass(descriptor)
        self.has_field_named_header = "header" in descriptor.fields_by_name
        oneofs = [oneof for oneof in descriptor.oneofs if len(oneof.fields) > 1]
        choices = [oneof for oneof in oneofs if any(field.message_type for field in oneof.fields)]
        self._oneof: str | None = choices[0].name if len(choices) == 1 else None
        self._enum, self._member_by_value = ("", {}) if choices else _enum_of_members(descriptor)
        self.members: list[str] = list(dict.fromkeys(self._member_by_value.values()))
        if self._oneof:
            self.members = [field.name for field in choices[0].fields]

    @cached_property
    def codec(self) -> Codec[Any]:
        return Codec(self.proto_class)

    @cached_property
    def safe_members(self) -> frozenset[str]:
        """The members with which an envelope can hold no bad value."""
        if not self._oneof or self.descriptor.is_extendable:
            return frozenset()
        risky = {field.name for field in self.descriptor.fields if can_be_bad(field)}
        return frozenset(set(self.members) - risky if risky.issubset(self.members) else ())

    def type_of(self, proto: Any) -> str:
        member: str | None = self._oneof and which_oneof(proto, self._oneof)
        if self._enum:
            member = self._member_by_value.get(getattr(proto, self._enum))
            if member is None or not proto.HasField(member):
                member = next(filter(proto.HasField, self.members), member)
        return member or self.descriptor.name

    def enum_for(self, member: str | None) -> dict[str, str]:
        """The field that says that an envelope holds this member, if it has one, as JSON."""
        for number, name in self._member_by_value.items():
            if name == member:
                enum: Any = self.descriptor.fields_by_name[self._enum].enum_type
                return {self._enum: enum.values_by_number[number].name}
        return {}

    def body_of(self, proto: Any) -> bytes:
        body: bytes = proto.SerializeToString()
        return body


root_type = cache(RootType)


def _enum_of_members(descriptor: Descriptor) -> tuple[str, dict[int, str]]:
    """An enum field whose values name most of the optional messages beside it, and that naming."""
    optional = [
        field
        for field in descriptor.fields
        if field.message_type and not (field.is_repeated or field.is_required)
    ]
    for field in descriptor.fields:
        if field.enum_type and not field.is_repeated:
            named = _members_named(field.enum_type.values, optional)
            if 2 * len(set(named.values())) > max(len(optional), 2):
                return field.name, named
    return "", {}


def _members_named(
    values: Sequence[EnumValueDescriptor], fields: Sequence[FieldDescriptor]
) -> dict[int, str]:
    """A value names a field by its name or its type's, after any prefix such as `TYPE_`."""
    names = {_letters(f.message_type.name): f.name for f in fields if f.message_type}
    names |= {_letters(field.name): field.name for field in fields}
    named = {}
    for value in values:
        words = value.name.split("_")
        endings = (_letters("".join(words[start:])) for start in range(len(words)))
        if ending := next((each for each in endings if each in names), None):
            named[value.number] = names[ending]
    return named


def _letters(name: str) -> str:
    return re.sub(r"(?<=.)(?:message|msg)$", "", name.replace("_", "").lower())
