"""One round after another, to catch what works at first and stops later."""

import time
from collections.abc import Iterator
from dataclasses import replace

from netkit.net.poller import Poller
from netkit.tools.doctor.destinations import DELIVERIES, Delivery
from netkit.tools.doctor.measurements import DIRECTIONS, Direction, Measurements
from netkit.tools.doctor.probing.client import ProbeRound, Progress
from netkit.tools.doctor.probing.sockets import ProbeSockets
from netkit.tools.doctor.results import delivery_result

_ROUND_TIME = 7


class History:
    def __init__(self) -> None:
        self._first: Measurements | None = None
        self._has_worked: set[tuple[Delivery, Direction]] = set()
        self._outages: dict[tuple[Delivery, Direction], float] = {}

    def add(self, measured: Measurements, elapsed: float) -> Measurements:
        """Return the measurements, with the sizes and outages known from earlier rounds."""
        first = self._first = self._first or measured
        for key in ((delivery, direction) for delivery in DELIVERIES for direction in DIRECTIONS):
            flows = measured.flows(*key)
            if delivery_result(measured, *key).verdict in ("pass", "warn"):
                self._has_worked.add(key)
            elif key in self._has_worked and (
                measured.there is None or any(map(measured.is_dead, flows))
            ):
                self._outages.setdefault(key, elapsed)
        return replace(
            measured,
            largest_whole=first.largest_whole,
            largest_in_fragments=first.largest_in_fragments,
            outages=dict(self._outages),
        )


def rounds(
    sockets: ProbeSockets, host: str, duration: float, poller: Poller, progress: Progress
) -> Iterator[tuple[float, Measurements]]:
    """Yield each round's start time and measurements, until `duration` or the listener ends."""
    start, history, elapsed = time.monotonic(), History(), 0.0
    while True:
        current = ProbeRound(sockets, host, poller, progress, is_first=not elapsed)
        if (measured := current.run()) is None:
            return
        yield elapsed, history.add(measured, elapsed)
        report, elapsed = current.log.report, time.monotonic() - start
        if elapsed >= duration or (report and report.seconds_left < _ROUND_TIME):
            return
        sockets.refusals.clear()
