"""Which of several files are parts of one capture, as a ring buffer's are."""

from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from netkit.capture.dissect import packets_in
from netkit.capture.source import MAX_OVERLAP_NS, CaptureSource, is_regular_file
from netkit.errors import NetkitError
from netkit.message import Endpoint, Frame, ends_of

_SHORT_PAUSE_NS = 5 * 10**9
_LONGEST_PAUSE_NS = 3 * 3600 * 10**9
"""The files of one capture may be as far apart as an idle TCP connection is remembered."""
_FRAMES_COMPARED = 1000

_EndpointPairs = set[frozenset[Endpoint]]


@dataclass
class _Ring:
    """Files that follow one another in time."""

    indexes: list[int]
    first: Frame
    start_ns: int
    end_ns: int
    first_pairs: _EndpointPairs
    last_pairs: _EndpointPairs

    def is_continued_by(self, later: "_Ring") -> bool:
        pause = later.start_ns - self.end_ns
        if later.first == self.first or (pause < 0 and later.start_ns == self.start_ns):
            return False  # two records of the same moments
        if self.last_pairs & later.first_pairs:
            return -MAX_OVERLAP_NS <= pause <= _LONGEST_PAUSE_NS
        return 0 <= pause <= _SHORT_PAUSE_NS


def group_by_capture(paths: Sequence[str]) -> list[list[str]]:
    """The files of each capture. Captures keep the order given; a bad file or a pipe is alone."""
    if len(paths) == 1:
        return [list(paths)]
    files = [ring for index, path in enumerate(paths) if (ring := _scan(index, path))]
    alone = set(range(len(paths))) - {file.indexes[0] for file in files}
    rings: list[_Ring] = []
    for file in sorted(files, key=lambda each: (each.start_ns, each.end_ns)):
        if ring := next((each for each in reversed(rings) if each.is_continued_by(file)), None):
            ring.indexes += file.indexes
            ring.first, ring.end_ns = file.first, file.end_ns
            ring.last_pairs |= file.last_pairs
        else:
            rings.append(file)
    groups = [ring.indexes for ring in rings] + [[index] for index in alone]
    return [[paths[index] for index in group] for group in sorted(groups, key=min)]


def _scan(index: int, path: str) -> _Ring | None:
    if not is_regular_file(path):
        return None
    head, tail = list[Frame](), deque[Frame](maxlen=_FRAMES_COMPARED)
    # Whoever reads the file next reports what is wrong with it.
    with suppress(NetkitError), CaptureSource([path]) as source:
        for frames in source.batches():
            head += frames[: _FRAMES_COMPARED - len(head)]
            tail += frames
    if not head or head[0].time_ns is None or tail[-1].time_ns is None:
        return None
    start, end = head[0].time_ns, tail[-1].time_ns
    return _Ring([index], head[0], start, end, _endpoint_pairs(head), _endpoint_pairs(tail))


def _endpoint_pairs(frames: Iterable[Frame]) -> _EndpointPairs:
    return {ends_of(packet) for packet in packets_in(list(frames))}
