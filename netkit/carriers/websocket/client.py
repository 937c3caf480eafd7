"""A WebSocket client."""

from collections.abc import Sequence

from netkit.carriers.arguments import check_fields, hex_field, parse_headers, text_or_hex_messages
from netkit.carriers.client import CarrierSession
from netkit.carriers.route import path_in
from netkit.core.commands import (
    Command,
    OpenWebSocket,
    WebSocketFrame,
)
from netkit.core.session import Peer, SendOptions
from netkit.core.steps import Steps, in_turn
from netkit.message import Fields
from netkit.wire.text import compact


class WebSocketSession(CarrierSession):
    templates = {"text": {"text": ""}, "binary": {"hex": ""}, "ping": {"hex": ""}}

    def __init__(self, peer: Peer) -> None:
        super().__init__(peer)
        self._opening = OpenWebSocket(self.path or "/")

    def compose(self, message_type: str, fields: Fields) -> Steps[None]:
        kind = self.known_type(message_type)
        check_fields(fields, {"text": str, "json": object} if kind == "text" else {"hex": str})
        if kind != "text":
            return self._sending(WebSocketFrame(hex_field(fields, "hex"), kind == "ping"))
        text = compact(fields["json"]) if "json" in fields else fields.get("text", "")
        return self._sending(WebSocketFrame(text))

    def compose_bytes(self, payload: bytes) -> Steps[None]:
        return self._sending(WebSocketFrame(payload))

    def compose_arguments(self, options: SendOptions) -> Steps[None]:
        self._opening = OpenWebSocket(self.path or "/", parse_headers(options.settings.header))
        listed = text_or_hex_messages(options, is_text=self.known_type(options.type) == "text")
        return in_turn(*(self.compose(options.type, fields) for fields in listed))

    def join(self, options: Fields) -> Steps[Fields]:
        check_fields(options, {"path": str, "headers": dict})
        self._opening = OpenWebSocket(
            options.get("path", self.path or "/"), options.get("headers", {})
        )
        return self.open_to_join()

    def opening(self) -> Sequence[Command]:
        return [self._opening]

    def opening_for(self, route: Fields) -> Sequence[Command]:
        offer = {"Sec-WebSocket-Protocol": route["subprotocol"]} if "subprotocol" in route else {}
        return [OpenWebSocket(path_in(route), offer | route.get("headers", {}))]

    def wrap(self, payload: bytes, route: Fields) -> Command:
        return WebSocketFrame(payload)

    def ping(self, number: int) -> Command:
        return WebSocketFrame(number.to_bytes(6), is_ping=True)

    def _sending(self, frame: WebSocketFrame) -> Steps[None]:
        return in_turn(self.open(), self.call(frame))
