"""A BeadGame client."""

from dataclasses import replace
from typing import Any

from netkit.carriers.arguments import JSON, by_position, check_fields, encoded, typed_value
from netkit.carriers.client import TIMEOUT, CarrierSession, foreign_answer, status_of
from netkit.core.commands import Command, HttpRequest, OpenMqtt, Publish, Subscribe
from netkit.core.discovery import Game
from netkit.core.session import Peer, SendOptions
from netkit.core.steps import Steps, Wait, in_turn
from netkit.errors import NegativeAnswerError, UsageError
from netkit.games.beadgame import codec
from netkit.games.beadgame.codec import LOG, METHODS, PREFIX, ROOMS, STATUS, Status
from netkit.message import Endpoint, Fields, Message, counted
from netkit.wire.text import compact, json_object, json_or_none

_STATUS_NAMES = {status.name.lower(): status.value for status in Status}
_LISTING_INTERVAL = 1.0


class BeadSession(CarrierSession):
    templates = {
        **{name: {} for name in ("test", "uid", "roomlist")},
        "createroom": {"id": ""},
        "joinroom": {"roomid": "", "id": ""},
        "mqttpub": {"topic": "", "message": ""},
        STATUS: {"status": 1, "action": "", "id": "", "room": ""},
    }
    example_identity = {"id": "1", "room": "1"}

    def __init__(self, peer: Peer) -> None:
        super().__init__(replace(peer, path=peer.path.rstrip("/")))
        self.id: str | None = None
        self.room: str | None = None

    def request_for(self, name: str, body: Fields | None = None) -> HttpRequest:
        path = f"{self.path}/{name}"
        if METHODS[name] == "GET":
            return HttpRequest("GET", path)
        return HttpRequest("POST", path, JSON, encoded(body or {}))

    def compose(self, message_type: str, fields: Fields) -> Steps[None]:
        kind = self.known_type(message_type)
        if kind != STATUS:
            _refuse_harm(str(fields.get("message")))
            return self.call(self.request_for(kind, fields))
        if "status" not in fields:
            raise UsageError(
                f"the field 'status' is needed: a number, or one of {', '.join(_STATUS_NAMES)}"
            )
        status = _STATUS_NAMES.get(str(fields["status"]).lower(), fields["status"])
        _refuse_harm(compact({"status": status}))
        rest = {key: value for key, value in fields.items() if key not in ("room", "status")}

        def publish() -> Steps[None]:
            room = fields.get("room") or self.room
            if room is None:
                raise UsageError("a status needs a room: join one first, or give the field 'room'")
            yield from self._follow(str(room))
            yield from self.publish(str(room), {"id": self.id or room, "status": status} | rest)

        return publish()

    def compose_arguments(self, options: SendOptions) -> Steps[None]:
        kind, room = self.known_type(options.type), options.settings.room
        fields = by_position(options, *self.templates[kind])
        if kind != STATUS:
            return self.compose(kind, fields)
        if options.arguments:
            fields["status"] = typed_value(options.arguments[0])
        if options.join and not {"id", "room"} & fields.keys():
            joining = self.join({} if room is None else {"room": room})
            return in_turn(joining, self.compose(kind, fields))
        if not (room := fields.get("room", room)):
            raise UsageError("name the room with --room")
        return self.compose(kind, fields | {"room": room})

    def join(self, options: Fields) -> Steps[Fields]:
        check_fields(options, {"room": str, "id": str})
        return self._join(options)

    def leave(self) -> Steps[None]:
        room, self.room = self.room, None
        if room is not None:
            yield from self.call(self._status(room, Status.LEAVE))
        yield from self.close()

    def ping(self, number: int) -> Command:
        return self.request_for("test")

    def rejection(self, answer: Message) -> str:
        return "" if status_of(answer) == 200 else foreign_answer(answer)

    def remark(self, answer: Message) -> str:
        is_greeting = answer.fields().get("result") == codec.GREETING
        return "" if is_greeting else "does not answer as BeadGame does"

    def new_id(self) -> Steps[str]:
        answer = yield from self.request(self.request_for("uid"))
        new = json_object(answer.body).get("id")
        if not codec.is_usable_id(new):
            raise NegativeAnswerError(f"/uid gave status {answer.status}, and no usable id")
        return str(new)

    def publish(self, room: str, message: Any) -> Steps[None]:
        return self.call(Publish(ROOMS + room, encoded(message), 2))

    def identify(self) -> Steps[list[Game]]:
        """List the server, and then each of its rooms."""
        if (yield from self.request(self.request_for("test"))).body != codec.GREETING.encode():
            return []
        listed = json_or_none((yield from self.request(self.request_for("roomlist"))).body)
        entries, endpoint = listed if isinstance(listed, list) else [], self.peer.endpoint
        rooms = [_room(endpoint, each) for each in entries if isinstance(each, dict)]
        players = sum(room.player_count or 0 for room in rooms)
        setup, details = counted(len(rooms), "room"), {"rooms": [room.name for room in rooms]}
        server = Game(
            "beadgame", endpoint, "BeadGame server", players, setup=setup, details=details
        )
        return [server, *rooms]

    def watch(self) -> Steps[None]:
        yield from self.call(Subscribe(f"{PREFIX}#"))
        while not self.is_disconnected:
            status = (yield from self.call(self.request_for("roomlist"), TIMEOUT)).status
            if status >= 400:
                raise NegativeAnswerError(f"{self.peer.endpoint} answers with status {status}")
            yield Wait(_LISTING_INTERVAL, lambda: self.is_disconnected)
        raise NegativeAnswerError(self.fault)

    def _join(self, options: Fields) -> Steps[Fields]:
        if self.room is None:
            self.id = options.get("id") or (yield from self.new_id())
            room = options.get("room") or self.id
            yield from self.call(OpenMqtt(self.id, will=self._status(room, Status.LOST)))
            yield from self._follow(room)
            name = "createroom" if room == self.id else "joinroom"
            body = {"id": room} if room == self.id else {"roomid": room, "id": self.id}
            answer = yield from self.request(self.request_for(name, body))
            if (result := answer.body.decode(errors="replace")[:80]) != "success":
                raise NegativeAnswerError(f"cannot join room {room}: /{name} gave '{result}'")
            self.room = room
        return {"id": self.id, "room": self.room}

    def _follow(self, room: str) -> Steps[None]:
        if not self.has_connected or self.room is None:
            yield from self.call(Subscribe(ROOMS + room))
            yield from self.call(Subscribe(LOG))

    def _status(self, room: str, status: Status) -> Publish:
        return Publish(ROOMS + room, encoded({"id": self.id, "status": status}), 2)


def _refuse_harm(payload: str) -> None:
    if codec.is_debug_status(payload):
        raise UsageError("a debug status is never sent: it can overwrite other people's rooms")
    if codec.is_fatal(payload):
        raise UsageError("the payload null ends the real server; `check --intrusive` tries it")


def _room(endpoint: Endpoint, entry: Fields) -> Game:
    players = tuple(
        str(entry[key]) for key in ("player1", "player2") if entry.get(key) not in (None, "")
    )
    is_playing = entry.get("p1status") == codec.IN_BATTLE
    name = str(entry.get("roomname"))
    setup = "room, in battle" if is_playing else "room"
    return Game(
        "beadgame", endpoint, name, len(players), players, len(players) < 2, setup, {"room": name}
    )
