"""A real pseudo-terminal, read through a terminal emulator."""

import os
import select
import shlex
import struct
import subprocess
import sys
import time
from types import SimpleNamespace

import psutil
import pyte

from tests.support.hosts import ENVIRONMENT, TIME_LIMIT
from tests.support.needs import ROOT, need_program, skip_on_windows

if sys.platform != "win32":
    import fcntl
    import pty
    import termios


class Terminal:
    def __init__(self, host, command, *more, columns=80, rows=24, env=None, **streams):
        skip_on_windows("it has no pseudo-terminals of Unix's kind")
        self._fd, self._tty = pty.openpty()
        self.screen = pyte.Screen(columns, rows)
        self._stream = pyte.ByteStream(self.screen)
        self.raw = b""
        self.resize(columns, rows)
        self._mode = termios.tcgetattr(self._tty)
        environment = {k: v for k, v in ENVIRONMENT.items() if k not in ("COLUMNS", "LINES", "CI")}
        self.process = subprocess.Popen(
            host.argv(command, *more),
            **dict.fromkeys(("stdin", "stdout", "stderr"), self._tty) | streams,
            env=environment | {"TERM": "xterm-256color", "PYTHONUTF8": "1"} | (env or {}),
            cwd=ROOT,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(1, termios.TIOCSCTTY, 0),
        )
        host.callback(self._close)

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display).rstrip()

    @property
    def is_restored(self):
        return termios.tcgetattr(self._tty) == self._mode and not self.screen.cursor.hidden

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        fcntl.ioctl(self._fd, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self._fd, keys.encode())

    def wait_for(self, wanted):
        """Until the screen holds some text, or a function of this terminal is true."""
        holds = wanted if callable(wanted) else lambda terminal: wanted in terminal.text
        deadline = time.perf_counter() + TIME_LIMIT
        while not holds(self):
            assert time.perf_counter() < deadline, f"never saw {wanted!r} in:\n{self.text}"
            self._read(0.05)

    def finish(self):
        self.wait_for(lambda _: self.process.poll() is not None)
        self.catch_up()
        return self.process.returncode

    def catch_up(self):
        while self._read(0):
            pass

    def read_raw(self, timeout=0):
        """What is waiting, kept from the emulator."""
        return os.read(self._fd, 65536) if select.select([self._fd], [], [], timeout)[0] else b""

    def _read(self, timeout):
        data = self.read_raw(timeout)
        self.raw += data
        self._stream.feed(data)
        return bool(data)

    def _close(self):
        self.process.kill()
        self.process.wait()
        os.close(self._fd)
        os.close(self._tty)


class Shell(Terminal):
    """A command typed into a shell with job control. dash leaves the terminal's modes alone."""

    def __init__(self, host, command, *more, **options):
        need_program("dash")
        shell = SimpleNamespace(argv=lambda _: ["dash", "-i"], callback=host.callback)
        super().__init__(shell, "", env={"PS1": "prompt> "}, **options)
        host.callback(self._kill_jobs)
        self.wait_for("prompt>")
        self.type(shlex.join(host.argv(command, *more)) + "\n")

    def _kill_jobs(self):
        for job in psutil.Process(self.process.pid).children():
            job.kill()
