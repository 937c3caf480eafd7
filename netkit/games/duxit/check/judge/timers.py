"""Judging how long each phase lasts."""

from datetime import datetime

from netkit.carriers.messages import CarrierMessage
from netkit.games.duxit.check.state import SLACK, DuxitCheckState, SeatState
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


class TimerRules:
    def __init__(self, check: DuxitCheckState) -> None:
        self._check = check
        self._clock_offset: tuple[float, CarrierMessage] | None = None

    def forget_clock(self) -> None:
        self._clock_offset = None

    def ran_out(
        self, seat: SeatState, ending: CarrierMessage, seconds: float | None = None
    ) -> None:
        """Judge the length of the seat's phase, or of its first `seconds`, which a timer ended."""
        start, phase = seat.phase_start, seat.phase
        if start is None or phase not in RULES or ending.packet.time is None:
            return
        due, lasted = self._check.scaled(seconds or SECONDS[phase]), ending.time - start.time
        seen = f"'{ending.type}' after {lasted:.1f} s"
        if abs(lasted - due) > SLACK:
            self._check.broken(RULES[phase], [start, ending], f"{due:g} s", seen)
        elif due >= SLACK:  # or even no wait at all would pass
            self._check.kept(RULES[phase])
        if self._check.is_as_documented and "endTime" in start.content:
            self._check.require(
                "DX-DIFF-12", lasted >= due - SLACK, [start, ending], f"{due:g} s", seen
            )

    def is_due(self, seat: SeatState, now: float) -> bool:
        start = seat.phase_start
        if start is None or seat.phase not in SECONDS:
            return False
        return now - start.time >= self._check.scaled(SECONDS[seat.phase]) - SLACK

    def not_overdue(self, seat: SeatState, later: CarrierMessage) -> None:
        start, phase = seat.phase_start, seat.phase
        if start is None or phase not in RULES:
            return
        due, lasted = self._check.scaled(SECONDS[phase]), later.time - start.time
        if lasted > due + SLACK:
            seen = f"it still going after {lasted:.1f} s"
            self._check.broken(RULES[phase], [start, later], f"the phase to end in {due:g} s", seen)
            seat.phase_start = None

    def end_time(self, message: CarrierMessage, phase: Phase) -> None:
        """Judge an endTime. The first one gives the offset of the server's clock."""
        try:
            ahead = datetime.fromisoformat(message.content["endTime"]).timestamp() - message.time
        except ValueError:
            self._check.broken("DX-T-08", [message], "a real time", message.content["endTime"])
            return
        due, shuffle = self._check.scaled(SECONDS[phase]), self._check.scaled(SHUFFLE_TIME)
        if self._clock_offset is None or message.packet.time is None:
            if phase != Phase.DISCUSSION:
                self._clock_offset = ahead - due, message
            return
        (offset, first), shows_cards = self._clock_offset, phase == Phase.DISCUSSION
        ahead -= offset
        least = due - shuffle if shows_cards else due
        is_good = least - _CLOCK_SLACK <= ahead <= due + _CLOCK_SLACK
        seen = f"one {ahead:.1f} s ahead"
        if self._check.require(
            "DX-T-08", is_good, [first, message], f"an endTime {due:g} s ahead", seen
        ):
            if shows_cards and shuffle > 2 * SLACK:
                expected = f"an endTime {due - shuffle:g} s ahead"
                self._check.require(
                    "DX-DIFF-11", ahead < due - shuffle / 2, [message], expected, seen
                )
            elif not shows_cards:
                self._clock_offset = offset + ahead - due, message  # clocks drift
