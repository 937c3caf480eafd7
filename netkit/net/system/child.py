"""A user's command, running for as long as netkit needs it."""

import subprocess
import sys
from contextlib import suppress
from io import BufferedReader
from threading import Event, Thread
from typing import Self, cast

from netkit.net.system import supervisor

_KEPT_BYTES = 2**14


class ChildProgram:
    """A shell command in a process group of its own, which ends with the `with` block."""

    def __init__(self, command: str) -> None:
        self._command = command
        self._output, self._is_cut = b"", False
        self._exit_code: int | None = None
        self._has_exited = Event()

    def __enter__(self) -> Self:
        pipe = subprocess.PIPE
        self._supervisor = subprocess.Popen(
            [sys.executable, "-I", "-S", supervisor.__file__, self._command],
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._readers = [Thread(target=each, daemon=True) for each in (self._read, self._await)]
        for reader in self._readers:
            reader.start()
        return self

    def __exit__(self, *_: object) -> None:
        cast(BufferedReader, self._supervisor.stdin).close()
        with suppress(subprocess.TimeoutExpired):
            self._supervisor.wait(2 * supervisor.GRACE)
        for reader in self._readers:
            reader.join(1)

    def exit_code(self, within: float) -> int | None:
        """The command's exit code, which is negative for a signal, or None if it still runs."""
        self._has_exited.wait(within)
        return self._exit_code

    @property
    def output(self) -> str:
        """The end of what it wrote to stdout and stderr."""
        text = self._output.decode(errors="replace")
        # A line that has lost its start may have lost the name that marks a secret in it.
        return text.partition("\n")[2] if self._is_cut else text

    def _read(self) -> None:
        with cast(BufferedReader, self._supervisor.stderr) as stream:
            while data := stream.read1():
                self._is_cut |= len(self._output) + len(data) > _KEPT_BYTES
                self._output = (self._output + data)[-_KEPT_BYTES:]

    def _await(self) -> None:
        with cast(BufferedReader, self._supervisor.stdout) as stream:
            self._exit_code = int(stream.readline() or self._supervisor.wait())
        self._has_exited.set()
