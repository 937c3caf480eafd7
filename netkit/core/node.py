"""A participant in a protocol, as a state machine that does no I/O and reads no clock.

A driver hands a node each datagram and the time, wakes it at its deadline, and carries out the
actions it queued. `netkit.engine.runner` does that with sockets; the tests do it with a simulated
network, where a whole game takes milliseconds.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from math import inf

from netkit.message import Endpoint, Fields

NEVER = inf


@dataclass(frozen=True, slots=True)
class Send:
    payload: bytes
    to: Endpoint


@dataclass(frozen=True, slots=True)
class Event:
    """Something to tell the user: as `text`, or as `kind` and `details` in JSON."""

    kind: str
    text: str
    details: Fields = field(default_factory=dict)


class Node(ABC):
    def __init__(self) -> None:
        self.finished = False
        self.failure: str | None = None
        """Why the node did not achieve what it set out to do."""
        self._actions: list[Send | Event] = []

    @abstractmethod
    def receive(self, payload: bytes, source: Endpoint, now: float) -> None:
        """Handle a datagram sent to this node's own socket."""

    def overhear(self, payload: bytes, source: Endpoint, now: float) -> None:
        """Handle a datagram sent to the protocol's discovery address."""

    def disconnected(self, now: float) -> None:
        """The peer has closed the TCP connection."""
        self.finished = True

    def press(self, key: str, now: float) -> None:
        """Handle a key: a character, or `up`, `down`, `left` or `right`."""

    @abstractmethod
    def advance(self, now: float) -> float:
        """Do whatever is due, and return when to be called next, or NEVER."""

    def stop(self, now: float) -> None:
        """Begin to leave. A node with goodbyes to say sets `finished` once they are said."""
        self.finished = True

    def send(self, payload: bytes, to: Endpoint) -> None:
        self._actions.append(Send(payload, to))

    def report(self, kind: str, text: str, /, **details: object) -> None:
        self._actions.append(Event(kind, text, details))

    def adopt(self, other: "Node") -> None:
        """Pass on the actions of a node that works for this one."""
        self._actions += other.take_actions()

    def take_actions(self) -> list[Send | Event]:
        actions, self._actions = self._actions, []
        return actions
