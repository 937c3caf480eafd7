"""Cinemania's endpoints, and its forms, whose values are not percent-encoded."""

import json
import re
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from netkit.shape import ANY, Vocabulary, object_of

BASE = "/app/index.php"
SEATS = 4
NOBODY = -1


class Action(NamedTuple):
    controller: str
    parameters: tuple[str, ...]


ACTIONS = {
    "register": Action("devices", ("device", "key")),
    "unregister": Action("devices", ("device",)),
    "available": Action("games", ()),
    "list": Action("games", ()),
    "new": Action("games", ("device", "data")),
    "join": Action("games", ("device", "game")),
    "data": Action("games", ("device", "game")),
    "passturn": Action("games", ("device", "game", "data")),
    "leave": Action("games", ("device", "game")),
}

_ROUTE = re.compile(r".*/((?:devices|games)/\w+)/?")
_ACTION_AT = {f"{action.controller}/{name}": name for name, action in ACTIONS.items()}
_RAW_STATE = re.compile(r"(?:^|&)data=(?=\{\s*\")")
_CHANGED_BY_DECODING = re.compile(r"[&+]|%[0-9a-fA-F]{2}")


def action_at(route: str) -> str | None:
    found = _ROUTE.fullmatch(route)
    return _ACTION_AT.get(found[1]) if found else None


def path_of(base: str, action: str) -> str:
    return f"{base.rstrip('/').removesuffix(BASE)}{BASE}/{ACTIONS[action].controller}/{action}"


def read_form(body: str) -> dict[str, str]:
    """Parse a form. A state that is not encoded runs to the end of its JSON, past any `&`."""
    state = raw_state(body)
    if state is None:
        return dict(parse_qsl(body, keep_blank_values=True))
    return dict(parse_qsl(body.replace(state, "", 1), keep_blank_values=True)) | {"data": state}


def raw_state(body: str) -> str | None:
    start = _RAW_STATE.search(body)
    try:
        return start and body[start.end() : json.JSONDecoder().raw_decode(body, start.end())[1]]
    except (ValueError, RecursionError):
        return None


def bare_character(body: str) -> str | None:
    """The first thing in a raw state that decoding the form would change."""
    found = _CHANGED_BY_DECODING.search(raw_state(body) or "")
    return found[0] if found else None


def is_missing(value: Any) -> bool:
    return value in (None, "", "0")


def vocabulary() -> Vocabulary:
    asked = ("device", "key", "game", "data")
    told = ("success", "error", "message", "games", "playerid", "currentPlayer", "turn")
    fields = dict.fromkeys((*asked, *told, "currentDeviceId", "notified", "body"), ANY)
    header = dict.fromkeys(("method", "path", "status"), ANY)
    return Vocabulary(tuple(ACTIONS), (object_of(**fields),), object_of(**header))
