"""A source's events as they happen, or at their recorded pace, for a pipe."""

import time
from collections import Counter
from collections.abc import Iterator

from netkit.core.node import Event
from netkit.engine.analysis.observing import Observers
from netkit.tools.watch.source import Source
from netkit.tools.watch.state import WatchState


class EventFeed:
    def __init__(self, source: Source, speed: float) -> None:
        self.source, self._speed = source, speed
        self.state = WatchState(source.games)
        self.protocols = Counter[str]()
        """How many messages each has had."""
        self._moment = 0.0
        self._first: tuple[float, float] | None = None
        """The first message's time in the capture, and on `perf_counter`."""

    @property
    def now(self) -> float:
        return self.source.now or self._moment

    def follow(self, duration: float) -> Iterator[list[Event]]:
        """Yield each message's events, and no events now and then while a live source is quiet."""
        source, end, observers = self.source, time.perf_counter() + duration, None
        for _, messages in source.batches():
            observers = observers or Observers(source.setup.choice.protocols, source.games)
            matches = source.setup.matches
            if source.is_live:
                yield []
            for message in messages:
                moment = max(message.packet.time or self._moment, self._moment)
                if not (source.is_live or self._wait_for(moment, end)):
                    return
                self._moment = moment
                self.protocols[message.protocol] += 1
                facts = observers.facts(message)
                events = self.state.add(message, facts, message.packet.time or self.now)
                yield events if not events or matches is None or matches(message) else []
            if time.perf_counter() >= end:
                return

    def _wait_for(self, moment: float, end: float) -> bool:
        """Returns whether that time of the capture came before the end."""
        poller = self.source.poller
        first, started = self._first = self._first or (moment, time.perf_counter())
        due = started + (moment - first) / self._speed
        while not poller.stop_requested and time.perf_counter() < min(due, end):
            poller.wait([], min(due, end))
        if not (is_in_time := due <= end and not poller.stop_requested):
            self._moment = first + (time.perf_counter() - started) * self._speed
        return is_in_time
