"""A node whose commands a KCP or ENet link carries out, on a UDP socket."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

from netkit.core.commands import Close
from netkit.core.node import NEVER, Action, Call, Event, Node
from netkit.message import NOWHERE, Endpoint, Packet
from netkit.net.clock import clock
from netkit.net.failures import CLOSED, ServerError, UnreachableError
from netkit.net.poller import Readable
from netkit.net.transports import Address, Report, Traffic, Transport, load_class
from netkit.net.udp import UdpSocket
from netkit.wire.arq.link import ArqLink


class ArqTransport(Transport):
    """Opens a socket for each connection, since a KCP server tells clients apart by port."""

    def __init__(self, node: Node, server: Endpoint) -> None:
        super().__init__(node)
        self._server = server
        self._connection: tuple[UdpSocket, ArqLink[Any]] | None = None
        self._actions: list[Action] = []
        self._calls: list[Call] = []
        self._error: ServerError | None = None
        """How the latest connection broke."""
        self._is_leaving = self._is_ending = self._owes_notice = False

    @classmethod
    def connect(
        cls, address: Address, make_node: Callable[[Endpoint], Node], loop: Callable[[], Any]
    ) -> Self:
        return cls(make_node(NOWHERE), address.endpoint)

    @property
    def sources(self) -> Sequence[Readable]:
        sock = self._connection[0] if self._connection else None
        return [each for each in (sock, sock.others) if each] if sock else []

    def advance(self, now: float) -> float:
        if self._owes_notice:  # only now, so that a failed call is seen with its own reason first
            self._owes_notice = False
            self.node.disconnected(now, str(self._error) if self._error else None)
        deadline = self.node.advance(now)
        self._actions += self.node.take_actions()
        if self._actions:  # which will change the link's deadline
            return now
        return min(deadline, self._connection[1].deadline if self._connection else NEVER)

    def read(self, ready: Sequence[Readable]) -> Iterator[Report]:
        if self._connection is None:
            return
        sock, link = self._connection
        if sock.others and sock.others in ready:
            yield from self._read_strays(sock.others, self._server)
        if sock not in ready:
            return
        try:
            for payload, source, _ in sock.receive():
                packet = Packet(None, clock(), source, self.local, payload)
                link.receive(payload, time.perf_counter())
                yield Traffic(packet, outgoing=False)
        except UnreachableError as error:
            self._error = error
        yield from self._send()

    def flush(self) -> list[Report]:
        events: list[Report] = []
        actions, self._actions = self._actions + self.node.take_actions(), []
        for action in actions:
            if isinstance(action, Call):
                self._perform(action)
            elif isinstance(action, Event):
                events.append(action)
        return events + self._send()

    def end(self) -> list[Report]:
        self._is_ending = True
        self._perform(Call(Close()))
        return self._send()

    def close(self) -> None:
        if self._connection is not None:
            self._connection[0].close()
        self._connection = None

    def _perform(self, call: Call) -> None:
        command, now = call.command, time.perf_counter()
        self._calls.append(call)
        self._is_leaving |= isinstance(command, Close)
        if self._connection is not None and not command.opens_connection:
            self._connection[1].perform(call, now)
        elif self._connection is not None:
            call.is_done = True
        elif command.opens_connection:
            self._error, self._is_leaving = None, False
            try:
                sock = UdpSocket.connected(self._server).hear_others()
            except UnreachableError as error:
                self._error = error
                return
            self._connection = sock, load_class(command.client_class)(command, call, now)
            self.local = sock.local

    def _send(self) -> list[Report]:
        """Send what is due, and settle the calls if the connection has ended."""
        sent: list[Report] = []
        if self._connection is not None:
            sock, link = self._connection
            try:
                for payload in () if self._error else link.take_datagrams(time.perf_counter()):
                    packet = Packet(None, clock(), self.local, self._server, payload)
                    sock.send(payload, self._server)
                    sent.append(Traffic(packet, outgoing=True))
            except OSError as error:
                self._error = UnreachableError(self._server, error)
            if link.fault is not None:
                self._error = ServerError(self._server, link.fault)
            if link.is_closed or self._error:
                self._owes_notice = not self._is_leaving
                self.close()
        if self._connection is None:
            self._fail_calls()
            self.is_open = not self._is_ending
        self._calls = [call for call in self._calls if not call.is_done]
        return sent

    def _fail_calls(self) -> None:
        for call in self._calls:
            if not (call.is_done or isinstance(call.command, Close)):
                call.error = self._error or ServerError(self._server, CLOSED)
            call.is_done = True
