"""Which of several files are parts of one capture, as a ring buffer's are."""

from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from netkit.capture.dissect import Dissector
from netkit.capture.omissions import Omissions
from netkit.capture.source import MAX_OVERLAP_NS, CaptureSource, is_regular_file
from netkit.errors import NetkitError
from netkit.message import Endpoint, Frame

_SHORT_PAUSE_NS = 5 * 10**9
_LONGEST_PAUSE_NS = 3 * 3600 * 10**9
"""As long as an idle TCP connection is remembered."""
_FRAMES_COMPARED = 1000

_Conversations = set[frozenset[Endpoint]]


@dataclass
class _Run:
    """Files that follow one another."""

    indexes: list[int]
    first: Frame
    start_ns: int
    end_ns: int
    opening: _Conversations
    closing: _Conversations

    def is_continued_by(self, later: "_Run") -> bool:
        pause = later.start_ns - self.end_ns
        if later.first == self.first or (pause < 0 and later.start_ns == self.start_ns):
            return False  # two records of the same moments
        if 0 <= pause <= _SHORT_PAUSE_NS:
            return True
        return -MAX_OVERLAP_NS <= pause <= _LONGEST_PAUSE_NS and bool(self.closing & later.opening)


def group_by_capture(paths: Sequence[str]) -> list[list[str]]:
    """The files of each capture. Captures keep the order given; a bad file or a pipe is alone."""
    if len(paths) == 1:
        return [list(paths)]
    files = [run for index, path in enumerate(paths) if (run := _survey(index, path))]
    alone = set(range(len(paths))) - {file.indexes[0] for file in files}
    runs: list[_Run] = []
    for file in sorted(files, key=lambda each: (each.start_ns, each.end_ns)):
        if run := next((each for each in reversed(runs) if each.is_continued_by(file)), None):
            run.indexes += file.indexes
            run.first, run.end_ns = file.first, file.end_ns
            run.closing |= file.closing
        else:
            runs.append(file)
    groups = [run.indexes for run in runs] + [[index] for index in alone]
    return [[paths[index] for index in group] for group in sorted(groups, key=min)]


def _survey(index: int, path: str) -> _Run | None:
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
    return _Run([index], head[0], start, end, _conversations(head), _conversations(tail))


def _conversations(frames: Iterable[Frame]) -> _Conversations:
    packets = Dissector(Omissions()).dissect(list(frames))
    return {frozenset((packet.src, packet.dst)) for packet in packets}
