"""Replaying BeadGame's players, but not its server, which is a client of the same broker."""

from collections.abc import Iterable
from typing import Any

from netkit.carriers.messages import CarrierMessage
from netkit.carriers.replay.adapter import CarrierReplayAdapter
from netkit.carriers.replay.selector import Hazard
from netkit.games.beadgame import codec
from netkit.wire.text import json_object


class BeadReplayAdapter(CarrierReplayAdapter):
    def handed_out(self, message: CarrierMessage) -> Iterable[tuple[str, Any]]:
        if message.type == "uid" and "id" in message.content:
            yield "id", message.content["id"]
        elif message.type == "start":
            yield "start", None

    def is_servers_own(self, message: CarrierMessage) -> bool:
        return is_from_room_server(message)

    def hazard(self, message: CarrierMessage) -> Hazard | None:
        content = message.content
        carried = message.carrier.content if message.carrier else content.get("will", content)
        payload = content.get("message") if message.type == "mqttpub" else carried.get("payload")
        if not isinstance(payload, str):
            return None
        if codec.is_debug_status(payload):
            return Hazard("a debug status", is_ever_sent=False)
        return Hazard("the payload null") if codec.is_fatal(payload) else None


def is_from_room_server(message: CarrierMessage) -> bool:
    will = message.content.get("will") if message.protocol == "mqtt" else None
    has_its_will = will and json_object(will.get("payload")).get("command") == "break"
    return message.from_client and bool(has_its_will or message.type == "newroom")
