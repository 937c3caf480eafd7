"""A capture's messages, released at their recorded pace. It is told the time."""

from collections.abc import Iterable

from netkit.core.node import NEVER
from netkit.message import Message

SPEED_LIMITS = (1 / 64, 1024)

_MOST_AT_ONCE = 2000
"""A limit, so that a dense stretch slows the playback, and not the keyboard."""


class Playback:
    def __init__(self, messages: Iterable[Message], speed: float) -> None:
        self._messages = iter(messages)
        self._next = next(self._messages, None)
        self.speed = speed
        self.is_paused = False
        self.start = self.now = (self._next.packet.time if self._next else None) or 0.0
        """These times are on the capture's clock."""

    @property
    def is_over(self) -> bool:
        return self._next is None

    @property
    def wait(self) -> float:
        """Real seconds until the next message."""
        if self._next is None or self.is_paused:
            return NEVER
        return (self._time_of(self._next) - self.now) / self.speed

    def advance(self, seconds: float) -> list[Message]:
        if self.is_paused or self._next is None:
            return []
        goal, due = self.now + seconds * self.speed, list[Message]()
        while self._next is not None and self._time_of(self._next) <= goal:
            if len(due) == _MOST_AT_ONCE:
                return due
            due += self._take()
        self.now = self.now if self._next is None else goal
        return due

    def step(self) -> list[Message]:
        self.is_paused = True
        return self._take()

    def change_speed(self, factor: float) -> None:
        self.speed = min(max(self.speed * factor, SPEED_LIMITS[0]), SPEED_LIMITS[1])

    def _take(self) -> list[Message]:
        if self._next is None:
            return []
        message, self._next = self._next, next(self._messages, None)
        self.now = self._time_of(message)
        return [message]

    def _time_of(self, message: Message) -> float:
        return max(message.packet.time or self.now, self.now)
