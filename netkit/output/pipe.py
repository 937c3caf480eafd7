"""Standard output and error: their encoding, and what happens once their reader has gone."""

import io
import os
import sys
from collections.abc import Callable
from errno import EINVAL, EIO, EPIPE
from typing import Any, TextIO


class Pipe(io.FileIO):
    """An output stream that discards what is written after its reader has gone."""

    def __init__(self, descriptor: int, on_close: Callable[[], object] | None) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self._on_close = on_close
        self._closed_errors = {EPIPE}
        if sys.platform == "win32":
            self._closed_errors.add(EINVAL)
        elif self.isatty():  # which may hang up
            self._closed_errors.add(EIO)

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in self._closed_errors:
                raise
        discard(self.fileno())
        if self._on_close is not None:
            self._on_close()
        return len(data)


def prepare_streams() -> None:
    """Have any text be written, and on Windows have pipes and files behave as elsewhere."""
    if not isinstance(sys.stdout, io.TextIOWrapper):
        return
    sys.stdout.reconfigure(errors="backslashreplace")
    if sys.platform == "win32":
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper) and "PYTHONIOENCODING" not in os.environ:
                stream.reconfigure(encoding="utf-8", errors=stream.errors)
        outlive_reader(_raise_broken_pipe)


def _raise_broken_pipe() -> None:
    raise BrokenPipeError


def outlive_reader(on_close: Callable[[], object] | None = None) -> None:
    """From now on, a closed pipe ends only the display, and calls `on_close`."""
    sys.stdout, sys.stderr = _outliving(sys.stdout, on_close), _outliving(sys.stderr, None)


def discard(descriptor: int) -> None:
    """Point a descriptor at the null device, so that no later write or flush can fail."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def _outliving(stream: TextIO, on_close: Callable[[], object] | None) -> TextIO:
    if sys.platform == "win32" and stream.isatty():  # a console is not a file, and stays
        return stream
    stream.flush()
    buffer = io.BufferedWriter(Pipe(stream.fileno(), on_close))
    return io.TextIOWrapper(buffer, stream.encoding, stream.errors, line_buffering=True)
