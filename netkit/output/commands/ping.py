"""Ping results."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

from netkit.message import counted
from netkit.output.figures import milliseconds, percent
from netkit.output.screen import Screen
from netkit.tools.ping.tracker import NO_ANSWER, ProbeResult, ProbeTracker, Summary

if TYPE_CHECKING:
    from rich.console import RenderableType

_REFRESH_INTERVAL = 0.25
_SEQ_WIDTH = len("9999:")
_FIGURE_WIDTH = len("0.000")
_STYLES = {"reply": "", "lost": "red", "unsent": "red", "late": "yellow", "duplicate": "yellow"}


def show_ping(
    screen: Screen, trackers: Sequence[ProbeTracker], probes: Iterable[ProbeResult], *, quiet: bool
) -> set[tuple[str, str]]:
    """Show the results, and return each target and error that was shown as text."""
    if screen.is_rich and len(trackers) > 1:
        _show_table(screen, trackers, probes, quiet)
        return {(each.target, each.reason) for each in trackers if each.reason}
    shown: dict[str, str] = {}  # each target's latest error
    for probe in probes:
        if not quiet:
            _show_probe(screen, probe, is_repeated=shown.get(probe.target) == probe.reason)
            if probe.reason not in ("", NO_ANSWER):
                shown[probe.target] = probe.reason
    for tracker in trackers:
        _show_summary(screen, tracker.summary())
    return set() if screen.json else set(shown.items())


def _show_probe(screen: Screen, probe: ProbeResult, *, is_repeated: bool) -> None:
    reason = "the same error" if is_repeated else probe.reason
    seq, rtt = f"{probe.seq}:", milliseconds(probe.rtt_ms)
    what = {
        "reply": f"{rtt} ms",
        "lost": reason,
        "unsent": f"not sent: {reason}",
        "late": f"late reply, after {rtt} ms",
        "duplicate": f"duplicate reply, after {rtt} ms",
    }[probe.outcome]
    text = f"{probe.target} seq {seq.rjust(_SEQ_WIDTH) if screen.is_rich else seq} {what}"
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
    screen.paragraph(f"{summary.target}: {', '.join(counts + _anomalies(summary))}", "bold")
    if summary.received:
        figures = (f"{name} {figure}" for name, figure in _figures(summary).items())
        screen.paragraph(f"{', '.join(figures)} ms")
    if summary.connect_ms is not None:
        screen.paragraph(
            f"connecting took {milliseconds(summary.connect_ms)} ms, which is not counted"
        )
    for remark in summary.remarks:
        screen.paragraph(f"the server {remark}", "yellow")


def _show_table(
    screen: Screen, trackers: Sequence[ProbeTracker], probes: Iterable[ProbeResult], quiet: bool
) -> None:
    from netkit.output.live import LiveDisplay

    due = 0.0
    with LiveDisplay(screen.console) as display:
        for _ in probes:
            if not quiet and time.perf_counter() >= due:
                display.draw(_table(trackers))
                due = time.perf_counter() + _REFRESH_INTERVAL
        display.draw(_table(trackers))


def _table(trackers: Sequence[ProbeTracker]) -> "RenderableType":
    from rich.console import Group

    from netkit.output.tables import cell, new_table

    numbers = ("Sent", "Loss", "Min", "Med", "Mean", "p95", "Max", "Jitter")
    table = new_table("Target (times in ms)", *numbers, right=numbers)
    table.padding = (0, 1, 0, 0)
    for column in table.columns[3:]:  # so that they stay put when the first reply comes
        column.min_width = _FIGURE_WIDTH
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
