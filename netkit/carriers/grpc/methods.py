"""The methods of gRPC services, and finding one by what a user types."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from google.protobuf.descriptor import MethodDescriptor

from netkit.errors import UsageError, unknown_name
from netkit.message import Fields
from netkit.wire.protobuf import compose
from netkit.wire.protobuf.root_type import RootType, root_type
from netkit.wire.protobuf.schema import Schema

_WRAPPERS = "google/protobuf/wrappers.proto"


class Method:
    def __init__(self, descriptor: MethodDescriptor, schema: Schema) -> None:
        self.name = f"{descriptor.containing_service.full_name}/{descriptor.name}"
        self.schema, self._descriptor = schema, descriptor
        self.streams_requests: bool = descriptor.client_streaming
        self.streams_replies: bool = descriptor.server_streaming

    @cached_property
    def request(self) -> RootType:
        return root_type(self._descriptor.input_type)

    @cached_property
    def reply(self) -> RootType:
        return root_type(self._descriptor.output_type)

    def encode(self, fields: Any) -> bytes:
        """A request, from its JSON mapping. A wrapper may also be given as `decode` shows it."""
        if self.request.descriptor.file.name == _WRAPPERS and isinstance(fields, dict):
            fields = fields["value"] if fields.keys() == {"value"} else fields
        proto = self.request.proto_class()
        if fields != {}:  # which is not the JSON of every empty message
            compose.merge_fields(proto, fields)
        compose.require_complete(proto)
        payload: bytes = proto.SerializeToString()
        return payload

    def template(self) -> Fields:
        return compose.template(self.request.proto_class())

    def record(self) -> Fields:
        return {
            "method": self.name,
            "request": self.request.descriptor.full_name,
            "reply": self.reply.descriptor.full_name,
            "client_streaming": self.streams_requests,
            "server_streaming": self.streams_replies,
        }

    def __str__(self) -> str:
        request = f"{'stream ' if self.streams_requests else ''}{self.request.descriptor.full_name}"
        reply = f"{'stream ' if self.streams_replies else ''}{self.reply.descriptor.full_name}"
        return f"{self.name} ({request}) returns ({reply})"


def methods_in(schema: Schema) -> dict[str, Method]:
    methods = (Method(each, schema) for service in schema.services for each in service.methods)
    return {method.name: method for method in methods}


def name_in(path: str) -> str:
    """The method that a request's path names. A proxy may want a prefix before it."""
    return "/".join(path.partition("?")[0].split("/")[-2:])


def matching(typed: str, methods: Mapping[str, Method]) -> list[Method]:
    """The methods that have this full name, or else this ending, or else that in any case."""
    ending = "." + typed.lstrip("/.").replace("/", ".")
    dotted = {"." + name.replace("/", "."): method for name, method in methods.items()}
    return (
        [method for name, method in dotted.items() if name == ending]
        or [method for name, method in dotted.items() if name.endswith(ending)]
        or [method for name, method in dotted.items() if name.lower().endswith(ending.lower())]
    )


def find_method(typed: str, *tables: Mapping[str, Method]) -> Method:
    """The one method that a name can mean, in the first table that has any."""
    for table in tables:
        matches = matching(typed, table)
        if len(matches) > 1:
            names = ", ".join(method.name for method in matches)
            raise UsageError(f"'{typed}' could be {names}; give its full name")
        if matches:
            return matches[0]
    is_short = typed.isidentifier()
    known = (name.partition("/")[2] if is_short else name for table in tables for name in table)
    raise unknown_name("method", typed, dict.fromkeys(known))
