"""Collecting evidence for and against each rule, and weighing it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import exp, lgamma, log

from netkit.conformance.figures import CellDetail
from netkit.conformance.rules import Level, Outcome, Rule, Verdict
from netkit.message import Message

_EXAMPLES = 3


@dataclass
class Occurrences:
    """How often something happened, with the messages that show the first few times."""

    count: int = 0
    evidence: list[Message] = field(default_factory=list)

    def add(self, *evidence: Message, times: int = 1) -> None:
        if self.count < _EXAMPLES:
            self.evidence += evidence
        self.count += times


@dataclass
class _Breach:
    level: Level
    detail: str
    example: Sequence[Message]
    seen: Occurrences = field(default_factory=Occurrences)


class Scorecard:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = {rule.id: rule for rule in rules}
        self.times_kept = defaultdict[tuple[str, str], int](int)  # a Counter is slower to add to
        self._breaches: dict[tuple[str, str], _Breach] = {}
        self._skip_reasons: dict[tuple[str, str], str] = {}
        self._doubts: dict[tuple[str, str], tuple[str, str | None]] = {}

    def kept(self, subject: str, *rules: str) -> None:
        for rule in rules:
            self.times_kept[rule, subject] += 1

    def broken(
        self,
        subject: str,
        rule: str,
        evidence: Iterable[Message],
        expected: str,
        seen: str,
        *,
        level: Level | None = None,
        times: int = 1,
    ) -> None:
        detail = f"Expected {expected}; saw {seen}."
        self.record(subject, rule, evidence, detail, level=level, times=times)

    def record(
        self,
        subject: str,
        rule: str,
        evidence: Iterable[Message],
        detail: str,
        *,
        level: Level | None = None,
        times: int = 1,
    ) -> None:
        """Record a breach, unless a rule that this one follows is broken already.

        `level` is for a part of a rule that is weaker than the rest.
        """
        if self._broken_cause(self._rules[rule], subject):
            return
        level, evidence = level or self._rules[rule].level, list(evidence)
        breach = self._breaches.get((rule, subject))
        if breach is None or (breach.level, level) == ("SHOULD", "MUST"):
            breach = self._breaches[rule, subject] = _Breach(level, detail, evidence)
        if breach.level == level:
            breach.seen.add(*evidence, times=times)

    def skip(self, subject: str, rule: str, reason: str) -> None:
        """Give the reason to show if the rule ends up neither kept nor broken."""
        self._skip_reasons.setdefault((rule, subject), reason)

    def doubt(self, subject: str, rule: str, reason: str, cause: str | None = None) -> None:
        """Keep the rule from passing: it looked broken, but that could not be proven.

        `cause` is the broken rule that would explain it, if that is why.
        """
        self._doubts.setdefault((rule, subject), (reason, cause))

    def is_broken(self, subject: str, rule: str) -> bool:
        return (rule, subject) in self._breaches

    def verdicts(self, subject: str) -> Iterator[Verdict]:
        for rule in self._rules.values():
            if rule.is_checkable:
                yield self._verdict(rule, subject)

    def _verdict(self, rule: Rule, subject: str) -> Verdict:
        def verdict(outcome: Outcome, detail: str, cause: str | None = None) -> Verdict:
            return Verdict(rule.id, rule.level, outcome, subject, rule.text, detail, cause=cause)

        if breach := self._breaches.get((rule.id, subject)):
            count, evidence = breach.seen.count, breach.seen.evidence
            detail = breach.detail + (f" That happened {count:,} times." if count > 1 else "")
            return replace(
                verdict("fail" if breach.level == "MUST" else "warn", detail),
                level=breach.level,
                evidence=evidence,
                example=breach.example,
                cells=breach.detail if isinstance(breach.detail, CellDetail) else None,
            )
        if cause := self._broken_cause(rule, subject):
            return verdict("skip", f"It cannot be judged while {cause} is broken.", cause)
        if doubt := self._doubts.get((rule.id, subject)):
            return verdict("skip", *doubt)
        if times := self.times_kept[rule.id, subject]:
            return verdict("pass", "Kept once." if times == 1 else f"Kept {times:,} times.")
        return verdict(
            "skip", self._skip_reasons.get((rule.id, subject), f"It needs {rule.needs}.")
        )

    def _broken_cause(self, rule: Rule, subject: str) -> str | None:
        """Return a rule that this one follows, and that is broken at its own level."""
        for cause in rule.follows:
            breach = self._breaches.get((cause, subject))
            if breach is not None and breach.level == self._rules[cause].level:
                return cause
        return None


def chance_of_at_least(hits: int, trials: int, chance: float) -> float:
    """The upper tail of the binomial distribution."""
    if hits <= trials * chance or chance >= 1:
        return 1.0

    def exactly(k: int) -> float:
        ways = lgamma(trials + 1) - lgamma(k + 1) - lgamma(trials - k + 1)
        return exp(ways + k * log(chance) + (trials - k) * log(1 - chance))

    return sum(exactly(k) for k in range(hits, min(trials, hits + 200) + 1))
