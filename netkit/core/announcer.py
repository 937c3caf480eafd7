"""What every protocol's fake server shares: the schedule, and noting who responds."""

from abc import abstractmethod

from netkit.core.cache import LruCache
from netkit.core.node import NEVER, Node
from netkit.core.timer import Timer
from netkit.message import Endpoint

_LINGER = 1.0


class Announcer(Node):
    def __init__(self, address: Endpoint, interval: float, limit: int | None) -> None:
        super().__init__()
        self._address = address
        self._timer = Timer(interval)
        self._remaining = NEVER if limit is None else limit
        self._linger = min(interval, _LINGER)
        self._end = NEVER
        self._noted: LruCache[tuple[Endpoint, str], bool] = LruCache(1024, lifetime=60.0)

    @abstractmethod
    def announcement(self) -> bytes: ...

    def advance(self, now: float) -> float:
        if self._remaining and self._timer.fires(now):
            self.send(self.announcement(), self._address)
            self._remaining -= 1
            if not self._remaining:
                self._end = now + self._linger  # for responses to the last one
        self.finished = now >= self._end
        return self._timer.due if self._remaining else self._end

    def note_response(self, source: Endpoint, kind: str, summary: str, now: float) -> None:
        """Report the first of a run of messages of one type from one source."""
        if not self._noted.get((source, kind), now):
            self.report("response", f"{source} sent {summary}", src=source, type=kind)
        self._noted.put((source, kind), True, now)
