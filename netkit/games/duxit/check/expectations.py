"""What one player is owed, and what it must be spared."""

from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass

from netkit.carriers.checking import ECHO_TIME, GRACE, DeferredScorecard
from netkit.carriers.messages import CarrierMessage
from netkit.message import Message

_MAX_OPEN = 256


@dataclass(eq=False)
class Claim:
    """A message that must come, or must not."""

    rule: str
    cause: Message
    event: str
    matches: Callable[[CarrierMessage], object] = lambda _: True
    voided_by: Collection[str] = ()
    """Events which show that the server had moved on when the cause reached it."""
    wording: str = ""

    @property
    def time(self) -> float:
        return self.cause.packet.time or 0.0

    def covers(self, message: CarrierMessage) -> bool:
        return message.type == self.event and bool(self.matches(message))


class Ledger:
    def __init__(self, card: DeferredScorecard) -> None:
        self._card = card
        self._owed: deque[Claim] = deque(maxlen=_MAX_OPEN)
        self._barred: deque[Claim] = deque(maxlen=_MAX_OPEN)
        self._unexplained: deque[CarrierMessage] = deque(maxlen=_MAX_OPEN // 8)

    def owe(self, claim: Claim, *, may_have_come: bool = False) -> None:
        """It `may_have_come` if the cause is itself something the server sent."""
        recent = (m for m in self._unexplained if may_have_come and m.time > claim.time - GRACE)
        if early := next(filter(claim.covers, recent), None):
            self._unexplained.remove(early)
            self._card.kept(claim.rule)
        else:
            self._owed.append(claim)

    def bar(self, claim: Claim) -> None:
        self._barred.append(claim)

    def receive(self, message: CarrierMessage) -> Claim | None:
        """Returns the bar that it breaks, if any."""
        owed = next((claim for claim in self._owed if claim.covers(message)), None)
        barred = None if owed else next((c for c in self._barred if c.covers(message)), None)
        if owed:
            self._owed.remove(owed)
            self._card.kept(owed.rule)
        elif barred:
            self._barred.remove(barred)
            expected = f"no '{barred.event}' after {barred.wording}"
            self._card.broken(barred.rule, [barred.cause, message], expected, "one")
        else:
            self._unexplained.append(message)
        for claims in (self._owed, self._barred):
            for claim in [each for each in claims if message.type in each.voided_by]:
                claims.remove(claim)
                if claims is self._barred:
                    self._card.kept(claim.rule)
        return barred

    def settle(self, now: float) -> None:
        """The client has shown that it is still there, so what is overdue was never sent."""
        while self._owed and now - self._owed[0].time > GRACE:
            claim = self._owed.popleft()
            expected = f"'{claim.event}' {claim.wording}".rstrip()
            self._card.broken(claim.rule, [claim.cause], expected, f"none in {GRACE:g} s")
        while self._barred and now - self._barred[0].time > ECHO_TIME:
            self._card.kept(self._barred.popleft().rule)

    def forget(self) -> None:
        self._owed.clear()
        self._barred.clear()
