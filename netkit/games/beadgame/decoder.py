"""Finding BeadGame in HTTP and MQTT."""

import re
from typing import TYPE_CHECKING, cast

from netkit.carriers.decoder import WebGameDecoder
from netkit.carriers.messages import CarrierMessage, pairs
from netkit.carriers.mqtt.decoder import guess_remark
from netkit.conformance.forms import fits, pattern
from netkit.games.beadgame import codec
from netkit.games.beadgame.codec import METHODS, Status
from netkit.message import Fields, Message, counted
from netkit.wire.mqtt import topic_of
from netkit.wire.text import json_or_none, json_problem

if TYPE_CHECKING:
    from netkit.carriers.http.decoder import HttpMessage

UID = {"id": pattern("12 lower-case hex digits", "[0-9a-f]{12}")}

_NOTICE = re.compile(r'(\{"id":"catgirl/room/.*\})(\n.*)?', re.DOTALL)
_MEANINGS = {status.value: status.name.lower() for status in Status}


class BeadMessage(CarrierMessage):
    protocol, is_game = "beadgame", True

    @property
    def topic(self) -> str:
        return str((self.header or {}).get("topic", ""))

    @property
    def refusal(self) -> str | None:
        result = (
            self.content.get("result") if self.type in METHODS and not self.from_client else None
        )
        return result if result in codec.REFUSALS else super().refusal

    def summary(self) -> str:
        return super().summary() + guess_remark(self)

    def describe(self) -> str:
        fields, header = self.fields(), self.header or {}
        if self.type in METHODS and self.from_client:
            return f"{self.type}? {pairs(fields)}".rstrip()
        if self.type in METHODS:
            if isinstance(rooms := fields.get("rooms"), list):
                return f"{self.type}: {counted(len(rooms), 'room')}"
            result = fields.get("result") or pairs(fields)
            return f"{self.type}: {result if header['status'] == 200 else header['status']}"
        room = codec.room_in(self.topic)
        place = f"in room {room}" if room else f"on {self.topic.removeprefix(codec.PREFIX)}"
        what = self.type
        if self.type == codec.STATUS:
            status = fields.pop("status")
            meaning = _MEANINGS.get(cast(int, codec.number_in(status)))
            sender = self.excerpt(fields.pop("id", "nobody"))
            what = (
                f"status {self.excerpt(status)}{f' ({meaning})' if meaning else ''} from {sender}"
            )
        elif self.type in codec.COMMANDS:
            del fields["id"], fields["command"]
        return f"{what} {place} {pairs(fields)}".rstrip()


class BeadDecoder(WebGameDecoder):
    name = "beadgame"

    def read(self, message: CarrierMessage) -> CarrierMessage | None:
        if message.protocol == "mqtt" and message.type == "publish":
            return (
                _published(message) if topic_of(message.content).startswith(codec.PREFIX) else None
            )
        if message.protocol == "http" and message.type in ("request", "response"):
            return self._http(cast("HttpMessage", message))
        return None

    def needs_reply(self, request: Message) -> bool:
        http = cast("HttpMessage", request)
        return not self._knows(http) and _endpoint(http) in METHODS

    def _http(self, message: "HttpMessage") -> CarrierMessage | None:
        name, unit, value = _endpoint(message), message.unit, message.json
        if name not in METHODS or unit.status == 100:
            return None
        if not self._knows(message, is_proof=unit.status == 200 and _is_proof(name, message)):
            return None
        content: Fields = value if isinstance(value, dict) else {}
        if isinstance(value, list):
            content = {"rooms": value}
        elif unit.body and not isinstance(value, dict):
            content = {"body" if unit.status is None else "result": message.text}
        return BeadMessage.on(message, name, content, message.details())


def _endpoint(message: "HttpMessage") -> str:
    return message.route.lower().removesuffix("/").rpartition("/")[2]


def _is_proof(name: str, response: "HttpMessage") -> bool:
    if name == "test":
        return response.text == codec.GREETING
    if name == "uid":
        return fits(response.json, UID)
    if name == "roomlist":
        return response.text == "[]" or '"playcou"' in response.text
    return response.text in ("success", *codec.REFUSALS)


def _published(message: CarrierMessage) -> CarrierMessage:
    carried = message.content
    text, topic = carried.get("payload", ""), topic_of(carried)
    header = message.details()
    notice = _NOTICE.fullmatch(text) if topic == codec.LOG else None
    value = json_or_none(notice[1] if notice else text)
    if not isinstance(value, dict):
        content: Fields = {
            key: carried[key] for key in ("payload", "payload_hex") if key in carried
        }
        problem = json_problem(text, "not a JSON object")
        return BeadMessage.on(message, codec.OTHER, content, header, None, [problem])
    if notice:
        problems = [f"text follows the JSON: {notice[2]}"] if notice[2] else []
        return BeadMessage.on(message, codec.HOST_LOST, value, header, None, problems)
    kind = codec.STATUS if "status" in value else codec.OTHER
    command = value.get("command")
    if "id" in value and (
        command == "echo"
        or (value["id"] == codec.SERVER and command in codec.COMMANDS and kind == codec.OTHER)
    ):
        kind = command
    return BeadMessage.on(message, kind, value, header)
