"""Telling a step of a capture's clock from frames out of order, and from a real silence."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from heapq import heappop, heappush
from itertools import pairwise
from typing import NamedTuple

from netkit.capture.dissect import packets_in
from netkit.core.cache import LruCache
from netkit.message import Endpoint, Frame

SECOND = 10**9
MAX_DISORDER = 2 * SECOND
"""A frame that is further out of order than this shows a step of the clock."""
JITTER = SECOND // 50
"""A frame that is behind by no more than this is always taken as out of order."""
PAUSE = SECOND // 4
"""A gap shorter than this is never examined for a step."""
CONTEXT = 64
"""How many frames on each side of a gap are evidence."""

_SMALLEST_STEP = SECOND // 2
_LONGEST_MID_GAME = 60 * SECOND
_LONGEST_IN_A_FLOW = 600 * SECOND
_BUSY = 20
_LONGEST_IDLE = 3 * 3600 * SECOND
_SLOWEST_TICK = SECOND
_MAX_FLOWS = 1024
_MAX_INTERVALS = 2**15
_MILLISECOND = 10**6
# The layout that RFC 7323 recommends. Searching for it finds a bare acknowledgement's too.
_WITH_TIMESTAMP = re.compile(
    rb"(?:\x45.{8}\x06..(?P<ipv4>.{8})|[\x60-\x6f].{5}\x06.(?P<ipv6>.{32}))"
    rb"(?P<ports>.{4}).{8}[\x80-\xff].{7}\x01\x01\x08\x0a(?P<value>.{4})",
    re.DOTALL,
)
_LONGEST_HEADERS = 200


class _Timestamp(NamedTuple):
    frame: int
    time: int
    """The frame's time, by the capture's clock."""
    value: int
    """The TSval, by the sender's clock, which does not step."""
    host: bytes
    flow: bytes


class _Interval(NamedTuple):
    """The time from one segment of a flow to its next."""

    first_frame: int
    last_frame: int
    start: int
    end: int
    error: int
    """How much the capture's clock gained on the sender's."""


class ClockStepFinder:
    def __init__(self) -> None:
        self._timestamps = _TcpTimestamps()
        self._longest_silence = 0
        self._last = -CONTEXT, 0  # the frame number and size of the latest step

    def read(self, *batches: Sequence[Frame]) -> None:
        """Take evidence from the frames on either side of a gap, before `between` is asked."""
        for frames in batches:
            self._timestamps.read(frames)

    def between(self, before: Sequence[Frame], after: Sequence[Frame]) -> int | None:
        """The clock's step in nanoseconds, if any. Zero is a silence that may or may not be real.

        `before` goes back no further than the last step.
        """
        earlier, later = times_of(before), times_of(after)
        gap = later[0] - max(earlier)
        step: int | None
        if gap < -MAX_DISORDER or self._is_half_of_a_pair(gap, after):
            step = gap - _usual_gap(earlier)
        elif gap < 0:
            step = gap - _usual_gap(earlier) if _goes_back(before, after) else None
        else:
            step = self._in_silence(before, after)
        if step is not None:
            self._last = after[0].number, step
        if step:
            self._timestamps.forget_before(after[0].number)
        return step

    def _is_half_of_a_pair(self, gap: int, after: Sequence[Frame]) -> bool:
        """Frames out of order around a step make the clock seem to go there and back again."""
        number, last = self._last
        others = [b - a for a, b in pairwise(times_of(after))]
        if after[0].number - number < CONTEXT:
            others.append(last)
        return gap > MAX_DISORDER and any(
            other < -MAX_DISORDER and abs(gap + other) < MAX_DISORDER for other in others
        )

    def _in_silence(self, before: Sequence[Frame], after: Sequence[Frame]) -> int | None:
        earlier, later = sorted(times_of(before)), times_of(after)
        gap = later[0] - earlier[-1]
        if min(later) < earlier[-1] + gap // 2 and min(later) > earlier[-1] - MAX_DISORDER:
            return None  # a late frame falls in it
        longest, self._longest_silence = self._longest_silence, max(self._longest_silence, gap)
        if interval := self._timestamps.around(after[0].number, earlier[-1], later[0]):
            error = interval.error
            if error == 0:
                return None
            fits, ends_here = error < gap + _SMALLEST_STEP, interval.end < later[0] + PAUSE
            fits_nowhere_else = error > interval.end - interval.start - gap
            if fits and (ends_here or fits_nowhere_else):
                self._longest_silence = max(longest, gap - error)
                return min(error, gap)
            if fits or ends_here:
                return 0
        if gap < SECOND:
            return None
        is_mid_game = _interrupts_busy_senders(before, after, gap)
        if (is_mid_game and gap > _LONGEST_MID_GAME) or (
            gap > max(_LONGEST_IN_A_FLOW, 4 * longest) and _flows(before) & _flows(after)
        ):
            return gap - _usual_gap(earlier)
        return 0 if is_mid_game else None


class _TcpTimestamps:
    """Compares the capture's clock with the senders' TCP timestamps."""

    def __init__(self) -> None:
        self._counts_milliseconds: LruCache[bytes, bool] = LruCache(_MAX_FLOWS)
        self._latest: LruCache[bytes, _Timestamp] = LruCache(_MAX_FLOWS)
        self._read_up_to = self._last_step = 0
        self._ahead: list[_Interval] = []  # a heap
        self._begun: list[_Interval] = []

    def read(self, frames: Sequence[Frame]) -> None:
        read_up_to = self._read_up_to
        if not frames or frames[-1].number <= read_up_to:
            return
        self._read_up_to = frames[-1].number
        for stamp in _timestamps(each for each in frames if each.number > read_up_to):
            earlier = self._latest.get(stamp.flow, 0)
            self._latest.put(stamp.flow, stamp, 0)
            error = self._error(earlier, stamp) if earlier else None
            if earlier and error is not None and stamp.time - earlier.time > PAUSE:
                interval = _Interval(earlier.frame, stamp.frame, earlier.time, stamp.time, error)
                heappush(self._ahead, interval)
                if len(self._ahead) > _MAX_INTERVALS:
                    heappop(self._ahead)

    def forget_before(self, frame: int) -> None:
        self._last_step = frame

    def around(self, frame: int, start: int, end: int) -> _Interval | None:
        """The interval that tells most about the gap before that frame. Ask in frame order."""
        while self._ahead and self._ahead[0].first_frame < frame:
            self._begun.append(heappop(self._ahead))
        self._begun = [
            each
            for each in self._begun
            if each.first_frame >= self._last_step and each.last_frame >= frame
        ]
        return min(
            (each for each in self._begun if each.start <= start and each.end > (start + end) // 2),
            key=lambda each: (each.error != 0, each.end - each.start),
            default=None,
        )

    def _error(self, earlier: _Timestamp, stamp: _Timestamp) -> int | None:
        """How much the capture's clock gained between the two, or None if they do not tell."""
        passed = stamp.time - earlier.time
        counted = ((stamp.value - earlier.value + 2**31) % 2**32 - 2**31) * _MILLISECOND
        if counted >= 4 * _MILLISECOND and abs(passed - counted) < counted // 2:
            self._counts_milliseconds.put(stamp.host, True, 0)
        if not 0 <= counted < _LONGEST_IDLE:  # a new connection between the same ports
            return None
        is_too_few_at_any_rate = passed > _SLOWEST_TICK * (counted // _MILLISECOND + 1) + SECOND
        if not (self._counts_milliseconds.get(stamp.host, 0) or is_too_few_at_any_rate):
            return None
        is_step = abs(passed - counted) > _SMALLEST_STEP + counted // 1000  # clocks drift
        return passed - counted if is_step else 0


def times_of(frames: Sequence[Frame]) -> list[int]:
    return [frame.time_ns or 0 for frame in frames]


def _usual_gap(times: Sequence[int]) -> int:
    gaps = sorted(b - a for a, b in pairwise(sorted(times)))
    return gaps[(len(gaps) - 1) // 2] if gaps else 0


def _goes_back(before: Sequence[Frame], after: Sequence[Frame]) -> bool:
    """Whether a flow covers the same stretch of time twice, in a capture that is else in order."""
    earlier, later = times_of(before), times_of(after)
    if any(b < a - _MILLISECOND for times in (earlier, later) for a, b in pairwise(times)):
        return False
    overtaken = [frame for frame, time in zip(before, earlier, strict=True) if time > later[0]]
    late = [frame for frame, time in zip(after, later, strict=True) if time < earlier[-1]]
    if min(len(overtaken), len(late)) < 2:
        return False
    is_interleaved = times_of(late)[-1] > times_of(overtaken)[0]
    one, other = (
        {(p.src, p.dst, p.payload) for p in packets_in(each)} for each in (overtaken, late)
    )
    shared_flows = {each[:2] for each in one} & {each[:2] for each in other - one}
    return bool(shared_flows) and (is_interleaved or earlier[-1] - later[0] > _SMALLEST_STEP)


def _interrupts_busy_senders(before: Sequence[Frame], after: Sequence[Frame], gap: int) -> bool:
    """Whether several busy senders of datagrams stopped together, and began again together."""
    times, resumed_at = sorted(times_of(before)), after[0].time_ns or 0
    if len(times) < _BUSY or 4 * max(b - a for a, b in pairwise(times)) > gap:
        return False
    senders = Counter(each.src for each in packets_in(before) if each.stream is None)
    resumed = packets_in([each for each in after if (each.time_ns or 0) - resumed_at < SECOND // 2])
    return sum(senders[src] > 2 for src in {each.src for each in resumed}) >= 2


def _flows(frames: Sequence[Frame]) -> set[tuple[Endpoint, Endpoint]]:
    return {(packet.src, packet.dst) for packet in packets_in(frames)}


def _timestamps(frames: Iterable[Frame]) -> Iterator[_Timestamp]:
    for frame in frames:
        if found := _WITH_TIMESTAMP.search(frame.data, 0, _LONGEST_HEADERS):
            hosts, value = found["ipv4"] or found["ipv6"], int.from_bytes(found["value"])
            sender = hosts[: len(hosts) // 2]
            yield _Timestamp(
                frame.number, frame.time_ns or 0, value, sender, hosts + found["ports"]
            )
