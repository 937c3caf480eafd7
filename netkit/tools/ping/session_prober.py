"""Timing a session's round trip, from the moments at which its bytes pass the transport."""

import time
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack
from typing import cast

from netkit.carriers.client import CarrierSession, LoginError
from netkit.core.commands import Write
from netkit.core.facts import Reply, Request
from netkit.core.node import NEVER
from netkit.core.session import Peer, Session
from netkit.core.steps import Steps, Task, Wait
from netkit.engine.runner import Monitor, Runner
from netkit.engine.target import Server
from netkit.errors import NegativeAnswerError
from netkit.message import Message
from netkit.net.clock import EPOCH_OFFSET
from netkit.net.failures import CLOSED, ServerError, UnreachableError, explain, wrong_source
from netkit.net.poller import Readable
from netkit.net.tcp import CONNECT_TIMEOUT, TcpSocket
from netkit.net.transports import Traffic, Transport, load_class
from netkit.net.transports.sockets import SocketTransport, stream_socket
from netkit.protocol import Pingable
from netkit.tools.ping.tracker import Prober, ProbeTracker

_MAX_UNANSWERED = 64


class SessionProber(Prober):
    """A prober that pings through a session, and has a new one for each connection.

    A probe's wait starts again with each step of a handshake, and when its request leaves.
    """

    def __init__(
        self, runner: Runner, server: Server, tracker: ProbeTracker, session: Session
    ) -> None:
        super().__init__(server.endpoint, tracker)
        assert isinstance(session, CarrierSession)
        self._runner, self._server, self._session = runner, server, session
        self._transport: Transport | None = None
        self._socket: TcpSocket | None = None
        """A bare connection that is being made."""
        self._failed_sockets = self.enter_context(ExitStack())
        """They are closed after the poll in which they failed, since it may yet wait on them."""
        self.callback(self._cancel_probes)
        self._tasks: deque[Task[None]] = deque()
        self._departing: list[int] = []
        self._unanswered: deque[tuple[float, int]] = deque(maxlen=_MAX_UNANSWERED)
        self._is_connecting = self._is_spent = self._was_admitted = False
        self._refusal: str | None = None
        self._handshake_times: list[float] = []
        session.check_opening()
        self._is_numbered = session.pinger is None or session.pinger.is_numbered
        ping = session.ping(0)
        self._is_bare = isinstance(ping, Write)
        if not self._is_bare:  # now, or the first probe would time the imports
            load_class(ping.client_class)
            self._add_transport()

    @property
    def is_busy(self) -> bool:
        return not self._is_numbered and bool(self.tracker.waiting)

    def probe(self, seq: int) -> None:
        self.read(())
        if self._refusal is not None:
            self.tracker.connect_failed(seq, None, self._refusal)
            return
        self.tracker.sent(seq, b"", time.perf_counter())
        self._tasks = deque(task for task in self._tasks if not task.is_done)
        if len(self._tasks) == _MAX_UNANSWERED:
            self._tasks.popleft().cancel()
        self._tasks.append(self._runner.start(self._probe(seq)))

    def readable(self) -> Sequence[Readable]:
        return [self._socket] if self._socket and self._socket.is_connected else []

    def writable(self) -> Sequence[Readable]:
        return [self._socket] if self._socket and not self._socket.is_connected else []

    def read(self, ready: Sequence[Readable]) -> None:
        self._failed_sockets.close()
        while self._session.is_disconnected and self._unanswered:
            self.tracker.lose(self._unanswered.popleft()[1], CLOSED)
        if self._session.is_logging_in or self._socket:  # which have time limits of their own
            self._restart_all(time.perf_counter())

    def take_error(self, error: UnreachableError) -> bool:
        if self._transport is None or error.peer != self._endpoint:
            return False
        self._cancel_probes()
        self._remove_transport()
        self.tracker.error = error.cause
        self._lose_all(error.reason)
        return True

    def hear(self, message: Message, *, is_incoming: bool) -> None:
        session, tracker = self._session, self.tracker
        session.inbox.clear()
        now = (message.packet.time or 0.0) - EPOCH_OFFSET
        exchange = session.exchange_in(message, is_incoming=is_incoming)
        tracker.is_refused |= is_incoming and session.refusal_in(message) is not None
        if self._is_connecting:
            self._handshake_times[1:] = [now]
            self._restart_all(now)
        elif isinstance(exchange, Request):
            # With none departing, the library is asking again on a new connection.
            seq = self._departing.pop(0) if self._departing else tracker.latest
            tracker.restart(seq, now)
            self._unanswered.append((exchange.key, seq))
            self._note_connect_time()
        elif isinstance(exchange, Reply):
            for key, seq in [each for each in self._unanswered if each[0] == exchange.key][:1]:
                self._unanswered.remove((key, seq))
                if rejection := session.rejection(message):
                    tracker.lose(seq, rejection)
                else:
                    tracker.answered(seq, now, None, session.remark(message))

    def _cancel_probes(self) -> None:
        while self._tasks:
            self._tasks.pop().cancel()

    def _restart_all(self, now: float) -> None:
        for seq in self.tracker.waiting:
            self.tracker.restart(seq, now)

    def _lose_all(self, reason: str) -> None:
        for seq in self.tracker.waiting:
            self.tracker.lose(seq, reason)

    def _probe(self, seq: int) -> Steps[None]:
        try:
            while self._is_connecting:
                yield Wait(NEVER, lambda: not self._is_connecting)
            if seq in self.tracker.waiting:
                yield from self._connect()
            if seq in self.tracker.waiting:
                self._departing.append(seq)
                yield from self._session.call(self._session.ping(seq))
        except NegativeAnswerError as error:
            cause = error.cause if isinstance(error, UnreachableError) else None
            self.tracker.error = cause or self.tracker.error
            reason = error.reason if isinstance(error, ServerError) else str(error)
            if isinstance(error, LoginError):
                self._lose_all(reason)
                # A server may ban whoever keeps trying a login that it has only ever turned down.
                has_spoken = self._session.heard or self._session.refusal
                self._refusal = reason if has_spoken and not self._was_admitted else None
            elif seq in self.tracker.waiting:
                self.tracker.connect_failed(seq, cause, reason)
        finally:
            self._departing = [each for each in self._departing if each != seq]

    def _connect(self) -> Steps[None]:
        # With no numbers, a lost probe's reply would be taken for the next one's.
        is_ambiguous = not self._is_numbered and bool(self._unanswered)
        if self._transport is not None and not (self._session.needs_opening or is_ambiguous):
            return
        self._is_connecting, self._handshake_times = True, []
        try:
            if is_ambiguous:
                self._unanswered.clear()
                self._remove_transport()
            if self._transport is None or self._is_spent:
                yield from self._dial()
            self._is_spent = True
            yield from self._session.open()
            self._was_admitted = True
        finally:
            self._is_connecting = False

    def _dial(self) -> Steps[None]:
        self._remove_transport()
        if not (self._is_bare and self._server.target.transport == "tcp"):
            self._add_transport()
            return
        # The runner would block on connecting, and so hold up the other targets' replies.
        sock = self._socket = stream_socket(self._server.address)
        self._handshake_times.append(sock.started_at)
        try:
            while not sock.is_ready:
                seconds = sock.started_at + CONNECT_TIMEOUT - time.perf_counter()
                yield Wait(seconds, lambda: sock in self._runner.ready)
                if sock not in self._runner.ready:
                    raise sock.timeout_error()
                sock.continue_connecting()
            self._session = self._new_session(self._server.peer(sock.local))
            self._transport = SocketTransport(self._session, sock)
            self._runner.observe(self._transport, _ProberMonitor(self._server, self))
        except OSError as error:
            self._lose_all(explain(error))
            raise UnreachableError(self._endpoint, error) from None
        finally:
            self._socket = None
            if self._transport is None:
                self._failed_sockets.callback(sock.close)

    def _new_session(self, peer: Peer) -> CarrierSession:
        return cast(CarrierSession, self._server.target.protocol.require(Pingable).pinger(peer))

    def _add_transport(self) -> None:
        monitor = _ProberMonitor(self._server, self)
        self._transport = self._runner.connect(self._server, self._new_session, monitor)
        self._session = cast(CarrierSession, self._transport.node)

    def _remove_transport(self) -> None:
        if self._transport is not None:
            self._runner.remove(self._transport)
        self._transport = None

    def _note_connect_time(self) -> None:
        if self.tracker.connect_ms is None and self._transport is not None:
            times = self._handshake_times or [0.0]
            seconds = (self._transport.connect_seconds or 0) + times[-1] - times[0]
            self.tracker.connect_ms = round(seconds * 1000, 4) or None  # KCP has no handshake


class _ProberMonitor(Monitor):
    def __init__(self, server: Server, prober: SessionProber) -> None:
        super().__init__(server.target.protocol, server.endpoint.port, shows_upkeep=True)
        self._prober, self._endpoint = prober, server.endpoint

    def feed(self, traffic: Traffic) -> Sequence[Message]:
        messages, source = super().feed(traffic), traffic.packet.src
        if traffic.is_stray and source != self._prober.tracker.other_source:
            warning = wrong_source(source, self._endpoint, messages)
            self._prober.tracker.note_stray(source, warning)
        for message in () if traffic.is_stray else messages:
            self._prober.hear(message, is_incoming=not traffic.outgoing)
        return messages
