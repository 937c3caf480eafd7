"""Judging one state: in the client's shape, or in the wiki's, which no client uses."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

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
from netkit.conformance.rules import Outcome, Verdict
from netkit.errors import UsageError
from netkit.games.cinemania.check.judge import consistency
from netkit.games.cinemania.check.judge.structure import StateReader
from netkit.games.cinemania.check.rules import (
    CONSISTENCY_RULES,
    STATE_RULES,
    STRUCTURE_RULES,
    Fault,
)
from netkit.games.cinemania.model import CINEMA, HQ, LOGISTICS, SCHOOL
from netkit.message import Fields
from netkit.wire.text import sanitised, without_repeats

_MAX_PER_RULE = 50
# The wiki's examples have both. Each pattern steps over strings, in which they mean nothing.
_STRING = r'("(?:[^"\\\n]|\\.)*"?)'
_COMMENT = re.compile(rf"{_STRING}|//.*|/\*[\s\S]*?(?:\*/|\Z)")
_TRAILING_COMMA = re.compile(rf"{_STRING}|,(?=\s*[\]}}])")


class Review(NamedTuple):
    faults: list[Fault]
    rules_applied: Sequence[str]
    state: Fields | None = None
    """The state as the client would hold it, if the client could load it."""


def review(state: Any, *, may_be_wiki: bool) -> Review:
    if may_be_wiki and _is_wiki_shaped(state):
        return Review(list(_wiki_faults(state)), ("CM-VERSION", "CM-WIKI"))
    reader = StateReader()
    loaded = reader.read(state)
    if any(fault.rule == "CM-KEY" for fault in reader.faults):
        return Review(reader.faults, ("CM-KEY", "CM-VERSION"))
    rules = [rule.id for rule in (*STRUCTURE_RULES, *CONSISTENCY_RULES)]
    return Review([*reader.faults, *consistency.faults_of(loaded)], rules, loaded)


def judge_document(name: str, text: str) -> list[Verdict]:
    """A verdict for each fault, and one for each rule that has none."""
    # Blanking them keeps the lines and columns of an error true.
    strict = _COMMENT.sub(_blanked, text)
    strict = _TRAILING_COMMA.sub(_blanked, strict)
    try:
        state = sanitised(json.loads(strict, object_pairs_hook=without_repeats))
    except (ValueError, RecursionError) as error:
        reason = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise UsageError(f"{name} is not JSON: {reason}") from None
    found, verdicts = review(state, may_be_wiki=True), []
    for rule in STATE_RULES:
        faults = [fault for fault in found.faults if fault.rule == rule.id]
        outcome: Outcome = "fail" if rule.level == "MUST" else "warn"
        details = [f"{each.path}: expected {each.expected}; saw {each.seen}." for each in faults]
        if len(details) > _MAX_PER_RULE:
            details[_MAX_PER_RULE:] = [f"And {len(details) - _MAX_PER_RULE:,} more."]
        if not faults:
            outcome = "pass" if rule.id in found.rules_applied else "skip"
            details = [f"It needs {rule.needs}." if outcome == "skip" else ""]
        verdicts += [
            Verdict(rule.id, rule.level, outcome, name, rule.text, each) for each in details
        ]
    return verdicts


def _blanked(match: re.Match[str]) -> str:
    return match[1] or re.sub(".", " ", match[0])


def _is_wiki_shaped(state: Any) -> bool:
    def any_has(name: str, key: str) -> bool:
        return any(isinstance(each, dict) and key in each for each in _list_in(state, name))

    if not isinstance(state, dict) or any_has("players", "hq"):
        return False
    has_films = "films" in state or "movies" in state
    return has_films or any_has("board", "extra") or any_has("players", "color")


def _list_in(state: Fields, name: str) -> list[Any]:
    return listed if isinstance(listed := state.get(name), list) else []


def _wiki_faults(state: Fields) -> Iterator[Fault]:
    if not one_of(1).fits(state.get("version")):
        yield Fault("CM-VERSION", "$.version", "1", named(state.get("version", "nothing")))
    # The wiki uses both.
    films = "movies" if "movies" in state and "films" not in state else "films"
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
        for index, entry in enumerate(_list_in(state, name)):
            kind = entry.get("type") if isinstance(entry, dict) else None
            if type(kind) is int and kind in by_type:
                yield from _faults(entry, {"extra": by_type[kind]}, f"$.{name}[{index}]")


def _index(state: Fields, name: str) -> ValueForm:
    size = len(_list_in(state, name))
    return ValueForm(
        f"an index into the {size} of {name}",
        lambda value: type(value) is int and 0 <= value < size,
    )


def _faults(value: Any, form: Form, path: str) -> Iterator[Fault]:
    return (
        Fault("CM-WIKI", each.path, each.wanted, each.seen)
        for each in mismatches(value, form, path)
    )
