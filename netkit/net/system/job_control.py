"""Sharing the terminal with a shell, which takes it back at Ctrl-Z."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from netkit.net.system.keyboard import Keyboard


def has_keyboard() -> bool:
    """Whether keys can be read. A job in the background would be stopped for trying."""
    if sys.stdin is None or not sys.stdin.isatty():
        return False
    if sys.platform != "win32":
        with suppress(OSError):  # it is not this process's terminal, and so cannot stop it
            return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    return True


@contextmanager
def open_keyboard() -> Iterator[Keyboard]:
    """A Keyboard that gives the terminal its own modes while the process is stopped."""
    with ExitStack() as stack:
        if sys.platform != "win32" and sys.stdin.isatty():
            import termios

            usual = termios.tcgetattr(sys.stdin)

            def suspend(*_: object) -> None:
                own = termios.tcgetattr(sys.stdin)
                termios.tcsetattr(sys.stdin, termios.TCSADRAIN, usual)
                signal.signal(signal.SIGTSTP, signal.SIG_DFL)
                signal.raise_signal(signal.SIGTSTP)
                signal.signal(signal.SIGTSTP, suspend)
                # After `bg`, this waits for `fg`, unless a signal ends the command first.
                with suppress(termios.error):
                    termios.tcsetattr(sys.stdin, termios.TCSADRAIN, own)

            stack.callback(signal.signal, signal.SIGTSTP, signal.signal(signal.SIGTSTP, suspend))
        yield stack.enter_context(Keyboard())
