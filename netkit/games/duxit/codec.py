"""Each event's name, rule and argument."""

from collections.abc import Mapping
from typing import NamedTuple

from netkit.conformance.forms import FLAG, NUMBER, TEXT, WHOLE, Form, ValueForm, pattern
from netkit.shape import ANY, Vocabulary, object_of

REST = "rooms"
"""The type of the two REST calls, and of their answers."""

CARD = ValueForm("a card number from 1", lambda value: type(value) is int and value >= 1)
COLOUR = pattern("a colour as #rrggbb", "#[0-9a-fA-F]{6}")
TIME = pattern("an ISO 8601 time in UTC", r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z")

_ANYTHING = ValueForm("a value", lambda _: True)
"""The form of a value that the server only relays, or that another rule checks."""
_PRESENT = ValueForm("a value", lambda value: isinstance(value, str | int | float))
_PROFILE: dict[str, Form] = {"nickname": _ANYTHING, "color": _ANYTHING, "score": WHOLE}
_RESULT: dict[str, Form] = {
    "socketID": TEXT,
    "submittedCardID": _ANYTHING,
    "votedCardID": _ANYTHING,
    "correctScore": WHOLE,
    "bonusScore": WHOLE,
}


class EventForm(NamedTuple):
    rule: str
    argument: Mapping[str, Form]


FROM_CLIENT = {
    "join player": EventForm("DX-C-01", {"roomID": TEXT}),
    "update player": EventForm("DX-C-02", {"nickname": TEXT.optional, "color": COLOUR.optional}),
    "ready player": EventForm("DX-C-03", {"bReady": FLAG}),
    "send chat": EventForm("DX-C-04", {"message": TEXT}),
    "send duck move": EventForm("DX-C-05", {"x": NUMBER, "y": NUMBER}),
    "player connect voice": EventForm("DX-C-06", {}),
    "player disconnect voice": EventForm("DX-C-07", {}),
    "send teller picking": EventForm("DX-C-08", {"cardID": CARD}),
    "send teller decision": EventForm("DX-C-09", {"cardID": CARD, "topic": TEXT}),
    "send guesser decision": EventForm("DX-C-10", {"cardID": CARD}),
    "skip player": EventForm("DX-C-11", {}),
    "vote card": EventForm("DX-C-12", {"cardID": CARD.or_null}),
}
FROM_SERVER = {
    "enter room": EventForm(
        "DX-S-01",
        {**_PROFILE, "bReady": FLAG, "roomID": TEXT, "players": [{**_PROFILE, "socketID": TEXT}]},
    ),
    "update player": EventForm(
        "DX-S-02", {"nickname": _ANYTHING, "color": _ANYTHING, "socketID": TEXT}
    ),
    "ready player": EventForm("DX-S-04", {"playerID": TEXT}),
    "all ready": EventForm("DX-S-05", {}),
    "game start aborted": EventForm("DX-S-06", {}),
    "exit player": EventForm("DX-S-07", {"socketID": TEXT}),
    "send chat": EventForm("DX-S-08", {"nickname": _ANYTHING}),
    "get duck move": EventForm("DX-S-09", {"playerID": TEXT}),
    "another voice connected": EventForm("DX-S-10", {"socketID": TEXT}),
    "voice disconnected": EventForm("DX-S-11", {"socketID": TEXT}),
    "get round data": EventForm("DX-S-12", {"tellerID": TEXT, "cards": [CARD], "endTime": TIME}),
    "get teller picking": EventForm("DX-S-13", {"cardPosition": WHOLE}),
    "teller decision": EventForm("DX-S-14", {"topic": _ANYTHING, "endTime": TIME}),
    "teller select card": EventForm(
        "DX-S-15", {"cardID": _ANYTHING, "topic": _ANYTHING, "endTime": TIME}
    ),
    "guesser select card": EventForm("DX-S-16", {"cardID": _ANYTHING}),
    "other guesser decision": EventForm("DX-S-17", {"playerID": TEXT}),
    "get all decisions": EventForm("DX-S-18", {"cards": [_ANYTHING], "endTime": TIME}),
    "end discussion": EventForm("DX-S-19", {"skipped": FLAG, "endTime": TIME}),
    "end vote": EventForm("DX-S-20", {"players": [_RESULT], "endTime": TIME}),
    "end vote result": EventForm("DX-S-21", {"round": WHOLE}),
    "game end": EventForm("DX-S-22", {"winnerID": TEXT}),
    "game terminated": EventForm("DX-S-23", {}),
}
ESSENTIALS: dict[str, Form] = {
    "enter room": {"roomID": TEXT, "players": [{"socketID": TEXT}]},
    "update player": {"socketID": TEXT},
    "ready player": {"playerID": TEXT},
    "exit player": {"socketID": TEXT},
    "get round data": {"tellerID": TEXT, "cards": [CARD]},
    "teller select card": {"cardID": _PRESENT},
    "guesser select card": {"cardID": _PRESENT},
    "other guesser decision": {"playerID": TEXT},
    "get all decisions": {"cards": [_ANYTHING]},
}
"""The part of a server's event without which the game cannot be followed."""
ONLY_DOCUMENTED = ("get players", "get teller decision")
NAMES = dict.fromkeys([*FROM_CLIENT, *FROM_SERVER, *ONLY_DOCUMENTED])


def vocabulary() -> Vocabulary:
    keys = [key for each in (*FROM_CLIENT.values(), *FROM_SERVER.values()) for key in each.argument]
    fields = dict.fromkeys([*keys, "isReady", "CODE", "MESSAGE", "args", "body"], ANY)
    header = dict.fromkeys(("session", "via", "player", "ack_id", "method", "path", "status"), ANY)
    return Vocabulary((REST, *NAMES), (object_of(**fields),), object_of(**header))
