"""Verdicts, on a terminal or in a pipe."""

from collections.abc import Mapping, Sequence

from netkit.conformance.explanation import Explanation
from netkit.conformance.rules import Rule, Verdict
from netkit.message import Fields
from netkit.output import verdict_text as words
from netkit.output.screen import Screen
from netkit.output.verdict_text import joined

_STYLES = {"fail": "bold red", "warn": "bold yellow", "pass": "green", "skip": "dim"}
_HEADING_WIDTH = 10
_INDENT = 5
_COLUMN_WIDTH = 6


def show_report(
    screen: Screen, verdicts: Sequence[Verdict], *, everything: bool, compares: bool = False
) -> None:
    """The verdict in words, then each program's findings. With `compares`, a table ends it."""
    if screen.json:
        screen.records(each.record() for each in verdicts)
        return
    outcome, sentence = words.opening(verdicts)
    if screen.is_rich:
        _show_row(screen, "", "", sentence, _STYLES[outcome])
    else:
        screen.line(sentence)
    for own in words.programs(verdicts).values():
        _show_standing(screen, own)
        _show_findings(screen, own)
        for verdict in own:
            if everything and not verdict.is_finding:
                show_verdict(screen, verdict)
        _show_output(screen, [line for each in own for line in each.output])
    if compares:
        _show_matrix(screen, verdicts, everything)
    if screen.is_rich:
        screen.line("")
        groups = words.grouped(verdicts)
        if groups:
            screen.hint(f"`netkit check --explain {groups[0].cause.rule}` explains a rule")
        if not everything:
            screen.hint("--all shows what passed, and why the rest was skipped")


def show_verdict(screen: Screen, verdict: Verdict, indent: int = 0) -> None:
    """A finding leads with what went wrong, and any other verdict with its rule."""
    label, frames = words.label_of(verdict), words.frames_text(verdict)
    if verdict.is_finding and verdict.text:
        lead, note = verdict.detail, joined(words.rule_text(verdict), frames)
    else:
        lead, note = verdict.text, joined(verdict.detail, frames)
    if not screen.is_rich:
        line = joined(
            label, verdict.rule, words.who([verdict]), lead, words.cause_text(verdict), note
        )
        screen.result(line, verdict.record())
        return
    from rich.padding import Padding
    from rich.text import Text

    from netkit.output.tables import cell, labelled

    headline = Text.assemble(cell(verdict.rule, "bold"), " ", cell(lead))
    note_style = "" if verdict.is_finding and not verdict.text else "dim"
    grid = labelled(
        cell(label.upper(), _STYLES.get(label, "bold")), headline, cell(note, note_style)
    )
    screen.console.print(Padding.indent(grid, indent))


def _show_standing(screen: Screen, verdicts: Sequence[Verdict]) -> None:
    rows = words.standing(verdicts)
    if not screen.is_rich:
        screen.line(joined(f"{words.who(verdicts)}:", *(f"{a}: {text}" for a, _, text in rows)))
        return
    screen.line("")
    screen.line(words.who(verdicts), "bold underline")
    for heading, outcome, text in rows:
        _show_row(screen, heading.ljust(_HEADING_WIDTH), _STYLES[outcome], text)


def _show_findings(screen: Screen, verdicts: Sequence[Verdict]) -> None:
    for group in words.grouped(verdicts):
        if screen.is_rich:
            screen.line("")
        show_verdict(screen, group.cause)
        if group.symptoms and screen.is_rich:
            _show_aside(screen, f"{words.SAME_CAUSE}:")
        for symptom in group.symptoms:
            show_verdict(screen, symptom, _INDENT)
        if group.unjudged:
            _show_aside(screen, group.unjudged_text)


def _show_aside(screen: Screen, text: str) -> None:
    if screen.is_rich:
        _show_row(screen, " " * (_INDENT - 1), "", text)
    else:
        screen.line(f"  {text}")


def _show_output(screen: Screen, lines: Sequence[str]) -> None:
    if lines:
        if screen.is_rich:
            screen.line("")
        screen.line("Its last output:", "bold")
    for line in lines:
        screen.line(f"  | {line}")


def _show_matrix(screen: Screen, verdicts: Sequence[Verdict], everything: bool) -> None:
    """Rules against numbered programs, in as many blocks as the terminal's width calls for."""
    nodes, rows = words.programs(verdicts), words.matrix(verdicts, everything=everything)
    screen.line("")
    for number, own in enumerate(nodes.values(), 1):
        screen.line(f"{number:2}  {words.who(own)}: {words.totals_text(own)}")
    margin = max(map(len, ["Rule", *rows]))
    fitting = (screen.console.width - margin) // _COLUMN_WIDTH if screen.is_rich else len(nodes)
    table = {"Rule": [str(number + 1) for number in range(len(nodes))], **rows}
    for start in range(0, len(nodes) if rows else 0, fitting := max(fitting, 1)):
        screen.line("")
        for rule, row in table.items():
            cells = [(f"{rule:{margin}}", "bold")]
            for word in row[start : start + fitting]:
                cells.append((word.rjust(_COLUMN_WIDTH), _STYLES.get(word, "")))
            if screen.is_rich:
                from rich.text import Text

                screen.console.print(Text.assemble(*cells))
            else:
                screen.line("".join(text for text, _ in cells))


def _show_row(screen: Screen, label: str, label_style: str, text: str, style: str = "") -> None:
    """A text that wraps beside its label, on a terminal."""
    from netkit.output.tables import cell, labelled

    body = cell(text, style)
    screen.console.print(labelled(cell(label, label_style), body, cell("")) if label else body)


def show_explanations(
    screen: Screen, rules: Sequence[Rule], explanations: Mapping[str, Explanation]
) -> None:
    for rule in rules:
        explanation = explanations.get(rule.id)
        if screen.json:
            screen.records([_record_of(rule) | (explanation._asdict() if explanation else {})])
            continue
        if rule is not rules[0]:
            screen.line("")
        screen.paragraph(f"{rule.id} ({rule.level}) {rule.text}")
        testing = (
            ("Testing it needs", f"{rule.needs}.")
            if rule.is_checkable
            else ("Not checked", rule.needs)
        )
        rows = [*zip(words.EXPLANATION_HEADINGS, explanation or (), strict=False), testing]
        for heading, text in rows:
            if screen.is_rich:
                _show_row(screen, f"  {heading:18}", "bold", text)
            else:
                screen.line(f"  {heading}: {text}")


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
        screen.result(f"{rule.id:12} {rule.level:6} {_meaning(rule)}", _record_of(rule))


def _record_of(rule: Rule) -> Fields:
    return {
        "rule": rule.id,
        "level": rule.level,
        "text": rule.text,
        "checkable": rule.is_checkable,
        "needs" if rule.is_checkable else "reason": rule.needs,
    }


def _meaning(rule: Rule) -> str:
    return rule.text if rule.is_checkable else f"{rule.text} Not checked: {rule.needs}"
