"""Sorting TCP packets into conversations, each on the carrier that its bytes show."""

from dataclasses import dataclass, field, replace
from math import inf

from netkit.carriers import sniffing
from netkit.carriers.halves import Conversation
from netkit.carriers.messages import Connection
from netkit.carriers.sniffing import Guess
from netkit.core.cache import LruCache
from netkit.message import CaptureProblem, Endpoint, Message, Packet, Stream
from netkit.wire.compression import InflationBudget

MAX_HELD = 128 * 2**20
"""In all connections together. Past it, the one that holds most gives up its messages."""

_MAX_HALF_CLOSED = 1024
_MAX_UNDECIDED = 1024
_FORGOTTEN = CaptureProblem("netkit no longer follows its connection")


@dataclass(eq=False)
class _Connection:
    conversation: Conversation
    streams: dict[Endpoint, Stream | None] = field(default_factory=dict)
    ended: int = 0
    held: int = 0

    def owns(self, packet: Packet) -> bool:
        return self.streams.get(packet.src, packet.stream) is packet.stream

    def add_direction(self, packet: Packet) -> None:
        (other,) = self.streams.values()
        self.streams[packet.src] = packet.stream
        if _saw_start(other) and not _saw_start(packet.stream):
            self.conversation.miss_start(packet)


class Connections:
    def __init__(self, *, guesses: bool) -> None:
        """Without `guesses`, only an unmistakable opening counts."""
        self._guesses = guesses
        self._by_ends: dict[tuple[Endpoint, Endpoint], _Connection] = {}
        self._half_closed: LruCache[_Connection, _Connection] = LruCache(_MAX_HALF_CLOSED, inf)
        self._starts: LruCache[Stream, list[Packet]] = LruCache(_MAX_UNDECIDED, inf)
        self._gaps: LruCache[frozenset[Endpoint], bool] = LruCache(_MAX_UNDECIDED, inf)
        self._budget = InflationBudget()
        self._held = 0
        self.reclaimed = 0

    def link_of(self, packet: Packet) -> Connection | None:
        connection = self._by_ends.get((packet.src, packet.dst))
        return (
            connection.conversation.connection if connection and connection.owns(packet) else None
        )

    def note_gap(self, packet: Packet) -> None:
        """For a connection on no known carrier, which can now be found only midway."""
        self._gaps.put(frozenset((packet.src, packet.dst)), True, 0)

    def feed(self, packet: Packet, forced: Guess | None = None) -> list[Message] | None:
        """None if the packet is on no known carrier."""
        connection = self._by_ends.get((packet.src, packet.dst))
        if connection is None or connection.streams.get(packet.src) is not packet.stream:
            return self._feed_first(packet, forced, connection)
        messages = connection.conversation.feed(packet)
        if connection.conversation.held != connection.held:
            self._account(connection)
        while self._held > MAX_HELD:
            fullest = max(self._by_ends.values(), key=lambda each: each.held)
            cause = CaptureProblem(
                f"over {MAX_HELD // 2**20} MiB of unfinished messages are waiting"
            )
            messages += fullest.conversation.give_up(packet, cause)
            self._account(fullest)
        if packet.ends_stream:
            connection.ended += 1
            if connection.ended == 2:
                self._remove(connection)
            elif evicted := self._half_closed.put(connection, connection, 0):
                messages += self._drop(evicted, packet)
        return messages

    def _feed_first(
        self, packet: Packet, forced: Guess | None, earlier: _Connection | None
    ) -> list[Message] | None:
        """The first of its direction. `earlier` is the connection that has had these ports."""
        if earlier is not None and earlier.owns(packet):
            earlier.add_direction(packet)
            return self.feed(packet)
        messages = self._drop(earlier, packet) if earlier else []
        if packet.missing:
            self.note_gap(packet)
        guess, packet = self._sniff(packet)
        guess = guess or (forced if packet.payload else None)
        if guess is None:
            return messages or None
        self._open(packet, guess)
        return messages + (self.feed(packet) or [])

    def _sniff(self, packet: Packet) -> tuple[Guess | None, Packet]:
        """The packet comes back with any earlier bytes that were too few to judge by."""
        stream = packet.stream
        assert stream is not None
        earlier = self._starts.remove(stream)
        if not packet.payload:
            return None, packet
        if stream.from_client is None or self._gaps.get(frozenset((packet.src, packet.dst)), 0):
            guess = sniffing.at_start(packet.payload)
            return guess or (sniffing.midway(packet.payload) if self._guesses else None), packet
        if earlier == []:  # it has begun as something else
            self._starts.put(stream, earlier, 0)
            return None, packet
        runs = [*(earlier or ()), packet]
        data = b"".join(run.payload for run in runs)
        guess = sniffing.at_start(data)
        if guess is None and self._guesses and not stream.from_client:
            guess = sniffing.from_server(data)
        if guess is None:
            self._starts.put(stream, runs if sniffing.may_yet_start(data) else [], 0)
            return None, packet
        self.reclaimed += len(data) - len(packet.payload)
        return guess, replace(packet, payload=data, frames=[f for r in runs for f in r.frames])

    def _open(self, packet: Packet, guess: Guess) -> None:
        src, dst, stream = packet.src, packet.dst, packet.stream
        from_client = guess.from_client
        if from_client is None and stream is not None:
            from_client = stream.from_client
        if from_client is None:
            from_client = src.port > dst.port
        had_gap = self._gaps.remove(frozenset((src, dst)))
        saw_start = _saw_start(stream) and not had_gap
        guess = guess._replace(is_start=False) if had_gap else guess
        link = Connection(*((src, dst) if from_client else (dst, src)), is_whole=saw_start)
        connection = _Connection(_converse(link, guess, self._budget), {src: stream})
        self._by_ends[src, dst] = self._by_ends[dst, src] = connection

    def _account(self, connection: _Connection) -> None:
        held = connection.conversation.held
        self._held += held - connection.held
        connection.held = held

    def _drop(self, connection: _Connection, packet: Packet) -> list[Message]:
        self._remove(connection)
        return connection.conversation.give_up(packet, _FORGOTTEN)

    def _remove(self, connection: _Connection) -> None:
        link = connection.conversation.connection
        self._held -= connection.held
        self._half_closed.remove(connection)
        for ends in {(link.client, link.server), (link.server, link.client)}:
            del self._by_ends[ends]


def _saw_start(stream: Stream | None) -> bool:
    return stream is not None and stream.from_client is not None


def _converse(link: Connection, guess: Guess, budget: InflationBudget) -> Conversation:
    """Each carrier's parser is imported only when that carrier is seen."""
    if guess.carrier == "http":
        from netkit.carriers.http.decoder import HttpConversation

        return HttpConversation(link, budget, in_step=link.is_whole)
    if guess.carrier == "mqtt":
        from netkit.carriers.mqtt import decoder as mqtt

        return mqtt.converse(link, in_step=guess.is_start)
    if guess.carrier == "websocket":
        from netkit.carriers.websocket import decoder as websocket

        return websocket.converse(link, None, (guess.is_start, guess.is_start))
    from netkit.carriers.opaque import Opaque

    return Opaque(link, "tls", "encrypted")
