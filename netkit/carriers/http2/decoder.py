"""HTTP/2 connections: their frames, sorted into streams."""

from collections import deque
from dataclasses import dataclass, replace

from netkit.carriers.causes import GAP, end_of
from netkit.carriers.http2.assembly import CLOSED, StreamAssembler
from netkit.carriers.http2.messages import Http2Event
from netkit.carriers.http2.streams import Http2Link, Http2Stream, StreamHalf
from netkit.carriers.messages import CarrierMessage, Connection
from netkit.carriers.stream_decoder import DuplexDecoder, StreamDecoder
from netkit.message import CaptureProblem, Endpoint, Message, Packet
from netkit.wire.compression import InflationBudget
from netkit.wire.http2 import DataFrame, GoAwayFrame, HeadersFrame, Http2Frame, Http2Parser
from netkit.wire.http2_frames import HEAD, PREFACE, begins_frames
from netkit.wire.http_head import HttpUnit
from netkit.wire.parsing import Parser

MAX_STREAMS = 10_000
"""The most that are open on one connection. Past it, the oldest is given up."""

_MAX_CLOSING = 32
_TOO_MANY = CaptureProblem(f"over {MAX_STREAMS:,} streams are open")
_UNREAD = CaptureProblem("unreadable bytes follow")


class _FrameMessage(CarrierMessage):
    """A frame on its way to its stream. It is never shown."""

    def __init__(self, packet: Packet, frame: Http2Frame) -> None:
        self.packet, self.frame = packet, frame


@dataclass(eq=False)
class _FrameStream(StreamDecoder[Http2Frame]):
    name = "http2"
    budget: InflationBudget

    def _new_parser(self, *, from_start: bool) -> Parser[Http2Frame]:
        return Http2Parser(self.budget, from_start=from_start)

    def _begins_message(self, data: bytes) -> bool:
        return begins_frames(data)

    def _masked(self, data: bytes) -> bytes:
        """Mask unread bytes, whose compressed headers cannot be searched for secrets."""
        return data[: HEAD.size].ljust(len(data), b"*")

    def _message(self, unit: Http2Frame, packet: Packet, size: int) -> Message:
        return _FrameMessage(packet, unit)


class Http2Decoder(DuplexDecoder):
    def __init__(
        self,
        connection: Connection,
        budget: InflationBudget,
        synced: tuple[bool, bool],
        upgrade: HttpUnit | None = None,
    ) -> None:
        """`synced` has the client's first. `upgrade` is the response that left HTTP/1."""
        super().__init__(
            _FrameStream(connection, True, synced[0], budget),
            _FrameStream(connection, False, synced[1], budget),
        )
        self._link = Http2Link(connection, budget, knows_roles=upgrade is not None)
        self._streams: dict[int, StreamAssembler] = {}
        self._closing: deque[int] = deque()  # kept for the frames that were on their way
        self._held = 0
        if upgrade is not None:  # whose request is answered on stream 1
            first = self._streams[1] = StreamAssembler(self._link, 1)
            first.request.unit.method, first.request.unit.path = upgrade.method, upgrade.path
            first.request.has_ended = True

    @property
    def held(self) -> int:
        return super().held + self._held

    def feed(self, packet: Packet) -> list[Message]:
        link = self._link
        if packet.stream is not None:
            packet.stream.needs_history = True
        if not link.knows_roles:
            saw_start = packet.stream is not None and packet.stream.from_client is not None
            link.knows_roles = saw_start
            if not saw_start and packet.payload.startswith(PREFACE):
                self._learn_client(packet.src)
        side = self._request if packet.src == self.connection.client else self._reply
        was_synced = side.synced
        messages = self._assemble(super().feed(packet))
        if not packet.ends_stream and (side.synced or not was_synced):
            return messages
        empty = replace(packet, payload=b"", missing=0, frames=(), ends_stream=False)
        if packet.ends_stream:
            cause = end_of(packet)
            cause = cause if isinstance(cause, CaptureProblem) else side.cut_cause or cause
            for stream in self._streams.values():
                messages += stream.cut(self._half(stream, packet), empty, cause)
        else:
            cause = GAP if packet.missing else _UNREAD
            for stream in self._streams.values():
                messages += stream.lose(self._half(stream, packet), empty, cause)
        self._held += sum(stream.weigh() for stream in self._streams.values())
        return messages

    def give_up(self, packet: Packet, cause: str) -> list[Message]:
        messages = self._assemble(super().give_up(packet, cause))
        for side in (self._request, self._reply):
            side.lose_sync(loses_message=False)  # which frees its header table
        for stream_id in list(self._streams):
            messages += self._drop(stream_id, packet, cause)
        return messages

    def _assemble(self, read: list[Message]) -> list[Message]:
        messages: list[Message] = []
        for each in read:
            if not isinstance(each, _FrameMessage):
                messages.append(each)
            elif isinstance(each.frame, GoAwayFrame):
                messages.append(self._goaway(each.frame, each.packet))
            else:
                messages += self._add(each.frame, each.packet)
        return messages

    def _add(self, frame: Http2Frame, packet: Packet) -> list[Message]:
        assert not isinstance(frame, GoAwayFrame)
        if (stream := self._streams.get(frame.stream)) is None:
            stream = self._streams[frame.stream] = StreamAssembler(self._link, frame.stream)
        was_closing = stream.is_closing
        if isinstance(frame, DataFrame):
            messages = stream.add_data(self._half(stream, packet), frame, packet)
        elif isinstance(frame, HeadersFrame):
            if not self._link.knows_roles:
                self._learn_roles(stream, frame, packet)
            half = stream.request if frame.is_promise else self._half(stream, packet)
            messages = stream.add_headers(half, frame, packet)
        else:
            messages = stream.reset(packet, frame.error)
        if stream.request.has_ended and stream.response.has_ended and not stream.was_reset:
            self._held -= self._streams.pop(stream.id).held
            return messages
        self._held += stream.weigh()
        if not was_closing and stream.is_closing:
            self._closing.append(stream.id)
        if len(self._closing) > _MAX_CLOSING:
            messages += self._drop(self._closing.popleft(), packet, CLOSED)
        if len(self._streams) > MAX_STREAMS:
            messages += self._drop(next(iter(self._streams)), packet, _TOO_MANY)
        return messages

    def _half(self, stream: Http2Stream, packet: Packet) -> StreamHalf:
        return stream.request if packet.src == self.connection.client else stream.response

    def _drop(self, stream_id: int, packet: Packet, cause: str) -> list[Message]:
        if (stream := self._streams.pop(stream_id, None)) is None:
            return []
        self._held -= stream.held
        return stream.give_up(packet, cause)

    def _goaway(self, frame: GoAwayFrame, packet: Packet) -> Message:
        content = {"error": frame.error, "last_stream": frame.last_stream}
        debug = {"debug": frame.debug.decode(errors="backslashreplace")} if frame.debug else {}
        event = Http2Event(packet, self.connection, "goaway", content | debug)
        event.is_on_grpc = self._link.carries_grpc
        event.interrupts = any(not each.is_closing for each in self._streams.values())
        return event

    def _learn_roles(self, stream: Http2Stream, frame: HeadersFrame, packet: Packet) -> None:
        fields = frame.block.fields
        ends_call = stream.is_grpc and self._half(stream, packet).has_begun  # with its trailers
        if ":status" in fields or "grpc-status" in fields or frame.is_promise or ends_call:
            self._learn_client(packet.dst)
        elif ":method" in fields or ":path" in fields:
            self._learn_client(packet.src)

    def _learn_client(self, client: Endpoint) -> None:
        """Correct the guess from the ports. gRPC's usual one lies among those that clients use."""
        self._link.knows_roles, connection = True, self.connection
        if client != connection.client:
            connection.client, connection.server = connection.server, connection.client
            self._request, self._reply = self._reply, self._request
            for stream in self._streams.values():
                stream.request, stream.response = stream.response, stream.request
