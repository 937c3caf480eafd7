"""Judging the answers about one game: its seats, its turns and its state."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from netkit.carriers.checking import GRACE
from netkit.conformance.forms import quoted
from netkit.games.cinemania.check.state import Answer, AnswerRules, SeatClaim, SeenGame
from netkit.games.cinemania.codec import NOBODY, SEATS
from netkit.games.cinemania.model import can_be_edited, next_seat
from netkit.message import Fields

_MAX_DEVICES = 64


@dataclass
class GameRules(AnswerRules):
    game: SeenGame

    @property
    def _device(self) -> str:
        return self.answer.form.get("device", "")

    @property
    def _is_current(self) -> bool:
        """Whether the game has not changed since the request, which may race with others."""
        return self.game.changed_at <= self.answer.request.time

    def judge(self) -> None:
        answer, game = self.answer, self.game
        if answer.action == "data" and not answer.error:
            self._place_members()
        seat = game.seat_of(self._device)
        if self._device in game.unplaced:
            if not answer.error:
                self.pass_over()
        elif answer.action == "join":
            self._join(seat)
        elif seat is None:
            seen = f"{answer.outcome} from a device that is not a member"
            if not self.require("CM-MEMBER", answer.error, "'not authorised'", seen):
                self.pass_over()
        elif answer.action == "passturn" and answer.error not in ("not authorised", "wrong game"):
            self._pass(seat)
        elif answer.error:
            self.broken("CM-MEMBER", "a member to be served", f"a member's {answer.outcome}")
        elif answer.action == "data":
            self._data()
        else:
            self._leave(seat)
        if answer.action != "data" and not answer.error:
            game.changed_at = answer.message.time

    def pass_over(self) -> None:
        """Forget whatever the call may have changed, so that the rest can still be judged."""
        game, action, seat = self.game, self.answer.action, self.game.seat_of(self._device)
        if action == "passturn":
            game.stored = game.mover = game.movers_departure = None
            game.is_spoiled = self.answer.is_unsafe or not self.answer.upload
        elif action in ("join", "leave"):
            if seat is not None:
                del game.members[seat]
            if len(game.unplaced) < _MAX_DEVICES:
                game.unplaced.add(self._device)
            game.mover = game.movers_departure = None
            game.claims.clear()

    def take_upload(self) -> None:
        """Judge whether the server was right to store an upload, or to refuse it."""
        answer = self.answer
        if not can_be_edited(answer.upload):
            seen = f"{quoted(answer.upload or answer.form['data'])} accepted as a state"
            self.require("CM-STATE", answer.error, "a refusal", seen)
        elif answer.bare and answer.error:
            self.check.kept("CM-RAW")
        if not answer.error:
            self.game.stored, self.game.is_spoiled = answer, answer.is_unsafe

    def _join(self, seat: int | None) -> None:
        game, answer, error = self.game, self.answer, self.answer.error
        if seat is not None or len(game.members) == SEATS:
            who = "a fifth player" if seat is None else "a member"
            if not self.require("CM-JOIN", error, "a refusal", f"the join of {who} accepted"):
                self.pass_over()
        elif error == "game is already full":
            game.claims["CM-JOIN"] = SeatClaim(answer, set(range(SEATS)), answer.outcome)
        elif error == "Could not notify the other players":  # it has joined all the same
            self.pass_over()
        elif error is None:
            self._seat(int(answer.reply["playerid"]))
        elif game.members:  # a game with no members may have been deleted
            self.broken("CM-JOIN", "a seat, or 'game is already full'", answer.outcome)

    def _seat(self, seat: int) -> None:
        game = self.game
        if seat >= SEATS or seat in game.members:
            self.broken("CM-JOIN", "a free seat", f"seat {seat} given, which is not free")
            self.pass_over()
            return
        if passed_over := set(range(seat)) - game.members.keys():
            game.claims["CM-JOIN"] = SeatClaim(self.answer, passed_over, f"seat {seat} given")
        else:
            self.check.kept("CM-JOIN")
        if seat == 0 and not (game.has_moved or game.members or game.departed or game.unplaced):
            game.mover = self._device
        game.members[seat], game.movers_departure = self._device, None
        game.departed.discard(self._device)

    def _leave(self, seat: int) -> None:
        game = self.game
        del game.members[seat]
        game.claims.clear()
        if len(game.departed) < _MAX_DEVICES:
            game.departed.add(self._device)
        if game.mover == self._device:
            game.mover, game.movers_departure = None, self.answer

    def _pass(self, seat: int) -> None:
        game, answer, error = self.game, self.answer, self.answer.error
        is_movers = game.mover == self._device
        if self._is_current and not is_movers and game.seat_of(game.mover or "") is not None:
            seen = f"a pass by seat {seat} accepted out of turn"
            self.require("CM-TURN", error, "'it is not your turn'", seen)
        elif error == "it is not your turn":
            if is_movers and self._is_current:
                self.broken("CM-TURN", "success", f"the mover's {answer.outcome}")
        elif error and not answer.is_unsafe:
            reason = f"It saw {answer.outcome}, which may be for something in the state."
            self.check.doubt("CM-TURN", reason)
            self.pass_over()
        if not error or (is_movers and error != "it is not your turn"):
            self.take_upload()
        if not error:
            self._hand_over(seat)

    def _hand_over(self, seat: int) -> None:
        game, reply = self.game, self.answer.reply
        mover, named = int(reply["currentPlayer"]), reply["currentDeviceId"]
        seen_next = next_seat(game.members, seat)
        # Someone unseen may sit between the two, but nobody seen may be passed over.
        is_next = mover < SEATS and (mover - seat - 1) % SEATS <= (seen_next - seat - 1) % SEATS
        is_nobody = named in ("", str(NOBODY), *game.departed)
        is_seated = game.members.get(mover) == named or not (
            is_nobody or mover in game.members or named in game.members.values()
        )
        seen = f"the turn go from seat {seat} to seat {mover}, {quoted(named)}"
        is_right = self.require("CM-TURN", is_next and is_seated, f"seat {seen_next}", seen)
        if game.movers_departure is not None:
            self.check.kept("CM-LEAVE")
        game.mover, game.movers_departure = named if is_right else None, None
        game.turn, game.has_moved = int(reply["turn"]), True

    def _place_members(self) -> None:
        served, game = self.answer.message.state, self.game
        for seat, player in enumerate(served["players"] if can_be_edited(served) else ()):
            who = str(player.get("id"))
            if who in game.unplaced and who == self._device and seat not in game.members:
                game.members[seat] = who
                game.unplaced.remove(who)

    def _data(self) -> None:
        game, served = self.game, self.answer.message.state
        if not self._is_current:
            return
        turn = int(self.answer.reply["game"]["turn"])
        if turn > game.turn:  # someone unseen has moved
            game.stored = game.mover = game.movers_departure = None
            game.turn = turn
        if can_be_edited(served) and not game.is_spoiled:
            self._test_claims(served)
            self._find_mover(str(served["game"].get("player")))
        if game.stored is not None and can_be_edited(game.stored.upload):
            self._compare(game.stored, served)

    def _test_claims(self, served: Fields) -> None:
        claims, self.game.claims = self.game.claims, {}
        ids = (str(each.get("id")) for each in served["players"])
        empty = {seat for seat, id in enumerate(ids) if id == str(NOBODY)} - set(self.game.members)
        for rule, claim in claims.items():
            if not claim.seats & empty:
                self.check.kept(rule)
            elif self.answer.message.time - claim.answer.message.time < GRACE:
                seen = f"{claim.seen}, while seat {min(claim.seats & empty)} was empty"
                self.broken(rule, "that seat to be offered", seen, claim.answer)

    def _find_mover(self, named: str) -> None:
        game, departure = self.game, self.game.movers_departure
        if departure is None:
            return
        if named in (departure.form["device"], str(NOBODY)):
            seen = f"{quoted(named)} to move, after {quoted(departure.form['device'])} had left"
            self.broken("CM-LEAVE", "the turn to go to another member", seen, departure)
        else:
            self.check.kept("CM-LEAVE")
            game.mover = named
        game.movers_departure = None

    def _compare(self, stored: Answer, served: Any) -> None:
        difference: tuple[str, str] | None = "the state that was uploaded", quoted(served)
        if can_be_edited(served):
            difference = _first_difference(self._as_edited(stored, served), served, "$")
        rule = "CM-RAW" if stored.bare else "CM-DATA"
        if difference is None:
            self.check.kept(rule)
        elif not (stored.bare and self.check.is_broken("CM-DATA")):
            self.broken(rule, *difference, stored)

    def _as_edited(self, stored: Answer, served: Fields) -> Any:
        """The upload with the server's edits. Where those cannot be told, the served ones stand."""
        due, game, id = deepcopy(stored.upload), self.game, served["game"].get("id")
        is_as_sent = stored.action == "passturn" and str(id) == str(due["game"].get("id"))
        due["game"] |= {
            "id": id if is_as_sent else self.answer.game_id,
            "player": game.mover or served["game"].get("player"),
        }
        for seat, player in enumerate(due["players"]):
            player["id"] = game.members.get(seat, served["players"][seat].get("id"))
        return due


def _first_difference(due: Any, seen: Any, path: str) -> tuple[str, str] | None:
    parts: list[tuple[Any, Any, str]] = []
    if isinstance(due, dict) and isinstance(seen, dict):
        parts = [(due.get(key), seen.get(key), f"{path}.{key}") for key in due | seen]
    elif isinstance(due, list) and isinstance(seen, list) and len(due) == len(seen):
        parts = [(*pair, f"{path}[{i}]") for i, pair in enumerate(zip(due, seen, strict=True))]
    elif due != seen and str(due) != str(seen):
        return quoted(due), f"{quoted(seen)} served at {path}"
    return next(filter(None, (_first_difference(*part) for part in parts)), None)
