"""The time between each new State or frame and the next."""

import statistics
from array import array
from typing import NamedTuple

from netkit.engine.analysis.series import Series


class TickTime(NamedTuple):
    time: float
    pauses: int
    """How many times a pause has begun or ended by then."""


class Ticks(Series[TickTime]):
    def __init__(self) -> None:
        super().__init__()
        self.count = 0
        self.meant_ms: float | None = None
        self.gaps_ms = array("d")
        self.longest_ms = self.longest_at = 0.0
        self._last: TickTime | None = None

    @property
    def period_ms(self) -> float:
        """The announced period, or else the median gap."""
        return self.meant_ms or statistics.median(self.gaps_ms)

    def _take(self, number: int, item: TickTime) -> None:
        if self._highest is not None and number <= self._highest:
            return
        last, self._last = self._last, item
        self.count += 1
        if last is not None and last.pauses == item.pauses:
            self.gaps_ms.append(gap := (item.time - last.time) * 1000)
            if gap > self.longest_ms:
                self.longest_ms, self.longest_at = gap, last.time

    def _forget_run(self) -> None:
        self._last = None
