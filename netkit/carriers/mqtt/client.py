"""An MQTT client."""

from collections.abc import Callable
from dataclasses import replace

from netkit.carriers.caller import Caller
from netkit.carriers.player import (
    Errand,
    Ping,
    Player,
    by_position,
    check_fields,
    doing,
    encoded,
    hex_field,
)
from netkit.core import commands
from netkit.errors import UsageError
from netkit.message import Fields
from netkit.protocol import SendOptions
from netkit.wire.text import compact


class MqttSession(Player):
    templates = {  # noqa: RUF012
        "publish": {"topic": "", "payload": "", "qos": 0, "retain": False},
        "subscribe": {"topic": "#", "qos": 2},
        "unsubscribe": {"topic": "#"},
        "pingreq": {},
    }

    def compose(self, message_type: str, fields: Fields) -> Errand:
        kind = self.known_type(message_type)
        if kind == "publish":
            return doing(_publication(fields))
        if kind == "pingreq":
            check_fields(fields, {})
            return doing(commands.PingBroker())
        check_fields(fields, {"topic": str, "qos": int}, ["topic"])
        if kind == "unsubscribe":
            return doing(commands.Unsubscribe(fields["topic"]))
        return doing(commands.Subscribe(fields["topic"], _qos(fields.get("qos", 2))))

    def errands(self, order: SendOptions) -> list[Errand]:
        kind, settings = self.known_type(order.type), order.settings
        opening = self.joining({"version": settings.mqtt_version})
        if kind != "publish":
            listed = [{"topic": topic} for topic in order.arguments] or [order.data or {}]
            return [opening, *(self.compose(kind, fields) for fields in listed)]
        fields: Fields = {"qos": settings.qos, "retain": settings.retain}
        if len(order.arguments) == 1 and order.data is not None:
            fields |= {"topic": order.arguments[0], "json": order.data}
        else:
            fields |= by_position(order, "topic", "payload")
        return [opening, self.compose(kind, fields)]

    def joining(self, options: Fields) -> Callable[[Caller], Fields]:
        texts = dict.fromkeys(("client_id", "username", "password"), str)
        check_fields(options, {**texts, "version": object, "keep_alive": int, "will": dict})
        version = str(options.get("version", "3.1.1"))
        if version not in ("3.1", "3.1.1", "5"):
            raise UsageError("version must be 3.1, 3.1.1 or 5")
        will = _publication(options["will"]) if "will" in options else None
        login = replace(commands.OpenMqtt(**options), version=version, will=will)

        def join(caller: Caller) -> Fields:
            if not caller.has_begun:
                caller.do(login)
            return {}

        return join

    def ping(self) -> Ping:
        return Ping(self.joining({}), lambda _: commands.PingBroker())


def _publication(fields: Fields) -> commands.Publish:
    kinds = {"topic": str, "payload": str, "payload_hex": str, "json": object}
    check_fields(fields, kinds | {"qos": int, "retain": bool}, ["topic"])
    if not fields["topic"] or set(fields["topic"]) & set("#+"):
        raise UsageError(
            f"cannot publish on '{fields['topic']}': a topic has no # or +, and is not empty"
        )
    text = compact(fields["json"]) if "json" in fields else fields.get("payload", "")
    payload = encoded(text) + hex_field(fields, "payload_hex")
    return commands.Publish(
        fields["topic"], payload, _qos(fields.get("qos", 0)), fields.get("retain", False)
    )


def _qos(qos: int) -> int:
    if qos not in (0, 1, 2):
        raise UsageError("qos must be 0, 1 or 2")
    return qos
