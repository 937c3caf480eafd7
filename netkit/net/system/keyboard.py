"""Single key presses from the terminal."""

import os
import re
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Self

from netkit.errors import UsageError
from netkit.net.poller import Readable

_KEY = re.compile(r"\x1b(?:\[[0-9;]*|O)[@-~]|.", re.DOTALL)
_ARROWS = {"A": "up", "B": "down", "C": "right", "D": "left"}
_QUIT = ("q", "\x1b", "\x04")  # also Esc and Ctrl-D

_CONSOLE_POLL = 0.005
_CONSOLE_PREFIXES = ("\x00", "\xe0")  # a special key's code follows
_CONSOLE_ARROWS = {"H": "\x1b[A", "P": "\x1b[B", "M": "\x1b[C", "K": "\x1b[D"}


class Keyboard(ExitStack):
    """Holds the terminal in key-at-a-time mode, without echo, and restores it on exit."""

    def __enter__(self) -> Self:
        if not sys.stdin.isatty():
            raise UsageError("--keys needs a terminal; in a script, give the moves as arguments")
        self._source: Readable
        self._read: Callable[[int], bytes]
        if sys.platform == "win32":
            import msvcrt

            self._source = relay = self._relay(msvcrt.kbhit, msvcrt.getwch)
            self._read = relay.recv
        else:
            import termios
            import tty

            self._source, self._read = sys.stdin, partial(os.read, sys.stdin.fileno())
            self.callback(termios.tcsetattr, self, termios.TCSAFLUSH, termios.tcgetattr(self))
            tty.setcbreak(self.fileno())
        return self

    def fileno(self) -> int:
        return self._source.fileno()

    def read(self) -> list[str]:
        """Return the keys pressed: lower-case characters, arrows by name, and `quit`."""
        typed = self._read(1024).decode(errors="ignore")
        return [_name(key) for key in _KEY.findall(typed)] if typed else ["quit"]

    def _relay(self, has_key: Callable[[], object], next_key: Callable[[], str]) -> socket.socket:
        """Windows can wait only for sockets, so a thread copies the console's keys to one."""
        reader, writer = map(self.enter_context, socket.socketpair())
        is_over = threading.Event()

        def copy() -> None:
            while not is_over.wait(_CONSOLE_POLL):
                while has_key():
                    key = next_key()
                    if key in _CONSOLE_PREFIXES:
                        key = _CONSOLE_ARROWS.get(next_key(), "")
                    writer.sendall(key.encode(errors="ignore"))

        thread = threading.Thread(target=copy, daemon=True)
        thread.start()
        self.callback(thread.join, 1)
        self.callback(is_over.set)
        return reader


def _name(key: str) -> str:
    if len(key) > 1:
        return _ARROWS.get(key[-1], "")
    return "quit" if key.lower() in _QUIT else key.lower()
