"""Standing up a server, real or fake."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack

from netkit.core.node import Event, Node
from netkit.engine.runner import drive
from netkit.engine.target import url
from netkit.errors import CannotRunError
from netkit.message import Endpoint, Message
from netkit.net.poller import Poller
from netkit.net.system.interfaces import Interface, interfaces_bound_by, reachable_address
from netkit.net.transports.sockets import Station, Traffic
from netkit.net.udp import UdpSocket
from netkit.protocol import Peer, Protocol


class Host(ExitStack):
    """A node on a bound socket, announcing on `interfaces` and hearing queries there."""

    def __init__(
        self,
        protocol: Protocol,
        node: Node,
        local: Endpoint,
        interfaces: Sequence[Interface] | None,
        *,
        listens: bool = False,
    ) -> None:
        super().__init__()
        self._protocol = protocol
        sock = self.enter_context(
            UdpSocket.bound(local, beside_listeners=_is_discovery_port(protocol, local))
        )
        self.interfaces = interfaces_bound_by(local.host) if interfaces is None else interfaces
        self.local = sock.local
        self.warnings: list[str] = []
        self._stations = [Station(node, sock, self.interfaces)]
        if protocol.discovery is not None and (listens or protocol.discovery.query is not None):
            try:
                self._stations[0].listen(protocol.discovery.addresses, self)
            except CannotRunError as error:
                self.warnings.append(f"nothing sent to the group will be heard: {error}")

    @property
    def failure(self) -> str | None:
        return self._stations[0].node.failure

    @property
    def target(self) -> str:
        return url(self._protocol, self._public_endpoint())

    def _public_endpoint(self) -> Endpoint:
        return Endpoint.of(reachable_address(self.local.host), self.local.port)

    def add_bot(self, make_bot: Callable[[Peer], Node]) -> None:
        server = self._public_endpoint()  # so that the address listed for the bot is real too
        sock = self.enter_context(UdpSocket.facing(server))
        self._stations.append(Station(make_bot(Peer(server, sock.local)), sock))

    def traffic(self, duration: float, poller: Poller) -> Iterator[Traffic | Event]:
        return drive(self._stations, poller, duration=duration)

    def run(
        self, duration: float, poller: Poller, *, with_messages: bool
    ) -> Iterator[Event | Message]:
        decoder = self._protocol.decoder()
        for item in self.traffic(duration, poller):
            if not isinstance(item, Traffic):
                yield item
            elif with_messages:
                yield from decoder.decode(item.packet)


def serve(protocol: Protocol, settings: object, local: Endpoint) -> Host:
    service = protocol.service(settings)
    host = Host(protocol, service.server, local, None)
    for make_bot in service.bots:
        host.add_bot(make_bot)
    return host


def join(protocol: Protocol, settings: object, local: Endpoint, server: Endpoint | None) -> Host:
    return Host(protocol, protocol.guest(settings, server), local, None, listens=server is None)


def _is_discovery_port(protocol: Protocol, local: Endpoint) -> bool:
    groups = protocol.discovery.addresses if protocol.discovery else ()
    return any(group.port == local.port for group in groups)
