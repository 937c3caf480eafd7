"""doctor's findings, on a terminal or in a pipe."""

from collections.abc import Iterable, Sequence

from netkit.output.screen import Screen
from netkit.tools.doctor.destinations import DELIVERIES, PORT
from netkit.tools.doctor.finding import Finding
from netkit.tools.doctor.machine import Link
from netkit.wire.durations import duration_text

_STYLES = {"fail": "bold red", "warn": "bold yellow", "pass": "green", "unknown": "dim"}


def show_listening(screen: Screen, links: Sequence[Link], port: int, seconds: float) -> None:
    where = ", ".join(f"{link.address.ip} ({link.name})" for link in links)
    addresses = [str(link.address.ip) for link in links]
    length = f"{seconds / 60:g}m" if seconds >= 60 else duration_text(seconds)
    record = {"event": "listening", "addresses": addresses, "port": port, "seconds": seconds}
    screen.result(f"listening on {where} for {length}", record)
    option = "" if port == PORT else f" --port {port}"
    screen.hint(f"on the other machine, run: netkit doctor {addresses[0]}{option}")


def show_findings(screen: Screen, findings: Sequence[Finding], host: str = "") -> None:
    causes = [each for each in findings if each.rank]
    if not screen.is_rich:
        for finding in findings:
            screen.result(_plain(finding), finding.record())
        if not causes:
            screen.hint("no fault found")
        return
    interfaces = [each for each in findings if each.check == "interface"]
    results = [each for each in findings if each.check in DELIVERIES]
    if interfaces:
        _show_interfaces(screen, interfaces)
    if results:
        _show_deliveries(screen, results, host)
    for finding in findings:
        if finding not in (*interfaces, *results, *causes):
            has_own_fix = not host or finding.check == "coverage"
            _show_row(screen, f"{finding.verdict.upper():7}", finding, with_fix=has_own_fix)
    screen.line("")
    screen.line(*(("Likely causes", "bold underline") if causes else ("No fault found.", "green")))
    for cause in causes:
        _show_row(screen, f"{cause.rank}. {cause.verdict.upper()}", cause, with_fix=True)


def show_changes(
    screen: Screen, before: Iterable[Finding], after: Iterable[Finding], elapsed: float
) -> None:
    """Show each delivery result whose verdict has changed."""
    known = {(each.check, each.facts.get("direction")): each.verdict for each in before}
    minutes, seconds = divmod(round(elapsed), 60)
    for result in (each for each in after if each.check in DELIVERIES):
        if known.get((result.check, result.facts["direction"])) != result.verdict:
            record = {"event": "change", "elapsed": round(elapsed, 1), **result.record()}
            text = f"{minutes}:{seconds:02} {_plain(result, with_fix=False)}"
            screen.result(text, record, _STYLES[result.verdict])


def _plain(finding: Finding, *, with_fix: bool = True) -> str:
    name = " ".join(filter(None, (finding.check, finding.facts.get("direction"))))
    text = f"{finding.verdict} {name}: {finding.detail}"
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


def _show_deliveries(screen: Screen, results: Sequence[Finding], host: str) -> None:
    from rich.text import Text

    from netkit.output.tables import cell, new_table

    table = new_table("", f"Out, to {host}", f"In, from {host}", whole=[""])
    for delivery in DELIVERIES:
        row = (
            Text.assemble(cell(each.verdict.upper(), _STYLES[each.verdict]), " ", cell(each.detail))
            for each in results
            if each.check == delivery
        )
        table.add_row(delivery, *row)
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
