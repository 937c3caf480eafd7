"""A Socket.IO client."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import Any

from netkit.carriers.arguments import check_fields, parse_headers, typed_value
from netkit.carriers.client import TIMEOUT, CarrierSession
from netkit.carriers.messages import CarrierMessage
from netkit.core.commands import Command, OpenEngineIo, SocketIoPacket
from netkit.core.session import Peer, SendOptions
from netkit.core.steps import Steps, Wait, in_turn
from netkit.errors import NegativeAnswerError
from netkit.message import Fields
from netkit.wire.socketio import with_bytes
from netkit.wire.text import compact


class NamespaceSession(CarrierSession):
    """A client that enters Socket.IO namespaces, and emits there."""

    def __init__(self, peer: Peer, handshake: OpenEngineIo) -> None:
        super().__init__(peer)
        self.handshake = handshake

    def _forget_connection(self) -> None:
        super()._forget_connection()
        self.socket_ids: dict[str, str] = {}
        """The client's id in each namespace."""

    def enter(self, namespace: str = "/", auth: object = None) -> Steps[str]:
        """Enter a namespace, unless that is done already, and return our id there."""
        if not self.has_connected:
            yield from self.call(self.handshake)
        if namespace in self.socket_ids:
            return self.socket_ids[namespace]

        def is_ours(message: CarrierMessage) -> bool:
            return bool(message.content.get("namespace") == namespace)

        yield from self.call(SocketIoPacket("connect", auth, namespace))
        yield Wait(
            TIMEOUT, lambda: self.find("connect", is_ours) or self.find("connect_error", is_ours)
        )
        welcome = self.take("connect", is_ours)
        if welcome is None or welcome.session is None:
            refusal = self.take("connect_error", is_ours)
            reason = (
                refusal.excerpt(compact(refusal.content.get("data"))) if refusal else "no answer"
            )
            raise NegativeAnswerError(f"cannot enter the namespace {namespace}: {reason}")
        return self.socket_ids.setdefault(namespace, welcome.session.socket_ids.get(namespace, ""))


class SocketIoSession(NamespaceSession):
    templates = {"event": {"event": "", "args": [], "namespace": "/", "ack_id": 1}}
    example_identity = {"id": "1"}
    upkeep = ("connect",)

    def __init__(self, peer: Peer) -> None:
        route, mark, query = peer.path.partition("?")
        super().__init__(
            peer, OpenEngineIo((route.rstrip("/") or "/socket.io") + "/" + mark + query)
        )
        self._namespace, self._auth = "/", None
        self._ack_ids = count(1)

    def compose(self, message_type: str, fields: Fields) -> Steps[None]:
        self.known_type(message_type)
        check_fields(
            fields, {"event": str, "args": list, "namespace": str, "ack_id": int}, ["event"]
        )
        data = [fields["event"], *with_bytes(fields.get("args", []))]
        namespace = _rooted(fields.get("namespace", self._namespace))
        packet = SocketIoPacket("event", data, namespace, fields.get("ack_id"))
        return in_turn(self.enter(namespace, self._auth), self.call(packet))

    def compose_arguments(self, options: SendOptions) -> Steps[None]:
        settings = options.settings
        headers, auth = parse_headers(settings.header), settings.auth and typed_value(settings.auth)
        self._configure({"namespace": settings.namespace, "headers": headers, "auth": auth or {}})
        arguments: list[Any] = [*map(typed_value, options.arguments)]
        arguments += [] if options.data is None else [options.data]
        fields = {"event": options.type, "args": arguments}
        if options.type == "event" and not options.arguments and "event" in (options.data or {}):
            fields = options.data or {}
        ack = {} if settings.no_ack else {"ack_id": next(self._ack_ids)}
        return self.compose("event", ack | fields)

    def join(self, options: Fields) -> Steps[Fields]:
        def steps() -> Steps[Fields]:
            return {"id": (yield from self.enter(self._namespace, self._auth))}

        self._configure(options)
        return steps()

    def opening(self) -> Sequence[Command]:
        return [self.handshake]

    def ping(self, number: int) -> Command:
        """Ask for a namespace that does not exist, which Socket.IO refuses unseen by the game."""
        return SocketIoPacket("connect", namespace=f"/netkit-ping-{number}")

    def _configure(self, options: Fields) -> None:
        check_fields(options, {"namespace": str, "auth": dict, "headers": dict})
        self.handshake = replace(self.handshake, headers=options.get("headers", {}))
        self._namespace = _rooted(options.get("namespace", "/"))
        self._auth = options.get("auth") or None


def _rooted(namespace: str) -> str:
    return "/" + namespace.removeprefix("/")
