"""Tunnels. Each function returns the part of a packet that is the inner IP, or names what is."""

from collections.abc import Callable

from netkit.capture.link import Contents, by_ethertype, ethernet, ppp, raw_ip, u16
from netkit.capture.names import GRE_KEEP_ALIVE

_CHECKSUM, _ROUTING, _KEY, _SEQUENCE, _ACKNOWLEDGMENT = 0x8000, 0x4000, 0x2000, 0x1000, 0x0080
_BRIDGED_ETHERNET, _PPP, _ERSPAN, _ERSPAN_III = 0x6558, 0x880B, 0x88BE, 0x22EB
_ERSPAN_HOLDS_IP = 2


def _gre(data: bytes, start: int) -> Contents:
    flags, protocol = u16(data, start), u16(data, start + 2)
    is_pptp = flags & 0x07 == 1
    optional = (_CHECKSUM | _ROUTING, _KEY, _SEQUENCE, _ACKNOWLEDGMENT if is_pptp else 0)
    start += 4 + sum(4 for field in optional if flags & field)
    if flags & _ROUTING:  # RFC 1701's source routes, which end with an empty one
        while size := data[start + 3]:
            start += 4 + size
        start += 4
    if protocol == 0 or (is_pptp and not flags & _SEQUENCE):
        return GRE_KEEP_ALIVE
    if protocol == _BRIDGED_ETHERNET:
        return ethernet(data, start)
    if protocol == _PPP:
        return ppp(data, start)
    if protocol == _ERSPAN:  # type I has no sequence number, and no header of its own
        return ethernet(data, start + 8 if flags & _SEQUENCE else start)
    if protocol == _ERSPAN_III:
        frame_type, has_subheader = data[start + 10] >> 2 & 0x1F, data[start + 11] & 1
        start += 20 if has_subheader else 12
        return slice(start, None) if frame_type == _ERSPAN_HOLDS_IP else ethernet(data, start)
    return by_ethertype(data, protocol, start)


def vxlan(data: bytes, start: int) -> Contents | None:
    """VXLAN's contents, or None if the header is not VXLAN's: a game may use the port too."""
    header = data[start : start + 8]
    if len(data) < start + 8 + 14 or header[7]:
        return None
    has_group_policy = header[0] == 0x88
    if has_group_policy or header.startswith(b"\x08\x00\x00\x00"):
        return ethernet(data, start + 8)
    return None


VXLAN_PORTS = ((4789).to_bytes(2), (8472).to_bytes(2))
"""VXLAN's standard port, and Linux's default."""

IP_TUNNELS: dict[int, Callable[[bytes, int], Contents]] = {
    4: raw_ip,
    41: raw_ip,
    47: _gre,
    137: lambda data, start: by_ethertype(data, 0x8847, start),  # MPLS
}
"""The tunnels by IP protocol number."""
