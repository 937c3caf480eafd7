"""Finding Duxit in Socket.IO and HTTP."""

import re
from typing import TYPE_CHECKING, cast

from netkit.carriers.decoder import WebGameDecoder
from netkit.carriers.messages import CarrierMessage, pairs
from netkit.games.duxit.codec import NAMES, REST
from netkit.message import Fields, Message, counted

if TYPE_CHECKING:
    from netkit.carriers.http.decoder import HttpMessage

REFUSALS = {1: "no such room", 2: "the room is full", 3: "the game has started"}

_ROUTE = re.compile(r".*/rooms(?:/([^/]*))?")
# Any game might have a "send chat", or a "game end".
_ITS_OWN = re.compile("teller|guesser|duck move|get round data|get all decisions|end vote")


class DuxitMessage(CarrierMessage):
    protocol, is_game = "duxit", True

    @property
    def refusal(self) -> str | None:
        if self.type != REST or self.carrier is None or self.carrier.refusal is None:
            return None
        code = self.content.get("CODE")
        return (REFUSALS.get(code) if isinstance(code, int) else None) or self.carrier.refusal

    def describe(self) -> str:
        fields, header = self.fields(), self.header or {}
        if self.type == REST and self.from_client:
            return f"rooms: {header['method']} {self.excerpt(header['path'])}"
        if self.type == REST:
            return f"rooms: {self.refusal or pairs(fields) or 'it can be joined'}"
        if isinstance(players := fields.get("players"), list):
            if self.type == "enter room":
                place = f"{fields.get('roomID')} as {fields.get('nickname')}"
                return f"enter room {place}, {counted(len(players), 'player')}"
            points = (
                f"{p.get('correctScore')}+{p.get('bonusScore')}"
                for p in players
                if isinstance(p, dict)
            )
            return f"{self.type}, scoring {' '.join(points)}"
        fields.pop("endTime", None)
        return f"{self.type} {pairs(fields)}".rstrip()


class DuxitDecoder(WebGameDecoder):
    name = "duxit"

    def read(self, message: CarrierMessage) -> CarrierMessage | None:
        if message.protocol == "socketio" and message.type == "event":
            return self._event(message)
        if message.protocol == "http" and message.type in ("request", "response"):
            return self._http(cast("HttpMessage", message))
        return None

    def needs_reply(self, request: Message) -> bool:
        http = cast("HttpMessage", request)
        return not self._knows(http) and bool(_ROUTE.fullmatch(http.route))

    def _event(self, message: CarrierMessage) -> CarrierMessage | None:
        name, arguments = message.content["event"], message.content["args"]
        if not isinstance(name, str) or name not in NAMES or message.content["namespace"] != "/":
            return None
        is_usual = len(arguments) == 1 and isinstance(arguments[0], dict)
        content: Fields = arguments[0] if is_usual else {"args": arguments} if arguments else {}
        is_entry = name in ("join player", "enter room") and "roomID" in content
        if not self._knows(message, is_proof=is_entry or _ITS_OWN.search(name)):
            return None
        header = message.header or {}
        if message.content["ack_id"] is not None:
            header = header | {"ack_id": message.content["ack_id"]}
        return DuxitMessage.on(message, name, content, header)

    def _http(self, message: "HttpMessage") -> CarrierMessage | None:
        route, unit = _ROUTE.fullmatch(message.route), message.unit
        if route is None or unit.method not in ("GET", "POST") or unit.status == 100:
            return None
        unparsed = {"body": message.text} if unit.body else {}
        body = message.json if isinstance(message.json, dict) else unparsed
        is_proof = unit.status is not None and body.keys() in ({"roomID"}, {"CODE", "MESSAGE"})
        if not self._knows(message, is_proof=is_proof):
            return None
        asked = {"roomID": route[1]} if route[1] and unit.status is None else {}
        return DuxitMessage.on(message, REST, asked | body, message.details())
