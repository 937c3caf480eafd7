"""Relaying datagrams. Each client has its own socket to the server, which so tells them apart."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from netkit.message import Endpoint
from netkit.net.failures import UnreachableError, explain, wrong_source
from netkit.net.poller import Readable
from netkit.net.system.interfaces import is_own
from netkit.net.udp import UdpSocket
from netkit.tools.proxy.delay_line import DelayLine
from netkit.tools.proxy.inspector import Flow, Inspector
from netkit.tools.proxy.relay import MAX_CLIENTS, Relay

_ROOM_FOR_STRANGERS = MAX_CLIENTS // 4


@dataclass(eq=False, slots=True)
class _Client:
    upstream: UdpSocket
    up: Flow
    down: Flow
    last_heard: float = 0.0
    was_answered: bool = False
    is_stranger: bool = True
    """Until it goes on after an answer, which junk from a forged address does not."""


class UdpRelay(Relay):
    def __init__(self, front: UdpSocket, server: Endpoint, tap: Inspector) -> None:
        self.local = front.local
        self._front, self._server, self._tap = front, server, tap
        self._is_everywhere = self.local.host in ("0.0.0.0", "::")
        self._others: set[UdpSocket] = set()
        self._has_heard_others = False
        self._clients: dict[Endpoint, _Client] = {}
        self._by_upstream: dict[Readable, _Client] = {}
        self._line: DelayLine[tuple[_Client, Flow]] = DelayLine()

    def readers(self) -> Sequence[Readable]:
        return [self._front, *self._by_upstream, *self._others]

    def handle(self, ready: Sequence[Readable]) -> float:
        for sock in ready:
            if sock is self._front:
                self._hear_clients()
            elif client := self._by_upstream.get(sock):
                self._hear_server(client)
            elif isinstance(sock, UdpSocket) and sock in self._others:
                self._hear_others(sock)
        self._send_due(time.monotonic())
        return self._line.deadline

    def close(self) -> None:
        for client in self._clients.values():
            client.upstream.close()

    def _hear_clients(self) -> None:
        for payload, source, _ in self._front.receive():
            if client := self._clients.get(source) or self._admit(source):
                client.last_heard = time.monotonic()
                client.is_stranger = not client.was_answered
                self._pass(client, client.up, payload)

    def _hear_server(self, client: _Client) -> None:
        try:
            for payload, _, _ in client.upstream.receive():
                client.was_answered = True
                self._pass(client, client.down, payload)
        except UnreachableError as error:
            self._tap.warn(str(error))

    def _hear_others(self, sock: UdpSocket) -> None:
        for _, source, _ in sock.receive():
            if not self._has_heard_others:
                self._has_heard_others = True
                self._tap.warn(
                    f"{wrong_source(source, self._server)}; such datagrams are not relayed"
                )

    def _pass(self, client: _Client, lane: Flow, payload: bytes) -> None:
        now = time.monotonic()
        fate = self._tap.inspect(lane, payload, can_wait=not self._line.is_full)
        for copy in fate.applied_to(payload):
            self._line.add((client, lane), copy, now + fate.delay, gives_way=fate.reordered)
        self._send_due(now)

    def _send_due(self, now: float) -> None:
        for (client, lane), payload in self._line.take_due(now):
            if client.upstream not in self._by_upstream:
                lane.tally.unsent += 1  # its client has made way for another
                continue
            sock = client.upstream if lane is client.up else self._front
            try:
                sock.send(payload, lane.dst)
            except OSError as error:
                whom = "a client" if sock is self._front else self._server
                self._tap.note_unsent(lane, f"{whom}: {explain(error)}")

    def _admit(self, source: Endpoint) -> _Client | None:
        if self._would_loop(source):
            return None
        if len(self._clients) == MAX_CLIENTS:
            self._make_room()
        try:
            upstream = UdpSocket.connected(self._server).hear_others()
        except (UnreachableError, OSError) as error:
            cause = error.cause if isinstance(error, UnreachableError) else error
            self._tap.warn(f"cannot take a client: {explain(cause)}")
            return None
        lanes = self._tap.admit(source, upstream.local, self._server, is_tcp=False)
        self._clients[source] = self._by_upstream[upstream] = client = _Client(upstream, *lanes)
        self._others.update([upstream.others] if upstream.others else [])
        return client

    def _would_loop(self, source: Endpoint) -> bool:
        """On a discovery port, the proxy hears the server's broadcasts, and its own."""
        return source in (self._server, self.local) or (
            self._is_everywhere and source.port == self.local.port and is_own(source)
        )

    def _make_room(self) -> None:
        """A flood of strangers pushes out its own kind, and not those who are playing."""
        everyone = list(self._clients.values())
        strangers = [client for client in everyone if client.is_stranger]
        quietest = min(
            strangers if len(strangers) >= _ROOM_FOR_STRANGERS else everyone,
            key=lambda client: client.last_heard,
        )
        del self._clients[quietest.up.src], self._by_upstream[quietest.upstream]
        self._others -= {quietest.upstream.others}
        quietest.upstream.close()
        self._tap.warn(f"over the limit of {MAX_CLIENTS} clients, so the quietest are forgotten")
