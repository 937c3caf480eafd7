"""Noticing that netkit itself was held up, so that a live check does not blame its subject."""

from collections import deque

from netkit.message import Packet

HEARTBEAT = 0.1
AFTERMATH = 0.5
"""How long it takes to read what piled up."""

_SHORTEST_STALL = 0.5


class Stalls:
    """The times when netkit was held up. `beat` must get the packets' clock every HEARTBEAT."""

    def __init__(self, now: float) -> None:
        self._last_beat = now
        self._stalls: deque[tuple[float, float]] = deque(maxlen=64)

    def beat(self, now: float) -> float:
        """Note the time, and return for how long netkit has just been held up, or 0."""
        lost = now - self._last_beat
        if lost > _SHORTEST_STALL:
            self._stalls.append((self._last_beat, now))
        self._last_beat = now
        return lost if lost > _SHORTEST_STALL else 0

    def spoils(self, packet: Packet) -> bool:
        """Whether it may have come long before the time that it was given."""
        time = packet.time or 0.0
        return time - self._last_beat > _SHORTEST_STALL or any(
            start + _SHORTEST_STALL < time < end + AFTERMATH for start, end in list(self._stalls)
        )
