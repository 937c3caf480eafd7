"""Socket.IO."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from netkit.carriers.engineio import SESSION_HEADER
from netkit.carriers.http import HeaderSettings
from netkit.carriers.layered import LayeredProtocol as LayeredProtocol
from netkit.carriers.protocol import Carrier as Carrier
from netkit.carriers.protocol import CommandProtocol
from netkit.core.commands import Command as Command
from netkit.core.commands import HttpRequest as HttpRequest
from netkit.core.commands import OpenMqtt as OpenMqtt
from netkit.core.commands import OpenWebSocket as OpenWebSocket
from netkit.core.commands import Publish as Publish
from netkit.core.commands import Subscribe as Subscribe
from netkit.core.commands import WebSocketFrame as WebSocketFrame
from netkit.core.discovery import Game as Game
from netkit.core.node import Node as Node
from netkit.core.session import Peer
from netkit.core.session import SessionTask as SessionTask
from netkit.core.settings import Repeated as Repeated
from netkit.core.settings import setting
from netkit.message import Fields as Fields
from netkit.protocol import Identifiable as Identifiable
from netkit.protocol import Watchable as Watchable
from netkit.shape import ANY, NUMBER, TEXT, Vocabulary, object_of
from netkit.shape import BOOL as BOOL
from netkit.shape import Shape as Shape

if TYPE_CHECKING:
    from netkit.carriers.socketio.client import SocketIoSession


@dataclass(frozen=True)
class SocketIoSettings(HeaderSettings):
    namespace: str = setting("/", "The namespace.")
    auth: str | None = setting(None, "JSON to present on connecting.")
    no_ack: bool = setting(False, "Ask for no acknowledgement.")


class SocketIo(CommandProtocol):
    name = "socketio"
    carriers = ("http", "websocket", "engineio")
    default_port = 80
    client_settings = SocketIoSettings

    def vocabulary(self) -> Vocabulary:
        types = ("connect", "disconnect", "event", "ack", "connect_error")
        fields = object_of(namespace=TEXT, event=TEXT, args=ANY, ack_id=NUMBER, data=ANY)
        return Vocabulary(types, (fields,), object_of(**SESSION_HEADER, player=TEXT))

    def session(self, peer: Peer) -> "SocketIoSession":
        from netkit.carriers.socketio.client import SocketIoSession

        return SocketIoSession(peer)
