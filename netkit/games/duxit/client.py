"""A Duxit client, for `send`, `ping` and scripts."""

from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from netkit.carriers.caller import PATIENCE, Caller
from netkit.carriers.player import (
    Errand,
    Ping,
    Player,
    by_position,
    check_fields,
    doing,
    nothing,
    typed_value,
)
from netkit.core.commands import HttpRequest, OpenEngineIo, SocketIoPacket
from netkit.errors import NegativeAnswerError
from netkit.games.duxit.codec import FROM_CLIENT, REST
from netkit.games.duxit.decoder import REFUSALS
from netkit.games.duxit.model import UNKNOWN_ROOM
from netkit.message import Fields, Message
from netkit.protocol import SendOptions
from netkit.wire.text import json_object

_EXAMPLES: Fields = {"bReady": True, "x": 0, "y": 0, "cardID": 1, "color": "#ffcc00"}


class DuxitSession(Player):
    templates = {REST: {"roomID": ""}} | {
        name: {key: _EXAMPLES.get(key, "") for key in form.argument}
        for name, form in FROM_CLIENT.items()
    }
    identity_keys = ("id", "room")

    def __init__(self, path: str) -> None:
        super().__init__(path.rstrip("/"))
        self.session = OpenEngineIo(f"{self.path}/socket.io/")
        self._room: str | None = None

    def compose(self, message_type: str, fields: Fields) -> Errand:
        kind = self.known_type(message_type)
        if kind == REST:
            check_fields(fields, {"roomID": str})
            return doing(
                self.asking_about(fields["roomID"]) if "roomID" in fields else self._creating()
            )
        return lambda caller: self.emit(caller, kind, fields)

    def errands(self, order: SendOptions) -> list[Errand]:
        kind = self.known_type(order.type)
        fields = by_position(order, *self.templates[kind])
        for key in fields.keys() - (order.data or {}).keys():
            if not isinstance(self.templates[kind][key], str):
                fields[key] = typed_value(fields[key])
        if kind == REST or not order.join:
            return [self.compose(kind, fields)]
        room = (
            fields.get("roomID", order.settings.room)
            if kind == "join player"
            else order.settings.room
        )
        joining = self.joining({} if room is None else {"room": room})
        return [joining] if kind == "join player" else [joining, self.compose(kind, fields)]

    def joining(self, options: Fields) -> Callable[[Caller], Fields]:
        check_fields(options, {"room": str})

        def join(caller: Caller) -> Fields:
            if (
                "/" in caller.socket_ids
                and self._room
                and options.get("room") in (None, self._room)
            ):
                return {"id": caller.socket_ids["/"], "room": self._room}
            room = options.get("room") or self.create_room(caller)
            answer = caller.ask(self.asking_about(room))
            if answer.status != 200:
                reason = REFUSALS.get(
                    json_object(answer.body).get("CODE", 0), f"status {answer.status}"
                )
                raise NegativeAnswerError(f"cannot join room {room}: {reason}")
            self.emit(caller, "join player", {"roomID": room})
            caller.wait(PATIENCE, lambda: caller.find("enter room"))
            if not caller.find("enter room"):
                raise NegativeAnswerError(f"cannot join room {room}: no answer to 'join player'")
            self._room = room
            return {"id": caller.socket_ids["/"], "room": room}

        return join

    def ping(self) -> Ping:
        return Ping(nothing, lambda _: self.asking_about(None))

    def is_own_answer(self, answer: Message) -> bool:
        return "CODE" in answer.fields()

    def remark(self, answer: Message) -> str:
        return "" if answer.fields()["CODE"] == UNKNOWN_ROOM else "does not answer as Duxit does"

    def finds_server(self, caller: Caller) -> bool:
        return json_object(caller.ask(self.asking_about(None)).body).get("CODE") == UNKNOWN_ROOM

    def create_room(self, caller: Caller) -> str:
        answer = caller.ask(self._creating())
        room = json_object(answer.body).get("roomID")
        if not isinstance(room, str):
            raise NegativeAnswerError(f"POST /rooms gave status {answer.status}, and no roomID")
        return room

    def emit(self, caller: Caller, event: str, argument: Any, ack_id: int | None = None) -> None:
        """Always with an argument: the real server dies of an event that has none."""
        caller.connect(self.session)
        caller.do(SocketIoPacket("event", [event, argument], ack_id=ack_id))

    def asking_about(self, room: str | None) -> HttpRequest:
        return HttpRequest(
            "GET", f"{self.path}/rooms" + (f"/{quote(room, safe='')}" if room else "")
        )

    def _creating(self) -> HttpRequest:
        return HttpRequest("POST", f"{self.path}/rooms")
