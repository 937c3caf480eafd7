"""The reference server: rooms over REST, and play over Socket.IO."""

import re
import string
from collections import deque
from collections.abc import Sequence
from random import Random
from typing import Any

from netkit.conformance.forms import fits
from netkit.core.commands import Emit, HttpRequest, HttpResponse
from netkit.core.node import NEVER
from netkit.core.server import NOT_FOUND, HttpServer
from netkit.games.duxit import model
from netkit.games.duxit.bot import DuxitBot, Move
from netkit.games.duxit.codec import FROM_CLIENT
from netkit.games.duxit.decoder import REFUSALS
from netkit.games.duxit.server.room import Room, Seat
from netkit.message import Fields
from netkit.wire.text import compact, tamed

MAX_ROOMS = 2000
MAX_TEXT = 2**16

_ROUTE = re.compile(r"/rooms(?:/([^/]*)/?)?")
_CODE_LETTERS = string.digits + string.ascii_uppercase
_NEWS = {"get round data": "round", "game end": "end", "game terminated": "terminated"}


class DuxitServer(HttpServer):
    has_socketio = True

    def __init__(self, time_scale: float = 1.0, bots: int = 0, seed: int | None = None) -> None:
        super().__init__()
        self.headers = {} if time_scale == 1 else {model.SCALE_HEADER: f"{time_scale:g}"}
        self._scale, self._bots_per_room, self._dice = time_scale, bots, Random(seed)
        self._rooms: dict[str, Room] = {}
        self._occupied: dict[str, Room] = {}
        self._room_of: dict[str, Room] = {}
        self._bots: dict[str, DuxitBot] = {}
        self._bot_moves: deque[tuple[str, Move]] = deque()

    def answer(self, request: HttpRequest, now: float) -> HttpResponse:
        route = _ROUTE.fullmatch(request.path.partition("?")[0])
        if route and request.method == "POST" and not route[1]:
            return _json(200, {"roomID": self._open_room().code})
        if not route or request.method != "GET":
            return NOT_FOUND
        room = self._rooms.get(route[1])
        refusal = model.UNKNOWN_ROOM if room is None else room.refusal
        return (
            _json(200, {})
            if refusal is None
            else _json(403, {"CODE": refusal, "MESSAGE": REFUSALS[refusal]})
        )

    def on_event(self, sender: str, event: str, arguments: Sequence[Any], now: float) -> None:
        argument = _checked(event, arguments)
        room = self._room_of.get(sender)
        if argument is not None and room is not None:
            room.handle(room.seats[sender], event, argument, now)
        elif argument is not None and event == "join player":
            self._admit(sender, self._rooms.get(argument["roomID"]))

    def on_departure(self, sender: str, now: float) -> None:
        room = self._room_of.pop(sender, None)
        if room is None:
            return
        seat = room.seats[sender]
        self.report("leave", f"{seat.nickname} left room {room.code}", room=room.code, id=sender)
        room.leave(seat)
        if room.seats.keys() <= self._bots.keys():
            for bot in room.seats:
                del self._bots[bot], self._room_of[bot]
            del self._rooms[room.code], self._occupied[room.code]

    def advance(self, now: float) -> float:
        for room in self._occupied.values():
            if now >= room.deadline:
                room.expire(now)
        while self._bot_moves:
            sender, (event, argument) = self._bot_moves.popleft()
            self.on_event(sender, event, [argument], now)
        return min((room.deadline for room in self._occupied.values()), default=NEVER)

    def _open_room(self) -> Room:
        if len(self._rooms) >= MAX_ROOMS:  # there are fewer sessions, so some room is empty
            del self._rooms[next(code for code in self._rooms if code not in self._occupied)]
        while (code := "".join(self._dice.choices(_CODE_LETTERS, k=5))) in self._rooms:
            pass
        self._rooms[code] = Room(code, self._scale, self._dice, self._deliver)
        self.report("room", f"room {code} is open", room=code)
        return self._rooms[code]

    def _admit(self, sender: str, room: Room | None) -> None:
        if room is None or room.refusal is not None:
            return
        newcomers = {sender: f"Duck {self._dice.randrange(100, 1000)}"}
        for number in range(0 if room.seats else self._bots_per_room):
            bot = DuxitBot(f"bot-{room.code}-{number + 1}".ljust(20, "-"), self._dice)
            self._bots[bot.id], newcomers[bot.id] = bot, f"bot {number + 1}"
        self._occupied[room.code] = room
        for who, name in newcomers.items():
            self._room_of[who] = room
            room.join(Seat(who, name, f"#{self._dice.randrange(2**24):06x}"))
            self.report("join", f"{name} joined room {room.code}", room=room.code, id=who)

    def _deliver(self, to: str, event: str, argument: Fields) -> None:
        room = self._room_of[to]
        if event in _NEWS and to == next(iter(room.seats)):
            totals = {seat.id: seat.score for seat in room.seats.values()}
            scores = ", ".join(f"{seat.nickname} {seat.score}" for seat in room.seats.values())
            what = f"round {room.round}" if event == "get round data" else event
            self.report(
                _NEWS[event], f"room {room.code}: {what}; {scores}", room=room.code, scores=totals
            )
        if to not in self._bots:
            self.issue(Emit(to, event, argument))
        elif move := self._bots[to].react(event, argument):
            self._bot_moves.append((to, move))


def _checked(event: str, arguments: Sequence[Any]) -> Fields | None:
    """The argument's known keys, if it has the event's form."""
    if event not in FROM_CLIENT:
        return None
    form = FROM_CLIENT[event].argument
    given = arguments[0] if arguments and isinstance(arguments[0], dict) else {}
    argument = {key: given[key] for key in form if key in given}
    if event == "update player":
        argument = {key: value for key, value in argument.items() if value}
    if not fits(argument, form) or any(len(str(v)) > MAX_TEXT for v in argument.values()):
        return None
    return dict(tamed(argument))


def _json(status: int, value: Fields) -> HttpResponse:
    return HttpResponse(status, compact(value).encode())
