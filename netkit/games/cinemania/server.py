"""The reference server. It sends no push messages, so a client asks for `data` to see a move.

The real server quotes the numbers that come from its database, so this one quotes the same ones.
"""

from dataclasses import dataclass, field
from itertools import count

from netkit.core.cache import LruCache
from netkit.core.commands import HttpRequest, HttpResponse
from netkit.core.server import NOT_FOUND, HttpServer
from netkit.games.cinemania.codec import ACTIONS, SEATS, action_at, is_missing, read_form
from netkit.games.cinemania.model import can_be_edited, next_seat, seat_members
from netkit.message import Fields
from netkit.wire.text import compact, json_or_none

MAX_GAMES = 500
MAX_DEVICES = 10_000
MAX_DEVICE_LENGTH = 64


class _RefusalError(Exception):
    pass


@dataclass
class _StoredGame:
    id: str
    data: str
    members: dict[int, str] = field(default_factory=dict)
    mover: int = 0
    turn: int = 1

    def seat_of(self, device: str) -> int:
        seat = next((seat for seat, member in self.members.items() if member == device), None)
        if seat is None:
            raise _RefusalError("not authorised")
        return seat

    def store(self, data: str) -> None:
        state = json_or_none(data)
        if not can_be_edited(state):
            raise _RefusalError("wrong data")
        state["game"]["id"] = self.id
        seat_members(state, self.members, self.mover)
        self.data = compact(state)


class CinemaniaServer(HttpServer):
    def __init__(self) -> None:
        super().__init__()
        self._devices: LruCache[str, bool] = LruCache(MAX_DEVICES)
        self._games: LruCache[str, _StoredGame] = LruCache(MAX_GAMES)
        self._ids = count(1)

    def answer(self, request: HttpRequest, now: float) -> HttpResponse:
        action = action_at(request.path.partition("?")[0])
        if action is None:
            return NOT_FOUND
        try:
            reply = {"success": 1} | self._serve(
                action, read_form(request.body.decode(errors="replace"))
            )
        except _RefusalError as refusal:
            reply = {"success": 0, "error": str(refusal)}
        return HttpResponse(200, compact(reply).encode())

    def _serve(self, action: str, form: dict[str, str]) -> Fields:
        for name in (name for name in ACTIONS[action].parameters if is_missing(form.get(name))):
            raise _RefusalError(f"missing {name}")
        if action in ("available", "list"):
            return {"games": self._listed(action)}
        device = form["device"]
        is_known = self._devices.get(device, 0)
        if len(device) > MAX_DEVICE_LENGTH or not (is_known or action == "register"):
            raise _RefusalError("wrong device")
        self._devices.put(device, True, 0)
        if action == "register":
            return {"message": "updated" if is_known else "registered"}
        if action == "unregister":
            self._devices.remove(device)
            return {"message": "unregistered"}
        if action == "new":
            return self._new(form["data"])
        game = self._games.get(form["game"], 0)
        if game is None:
            raise _RefusalError("wrong game")
        self._games.put(form["game"], game, 0)
        if action == "data":
            game.seat_of(device)
            return {
                "game": {
                    "id": game.id,
                    "data": game.data,
                    "turn": str(game.turn),
                    "currentPlayer": str(game.mover),
                    "version": "1.0",
                }
            }
        if action == "passturn":
            return self._pass_turn(game, device, form["data"])
        return self._join(game, device) if action == "join" else self._leave(game, device)

    def _listed(self, action: str) -> list[Fields]:
        games = self._games.values()
        if action == "list":
            return [
                {"id": each.id, "turn": str(each.turn), "currentPlayer": str(each.mover)}
                for each in games
            ]
        joinable = [each for each in games if len(each.members) < SEATS and each.turn == 1]
        joinable.sort(key=lambda each: (-len(each.members), int(each.id)))
        return [{"id": each.id, "players": str(len(each.members))} for each in joinable]

    def _new(self, data: str) -> Fields:
        game = _StoredGame(str(next(self._ids)), "")
        game.store(data)
        self._games.put(game.id, game, 0)
        self.report("room", f"game {game.id} is open", game=int(game.id))
        return {"game": game.id}

    def _join(self, game: _StoredGame, device: str) -> Fields:
        if len(game.members) == SEATS:
            raise _RefusalError("game is already full")
        if device in game.members.values():
            raise _RefusalError("already registered")
        seat = min(set(range(SEATS)) - game.members.keys())
        game.members[seat] = device
        game.store(game.data)
        self.report("join", f"{device} joined game {game.id}", game=int(game.id), device=device)
        return {"playerid": seat}

    def _pass_turn(self, game: _StoredGame, device: str, data: str) -> Fields:
        if game.seat_of(device) != game.mover:
            raise _RefusalError("it is not your turn")
        game.store(data)  # first, so that a bad state costs nobody the turn
        game.mover, game.turn = next_seat(game.members, game.mover), game.turn + 1
        game.store(data)
        self.report(
            "turn",
            f"{device} passed in game {game.id}",
            game=int(game.id),
            device=device,
            turn=game.turn,
        )
        return {
            "currentPlayer": str(game.mover),
            "turn": game.turn,
            "currentDeviceId": game.members[game.mover],
        }

    def _leave(self, game: _StoredGame, device: str) -> Fields:
        del game.members[game.seat_of(device)]
        if not game.members:
            self._games.remove(game.id)
        elif game.mover not in game.members:
            game.mover = next_seat(game.members, game.mover)
        game.store(game.data)
        self.report("leave", f"{device} left game {game.id}", game=int(game.id), device=device)
        return {"device": device, "game": game.id, "notified": 0}
