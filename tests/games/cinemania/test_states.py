import json
from pathlib import Path
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from netkit.errors import UsageError
from netkit.games.cinemania.check.judge.document import judge_document
from netkit.games.cinemania.check.rules import CONSISTENCY_RULES, STRUCTURE_RULES
from netkit.games.cinemania.model import new_state
from tests.support.needs import CAPTURES, outside_files

STATE = (CAPTURES / "cinemania-state.json").read_text(encoding="utf-8")
WIKI = Path(__file__).with_name("wiki.json").read_text(encoding="utf-8")
GONE = object()


def with_value(text, path, value):
    """`path` is such as `players.0.hq`. A callable makes the new value from the old."""
    state = holder = json.loads(text)
    *steps, last = (int(step) if step.isdecimal() else step for step in path.split("."))
    for step in steps:
        holder = holder[step]
    if value is GONE:
        del holder[last]
    else:
        holder[last] = value(holder[last]) if callable(value) else value
    return json.dumps(state)


def faults(text):
    found = [each for each in judge_document("state", text) if each.verdict in ("fail", "warn")]
    return [
        (each.verdict, each.rule.removeprefix("CM-"), each.detail.partition(":")[0])
        for each in found
    ]


# Under the names of the changes that were tried on the real client, where it has them.
CHANGES = {
    "version 2": ("version", 2, "fail", "VERSION", "$.version"),
    "version missing": ("version", GONE, "fail", "VERSION", "$.version"),
    "unknown key": ("game.mood", 1, "warn", "UNKNOWN", "$.game.mood"),
    "game.year missing": ("game.year", GONE, "fail", "KEY", "$.game.year"),
    "game.player unknown": ("game.player", "x", "fail", "SEAT", "$.game.player"),
    "position 40": ("players.0.position", 40, "fail", "INDEX", "$.players[0].position"),
    "position -1": ("players.0.position", -1, "fail", "INDEX", "$.players[0].position"),
    'position "4"': ("players.0.position", "4", "warn", "TYPE", "$.players[0].position"),
    "money 1.5": ("players.0.money", 1.5, "fail", "NUMBER", "$.players[0].money"),
    "money negative": ("players.0.money", -5),
    "money null": ("players.0.money", None, "fail", "KEY", "$.players[0].money"),
    "hq on a cinema": ("players.0.hq", 1, "fail", "INDEX", "$.players[0].hq"),
    "property 40": ("players.2.properties", [40], "fail", "INDEX", "$.players[2].properties[0]"),
    "property on chance cell": (
        "players.2.properties",
        [3],
        "fail",
        "INDEX",
        "$.players[2].properties[0]",
    ),
    "property on HQ": ("players.2.properties", [10], "fail", "OWNER", "$.players[2].properties[0]"),
    "property held twice": (
        "players.2.properties",
        [4],
        "fail",
        "OWNER",
        "$.players[2].properties[0]",
    ),
    "5 players": ("players", lambda old: [*old, old[3]], "fail", "SIZE", "$.players"),
    "2 players": ("players", lambda old: old[:2], "fail", "SIZE", "$.players"),
    "41 cells": ("board", lambda old: [*old, {"type": 3}], "fail", "SIZE", "$.board"),
    "cell type 7": ("board.3.type", 7, "fail", "CELL", "$.board[3].type"),
    "level 4": ("board.4.level", 4, "fail", "CELL", "$.board[4].level"),
    "level -1": ("board.4.level", -1, "fail", "CELL", "$.board[4].level"),
    "4 rooms": ("board.8.rooms", lambda old: old * 4, "fail", "CELL", "$.board[8].rooms"),
    "rooms as ints": ("board.8.rooms", [0, 1]),
    "script without summary": (
        "players.1.scripts.0.summary",
        GONE,
        "fail",
        "KEY",
        "$.players[1].scripts[0].summary",
    ),
    "a quoted game id": ("game.id", "7"),
    "an empty seat as a number": ("players.3.id", -1),
    "money past 32 bits": ("players.0.money", 2**31, "fail", "NUMBER", "$.players[0].money"),
    "a shared id": ("players.2.id", "0f1e2d3c4b5a6978", "fail", "SEAT", "$.players[2].id"),
    "two scripts in a street": ("board.3.type", 2, "warn", "BOARD", "$.board[0"),
    "the wrong year": ("game.year", 3, "warn", "CALENDAR", "$.game.year"),
    "a payout to come": ("players.0.lastTurn", 9, "warn", "CALENDAR", "$.players[0].lastTurn"),
    "a steep rate": (
        "players.0.movies.0.decreasingrate",
        0.5,
        "warn",
        "MOVIE",
        "$.players[0].movies[0].decreasingrate",
    ),
    "a shared movie id": ("players.1.movies.0.id", 2, "warn", "MOVIE", "$.players[1].movies[0].id"),
    "an owned school unbuilt": ("board.14.level", 0, "warn", "BUILDING", "$.board[14].level"),
    "an unowned school built": ("board.2.level", 1, "warn", "BUILDING", "$.board[2].level"),
    "an unowned cinema with rooms": ("board.1.rooms", [{}], "warn", "BUILDING", "$.board[1].rooms"),
    "a bankrupt's old property": (
        "players.2",
        lambda old: old | {"money": -1, "properties": [4, 2]},
    ),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_gives_its_fault_first_with_its_path(change):
    path, value, *fault = change
    assert faults(with_value(STATE, path, value))[:1] == [tuple(fault)] * bool(fault)


@pytest.mark.parametrize("path", outside_files("protocols/cinemania/client_tolerance.json"))
def test_whatever_makes_the_real_client_throw_fails(path):
    for result in json.loads(path.read_text()):
        assert result["change"] in CHANGES
        assert result["real_client"] == "loads" or CHANGES[result["change"]][2] == "fail"


def test_every_rule_has_a_test_in_which_it_fails():
    tested = {f"CM-{change[3]}" for change in CHANGES.values() if change[2:]}
    assert tested == {rule.id for rule in (*STRUCTURE_RULES, *CONSISTENCY_RULES)}


@pytest.mark.parametrize("path", outside_files("protocols/cinemania/[rw]*_*.json"))
def test_the_reference_states_are_clean(path):
    assert faults(path.read_text(encoding="utf-8")) == []


def test_a_new_state_is_clean():
    assert faults(json.dumps(new_state(Random(0)))) == []


@pytest.mark.parametrize(
    ("path", "value", "place"),
    [
        ("players.0.color", "red", "$.players[0].color"),
        ("players.1.position", 8, "$.players[1].position"),
        ("films.0.extra", GONE, "$.films[0].extra"),
        ("films.0.extra.producer", 2, "$.films[0].extra.producer"),
        ("films.1.type", 3, "$.films[1].type"),
        ("board.2.extra.rooms.1", 2, "$.board[2].extra.rooms[1]"),
        ("board.0.extra.owner", 5, "$.board[0].extra.owner"),
    ],
)
def test_the_wikis_shape_has_its_own_rules(path, value, place):
    assert faults(with_value(WIKI, path, value)) == [("fail", "WIKI", place)]


def test_a_state_may_be_typed_as_in_the_wiki():
    typed = WIKI.replace('"turn": 6,', '"turn": 6, // tour actuel').replace(
        '"level": 0', '"level": 0,'
    )
    assert judge_document("state", typed) == judge_document("state", WIKI)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('{\n"a": }', "line 2"),
        ('{"a": 1, "a": 2}', "given twice"),
        ("[" * 5000 + "]" * 5000, "nested"),
    ],
)
def test_what_is_not_json_is_named(text, reason):
    with pytest.raises(UsageError, match=reason):
        judge_document("state", text)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    st.lists,
    max_leaves=3,
)


@given(st.sampled_from([change[0] for change in CHANGES.values()] + ["game", "board.0"]), JSON)
def test_any_value_anywhere_gets_verdicts(path, value):
    assert len(judge_document("state", with_value(STATE, path, value))) >= 16
