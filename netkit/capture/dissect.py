"""From frames to packets: the IP and UDP headers."""

import struct
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING

from netkit.capture import link
from netkit.capture.fragments import Defragmenter
from netkit.capture.link import ETHERNET, IP_TUNNELS, VXLAN_PORTS, Contents
from netkit.capture.names import ip_protocol_name, link_type_name
from netkit.capture.omissions import Omissions
from netkit.message import Endpoint, Frame, Packet

if TYPE_CHECKING:
    from netkit.capture.tcp import TcpReassembler

TCP, UDP = 6, 17
MAX_TUNNELS = 8

_PLAIN = struct.Struct("!12x3sxH2xHxB2x12sH2x")  # Ethernet, IPv4, and UDP or the start of TCP
_PLAIN_SIZE = _PLAIN.size
_IP_START, _TRANSPORT_START = 14, 34
_IPV4_WITHOUT_OPTIONS = b"\x08\x00\x45"
_IPV4 = struct.Struct("!BxHHHxB2x8s")
_IPV6 = struct.Struct("!4xHBx32s")
_IPV6_FRAGMENT_HEADER = struct.Struct("!BxHI")
_UDP = struct.Struct("!4sH2x")

_FRAGMENT, _AUTHENTICATION = 44, 51
_IPV6_OPTION_HEADERS = (0, 43, 60)
_READ_PROTOCOLS = (TCP, UDP, *IP_TUNNELS)
_PASTED_LINK_TYPES = (
    link.RAW_IP,
    ETHERNET,
    link.LINUX_COOKED,
    link.LINUX_COOKED_V2,
    link.BSD_LOOPBACK,
)
_SMALLEST_ETHERNET_FRAME = 60


class Dissector:
    """Extracts UDP and TCP. All else is counted by name, even the datagrams that ICMP quotes."""

    def __init__(self, omissions: Omissions) -> None:
        self._omissions = omissions
        self._fragments = Defragmenter(omissions)
        self._tcp: TcpReassembler | None = None
        self._packets: list[Packet] = []  # one call's; the reassembler appends to it too

    def dissect(self, frames: Sequence[Frame]) -> list[Packet]:
        self._omissions.frame_count += len(frames)
        packets = self._packets
        packets.clear()
        for frame in frames:
            try:
                # Nearly every frame has plain headers, which one unpack can show.
                data, time_ns = frame.data, frame.time_ns
                if frame.link_type == ETHERNET and len(data) >= _PLAIN_SIZE and time_ns is not None:
                    kind, ip_size, fragment, protocol, ends, udp_size = _PLAIN.unpack_from(data)
                    if kind == _IPV4_WITHOUT_OPTIONS and not fragment & 0x3FFF:
                        time = time_ns / 1_000_000_000
                        if (
                            protocol == UDP
                            and _PLAIN_SIZE <= (end := _TRANSPORT_START + udp_size) <= len(data)
                            and (pair := _untunnelled_endpoints(ends))
                        ):
                            (src, dst), payload = pair, data[_PLAIN_SIZE:end]
                            packets.append(Packet(frame.number, time, src, dst, payload, (frame,)))
                            continue
                        if protocol == TCP and (end := _IP_START + ip_size) > _TRANSPORT_START:
                            tcp, pair = self._tcp or self._reassembler(), _endpoints(ends)
                            tcp.add(pair, data, _TRANSPORT_START, end, (frame,), time)
                            continue
                if find_ip := link.LINK_LAYERS.get(frame.link_type):
                    self._ip(find_ip(data), data, (frame,), 0)
                else:
                    name = link_type_name(frame.link_type)
                    self._omit(frame, f"left out, of unsupported link type {name}")
            except (IndexError, struct.error):
                self._omit(frame, "left out, cut short inside the headers")
        return packets.copy()

    def finish(self) -> list[Packet]:
        """End the capture, and return the packets that waited for frames that never came."""
        self._packets.clear()
        self._fragments.finish()
        if self._tcp:
            self._tcp.finish()
        return self._packets.copy()

    def _reassembler(self) -> "TcpReassembler":
        if self._tcp is None:
            from netkit.capture.tcp import TcpReassembler

            self._tcp = TcpReassembler(self._omissions, self._packets)
        return self._tcp

    def _ip(self, part: Contents, data: bytes, frames: Sequence[Frame], depth: int) -> None:
        """Read an IP packet that is inside `depth` tunnels."""
        if isinstance(part, str):
            self._omissions.pass_over(part)
        elif depth > MAX_TUNNELS:
            self._omissions.pass_over(link.TOO_DEEP)
        elif (version := data[part.start] >> 4) == 4:
            self._ipv4(part, data, frames, depth)
        elif version == 6:
            self._ipv6(part, data, frames, depth)
        else:
            self._omit(frames[-1], "left out, with an impossible IP header")

    def _ipv4(self, part: slice, data: bytes, frames: Sequence[Frame], depth: int) -> None:
        start = part.start
        first_byte, size, identifier, fragment, protocol, hosts = _IPV4.unpack_from(data, start)
        end = _end(data, frames[-1], start, size, part.stop)
        start += (first_byte & 0x0F) * 4
        if first_byte < 0x45 or end < start:
            self._omit(frames[-1], "left out, with an impossible IP header")
        elif not fragment & 0x3FFF or protocol not in _READ_PROTOCOLS:
            self._transport(protocol, hosts, data, start, end, frames, depth)
        else:
            offset, key = (fragment & 0x1FFF) * 8, (hosts, identifier, protocol)
            is_last = not fragment & 0x2000 and end <= len(data)  # a cut one leaves a hole
            if whole := self._fragments.add(key, offset, data[start:end], is_last, frames):
                data, frames = whole
                self._transport(protocol, hosts, data, 0, len(data), frames, depth)

    def _ipv6(self, part: slice, data: bytes, frames: Sequence[Frame], depth: int) -> None:
        size, protocol, hosts = _IPV6.unpack_from(data, part.start)
        start = part.start + _IPV6.size
        end = _end(data, frames[-1], start, size, part.stop)
        protocol, start = _skip_extensions(protocol, data, start)
        if protocol != _FRAGMENT:
            self._transport(protocol, hosts, data, start, end, frames, depth)
            return
        protocol, fragment, identifier = _IPV6_FRAGMENT_HEADER.unpack_from(data, start)
        offset, key = fragment & 0xFFF8, (hosts, identifier, protocol)
        is_last = not fragment & 1 and end <= len(data)
        start += _IPV6_FRAGMENT_HEADER.size
        if whole := self._fragments.add(key, offset, data[start:end], is_last, frames):
            data, frames = whole
            protocol, start = _skip_extensions(protocol, data, 0)
            self._transport(protocol, hosts, data, start, len(data), frames, depth)

    def _transport(
        self,
        protocol: int,
        hosts: bytes,
        data: bytes,
        start: int,
        end: int,
        frames: Sequence[Frame],
        depth: int,
    ) -> None:
        frame = frames[-1]
        time = None if frame.time_ns is None else frame.time_ns / 1_000_000_000
        if protocol == UDP:
            ports, size = _UDP.unpack_from(data, start)
            if size >= 8:
                end = start + size
            elif size or end < start + 8:
                self._omit(frame, "left out, with an impossible UDP length")
                return
            if ports.endswith(VXLAN_PORTS) and (inner := link.vxlan(data[:end], start + 8)):
                self._ip(inner, data[:end], frames, depth + 1)
                return
            src, dst = _endpoints(hosts + ports)
            payload = data[start + 8 : end]
            missing = end - start - 8 - len(payload)
            if missing:
                self._omissions.add("datagram", "cut short by the snap length", frame.number)
            self._packets.append(Packet(frame.number, time, src, dst, payload, frames, missing))
        elif protocol == TCP:
            pair = _endpoints(hosts + data[start : start + 4])
            self._reassembler().add(pair, data, start, end, frames, time)
        elif tunnel := IP_TUNNELS.get(protocol):
            self._ip(tunnel(data[:end], start), data[:end], frames, depth + 1)
        else:
            self._omissions.pass_over(ip_protocol_name(protocol))

    def _omit(self, frame: Frame, reason: str) -> None:
        self._omissions.add("frame", reason, frame.number)


def packets_in(frames: Sequence[Frame]) -> list[Packet]:
    """The packets in a few frames that are taken out of their capture."""
    return Dissector(Omissions()).dissect(frames)


def payload_of_frame(data: bytes) -> Packet | None:
    """The UDP or TCP payload of pasted bytes, if they have headers whose lengths fit exactly."""
    for link_type in _PASTED_LINK_TYPES:
        with suppress(IndexError, struct.error):
            part = link.LINK_LAYERS[link_type](data)
            if isinstance(part, str) or not (size := link.ip_size(data, part.start)):
                continue
            is_padded = link_type == ETHERNET and len(data) == _SMALLEST_ETHERNET_FRAME
            if is_padded or part.start + size == len(data):
                frame = Frame(1, None, link_type, data, len(data))
                for found in packets_in([frame]):
                    return Packet(None, None, found.src, found.dst, found.payload)
    return None


def _end(data: bytes, frame: Frame, start: int, size: int, limit: int | None) -> int:
    # The size is zero when the network card was left to split the packet.
    end = start + size if size else len(data) + frame.wire_length - len(frame.data)
    return end if limit is None else min(end, limit)


def _skip_extensions(protocol: int, data: bytes, start: int) -> tuple[int, int]:
    while protocol in _IPV6_OPTION_HEADERS or protocol == _AUTHENTICATION:
        words = data[start + 1]
        size = (words + 2) * 4 if protocol == _AUTHENTICATION else (words + 1) * 8
        protocol, start = data[start], start + size
    return protocol, start


@lru_cache(maxsize=4096)
def _untunnelled_endpoints(hosts_and_ports: bytes) -> tuple[Endpoint, Endpoint] | None:
    return None if hosts_and_ports.endswith(VXLAN_PORTS) else _endpoints(hosts_and_ports)


@lru_cache(maxsize=4096)
def _endpoints(hosts_and_ports: bytes) -> tuple[Endpoint, Endpoint]:
    layout = "!4s4sHH" if len(hosts_and_ports) == 12 else "!16s16sHH"
    src, dst, src_port, dst_port = struct.unpack(layout, hosts_and_ports)
    return Endpoint.of(_host(src), src_port), Endpoint.of(_host(dst), dst_port)


def _host(address: bytes) -> str:
    if len(address) == 4:
        return ".".join(map(str, address))
    from socket import AF_INET6, inet_ntop

    return inet_ntop(AF_INET6, address)
