"""Round trips in a game's own protocol."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from netkit.core.node import NEVER
from netkit.core.timer import Timer
from netkit.net.poller import Poller
from netkit.tools.ping.probers import Prober
from netkit.tools.ping.tracker import ProbeResult

_SHORTEST_LINGER = 0.02


@dataclass(frozen=True)
class Schedule:
    count: int | None = None
    interval: float = 1.0
    timeout: float = 1.0
    deadline: float = NEVER

    def wants_more(self, sent: int, received: int) -> bool:
        """As in iputils, a deadline makes the count one of replies: "wait until it is up"."""
        return self.count is None or (sent if self.deadline == NEVER else received) < self.count


def ping(probers: Sequence[Prober], schedule: Schedule, poller: Poller) -> Iterator[ProbeResult]:
    timer, seq = Timer(schedule.interval), 0
    end = deadline = time.monotonic() + schedule.deadline
    for prober in probers:
        prober.give_up_when(lambda: poller.stop_requested or time.monotonic() >= deadline)
    while not poller.stop_requested and (now := time.monotonic()) < end:
        received = min(prober.tracker.received for prober in probers)
        if schedule.wants_more(seq, received) and timer.fires(now):
            seq += 1
            yield from [probe for prober in probers for probe in prober.probe(seq)]
        wake_at = min(prober.tracker.next_timeout for prober in probers)
        if schedule.wants_more(seq, received):
            wake_at = min(wake_at, timer.due)
        elif wake_at == NEVER:
            break
        yield from _listen(probers, min(wake_at, end), poller)

    # A reply still on its way is not a loss, and the last one may yet have a duplicate.
    linger = max(_SHORTEST_LINGER, 2 * max(prober.tracker.slowest for prober in probers))
    end = time.monotonic() + min(linger, schedule.timeout)
    while time.monotonic() < end:
        yield from _listen(probers, end, poller)
    for prober in probers:
        yield from prober.tracker.expire(NEVER)


def _listen(probers: Sequence[Prober], until: float, poller: Poller) -> list[ProbeResult]:
    readable = [sock for prober in probers for sock in prober.readable()]
    ready = poller.wait(readable, until, [sock for prober in probers for sock in prober.writable()])
    probes = [probe for prober in probers for probe in prober.read(ready)]
    now = time.monotonic()
    return probes + [probe for prober in probers for probe in prober.tracker.expire(now)]
