"""Discovered games."""

import time
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING

from netkit.engine.server_table import Change, Found, ServerTable
from netkit.message import Fields
from netkit.output.screen import Screen

if TYPE_CHECKING:
    from rich.console import RenderableType

_EXPIRED_SHOWN = 5


def show_games(screen: Screen, servers: Sequence[Found]) -> None:
    if screen.is_rich:
        screen.console.print(_table(servers))
        return
    for found in servers:
        screen.result(_line(found), _record(found))


def watch_games(
    screen: Screen, table: ServerTable, batches: Iterable[list[Change]], status: str
) -> None:
    if screen.is_rich:
        _watch_table(screen, table, batches, status)
        return
    for changes in batches:
        for kind, found in changes:
            screen.result(f"{kind} {_line(found)}", {"event": kind, **_record(found)})


def _watch_table(
    screen: Screen, table: ServerTable, batches: Iterable[list[Change]], status: str
) -> None:
    from rich.console import Group

    from netkit.net.poller import wait_for
    from netkit.net.system.job_control import has_keyboard, open_keyboard
    from netkit.output.live import LiveDisplay
    from netkit.output.tables import cell

    expired: dict[str, str] = {}  # when each game went, oldest first

    def picture() -> "RenderableType":
        gone = (cell(f"{game} expired at {when}", "yellow") for game, when in expired.items())
        keys = "q leaves" if keyboard else "Ctrl-C stops"
        return Group(_table(table.servers), *gone, cell(f"{status}; {keys}", "dim"))

    with (
        open_keyboard() if has_keyboard() else nullcontext() as keyboard,
        LiveDisplay(screen.console) as display,
    ):
        display.draw(picture())
        for changes in batches:
            for kind, found in changes:
                expired.pop(game := f'{found.target} "{found.game.name}"', None)
                if kind == "expired":
                    expired[game] = time.strftime("%H:%M:%S")
            for game in list(expired)[:-_EXPIRED_SHOWN]:
                del expired[game]
            if changes or display.is_stale:
                display.draw(picture())
            if keyboard and wait_for([keyboard], [], 0) and "quit" in keyboard.read():
                return


def _record(found: Found) -> Fields:
    game = found.game
    return {
        "protocol": game.protocol,
        "target": found.target,
        "name": game.name,
        "players": game.player_count,
        "interface": next(iter(found.interfaces), None),
        "interfaces": found.interfaces,
        "player_names": game.players,
        "joinable": game.joinable,
        **game.details,
        "notes": found.notes,
    }


def _line(found: Found) -> str:
    game = found.game
    facts = [
        *game.facts,
        {True: "joinable", False: "not joinable", None: ""}[game.joinable],
        f"on {'+'.join(found.interfaces)}" if found.interfaces else "",
    ]
    notes = "".join(f" ! {note}" for note in found.notes)
    return f'{found.target} "{game.name}" {", ".join(filter(None, facts))}'.rstrip() + notes


def _table(servers: Sequence[Found]) -> "RenderableType":
    from rich.console import Group

    from netkit.output.tables import cell, labelled, new_table

    table = new_table("Target", "Game", "Players", "Setup", "Open", "On", whole=["Target", "Open"])
    notes = []
    for found in servers:
        game = found.game
        count = "" if game.player_count is None else str(game.player_count)
        table.add_row(
            cell(found.target, "cyan"),
            cell(game.name, "bold"),
            cell(f"{count}: {', '.join(game.players)}" if game.players else count),
            cell(game.setup),
            {True: cell("yes", "green"), False: cell("no", "red"), None: cell("")}[game.joinable],
            cell(" ".join(found.interfaces)),
        )
        label = cell(f"{found.target}:", "yellow")
        notes += [labelled(label, cell(note, "yellow"), cell("")) for note in found.notes]
    return Group(table, *notes)
