"""KCP's segments, as ikcp.c writes them."""

from struct import Struct
from typing import NamedTuple

PUSH, ACK, WINDOW_ASK, WINDOW_TELL = COMMANDS = range(81, 85)
SEQUENCE_BITS = 32

_HEADER = Struct("<IBBHIIII")
MTU = 1400
MAX_SEGMENT = MTU - _HEADER.size
MAX_PAYLOAD = 127 * MAX_SEGMENT
"""The largest message that ikcp sends, since its receive window must hold all the fragments."""

PROBE_SN = 2**SEQUENCE_BITS - 1
"""The number before the first. An empty segment with it is acknowledged, but never delivered."""


class KcpSegment(NamedTuple):
    conv: int
    cmd: int
    frg: int
    """How many more fragments its message has."""
    wnd: int
    ts: int
    """The sender's clock in milliseconds, which an ack gives back."""
    sn: int
    una: int
    """The sender has received every segment before this one."""
    data: bytes = b""

    def encode(self) -> bytes:
        return _HEADER.pack(*self[:-1], len(self.data)) + self.data


def conv_of(datagram: bytes) -> int:
    return int.from_bytes(datagram[:4], "little")


def read_segments(datagram: bytes) -> tuple[list[KcpSegment], str | None]:
    """The segments up to the first flaw, and that flaw."""
    segments: list[KcpSegment] = []
    position = 0
    while position < len(datagram) or not segments:
        start = position + _HEADER.size
        if start > len(datagram):
            return segments, f"offset {position}: a segment's header is cut short"
        conv, cmd, frg, wnd, ts, sn, una, length = _HEADER.unpack_from(datagram, position)
        if cmd not in COMMANDS:
            return segments, f"offset {position}: {cmd} is not a KCP command"
        if segments and conv != segments[0].conv:
            return segments, f"offset {position}: the conv changes to {conv}"
        if start + length > len(datagram):
            return segments, f"offset {position}: a segment of {length:,} bytes is cut short"
        position = start + length
        segments.append(KcpSegment(conv, cmd, frg, wnd, ts, sn, una, datagram[start:position]))
    return segments, None
