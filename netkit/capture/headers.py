"""The header fields that tell a capture's faults from the network's. They are seldom needed."""

import re
from functools import lru_cache
from ipaddress import ip_address
from typing import NamedTuple

from netkit.message import Endpoint, Frame, Packet

_WITH_TIMESTAMP = re.compile(
    rb"(?:\x45.{8}\x06..(?P<ipv4>.{8})|[\x60-\x6f].{5}\x06.(?P<ipv6>.{32}))"
    rb"(?P<ports>.{4}).{8}[\x80-\xff].{7}\x01\x01\x08\x0a(?P<value>.{4})",
    re.DOTALL,
)
_LONGEST_HEADERS = 200


class IpHeader(NamedTuple):
    link: bytes
    """All that comes before it in its frame."""
    identifier: int
    """Zero where there is none: in IPv6, and from some senders that forbid fragments."""
    hop_limit: int


class TcpTimestamp(NamedTuple):
    host: bytes
    flow: bytes
    value: int
    """By the sender's own clock, which does not step."""


def ip_header(packet: Packet) -> IpHeader:
    """It is found by its addresses, so that every link layer and tunnel will do."""
    data = packet.frames[0].data
    hosts = data.find(_packed(packet.src) + _packed(packet.dst))
    if packet.src.is_ipv6:
        return IpHeader(data[: hosts - 8], 0, data[hosts - 1])
    return IpHeader(
        data[: hosts - 12], int.from_bytes(data[hosts - 8 : hosts - 6]), data[hosts - 4]
    )


def tcp_timestamp(frame: Frame) -> TcpTimestamp | None:
    """It is found by the layout that RFC 7323 recommends, so a bare acknowledgement's is too."""
    if (found := _WITH_TIMESTAMP.search(frame.data, 0, _LONGEST_HEADERS)) is None:
        return None
    hosts = found["ipv4"] or found["ipv6"]
    sender = hosts[: len(hosts) // 2]
    return TcpTimestamp(sender, hosts + found["ports"], int.from_bytes(found["value"]))


@lru_cache(maxsize=1024)
def _packed(endpoint: Endpoint) -> bytes:
    return ip_address(endpoint.host).packed
