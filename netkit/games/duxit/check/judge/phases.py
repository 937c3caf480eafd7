"""Following one player through the lobby and the rounds."""

from netkit.carriers.checking import GRACE
from netkit.conformance.forms import fits, quoted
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
_NEXT = {
    Phase.WAITING: Phase.READY,
    Phase.TELLER: Phase.GUESSER,
    Phase.GUESSER: Phase.VOTE,
    Phase.DISCUSSION: Phase.VOTE,
    Phase.VOTE: Phase.RESULT,
    Phase.RESULT: Phase.SCORE,
}
"""Where a player would be, had one event that does not deal cards reached it."""
_ABORTS = ("game start aborted", "game terminated")
_ENDED_BY_CLOCK = ("get round data", "end vote", "end vote result", "game end")


class PhaseRules(SeatRules):
    @property
    def _timers(self) -> TimerRules:
        return TimerRules(self.check, self.message, self.seat)

    @property
    def _scores(self) -> ScoreRules:
        return ScoreRules(self.check, self.message, self.seat)

    def observe(self) -> None:
        """Follow a readable event that the server sent to this seat."""
        if not self._fits_phase():
            return
        seat, kind, before = self.seat, self.message.type, self.seat.phase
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

    def _fits_phase(self) -> bool:
        """Judge the event's place, and return whether to follow it.

        If one missing event explains it, that one is the fault. If not, it is passed over, once.
        """
        seat, kind, phase = self.seat, self.message.type, self.seat.phase
        if not seat.is_whole or phase is None or kind not in _SENT_IN:
            return True
        had_stray_event, seat.has_stray_event = seat.has_stray_event, False
        if phase in _SENT_IN[kind]:
            return True
        if had_stray_event:
            self.check.note_unjudged("a player's events came in no known order")
            seat.lose_track()
        elif _NEXT.get(phase) in _SENT_IN[kind] and kind not in _ABORTS:
            self._pass_missing_event(_NEXT[phase])
        else:
            seen = f"'{kind}' in the {phase.value} phase"
            self.broken(FROM_SERVER[kind].rule, "none there", seen, seat.phase_start)
            seat.has_stray_event = True
        return not seat.has_stray_event

    def _pass_missing_event(self, phase: Phase) -> None:
        seat = self.seat
        missing = "end discussion" if phase == Phase.VOTE else seat.ending_event or ""
        rule = seat.countdown_rule if phase == Phase.READY else FROM_SERVER[missing].rule
        seen = f"no '{missing}' for {seat.session.client} before '{self.message.type}'"
        self.broken(rule, "one", seen, seat.phase_start)
        seat.phase, seat.phase_start, seat.last_round_number = phase, None, None
        if phase == Phase.RESULT:
            seat.totals = {}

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
        self.require(
            "DX-S-01", ids[-1:] == [seat.id], "the joiner last", f"the players {quoted(ids)}"
        )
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
            seen = f"'all ready' with {ready} of {len(seat.ready)} ready"
            self.require(seat.countdown_rule, is_due, "three or more players, all ready", seen)

    def _get_round_data(self) -> None:
        seat = self.seat
        # A seat that has missed something may have missed a round, so it shares none.
        room, is_first = seat.room if seat.is_whole else None, seat.phase == Phase.READY
        if not is_first:
            self._scores.game_goes_on()
        else:
            seat.tellers, seat.totals = [], dict.fromkeys(seat.ready, 0)
        if room is not None:
            is_regular = room.is_deck_known and not seat.turn.round.is_irregular
            room.is_deck_known = is_first or is_regular
        if room is not None and (seat in room.round.seats or not room.round.seats):
            room.round, room.dealt = Round(), set() if is_first else room.dealt
        self._scores.deal(is_first=is_first)
        this_round = room.round if room else Round()
        this_round.seats.add(seat)
        seat.turn = Turn(this_round, self.content["tellerID"], self.message.time)

    def _teller_decision(self) -> None:
        seat, kind, topic = self.seat, self.message.type, self.content.get("topic")
        this_round, own_rule = seat.turn.round, FROM_SERVER[kind].rule
        hint, (rule, false_hint) = this_round.hint, this_round.false_hint or ("", None)
        if seat.is_whole and seat.is_teller != (kind == "teller select card"):
            role = "teller" if seat.is_teller else "guesser"
            self.broken(own_rule, "the other of the two events", f"'{kind}' sent to a {role}")
        if kind == "teller decision" and "cardID" in self.content:
            self.broken("DX-S-14", "it to stay secret", "the teller's cardID sent to a guesser")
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
                self.broken(
                    rule,
                    "it to be ignored",
                    "an invalid decision end the teller's phase",
                    false_hint,
                )
            this_round.is_irregular = True
        elif hint is not None and not is_due:
            self.broken(own_rule, quoted(hint.content["topic"]), f"the topic {quoted(topic)}", hint)
        elif is_teller_seen or is_due:
            self._timers.ran_out()
            self.check.kept(*filter(None, [rule]))

    def _teller_select_card(self) -> None:
        self._teller_decision()
        seat, card = self.seat, self.content["cardID"]
        seat.turn.card = card
        if seat.is_whole and card not in seat.hand and not seat.turn.round.is_irregular:
            self.broken("DX-S-15", "one from the hand", f"card {quoted(card)} as the teller's")

    def _guesser_select_card(self) -> None:
        seat, turn, card = self.seat, self.seat.turn, self.content["cardID"]
        is_clear = not (turn.round.is_irregular or seat.may_have_counted("send guesser decision"))
        if seat.is_whole and seat.phase == Phase.GUESSER and is_clear:
            if any(each.content.get("cardID") == card for each in turn.offers):
                self.check.kept(TIMER_RULES[Phase.GUESSER])
            elif seat.has_offered_own_card and not self._timers.is_due():
                self.broken(
                    "DX-S-16",
                    "the card handed in",
                    f"card {quoted(card)} confirmed",
                    turn.offers[0],
                )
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
            self.broken("DX-S-18", f"{len(seat.ready)} cards", f"{quoted(cards)} shown")

    def _end_discussion(self) -> None:
        seat = self.seat
        if not seat.is_whole:
            return
        self._require_cards_first()
        is_timed = seat.phase == Phase.DISCUSSION and not seat.turn.round.is_irregular
        if self.content.get("skipped"):
            has_skipped = seat.last_skip and seat.last_skip.time > seat.turn.start - SLACK
            seen = f"the discussion skipped, with no skip from {seat.session.client}"
            self.require("DX-C-11", has_skipped, "it to wait for everyone", seen)
        elif "skipped" in self.content and is_timed:
            self._timers.ran_out()

    def _require_cards_first(self) -> None:
        self._timers.not_overdue()
        seat, shown, start = self.seat, self.seat.turn.shown, self.seat.phase_start
        if shown is not None:
            skips = [each.turn.skip for each in seat.turn.round.seats]
            if len(skips) == len(seat.ready) and all(s and s.time < shown.time for s in skips):
                self.check.kept("DX-DIFF-13")
        elif not seat.turn.are_cards_overdue:
            self.broken("DX-DIFF-13", "the cards first", "'end discussion' before the cards", start)

    def _end_vote(self) -> None:
        seat = self.seat
        self._timers.require_cards_shown()
        if fits(self.content, {"players": FROM_SERVER["end vote"].argument["players"]}):
            self._scores.result()
        else:
            self.check.note_unjudged("an 'end vote' could not be read")
            seat.totals = {}

    def _end_vote_result(self) -> None:
        self._scores.round_number()

    def _game_end(self) -> None:
        self._scores.game_ends()
        self.seat.games += 1
        self.seat.ready = dict.fromkeys(self.seat.ready, False)
