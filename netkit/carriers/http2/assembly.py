"""From the frames of one HTTP/2 stream to its request and its response."""

from copy import copy
from dataclasses import replace

from netkit.carriers.causes import caused_by
from netkit.carriers.http2.messages import Http2Data, Http2Event, Http2Message
from netkit.carriers.http2.streams import Http2Stream, StreamHalf
from netkit.message import CaptureProblem, Fields, Message, Packet, counted
from netkit.wire.grpc import GrpcParser, GrpcUnit, begins_messages, is_grpc
from netkit.wire.http import plain_body
from netkit.wire.http2 import DataFrame, HeadersFrame
from netkit.wire.http_head import HttpUnit

CLOSED = CaptureProblem("its stream was closed")

_NO_START = CaptureProblem("the capture lacks its start")
_MAY_LACK = CaptureProblem("a gap may hide a part of the body")


class StreamAssembler(Http2Stream):
    """A stream that takes frames, and gives the messages that they complete."""

    def add_headers(self, half: StreamHalf, frame: HeadersFrame, packet: Packet) -> list[Message]:
        block = frame.block
        has_pseudo = next(iter(block.fields), "").startswith(":")
        if half.has_ended:
            return []
        if half.has_begun or not (has_pseudo or block.unknown):
            return self._add_trailers(half, frame, packet)
        half.set_head(frame, packet)
        unit = half.unit
        if half is self.response:
            unit.method, unit.path = self.request.unit.method, self.request.unit.path
            if (unit.status or 200) < 200:  # the final response is still to come
                self.response = StreamHalf()
                return [self._whole(half, packet, "response")]
        if (is_grpc(unit.media_type) and not unit.codings("content-encoding")) or (
            half.may_be_grpc and self._seems_grpc(unit.headers)
        ):
            half.has_ended = frame.ends_stream
            return self._begin_messages(half, packet)
        return self.end(half, packet) if frame.ends_stream else []

    def add_data(self, half: StreamHalf, frame: DataFrame, packet: Packet) -> list[Message]:
        if half.has_ended:
            return []
        messages: list[Message] = []
        if half.parser is None and half.may_be_grpc:
            if self._seems_grpc({}) or begins_messages(frame.data):
                messages = self._begin_messages(half, packet)
            elif half.is_contiguous and half.has_head and frame.data:
                half.may_be_grpc = False
        self.link.budget.credit(len(frame.data))
        half.size += len(frame.data) + frame.missing
        if half.parser is not None:
            units = half.parser.feed(frame.data)
            if frame.missing:
                units += half.parser.skip(frame.missing)
            messages += self._data(units, packet)
        else:
            half.body.add(frame.data)
            if frame.missing:
                half.body.skip()
                half.is_contiguous = False
        return messages + self.end(half, packet) if frame.ends_stream else messages

    def end(self, half: StreamHalf, packet: Packet) -> list[Message]:
        """Finish a half that its sender has ended normally."""
        half.has_ended = True
        if half.parser is not None:
            units = half.parser.cut("the message is unfinished, and its stream ends")
            return self._data(units, packet)
        if not (half.has_head or half.size):
            return []
        return [self._whole(half, packet, self._type_of(half))]

    def cut(self, half: StreamHalf, packet: Packet, cause: str) -> list[Message]:
        """Give up whatever is unfinished in a half. Whole gRPC messages may still follow."""
        if half.has_ended or not half.has_begun:
            return []
        problem = caused_by(cause, "the message is unfinished")
        if half.parser is not None:
            return self._data(half.parser.cut(problem), packet)
        half.body.stop(problem)
        return self.end(half, packet)

    def lose(self, half: StreamHalf, packet: Packet, cause: str) -> list[Message]:
        """Note that frames in a half's direction were lost, and may have belonged to it."""
        half.is_contiguous = False
        if half.parser is not None:
            messages = self.cut(half, packet, cause)
            half.parser.lose_sync()
            return messages
        if half.has_begun and not half.has_ended:
            half.body.stop(_MAY_LACK)
        return []

    def reset(self, packet: Packet, error: str) -> list[Message]:
        event = self._event(packet, "reset", {"error": error})
        has_begun = self.request.has_begun or self.response.has_begun
        event.is_on_grpc = self.is_grpc if has_begun else self.link.carries_grpc
        event.interrupts, self.was_reset = has_begun and not self.is_closing, True
        return [*self.give_up(packet, CLOSED), event]

    def give_up(self, packet: Packet, cause: str) -> list[Message]:
        client, server = self.link.connection.client, self.link.connection.server
        empty = replace(packet, payload=b"", missing=0, frames=(), ends_stream=False)
        return [
            *self.cut(self.request, replace(empty, src=client, dst=server), cause),
            *self.cut(self.response, replace(empty, src=server, dst=client), cause),
        ]

    def _event(self, packet: Packet, kind: str, content: Fields) -> Http2Event:
        event = Http2Event(packet, self.link.connection, kind, {"stream": self.id} | content)
        event.stream, event.is_on_grpc = self, self.is_grpc
        return event

    def _seems_grpc(self, headers: dict[str, str]) -> bool:
        """Whether a body looks like gRPC, for a half whose content type the capture lacks."""
        may_be = self.request.may_be_grpc and self.request.unit.method in ("POST", None)
        return (
            self.is_grpc
            or (self.link.carries_grpc and may_be)
            or any(name.startswith("grpc-") for name in headers)
        )

    def _add_trailers(self, half: StreamHalf, frame: HeadersFrame, packet: Packet) -> list[Message]:
        block = frame.block
        if half.parser is None and (half.has_head or half.size):
            half.unit.headers = half.unit.headers | block.fields
            half.unit.problems += block.problems
            half.unknown += block.unknown
            return self.end(half, packet)
        self.is_grpc = self._seems_grpc(block.fields)
        unknown = {"unknown_headers": block.unknown} if block.unknown else {}
        event = self._event(packet, "trailers", {"headers": block.fields} | unknown)
        event.problems = block.problems
        return [*self.end(half, packet), event]

    def _begin_messages(self, half: StreamHalf, packet: Packet) -> list[Message]:
        self.is_grpc = self.link.carries_grpc = True
        unit = half.unit
        encoding = unit.headers.get("grpc-encoding", "" if half.is_head_known else None)
        from_start = half.has_head and half.is_contiguous and not half.size
        half.parser = GrpcParser(self.link.budget, unit.media_type, encoding, from_start=from_start)
        half.parser.skipped = half.size
        half.body.data.clear()
        if not half.has_head:
            return []
        head = self._message(half, packet, self._type_of(half), unit, len(packet.payload))
        head.is_head_only, head.ends_stream = True, half.has_ended
        return [head]

    def _data(self, units: list[GrpcUnit], packet: Packet) -> list[Message]:
        return [Http2Data(packet, self, unit) for unit in units]

    def _whole(self, half: StreamHalf, packet: Packet, kind: str) -> Http2Message:
        unit = copy(half.unit)
        if not half.has_head:
            unit.method, unit.path = self.request.unit.method, self.request.unit.path
            half.body.stop(_NO_START)
        elif half.unknown and not unit.problems:
            lacking = counted(half.unknown, "header")
            unit.problems.append(
                CaptureProblem(f"the capture lacks the table entries of {lacking}")
            )
        unit.body, unit.is_whole = plain_body(unit, half.body, self.link.budget)
        half.body.data.clear()
        return self._message(half, packet, kind, unit, half.head_size + half.size)

    def _message(
        self, half: StreamHalf, packet: Packet, kind: str, unit: HttpUnit, size: int
    ) -> Http2Message:
        message = Http2Message(packet, self, kind, unit, size)
        if half.unknown:
            message.content["unknown_headers"] = half.unknown
        if kind == "request" and not unit.body:  # which tells what host the connection is to
            self.link.connection.opening = self.link.connection.opening or message
        return message

    def _type_of(self, half: StreamHalf) -> str:
        return "request" if half is self.request else "response"
