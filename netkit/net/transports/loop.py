"""An asyncio loop in a thread of its own, and the mailbox through which it reports."""

import asyncio
import logging
import socket
import threading
from collections import deque
from collections.abc import Coroutine, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from typing import Any

from netkit.net.transports import Job, Transport

SILENT = logging.Logger("silent", logging.CRITICAL + 1)
"""For the libraries: what goes wrong is reported in netkit's own words."""
_MAILBOX_SIZE = 1024


class LoopThread(ExitStack):
    """Readable when there is mail. All transports share one mailbox, which keeps their order."""

    def __init__(self) -> None:
        super().__init__()
        self.loop = asyncio.new_event_loop()
        self._mail: deque[tuple[Transport, Job]] = deque()
        self._reader, self._writer = map(self.enter_context, socket.socketpair())
        self._reader.setblocking(False)
        self._writer.setblocking(False)
        self._thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self._thread.start()
        self.callback(self._stop)

    def fileno(self) -> int:
        return self._reader.fileno()

    def start(self, work: Coroutine[Any, Any, Any]) -> "Future[Any]":
        return asyncio.run_coroutine_threadsafe(work, self.loop)

    def post(self, transport: Transport, job: Job) -> bool:
        """Queue a job for the runner's thread. False while that is behind."""
        self._mail.append((transport, job))
        with suppress(OSError):  # it is readable already, or nobody is left to read
            self._writer.send(b"!")
        return len(self._mail) <= _MAILBOX_SIZE

    def collect(self) -> Iterator[tuple[Transport, Job]]:
        with suppress(BlockingIOError):
            self._reader.recv(2**16)
        for _ in range(len(self._mail)):
            yield self._mail.popleft()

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
