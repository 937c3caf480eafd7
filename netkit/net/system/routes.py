"""Which interface the system would choose. Nothing is sent to find out."""

import socket
import struct
import sys
from collections.abc import Sequence

from netkit.net.system.interfaces import Interface

# From Linux's rtnetlink.h.
_NEW_ROUTE, _GET_ROUTE, _REQUEST = 24, 26, 1
_DESTINATION, _OUTPUT_INTERFACE = 1, 4
_HEADER = struct.Struct("IHHII")
_ROUTE = struct.Struct("BB10x")
_ATTRIBUTE = struct.Struct("HH")


def route_to(host: str, interfaces: Sequence[Interface]) -> str | None:
    """The name of the interface for an IPv4 host, group or broadcast; None if there is no route."""
    try:
        return _by_netlink(host) or _by_source_address(host, interfaces)
    except OSError:
        return None


def _by_netlink(host: str) -> str | None:
    """Ask Linux for the route. A source address can mislead, as it may be another interface's."""
    if sys.platform != "linux":
        return None
    query = _ROUTE.pack(socket.AF_INET, 32) + _ATTRIBUTE.pack(8, _DESTINATION)
    query += socket.inet_aton(host)
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as kernel:
            kernel.settimeout(1)
            kernel.send(_HEADER.pack(_HEADER.size + len(query), _GET_ROUTE, _REQUEST, 0, 0) + query)
            answer = kernel.recv(4096)
    except OSError:  # some sandboxes have no netlink
        return None
    end, kind, *_ = _HEADER.unpack_from(answer)
    offset = _HEADER.size + _ROUTE.size
    while kind == _NEW_ROUTE and offset < end:
        length, name = _ATTRIBUTE.unpack_from(answer, offset)
        if name == _OUTPUT_INTERFACE:
            return socket.if_indextoname(*struct.unpack_from("I", answer, offset + _ATTRIBUTE.size))
        offset += (length + 3) & ~3
    return None


def _by_source_address(host: str, interfaces: Sequence[Interface]) -> str | None:
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        probe.connect((host, 9))
        source = probe.getsockname()[0]
    return next((each.name for each in interfaces if each.owns(source)), None)
