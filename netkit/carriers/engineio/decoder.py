"""Engine.IO sessions, followed from polling to WebSocket, and the Socket.IO packets in them."""

import re
from collections.abc import Sequence
from math import inf
from typing import TYPE_CHECKING, cast

from netkit.carriers.messages import CarrierMessage, Connection, EngineIoSession, pairs
from netkit.core.cache import LruCache
from netkit.message import CaptureProblem, Fields, counted
from netkit.wire import engineio
from netkit.wire.parsing import MAX_MESSAGE, LimitError, problem_of
from netkit.wire.socketio import Assembler, StrayAttachmentError
from netkit.wire.text import as_text, json_or_none

if TYPE_CHECKING:
    from netkit.carriers.http.decoder import HttpMessage
    from netkit.carriers.websocket.decoder import WebSocketMessage

MAX_SESSIONS = 8192

_MAX_NAMESPACES = 64
_MAX_UNFINISHED = 1024
_EVENT = re.compile(r'4(?:2|5\d+-)(?:/[^,]*,)?\d*\["')


class EngineMessage(CarrierMessage):
    protocol = "engineio"
    data: str | bytes = ""

    def describe(self) -> str:
        if isinstance(self.data, bytes):
            return f"{self.type}, {counted(len(self.data), 'byte')}"
        if self.type == "open" and "sid" in self.content:
            return f"open session {self.excerpt(self.content['sid'])}"
        return f"{self.type} {self.excerpt(self.data)}".rstrip()


class SocketIoMessage(CarrierMessage):
    protocol = "socketio"

    def describe(self) -> str:
        content = self.fields()
        words = [self.type, "" if content["namespace"] == "/" else content["namespace"]]
        if content.get("ack_id") is not None:
            words.append(f"#{content['ack_id']}")
        if "event" in content:
            words.append(f'"{self.excerpt(content["event"])}"')
        if isinstance(content.get("data"), dict):
            words.append(pairs(content["data"]))
        elif values := content.get("args", content.get("data")):
            words.append(self.excerpt(values))
        return " ".join(filter(None, words))


class Sessions:
    def __init__(self) -> None:
        self._by_id: LruCache[str, EngineIoSession] = LruCache(MAX_SESSIONS, inf)
        self._unfinished: LruCache[tuple[EngineIoSession, bool], Assembler] = LruCache(
            _MAX_UNFINISHED, inf
        )
        self._held = self._dropped = 0

    def end(self, link: Connection) -> None:
        """A session does not outlive its WebSocket."""
        if isinstance(link.above, EngineIoSession):
            self._close(link.above)

    def _close(self, session: EngineIoSession) -> None:
        self._by_id.mark_closed(session.id or "")

    def omissions(self) -> list[str]:
        lines = []
        if count := self._by_id.evicted_open:
            sessions = counted(count, "Engine.IO session")
            lines.append(f"{sessions} forgotten while open, past the limit of {MAX_SESSIONS:,}")
        if count := self._dropped + len(self._unfinished):
            lines.append(f"{counted(count, 'Socket.IO packet')} left out, for lack of attachments")
        return lines

    def polled(self, message: "HttpMessage") -> list[CarrierMessage] | None:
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
        return [
            self._packet(
                message, session, part, len(part.encode() if isinstance(part, str) else part)
            )
            for part in parts
        ]

    def framed(self, message: "WebSocketMessage") -> list[CarrierMessage] | None:
        """The Engine.IO packet in a WebSocket message, or None if this is not Engine.IO."""
        link, data = message.connection, message.data
        if link.above is None:
            opening = cast("HttpMessage | None", link.opening)
            if opening is not None and "EIO" in opening.query:
                link.above = self._session(message, opening.query)
            elif opening is None and isinstance(data, str) and _EVENT.match(data):
                link.above = self._session(message, {})
        if not isinstance(link.above, EngineIoSession):
            return None
        message.session = link.above
        if message.type == "close":
            self._close(link.above)
        if message.type not in ("text", "binary") or not message.is_whole:
            return None
        return [self._packet(message, link.above, data, message.length)]

    def assembled(self, message: EngineMessage) -> list[CarrierMessage] | None:
        """The Socket.IO packet that a message completes, or None if this is not Socket.IO."""
        session = message.session
        if message.type != "message" or session is None:
            return None
        key = session, message.from_client
        assembler = self._unfinished.remove(key) or Assembler()
        self._held -= assembler.held
        found: list[CarrierMessage] = []
        if isinstance(message.data, str) and (abandoned := assembler.abandon()):
            fault = "the next packet came before all its attachments"
            problem = fault if _is_all_seen(message) else CaptureProblem(fault)
            found.append(self._socketio(message, session, abandoned, assembler.size, [problem]))
        try:
            packet = assembler.add(message.data)
        except ValueError as error:
            if session.socket_ids or isinstance(error, LimitError):  # or it may be bare Engine.IO
                is_excused = isinstance(error, StrayAttachmentError) and not _is_all_seen(message)
                problem = CaptureProblem(error) if is_excused else problem_of(error)
                message.problems = [*message.problems, problem]
            return found or None
        if packet is None:
            self._keep(key, assembler)
            return found
        size = max(message.length, assembler.size)
        return [*found, self._socketio(message, session, packet, size)]

    def _socketio(
        self,
        message: EngineMessage,
        session: EngineIoSession,
        packet: tuple[str, Fields],
        size: int,
        problems: Sequence[str] = (),
    ) -> SocketIoMessage:
        kind, content = packet
        is_welcome = kind == "connect" and not message.from_client
        if is_welcome and len(session.socket_ids) < _MAX_NAMESPACES:
            data = content.get("data")
            socket_id = data.get("sid") if isinstance(data, dict) else session.id
            session.socket_ids[content["namespace"]] = as_text(socket_id)
        header = {**(message.header or {}), "player": session.socket_ids.get(content["namespace"])}
        return SocketIoMessage.on(message, kind, content, header, size, problems)

    def _keep(self, key: tuple[EngineIoSession, bool], assembler: Assembler) -> None:
        evicted = self._unfinished.put(key, assembler, 0)
        self._held += assembler.held - (evicted.held if evicted else 0)
        self._dropped += evicted is not None
        while self._held > 4 * MAX_MESSAGE:
            self._held -= self._unfinished.remove_oldest().held
            self._dropped += 1

    def _session(self, message: CarrierMessage, query: dict[str, str]) -> EngineIoSession:
        session_id = query.get("sid")
        session = self._by_id.get(session_id, 0) if session_id else None
        if session is None:
            session = EngineIoSession(
                session_id, message.connection.client, 3 if query.get("EIO") in ("2", "3") else 4
            )
        if session_id:
            self._by_id.put(session_id, session, 0)
        return session

    def _packet(
        self, carrier: CarrierMessage, session: EngineIoSession, part: str | bytes, size: int
    ) -> EngineMessage:
        try:
            kind, data = engineio.parse_packet(part, session.revision)
        except ValueError as error:
            return _malformed(
                carrier, session, part if isinstance(part, str) else part.hex(), error
            )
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


def _is_all_seen(message: CarrierMessage) -> bool:
    """Polling spreads over connections, of which the capture may lack any."""
    return message.connection.is_whole and (message.header or {}).get("via") == "websocket"


def _header(carrier: CarrierMessage, session: EngineIoSession) -> Fields:
    return {"session": session.id, "via": "polling" if carrier.protocol == "http" else "websocket"}


def _malformed(
    carrier: CarrierMessage, session: EngineIoSession, text: str, error: ValueError
) -> EngineMessage:
    header = _header(carrier, session)
    message = EngineMessage.on(
        carrier, "malformed", {"data": text}, header, None, [problem_of(error)]
    )
    message.data, message.session = text, session
    return message


def _refusal(response: "HttpMessage") -> EngineMessage:
    unit = response.unit
    header = {"method": unit.method, "path": unit.path, "status": unit.status}
    reasons = response.json if isinstance(response.json, dict) else {}
    message = EngineMessage.on(response, "refusal", reasons | {"data": response.text}, header)
    message.data = f"{unit.status} {response.text}"
    return message
