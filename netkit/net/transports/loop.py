"""An asyncio loop in a thread of its own, and the mailbox through which it reports."""

import asyncio
import logging
import socket
import threading
import time
from collections import deque
from collections.abc import Coroutine, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from typing import Any, Generic, TypeVar

from netkit.net.poller import wait_for

T = TypeVar("T")

SILENT = logging.Logger("silent", logging.CRITICAL + 1)
"""For the libraries: what goes wrong is reported in netkit's own words."""

_EPOCH_OFFSET = time.time() - time.monotonic()
_MAILBOX_SIZE = 1024
_LONGEST_WAIT = 60.0


def clock() -> float:
    """Seconds since the epoch, which never step."""
    return time.monotonic() + _EPOCH_OFFSET


def monotonic_of(moment: float) -> float:
    return moment - _EPOCH_OFFSET


class LoopThread(ExitStack, Generic[T]):
    """It can be given to `select`, and is readable when there is mail."""

    def __init__(self) -> None:
        super().__init__()
        self.loop = asyncio.new_event_loop()
        self._mail: deque[T] = deque()
        self._bell, self._button = map(self.enter_context, socket.socketpair())
        self._bell.setblocking(False)
        self._button.setblocking(False)
        self._thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self._thread.start()
        self.callback(self._stop)

    def fileno(self) -> int:
        return self._bell.fileno()

    def start(self, work: Coroutine[Any, Any, Any]) -> "Future[Any]":
        future = asyncio.run_coroutine_threadsafe(work, self.loop)
        future.add_done_callback(lambda _: self._ring())
        return future

    def post(self, item: T) -> bool:
        """False while the reader is behind."""
        self._mail.append(item)
        self._ring()
        return len(self._mail) <= _MAILBOX_SIZE

    async def room(self) -> None:
        """Wait while the reader is behind."""
        while len(self._mail) > _MAILBOX_SIZE:
            await asyncio.sleep(0.01)

    def collect(self, seconds: float = 0) -> Iterator[T]:
        """The mail, after waiting that long for some, or for a piece of work to end."""
        if not self._mail:
            wait_for([self], [], min(max(seconds, 0), _LONGEST_WAIT))
        with suppress(BlockingIOError):
            self._bell.recv(2**16)
        for _ in range(len(self._mail)):
            if self._mail:  # a reader may collect again from within its loop
                yield self._mail.popleft()

    def _ring(self) -> None:
        with suppress(OSError):  # it is ringing already, or nobody is left to hear
            self._button.send(b"!")

    def _stop(self) -> None:
        async def cancel_the_rest() -> None:
            tasks = asyncio.all_tasks() - {asyncio.current_task()}
            for task in tasks:
                task.cancel()
            if tasks:
                await asyncio.wait(tasks, timeout=1)

        self.loop.set_exception_handler(lambda *_: None)
        self.start(cancel_the_rest()).result()
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()
