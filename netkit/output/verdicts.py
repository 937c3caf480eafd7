"""Verdicts, on a terminal or in a pipe."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from netkit.conformance.rules import Outcome, Rule, Verdict
from netkit.message import Message
from netkit.output.screen import Screen

_STYLES = {"fail": "bold red", "warn": "bold yellow", "pass": "green", "skip": "dim"}
_WORDS: dict[Outcome, str] = {
    "fail": "failed",
    "warn": "warned",
    "pass": "passed",
    "skip": "skipped",
}


def totals_text(verdicts: Sequence[Verdict]) -> str:
    counts = Counter(each.verdict for each in verdicts)
    return ", ".join(f"{counts[key]} {word}" for key, word in _WORDS.items() if counts[key])


def by_subject(verdicts: Sequence[Verdict]) -> Iterator[tuple[str, list[Verdict]]]:
    """Each subject's verdicts, the worst first."""
    for subject, group in groupby(verdicts, lambda each: each.subject):
        yield subject, sorted(group, key=lambda each: list(_STYLES).index(each.verdict))


def explanation(verdict: Verdict) -> str:
    frames = ", ".join(map(str, verdict.frames))
    return " ".join(filter(None, (verdict.detail, frames and f"Frames: {frames}.")))


def evidence_of(verdict: Verdict) -> list[Message]:
    return sorted(dict.fromkeys(verdict.evidence), key=lambda each: each.packet.frame or 0)


def evidence_heading(message: Message) -> str:
    packet = message.packet
    frame = "" if packet.frame is None else f"frame {packet.frame}: "
    return f"{frame}{packet.src} > {packet.dst} {message.summary()[:200]}"


def show_verdicts(screen: Screen, verdicts: Sequence[Verdict], *, everything: bool) -> None:
    if not screen.is_rich:
        for verdict in verdicts:
            show_verdict(screen, verdict)
        return
    for subject, group in by_subject(verdicts):
        screen.line(f"{subject}: {totals_text(group)}", "bold underline")
        for verdict in group:
            if everything or verdict.verdict in ("fail", "warn"):
                show_verdict(screen, verdict)
        screen.line("")
    if not everything:
        screen.hint("--all shows what passed, and why the rest was skipped")


def show_verdict(screen: Screen, verdict: Verdict) -> None:
    if not screen.is_rich:
        parts = (verdict.verdict, verdict.rule, verdict.subject, verdict.text, explanation(verdict))
        screen.result(" ".join(filter(None, parts)), verdict.record())
        return
    from rich.text import Text

    from netkit.output.tables import cell, labelled

    label = cell(verdict.verdict.upper(), _STYLES[verdict.verdict])
    headline = Text.assemble(cell(verdict.rule, "bold"), " ", cell(verdict.text))
    note = cell(explanation(verdict), "" if verdict.verdict in ("fail", "warn") else "dim")
    screen.console.print(labelled(label, headline, note))


def show_rules(screen: Screen, rules: Sequence[Rule]) -> None:
    if screen.is_rich:
        from netkit.output.tables import cell, new_table

        table = new_table("Rule", "Level", "Meaning", whole=("Rule", "Level"))
        for rule in rules:
            cells = map(cell, (rule.id, rule.level, _meaning(rule)))
            table.add_row(*cells, style="" if rule.is_checkable else "dim")
        screen.console.print(table)
        return
    for rule in rules:
        record = {"rule": rule.id, "level": rule.level, "text": rule.text}
        why = {
            "checkable": rule.is_checkable,
            "needs" if rule.is_checkable else "reason": rule.needs,
        }
        screen.result(f"{rule.id:12} {rule.level:6} {_meaning(rule)}", record | why)


def _meaning(rule: Rule) -> str:
    return rule.text if rule.is_checkable else f"{rule.text} Not checked: {rule.needs}"
