"""Socket.IO."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from netkit.carriers.base import Carrier
from netkit.carriers.engineio import SESSION_HEADER
from netkit.carriers.http import HeaderSettings
from netkit.carriers.protocol import CommandProtocol
from netkit.core.settings import setting
from netkit.shape import ANY, NUMBER, TEXT, Vocabulary, object_of

if TYPE_CHECKING:
    from netkit.carriers.socketio.client import SocketIoSession
    from netkit.core.session import Peer
    from netkit.protocol import Decoder


@dataclass(frozen=True)
class SocketIoSettings(HeaderSettings):
    namespace: str = setting("/", "The namespace.")
    auth: str | None = setting(None, "JSON to present on connecting.")
    no_ack: bool = setting(False, "Ask for no acknowledgement.")


class SocketIo(CommandProtocol, Carrier):
    name = "socketio"
    over = ("engineio",)
    inner_header = object_of(**SESSION_HEADER, player=TEXT, event=TEXT)
    takes_any_payload = False
    default_port = 80
    client_settings = SocketIoSettings

    def decoder(self) -> Decoder:
        from netkit.carriers.socketio.decoder import SocketIoDecoder

        return SocketIoDecoder()

    def vocabulary(self) -> Vocabulary:
        types = ("connect", "disconnect", "event", "ack", "connect_error")
        fields = object_of(namespace=TEXT, event=TEXT, args=ANY, ack_id=NUMBER, data=ANY)
        return Vocabulary(types, (fields,), object_of(**SESSION_HEADER, player=TEXT))

    def session(self, peer: Peer) -> SocketIoSession:
        from netkit.carriers.socketio.client import SocketIoSession

        return SocketIoSession(peer)
