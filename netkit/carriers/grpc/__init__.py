"""gRPC and gRPC-Web. A call's method gives its types, so no profile need name them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from netkit.carriers.http import HeaderSettings
from netkit.carriers.protocol import CommandProtocol
from netkit.core.settings import Seconds, setting
from netkit.errors import UsageError
from netkit.protocol import Reflective
from netkit.shape import ANY, NUMBER, TEXT, Shape, Vocabulary, object_of

if TYPE_CHECKING:
    from collections.abc import Sequence

    from netkit.carriers.grpc.client import GrpcSession
    from netkit.carriers.grpc.methods import Method
    from netkit.core.replay import ReplayAdapter, ReplayOptions
    from netkit.core.session import Peer, Plan, SendOptions
    from netkit.message import Fields
    from netkit.protocol import Decoder
    from netkit.wire.protobuf.schema import Schema

_TEXTS = Shape("map", members=lambda: {"value": TEXT})
_HEADER = object_of(method=TEXT, stream=NUMBER, metadata=_TEXTS)
_OWN_FIELDS = object_of(
    **dict.fromkeys(("status", "message", "error", "debug", "text"), TEXT),
    code=NUMBER,
    last_stream=NUMBER,
    metadata=_TEXTS,
    json=ANY,
)


@dataclass(frozen=True)
class GrpcSettings(HeaderSettings):
    deadline: Seconds | None = setting(
        None, "How long a call may take.  [default: 10s, and no limit for a stream of replies]"
    )


class Grpc(CommandProtocol, Reflective):
    over = ("http2", "http")
    client_settings = GrpcSettings

    def __init__(
        self,
        schema: Schema | None = None,
        name: str = "grpc",
        ports: Sequence[int] = (),
        *,
        is_strict: bool = False,
    ) -> None:
        """With no schema, types come from reflection. If strict, only its ports are read."""
        self.schema, self.name = schema, name
        self.default_port = next(iter(ports), 50051)
        self._only_ports = frozenset(ports if is_strict else ())

    @cached_property
    def methods(self) -> dict[str, Method]:
        """The schema's methods."""
        if self.schema is None:
            return {}
        from netkit.carriers.grpc.methods import methods_in

        return methods_in(self.schema)

    def has_method(self, typed: str) -> bool:
        """Whether a name means one of its methods, and not one of the schema's messages."""
        from netkit.carriers.grpc.methods import matching

        messages = self.schema.messages if self.schema else ()
        is_message = any(each.name.lower() == typed.lower() for each in messages)
        return not is_message and bool(matching(typed, self.methods))

    def decoder(self) -> Decoder:
        from netkit.carriers.grpc.decoder import GrpcDecoder

        return GrpcDecoder(self.name, self.methods, self._only_ports)

    def vocabulary(self) -> Vocabulary:
        own = Vocabulary(("message", "status", "goaway"), (_OWN_FIELDS,), _HEADER, is_open=True)
        if not self.methods:
            return own
        from netkit.carriers.grpc.standard import standard_methods
        from netkit.wire.protobuf.shapes import shape_of

        methods = (*self.methods.values(), *standard_methods().values())
        roots = dict.fromkeys(root for each in methods for root in (each.request, each.reply))
        types = (name for root in roots for name in (root.descriptor.name, *root.members))
        shapes = (shape_of(root.descriptor) for root in roots)
        return Vocabulary((*types, *own.types), (*shapes, *own.fields), _HEADER)

    def session(self, peer: Peer) -> GrpcSession:
        from netkit.carriers.grpc.client import GrpcSession

        return GrpcSession(peer, self.methods)

    def template(self, message_type: str) -> Fields:
        if (method := self._known(message_type)) is None:
            raise UsageError(f"the fields of {message_type} come from a server, or from --proto")
        return method.template()

    def shape_to_send(self, message_type: str) -> Shape:
        from netkit.wire.protobuf.shapes import shape_of

        method = self._known(message_type)
        return ANY if method is None else shape_of(method.request.descriptor)

    def secret_names(self) -> frozenset[str]:
        from netkit.wire.protobuf.redaction import redacted_names, secret_fields

        return redacted_names(secret_fields(self.schema.messages if self.schema else ()))

    def plan(self, options: SendOptions) -> Plan:
        from netkit.carriers.grpc.send import plan_call, plan_listing

        return (plan_call if options.type else plan_listing)(self.session, options)

    def plan_template(self, options: SendOptions) -> Plan:
        from netkit.carriers.grpc.send import plan_template

        return plan_template(self.session, options)

    def replay_adapter(self, options: ReplayOptions) -> ReplayAdapter:
        from netkit.carriers.grpc.replay import GrpcReplayAdapter

        return GrpcReplayAdapter(self.name, options)

    def _known(self, typed: str) -> Method | None:
        from netkit.core.session import Peer

        return self.session(Peer()).known_method(typed)
