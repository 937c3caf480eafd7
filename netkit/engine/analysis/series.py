"""Splitting a stream of sequence numbers into runs, since a sender may restart its count."""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

T = TypeVar("T")

BIG_JUMP = 60
_SMALL_STEP = 8
_RESTART_THRESHOLD = 240


class Series(ABC, Generic[T]):
    """Passes each numbered item to `_take`, and calls `_forget_run` when the count restarts.

    A number far below the highest is either a straggler or the start of a new run. It waits
    until the numbers after it show which.
    """

    def __init__(self) -> None:
        self._highest: int | None = None
        self._undecided: list[tuple[int, T]] = []

    @abstractmethod
    def _take(self, number: int, item: T) -> None: ...

    @abstractmethod
    def _forget_run(self) -> None: ...

    @property
    def latest(self) -> int | None:
        return self._undecided[-1][0] if len(self._undecided) > 1 else self._highest

    def add(self, number: int, item: T) -> None:
        behind = 0 if self._highest is None else self._highest - number
        if self._undecided and abs(number - self._undecided[-1][0]) > max(abs(behind), _SMALL_STEP):
            self._release()
        if not self._undecided and behind <= BIG_JUMP:
            self._accept(number, item)
            return
        self._undecided.append((number, item))
        if len(self._undecided) == _RESTART_THRESHOLD:
            self._release(as_new_run=True)

    def end_run(self) -> None:
        self._release(as_new_run=len(self._undecided) > 1)
        self._release(as_new_run=True)

    def _release(self, *, as_new_run: bool = False) -> None:
        if as_new_run:
            self._highest = None
            self._forget_run()
        for number, item in self._undecided:
            self._accept(number, item)
        self._undecided.clear()

    def _accept(self, number: int, item: T) -> None:
        self._take(number, item)
        self._highest = number if self._highest is None else max(number, self._highest)
