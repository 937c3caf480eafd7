"""What a proxy shows: its messages, as it finds time for them, and its closing counts."""

from collections import deque
from collections.abc import Iterable
from dataclasses import asdict

from netkit.core.node import Event
from netkit.message import Message, counted
from netkit.output.messages import MessageView
from netkit.output.screen import Screen
from netkit.tools.proxy.impairment import Direction
from netkit.tools.proxy.inspector import FlowCounts, Inspector
from netkit.tools.proxy.packets import RelayedPacket

MAX_WAITING = 16 * 2**20

_OVERHEAD = 512  # of an item, and of each message in it
_SLICE = 32
"""How many items are shown at a time: so few that the sockets are not kept waiting."""


class Backlog:
    """Relaying comes first. What cannot be shown in time is counted, and left out."""

    def __init__(self, screen: Screen, view: MessageView) -> None:
        self._screen, self._view = screen, view
        self._items: deque[RelayedPacket | Event] = deque()
        self._size = 0
        self.not_shown = 0

    def __bool__(self) -> bool:
        return bool(self._items)

    def add(self, items: Iterable[RelayedPacket | Event]) -> None:
        for item in items:
            if isinstance(item, Event) and item.kind == "warning":
                self._screen.warning(item.text)
            elif self._size < MAX_WAITING:
                self._items.append(item)
                self._size += _size_of(item)
            elif isinstance(item, RelayedPacket):
                if not self.not_shown:
                    self._screen.warning("the output is too slow, so some messages are not shown")
                self.not_shown += 1 if item.decoded is None else len(item.decoded)

    def show_some(self) -> None:
        items = [self._items.popleft() for _ in range(min(len(self._items), _SLICE))]
        self._size -= sum(map(_size_of, items))
        run: list[Message] = []
        for item in items:
            if isinstance(item, Event):
                self._view.show(run)
                self._screen.event(item)
                run = []
            else:
                run += item.messages()
        self._view.show(run)


def _size_of(item: RelayedPacket | Event) -> int:
    if isinstance(item, Event):
        return _OVERHEAD
    # A few bytes of a stream may complete a large message, and many may hold thousands.
    packets = [each.packet for each in item.decoded or ()] if item.packet.stream else [item.packet]
    return _OVERHEAD + sum(_OVERHEAD + len(packet.payload) for packet in packets)


def show_summary(
    screen: Screen, inspector: Inspector, not_shown: int, *, seed: int, is_tcp: bool
) -> None:
    if screen.json:
        ways = {way.replace("-", "_"): asdict(counts) for way, counts in inspector.counts.items()}
        totals = {"clients": inspector.client_count, "not_shown": not_shown, "seed": seed}
        screen.records([{"event": "summary", **ways, **totals}])
        return
    unseen = f"; {counted(not_shown, 'message')} not shown" if not_shown else ""
    screen.line(
        counted(inspector.client_count, "connection" if is_tcp else "client") + unseen, "bold"
    )
    for direction, counts in inspector.counts.items():
        screen.line(_sentence(direction, counts, "read" if is_tcp else "datagram"))


def _sentence(direction: Direction, counts: FlowCounts, noun: str) -> str:
    by_name = asdict(counts)
    volume = f"{counted(by_name.pop('received'), noun)}, {counted(by_name.pop('bytes'), 'byte')}"
    effects = ", ".join(f"{count:,} {effect}" for effect, count in by_name.items() if count)
    return f"{direction.replace('-', ' ')}: {volume}" + (f"; {effects}" if effects else "")
