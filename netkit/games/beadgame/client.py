"""A BeadGame client, for `send`, `ping`, `discover` and scripts."""

from collections.abc import Callable
from typing import Any

from netkit.carriers.caller import Caller
from netkit.carriers.player import (
    Errand,
    Ping,
    Player,
    by_position,
    check_fields,
    doing,
    encoded,
    nothing,
    post_json,
    status_of,
    typed_value,
)
from netkit.core.commands import HttpRequest, OpenMqtt, Publish, Subscribe
from netkit.errors import NegativeAnswerError, UsageError
from netkit.games.beadgame import codec
from netkit.games.beadgame.codec import LOG, METHODS, ROOMS, STATUS, Status
from netkit.message import Endpoint, Fields, Message, counted
from netkit.protocol import Game, SendOptions
from netkit.wire.text import compact, json_object, json_or_none

_STATUS_NAMES = {status.name.lower(): status.value for status in Status}


class BeadSession(Player):
    templates = {  # noqa: RUF012
        **{name: {} for name in ("test", "uid", "roomlist")},
        "createroom": {"id": ""},
        "joinroom": {"roomid": "", "id": ""},
        "mqttpub": {"topic": "", "message": ""},
        STATUS: {"status": 1, "action": "", "id": "", "room": ""},
    }
    identity_keys = ("id", "room")

    def __init__(self, path: str) -> None:
        super().__init__(path.rstrip("/"))
        self.id: str | None = None
        self.room: str | None = None

    def request(self, name: str, body: Fields | None = None) -> HttpRequest:
        path = f"{self.path}/{name}"
        return HttpRequest("GET", path) if METHODS[name] == "GET" else post_json(path, body or {})

    def compose(self, message_type: str, fields: Fields) -> Errand:
        kind = self.known_type(message_type)
        if kind != STATUS:
            _refuse_harm(str(fields.get("message")))
            return doing(self.request(kind, fields))
        if "status" not in fields:
            raise UsageError(
                f"the field 'status' is needed: a number, or one of {', '.join(_STATUS_NAMES)}"
            )
        status = _STATUS_NAMES.get(str(fields["status"]).lower(), fields["status"])
        _refuse_harm(compact({"status": status}))
        rest = {key: value for key, value in fields.items() if key not in ("room", "status")}

        def publish(caller: Caller) -> None:
            room = fields.get("room") or self.room
            if room is None:
                raise UsageError("a status needs a room: join one first, or give the field 'room'")
            self._follow(caller, str(room))
            self.say(caller, str(room), {"id": self.id or room, "status": status} | rest)

        return publish

    def errands(self, order: SendOptions) -> list[Errand]:
        kind, room = self.known_type(order.type), order.settings.room
        fields = by_position(order, *self.templates[kind])
        if kind != STATUS:
            return [self.compose(kind, fields)]
        if order.arguments:
            fields["status"] = typed_value(order.arguments[0])
        if order.join and not {"id", "room"} & fields.keys():
            return [
                self.joining({} if room is None else {"room": room}),
                self.compose(kind, fields),
            ]
        if not (room := fields.get("room", room)):
            raise UsageError("name the room with --room")
        return [self.compose(kind, fields | {"room": room})]

    def joining(self, options: Fields) -> Callable[[Caller], Fields]:
        check_fields(options, {"room": str, "id": str})

        def join(caller: Caller) -> Fields:
            if self.room is None:
                self.id = options.get("id") or self.new_id(caller)
                room = options.get("room") or self.id
                caller.do(OpenMqtt(self.id, will=self._status(room, Status.LOST)))
                self._follow(caller, room)
                asked = (
                    ("createroom", {"id": room})
                    if room == self.id
                    else ("joinroom", {"roomid": room, "id": self.id})
                )
                result = caller.ask(self.request(*asked)).body.decode(errors="replace")[:80]
                if result != "success":
                    raise NegativeAnswerError(
                        f"cannot join room {room}: /{asked[0]} gave '{result}'"
                    )
                self.room = room
            return {"id": self.id, "room": self.room}

        return join

    def leave(self, caller: Caller) -> None:
        room, self.room = self.room, None
        if room is not None:
            caller.do(self._status(room, Status.LEAVE))
        super().leave(caller)

    def ping(self) -> Ping:
        return Ping(nothing, lambda _: self.request("test"))

    def is_own_answer(self, answer: Message) -> bool:
        return status_of(answer) == 200

    def remark(self, answer: Message) -> str:
        return (
            ""
            if answer.fields().get("result") == codec.GREETING
            else "does not answer as BeadGame does"
        )

    def new_id(self, caller: Caller) -> str:
        answer = caller.ask(self.request("uid"))
        new = json_object(answer.body).get("id")
        if not codec.is_usable_id(new):
            raise NegativeAnswerError(f"/uid gave status {answer.status}, and no usable id")
        return str(new)

    def say(self, caller: Caller, room: str, message: Any) -> None:
        caller.do(Publish(ROOMS + room, encoded(message), 2))

    def games(self, caller: Caller, endpoint: Endpoint) -> list[Game]:
        """The server, and then each of its rooms."""
        if caller.ask(self.request("test")).body != codec.GREETING.encode():
            return []
        listed = json_or_none(caller.ask(self.request("roomlist")).body)
        rooms = [
            _room(endpoint, each)
            for each in (listed if isinstance(listed, list) else [])
            if isinstance(each, dict)
        ]
        players = sum(room.player_count or 0 for room in rooms)
        details = {"rooms": [room.name for room in rooms]}
        return [
            Game(
                "beadgame",
                endpoint,
                "BeadGame server",
                players,
                setup=counted(len(rooms), "room"),
                details=details,
            ),
            *rooms,
        ]

    def _follow(self, caller: Caller, room: str) -> None:
        if not caller.has_begun or self.room is None:
            caller.do(Subscribe(ROOMS + room))
            caller.do(Subscribe(LOG))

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
