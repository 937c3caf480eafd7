"""A web game's server, as a state machine that does no I/O and reads no clock.

`net.web.hosting` puts it behind HTTP, Socket.IO and a broker. Its time is the epoch's.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from netkit.core.commands import HttpRequest, HttpResponse, OpenMqtt, Publish
from netkit.core.node import NEVER, Event

NOT_FOUND = HttpResponse(404, b"not found", "text/plain")


class Emit(NamedTuple):
    to: str
    """A Socket.IO id."""
    event: str
    argument: Any


Action = Emit | Publish | Event


class Backend(ABC):
    has_socketio = False
    broker_login: OpenMqtt | None = None
    topics: Sequence[str] = ()
    """What it subscribes to."""
    headers: Mapping[str, str] = {}
    """For every response."""

    def __init__(self) -> None:
        self._actions: list[Action] = []

    @abstractmethod
    def answer(self, request: HttpRequest, now: float) -> HttpResponse:
        """The request's header names are in lower case."""

    def on_event(self, sender: str, event: str, arguments: Sequence[Any], now: float) -> None:
        """Handle a Socket.IO event."""

    def on_departure(self, sender: str, now: float) -> None:
        """A Socket.IO client has gone."""

    def on_publish(self, topic: str, payload: bytes, now: float) -> None:
        """Handle a message from the broker."""

    def advance(self, now: float) -> float:
        """Do whatever is due, and return when to be called next."""
        return NEVER

    def act(self, action: Action) -> None:
        self._actions.append(action)

    def report(self, kind: str, text: str, /, **details: object) -> None:
        self.act(Event(kind, text, details))

    def take_actions(self) -> list[Action]:
        actions, self._actions = self._actions, []
        return actions
