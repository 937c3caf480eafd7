"""Following one player through the lobby and the rounds."""

from netkit.carriers.checking import GRACE
from netkit.conformance.forms import quoted
from netkit.games.duxit import model
from netkit.games.duxit.check.judge.moves import having
from netkit.games.duxit.check.judge.scoring import ScoreRules
from netkit.games.duxit.check.judge.timers import RULES as TIMER_RULES
from netkit.games.duxit.check.judge.timers import TimerRules
from netkit.games.duxit.check.state import SLACK, Expectation, Round, SeatRules, Turn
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


class PhaseRules(SeatRules):
    @property
    def _timers(self) -> TimerRules:
        return TimerRules(self.check, self.message, self.seat)

    @property
    def _scores(self) -> ScoreRules:
        return ScoreRules(self.check, self.message, self.seat)

    def observe(self) -> None:
        """Follow a well-formed event that the server sent to this seat."""
        seat, kind, before = self.seat, self.message.type, self.seat.phase
        if seat.is_whole and before is not None and before not in _SENT_IN.get(kind, (before,)):
            expected = f"no '{kind}' in the {before.value} phase"
            self.broken(FROM_SERVER[kind].rule, expected, "one", seat.phase_start)
            seat.is_whole, seat.phase_start = False, None
        if kind in _ENDED_BY_CLOCK:
            self._timers.ran_out()
        if "endTime" in FROM_SERVER[kind].argument:
            self._timers.end_time(PHASE_AFTER[kind])
        if handle := getattr(self, "_" + kind.replace(" ", "_"), None):
            handle()
        is_new_phase = PHASE_AFTER.get(kind, before) != before and kind != "get all decisions"
        if is_new_phase:
            seat.phase, seat.phase_start = PHASE_AFTER[kind], self.message
        if seat.room is not None and seat is seat.room.seats[0]:
            is_known = seat.is_whole and seat.phase != Phase.TERMINATED
            seat.room.becomes(seat.room_code if is_known else None, self.message.time)

    def _enter_room(self) -> None:
        seat, players = self.seat, self.content["players"]
        ids = [each["socketID"] for each in players]
        seat.ready = {each["socketID"]: bool(each.get("bReady")) for each in players}
        if seat.room is not None:
            return
        seat.room, seat.is_whole = self.check.room(self.content["roomID"]), seat.id is not None
        seat.room.seats = [*seat.room.seats[-2 * model.MAX_PLAYERS :], seat]
        if not seat.is_whole:
            return
        self.require("DX-S-01", ids[-1:] == [seat.id], "the joiner last in the list", quoted(ids))
        names_it = having(socketID=seat.id)
        for other in seat.others:
            if other.is_whole and other.id in ids[:-1]:
                due = Expectation(
                    "DX-S-02", self.message, "update player", names_it, (), "for the joiner"
                )
                other.expectations.owe(due, may_have_come=True)

    def _update_player(self) -> None:
        ready, who = self.seat.ready, self.content["socketID"]
        if len(ready) < 2 * model.MAX_PLAYERS:
            ready[who] = bool(self.content.get("bReady", ready.get(who)))

    def _ready_player(self) -> None:
        if (who := self.content["playerID"]) in self.seat.ready:
            self.seat.ready[who] = bool(self.content.get("bReady"))

    def _exit_player(self) -> None:
        seat, who = self.seat, self.content["socketID"]
        seat.ready.pop(who, None)
        for gone in [each for each in seat.others if each.id == who]:
            assert seat.room is not None
            seat.room.seats.remove(gone)
            gone.room, gone.is_whole = None, False

    def _all_ready(self) -> None:
        seat = self.seat
        if seat.is_whole and seat.phase == Phase.WAITING:
            # Its own change of mind may still have been on its way.
            in_flight = {seat.id} if self.message.time - seat.own_ready_time < GRACE else set()
            ready = sum(flag or who in in_flight for who, flag in seat.ready.items())
            is_due = ready == len(seat.ready) >= model.MIN_PLAYERS
            seen = f"{ready} of {len(seat.ready)} ready"
            self.require(seat.countdown_rule, is_due, "three or more players, all ready", seen)

    def _get_round_data(self) -> None:
        seat = self.seat
        # A seat that has missed something may have missed a round, so it shares none.
        room, is_first = seat.room if seat.is_whole else None, seat.phase == Phase.READY
        if not is_first:
            self._scores.game_goes_on()
        else:
            seat.tellers, seat.totals = [], dict.fromkeys(seat.ready, 0)
        if room is not None and (seat in room.round.seats or not room.round.seats):
            room.round, room.dealt = Round(), set() if is_first else room.dealt
        self._scores.deal(is_first=is_first)
        this_round = room.round if room else Round()
        this_round.seats.add(seat)
        seat.turn = Turn(this_round, self.content["tellerID"], self.message.time)

    def _teller_decision(self) -> None:
        seat, kind, topic = self.seat, self.message.type, self.content["topic"]
        this_round, own_rule = seat.turn.round, FROM_SERVER[kind].rule
        hint, (rule, false_hint) = this_round.hint, this_round.false_hint or ("", None)
        if seat.is_whole and seat.is_teller != (kind == "teller select card"):
            role = "teller" if seat.is_teller else "guesser"
            self.broken(own_rule, f"no '{kind}' for a {role}", "one")
        if kind == "teller decision" and "cardID" in self.content:
            self.broken("DX-S-14", "the teller's card to stay secret", "its cardID")
        is_due = self._timers.is_due()
        is_teller_seen = any(
            each.is_teller and each.is_whole for each in this_round.seats
        ) and not any(each.may_have_counted("send teller decision") for each in this_round.seats)
        if hint is not None and topic == hint.content["topic"]:
            self.check.kept("DX-T-02", *filter(None, [rule]))
        elif (
            false_hint is not None
            and self.message.time - false_hint.time < GRACE
            and (hint is None or topic == false_hint.content.get("topic"))
            and not is_due
            and is_teller_seen
        ):
            if not this_round.is_irregular:
                self.broken(rule, "that decision to be ignored", "it end the phase", false_hint)
            this_round.is_irregular = True
        elif hint is not None and not is_due:
            self.broken(own_rule, f"the topic {quoted(hint.content['topic'])}", quoted(topic), hint)
        elif is_teller_seen or is_due:
            self._timers.ran_out()
            self.check.kept(*filter(None, [rule]))

    def _teller_select_card(self) -> None:
        self._teller_decision()
        seat, card = self.seat, self.content["cardID"]
        seat.turn.card = card
        if seat.is_whole and card not in seat.hand and not seat.turn.round.is_irregular:
            self.broken("DX-S-15", "a card from the teller's hand", quoted(card))

    def _guesser_select_card(self) -> None:
        seat, turn, card = self.seat, self.seat.turn, self.content["cardID"]
        is_clear = not (turn.round.is_irregular or seat.may_have_counted("send guesser decision"))
        if seat.is_whole and seat.phase == Phase.GUESSER and is_clear:
            if any(each.content.get("cardID") == card for each in turn.offers):
                self.check.kept(TIMER_RULES[Phase.GUESSER])
            elif seat.has_offered_own_card and not self._timers.is_due():
                self.broken("DX-S-16", "the card handed in", quoted(card), turn.offers[0])
            else:
                self._timers.ran_out()
        turn.card = card
        self._count_card(seat.id or "")

    def _other_guesser_decision(self) -> None:
        self._count_card(self.content["playerID"])

    def _count_card(self, player: str) -> None:
        seat = self.seat
        if seat.phase == Phase.GUESSER and seat.is_whole:
            seat.turn.handed_in |= {player} & seat.ready.keys()
            if len(seat.turn.handed_in) >= len(seat.ready) - 1:
                seat.phase, seat.phase_start = Phase.DISCUSSION, self.message

    def _get_all_decisions(self) -> None:
        seat, turn, cards = self.seat, self.seat.turn, self.content["cards"]
        turn.shown = self.message
        if seat.phase == Phase.DISCUSSION and not turn.round.is_irregular:
            self._timers.ran_out(SHUFFLE_TIME)
        elif seat.phase != Phase.VOTE:
            seat.phase, seat.phase_start = Phase.DISCUSSION, None
        if seat.is_whole and len(cards) != len(seat.ready) and not turn.round.is_irregular:
            self.broken("DX-S-18", f"{len(seat.ready)} cards", quoted(cards))

    def _end_discussion(self) -> None:
        seat = self.seat
        if not seat.is_whole:
            return
        self.require("DX-DIFF-13", seat.turn.shown, "the cards first", "the end first")
        if self.content["skipped"]:
            has_skipped = seat.last_skip and seat.last_skip.time > seat.turn.start - SLACK
            self.require("DX-C-11", has_skipped, f"a skip from {seat.session.client}", "none")
        elif seat.phase == Phase.DISCUSSION and not seat.turn.round.is_irregular:
            self._timers.ran_out()

    def _end_vote(self) -> None:
        self._scores.result()

    def _end_vote_result(self) -> None:
        self._scores.round_number()

    def _game_end(self) -> None:
        self._scores.game_ends()
        self.seat.games += 1
        self.seat.ready = dict.fromkeys(self.seat.ready, False)
