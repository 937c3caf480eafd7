"""A node joined to its sockets."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from netkit.core.node import Event, Node, Send
from netkit.message import Endpoint, Packet, Stream
from netkit.net.failures import UnreachableError, explain, wrong_source
from netkit.net.groups import GroupListener, listeners_for
from netkit.net.poller import Readable
from netkit.net.system.interfaces import Interface
from netkit.net.tcp import TcpSocket
from netkit.net.udp import UdpSocket


@dataclass(slots=True)
class Traffic:
    packet: Packet
    outgoing: bool
    interface: str | None = None
    """Where a multicast or broadcast went out."""


class Station:
    """What the node sends to a group goes out on each of `interfaces`."""

    def __init__(
        self, node: Node, socket: UdpSocket | TcpSocket, interfaces: Sequence[Interface] = ()
    ) -> None:
        self.node, self.socket, self.interfaces = node, socket, interfaces
        self.local = socket.local
        self.is_open = True
        self.wrong_source: str | None = None
        """Set once a datagram has come from anyone but the peer. The node does not get those."""
        self._listeners: list[GroupListener] = []
        self._reports_groups = False
        self._failures: set[str] = set()
        is_tcp = isinstance(socket, TcpSocket)
        self._outbound = Stream(from_client=True) if is_tcp else None
        self._inbound = Stream(from_client=False) if is_tcp else None

    def listen(
        self, groups: Sequence[Endpoint], stack: ExitStack, *, reports: bool = False
    ) -> None:
        """With `reports`, all that is heard on any interface comes out as Traffic too."""
        self._reports_groups = reports
        self._listeners = [
            stack.enter_context(listener)
            for group in groups
            for listener in listeners_for(group, self.interfaces)
        ]

    @property
    def sources(self) -> list[Readable]:
        others = [self.socket.others] if self.socket.others else []
        return [self.socket, *others, *self._listeners] if self.is_open else []

    @property
    def has_backlog(self) -> bool:
        return isinstance(self.socket, TcpSocket) and bool(self.socket.backlog)

    def read(self, ready: Sequence[Readable]) -> Iterator[Traffic | Event]:
        if self.socket in ready or self.has_backlog:
            for payload, source, _ in self.socket.receive():
                packet = Packet(
                    None, time.time(), source, self.local, payload, stream=self._inbound
                )
                self.node.receive(payload, source, time.monotonic())
                yield Traffic(packet, outgoing=False)
                yield from self.flush()
            if isinstance(self.socket, TcpSocket) and self.socket.is_closed:
                self.node.disconnected(time.monotonic())
                yield from self.end()
        if self.socket.others and self.socket.peer and self.socket.others in ready:
            for payload, source, _ in self.socket.others.receive():
                yield Traffic(
                    Packet(None, time.time(), source, self.local, payload), outgoing=False
                )
                if self.wrong_source is None:
                    self.wrong_source = wrong_source(source, self.socket.peer)
                    yield Event("warning", self.wrong_source, {"src": source})
        for listener in self._listeners:
            if listener in ready:
                for payload, source, _ in (
                    listener.receive() if self._reports_groups else listener.receive_here()
                ):
                    if self._reports_groups:
                        yield Traffic(
                            Packet(None, time.time(), source, listener.group, payload),
                            outgoing=False,
                        )
                    self.node.overhear(payload, source, time.monotonic())
                    yield from self.flush()

    def end(self) -> Iterator[Traffic]:
        """Stop reading. A stream gets its last packet, so that half a message is not lost."""
        was_open, self.is_open = self.is_open, False
        if was_open and isinstance(self.socket, TcpSocket) and self._inbound:
            self._inbound.is_cut = not self.socket.is_closed
            last = Packet(
                None, time.time(), self.socket.peer, self.local, b"", stream=self._inbound
            )
            last.ends_stream = True
            yield Traffic(last, outgoing=False)

    def flush(self) -> list[Traffic | Event]:
        """Carry out the node's queued actions."""
        done: list[Traffic | Event] = []
        for action in self.node.take_actions():
            if isinstance(action, Event):
                done.append(action)
            elif self.socket.peer is None and action.to.is_group:
                for interface in self.interfaces:
                    done += self._send(action, interface)
            else:
                done += self._send(action, None)
        return done

    def _send(self, send: Send, interface: Interface | None) -> list[Traffic | Event]:
        packet = Packet(None, time.time(), self.local, send.to, send.payload, stream=self._outbound)
        try:
            if interface is not None and isinstance(self.socket, UdpSocket):
                self.socket.send_on(interface, send.payload, send.to)
            else:
                self.socket.send(send.payload, send.to)
        except OSError as error:
            if self.socket.peer is not None:
                raise UnreachableError(send.to, error) from None
            # A server outlives one bad peer or interface, and says so once.
            where = f"on {interface.name}" if interface else "to a peer"
            text = f"cannot send {where}: {explain(error)}"
            is_news = text not in self._failures
            self._failures.add(text)
            return [Event("warning", text, {"to": send.to})] if is_news else []
        return [Traffic(packet, outgoing=True, interface=interface.name if interface else None)]
