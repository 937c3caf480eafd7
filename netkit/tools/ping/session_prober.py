"""Timing a carrier's own round trip, from the moments at which its bytes pass the tap."""

import time
from collections import deque
from collections.abc import Sequence

from netkit.carriers.client import CarrierSession
from netkit.carriers.messages import CarrierMessage, as_carrier_message
from netkit.carriers.observer import exchange_in
from netkit.core.facts import Reply, Request
from netkit.core.node import NEVER
from netkit.core.session import Session
from netkit.core.steps import Steps, Task, Wait
from netkit.engine.runner import Monitor, Runner
from netkit.engine.target import Server
from netkit.errors import NegativeAnswerError
from netkit.message import Message
from netkit.net.clock import EPOCH_OFFSET
from netkit.net.failures import CLOSED, ServerError, UnreachableError
from netkit.net.poller import Readable
from netkit.net.transports import Traffic, load_class
from netkit.net.transports.library import LibraryTransport
from netkit.tools.ping.tracker import Prober, ProbeTracker

_MAX_UNANSWERED = 64


class SessionProber(Prober):
    """A prober that pings through a session.

    A probe's wait starts again with each step of a handshake, and when its request leaves.
    """

    def __init__(
        self, runner: Runner, server: Server, tracker: ProbeTracker, session: Session
    ) -> None:
        super().__init__(server.endpoint, tracker)
        assert isinstance(session, CarrierSession)
        load_class(session.ping(0).client_class)  # now, or the first probe would time the import
        self._runner, self._session = runner, session
        self._transport = runner.connect(server, lambda _: session, _ProberMonitor(server, self))
        self._tasks: deque[Task[None]] = deque()
        self._departing: list[int] = []
        self._unanswered: deque[tuple[float, int]] = deque(maxlen=_MAX_UNANSWERED)
        self._is_connecting = False
        self._handshake_times: list[float] = []

    def probe(self, seq: int) -> None:
        self.read(())
        self.tracker.sent(seq, b"", time.monotonic())
        self._tasks = deque(task for task in self._tasks if not task.is_done)
        if len(self._tasks) == _MAX_UNANSWERED:
            self._tasks.popleft().cancel()
        self._tasks.append(self._runner.start(self._probe(seq)))

    def read(self, ready: Sequence[Readable]) -> None:
        while self._session.is_disconnected and self._unanswered:
            self.tracker.lose(self._unanswered.popleft()[1], CLOSED)

    def hear(self, message: CarrierMessage) -> None:
        self._session.inbox.clear()
        now, exchange, tracker = message.time - EPOCH_OFFSET, exchange_in(message), self.tracker
        if self._is_connecting:
            self._handshake_times[1:] = [now]
            for seq in tracker.waiting:
                tracker.restart(seq, now)
        elif isinstance(exchange, Request) and message.from_client:
            # With none departing, the library is asking again on a new connection.
            seq = self._departing.pop(0) if self._departing else tracker.latest
            tracker.restart(seq, now)
            self._unanswered.append((exchange.key, seq))
            self._note_connect_time()
        elif isinstance(exchange, Reply) and not message.from_client:
            for key, seq in [each for each in self._unanswered if each[0] == exchange.key][:1]:
                self._unanswered.remove((key, seq))
                if rejection := self._session.rejection(message):
                    tracker.lose(seq, rejection)
                else:
                    tracker.answered(seq, now, None, self._session.remark(message))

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
            reason = error.reason if isinstance(error, ServerError) else str(error)
            if seq in self.tracker.waiting:
                self.tracker.connect_failed(seq, cause, reason)
        finally:
            self._departing = [each for each in self._departing if each != seq]

    def _connect(self) -> Steps[None]:
        session = self._session
        if session.opening() and (session.is_disconnected or not session.has_connected):
            self._is_connecting, self._handshake_times = True, []
            try:
                yield from session.close(abruptly=True)
                yield from session.open()
            finally:
                self._is_connecting = False

    def _note_connect_time(self) -> None:
        if self.tracker.connect_ms is None and isinstance(self._transport, LibraryTransport):
            times = self._handshake_times or [0.0]
            seconds = (self._transport.connect_seconds or 0) + times[-1] - times[0]
            self.tracker.connect_ms = round(seconds * 1000, 4)


class _ProberMonitor(Monitor):
    def __init__(self, server: Server, prober: SessionProber) -> None:
        super().__init__(server.target.protocol, server.endpoint.port)
        self._prober = prober

    def feed(self, traffic: Traffic) -> Sequence[Message]:
        messages = super().feed(traffic)
        for message in filter(None, map(as_carrier_message, messages)):
            self._prober.hear(message)
        return messages
