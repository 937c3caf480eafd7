"""Frames for traffic seen at a socket, so that a conversation can be saved with no privilege.

Addresses, ports, payloads and times are real. The headers around them are only plausible.
"""

import re
import struct
from collections.abc import Callable, Iterator
from dataclasses import replace
from enum import IntEnum
from functools import lru_cache
from ipaddress import ip_address
from itertools import count

from netkit.capture.dissect import TCP, UDP
from netkit.capture.link import RAW_IP
from netkit.capture.tcp import ACK, FIN, SYN
from netkit.capture.writer import CaptureWriter
from netkit.message import Endpoint, Frame, Packet

_HOP_LIMIT = 64
_LARGEST_SEGMENT = 60_000
_IPV4_IN_IPV6 = bytes(10) + b"\xff\xff"
_RECORDER_HEADER = re.compile(
    # No identifier and no flags, which no system's IPv4 sends together.
    rb"\x45...\x00{4}\x40(?:\x11|\x06.{22}\x50[\x10\x11]\xff\xff)"
    # No flow label. In both, a TCP header has no options, no push and the largest window.
    rb"|[\x60-\x6f][\x00\xc0]\x00\x00..(?:\x11\x40|\x06\x40.{44}\x50[\x10\x11]\xff\xff)",
    re.DOTALL,
)
_FIRST_SEQ_STEP = 0x9E3779B1
"""Readers tell a new connection between the same ports by its first sequence number."""


class Mark(IntEnum):
    """A note on a recorded packet, kept in its IP header's DSCP field, as a value for local use.

    Unlike a pcapng comment, it survives any copying of the frame.
    """

    NONE = 0
    IMPAIRED = 47
    """The packet may not have arrived as, or when, it was sent."""
    PROBE = 43
    """netkit sent the packet, and may have broken the rules on purpose."""
    LATE = 39
    """netkit was delayed, so the packet's time is later than its arrival."""
    BUSY = 35
    """netkit's machine was busy, so the packet may have been sent or read a little late."""
    BUSY_PROBE = 31
    """Both BUSY and PROBE."""


class Recorder:
    def __init__(self, writer: CaptureWriter, *, impaired: bool = False) -> None:
        self._writer = writer
        self.mark: Callable[[Packet], Mark] = lambda _: Mark.IMPAIRED if impaired else Mark.NONE
        self._next_seqs: dict[tuple[Endpoint, Endpoint], int] = {}
        self._half_closed: set[tuple[Endpoint, Endpoint]] = set()
        self._first_seqs = count(0, _FIRST_SEQ_STEP)
        self._frames: list[Frame] = []
        self._comments: dict[int, str] = {}
        writer.interface_for(RAW_IP)

    def record(self, packet: Packet) -> None:
        """Save the packet, and give it its frame number."""
        self.add(packet)
        self.flush()

    def add(self, packet: Packet) -> None:
        """Give the packet its frame number now, and save it at the next `flush`."""
        frames = self._segments(packet) if packet.stream else [frame_for(packet, self.mark(packet))]
        for frame in frames:
            self._frames.append(frame)
            packet.frame = frame.number = self._writer.frame_count + len(self._frames)

    def comment(self, text: str) -> None:
        """Attach a comment to the packet that was just added."""
        self._comments[self._frames[-1].number] = text

    def flush(self) -> None:
        frames, comments = self._frames, self._comments
        self._frames, self._comments = [], {}
        if frames:
            self._writer.write(frames, comments)

    def _segments(self, packet: Packet) -> Iterator[Frame]:
        forward, reverse = (packet.src, packet.dst), (packet.dst, packet.src)
        if forward not in self._next_seqs:
            yield from self._handshake(packet)
        for start in range(0, len(packet.payload), _LARGEST_SEGMENT):
            yield self._segment(packet, ACK, packet.payload[start : start + _LARGEST_SEGMENT])
        if packet.ends_stream:
            if not (packet.stream and packet.stream.is_cut):  # or its sender never closed it
                yield self._segment(packet, FIN | ACK)
            self._half_closed.add(forward)
            if reverse in self._half_closed:
                self._half_closed -= {forward, reverse}
                del self._next_seqs[forward], self._next_seqs[reverse]

    def _handshake(self, packet: Packet) -> Iterator[Frame]:
        reverse, first_seq = replace(packet, src=packet.dst, dst=packet.src), next(self._first_seqs)
        for each in (packet, reverse):
            self._next_seqs[each.src, each.dst] = first_seq % 2**32
        is_opener = packet.stream and packet.stream.from_client
        opener, other = (packet, reverse) if is_opener else (reverse, packet)
        yield self._segment(opener, SYN)
        yield self._segment(other, SYN | ACK)
        yield self._segment(opener, ACK)

    def _segment(self, packet: Packet, flags: int, data: bytes = b"") -> Frame:
        src, dst = packet.src, packet.dst
        seq, ack = self._next_seqs[src, dst], self._next_seqs[dst, src] if flags & ACK else 0
        self._next_seqs[src, dst] = (seq + len(data) + (1 if flags & (SYN | FIN) else 0)) % 2**32
        before_checksum = struct.pack("!HHIIBBH", src.port, dst.port, seq, ack, 0x50, flags, 0xFFFF)
        return _ip_frame(packet, TCP, before_checksum, bytes(2) + data, self.mark(packet))


def is_recorded_by_netkit(packet: Packet) -> bool:
    if not packet.frames or packet.frames[0].link_type != RAW_IP:
        return False
    return _RECORDER_HEADER.match(packet.frames[0].data) is not None


def mark_of(packet: Packet) -> int:
    """Real traffic may have a Mark's DSCP too, so the rest of the header must be a Recorder's."""
    if not is_recorded_by_netkit(packet):
        return Mark.NONE
    return int.from_bytes(packet.frames[0].data[:2]) >> (6 if packet.src.is_ipv6 else 2) & 0x3F


def frame_for(datagram: Packet, mark: Mark = Mark.NONE) -> Frame:
    header = struct.pack("!HHH", datagram.src.port, datagram.dst.port, 8 + len(datagram.payload))
    return _ip_frame(datagram, UDP, header, datagram.payload, mark)


def _ip_frame(
    packet: Packet, protocol: int, before_checksum: bytes, after_checksum: bytes, mark: Mark
) -> Frame:
    hosts, traffic_class = _packed_hosts(packet.src, packet.dst), mark << 2
    size = len(before_checksum) + 2 + len(after_checksum)
    checksum = _checksum(
        hosts + struct.pack("!HH", protocol, size) + before_checksum + after_checksum
    )
    if len(hosts) == 32:
        ip = struct.pack("!IHBB", 6 << 28 | traffic_class << 20, size, protocol, _HOP_LIMIT) + hosts
    else:
        ip = struct.pack("!BBH4xBB", 0x45, traffic_class, 20 + size, _HOP_LIMIT, protocol)
        ip += _checksum(ip + hosts) + hosts
    time_ns = None if packet.time is None else round(packet.time * 1e6) * 1000
    data = ip + before_checksum + checksum + after_checksum
    return Frame(packet.frame or 0, time_ns, RAW_IP, data, len(data))


@lru_cache(maxsize=1024)
def _packed_hosts(*ends: Endpoint) -> bytes:
    """A proxy can join IPv4 to IPv6. The IPv4 end is then written as ::ffff:a.b.c.d."""
    prefix = _IPV4_IN_IPV6 if any(end.is_ipv6 for end in ends) else b""
    return b"".join((b"" if end.is_ipv6 else prefix) + ip_address(end.host).packed for end in ends)


def _checksum(data: bytes) -> bytes:
    # The ones' complement sum of 16-bit words is the whole number modulo 0xFFFF.
    return (0xFFFF - int.from_bytes(data + bytes(len(data) % 2)) % 0xFFFF).to_bytes(2)
