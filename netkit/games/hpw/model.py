"""The game that is being played: a frame counter that can be paused."""

from dataclasses import dataclass, field

from netkit.core.node import NEVER
from netkit.message import Endpoint

_LONGEST_BURST = 0.25


@dataclass
class FrameClock:
    """The frame counter and the list of peers, which the players in one process share."""

    rate: int
    remote_players: dict[Endpoint, None] = field(default_factory=dict)
    """The players elsewhere, who are sent everyone's buttons."""
    bots: set[Endpoint] = field(default_factory=set)
    frame: int = 0
    is_paused: bool = False
    _due: float | None = None

    def advance(self, now: float) -> float:
        """Bring `frame` up to date, and return when the next one is due."""
        if self.is_paused or self._due is None:
            self._due = now + 1 / self.rate
        elif now >= self._due:
            self._due = max(self._due, now - _LONGEST_BURST)
            frames = int((now - self._due) * self.rate) + 1
            self.frame += frames
            self._due += frames / self.rate
        return NEVER if self.is_paused else self._due

    def resume(self) -> None:
        self.is_paused, self._due = False, None
