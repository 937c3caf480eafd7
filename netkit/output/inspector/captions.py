"""The words around the panes: the header, the titles and the keys."""

from pathlib import PurePath
from textwrap import wrap

from rich.text import Text

from netkit.message import counted
from netkit.output.inspector.dashboard import fit
from netkit.output.tables import cell
from netkit.tools.watch.inspection import Inspection
from netkit.tools.watch.playback import PlaybackMode

KEYS = (
    ("Tab", "switch between the dashboard and the messages"),
    ("Up Down PgUp PgDn", "select a message, or a field; the mouse does too"),
    ("Home End", "the first message; the latest, and stay with it"),
    ("Left Right", "seek a second, or with Shift a minute; among fields, fold"),
    ("Enter", "go on to the fields, then the bytes"),
    ("Esc", "go back to the list; there, drop the filter"),
    ("/", 'filter, as --where does: type == "steer" and length > 9'),
    ("f", "filter by the selected field's value, or the message's type"),
    ("a", "show or hide keep-alives and acks"),
    ("c", "follow the selected message's conversation, or stop"),
    ("p P", "the next, or the previous, problem or broken rule"),
    ("g", "go to a frame by its number"),
    ("s", "save the filtered frames"),
    ("z", "give the focused pane the whole screen, or stop"),
    ("space", "pause, or go on"),
    ("n", "step one message"),
    ("+ -", "play a capture faster or slower"),
    ("Ctrl-Z", "suspend"),
    ("q", "quit"),
)
LEGENDS = {
    "dashboard": "q quit  ? keys  Tab messages  space pause  n step  + - speed  Left Right seek",
    "live": "q quit  ? keys  Tab messages  space pause  Left Right seek  / filter",
    "list": "q quit  ? keys  Tab dashboard  Enter fields  / filter  p problem  space pause",
    "fields": "q quit  ? keys  Esc list  Enter bytes  Left Right fold  f filter by it  z zoom",
    "bytes": "q quit  ? keys  Esc list  Up Down scroll  z zoom",
    "help": "q quit  any other key goes back",
}


def help_lines(inspection: Inspection, width: int) -> list[Text]:
    """The keys, and then what a capture held besides its messages."""
    lines = [Text.assemble((f" {keys:19}", "bold"), meaning) for keys, meaning in KEYS]
    for remark in () if inspection.is_reading else inspection.source.remarks():
        lines += [cell(f" {line}", "yellow") for line in wrap(remark, max(width - 2, 1))]
    return lines


def header(inspection: Inspection, now: float, width: int) -> Text:
    history, position = inspection.history, inspection.playback.position
    total = counted(history.end, "message")
    facts = [
        f"{max(now - (history.origin or now), 0):.1f} s",
        _status(inspection),
        total if position + 1 == history.end else f"{position + 1:,} of {total}",
        f"{inspection.source.dropped:,} dropped" if inspection.source.dropped else "",
        f"{history.start:,} forgotten" if history.start else "",
        counted(history.problem_count, "problem") if history.problem_count else "",
        _broken_rules(inspection),
    ]
    right = "  ".join(filter(None, facts)) + " "
    title, room = inspection.source.title, max(width - len(right) - 3, 0)
    title = title if len(title) <= room else PurePath(title).name[:room]
    line = Text.assemble(fit(cell(f" {title}", "bold"), max(width - len(right), 0)), cell(right))
    line.style = "reverse"
    return line


def list_title(inspection: Inspection) -> str:
    matches, criteria = inspection.matches, inspection.criteria
    parts = [f"{matches.shown:,} shown"]
    parts += [f"{matches.hidden:,} keep-alives and acks hidden"] if matches.hidden else []
    parts += [" <> ".join(sorted(criteria.conversation))] if criteria.conversation else []
    if criteria.where:
        parts.insert(1, f"where {criteria.where}")
    return ", ".join(parts)


def activity(inspection: Inspection) -> str:
    """What is going on in the background."""
    shares = dict(inspection.progress)
    if inspection.matches.share_examined < 0.99 and len(inspection.history.pages) > 100:
        shares["filtering"] = inspection.matches.share_examined
    if inspection.is_reading and (share := inspection.source.share_read()) is not None:
        shares["reading"] = share
    return "  ".join(f"{name} {share:.0%}" for name, share in shares.items())


def _status(inspection: Inspection) -> str:
    source, playback = inspection.source, inspection.playback
    if not inspection.is_reading and playback.position + 1 == inspection.history.end:
        return "the end" if source.failure is None else "cut short here"
    if playback.mode is PlaybackMode.PAUSED:
        return "paused" if playback.speed == 1 else f"paused, {playback.speed:g}x"
    if playback.mode is PlaybackMode.PLAYING:
        return f"{playback.speed:g}x"
    return source.status if source.is_live else "latest"


def _broken_rules(inspection: Inspection) -> str:
    rules = {each.rule for broken in inspection.broken_rules.values() for each in broken}
    return counted(len(rules), "broken rule") if rules else ""
