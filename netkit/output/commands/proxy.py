"""What a proxy shows: its messages, as it finds time for them, and its closing counts."""

import time
from collections import deque
from collections.abc import Iterable
from dataclasses import asdict

from netkit.core.node import Event
from netkit.message import Message, counted
from netkit.net.poller import Poller
from netkit.output.formats import message_view
from netkit.output.formats.messages import MessageView
from netkit.output.screen import Screen
from netkit.output.spool import Spool
from netkit.tools.proxy import Proxy
from netkit.tools.proxy.inspector import RelayedPacket

MAX_WAITING = 16 * 2**20

_REFRESH_INTERVAL = 0.02
_OVERHEAD = 512  # of an item, and of each message in it
_SLICE = 32
"""How many items are shown at a time: so few that the sockets are not kept waiting."""


def show_proxy(
    screen: Screen, proxy: Proxy, poller: Poller, spool: Spool, duration: float, *, verbose: bool
) -> None:
    """Run the proxy in short turns, and show between them what the output has room for."""
    _introduce(screen, proxy)
    backlog = _Backlog(screen, message_view(screen, verbose=verbose))
    end = time.perf_counter() + duration
    while not poller.stop_requested and time.perf_counter() < end:
        proxy.run(poller, 0 if backlog and spool.has_room else _REFRESH_INTERVAL)
        backlog.add(proxy.inspector.take_pending())
        if spool.has_room:
            backlog.show_some()
    proxy.close()
    backlog.add(proxy.inspector.take_pending())
    while backlog:
        backlog.show_some()
    for remark in proxy.decoding.remarks():
        screen.warning(remark)
    _show_summary(screen, proxy, backlog.not_shown)


def _introduce(screen: Screen, proxy: Proxy) -> None:
    impairment, server = proxy.impairment, proxy.target.url(proxy.server)
    screen.result(proxy.url, {"target": proxy.url}, style="bold cyan")
    seed = f" with --seed {impairment.seed}" if impairment.is_random else ""
    screen.hint(f"relaying to {server}{seed}; Ctrl-C stops")
    if proxy.local.is_loopback:
        screen.hint("only this machine can reach it; --bind 0.0.0.0 opens it to the LAN")
    if proxy.announcer is not None:
        where = ", ".join(f"{each.name} ({each.address})" for each in proxy.announcer.interfaces)
        screen.hint(f"announcing on {where}")


class _Backlog:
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


def _show_summary(screen: Screen, proxy: Proxy, not_shown: int) -> None:
    inspector, seed, is_tcp = proxy.inspector, proxy.impairment.seed, proxy.is_tcp
    if screen.json:
        ways = {way.replace("-", "_"): asdict(counts) for way, counts in inspector.counts.items()}
        totals = {"clients": inspector.client_count, "not_shown": not_shown, "seed": seed}
        screen.records([{"event": "summary", **ways, **totals}])
        return
    unseen = f"; {counted(not_shown, 'message')} not shown" if not_shown else ""
    client, unit = ("connection", "read") if is_tcp else ("client", "datagram")
    screen.paragraph(counted(inspector.client_count, client) + unseen, "bold")
    for direction, counts in inspector.counts.items():
        rest = asdict(counts)
        volume = f"{counted(rest.pop('received'), unit)}, {counted(rest.pop('bytes'), 'byte')}"
        effects = ", ".join(f"{count:,} {effect}" for effect, count in rest.items() if count)
        screen.paragraph(
            f"{direction.replace('-', ' ')}: {volume}" + (f"; {effects}" if effects else "")
        )
