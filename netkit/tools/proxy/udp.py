"""Relaying datagrams. Each client has its own socket to the server, which so tells them apart."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from netkit.core.node import NEVER
from netkit.message import Endpoint
from netkit.net.failures import UnreachableError, explain, wrong_source
from netkit.net.poller import Readable
from netkit.net.system.interfaces import is_own
from netkit.net.udp import UdpSocket
from netkit.tools.proxy.delay_line import DelayLine
from netkit.tools.proxy.inspector import MAX_CLIENTS, Flow, Inspector

_ROOM_FOR_UNCONFIRMED = MAX_CLIENTS // 4


@dataclass(eq=False, slots=True)
class _UdpClient:
    upstream: UdpSocket
    up: Flow
    down: Flow
    last_heard: float = 0.0
    was_answered: bool = False
    is_unconfirmed: bool = True
    """True until it sends again after an answer, which a forged address does not."""


class UdpRelay:
    def __init__(self, listen_socket: UdpSocket, server: Endpoint, inspector: Inspector) -> None:
        self.local = listen_socket.local
        self._listen_socket, self._server, self._inspector = listen_socket, server, inspector
        self._is_everywhere = self.local.host in ("0.0.0.0", "::")
        self._has_heard_others = False
        self._clients: dict[Endpoint, _UdpClient] = {}
        self._handlers: dict[Readable, Callable[[], None]] = {listen_socket: self._read_clients}
        self._delay_line: DelayLine[tuple[_UdpClient, Flow]] = DelayLine()

    def readers(self) -> Sequence[Readable]:
        return list(self._handlers)

    def writers(self) -> Sequence[Readable]:
        return ()

    def handle(self, ready: Sequence[Readable]) -> float:
        """Read what has come, send what is due, and return when more will be."""
        for sock in ready:
            if read := self._handlers.get(sock):
                read()
        self._send_due(time.perf_counter())
        return self._delay_line.deadline

    def close(self) -> None:
        for (_, flow), _ in self._delay_line.take_due(NEVER):
            flow.counts.unsent += 1
        for client in self._clients.values():
            client.upstream.close()

    def _read_clients(self) -> None:
        for payload, source, _ in self._listen_socket.receive():
            if client := self._clients.get(source) or self._add_client(source):
                client.last_heard = time.perf_counter()
                client.is_unconfirmed = not client.was_answered
                self._forward(client, client.up, payload)

    def _read_server(self, client: _UdpClient) -> None:
        try:
            for payload, _, _ in client.upstream.receive():
                client.was_answered = True
                self._forward(client, client.down, payload)
        except UnreachableError as error:
            self._inspector.warn(str(error))

    def _read_others(self, sock: UdpSocket) -> None:
        for _, source, _ in sock.receive():
            if not self._has_heard_others:
                self._has_heard_others = True
                self._inspector.warn(
                    f"{wrong_source(source, self._server)}; such datagrams are not relayed"
                )

    def _forward(self, client: _UdpClient, flow: Flow, payload: bytes) -> None:
        now = time.perf_counter()
        effect = self._inspector.inspect(flow, payload, can_wait=not self._delay_line.is_full)
        for copy in effect.applied_to(payload):
            self._delay_line.add((client, flow), copy, now + effect.delay, reorder=effect.reordered)
        self._send_due(now)

    def _send_due(self, now: float) -> None:
        for (client, flow), payload in self._delay_line.take_due(now):
            if client.upstream not in self._handlers:
                flow.counts.unsent += 1  # its client has made way for another
                continue
            sock = client.upstream if flow is client.up else self._listen_socket
            try:
                sock.send(payload, flow.dst)
            except OSError as error:
                whom = "a client" if sock is self._listen_socket else self._server
                self._inspector.note_unsent(flow, f"{whom}: {explain(error)}")

    def _add_client(self, source: Endpoint) -> _UdpClient | None:
        if self._would_loop(source):
            return None
        if len(self._clients) == MAX_CLIENTS:
            self._make_room()
        try:
            upstream = UdpSocket.connected(self._server).hear_others()
        except (UnreachableError, OSError) as error:
            cause = error.cause if isinstance(error, UnreachableError) else error
            self._inspector.warn(f"cannot take a client: {explain(cause)}")
            return None
        flows = self._inspector.add_client(source, upstream.local, self._server, is_tcp=False)
        self._clients[source] = client = _UdpClient(upstream, *flows)
        self._handlers[upstream] = partial(self._read_server, client)
        if upstream.others:
            self._handlers[upstream.others] = partial(self._read_others, upstream.others)
        return client

    def _would_loop(self, source: Endpoint) -> bool:
        """On a discovery port, the proxy hears the server's broadcasts, and its own."""
        return source in (self._server, self.local) or (
            self._is_everywhere and source.port == self.local.port and is_own(source)
        )

    def _make_room(self) -> None:
        """Forget a client. A flood of unconfirmed ones must not evict those who are playing."""
        everyone = list(self._clients.values())
        unconfirmed = [client for client in everyone if client.is_unconfirmed]
        quietest = min(
            unconfirmed if len(unconfirmed) >= _ROOM_FOR_UNCONFIRMED else everyone,
            key=lambda client: client.last_heard,
        )
        del self._clients[quietest.up.src], self._handlers[quietest.upstream]
        if quietest.upstream.others:
            del self._handlers[quietest.upstream.others]
        quietest.upstream.close()
        self._inspector.warn(
            f"over the limit of {MAX_CLIENTS} clients, so the quietest are forgotten"
        )
