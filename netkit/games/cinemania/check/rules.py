"""Cinemania's rules. The game numbers none, so these ids are netkit's."""

from typing import NamedTuple

from netkit.conformance.rules import Level, Rule

_A_STATE = "a well-formed state in the client's shape"


class Fault(NamedTuple):
    rule: str
    path: str
    expected: str
    seen: str


def _rule(id: str, text: str, needs: str = _A_STATE, level: Level = "MUST") -> Rule:
    return Rule(f"CM-{id}", level, text, needs)


STRUCTURE_RULES = (
    _rule(
        "KEY",
        "Every key is there, with a value that the client can convert.",
        "a state in the client's shape",
    ),
    _rule("VERSION", "The version is 1.", "a state"),
    _rule("NUMBER", "A whole number is whole, and fits its 32 bits (64 for the game's id)."),
    _rule("UNKNOWN", "There is no unknown key, which the client would drop.", level="SHOULD"),
    _rule(
        "TYPE",
        "No value needs converting, but for the game's id and an empty seat's.",
        level="SHOULD",
    ),
)
CONSISTENCY_RULES = (
    _rule("SIZE", "There are 4 players and 40 cells."),
    _rule("CELL", "A cell has a type from 1 to 6, a level from 0 to 3, and at most 3 rooms."),
    _rule("INDEX", "A position, a headquarters and a property are cells of the right type."),
    _rule("OWNER", "A cell has at most one owner, and a headquarters is not a property."),
    _rule("SEAT", "Seats share no id or headquarters, and game.player is a player or -1."),
    _rule("BOARD", "Each run of 10 cells is a headquarters and the usual mix.", level="SHOULD"),
    _rule(
        "CALENDAR",
        "The year is the turn less 1, and nothing happened in a later turn.",
        level="SHOULD",
    ),
    _rule("MOVIE", "A movie has an id of its own, and a rate from 0.91 to 0.95.", level="SHOULD"),
    _rule(
        "BUILDING",
        "A building has a level or rooms only if owned; an owned one has a level.",
        level="SHOULD",
    ),
)
HISTORY = _rule(
    "HISTORY",
    "Cell types and headquarters never change, and the turn never falls.",
    "two states of one game",
    "SHOULD",
)
WIKI = _rule("WIKI", "A state in the wiki's shape follows the wiki.", "a state in the wiki's shape")
STATE_RULES = (*STRUCTURE_RULES, *CONSISTENCY_RULES, HISTORY, WIKI)

CLIENT_RULES = (
    _rule("FORM", "A state that is not percent-encoded holds no &, + or %xx.", "an upload"),
    _rule("SENDER", "In an upload, game.player is the sender.", "a passed turn", "SHOULD"),
)
SERVER_RULES = (
    _rule(
        "REPLY", "A reply has status 200, and JSON with success and the action's keys.", "a call"
    ),
    _rule("MISSING", "A missing parameter gives 'missing' and its name.", "such a call"),
    _rule("DEVICE", "A device is known from register until unregister.", "a device that registers"),
    _rule(
        "JOIN",
        "A joiner gets the lowest free seat, once, while there is one.",
        "a game seen from its start",
    ),
    _rule(
        "MEMBER",
        "Only a game's members get its data, pass its turn or leave it.",
        "an outsider's try",
    ),
    _rule(
        "TURN",
        "Only the player to move passes, and then the next occupied seat moves.",
        "a passed turn",
    ),
    _rule(
        "DATA",
        "The state served is the latest upload, with the ids and the mover set.",
        "an upload, then a download",
    ),
    _rule(
        "AVAILABLE",
        "The available games have a free seat and no move yet, fullest first.",
        "a call of available",
    ),
)
RULES = (*STATE_RULES, *CLIENT_RULES, *SERVER_RULES)
