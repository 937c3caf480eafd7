"""This machine's network interfaces, and which of them the system would choose."""

import re
import socket
import struct
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import IPv4Interface, ip_address
from pathlib import Path

from netkit.errors import CannotRunError, unknown_name
from netkit.message import BROADCAST, Endpoint

# From Linux's rtnetlink.h.
_NEW_ROUTE, _GET_ROUTE, _REQUEST = 24, 26, 1
_DESTINATION, _OUTPUT_INTERFACE = 1, 4
_HEADER = struct.Struct("IHHII")
_ROUTE = struct.Struct("BB10x")
_ATTRIBUTE = struct.Struct("HH")


@dataclass(frozen=True)
class Interface:
    name: str
    is_up: bool
    is_loopback: bool
    addresses: tuple[IPv4Interface, ...]
    mtu: int = 1500

    @property
    def address(self) -> str:
        return str(self.addresses[0].ip)

    @property
    def broadcast_addresses(self) -> list[str]:
        """Each subnet's broadcast address, which needs no route. A /32, as on VPNs, has none."""
        networks = [own.network for own in self.addresses if own.network.prefixlen < 31]
        return [str(network.broadcast_address) for network in networks] or [BROADCAST]

    def owns(self, host: str) -> bool:
        address = ip_address(host)
        if address.is_loopback:
            return self.is_loopback
        return any(address == own.ip for own in self.addresses)


def all_interfaces() -> list[Interface]:
    import psutil

    addresses = psutil.net_if_addrs()
    interfaces = []
    for name, status in psutil.net_if_stats().items():
        own = tuple(
            IPv4Interface(f"{entry.address}/{entry.netmask or 32}")
            for entry in addresses.get(name, ())
            if entry.family == socket.AF_INET
        )
        is_loopback = "loopback" in status.flags or bool(own and own[0].is_loopback)
        interfaces.append(Interface(name, status.isup, is_loopback, own, status.mtu))
    return sorted(interfaces, key=lambda interface: (interface.is_loopback, interface.name))


def usable_interfaces() -> list[Interface]:
    return [each for each in all_interfaces() if each.is_up and each.addresses]


def named_interfaces(names: Sequence[str]) -> list[Interface]:
    known = {interface.name: interface for interface in all_interfaces()}
    for name in names:
        if name not in known:
            raise unknown_name("interface", name, known)
        if not known[name].is_up:
            raise CannotRunError(f"interface {name} is down")
    return [known[name] for name in dict.fromkeys(names)]


def lan_interfaces(names: Sequence[str] = ()) -> list[Interface]:
    """The interfaces to announce and listen on: those named, or all that are up and have IPv4."""
    if not names:
        if not (usable := usable_interfaces()):
            raise CannotRunError("no interface is up with an IPv4 address, not even loopback")
        return usable
    chosen = named_interfaces(names)
    for interface in chosen:
        if not interface.addresses:
            raise CannotRunError(f"interface {interface.name} has no IPv4 address")
    return chosen


def interfaces_bound_by(host: str) -> list[Interface]:
    """The IPv4 interfaces on which a socket bound to `host` can be reached."""
    if ":" in host:
        return []
    return [each for each in lan_interfaces() if host == "0.0.0.0" or each.owns(host)]


def interfaces_toward(host: str) -> list[Interface]:
    """The IPv4 interface by which `host` is reached; none if there is no route."""
    if ":" in host:
        return []
    try:
        source = _source_address(host, may_broadcast=False)
    except OSError:
        return []
    return interfaces_bound_by(source)


def reachable_address(bound_to: str) -> str:
    """Where others can reach a socket. Of several interfaces, the default route's is likeliest."""
    if bound_to != "0.0.0.0":
        return "::1" if bound_to == "::" else bound_to
    far_away = "203.0.113.1"  # only looked up in the routing table
    return (interfaces_toward(far_away) or lan_interfaces())[0].address


def is_own(endpoint: Endpoint) -> bool:
    return any(interface.owns(endpoint.host) for interface in all_interfaces())


def joined_groups() -> set[str]:
    """The multicast groups that programs on this machine have joined. Only Linux tells."""
    try:
        listing = Path("/proc/net/igmp").read_text()
    except OSError:
        return set()
    numbers = (int(each, 16) for each in re.findall(r"^\t+([\dA-F]{8}) ", listing, re.MULTILINE))
    return {socket.inet_ntoa(struct.pack("I", number)) for number in numbers}


def route_to(host: str, interfaces: Sequence[Interface]) -> str | None:
    """The name of the interface for an IPv4 host, group or broadcast; None if there is no route."""
    try:
        if name := _route_by_netlink(host):
            return name
        source = _source_address(host, may_broadcast=True)
    except OSError:
        return None
    return next((each.name for each in interfaces if each.owns(source)), None)


def _source_address(host: str, *, may_broadcast: bool) -> str:
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, may_broadcast)
        probe.connect((host, 9))  # sends nothing: it only consults the routing table
        return str(probe.getsockname()[0])


def _route_by_netlink(host: str) -> str | None:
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
