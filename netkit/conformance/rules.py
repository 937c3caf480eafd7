"""Rules, and what is concluded about them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from netkit.conformance.figures import CellDetail, Figures
from netkit.errors import unknown_name
from netkit.message import Fields, Message

Level = Literal["MUST", "SHOULD"]
Outcome = Literal["pass", "warn", "fail", "skip"]


class Rule(NamedTuple):
    id: str
    level: Level
    text: str
    needs: str
    """What must happen for the rule to be tested, or else why it never can be."""
    is_checkable: bool = True
    follows: Sequence[str] = ()
    """Rules whose breaking would make this one look broken too."""


def must(id: str, text: str, needs: str, *, follows: Sequence[str] = ()) -> Rule:
    return Rule(id, "MUST", text, needs, follows=follows)


def should(id: str, text: str, needs: str, *, follows: Sequence[str] = ()) -> Rule:
    return Rule(id, "SHOULD", text, needs, follows=follows)


FINISHED = must("FINISHED", "The run goes to its end, and every probe happens.", "a run")


@dataclass(frozen=True)
class Verdict:
    rule: str
    level: Level
    verdict: Outcome
    subject: str
    text: str
    detail: str = ""
    evidence: Sequence[Message] = ()
    name: str | None = None
    """The name of the subject's player."""
    roles: Sequence[str] = ()
    """The roles that the subject held, in order."""
    topic: str = ""
    """The part of the protocol that the rule belongs to, such as `steering`."""
    cause: str | None = None
    """Another rule that the subject breaks, and that would explain this finding or skip."""
    is_known: bool = False
    """Whether a baseline has this finding already."""
    is_fixed: bool = False
    """Whether it passes, and was a finding in a baseline."""
    output: Sequence[str] = ()
    """The last lines that the subject printed, if netkit started it."""
    seconds: float | None = field(default=None, compare=False)
    """How long a script's test took. A rule is judged throughout a check, so it has no time."""
    example: Sequence[Message] = field(default=(), repr=False, compare=False)
    """The evidence of the one breach that `detail` describes."""
    cells: CellDetail | None = field(default=None, repr=False, compare=False)
    figures: Figures | None = field(default=None, repr=False, compare=False)

    @property
    def is_finding(self) -> bool:
        return self.verdict in ("fail", "warn")

    @property
    def is_new_failure(self) -> bool:
        return self.verdict == "fail" and not self.is_known

    @property
    def frames(self) -> list[int]:
        return sorted(
            {each.packet.frame for each in self.evidence if each.packet.frame is not None}
        )

    def record(self) -> Fields:
        record: Fields = {
            "rule": self.rule,
            "level": self.level,
            "verdict": self.verdict,
            "subject": self.subject,
            "frames": self.frames,
            "detail": self.detail,
            "text": self.text,
        }
        extras = {
            "name": self.name,
            "roles": list(self.roles),
            "topic": self.topic,
            "cause": self.cause,
            "known": self.is_known,
            "fixed": self.is_fixed,
            "output": list(self.output),
        }
        return record | {key: value for key, value in extras.items() if value}

    def __str__(self) -> str:
        rule = f"The rule: {self.text}" if self.text else ""
        words = (self.detail, rule) if self.is_finding else (self.text, self.detail)
        return " ".join(filter(None, (f"{self.verdict} {self.rule} for {self.subject}:", *words)))


def unfinished(subject: str, reason: str) -> Verdict:
    """The verdict that keeps an incomplete run from looking like a success."""
    return Verdict(FINISHED.id, FINISHED.level, "fail", subject, FINISHED.text, reason)


def reason_for(ending: BaseException) -> str:
    """Whatever cut a run short, as a sentence."""
    text = str(ending) or "it was interrupted"
    start = text[0].upper() if text.partition(" ")[0].isalpha() else text[0]  # not a file's name
    return f"{start}{text[1:].removesuffix('.')}."


def matching(patterns: Sequence[str], ids: Sequence[str]) -> set[str]:
    """Return the ids that match any pattern: an id, a family such as `ACK`, a glob, or a list."""
    found: set[str] = set()
    for pattern in (part.strip().upper() for each in patterns for part in each.split(",")):
        matches = [id for id in ids if fnmatchcase(id, pattern) or id.startswith(f"{pattern}-")]
        if not matches:
            raise unknown_name("rule", pattern, ids)
        found.update(matches)
    return found
