"""Ping results."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

from netkit.message import counted
from netkit.output.figures import milliseconds, percent
from netkit.output.screen import Screen
from netkit.tools.ping.tracker import ProbeResult, ProbeTracker, Summary

if TYPE_CHECKING:
    from rich.console import RenderableType

_REFRESH_INTERVAL = 0.25
_STYLES = {"reply": "", "lost": "red", "unsent": "red", "late": "yellow", "duplicate": "yellow"}


def show_ping(
    screen: Screen, trackers: Sequence[ProbeTracker], probes: Iterable[ProbeResult], *, quiet: bool
) -> None:
    if screen.is_rich and len(trackers) > 1:
        _show_table(screen, trackers, probes, quiet)
        return
    for probe in probes:
        if not quiet:
            _show_probe(screen, probe)
    for tracker in trackers:
        _show_summary(screen, tracker.summary())


def _show_probe(screen: Screen, probe: ProbeResult) -> None:
    what = {
        "reply": f"{milliseconds(probe.rtt_ms)} ms",
        "lost": probe.reason,
        "unsent": f"not sent: {probe.reason}",
        "late": f"late reply, after {milliseconds(probe.rtt_ms)} ms",
        "duplicate": f"duplicate reply, after {milliseconds(probe.rtt_ms)} ms",
    }[probe.outcome]
    text = f"{probe.target} seq {probe.seq}: {what}"
    if screen.json and probe.outcome in ("late", "duplicate"):
        screen.hint(text)  # the probe has had its one record
    else:
        screen.result(
            text, asdict(probe) | {"reason": probe.reason or None}, _STYLES[probe.outcome]
        )


def _show_summary(screen: Screen, summary: Summary) -> None:
    if screen.json:
        screen.records([asdict(summary)])
        return
    counts = [f"{summary.sent} sent", f"{summary.received} received"]
    if summary.loss_percent is not None:
        counts.append(f"{summary.loss_percent:g}% loss")
    screen.line(f"{summary.target}: {', '.join(counts + _anomalies(summary))}", "bold")
    if summary.received:
        figures = (f"{name} {figure}" for name, figure in _figures(summary).items())
        screen.line(f"{', '.join(figures)} ms")
    if summary.connect_ms is not None:
        screen.line(f"connecting took {milliseconds(summary.connect_ms)} ms, which is not counted")
    for remark in summary.remarks:
        screen.line(f"the server {remark}", "yellow")


def _show_table(
    screen: Screen, trackers: Sequence[ProbeTracker], probes: Iterable[ProbeResult], quiet: bool
) -> None:
    from rich.live import Live

    due = 0.0
    with Live(console=screen.console, auto_refresh=False) as live:
        for _ in probes:
            if not quiet and time.perf_counter() >= due:
                live.update(_table(trackers), refresh=True)
                due = time.perf_counter() + _REFRESH_INTERVAL
        live.update(_table(trackers), refresh=True)


def _table(trackers: Sequence[ProbeTracker]) -> "RenderableType":
    from rich.console import Group

    from netkit.output.tables import cell, new_table

    numbers = ("Sent", "Loss", "Min", "Med", "Mean", "p95", "Max", "Jitter")
    table = new_table("Target (times in ms)", *numbers, right=numbers)
    table.padding = (0, 1, 0, 0)
    notes = []
    for summary in (tracker.summary() for tracker in trackers):
        table.add_row(
            cell(summary.target, "cyan"),
            str(summary.sent),
            cell(percent(summary.loss_percent), "green" if summary.loss_percent == 0 else "red"),
            *_figures(summary).values(),
        )
        remarks = [*filter(None, [summary.reason]), *_anomalies(summary), *summary.remarks]
        if remarks:
            notes.append(cell(f"{summary.target}: {'; '.join(remarks)}", "yellow"))
    return Group(table, *notes)


def _anomalies(summary: Summary) -> list[str]:
    return [
        *([f"{summary.late} late"] if summary.late else []),
        *([counted(summary.duplicates, "duplicate")] if summary.duplicates else []),
        *([f"{summary.unsent} could not be sent"] if summary.unsent else []),
    ]


def _figures(summary: Summary) -> dict[str, str]:
    names = ("min", "median", "mean", "p95", "max", "jitter")
    return {name: milliseconds(getattr(summary, f"{name}_ms")) for name in names}
