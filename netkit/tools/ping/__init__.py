"""Round trips in a game's own protocol."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from netkit.core.node import NEVER
from netkit.core.timer import Timer
from netkit.engine.locate import locate
from netkit.engine.runner import Runner
from netkit.engine.target import Target
from netkit.net.failures import UnreachableError
from netkit.net.poller import allow_open_files
from netkit.tools.ping.probers import MAX_SOCKETS, prober_for
from netkit.tools.ping.tracker import ProbeResult

_SHORTEST_LINGER = 0.02
_FILES_PER_TARGET, _OTHER_FILES = 2 * MAX_SOCKETS, 1024


@dataclass(frozen=True)
class PingSchedule:
    count: int | None = None
    interval: float = 1.0
    timeout: float = 1.0
    deadline: float = NEVER

    def wants_more(self, sent: int, received: int) -> bool:
        """Whether to probe again. As in iputils, a deadline makes the count one of replies."""
        return self.count is None or (sent if self.deadline == NEVER else received) < self.count


class Ping(ExitStack):
    """One run of `ping`, which probes all its targets at once."""

    def __init__(self, targets: Sequence[Target], schedule: PingSchedule, family: int) -> None:
        super().__init__()
        allow_open_files(_FILES_PER_TARGET * len(targets) + _OTHER_FILES)
        servers = [locate(target, family=family) for target in targets]
        self._schedule, self._is_abandoned = schedule, False
        with ExitStack() as stack:
            self._runner = runner = stack.enter_context(Runner())
            self._probers = [
                stack.enter_context(prober_for(runner, server, schedule.timeout))
                for server in servers
            ]
            self.push(stack.pop_all())
        self.trackers = [prober.tracker for prober in self._probers]

    def stop(self) -> None:
        self._runner.poller.request_stop()

    def abandon(self) -> None:
        """Stop with no wait for replies that are on their way, which then get no result."""
        self._is_abandoned = True
        self.stop()

    def results(self) -> Iterator[ProbeResult]:
        schedule, trackers = self._schedule, self.trackers
        timer, seq = Timer(schedule.interval), 0
        end = time.perf_counter() + schedule.deadline
        while not self._runner.poller.stop_requested and (now := time.perf_counter()) < end:
            received = min(tracker.received for tracker in trackers)
            if schedule.wants_more(seq, received) and not self._is_busy and timer.fires(now):
                seq += 1
                for prober in self._probers:
                    prober.probe(seq)
                yield from self._take_results(-NEVER)
            wake_at = min(tracker.next_timeout for tracker in trackers)
            if schedule.wants_more(seq, received):
                wake_at = wake_at if self._is_busy else min(wake_at, timer.due)
            elif wake_at == NEVER:
                break
            yield from self._listen(min(wake_at, end))

        # A reply still on its way is not a loss, and the last one may yet have a duplicate.
        linger = max(_SHORTEST_LINGER, 2 * max(tracker.slowest for tracker in trackers))
        end = time.perf_counter() + min(linger, schedule.timeout)
        while time.perf_counter() < end and not self._is_abandoned:
            yield from self._listen(end)
        if self._is_abandoned:
            return
        yield from self._take_results(NEVER)
        for _ in self._runner.end():
            pass

    @property
    def _is_busy(self) -> bool:
        return any(prober.is_busy for prober in self._probers)

    def _listen(self, until: float) -> list[ProbeResult]:
        probers = self._probers
        readable = [sock for prober in probers for sock in prober.readable()]
        writable = [sock for prober in probers for sock in prober.writable()]
        try:
            for _ in self._runner.poll(until, readable, writable):
                pass
        except UnreachableError as error:
            if not any(prober.take_error(error) for prober in probers):
                raise
        for prober in probers:
            prober.read(self._runner.ready)
        return self._take_results(time.perf_counter())

    def _take_results(self, now: float) -> list[ProbeResult]:
        for tracker in self.trackers:
            tracker.expire(now)
        return [result for tracker in self.trackers for result in tracker.take_results()]
