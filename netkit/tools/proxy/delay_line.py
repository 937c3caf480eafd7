"""Datagrams that are waiting for their time. No I/O, and no clock."""

from collections.abc import Iterator
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import count
from typing import Generic, Literal, TypeVar

from netkit.core.node import NEVER

MAX_HELD = 32 * 2**20
REORDER_TIMEOUT = 0.25

_OVERHEAD = 256  # so that tiny datagrams count against the limit too

R = TypeVar("R")


@dataclass(slots=True)
class _Delayed(Generic[R]):
    flow: R
    payload: bytes
    state: Literal["to reorder", "held back", "in order", "sent"]


class DelayLine(Generic[R]):
    """A reordered datagram is sent after the next one in its flow, or after REORDER_TIMEOUT."""

    def __init__(self) -> None:
        self._heap: list[tuple[float, int, _Delayed[R]]] = []
        self._order = count()
        self._held_back: dict[R, list[_Delayed[R]]] = {}
        self._held = 0

    @property
    def is_full(self) -> bool:
        return self._held >= MAX_HELD

    @property
    def deadline(self) -> float:
        return self._heap[0][0] if self._heap else NEVER

    def add(self, flow: R, payload: bytes, due: float, *, reorder: bool = False) -> None:
        self._push(due, _Delayed(flow, payload, "to reorder" if reorder else "in order"))

    def take_due(self, now: float) -> Iterator[tuple[R, bytes]]:
        while self._heap and self._heap[0][0] <= now:
            due, _, delayed = heappop(self._heap)
            self._held -= len(delayed.payload) + _OVERHEAD
            if delayed.state == "to reorder":
                delayed.state = "held back"
                self._held_back.setdefault(delayed.flow, []).append(delayed)
                self._push(due + REORDER_TIMEOUT, delayed)
            elif delayed.state != "sent":
                leaving = self._held_back.pop(delayed.flow, [])
                if delayed.state == "in order":
                    leaving.append(delayed)
                for each in reversed(leaving):
                    each.state = "sent"
                    yield each.flow, each.payload

    def _push(self, due: float, delayed: _Delayed[R]) -> None:
        self._held += len(delayed.payload) + _OVERHEAD
        heappush(self._heap, (due, next(self._order), delayed))
