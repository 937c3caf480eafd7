"""The simplest client, which only sends payloads and listens."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain, repeat

from netkit.core.node import NEVER
from netkit.core.session import Plan, SendOptions, SendSession
from netkit.message import Endpoint

_AFTER_LAST_REPLY = 0.2


class Exchange(SendSession):
    """Sends payloads at the asked interval, and waits for the replies."""

    def __init__(
        self,
        peer: Endpoint,
        payloads: Iterable[bytes],
        options: SendOptions,
        *,
        reply_is_due: bool,
        answers: Callable[[bytes], bool] = lambda _: True,
    ) -> None:
        super().__init__()
        self._peer = peer
        self._payloads = iter(payloads)
        self._next = next(self._payloads, None)
        self._options = options
        self._reply_is_due = reply_is_due
        self._answers = answers
        self._has_heard = False
        self._due: float | None = None
        self._end = NEVER
        self._sent = self._received = 0

    def receive(self, payload: bytes, source: Endpoint, now: float) -> None:
        self._has_heard = True
        self._received += self.is_answer(payload)
        if self._next is None and self._received >= self._sent:
            self._end = min(self._end, now + _AFTER_LAST_REPLY)

    def is_answer(self, payload: bytes) -> bool:
        return self._answers(payload)

    def disconnected(self, now: float, fault: str | None = None) -> None:
        self.finished = True
        if self._next is not None or (self._reply_is_due and not self._received):
            self.failure = f"{self._peer} closed the connection"

    def advance(self, now: float) -> float:
        if self._due is None:
            self._due = now
        if self._next is not None and now >= self._due:
            self.send(self._next, self._peer)
            self._sent += 1
            self._next = next(self._payloads, None)
            self._due += self._options.interval
            if self._next is None:
                self._end = now + self._options.wait
        if now < self._end:
            return self._end if self._next is None else self._due
        self.finished = True
        if self._reply_is_due and not self._received:
            self.failure = f"no answer from {self._peer} in {self._options.wait:g} s"
            self.failure += "; what it sent is not a valid one" if self._has_heard else ""
        return NEVER


def plan_exchange(payloads: Sequence[bytes], options: SendOptions) -> Plan:
    """Send these payloads, to which no reply is owed."""
    repeated = chain.from_iterable(repeat(payloads, options.count))
    return Plan(lambda peer: Exchange(peer.endpoint, repeated, options, reply_is_due=False))
