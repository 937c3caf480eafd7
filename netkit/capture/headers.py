"""The header fields that tell a capture's faults from the network's. They are seldom needed."""

from functools import lru_cache
from ipaddress import ip_address
from typing import NamedTuple

from netkit.message import Endpoint, Packet

_END_OF_OPTIONS, _NO_OPERATION, _TIMESTAMPS = 0, 1, 8


class IpHeader(NamedTuple):
    link: bytes
    """All that comes before it in its frame."""
    identifier: int
    """Zero where there is none: in IPv6, and from some senders that forbid fragments."""
    hop_limit: int


def ip_header(packet: Packet) -> IpHeader:
    """It is found by its addresses, so that every link layer and tunnel will do."""
    data = packet.frames[0].data
    hosts = data.find(_packed(packet.src) + _packed(packet.dst))
    if packet.src.is_ipv6:
        return IpHeader(data[: hosts - 8], 0, data[hosts - 1])
    return IpHeader(
        data[: hosts - 12], int.from_bytes(data[hosts - 8 : hosts - 6]), data[hosts - 4]
    )


def tcp_timestamp(packet: Packet) -> int | None:
    """The sender's own clock, which does not step, as in RFC 7323."""
    if packet.stream is None or not packet.frames:
        return None
    data, ports = packet.frames[0].data, packet.src.port.to_bytes(2) + packet.dst.port.to_bytes(2)
    before = _packed(packet.src) + _packed(packet.dst)
    if (hosts := data.find(before + ports)) < 0:
        return None
    header = data[hosts + len(before) :]
    options = header[20 : (header[12] >> 4) * 4]
    while len(options) >= 10 and options[0] != _END_OF_OPTIONS:
        if options[0] == _TIMESTAMPS:
            return int.from_bytes(options[2:6])
        options = options[1 if options[0] == _NO_OPERATION else max(options[1], 2) :]
    return None


@lru_cache(maxsize=1024)
def _packed(endpoint: Endpoint) -> bytes:
    return ip_address(endpoint.host).packed
