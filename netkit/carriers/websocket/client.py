"""A WebSocket client."""

from collections.abc import Callable

from netkit.carriers.caller import Caller
from netkit.carriers.player import Errand, Ping, Player, check_fields, hex_field, parse_headers
from netkit.core import commands
from netkit.message import Fields
from netkit.protocol import SendOptions
from netkit.wire.text import compact


class WebSocketSession(Player):
    templates = {"text": {"text": ""}, "binary": {"hex": ""}, "ping": {"hex": ""}}  # noqa: RUF012

    def __init__(self, path: str) -> None:
        super().__init__(path)
        self._opening = commands.OpenWebSocket(path or "/")

    def compose(self, message_type: str, fields: Fields) -> Errand:
        kind = self.known_type(message_type)
        check_fields(fields, {"text": str, "json": object} if kind == "text" else {"hex": str})
        if kind != "text":
            return self._sending(commands.WebSocketFrame(hex_field(fields, "hex"), kind == "ping"))
        text = compact(fields["json"]) if "json" in fields else fields.get("text", "")
        return self._sending(commands.WebSocketFrame(text))

    def compose_bytes(self, payload: bytes) -> Errand:
        return self._sending(commands.WebSocketFrame(payload))

    def errands(self, order: SendOptions) -> list[Errand]:
        self._opening = commands.OpenWebSocket(
            self.path or "/", parse_headers(order.settings.header)
        )
        name = "text" if self.known_type(order.type) == "text" else "hex"
        listed: list[Fields] = [{name: each} for each in order.arguments]
        if order.data is not None:
            listed.append({"json": order.data} if name == "text" else order.data)
        return [self.compose(order.type, fields) for fields in listed or [{}]]

    def joining(self, options: Fields) -> Callable[[Caller], Fields]:
        check_fields(options, {"path": str, "headers": dict})
        self._opening = commands.OpenWebSocket(
            options.get("path", self.path or "/"), options.get("headers", {})
        )
        return self._open

    def ping(self) -> Ping:
        return Ping(
            self._open, lambda number: commands.WebSocketFrame(number.to_bytes(6), is_ping=True)
        )

    def _open(self, caller: Caller) -> Fields:
        if not caller.has_begun:
            caller.do(self._opening)
        return {}

    def _sending(self, frame: commands.WebSocketFrame) -> Errand:
        return lambda caller: (self._open(caller), caller.do(frame))
