"""Judging how long each phase lasts."""

from datetime import datetime

from netkit.games.duxit.check.state import SLACK, SeatRules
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
        seen = f"'{ending.type}' after {lasted:.1f} s"
        if abs(lasted - due) > SLACK:
            self.broken(RULES[phase], f"{due:g} s", seen, start)
        elif due >= SLACK:  # or even no wait at all would pass
            self.check.kept(RULES[phase])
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
        if lasted > due + SLACK:
            seen = f"it still going after {lasted:.1f} s"
            self.broken(RULES[phase], f"the phase to end in {due:g} s", seen, start)
            self.seat.phase_start = None

    def end_time(self, phase: Phase) -> None:
        """Judge an endTime. The first one gives the offset of the server's clock."""
        check, message, shows_cards = self.check, self.message, phase == Phase.DISCUSSION
        try:
            ahead = datetime.fromisoformat(self.content["endTime"]).timestamp() - message.time
        except ValueError:
            self.broken("DX-T-08", "a real time", self.content["endTime"])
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
        seen = f"one {ahead:.1f} s ahead"
        if self.require("DX-T-08", is_good, f"an endTime {due:g} s ahead", seen, first):
            if shows_cards and shuffle > 2 * SLACK:
                expected = f"an endTime {due - shuffle:g} s ahead"
                self.require("DX-DIFF-11", ahead < due - shuffle / 2, expected, seen)
            elif not shows_cards:
                check.clock_offset = offset + ahead - due, message  # clocks drift
