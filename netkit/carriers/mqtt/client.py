"""An MQTT client."""

from collections.abc import Sequence
from dataclasses import replace

from netkit.carriers.arguments import by_position, check_fields, encoded, hex_field
from netkit.carriers.client import CarrierSession
from netkit.core.commands import (
    Command,
    OpenMqtt,
    PingBroker,
    Publish,
    Subscribe,
    Unsubscribe,
)
from netkit.core.discovery import Game
from netkit.core.node import NEVER
from netkit.core.session import SendOptions
from netkit.core.steps import Steps, Wait, in_turn
from netkit.errors import NegativeAnswerError, UsageError
from netkit.message import Fields
from netkit.wire.text import compact

_LOGIN_KINDS = {
    **dict.fromkeys(("client_id", "username", "password"), str),
    "version": object,
    "keep_alive": int,
    "will": dict,
}


class MqttSession(CarrierSession):
    templates = {
        "publish": {"topic": "", "payload": "", "qos": 0, "retain": False},
        "subscribe": {"topic": "#", "qos": 2},
        "unsubscribe": {"topic": "#"},
        "pingreq": {},
    }
    upkeep = ("connect", "connack", "pubrec", "pubrel")
    _opening = OpenMqtt()

    def compose(self, message_type: str, fields: Fields) -> Steps[None]:
        kind = self.known_type(message_type)
        if kind == "publish":
            return self.call(_publication(fields))
        if kind == "pingreq":
            check_fields(fields, {})
            return self.call(PingBroker())
        check_fields(fields, {"topic": str, "qos": int}, ["topic"])
        if kind == "unsubscribe":
            return self.call(Unsubscribe(fields["topic"]))
        return self.call(Subscribe(fields["topic"], _qos(fields.get("qos", 2))))

    def compose_arguments(self, options: SendOptions) -> Steps[None]:
        kind, settings = self.known_type(options.type), options.settings
        subscribing = (self.call(Subscribe(each)) for each in settings.subscribe)
        joining = in_turn(self.join({"version": settings.mqtt_version}), *subscribing)
        given = {} if settings.topic is None else {"topic": settings.topic}
        if kind != "publish":
            listed = [{"topic": topic} for topic in options.arguments] or [options.data or {}]
            return in_turn(joining, *(self.compose(kind, given | fields) for fields in listed))
        fields: Fields = {"qos": settings.qos, "retain": settings.retain} | given
        topic = () if given else ("topic",)
        if len(options.arguments) == len(topic) and options.data is not None:
            fields |= by_position(replace(options, data={"json": options.data}), *topic)
        else:
            fields |= by_position(options, *topic, "payload")
        return in_turn(joining, self.compose(kind, fields))

    def join(self, options: Fields) -> Steps[Fields]:
        self._opening = _login(options)
        return self.open_to_join()

    def opening(self) -> Sequence[Command]:
        return [self._opening]

    def opening_for(self, route: Fields) -> Sequence[Command]:
        login = {key: route[key] for key in _LOGIN_KINDS if key in route}
        login |= {"version": route["mqtt_version"]} if "mqtt_version" in route else {}
        filters = route.get("subscribe", ())
        filters = [filters] if isinstance(filters, str) else filters
        return [_login(login), *(Subscribe(str(each)) for each in filters)]

    def wrap(self, payload: bytes, route: Fields) -> Command:
        if "topic" not in route:
            raise UsageError(
                "the message has no topic; give one with --topic, a step's route,"
                " or topic = ... under [route] in a profile"
            )
        terms: Fields = {key: route[key] for key in ("topic", "qos", "retain") if key in route}
        return replace(_publication(terms), payload=payload)

    def ping(self, number: int) -> Command:
        return PingBroker()

    def identify(self) -> Steps[list[Game]]:
        broker = Game("mqtt", self.peer.endpoint, "MQTT broker")
        try:
            yield from self.open()
        except NegativeAnswerError:
            if not self.find("connack"):
                raise
            return [replace(broker, notes=("it refused to admit us",))]
        return [broker]

    def watch(self) -> Steps[None]:
        yield from self.call(Subscribe("#"))
        yield Wait(NEVER, lambda: self.is_disconnected)
        raise NegativeAnswerError(self.fault)


def _login(options: Fields) -> OpenMqtt:
    check_fields(options, _LOGIN_KINDS)
    version = str(options.get("version", "3.1.1"))
    if version not in ("3.1", "3.1.1", "5"):
        raise UsageError("version must be 3.1, 3.1.1 or 5")
    will = _publication(options["will"]) if "will" in options else None
    return replace(OpenMqtt(**options), version=version, will=will)


def _publication(fields: Fields) -> Publish:
    kinds = {"topic": str, "payload": str, "payload_hex": str, "json": object}
    check_fields(fields, kinds | {"qos": int, "retain": bool}, ["topic"])
    if not fields["topic"] or set(fields["topic"]) & set("#+"):
        raise UsageError(
            f"cannot publish on '{fields['topic']}': a topic has no # or +, and is not empty"
        )
    text = compact(fields["json"]) if "json" in fields else fields.get("payload", "")
    payload = encoded(text) + hex_field(fields, "payload_hex")
    return Publish(
        fields["topic"], payload, _qos(fields.get("qos", 0)), fields.get("retain", False)
    )


def _qos(qos: int) -> int:
    if qos not in (0, 1, 2):
        raise UsageError("qos must be 0, 1 or 2")
    return qos
