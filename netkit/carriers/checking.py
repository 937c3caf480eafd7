"""What the web games' judges share."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from math import inf
from typing import NamedTuple, TypeVar, cast

from netkit.carriers.http.decoder import HttpMessage
from netkit.carriers.messages import CarrierMessage
from netkit.conformance.forms import Form, mismatches
from netkit.conformance.judge import over_the_limit
from netkit.conformance.rules import Level, Rule, Verdict
from netkit.conformance.scorecard import Scorecard
from netkit.core.cache import LruCache
from netkit.message import Endpoint, Fields, Message, counted

AS_DOCUMENTED = "--as-documented"
"""What a rule needs, if only the game's own document asks for it."""

GRACE = 3.0
"""How long an answer may take."""
ECHO_TIME = 0.5
"""How long after a move a message may still be taken for its effect."""

MAX_SUBJECTS = 2000

_MAX_OPEN = 256
_MAX_HOSTS = 1024
_HOLD_TIME = 120.0
_OUT_OF_ORDER = 0.1
_ANSWER_TIME = 10.0
_ENOUGH_UNANSWERED = 3
"""A client may give up on a request, but not on so many in a row."""

T = TypeVar("T")


def game_problems(message: CarrierMessage) -> list[str]:
    """Return the problems of a game's message, without those of its carrier."""
    inherited = message.carrier.problems if message.carrier else ()
    return [each for each in message.problems if each not in inherited]


def _answers_a_part(message: Message) -> bool:
    response = message.carrier if isinstance(message, CarrierMessage) else None
    request = response.request if isinstance(response, HttpMessage) else None
    return request is not None and request.is_partial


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


class _OpenRequest(NamedTuple):
    rule: str
    message: CarrierMessage

    @property
    def kind(self) -> tuple[str, str]:
        return self.rule, self.message.packet.src.host


class DeferredScorecard:
    """A scorecard for one subject, which is named only when the verdicts are asked for.

    A gap in a stream shows only when later bytes come. So a finding that a missing message could
    explain is held back for a while, and becomes a doubt if a gap was open at the time.
    """

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules, self._scorecard = rules, Scorecard(rules)
        self.now = 0.0
        self._held: deque[_HeldBreach] = deque()
        self._answered_hosts: LruCache[str, bool] = LruCache(_MAX_HOSTS)
        self._requests: dict[Hashable, _OpenRequest] = {}
        self._why_unjudged = ""

    def follow(self, message: Message) -> bool:
        """Take note of any message that concerns the subject, before it is judged.

        False for one that was not seen whole, or answers a request that was not, or that waited
        behind a gap and so is out of order.
        """
        packet = message.packet
        self.now = max(self.now, packet.time or 0.0)
        if message.is_partial:
            self._note_gap(since=min(packet.missing_since or inf, packet.time or -inf))
        elif isinstance(message, CarrierMessage) and not message.from_client:
            self._answered_hosts.put(packet.dst.host, True, 0)
            self.note_answer(message.connection)
        if len(self._requests) >= _ENOUGH_UNANSWERED:
            self._report_unanswered()
        self._release(self.now - _HOLD_TIME)
        is_late = (packet.time or self.now) < self.now - _OUT_OF_ORDER
        has_had_gap = isinstance(message, CarrierMessage) and not message.connection.is_whole
        return not (message.is_partial or _answers_a_part(message) or (is_late and has_had_gap))

    def await_answer(self, rule: str, request: CarrierMessage, key: Hashable = None) -> None:
        """Expect `note_answer(key)`. With no key, any message back on its connection will do."""
        if len(self._requests) < _MAX_OPEN and request.connection.is_whole:
            self._requests[key or request.connection] = _OpenRequest(rule, request)

    def note_answer(self, key: Hashable) -> None:
        if answered := self._requests.pop(key, None):
            for earlier in self._unanswered(_ANSWER_TIME).get(answered.kind, ()):
                self._doubt_unanswered(self._requests.pop(earlier))

    def forget_requests(self) -> None:
        self._requests.clear()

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
        """Record a breach. `seen` opens its detail, so it must make sense by itself."""
        shown, detail = [*filter(None, evidence)], _detail(expected, seen)
        record = partial(self._scorecard.record, "", rule, shown, detail, level=level)
        self._held.append(_HeldBreach(self.now, rule, record))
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
        if wrong is None:
            self.kept(rule)
        else:
            seen = f"{wrong.seen} as {wrong.path}" if wrong.path else wrong.seen
            self.malformed(rule, message, wrong.wanted, f"{seen} in '{message.type}'")
        return wrong is None

    def malformed(self, rule: str, message: Message, expected: str, seen: str) -> None:
        """Record a breach that a message shows by itself, so that no gap can excuse it."""
        self._scorecard.record("", rule, [message], _detail(expected, seen))

    def doubt(self, rule: str, reason: str) -> None:
        self._scorecard.doubt("", rule, reason)

    def skip(self, rule: str, reason: str) -> None:
        self._scorecard.skip("", rule, reason)

    def note_unjudged(self, because: str) -> None:
        """Say why some traffic is passed over, which may have held what a skipped rule needs."""
        self._why_unjudged = self._why_unjudged or because

    def is_broken(self, rule: str) -> bool:
        return self._scorecard.is_broken("", rule) or any(each.rule == rule for each in self._held)

    def verdicts(self, subject: str) -> list[Verdict]:
        for key in chain(*self._unanswered(GRACE).values()):
            self._doubt_unanswered(self._requests[key])
        self._release(inf)
        for rule in self._rules if self._why_unjudged else ():
            if rule.needs != AS_DOCUMENTED:
                also = f"Some traffic was not judged, because {self._why_unjudged}."
                self.skip(rule.id, f"It needs {rule.needs}. {also}")
        return [replace(each, subject=subject) for each in self._scorecard.verdicts("")]

    def _note_gap(self, since: float) -> None:
        for each in self._held:
            if each.noticed_at >= since:
                self.doubt(each.rule, "It looked broken, but the capture has a gap at that time.")
        self._held = deque(each for each in self._held if each.noticed_at < since)
        self.note_unjudged("the capture has a gap")
        self.forget_requests()

    def _unanswered(self, seconds: float) -> dict[tuple[str, str], list[Hashable]]:
        """Return overdue requests' keys by kind, if the capture has the answers' direction."""
        overdue: dict[tuple[str, str], list[Hashable]] = {}
        for key, each in self._requests.items():
            if self.now - each.message.time > seconds and self._answered_hosts.get(each.kind[1], 0):
                overdue.setdefault(each.kind, []).append(key)
        return overdue

    def _report_unanswered(self) -> None:
        for (rule, _), keys in self._unanswered(_ANSWER_TIME).items():
            if len(keys) >= _ENOUGH_UNANSWERED:
                requests = [self._requests.pop(key).message for key in keys]
                count, first = counted(len(keys), "request"), requests[0].type
                expected = f"one within {_ANSWER_TIME:g} s"
                seen = f"no answer to {count}, the first a '{first}'"
                self.broken(rule, requests[:_ENOUGH_UNANSWERED], expected, seen)

    def _doubt_unanswered(self, request: _OpenRequest) -> None:
        reason = f"A '{request.message.type}' got no answer, but its client may have given up."
        self.doubt(request.rule, reason)

    def _release(self, before: float) -> None:
        while self._held and (self._held[0].noticed_at < before or len(self._held) > _MAX_OPEN):
            self._held.popleft().record()


def _detail(expected: str, seen: str) -> str:
    return f"Saw {seen}; expected {expected}."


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
