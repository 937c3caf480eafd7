"""Link layers and tunnels. Each function returns the part that is IP, or names what is there."""

from collections.abc import Callable
from struct import unpack_from

from netkit.capture.names import GRE_KEEP_ALIVE, LLC, PPP_CONTROL, WIFI_CONTROL, ethertype_name

BSD_LOOPBACK, ETHERNET, RAW_IP, LINUX_COOKED, RADIOTAP, LINUX_COOKED_V2 = 0, 1, 101, 113, 127, 276

Contents = slice | str

_IP_TYPES = (0x0800, 0x86DD)
_VLAN_TYPES = (0x8100, 0x88A8, 0x9100)
_MPLS_TYPES = (0x8847, 0x8848)
_PPPOE_SESSION = 0x8864
_SMALLEST_ETHERTYPE = 0x0600  # anything below is an 802.3 length
_SNAP = (b"\xaa\xaa\x03\x00\x00\x00", b"\xaa\xaa\x03\x00\x00\xf8")
_IP_FAMILIES = (2, 10, 23, 24, 28, 30)  # AF_INET, then AF_INET6 on each family of systems
_PPP_IP, _PPP_MPLS = (0x21, 0x57), (0x0281, 0x0283)
_NFLOG_PAYLOAD = 9
_MAX_LAYERS = 16
# GRE's flags, and what it carries.
_CHECKSUM, _ROUTING, _KEY, _SEQUENCE, _ACKNOWLEDGMENT = 0x8000, 0x4000, 0x2000, 0x1000, 0x0080
_BRIDGED_ETHERNET, _PPP, _ERSPAN, _ERSPAN_III = 0x6558, 0x880B, 0x88BE, 0x22EB
_ERSPAN_HOLDS_IP = 2

TOO_DEEP = "too deeply nested"


def u16(data: bytes, start: int) -> int:
    return data[start] << 8 | data[start + 1]


def by_ethertype(data: bytes, ethertype: int, start: int) -> Contents:
    for _ in range(_MAX_LAYERS):
        if ethertype in _IP_TYPES:
            return slice(start, None)
        if ethertype in _VLAN_TYPES:
            ethertype, start = u16(data, start + 2), start + 4
        elif ethertype in _MPLS_TYPES:
            while not data[start + 2] & 1:  # the bottom of the stack
                start += 4
            start += 4
            if _is_ip(data, start):
                return slice(start, None)
            start += 4 if u16(data, start) == 0 else 0  # a pseudowire's control word
            ethertype, start = u16(data, start + 12), start + 14
            if ethertype not in (*_IP_TYPES, *_VLAN_TYPES):
                return "MPLS with no IP"
        elif ethertype == _PPPOE_SESSION:  # whose length may be the only sign of padding
            protocol, body = _ppp_header(data, start + 6)
            if protocol in _PPP_IP:
                return slice(body, start + 6 + u16(data, start + 4))
            if protocol not in _PPP_MPLS:
                return _ppp_name(protocol)
            ethertype, start = _MPLS_TYPES[0], body
        elif ethertype >= _SMALLEST_ETHERTYPE:
            return ethertype_name(ethertype)
        elif data.startswith(_SNAP, start):
            ethertype, start = u16(data, start + 6), start + 8
        else:
            return LLC
    return TOO_DEEP


def ip_size(data: bytes, start: int) -> int | None:
    """The size that an IP header gives its packet, or None if the version is not 4 or 6."""
    version = data[start] >> 4
    if version == 4:
        return u16(data, start + 2)
    return 40 + u16(data, start + 4) if version == 6 else None


def _is_ip(data: bytes, start: int) -> bool:
    """MPLS does not say what it carries, and an Ethernet address may begin as IP does."""
    size = ip_size(data, start)
    holds_ethernet = data.startswith((b"\x08\x00\x45", b"\x86\xdd", b"\x81\x00"), start + 12)
    return size is not None and (size == len(data) - start or not holds_ethernet)


def ethernet(data: bytes, start: int = 0) -> Contents:
    return by_ethertype(data, u16(data, start + 12), start + 14)


def _loopback(data: bytes) -> Contents:
    """The header is a family or an EtherType, in either half and either byte order."""
    # Linux once wrote two other bytes before an EtherType, so the second half is tried first.
    for half in (data[2:4], data[:2]):
        for number in (int.from_bytes(half), int.from_bytes(half, "little")):
            if number in _IP_TYPES or number in _IP_FAMILIES:
                return slice(4, None)
    family = min(int.from_bytes(data[:4]), int.from_bytes(data[:4], "little"))
    if family < 0x100:
        return f"address family {family}"
    return by_ethertype(data, u16(data, 2), 4)


def raw_ip(data: bytes, start: int = 0) -> Contents:
    return slice(start, None)


def ppp(data: bytes, start: int = 0) -> Contents:
    protocol, start = _ppp_header(data, start)
    if protocol in _PPP_MPLS:
        return by_ethertype(data, _MPLS_TYPES[0], start)
    return slice(start, None) if protocol in _PPP_IP else _ppp_name(protocol)


def _ppp_header(data: bytes, start: int) -> tuple[int, int]:
    if data.startswith(b"\xff\x03", start):
        start += 2
    # The protocol number may be compressed to its low byte, which alone is odd.
    return (data[start], start + 1) if data[start] & 1 else (u16(data, start), start + 2)


def _ppp_name(protocol: int) -> str:
    return PPP_CONTROL if protocol >= 0x8000 else f"PPP protocol 0x{protocol:04x}"


def _wifi(data: bytes, start: int = 0) -> Contents:
    control, flags = data[start], data[start + 1]
    if control & 0x4F != 0x08:  # not a data frame with a body
        return WIFI_CONTROL
    size = 30 if flags & 0x03 == 0x03 else 24  # a fourth address between access points
    if control & 0x80:  # QoS, perhaps with HT control
        size += 6 if flags & 0x80 else 2
    # Some drivers pad the header to four bytes, and some leave the cipher's eight after decrypting.
    for body in (start + size, start + size + -size % 4, start + size + 8):
        if data.startswith(_SNAP, body):
            return by_ethertype(data, u16(data, body + 6), body + 8)
    return "encrypted 802.11" if flags & 0x40 else "802.11 data with no IP"


def _nflog(data: bytes) -> Contents:
    # Attributes are in the capturing machine's byte order, and their types are small numbers.
    layout = "<HH" if data[6] else ">HH"
    start = 4
    while start < len(data):
        size, kind = unpack_from(layout, data, start)
        if kind == _NFLOG_PAYLOAD:
            return slice(start + 4, None)
        start += max(size + -size % 4, 4)
    return "NFLOG with no packet"


def _pktap(data: bytes) -> Contents:
    """Apple's header, which gives the link type of the frame that follows it."""
    size, _, link_type = unpack_from("<III", data)
    inner = LINK_LAYERS.get(link_type)
    if inner is None or inner is _pktap:
        return f"PKTAP of link type {link_type}"
    part = inner(data[size:])
    if isinstance(part, str):
        return part
    return slice(size + part.start, part.stop and size + part.stop)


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


LINK_LAYERS: dict[int, Callable[[bytes], Contents]] = {
    BSD_LOOPBACK: _loopback,
    ETHERNET: ethernet,
    9: ppp,
    12: raw_ip,
    14: raw_ip,
    50: ppp,
    RAW_IP: raw_ip,
    105: _wifi,
    108: _loopback,
    LINUX_COOKED: lambda data: by_ethertype(data, u16(data, 14), 16),
    RADIOTAP: lambda data: _wifi(data, int.from_bytes(data[2:4], "little")),
    149: _pktap,  # the number that macOS itself writes
    228: raw_ip,
    229: raw_ip,
    239: _nflog,
    258: _pktap,
    LINUX_COOKED_V2: lambda data: by_ethertype(data, u16(data, 0), 20),
}

VXLAN_PORTS = ((4789).to_bytes(2), (8472).to_bytes(2))
"""VXLAN's standard port, and Linux's default."""

IP_TUNNELS: dict[int, Callable[[bytes, int], Contents]] = {
    4: raw_ip,
    41: raw_ip,
    47: _gre,
    137: lambda data, start: by_ethertype(data, _MPLS_TYPES[0], start),  # MPLS
}
"""The tunnels by IP protocol number."""
