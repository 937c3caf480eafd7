"""Dropping the datagrams that a capture saw twice, and keeping those that were sent twice.

TCP needs none of this, since reassembly takes each byte once.
"""

from functools import lru_cache
from ipaddress import ip_address
from itertools import islice
from typing import NamedTuple

from netkit.capture.link import LINUX_COOKED_V2, RAW_IP
from netkit.capture.omissions import Omissions
from netkit.message import Endpoint, Packet

# The most seconds between two sightings of one datagram, by how sure the signs are.
_IN_THE_NETWORK = 0.5
_IN_A_HOST = 0.01
_IN_A_SWITCH = 0.000_25

_MAX_DATAGRAMS = 4096
_MAX_BYTES = 8 * 2**20
_IPV6_HOSTS_SIZE = 32

_Seen = dict[bytes | tuple[Endpoint, Endpoint, bytes], Packet]
"""Packets by payload, which is quick; and by endpoints too, once two flows have sent the same."""


class _IpHeader(NamedTuple):
    link: bytes
    """The bytes of the frame before the IP header."""
    hop_limit: int


class DuplicateFilter:
    def __init__(self, omissions: Omissions) -> None:
        self._omissions = omissions
        self._seen: _Seen = {}
        self._seen_before: _Seen = {}
        self._since = 0.0
        self._size = 0
        self._identifiers_vary = False

    def drop(self, packets: list[Packet]) -> list[Packet]:
        kept, seen, seen_before = [], self._seen, self._seen_before
        size = self._size
        for packet in packets:
            if packet.stream is None:
                payload = packet.payload
                if (payload in seen or payload in seen_before) and self._was_seen(packet):
                    reason = "left out, which the capture saw more than once"
                    self._omissions.add("datagram", reason, packet.frame or 0)
                    continue
                seen[payload] = packet
                size += len(payload)
            kept.append(packet)
        self._size = size
        now = (packets[-1].time if packets else None) or self._since
        if now - self._since > _IN_THE_NETWORK or len(seen) > _MAX_DATAGRAMS or size > _MAX_BYTES:
            self._seen, self._seen_before, self._since, self._size = {}, seen, now, 0
        return kept

    def _was_seen(self, packet: Packet) -> bool:
        payload = packet.payload
        latest = self._seen.get(payload) or self._seen_before[payload]
        self._seen[latest.src, latest.dst, payload] = latest
        key = packet.src, packet.dst, payload
        earlier = self._seen.get(key) or self._seen_before.get(key)
        return earlier is not None and self._is_copy(packet, earlier)

    def _is_copy(self, packet: Packet, earlier: Packet) -> bool:
        if packet.time is None or earlier.time is None or packet.missing != earlier.missing:
            return False
        delay = abs(packet.time - earlier.time)
        if delay > _IN_THE_NETWORK:
            return False
        if (identifier := _identifier(packet)) != _identifier(earlier):
            return False
        this, that = _ip_header(packet), _ip_header(earlier)
        if this.hop_limit != that.hop_limit or self._is_unique(identifier):
            return True
        if this.link != that.link:
            return delay <= _IN_A_HOST
        latest = next((v for k, v in reversed(self._seen.items()) if isinstance(k, bytes)), earlier)
        is_same_flow = (latest.src, latest.dst) == (packet.src, packet.dst)
        if delay and is_same_flow and latest.payload != packet.payload:
            return False  # the sender had moved on, so it has come back to this
        # These frames would show it, had they crossed two interfaces.
        link_type = packet.frames[0].link_type
        is_one_interface = link_type in (RAW_IP, LINUX_COOKED_V2) or packet.src.is_loopback
        return delay <= (0 if is_one_interface else _IN_A_SWITCH)

    def _is_unique(self, identifier: int) -> bool:
        """Whether the IP identifier marks one datagram. Packet generators never vary it."""
        if identifier and not self._identifiers_vary:
            others = (
                _identifier(each)
                for seen in (self._seen, self._seen_before)
                for each in islice(reversed(seen.values()), 4)
            )
            self._identifiers_vary = any(each not in (0, identifier) for each in others)
        return bool(identifier) and self._identifiers_vary


def _identifier(packet: Packet) -> int:
    """The IP identifier, which is zero in IPv6 and from some senders that forbid fragments."""
    data, hosts = packet.frames[0].data, _packed(packet.src, packet.dst)
    if len(hosts) == _IPV6_HOSTS_SIZE:
        return 0
    start = data.find(hosts) - 8
    return data[start] << 8 | data[start + 1]


def _ip_header(packet: Packet) -> _IpHeader:
    """Find the IP header by its addresses, which works for every link layer and tunnel."""
    data = packet.frames[0].data
    hosts = data.find(_packed(packet.src, packet.dst))
    if packet.src.is_ipv6:
        return _IpHeader(data[: hosts - 8], data[hosts - 1])
    return _IpHeader(data[: hosts - 12], data[hosts - 4])


@lru_cache(maxsize=1024)
def _packed(src: Endpoint, dst: Endpoint) -> bytes:
    return ip_address(src.host).packed + ip_address(dst.host).packed
