"""Runs nodes on real sockets and the real clock."""

import time
from collections.abc import Generator, Iterator, Sequence

from netkit.core.node import NEVER, Event
from netkit.net.poller import Poller, Readable
from netkit.net.system.keyboard import Keyboard
from netkit.net.transports.sockets import Station, Traffic

GOODBYE_TIME = 2.0


def take_turn(
    stations: Sequence[Station],
    poller: Poller,
    until: float,
    keyboard: Keyboard | None = None,
) -> Iterator[tuple[Station, Traffic | Event]]:
    """Do what is due, wait for the next thing to happen but not past `until`, and handle it."""
    sources: list[Readable] = [keyboard] if keyboard else []
    now = time.monotonic()
    for station in stations:
        was_finished = station.node.finished
        until = min(until, station.node.advance(now))
        yield from ((station, item) for item in station.flush())
        if station.has_backlog or (station.node.finished and not was_finished):
            until = now
        sources += station.sources
    ready = poller.wait(sources, until)
    for station in stations:
        yield from ((station, item) for item in station.read(ready))
    if keyboard and keyboard in ready:
        for key in keyboard.read():
            if key == "quit":
                poller.request_stop()
            else:
                stations[0].node.press(key, time.monotonic())


def drive(
    stations: Sequence[Station],
    poller: Poller,
    *,
    duration: float = NEVER,
    keyboard: Keyboard | None = None,
) -> Generator[Traffic | Event, None, None]:
    """Run until the first station's node finishes, and yield that station's traffic and events.

    On an interrupt, or after `duration`, the node is asked to stop and given a moment to do so.
    """
    lead = stations[0]
    end = time.monotonic() + duration
    stopping = False
    while not lead.node.finished:
        now = time.monotonic()
        if stopping and now >= end:
            break
        if not stopping and (poller.stop_requested or now >= end):
            stopping, end = True, now + GOODBYE_TIME
            lead.node.stop(now)
            continue
        for station, item in take_turn(stations, poller, end, keyboard):
            try:
                if station is lead:
                    yield item
            except GeneratorExit:  # the reader has gone, but the peer is still owed a goodbye
                lead.node.stop(time.monotonic())
                lead.flush()
                raise
    yield from lead.flush()
    yield from lead.end()
