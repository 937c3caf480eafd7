"""WebSocket."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from netkit.carriers.http import HeaderSettings
from netkit.carriers.layered import LayeredProtocol as LayeredProtocol
from netkit.carriers.protocol import Carrier
from netkit.carriers.protocol import CommandProtocol as CommandProtocol
from netkit.core.commands import (
    Command,
    OpenWebSocket,
    WebSocketFrame,
)
from netkit.core.commands import HttpRequest as HttpRequest
from netkit.core.commands import OpenMqtt as OpenMqtt
from netkit.core.commands import Publish as Publish
from netkit.core.commands import Subscribe as Subscribe
from netkit.core.discovery import Game as Game
from netkit.core.node import Node as Node
from netkit.core.session import Peer
from netkit.core.session import SessionTask as SessionTask
from netkit.core.settings import Repeated as Repeated
from netkit.core.settings import setting as setting
from netkit.message import Fields
from netkit.protocol import Identifiable as Identifiable
from netkit.protocol import Watchable as Watchable
from netkit.shape import ANY, BOOL, NUMBER, TEXT, Vocabulary, object_of
from netkit.shape import Shape as Shape

if TYPE_CHECKING:
    from netkit.carriers.websocket.client import WebSocketSession


class WebSocket(Carrier):
    name = "websocket"
    carriers = ("http",)
    default_port = 80
    client_settings = HeaderSettings

    def vocabulary(self) -> Vocabulary:
        fields = object_of(text=TEXT, json=ANY, hex=TEXT, compressed=BOOL, code=NUMBER, reason=ANY)
        return Vocabulary(("text", "binary", "ping", "pong", "close"), (fields,))

    def session(self, peer: Peer) -> "WebSocketSession":
        from netkit.carriers.websocket.client import WebSocketSession

        return WebSocketSession(peer)

    def open(self, route: Fields) -> Sequence[Command]:
        return [OpenWebSocket(route.get("path", "/"))]

    def wrap(self, payload: bytes, route: Fields) -> Command:
        return WebSocketFrame(payload)
