"""The servers that `serve` runs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from netkit.core.commands import HttpRequest, HttpResponse, OpenMqtt
from netkit.core.node import Node
from netkit.core.session import Peer

NOT_FOUND = HttpResponse(404, b"not found", "text/plain")


@dataclass(frozen=True)
class Service:
    """A server, and the bots that join it, each from a socket of its own."""

    server: Node
    bots: Sequence[Callable[[Peer], Node]] = ()


class HttpServer(Node, ABC):
    """A node that answers HTTP, and perhaps uses Socket.IO or a broker. Its time is the epoch's."""

    has_socketio = False
    broker_login = OpenMqtt()
    topics: Sequence[str] = ()
    """What it subscribes to."""
    headers: Mapping[str, str] = {}
    """For every response."""

    @abstractmethod
    def answer(self, request: HttpRequest, now: float) -> HttpResponse:
        """The request's header names are in lower case."""

    def on_event(self, sender: str, event: str, arguments: Sequence[Any], now: float) -> None:
        """Handle a Socket.IO event."""

    def on_departure(self, sender: str, now: float) -> None:
        """Handle the end of a Socket.IO client's session."""

    def on_publish(self, topic: str, payload: bytes, now: float) -> None:
        """Handle a message from the broker."""
