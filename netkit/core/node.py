"""A client, a server or a bot, as a state machine that does no I/O and reads no clock.

The runner hands a node what comes and the time, wakes it at its deadline, and carries out the
actions that it queued. The tests do the same on a simulated network, where a game takes
milliseconds.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import inf
from typing import TYPE_CHECKING, Any

from netkit.errors import NetkitError
from netkit.message import Endpoint, Fields, Message

if TYPE_CHECKING:
    from netkit.core.commands import Command

NEVER = inf


@dataclass(slots=True)  # not frozen, which would slow a replay at top speed
class Send:
    payload: bytes
    to: Endpoint


@dataclass(frozen=True, slots=True)
class Event:
    """Something to tell the user: as `text`, or as `kind` and `details` in JSON."""

    kind: str
    text: str
    details: Fields = field(default_factory=dict)


@dataclass(eq=False)
class Call:
    """A command in progress. Its transport fills in the outcome."""

    command: "Command"
    is_done: bool = False
    result: Any = None
    error: NetkitError | None = None
    cancel: Callable[[], object] | None = None


Action = Send | Event | Call


class Node:
    def __init__(self) -> None:
        self.finished = False
        self.failure: str | None = None
        """Why the node did not achieve what it set out to do."""
        self._actions: list[Action] = []

    def receive(self, payload: bytes, source: Endpoint, now: float) -> None:
        """Handle bytes sent to this node's own socket."""

    def overhear(self, payload: bytes, source: Endpoint, now: float) -> None:
        """Handle a datagram sent to the protocol's discovery address."""

    def on_message(self, message: Message, *, is_incoming: bool) -> None:
        """Handle the decoded form of what this node received or sent."""

    def disconnected(self, now: float, fault: str | None = None) -> None:
        """The peer has ended the connection. `fault` says how, unless it was in good order."""
        self.finished = True

    def press(self, key: str, now: float) -> None:
        """Handle a key: a character, or `up`, `down`, `left` or `right`."""

    def advance(self, now: float) -> float:
        """Do whatever is due, and return when to be called next, or NEVER."""
        return NEVER

    def stop(self, now: float) -> None:
        """Begin to leave. A node with goodbyes to say sets `finished` once they are said."""
        self.finished = True

    def send(self, payload: bytes, to: Endpoint) -> None:
        self._actions.append(Send(payload, to))

    def issue(self, command: "Command") -> Call:
        self._actions.append(call := Call(command))
        return call

    def report(self, kind: str, text: str, /, **details: object) -> None:
        self._actions.append(Event(kind, text, details))

    def adopt(self, other: "Node") -> None:
        """Pass on the actions of a node that works for this one."""
        self._actions += other.take_actions()

    def take_actions(self) -> list[Action]:
        actions, self._actions = self._actions, []
        return actions
