"""Choosing what to replay to a multicast group."""

from collections import Counter
from collections.abc import Callable

from netkit.core.replay import ReplayOptions
from netkit.errors import UsageError
from netkit.message import Endpoint, Message, counted

_MAX_DESTINATIONS = 20_000
_MAX_LISTED = 12


class RecordedDestinations:
    """Where a capture's datagrams went. A group gets those of one destination only."""

    def __init__(self, group: Endpoint, options: ReplayOptions) -> None:
        self._group, self._options = group, options
        self._all: Counter[Endpoint] = Counter()
        self._chosen: Counter[Endpoint] = Counter()

    def observe(self, message: Message) -> Message:
        packet, where = message.packet, self._options.where
        if len(self._all) < _MAX_DESTINATIONS or packet.dst == self._group:
            self._all[packet.dst] += 1
            if self._options.is_chosen(packet.src) and (where is None or where(message)):
                self._chosen[packet.dst] += 1
        return message

    def rule(self) -> Callable[[Message], str | None]:
        """Keep what went to the group, or if nothing did, to the one place that the user chose."""
        recorded, options = self._group, self._options
        if recorded not in self._all:
            if len(self._chosen) != 1 or not (options.senders or options.where):
                listed = self._chosen or self._all
                places = ", ".join(
                    f"{place} ({counted(count, 'message')})"
                    for place, count in listed.most_common(_MAX_LISTED)
                )
                raise UsageError(
                    f"found nothing that was sent to {recorded}; to send it what went"
                    f" elsewhere, choose one place with --where \"dst == 'ADDR:PORT'\": {places}"
                )
            (recorded,) = self._chosen
        elsewhere = f"not sent to {recorded}"
        return lambda message: None if message.packet.dst == recorded else elsewhere
