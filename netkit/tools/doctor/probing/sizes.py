"""Finding the largest datagram that gets there and back."""

from math import ceil, log

from netkit.tools.doctor.probing.datagrams import LARGEST, SMALLEST, Flag

IP_AND_UDP_HEADERS = 28

_STEPS = 4
_CHANCE = 0.001
_TRIES = range(2, 13)


class SizeSearch:
    """Tries a few sizes at a time, and gives up on one only after `tries` silences."""

    def __init__(self, limit: int, tries: int) -> None:
        self._limit, self._tries = limit, tries
        self.largest = SMALLEST
        self._too_large = limit + 1
        self._trying: list[int] = []
        self._tries_left = 0

    def arrived(self, size: int) -> None:
        self.largest = max(self.largest, min(size, self._limit))
        if size >= self._too_large:  # it was only late, or unlucky
            self._too_large = self._limit + 1

    def next_sizes(self) -> list[int]:
        """Return the sizes to try now that the last ones have had time, or none when done."""
        self._trying = [size for size in self._trying if size > self.largest]
        if self._trying and not self._tries_left:
            self._too_large, self._trying = self._trying[0], []
        if not self._trying and self.largest + 1 < self._too_large:
            # In equal ratios, since most limits are small and large datagrams are costly.
            low, high = self.largest + 1, self._too_large - 1
            steps = (round(low * (high / low) ** (step / _STEPS)) for step in range(_STEPS + 1))
            self._trying, self._tries_left = sorted(set(steps)), self._tries
        self._tries_left -= 1
        return self._trying


def size_searches(mtu: int, echo_rate: float) -> dict[Flag, SizeSearch]:
    """Start two searches: with fragments forbidden, and allowed."""
    needed = ceil(log(_CHANCE) / log(1 - echo_rate)) if echo_rate < 1 else 0
    tries = min(max(needed, _TRIES[0]), _TRIES[-1])
    return {
        Flag.WHOLE: SizeSearch(min(mtu - IP_AND_UDP_HEADERS, LARGEST), tries),
        Flag.NONE: SizeSearch(LARGEST, tries),
    }
