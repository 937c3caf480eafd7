"""HTTP/2."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netkit.carriers.base import ConnectionContext, StreamCarrier, StreamMatch
from netkit.shape import ANY, BOOL, NUMBER, TEXT, Shape, Vocabulary, object_of
from netkit.wire import http2_frames as frames

if TYPE_CHECKING:
    from collections.abc import Sequence

    from netkit.carriers.messages import Connection
    from netkit.carriers.stream_decoder import DuplexDecoder
    from netkit.core.discovery import Game
    from netkit.core.facts import Observer
    from netkit.wire.http_head import HttpUnit

_TEXTS = Shape("map", members=lambda: {"value": TEXT})
_FIRST_SETTINGS = b"\x04\0\0\0\0\0"
_PSEUDO_HEADERS = range(0x82, 0x8F)  # a method, path, scheme or status from the static table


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
        if data.startswith(frames.PREFACE):
            return StreamMatch(self, from_client=True)
        # A server may send its SETTINGS before it has the preface.
        is_settings = data[3:9] == _FIRST_SETTINGS and frames.whole_frames(data)
        return StreamMatch(self, None) if is_settings else None

    def may_yet_start(self, data: bytes) -> bool:
        return frames.PREFACE.startswith(data)

    def match_midway(self, data: bytes) -> StreamMatch | None:
        is_http2 = any(_is_evidence(*frame) for frame in frames.whole_frames(data))
        return StreamMatch(self, None, is_start=False) if is_http2 else None


def _is_evidence(kind: int, flags: int, payload: bytes) -> bool:
    """Whether another protocol's length prefix is unlikely to look like this frame."""
    if kind == frames.DATA:
        from netkit.wire.grpc import begins_messages

        return begins_messages(payload)
    if kind == frames.HEADERS:
        start = payload[5:] if flags & frames.HAS_PRIORITY else payload
        return any(byte in _PSEUDO_HEADERS for byte in start[:1])
    return kind == frames.PING or (kind == frames.WINDOW_UPDATE and any(payload))
