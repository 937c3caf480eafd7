"""Judging one state, in either shape."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from netkit.conformance.rules import Outcome, Verdict
from netkit.errors import UsageError
from netkit.games.cinemania.check.judge import consistency, wiki
from netkit.games.cinemania.check.judge.structure import StateReader
from netkit.games.cinemania.check.rules import (
    CONSISTENCY_RULES,
    STATE_RULES,
    STRUCTURE_RULES,
    Fault,
)
from netkit.message import Fields
from netkit.wire.text import sanitised, without_repeats

_MAX_PER_RULE = 50
# The wiki's examples have both. Each pattern steps over strings, in which they mean nothing.
_STRING = r'("(?:[^"\\\n]|\\.)*"?)'
_COMMENT = re.compile(rf"{_STRING}|//.*|/\*[\s\S]*?(?:\*/|\Z)")
_TRAILING_COMMA = re.compile(rf"{_STRING}|,(?=\s*[\]}}])")


class Review(NamedTuple):
    faults: list[Fault]
    rules_applied: Sequence[str]
    state: Fields | None = None
    """As the client would hold it, if the client could load it."""


def review(state: Any, *, may_be_wiki: bool) -> Review:
    if may_be_wiki and wiki.is_wiki_shaped(state):
        return Review(list(wiki.faults_of(state)), ("CM-VERSION", "CM-WIKI"))
    reader = StateReader()
    loaded = reader.read(state)
    if any(fault.rule == "CM-KEY" for fault in reader.faults):
        return Review(reader.faults, ("CM-KEY", "CM-VERSION"))
    rules = [rule.id for rule in (*STRUCTURE_RULES, *CONSISTENCY_RULES)]
    return Review([*reader.faults, *consistency.faults_of(loaded)], rules, loaded)


def judge_document(name: str, text: str) -> list[Verdict]:
    """A verdict for each fault, and one for each rule that has none."""
    # Blanking them keeps the lines and columns of an error true.
    strict = _COMMENT.sub(_blanked, text)
    strict = _TRAILING_COMMA.sub(_blanked, strict)
    try:
        state = sanitised(json.loads(strict, object_pairs_hook=without_repeats))
    except (ValueError, RecursionError) as error:
        reason = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise UsageError(f"{name} is not JSON: {reason}") from None
    found, verdicts = review(state, may_be_wiki=True), []
    for rule in STATE_RULES:
        faults = [fault for fault in found.faults if fault.rule == rule.id]
        outcome: Outcome = "fail" if rule.level == "MUST" else "warn"
        details = [f"{each.path}: expected {each.expected}; saw {each.seen}." for each in faults]
        if len(details) > _MAX_PER_RULE:
            details[_MAX_PER_RULE:] = [f"And {len(details) - _MAX_PER_RULE:,} more."]
        if not faults:
            outcome = "pass" if rule.id in found.rules_applied else "skip"
            details = [f"It needs {rule.needs}." if outcome == "skip" else ""]
        verdicts += [
            Verdict(rule.id, rule.level, outcome, name, rule.text, each) for each in details
        ]
    return verdicts


def _blanked(match: re.Match[str]) -> str:
    return match[1] or re.sub(".", " ", match[0])
