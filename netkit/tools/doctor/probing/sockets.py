"""The sockets of the client or of the listener."""

import errno
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress

from netkit.errors import CannotRunError
from netkit.message import Endpoint
from netkit.net.poller import Poller
from netkit.net.system.adapters import kind_of
from netkit.net.system.firewall import Rules
from netkit.net.system.interfaces import Interface, usable_interfaces
from netkit.net.system.ports import claim
from netkit.net.udp import Datagram, UdpSocket
from netkit.tools.doctor.destinations import GROUP, PEER, Destinations
from netkit.tools.doctor.machine import read_machine
from netkit.tools.doctor.probing.datagrams import Flag, Probe, parse
from netkit.tools.doctor.probing.report import Refusal

TTL = 64
_REFUSALS: dict[int | None, Refusal] = {
    errno.EPERM: "forbidden",
    errno.EACCES: "forbidden",
    errno.EHOSTUNREACH: "unreachable",
}


class ProbeSockets(ExitStack):
    """Requests and answers use the control socket, on doctor's own port. Probes leave from
    another, so that a firewall which admits replies does not take them for replies.
    """

    def __init__(
        self, destinations: Destinations, *, or_any_port: bool = False, joins_groups: bool = True
    ) -> None:
        super().__init__()
        self.destinations, self._joins_groups = destinations, joins_groups
        self.refusals: dict[str, Refusal] = {}
        try:
            control = claim(destinations.own_unicast)
        except CannotRunError as error:
            if not or_any_port:
                raise CannotRunError(f"{error} with --port, on both machines") from None
            control = UdpSocket.bound(Endpoint.of(PEER, 0))
        self._control = self.enter_context(control)
        self._control.report_arrival()
        self._sender = self.enter_context(UdpSocket())
        self._sender.allow_broadcast()
        self._per_interface = self.enter_context(UdpSocket())
        self._joined_on: dict[str, str | None] = {}
        self._game_ports: dict[UdpSocket, Endpoint] = {}
        self.callback(self.release_game_ports)
        self.refresh()

    @property
    def listens_on(self) -> list[Endpoint]:
        own = [self.destinations.own_unicast]
        if self._control.local.port == self.destinations.own_port:
            own += [*self.destinations.own_groups, *self.destinations.groups]
        return [*own, *dict.fromkeys(self._game_ports.values())]

    @property
    def networks(self) -> list[Interface]:
        return [each for each in self.interfaces if not each.is_loopback]

    def refresh(self) -> None:
        """Look at the machine again, and join the games' groups as a game started now would.

        A membership is never renewed, which would hide that a switch has forgotten it.
        """
        self.refreshed_at = time.perf_counter()
        self.release_game_ports()
        self.refusals.clear()
        self.interfaces, self.rules = usable_interfaces(), Rules()
        self.machine = read_machine(self.destinations, self.interfaces, self.rules.firewall)
        if self._joins_groups:
            self._join_groups()

    def _join_groups(self) -> None:
        self._joined_on = {
            str(route.host): route.interface
            for route in self.machine.routes
            if route.host.is_multicast
        }
        memberships = [
            (group, each)
            for group, name in self._joined_on.items()
            for each in self.interfaces
            if each.name == name
        ]
        # Linux lets a socket join twenty times, so containers' bridges come last.
        networks = sorted(self.networks, key=lambda each: kind_of(each) == "Docker")
        for group, interface in [*memberships, *((GROUP, each) for each in networks)]:
            with suppress(OSError):  # also when it has joined already
                self._control.join(group, interface)

    def bind_game_ports(self) -> None:
        """Listen for unicast on those of the games' ports that nobody has."""
        free = {port.number for port in self.machine.ports if port.state == "free"}
        addresses = [str(own.ip) for each in self.networks for own in each.addresses]
        for dst in self.destinations.unicasts:
            for address in addresses if dst.port in free else ():
                with suppress(CannotRunError):
                    self._game_ports[claim(Endpoint.of(address, dst.port))] = dst

    def release_game_ports(self) -> None:
        while self._game_ports:
            self._game_ports.popitem()[0].close()

    def send_control(self, probe: Probe, to: Endpoint, size: int = 0, ttl: int = TTL) -> None:
        """Send from the control socket to one host."""
        with suppress(OSError):
            self._control.limit_hops(ttl)
            self._control.forbid_fragments(Flag.WHOLE in probe.flags)
        try:
            self._control.send(probe.encode(size), to)
        except OSError as error:  # if it is too large, or unroutable, silence says as much
            if error.errno == errno.EPERM:
                self.refusals[self.destinations.own_unicast] = "forbidden"

    def broadcast_control(self, probe: Probe, size: int = 0) -> None:
        """Send from the control socket to every network, in case unicast does not get through."""
        for interface in self.networks:
            for group in self.destinations.own_groups:
                with suppress(OSError):
                    self._control.send_on(interface, probe.encode(size), group)

    def send(self, probe: Probe, to: Endpoint) -> None:
        """Send as a game would, by the routing table."""
        try:
            self._sender.send(probe.encode(), to)
        except OSError as error:
            self.refusals[probe.dst] = _REFUSALS.get(error.errno, "other")

    def send_on(self, interface: Interface, probe: Probe, size: int = 0) -> None:
        with suppress(OSError):  # many a VPN carries no groups
            self._per_interface.send_on(interface, probe.encode(size), probe.dst)

    def receive(self, poller: Poller, until: float) -> Iterator[tuple[Probe, Datagram]]:
        ready = poller.wait([self._control, *self._game_ports], until)
        # All is read first, as what is done about one datagram may close a socket.
        for datagram in [each for sock in ready for each in sock.receive()]:
            probe = parse(datagram.payload)
            if probe is None:
                continue
            # Linux also delivers a group that another socket has joined on another interface.
            joined_on = self._joined_on.get(probe.dst.host, datagram.interface)
            if datagram.interface in (joined_on, None):
                yield probe, datagram
