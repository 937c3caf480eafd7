"""HTTP conversations, which may turn into WebSockets."""

from functools import cached_property
from itertools import count
from typing import Any
from urllib.parse import parse_qsl

from netkit.carriers import sniffing
from netkit.carriers.halves import Conversation, Half
from netkit.carriers.http.pairing import Pairing
from netkit.carriers.messages import CarrierMessage, Connection
from netkit.message import CaptureProblem, Endpoint, Fields, Message, Packet, counted
from netkit.wire.compression import InflationBudget
from netkit.wire.event_stream import ServerEvent
from netkit.wire.http import HttpParser, Unit
from netkit.wire.http_head import HttpUnit
from netkit.wire.parsing import Parser
from netkit.wire.text import json_or_none, text_of

_FIRST_BYTES_OF_WEBSOCKET = (b"\x81", b"\x82", b"\x88", b"\x89", b"\xc1", b"\xc2")
_ANSWERED_EARLY = CaptureProblem("the server had answered it already")
_FORM = "application/x-www-form-urlencoded"

_request_numbers = count(1)


class _Headers(dict[str, str]):
    """So that a filter finds `Content-Type` under its lower-case name."""

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(name.lower(), default)


class HttpMessage(CarrierMessage):
    """A response has the `method` and `path` of its request, if that was seen."""

    protocol = "http"
    unit: HttpUnit
    request: "HttpMessage | None" = None
    number = 0
    """Of a request, unlike any other's."""

    @property
    def client(self) -> Endpoint:
        """Ports say nothing of who asks: one client uses many, a request or a few on each."""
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
    def is_final_response(self) -> bool:
        return (self.unit.status or 0) >= 200 or self.unit.status == 101

    @property
    def refusal(self) -> str | None:
        return f"status {self.unit.status}" if (self.unit.status or 0) >= 400 else None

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

    def read(self, unit: HttpUnit) -> None:
        self.unit, text = unit, text_of(unit.body)
        content: Fields = {"method": unit.method, "path": unit.path, "status": unit.status}
        content |= {"version": unit.version, "headers": unit.headers, "body": text}
        if text is None:
            content["body_hex"] = unit.body.hex()
        elif "json" in self.media_type or text.lstrip()[:1] in ("{", "["):
            if (value := json_or_none(text)) is not None:
                content["json"] = value
        elif text and self.media_type == _FORM:
            content["form"] = dict(parse_qsl(text, keep_blank_values=True))
        self.content = content


class EventMessage(CarrierMessage):
    """One server-sent event."""

    protocol = "http"

    def describe(self) -> str:
        content = self.content
        name = f' "{self.excerpt(content["event"])}"' if "event" in content else ""
        if "data" not in content:
            return super().describe()
        return f"event{name}: {self.excerpt(content['data'])}"


class HttpConversation(Conversation):
    def __init__(self, link: Connection, budget: InflationBudget, *, in_step: bool) -> None:
        self.pairing, self.budget = Pairing(), budget
        self.successor: Conversation | None = None
        requests = self._requests = _RequestHalf(self, link, from_client=True, in_step=in_step)
        super().__init__(link, requests, _ReplyHalf(self, link, from_client=False, in_step=in_step))

    @property
    def held(self) -> int:
        return self.successor.held if self.successor else super().held + 4 * self.pairing.weight

    def feed(self, packet: Packet) -> list[Message]:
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

    def answer_early(self) -> HttpUnit | None:
        """The request whose body is still on its way, which now needs no other response."""
        head = self._requests.head
        if head is not None:
            self._request.excuse = _ANSWERED_EARLY
        return head

    def switch(self, request: HttpMessage | None, response: HttpUnit | None) -> None:
        """The capture may lack the response, as one of a single direction does."""
        self.pairing.forget()
        self.pairing.upgrade = None
        terms = response.headers if response else request.unit.headers if request else {}
        if terms.get("upgrade", "").lower() == "websocket":
            from netkit.carriers.websocket.decoder import converse

            # It is kept as long as the connection, and a real handshake has no body.
            self.connection.opening = None if request and request.unit.body else request
            agreed = ",".join(response.codings("sec-websocket-extensions")) if response else None
            in_step = self._request.in_step, response is not None
            self.successor = converse(self.connection, agreed, in_step)
        else:
            from netkit.carriers.opaque import Opaque

            self.successor = Opaque(self.connection, "http", "tunnel")
        self._request.successor = self._reply.successor = self.successor.feed


class _HttpHalf(Half[Unit]):
    name = "http"

    def __init__(
        self, conversation: HttpConversation, link: Connection, *, from_client: bool, in_step: bool
    ) -> None:
        self._conversation, self._pairing = conversation, conversation.pairing
        super().__init__(link, from_client=from_client, in_step=in_step)

    def _lose_step(self, *, loses_message: bool) -> None:
        super()._lose_step(loses_message=loses_message)
        if loses_message:
            (self._pairing.lose_request if self.from_client else self._pairing.lose_response)()
        self._pairing.doubt()


class _RequestHalf(_HttpHalf):
    @property
    def head(self) -> HttpUnit | None:
        return self._parser.head if isinstance(self._parser, HttpParser) else None

    def _new_parser(self, *, from_start: bool) -> Parser[Unit]:
        return HttpParser(self._conversation.budget)

    def _begins_message(self, data: bytes) -> bool:
        return bool(sniffing.HTTP_REQUEST.match(data))

    def _message(self, unit: Unit, packet: Packet, size: int) -> Message:
        assert isinstance(unit, HttpUnit)
        message = HttpMessage(packet, self.connection, "request", {}, size, unit.problems)
        message.read(unit)
        message.number = next(_request_numbers)
        if self.excuse is _ANSWERED_EARLY:
            self.excuse = None
        else:
            self._pairing.add_request(message)
        return message


class _ReplyHalf(_HttpHalf):
    def _new_parser(self, *, from_start: bool) -> Parser[Unit]:
        if len(self._pairing) > 1:  # the responses to some of them may have been missed
            self._pairing.doubt()
        return HttpParser(self._conversation.budget, self._method_answered)

    def _method_answered(self) -> str | None:
        request, _ = self._pairing.next_request()
        return request.unit.method if request else None

    def _begins_message(self, data: bytes) -> bool:
        return bool(sniffing.HTTP_RESPONSE.match(data))

    def _message(self, unit: Unit, packet: Packet, size: int) -> Message:
        if isinstance(unit, ServerEvent):
            value = (
                json_or_none(data) if (data := unit.fields.get("data", ""))[:1] in "{[" else None
            )
            content = unit.fields if value is None else unit.fields | {"json": value}
            return EventMessage(packet, self.connection, "event", content, size, unit.problems)
        request, doubts = self._pairing.next_request()
        message = HttpMessage(packet, self.connection, "response", {}, size, unit.problems + doubts)
        message.request, message.unit = request, unit
        asked = request.unit if request else None
        if message.is_final_response:
            asked = asked if len(self._pairing) else self._conversation.answer_early()
            self._pairing.add_final_response()
        if asked is not None:
            unit.method, unit.path = asked.method, asked.path
        message.read(unit)
        if unit.status == 101 or (unit.method == "CONNECT" and (unit.status or 0) // 100 == 2):
            self._conversation.switch(request, unit)
        return message
