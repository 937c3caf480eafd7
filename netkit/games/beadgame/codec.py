"""BeadGame's endpoints, topics and statuses."""

from contextlib import suppress
from enum import IntEnum
from typing import Any

from netkit.shape import ANY, Vocabulary, object_of
from netkit.wire.text import json_object

GREETING = "hello server is survival"
METHODS = {
    **dict.fromkeys(("test", "uid", "roomlist"), "GET"),
    **dict.fromkeys(("createroom", "joinroom", "mqttpub"), "POST"),
}
REFUSALS = ("error", "repeat", "full")

PREFIX = "catgirl/"
ROOMS, LOG = f"{PREFIX}room/", f"{PREFIX}server_log"
SERVER = "server"
COMMANDS = ("newroom", "join", "start", "end", "leave", "break", "echo")
STATUS, HOST_LOST, OTHER = "status", "host lost", "other"
"""The types of a player's message, of the notice on the log topic, and of anything else."""

IDLE, READY, IN_BATTLE = 0, "1", 4
"""A seat's state, as the room list gives it."""
ROOM_KEYS = ("roomname", "player1", "player2", "playcou", "p1status", "p2status", "time")
DEBUG_STATUSES = (11, 22, 33, 77, 88)
"""On the real server, some of these overwrite the players of somebody else's room."""


class Status(IntEnum):
    CANCEL = 0
    READY = 1
    LEAVE = 3
    MOVE = 4
    FINISH = 5
    LOST = 8


def number_in(status: Any) -> int | None:
    """What the status equals by JavaScript's `==`, which is how the real server compares."""
    while isinstance(status, list) and len(status) == 1:
        status = status[0]
    for convert in (float, lambda text: int(text, 0)):
        with suppress(TypeError, ValueError, OverflowError):
            number = convert(status)
            return int(number) if number == int(number) else None
    return None


def is_debug_status(payload: str) -> bool:
    return number_in(json_object(payload).get("status")) in DEBUG_STATUSES


def is_fatal(payload: str) -> bool:
    return payload.strip() == "null"


def room_in(topic: str) -> str | None:
    return topic.removeprefix(ROOMS) if topic.startswith(ROOMS) else None


def is_usable_id(value: Any) -> bool:
    """Whether a value can stand as one level of a topic."""
    is_text = isinstance(value, str) and 0 < len(value) <= 256 and value.isprintable()
    return is_text and not set(value) & set("/#+")


def is_usable_topic(value: Any) -> bool:
    return isinstance(value, str) and is_usable_id(value.replace("/", "-"))


def vocabulary() -> Vocabulary:
    keys = ("id", "roomid", "status", "action", "command", "player", "roomname", "topic", "message")
    fields = dict.fromkeys((*keys, "result", "rooms", "payload", "body"), ANY)
    header = dict.fromkeys(("method", "path", "status", "topic", "qos", "retain"), ANY)
    types = (*METHODS, *COMMANDS, STATUS, HOST_LOST, OTHER)
    return Vocabulary(types, (object_of(**fields),), object_of(**header))
