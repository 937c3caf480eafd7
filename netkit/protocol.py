"""What a protocol offers to the tools. Only decoding is compulsory."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from netkit.conformance.judge import CheckOptions, Judge, Scenario
from netkit.conformance.rules import Rule, Verdict
from netkit.core.facts import Observer
from netkit.core.node import Node
from netkit.core.settings import NoSettings
from netkit.errors import UsageError
from netkit.message import Endpoint, Fields, Message, Packet, Undecoded
from netkit.shape import TEXT, Shape, Vocabulary, object_of


class Decoder(ABC):
    """Reads one capture or conversation, so it may remember what it has seen."""

    name: str

    @abstractmethod
    def expects(self, packet: Packet) -> bool:
        """Whether the packet's addresses alone mark it as this protocol's."""

    @abstractmethod
    def recognise(self, packet: Packet) -> Sequence[Message] | None:
        """The packet's messages, or None unless it is expected or its content is convincing."""

    @abstractmethod
    def decode(self, packet: Packet) -> Sequence[Message]:
        """The messages of a packet known to be this protocol's. Bad bytes become problems."""

    def decode_incomplete(self, packet: Packet) -> Sequence[Message]:
        """For a packet with `missing` bytes, which must never be read as if it were whole."""
        return (Undecoded.incomplete(packet, self.name),)

    def note_server_port(self, port: int) -> None:
        """A help to a protocol whose two directions differ."""

    def joined(self, other: "Decoder") -> "Decoder | None":
        """A decoder that does the work of both, if they would read the same connections."""
        return None

    @property
    def reclaimed_bytes(self) -> int:
        """How much it did not recognise at first, but did once more had come."""
        return 0

    def advice(self) -> list[str]:
        """At the end: how traffic that did not decode might be made to."""
        return []


class PingReply(NamedTuple):
    number: int | None
    """None where replies do not say which request they answer."""
    remark: str = ""


class Pinger(ABC):
    """Numbers the requests of one `ping` run, from 1, and reads the number back from a reply."""

    is_numbered = True

    @abstractmethod
    def request(self, number: int) -> bytes: ...

    @abstractmethod
    def replies(self, packet: Packet) -> Iterator[PingReply]: ...


@dataclass(frozen=True)
class Discovery:
    """How a protocol's servers are found on a LAN."""

    addresses: tuple[Endpoint, ...]
    """Where announcements and queries belong."""
    period: float
    query: bytes | None = None
    game_port_answers: bool = False
    """Whether a query for one server goes to its game port, and not to the discovery port."""
    strays: tuple[Endpoint, ...] = ()
    """Where else real programs announce, unheard by clients that follow the protocol."""


@dataclass(frozen=True)
class Game:
    """What a server says about itself."""

    protocol: str
    endpoint: Endpoint
    name: str
    player_count: int | None = None
    players: tuple[str, ...] = ()
    joinable: bool | None = None
    setup: str = ""
    """`details` in a few words."""
    details: Fields = field(default_factory=dict)
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Peer:
    """The server that a client is about to talk to."""

    endpoint: Endpoint
    local: Endpoint
    """The client's own socket."""
    games: Sequence[Game] = ()
    """What the server was heard to announce, if anything."""


@dataclass(frozen=True)
class SendOptions:
    """What the user asked `send` to send."""

    type: str = ""
    arguments: Sequence[str] = ()
    data: Fields | None = None
    count: int = 1
    interval: float = 1.0
    wait: float = 1.0
    join: bool = True
    keys: bool = False
    transport: str = "udp"
    settings: Any = None
    """An instance of the protocol's `client_settings`."""


class SendSession(Node):
    """A client that carries out an Order."""

    def concerns_user(self, message: Message) -> bool:
        """False for upkeep, such as keep-alives, that would bury what the user asked for."""
        return True


@dataclass(frozen=True)
class Plan:
    """A checked Order, waiting for its peer."""

    start: Callable[[Peer], SendSession]
    needs_announcement: bool = False


class ReplayClient(Node):
    """Plays a recorded client's part to a live server, mending what only the recording knew."""

    @abstractmethod
    def play(self, message: Message, now: float) -> str | None:
        """Send the live equivalent of a recorded message, or return why there is none."""


class Session(Node):
    """A client that does as a script or a program tells it, and sees to the upkeep itself."""

    is_in_game = False

    @abstractmethod
    def compose(self, message_type: str, fields: Fields) -> Callable[[float], None]:
        """Check a message, and return what sends it, given the time."""

    def enter(self, options: Fields, now: float) -> None:
        """Begin to join. This ends with `is_in_game` or a `failure`."""
        raise UsageError("this protocol has no way to join; send its own messages instead")

    def concerns_user(self, message: Message) -> bool:
        """False for the answer to something that only netkit asked."""
        return True

    def identity(self) -> Fields:
        """What joining taught us, such as a player id."""
        return {}


@dataclass(frozen=True)
class Service:
    """A server, and the bots that join it, each from a socket of its own."""

    server: Node
    bots: Sequence[Callable[[Peer], Node]] = ()


class Protocol(ABC):
    name: str
    transport = "udp"
    default_port: int | None = None
    serving_port: int | None = None
    """For `serve`, where the usual port needs privilege."""
    discovery: Discovery | None = None
    can_be_asked = False
    """Whether `discover HOST` tries it, though it announces nothing."""
    carriers: tuple[str, ...] = ()
    """The protocols on which it rides."""
    is_cargo = False
    """Whether it is looked for inside any carrier's payloads too."""
    keyboard_type = ""
    """The message type that `send --keys` sends."""

    # Dataclasses of `netkit.core.settings.setting` fields: options for send, broadcast and serve.
    client_settings: type = NoSettings
    announcer_settings: type | None = None
    server_settings: type | None = None

    @property
    def answers_pings(self) -> bool:
        """Whether every server of this protocol must answer its pinger."""
        try:
            return self.name != "raw" and self.pinger(self.transport) is not None
        except UsageError:
            return False

    @property
    def lacks_type(self) -> bool:
        """Whether there is a schema, but no word yet on which of its messages is sent."""
        return False

    def for_sending(self, message_type: str) -> "Protocol":
        """Itself, with whatever the type of an outgoing message settles."""
        return self

    @abstractmethod
    def decoder(self) -> Decoder: ...

    @abstractmethod
    def vocabulary(self) -> Vocabulary: ...

    def pinger(self, transport: str) -> Pinger | None:
        """None if making a connection is the whole of the round trip."""
        raise self._lacks("ping")

    def games(self, message: Message) -> Sequence[Game]:
        """The games that a message announces."""
        return ()

    def announcer(self, settings: Any, interval: float | None, count: int | None) -> Node:
        raise self._lacks("announcement")

    def service(self, settings: Any) -> Service:
        raise self._lacks("server")

    def guest(self, settings: Any, server: Endpoint | None) -> Node:
        """A player in someone else's game: at `server`, or else the first that is heard."""
        raise self._lacks("player for --join")

    def spectator(self, peer: Peer) -> Node:
        """A client that only watches."""
        raise self._lacks("way to join and watch; give an interface or a capture instead")

    def observer(self, games: Sequence[Game] = ()) -> Observer | None:
        """`games` were announced before the traffic that it will see."""
        return None

    def rules(self) -> Sequence[Rule]:
        return ()

    def judge(self) -> Judge:
        raise self._lacks("rules to check; `netkit run` takes checks of your own")

    def held_to(self, standard: CheckOptions) -> "Protocol":
        """Itself, with judges and trials that apply that standard."""
        return self

    def judge_document(self, name: str, text: str) -> list[Verdict]:
        """For a protocol whose states are kept as JSON files."""
        return []

    def server_trial(self, server: Endpoint, games: Sequence[Game], *, intrusive: bool) -> Scenario:
        raise self._lacks("rules to check; `netkit run` takes checks of your own")

    def client_trial(self, patience: float) -> Scenario:
        raise self._lacks("checks for a client")

    def session(self, peer: Peer, transport: str) -> Session:
        raise self._lacks("message types")

    def template(self, message_type: str) -> Fields:
        """A skeleton of the JSON that `plan` accepts as data for that type."""
        raise self._lacks("message types")

    def shape_to_send(self, message_type: str) -> Shape:
        """The fields that a session takes for that type, as far as their kinds are known."""
        shapes = self.vocabulary().fields
        known = dict(shapes[0].members()) if len(shapes) == 1 else {}
        template = self.template(message_type)
        texts = {name: TEXT for name, value in template.items() if isinstance(value, str)}
        return object_of(**known | texts)

    def secret_names(self) -> frozenset[str]:
        """The fields that hold secrets, though their names do not say so."""
        return frozenset()

    def plan(self, order: SendOptions) -> Plan:
        """Check an order before anything is sent."""
        raise self._lacks("message types")

    def server_in(self, message: Message) -> Endpoint | None:
        """The end of this message that must be a server, if the message tells."""
        return None

    def understudy(self, peer: Peer) -> ReplayClient:
        raise self._lacks("session for --adapt to mend")

    def _lacks(self, feature: str) -> UsageError:
        return UsageError(f"{self.name} has no {feature}")
