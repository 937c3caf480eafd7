"""Passing each message up through the layers that ride on it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, cast

from netkit.carriers import sniffing
from netkit.carriers.engineio.decoder import EngineMessage, Sessions
from netkit.carriers.halves import Conversation, WebUndecoded
from netkit.carriers.interpreter import MAX_SERVERS
from netkit.carriers.layered import LayeredProtocol
from netkit.carriers.messages import CarrierMessage, Connection
from netkit.message import Message, Packet, counted

if TYPE_CHECKING:
    from netkit.carriers.http.decoder import HttpMessage
    from netkit.carriers.websocket.decoder import WebSocketMessage

_MAX_WAITING = 2**16
"""Each connection may have one request waiting."""


class Layers:
    def __init__(self, protocols: Sequence[LayeredProtocol], server_ports: set[int]) -> None:
        self._wanted = {protocol.name for protocol in protocols}
        self._needed = {name for each in protocols for name in (each.name, *each.carriers)}
        self._sessions = Sessions()
        games = {game: each.carriers for each in protocols if (game := each.interpreter())}
        self._games = list(games)
        self._readers = {name: [g for g in games if name in games[g]] for name in self._needed}
        for game in games:
            game.server_ports = server_ports
        self._awaiting_answer: dict[Connection, CarrierMessage] = {}

    def climb(self, messages: Sequence[Message]) -> list[Message]:
        shown: list[Message] = []
        for message in messages:
            # Nothing but games rides on MQTT.
            if message.protocol == "mqtt" and isinstance(message, CarrierMessage):
                shown += self._as_game(message)
            else:
                shown += self._climb(message)
        return shown

    def end(self, link: Connection, packet: Packet) -> list[Message]:
        """What was still held for a connection, one direction of which has ended."""
        self._sessions.end(link)
        if isinstance(link.above, Conversation):
            return self.climb(link.above.feed(packet))
        request = self._awaiting_answer.pop(link, None)
        return self._as_game(request) if request else []

    def omissions(self) -> list[str]:
        lines = self._sessions.omissions()
        if count := sum(game.forgotten_servers for game in self._games):
            lines.append(f"{counted(count, 'server')} forgotten, past the limit of {MAX_SERVERS:,}")
        return lines

    def _climb(self, message: Message) -> list[Message]:
        if not isinstance(message, CarrierMessage):
            return self._undecoded(message)
        layer, above = self._above(message)
        if above is not None:
            shown = self.climb(above)
            if message.problems and not any(_shows_problems_of(message, each) for each in shown):
                return [*shown, message]
            if shown or layer in self._wanted:
                return shown
        if message.protocol != "http" or not self._games:
            return self._as_game(message)
        earlier = self._awaiting_answer.pop(message.connection, None)
        may_wait = message.type == "request" and cast("HttpMessage", message).weight <= _MAX_WAITING
        if may_wait and any(game.is_unsure(message) for game in self._games):
            self._awaiting_answer[message.connection] = message
            shown = []
        else:
            shown = self._as_game(message)
        return (self._as_game(earlier) if earlier else []) + shown

    def _as_game(self, message: CarrierMessage) -> list[Message]:
        for game in self._readers.get(message.protocol, ()):
            if (found := game.read(message)) is not None:
                if message.is_partial:  # what the game finds wrong may follow from that
                    found.problems = message.problems
                return [found]
        # Damage to a carrier is shown to whoever wants something that rides on it.
        is_shown = message.protocol in (self._needed if message.problems else self._wanted)
        return [message] if is_shown else []

    def _above(self, message: CarrierMessage) -> tuple[str, Sequence[Message] | None]:
        """The layer that rides on a message, and what it finds there."""
        protocol, needed = message.protocol, self._needed
        if protocol == "http" and "engineio" in needed and message.type in ("request", "response"):
            return "engineio", self._sessions.polled(cast("HttpMessage", message))
        if protocol == "engineio" and "socketio" in needed:
            return "socketio", self._sessions.assembled(cast(EngineMessage, message))
        if protocol == "websocket":
            frame = cast("WebSocketMessage", message)
            if "mqtt" in needed and (packets := _mqtt_in(frame)) is not None:
                return "mqtt", packets
            if "engineio" in needed:
                return "engineio", self._sessions.framed(frame)
        return "", None

    def _undecoded(self, message: Message) -> list[Message]:
        is_websocket = isinstance(message, WebUndecoded) and message.protocol == "websocket"
        if is_websocket and "mqtt" in self._needed:
            above = _mqtt_on(cast(WebUndecoded, message).connection, b"")
            return [*(_interrupt(above, message.packet) if above else ()), message]
        return [message] if message.protocol in self._needed else []


def _shows_problems_of(carrier: Message, message: Message) -> bool:
    return all(problem in message.problems for problem in carrier.problems)


def _interrupt(conversation: Conversation, packet: Packet) -> list[Message]:
    """Tell a conversation that its carrier has lost some of its bytes."""
    lost = replace(packet, payload=b"", missing=1, ends_stream=False)
    return [each for each in conversation.feed(lost) if each.type != "gap"]


def _mqtt_on(link: Connection, data: bytes) -> Conversation | None:
    """The MQTT conversation on a WebSocket, if its handshake or `data` shows that it has one."""
    if link.above is None:
        headers = link.opening.content["headers"] if link.opening else {}
        if "mqtt" in headers.get("sec-websocket-protocol", "") or sniffing.MQTT_CONNECT.match(data):
            from netkit.carriers.mqtt import decoder as mqtt

            link.above = mqtt.converse(link)
    return link.above if isinstance(link.above, Conversation) else None


def _mqtt_in(message: "WebSocketMessage") -> list[Message] | None:
    data = message.data
    if message.type != "binary" or not isinstance(data, bytes):
        return None
    if (above := _mqtt_on(message.connection, data)) is None:
        return None
    if not message.is_whole:
        return _interrupt(above, message.packet)
    return above.feed(replace(message.packet, payload=data, ends_stream=False)) if data else []
