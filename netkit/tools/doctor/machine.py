"""What one machine can tell about itself."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from ipaddress import IPv4Address, IPv4Interface, ip_address
from typing import Literal

from netkit.errors import CannotRunError, NegativeAnswerError
from netkit.message import Endpoint
from netkit.net.groups import can_bind
from netkit.net.system import ports
from netkit.net.system.adapters import Guest, Kind, guest_kind, kind_of
from netkit.net.system.firewall import Firewall
from netkit.net.system.interfaces import Interface, all_interfaces, route_to
from netkit.net.system.neighbours import has_strict_rp_filter, own_macs
from netkit.net.udp import UdpSocket
from netkit.tools.doctor.destinations import Destinations


@dataclass(frozen=True)
class Link:
    """One address of one interface."""

    name: str
    kind: Kind
    address: IPv4Interface
    mtu: int = 1500
    guest: Guest | None = None
    """What kind of guest the machine is, if this interface leads only to its host."""
    mac: str | None = None
    has_strict_rp_filter: bool = False

    def __str__(self) -> str:
        return f"{self.name} ({self.kind})"

    @property
    def is_real(self) -> bool:
        return self.kind in ("LAN", "Wi-Fi")

    @property
    def has_subnet(self) -> bool:
        return self.address.network.prefixlen < 31

    @property
    def device(self) -> str:
        return self.name.partition(":")[0]  # eth0:1 is another address on eth0

    @property
    def some_neighbour(self) -> IPv4Address:
        """An address that another player on this network might have."""
        network = self.address.network
        last = network.broadcast_address - 1 if self.has_subnet else network.network_address
        return network.network_address + 1 if last == self.address.ip and self.has_subnet else last

    def reaches(self, host: object) -> bool:
        """Whether the host can be reached without a router."""
        return isinstance(host, IPv4Address) and host in self.address.network

    def is_on(self, interface_name: str | None) -> bool:
        return self.device == (interface_name or "").partition(":")[0]


@dataclass(frozen=True)
class Route:
    host: IPv4Address
    interface: str | None
    """The outgoing interface, or None if there is no route."""
    kind: Kind | None = None
    source: IPv4Interface | None = None
    """The address that a program's datagrams to one host come from, unless it chooses."""

    @property
    def exit(self) -> str:
        return f"{self.interface} ({self.kind or 'no address'})"

    @property
    def is_into_guests(self) -> bool:
        """Whether the host's address lies in the subnet of this machine's containers or VMs."""
        is_on_link = self.source is not None and self.host in self.source.network
        return is_on_link and self.kind in ("Docker", "VM")


@dataclass(frozen=True)
class Program:
    name: str
    pid: int | None = None


@dataclass(frozen=True)
class Port:
    game: str
    number: int
    transport: Literal["udp", "tcp"]
    state: Literal["free", "shared", "narrow", "taken", "busy"]
    """`narrow` is held on one address alone; `busy` is held, in a way that is no fault."""
    holders: tuple[Program, ...] = ()

    @property
    def holder(self) -> str | None:
        named = (f"{e.name} (pid {e.pid})" if e.pid else e.name for e in self.holders)
        return ", ".join(named) or None


@dataclass(frozen=True)
class Machine:
    platform: str
    links: tuple[Link, ...]
    routes: tuple[Route, ...]
    """The route to each game's group."""
    ports: tuple[Port, ...]
    firewall: Firewall
    macs: tuple[str, ...] = ()
    """Those of all its links, since Linux may answer ARP by any of them."""

    def for_network(self, interface_name: str, wanted: IPv4Address | None = None) -> "Machine":
        """Return what may be reported on one network: of the others, only the `wanted` one."""
        own = [link.address.ip for link in self.links if link.is_on(interface_name)]
        links = (
            link
            for link in self.links
            if link.is_on(interface_name) or any(map(link.reaches, [*own, wanted]))
        )
        return replace(
            self,
            links=tuple(sorted(links, key=lambda link: not link.is_on(interface_name))),
            ports=tuple(
                replace(port, holders=tuple(Program(each.name) for each in port.holders))
                for port in self.ports
                if port.state != "free"
            ),
        )

    def with_rules_for(self, numbers: set[int]) -> "Machine":
        """Leave out the firewall's rules against programs on other ports, since they name them."""
        blocks = (
            replace(rule, ports=tuple(each for each in rule.ports if each in numbers))
            for rule in self.firewall.blocks
        )
        kept = tuple(rule for rule in blocks if rule.ports or rule.is_doctors)
        return replace(self, firewall=replace(self.firewall, blocks=kept))

    def link_with(self, address: object) -> Link | None:
        return next((link for link in self.links if link.address.ip == address), None)


def read_machine(
    destinations: Destinations, interfaces: Sequence[Interface], firewall: Firewall
) -> Machine:
    """Read this machine's settings. This process must hold none of the games' ports."""
    macs = own_macs()
    links = tuple(
        Link(
            each.name,
            kind_of(each),
            address,
            each.mtu,
            guest_kind(each),
            macs.get(each.name),
            has_strict_rp_filter(each.name),
        )
        for each in interfaces
        for address in each.addresses
    )
    routes = tuple(find_route(group.host) for group in destinations.groups)
    held = tuple(_port(*port, destinations.announced_at) for port in destinations.ports)
    used = dict.fromkeys(link.mac for link in links if link.kind not in ("loopback", "Docker"))
    return Machine(sys.platform, links, routes, held, firewall, tuple(filter(None, used)))


def find_route(host: str) -> Route:
    interfaces = [each for each in all_interfaces() if each.addresses]  # an idle bridge is down
    name, source = route_to(host, interfaces), None
    kind = next((kind_of(each) for each in interfaces if each.name == name), None)
    with suppress(NegativeAnswerError):  # no route, or a broadcast address
        own = IPv4Address(UdpSocket.address_facing(Endpoint.of(host, 9)))
        source = next((a for each in interfaces for a in each.addresses if a.ip == own), None)
    return Route(IPv4Address(host), name, kind, source)


def _port(game: str, number: int, transport: str, groups: Sequence[Endpoint]) -> Port:
    port = Port(game, number, "tcp" if transport == "tcp" else "udp", "free")
    if ports.is_free(number, transport):
        return port
    holders = ports.holders(number, transport)
    programs = dict.fromkeys(Program(each.program, each.pid) for each in holders if each.program)
    port = replace(port, holders=tuple(programs)[:3])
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
