"""One doctor's sockets."""

import errno
from collections.abc import Iterator
from contextlib import ExitStack, suppress

from netkit.errors import CannotRunError
from netkit.message import BROADCAST, Endpoint
from netkit.net.groups import listeners_for
from netkit.net.poller import Poller
from netkit.net.system.adapters import kind_of
from netkit.net.system.interfaces import Interface
from netkit.net.system.ports import claim
from netkit.net.udp import Datagram, UdpSocket
from netkit.tools.doctor.lanes import GROUP, PEER, Lanes
from netkit.tools.doctor.machine import find_route, survey, usable_interfaces
from netkit.tools.doctor.probes import Flag, Probe, parse
from netkit.tools.doctor.report import Refusal

TTL = 64
_REFUSALS: dict[int | None, Refusal] = {
    errno.EPERM: "forbidden",
    errno.EACCES: "forbidden",
    errno.EHOSTUNREACH: "unreachable",
}


class Post(ExitStack):
    """Requests and answers use the `home` socket, on doctor's own port. Probes leave from another,
    so that a firewall which admits replies does not take them for replies.
    """

    def __init__(self, lanes: Lanes, home: UdpSocket) -> None:
        super().__init__()
        self.lanes = lanes
        self.refusals: dict[str, Refusal] = {}
        self._home = self.enter_context(home)
        self._home.report_arrival()
        self._sender = self.enter_context(UdpSocket())
        self._sender.allow_broadcast()
        self._steered = self.enter_context(UdpSocket())
        self._groups: dict[UdpSocket, Endpoint] = {}
        self._borrowed: dict[UdpSocket, Endpoint] = {}
        self.callback(self._let_go)
        self.refresh()

    @property
    def hears(self) -> list[Endpoint]:
        has_own_port = self._home.local.port == self.lanes.own_port
        own = [self.lanes.own_unicast, *(self.lanes.own_groups if has_own_port else ())]
        return [*own, *dict.fromkeys([*self._borrowed.values(), *self._game_groups])]

    @property
    def networks(self) -> list[Interface]:
        return [each for each in self.interfaces if not each.is_loopback]

    def refresh(self) -> None:
        """Look at the machine again, and join the games' groups as a game started now would."""
        self._let_go()
        self.refusals.clear()
        self.interfaces = usable_interfaces()
        self.machine = survey(self.lanes, self.interfaces)
        # Linux lets a socket join twenty times, so containers' bridges come last.
        for interface in sorted(self.networks, key=lambda each: kind_of(each) == "Docker"):
            with suppress(OSError):  # also when it has joined already
                self._home.join(GROUP, interface)
        self._game_groups = [group for group in self.lanes.groups if self._listen(group)]

    def borrow_ports(self) -> None:
        """Listen for unicast on those of the games' ports that nobody has."""
        free = {port.number for port in self.machine.ports if port.state == "free"}
        addresses = [str(own.ip) for each in self.networks for own in each.addresses]
        for lane in self.lanes.unicasts:
            for address in addresses if lane.port in free else ():
                with suppress(CannotRunError):
                    self._borrowed[claim(Endpoint.of(address, lane.port))] = lane

    def return_ports(self) -> None:
        while self._borrowed:
            self._borrowed.popitem()[0].close()

    def tell(self, probe: Probe, to: Endpoint, size: int = 0, ttl: int = TTL) -> None:
        """From the home socket, to one host."""
        with suppress(OSError):
            self._home.limit_hops(ttl)
            self._home.forbid_fragments(Flag.WHOLE in probe.flags)
        with suppress(OSError):  # too large, or unroutable: silence says as much
            self._home.send(probe.encode(size), to)

    def shout(self, probe: Probe, size: int = 0) -> None:
        """From the home socket, to every network, for when unicast does not get through."""
        for interface in self.networks:
            for group in self.lanes.own_groups:
                with suppress(OSError):
                    self._home.send_on(interface, probe.encode(size), group)

    def send(self, probe: Probe, to: Endpoint) -> None:
        """As a game would: by the routing table."""
        try:
            self._sender.send(probe.encode(), to)
        except OSError as error:
            self.refusals[probe.lane] = _REFUSALS.get(error.errno, "other")

    def send_on(self, interface: Interface, probe: Probe, size: int = 0) -> None:
        with suppress(OSError):  # many a VPN carries no groups
            self._steered.send_on(interface, probe.encode(size), probe.lane)

    def receive(self, poller: Poller, until: float) -> Iterator[tuple[Probe, Datagram]]:
        ready = poller.wait([self._home, *self._groups, *self._borrowed], until)
        # All is read first, as what is done about one datagram may close a socket.
        for datagram in [each for sock in ready for each in sock.receive()]:
            if probe := parse(datagram.payload):
                yield probe, datagram

    def _listen(self, group: Endpoint) -> bool:
        """Whether silence will mean that a game would hear nothing either."""
        chosen = self.interfaces[:1]
        if group.host != BROADCAST:
            name = find_route(group.host, self.interfaces).interface
            chosen = [each for each in self.interfaces if each.name == name]
        try:
            for listener in listeners_for(group, chosen):
                self._groups[listener] = group
        except CannotRunError:
            return False
        return True

    def _let_go(self) -> None:
        self.return_ports()
        while self._groups:
            self._groups.popitem()[0].close()


def home_socket(port: int, *, or_any: bool = False) -> UdpSocket:
    try:
        return claim(Endpoint.of(PEER, port))
    except CannotRunError as error:
        if or_any:
            return UdpSocket.bound(Endpoint.of(PEER, 0))
        raise CannotRunError(f"{error} with --port, on both machines") from None
