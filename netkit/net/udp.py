"""UDP sockets."""

import socket
import struct
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple, Self

from netkit.message import BROADCAST, Endpoint
from netkit.net.addresses import endpoint_of, socket_address
from netkit.net.failures import UnreachableError, bind_failure, portable
from netkit.net.system.interfaces import Interface

_READ_SIZE = 2**16
_READS_PER_TURN = 256  # so that a flood cannot starve the timers
_RECEIVE_BUFFER = 4 * 2**20
_IP_PKTINFO = {"linux": 8, "darwin": 26}.get(sys.platform)
# The option that asks for a datagram's TTL, then the message that gives it.
_RECEIVE_TTL, _TTL = (24, 24) if sys.platform == "darwin" else (12, 2)
# The option, then its values for off and on.
_DONT_FRAGMENT = {"linux": (10, 0, 2), "darwin": (28, 0, 1), "win32": (14, 0, 1)}


class Datagram(NamedTuple):
    payload: bytes
    source: Endpoint
    interface: str | None = None
    """The interface it came by, on sockets that `report_arrival` and systems that say."""


class UdpSocket:
    def __init__(self, *, ipv6: bool = False) -> None:
        self.raw = socket.socket(socket.AF_INET6 if ipv6 else socket.AF_INET, socket.SOCK_DGRAM)
        with suppress(OSError):  # macOS refuses a size that Linux would just cap
            self.raw.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BUFFER)
        if sys.platform == "darwin":  # where the default, 9,216 bytes, limits a datagram's size
            self.raw.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2 * _READ_SIZE)
        self.raw.setblocking(False)
        self.peer: Endpoint | None = None
        self.others: UdpSocket | None = None
        """After `hear_others`: what is sent to this port by anyone but the peer."""
        self.latest_ttl: int | None = None
        """After `report_arrival`: the TTL of the datagram just received, on systems that say."""
        self._reports_arrival = False

    @classmethod
    def bound(cls, local: Endpoint, *, beside_listeners: bool = False) -> Self:
        """With `beside_listeners`, the port is shared with those who only hear broadcasts on it."""
        sock = cls(ipv6=local.is_ipv6)
        # On Windows a listener has 0.0.0.0 too, and either socket might get a player's datagram.
        if beside_listeners and local.host == "0.0.0.0" and sys.platform != "win32":
            # Sharing would hide another server on the port. A listener never holds this address.
            cls.bound(Endpoint.of("127.0.0.1", local.port)).close()
            sock.share_port()
        if local.is_ipv6:
            sock.raw.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
        sock.bind(local)
        return sock

    @classmethod
    def address_facing(cls, peer: Endpoint) -> str:
        """This machine's address on the way to `peer`."""
        with cls.connected(peer) as probe:
            return probe.local.host

    @classmethod
    def facing(cls, peer: Endpoint) -> Self:
        """Open an unconnected socket on this machine's address on the way to `peer`."""
        return cls.bound(Endpoint.of(cls.address_facing(peer), 0))

    @classmethod
    def connected(cls, peer: Endpoint) -> Self:
        """A socket that hears only `peer`, and learns at once if that port is closed."""
        sock = cls(ipv6=peer.is_ipv6)
        try:
            sock.raw.connect(socket_address(peer))
        except OSError as error:
            sock.raw.close()
            raise UnreachableError(peer, error) from None
        sock.peer = peer
        return sock

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.raw.close()
        if self.others is not None:
            self.others.close()

    def hear_others(self) -> Self:
        """Open `others`, a second socket on this connected one's port.

        A server may answer from another port or address, which a connected socket never hears.
        """
        if sys.platform != "win32":  # where either socket might get the peer's datagrams
            self.others = UdpSocket(ipv6=self.local.is_ipv6)
            # Linux would spread datagrams over the two with SO_REUSEPORT, which BSD needs.
            option = socket.SO_REUSEADDR if sys.platform == "linux" else socket.SO_REUSEPORT
            for each in (self, self.others):
                each.raw.setsockopt(socket.SOL_SOCKET, option, 1)
            self.others.bind(self.local)
        return self

    def fileno(self) -> int:
        return self.raw.fileno()

    @property
    def local(self) -> Endpoint:
        return endpoint_of(self.raw.getsockname())

    def bind(self, local: Endpoint) -> None:
        try:
            self.raw.bind(socket_address(local))
        except OSError as error:
            self.raw.close()
            raise bind_failure(local, error) from None

    def share_port(self) -> None:
        self.raw.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if sys.platform != "win32":  # BSD and macOS need both
            self.raw.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)

    def join(self, group: str, interface: Interface) -> None:
        """Join a multicast group on one interface. Raises OSError."""
        membership = socket.inet_aton(group) + socket.inet_aton(interface.address)
        self.raw.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, membership)

    def allow_broadcast(self) -> None:
        self.raw.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)

    def limit_hops(self, ttl: int) -> None:
        self.raw.setsockopt(socket.IPPROTO_IP, socket.IP_TTL, ttl)

    def forbid_fragments(self, is_forbidden: bool) -> None:
        """Raises OSError where the system cannot, as on macOS before 11."""
        option, off, on = _DONT_FRAGMENT.get(sys.platform, _DONT_FRAGMENT["darwin"])
        self.raw.setsockopt(socket.IPPROTO_IP, option, on if is_forbidden else off)

    def report_arrival(self) -> None:
        if _IP_PKTINFO is not None and self.raw.family == socket.AF_INET:
            self.raw.setsockopt(socket.IPPROTO_IP, _IP_PKTINFO, 1)
            self.raw.setsockopt(socket.IPPROTO_IP, _RECEIVE_TTL, 1)
            self._reports_arrival = True

    def send(self, payload: bytes, to: Endpoint) -> None:
        """Send, waiting a moment for room if the queue is full. Raises OSError."""
        try:
            self._send(payload, to)
        except BlockingIOError:
            self.raw.settimeout(1)
            try:
                self._send(payload, to)
            finally:
                self.raw.setblocking(False)

    def _send(self, payload: bytes, to: Endpoint) -> None:
        try:
            if self.peer is None:
                self.raw.sendto(payload, socket_address(to))
            else:
                self.raw.send(payload)
        except OSError as error:
            raise portable(error, is_udp=True) from None

    def send_on(self, interface: Interface, payload: bytes, group: Endpoint) -> None:
        """Multicast or broadcast on one interface, whatever the routing table would choose."""
        own = socket.inet_aton(interface.address)
        if group.host != BROADCAST:
            self.raw.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, own)
            self.send(payload, group)
            return
        self.allow_broadcast()
        to = Endpoint.of(interface.broadcast_addresses[0], group.port)
        # With no subnet to steer it by, the interface is named. Windows has no sendmsg for that.
        if sys.platform != "win32" and to.host == BROADCAST and _IP_PKTINFO is not None:
            route = struct.pack("I4s4x", socket.if_nametoindex(interface.name), own)
            self.raw.sendmsg(
                [payload], [(socket.IPPROTO_IP, _IP_PKTINFO, route)], 0, socket_address(to)
            )
        else:
            self.send(payload, to)

    def receive(self) -> Iterator[Datagram]:
        """Yield what is waiting. A connected socket raises UnreachableError for an ICMP error."""
        for _ in range(_READS_PER_TURN):
            try:
                yield self._receive_one()
            except BlockingIOError:
                return
            except OSError as error:
                if self.peer is not None:
                    raise UnreachableError(self.peer, portable(error, is_udp=True)) from None
                # Windows reports here that some earlier peer has gone. The socket is still good.

    def _receive_one(self) -> Datagram:
        if sys.platform == "win32" or not self._reports_arrival:
            payload, address = self.raw.recvfrom(_READ_SIZE)
            return Datagram(payload, self.peer or endpoint_of(address))
        payload, ancillary, _, address = self.raw.recvmsg(_READ_SIZE, 128)
        control: dict[int | None, bytes] = {kind: data for _, kind, data in ancillary}
        self.latest_ttl = int.from_bytes(control[_TTL], sys.byteorder) if _TTL in control else None
        (index,) = struct.unpack_from("I", control[_IP_PKTINFO])
        name = socket.if_indextoname(index) if index else None
        return Datagram(payload, endpoint_of(address), name)
