"""Judging the form of the server's answers, its devices, and its list of games to join."""

from netkit.conformance.forms import TEXT, Form, ValueForm, fits, one_of, quoted
from netkit.games.cinemania.check.judge.games import GameRules
from netkit.games.cinemania.check.state import AnswerRules, SeatClaim, SeenGame
from netkit.games.cinemania.codec import ACTIONS, SEATS, is_missing

_COUNT = ValueForm(
    "a number, quoted or not", lambda value: str(value).isdecimal() and len(str(value)) < 20
)
_SUCCESS = one_of(1, "1")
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


class CinemaniaHttpRules(AnswerRules):
    def judge(self) -> None:
        answer, form, error = self.answer, self.answer.form, self.answer.error
        parameters, game = ACTIONS[answer.action].parameters, self._game(answer.game_id)
        if not self._is_well_formed(game):
            self.check.is_registered.remove(form.get("device", ""))
            self.check.note_unjudged("an answer broke CM-REPLY")
            if game is not None:
                GameRules(self.check, answer, game).pass_over()
        elif missing := [f"missing {name}" for name in parameters if is_missing(form.get(name))]:
            if error not in _OTHER_ERRORS:
                seen = f"{answer.outcome}, with no {missing[0].split()[1]}"
                self.require("CM-MISSING", error in missing, quoted(missing[0]), seen)
            if game is not None and not error:
                GameRules(self.check, answer, game).pass_over()
        elif answer.action == "available" and not error:
            self._available()
        elif "device" in parameters and self._is_known(form["device"]):
            if answer.action == "new":
                self._new()
            elif game is not None:
                GameRules(self.check, answer, game).judge()

    def _game(self, id: object) -> SeenGame | None:
        return self.check.games.get(str(id), 0)

    def _is_well_formed(self, game: SeenGame | None) -> bool:
        """Judge the answer's form. A bad upload that the server chokes on is named as the cause."""
        answer, status = self.answer, (self.answer.message.header or {})["status"]
        keys = {} if answer.error else {"success": _SUCCESS, **_REPLIES[answer.action]}
        given, due = answer.reply | {"status": status}, {"status": one_of(200)} | keys
        upload = game.stored if game and answer.action == "data" else answer
        if (
            not (upload and upload.is_unsafe)
            or fits(given, due)
            or self.check.is_broken("CM-REPLY")
        ):
            return self.check.require_form("CM-REPLY", answer.message, given, due)
        what = f"a raw state with '{upload.bare}'" if upload.bare else "an upload that is no state"
        seen = f"a malformed answer to '{answer.action}', with status {status}, after {what}"
        rule = "CM-RAW" if upload.bare else "CM-STATE"
        self.broken(rule, "a refusal", seen, None if upload is answer else upload)
        return False

    def _is_known(self, device: str) -> bool:
        answer, action, error = self.answer, self.answer.action, self.answer.error
        was_registered, is_known = self.check.is_registered.get(device, 0), error != "wrong device"
        if action == "register":
            if was_registered is not None and not error:
                word, said = "updated" if was_registered else "registered", answer.reply["message"]
                seen = f"'{said}' for {'a known' if was_registered else 'an unregistered'} device"
                self.require("CM-DEVICE", said == word, f"'{word}'", seen)
        elif was_registered:
            seen = f"{answer.outcome} for a registered device"
            self.require("CM-DEVICE", is_known, "the device to be known", seen)
        elif was_registered is not None and action != "unregister" and not (error and is_known):
            seen = f"{answer.outcome} for an unregistered device"
            self.require("CM-DEVICE", not is_known, "'wrong device'", seen)
        if action in ("register", "unregister") and not error:
            self.check.is_registered.put(device, action == "register", 0)
        return is_known

    def _new(self) -> None:
        rules = GameRules(self.check, self.answer, SeenGame(None))
        rules.take_upload()
        if not self.answer.error:
            self.check.games.put(self.answer.game_id, rules.game, 0)

    def _available(self) -> None:
        listed = {str(each["id"]): int(each["players"]) for each in self.answer.reply["games"]}
        if listed:
            sizes = list(listed.values())
            seen = f"games of {quoted(sizes)} players"
            is_right = max(sizes) < SEATS and sizes == sorted(sizes, reverse=True)
            self.require("CM-AVAILABLE", is_right, "only games with a seat, fullest first", seen)
        for id in self.check.games:
            if (game := self._game(id)) and game.changed_at <= self.answer.request.time:
                self._listing(id, game, listed.get(id))

    def _listing(self, id: str, game: SeenGame, size: int | None) -> None:
        seated = len(game.members)
        if size is not None and game.has_moved:
            self.broken("CM-AVAILABLE", "only games with no move yet", f"game {id} after a move")
        elif size is not None and size < seated:
            self.broken("CM-AVAILABLE", f"at least {seated}", f"{size} players for game {id}")
        elif size is None and (game.has_moved or seated == SEATS):
            self.check.kept("CM-AVAILABLE")
        elif size is None and game.seat_of(game.mover or "") is not None:
            seen = f"game {id} missing from the list"
            game.claims["CM-AVAILABLE"] = SeatClaim(self.answer, set(range(SEATS)), seen)
