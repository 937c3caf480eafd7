"""MQTT 3.1, 3.1.1 and 5."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from netkit.carriers.protocol import CommandProtocol
from netkit.core.settings import setting
from netkit.protocol import Identifiable, Watchable
from netkit.shape import ANY, BOOL, NUMBER, TEXT, Vocabulary, object_of

if TYPE_CHECKING:
    from netkit.carriers.mqtt.client import MqttSession
    from netkit.core.discovery import Game
    from netkit.core.node import Node
    from netkit.core.session import Peer, SessionTask


@dataclass(frozen=True)
class MqttSettings:
    qos: int = setting(0, "The QoS of a publish.", limits=(0, 2))
    retain: bool = setting(False, "Have the broker keep the message.")
    mqtt_version: Literal["3.1", "3.1.1", "5"] = setting("3.1.1", "The version to speak.")


class Mqtt(CommandProtocol, Identifiable, Watchable):
    name = bedrock = "mqtt"
    default_port, tls_port = 1883, 8883
    client_settings = MqttSettings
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

    def session(self, peer: Peer) -> MqttSession:
        from netkit.carriers.mqtt.client import MqttSession

        return MqttSession(peer)

    def identify(self, peer: Peer) -> SessionTask[list[Game]]:
        session = self.session(peer)
        return session.task(session.identify())

    def spectator(self, peer: Peer) -> Node:
        session = self.session(peer)
        return session.task(session.watch())
