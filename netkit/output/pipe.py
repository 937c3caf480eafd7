"""Standard output and error, once their reader has gone."""

import io
import os
import sys
from collections.abc import Callable
from errno import EIO, EPIPE
from typing import Any, TextIO


class Pipe(io.FileIO):
    """An output stream that discards what is written after its reader has gone."""

    def __init__(self, descriptor: int, on_close: Callable[[], object] | None) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self._on_close = on_close
        self._may_hang_up = self.isatty()

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno != EPIPE and not (error.errno == EIO and self._may_hang_up):
                raise
        discard(self.fileno())
        if self._on_close is not None:
            self._on_close()
        return len(data)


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
