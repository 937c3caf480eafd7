"""The moment that is shown, and how it moves on. It is told how much time has passed."""

import pickle
from enum import Enum, auto

from netkit.tools.watch.history import MessageHistory
from netkit.tools.watch.state import WatchState

SPEED_LIMITS = (1 / 64, 1024)


class PlaybackMode(Enum):
    PAUSED = auto()
    PLAYING = auto()
    """At the recorded pace, times the speed."""
    FOLLOWING = auto()
    """Staying with the latest message."""


class Playback:
    def __init__(self, history: MessageHistory, mode: PlaybackMode, speed: float) -> None:
        self._history, self.mode, self.speed = history, mode, speed
        self.position = -1
        """The last message that has happened."""
        self.now = 0.0
        self._state, self._state_end = WatchState(), -1

    def advance(self, seconds: float) -> None:
        if self.mode is PlaybackMode.FOLLOWING:
            self.go(self._history.end - 1)
        elif self.mode is PlaybackMode.PLAYING:
            self.seek(seconds * self.speed)

    def go(self, index: int) -> None:
        history = self._history
        if history.start < history.end:
            self.position = min(max(index, history.start), history.end - 1)
            self.now = history[self.position].entry.moment

    def seek(self, seconds: float) -> None:
        """Move by that long, which may end between two messages."""
        goal = self.now + seconds
        self.go(self._history.index_at(goal))
        if self.position < self._history.end - 1:
            self.now = max(self.now, goal)

    def change_speed(self, factor: float) -> None:
        self.speed = min(max(self.speed * factor, SPEED_LIMITS[0]), SPEED_LIMITS[1])

    def state(self) -> WatchState:
        """The game as it was at the position, worked out from the nearest checkpoint."""
        history, end = self._history, self.position + 1
        earlier = history.pages[history.page_number(self.position) :: -1]
        if not (page := next((each for each in earlier if each.checkpoint), None)):
            return self._state
        assert page.checkpoint is not None
        if not page.start <= self._state_end <= end:
            self._state, self._state_end = pickle.loads(page.checkpoint.read()), page.start
        for message in map(history.__getitem__, range(self._state_end, end)):
            self._state.add(message, message.entry.facts, message.entry.moment)
        self._state_end = max(end, page.start)
        return self._state
