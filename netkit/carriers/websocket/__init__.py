"""WebSocket."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netkit.carriers.base import ConnectionContext, StreamCarrier, StreamMatch
from netkit.carriers.http import HeaderSettings
from netkit.carriers.protocol import CommandProtocol
from netkit.shape import ANY, BOOL, NUMBER, TEXT, Vocabulary, object_of

if TYPE_CHECKING:
    from netkit.carriers.messages import Connection
    from netkit.carriers.stream_decoder import DuplexDecoder
    from netkit.carriers.websocket.client import WebSocketSession
    from netkit.core.session import Peer
    from netkit.wire.http_head import HttpUnit

_FINAL_FRAME = 0x80


class WebSocket(CommandProtocol, StreamCarrier):
    name = "websocket"
    over = ("http", "tcp", "tls")  # bare only in a capture that lacks the handshake
    inner_header = object_of(path=TEXT)
    carries_streams = True
    text_types = ("text",)
    default_port = 80
    client_settings = HeaderSettings
    route_keys = {"path": str, "subprotocol": str, "headers": dict}

    def vocabulary(self) -> Vocabulary:
        fields = object_of(text=TEXT, json=ANY, hex=TEXT, compressed=BOOL, code=NUMBER, reason=ANY)
        return Vocabulary(("text", "binary", "ping", "pong", "close"), (fields,))

    def open_decoder(
        self, connection: Connection, context: ConnectionContext, *, is_start: bool
    ) -> DuplexDecoder:
        from netkit.carriers.websocket.decoder import duplex_decoder

        return duplex_decoder(connection, None, (is_start, is_start))

    def upgrade_decoder(
        self, connection: Connection, response: HttpUnit | None, *, client_is_synced: bool
    ) -> DuplexDecoder:
        from netkit.carriers.websocket.decoder import duplex_decoder

        agreed = ",".join(response.codings("sec-websocket-extensions")) if response else None
        return duplex_decoder(connection, agreed, (client_is_synced, response is not None))

    def match_midway(self, data: bytes) -> StreamMatch | None:
        if not data[0] & _FINAL_FRAME:
            return None
        from netkit.carriers.websocket.decoder import begins_frames, is_unmistakable

        if not begins_frames(data):
            return None
        return StreamMatch(self, self.is_from_client(data), False, is_unmistakable(data))

    def is_from_client(self, data: bytes) -> bool:
        return data[1:2] >= b"\x80"  # the mask bit

    def session(self, peer: Peer) -> WebSocketSession:
        from netkit.carriers.websocket.client import WebSocketSession

        return WebSocketSession(peer)
