"""What a protocol can tell `stats` and `watch` about its traffic, in terms common to all games."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from netkit.message import Endpoint, Message


class Request(NamedTuple):
    """The message is owed a reply with this key."""

    key: float
    may_repeat: bool = False
    """Whether the same bytes, sent after the reply, are a new request and not a resend."""
    is_datagram: bool = True
    """In datagrams, a sender's keys of one type rise and silence means loss. Streams lose none."""
    series: Hashable = None
    """What else, besides their type, the requests whose keys rise have in common."""


class Reply(NamedTuple):
    key: float
    is_implied: bool = False
    """Whether it only shows that the request arrived, as a cumulative ack does."""


class Tick(NamedTuple):
    """The message is one of a regular series."""

    number: int
    period: float | None = None


class Identity(NamedTuple):
    """New details of a participant. A field that is None leaves the earlier value."""

    who: Endpoint
    name: str | None = None
    role: str | None = None
    server: Endpoint | None = None
    """The participant's server. For a server, this is its own endpoint."""
    timeout: float | None = None
    """A silence longer than this is worth noting."""
    score: int | None = None


GONE = "left"
"""The role of a participant who is no longer expected to speak."""


class GameEvent(NamedTuple):
    """An event in the timeline. It shows the name known so far, so yield any Identity first."""

    kind: str
    who: Endpoint
    text: str
    """The words that follow the participant's name."""


class Buttons(NamedTuple):
    who: Endpoint
    keys: Sequence[str]
    frame: int | None = None
    """With a frame number, `keys` are all those held on it. With none, they were tapped."""


class Picture(NamedTuple):
    width: int
    height: int
    items: Sequence[tuple[int, int]]
    """Cells that are nobody's, such as food."""
    pieces: Mapping[str, Sequence[tuple[int, int]]]
    """Cells by their owner's endpoint, the leading one first."""


class Board(NamedTuple):
    server: Endpoint
    draw: Callable[[], Picture]


class RoomStatus(NamedTuple):
    name: str
    phase: str | None
    """The room's phase, or None once the room is gone."""
    players: Sequence[tuple[str, int | None]] = ()
    """The players' names, with their scores."""


Fact = Request | Reply | Tick | Identity | GameEvent | Buttons | Board | RoomStatus


class Observer(ABC):
    """Follows one capture or conversation. It is given only its own protocol's messages."""

    buttons: Sequence[str] = ()
    """The keys worth a column before anyone has pressed them."""

    @abstractmethod
    def facts(self, message: Message) -> Iterator[Fact]: ...
