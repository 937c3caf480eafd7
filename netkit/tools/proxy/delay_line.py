"""Datagrams that are waiting for their time. No I/O, and no clock."""

from collections.abc import Iterator
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import count
from typing import Generic, Literal, TypeVar

from netkit.core.node import NEVER

MAX_HELD = 32 * 2**20
LONGEST_WAIT_TO_BE_OVERTAKEN = 0.25

_OVERHEAD = 256  # so that tiny datagrams count against the limit too

R = TypeVar("R")


@dataclass(slots=True)
class _Parcel(Generic[R]):
    route: R
    payload: bytes
    state: Literal["will give way", "giving way", "on its way", "gone"]


class DelayLine(Generic[R]):
    """One that gives way leaves just after the next on its route, or when tired of waiting."""

    def __init__(self) -> None:
        self._heap: list[tuple[float, int, _Parcel[R]]] = []
        self._order = count()
        self._giving_way: dict[R, list[_Parcel[R]]] = {}
        self._held = 0

    @property
    def is_full(self) -> bool:
        return self._held >= MAX_HELD

    @property
    def deadline(self) -> float:
        return self._heap[0][0] if self._heap else NEVER

    def add(self, route: R, payload: bytes, due: float, *, gives_way: bool = False) -> None:
        self._push(due, _Parcel(route, payload, "will give way" if gives_way else "on its way"))

    def take_due(self, now: float) -> Iterator[tuple[R, bytes]]:
        while self._heap and self._heap[0][0] <= now:
            due, _, parcel = heappop(self._heap)
            self._held -= len(parcel.payload) + _OVERHEAD
            if parcel.state == "will give way":
                parcel.state = "giving way"
                self._giving_way.setdefault(parcel.route, []).append(parcel)
                self._push(due + LONGEST_WAIT_TO_BE_OVERTAKEN, parcel)
            elif parcel.state != "gone":
                leaving = self._giving_way.pop(parcel.route, [])
                if parcel.state == "on its way":
                    leaving.append(parcel)
                for each in reversed(leaving):
                    each.state = "gone"
                    yield each.route, each.payload

    def _push(self, due: float, parcel: _Parcel[R]) -> None:
        self._held += len(parcel.payload) + _OVERHEAD
        heappush(self._heap, (due, next(self._order), parcel))
