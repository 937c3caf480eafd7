"""The simplest clients, which only send payloads and listen."""

from collections.abc import Callable, Iterable

from netkit.core.node import NEVER
from netkit.message import Endpoint, Fields
from netkit.protocol import SendOptions, SendSession, Session

_AFTER_LAST_REPLY = 0.2


class Exchange(SendSession):
    def __init__(
        self,
        peer: Endpoint,
        payloads: Iterable[bytes],
        order: SendOptions,
        *,
        reply_is_due: bool,
        answers: Callable[[bytes], bool] = lambda _: True,
    ) -> None:
        super().__init__()
        self._peer = peer
        self._payloads = iter(payloads)
        self._next = next(self._payloads, None)
        self._order = order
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

    def disconnected(self, now: float) -> None:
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
            self._due += self._order.interval
            if self._next is None:
                self._end = now + self._order.wait
        if now < self._end:
            return self._end if self._next is None else self._due
        self.finished = True
        if self._reply_is_due and not self._received:
            self.failure = f"no answer from {self._peer} in {self._order.wait:g} s"
            self.failure += "; what it sent is not a valid one" if self._has_heard else ""
        return NEVER


class PlainSession(Session):
    """For a protocol with no joining and no upkeep."""

    def __init__(self, peer: Endpoint, encode: Callable[[str, Fields], bytes]) -> None:
        super().__init__()
        self._peer, self._encode = peer, encode

    def compose(self, message_type: str, fields: Fields) -> Callable[[float], None]:
        payload = self._encode(message_type, fields)
        return lambda _: self.send(payload, self._peer)

    def receive(self, payload: bytes, source: Endpoint, now: float) -> None:
        """Whoever drives the session reads the replies."""

    def advance(self, now: float) -> float:
        return NEVER
