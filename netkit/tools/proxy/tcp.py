"""Relaying connections. Bytes keep their order, and a slow reader slows only its own writer."""

import time
from collections import deque
from collections.abc import Sequence

from netkit.core.node import NEVER
from netkit.message import Endpoint
from netkit.net.failures import UnreachableError, explain
from netkit.net.listening import TcpEnd, TcpListener
from netkit.net.poller import Readable
from netkit.net.tcp import CONNECT_TIMEOUT, TcpSocket
from netkit.tools.proxy.inspector import Flow, Inspector
from netkit.tools.proxy.relay import MAX_CLIENTS, Relay

WINDOW = 256 * 2**10
"""How much one direction of a connection holds before it stops reading."""

_OVERHEAD = 128  # so that tiny runs count against the window too
_PAUSE_WHEN_OUT_OF_SOCKETS = 0.1


class _Pipe:
    """One direction. An empty run in the queue is the end of the stream."""

    def __init__(self, source: TcpEnd, sink: TcpEnd, lane: Flow, tap: Inspector) -> None:
        self.source, self.sink = source, sink
        self.is_blocked = self.is_done = self.was_reset = False
        self._lane, self._tap = lane, tap
        self._queue: deque[tuple[float, bytes]] = deque()
        self._held = 0
        self._has_ended = False

    @property
    def wants_more(self) -> bool:
        return not self._has_ended and self._held < WINDOW

    def read(self, now: float) -> None:
        try:
            run = self.source.read()
        except OSError:
            run, self.was_reset = b"", True
        if run is None:
            return
        self._queue.append((now + (self._tap.inspect(self._lane, run).delay if run else 0), run))
        self._held += len(run) + _OVERHEAD
        if not run:
            self.end()

    def write(self, now: float) -> float:
        """Returns when more is due."""
        queue, self.is_blocked = self._queue, False
        try:
            while queue and queue[0][0] <= now and not self.is_blocked:
                due, run = queue.popleft()
                if not run:
                    self.is_done = True
                    if not self.was_reset:
                        self.sink.finish_sending()
                elif rest := run[self.sink.write(run) :]:
                    queue.appendleft((due, rest))
                    self._held -= len(run) - len(rest)
                    self.is_blocked = True
                else:
                    self._held -= len(run) + _OVERHEAD
        except OSError:  # the reader has gone, though its last words may still be on their way
            queue.clear()
            self.is_done = True
            self.end()
        return queue[0][0] if queue and not self.is_blocked else NEVER

    def end(self, *, is_cut: bool = False) -> None:
        if not self._has_ended and self._lane.stream is not None:
            self._has_ended, self._lane.stream.is_cut = True, is_cut
            self._tap.end(self._lane)


class TcpRelay(Relay):
    def __init__(self, local: Endpoint, server: Endpoint, tap: Inspector) -> None:
        self._listener = TcpListener(local)
        self.local = self._listener.local
        self._server, self._tap = server, tap
        self._connecting: dict[TcpSocket, tuple[TcpEnd, Endpoint, float]] = {}
        self._connections: list[tuple[_Pipe, _Pipe]] = []
        self._accepts_from = -NEVER

    def readers(self) -> Sequence[Readable]:
        listeners = [self._listener] if time.monotonic() >= self._accepts_from else []
        return [*listeners, *(pipe.source for pipe in self._pipes() if pipe.wants_more)]

    def writers(self) -> Sequence[Readable]:
        return [*self._connecting, *(pipe.sink for pipe in self._pipes() if pipe.is_blocked)]

    def handle(self, ready: Sequence[Readable]) -> float:
        now, woken = time.monotonic(), set(ready)
        deadlines = [NEVER]
        for pipe in self._pipes():
            if pipe.source in woken and pipe.wants_more:
                pipe.read(now)
            deadlines.append(pipe.write(now))
        for pipes in [each for each in self._connections if _is_over(each)]:
            self._hang_up(pipes, reset=any(pipe.was_reset for pipe in pipes))
        for upstream, (_, _, deadline) in list(self._connecting.items()):
            if upstream in woken or now >= deadline:
                self._join(upstream, is_late=upstream not in woken)
        if self._listener in woken:
            self._accept(now)
        deadlines += (deadline for _, _, deadline in self._connecting.values())
        return min(*deadlines, self._accepts_from if self._accepts_from > now else NEVER)

    def close(self) -> None:
        self._listener.close()
        for upstream, (end, _, _) in self._connecting.items():
            upstream.close()
            end.close()
        for pipe in self._pipes():
            pipe.end(is_cut=True)
        for pipes in list(self._connections):
            self._hang_up(pipes, reset=False)

    def _pipes(self) -> list[_Pipe]:
        return [pipe for pipes in self._connections for pipe in pipes]

    def _accept(self, now: float) -> None:
        try:
            accepted = self._listener.accept()
        except OSError as error:
            self._accepts_from = now + _PAUSE_WHEN_OUT_OF_SOCKETS
            self._tap.warn(f"cannot take a client: {explain(error)}")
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

    def _join(self, upstream: TcpSocket, *, is_late: bool) -> None:
        front, client, _ = self._connecting.pop(upstream)
        error = upstream.connect_error()
        was_reset = isinstance(error, ConnectionResetError)  # after connecting, and speaking
        if is_late or (error and not was_reset):
            upstream.close()
            self._refuse(front, f"{self._server}: {explain(error) if error else 'no answer'}")
            return
        back, tap = TcpEnd(upstream.raw), self._tap
        up, down = tap.admit(client, upstream.local, self._server, is_tcp=True)
        pipes = _Pipe(front, back, up, tap), _Pipe(back, front, down, tap)
        pipes[1].was_reset = was_reset
        self._connections.append(pipes)

    def _refuse(self, end: TcpEnd, reason: str) -> None:
        end.close(reset=True)
        self._tap.warn(reason)

    def _hang_up(self, pipes: tuple[_Pipe, _Pipe], *, reset: bool) -> None:
        self._connections.remove(pipes)
        for pipe in pipes:
            pipe.end()
            pipe.source.close(reset=reset)


def _is_over(pipes: tuple[_Pipe, _Pipe]) -> bool:
    """A reset is passed on after the bytes that came before it."""
    return all(pipe.is_done for pipe in pipes) or any(p.is_done and p.was_reset for p in pipes)
