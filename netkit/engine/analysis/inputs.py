"""One player's frames of input, as one other player receives them."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from netkit.engine.analysis.series import BIG_JUMP, Series

_REMEMBERED_FRAMES = 4096
_SAME_CLOCK = 240
"""Two players' frame numbers are taken to count the same game if they are this close."""


class Press(NamedTuple):
    keys: Sequence[str]
    receivers_frame: int | None


class Inputs(Series[Press]):
    """The receiver predicts that a frame has the keys of the last one before it that it knows.

    When the real frame differs, it must go back and play again from there to its present:
    the latest frame that either player is known to have reached.
    """

    def __init__(self) -> None:
        super().__init__()
        self._frames: list[int] = []
        self._keys: list[frozenset[str]] = []
        self._first = self._expected = 0
        self.frames = self.late = self.duplicates = self.rollbacks = self.deepest_rollback = 0

    @property
    def missing(self) -> int:
        return max(self._expected - self.frames, 0)

    def _forget_run(self) -> None:
        self._frames, self._keys = [], []

    def _take(self, number: int, item: Press) -> None:
        frame, frames, held = number, self._frames, frozenset(item.keys)
        index = bisect_left(frames, frame)
        if index < len(frames) and frames[index] == frame:
            self.duplicates += 1
            return
        if not frames or (len(frames) == 1 and frame - frames[0] > BIG_JUMP):
            self._first = frame
        # What lies between a straggler and the run's first frame may have come before the run.
        self._expected += max(frame - frames[-1], 0) if frames and frame > self._first else 1
        self.frames += 1
        self.late += index < len(frames)
        if index and held != self._keys[index - 1]:
            present = max(frame, frames[-1])
            if item.receivers_frame is not None and item.receivers_frame - frame <= _SAME_CLOCK:
                present = max(present, item.receivers_frame)
            self.rollbacks += 1
            self.deepest_rollback = max(self.deepest_rollback, present - frame + 1)
        frames.insert(index, frame)
        self._keys.insert(index, held)
        if len(frames) > 2 * _REMEMBERED_FRAMES:
            del frames[:_REMEMBERED_FRAMES], self._keys[:_REMEMBERED_FRAMES]
