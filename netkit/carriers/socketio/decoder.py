"""The Socket.IO packets in Engine.IO messages, joined with their attachments."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from zlib import crc32

from netkit.carriers.decoder import MessageDecoder
from netkit.carriers.engineio.decoder import EngineMessage
from netkit.carriers.messages import OPENING, CarrierMessage, EngineIoSession, pairs
from netkit.core.cache import LruCache
from netkit.message import CaptureProblem, Fields, Message, Packet, counted
from netkit.wire.parsing import MAX_MESSAGE, LimitError, problem_of
from netkit.wire.socketio import HEX, SocketIoUnit, StrayAttachmentError, assemble
from netkit.wire.text import as_text

_MAX_NAMESPACES = 64
_MAX_UNFINISHED = 1024

_Direction = tuple[EngineIoSession, bool]


class SocketIoMessage(CarrierMessage):
    protocol = "socketio"

    def inner(self) -> Sequence[Packet]:
        """An event's arguments are its payloads: attachments and text as they are, else JSON."""
        arguments = self.content["args"] if self.type == "event" else ()
        return [packet for each in arguments for packet in self.payload_packets(_payload(each))]

    def exchange_key(self) -> tuple[int, bool] | None:
        namespace = crc32(self.content["namespace"].encode())
        if self.type in ("connect", "connect_error"):
            return OPENING - namespace, self.from_client
        ack_id = self.content.get("ack_id")
        return None if ack_id is None else (namespace << 32 | ack_id, self.type == "event")

    def details(self) -> Fields:
        return {**super().details(), "event": self.content.get("event")}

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


class SocketIoDecoder(MessageDecoder):
    name = "socketio"

    def __init__(self) -> None:
        self._unfinished: LruCache[_Direction, SocketIoUnit] = LruCache(_MAX_UNFINISHED)
        self._held = self._dropped = 0

    def advice(self) -> list[str]:
        if count := self._dropped + len(self._unfinished):
            return [f"{counted(count, 'Socket.IO packet')} left out, for lack of attachments"]
        return []

    def decode_carried(self, carrier: Message, is_certain: bool) -> Sequence[Message] | None:
        """The Socket.IO packet that a message completes, or None if this is not Socket.IO."""
        if not isinstance(carrier, EngineMessage) or carrier.type != "message":
            return None
        session = carrier.session
        assert session is not None
        direction = session, carrier.from_client
        found = []
        if waiting := self._unfinished.remove(direction):
            self._held -= waiting.size
            if isinstance(carrier.data, str):
                fault = "the next packet came before all its attachments"
                problem = fault if _is_all_seen(carrier) else CaptureProblem(fault)
                found.append(_message(carrier, session, waiting, waiting.size, problem))
        try:
            unit = assemble(carrier.data, waiting)
        except ValueError as error:
            if session.socket_ids or isinstance(error, LimitError):  # or it may be bare Engine.IO
                is_excused = isinstance(error, StrayAttachmentError) and not _is_all_seen(carrier)
                problem = CaptureProblem(error) if is_excused else problem_of(error)
                carrier.problems = [*carrier.problems, problem]
            return found or None
        if unit.lacking:
            self._keep(direction, unit)
            return found
        return [*found, _message(carrier, session, unit, max(carrier.length, unit.size))]

    def _keep(self, direction: _Direction, unit: SocketIoUnit) -> None:
        evicted = self._unfinished.put(direction, unit, 0)
        self._held += unit.size - (evicted.size if evicted else 0)
        self._dropped += evicted is not None
        while self._held > 4 * MAX_MESSAGE:
            self._held -= self._unfinished.remove_oldest().size
            self._dropped += 1


def _message(
    carrier: EngineMessage, session: EngineIoSession, unit: SocketIoUnit, size: int, *problems: str
) -> SocketIoMessage:
    namespace, data = unit.fields["namespace"], unit.fields.get("data")
    is_welcome = unit.type == "connect" and not carrier.from_client
    if is_welcome and len(session.socket_ids) < _MAX_NAMESPACES:
        socket_id = data.get("sid") if isinstance(data, dict) else session.id
        session.socket_ids[namespace] = as_text(socket_id)
    header = carrier.details() | {"player": session.socket_ids.get(namespace)}
    return SocketIoMessage.on(carrier, unit.type, unit.fields, header, size, problems)


def _is_all_seen(message: CarrierMessage) -> bool:
    """Whether all of a session was captured, which is unknown with polling's many connections."""
    return message.connection.is_whole and message.details().get("via") == "websocket"


def _payload(argument: Any) -> bytes:
    if isinstance(argument, dict) and argument.keys() == {HEX}:
        with suppress(TypeError, ValueError):  # the sender's own JSON may have that key
            return bytes.fromhex(argument[HEX])
    return as_text(argument).encode()
