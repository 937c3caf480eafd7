"""What each of a player's events obliges the server to send, or to keep to itself."""

from collections.abc import Callable, Collection, Iterable

from netkit.carriers.checking import ECHO_TIME, GRACE
from netkit.carriers.messages import CarrierMessage
from netkit.conformance.forms import fits
from netkit.games.duxit import model
from netkit.games.duxit.check.state import JOINABLE, Expectation, SeatRules, SeatState
from netkit.games.duxit.codec import FROM_CLIENT
from netkit.games.duxit.model import PHASE_AFTER, Phase

_ROSTER_EVENTS = ("update player", "ready player", "exit player")

_RELAYS = {
    "send chat": ("DX-S-08", "send chat", None),
    "send duck move": ("DX-S-09", "get duck move", "playerID"),
    "player connect voice": ("DX-S-10", "another voice connected", "socketID"),
    "player disconnect voice": ("DX-S-11", "voice disconnected", "socketID"),
}
_PHASE_OF = {
    "send teller decision": Phase.TELLER,
    "send guesser decision": Phase.GUESSER,
    "vote card": Phase.VOTE,
}
_MAX_NEIGHBOURS = 32
_HINTS = ("teller decision", "teller select card", "game terminated")
_AFTER_CARDS = ("get all decisions", "end discussion", "game terminated")
_IN_PLAY = set(Phase) - {Phase.WAITING, Phase.READY, Phase.TERMINATED}


def having(**values: object) -> Callable[[CarrierMessage], bool]:
    return lambda message: all(message.content.get(key) == value for key, value in values.items())


class MoveRules(SeatRules):
    """Judges one event from one player, whose view of the game may lag behind the server's."""

    @property
    def _is_well_formed(self) -> bool:
        return fits(self.content, FROM_CLIENT[self.message.type].argument)

    def judge(self) -> None:
        seat, kind = self.seat, self.message.type
        if kind == "join player":
            self._join()
        elif kind not in FROM_CLIENT:
            self._forbid([seat], "DX-IO-09", "event", "an unknown event")
        elif seat.room is None and seat.is_whole and kind in _RELAYS:
            others, event = self._in_other_rooms(), _RELAYS[kind][1]
            self._forbid(others, "DX-C-01", event, "an event from outside", self._echo())
        elif seat.room is not None and seat.is_whole and seat.phase != Phase.TERMINATED:
            if _PHASE_OF.get(kind, seat.phase) != seat.phase:
                seat.out_of_phase[kind] = self.message
            handle = self._relay if kind in _RELAYS else getattr(self, "_" + kind.replace(" ", "_"))
            handle()

    def depart(self) -> None:
        seat, room = self.seat, self.seat.room
        seat.expectations.forget()
        if room is None:
            return
        others, seat.room = seat.others, None
        room.seats.remove(seat)
        if not others:
            was_alone = seat.is_whole and seat.phase == Phase.WAITING and len(seat.ready) == 1
            room.becomes(model.UNKNOWN_ROOM if was_alone else None, self.message.time)
        if seat.id is None:
            return
        if seat.phase == Phase.WAITING:
            self._owe(others, "DX-S-07", "exit player", having(socketID=seat.id))
            self._owe(others, "DX-S-11", "voice disconnected", having(socketID=seat.id))
        elif seat.phase not in (None, Phase.TERMINATED):
            playing = [each for each in others if each.phase in (Phase.READY, *_IN_PLAY)]
            back_to_lobby = "game end", "game start aborted"
            self._owe(playing, "DX-ST-04", "game terminated", voided_by=back_to_lobby)
            for each in playing:  # no timer need run in a game that is over
                each.phase_start = None

    def _join(self) -> None:
        seat, now = self.seat, self.message.time
        room = self.check.rooms.get(str(self.content.get("roomID")), 0)
        if seat.room is not None:
            self._forbid([seat], "DX-DIFF-20", "enter room", "a second join", voided_by=())
        if room is None or seat.room is not None or not room.history:
            return
        (since, code), last_join, room.last_join = room.history[-1], room.last_join, now
        if now - since < ECHO_TIME:
            return
        if (
            code == JOINABLE
            and room.last_heard > now - 2 * ECHO_TIME
            and now - last_join > ECHO_TIME
        ):
            self._owe([seat], "DX-S-01", "enter room")
        elif code in (model.FULL_ROOM, model.STARTED_ROOM) and room.seats:
            self._forbid(
                [seat], "DX-ST-03", "enter room", "joining a closed room", _is_seventh_or(code)
            )

    def _in_other_rooms(self) -> list[SeatState]:
        """Return the latest players in other rooms, where all of a room's players are seen."""
        latest = self.check.seats.values()[-_MAX_NEIGHBOURS:]
        elsewhere = (each for each in latest if each.room not in (None, self.seat.room))
        return list(filter(_are_all_players_seen, elsewhere))

    def _echo(self) -> Callable[[CarrierMessage], bool]:
        id_key = _RELAYS[self.message.type][2]
        passed_on = {key: self.content.get(key) for key in FROM_CLIENT[self.message.type].argument}
        return having(**passed_on, **({id_key: self.seat.id} if id_key else {}))

    def _relay(self) -> None:
        seat, kind, echo = self.seat, self.message.type, self._echo()
        rule, event, _ = _RELAYS[kind]
        if not self._is_well_formed:
            self._forbid(seat.others, "DX-DIFF-17", event, "a value of the wrong type", echo)
            return
        self._owe(seat.others, rule, event, echo, ["game terminated"])
        self._forbid(self._in_other_rooms(), rule, event, "a move in another room", echo)
        if event != "send chat" or _are_all_players_seen(seat):
            self._forbid(
                [seat], FROM_CLIENT[kind].rule, event, "its own move, back to its author", echo
            )

    def _update_player(self) -> None:
        seat = self.seat
        changes = {k: v for k, v in self.content.items() if v and k in ("nickname", "color")}
        echo = having(socketID=seat.id, **changes)
        if seat.phase != Phase.WAITING:
            self._forbid([seat], "DX-C-02", "update player", "an update outside the lobby", echo)
        elif fits(changes, FROM_CLIENT["update player"].argument):
            self._owe([seat, *seat.others], "DX-S-03", "update player", echo)
        else:
            self._forbid([seat], "DX-DIFF-17", "update player", "a value of the wrong type", echo)

    def _ready_player(self) -> None:
        seat, is_ready = self.seat, self.content.get("bReady")
        if seat.phase in _IN_PLAY:
            echo = having(playerID=seat.id)
            self._forbid(seat.others, "DX-C-03", "ready player", "a ready during the game", echo)
            return
        seat.own_ready_time = self.message.time
        if not isinstance(is_ready, bool):
            seat.is_whole = seat.phase == Phase.WAITING and not seat.ready.get(seat.id or "")
            return
        seat.ready[seat.id or ""] = is_ready
        echo = having(playerID=seat.id, bReady=is_ready)
        self._owe(
            seat.others, "DX-S-04", "ready player", echo, ["get round data", "game terminated"]
        )
        unsettling = (*PHASE_AFTER, *_ROSTER_EVENTS)
        if seat.phase == Phase.READY and not is_ready:
            self._owe([seat], "DX-ST-02", "game start aborted", voided_by=unsettling)
        elif (
            len(seat.ready) >= model.MIN_PLAYERS
            and all(seat.ready.values())
            and seat.phase == Phase.WAITING
        ):
            self._owe([seat], seat.countdown_rule, "all ready", voided_by=unsettling)

    def _send_teller_picking(self) -> None:
        seat, card = self.seat, self.content.get("cardID")
        echo = having(cardPosition=seat.hand.index(card) if card in seat.hand else -1)
        tellers = [each for each in seat.others if each.is_teller][:1]
        if seat.phase != Phase.TELLER:
            self._forbid(seat.others, "DX-C-08", "get teller picking", "picking out of phase", echo)
        elif not seat.is_teller:
            self._forbid(tellers, "DX-DIFF-14", "get teller picking", "a guesser's picking", echo)
        elif self._is_well_formed and seat.turn.round.hint is None:
            start, length = seat.phase_start, self.check.scaled(model.SECONDS[Phase.TELLER])
            is_safe = start and self.message.time + GRACE < start.time + length
            could_end = _HINTS if seat.turn.round.false_hint or not is_safe else _HINTS[-1:]
            self._owe(seat.others, "DX-S-13", "get teller picking", echo, could_end)

    def _send_teller_decision(self) -> None:
        seat, card, topic = self.seat, self.content.get("cardID"), self.content.get("topic")
        this_round = seat.turn.round
        if seat.phase != Phase.TELLER:
            return
        if not (card and topic):
            this_round.false_hint = "DX-C-09", self.message
        elif not seat.is_teller:
            this_round.false_hint = "DX-DIFF-14", self.message
        elif card not in seat.hand or not self._is_well_formed:
            rule = "DX-DIFF-17" if card in seat.hand else "DX-DIFF-15"
            this_round.false_hint = rule, self.message
        elif this_round.hint is None:
            this_round.hint = self.message
            self._owe([seat], "DX-S-15", "teller select card")
            waiting = [each for each in seat.others if each.phase == Phase.TELLER]
            self._owe(waiting, "DX-S-14", "teller decision")

    def _send_guesser_decision(self) -> None:
        seat, card = self.seat, self.content.get("cardID")
        may_hand_in = not (seat.has_offered_own_card or seat.is_teller) and seat.turn.card is None
        echo = having(cardID=card)
        if seat.phase not in (Phase.GUESSER, Phase.DISCUSSION):
            self._forbid([seat], "DX-C-10", "guesser select card", "a card out of phase", echo)
        elif card in seat.hand and seat.may_have_counted(self.message.type):
            pass
        elif card in seat.hand and may_hand_in:
            event, names_it = "guesser select card", having(playerID=seat.id)
            self._owe([seat], "DX-S-16", event, echo, (event, *_AFTER_CARDS))
            self._owe(seat.others, "DX-S-17", "other guesser decision", names_it, _AFTER_CARDS)
        elif card not in seat.hand or not seat.turn.round.is_irregular:
            what = "a second card" if card in seat.hand else "a card that was never dealt"
            self._forbid([seat], "DX-DIFF-15", "guesser select card", what, echo)
        if seat.phase == Phase.GUESSER:
            seat.turn.offers = [*seat.turn.offers[:8], self.message]

    def _skip_player(self) -> None:
        seat = self.seat
        seat.turn.skip = seat.last_skip = self.message
        everyone = [
            each
            for each in (seat, *seat.others)
            if each.turn.skip and each.turn.round is seat.turn.round
        ]
        if seat.phase == Phase.DISCUSSION and seat.turn.shown and len(everyone) == len(seat.ready):
            self._owe([seat], "DX-S-19", "end discussion", voided_by=["game terminated"])

    def _vote_card(self) -> None:
        turn = self.seat.turn
        votes = turn.votes if self.seat.phase == Phase.VOTE else turn.early_votes
        votes.append(self.message)
        del votes[:-32]

    def _owe(
        self,
        seats: Iterable[SeatState],
        rule: str,
        event: str,
        matches: Callable[[CarrierMessage], object] = lambda _: True,
        voided_by: Collection[str] = PHASE_AFTER,
    ) -> None:
        for seat in seats:
            if seat.is_whole:
                wording = f"for {seat.session.client} after '{self.message.type}'"
                seat.expectations.owe(
                    Expectation(rule, self.message, event, matches, voided_by, wording)
                )

    def _forbid(
        self,
        seats: Iterable[SeatState],
        rule: str,
        event: str,
        wording: str,
        matches: Callable[[CarrierMessage], object] = lambda _: True,
        voided_by: Collection[str] = PHASE_AFTER,
    ) -> None:
        for seat in seats:
            seat.expectations.forbid(
                Expectation(rule, self.message, event, matches, voided_by, wording)
            )


def _are_all_players_seen(seat: SeatState) -> bool:
    """Whether the capture has all the room's players. An unseen one might send the same event."""
    return len(seat.others) + 1 == len(seat.ready)


def _is_seventh_or(code: int | None) -> Callable[[CarrierMessage], bool]:
    """Match an entry that is surely illegal. A seat may have come free during the join."""
    return lambda entry: (
        code == model.STARTED_ROOM or len(entry.content["players"]) > model.MAX_PLAYERS
    )
