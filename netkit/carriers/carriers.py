"""The carriers, as protocols in their own right."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from netkit.carriers.protocol import WebProtocol
from netkit.core.settings import Repeated, setting
from netkit.message import Endpoint
from netkit.protocol import Game
from netkit.shape import ANY, BOOL, NUMBER, TEXT, Shape, Vocabulary, object_of

if TYPE_CHECKING:
    from netkit.carriers.caller import Caller
    from netkit.carriers.player import Player

_TEXTS = Shape("map", members=lambda: {"value": TEXT})
_NONE = Repeated()
_SESSION = {"session": TEXT, "via": TEXT}


@dataclass(frozen=True)
class HeaderSettings:
    header: Repeated = setting(_NONE, "An HTTP header, as 'Name: value'; may be repeated.")


@dataclass(frozen=True)
class MqttSettings:
    qos: int = setting(0, "The QoS of a publish.", limits=(0, 2))
    retain: bool = setting(False, "Have the broker keep the message.")
    mqtt_version: Literal["3.1", "3.1.1", "5"] = setting("3.1.1", "The version to speak.")


@dataclass(frozen=True)
class SocketIoSettings(HeaderSettings):
    namespace: str = setting("/", "The namespace.")
    auth: str | None = setting(None, "JSON to present on connecting.")
    no_ack: bool = setting(False, "Ask for no acknowledgement.")


class Http(WebProtocol):
    name = "http"
    default_port = 80
    client_settings = HeaderSettings

    def vocabulary(self) -> Vocabulary:
        head = {"method": TEXT, "path": TEXT, "status": NUMBER, "version": TEXT, "headers": _TEXTS}
        event = dict.fromkeys(("event", "id", "retry", "data", "comment", "unknown"), TEXT)
        fields = object_of(**head, **event, body=TEXT, body_hex=TEXT, json=ANY, form=_TEXTS)
        return Vocabulary(("request", "response", "event", "tunnel"), (fields,))

    def player(self, path: str) -> "Player":
        from netkit.carriers.http.client import HttpSession

        return HttpSession(path)


class WebSocket(WebProtocol):
    name = "websocket"
    carriers = ("http",)
    default_port = 80
    client_settings = HeaderSettings

    def vocabulary(self) -> Vocabulary:
        fields = object_of(text=TEXT, json=ANY, hex=TEXT, compressed=BOOL, code=NUMBER, reason=ANY)
        return Vocabulary(("text", "binary", "ping", "pong", "close"), (fields,))

    def player(self, path: str) -> "Player":
        from netkit.carriers.websocket.client import WebSocketSession

        return WebSocketSession(path)


class Mqtt(WebProtocol):
    name = bedrock = "mqtt"
    default_port, tls_port = 1883, 8883
    can_be_asked = True
    client_settings = MqttSettings

    def vocabulary(self) -> Vocabulary:
        from netkit.wire.mqtt import TYPES

        texts = (
            "topic",
            "aliased_topic",
            "payload",
            "payload_hex",
            "version",
            "client_id",
            "username",
            "password",
        )
        fields = object_of(
            **dict.fromkeys(texts, TEXT),
            **dict.fromkeys(("qos", "packet_id", "keep_alive", "reason"), NUMBER),
            **dict.fromkeys(("retain", "dup", "clean", "session_present"), BOOL),
            **dict.fromkeys(
                ("json", "will", "properties", "subscriptions", "topics", "reasons"), ANY
            ),
        )
        return Vocabulary(TYPES, (fields,), object_of(guess=TEXT))

    def player(self, path: str) -> "Player":
        from netkit.carriers.mqtt.client import MqttSession

        return MqttSession(path)

    def identify(self, caller: "Caller", endpoint: Endpoint, path: str) -> Sequence[Game]:
        from netkit.core.commands import OpenMqtt
        from netkit.errors import NegativeAnswerError

        try:
            caller.do(OpenMqtt())
        except NegativeAnswerError:
            if not caller.find("connack"):
                raise
            return [Game(self.name, endpoint, "MQTT broker", notes=("it refused to admit us",))]
        return [Game(self.name, endpoint, "MQTT broker")]

    def spectate(self, caller: "Caller", path: str) -> None:
        from netkit.core.commands import Subscribe

        caller.do(Subscribe("#"))


class EngineIo(WebProtocol):
    name = "engineio"
    carriers = ("http", "websocket")

    def vocabulary(self) -> Vocabulary:
        types = ("open", "close", "ping", "pong", "message", "upgrade", "noop", "refusal")
        terms = {"sid": TEXT, "upgrades": ANY, "pingInterval": NUMBER, "pingTimeout": NUMBER}
        fields = object_of(data=ANY, data_hex=TEXT, code=NUMBER, **terms)
        return Vocabulary(types, (fields,), object_of(**_SESSION))


class SocketIo(WebProtocol):
    name = "socketio"
    carriers = ("http", "websocket", "engineio")
    default_port = 80
    client_settings = SocketIoSettings

    def vocabulary(self) -> Vocabulary:
        types = ("connect", "disconnect", "event", "ack", "connect_error")
        fields = object_of(namespace=TEXT, event=TEXT, args=ANY, ack_id=NUMBER, data=ANY)
        return Vocabulary(types, (fields,), object_of(**_SESSION, player=TEXT))

    def player(self, path: str) -> "Player":
        from netkit.carriers.socketio.client import SocketIoSession

        return SocketIoSession(path)


class Tls(WebProtocol):
    name = bedrock = "tls"

    def vocabulary(self) -> Vocabulary:
        return Vocabulary(("encrypted",), ())
