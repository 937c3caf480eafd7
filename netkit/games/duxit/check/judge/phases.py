"""Following one player through the lobby and the rounds."""

from netkit.carriers.checking import GRACE
from netkit.carriers.messages import CarrierMessage
from netkit.conformance.forms import quoted
from netkit.games.duxit import model
from netkit.games.duxit.check.judge.moves import having
from netkit.games.duxit.check.judge.scoring import ScoreRules
from netkit.games.duxit.check.judge.timers import RULES as TIMER_RULES
from netkit.games.duxit.check.judge.timers import TimerRules
from netkit.games.duxit.check.state import (
    SLACK,
    DuxitCheckState,
    Expectation,
    Round,
    SeatState,
    Turn,
)
from netkit.games.duxit.codec import FROM_SERVER
from netkit.games.duxit.model import PHASE_AFTER, SHUFFLE_TIME, Phase

_SENT_IN = {
    "all ready": (Phase.WAITING, Phase.READY),
    "game start aborted": (Phase.READY,),
    "get round data": (Phase.READY, Phase.SCORE),
    "teller decision": (Phase.TELLER,),
    "teller select card": (Phase.TELLER,),
    "get all decisions": (Phase.GUESSER, Phase.DISCUSSION, Phase.VOTE),
    "end discussion": (Phase.GUESSER, Phase.DISCUSSION),
    "end vote": (Phase.VOTE,),
    "end vote result": (Phase.RESULT,),
    "game end": (Phase.SCORE,),
    "game terminated": tuple(set(Phase) - {Phase.WAITING}),
}
_ENDED_BY_CLOCK = ("get round data", "end vote", "end vote result", "game end")


class PhaseRules:
    def __init__(self, check: DuxitCheckState, timers: TimerRules) -> None:
        self._check, self._timers = check, timers

    def observe(self, seat: SeatState, message: CarrierMessage) -> None:
        """Follow a well-formed event that the server sent to this seat."""
        kind, before = message.type, seat.phase
        if seat.is_whole and before is not None and before not in _SENT_IN.get(kind, (before,)):
            expected = f"no '{kind}' in the {before.value} phase"
            self._check.broken(FROM_SERVER[kind].rule, [seat.phase_start, message], expected, "one")
            seat.is_whole, seat.phase_start = False, None
        if kind in _ENDED_BY_CLOCK:
            self._timers.ran_out(seat, message)
        if "endTime" in FROM_SERVER[kind].argument:
            self._timers.end_time(message, PHASE_AFTER[kind])
        if handle := getattr(self, "_" + kind.replace(" ", "_"), None):
            handle(seat, message)
        is_new_phase = PHASE_AFTER.get(kind, before) != before and kind != "get all decisions"
        if is_new_phase:
            seat.phase, seat.phase_start = PHASE_AFTER[kind], message
        if seat.room is not None and seat is seat.room.seats[0]:
            is_known = seat.is_whole and seat.phase != Phase.TERMINATED
            seat.room.becomes(seat.room_code if is_known else None, message.time)

    def _enter_room(self, seat: SeatState, message: CarrierMessage) -> None:
        players = message.content["players"]
        ids = [each["socketID"] for each in players]
        seat.ready = {each["socketID"]: bool(each.get("bReady")) for each in players}
        if seat.room is not None:
            return
        seat.room, seat.is_whole = self._check.room(message.content["roomID"]), seat.id is not None
        seat.room.seats = [*seat.room.seats[-2 * model.MAX_PLAYERS :], seat]
        if not seat.is_whole:
            return
        is_last = ids[-1:] == [seat.id]
        self._check.require(
            "DX-S-01", is_last, [message], "the joiner last in the list", quoted(ids)
        )
        names_it = having(socketID=seat.id)
        for other in seat.others:
            if other.is_whole and other.id in ids[:-1]:
                due = Expectation(
                    "DX-S-02", message, "update player", names_it, (), "for the joiner"
                )
                other.expectations.owe(due, may_have_come=True)

    def _update_player(self, seat: SeatState, message: CarrierMessage) -> None:
        who = message.content["socketID"]
        if len(seat.ready) < 2 * model.MAX_PLAYERS:
            seat.ready[who] = bool(message.content.get("bReady", seat.ready.get(who)))

    def _ready_player(self, seat: SeatState, message: CarrierMessage) -> None:
        if message.content["playerID"] in seat.ready:
            seat.ready[message.content["playerID"]] = bool(message.content.get("bReady"))

    def _exit_player(self, seat: SeatState, message: CarrierMessage) -> None:
        seat.ready.pop(message.content["socketID"], None)
        for gone in [each for each in seat.others if each.id == message.content["socketID"]]:
            assert seat.room is not None
            seat.room.seats.remove(gone)
            gone.room, gone.is_whole = None, False

    def _all_ready(self, seat: SeatState, message: CarrierMessage) -> None:
        if seat.is_whole and seat.phase == Phase.WAITING:
            # Its own change of mind may still have been on its way.
            is_in_flight = message.time - seat.own_ready_time < GRACE
            ready = sum(
                flag or (who == seat.id and is_in_flight) for who, flag in seat.ready.items()
            )
            is_due = ready == len(seat.ready) >= model.MIN_PLAYERS
            rule, seen = (
                "DX-ST-05" if seat.games else "DX-ST-01",
                f"{ready} of {len(seat.ready)} ready",
            )
            self._check.require(rule, is_due, [message], "three or more players, all ready", seen)

    def _get_round_data(self, seat: SeatState, message: CarrierMessage) -> None:
        # A seat that has missed something may have missed a round, so it shares none.
        room, is_first = seat.room if seat.is_whole else None, seat.phase == Phase.READY
        if not is_first:
            ScoreRules(self._check, seat, message).game_goes_on()
        else:
            seat.tellers, seat.totals = [], dict.fromkeys(seat.ready, 0)
        if room is not None and (seat in room.round.seats or not room.round.seats):
            room.round, room.dealt = Round(), set() if is_first else room.dealt
        ScoreRules(self._check, seat, message).deal(is_first=is_first)
        seat.turn = Turn(room.round if room else Round(), message.content["tellerID"], message.time)
        seat.turn.round.seats.add(seat)

    def _teller_decision(self, seat: SeatState, message: CarrierMessage) -> None:
        check, this_round = self._check, seat.turn.round
        hint, (rule, false_hint) = this_round.hint, this_round.false_hint or ("", None)
        own_rule = FROM_SERVER[message.type].rule
        if seat.is_whole and seat.is_teller != (message.type == "teller select card"):
            role = "teller" if seat.is_teller else "guesser"
            check.broken(own_rule, [message], f"no '{message.type}' for a {role}", "one")
        if message.type == "teller decision" and "cardID" in message.content:
            check.broken("DX-S-14", [message], "the teller's card to stay secret", "its cardID")
        is_due = self._timers.is_due(seat, message.time)
        is_teller_seen = any(
            each.is_teller and each.is_whole for each in this_round.seats
        ) and not any(each.may_have_counted("send teller decision") for each in this_round.seats)
        if hint is not None and message.content["topic"] == hint.content["topic"]:
            check.kept("DX-T-02", *filter(None, [rule]))
        elif (
            false_hint is not None
            and message.time - false_hint.time < GRACE
            and (hint is None or message.content["topic"] == false_hint.content.get("topic"))
            and not is_due
            and is_teller_seen
        ):
            if not this_round.is_irregular:
                check.broken(
                    rule, [false_hint, message], "that decision to be ignored", "it end the phase"
                )
            this_round.is_irregular = True
        elif hint is not None and not is_due:
            expected = f"the topic {quoted(hint.content['topic'])}"
            check.broken(own_rule, [hint, message], expected, quoted(message.content["topic"]))
        elif is_teller_seen or is_due:
            self._timers.ran_out(seat, message)
            check.kept(*filter(None, [rule]))

    def _teller_select_card(self, seat: SeatState, message: CarrierMessage) -> None:
        self._teller_decision(seat, message)
        seat.turn.card = card = message.content["cardID"]
        if seat.is_whole and card not in seat.hand and not seat.turn.round.is_irregular:
            self._check.broken("DX-S-15", [message], "a card from the teller's hand", quoted(card))

    def _guesser_select_card(self, seat: SeatState, message: CarrierMessage) -> None:
        turn, card = seat.turn, message.content["cardID"]
        was_offered = any(each.content.get("cardID") == card for each in turn.offers)
        is_clear = not (turn.round.is_irregular or seat.may_have_counted("send guesser decision"))
        if seat.is_whole and seat.phase == Phase.GUESSER and is_clear:
            if was_offered:
                self._check.kept(TIMER_RULES[Phase.GUESSER])
            elif any(
                each.content.get("cardID") in seat.hand for each in turn.offers
            ) and not self._timers.is_due(seat, message.time):
                self._check.broken(
                    "DX-S-16", [*turn.offers[:1], message], "the card handed in", quoted(card)
                )
            else:
                self._timers.ran_out(seat, message)
        turn.card = card
        self._count_card(seat, seat.id or "", message)

    def _other_guesser_decision(self, seat: SeatState, message: CarrierMessage) -> None:
        self._count_card(seat, message.content["playerID"], message)

    def _count_card(self, seat: SeatState, player: str, message: CarrierMessage) -> None:
        if seat.phase == Phase.GUESSER and seat.is_whole:
            seat.turn.handed_in |= {player} & seat.ready.keys()
            if len(seat.turn.handed_in) >= len(seat.ready) - 1:
                seat.phase, seat.phase_start = Phase.DISCUSSION, message

    def _get_all_decisions(self, seat: SeatState, message: CarrierMessage) -> None:
        turn, cards = seat.turn, message.content["cards"]
        turn.shown = message
        if seat.phase == Phase.DISCUSSION and not turn.round.is_irregular:
            self._timers.ran_out(seat, message, SHUFFLE_TIME)
        elif seat.phase != Phase.VOTE:
            seat.phase, seat.phase_start = Phase.DISCUSSION, None
        if seat.is_whole and len(cards) != len(seat.ready) and not turn.round.is_irregular:
            self._check.broken("DX-S-18", [message], f"{len(seat.ready)} cards", quoted(cards))

    def _end_discussion(self, seat: SeatState, message: CarrierMessage) -> None:
        if not seat.is_whole:
            return
        self._check.require(
            "DX-DIFF-13", seat.turn.shown, [message], "the cards first", "the end first"
        )
        if message.content["skipped"]:
            has_skipped = seat.last_skip and seat.last_skip.time > seat.turn.start - SLACK
            self._check.require(
                "DX-C-11", has_skipped, [message], f"a skip from {seat.session.client}", "none"
            )
        elif seat.phase == Phase.DISCUSSION and not seat.turn.round.is_irregular:
            self._timers.ran_out(seat, message)

    def _end_vote(self, seat: SeatState, message: CarrierMessage) -> None:
        ScoreRules(self._check, seat, message).result()

    def _end_vote_result(self, seat: SeatState, message: CarrierMessage) -> None:
        ScoreRules(self._check, seat, message).round_number()

    def _game_end(self, seat: SeatState, message: CarrierMessage) -> None:
        ScoreRules(self._check, seat, message).game_ends()
        seat.games += 1
        seat.ready = dict.fromkeys(seat.ready, False)
