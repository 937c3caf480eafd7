"""Which of several files are parts of one capture, as a ring buffer's are."""

from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from netkit.capture.dissect import packets_in
from netkit.capture.source import MAX_OVERLAP_NS, CaptureSource, is_regular_file
from netkit.errors import NetkitError
from netkit.message import Endpoint, Frame

_SHORT_PAUSE_NS = 5 * 10**9
_LONGEST_PAUSE_NS = 3 * 3600 * 10**9
"""The files of one capture may be as far apart as an idle TCP connection is remembered."""
_FRAMES_COMPARED = 1000

_EndpointPairs = set[frozenset[Endpoint]]


@dataclass
class _FileSequence:
    """Files that follow one another in time."""

    indexes: list[int]
    first: Frame
    start_ns: int
    end_ns: int
    first_pairs: _EndpointPairs
    last_pairs: _EndpointPairs

    def is_continued_by(self, later: "_FileSequence") -> bool:
        pause = later.start_ns - self.end_ns
        if later.first == self.first or (pause < 0 and later.start_ns == self.start_ns):
            return False  # two records of the same moments
        if 0 <= pause <= _SHORT_PAUSE_NS:
            return True
        return -MAX_OVERLAP_NS <= pause <= _LONGEST_PAUSE_NS and bool(
            self.last_pairs & later.first_pairs
        )


def group_by_capture(paths: Sequence[str]) -> list[list[str]]:
    """The files of each capture. Captures keep the order given; a bad file or a pipe is alone."""
    if len(paths) == 1:
        return [list(paths)]
    files = [sequence for index, path in enumerate(paths) if (sequence := _scan(index, path))]
    alone = set(range(len(paths))) - {file.indexes[0] for file in files}
    sequences: list[_FileSequence] = []
    for file in sorted(files, key=lambda each: (each.start_ns, each.end_ns)):
        if sequence := next(
            (each for each in reversed(sequences) if each.is_continued_by(file)), None
        ):
            sequence.indexes += file.indexes
            sequence.first, sequence.end_ns = file.first, file.end_ns
            sequence.last_pairs |= file.last_pairs
        else:
            sequences.append(file)
    groups = [sequence.indexes for sequence in sequences] + [[index] for index in alone]
    return [[paths[index] for index in group] for group in sorted(groups, key=min)]


def _scan(index: int, path: str) -> _FileSequence | None:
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
    return _FileSequence([index], head[0], start, end, _endpoint_pairs(head), _endpoint_pairs(tail))


def _endpoint_pairs(frames: Iterable[Frame]) -> _EndpointPairs:
    return {frozenset((packet.src, packet.dst)) for packet in packets_in(list(frames))}
