"""Reading a state as the Android client does: by converting whatever can be converted."""

from collections.abc import Mapping
from math import isfinite
from typing import Any

from netkit.conformance.forms import quoted
from netkit.games.cinemania.check.rules import Fault
from netkit.games.cinemania.model import CINEMA, HQ, LOGISTICS, SCHOOL
from netkit.wire.secrets import masked

Form = type | Mapping[str, "Form"] | list["Form"]


def _whole(*names: str) -> dict[str, Form]:
    return dict.fromkeys(names, int)


_SCRIPT = {
    "title": str,
    "summary": str,
    **_whole("year", "price", "priceprod", "actors", "logistics"),
}
_MOVIE = {
    "title": str,
    "decreasingrate": float,
    **_whole("id", "year", "peopleinit", "beginingturn", "sellingprice"),
}
_PLAYER: Form = {
    "id": str,
    "name": str,
    "canBuyAuthorFilm": bool,
    **_whole("hq", "position", "money", "actors", "logistics"),
    **_whole("lastTurn", "lastProfit", "lastActors", "lastLogistics"),
    "properties": [int],
    "scripts": [_SCRIPT],
    "movies": [_MOVIE],
}
_CELL: Form = {"type": int}
_CELL_KEYS: dict[object, dict[str, Form]] = {
    **dict.fromkeys((HQ, SCHOOL, LOGISTICS), _whole("level")),
    CINEMA: {"rooms": list},  # of which only the count is read
}
_STATE: Form = {
    "game": {"player": str, **_whole("id", "turn", "year")},
    "players": [_PLAYER],
    "board": [_CELL],
}
_BIG_PRODUCTION = ("logistic", "actors", "initprice", "marketing", "maxmarketing")
_WORDS = {
    int: "a whole number",
    float: "a number",
    str: "a string",
    bool: "true or false",
    list: "a list",
}


class StateReader:
    def __init__(self) -> None:
        self.faults: list[Fault] = []

    def read(self, state: Any) -> Any:
        """The state with its values converted. It is whole unless CM-KEY is among the faults."""
        if isinstance(state, dict):
            version = state.get("version")
            if "version" not in state or self._read(version, int, "$.version") != 1:
                seen = quoted(version) if "version" in state else "nothing"
                self.faults = [Fault("CM-VERSION", "$.version", "1", seen)]
            state = {key: value for key, value in state.items() if key != "version"}
        return self._read(state, _STATE, "$")

    def _read(self, value: Any, form: Form, path: str) -> Any:
        if isinstance(form, type):
            return self._convert(value, form, path)
        if isinstance(form, list) and isinstance(value, list):
            return [self._read(item, form[0], f"{path}[{i}]") for i, item in enumerate(value)]
        if isinstance(form, list) or not isinstance(value, dict):
            wanted = "a list" if isinstance(form, list) else "an object"
            return self._fault("CM-KEY", path, wanted, value)
        optional: tuple[str, ...] = _BIG_PRODUCTION if form is _MOVIE else ()
        if form is _CELL:
            kind = _number(value.get("type"))
            optional = () if kind in range(1, 7) else ("level", "rooms")
            form = {**form, **_CELL_KEYS.get(kind, {})}
        for key in (key for key in value if key not in form and key not in optional):
            seen = quoted(masked({key: value[key]})[key])
            self.faults.append(Fault("CM-UNKNOWN", f"{path}.{key}", "no such key", seen))
        for key in (key for key in form if key not in value):
            self.faults.append(Fault("CM-KEY", f"{path}.{key}", "this key", "nothing"))
        return {
            key: self._read(value[key], part, f"{path}.{key}")
            for key, part in form.items()
            if key in value
        }

    def _convert(self, value: Any, kind: type, path: str) -> Any:
        is_game_id = path == "$.game.id"
        converted: Any = value if isinstance(value, kind) else None
        if kind in (int, float):
            converted = _number(value)
        elif kind is bool and isinstance(value, str):
            converted = {"true": True, "false": False}.get(value.lower())
        elif kind is str and value is not None:
            converted = value if isinstance(value, str) else quoted(value)
        if converted is None:
            return self._fault("CM-KEY", path, _WORDS[kind], value)
        bits = 64 if is_game_id else 32
        if kind is int and (converted % 1 or not -(2 ** (bits - 1)) <= converted < 2 ** (bits - 1)):
            self._fault("CM-NUMBER", path, f"a whole number of {bits} bits", value)
        elif (
            isinstance(value, str) != (kind is str)
            and not is_game_id
            and not (value == -1 and path.endswith(("id", "player")))
        ):
            self._fault("CM-TYPE", path, _WORDS[kind], value)
        return int(converted) if kind is int else converted

    def _fault(self, rule: str, path: str, expected: str, value: Any) -> None:
        self.faults.append(Fault(rule, path, expected, quoted(value)))


def _number(value: Any) -> float | None:
    if type(value) is int:
        return value
    try:
        number = float(value) if isinstance(value, str | float) else None
    except ValueError:
        return None
    return number if number is not None and isfinite(number) else None
