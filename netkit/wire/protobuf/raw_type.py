"""Bodies that are not protobuf, read as a message whose one field holds them."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool

from netkit.errors import UsageError
from netkit.wire.protobuf.codec import Codec
from netkit.wire.protobuf.root_type import RootType

_BYTES, _STRING = FieldDescriptor.TYPE_BYTES, FieldDescriptor.TYPE_STRING
PLAIN_FIELDS = {"bytes": ("data", _BYTES), "text": ("text", _STRING)}
"""The types that need no schema, and the field of each."""
_SHARE = 0.5
"""Raw bytes fit anything, but less well than a message that understands them."""


class RawType(RootType):
    def __init__(self, descriptor: Descriptor, *, is_plain: bool = False) -> None:
        """With `is_plain`, the type is netkit's own, and no schema's."""
        super().__init__(descriptor)
        fields = descriptor.fields
        if len(fields) != 1 or fields[0].type not in (_BYTES, _STRING) or fields[0].is_repeated:
            raise UsageError(f"{descriptor.name} cannot be raw: it needs one bytes field, alone")
        self.field = fields[0]
        self.shown_name = None if is_plain else descriptor.full_name

    @cached_property
    def codec(self) -> Codec[Any]:
        return _RawCodec(self)

    def body_of(self, proto: Any) -> bytes:
        value: str | bytes = getattr(proto, self.field.name)
        return value.encode() if isinstance(value, str) else value


class _RawCodec(Codec[Any]):
    def __init__(self, root: RawType) -> None:
        super().__init__(root.proto_class)
        self._root = root

    def parse_clean(self, payload: bytes) -> Any:
        field = self._root.field
        try:
            value = payload.decode() if field.type == _STRING else payload
        except UnicodeDecodeError:
            return None
        return self._root.proto_class(**{field.name: value})

    def parse(self, payload: bytes) -> tuple[Any, Sequence[str]]:
        proto = self.parse_clean(payload)
        return proto, ["not UTF-8 text"] if proto is None else ()

    def share_understood(self, payload: bytes) -> float:
        return 0.0 if self.parse_clean(payload) is None else _SHARE

    def salvage(self, payload: bytes) -> dict[str, Any]:
        return {}


@cache
def plain_type(name: str) -> RawType:
    field, kind = PLAIN_FIELDS[name]
    file = FileDescriptorProto(name=name, syntax="proto3")
    file.message_type.add(name=name).field.add(name=field, number=1, type=kind)
    added = DescriptorPool().AddSerializedFile(file.SerializeToString())
    return RawType(added.message_types_by_name[name], is_plain=True)
