"""A gRPC client, which asks the server for its schema if it has none."""

import re
from collections.abc import Mapping, Sequence
from itertools import count
from typing import cast

from netkit.carriers.arguments import check_fields
from netkit.carriers.client import CarrierSession
from netkit.carriers.grpc.calls import CallMessage
from netkit.carriers.grpc.methods import Method, find_method, matching
from netkit.carriers.grpc.reflection import ReflectedSchema, ReflectionStore, reflection_reply
from netkit.carriers.grpc.standard import HEALTH_CHECK, REFLECTION, standard_methods
from netkit.carriers.messages import as_carrier_message
from netkit.core.commands import Command, GrpcRequest
from netkit.core.node import NEVER
from netkit.core.session import Peer
from netkit.core.steps import Steps
from netkit.errors import NegativeAnswerError, UsageError
from netkit.message import Fields, Message
from netkit.wire.grpc import framed
from netkit.wire.grpc_status import GrpcStatus
from netkit.wire.secrets import masked_text

DEADLINE = 10.0
"""The deadline of a call that has one reply, in seconds."""
END = "end stream"

_MAX_IMPORT_ROUNDS = 32
_METADATA_NAME = re.compile(r"[0-9a-z_.-]+")
_BASE64 = re.compile(r"[A-Za-z0-9+/]*={0,2}")
_RESERVED = ("content-type", "content-length", "te", "connection", "grpc-timeout", "grpc-encoding")


class GrpcSession(CarrierSession):
    """A gRPC client. A streaming method's requests go on one call until `end stream`."""

    def __init__(self, peer: Peer, methods: Mapping[str, Method]) -> None:
        super().__init__(peer)
        self._methods, self._has_schema = methods, bool(methods)
        self._metadata: dict[str, str] = {}
        self._deadline: float | None = None
        self._numbers = count(1)
        self._open_calls: dict[Method, int] = {}
        self._reflected = ReflectedSchema(ReflectionStore())
        self._services: dict[str, None] = {}
        self.is_reflecting = False

    def configure(self, headers: Mapping[str, object], deadline: float | None = None) -> None:
        self._metadata, self._deadline = _checked_metadata(headers), deadline

    def join(self, options: Fields) -> Steps[Fields]:
        """Set the metadata of the calls that follow."""
        check_fields(options, {"headers": dict})
        self.configure(options.get("headers", {}))
        return self.open_to_join()

    def leave(self) -> Steps[None]:
        self._open_calls = {}
        return super().leave()

    def known_method(self, typed: str) -> Method | None:
        """The method of that name, or None if only the server can tell."""
        standard = standard_methods()
        if typed.lstrip("/").startswith("grpc.") and matching(typed, standard):
            return find_method(typed, self._methods, standard)
        if not self._has_schema:
            return None
        own = {name: each for name, each in self._methods.items() if name not in standard}
        if not matching(typed, own) and (unreadable := self.unreadable_services()):
            names = ", ".join(unreadable)
            raise UsageError(f"the server does not describe {names}; give its schema with --proto")
        return find_method(typed, own, self._methods)

    def method(self, typed: str) -> Steps[Method]:
        if (method := self.known_method(typed)) is None:
            yield from self.all_methods()
        return method or (yield from self.method(typed))

    def all_methods(self) -> Steps[Mapping[str, Method]]:
        if not self._has_schema:
            self.is_reflecting = True
            try:
                self._methods = yield from self._reflect()
            finally:
                self.is_reflecting = False
            self._has_schema = True
        return self._methods

    def unreadable_services(self) -> list[str]:
        """The services that the server lists, but does not describe."""
        described = {name.partition("/")[0] for name in self._methods}
        return [each for each in self._services if each not in described]

    def compose(self, message_type: str, fields: Fields) -> Steps[None]:
        if message_type == END:
            check_fields(fields, {})
            return self._end_calls()
        if method := self.known_method(message_type):
            method.encode(fields)  # which checks them
        return self._send(message_type, fields)

    def invoke(self, method: Method, payloads: Sequence[bytes]) -> Steps[GrpcStatus]:
        """Make a whole call, and wait for its end."""
        return self.call(self._request(method, payloads))

    def ping(self, number: int) -> Command:
        return self._request(standard_methods()[HEALTH_CHECK], [b""])

    def rejection(self, answer: Message) -> str:
        """Accept any status as an answer, except a proxy's report that the server is down."""
        message = as_carrier_message(answer)
        if not isinstance(message, CallMessage):
            return "the answer is not gRPC"
        status = message.status
        is_absent = status is not None and (not status.is_sent or status.name == "UNAVAILABLE")
        return masked_text(str(status)) if is_absent else ""

    def remark(self, answer: Message) -> str:
        message = cast(CallMessage, as_carrier_message(answer))
        if (status := message.status) is not None:
            is_unoffered = status.name == "UNIMPLEMENTED"
            return "has no health service" if is_unoffered else f"answers with {status.name}"
        health = standard_methods()[HEALTH_CHECK].reply.codec.salvage(message.data or b"")
        state = health.get("status", "UNKNOWN")
        return "" if state == "SERVING" else f"gives its health as {state}"

    def on_message(self, message: Message, *, is_incoming: bool) -> None:
        carried = as_carrier_message(message)
        call = carried.call if isinstance(carried, CallMessage) else None
        if not (self.is_reflecting and call and call.method_name in REFLECTION):
            super().on_message(message, is_incoming=is_incoming)
        elif is_incoming and (reply := reflection_reply(message.packet.payload)) is not None:
            self._reflected.add(reply.file_descriptor_response.file_descriptor_proto)
            listed = reply.list_services_response.service
            self._services |= dict.fromkeys(each.name for each in listed)

    def _send(self, typed: str, fields: Fields) -> Steps[None]:
        method = yield from self.method(typed)
        payloads, number = [method.encode(fields)], None
        if method.streams_requests:
            number = self._open_calls.setdefault(method, next(self._numbers))
        is_unary = not (method.streams_requests or method.streams_replies)
        request = self._request(method, payloads, number, ends=number is None, waits=is_unary)
        status = yield from self.call(request, NEVER if is_unary else DEADLINE)
        # The script may expect a status that the server sent, but nothing else would show these.
        if status is not None and number is not None:
            del self._open_calls[method]
            raise NegativeAnswerError(f"the call of {method.name} has ended with {status.name}")
        if status is not None and not status.is_sent:
            raise NegativeAnswerError(f"{method.name} failed with {status}")

    def _end_calls(self) -> Steps[None]:
        calls, self._open_calls = self._open_calls, {}
        for method, number in calls.items():
            yield from self.call(self._request(method, [], number, waits=False))

    def _request(
        self,
        method: Method,
        payloads: Sequence[bytes],
        number: int | None = None,
        *,
        ends: bool = True,
        waits: bool = True,
    ) -> GrpcRequest:
        is_brief = waits and (not method.streams_replies or method.name in REFLECTION)
        return GrpcRequest(
            "POST",
            f"{self.path.rstrip('/')}/{method.name}",
            self._metadata,
            b"".join(map(framed, payloads)),
            call=number,
            ends=ends,
            waits=waits,
            deadline=self._deadline or (DEADLINE if is_brief else None),
        )

    def _reflect(self) -> Steps[dict[str, Method]]:
        for name in REFLECTION:
            method = standard_methods()[name]
            status = yield from self.invoke(method, [method.encode({"list_services": ""})])
            if status.name != "UNIMPLEMENTED":
                break
        if status.name == "UNIMPLEMENTED" and status.is_sent:
            raise UsageError(
                f"{self.peer.endpoint} has no reflection; give its schema with --proto"
            )
        questions = [{"file_containing_symbol": each} for each in self._services]
        asked: set[str] = set()
        for _ in range(_MAX_IMPORT_ROUNDS):
            if status.code or not questions:
                break
            status = yield from self.invoke(method, list(map(method.encode, questions)))
            lacking = self._reflected.lacking() - asked  # a server may leave the imports out
            asked |= lacking
            questions = [{"file_by_filename": each} for each in sorted(lacking)]
        if status.code:
            reason = masked_text(str(status))
            raise NegativeAnswerError(f"{self.peer.endpoint}: reflection failed with {reason}")
        return {
            k: v for each in self._services for k, v in self._reflected.methods_of(each).items()
        }


def _checked_metadata(headers: Mapping[str, object]) -> dict[str, str]:
    metadata = {str(name).lower(): str(value) for name, value in headers.items()}
    for name, value in metadata.items():
        if not _METADATA_NAME.fullmatch(name) or name in _RESERVED:
            raise UsageError(f"'{name}' cannot be the name of a call's metadata")
        if name.endswith("-bin") and not _BASE64.fullmatch(value):
            raise UsageError(f"the value of {name} must be base64, as its name ends in -bin")
        if not (value.isascii() and value.isprintable()):
            raise UsageError(f"the value of {name} must be ASCII; else send base64 as {name}-bin")
    return metadata
