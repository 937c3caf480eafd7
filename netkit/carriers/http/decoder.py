"""HTTP connections, which may be upgraded to another carrier."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any
from urllib.parse import parse_qsl

from netkit.carriers.base import ConnectionContext
from netkit.carriers.http.pairing import Pairing
from netkit.carriers.messages import CarrierMessage, Connection
from netkit.carriers.opaque import Opaque
from netkit.carriers.stream_decoder import DuplexDecoder, StreamDecoder
from netkit.message import CaptureProblem, Endpoint, Fields, Message, Packet, counted
from netkit.wire.event_stream import ServerEvent
from netkit.wire.http import HttpParser, Unit
from netkit.wire.http_head import HttpUnit
from netkit.wire.parsing import Parser
from netkit.wire.text import json_field, json_or_none, text_of

_FIRST_BYTES_OF_WEBSOCKET = (b"\x81", b"\x82", b"\x88", b"\x89", b"\xc1", b"\xc2")
_ANSWERED_EARLY = CaptureProblem("the server had answered it already")
_BINARY_MEDIA = ("proto", "octet-stream", "binary")
_MAX_HELD_REQUEST = 2**16  # each connection may have one
_FORM = "application/x-www-form-urlencoded"

_request_numbers = count(1)


class _Headers(dict[str, str]):
    """Headers in which a filter finds `Content-Type` under its lower-case name."""

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(name.lower(), default)


class HttpMessage(CarrierMessage):
    """A request, or a response with the `method` and `path` of its request if that was seen."""

    protocol = "http"
    request: "HttpMessage | None" = None
    number = 0
    """A request's serial number."""

    def __init__(
        self, packet: Packet, connection: Connection, unit: HttpUnit, size: int, *doubts: str
    ) -> None:
        self.unit, text = unit, text_of(unit.body)
        content = self.details() | {"version": unit.version, "headers": unit.headers, "body": text}
        if text is None:
            content["body_hex"] = unit.body.hex()
        elif "json" in self.media_type or text.lstrip()[:1] in ("{", "["):
            if (value := json_or_none(text)) is not None:
                content["json"] = value
        elif text and self.media_type == _FORM:
            content["form"] = dict(parse_qsl(text, keep_blank_values=True))
        kind = "request" if unit.status is None else "response"
        super().__init__(packet, connection, kind, content, size, [*unit.problems, *doubts])

    @property
    def client(self) -> Endpoint:
        """The client's host with any port, since one client makes many connections."""
        return self.connection.client.any_port

    @property
    def weight(self) -> int:
        """Its size on the wire, or after decompression if that is more."""
        return max(self.length, len(self.unit.body))

    @property
    def route(self) -> str:
        return (self.unit.path or "").partition("?")[0]

    @cached_property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl((self.unit.path or "").partition("?")[2], keep_blank_values=True))

    @property
    def media_type(self) -> str:
        return self.unit.media_type

    @property
    def text(self) -> str:
        return self.content["body"] or ""

    @property
    def json(self) -> Any:
        return self.content.get("json")

    @property
    def refusal(self) -> str | None:
        return f"status {self.unit.status}" if (self.unit.status or 0) >= 400 else None

    @property
    def holds_text(self) -> bool:  # type: ignore[override]
        is_binary = not self.media_type or any(word in self.media_type for word in _BINARY_MEDIA)
        return self.unit.is_whole and not is_binary

    @property
    def holds_binary(self) -> bool:  # type: ignore[override]
        has_body = (self.unit.status or self.unit.method) in (200, 201, "POST", "PUT", "PATCH")
        return has_body and self.unit.method != "HEAD" and "proto" in self.media_type

    @property
    def can_be_held(self) -> bool:  # type: ignore[override]
        return self.type == "request" and self.weight <= _MAX_HELD_REQUEST

    def inner(self) -> Sequence[Packet]:
        return self.payload_packets(self.unit.body if self.unit.is_whole else None)

    def means_empty_payload(self, *, is_routed: bool, is_certain: bool) -> bool:
        method, status = self.unit.method, self.unit.status
        if status is None:
            has_body = method in ("POST", "PUT", "PATCH")
        else:
            has_body = status == 200 and method not in ("HEAD", "OPTIONS")
        return self.holds_binary or (is_routed and has_body)

    def exchange_key(self) -> tuple[int, bool] | None:
        if self.type == "request":
            return self.number, True
        is_reply = self.unit.is_final_response
        return (self.request.number, False) if is_reply and self.request else None

    def details(self) -> Fields:
        return {"method": self.unit.method, "path": self.unit.path, "status": self.unit.status}

    def fields(self) -> Fields:
        fields = super().fields()
        fields["headers"] = _Headers(fields["headers"])
        return fields

    def describe(self) -> str:
        unit, body = self.unit, self.content["body"]
        asked = f"{unit.method} {self.excerpt(unit.path)}"
        line = asked if unit.status is None else str(unit.status)
        if unit.status is not None and unit.method is not None:
            line += f" to {asked}"
        if body is None or (self.media_type == "text/html" and "<" in body):
            return f"{line}: {counted(len(unit.body), 'byte')} {self.media_type}".rstrip()
        return f"{line}: {self.excerpt(body)}" if body else line


class EventMessage(CarrierMessage):
    """One server-sent event."""

    protocol = "http"

    def describe(self) -> str:
        content = self.content
        name = f' "{self.excerpt(content["event"])}"' if "event" in content else ""
        if "data" not in content:
            return super().describe()
        return f"event{name}: {self.excerpt(content['data'])}"


class HttpDecoder(DuplexDecoder):
    def __init__(self, connection: Connection, context: ConnectionContext, *, synced: bool) -> None:
        self.pairing: Pairing[HttpMessage] = Pairing()
        self.budget, self.carriers = context
        self.successor: DuplexDecoder | None = None
        self.requests = _RequestStream(connection, True, synced, self)
        super().__init__(self.requests, _ResponseStream(connection, False, synced, self))

    @property
    def held(self) -> int:
        return self.successor.held if self.successor else super().held + 4 * self.pairing.weight

    def feed(self, packet: Packet) -> list[Message]:
        if packet.acks_unseen and packet.src == self.connection.server:
            self.pairing.doubt()  # it may answer a request that the capture lacks
        request = self.pairing.upgrade
        if (
            request is not None
            and packet.src == self.connection.client
            and packet.payload[:1] in _FIRST_BYTES_OF_WEBSOCKET
        ):
            self.switch(request, None)
        return super().feed(packet)

    def give_up(self, packet: Packet, cause: str) -> list[Message]:
        messages = (self.successor.give_up if self.successor else super().give_up)(packet, cause)
        self.pairing.forget()
        return messages

    def switch(self, request: HttpMessage | None, response: HttpUnit | None) -> None:
        """Change protocol. The capture may lack the response, as one of a single direction does."""
        self.pairing.forget()
        self.pairing.upgrade = None
        terms = response.headers if response else request.unit.headers if request else {}
        carrier = self.carriers.get(terms.get("upgrade", "").lower())
        successor = carrier and carrier.upgrade_decoder(
            self.connection, response, client_is_synced=self._request.synced
        )
        # It is kept as long as the connection, and a real handshake has no body.
        if successor and request and not request.unit.body:
            self.connection.opening = request
        self.successor = successor or Opaque(self.connection, "http", "tunnel")
        self.name = self.successor.name
        self._request.successor = self._reply.successor = self.successor.feed


@dataclass(eq=False)
class _HttpStream(StreamDecoder[Unit]):
    name = "http"
    duplex: HttpDecoder

    def _begins_message(self, data: bytes) -> bool:
        match = self.duplex.carriers[self.name].match_start(data)
        return match is not None and match.from_client == self.from_client

    def lose_sync(self, *, loses_message: bool) -> None:
        super().lose_sync(loses_message=loses_message)
        pairing = self.duplex.pairing
        if loses_message:
            (pairing.lose_request if self.from_client else pairing.lose_response)()
        pairing.doubt()


class _RequestStream(_HttpStream):
    def answer_early(self) -> HttpUnit | None:
        """The request whose body is still on its way, which now needs no other response."""
        head = self._parser.head if isinstance(self._parser, HttpParser) else None
        if head is not None:
            self.cut_cause = _ANSWERED_EARLY
        return head

    def _new_parser(self, *, from_start: bool) -> Parser[Unit]:
        return HttpParser(self.duplex.budget)

    def _message(self, unit: Unit, packet: Packet, size: int) -> Message:
        assert isinstance(unit, HttpUnit)
        message = HttpMessage(packet, self.connection, unit, size)
        message.number = next(_request_numbers)
        if self.cut_cause is _ANSWERED_EARLY:
            self.cut_cause = None
        else:
            self.duplex.pairing.add_request(message)
        return message


class _ResponseStream(_HttpStream):
    def _new_parser(self, *, from_start: bool) -> Parser[Unit]:
        if len(self.duplex.pairing) > 1:  # the responses to some of them may have been missed
            self.duplex.pairing.doubt()
        return HttpParser(self.duplex.budget, self._method_answered)

    def _method_answered(self) -> str | None:
        request, _ = self.duplex.pairing.next_request()
        return request.unit.method if request else None

    def _message(self, unit: Unit, packet: Packet, size: int) -> Message:
        if isinstance(unit, ServerEvent):
            content = unit.fields | json_field(unit.fields.get("data", ""))
            return EventMessage(packet, self.connection, "event", content, size, unit.problems)
        request, doubts = self.duplex.pairing.next_request()
        asked = request.unit if request else None
        if unit.is_final_response:
            asked = asked if len(self.duplex.pairing) else self.duplex.requests.answer_early()
            self.duplex.pairing.add_final_response()
        if asked is not None:
            unit.method, unit.path = asked.method, asked.path
        message = HttpMessage(packet, self.connection, unit, size, *doubts)
        message.request = request
        if unit.status == 101 or (unit.method == "CONNECT" and (unit.status or 0) // 100 == 2):
            self.duplex.switch(request, unit)
        return message
