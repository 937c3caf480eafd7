"""Telling which recorded client each of a server's packets was for."""

from collections.abc import Iterator, Sequence

from netkit.core.cache import LruCache
from netkit.core.replay import MAX_CLIENTS, ClientKey, ReplayItem
from netkit.message import Endpoint, Message, Packet

_MAX_GREETINGS = 16
_MAX_PAIRS = 4 * MAX_CLIENTS

_Ends = tuple[Endpoint, Endpoint]
"""A server and its client."""


class Replies:
    def __init__(self) -> None:
        self._clients: LruCache[_Ends, ClientKey] = LruCache(_MAX_PAIRS)
        self._greetings: LruCache[_Ends, list[Sequence[Message]]] = LruCache(_MAX_PAIRS)

    def greetings_before(self, item: ReplayItem) -> Iterator[ReplayItem]:
        """Note a client's item. If it is the first, give what the server had sent by then."""
        ends = item.packet.dst, item.packet.src
        self._clients.put(ends, item.client, 0)
        for messages in self._greetings.remove(ends) or ():
            yield ReplayItem(item.client, messages[0].packet, messages, True, is_greeting=True)

    def items_in(self, packet: Packet, messages: Sequence[Message]) -> Iterator[ReplayItem]:
        """The reply that a packet is, if it goes to a client that is being replayed."""
        ends = packet.src, packet.dst
        if (client := self._clients.get(ends, 0)) is not None:
            yield ReplayItem(client, packet, messages, is_reply=True)
        elif packet.stream is not None:
            held = self._greetings.get(ends, 0) or []
            self._greetings.put(ends, [*held, messages][:_MAX_GREETINGS], 0)
