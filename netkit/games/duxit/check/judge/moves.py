"""What each of a player's events obliges the server to send, or to keep to itself."""

from collections.abc import Callable, Collection, Iterable

from netkit.carriers.checking import ECHO_TIME, GRACE
from netkit.carriers.messages import CarrierMessage
from netkit.conformance.forms import fits
from netkit.games.duxit import model
from netkit.games.duxit.check.state import JOINABLE, DuxitCheckState, Expectation, SeatState
from netkit.games.duxit.codec import FROM_CLIENT
from netkit.games.duxit.model import PHASE_AFTER, Phase

ROSTER_EVENTS = ("update player", "ready player", "exit player")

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


class MoveRules:
    """Judges one event from one player, whose view of the game may lag behind the server's."""

    def __init__(self, check: DuxitCheckState, seat: SeatState, message: CarrierMessage) -> None:
        self._check, self._seat, self._message = check, seat, message
        self._content = message.content
        self._is_well_formed = message.type in FROM_CLIENT and fits(
            message.content, FROM_CLIENT[message.type].argument
        )

    def judge(self) -> None:
        seat, kind = self._seat, self._message.type
        if kind == "join player":
            self._join()
        elif kind not in FROM_CLIENT:
            self._forbid([seat], "DX-IO-09", "event", "an unknown event")
        elif seat.room is None and seat.is_whole and kind in _RELAYS:
            everyone = filter(_are_all_players_seen, self._neighbours())
            self._forbid(
                everyone, "DX-C-01", _RELAYS[kind][1], "an event from outside", self._echo()
            )
        elif seat.room is not None and seat.is_whole and seat.phase != Phase.TERMINATED:
            if _PHASE_OF.get(kind, seat.phase) != seat.phase:
                seat.out_of_phase[kind] = self._message
            handle = self._relay if kind in _RELAYS else getattr(self, "_" + kind.replace(" ", "_"))
            handle()

    def depart(self) -> None:
        seat, room = self._seat, self._seat.room
        seat.expectations.forget()
        if room is None:
            return
        others, seat.room = seat.others, None
        room.seats.remove(seat)
        if not others:
            was_alone = seat.is_whole and seat.phase == Phase.WAITING and len(seat.ready) == 1
            room.becomes(model.UNKNOWN_ROOM if was_alone else None, self._message.time)
        if seat.id is None:
            return
        if seat.phase == Phase.WAITING:
            self._owe(others, "DX-S-07", "exit player", having(socketID=seat.id))
            self._owe(others, "DX-S-11", "voice disconnected", having(socketID=seat.id))
        elif seat.phase not in (None, Phase.TERMINATED):
            playing = [each for each in others if each.phase != Phase.TERMINATED]
            self._owe(playing, "DX-ST-04", "game terminated", voided_by=["exit player"])

    def _join(self) -> None:
        seat, now = self._seat, self._message.time
        room = self._check.rooms.get(str(self._content.get("roomID")), 0)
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

    def _neighbours(self) -> list[SeatState]:
        """Return the latest players on this server who are in a room."""
        return [each for each in self._check.seats.values()[-_MAX_NEIGHBOURS:] if each.room]

    def _echo(self) -> Callable[[CarrierMessage], bool]:
        id_key = _RELAYS[self._message.type][2]
        passed_on = {
            key: self._content.get(key) for key in FROM_CLIENT[self._message.type].argument
        }
        return having(**passed_on, **({id_key: self._seat.id} if id_key else {}))

    def _relay(self) -> None:
        seat, (rule, event, _) = self._seat, _RELAYS[self._message.type]
        if not self._is_well_formed:
            self._forbid(
                seat.others, "DX-DIFF-17", event, "a value of the wrong type", self._echo()
            )
            return
        self._owe(seat.others, rule, event, self._echo(), ["game terminated"])
        elsewhere = (each for each in self._neighbours() if each.room is not seat.room)
        self._forbid(
            filter(_are_all_players_seen, elsewhere),
            rule,
            event,
            "a move in another room",
            self._echo(),
        )
        if event != "send chat" or _are_all_players_seen(seat):
            self._forbid(
                [seat], FROM_CLIENT[self._message.type].rule, event, "its own", self._echo()
            )

    def _update_player(self) -> None:
        seat = self._seat
        changes = {k: v for k, v in self._content.items() if v and k in ("nickname", "color")}
        echo = having(socketID=seat.id, **changes)
        if seat.phase != Phase.WAITING:
            self._forbid([seat], "DX-C-02", "update player", "an update outside the lobby", echo)
        elif fits(changes, FROM_CLIENT["update player"].argument):
            self._owe([seat, *seat.others], "DX-S-03", "update player", echo)
        else:
            self._forbid([seat], "DX-DIFF-17", "update player", "a value of the wrong type", echo)

    def _ready_player(self) -> None:
        seat, is_ready = self._seat, self._content.get("bReady")
        if seat.phase in _IN_PLAY:
            self._forbid(
                seat.others,
                "DX-C-03",
                "ready player",
                "a ready during the game",
                having(playerID=seat.id),
            )
            return
        seat.own_ready_time = self._message.time
        if not isinstance(is_ready, bool):
            seat.is_whole = seat.phase == Phase.WAITING and not seat.ready.get(seat.id or "")
            return
        seat.ready[seat.id or ""] = is_ready
        self._owe(
            seat.others,
            "DX-S-04",
            "ready player",
            having(playerID=seat.id, bReady=is_ready),
            ["get round data", "game terminated"],
        )
        unsettling = (*PHASE_AFTER, *ROSTER_EVENTS)
        if seat.phase == Phase.READY and not is_ready:
            self._owe([seat], "DX-ST-02", "game start aborted", voided_by=unsettling)
        elif (
            len(seat.ready) >= model.MIN_PLAYERS
            and all(seat.ready.values())
            and seat.phase == Phase.WAITING
        ):
            self._owe(
                [seat], "DX-ST-05" if seat.games else "DX-ST-01", "all ready", voided_by=unsettling
            )

    def _send_teller_picking(self) -> None:
        seat, card = self._seat, self._content.get("cardID")
        echo = having(cardPosition=seat.hand.index(card) if card in seat.hand else -1)
        tellers = [each for each in seat.others if each.is_teller][:1]
        if seat.phase != Phase.TELLER:
            self._forbid(seat.others, "DX-C-08", "get teller picking", "picking out of phase", echo)
        elif not seat.is_teller:
            self._forbid(tellers, "DX-DIFF-14", "get teller picking", "a guesser's picking", echo)
        elif self._is_well_formed and seat.turn.round.hint is None:
            start, length = seat.phase_start, self._check.scaled(model.SECONDS[Phase.TELLER])
            is_safe = start and self._message.time + GRACE < start.time + length
            could_end = _HINTS if seat.turn.round.false_hint or not is_safe else _HINTS[-1:]
            self._owe(seat.others, "DX-S-13", "get teller picking", echo, could_end)

    def _send_teller_decision(self) -> None:
        seat, card, topic = self._seat, self._content.get("cardID"), self._content.get("topic")
        this_round = seat.turn.round
        if seat.phase != Phase.TELLER:
            return
        if not (card and topic):
            this_round.false_hint = "DX-C-09", self._message
        elif not seat.is_teller:
            this_round.false_hint = "DX-DIFF-14", self._message
        elif card not in seat.hand or not self._is_well_formed:
            this_round.false_hint = (
                "DX-DIFF-15" if card not in seat.hand else "DX-DIFF-17",
                self._message,
            )
        elif this_round.hint is None:
            this_round.hint = self._message
            self._owe([seat], "DX-S-15", "teller select card")

    def _send_guesser_decision(self) -> None:
        seat, card = self._seat, self._content.get("cardID")
        is_first = not any(each.content.get("cardID") in seat.hand for each in seat.turn.offers)
        echo = having(cardID=card)
        if seat.phase not in (Phase.GUESSER, Phase.DISCUSSION):
            self._forbid([seat], "DX-C-10", "guesser select card", "a card out of phase", echo)
        elif card in seat.hand and seat.may_have_counted(self._message.type):
            pass
        elif card in seat.hand and is_first and not seat.is_teller and seat.turn.card is None:
            self._owe(
                [seat],
                "DX-S-16",
                "guesser select card",
                echo,
                ("guesser select card", *_AFTER_CARDS),
            )
            self._owe(
                seat.others,
                "DX-S-17",
                "other guesser decision",
                having(playerID=seat.id),
                _AFTER_CARDS,
            )
        elif card not in seat.hand or not seat.turn.round.is_irregular:
            what = "a second card" if card in seat.hand else "a card that was never dealt"
            self._forbid([seat], "DX-DIFF-15", "guesser select card", what, echo)
        if seat.phase == Phase.GUESSER:
            seat.turn.offers = [*seat.turn.offers[:8], self._message]

    def _skip_player(self) -> None:
        seat = self._seat
        seat.turn.skip = seat.last_skip = self._message
        everyone = [
            each
            for each in (seat, *seat.others)
            if each.turn.skip and each.turn.round is seat.turn.round
        ]
        if seat.phase == Phase.DISCUSSION and seat.turn.shown and len(everyone) == len(seat.ready):
            self._owe([seat], "DX-S-19", "end discussion", voided_by=["game terminated"])

    def _vote_card(self) -> None:
        turn = self._seat.turn
        votes = turn.votes if self._seat.phase == Phase.VOTE else turn.early_votes
        votes.append(self._message)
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
                wording = f"for {seat.session.client} after '{self._message.type}'"
                seat.expectations.owe(
                    Expectation(rule, self._message, event, matches, voided_by, wording)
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
                Expectation(rule, self._message, event, matches, voided_by, wording)
            )


def _are_all_players_seen(seat: SeatState) -> bool:
    """Whether the capture has all the room's players. An unseen one might send the same event."""
    return len(seat.others) + 1 == len(seat.ready)


def _is_seventh_or(code: int | None) -> Callable[[CarrierMessage], bool]:
    """Match an entry that is surely illegal. A seat may have come free during the join."""
    return lambda entry: (
        code == model.STARTED_ROOM or len(entry.content["players"]) > model.MAX_PLAYERS
    )
