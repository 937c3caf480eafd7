"""WebSocket."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netkit.carriers.http import HeaderSettings
from netkit.carriers.protocol import CommandProtocol
from netkit.shape import ANY, BOOL, NUMBER, TEXT, Vocabulary, object_of

if TYPE_CHECKING:
    from netkit.carriers.websocket.client import WebSocketSession
    from netkit.core.session import Peer


class WebSocket(CommandProtocol):
    name = "websocket"
    carriers = ("http",)
    default_port = 80
    client_settings = HeaderSettings

    def vocabulary(self) -> Vocabulary:
        fields = object_of(text=TEXT, json=ANY, hex=TEXT, compressed=BOOL, code=NUMBER, reason=ANY)
        return Vocabulary(("text", "binary", "ping", "pong", "close"), (fields,))

    def session(self, peer: Peer) -> WebSocketSession:
        from netkit.carriers.websocket.client import WebSocketSession

        return WebSocketSession(peer)
