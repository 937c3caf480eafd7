"""The Socket.IO packets in Engine.IO messages, joined with their attachments."""

from collections.abc import Sequence
from contextlib import suppress
from math import inf
from typing import Any
from zlib import crc32

from netkit.carriers.decoder import MessageDecoder
from netkit.carriers.engineio.decoder import EngineMessage
from netkit.carriers.messages import OPENING, CarrierMessage, EngineIoSession, pairs
from netkit.core.cache import LruCache
from netkit.message import CaptureProblem, Fields, Message, Packet, counted
from netkit.wire.parsing import MAX_MESSAGE, LimitError, problem_of
from netkit.wire.socketio import HEX, Assembler, StrayAttachmentError
from netkit.wire.text import as_text, compact

_MAX_NAMESPACES = 64
_MAX_UNFINISHED = 1024


class SocketIoMessage(CarrierMessage):
    protocol = "socketio"

    def inner(self) -> Sequence[Packet]:
        """An event's arguments are its payloads: attachments and text as they are, else JSON."""
        arguments = self.content["args"] if self.type == "event" else ()
        return [packet for each in arguments for packet in self._holding(_payload(each))]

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
        self._unfinished: LruCache[tuple[EngineIoSession, bool], Assembler] = LruCache(
            _MAX_UNFINISHED, inf
        )
        self._held = self._dropped = 0

    def decode_carried(self, carrier: Message, is_certain: bool) -> Sequence[Message] | None:
        return self._assembled(carrier) if isinstance(carrier, EngineMessage) else None

    def advice(self) -> list[str]:
        if count := self._dropped + len(self._unfinished):
            return [f"{counted(count, 'Socket.IO packet')} left out, for lack of attachments"]
        return []

    def _assembled(self, message: EngineMessage) -> list[CarrierMessage] | None:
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


def _is_all_seen(message: CarrierMessage) -> bool:
    """Polling spreads over connections, of which the capture may lack any."""
    return message.connection.is_whole and (message.header or {}).get("via") == "websocket"


def _payload(argument: Any) -> bytes:
    if isinstance(argument, dict) and argument.keys() == {HEX}:
        with suppress(TypeError, ValueError):  # the sender's own JSON may have that key
            return bytes.fromhex(argument[HEX])
    return (argument if isinstance(argument, str) else compact(argument)).encode()
