"""Cutting TCP streams into length-prefixed messages, and finding the place again after a gap."""

from abc import abstractmethod
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Protocol, cast

from netkit.carriers.causes import GAP, caused_by, end_of
from netkit.message import CaptureProblem, Frame, Message, Packet, Stream, Undecoded
from netkit.wire.framing import Framing, IncompleteError, OversizedError, Unit
from netkit.wire.protobuf.records import MalformedError

MAX_BUFFERED = 32 * 2**20
"""The limit for all streams. Past it, the stream that holds most gives up its message."""

MAX_LEAD_IN = 1024
"""The most earlier frames that are kept with a message, so that they can be decoded alone."""

_MAX_LEAD_IN_BYTES = 16 * 2**20  # in all streams together
_PACKET_OVERHEAD = 512

_OVER_LIMIT = CaptureProblem(f"over {MAX_BUFFERED:,} bytes of unfinished messages are waiting")


class UnitReader(Protocol):
    name: str
    framing: Framing

    @abstractmethod
    def read_unit(self, unit: Unit, packet: Packet) -> Message: ...

    @abstractmethod
    def is_plausible(self, unit: Unit, packet: Packet) -> bool:
        """Whether this is a message, rather than bytes from the middle of one."""


class LengthPrefixedStreams:
    def __init__(self, reader: UnitReader) -> None:
        self._reader = reader
        self._splitters: dict[Stream, _Splitter] = {}
        self._held = self._lead_in_bytes = 0

    def __contains__(self, stream: Stream | None) -> bool:
        return stream in self._splitters

    def feed(self, packet: Packet) -> list[Message]:
        assert packet.stream is not None
        splitter = self._splitters.get(packet.stream)
        if splitter is None:
            synced = packet.stream.from_client is not None
            splitter = self._splitters[packet.stream] = _Splitter(self._reader, synced)
        messages = self._account(splitter, splitter.feed(packet))
        is_over_limit = self._lead_in_bytes > _MAX_LEAD_IN_BYTES
        if is_over_limit or packet.ends_stream:
            self._lead_in_bytes -= splitter.lead_in_bytes
            splitter.forget_lead_in()
        if packet.ends_stream:
            del self._splitters[packet.stream]
        while self._held > MAX_BUFFERED:
            fullest = max(self._splitters.values(), key=lambda each: each.held)
            messages += self._account(fullest, fullest.split(_OVER_LIMIT))
        return messages

    def _account(self, splitter: "_Splitter", work: Iterator[Message]) -> list[Message]:
        self._held -= splitter.held
        self._lead_in_bytes -= splitter.lead_in_bytes
        messages = list(work)
        self._held += splitter.held
        self._lead_in_bytes += splitter.lead_in_bytes
        return messages


class _Splitter:
    """One stream's buffer. Until it is synced, it tries each place where a message might begin.

    Those are the magic's occurrences, or with no magic the starts of segments.
    """

    def __init__(self, reader: UnitReader, synced: bool) -> None:
        self._reader = reader
        self._synced = synced
        self._buffer = bytearray()
        self._packets: deque[Packet] = deque()
        self._used = 0  # of the first packet's payload
        self._to_discard = 0  # bytes still to come of a message that was given up
        self._lead_in: list[Frame] = []  # since the last segment that began with a message
        self.lead_in_bytes = 0

    @property
    def held(self) -> int:
        return len(self._buffer) + _PACKET_OVERHEAD * len(self._packets)

    def feed(self, packet: Packet) -> Iterator[Message]:
        if packet.ends_stream:
            yield from self.split(end_of(packet))
        elif packet.missing:
            yield from self.split(GAP)
            yield Undecoded.incomplete(packet, self._reader.name)
            self._synced &= packet.missing <= self._to_discard
            self._to_discard = max(self._to_discard - packet.missing, 0)
        elif packet.payload:
            self._buffer += packet.payload
            self._packets.append(packet)
            if size := min(self._to_discard, len(self._buffer)):
                self._to_discard -= size
                problem = CaptureProblem("the rest of a message that is not whole")
                yield self._undecoded(size, "truncated", problem)
            yield from self.split(cause=None)

    def forget_lead_in(self) -> None:
        self._lead_in, self.lead_in_bytes = [], 0

    def split(self, cause: str | None) -> Iterator[Message]:
        """Cut messages off the buffer. With a `cause`, nothing more will come to complete one."""
        reader, data = self._reader, cast(bytes, self._buffer)
        while data:
            try:
                unit = reader.framing.read(data)
            except IncompleteError as error:
                if cause is None:
                    return
                if self._synced:
                    self._synced = error.end is not None
                    self._to_discard = (error.end or len(data)) - len(data)
                    yield self._undecoded(len(data), "truncated", caused_by(cause, error.reason))
                else:
                    yield self._skip(error)
            except MalformedError as error:
                yield self._skip(error)
            else:
                if self._synced or reader.is_plausible(unit, self._packets[0]):
                    self._synced = True
                    yield reader.read_unit(unit, self._take(unit.end))
                else:
                    yield self._skip(None)

    def _skip(self, error: MalformedError | None) -> Message:
        size = self._reader.framing.next_magic(cast(bytes, self._buffer))
        size = size or len(self._packets[0].payload) - self._used
        was_synced, self._synced = self._synced, False
        if was_synced:
            problem = CaptureProblem(error) if isinstance(error, OversizedError) else str(error)
            return self._undecoded(size, "malformed", problem)
        reason = "" if error is None else f" ({error.reason})"
        return self._undecoded(size, "skipped", CaptureProblem(f"no message begins here{reason}"))

    def _undecoded(self, size: int, kind: str, problem: str) -> Message:
        return Undecoded(self._take(size), self._reader.name, kind, [problem])

    def _take(self, size: int) -> Packet:
        """The next bytes, as a packet of the frame that completed them.

        Its frames go back to a segment that begins with a message, so that they decode alone.
        """
        payload = bytes(self._buffer[:size])
        del self._buffer[:size]
        if len(self._lead_in) > MAX_LEAD_IN:
            self.forget_lead_in()
        fresh: list[Frame] = []
        while size:
            last = self._packets[0]
            if not self._used or not self._lead_in:
                fresh += last.frames
            step = min(size, len(last.payload) - self._used)
            size, self._used = size - step, self._used + step
            if self._used == len(last.payload):
                self._packets.popleft()
                self._used = 0
        frames = self._lead_in = self._lead_in + fresh if fresh else self._lead_in
        self.lead_in_bytes += sum(len(frame.data) + _PACKET_OVERHEAD for frame in fresh)
        if not self._used:
            self.forget_lead_in()
        return replace(last, payload=payload, frames=frames)
