"""The sockets of the client or of the listener."""

import errno
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress

from netkit.errors import CannotRunError
from netkit.message import BROADCAST, Endpoint
from netkit.net.groups import listeners_for
from netkit.net.poller import Poller
from netkit.net.system.adapters import kind_of
from netkit.net.system.interfaces import Interface, usable_interfaces
from netkit.net.system.ports import claim
from netkit.net.udp import Datagram, UdpSocket
from netkit.tools.doctor.destinations import GROUP, PEER, Destinations
from netkit.tools.doctor.machine import find_route, read_machine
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

    def __init__(self, destinations: Destinations, *, or_any_port: bool = False) -> None:
        super().__init__()
        self.destinations = destinations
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
        self._groups: list[UdpSocket] = []
        self._game_ports: dict[UdpSocket, Endpoint] = {}
        self.callback(self._close_game_sockets)
        self.refresh()

    @property
    def listens_on(self) -> list[Endpoint]:
        own = [self.destinations.own_unicast]
        if self._control.local.port == self.destinations.own_port:
            own += self.destinations.own_groups
        return [*own, *dict.fromkeys([*self._game_ports.values(), *self._game_groups])]

    @property
    def networks(self) -> list[Interface]:
        return [each for each in self.interfaces if not each.is_loopback]

    def refresh(self) -> None:
        """Look at the machine again, and join the games' groups as a game started now would."""
        self.refreshed_at = time.monotonic()
        self._close_game_sockets()
        self.refusals.clear()
        self.interfaces = usable_interfaces()
        self.machine = read_machine(self.destinations, self.interfaces)
        # Linux lets a socket join twenty times, so containers' bridges come last.
        for interface in sorted(self.networks, key=lambda each: kind_of(each) == "Docker"):
            with suppress(OSError):  # also when it has joined already
                self._control.join(GROUP, interface)
        self._game_groups = [group for group in self.destinations.groups if self._listen(group)]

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
        with suppress(OSError):  # too large, or unroutable: silence says as much
            self._control.send(probe.encode(size), to)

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
        ready = poller.wait([self._control, *self._groups, *self._game_ports], until)
        # All is read first, as what is done about one datagram may close a socket.
        for datagram in [each for sock in ready for each in sock.receive()]:
            if probe := parse(datagram.payload):
                yield probe, datagram

    def _listen(self, group: Endpoint) -> bool:
        """Join a group as a game would, and return whether that worked."""
        chosen = self.interfaces[:1]
        if group.host != BROADCAST:
            name = find_route(group.host, self.interfaces).interface
            chosen = [each for each in self.interfaces if each.name == name]
        try:
            self._groups += listeners_for(group, chosen)
        except CannotRunError:
            return False
        return True

    def _close_game_sockets(self) -> None:
        self.release_game_ports()
        while self._groups:
            self._groups.pop().close()
