"""HTTP/1.x."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from netkit.carriers.layered import LayeredProtocol as LayeredProtocol
from netkit.carriers.protocol import Carrier
from netkit.carriers.protocol import CommandProtocol as CommandProtocol
from netkit.core.commands import Command, HttpRequest
from netkit.core.commands import OpenMqtt as OpenMqtt
from netkit.core.commands import OpenWebSocket as OpenWebSocket
from netkit.core.commands import Publish as Publish
from netkit.core.commands import Subscribe as Subscribe
from netkit.core.commands import WebSocketFrame as WebSocketFrame
from netkit.core.discovery import Game as Game
from netkit.core.node import Node as Node
from netkit.core.session import Peer
from netkit.core.session import SessionTask as SessionTask
from netkit.core.settings import Repeated, setting
from netkit.message import Fields
from netkit.protocol import Identifiable as Identifiable
from netkit.protocol import Watchable as Watchable
from netkit.shape import ANY, NUMBER, TEXT, Shape, Vocabulary, object_of
from netkit.shape import BOOL as BOOL

if TYPE_CHECKING:
    from netkit.carriers.http.client import HttpSession

_TEXTS = Shape("map", members=lambda: {"value": TEXT})
_NONE = Repeated()


@dataclass(frozen=True)
class HeaderSettings:
    header: Repeated = setting(_NONE, "An HTTP header, as 'Name: value'; may be repeated.")


class Http(Carrier):
    name = "http"
    default_port = 80
    client_settings = HeaderSettings

    def vocabulary(self) -> Vocabulary:
        head = {"method": TEXT, "path": TEXT, "status": NUMBER, "version": TEXT, "headers": _TEXTS}
        event = dict.fromkeys(("event", "id", "retry", "data", "comment", "unknown"), TEXT)
        fields = object_of(**head, **event, body=TEXT, body_hex=TEXT, json=ANY, form=_TEXTS)
        return Vocabulary(("request", "response", "event", "tunnel"), (fields,))

    def session(self, peer: Peer) -> "HttpSession":
        from netkit.carriers.http.client import HttpSession

        return HttpSession(peer)

    def wrap(self, payload: bytes, route: Fields) -> Command:
        headers = {"Content-Type": route.get("content_type", "application/octet-stream")}
        return HttpRequest("POST", route.get("path", "/"), headers, payload)
