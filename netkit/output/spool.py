"""Standard output that never makes its writer wait for its reader."""

import io
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from threading import Event, Thread
from typing import Any

from netkit.output.pipe import Pipe

_ROOM = 2**20
_PERIOD = 0.02
"""The thread polls, as waking it for each line would take the interpreter from the writer."""


class Spool(io.BufferedIOBase):
    """A thread does the writing. Its failure is raised by the next `write`, or by `finish`."""

    def __init__(self, descriptor: int, on_close: Callable[[], object] | None) -> None:
        self._file = Pipe(descriptor, on_close)
        self._chunks: deque[bytes] = deque()
        self._taken = self._written = 0  # each changed by one thread only
        self._failure: OSError | None = None
        self._is_finishing = Event()
        self._thread = Thread(target=self._run, daemon=True)
        self._thread.start()

    @property
    def has_room(self) -> bool:
        return self._taken - self._written < _ROOM or self._failure is not None

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return self._file.isatty()

    def fileno(self) -> int:
        return self._file.fileno()

    def write(self, data: Any) -> int:
        self._raise_failure()
        self._chunks.append(bytes(data))
        self._taken += len(data)
        return len(data)

    def finish(self) -> None:
        self._is_finishing.set()
        self._thread.join()
        self._raise_failure()

    def _raise_failure(self) -> None:
        failure, self._failure = self._failure, None
        if failure is not None:
            raise failure

    def _run(self) -> None:
        is_last = False
        try:
            while not is_last:
                is_last = self._is_finishing.wait(_PERIOD)
                data = b"".join([self._chunks.popleft() for _ in range(len(self._chunks))])
                unwritten = memoryview(data)
                while unwritten:
                    unwritten = unwritten[self._file.write(unwritten) :]
                self._written += len(data)
        except OSError as error:
            self._failure = error


@contextmanager
def spooled_stdout(on_close: Callable[[], object] | None) -> Iterator[Spool]:
    """Send standard output through a Spool, and at the end wait for the reader to take the rest."""
    sys.stdout.flush()
    spool = Spool(sys.stdout.fileno(), on_close)
    text = io.TextIOWrapper(spool, sys.stdout.encoding, sys.stdout.errors, write_through=True)  # type: ignore[type-var]
    try:
        with redirect_stdout(text):
            yield spool
    finally:
        spool.finish()
