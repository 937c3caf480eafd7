"""doctor's findings, on a terminal or in a pipe."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest

from netkit.core.node import Event
from netkit.output.screen import Screen
from netkit.tools.doctor.checklist import STEPS
from netkit.tools.doctor.destinations import DELIVERIES, PORT
from netkit.tools.doctor.finding import Finding
from netkit.tools.doctor.machine import Link
from netkit.wire.durations import duration_text

_STYLES = {"fail": "bold red", "warn": "bold yellow", "pass": "green", "unknown": "dim"}
_LABELS = {"arp": "ARP", "game_port": "port", "unicast": "one-to-one"}
_PROBED = (*DELIVERIES, "inbound_blocked", "loss", "mtu")
"""How the causes begin that the table of probes is the evidence for."""


def show_listening(screen: Screen, links: Sequence[Link], port: int, seconds: float) -> None:
    where = ", ".join(f"{link.address.ip} ({link.name})" for link in links)
    addresses = [str(link.address.ip) for link in links]
    length = f"{seconds / 60:g}m" if seconds >= 60 else duration_text(seconds)
    record = {"event": "listening", "addresses": addresses, "port": port, "seconds": seconds}
    screen.result(f"listening on {where} for {length}", record)
    option = "" if port == PORT else f" --port {port}"
    screen.hint(f"on the other machine, run: netkit doctor {addresses[0]}{option}")


def show_news(screen: Screen, news: Event | Finding) -> None:
    """Show what a listener has to tell: a caller, or something about a game on its machine."""
    if isinstance(news, Event):
        screen.event(news)
    elif screen.is_rich:
        _show_row(screen, news.verdict.upper(), news, with_fix=True)
    else:
        screen.result(_plain(news), {"event": "game", **news.record()})


def show_findings(screen: Screen, findings: Sequence[Finding]) -> None:
    causes = [each for each in findings if each.rank]
    if not screen.is_rich:
        for finding, following in zip_longest(findings, findings[1:]):
            is_shared = finding.is_possibility and following and following.fix == finding.fix
            screen.result(_plain(finding, with_fix=not is_shared), finding.record())
        if not causes:
            screen.hint(_conclusion(findings).lower())
        return
    rest = [each for each in findings if not each.rank]
    if any(each.check == "interface" for each in rest):
        _show_machine(screen, rest)
    else:
        _show_path(screen, rest, causes)
    screen.line("")
    if not causes:
        screen.line(f"{_conclusion(findings)}.", "green")
        return
    heading = "Possible causes" if causes[0].is_possibility else "Likely causes"
    has_failed = causes[0].verdict == "fail"
    screen.line(heading if has_failed else "Warnings", "bold underline")
    for cause, following in zip(causes, [*causes[1:], None], strict=True):
        word = "MAYBE" if cause.is_possibility else cause.verdict.upper()
        is_shared = following is not None and following.fix == cause.fix
        # Possibilities share the step that tells them apart, which follows them all.
        is_step = cause.is_possibility and cause.fix is not None and not cause.fix.commands
        _show_row(screen, f"{cause.rank}. {word}", cause, with_fix=not (is_shared or is_step))
        if is_step and not is_shared:
            screen.line("")
            screen.paragraph(str(cause.fix))


def show_changes(
    screen: Screen, before: Iterable[Finding], after: Iterable[Finding], elapsed: float
) -> None:
    """Show each step and delivery result whose verdict has changed."""

    def key(finding: Finding) -> tuple[object, ...]:
        return finding.check, finding.facts.get("direction"), finding.facts.get("target")

    known = {key(each): each.verdict for each in before if not each.rank}
    minutes, seconds = divmod(round(elapsed), 60)
    for result in (each for each in after if each.check in (*STEPS, *DELIVERIES)):
        if known.get(key(result)) != result.verdict:
            record = {"event": "change", "elapsed": round(elapsed, 1), **result.record()}
            text = f"{minutes}:{seconds:02} {_plain(result, with_fix=False)}"
            screen.result(text, record, _STYLES[result.verdict])


def _conclusion(findings: Sequence[Finding]) -> str:
    is_untried = any((each.check, each.verdict) == ("game_port", "unknown") for each in findings)
    return "No fault found, but the game's port was not tried" if is_untried else "No fault found"


def _show_machine(screen: Screen, findings: Sequence[Finding]) -> None:
    _show_interfaces(screen, [each for each in findings if each.check == "interface"])
    for each in findings:
        is_free_port = each.check == "port" and each.verdict == "pass" and not each.facts["holder"]
        if each.check != "interface" and not is_free_port:
            _show_row(screen, f"{each.verdict.upper():7}", each, with_fix=True)


def _show_path(screen: Screen, findings: Sequence[Finding], causes: Sequence[Finding]) -> None:
    target = None
    for step in (each for each in findings if each.check in STEPS):
        if step.facts.get("target", target) != target:
            target = step.facts["target"]
            screen.line("")
            screen.line(target, "bold")
        label = f"{step.verdict.upper():7} {_LABELS.get(step.check, step.check):9}"
        _show_row(screen, label, step, with_fix=False)
    # The doctors' own probes would only distract from a game whose fault is plain without them.
    results = [each for each in findings if each.check in DELIVERIES]
    has_no_game = target is None or any(each.check == "no_game" for each in causes)
    is_network_test = has_no_game and not any(each.verdict == "fail" for each in causes)
    if results and (is_network_test or any(each.check.startswith(_PROBED) for each in causes)):
        screen.line("")
        _show_deliveries(screen, results)
        for each in findings:
            if each.check not in (*STEPS, *DELIVERIES):
                _show_row(screen, f"{each.verdict.upper():7}", each, with_fix=True)


def _plain(finding: Finding, *, with_fix: bool = True) -> str:
    name = " ".join(filter(None, (finding.check, finding.facts.get("direction"))))
    gloss = " (one-to-one)" if finding.check == "unicast" else ""
    word = "maybe" if finding.is_possibility else finding.verdict
    text = f"{word} {name}: {finding.detail}{gloss}"
    if finding.rank:
        text = f"{finding.rank}. {text}"
    return f"{text}. {finding.fix}" if finding.fix and with_fix else text


def _show_interfaces(screen: Screen, interfaces: Sequence[Finding]) -> None:
    from netkit.output.tables import cell, new_table

    headings = ("Interface", "Kind", "Address", "Broadcast", "MTU")
    table = new_table(*headings, right=["MTU"], whole=["Address", "Broadcast"])
    for each in interfaces:
        table.add_row(*(cell(str(each.facts[name.lower()] or "-")) for name in headings))
    screen.console.print(table)
    screen.line("")


def _show_deliveries(screen: Screen, results: Sequence[Finding]) -> None:
    from rich.text import Text

    from netkit.output.tables import cell, new_table

    table = new_table("", "To the listener", "From the listener", whole=[""])
    for delivery in DELIVERIES:
        row = (
            Text.assemble(cell(each.verdict.upper(), _STYLES[each.verdict]), " ", cell(each.detail))
            for each in results
            if each.check == delivery
        )
        table.add_row(_LABELS.get(delivery, delivery), *row)
    screen.console.print(table)
    screen.line("")


def _show_row(screen: Screen, label: str, finding: Finding, *, with_fix: bool) -> None:
    from netkit.output.tables import cell, labelled

    fix = finding.fix if with_fix else None
    note = cell(fix.text if fix else "", "dim")
    screen.console.print(
        labelled(cell(label, _STYLES[finding.verdict]), cell(finding.detail), note)
    )
    for command in fix.commands if fix else ():  # never broken, so that it can be copied
        screen.line(f"{'':{len(label)}}   {command}", "bold")
