"""Discovered games."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from netkit.engine.server_table import Change, Found, ServerTable
from netkit.message import Fields, counted
from netkit.output.screen import Screen

if TYPE_CHECKING:
    from rich.console import RenderableType


def show_games(screen: Screen, sightings: Sequence[Found]) -> None:
    if screen.is_rich:
        screen.console.print(_table(sightings))
        return
    for sighting in sightings:
        screen.result(_line(sighting), _record(sighting))


def watch_games(
    screen: Screen, directory: ServerTable, batches: Iterable[list[Change]], status: str
) -> None:
    if not screen.is_rich:
        for changes in batches:
            for kind, sighting in changes:
                screen.result(f"{kind} {_line(sighting)}", {"event": kind, **_record(sighting)})
        return

    from rich.console import Group
    from rich.live import Live

    from netkit.output.tables import cell

    def picture() -> "RenderableType":
        return Group(_table(directory.sightings), cell(status, "dim"))

    with Live(picture(), console=screen.console, auto_refresh=False) as live:
        for changes in batches:
            if changes:
                live.update(picture(), refresh=True)


def _record(sighting: Found) -> Fields:
    game = sighting.game
    return {
        "protocol": game.protocol,
        "target": sighting.target,
        "name": game.name,
        "players": game.player_count,
        "interface": next(iter(sighting.interfaces), None),
        "interfaces": sighting.interfaces,
        "player_names": game.players,
        "joinable": game.joinable,
        **game.details,
        "notes": sighting.notes,
    }


def _line(sighting: Found) -> str:
    game = sighting.game
    facts = [
        "" if game.player_count is None else counted(game.player_count, "player"),
        game.setup,
        {True: "joinable", False: "not joinable", None: ""}[game.joinable],
        f"on {'+'.join(sighting.interfaces)}" if sighting.interfaces else "",
    ]
    notes = "".join(f" ! {note}" for note in sighting.notes)
    return f'{sighting.target} "{game.name}" {", ".join(filter(None, facts))}'.rstrip() + notes


def _table(sightings: Sequence[Found]) -> "RenderableType":
    from rich.console import Group

    from netkit.output.tables import cell, new_table

    table = new_table(
        "Target", "Game", "Players", "Field", "Open", "On", whole=["Target", "Field", "Open"]
    )
    notes = []
    for sighting in sightings:
        game = sighting.game
        count = "" if game.player_count is None else str(game.player_count)
        table.add_row(
            cell(sighting.target, "cyan"),
            cell(game.name, "bold"),
            cell(f"{count}: {', '.join(game.players)}" if game.players else count),
            cell(game.setup),
            {True: cell("yes", "green"), False: cell("no", "red"), None: cell("")}[game.joinable],
            cell(" ".join(sighting.interfaces)),
        )
        notes += [cell(f"{sighting.target}: {note}", "yellow") for note in sighting.notes]
    return Group(table, *notes)
