"""The game that is being played: a frame counter that can be paused, and robots' fingers."""

from dataclasses import dataclass, field
from functools import lru_cache
from random import Random

from netkit.core.node import NEVER
from netkit.games.hpw.codec import encode
from netkit.message import Endpoint

SYNC_WINDOW = 10.0
"""How many seconds of past frames a NEED_SYNC may ask for."""

_MOVES = ((), ("up",), ("down",), ("left",), ("right",), ("up", "left"), ("down", "right"))
_ACTIONS = ((), ("shoot",), ("shoot",), ("focus", "shoot"), ("bomb",))
_PRESS_TIME = 0.4
_LONGEST_BURST = 0.25


@dataclass
class FrameClock:
    """What the players in one process share."""

    rate: int
    audience: dict[Endpoint, None] = field(default_factory=dict)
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


class BotInput:
    """A robot's buttons are a function of the frame, so any can be sent again."""

    def __init__(self, session: FrameClock, seed: str) -> None:
        self._session, self._seed = session, seed
        self._next_frame: int | None = None

    def due(self) -> list[bytes]:
        """A packet for each frame since the last call."""
        current = self._session.frame
        first = current if self._next_frame is None else self._next_frame
        self._next_frame = current + 1
        return (
            [] if self._session.is_paused else [self._packet(f) for f in range(first, current + 1)]
        )

    def restart(self) -> None:
        self._next_frame = None

    def again(self, frame: int) -> bytes | None:
        age = self._session.frame - frame
        return self._packet(frame) if 0 <= age <= SYNC_WINDOW * self._session.rate else None

    def _packet(self, frame: int) -> bytes:
        press = int(frame / self._session.rate / _PRESS_TIME)
        return encode("buttons", frame=frame % 2**32, keys=_keys(self._seed, press))


@lru_cache(maxsize=64)
def _keys(seed: str, press: int) -> tuple[str, ...]:
    random = Random(f"{seed} {press}")
    return random.choice(_MOVES) + random.choice(_ACTIONS)
