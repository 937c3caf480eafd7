"""Counts of what a capture held that could not be turned into whole packets."""

from collections import Counter

from netkit.capture.names import ROUTINE
from netkit.message import counted

_MAX_REASONS = 20
_ORDINARY_SHARE = 0.25
"""Routine frames go unmentioned up to this share of a capture."""


class Omissions:
    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str]] = Counter()
        self._first_frames: dict[tuple[str, str], int] = {}
        self._passed_over: Counter[str] = Counter()
        self.frame_count = 0

    def add(self, noun: str, reason: str, frame: int) -> None:
        if len(self._counts) >= _MAX_REASONS and (noun, reason) not in self._counts:
            noun, reason = "frame", "left out for other reasons"
        self._counts[noun, reason] += 1
        self._first_frames.setdefault((noun, reason), frame)

    def pass_over(self, name: str) -> None:
        """Count a frame that holds something other than UDP or TCP data."""
        is_listed = name in self._passed_over or len(self._passed_over) < _MAX_REASONS
        self._passed_over[name if is_listed else "of other kinds"] += 1

    def sentences(self) -> list[str]:
        sentences = [
            f"{counted(count, noun)} {reason} (first at frame {self._first_frames[noun, reason]})"
            for (noun, reason), count in self._counts.items()
        ]
        names, total = self._passed_over, self._passed_over.total()
        is_ordinary = names.keys() <= ROUTINE and total <= self.frame_count * _ORDINARY_SHARE
        if not is_ordinary:
            listing = ", ".join(f"{count:,} {name}" for name, count in names.most_common())
            sentences.append(f"{counted(total, 'frame')} with no UDP or TCP data: {listing}")
        return sentences
