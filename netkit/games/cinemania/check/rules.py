"""Cinemania's rules. The game numbers none, so these ids are netkit's."""

from typing import NamedTuple

from netkit.conformance.rules import must, should

_A_STATE = "a well-formed state in the client's shape"


class Fault(NamedTuple):
    rule: str
    path: str
    expected: str
    seen: object


STRUCTURE_RULES = (
    must(
        "CM-KEY",
        "Every key is there, with a value that the client can convert.",
        "a state in the client's shape",
    ),
    must("CM-VERSION", "The version is 1.", "a state"),
    must(
        "CM-NUMBER",
        "A whole number is whole, and fits its 32 bits (64 for the game's id).",
        _A_STATE,
    ),
    should("CM-UNKNOWN", "There is no unknown key, which the client would drop.", _A_STATE),
    should(
        "CM-TYPE", "No value needs converting, but for the game's id and an empty seat's.", _A_STATE
    ),
)
CONSISTENCY_RULES = (
    must("CM-SIZE", "There are 4 players and 40 cells.", _A_STATE),
    must(
        "CM-CELL",
        "A cell has a type from 1 to 6, a level from 0 to 3, and at most 3 rooms.",
        _A_STATE,
    ),
    must(
        "CM-INDEX",
        "A position, a headquarters and a property are cells of the right type.",
        _A_STATE,
    ),
    must(
        "CM-OWNER", "A cell has at most one owner, and a headquarters is not a property.", _A_STATE
    ),
    must(
        "CM-SEAT", "Seats share no id or headquarters, and game.player is a player or -1.", _A_STATE
    ),
    should("CM-BOARD", "Each run of 10 cells is a headquarters and the usual mix.", _A_STATE),
    should(
        "CM-CALENDAR",
        "The year is the turn less 1, and nothing happened in a later turn.",
        _A_STATE,
    ),
    should("CM-MOVIE", "A movie has an id of its own, and a rate from 0.91 to 0.95.", _A_STATE),
    should(
        "CM-BUILDING",
        "A building has a level or rooms only if owned; an owned one has a level.",
        _A_STATE,
    ),
)
HISTORY = should(
    "CM-HISTORY",
    "Cell types and headquarters never change, and the turn never falls.",
    "two states of one game",
    follows=["CM-DATA"],
)
WIKI = must(
    "CM-WIKI", "A state in the wiki's shape follows the wiki.", "a state in the wiki's shape"
)
STATE_RULES = (*STRUCTURE_RULES, *CONSISTENCY_RULES, HISTORY, WIKI)

CLIENT_RULES = (
    must("CM-FORM", "A state that is not percent-encoded holds no &, + or %xx.", "an upload"),
    should("CM-SENDER", "In an upload, game.player is the sender.", "a passed turn"),
)
SERVER_RULES = (
    must(
        "CM-REPLY", "A reply has status 200, and JSON with success and the action's keys.", "a call"
    ),
    must("CM-MISSING", "A missing parameter gives 'missing' and its name.", "such a call"),
    must(
        "CM-DEVICE", "A device is known from register until unregister.", "a device that registers"
    ),
    must(
        "CM-JOIN",
        "A joiner gets the lowest free seat, once, while there is one.",
        "a join to a game that was seen from its start",
    ),
    must(
        "CM-MEMBER",
        "Only a game's members get its data, pass its turn or leave it.",
        "an outsider's try, in a game seen from its start",
    ),
    must(
        "CM-TURN",
        "Only the player to move passes, and then the next occupied seat moves.",
        "a passed turn, in a game seen from its start",
    ),
    must(
        "CM-LEAVE",
        "When the player to move leaves, the turn goes to another member.",
        "the player to move to leave, and another to go on",
    ),
    should(
        "CM-STATE",
        "An upload that is no game's state is refused.",
        "an upload with no game or no four players",
    ),
    should(
        "CM-RAW",
        "A raw state with &, + or %xx is kept as it was sent, or else refused.",
        "such an upload, then a download",
    ),
    must(
        "CM-DATA",
        "The state served is the latest upload, with the ids and the mover set.",
        "an upload, then a download, in a game seen from its start",
    ),
    must(
        "CM-AVAILABLE",
        "The available games have a free seat and no move yet, fullest first.",
        "a call of available, while there is a game",
    ),
)
RULES = (*STATE_RULES, *CLIENT_RULES, *SERVER_RULES)
