"""The shape that the game's wiki describes, which no client uses."""

from collections.abc import Iterator
from typing import Any

from netkit.conformance.forms import (
    TEXT,
    WHOLE,
    Form,
    ValueForm,
    mismatches,
    named,
    one_of,
    pattern,
)
from netkit.games.cinemania.check.rules import Fault
from netkit.games.cinemania.model import CINEMA, HQ, LOGISTICS, SCHOOL
from netkit.message import Fields


def is_wiki_shaped(state: Any) -> bool:
    def entries(name: str) -> list[Fields]:
        listed = state.get(name)
        return (
            [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
        )

    if not isinstance(state, dict) or any("hq" in player for player in entries("players")):
        return False
    marks = (
        ("extra" in cell for cell in entries("board")),
        ("color" in each for each in entries("players")),
    )
    return "films" in state or "movies" in state or any(map(any, marks))


def faults_of(state: Fields) -> Iterator[Fault]:
    if not one_of(1).fits(state.get("version")):
        yield Fault("CM-VERSION", "$.version", "1", named(state.get("version", "nothing")))
    films = (
        "movies" if "movies" in state and "films" not in state else "films"
    )  # the wiki uses both
    player, film, cell = (_index(state, name) for name in ("players", films, "board"))
    resources = dict.fromkeys(("money", "actors", "logistics"), WHOLE)
    colour = pattern("a colour as #RRGGBB", "#[0-9a-fA-F]{6}")
    form: Form = {
        "game": {"turn": WHOLE, "id": WHOLE},
        "players": [{"id": WHOLE, "name": TEXT, "color": colour, "position": cell, **resources}],
        films: [{"type": one_of(1, 2), "title": TEXT, "year": WHOLE}],
        "board": [{"type": one_of(*range(1, 7))}],
    }
    yield from _faults(state, form, "$")
    # The wiki gives no value for a cell that nobody owns, so the usual ones are let pass.
    owner = ValueForm(
        player.name, lambda value: value in (None, -1) or player.fits(value), is_optional=True
    )
    building: Form = {"owner": owner, "level": WHOLE}
    extras: dict[str, dict[int, Form]] = {
        films: {1: {"producer": player, **resources}},
        "board": {
            HQ: building,
            SCHOOL: building,
            LOGISTICS: building,
            CINEMA: {"owner": owner, "rooms": [film]},
        },
    }
    for name, by_type in extras.items():
        for index, entry in enumerate(state[name] if isinstance(state.get(name), list) else ()):
            kind = entry.get("type") if isinstance(entry, dict) else None
            if type(kind) is int and kind in by_type:
                yield from _faults(entry, {"extra": by_type[kind]}, f"$.{name}[{index}]")


def _index(state: Fields, name: str) -> ValueForm:
    size = len(state[name]) if isinstance(state.get(name), list) else 0
    return ValueForm(
        f"an index into the {size} of {name}",
        lambda value: type(value) is int and 0 <= value < size,
    )


def _faults(value: Any, form: Form, path: str) -> Iterator[Fault]:
    return (
        Fault("CM-WIKI", each.path, each.wanted, each.seen)
        for each in mismatches(value, form, path)
    )
