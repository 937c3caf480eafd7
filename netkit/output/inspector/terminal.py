"""Giving Textual the terminal, which it takes to be on standard input and standard error."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import TextIOWrapper

_KEYBOARD = "CONIN$" if sys.platform == "win32" else "/dev/tty"
_STDIN = 0


@contextmanager
def keyboard_on_stdin() -> Iterator[bool]:
    """Yield whether there is a keyboard. `sys.stdin` goes on reading whatever was piped in."""
    if sys.stdin is None or os.isatty(_STDIN):
        yield sys.stdin is not None
        return
    keyboard = None
    with suppress(OSError):
        keyboard = os.open(_KEYBOARD, os.O_RDWR)
    if keyboard is None:
        yield False
        return
    sys.stdin = piped = TextIOWrapper(os.fdopen(os.dup(_STDIN), "rb"))
    os.dup2(keyboard, _STDIN)
    os.close(keyboard)
    try:
        yield True
    finally:
        piped.detach()  # closing the pipe would wait for a thread that is reading it
        sys.stdin = sys.__stdin__


class _Output:
    """Standard output, whose failure is ignored: Textual waits for ever on a writer that died."""

    def __init__(self) -> None:
        self._file = sys.stdout

    def __getattr__(self, name: str) -> object:
        return getattr(self._file, name)

    def write(self, text: str) -> None:
        encoding = self._file.encoding  # an escape for what it lacks would shift the columns
        with suppress(OSError):
            self._file.write(text.encode(encoding, "replace").decode(encoding))

    def flush(self) -> None:
        with suppress(OSError):
            self._file.flush()


@contextmanager
def drawing_on_stdout() -> Iterator[None]:
    """Textual draws on standard error, which may be going to a file."""
    stderr = sys.__stderr__
    sys.__stderr__ = _Output()  # type: ignore[assignment, misc]
    try:
        yield
    finally:
        sys.__stderr__ = stderr  # type: ignore[misc]
