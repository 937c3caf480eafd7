"""From the runs of a byte stream to messages, resynchronising after a gap or bad bytes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Generic, TypeVar

from netkit.carriers.causes import GAP, caused_by, end_of
from netkit.carriers.messages import Connection, masked_problems
from netkit.message import CaptureProblem, Frame, Message, Packet, Undecoded, counted
from netkit.wire.parsing import MAX_MESSAGE, Parser, problem_of
from netkit.wire.secrets import masked_bytes

T = TypeVar("T")
WholeReader = Callable[[Packet], Message | None]
"""Gives the message that is exactly one run of a stream, or None to leave the run to `feed`."""

_FRAME_OVERHEAD = 256
_SWITCHED = CaptureProblem("the connection has changed protocol")
_RECEIVER_LEFT = CaptureProblem("its receiver had closed the connection")


class UndecodedRun(Undecoded):
    """Bytes of a stream that could not be read, with the secrets starred out."""

    packets: tuple[Packet, Packet] | None = None
    """Its packet masked, and as it is. A gap has no bytes to mask."""

    def inner(self) -> Sequence[Packet]:
        return self.payload_packets(None)

    def _show_secrets(self, shows: bool) -> None:
        if self.packets is not None:
            self.packet = self.packets[1 if shows else 0]


@dataclass(eq=False)
class StreamDecoder(ABC, Generic[T]):
    """One direction of a connection. Until it is `synced`, it waits for a message to begin."""

    name: ClassVar[str]
    connection: Connection
    from_client: bool
    starts_synced: bool

    def __post_init__(self) -> None:
        self.successor: Callable[[Packet], list[Message]] | None = None
        """Takes over the stream, once it has changed protocol."""
        self.cut_cause: CaptureProblem | None = None
        """Why its sender may now close in the middle of a message."""
        self._parser = self._new_parser(from_start=True) if self.starts_synced else None
        self._pending = bytearray()
        self._frames: list[Frame] = []
        self._size = 0
        self._skipped: Packet | None = None
        self._skipped_size = 0

    @abstractmethod
    def _new_parser(self, *, from_start: bool) -> Parser[T]: ...

    @abstractmethod
    def _begins_message(self, data: bytes) -> bool: ...

    @abstractmethod
    def _message(self, unit: T, packet: Packet, size: int) -> Message: ...

    def lose_sync(self, *, loses_message: bool) -> None:
        self._parser, self.connection.is_whole = None, False

    @property
    def synced(self) -> bool:
        return self._parser is not None

    def _masked(self, data: bytes) -> bytes:
        return masked_bytes(data)

    @property
    def held(self) -> int:
        """The bytes held, roughly: the parser and the frames each copy the pending ones."""
        inflated = self._parser.inflated if self._parser is not None else 0
        if not self._size:
            return inflated
        return 3 * len(self._pending) + _FRAME_OVERHEAD * len(self._frames) + inflated

    def feed(self, packet: Packet) -> list[Message]:
        if self.successor is not None:
            return self.give_up(packet, _SWITCHED) + self.successor(packet)
        if packet.missing:
            return self._gap(packet)
        if packet.ends_stream:
            return self._end(packet)
        if self._parser is not None:
            return self._parse(self._parser, packet)
        if not self._begins_message(packet.payload):
            self._skipped = self._skipped or packet
            self._skipped_size += len(packet.payload)
            return []
        self._parser = self._new_parser(from_start=False)
        return self._skip_report() + self._parse(self._parser, packet)

    def read_whole(self, packet: Packet) -> Message | None:
        parser, data = self._parser, packet.payload
        if parser is None or self._size or (unit := parser.read_whole(data)) is None:
            return None
        return self._message(unit, packet, len(data))

    def _gap(self, packet: Packet) -> list[Message]:
        gap = UndecodedRun.incomplete(packet, self.name)
        self.connection.is_whole = False
        if self._parser is not None and self._parser.skip(packet.missing):
            self._size += packet.missing
            return [gap, *self._parse(self._parser, replace(packet, missing=0))]
        messages = self.give_up(packet, GAP)
        self.lose_sync(loses_message=self.synced)
        return [*messages, gap]

    def _end(self, packet: Packet) -> list[Message]:
        cause = end_of(packet)
        if not isinstance(cause, CaptureProblem):
            if self._parser is not None and (unit := self._parser.finish()) is not None:
                return [self._message(unit, *self._take(packet, b""))]
            cause = self.cut_cause or cause
        return self.give_up(packet, cause)

    def give_up(self, packet: Packet, cause: str) -> list[Message]:
        """Turn whatever is unfinished into a message that says why."""
        messages, problem = self._skip_report(), caused_by(cause, "the message is unfinished")
        unit = self._parser.cut(problem) if self._parser else None
        if unit is not None or self._size:
            empty = replace(packet, payload=b"", missing=0, frames=())
            messages.append(self._broken(unit, *self._take(empty, b""), "truncated", problem))
        return messages

    def undecoded(self, packet: Packet, kind: str, problem: str) -> Message:
        safe = replace(packet, payload=self._masked(packet.payload))
        message = UndecodedRun(safe, self.name, kind, masked_problems([problem]))
        message.packets = safe, packet
        return message

    def _parse(self, parser: Parser[T], packet: Packet) -> list[Message]:
        messages, data, start = [], packet.payload, 0
        try:
            for unit, end in parser.feed(data):
                if not self._size and end - start == len(data):  # as most are
                    whole, size = packet, end
                else:
                    whole, size = self._take(packet, data[start:end])
                start = end
                if unit is not None:
                    messages.append(self._message(unit, whole, size))
                if self.successor is not None:
                    rest = replace(packet, payload=data[end:])
                    return messages + (self.successor(rest) if rest.payload else [])
        except ValueError as error:
            return [*messages, self._unreadable(parser, problem_of(error), packet, data[start:])]
        if start < len(data):
            is_contiguous = len(self._pending) == self._size
            self._size += len(data) - start
            if self._size <= MAX_MESSAGE:
                self._pending += data[start:] if is_contiguous else b""
                self._frames += packet.frames
        return messages

    def _unreadable(self, parser: Parser[T], problem: str, last: Packet, tail: bytes) -> Message:
        unit = parser.cut(type(problem)(f"{problem}, so the rest of the segment is not read"))
        kind = "truncated" if isinstance(problem, CaptureProblem) else "malformed"
        return self._broken(unit, *self._take(last, tail), kind, problem)

    def _broken(self, unit: T | None, run: Packet, size: int, kind: str, problem: str) -> Message:
        """The message at which sync is lost: as much of a unit as was read, or else its bytes."""
        if unit is None:
            message = self.undecoded(run, kind, problem)
        else:
            message = self._message(unit, run, size)
        self.lose_sync(loses_message=unit is None)
        return message

    def _take(self, last: Packet, tail: bytes) -> tuple[Packet, int]:
        """The pending bytes and `tail`, as a packet of the frame that completed them."""
        size = self._size + len(tail)
        is_contiguous = len(self._pending) == self._size
        payload = bytes(self._pending) + (tail if is_contiguous else b"")
        frames = [*self._frames, *last.frames]
        self._pending, self._frames, self._size = bytearray(), [], 0
        whole = Packet(last.frame, last.time, last.src, last.dst, payload, frames, 0, last.stream)
        return whole, size

    def _skip_report(self) -> list[Message]:
        """One message for all the skipped bytes. It omits them, since any may be secret."""
        first, size = self._skipped, self._skipped_size
        self._skipped, self._skipped_size = None, 0
        if first is None:
            return []
        problem = CaptureProblem(f"no message begins in the next {counted(size, 'byte')}")
        return [self.undecoded(replace(first, payload=b"", missing=size), "skipped", problem)]


class DuplexDecoder:
    """The two directions of a connection."""

    def __init__(self, request: StreamDecoder[T], reply: StreamDecoder[T]) -> None:
        self._request, self._reply = request, reply
        self.connection, self.name = request.connection, request.name

    @property
    def held(self) -> int:
        return self._request.held + self._reply.held

    def feed(self, packet: Packet) -> list[Message]:
        is_request = packet.src == self.connection.client
        if packet.ends_stream and packet.stream is not None and not packet.stream.is_cut:
            (self._reply if is_request else self._request).cut_cause = _RECEIVER_LEFT
        return (self._request if is_request else self._reply).feed(packet)

    def whole_reader(self, packet: Packet) -> WholeReader | None:
        """The reader of this packet's direction, if the carrier's messages can be read so."""
        return None

    def miss_start(self, packet: Packet) -> None:
        """Note that the capture lacks the start of this packet's direction."""
        stream = self._request if packet.src == self.connection.client else self._reply
        stream.lose_sync(loses_message=False)

    def give_up(self, packet: Packet, cause: str) -> list[Message]:
        client, server = self.connection.client, self.connection.server
        return [
            *self._request.give_up(replace(packet, src=client, dst=server), cause),
            *self._reply.give_up(replace(packet, src=server, dst=client), cause),
        ]
