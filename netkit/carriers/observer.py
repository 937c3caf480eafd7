"""The carriers' own questions and answers, for `stats`, `watch` and `ping`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, cast
from zlib import crc32

from netkit.carriers.messages import CarrierMessage, as_carrier_message
from netkit.core.facts import GONE, Fact, GameEvent, Identity, Observer, Reply, Request
from netkit.message import Message

if TYPE_CHECKING:
    from netkit.carriers.http.decoder import HttpMessage

# Below any id that a carrier uses.
_OPENING, _HEARTBEAT = -2, -1

_MQTT_QUESTIONS = ("publish", "subscribe", "unsubscribe")
_MQTT_ANSWERS = ("puback", "pubrec", "suback", "unsuback")


class WebObserver(Observer):
    def facts(self, message: Message) -> Iterator[Fact]:
        if carried := as_carrier_message(message):
            if exchange := exchange_in(carried):
                yield exchange
            if carried.from_client and carried.client.port == 0:
                yield Identity(carried.client, role="client", server=carried.connection.server)
            yield from self.news(carried)

    def news(self, message: CarrierMessage) -> Iterator[Fact]:
        client, server, content = message.client, message.connection.server, message.content
        match message.protocol, message.type, message.from_client:
            case "mqtt", "connect", True:
                yield Identity(server, "broker", "broker", server)
                yield Identity(client, content["client_id"] or None, "client", server)
                yield GameEvent("connect", client, "connected to the broker")
            case "mqtt", "disconnect", _:
                yield from (
                    GameEvent("leave", client, "left the broker"),
                    Identity(client, role=GONE),
                )
            case "socketio", "connect", False:
                yield Identity(server, role="server", server=server)
                yield Identity(client, role="client", server=server)
            case "socketio", "disconnect", _ if content["namespace"] == "/":
                yield Identity(client, role=GONE)
            case "http", "response", False:
                yield Identity(server, role="server", server=server)


def exchange_in(message: CarrierMessage) -> Request | Reply | None:
    """A game's message asks or answers whatever the one that carries it does."""
    while message.protocol not in _READERS and message.carrier is not None:
        message = message.carrier
    read = _READERS.get(message.protocol)
    found = read(message) if read else None
    if found is None:
        return None
    key, is_question = found
    return Request(key, may_repeat=True, is_datagram=False) if is_question else Reply(key)


def _http(message: CarrierMessage) -> tuple[float, bool] | None:
    http = cast("HttpMessage", message)
    if message.type == "request":
        return http.number, True
    is_answer = message.type == "response" and http.is_final_response
    return (http.request.number, False) if is_answer and http.request else None


def _websocket(message: CarrierMessage) -> tuple[float, bool] | None:
    if message.type not in ("ping", "pong"):
        return None
    return crc32(message.fields()["hex"].encode()), message.type == "ping"


def _mqtt(message: CarrierMessage) -> tuple[float, bool] | None:
    kind = message.type
    if kind in ("connect", "connack"):
        return _OPENING, kind == "connect"
    if kind in ("pingreq", "pingresp"):
        return _HEARTBEAT, kind == "pingreq"
    if "packet_id" in message.content and kind in _MQTT_QUESTIONS + _MQTT_ANSWERS:
        return message.content["packet_id"], kind in _MQTT_QUESTIONS
    return None


def _engineio(message: CarrierMessage) -> tuple[float, bool] | None:
    return (_HEARTBEAT, message.type == "ping") if message.type in ("ping", "pong") else None


def _socketio(message: CarrierMessage) -> tuple[float, bool] | None:
    namespace = crc32(message.content["namespace"].encode())
    if message.type in ("connect", "connect_error"):
        return _OPENING - namespace, message.from_client
    ack_id = message.content.get("ack_id")
    return None if ack_id is None else (namespace << 32 | ack_id, message.type == "event")


_READERS = {
    "http": _http,
    "websocket": _websocket,
    "mqtt": _mqtt,
    "engineio": _engineio,
    "socketio": _socketio,
}
