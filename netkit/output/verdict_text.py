"""Verdicts in words, the same in every kind of report."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from netkit.conformance.rules import FINISHED, Outcome, Verdict
from netkit.conformance.scenario import EXEC
from netkit.conformance.subjects import THE_RUN, by_subject
from netkit.message import Message, counted

EXPLANATION_HEADINGS = ("Why", "What others see", "The usual mistake")
SAME_CAUSE = "Probably from the same mistake"

_WORDS: dict[Outcome, str] = {
    "fail": "failed",
    "warn": "warned",
    "pass": "passed",
    "skip": "skipped",
}


class FindingGroup(NamedTuple):
    """A finding, with what it would explain."""

    cause: Verdict
    symptoms: list[Verdict]
    unjudged: list[Verdict]

    @property
    def unjudged_text(self) -> str:
        rules = ", ".join(each.rule for each in self.unjudged)
        return rules and f"Not judged until {self.cause.rule} is fixed: {rules}."


def programs(verdicts: Iterable[Verdict]) -> dict[str, list[Verdict]]:
    return by_subject(each for each in verdicts if each.subject != THE_RUN)


def grouped(verdicts: Sequence[Verdict]) -> list[FindingGroup]:
    """One subject's findings. One whose cause is not being reported stands alone."""
    findings = [each for each in verdicts if each.is_finding and each.rule != FINISHED.id]
    causes = {each.rule for each in findings if each.cause is None}
    return [
        FindingGroup(
            finding,
            [each for each in findings if each.cause == finding.rule],
            [each for each in verdicts if each.cause == finding.rule and each.verdict == "skip"],
        )
        for finding in findings
        if finding.cause not in causes
    ]


def totals_text(verdicts: Sequence[Verdict]) -> str:
    counts = Counter(each.verdict for each in verdicts if each.rule != FINISHED.id)
    totals = [f"{counts[key]} {word}" for key, word in _WORDS.items() if counts[key]]
    if known := sum(each.is_known for each in verdicts):
        totals.append(f"{known} in the baseline")
    if any(each.rule == FINISHED.id for each in verdicts):
        totals.append("incomplete")
    return ", ".join(totals)


def opening(verdicts: Sequence[Verdict]) -> tuple[Outcome, str]:
    """The verdict on the whole run, in a sentence or two."""
    nodes = programs(verdicts)
    findings = [each for each in verdicts if each.is_finding and each.rule != FINISHED.id]
    failures = [each for each in findings if each.is_new_failure]
    warnings = {(e.subject, e.rule) for e in findings if e.verdict == "warn" and not e.is_known}
    new = " new" if any(each.is_known for each in findings) else ""
    state = "newly broken" if new else "broken"
    broken = counted(len({e.rule for e in failures}), f"rule is {state}", f"rules are {state}")
    if len(nodes) > 1:
        broken += f", by {len({each.subject for each in failures})} of {len(nodes)} programs"
    if unfinished := [each for each in verdicts if each.rule == FINISHED.id]:
        reason = next((each.detail for each in unfinished if each.subject == THE_RUN), None)
        if reason is None and len(nodes) > 1:
            count = len({each.subject for each in unfinished})
            reason = f"The probes did not all happen for {count} of {len(nodes)} programs."
        so_far = f" So far, {broken}." if failures else ""
        return "fail", f"Incomplete. {reason or unfinished[0].detail}{so_far}"
    if failures:
        return "fail", f"{broken}."
    clean = f"No{new} failure in what could be judged"
    if warnings:
        return "warn", f"{clean}, but {counted(len(warnings), 'warning')}."
    if not any(each.verdict != "skip" and each.rule != EXEC.id for each in verdicts):
        return "skip", "Nothing could be judged."
    return "pass", f"{clean}."


def standing(verdicts: Sequence[Verdict]) -> list[tuple[str, Outcome, str]]:
    """What is broken, what works and how much was judged, from one subject's sorted verdicts."""
    topics: dict[Outcome, list[str]] = {outcome: [] for outcome in _WORDS}
    rules = [each for each in verdicts if each.rule not in (FINISHED.id, EXEC.id)]
    by_topic: dict[str, list[Verdict]] = {}
    for each in rules:
        by_topic.setdefault(each.topic or each.rule, []).append(each)
    for topic, own in by_topic.items():
        worst, (judged, total) = own[0].verdict, _extent(own)
        is_partial = worst == "pass" and judged < total
        topics[worst].append(f"{topic} ({judged} of {total})" if is_partial else topic)
    judged, total = _extent(rules)
    extent = f"{judged} of {counted(total, 'rule')}" if total else "nothing"
    reasons = [each.detail for each in verdicts if each.rule == FINISHED.id]
    rows: list[tuple[str, Outcome, str]] = [
        ("Broken", "fail", ", ".join(topics["fail"])),
        ("Warnings", "warn", ", ".join(topics["warn"])),
        ("Works", "pass", ", ".join(topics["pass"])),
        ("Fixed", "pass", ", ".join(each.rule for each in verdicts if each.is_fixed)),
        ("Not judged", "skip", ", ".join(topics["skip"])),
    ]
    return [
        *((heading, outcome, f"{text}.") for heading, outcome, text in rows if text),
        ("Judged", "fail" if reasons else "skip", " ".join([f"{extent}.", *reasons])),
    ]


def _extent(verdicts: Sequence[Verdict]) -> tuple[int, int]:
    """How many rules were judged, and of how many."""
    judged = {each.rule for each in verdicts if each.verdict != "skip"}
    return len(judged), len({each.rule for each in verdicts})


def who(verdicts: Sequence[Verdict]) -> str:
    """One subject's address, with its player's name and its roles."""
    named = next((each for each in verdicts if each.name or each.roles), verdicts[0])
    known = ", ".join(filter(None, (named.name, " then ".join(named.roles))))
    return f"{named.subject} ({known})" if known else named.subject


def label_of(verdict: Verdict) -> str:
    return "known" if verdict.is_known else verdict.verdict


def matrix(verdicts: Sequence[Verdict], *, everything: bool) -> dict[str, list[str]]:
    """For each rule that anyone breaks, or for all, a word for each program."""
    nodes, rows = programs(verdicts), dict[str, dict[str, str]]()
    shown = {each.rule for each in verdicts if everything or each.is_finding}
    for verdict in (each for each in verdicts if each.rule in shown and each.subject in nodes):
        rows.setdefault(verdict.rule, {}).setdefault(verdict.subject, label_of(verdict))
    return {rule: [row.get(subject, "-") for subject in nodes] for rule, row in rows.items()}


def frames_text(verdict: Verdict) -> str:
    frames = ", ".join(map(str, verdict.frames))
    return frames and f"Frames: {frames}."


def rule_text(verdict: Verdict) -> str:
    """The rule, marked as such, since it says the opposite of what happened."""
    return verdict.text and f"The rule: {verdict.text}"


def cause_text(verdict: Verdict) -> str:
    return f"{SAME_CAUSE} as {verdict.cause}." if verdict.cause and verdict.is_finding else ""


def joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def in_order(messages: Iterable[Message]) -> list[Message]:
    return sorted(dict.fromkeys(messages), key=lambda each: each.packet.frame or 0)


def evidence_heading(message: Message) -> str:
    packet = message.packet
    frame = "" if packet.frame is None else f"frame {packet.frame}: "
    return f"{frame}{packet.src} > {packet.dst} {message.summary()[:200]}"
