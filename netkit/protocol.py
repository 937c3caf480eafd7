"""The plug-in interface: a Protocol decodes, and offers any of the interfaces that follow it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from netkit.core.settings import NoSettings
from netkit.errors import UsageError
from netkit.message import Endpoint, Fields, Message, Packet, Undecoded
from netkit.shape import TEXT, Shape, Vocabulary, object_of

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

    from netkit.conformance.explanation import Explanation
    from netkit.conformance.judge import CheckOptions, Judge
    from netkit.conformance.rules import Rule, Verdict
    from netkit.conformance.scenario import Scenario
    from netkit.core.discovery import Discovery, Game
    from netkit.core.facts import Observer, Picture
    from netkit.core.node import Node
    from netkit.core.replay import ReplayAdapter, ReplayOptions
    from netkit.core.server import Service
    from netkit.core.session import Peer, Pinger, Plan, SendOptions, Session, SessionTask

    FlowReader = Callable[[Packet], Sequence[Message] | None]
    """Gives a packet's messages, or None, having changed nothing, to leave it to `recognise`."""

SOCKETS = "netkit.net.transports.sockets:SocketTransport"
TRANSPORTS = ("udp", "tcp")
ANY_CARRIER = "*"
"""In `Protocol.over`: every carrier that takes any kind of payload."""

Offered = TypeVar("Offered", bound="Protocol")


class Decoder(ABC):
    """Reads one capture or conversation, so it may remember what it has seen."""

    name: str
    reads_packets = True
    """False for a decoder that can read only its carriers' messages."""
    shows_upkeep = False
    """Set on a carrier's decoder that is to give its `is_upkeep` messages too."""

    @abstractmethod
    def expects(self, packet: Packet) -> bool:
        """Whether the packet's addresses alone mark it as this protocol's."""

    @abstractmethod
    def recognise(self, packet: Packet) -> Sequence[Message] | None:
        """The packet's messages, or None unless it is expected or its content is convincing."""

    @abstractmethod
    def decode(self, packet: Packet) -> Sequence[Message]:
        """The messages of a packet known to be this protocol's. Bad bytes become problems."""

    def reader_for(self, packet: Packet) -> FlowReader | None:
        """Given a packet that it has just recognised, a quick way to read more of that flow."""
        return None

    def decode_incomplete(self, packet: Packet) -> Sequence[Message]:
        """Decode a packet with `missing` bytes, which must never be read as if it were whole."""
        return (Undecoded.incomplete(packet, self.name),)

    def decode_carried(self, carrier: Message, is_certain: bool) -> Sequence[Message] | None:
        """The messages inside a carrier's message, or None if it holds none of this protocol's.

        Each payload is read as a packet. A decoder that needs more than payloads overrides this.
        """
        found: list[Message] | None = None
        for packet in carrier.inner():
            if packet.missing or packet.ends_stream:
                messages = self.interrupt(packet)
            else:
                messages = self.decode_payload(packet, is_certain)
                for message in messages or () if carrier.problems else ():
                    message.problems = [*carrier.problems, *message.problems]
            if messages is not None:
                found = [*(found or ()), *messages]
        return found

    def decode_payload(self, packet: Packet, is_certain: bool) -> Sequence[Message] | None:
        """The messages in one whole payload of a carrier, or None if it is not this protocol's."""
        if not packet.payload:
            return None
        return self.decode(packet) if is_certain else self.recognise(packet)

    def interrupt(self, packet: Packet) -> Sequence[Message] | None:
        """A carrier lost a payload, or ended. Gives up any message that spans its payloads."""
        return None

    def needs_reply(self, request: Message) -> bool:
        """Whether only the reply to a carrier's request will show if it is this protocol's."""
        return False

    def finish(self) -> Sequence[Message]:
        """The capture has ended. A carrier on UDP gives up the messages that it still holds."""
        return ()

    def note_server_port(self, port: int) -> None:
        """Learn a server's port, which helps a protocol whose two directions differ."""

    @property
    def reclaimed_bytes(self) -> int:
        """The bytes that it did not recognise at first, but did once more had come."""
        return 0

    def advice(self) -> list[str]:
        """Closing remarks: what it left out, and how other traffic might be made to decode."""
        return []


class Protocol(ABC):
    name: str
    transport = "udp"
    default_port: int | None = None
    tls_port: int | None = None
    """The port for TLS. With one, targets are URLs, which may have a login and a path."""
    needs_tls = False
    """Whether its targets are over TLS, though their scheme does not say so."""
    takes_query = False
    """Whether a target that is no URL may end in options for it, as in `?conv=7`."""
    has_framing = True
    """Whether it can cut a bare TCP stream into messages."""
    needs_broker = False
    """Whether its clients use an MQTT broker besides their target."""
    transport_class = SOCKETS
    """The class that does its clients' I/O, as `module:Class`."""
    discovery: Discovery | None = None
    feature: ClassVar[str]
    """An interface's name in the error for a protocol that does not offer it."""

    @cached_property
    def over(self) -> tuple[str, ...]:
        """What it rides on, the usual one first: `udp`, `tcp`, carriers' names or ANY_CARRIER."""
        return (self.transport,)

    @abstractmethod
    def decoder(self) -> Decoder: ...

    @abstractmethod
    def vocabulary(self) -> Vocabulary: ...

    def games(self, message: Message) -> Sequence[Game]:
        """The games that a message announces."""
        return ()

    def server_in(self, message: Message) -> Endpoint | None:
        """The end of this message that must be a server, if the message tells."""
        return None

    def observer(self, games: Sequence[Game] = ()) -> Observer | None:
        """What `stats` and `watch` learn from. `games` were announced before its traffic."""
        return None

    def require(self, interface: type[Offered]) -> Offered:
        """This protocol as one of the interfaces below, or an error that says what it lacks."""
        if not isinstance(self, interface):
            raise UsageError(f"{self.name} has no {interface.feature}")
        return self


class Playable(Protocol):
    """A protocol that `send`, `run` and the API's client can speak."""

    feature = "message types"
    client_settings: type = NoSettings
    """A dataclass of `core.settings.setting` fields, which become options of `send`."""
    keyboard_type = ""
    """The message type that `send --keys` sends."""
    keyboard_help = ""
    """What its keys do, for the user."""

    @abstractmethod
    def session(self, peer: Peer) -> Session: ...

    @abstractmethod
    def template(self, message_type: str) -> Fields:
        """A skeleton of the JSON that `plan` accepts as data for that type."""

    @abstractmethod
    def plan(self, options: SendOptions) -> Plan:
        """Check what `send` was asked for, before anything is sent."""

    def plan_bytes(self, payload: bytes, options: SendOptions) -> Plan:
        from netkit.core.exchange import plan_exchange

        return plan_exchange([payload], options)

    def shape_to_send(self, message_type: str) -> Shape:
        """The fields that a session takes for that type, as far as their kinds are known."""
        shapes = self.vocabulary().fields
        known = dict(shapes[0].members()) if len(shapes) == 1 else {}
        template = self.template(message_type)
        texts = {name: TEXT for name, value in template.items() if isinstance(value, str)}
        return object_of(**known | texts)

    def login_shape(self) -> Shape | None:
        """The fields of its login, if that is made of its own messages."""
        return None

    def with_login(self, fields: Fields) -> Playable:
        """The protocol, with these values in its login."""
        raise UsageError("--login is for a profile that has a login under [session]")

    def secret_names(self) -> frozenset[str]:
        """The fields that hold secrets, though their names do not say so."""
        return frozenset()


class Reflective(Playable):
    """A protocol whose servers tell what they take, so that `send` with no type lists it."""

    @abstractmethod
    def plan_template(self, options: SendOptions) -> Plan:
        """A client that reports one Event, `template`, with the skeleton as its `fields`."""


class Pingable(Protocol):
    """A protocol whose servers `ping` can time."""

    feature = "ping"

    @abstractmethod
    def pinger(self, peer: Peer) -> Pinger | Session | None:
        """A session if it pings through a carrier, or None if connecting is the round trip."""


class Replayable(Protocol):
    """A protocol whose recorded ids `replay --adapt` can rewrite for a live server."""

    feature = "session for --adapt to mend"

    @abstractmethod
    def replay_adapter(self, options: ReplayOptions) -> ReplayAdapter: ...


class Watchable(Protocol):
    """A protocol whose games `watch TARGET` can join."""

    feature = "way to join and watch; give an interface or a capture instead"
    watching = "joined to watch"
    """What its spectator does, for the status line."""

    @abstractmethod
    def spectator(self, peer: Peer) -> Node: ...


class Identifiable(Protocol):
    """A protocol whose servers announce nothing, but answer `discover HOST`."""

    feature = "way to be told from other servers; try ping"

    @abstractmethod
    def identify(self, peer: Peer) -> SessionTask[list[Game]]:
        """A client that asks what the server is. It finds no games if it is another protocol's."""


class Announceable(Protocol):
    """A protocol whose announcements `broadcast` can send."""

    feature = "announcement for broadcast to send"
    announcer_settings: type | None = None

    @abstractmethod
    def announcer(self, settings: Any, interval: float | None, count: int | None) -> Node: ...


class Servable(Protocol):
    """A protocol with a server for `serve`."""

    feature = "server for serve to run"
    server_settings: type = NoSettings
    server_transport_class = SOCKETS
    serving_port: int | None = None
    """The port to serve on, if the usual one needs privilege."""

    @abstractmethod
    def service(self, settings: Any) -> Service: ...


class Joinable(Servable):
    """A protocol with a player for `serve --join`."""

    feature = "player for --join"

    @abstractmethod
    def guest(self, settings: Any, server: Endpoint | None) -> Node:
        """A player in someone else's game: at `server`, or else the first that is heard."""


class Checkable(Protocol):
    """A protocol with rules for `check`."""

    feature = "rules to check; `netkit run` takes checks of your own"
    check_package: str | None = None
    """A package whose modules `topics` and `explanations` hold the texts for a fuller report."""

    @abstractmethod
    def rules(self) -> Sequence[Rule]: ...

    @abstractmethod
    def judge(self, options: CheckOptions) -> Judge: ...

    @abstractmethod
    def scenario(self, peer: Peer, options: CheckOptions) -> Scenario:
        """The scenario that probes a live server."""

    def client_scenario(self, timeout: float) -> Scenario:
        """The scenario that hosts a game for a live client, which has `timeout` seconds to join."""
        raise UsageError(f"{self.name} has no checks for a client")

    def judge_document(self, name: str, text: str) -> list[Verdict]:
        """Judge a JSON file, if the protocol's states are kept as such."""
        return []

    def topics(self) -> Mapping[str, str]:
        """The parts of the protocol in a few words, each with its rules as `--rule` takes them."""
        return self._texts("topics", "TOPICS")

    def common_causes(self) -> Mapping[str, Sequence[str]]:
        """For a rule, others whose usual mistake breaks it too, besides those that it follows."""
        return self._texts("topics", "COMMON_CAUSES")

    def explanations(self) -> Mapping[str, Explanation]:
        """What `check --explain` and the web page say about each rule."""
        return self._texts("explanations", "EXPLANATIONS")

    def draw_state(self, rule: str, message: Message, game: Game | None) -> Picture | None:
        """The field in a message, if it has one and the rule is about that."""
        return None

    def _texts(self, module: str, name: str) -> Mapping[str, Any]:
        if self.check_package is None:
            return {}
        return getattr(import_module(f"{self.check_package}.{module}"), name, {})
