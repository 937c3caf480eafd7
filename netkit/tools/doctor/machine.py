"""What one machine can tell about itself."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from ipaddress import IPv4Address, IPv4Interface, ip_address
from typing import Literal

from netkit.errors import CannotRunError
from netkit.message import Endpoint
from netkit.net.groups import can_bind
from netkit.net.system import ports
from netkit.net.system.adapters import Kind, is_behind_bridge, kind_of
from netkit.net.system.firewall import Firewall, read_firewall
from netkit.net.system.interfaces import Interface, route_to
from netkit.net.udp import UdpSocket
from netkit.tools.doctor.destinations import Destinations


@dataclass(frozen=True)
class Link:
    """One address of one interface."""

    name: str
    kind: Kind
    address: IPv4Interface
    mtu: int = 1500
    is_behind_bridge: bool = False

    def __str__(self) -> str:
        return f"{self.name} ({self.kind})"

    @property
    def is_real(self) -> bool:
        return self.kind in ("LAN", "Wi-Fi")

    @property
    def has_subnet(self) -> bool:
        return self.address.network.prefixlen < 31

    def reaches(self, host: IPv4Address) -> bool:
        """Whether the host can be reached without a router."""
        return host in self.address.network

    def is_on(self, interface_name: str) -> bool:
        return self.name.partition(":")[0] == interface_name.partition(":")[0]


@dataclass(frozen=True)
class Route:
    host: IPv4Address
    interface: str | None
    """The outgoing interface, or None if there is no route."""
    kind: Kind | None = None

    @property
    def exit(self) -> str:
        return f"{self.interface} ({self.kind or 'no address'})"


@dataclass(frozen=True)
class Port:
    game: str
    number: int
    transport: Literal["udp", "tcp"]
    state: Literal["free", "shared", "narrow", "taken", "busy"]
    """`narrow` is held on one address alone; `busy` is held, in a way that is no fault."""
    holder: str | None = None


@dataclass(frozen=True)
class Machine:
    platform: str
    links: tuple[Link, ...]
    routes: tuple[Route, ...]
    """The route to each game's group."""
    ports: tuple[Port, ...]
    firewall: Firewall

    def for_network(self, interface_name: str) -> "Machine":
        """Return what may be reported on one network, without the addresses on the others."""
        links = tuple(link for link in self.links if link.is_on(interface_name))
        held = tuple(port for port in self.ports if port.state != "free")
        return replace(self, links=links, ports=held)


def read_machine(destinations: Destinations, interfaces: Sequence[Interface]) -> Machine:
    """Read this machine's settings. This process must hold none of the games' ports."""
    links = tuple(
        Link(each.name, kind_of(each), address, each.mtu, is_behind_bridge(each))
        for each in interfaces
        for address in each.addresses
    )
    hosts = dict.fromkeys(group.host for group in destinations.groups)
    routes = tuple(find_route(host, interfaces) for host in hosts)
    held = tuple(_port(*port, destinations.groups) for port in destinations.ports)
    return Machine(sys.platform, links, routes, held, read_firewall())


def find_route(host: str, interfaces: Sequence[Interface]) -> Route:
    name = route_to(host, interfaces)
    kind = next((kind_of(each) for each in interfaces if each.name == name), None)
    return Route(IPv4Address(host), name, kind)


def _port(game: str, number: int, transport: str, groups: Sequence[Endpoint]) -> Port:
    port = Port(game, number, "tcp" if transport == "tcp" else "udp", "free")
    if ports.is_free(number, transport):
        return port
    holders = ports.holders(number, transport)
    names = dict.fromkeys(f"{each.program} (pid {each.pid})" for each in holders if each.program)
    port = replace(port, holder=", ".join(list(names)[:3]) or None)
    group = next((each for each in groups if (each.port, "udp") == (number, transport)), None)
    if group is None or not can_bind(group.host):  # trying 0.0.0.0 could take a datagram
        return replace(port, state="busy")
    try:
        with UdpSocket() as sock:
            sock.share_port()
            sock.bind(group)
    except CannotRunError:
        return replace(port, state="taken")
    is_narrow = bool(holders) and not any(_hears_groups(each.address) for each in holders)
    return replace(port, state="narrow" if is_narrow else "shared")


def _hears_groups(bound_to: str) -> bool:
    address = ip_address(bound_to)
    return address.is_unspecified or address.is_multicast or bound_to.endswith(".255")
