"""How much was sent, and when."""

from collections import Counter
from dataclasses import dataclass, field

_SLOTS = 512


@dataclass
class Volume:
    count: int = 0
    bytes: int = 0
    largest: int = 0
    """The size of the largest datagram, or of the largest message in a stream."""
    first: float | None = None
    last: float | None = None
    _slot_width: float = 2**-10
    _slots: Counter[int] = field(default_factory=Counter)

    def add(self, size: int, time: float | None, carrier_size: int) -> None:
        """`time` counts from the start of the capture, whose length is not yet known."""
        self.count += 1
        self.bytes += size
        self.largest = max(self.largest, carrier_size)
        if time is None:
            return
        time = max(time, 0)
        self.first = time if self.first is None else min(self.first, time)
        self.last = max(self.last or 0, time)
        while time >= _SLOTS * self._slot_width:
            halved: Counter[int] = Counter()
            for slot, count in self._slots.items():
                halved[slot // 2] += count
            self._slots, self._slot_width = halved, 2 * self._slot_width
        self._slots[int(time / self._slot_width)] += 1

    @property
    def per_second(self) -> float | None:
        """The rate between the first message and the last."""
        span = 0 if self.first is None or self.last is None else self.last - self.first
        return round((self.count - 1) / span, 3) if span else None

    def over_time(self, duration: float, steps: int) -> list[int]:
        """The count in each equal part of the capture."""
        counts = [0] * steps
        for slot, count in self._slots.items():
            middle = (slot + 0.5) * self._slot_width
            counts[min(int(middle / duration * steps), steps - 1) if duration else 0] += count
        return counts
