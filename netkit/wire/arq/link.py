"""A client's end of a KCP or ENet connection, as a state machine with no I/O and no clock.

It acknowledges what comes, but puts no message together: the decoder does, as for a capture.
"""

from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Generic, TypeVar

from netkit.core.commands import ArqPing, Close, SendPayload
from netkit.core.node import NEVER, Call

S = TypeVar("S")

TIMEOUT = 5.0
"""How long the peer may acknowledge nothing before it is taken to be gone."""
MAX_IN_FLIGHT = 64

_GOODBYE_TIME = 1.0
_QUIET_TIME, _KEEP_ALIVE_INTERVAL = 2.0, 0.2
_FIRST_RESEND, _SOONEST_RESEND, _BACKOFF = 0.2, 0.04, 1.5
_LATEST_RESEND = 0.3
"""The backoff ends here, unless a round trip takes longer, lest loss look like silence."""


@dataclass
class _Unacknowledged(Generic[S]):
    segment: S
    call: Call
    order: int
    sends: int = 0
    sent_at: float = 0.0
    due: float = 0.0


class ArqLink(ABC, Generic[S]):
    """Carries out calls. Any that is not done once it is closed has failed."""

    room: int
    """The bytes of segments that one datagram holds."""

    def __init__(self, now: float) -> None:
        self.is_closed = False
        self.fault: str | None = None
        """How the connection broke, if it did."""
        self._is_open = False
        self._window = MAX_IN_FLIGHT
        self._due_now: list[S] = []
        self._queued: deque[tuple[Hashable, _Unacknowledged[S]]] = deque()
        self._in_flight: dict[Hashable, _Unacknowledged[S]] = {}
        self._order = count()
        self._unfinished: Counter[Call] = Counter()
        self._progress_at = now
        self._round_trip: float | None = None
        self._deviation = 0.0
        self._probes: list[Call] = []
        self._keeps_alive, self._keep_alive_at = True, now + _QUIET_TIME
        self._silence_ends = self._goodbye_ends = NEVER

    @abstractmethod
    def _read(self, datagram: bytes, now: float) -> bool:
        """Act on a datagram, and return whether it was of this connection."""

    @abstractmethod
    def _send(self, command: SendPayload, call: Call) -> None: ...

    @abstractmethod
    def _probe(self, now: float) -> S:
        """A segment that the peer acknowledges, and that its application never sees."""

    @abstractmethod
    def _encode(self, segment: S, now: float) -> bytes: ...

    def _datagram(self, segments: bytes, now: float) -> bytes:
        return segments

    def _say_goodbye(self, call: Call) -> None:
        self.close()

    def perform(self, call: Call, now: float) -> None:
        match call.command:
            case SendPayload() as command:
                self._send(command, call)
            case ArqPing(is_timed):
                self._probes.append(call)
                # A keep-alive could be taken for one of the probes that are being timed.
                self._keeps_alive, self._keep_alive_at = not is_timed, now + _KEEP_ALIVE_INTERVAL
                self._send_probe(now)
            case Close(is_abrupt=False) if self._is_open:
                self._queued.clear()
                self._in_flight.clear()
                self._keeps_alive, self._goodbye_ends = False, now + _GOODBYE_TIME
                self._say_goodbye(call)
            case _:
                self.close()

    def receive(self, datagram: bytes, now: float) -> None:
        if not self.is_closed and self._read(datagram, now):
            self._silence_ends, self._keep_alive_at = NEVER, now + _QUIET_TIME
            while self._probes:
                self._probes.pop().is_done = True

    def close(self, fault: str | None = None) -> None:
        self.is_closed, self.fault = True, fault

    @property
    def deadline(self) -> float:
        """When `take_datagrams` must next be called."""
        resends = [each.due for each in self._in_flight.values()]
        return min(
            *resends,
            self._progress_at + TIMEOUT if resends else NEVER,
            self._keep_alive_at if self._keeps_alive and self._is_open else NEVER,
            self._silence_ends,
            self._goodbye_ends,
        )

    def take_datagrams(self, now: float) -> list[bytes]:
        """Do whatever is due, and return what to send."""
        if not self.is_closed:
            self._check_peer(now)
        if not self.is_closed:
            self._fill_window(now)
            self._send_what_is_due(now)
        segments, self._due_now = self._due_now, []
        encoded = (self._encode(each, now) for each in segments)
        return [self._datagram(each, now) for each in _packed(encoded, self.room)]

    def _send_reliably(self, key: Hashable, segment: S, call: Call) -> None:
        """The call is done once all its segments are acknowledged."""
        self._queued.append((key, _Unacknowledged(segment, call, next(self._order))))
        self._unfinished[call] += 1

    def _acknowledge(self, key: Hashable, now: float) -> None:
        if (sent := self._in_flight.pop(key, None)) is None:
            return
        self._progress_at = now
        if sent.sends == 1:  # else nothing tells which copy was answered
            self._note_round_trip(now - sent.sent_at)
        self._unfinished[sent.call] -= 1
        if not self._unfinished[sent.call]:
            del self._unfinished[sent.call]
            sent.call.is_done = True

    def _note_round_trip(self, seconds: float) -> None:
        """As RFC 6298 has it."""
        if self._round_trip is None:
            self._round_trip, self._deviation = seconds, seconds / 2
        self._deviation += (abs(seconds - self._round_trip) - self._deviation) / 4
        self._round_trip += (seconds - self._round_trip) / 8

    def _resend_time(self, sends: int) -> float:
        first = _FIRST_RESEND
        if self._round_trip is not None:
            first = self._round_trip + max(4 * self._deviation, _SOONEST_RESEND)
        return max(first, min(first * _BACKOFF ** (sends - 1), _LATEST_RESEND))

    def _check_peer(self, now: float) -> None:
        if now >= self._goodbye_ends:
            self.close()
        elif self._in_flight and now >= self._progress_at + TIMEOUT:
            self.close(self._unacknowledged())
        elif now >= self._silence_ends:
            self.close(f"no answer in {TIMEOUT:g} s")

    def _unacknowledged(self) -> str:
        return f"the message was not acknowledged in {TIMEOUT:g} s"

    def _fill_window(self, now: float) -> None:
        if not self._in_flight:
            self._progress_at = now
        while self._queued:
            key, waiting = self._queued[0]
            oldest = next(iter(self._in_flight.values()), waiting)
            if waiting.order - oldest.order >= self._window:
                return
            self._in_flight[key] = self._queued.popleft()[1]

    def _send_what_is_due(self, now: float) -> None:
        for each in self._in_flight.values():
            if not each.sends or now >= each.due:
                each.sends += 1
                each.sent_at, each.due = now, now + self._resend_time(min(each.sends, 16))
                self._due_now.append(each.segment)
        if self._keeps_alive and self._is_open and now >= self._keep_alive_at:
            self._keep_alive_at = now + _KEEP_ALIVE_INTERVAL
            self._send_probe(now)

    def _send_probe(self, now: float) -> None:
        """A probe is never sent again, so its answer is its own, and its loss shows."""
        self._due_now.append(self._probe(now))
        self._silence_ends = min(self._silence_ends, now + TIMEOUT)


def fragments_of(payload: bytes, size: int) -> list[bytes]:
    return [payload[start : start + size] for start in range(0, len(payload), size)] or [b""]


def milliseconds(now: float, bits: int) -> int:
    return int(now * 1000) % (1 << bits)


def _packed(segments: Iterable[bytes], room: int) -> Iterator[bytes]:
    packed = b""
    for segment in segments:
        if packed and len(packed) + len(segment) > room:
            yield packed
            packed = b""
        packed += segment
    if packed:
        yield packed
