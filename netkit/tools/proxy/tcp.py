"""Relaying connections. Bytes keep their order, and a slow reader slows only its own writer."""

import time
from collections import deque
from collections.abc import Sequence
from socket import SHUT_WR, socket

from netkit.core.node import NEVER
from netkit.message import Endpoint
from netkit.net import tcp
from netkit.net.addresses import endpoint_of
from netkit.net.failures import UnreachableError, explain
from netkit.net.poller import Readable
from netkit.net.tcp import CONNECT_TIMEOUT, TcpSocket
from netkit.tools.proxy.inspector import MAX_CLIENTS, Flow, Inspector

WINDOW = 256 * 2**10
"""How much one direction of a connection holds before it stops reading."""

_OVERHEAD = 128  # so that tiny chunks count against the window too
_PAUSE_WHEN_OUT_OF_SOCKETS = 0.1


class _Forwarder:
    """One direction of a connection. An empty chunk in the queue is the end of the stream."""

    def __init__(self, source: socket, sink: socket, flow: Flow, inspector: Inspector) -> None:
        self.source, self.sink = source, sink
        self.is_blocked = self.is_done = self.was_reset = False
        self._flow, self._inspector = flow, inspector
        self._queue: deque[tuple[float, bytes]] = deque()
        self._held = 0
        self._has_ended = False

    @property
    def wants_more(self) -> bool:
        return not self._has_ended and self._held < WINDOW

    def read(self, now: float) -> None:
        try:
            chunk = self.source.recv(tcp.READ_SIZE)
        except BlockingIOError:
            return
        except OSError:
            chunk, self.was_reset = b"", True
        delay = self._inspector.inspect(self._flow, chunk).delay if chunk else 0
        self._queue.append((now + delay, chunk))
        self._held += len(chunk) + _OVERHEAD
        if not chunk:
            self.end()

    def write(self, now: float) -> float:
        """Write what is due, and return when more will be."""
        queue, self.is_blocked = self._queue, False
        try:
            while queue and queue[0][0] <= now and not self.is_blocked:
                due, chunk = queue.popleft()
                if not chunk:
                    self.is_done = True
                    if not self.was_reset:
                        self.sink.shutdown(SHUT_WR)
                elif rest := chunk[self.sink.send(chunk) :]:
                    queue.appendleft((due, rest))
                    self._held -= len(chunk) - len(rest)
                    self.is_blocked = True
                else:
                    self._held -= len(chunk) + _OVERHEAD
        except BlockingIOError:
            queue.appendleft((due, chunk))
            self.is_blocked = True
        except OSError:  # the reader has gone, though what it last sent may still be on its way
            queue.clear()
            self.is_done = True
            self.end()
        return queue[0][0] if queue and not self.is_blocked else NEVER

    def end(self, *, is_cut: bool = False) -> None:
        if not self._has_ended and self._flow.stream is not None:
            self._has_ended, self._flow.stream.is_cut = True, is_cut
            self._inspector.end(self._flow)

    def abandon(self) -> None:
        """Close the source, and count what was read and will never be written."""
        self._flow.counts.unsent += sum(1 for _, chunk in self._queue if chunk)
        self.end(is_cut=True)
        self.source.close()


class TcpRelay:
    def __init__(self, local: Endpoint, server: Endpoint, inspector: Inspector) -> None:
        self._listener = tcp.listen(local)
        self.local = endpoint_of(self._listener.getsockname())
        self._server, self._inspector = server, inspector
        self._connecting: dict[TcpSocket, tuple[socket, Endpoint, float]] = {}
        self._connections: list[tuple[_Forwarder, _Forwarder]] = []
        self._accepts_from = -NEVER

    def readers(self) -> Sequence[Readable]:
        listeners = [self._listener] if time.perf_counter() >= self._accepts_from else []
        return [*listeners, *(each.source for each in self._forwarders() if each.wants_more)]

    def writers(self) -> Sequence[Readable]:
        return [*self._connecting, *(each.sink for each in self._forwarders() if each.is_blocked)]

    def handle(self, ready: Sequence[Readable]) -> float:
        """Read what has come, send what is due, and return when more will be."""
        now, woken = time.perf_counter(), set(ready)
        deadlines = [NEVER]
        for forwarder in self._forwarders():
            if forwarder.source in woken and forwarder.wants_more:
                forwarder.read(now)
            deadlines.append(forwarder.write(now))
        for pair in [each for each in self._connections if _is_over(each)]:
            self._disconnect(pair)
        for upstream, (_, _, deadline) in list(self._connecting.items()):
            if upstream in woken or now >= deadline:
                self._finish_connecting(upstream, is_late=upstream not in woken)
        if self._listener in woken:
            self._accept(now)
        deadlines += (deadline for _, _, deadline in self._connecting.values())
        return min(*deadlines, self._accepts_from if self._accepts_from > now else NEVER)

    def close(self) -> None:
        self._listener.close()
        for upstream, (end, _, _) in self._connecting.items():
            upstream.close()
            end.close()
        for forwarder in self._forwarders():
            forwarder.abandon()

    def _forwarders(self) -> list[_Forwarder]:
        return [forwarder for pair in self._connections for forwarder in pair]

    def _accept(self, now: float) -> None:
        try:
            accepted = tcp.accept(self._listener)
        except OSError as error:
            self._accepts_from = now + _PAUSE_WHEN_OUT_OF_SOCKETS
            self._inspector.warn(f"cannot take a client: {explain(error)}")
            return
        if accepted is None:
            return
        end, client = accepted
        if len(self._connecting) + len(self._connections) >= MAX_CLIENTS:
            self._refuse(end, f"over the limit of {MAX_CLIENTS} connections, so more are refused")
            return
        try:
            self._connecting[TcpSocket(self._server)] = (end, client, now + CONNECT_TIMEOUT)
        except UnreachableError as error:
            self._refuse(end, str(error))
        except OSError as error:
            self._refuse(end, f"cannot take a client: {explain(error)}")

    def _finish_connecting(self, upstream: TcpSocket, *, is_late: bool) -> None:
        client_end, client, _ = self._connecting.pop(upstream)
        error = upstream.connect_error()
        was_reset = isinstance(error, ConnectionResetError)  # after connecting, and speaking
        if is_late or (error and not was_reset):
            upstream.close()
            self._refuse(client_end, f"{self._server}: {explain(error) if error else 'no answer'}")
            return
        server_end, inspector = upstream.raw, self._inspector
        up, down = inspector.add_client(client, upstream.local, self._server, is_tcp=True)
        pair = (
            _Forwarder(client_end, server_end, up, inspector),
            _Forwarder(server_end, client_end, down, inspector),
        )
        pair[1].was_reset = was_reset
        self._connections.append(pair)

    def _refuse(self, end: socket, reason: str) -> None:
        tcp.close(end, reset=True)
        self._inspector.warn(reason)

    def _disconnect(self, pair: tuple[_Forwarder, _Forwarder]) -> None:
        self._connections.remove(pair)
        for forwarder in pair:
            forwarder.end()
            tcp.close(forwarder.source, reset=any(each.was_reset for each in pair))


def _is_over(pair: tuple[_Forwarder, _Forwarder]) -> bool:
    """A reset is passed on after the bytes that came before it."""
    return all(f.is_done for f in pair) or any(f.is_done and f.was_reset for f in pair)
