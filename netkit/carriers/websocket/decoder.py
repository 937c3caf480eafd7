"""WebSocket connections."""

from collections.abc import Sequence
from dataclasses import dataclass
from zlib import crc32

from netkit.carriers.messages import CarrierMessage, Connection
from netkit.carriers.stream_decoder import DuplexDecoder, StreamDecoder
from netkit.message import Fields, Message, Packet, counted
from netkit.wire.compression import is_deflated_message
from netkit.wire.parsing import Parser, is_whole_frames
from netkit.wire.protobuf.schemaless import looks_like_protobuf
from netkit.wire.text import json_field, text_of
from netkit.wire.websocket import WebSocketParser, WebSocketUnit, frame_end, whole_frames

_FIRST_BYTES = b"\x81\x82\x88\x89\x8a\xc1\xc2"
_FINAL_TEXT, _FINAL_BINARY, _FINAL_COMPRESSED = 0x81, 0x82, (0xC1, 0xC2)
_SHORTEST_EVIDENCE = 4
_SHOWN_BYTES = 48


class WebSocketMessage(CarrierMessage):
    protocol = "websocket"
    data: str | bytes
    is_whole = True
    """Whether `data` is all that was sent."""

    @property
    def holds_text(self) -> bool:  # type: ignore[override]
        return self.type == "text"

    @property
    def holds_binary(self) -> bool:  # type: ignore[override]
        return self.type == "binary"

    @property
    def inner_protocol(self) -> str:  # type: ignore[override]
        return str(self._handshake.get("headers", {}).get("sec-websocket-protocol", ""))

    @property
    def _handshake(self) -> Fields:
        return self.connection.opening.content if self.connection.opening else {}

    def inner(self) -> Sequence[Packet]:
        if self.type not in ("text", "binary"):
            return ()
        payload = self.data.encode() if isinstance(self.data, str) else self.data
        return self.payload_packets(payload if self.is_whole else None)

    def exchange_key(self) -> tuple[int, bool] | None:
        if self.type not in ("ping", "pong"):
            return None
        return crc32(self.fields()["hex"].encode()), self.type == "ping"

    def details(self) -> Fields:
        return {"path": self._handshake["path"]} if "path" in self._handshake else {}

    def fields(self) -> Fields:
        """The fields are built on request, since most messages are read only for their payload."""
        if isinstance(self.data, bytes):
            self.content["hex"] = self.data.hex()
        elif self.type == "text":
            self.content |= {"text": self.data} | json_field(self.data)
        return super().fields()

    def describe(self) -> str:
        if self.type == "close":
            return f"close {self.content['code'] or ''} {self.excerpt(self.data)}".rstrip()
        if isinstance(self.data, str):
            return f"text {self.excerpt(self.data)}"
        line = f"{self.type}, {counted(len(self.data), 'byte')}"
        more = "..." if len(self.data) > _SHOWN_BYTES else ""
        return f"{line}: {self.hex_excerpt(self.data, _SHOWN_BYTES)}{more}" if self.data else line


def duplex_decoder(
    connection: Connection, extensions: str | None, synced: tuple[bool, bool]
) -> DuplexDecoder:
    """`extensions` is None if the handshake was not seen. `synced` has the client's first."""
    client = _WebSocketStream(connection, True, synced[0], extensions)
    return DuplexDecoder(client, _WebSocketStream(connection, False, synced[1], extensions))


def begins_frames(data: bytes) -> bool:
    """Whether a segment holds whole frames, of which the first begins a message."""
    return len(data) >= 2 and data[0] in _FIRST_BYTES and is_whole_frames(data, frame_end)


def is_unmistakable(data: bytes) -> bool:
    """Whether the frames' contents rule out chance, which their two-byte headers cannot."""
    return all(first in _FIRST_BYTES for first, _ in whole_frames(data)) and any(
        _is_unmistakable(first, payload) for first, payload in whole_frames(data)
    )


def _is_unmistakable(first_byte: int, payload: bytes) -> bool:
    if first_byte == _FINAL_TEXT:
        text = text_of(payload)
        return bool(text and text.isprintable())
    if len(payload) < _SHORTEST_EVIDENCE:
        return False
    if first_byte == _FINAL_BINARY:
        return looks_like_protobuf(payload)
    return first_byte in _FINAL_COMPRESSED and is_deflated_message(payload)


@dataclass(eq=False)
class _WebSocketStream(StreamDecoder[WebSocketUnit]):
    name = "websocket"
    extensions: str | None

    def _new_parser(self, *, from_start: bool) -> Parser[WebSocketUnit]:
        return WebSocketParser(
            from_client=self.from_client, extensions=self.extensions, from_start=from_start
        )

    def _begins_message(self, data: bytes) -> bool:
        return begins_frames(data) and (self.from_client or data[1] < 0x80)

    def _masked(self, data: bytes) -> bytes:
        """Mask unread bytes. WebSocket's own masking hides nothing, as its key is in the frame."""
        is_masked = self.from_client or data[1:2] >= b"\x80"
        return data[:2].ljust(len(data), b"*") if is_masked else super()._masked(data)

    def _message(self, unit: WebSocketUnit, packet: Packet, size: int) -> Message:
        content: Fields = {"compressed": True} if unit.is_compressed else {}
        if unit.type == "close":
            content = {"code": unit.close_code, "reason": unit.data}
        message = WebSocketMessage(
            packet, self.connection, unit.type, content, unit.size, unit.problems
        )
        message.data, message.is_whole = unit.data, unit.is_whole
        return message
