"""The types of message that are sent whole."""

from functools import cache, cached_property
from typing import Any

from google.protobuf.descriptor import Descriptor
from google.protobuf.message_factory import GetMessageClass

from netkit.wire.protobuf.codec import Codec


class RootType:
    """A message that is sent whole, and not only as part of another."""

    def __init__(self, descriptor: Descriptor) -> None:
        self.descriptor = descriptor
        self.proto_class = GetMessageClass(descriptor)
        self.has_field_named_header = "header" in descriptor.fields_by_name
        # An envelope holds one of several messages, and is better known by the one it holds.
        oneofs = [oneof for oneof in descriptor.oneofs if len(oneof.fields) > 1]
        choices = [oneof for oneof in oneofs if any(field.message_type for field in oneof.fields)]
        self._oneof: str | None = choices[0].name if len(choices) == 1 else None
        self.members: list[str] = [field.name for field in choices[0].fields] if self._oneof else []

    @cached_property
    def codec(self) -> Codec[Any]:
        return Codec(self.proto_class)

    def type_of(self, proto: Any) -> str:
        member: str | None = self._oneof and proto.WhichOneof(self._oneof)
        return member or self.descriptor.name


root_type = cache(RootType)
