"""Waiting for sockets, a deadline or Ctrl-C, whichever comes first."""

import select
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from math import ceil
from typing import Any, Protocol, Self, TypeVar

_LONGEST_WAIT = 0.2 if sys.platform == "win32" else 60.0  # there, Ctrl-C does not end a select
_STOP_NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")
_STOP_SIGNALS = [number for number in signal.Signals if number.name in _STOP_NAMES]
_WINDOWS_SELECT_SIZE = 512


class Readable(Protocol):
    def fileno(self) -> int: ...


R = TypeVar("R", bound=Readable)


class Poller(ExitStack):
    """Turns Ctrl-C and like signals into a request, so a command can say goodbye and sum up.

    A second one raises KeyboardInterrupt.
    """

    def __init__(self, *, signals: bool = True) -> None:
        """Inside someone else's program, `signals` are left to that program."""
        super().__init__()
        self._takes_signals = signals
        self.stop_requested = False

    def __enter__(self) -> Self:
        self._wakeup, self._waker = map(self.enter_context, socket.socketpair())
        self._waker.setblocking(False)
        if sys.platform == "win32":
            from netkit.net.system.windows import use_fine_timers

            use_fine_timers()
        if self._takes_signals and threading.current_thread() is threading.main_thread():
            for number in _STOP_SIGNALS:
                if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                    self.callback(signal.signal, number, signal.signal(number, self._on_signal))
        return self

    def _on_signal(self, *_: object) -> None:
        if self.stop_requested:
            raise KeyboardInterrupt
        self.request_stop()

    def request_stop(self) -> None:
        self.stop_requested = True
        self.wake()

    def wake(self) -> None:
        """End the current wait. Another thread may call this."""
        with suppress(OSError):  # there is no wait left to end
            self._waker.send(b"!")

    def wait(self, sources: Iterable[R], deadline: float, writable: Sequence[R] = ()) -> list[R]:
        """Return the sources that are ready by `deadline`, a time of `perf_counter`."""
        timeout = min(max(deadline - time.perf_counter(), 0), _LONGEST_WAIT)
        watched: list[Any] = [self._wakeup, *sources]
        ready = wait_for(watched, writable, timeout)
        if self._wakeup in ready:
            self._wakeup.recv(16)
            ready.remove(self._wakeup)
        return ready


def wait_for(readable: Sequence[R], writable: Sequence[R], timeout: float) -> list[R]:
    """The sources that are ready within `timeout` seconds."""
    # select waits in microseconds, where poll and epoll round up to a millisecond.
    try:
        ready, has_room, has_failed = select.select(readable, writable, writable, timeout)
    except ValueError:  # a descriptor above 1,023, or on Windows too many of them
        if sys.platform == "win32":
            if max(len(readable), len(writable)) <= _WINDOWS_SELECT_SIZE:
                raise
            return _wait_in_turns(readable, writable, timeout)
        wanted = {each.fileno(): select.POLLIN for each in readable}
        for each in writable:
            wanted[each.fileno()] = wanted.get(each.fileno(), 0) | select.POLLOUT
        poll = select.poll()
        for descriptor, events in wanted.items():
            poll.register(descriptor, events)
        happened = dict(poll.poll(ceil(timeout * 1000)))
        ready = [each for each in readable if happened.get(each.fileno(), 0) & ~select.POLLOUT]
        return ready + [e for e in writable if happened.get(e.fileno(), 0) & ~select.POLLIN]
    return ready + has_room + has_failed  # Windows reports a failed connection in the third list


def _wait_in_turns(readable: Sequence[R], writable: Sequence[R], timeout: float) -> list[R]:
    end, size = time.perf_counter() + timeout, _WINDOWS_SELECT_SIZE
    while True:
        ready: list[R] = []
        for at in range(0, max(len(readable), len(writable)), size):
            ready += wait_for(readable[at : at + size], writable[at : at + size], 0)
        if ready or time.perf_counter() >= end:
            return ready
        time.sleep(0.001)


def allow_open_files(count: int) -> None:
    """Raise this process's limit on descriptors to `count`, as far as the system permits."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < count:
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (count if hard < 0 else min(count, hard), hard)
            )
