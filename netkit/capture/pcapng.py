"""The pcapng format: sections, each with its own byte order and interfaces."""

import struct
from collections.abc import Callable, Iterator
from enum import IntEnum
from typing import NamedTuple

from netkit.capture.pcap import MAX_RECORD_SIZE
from netkit.errors import DamagedCaptureError
from netkit.message import Frame

MAGIC = b"\x0a\x0d\x0d\x0a"
BYTE_ORDER_MARK = 0x1A2B3C4D
OPTION_TIME_RESOLUTION = 9

_OPTION_TIME_OFFSET = 14
_BYTE_ORDERS = {struct.pack(order + "I", BYTE_ORDER_MARK): order for order in "<>"}
_SMALLEST_BLOCK = 12
_MAX_INTERFACES = 65_536
_TLS_KEY_LOG = 0x544C534B


class Block(IntEnum):
    SECTION = 0x0A0D0D0A
    INTERFACE = 1
    OBSOLETE_PACKET = 2
    SIMPLE_PACKET = 3
    ENHANCED_PACKET = 6
    DECRYPTION_SECRETS = 10


# Journal entries and custom blocks hold no packet, but Wireshark gives them frame numbers.
_NUMBERED_BLOCKS = (9, 0xBAD, 0x40000BAD)


class _InterfaceDescription(NamedTuple):
    link_type: int
    snap_length: int
    units_per_second: int
    offset_ns: int


class PcapngParser:
    def __init__(self, on_key_log: Callable[[bytes], None] | None = None) -> None:
        self._on_key_log = on_key_log
        self._begin_section("<")
        self.frame_count = 0

    def _begin_section(self, order: str) -> None:
        self._order = order
        self._interfaces: list[_InterfaceDescription] = []
        self._block_header = struct.Struct(order + "II")
        self._packet_headers: dict[int, struct.Struct] = {
            Block.ENHANCED_PACKET: struct.Struct(order + "IIIII"),
            Block.OBSOLETE_PACKET: struct.Struct(order + "HxxIIII"),
        }

    def parse(self, data: bytes, frames: list[Frame]) -> int:
        """Append the whole blocks at the start of `data`, and return how many bytes they took."""
        offset = 0
        while offset + _SMALLEST_BLOCK <= len(data):
            if data.startswith(MAGIC, offset):
                order = _BYTE_ORDERS.get(data[offset + 8 : offset + 12])
                if order is None:
                    raise DamagedCaptureError("a section header has no byte-order mark")
                self._begin_section(order)
            kind, size = self._block_header.unpack_from(data, offset)
            if size > MAX_RECORD_SIZE:
                raise DamagedCaptureError(
                    f"a block claims {size:,} bytes, over the limit of {MAX_RECORD_SIZE:,}"
                )
            if size < _SMALLEST_BLOCK or size % 4:
                raise DamagedCaptureError(f"a block claims an impossible length, {size}")
            end = offset + size
            if end > len(data):
                break
            if data[offset + 4 : offset + 8] != data[end - 4 : end]:
                raise DamagedCaptureError("a block's two lengths disagree")
            try:
                self._read_block(kind, data[offset + 8 : end - 4], frames)
            except struct.error:
                raise DamagedCaptureError(f"a block of type {kind} is too short") from None
            offset = end
        return offset

    def _read_block(self, kind: int, body: bytes, frames: list[Frame]) -> None:
        if header := self._packet_headers.get(kind):
            index, high, low, size, wire_length = header.unpack_from(body)
            link_type, _, units_per_second, offset_ns = self._interface(index)
            if header.size + size > len(body):
                raise DamagedCaptureError("a packet is longer than its block")
            time_ns = (high << 32 | low) * 1_000_000_000 // units_per_second + offset_ns
            data = body[header.size : header.size + size]
            self.frame_count += 1
            frames.append(Frame(self.frame_count, time_ns, link_type, data, wire_length))
        elif kind == Block.SIMPLE_PACKET:
            (wire_length,) = struct.unpack_from(self._order + "I", body)
            link_type, snap_length, _, _ = self._interface(0)
            data = body[4 : 4 + min(wire_length, snap_length or wire_length)]
            self.frame_count += 1
            frames.append(Frame(self.frame_count, None, link_type, data, wire_length))
        elif kind == Block.INTERFACE:
            self._add_interface(body)
        elif kind == Block.DECRYPTION_SECRETS:
            secrets_type, size = struct.unpack_from(self._order + "II", body)
            if secrets_type == _TLS_KEY_LOG and self._on_key_log is not None:
                self._on_key_log(body[8 : 8 + size])
        elif kind in _NUMBERED_BLOCKS:
            self.frame_count += 1

    def _interface(self, index: int) -> _InterfaceDescription:
        if index >= len(self._interfaces):
            raise DamagedCaptureError(f"a packet is on interface {index}, which is not described")
        return self._interfaces[index]

    def _add_interface(self, body: bytes) -> None:
        if len(self._interfaces) == _MAX_INTERFACES:
            raise DamagedCaptureError(f"a section has over {_MAX_INTERFACES:,} interfaces")
        link_type, snap_length = struct.unpack_from(self._order + "HxxI", body)
        options = dict(self._options(body, 8))
        (resolution,) = struct.unpack("B", options.get(OPTION_TIME_RESOLUTION, b"\x06"))
        (offset,) = struct.unpack(self._order + "q", options.get(_OPTION_TIME_OFFSET, bytes(8)))
        units_per_second = (2 if resolution & 0x80 else 10) ** (resolution & 0x7F)
        self._interfaces.append(
            _InterfaceDescription(link_type, snap_length, units_per_second, offset * 1_000_000_000)
        )

    def _options(self, body: bytes, offset: int) -> Iterator[tuple[int, bytes]]:
        while offset + 4 <= len(body):
            code, size = struct.unpack_from(self._order + "HH", body, offset)
            if code == 0:
                return
            yield code, body[offset + 4 : offset + 4 + size]
            offset += 4 + size + -size % 4
