"""Following a feed, and keeping a scene up to date with it."""

import time
from collections.abc import Iterator

from netkit.core.node import Event
from netkit.net.poller import Poller
from netkit.net.system.keyboard import Keyboard
from netkit.tools.watch.sources import Source
from netkit.tools.watch.state import WatchState

REFRESH_INTERVAL = 0.1


def follow(
    source: Source, state: WatchState, poller: Poller, duration: float, keyboard: Keyboard | None
) -> Iterator[list[Event]]:
    """Yield the news at each moment to redraw.

    With a keyboard, a capture that has ended stays until the user leaves.
    """
    end = time.monotonic() + duration
    while not poller.stop_requested and (now := time.monotonic()) < end:
        messages, until = [], min(now + REFRESH_INTERVAL, end)
        for key in keyboard.read() if keyboard and poller.wait([keyboard], now) else ():
            if key == "quit":
                return
            messages += source.press(key)
        events: list[Event] = []
        while True:
            messages += source.poll(until, poller)
            for message in messages:
                events += state.add(message, message.packet.time or source.now)
            messages = []
            if (
                poller.stop_requested
                or time.monotonic() >= until
                or (source.is_over and not source.keys)
            ):
                break
        yield events
        if source.is_over and not (keyboard and source.keys):
            return
