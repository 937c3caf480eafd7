"""Turning what a user or a script asks for into calls."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from netkit.carriers.caller import Caller
from netkit.core.commands import Command, HttpRequest
from netkit.errors import UsageError, unknown_name
from netkit.message import Fields, Message
from netkit.protocol import SendOptions
from netkit.wire.hex import parse_hex
from netkit.wire.text import as_text, parse_json

Errand = Callable[[Caller], object]
"""Checked already, so only the server can make it fail."""

GATEWAY_ERRORS = (502, 503, 504)
JSON = {"Content-Type": "application/json"}
FORM = {"Content-Type": "application/x-www-form-urlencoded;charset=UTF-8"}


class Ping(NamedTuple):
    prepare: Errand
    probe: Callable[[int], Command]


class Player(ABC):
    """One client of a server. It may remember the room that it has joined."""

    templates: Mapping[str, Fields]
    """The fields of each type that it can send."""
    identity_keys: Sequence[str] = ()

    def __init__(self, path: str) -> None:
        self.path = path

    @abstractmethod
    def compose(self, message_type: str, fields: Fields) -> Errand:
        """For a message as `decode` would show it."""

    @abstractmethod
    def errands(self, order: SendOptions) -> list[Errand]:
        """For the shorter forms of the command line."""

    @abstractmethod
    def ping(self) -> Ping: ...

    def compose_bytes(self, payload: bytes) -> Errand:
        raise UsageError("this protocol takes no bare bytes; a tcp:// target does")

    def joining(self, options: Fields) -> Callable[[Caller], Fields]:
        raise UsageError("this protocol has no way to join; send its own messages instead")

    def leave(self, caller: Caller) -> None:
        caller.hang_up()

    def remark(self, answer: Message) -> str:
        """What is odd about the answer to a ping, as words that follow "the server"."""
        return ""

    def is_own_answer(self, answer: Message) -> bool:
        """Whether the game answered a ping, and not a proxy in front of it or another server."""
        return True

    def rejection(self, answer: Message) -> str:
        """Why the answer to a ping does not count. Empty if it does."""
        if self.is_own_answer(answer):
            return ""
        return f"the answer, with status {status_of(answer)}, is not the game's"

    def known_type(self, typed: str) -> str:
        name = typed.lower().replace("_", " ")
        if name not in self.templates:
            raise unknown_name("message type", typed, self.templates)
        return name

    def template(self, message_type: str) -> Fields:
        return self.templates[self.known_type(message_type)]


def status_of(answer: Message) -> int:
    """The HTTP status of a response, or of the one that carried it. 0 for any other message."""
    header = (answer.wrapping and answer.wrapping.header) or {}
    return header.get("status") or (answer.protocol == "http" and answer.fields()["status"]) or 0


def nothing(caller: Caller) -> None:
    """The errand of a protocol that needs no preparing."""


def doing(call: Command) -> Errand:
    return lambda caller: caller.do(call)


def post_json(path: str, value: Any) -> HttpRequest:
    return HttpRequest("POST", path, JSON, encoded(value))


def encoded(value: Any) -> bytes:
    """Text as it is, and anything else as JSON."""
    return as_text(value).encode(errors="surrogateescape")


def hex_field(fields: Fields, name: str) -> bytes:
    return parse_hex(fields[name]) if fields.get(name) else b""


def typed_value(argument: str) -> Any:
    """A command-line argument is JSON if it can be, and otherwise text."""
    try:
        return parse_json(argument)
    except ValueError:
        return argument


def check_fields(fields: Fields, kinds: Mapping[str, type], needed: Iterable[str] = ()) -> None:
    for name, value in fields.items():
        if name not in kinds:
            raise unknown_name("field", str(name), kinds)
        if not isinstance(value, kinds[name]):
            words = {str: "text", int: "a whole number", bool: "true or false", list: "a list"}
            raise UsageError(f"{name} must be {words.get(kinds[name], 'a mapping')}")
    for name in (name for name in needed if name not in fields):
        raise UsageError(f"the field '{name}' is needed")


def by_position(order: SendOptions, *names: str) -> Fields:
    """The arguments under these names, with --data."""
    if len(order.arguments) > len(names):
        takes = " ".join(f"[{name.upper()}]" for name in names) or "no arguments"
        raise UsageError(f"{order.type} takes {takes}; give other fields with --data")
    return dict(zip(names, order.arguments, strict=False)) | (order.data or {})


def parse_headers(lines: Iterable[str]) -> dict[str, str]:
    headers = {}
    for line in lines:
        name, colon, value = line.partition(":")
        if not (colon and name.strip()) or not line.isprintable():
            raise UsageError(f"bad --header '{name}': write 'Name: value'")
        headers[name.strip()] = value.strip()
    return headers
