"""Putting numbered segments back in order, once each."""

from collections.abc import Iterator
from enum import Enum, auto
from heapq import heappop, heappush
from itertools import count
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")

REORDER_TIME = 1.0
"""How long a segment is waited for when no resend is due, since its receiver has it."""
RESEND_TIME = 30.0
"""How long any other segment is waited for. ENet gives up on a peer after this."""

_HISTORY = 1024
_ALL = 2**_HISTORY - 1


def unwrapped(number: int, near: int, bits: int) -> int:
    """The count that is nearest to `near`, of those that a field of `bits` shows as `number`."""
    half = 1 << (bits - 1)
    return near + (number - near + half) % (2 * half) - half


class Novelty(Enum):
    NEW = auto()
    LATE = auto()
    """It was never seen, but the window has moved past it."""
    REPEATED = auto()


class _Waiting(NamedTuple, Generic[T]):
    number: int
    is_numbered: bool
    order: int
    time: float
    item: T


class ReceiveWindow(Generic[T]):
    """The segments that wait for an earlier one. All its numbers are unwrapped."""

    def __init__(self, first: int, *, is_start: bool, is_settled: bool = True) -> None:
        """Unless `first` is the start, earlier segments were sent. Until settled, it may fall."""
        self.next = first
        self._is_settled = is_settled
        self._waiting: list[_Waiting[T]] = []
        self._numbers: set[int] = set()
        self._order = count()
        self._confirmed = first
        self._unseen = 0 if is_start else _ALL
        """A bit for each of the numbers before `next`, the nearest lowest."""

    def add(self, number: int, item: T, now: float) -> Novelty:
        """Keep the item if it is new."""
        if number < self.next and self._is_settled:
            if not self._unseen >> (self.next - 1 - number) & 1:
                return Novelty.REPEATED
            self._unseen ^= 1 << (self.next - 1 - number)
            return Novelty.LATE
        if number in self._numbers:
            return Novelty.REPEATED
        self.next = min(self.next, number)
        self._numbers.add(number)
        heappush(self._waiting, _Waiting(number, True, next(self._order), now, item))
        return Novelty.NEW

    def add_before(self, number: int, item: T, now: float) -> None:
        """Keep an item with no number of its own, which was sent just before segment `number`."""
        heappush(self._waiting, _Waiting(number, False, next(self._order), now, item))

    def lacks(self, number: int) -> bool:
        return number >= self.next and number not in self._numbers

    def confirm(self, end: int) -> None:
        """The receiver has the segments before `end`, so they will not be sent again."""
        if self._is_settled:
            self._confirmed = max(self._confirmed, end)
        else:
            self.next, self._confirmed, self._is_settled = min(self.next, end), end, True

    def release(self, now: float) -> Iterator[T | range]:
        """The items whose turn has come, and the numbers that are no longer waited for."""
        waiting = self._waiting
        while waiting:
            number, is_numbered, _, time, item = waiting[0]
            self._is_settled |= now - time > REORDER_TIME
            if not self._is_settled:
                return
            if number <= self.next:
                heappop(waiting)
                if is_numbered:
                    self._numbers.remove(number)
                    self.next += 1
                    self._unseen = self._unseen << 1 & _ALL
                yield item
            elif now - time > RESEND_TIME:
                yield self._skip_to(number)
            elif now - time > REORDER_TIME and self._confirmed > self.next:
                yield self._skip_to(min(number, self._confirmed))
            else:
                return

    def drain(self) -> Iterator[T | range]:
        """Release everything, since no more will come."""
        yield from self.release(float("inf"))
        if self._confirmed > self.next:
            yield self._skip_to(self._confirmed)

    def _skip_to(self, end: int) -> range:
        skipped, self.next = range(self.next, end), end
        size = min(len(skipped), _HISTORY)
        self._unseen = ((self._unseen + 1 << size) - 1) & _ALL
        return skipped
