"""What the web games' judges share."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import inf
from typing import NamedTuple, TypeVar, cast

from netkit.carriers.http.decoder import HttpMessage
from netkit.carriers.messages import CarrierMessage
from netkit.conformance.forms import Form, mismatches
from netkit.conformance.judge import over_the_limit
from netkit.conformance.rules import Level, Rule, Verdict
from netkit.conformance.scorecard import Scorecard
from netkit.core.cache import LruCache
from netkit.message import Endpoint, Fields, Message

AS_DOCUMENTED = "--as-documented"
"""What a rule needs, if only the game's own document asks for it."""

GRACE = 3.0
"""How long an answer may take."""
ECHO_TIME = 0.5
"""How long after a move a message may still be taken for its effect."""

MAX_SUBJECTS = 2000

_MAX_OPEN = 256
_MAX_STREAMS = 1024
_HOLD_TIME = 120.0
_OUT_OF_ORDER = 0.1

T = TypeVar("T")


def game_problems(message: CarrierMessage) -> list[str]:
    """Return the problems of a game's message, without those of its carrier."""
    inherited = message.carrier.problems if message.carrier else ()
    return [each for each in message.problems if each not in inherited]


def http_of(message: CarrierMessage) -> HttpMessage:
    """Return the HTTP message that carries a game's call or answer."""
    return cast(HttpMessage, message.carrier)


class Subjects(dict[Endpoint, T]):
    """A record for each endpoint, made when it is first needed."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make

    def __missing__(self, who: Endpoint) -> T:
        if len(self) >= MAX_SUBJECTS:
            raise over_the_limit(MAX_SUBJECTS, "endpoints")
        return self.setdefault(who, self._make())

    def known(self, *endpoints: Endpoint) -> list[T]:
        return [self[who] for who in endpoints if who in self]


class _HeldBreach(NamedTuple):
    noticed_at: float
    rule: str
    record: Callable[[], None]


class DeferredScorecard:
    """A scorecard for one subject, which is named only when the verdicts are asked for.

    A gap in a stream shows only when later bytes come. So a finding is held back for a while, and
    withdrawn if the capture turns out to have been missing something at the time.
    """

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._scorecard = Scorecard(rules)
        self._now = 0.0
        self._held: deque[_HeldBreach] = deque()
        self._last_heard: LruCache[tuple[Endpoint, Endpoint], float] = LruCache(_MAX_STREAMS)

    def follow(self, message: Message) -> bool:
        """Take note of any message that concerns the subject, before it is judged.

        False for one that was not seen whole, or that waited behind a gap and so is out of order.
        """
        packet = message.packet
        self._now = max(self._now, packet.time or 0.0)
        if message.is_partial:
            since = self._last_heard.get((packet.src, packet.dst), 0) or -inf
            self._held = deque(each for each in self._held if each.noticed_at < since)
        elif isinstance(message, CarrierMessage):
            self._last_heard.put((packet.src, packet.dst), message.time, 0)
        self._release(self._now - _HOLD_TIME)
        is_late = (packet.time or self._now) < self._now - _OUT_OF_ORDER
        has_had_gap = isinstance(message, CarrierMessage) and not message.connection.is_whole
        return not message.is_partial and not (is_late and has_had_gap)

    def kept(self, *rules: str) -> None:
        self._scorecard.kept("", *rules)

    def broken(
        self,
        rule: str,
        evidence: Iterable[Message | None],
        expected: str,
        seen: str,
        level: Level | None = None,
    ) -> None:
        shown = [*filter(None, evidence)]
        record = partial(self._scorecard.broken, "", rule, shown, expected, seen, level=level)
        self._held.append(_HeldBreach(self._now, rule, record))
        self._release(-inf)

    def require(
        self, rule: str, holds: object, evidence: Iterable[Message | None], expected: str, seen: str
    ) -> bool:
        if holds:
            self.kept(rule)
        else:
            self.broken(rule, evidence, expected, seen)
        return bool(holds)

    def require_form(self, rule: str, message: Message, value: object, form: Form) -> bool:
        wrong = next(mismatches(value, form), None)
        return self.require(
            rule, not wrong, [message], *((wrong.expected, wrong.seen) if wrong else ("", ""))
        )

    def is_broken(self, rule: str) -> bool:
        return self._scorecard.is_broken("", rule) or any(each.rule == rule for each in self._held)

    def verdicts(self, subject: str) -> list[Verdict]:
        self._release(inf)
        return [replace(each, subject=subject) for each in self._scorecard.verdicts("")]

    def _release(self, before: float) -> None:
        while self._held and (self._held[0].noticed_at < before or len(self._held) > _MAX_OPEN):
            self._held.popleft().record()


@dataclass
class MessageRules:
    """Rules that judge one message. It is the evidence of a breach, after any `earlier` ones."""

    check: DeferredScorecard
    message: CarrierMessage

    @property
    def content(self) -> Fields:
        return self.message.content

    def broken(self, rule: str, expected: str, seen: str, *earlier: Message | None) -> None:
        self.check.broken(rule, [*earlier, self.message], expected, seen)

    def require(
        self, rule: str, holds: object, expected: str, seen: str, *earlier: Message | None
    ) -> bool:
        return self.check.require(rule, holds, [*earlier, self.message], expected, seen)
