"""MQTT 3.1, 3.1.1 and 5."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from netkit.carriers.base import ConnectionContext, StreamCarrier, StreamMatch
from netkit.carriers.protocol import CommandProtocol
from netkit.core.settings import Repeated, setting
from netkit.protocol import Identifiable, Watchable
from netkit.shape import ANY, BOOL, NUMBER, TEXT, Vocabulary, object_of

if TYPE_CHECKING:
    from netkit.carriers.messages import Connection
    from netkit.carriers.mqtt.client import MqttSession
    from netkit.carriers.stream_decoder import DuplexDecoder
    from netkit.core.discovery import Game
    from netkit.core.node import Node
    from netkit.core.session import Peer, SessionTask

_CONNECT = rb"\x10[\x80-\xff]{0,3}[\x00-\x7f]\x00(?:\x04MQTT|\x06MQIsdp)"
_CONNACK = rb"(?s)\x20(?:\x02[\x00\x01][\x00-\x05]|[\x03-\x7f][\x00\x01][\x00\x80-\x9f](.))"
_LONGEST_CONNECT_START = 13
_PUBLISH = 3
_NONE = Repeated()


@dataclass(frozen=True)
class MqttSettings:
    topic: str | None = setting(None, "The topic to publish on.")
    subscribe: Repeated = setting(_NONE, "A topic filter for the replies; may be repeated.")
    qos: int = setting(0, "The QoS of a publish.", limits=(0, 2))
    retain: bool = setting(False, "Have the broker keep the message.")
    mqtt_version: Literal["3.1", "3.1.1", "5"] = setting("3.1.1", "The version to speak.")


class Mqtt(CommandProtocol, StreamCarrier, Identifiable, Watchable):
    name = "mqtt"
    over = ("tcp", "tls", "websocket")
    inner_header = object_of(topic=TEXT, qos=NUMBER, retain=BOOL, guess=TEXT)
    text_types = ("publish",)
    default_port, tls_port = 1883, 8883
    client_settings = MqttSettings
    route_keys = {
        "topic": str,
        "subscribe": str | list,
        "qos": int,
        "retain": bool,
        "mqtt_version": object,
        "keep_alive": int,
        "will": dict,
        **dict.fromkeys(("client_id", "username", "password"), str),
    }
    watching = "subscribed"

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

    def open_decoder(
        self, connection: Connection, context: ConnectionContext, *, is_start: bool
    ) -> DuplexDecoder:
        from netkit.carriers.mqtt.decoder import duplex_decoder

        return duplex_decoder(connection, synced=is_start)

    def match_start(self, data: bytes) -> StreamMatch | None:
        return StreamMatch(self, from_client=True) if re.match(_CONNECT, data) else None

    def may_yet_start(self, data: bytes) -> bool:
        return data.startswith(b"\x10") and len(data) <= _LONGEST_CONNECT_START

    def match_server(self, data: bytes) -> StreamMatch | None:
        found = re.match(_CONNACK, data)
        if found is None or (found[1] and found[1][0] != data[1] - 3):  # 5's properties fill it
            return None
        return StreamMatch(self, from_client=False)

    def match_midway(self, data: bytes) -> StreamMatch | None:
        if data[0] >> 4 != _PUBLISH:
            return None
        from netkit.carriers.mqtt.decoder import is_publication

        return StreamMatch(self, None, is_start=False) if is_publication(data) else None

    def session(self, peer: Peer) -> MqttSession:
        from netkit.carriers.mqtt.client import MqttSession

        return MqttSession(peer)

    def identify(self, peer: Peer) -> SessionTask[list[Game]]:
        session = self.session(peer)
        return session.task(session.identify())

    def spectator(self, peer: Peer) -> Node:
        session = self.session(peer)
        return session.task(session.watch())
