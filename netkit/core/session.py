"""The clients behind `send`, `ping`, `run` and the Python API."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, Generic, NamedTuple, TypeVar

from netkit.core.discovery import Game
from netkit.core.inbox import Inbox
from netkit.core.node import NEVER, Node
from netkit.core.steps import NOW, Steps, Task, Wait, no_steps
from netkit.errors import NegativeAnswerError, UsageError
from netkit.message import NOWHERE, Endpoint, Fields, Message, Packet

T = TypeVar("T")

_PING_NUMBERS = range(271_828, 271_834)
"""The numbers of `confirm_alive`'s pings, which are unlikely to be a script's own."""
_PING_INTERVAL = 0.5


@dataclass(frozen=True)
class Peer:
    """The server that a client is about to talk to."""

    endpoint: Endpoint = NOWHERE
    local: Endpoint = NOWHERE
    """The client's own socket."""
    games: Sequence[Game] = ()
    """What the server was heard to announce, if anything."""
    transport: str = "udp"
    path: str = ""
    name: str = ""
    """The host as the user gave it, which may be a name."""


class PingReply(NamedTuple):
    number: int | None
    """None where replies do not say which request they answer."""
    remark: str = ""
    follow_up: bytes | None = None
    """Set on a reply that only leads up to the ping, like a challenge: what to send and time."""


class Pinger(ABC):
    """Numbers the requests of one `ping` run, from 1, and reads the number back from a reply."""

    is_numbered = True
    """Whether every reply has its request's number."""
    connects_each_time = False
    """Whether a server answers one ping on a connection. Each then gets a pinger of its own."""
    burst: int | None = None
    """How many quick requests a server answers, if it then answers only one a second."""

    @abstractmethod
    def request(self, number: int) -> bytes: ...

    @abstractmethod
    def replies(self, packet: Packet) -> Iterator[PingReply]: ...


class Session(Node, ABC):
    """A client that does as a script or a program tells it, and sees to the upkeep itself.

    A method that returns steps checks its arguments when it is called, before anything is sent.
    """

    peer: Peer
    pinger: Pinger | None = None
    """The pinger for `confirm_alive`, if every server of the protocol answers it."""
    is_in_game = is_disconnected = False
    example_identity: Mapping[str, Any] = MappingProxyType({})
    """Values like those that `join` returns."""

    def __init__(self) -> None:
        super().__init__()
        self.inbox = Inbox()
        self.heard = 0
        """How many well-formed messages have come."""
        self._is_pinging = False

    @property
    def receives_before_sending(self) -> bool:
        """Whether a server can reach it before it has sent anything, as on a TCP connection."""
        return self.peer.transport == "tcp"

    @property
    def is_connectionless(self) -> bool:
        """Whether a ping from another socket shows as much of the server as one from its own."""
        return self.peer.transport == "udp"

    @abstractmethod
    def compose(self, message_type: str, fields: Fields) -> Steps[None]:
        """Send a message, given as `decode` would show it."""

    def compose_routed(self, message_type: str, fields: Fields, route: Fields) -> Steps[None]:
        """Send a message to a place of its own on a carrier, such as a topic."""
        if route:
            raise UsageError("only a profile's or a plug-in's message on a carrier takes a route")
        return self.compose(message_type, fields)

    def compose_bytes(self, payload: bytes) -> Steps[None]:
        self.send(payload, self.peer.endpoint)
        yield NOW

    def join(self, options: Fields) -> Steps[Fields]:
        """Join the game, and return what that taught us, such as a player id."""
        raise UsageError("this protocol has no way to join; send its own messages instead")

    def leave(self) -> Steps[None]:
        return no_steps()

    def task(self, steps: Steps[T]) -> "SessionTask[T]":
        return SessionTask(self, steps)

    def on_message(self, message: Message, *, is_incoming: bool) -> None:
        if is_incoming:
            self.heard += not message.problems
            if not self._answers_own_ping(message):
                self.inbox.append(message)

    def confirm_alive(self) -> Steps[None]:
        """Raise unless the server gives a sign of life, or there is no way to ask for one."""
        heard = self.heard
        if self.pinger is None:
            return
        for number in _PING_NUMBERS:
            if self.heard > heard:
                return
            self._is_pinging = True
            self.send(self.pinger.request(number), self.peer.endpoint)
            yield Wait(_PING_INTERVAL, lambda: self.heard > heard)
        if self.heard == heard:
            seconds = _PING_INTERVAL * len(_PING_NUMBERS)
            raise NegativeAnswerError(f"no answer from {self.peer.endpoint} in {seconds:g} s")

    def _answers_own_ping(self, message: Message) -> bool:
        replies = self.pinger.replies(message.packet) if self.pinger and self._is_pinging else ()
        for number, *_ in replies:
            self._is_pinging = number is not None  # with no number, only the first can be ours
            return number is None or number in _PING_NUMBERS
        return False


@dataclass(frozen=True)
class SendOptions:
    """What the user asked `send` to send."""

    type: str = ""
    arguments: Sequence[str] = ()
    data: Fields | None = None
    series: Sequence[Any] | None = None
    """A Reflective protocol's data: the JSON of each message."""
    count: int = 1
    interval: float = 1.0
    wait: float = 1.0
    join: bool = True
    keys: bool = False
    transport: str = "udp"
    settings: Any = None
    """An instance of the protocol's `client_settings`."""
    given_settings: Fields = field(default_factory=dict)
    """Those of them that the user gave."""
    path: str = ""
    """The target's."""


class SendSession(Node):
    """A client that carries out SendOptions."""

    def concerns_user(self, message: Message) -> bool:
        """Whether to show a message. Upkeep would bury what the user asked for."""
        return True


@dataclass(frozen=True)
class Plan:
    """SendOptions that have been checked, and wait for their peer."""

    start: Callable[[Peer], SendSession]
    needs_announcement: bool = False


class SessionTask(Node, Generic[T]):
    """Runs a session through some steps, and then has it leave."""

    def __init__(self, session: Session, steps: Steps[T]) -> None:
        super().__init__()
        self.session, self.task = session, Task(steps)
        self.leaving: Task[None] | None = None

    def receive(self, payload: bytes, source: Endpoint, now: float) -> None:
        self.session.receive(payload, source, now)

    def on_message(self, message: Message, *, is_incoming: bool) -> None:
        self.session.on_message(message, is_incoming=is_incoming)

    def disconnected(self, now: float, fault: str | None = None) -> None:
        self.session.disconnected(now, fault)

    def advance(self, now: float) -> float:
        deadline = min(self.session.advance(now), (self.leaving or self.task).advance(now))
        self.adopt(self.session)
        if self.task.is_done and self.leaving is None:
            if isinstance(self.task.error, UsageError):
                raise self.task.error
            self.failure = str(self.task.error or "") or None
            self.stop(now)
        self.finished = self.leaving is not None and self.leaving.is_done
        return NEVER if self.finished else deadline

    def stop(self, now: float) -> None:
        self.task.cancel()
        self.leaving = self.leaving or Task(self.session.leave())
