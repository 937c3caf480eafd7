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

    def record(self) -> Fields:
        return {
            "check": self.check,
            "verdict": self.verdict,
            "detail": self.detail,
            "advice": str(self.fix or ""),
            "commands": self.fix.commands if self.fix else (),
            "rank": self.rank,
            **self.facts,
        }


def ranked(causes: Iterable[Finding]) -> list[Finding]:
    """Number the causes: failures before warnings, and otherwise in the order given."""
    ordered = sorted(causes, key=lambda cause: cause.verdict != "fail")
    return [replace(cause, rank=rank) for rank, cause in enumerate(ordered, 1)]
