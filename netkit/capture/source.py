"""One capture, from a file, a pipe, or several files such as a ring buffer's."""

import os
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from io import BufferedReader
from typing import cast

from netkit.capture.key_log import KeyLog
from netkit.capture.reader import STDIN, open_capture, read_frames
from netkit.errors import DamagedCaptureError, UsageError
from netkit.message import Frame

MAX_OVERLAP_NS = 10**9
"""A capture on several interfaces is a little out of order, where its files meet too."""


class CaptureSource(ExitStack):
    """Several files are read in time order, and their frame numbers run on from one to the next.

    A pipe cannot be looked into first, so with one among them the order given is kept.
    """

    def __init__(
        self, paths: Sequence[str], keys: KeyLog | None = None, *, copies_pipes: bool = False
    ) -> None:
        """With `copies_pipes`, a pipe is saved to a temporary file, so that it can be reread."""
        super().__init__()
        self.paths = list(paths)
        self.keys = keys or KeyLog()
        """The TLS secrets that were given, and those that have been read from the capture."""
        # A ring may have more files than a process can hold open, so each is opened in its turn.
        self._held: dict[str, BufferedReader] = {}
        with ExitStack() as stack:
            for path in paths:
                if len(paths) == 1 or not is_regular_file(path):
                    file = stack.enter_context(open_capture(path))
                    if copies_pipes and not file.seekable():
                        file = _copy(file, stack)
                    self._held[path] = file
            self.is_seekable = all(file.seekable() for file in self._held.values())
            if len(paths) > 1 and self.is_seekable:
                self.paths.sort(key=self._start_ns)
            self._size = sum(map(self._size_of, paths)) if self.is_seekable else 0
            self.push(stack.pop_all())
        self._bytes_read = 0
        self._frames_before: list[int] = []  # for each file that has been reached

    @property
    def name(self) -> str:
        return self.paths[0] if len(self.paths) == 1 else f"{self.paths[0]} to {self.paths[-1]}"

    @property
    def only_file(self) -> BufferedReader | None:
        """The open file, to peek at before `batches`, or None if there are several."""
        return self._held[self.paths[0]] if len(self.paths) == 1 else None

    def batches(self) -> Iterator[list[Frame]]:
        """The frames from the start. Damage is raised after the last file's."""
        self._bytes_read, self._frames_before = 0, []
        damage: list[str] = []
        last, last_path = None, ""
        for path in self.paths:
            previous, before = last, last.number if last else 0
            self._frames_before.append(before)
            try:
                for frames in self._read(path):
                    if previous and frames:
                        _refuse_overlap(last_path, previous, path, frames[0])
                        previous = None
                    for frame in frames if before else ():
                        frame.number += before
                    if frames:
                        last, last_path = frames[-1], path
                    yield frames
            except DamagedCaptureError as error:
                damage.append(str(error))
        if damage:
            raise DamagedCaptureError("; ".join(damage))

    def fraction_done(self) -> float | None:
        """The share of the bytes that has been read, or None for a pipe."""
        return min(self._bytes_read / self._size, 1.0) if self._size else None

    def locate(self, frame: int) -> tuple[str, int]:
        """The file that holds a frame already read, and Wireshark's number for it there."""
        index = bisect_left(self._frames_before, frame) - 1
        return self.paths[index], frame - self._frames_before[index]

    def remarks(self) -> list[str]:
        """Notes on the frame numbers, for a command that shows them with no file beside them."""
        if len(self.paths) == 1:
            return []
        return [f"frame numbers run on from {self.name}, as when `mergecap -a` joins them"]

    def _open(self, path: str) -> AbstractContextManager[BufferedReader]:
        if path not in self._held:
            return open_capture(path)
        if self._held[path].seekable():
            self._held[path].seek(0)
        return nullcontext(self._held[path])

    def _read(self, path: str) -> Iterator[list[Frame]]:
        before = self._bytes_read
        with self._open(path) as file:
            for frames in read_frames(file, path, self.keys):
                if self._size:
                    self._bytes_read = before + file.tell()
                yield frames

    def _start_ns(self, path: str) -> int:
        with self._open(path) as file, suppress(DamagedCaptureError):
            for frames in filter(None, read_frames(file, path)):
                return frames[0].time_ns or 0
        return 0

    def _size_of(self, path: str) -> int:
        with self._open(path) as file:
            return os.fstat(file.fileno()).st_size


def is_regular_file(path: str) -> bool:
    return path != STDIN and os.path.isfile(path)  # noqa: PTH113  (Path raises if it may not look)


def _copy(pipe: BufferedReader, stack: ExitStack) -> BufferedReader:
    from shutil import copyfileobj
    from tempfile import TemporaryFile

    copy = stack.enter_context(TemporaryFile())  # noqa: SIM115
    copyfileobj(pipe, copy)
    return cast(BufferedReader, copy)


def _refuse_overlap(earlier: str, its_last: Frame, later: str, its_first: Frame) -> None:
    if its_last.time_ns is None or its_first.time_ns is None:
        return
    if (overlap := its_last.time_ns - its_first.time_ns) > MAX_OVERLAP_NS:
        raise UsageError(
            f"{later} starts {overlap / 1e9:,.1f} s before {earlier} ends, so they are not parts"
            " of one capture; give one at a time, or merge them with mergecap"
        )
