"""Judging the server's answers, by following its devices and games."""

from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from netkit.carriers.checking import DeferredScorecard
from netkit.conformance.forms import TEXT, Form, ValueForm, fits, one_of, quoted
from netkit.core.cache import LruCache
from netkit.games.cinemania.check.rules import SERVER_RULES, STATE_RULES
from netkit.games.cinemania.codec import ACTIONS, SEATS, is_missing
from netkit.games.cinemania.decoder import CinemaniaMessage
from netkit.games.cinemania.model import can_be_edited, next_seat
from netkit.message import Fields

MAX_GAMES = 512
_MAX_DEVICES = 4096
_COUNT = ValueForm(
    "a number, quoted or not", lambda value: str(value).isdecimal() and len(str(value)) < 20
)
_SUCCESS = one_of(1, "1")
_FAILED: Form = {"success": one_of(0, "0"), "error": TEXT}
_OTHER_ERRORS = ("wrong device", "wrong game", "not authorised", "it is not your turn")
_REPLIES: dict[str, dict[str, Form]] = {
    "register": {"message": one_of("registered", "updated")},
    "unregister": {"message": one_of("unregistered")},
    "available": {"games": [{"id": _COUNT, "players": _COUNT}]},
    "list": {"games": [{"id": _COUNT, "turn": _COUNT}]},
    "new": {"game": _COUNT},
    "join": {"playerid": _COUNT},
    "data": {"game": {"id": _COUNT, "data": ValueForm("a state", bool), "turn": _COUNT}},
    "passturn": {"currentPlayer": _COUNT, "turn": _COUNT, "currentDeviceId": TEXT},
    "leave": {},
}


@dataclass
class SeenGame:
    """A game that was seen from its start. Players who are not in the capture may join and move."""

    upload: Any
    members: dict[int, str] = field(default_factory=dict)
    mover: str | None = None
    turn: int = 1


class CinemaniaCheckState(DeferredScorecard):
    """What is known of one server: its devices and its games."""

    def __init__(self) -> None:
        super().__init__((*STATE_RULES, *SERVER_RULES))
        self.reset()

    def reset(self) -> None:
        self.is_registered: LruCache[str, bool] = LruCache(_MAX_DEVICES)
        self.games: LruCache[str, SeenGame] = LruCache(MAX_GAMES)


class CinemaniaHttpRules:
    """Judges one answer, given the form that was posted and the state in that form."""

    def __init__(
        self, check: CinemaniaCheckState, form: Fields, upload: Any, answer: CinemaniaMessage
    ) -> None:
        self._check, self._form, self._upload, self._answer = check, form, upload, answer
        self._reply = reply = answer.content
        self._error = (reply["error"] or "no reason") if fits(reply, _FAILED) else None

    def judge(self) -> None:
        answer, form, error = self._answer, self._form, self._error
        action, parameters = answer.type, ACTIONS[answer.type].parameters
        due = {"status": one_of(200)} | ({} if error else {"success": _SUCCESS, **_REPLIES[action]})
        given = self._reply | {"status": (answer.header or {})["status"]}
        if not self._check.require_form("CM-REPLY", answer, given, due):
            return
        if missing := [f"missing {name}" for name in parameters if is_missing(form.get(name))]:
            self._require("CM-MISSING", error in (*missing, *_OTHER_ERRORS), quoted(missing[0]))
        elif action == "available" and not error:
            self._available()
        elif "device" in parameters and self._is_known(form["device"]):
            if action == "new" and not error:
                self._check.games.put(str(self._reply["game"]), SeenGame(self._upload), 0)
            elif game := self._check.games.get(form.get("game", ""), 0):
                self._in_game(game, form["device"])

    def _require(self, rule: str, holds: object, expected: str, seen: str | None = None) -> bool:
        """`seen` is the answer's error, or its success, unless it is given."""
        seen = seen or (quoted(self._error) if self._error else "success")
        return self._check.require(rule, holds, [self._answer], expected, seen)

    def _is_known(self, device: str) -> bool:
        action, error = self._answer.type, self._error
        was_registered, is_known = self._check.is_registered.get(device, 0), error != "wrong device"
        if action == "register":
            if was_registered is not None and not error:
                word = "updated" if was_registered else "registered"
                self._require("CM-DEVICE", self._reply["message"] == word, f"'{word}'", "the other")
        elif was_registered:
            self._require("CM-DEVICE", is_known, "the device to be known")
        elif was_registered is not None and action != "unregister":
            self._require("CM-DEVICE", error, "'wrong device'")
        if action in ("register", "unregister") and not error:
            self._check.is_registered.put(device, action == "register", 0)
        return is_known

    def _available(self) -> None:
        listed = self._reply["games"]
        sizes = [int(each["players"]) for each in listed]
        games = (self._check.games.get(str(each["id"]), 0) for each in listed)
        are_open = max(sizes, default=0) < SEATS and not any(g and g.turn > 1 for g in games)
        is_right = are_open and sizes == sorted(sizes, reverse=True)
        self._require("CM-AVAILABLE", is_right, "only games to join, fullest first", quoted(listed))

    def _in_game(self, game: SeenGame, device: str) -> None:
        action, error = self._answer.type, self._error
        seat = next((seat for seat, member in game.members.items() if member == device), None)
        if action == "join":
            self._join(game, device, seat)
        elif seat is None:
            self._require("CM-MEMBER", error, "'not authorised'")
        elif error == "not authorised":
            self._check.broken("CM-MEMBER", [self._answer], "a member to be served", quoted(error))
        elif action == "passturn":
            self._pass(game, device, seat)
        elif action == "data" and not error:
            self._data(game)
        elif not error:
            del game.members[seat]
            game.mover = None

    def _join(self, game: SeenGame, device: str, seat: int | None) -> None:
        if seat is not None or len(game.members) == SEATS:
            self._require("CM-JOIN", self._error, "a refusal")
        elif not self._error:
            given = int(self._reply["playerid"])
            is_free = given < SEATS and given not in game.members
            if self._require("CM-JOIN", is_free, "a free seat", f"seat {given}"):
                if given == 0 and game.turn == 1 and not game.members:
                    game.mover = device
                game.members[given] = device
        elif self._error.startswith("Could not notify"):  # it has joined, in an unknown seat
            self._check.games.remove(self._form["game"])

    def _pass(self, game: SeenGame, device: str, seat: int) -> None:
        reply, error = self._reply, self._error
        is_out_of_turn = game.mover != device and game.mover in game.members.values()
        if is_out_of_turn or (error == "it is not your turn" and game.mover == device):
            expected = "'it is not your turn'" if is_out_of_turn else "success"
            self._require("CM-TURN", error and is_out_of_turn, expected)
        if error:
            return
        mover, seen_next = int(reply["currentPlayer"]), next_seat(game.members, seat)
        # Someone unseen may sit between the two, but nobody seen may be passed over.
        is_next = mover < SEATS and (mover - seat - 1) % SEATS <= (seen_next - seat - 1) % SEATS
        named = reply["currentDeviceId"]
        is_right = is_next and game.members.get(mover, named) == named
        self._require("CM-TURN", is_right, f"seat {seen_next} to move", f"seat {mover}, {named}")
        game.upload, game.mover, game.turn = self._upload, named, int(reply["turn"])

    def _data(self, game: SeenGame) -> None:
        served = self._answer.state
        if int(self._reply["game"]["turn"]) != game.turn:  # someone unseen has moved
            game.upload = game.mover = None
        if not can_be_edited(game.upload) or not self._require(
            "CM-DATA", can_be_edited(served), "the state that was uploaded", quoted(served)
        ):
            return
        due = deepcopy(game.upload)
        due["game"] |= {
            "id": served["game"].get("id"),
            "player": game.mover or served["game"].get("player"),
        }
        for seat, player in enumerate(due["players"]):
            player["id"] = game.members.get(seat, served["players"][seat].get("id"))
        if difference := _first_difference(due, served, "$"):
            self._check.broken("CM-DATA", [self._answer], *difference)


def _first_difference(due: Any, seen: Any, path: str) -> tuple[str, str] | None:
    parts: list[tuple[Any, Any, str]] = []
    if isinstance(due, dict) and isinstance(seen, dict):
        parts = [(due.get(key), seen.get(key), f"{path}.{key}") for key in due | seen]
    elif isinstance(due, list) and isinstance(seen, list) and len(due) == len(seen):
        parts = [(*pair, f"{path}[{i}]") for i, pair in enumerate(zip(due, seen, strict=True))]
    elif due != seen and str(due) != str(seen):
        return f"{quoted(due)} at {path}", quoted(seen)
    return next(filter(None, (_first_difference(*part) for part in parts)), None)
