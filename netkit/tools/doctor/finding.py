"""What doctor concludes."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

from netkit.message import Fields

Verdict = Literal["fail", "warn", "unknown", "pass"]


@dataclass(frozen=True)
class Fix:
    text: str
    commands: tuple[str, ...] = ()
    """What mends the fault. A command that only tells more is in the text."""

    def __str__(self) -> str:
        return " ".join(filter(None, (self.text, "; ".join(self.commands))))


@dataclass(frozen=True)
class Finding:
    check: str
    verdict: Verdict
    detail: str
    fix: Fix | None = None
    facts: Fields = field(default_factory=dict)
    rank: int | None = None
    """Its place among the likely causes, from 1."""
    is_possibility: bool = False
    """Whether it is one of several causes that fit the evidence."""

    def record(self) -> Fields:
        return {
            "check": self.check,
            "verdict": self.verdict,
            "detail": self.detail,
            "advice": str(self.fix or ""),
            "commands": self.fix.commands if self.fix else (),
            "rank": self.rank,
            "possibility": self.is_possibility,
            **self.facts,
        }


def possibilities(step: str, **details: str | Literal[False] | None) -> list[Finding]:
    """The causes that fit, the likeliest first, with the step that tells them apart.

    Each keyword is a `check`, and its value the detail, or false if that cause does not fit.
    """
    fitting = {check: detail for check, detail in details.items() if detail}
    return [
        Finding(check, "fail", detail, Fix(step), is_possibility=len(fitting) > 1)
        for check, detail in fitting.items()
    ]


def as_warnings(causes: Iterable[Finding]) -> list[Finding]:
    return [replace(each, verdict="warn") if each.verdict == "fail" else each for each in causes]


def ranked(causes: Iterable[Finding]) -> list[Finding]:
    """Number the causes: failures before warnings, and otherwise in the order given."""
    distinct = {(cause.check, cause.detail): cause for cause in causes}
    ordered = sorted(distinct.values(), key=lambda cause: cause.verdict != "fail")
    return [replace(cause, rank=rank) for rank, cause in enumerate(ordered, 1)]
