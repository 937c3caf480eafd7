"""A Duxit client."""

from dataclasses import replace
from typing import Any
from urllib.parse import quote

from netkit.carriers.arguments import by_position, check_fields, typed_value
from netkit.carriers.client import TIMEOUT, foreign_answer
from netkit.carriers.socketio.client import NamespaceSession
from netkit.core.commands import Command, HttpRequest, OpenEngineIo, SocketIoPacket
from netkit.core.discovery import Game
from netkit.core.session import Peer, SendOptions
from netkit.core.steps import Steps, Wait, in_turn
from netkit.errors import NegativeAnswerError
from netkit.games.duxit.codec import FROM_CLIENT, REST
from netkit.games.duxit.decoder import REFUSALS
from netkit.games.duxit.model import UNKNOWN_ROOM
from netkit.message import Fields, Message
from netkit.wire.text import json_object

_EXAMPLES: Fields = {"bReady": True, "x": 0, "y": 0, "cardID": 1, "color": "#ffcc00"}


class DuxitSession(NamespaceSession):
    templates = {REST: {"roomID": ""}} | {
        name: {key: _EXAMPLES.get(key, "") for key in form.argument}
        for name, form in FROM_CLIENT.items()
    }
    example_identity = {"id": "1", "room": "1"}

    def __init__(self, peer: Peer) -> None:
        path = peer.path.rstrip("/")
        super().__init__(replace(peer, path=path), OpenEngineIo(f"{path}/socket.io/"))
        self._room: str | None = None

    def compose(self, message_type: str, fields: Fields) -> Steps[None]:
        kind = self.known_type(message_type)
        if kind != REST:
            return self.emit(kind, fields)
        check_fields(fields, {"roomID": str})
        return self.call(
            self.asking_about(fields["roomID"]) if "roomID" in fields else self._creating()
        )

    def compose_arguments(self, options: SendOptions) -> Steps[None]:
        kind, room = self.known_type(options.type), options.settings.room
        fields = by_position(options, *self.templates[kind])
        for key in fields.keys() - (options.data or {}).keys():
            if not isinstance(self.templates[kind][key], str):
                fields[key] = typed_value(fields[key])
        if kind == REST or not options.join:
            return self.compose(kind, fields)
        room = fields.get("roomID", room) if kind == "join player" else room
        joining = self.join({} if room is None else {"room": room})
        return in_turn(joining, *([] if kind == "join player" else [self.compose(kind, fields)]))

    def join(self, options: Fields) -> Steps[Fields]:
        check_fields(options, {"room": str})
        return self._join(options.get("room"))

    def ping(self, number: int) -> Command:
        return self.asking_about(None)

    def rejection(self, answer: Message) -> str:
        return "" if "CODE" in answer.fields() else foreign_answer(answer)

    def remark(self, answer: Message) -> str:
        return "" if answer.fields()["CODE"] == UNKNOWN_ROOM else "does not answer as Duxit does"

    def identify(self) -> Steps[list[Game]]:
        answer = yield from self.request(self.asking_about(None))
        is_duxit = json_object(answer.body).get("CODE") == UNKNOWN_ROOM
        return [Game("duxit", self.peer.endpoint, "Duxit server")] if is_duxit else []

    def create_room(self) -> Steps[str]:
        answer = yield from self.request(self._creating())
        room = json_object(answer.body).get("roomID")
        if not isinstance(room, str):
            raise NegativeAnswerError(f"POST /rooms gave status {answer.status}, and no roomID")
        return room

    def emit(self, event: str, argument: Any, ack_id: int | None = None) -> Steps[None]:
        """Emit with an argument, always: the real server dies of an event that has none."""
        return in_turn(
            self.enter(), self.call(SocketIoPacket("event", [event, argument], ack_id=ack_id))
        )

    def asking_about(self, room: str | None) -> HttpRequest:
        return HttpRequest(
            "GET", f"{self.path}/rooms" + (f"/{quote(room, safe='')}" if room else "")
        )

    def _creating(self) -> HttpRequest:
        return HttpRequest("POST", f"{self.path}/rooms")

    def _join(self, room: str | None) -> Steps[Fields]:
        if not ("/" in self.socket_ids and self._room and room in (None, self._room)):
            room = room or (yield from self.create_room())
            answer = yield from self.request(self.asking_about(room))
            if answer.status != 200:
                code = json_object(answer.body).get("CODE", 0)
                reason = REFUSALS.get(code, f"status {answer.status}")
                raise NegativeAnswerError(f"cannot join room {room}: {reason}")
            yield from self.emit("join player", {"roomID": room})
            yield Wait(TIMEOUT, lambda: self.find("enter room"))
            if not self.find("enter room"):
                raise NegativeAnswerError(f"cannot join room {room}: no answer to 'join player'")
            self._room = room
        return {"id": self.socket_ids["/"], "room": self._room}
