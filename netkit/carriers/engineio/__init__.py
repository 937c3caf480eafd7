"""Engine.IO 3 and 4, the transport of Socket.IO. It is only decoded."""

from netkit.carriers.layered import LayeredProtocol
from netkit.carriers.protocol import Carrier as Carrier
from netkit.carriers.protocol import CommandProtocol as CommandProtocol
from netkit.core.commands import Command as Command
from netkit.core.commands import HttpRequest as HttpRequest
from netkit.core.commands import OpenMqtt as OpenMqtt
from netkit.core.commands import OpenWebSocket as OpenWebSocket
from netkit.core.commands import Publish as Publish
from netkit.core.commands import Subscribe as Subscribe
from netkit.core.commands import WebSocketFrame as WebSocketFrame
from netkit.core.discovery import Game as Game
from netkit.core.node import Node as Node
from netkit.core.session import Peer as Peer
from netkit.core.session import SessionTask as SessionTask
from netkit.core.settings import Repeated as Repeated
from netkit.core.settings import setting as setting
from netkit.message import Fields as Fields
from netkit.protocol import Identifiable as Identifiable
from netkit.protocol import Watchable as Watchable
from netkit.shape import ANY, NUMBER, TEXT, Vocabulary, object_of
from netkit.shape import BOOL as BOOL
from netkit.shape import Shape as Shape

SESSION_HEADER = {"session": TEXT, "via": TEXT}


class EngineIo(LayeredProtocol):
    name = "engineio"
    carriers = ("http", "websocket")

    def vocabulary(self) -> Vocabulary:
        types = ("open", "close", "ping", "pong", "message", "upgrade", "noop", "refusal")
        terms = {"sid": TEXT, "upgrades": ANY, "pingInterval": NUMBER, "pingTimeout": NUMBER}
        fields = object_of(data=ANY, data_hex=TEXT, code=NUMBER, **terms)
        return Vocabulary(types, (fields,), object_of(**SESSION_HEADER))
