"""Whether a well-formed state is one that the game could have reached."""

from collections.abc import Iterator

from netkit.games.cinemania.check.rules import Fault
from netkit.games.cinemania.codec import NOBODY, SEATS
from netkit.games.cinemania.model import (
    CELLS,
    CHANCE,
    CINEMA,
    HQ,
    LOGISTICS,
    SCHOOL,
    SCRIPT,
    STREET,
    STREET_LENGTH,
)
from netkit.message import Fields

_HIGHEST_LEVEL = _MOST_ROOMS = 3


def faults_of(state: Fields) -> Iterator[Fault]:
    for name, size in (("players", SEATS), ("board", CELLS)):
        if len(state[name]) != size:
            yield Fault("CM-SIZE", f"$.{name}", f"{size} entries", len(state[name]))
    for check in (_cells, _places, _seats, _calendar, _movies, _buildings):
        yield from check(state)


def changes(before: Fields, after: Fields) -> Iterator[Fault]:
    for name, key in (("board", "type"), ("players", "hq")):
        for index, (old, new) in enumerate(zip(before[name], after[name], strict=False)):
            if old[key] != new[key]:
                yield Fault(
                    "CM-HISTORY", f"$.{name}[{index}].{key}", f"{old[key]}, as before", new[key]
                )
    if after["game"]["turn"] < (turn := before["game"]["turn"]):
        yield Fault("CM-HISTORY", "$.game.turn", f"at least {turn}", after["game"]["turn"])


def _cells(state: Fields) -> Iterator[Fault]:
    board = state["board"]
    for index, cell in enumerate(board):
        if not HQ <= cell["type"] <= LOGISTICS:
            yield Fault("CM-CELL", f"$.board[{index}].type", "1 to 6", cell["type"])
        if not 0 <= cell.get("level", 0) <= _HIGHEST_LEVEL:
            yield Fault("CM-CELL", f"$.board[{index}].level", "0 to 3", cell["level"])
        if len(cell.get("rooms", ())) > _MOST_ROOMS:
            yield Fault("CM-CELL", f"$.board[{index}].rooms", "at most 3", len(cell["rooms"]))
    for start in range(0, CELLS if len(board) == CELLS else 0, STREET_LENGTH):
        first, *rest = kinds = [cell["type"] for cell in board[start : start + STREET_LENGTH]]
        if (first, sorted(rest)) != (HQ, sorted(STREET)) and set(kinds) <= set(range(1, 7)):
            expected = f"type 1, then {sorted(STREET)} in any order"
            yield Fault("CM-BOARD", f"$.board[{start}:{start + STREET_LENGTH}]", expected, kinds)


def _places(state: Fields) -> Iterator[Fault]:
    kinds = {index: cell["type"] for index, cell in enumerate(state["board"])}
    owners: dict[int, int] = {}
    for seat, player in enumerate(state["players"]):
        path, home = f"$.players[{seat}]", player["hq"]
        if player["position"] not in kinds:
            yield Fault("CM-INDEX", f"{path}.position", "a cell of the board", player["position"])
        if kinds.get(home) != HQ:
            yield Fault("CM-INDEX", f"{path}.hq", "a cell of type 1", _cell(home, kinds))
        elif home != seat * STREET_LENGTH and seat < SEATS:
            yield Fault("CM-BOARD", f"{path}.hq", str(seat * STREET_LENGTH), home)
        for number, index in enumerate(player["properties"]):
            place = f"{path}.properties[{number}]"
            if kinds.get(index, SCRIPT) in (SCRIPT, CHANCE):
                yield Fault("CM-INDEX", place, "a cell that can be owned", _cell(index, kinds))
            elif kinds[index] == HQ:
                yield Fault("CM-OWNER", place, "no headquarters", _cell(index, kinds))
            elif index in owners and not _is_bankrupt(player):
                seen = f"{index}, which seat {owners[index]} has"
                yield Fault("CM-OWNER", place, "a cell with no other owner", seen)
            if not _is_bankrupt(player):
                owners.setdefault(index, seat)


def _seats(state: Fields) -> Iterator[Fault]:
    players, mover = state["players"], state["game"]["player"]
    if mover != str(NOBODY) and all(player["id"] != mover for player in players):
        yield Fault("CM-SEAT", "$.game.player", "-1 or a player's id", mover)
    for key in ("id", "hq"):
        holders: dict[object, int] = {}
        for seat, player in enumerate(players):
            if holders.setdefault(player[key], seat) != seat and player[key] != str(NOBODY):
                seen = f"{player[key]}, as seat {holders[player[key]]} has"
                yield Fault("CM-SEAT", f"$.players[{seat}].{key}", f"its own {key}", seen)


def _calendar(state: Fields) -> Iterator[Fault]:
    turn, year = state["game"]["turn"], state["game"]["year"]
    if year != turn - 1:
        yield Fault("CM-CALENDAR", "$.game.year", str(turn - 1), year)
    for seat, player in enumerate(state["players"]):
        moments = {"lastTurn": player["lastTurn"]}
        moments |= {
            f"movies[{i}].beginingturn": m["beginingturn"] for i, m in enumerate(player["movies"])
        }
        for name, moment in moments.items():
            if moment > turn:
                yield Fault("CM-CALENDAR", f"$.players[{seat}].{name}", f"at most {turn}", moment)


def _movies(state: Fields) -> Iterator[Fault]:
    ids: set[int] = set()
    for seat, player in enumerate(state["players"]):
        for number, movie in enumerate(player["movies"]):
            path, rate = f"$.players[{seat}].movies[{number}]", movie["decreasingrate"]
            if not 0.91 <= round(rate, 6) <= 0.95:
                yield Fault("CM-MOVIE", f"{path}.decreasingrate", "0.91 to 0.95", str(rate))
            if movie["id"] in ids:
                yield Fault("CM-MOVIE", f"{path}.id", "an id of its own", f"{movie['id']} again")
            ids.add(movie["id"])


def _buildings(state: Fields) -> Iterator[Fault]:
    players = state["players"]
    listed = {index for player in players for index in player["properties"]}
    owned = {
        index for player in players if not _is_bankrupt(player) for index in player["properties"]
    }
    for index, cell in enumerate(state["board"]):
        path, is_building = f"$.board[{index}]", cell["type"] in (SCHOOL, LOGISTICS)
        if is_building and index in owned and cell["level"] == 0:
            yield Fault("CM-BUILDING", f"{path}.level", "1 to 3, as it is owned", "0")
        elif is_building and index not in listed and cell["level"] > 0:
            yield Fault("CM-BUILDING", f"{path}.level", "0, as nobody owns it", cell["level"])
        elif cell["type"] == CINEMA and index not in listed and cell["rooms"]:
            yield Fault(
                "CM-BUILDING", f"{path}.rooms", "none, as nobody owns it", len(cell["rooms"])
            )


def _is_bankrupt(player: Fields) -> bool:
    """The client leaves a bankrupt's properties in the list, though they are for sale again."""
    return bool(player["money"] < 0)


def _cell(index: int, kinds: dict[int, int]) -> str:
    return f"{index}, of type {kinds[index]}" if index in kinds else f"{index}, off the board"
