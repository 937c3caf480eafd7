"""A client of a multicast group."""

import socket
from collections.abc import Callable, Iterator
from typing import Any, Self

from netkit.core.node import Node, Send
from netkit.errors import CannotRunError
from netkit.message import Endpoint, Packet
from netkit.net.clock import clock
from netkit.net.failures import UnreachableError
from netkit.net.groups import GroupListener, listeners_for
from netkit.net.system.interfaces import Interface, lan_interfaces, route_to
from netkit.net.transports import Address, Report, Traffic
from netkit.net.transports.sockets import SocketTransport
from netkit.net.udp import UdpSocket

DEFAULT_TTL = 1
"""No router passes such a datagram on."""


class MulticastTransport(SocketTransport):
    """Sends to the group on one interface, and takes replies from any address."""

    socket: UdpSocket

    def __init__(self, address: Address, make_node: Callable[[Endpoint], Node]) -> None:
        self._group, (name, ttl) = address.endpoint, address.multicast
        self._usable = lan_interfaces([name] if name else ())
        name = name or route_to(self._group.host, self._usable)
        self._outward = next((each for each in self._usable if each.name == name), None)
        sock = UdpSocket.bound(Endpoint.of((self._outward or self._usable[0]).address, 0))
        try:
            ttl = DEFAULT_TTL if ttl is None else ttl
            sock.raw.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_TTL, ttl)
            super().__init__(make_node(sock.local), sock)
        except BaseException:
            sock.close()
            raise

    @classmethod
    def connect(
        cls, address: Address, make_node: Callable[[Endpoint], Node], loop: Callable[[], Any]
    ) -> Self:
        return cls(address, make_node)

    def join(self) -> None:
        """Hear what others send to the group, on the interface that was named or else on all."""
        self._listeners += listeners_for(self._group, self._usable)

    def _overhear(self, listener: GroupListener) -> Iterator[Report]:
        for payload, source, _ in listener.receive_here():
            if source != self.local:
                yield Traffic(Packet(None, clock(), source, self._group, payload), outgoing=False)

    def _send(self, send: Send, interface: Interface | None) -> list[Report]:
        if self._outward is None:
            raise CannotRunError(f"no route to {self._group.host}; add one, or give --interface")
        packet = Packet(None, clock(), self.local, send.to, send.payload)
        try:
            self.socket.send_on(self._outward, send.payload, send.to)
        except OSError as error:
            raise UnreachableError(send.to, error) from None
        return [Traffic(packet, outgoing=True)]
