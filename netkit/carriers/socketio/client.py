"""A Socket.IO client."""

from collections.abc import Callable
from itertools import count
from typing import Any

from netkit.carriers.caller import Caller
from netkit.carriers.player import (
    Errand,
    Ping,
    Player,
    check_fields,
    doing,
    parse_headers,
    typed_value,
)
from netkit.core import commands
from netkit.message import Fields
from netkit.protocol import SendOptions
from netkit.wire.socketio import with_bytes


class SocketIoSession(Player):
    templates = {"event": {"event": "", "args": [], "namespace": "/", "ack_id": 1}}  # noqa: RUF012
    identity_keys = ("id",)

    def __init__(self, path: str) -> None:
        super().__init__(path)
        route, mark, query = path.partition("?")
        self._opening = commands.OpenEngineIo(
            (route.rstrip("/") or "/socket.io") + "/" + mark + query
        )
        self._namespace, self._auth = "/", None
        self._ack_ids = count(1)

    def compose(self, message_type: str, fields: Fields) -> Errand:
        self.known_type(message_type)
        check_fields(
            fields, {"event": str, "args": list, "namespace": str, "ack_id": int}, ["event"]
        )
        data = [fields["event"], *with_bytes(fields.get("args", []))]

        def emit(caller: Caller) -> None:
            namespace = _rooted(fields.get("namespace", self._namespace))
            caller.connect(self._opening, namespace, self._auth)
            caller.do(commands.SocketIoPacket("event", data, namespace, fields.get("ack_id")))

        return emit

    def errands(self, order: SendOptions) -> list[Errand]:
        settings = order.settings
        headers, auth = parse_headers(settings.header), settings.auth and typed_value(settings.auth)
        self.joining({"namespace": settings.namespace, "headers": headers, "auth": auth or {}})
        arguments: list[Any] = [*map(typed_value, order.arguments)]
        arguments += [] if order.data is None else [order.data]
        fields = {"event": order.type, "args": arguments}
        if order.type == "event" and not order.arguments and "event" in (order.data or {}):
            fields = order.data or {}
        self.compose("event", fields)

        def emit(caller: Caller) -> None:
            ack = {} if settings.no_ack else {"ack_id": next(self._ack_ids)}
            self.compose("event", ack | fields)(caller)

        return [emit]

    def joining(self, options: Fields) -> Callable[[Caller], Fields]:
        check_fields(options, {"namespace": str, "auth": dict, "headers": dict})
        self._opening = commands.OpenEngineIo(
            self._opening.path, headers=options.get("headers", {})
        )
        self._namespace, self._auth = (
            _rooted(options.get("namespace", "/")),
            options.get("auth") or None,
        )
        return lambda caller: {"id": caller.connect(self._opening, self._namespace, self._auth)}

    def ping(self) -> Ping:
        """Socket.IO itself must refuse a namespace that does not exist, and no game notices."""
        return Ping(
            doing(self._opening),
            lambda number: commands.SocketIoPacket("connect", namespace=f"/netkit-ping-{number}"),
        )


def _rooted(namespace: str) -> str:
    return "/" + namespace.removeprefix("/")
