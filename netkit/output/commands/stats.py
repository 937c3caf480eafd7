"""A capture's figures: as tables, or as one JSON record for each row."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from netkit.core.distribution import Distribution
from netkit.engine.analysis.volume import Volume
from netkit.message import Fields, counted
from netkit.output.escape import printable
from netkit.output.figures import milliseconds, percent, player_list
from netkit.output.screen import Screen
from netkit.tools.stats import Conversation, Stats
from netkit.tools.stats.findings import findings

_WIDTH = 80
_STEPS = 20
_SHOWN_CONVERSATIONS = 12
_SHOWN_ENTRIES = 40
_BARS = {True: " ▁▂▃▄▅▆▇█", False: " .:-=+*#@"}
_TIMING_TABLES = {
    "round_trips": (
        ("Round trips, ms", "Median", "p95", "Jitter", "Loss", "Resent", "Unacked", "Reord."),
        "median_ms p95_ms jitter_ms loss_percent resends unacknowledged reordered",
    ),
    "ticks": (
        ("Ticks, ms", "Count", "Meant", "Median", "Min", "Max", "Jitter"),
        "count meant_ms median_ms min_ms max_ms jitter_ms",
    ),
    "inputs": (
        ("Input frames", "Got", "Missing", "Late", "Twice", "Rollbacks", "Deepest"),
        "frames missing late duplicates rollbacks deepest_rollback",
    ),
}
"""For each kind of record: its table's headings, and the keys that fill the columns."""


class _WideRow(NamedTuple):
    """A row that takes the whole width of its table."""

    text: str


def show_stats(screen: Screen, stats: Stats, *, everything: bool) -> None:
    if screen.json:
        screen.records(_records(stats))
        return
    conversations = stats.conversations
    shown = conversations if everything else conversations[:_SHOWN_CONVERSATIONS]
    timed = [each for each in conversations if each.round_trips or each.inputs or each.ticks]
    timed = timed if everything else timed[: 2 * _SHOWN_CONVERSATIONS]
    count = sum(each.total.count for each in conversations)
    seconds = stats.listened or stats.duration
    span = f" in {seconds:.1f} s" if seconds >= 0.05 else ""
    screen.line(counted(count, "message") + span, "bold")
    _table(
        screen,
        ("Traffic", "Count", "Bytes", "Per s", "Largest", "Over time"),
        _traffic_rows(screen, stats, shown),
        text_last=True,
    )
    if len(shown) < len(conversations):
        others = counted(len(conversations) - len(shown), "smaller conversation")
        screen.line(f"and {others}; --all shows them", "dim")
    timings = [(_route(stats, each), dict(_timings(each))) for each in timed]
    for kind, (headings, keys) in _TIMING_TABLES.items():
        rows = (
            [route, *(_figure(key, records[kind][key]) for key in keys.split())]
            for route, records in timings
            if kind in records
        )
        _table(screen, headings, rows)
    _rooms(screen, stats, everything)
    _timeline(screen, stats, everything)
    screen.line("")
    screen.line("What stands out", "bold underline")
    for text in [finding.text for finding in findings(stats)] or ["Nothing."]:
        screen.paragraph(text)


def _rooms(screen: Screen, stats: Stats, everything: bool) -> None:
    rooms = list(stats.rooms.values())
    if rooms:
        screen.line("")
        screen.line("Rooms, as last seen", "bold underline")
    for room in rooms if everything else rooms[:_SHOWN_CONVERSATIONS]:
        screen.paragraph(f"{room.name} ({room.phase or 'closed'}): {player_list(room)}")
    if len(rooms) > _SHOWN_CONVERSATIONS and not everything:
        screen.line(f"and {len(rooms) - _SHOWN_CONVERSATIONS:,} more; --all shows them", "dim")


def _route(stats: Stats, conversation: Conversation) -> str:
    return " > ".join(map(stats.participants.label, (conversation.src, conversation.dst)))


def _traffic_rows(
    screen: Screen, stats: Stats, shown: Sequence[Conversation]
) -> Iterator[Sequence[str] | _WideRow]:
    bars = _BARS[screen.is_unicode]
    for each in shown:
        ends = f"{each.src} > {each.dst}" if each.src else "all the others"
        names = _route(stats, each) if each.src and _route(stats, each) != ends else ""
        yield _WideRow(f"{ends}  {'/'.join(each.protocols)}/{each.transport}  {names}".rstrip())
        for kind, volume in sorted(each.by_type.items(), key=lambda item: -item[1].count):
            counts = volume.over_time(stats.duration, _STEPS)
            line = "".join(
                bars[-(-count * (len(bars) - 1) // (max(counts) or 1))] for count in counts
            )
            rate = "-" if volume.per_second is None else f"{volume.per_second:,.1f}"
            yield (
                f"  {kind}",
                f"{volume.count:,}",
                f"{volume.bytes:,}",
                rate,
                f"{volume.largest:,}",
                line,
            )


def _timings(conversation: Conversation) -> Iterator[tuple[str, Fields]]:
    """Yield the kind and the figures of each record, for the tables and for JSON alike."""
    if trips := conversation.round_trips:
        names = ("requests", "resends", "unacknowledged", "reordered")
        figures: Fields = {name: trips.counts[name] for name in names}
        figures |= {"loss_percent": trips.loss_percent, "samples": len(trips.times_ms)}
        yield "round_trips", figures | Distribution.of(trips.times_ms)._asdict()
    if (ticks := conversation.ticks) and ticks.gaps_ms:
        gaps = Distribution.of(ticks.gaps_ms)._asdict()
        yield "ticks", {"count": ticks.count, "meant_ms": ticks.meant_ms, **gaps}
    if inputs := conversation.inputs:
        yield "inputs", {key: getattr(inputs, key) for key in _TIMING_TABLES["inputs"][1].split()}


def _figure(key: str, value: float | None) -> str:
    if key.endswith("_ms"):
        return milliseconds(value)
    return percent(value) if key.endswith("_percent") else f"{value:,}"


def _timeline(screen: Screen, stats: Stats, everything: bool) -> None:
    shown = stats.timeline if everything else stats.timeline[:_SHOWN_ENTRIES]
    if shown:
        screen.line("")
        screen.line("Timeline", "bold underline")
    for entry in shown:
        when = f"{entry.time:8.3f} s  frame {entry.frame or '-':<6}"
        screen.line(f"{when} {stats.participants.label(entry.who)} {entry.text}")
    if unshown := len(stats.timeline) - len(shown) + stats.entries_left_out:
        screen.line(f"and {unshown:,} more" + ("" if everything else "; --all shows them"), "dim")


def _table(
    screen: Screen,
    headings: Sequence[str],
    rows: Iterator[Sequence[str] | _WideRow],
    *,
    text_last: bool = False,
) -> None:
    """Show a table, which is the same on a terminal and in a pipe, but for the emphasis."""
    from rich.cells import cell_len

    body = [row if isinstance(row, _WideRow) else [printable(text) for text in row] for row in rows]
    if not body:
        return
    grid = [headings, *(row for row in body if not isinstance(row, _WideRow))]
    widths = [max(map(cell_len, column)) for column in zip(*grid, strict=True)]
    room = _WIDTH - sum(width + 2 for width in widths[1:])
    widths[0] = max(cell_len(row[0]) for row in grid if cell_len(row[0]) <= room or row is headings)

    def laid_out(cells: Sequence[str]) -> str:
        padded = [cells[0] + " " * (widths[0] - cell_len(cells[0]))]
        padded += (text.rjust(width) for text, width in zip(cells[1:], widths[1:], strict=True))
        return "  ".join([*padded[:-1], cells[-1]] if text_last else padded).rstrip()

    screen.line("")
    screen.line(laid_out(headings), "bold underline")
    for row in body:
        if isinstance(row, _WideRow):
            screen.line(row.text, "cyan")
        elif cell_len(row[0]) > widths[0]:  # a label too long to share its line
            screen.line(row[0])
            screen.line(laid_out(["", *row[1:]]))
        else:
            screen.line(laid_out(row))


def _records(stats: Stats) -> Iterator[Fields]:
    def figures(volume: Volume) -> Fields:
        counts = {"count": volume.count, "bytes": volume.bytes, "per_second": volume.per_second}
        return counts | {
            "largest": volume.largest,
            "over_time": volume.over_time(stats.duration, _STEPS),
        }

    for each in stats.conversations:
        sender = stats.participants.find(each.src)
        ends: Fields = {
            "src": each.src or None,
            "dst": each.dst or None,
            "name": sender and sender.name,
        }
        ends |= {"transport": each.transport, "protocol": "/".join(each.protocols)}
        yield {"record": "conversation", **ends, **figures(each.total)}
        for kind, volume in each.by_type.items():
            yield {"record": "type", **ends, "type": kind, **figures(volume)}
        for kind, timing in _timings(each):
            yield {"record": kind, **ends, **timing}
    for room in stats.rooms.values():
        players = [{"name": name, "score": score} for name, score in room.players]
        yield {"record": "room", "room": room.name, "phase": room.phase, "players": players}
    for time, frame, kind, who, text in stats.timeline:
        name = stats.participants.label(who)
        place = {"seconds": round(time, 6), "frame": frame, "src": who, "name": name}
        yield {"record": "timeline", "event": kind, **place, "text": f"{name} {text}"}
    for finding in findings(stats):
        yield {"record": "finding", "kind": finding.kind, "text": finding.text}
