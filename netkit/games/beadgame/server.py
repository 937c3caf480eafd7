"""The reference room server."""

from dataclasses import dataclass
from datetime import datetime
from random import Random
from typing import Any

from netkit.core.commands import HttpRequest, HttpResponse, OpenMqtt, Publish
from netkit.core.server import NOT_FOUND, HttpServer
from netkit.games.beadgame import codec
from netkit.games.beadgame.codec import IDLE, IN_BATTLE, LOG, READY, ROOMS, Status
from netkit.message import Fields
from netkit.wire.text import compact, json_object, parse_json

MAX_ROOMS = 2000


@dataclass
class _BeadRoom:
    seats: dict[str, int | str]
    """Each player's state by id, with the host first."""
    created: str

    def entry(self) -> Fields:
        (host, first), (guest, second), *_ = *self.seats.items(), ("", IDLE)
        values = host, host, guest, len(self.seats), first, second, self.created
        return dict(zip(codec.ROOM_KEYS, values, strict=True))


class BeadServer(HttpServer):
    topics = (f"{ROOMS}+",)

    def __init__(self, seed: int | None = None) -> None:
        super().__init__()
        self._rng = Random(seed)
        self._rooms: dict[str, _BeadRoom] = {}
        # Not from the seed: a broker throws out a client when another comes with its id.
        self.broker_login = OpenMqtt(
            f"netkit_{Random().randbytes(4).hex()}", will=_command(LOG, "break")
        )

    def answer(self, request: HttpRequest, now: float) -> HttpResponse:
        name = request.path.partition("?")[0].lower().removesuffix("/").removeprefix("/")
        if codec.METHODS.get(name) != request.method:
            return NOT_FOUND
        is_json = request.headers.get("content-type", "").lower().startswith("application/json")
        try:
            body = parse_json(request.body) if is_json and request.body else {}
        except ValueError:
            return HttpResponse(400, b"the body is not JSON", "text/plain")
        result = self._serve(name, body if isinstance(body, dict) else {}, now)
        if isinstance(result, str):
            return HttpResponse(200, result.encode(), "text/html")
        return HttpResponse(200, compact(result).encode())

    def on_publish(self, topic: str, payload: bytes, now: float) -> None:
        name, message = codec.room_in(topic) or "", json_object(payload)
        room, sender = self._rooms.get(name), message.get("id")
        if (
            room is None
            or not isinstance(sender, str)
            or sender not in room.seats
            or "command" in message
        ):
            return
        is_in_battle = IN_BATTLE in room.seats.values()
        match codec.number_in(message.get("status")):
            case Status.CANCEL if not is_in_battle:
                room.seats[sender] = IDLE
            case Status.READY if not is_in_battle:
                room.seats[sender] = READY
                if list(room.seats.values()) == [READY, READY]:
                    self._begin_or_end(name, "start", IN_BATTLE)
            case Status.FINISH if is_in_battle:
                self._begin_or_end(name, "end", IDLE)
            case Status.LEAVE if sender == name:
                self._close(name, _command(ROOMS + name, "leave"))
            case Status.LOST if sender == name:
                self._close(
                    name, Publish(LOG, compact({"id": topic, "status": Status.LOST}).encode(), 2)
                )
            case Status.LEAVE | Status.LOST:
                room.seats = {name: IDLE}
                self.report("leave", f"{sender} left room {name}", room=name, id=sender)

    def _serve(self, name: str, body: Fields, now: float) -> Any:
        match name:
            case "test":
                return codec.GREETING
            case "uid":
                return {"id": self._rng.randbytes(6).hex()}
            case "roomlist":
                return [room.entry() for room in self._rooms.values()]
            case "createroom":
                return self._create(body.get("id"), now)
            case "joinroom":
                return self._join(body.get("roomid"), body.get("id"))
        topic, message = body.get("topic"), body.get("message")
        if not (isinstance(message, str) and codec.is_usable_topic(topic)):
            return "error"
        self.issue(Publish(f"{codec.PREFIX}{topic}", message.encode(), 2))
        return "success"

    def _create(self, host: Any, now: float) -> str:
        if not codec.is_usable_id(host):
            return "error"
        if host in self._rooms:
            return "repeat"
        if len(self._rooms) >= MAX_ROOMS:
            oldest = next(iter(self._rooms))
            self._close(oldest, _command(ROOMS + oldest, "leave"))
        self._rooms[host] = _BeadRoom(
            {host: IDLE}, f"{datetime.fromtimestamp(now):%Y-%m-%d %H:%M:%S}"
        )
        self.issue(_command(LOG, "newroom", roomname=host))
        self.report("room", f"room {host} is open", room=host)
        return "success"

    def _join(self, name: Any, guest: Any) -> str:
        room = self._rooms.get(name) if isinstance(name, str) else None
        if room is None or not codec.is_usable_id(guest):
            return "error"
        if len(room.seats) == 2:
            return "full"
        if guest == name:
            return "error"
        room.seats[guest] = IDLE
        for topic in (ROOMS + name, LOG):
            self.issue(_command(topic, "join", player=guest, roomname=name))
        self.report("join", f"{guest} joined room {name}", room=name, id=guest)
        return "success"

    def _begin_or_end(self, name: str, command: str, state: int) -> None:
        self._rooms[name].seats = dict.fromkeys(self._rooms[name].seats, state)
        self.issue(_command(ROOMS + name, command))
        self.report(command, f"room {name}: {command}", room=name)

    def _close(self, name: str, notice: Publish) -> None:
        del self._rooms[name]
        self.issue(notice)
        self.report("close", f"room {name} is closed", room=name)


def _command(topic: str, command: str, **details: str) -> Publish:
    return Publish(topic, compact({"id": codec.SERVER, "command": command, **details}).encode(), 2)
