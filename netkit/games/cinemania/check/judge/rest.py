"""Judging the server's answers, by keeping the same books."""

from copy import deepcopy
from dataclasses import dataclass, field
from math import inf
from typing import Any

from netkit.carriers.checking import DeferredScorecard
from netkit.conformance.forms import TEXT, Form, ValueForm, fits, one_of, quoted
from netkit.core.cache import LruCache
from netkit.games.cinemania.codec import ACTIONS, SEATS, is_missing
from netkit.games.cinemania.decoder import CinemaniaMessage
from netkit.games.cinemania.model import can_be_edited, next_seat
from netkit.message import Fields

_MAX_KNOWN = 4096
_COUNT = ValueForm(
    "a number, quoted or not", lambda value: str(value).isdecimal() and len(str(value)) < 20
)
_SUCCESS = one_of(1, "1")
_FAILED: Form = {"success": one_of(0, "0"), "error": TEXT}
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
class _SeenGame:
    """One that was seen from its start. Players who are not in the capture may join and move."""

    upload: Any
    members: dict[int, str] = field(default_factory=dict)
    mover: str | None = None
    turn: int = 1


class CinemaniaRestRules:
    def __init__(self, scorecard: DeferredScorecard) -> None:
        self.scorecard = scorecard
        self.reset()

    def reset(self) -> None:
        self._is_registered: LruCache[str, bool] = LruCache(_MAX_KNOWN, inf)
        self._games: LruCache[str, _SeenGame] = LruCache(_MAX_KNOWN // 8, inf)

    def observe(self, form: Fields, upload: Any, answer: CinemaniaMessage) -> None:
        scorecard, action, reply = self.scorecard, answer.type, answer.content
        is_refusal = fits(reply, _FAILED)
        due = {"status": one_of(200)} | (
            {} if is_refusal else {"success": _SUCCESS, **_REPLIES[action]}
        )
        if not scorecard.require_form(
            "CM-REPLY", answer, reply | {"status": (answer.header or {})["status"]}, due
        ):
            return
        error = (reply["error"] or "no reason") if is_refusal else None
        missing = [
            f"missing {name}" for name in ACTIONS[action].parameters if is_missing(form.get(name))
        ]
        if missing:
            is_named = error in (
                *missing,
                "wrong device",
                "wrong game",
                "not authorised",
                "it is not your turn",
            )
            scorecard.require("CM-MISSING", is_named, [answer], quoted(missing[0]), _outcome(error))
        elif action == "available" and not error:
            self._available(answer)
        elif "device" in ACTIONS[action].parameters and self._device(form["device"], error, answer):
            if action == "new" and not error:
                self._games.put(str(reply["game"]), _SeenGame(upload), 0)
            elif game := self._games.get(form.get("game", ""), 0):
                self._in_game(game, form["device"], upload, error, answer)

    def _device(self, device: str, error: str | None, answer: CinemaniaMessage) -> bool:
        was_registered, is_unknown = self._is_registered.get(device, 0), error == "wrong device"
        if answer.type == "register":
            if was_registered is not None and not error:
                word = "updated" if was_registered else "registered"
                self.scorecard.require(
                    "CM-DEVICE",
                    answer.content["message"] == word,
                    [answer],
                    f"'{word}'",
                    "the other",
                )
        elif was_registered is not None and (was_registered or answer.type != "unregister"):
            expected = "the device to be known" if was_registered else "'wrong device'"
            is_right = not is_unknown if was_registered else bool(error)
            self.scorecard.require("CM-DEVICE", is_right, [answer], expected, _outcome(error))
        if answer.type in ("register", "unregister") and not error:
            self._is_registered.put(device, answer.type == "register", 0)
        return not is_unknown

    def _available(self, answer: CinemaniaMessage) -> None:
        listed = answer.content["games"]
        sizes = [int(each["players"]) for each in listed]
        started = [
            each["id"]
            for each in listed
            if (game := self._games.get(str(each["id"]), 0)) and game.turn > 1
        ]
        is_right = (
            sizes == sorted(sizes, reverse=True) and max(sizes, default=0) < SEATS and not started
        )
        self.scorecard.require(
            "CM-AVAILABLE", is_right, [answer], "only games to join, fullest first", quoted(listed)
        )

    def _in_game(
        self, game: _SeenGame, device: str, upload: Any, error: str | None, answer: CinemaniaMessage
    ) -> None:
        seat = next((seat for seat, member in game.members.items() if member == device), None)
        if answer.type == "join":
            self._join(game, device, seat, error, answer)
        elif seat is None:
            self.scorecard.require("CM-MEMBER", error, [answer], "'not authorised'", "success")
        elif error == "not authorised":
            self.scorecard.broken("CM-MEMBER", [answer], "a member to be served", _outcome(error))
        elif answer.type == "passturn":
            self._pass(game, device, seat, upload, error, answer)
        elif answer.type == "data" and not error:
            self._data(game, answer)
        elif not error:
            del game.members[seat]
            game.mover = None

    def _join(
        self,
        game: _SeenGame,
        device: str,
        seat: int | None,
        error: str | None,
        answer: CinemaniaMessage,
    ) -> None:
        if seat is not None or len(game.members) == SEATS:
            self.scorecard.require("CM-JOIN", error, [answer], "a refusal", "success")
        elif not error:
            given = int(answer.content["playerid"])
            if self.scorecard.require(
                "CM-JOIN",
                given < SEATS and given not in game.members,
                [answer],
                "a free seat",
                f"seat {given}",
            ):
                game.mover = (
                    device if given == 0 and game.turn == 1 and not game.members else game.mover
                )
                game.members[given] = device
        elif error.startswith("Could not notify"):  # it has joined all the same, in a seat untold
            self._games.remove(
                next(name for name in self._games if self._games.get(name, 0) is game)
            )

    def _pass(
        self,
        game: _SeenGame,
        device: str,
        seat: int,
        upload: Any,
        error: str | None,
        answer: CinemaniaMessage,
    ) -> None:
        is_out_of_turn = game.mover != device and game.mover in game.members.values()
        if is_out_of_turn or (error == "it is not your turn" and game.mover == device):
            expected = "'it is not your turn'" if is_out_of_turn else "success"
            self.scorecard.require(
                "CM-TURN", error and is_out_of_turn, [answer], expected, _outcome(error)
            )
        if error:
            return
        reply, seen_next = answer.content, next_seat(game.members, seat)
        mover = int(reply["currentPlayer"])
        # Someone unseen may sit between the two, but nobody seen may be passed over.
        is_next = mover < SEATS and (mover - seat - 1) % SEATS <= (seen_next - seat - 1) % SEATS
        is_named = game.members.get(mover, reply["currentDeviceId"]) == reply["currentDeviceId"]
        self.scorecard.require(
            "CM-TURN",
            is_next and is_named,
            [answer],
            f"seat {seen_next} to move",
            f"seat {mover}, {reply['currentDeviceId']}",
        )
        game.upload, game.mover, game.turn = upload, reply["currentDeviceId"], int(reply["turn"])

    def _data(self, game: _SeenGame, answer: CinemaniaMessage) -> None:
        served = answer.state
        if int(answer.content["game"]["turn"]) != game.turn:  # someone unseen has moved
            game.upload = game.mover = None
        if not can_be_edited(game.upload):
            return
        if not self.scorecard.require(
            "CM-DATA",
            can_be_edited(served),
            [answer],
            "the state that was uploaded",
            quoted(served),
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
            self.scorecard.broken("CM-DATA", [answer], *difference)


def _first_difference(due: Any, seen: Any, path: str) -> tuple[str, str] | None:
    parts: list[tuple[Any, Any, str]] = []
    if isinstance(due, dict) and isinstance(seen, dict):
        parts = [(due.get(key), seen.get(key), f"{path}.{key}") for key in due | seen]
    elif isinstance(due, list) and isinstance(seen, list) and len(due) == len(seen):
        parts = [(*pair, f"{path}[{i}]") for i, pair in enumerate(zip(due, seen, strict=True))]
    elif due != seen and str(due) != str(seen):
        return f"{quoted(due)} at {path}", quoted(seen)
    return next(filter(None, (_first_difference(*part) for part in parts)), None)


def _outcome(error: str | None) -> str:
    return "success" if error is None else quoted(error)
