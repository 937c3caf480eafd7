"""Engine.IO sessions, followed from polling to WebSocket."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, cast
from weakref import WeakKeyDictionary

from netkit.carriers.decoder import MessageDecoder
from netkit.carriers.messages import (
    HEARTBEAT,
    CarrierMessage,
    Connection,
    EngineIoSession,
    StreamEnd,
)
from netkit.core.cache import LruCache
from netkit.message import Fields, Message, Packet, counted
from netkit.wire import engineio
from netkit.wire.parsing import problem_of
from netkit.wire.text import as_text, json_or_none

if TYPE_CHECKING:
    from netkit.carriers.http.decoder import HttpMessage
    from netkit.carriers.websocket.decoder import WebSocketMessage

MAX_SESSIONS = 8192

_EVENT = re.compile(r'4(?:2|5\d+-)(?:/[^,]*,)?\d*\["')


class EngineMessage(CarrierMessage):
    protocol = "engineio"
    data: str | bytes = ""

    def inner(self) -> Sequence[Packet]:
        return self.payload_packets(_encoded(self.data)) if self.type == "message" else ()

    def exchange_key(self) -> tuple[int, bool] | None:
        return (HEARTBEAT, self.type == "ping") if self.type in ("ping", "pong") else None

    def describe(self) -> str:
        if isinstance(self.data, bytes):
            return f"{self.type}, {counted(len(self.data), 'byte')}"
        if self.type == "open" and "sid" in self.content:
            return f"open session {self.excerpt(self.content['sid'])}"
        return f"{self.type} {self.excerpt(self.data)}".rstrip()


class EngineIoDecoder(MessageDecoder):
    name = "engineio"

    def __init__(self) -> None:
        self._by_id: LruCache[str, EngineIoSession] = LruCache(MAX_SESSIONS)
        self._by_websocket: WeakKeyDictionary[Connection, EngineIoSession] = WeakKeyDictionary()

    def decode_carried(self, carrier: Message, is_certain: bool) -> Sequence[Message] | None:
        if isinstance(carrier, StreamEnd):  # a session does not outlive its WebSocket
            if session := self._by_websocket.get(carrier.connection):
                self._close(session)
            return None
        if carrier.type in ("request", "response"):
            return self._polled(cast("HttpMessage", carrier))
        if carrier.protocol == "websocket" and isinstance(carrier, CarrierMessage):
            return self._framed(cast("WebSocketMessage", carrier))
        return None

    def advice(self) -> list[str]:
        if count := self._by_id.evicted_open:
            sessions = counted(count, "Engine.IO session")
            return [f"{sessions} forgotten while open, past the limit of {MAX_SESSIONS:,}"]
        return []

    def _close(self, session: EngineIoSession) -> None:
        self._by_id.mark_closed(session.id or "")

    def _polled(self, message: "HttpMessage") -> list[CarrierMessage] | None:
        """The Engine.IO packets in a polling body, or None if this is not polling."""
        unit = message.unit
        if "EIO=" not in (unit.path or "") or "upgrade" in unit.headers or "j" in message.query:
            return None
        if (unit.status or 0) >= 400:
            return [_refusal(message)]
        carries = unit.method == ("POST" if unit.status is None else "GET")
        if not (carries and unit.body and unit.is_whole):
            return []
        session = self._session(message, message.query)
        if "sid" not in message.query and unit.status is not None:
            session.revision = engineio.revision_of(unit.body)
        try:
            parts = engineio.split_body(unit.body, session.revision)
        except ValueError as error:
            return [_malformed(message, session, message.text, error)]
        return [self._packet(message, session, part, len(_encoded(part))) for part in parts]

    def _framed(self, message: "WebSocketMessage") -> list[CarrierMessage] | None:
        """The Engine.IO packet in a WebSocket message, or None if this is not Engine.IO."""
        connection, data = message.connection, message.data
        session = self._by_websocket.get(connection)
        if session is None:
            opening = cast("HttpMessage | None", connection.opening)
            if opening is not None and opening.protocol == "http" and "EIO" in opening.query:
                query = opening.query
            elif opening is None and isinstance(data, str) and _EVENT.match(data):
                query = {}
            else:
                return None
            session = self._by_websocket[connection] = self._session(message, query)
        message.session = session
        if message.type == "close":
            self._close(session)
        if message.type not in ("text", "binary") or not message.is_whole:
            return None
        return [self._packet(message, session, data, message.length)]

    def _session(self, message: CarrierMessage, query: dict[str, str]) -> EngineIoSession:
        session_id = query.get("sid")
        session = self._by_id.get(session_id, 0) if session_id else None
        if session is None:
            revision = 3 if query.get("EIO") in ("2", "3") else 4
            session = EngineIoSession(session_id, message.connection.client, revision)
        if session_id:
            self._by_id.put(session_id, session, 0)
        return session

    def _packet(
        self, carrier: CarrierMessage, session: EngineIoSession, part: str | bytes, size: int
    ) -> EngineMessage:
        try:
            kind, data = engineio.parse_packet(part, session.revision)
        except ValueError as error:
            text = part if isinstance(part, str) else part.hex()
            return _malformed(carrier, session, text, error)
        content: Fields = {"data": data} if isinstance(data, str) else {"data_hex": data.hex()}
        if kind == "open" and isinstance(terms := json_or_none(data), dict):
            content = terms | content
            session.id = as_text(terms.get("sid"))
            self._by_id.put(session.id, session, 0)
        if kind == "close":
            self._close(session)
        message = EngineMessage.on(carrier, kind, content, _header(carrier, session), size)
        message.data, message.session = data, session
        return message


def _encoded(data: str | bytes) -> bytes:
    return data.encode() if isinstance(data, str) else data


def _header(carrier: CarrierMessage, session: EngineIoSession) -> Fields:
    return {"session": session.id, "via": "polling" if carrier.protocol == "http" else "websocket"}


def _malformed(
    carrier: CarrierMessage, session: EngineIoSession, text: str, error: ValueError
) -> EngineMessage:
    header, problems = _header(carrier, session), [problem_of(error)]
    message = EngineMessage.on(carrier, "malformed", {"data": text}, header, None, problems)
    message.data, message.session = text, session
    return message


def _refusal(response: "HttpMessage") -> EngineMessage:
    unit, header = response.unit, response.details()
    reasons = response.json if isinstance(response.json, dict) else {}
    message = EngineMessage.on(response, "refusal", reasons | {"data": response.text}, header)
    message.data = f"{unit.status} {response.text}"
    return message
