"""A new game's state, and the edits that a server makes to one."""

from collections.abc import Mapping
from random import Random
from typing import Any

from netkit.games.cinemania.codec import NOBODY, SEATS
from netkit.message import Fields

HQ, SCRIPT, CHANCE, CINEMA, SCHOOL, LOGISTICS = range(1, 7)
STREET = (CINEMA, CINEMA, CINEMA, SCHOOL, SCHOOL, LOGISTICS, LOGISTICS, SCRIPT, CHANCE)
"""The cells that follow each headquarters, in any order."""
STREET_LENGTH = len(STREET) + 1
CELLS = SEATS * STREET_LENGTH


def new_state(rng: Random) -> Fields:
    kinds = [kind for _ in range(SEATS) for kind in (HQ, *rng.sample(STREET, len(STREET)))]
    return {
        "version": 1,
        "game": {"player": NOBODY, "turn": 1, "id": NOBODY, "year": 0},
        "players": [_new_player(seat) for seat in range(SEATS)],
        "board": [_new_cell(kind) for kind in kinds],
    }


def can_be_edited(state: Any) -> bool:
    if not (isinstance(state, dict) and isinstance(players := state.get("players"), list)):
        return False
    return len(players) == SEATS and all(isinstance(p, dict) for p in (state.get("game"), *players))


def seat_members(state: Fields, members: Mapping[int, str], mover: int) -> None:
    for seat, player in enumerate(state["players"]):
        if seat in members or str(player.get("id")) != str(NOBODY):
            player["id"] = members.get(seat, NOBODY)
    state["game"]["player"] = members.get(mover, NOBODY)


def next_seat(members: Mapping[int, str], seat: int) -> int:
    return min(members, key=lambda each: (each - seat - 1) % SEATS)


def _new_player(seat: int) -> Fields:
    home = seat * STREET_LENGTH
    return {
        "id": NOBODY,
        "name": f"Player {seat + 1}",
        "hq": home,
        "position": home,
        "properties": [],
        "money": 20000,
        "actors": 10,
        "logistics": 20,
        **dict.fromkeys(("lastTurn", "lastProfit", "lastActors", "lastLogistics"), 0),
        "canBuyAuthorFilm": True,
        "scripts": [],
        "movies": [],
    }


def _new_cell(kind: int) -> Fields:
    if kind == CINEMA:
        return {"type": kind, "rooms": []}
    return {"type": kind} if kind in (SCRIPT, CHANCE) else {"type": kind, "level": int(kind == HQ)}
