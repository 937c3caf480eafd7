"""Timing an application's own round trip, from the moments at which its bytes pass the tap."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

from netkit.carriers.messages import CarrierMessage
from netkit.carriers.observer import exchange_in
from netkit.core.facts import Reply, Request
from netkit.core.node import NEVER
from netkit.engine.target import Target
from netkit.errors import NegativeAnswerError
from netkit.message import Message
from netkit.net.failures import UnreachableError
from netkit.net.poller import Readable
from netkit.net.transports.loop import monotonic_of
from netkit.tools.ping.probers import Prober
from netkit.tools.ping.tracker import ProbeResult, ProbeTracker
from netkit.tools.web.stage import LiveCaller, LiveStage

_MAX_UNANSWERED = 64
_CLOSED = "the server closed the connection"


class WebProber(Prober):
    def __init__(self, target: Target, family: int, timeout: float) -> None:
        self._player = target.web.player(target.path)
        stage = LiveStage(target, family=family)
        super().__init__(
            stage.server.endpoint, ProbeTracker(target.url(stage.server.endpoint), timeout)
        )
        self._stage = self.enter_context(stage)
        self._caller, self._ping = stage.caller(), self._player.ping()
        stage.listener = self._hear
        self._departing: int | None = None
        self._unanswered: list[tuple[float, int]] = []
        self._calls: dict[int, Future[Any]] = {}
        self._probes: list[ProbeResult] = []
        self._moments: list[float] = []

    def give_up_when(self, is_over: Callable[[], bool]) -> None:
        self._is_over = is_over

    def probe(self, seq: int) -> list[ProbeResult]:
        stage, deadline = self._stage, self._stage.now + self.tracker.timeout
        stage.is_called_off = lambda: self._is_over() or stage.now >= deadline
        try:
            self._connect()
            self._departing = seq
            call = stage.begin(self._caller, self._ping.probe(seq))
            stage.wait(NEVER, lambda: self._departing is None or _failure(call))
            if self._departing is not None:
                call.cancel()
                raise _failure(call) or NegativeAnswerError("no answer")
        except NegativeAnswerError as error:
            self._departing = None
            cause = error.cause if isinstance(error, UnreachableError) else error
            self._probes += self.tracker.connect_failed(seq, cause, self._reason(error))
        else:
            self._calls[seq] = call
            if self.tracker.connect_ms is None:
                self.tracker.connect_ms = self._connect_ms([])
        return self.read(())

    def readable(self) -> Sequence[Readable]:
        return [self._stage.background]

    def read(self, ready: Sequence[Readable]) -> list[ProbeResult]:
        self._stage.pump(0)
        for seq, call in list(self._calls.items()):
            if failure := _failure(call):
                self._probes += self.tracker.lose(seq, self._reason(failure))
            if call.done() or (len(self._calls) > _MAX_UNANSWERED and call.cancel()):
                del self._calls[seq]
        probes, self._probes = self._probes, []
        return probes

    def _connect(self) -> None:
        caller = self._caller
        if caller.has_begun and not caller.agent.is_listening:
            self._probes += [
                p for seq in self.tracker.waiting for p in self.tracker.lose(seq, _CLOSED)
            ]
            self._unanswered.clear()
            caller.hang_up(abruptly=True)
        if not caller.has_begun:
            self._moments = []
            self._ping.prepare(caller)
            if caller.has_begun and self.tracker.connect_ms is None:
                self.tracker.connect_ms = self._connect_ms(self._moments)

    def _connect_ms(self, handshake: Sequence[float]) -> float:
        seconds = (self._caller.agent.connect_seconds or 0) + (
            handshake[-1] - handshake[0] if handshake else 0
        )
        return round(seconds * 1000, 4)

    def _hear(self, _: LiveCaller, message: Message) -> None:
        if not isinstance(message, CarrierMessage):
            return
        self._caller.inbox.clear()
        self._moments[1:] = [message.time]
        now, exchange = monotonic_of(message.time), exchange_in(message)
        if isinstance(exchange, Request) and message.from_client and self._departing is not None:
            self.tracker.sent(self._departing, b"", now)
            self._unanswered = [
                *self._unanswered[-_MAX_UNANSWERED:],
                (exchange.key, self._departing),
            ]
            self._departing = None
        elif isinstance(exchange, Reply) and not message.from_client:
            for key, seq in [each for each in self._unanswered if each[0] == exchange.key][:1]:
                self._unanswered.remove((key, seq))
                if rejection := self._player.rejection(message):
                    self._probes += self.tracker.lose(seq, rejection)
                else:
                    self._probes += self.tracker.answered(
                        seq, now, None, self._player.remark(message)
                    )

    def _reason(self, error: object) -> str:
        return str(error).removeprefix(f"{self._endpoint}: ")


def _failure(call: "Future[Any]") -> BaseException | None:
    return call.exception() if call.done() and not call.cancelled() else None
