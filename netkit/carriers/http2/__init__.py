"""HTTP/2."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netkit.carriers.base import ConnectionContext, StreamCarrier, StreamMatch
from netkit.shape import ANY, BOOL, NUMBER, TEXT, Shape, Vocabulary, object_of

if TYPE_CHECKING:
    from collections.abc import Sequence

    from netkit.carriers.messages import Connection
    from netkit.carriers.stream_decoder import DuplexDecoder
    from netkit.core.discovery import Game
    from netkit.core.facts import Observer
    from netkit.wire.http_head import HttpUnit

_TEXTS = Shape("map", members=lambda: {"value": TEXT})
_FIRST_SETTINGS = b"\x04\0\0\0\0\0"
_PREFACE_LINE = b"PRI * HTTP/2.0\r\n"


class Http2(StreamCarrier):
    name = "http2"
    over = ("tcp", "tls")
    upgrade_name = "h2c"
    inner_header = object_of(method=TEXT, path=TEXT, status=NUMBER, stream=NUMBER)

    def vocabulary(self) -> Vocabulary:
        head = {"method": TEXT, "path": TEXT, "status": NUMBER, "stream": NUMBER, "version": TEXT}
        head |= {"headers": _TEXTS, "unknown_headers": NUMBER}
        body = {"body": TEXT, "body_hex": TEXT, "json": ANY, "form": _TEXTS, "compressed": BOOL}
        fields = object_of(**head, **body, error=TEXT, last_stream=NUMBER, debug=TEXT)
        return Vocabulary(("request", "response", "data", "trailers", "reset", "goaway"), (fields,))

    def observer(self, games: Sequence[Game] = ()) -> Observer:
        from netkit.carriers.observer import WebObserver

        return WebObserver()

    def open_decoder(
        self, connection: Connection, context: ConnectionContext, *, is_start: bool
    ) -> DuplexDecoder:
        from netkit.carriers.http2.decoder import Http2Decoder

        return Http2Decoder(connection, context.budget, (connection.is_whole,) * 2)

    def upgrade_decoder(
        self, connection: Connection, response: HttpUnit | None, *, client_is_synced: bool
    ) -> DuplexDecoder:
        from netkit.carriers.http2.decoder import Http2Decoder
        from netkit.wire.compression import InflationBudget

        synced = client_is_synced, response is not None
        return Http2Decoder(connection, InflationBudget(), synced, upgrade=response)

    def match_start(self, data: bytes) -> StreamMatch | None:
        if data.startswith(_PREFACE_LINE):
            return StreamMatch(self, from_client=True)
        if data[3:9] != _FIRST_SETTINGS:  # which a server may send before it has the preface
            return None
        from netkit.wire.http2_frames import whole_frames

        return StreamMatch(self, None) if whole_frames(data) else None

    def may_yet_start(self, data: bytes) -> bool:
        return _PREFACE_LINE.startswith(data)

    def match_midway(self, data: bytes) -> StreamMatch | None:
        if data[0]:  # the top of a frame's length
            return None
        from netkit.wire.http2_frames import is_unmistakable

        return StreamMatch(self, None, is_start=False) if is_unmistakable(data) else None
