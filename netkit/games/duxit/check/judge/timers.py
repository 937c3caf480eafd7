"""Judging how long each phase lasts."""

from datetime import datetime

from netkit.carriers.checking import GRACE
from netkit.conformance.forms import quoted
from netkit.games.duxit.check.state import SLACK, SeatRules
from netkit.games.duxit.codec import FROM_SERVER, TIME
from netkit.games.duxit.model import SECONDS, SHUFFLE_TIME, Phase

RULES = {
    Phase.READY: "DX-T-01",
    Phase.TELLER: "DX-T-02",
    Phase.GUESSER: "DX-T-03",
    Phase.DISCUSSION: "DX-T-04",
    Phase.VOTE: "DX-T-05",
    Phase.RESULT: "DX-T-06",
    Phase.SCORE: "DX-T-07",
}
_CLOCK_SLACK = 2.0


class TimerRules(SeatRules):
    def ran_out(self, seconds: float | None = None) -> None:
        """Judge the length of the seat's phase, or of its first `seconds`, which a timer ended."""
        start, phase, ending = self.seat.phase_start, self.seat.phase, self.message
        if start is None or phase not in RULES or ending.packet.time is None:
            return
        due, lasted = self.check.scaled(seconds or SECONDS[phase]), ending.time - start.time
        seen = f"'{ending.type}' {lasted:.1f} s into the {phase.value} phase"
        if abs(lasted - due) > SLACK:
            self.broken(RULES[phase], f"{due:g} s", seen, start)
        elif due >= SLACK:  # or even no wait at all would pass
            self.check.kept(RULES[phase])
        else:
            self.check.skip(RULES[phase], f"Scaled to {due:g} s, the timer is too short to judge.")
        if self.check.is_as_documented and "endTime" in start.content:
            self.require("DX-DIFF-12", lasted >= due - SLACK, f"{due:g} s", seen, start)

    def is_due(self) -> bool:
        start, phase = self.seat.phase_start, self.seat.phase
        if start is None or phase not in SECONDS:
            return False
        return self.message.time - start.time >= self.check.scaled(SECONDS[phase]) - SLACK

    def not_overdue(self) -> None:
        start, phase = self.seat.phase_start, self.seat.phase
        if start is None or phase not in RULES:
            return
        due, lasted = self.check.scaled(SECONDS[phase]), self.message.time - start.time
        if phase == Phase.DISCUSSION and lasted > self.check.scaled(SHUFFLE_TIME) + GRACE:
            self.require_cards_shown()
        if lasted > due + SLACK:
            ending = self.seat.ending_event
            if not (ending and self.check.is_broken(FROM_SERVER[ending].rule)):
                seen = f"the {phase.value} phase still going after {lasted:.1f} s"
                self.broken(RULES[phase], f"it to end in {due:g} s", seen, start)
            self.seat.phase_start = None

    def require_cards_shown(self) -> None:
        seat, turn = self.seat, self.seat.turn
        if seat.is_whole and turn.shown is None and not turn.are_cards_overdue:
            turn.are_cards_overdue, seen = True, f"no cards shown to {seat.session.client}"
            self.broken("DX-S-18", "'get all decisions' by now", seen, seat.phase_start)

    def end_time(self, phase: Phase) -> None:
        """Judge an endTime. The first one gives the offset of the server's clock."""
        check, message, shows_cards = self.check, self.message, phase == Phase.DISCUSSION
        if not TIME.fits(self.content.get("endTime")):  # which breaks the event's own rule
            check.skip("DX-T-08", "The endTimes are not in ISO 8601, so they cannot be judged.")
            return
        try:
            ahead = datetime.fromisoformat(self.content["endTime"]).timestamp() - message.time
        except ValueError:
            self.broken("DX-T-08", "a real time", f"the endTime {quoted(self.content['endTime'])}")
            return
        due, shuffle = check.scaled(SECONDS[phase]), check.scaled(SHUFFLE_TIME)
        if check.clock_offset is None or message.packet.time is None:
            if not shows_cards:
                check.clock_offset = ahead - due, message
            return
        offset, first = check.clock_offset
        ahead -= offset
        least = due - shuffle if shows_cards else due
        is_good = least - _CLOCK_SLACK <= ahead <= due + _CLOCK_SLACK
        seen = f"an endTime {ahead:.1f} s ahead in '{message.type}'"
        if self.require("DX-T-08", is_good, f"{due:g} s", seen, first):
            if shows_cards and shuffle > 2 * SLACK:
                expected = f"{due - shuffle:g} s, when the discussion ends"
                self.require("DX-DIFF-11", ahead < due - shuffle / 2, expected, seen)
            elif shows_cards:
                check.skip("DX-DIFF-11", "The timers are scaled too short to judge it.")
            else:
                check.clock_offset = offset + ahead - due, message  # clocks drift
