"""A node on a UDP socket or a TCP connection, which may have TLS."""

import errno
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, Self

from netkit.core.commands import Write
from netkit.core.node import Call, Event, Node, Send
from netkit.errors import NegativeAnswerError
from netkit.message import Endpoint, Packet, Stream
from netkit.net.clock import clock
from netkit.net.failures import UnreachableError, explain
from netkit.net.groups import GroupListener, listeners_for
from netkit.net.poller import Readable
from netkit.net.system.interfaces import Interface, interfaces_bound_by
from netkit.net.tcp import TcpSocket
from netkit.net.transports import Address, Report, Traffic, Transport
from netkit.net.udp import UdpSocket


def stream_socket(address: Address) -> TcpSocket:
    """A socket that has begun to connect, with TLS if the address has it."""
    if not address.is_tls:
        return TcpSocket(address.endpoint, is_hurried=address.is_hurried)
    from netkit.net.transports.tls import TlsSocket

    return TlsSocket(address)


class SocketTransport(Transport):
    def __init__(self, node: Node, socket: UdpSocket | TcpSocket) -> None:
        super().__init__(node)
        self.socket, self.local = socket, socket.local
        self.moved_groups: dict[Endpoint, Endpoint] = {}
        """For a protocol's own group, the one to send to and to hear instead."""
        self._listeners: list[GroupListener] = []
        self._reports_groups = self._has_finished_sending = False
        self._warnings: set[str] = set()
        self._tcp = socket if isinstance(socket, TcpSocket) else None
        self._outbound = Stream(from_client=True) if self._tcp else None
        self._inbound = Stream(from_client=False) if self._tcp else None

    @classmethod
    def connect(
        cls, address: Address, make_node: Callable[[Endpoint], Node], loop: Callable[[], Any]
    ) -> Self:
        sock: UdpSocket | TcpSocket
        if address.transport == "tcp":
            sock = stream_socket(address).wait_until_ready()
        elif address.hears_anyone:
            sock = UdpSocket.facing(address.endpoint)
        else:
            sock = UdpSocket.connected(address.endpoint).hear_others()
        try:
            return cls(make_node(sock.local), sock)
        except BaseException:
            sock.close()
            raise

    @classmethod
    def listen(cls, address: Address, node: Node, loop: Callable[[], Any]) -> Self:
        return cls(node, UdpSocket.bound(address.endpoint, beside_listeners=address.shares_port))

    @cached_property
    def interfaces(self) -> Sequence[Interface]:
        """Where it sends to groups, and listens to them."""
        return interfaces_bound_by(self.local.host)

    def join_groups(self, groups: Sequence[Endpoint], *, reports: bool = False) -> None:
        """Hear these groups. With `reports`, what any interface hears comes out as Traffic."""
        self._reports_groups = reports
        for group in dict.fromkeys(self.moved_groups.get(each, each) for each in groups):
            self._listeners += listeners_for(group, self.interfaces)

    @property
    def sources(self) -> list[Readable]:
        others = [self.socket.others] if self.socket.others else []
        return [self.socket, *others, *self._listeners] if self.is_open else []

    @property
    def was_reset(self) -> bool:
        return self._tcp is not None and self._tcp.was_reset

    @property
    def _has_unread(self) -> bool:
        return self._tcp is not None and self.is_open and self._tcp.has_unread

    def advance(self, now: float) -> float:
        deadline = self.node.advance(now)
        return now if self._has_unread else deadline

    def read(self, ready: Sequence[Readable]) -> Iterator[Report]:
        if self.socket in ready or self._has_unread:
            for payload, source, _ in self.socket.receive():
                packet = Packet(None, clock(), source, self.local, payload, stream=self._inbound)
                self.node.receive(payload, source, time.perf_counter())
                yield Traffic(packet, outgoing=False)
                yield from self.flush()
            if self._tcp and self._tcp.is_closed:
                self.node.disconnected(time.perf_counter())
                yield from self.end()
                if self._tcp.failure is not None:
                    raise UnreachableError(self._tcp.peer, self._tcp.failure)
        if self.socket.others and self.socket.peer and self.socket.others in ready:
            yield from self._read_strays(self.socket.others, self.socket.peer)
        for listener in self._listeners:
            if listener in ready:
                yield from self._overhear(listener)

    def flush(self) -> list[Report]:
        done: list[Report] = []
        for action in self.node.take_actions():
            if isinstance(action, Event):
                done.append(action)
            elif isinstance(action, Call):
                done += self._carry_out(action)
            else:
                done += self._deliver(action)
        return done

    def end(self) -> list[Report]:
        """Hang up. A stream gets its last packet, so that half a message is not lost."""
        was_open, self.is_open = self.is_open, False
        if not (was_open and self._tcp and self._inbound):
            return []
        self._inbound.is_cut = not self._tcp.is_closed
        own_end = self._finish_sending() if self._inbound.is_cut else []
        last = Packet(
            None, clock(), self._tcp.peer, self.local, b"", stream=self._inbound, ends_stream=True
        )
        return [*own_end, Traffic(last, outgoing=False), *self._finish_sending()]

    def close(self) -> None:
        for each in (self.socket, *self._listeners):
            each.close()

    def _carry_out(self, call: Call) -> list[Report]:
        """A socket's only commands are Write and Close."""
        call.is_done = True
        if isinstance(call.command, Write):
            return self._deliver(Send(call.command.payload, call.command.to))
        return self._finish_sending()

    def _finish_sending(self) -> list[Report]:
        if self._tcp is None or self._has_finished_sending:
            return []
        self._has_finished_sending = True
        self._tcp.finish_sending()
        last = Packet(
            None, clock(), self.local, self._tcp.peer, b"", stream=self._outbound, ends_stream=True
        )
        return [Traffic(last, outgoing=True)]

    def _deliver(self, send: Send) -> list[Report]:
        if self.socket.peer is None and send.to.is_group:
            send = Send(send.payload, self.moved_groups.get(send.to, send.to))
            return [report for each in self.interfaces for report in self._send(send, each)]
        return self._send(send, None)

    def _overhear(self, listener: GroupListener) -> Iterator[Report]:
        heard = listener.receive() if self._reports_groups else listener.receive_here()
        for payload, source, _ in heard:
            if self._reports_groups:
                yield Traffic(
                    Packet(None, clock(), source, listener.group, payload), outgoing=False
                )
            self.node.overhear(payload, source, time.perf_counter())
            yield from self.flush()

    def _send(self, send: Send, interface: Interface | None) -> list[Report]:
        packet = Packet(None, clock(), self.local, send.to, send.payload, stream=self._outbound)
        try:
            if interface is not None and isinstance(self.socket, UdpSocket):
                self.socket.send_on(interface, send.payload, send.to)
            else:
                self.socket.send(send.payload, send.to)
        except OSError as error:
            if self._tcp and error.errno == errno.ETIMEDOUT:  # the peer's buffer stayed full
                raise NegativeAnswerError(
                    "the server accepted the connection but has stopped reading from it;"
                    " it may be hung, or too busy for this pace"
                ) from None
            if self.socket.peer is not None:
                raise UnreachableError(send.to, error) from None
            # A server outlives one bad peer or interface, and says so once.
            where = f"on {interface.name}" if interface else "to a peer"
            text = f"cannot send {where}: {explain(error)}"
            is_new = text not in self._warnings
            self._warnings.add(text)
            return [Event("warning", text, {"to": send.to})] if is_new else []
        return [Traffic(packet, True, interface.name if interface else None)]
