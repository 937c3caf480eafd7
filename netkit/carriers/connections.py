"""Sorting a byte stream's packets into connections, and recognising each one's carrier."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from netkit.carriers.base import ConnectionContext, StreamCarrier, StreamMatch
from netkit.carriers.messages import CarrierMessage, Connection, StreamEnd
from netkit.carriers.stream_decoder import DuplexDecoder, WholeReader
from netkit.core.cache import LruCache
from netkit.message import UNKNOWN_LOSS, CaptureProblem, Endpoint, Message, Packet, Stream, ends_of
from netkit.protocol import Decoder
from netkit.wire.compression import InflationBudget

MAX_HELD = 128 * 2**20
"""The limit for a layer's connections. Past it, the one that holds most gives up its messages."""

_MAX_HALF_CLOSED = 1024
_MAX_UNDECIDED = 1024
_MAX_UNSURE, _MAX_UNSURE_RUNS = 32, 16
_OVER_LIMIT = CaptureProblem(f"over {MAX_HELD // 2**20} MiB of unfinished messages are waiting")
_FORGOTTEN = CaptureProblem("netkit no longer follows its connection")

_Matches = list[tuple[StreamMatch, Packet]]


@dataclass(eq=False)
class _Entry:
    decoder: DuplexDecoder
    streams: dict[Endpoint, Stream | None] = field(default_factory=dict)
    ended: int = 0
    held: int = 0

    def owns(self, packet: Packet) -> bool:
        return self.streams.get(packet.src, packet.stream) is packet.stream

    def add_direction(self, packet: Packet) -> None:
        (other,) = self.streams.values()
        self.streams[packet.src] = packet.stream
        if _saw_start(other) and not _saw_start(packet.stream):
            self.decoder.miss_start(packet)


class ConnectionDecoder(Decoder):
    """Decodes all the stream carriers on one layer, since a connection can be only one's."""

    reclaimed_bytes = 0

    def __init__(self, carriers: Sequence[StreamCarrier], *, guesses: bool = True) -> None:
        """Without `guesses`, only an unmistakable opening counts."""
        self.name = carriers[0].name
        self._carriers, self._guesses = carriers, guesses
        self._by_ends: dict[tuple[Endpoint, Endpoint], _Entry] = {}
        self._half_closed: LruCache[_Entry, _Entry] = LruCache(_MAX_HALF_CLOSED)
        self._starts: LruCache[Stream, list[Packet]] = LruCache(_MAX_UNDECIDED)
        self._gaps: LruCache[frozenset[Endpoint], bool] = LruCache(_MAX_UNDECIDED)
        self._unsure: LruCache[frozenset[Endpoint], _Matches] = LruCache(_MAX_UNSURE)
        by_name = {each.upgrade_name or each.name: each for each in carriers}
        self._context = ConnectionContext(InflationBudget(), by_name)
        self._server_ports: set[int] = set()
        self._held = 0

    def note_server_port(self, port: int) -> None:
        self._server_ports.add(port)

    def expects(self, packet: Packet) -> bool:
        entry = self._by_ends.get((packet.src, packet.dst))
        is_known = entry is not None and entry.owns(packet)
        if packet.missing and not is_known:
            self._note_gap(packet)
        return is_known

    def recognise(self, packet: Packet) -> list[Message] | None:
        entry = self._by_ends.get((packet.src, packet.dst))
        if entry is None or entry.streams.get(packet.src) is not packet.stream:
            return self._feed_first(packet)
        messages = entry.decoder.feed(packet)
        if entry.decoder.held != entry.held:
            self._account(entry)
        while self._held > MAX_HELD:
            fullest = max(self._by_ends.values(), key=lambda each: each.held)
            messages += fullest.decoder.give_up(packet, _OVER_LIMIT)
            self._account(fullest)
        if packet.ends_stream:
            entry.ended += 1
            if entry.ended == 2:
                self._remove(entry)
            elif evicted := self._half_closed.put(entry, entry, 0):
                messages += self._drop(evicted, packet)
            messages.append(StreamEnd(packet, entry.decoder.connection, entry.decoder.name))
        return messages

    def is_undecided(self, packet: Packet) -> bool:
        """Whether the stream of a packet that it has just declined is still too short to judge."""
        return packet.stream is not None and bool(self._starts.get(packet.stream, 0))

    def whole_reader(self, packet: Packet) -> WholeReader | None:
        """A quick way to read more of a stream that it has just recognised, if there is one."""
        entry = self._by_ends.get((packet.src, packet.dst))
        return None if entry is None else entry.decoder.whole_reader(packet)

    def decode(self, packet: Packet) -> Sequence[Message]:
        return self.decode_as(self._carriers[0], packet)

    def decode_incomplete(self, packet: Packet) -> Sequence[Message]:
        return self.recognise(packet) or ()

    def decode_as(self, carrier: StreamCarrier, packet: Packet) -> Sequence[Message]:
        """Decode a packet whose connection is `carrier`'s, unless its bytes show another's."""
        assert packet.stream is not None
        saw_start = _saw_start(packet.stream)
        if saw_start and self._may_yet_start(packet.payload):
            return self.recognise(packet) or ()
        ports = self._server_ports
        to_server = packet.dst.port in ports if {packet.src.port, packet.dst.port} & ports else None
        return self._feed_first(packet, StreamMatch(carrier, to_server, saw_start)) or ()

    def decode_alone(self, carrier: StreamCarrier, packet: Packet) -> Sequence[Message]:
        """Decode bytes that have no addresses as the whole of a stream."""
        src, dst = Endpoint("client:2"), Endpoint("server:1")
        run = replace(packet, src=src, dst=dst, stream=Stream(from_client=True))
        found = self._feed_first(run, StreamMatch(carrier, carrier.is_from_client(run.payload)))
        end = self.recognise(replace(run, payload=b"", ends_stream=True))
        return [*(found or ()), *(end or ())]

    def decode_carried(self, carrier: Message, is_certain: bool) -> Sequence[Message] | None:
        """Decode a stream in a carrier's payloads. It shares the outer carrier's Connection."""
        outer = carrier if isinstance(carrier, CarrierMessage) else None
        named = [each for each in self._carriers if outer and each.name in outer.inner_protocol]
        assumed = StreamMatch(named[0], None) if named else None
        found: list[Message] | None = None
        for packet in () if carrier.holds_text else carrier.inner():
            if packet.payload or packet.missing or packet.ends_stream:
                messages = self._feed_first(replace(packet, carrier=None), assumed, outer)
            else:
                messages = [] if self.expects(packet) else None
            if messages is not None:  # the carrier reports its own loss
                kept = (each for each in messages if each.packet.missing != UNKNOWN_LOSS)
                found = [*(found or ()), *kept]
        return found

    def _feed_first(
        self,
        packet: Packet,
        assumed: StreamMatch | None = None,
        outer: CarrierMessage | None = None,
    ) -> list[Message] | None:
        """Feed a packet that may be the first of its direction. None if it is no carrier's."""
        earlier = self._by_ends.get((packet.src, packet.dst))
        if earlier is not None and earlier.owns(packet):
            if packet.src not in earlier.streams:
                earlier.add_direction(packet)
            return self.recognise(packet)
        messages = self._drop(earlier, packet) if earlier else []  # its ports are used again
        if packet.missing:
            self._note_gap(packet)
        match, packet = self._sniff(packet)
        if assumed is not None and packet.payload and not (match and match.is_sure):
            match = assumed
        runs = self._confirmed(match, packet) if packet.payload else []
        if match is None or not runs:
            return messages or None
        self._open(packet, match, outer)
        return messages + [message for run in runs for message in self.recognise(run) or ()]

    def _confirmed(self, match: StreamMatch | None, packet: Packet) -> list[Packet]:
        """The packets to open a matched connection with. Empty until the match is confirmed."""
        ends = ends_of(packet)
        held = self._unsure.remove(ends) or []
        if match is None:
            return []
        held = [(each, run) for each, run in held if each.carrier is match.carrier]
        if match.is_sure or any(
            run.src != packet.src and each.from_client != match.from_client for each, run in held
        ):
            self.reclaimed_bytes += sum(len(run.payload) for _, run in held)
            return [*(run for _, run in held), packet]
        self._unsure.put(ends, [*held, (match, packet)][-_MAX_UNSURE_RUNS:], 0)
        return []

    def _note_gap(self, packet: Packet) -> None:
        """Note a gap in an unrecognised connection, which can then be matched only midway."""
        ends = ends_of(packet)
        self._gaps.put(ends, True, 0)
        self._unsure.remove(ends)

    def _sniff(self, packet: Packet) -> tuple[StreamMatch | None, Packet]:
        """The carrier that a packet matches, and the packet joined with any undecided bytes."""
        stream, data, carriers = packet.stream, packet.payload, self._carriers
        assert stream is not None
        earlier = self._starts.remove(stream)
        if not data:
            return None, packet
        if stream.from_client is None or self._gaps.get(ends_of(packet), 0):
            match = _first(each.match_start(data) for each in carriers)
            if match is None and self._guesses:
                match = _first(each.match_midway(data) for each in carriers)
            return match, packet
        if earlier == []:  # it has begun as something else
            self._starts.put(stream, earlier, 0)
            return None, packet
        runs = [*(earlier or ()), packet]
        data = b"".join(run.payload for run in runs)
        match = _first(each.match_start(data) for each in carriers)
        if match is None and self._guesses and not stream.from_client:
            match = _first(each.match_server(data) for each in carriers)
        if match is None:
            self._starts.put(stream, runs if self._may_yet_start(data) else [], 0)
            return None, packet
        self.reclaimed_bytes += len(data) - len(packet.payload)
        return match, replace(packet, payload=data, frames=[f for r in runs for f in r.frames])

    def _may_yet_start(self, data: bytes) -> bool:
        return any(each.may_yet_start(data) for each in self._carriers)

    def _open(self, packet: Packet, match: StreamMatch, outer: CarrierMessage | None) -> None:
        src, dst, stream = packet.src, packet.dst, packet.stream
        from_client = match.from_client
        if from_client is None and stream is not None:
            from_client = stream.from_client
        if from_client is None:
            from_client = src.port > dst.port
        had_gap = self._gaps.remove(ends_of(packet))
        ends = (src, dst) if from_client else (dst, src)
        is_whole = _saw_start(stream) and not had_gap
        connection = outer.connection if outer else Connection(*ends, is_whole=is_whole)
        is_start = match.is_start and not had_gap
        decoder = match.carrier.open_decoder(connection, self._context, is_start=is_start)
        self._by_ends[src, dst] = self._by_ends[dst, src] = _Entry(decoder, {src: stream})

    def _account(self, entry: _Entry) -> None:
        held = entry.decoder.held
        self._held += held - entry.held
        entry.held = held

    def _drop(self, entry: _Entry, packet: Packet) -> list[Message]:
        self._remove(entry)
        return entry.decoder.give_up(packet, _FORGOTTEN)

    def _remove(self, entry: _Entry) -> None:
        client, server = entry.decoder.connection.client, entry.decoder.connection.server
        self._held -= entry.held
        self._half_closed.remove(entry)
        for ends in {(client, server), (server, client)}:
            del self._by_ends[ends]


def _first(matches: Iterable[StreamMatch | None]) -> StreamMatch | None:
    return next(filter(None, matches), None)


def _saw_start(stream: Stream | None) -> bool:
    return stream is not None and stream.from_client is not None
