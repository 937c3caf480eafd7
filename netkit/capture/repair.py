"""From frames to packets, as a faultless capture would give them.

Frames are put in time order, the steps of the clock are taken out, and what was captured twice is
given once. The frames themselves, and their numbers, stay as they were.
"""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import pairwise
from operator import attrgetter, sub

from netkit.capture.clock_steps import (
    CONTEXT,
    JITTER,
    MAX_DISORDER,
    PAUSE,
    SECOND,
    ClockStepFinder,
    times_of,
)
from netkit.capture.dissect import Dissector
from netkit.capture.duplicates import DuplicateFilter
from netkit.capture.omissions import Omissions
from netkit.errors import DamagedCaptureError
from netkit.message import Frame, Packet, Span

MAX_HELD_FRAMES = 16_384
MAX_HELD_BYTES = 16 * 2**20
"""Both limits hold for sorting, and again for reading on after a gap."""

_MAX_SPANS = 1024
_BATCH_SIZE = 256
_OFFSET_UNIT = SECOND // 512
"""A whole number of nanoseconds that a float holds exactly, so recorded times can be had back."""

_TIME = attrgetter("time_ns")

Batch = tuple[list[Packet], list[Frame]]
"""Packets, and the frames up to theirs as they were read."""


class CaptureRepair:
    def __init__(self, omissions: Omissions, *, is_live: bool = False) -> None:
        """With `is_live`, no frame waits for others that may belong before it."""
        self._omissions, self._is_live = omissions, is_live
        self._dissector, self._duplicates = Dissector(omissions), DuplicateFilter(omissions)
        self._steps, self._lookahead = ClockStepFinder(), _Lookahead()
        self.start_time: float | None = None
        self.spans = [Span()]
        """The latest spans, oldest first."""
        self._offset_ns = 0
        # A frame is unexamined until the next few show whether the clock stepped at it. It is
        # then held until no earlier one can come. `_unreturned` has both kinds, as they were read.
        self._unexamined: list[Frame] = []
        self._examined: list[Frame] = []
        self._held: list[Frame] = []
        self._unreturned: list[Frame] = []
        self._size = 0
        self._has_moved = False

    def packets(self, batches: Iterable[list[Frame]]) -> Iterator[Batch]:
        """Yield the repaired packets. A failure is raised after the last."""
        try:
            for frames in batches:
                if self._lookahead.delays(frames):
                    self._steps.read(self._held, self._examined, self._unexamined, frames)
                    for due in self._lookahead.release(everything=self._is_live):
                        yield from self._add(due)
                else:
                    yield from self._add(frames)
        except (DamagedCaptureError, KeyboardInterrupt):
            yield from self._finish()
            raise
        yield from self._finish()

    def span_of(self, packet: Packet) -> Span:
        if (number := packet.frame or 0) >= self.spans[-1].first_frame:
            return self.spans[-1]
        index = bisect_right(self.spans, number, key=attrgetter("first_frame"))
        return self.spans[max(index - 1, 0)]

    def _add(self, frames: list[Frame]) -> Iterator[Batch]:
        self._unreturned += frames
        sizes = [len(frame.data) for frame in frames if frame.time_ns is not None]
        if len(sizes) < len(frames):  # frames with no time cannot be put in order
            yield from self._drain()
            yield self._dissect(frames)
            return
        self._unexamined += frames
        if self._is_live or self._is_full(sum(sizes)):
            yield from self._drain()
        else:
            yield from self._examine(len(self._unexamined) - CONTEXT)
        held = self._held
        due = bisect_right(held, _TIME(held[-1]) - MAX_DISORDER, key=_TIME) if held else 0
        yield self._release(max(due, len(held) - MAX_HELD_FRAMES))

    def _is_full(self, added: int) -> bool:
        """Whether too many bytes are held. Released frames are subtracted only near the limit."""
        self._size += added
        if self._size <= MAX_HELD_BYTES:
            return False
        self._size = _size_of(self._held + self._unexamined)
        return self._size > MAX_HELD_BYTES // 2

    def _finish(self) -> Iterator[Batch]:
        for due in self._lookahead.release(everything=True):
            yield from self._add(due)
        yield from self._drain()
        yield self._dissector.finish(), []

    def _drain(self) -> Iterator[Batch]:
        yield from self._examine(len(self._unexamined))
        yield from self._release_all()

    def _examine(self, count: int) -> Iterator[Batch]:
        """Move that many frames on to be held, and begin a span wherever the clock steps."""
        if count <= 0:
            return
        frames, start = self._examined + self._unexamined, len(self._examined)
        end, span_start = start + count, 0
        first = max(start - 1, 0)
        times = times_of(frames[first:end])
        is_sorted = times == sorted(times)
        for index in _breaks(times, first, is_sorted=is_sorted):
            before = frames[max(span_start, index - CONTEXT) : index]
            if (step := self._steps.between(before, frames[index : index + CONTEXT])) is not None:
                self._hold(frames[start:index], is_sorted=False)
                yield from self._release_all()
                self._begin_span(frames[index].number, step)
                start = span_start = index
        self._hold(frames[start:end], is_sorted=is_sorted)
        self._examined = frames[max(span_start, end - CONTEXT) : end]
        self._unexamined = frames[end:]

    def _begin_span(self, number: int, step_ns: int) -> None:
        reason = "when all senders fell silent at once, as in a paused capture or a clock's step"
        if step_ns:
            reason = f"taken for a step {'forward' if step_ns > 0 else 'back'} of the clock"
        self._omissions.add("gap", f"not timed, {reason}", number)
        self._offset_ns -= step_ns // _OFFSET_UNIT * _OFFSET_UNIT
        self.spans = [*self.spans[-_MAX_SPANS:], Span(number, self._offset_ns / SECOND)]

    def _hold(self, frames: list[Frame], *, is_sorted: bool) -> None:
        if not frames:
            return
        held = self._held
        latest = _TIME(held[-1] if held else frames[0])
        held += frames
        if is_sorted and _TIME(frames[0]) >= latest:
            return
        for frame, time in zip(frames, times_of(frames), strict=True):
            if time < latest:
                self._has_moved = True
                self._omissions.add("frame", "moved into time order", frame.number)
            latest = max(latest, time)
        start = bisect_right(held, min(times_of(frames)), hi=len(held) - len(frames), key=_TIME)
        held[start:] = sorted(held[start:], key=_TIME)

    def _release_all(self) -> Iterator[Batch]:
        while self._held:
            yield self._release(_BATCH_SIZE)

    def _release(self, count: int) -> Batch:
        frames = self._held[:count]
        del self._held[:count]
        if self.start_time is None and frames:
            self.start_time = _TIME(frames[0]) / SECOND
        # The dissector's own timers need the steady time too.
        _shift(frames, self._offset_ns)
        batch = self._dissect(frames)
        _shift(frames, -self._offset_ns)
        return batch

    def _dissect(self, frames: list[Frame]) -> Batch:
        numbers = [frame.number for frame in (frames if self._has_moved else frames[-1:])]
        count = bisect_right(self._unreturned, max(numbers, default=-1), key=attrgetter("number"))
        as_read = self._unreturned[:count]
        del self._unreturned[:count]
        return self._duplicates.drop(self._dissector.dissect(frames)), as_read


class _Lookahead:
    """Delays the frames from a gap on, since an idle connection may yet show a step in it."""

    def __init__(self) -> None:
        self._batches: deque[tuple[list[Frame], bool]] = deque()
        self._last: list[Frame] = []
        self._count = self._size = 0

    def delays(self, frames: list[Frame]) -> bool:
        """Take the frames if they hold a gap or follow one, and return whether they do."""
        times = times_of(self._last + frames)
        self._last = frames[-1:] or self._last
        has_gap = max(map(sub, times[1:], times), default=0) > PAUSE
        if has_gap or self._batches:
            self._batches.append((frames, has_gap))
            self._count += len(frames)
            self._size += _size_of(frames)
        return bool(self._batches)

    def release(self, *, everything: bool) -> Iterator[list[Frame]]:
        while self._batches and (everything or self._is_full() or not self._batches[0][1]):
            frames, _ = self._batches.popleft()
            self._count -= len(frames)
            self._size -= _size_of(frames)
            yield frames

    def _is_full(self) -> bool:
        return self._count > MAX_HELD_FRAMES or self._size > MAX_HELD_BYTES


def _size_of(frames: Iterable[Frame]) -> int:
    return sum([len(frame.data) for frame in frames])


def _breaks(times: list[int], first_index: int, *, is_sorted: bool) -> list[int]:
    """The indexes of the frames that do not follow on closely from the one before."""
    if is_sorted and all(b - a <= PAUSE for a, b in pairwise([*times[::16], times[-1]])):
        return []  # a sample is enough to rule out nearly all of a busy capture
    gaps = enumerate((b - a for a, b in pairwise(times)), first_index + 1)
    return [index for index, gap in gaps if not -JITTER <= gap <= PAUSE]


def _shift(frames: list[Frame], offset_ns: int) -> None:
    for frame in frames if offset_ns else ():
        frame.time_ns = _TIME(frame) + offset_ns
