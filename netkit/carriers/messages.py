"""A message on a carrier, and the connection and session that it belongs to."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from netkit.message import Endpoint, Fields, FramingInfo, Message, Packet
from netkit.wire.secrets import masked, masked_bytes, masked_text
from netkit.wire.secrets.text import excerpt_may_hold_secrets
from netkit.wire.text import as_text, compact

OPENING, HEARTBEAT = -2, -1
"""The keys of exchanges that have no id. They are below any id that a carrier uses."""

_SUMMARY_LENGTH = 160
_CONTEXT_LENGTH = 2048
"""How much text is searched, since only its end may mark a secret, as in `user:password@`."""


@dataclass(eq=False)
class Connection:
    """One TCP connection."""

    client: Endpoint
    server: Endpoint
    opening: "CarrierMessage | None" = None
    """The request that made it a WebSocket, or MQTT's CONNECT."""
    is_whole: bool = True
    """Whether the capture has missed none of it."""


@dataclass(eq=False)
class EngineIoSession:
    """One Engine.IO session, over however many connections."""

    id: str | None
    client: Endpoint
    """The client of its first connection."""
    revision: int
    socket_ids: dict[str, str] = field(default_factory=dict)
    """The client's Socket.IO id in each namespace."""


class CarrierMessage(Message):
    session: EngineIoSession | None = None
    carrier: "CarrierMessage | None" = None
    """The message of the layer below."""
    header: Fields | None = None
    """The carriers' details, with no secret masked."""
    is_game = False
    """Whether it is a game's message, and not a carrier's."""
    inner_protocol = ""
    """What the connection's handshake says that its payloads are."""
    length = 0

    def __init__(
        self,
        packet: Packet,
        connection: Connection,
        type: str,
        content: Fields,
        size: int | None = None,
        problems: Sequence[str] = (),
    ) -> None:
        self.packet, self.connection, self.type = packet, connection, type
        self.problems = problems and masked_problems(problems)
        self.content = content
        """The fields, with no secret masked."""
        self.length = len(packet.payload) if size is None else size

    @classmethod
    def on(
        cls,
        carrier: "CarrierMessage",
        type: str,
        content: Fields,
        header: Fields,
        size: int | None = None,
        problems: Sequence[str] = (),
    ) -> Self:
        size = carrier.length if size is None else size
        message = cls(
            carrier.packet, carrier.connection, type, content, size, (*carrier.problems, *problems)
        )
        message.carrier, message.session, message.header = carrier, carrier.session, header
        return message

    @property
    def lowest(self) -> "CarrierMessage":
        """The message of the carrier that is right on the connection."""
        return self if self.carrier is None else self.carrier.lowest

    @property
    def from_client(self) -> bool:
        return self.packet.src == self.connection.client

    @property
    def client(self) -> Endpoint:
        """Who the client is, whichever of its connections this came by."""
        if self.session is not None:
            return self.session.client
        return self.connection.client if self.carrier is None else self.carrier.client

    @property
    def sender(self) -> Endpoint:
        return self.client if self.from_client else self.connection.server

    @property
    def receiver(self) -> Endpoint:
        return self.connection.server if self.from_client else self.client

    @property
    def refusal(self) -> str | None:
        """The server's reason, if this message is a refusal."""
        return self.carrier.refusal if self.carrier else None

    @property
    def time(self) -> float:
        return self.packet.time or 0.0

    @property
    def framing(self) -> FramingInfo | None:  # type: ignore[override]
        return FramingInfo(self.length, self._visible(self.header)) if self.header else None

    def exchange_key(self) -> tuple[int, bool] | None:
        """The key that pairs a request with its reply, and whether this is the request."""
        return self.carrier.exchange_key() if self.carrier else None

    def details(self) -> Fields:
        """The header of the messages in its payload, with no secret masked."""
        return self.header or {}

    def inner_header(self) -> Fields:
        return dict(self._visible(self.details()))

    def fields(self) -> Fields:
        return dict(self._visible(self.content))

    def summary(self) -> str:
        text = self.describe()
        return text if len(text) <= _SUMMARY_LENGTH else text[: _SUMMARY_LENGTH - 3] + "..."

    def describe(self) -> str:
        return f"{self.type} {pairs(self.fields())}".rstrip()

    def excerpt(self, value: Any) -> str:
        """Enough of a value for a summary, with no secret in it."""
        text = (value if type(value) is str else as_text(value))[:_CONTEXT_LENGTH]
        if excerpt_may_hold_secrets(text) and not self.shows_secrets:
            text = masked_text(text)
        return text[: 2 * _SUMMARY_LENGTH]

    def hex_excerpt(self, data: bytes, size: int) -> str:
        data = data[:_CONTEXT_LENGTH]
        return (data if self.shows_secrets else masked_bytes(data))[:size].hex()

    def _visible(self, value: Any) -> Any:
        return value if self.shows_secrets else masked(value)


class StreamEnd(CarrierMessage):
    """Tells what rides on a connection that one direction has ended. It is never shown."""

    def __init__(self, packet: Packet, connection: Connection, protocol: str) -> None:
        super().__init__(packet, connection, "end", {})
        self.protocol = protocol

    def inner(self) -> Sequence[Packet]:
        return (replace(self.packet, carrier=self),)


def masked_problems(problems: Sequence[str]) -> list[str]:
    """Mask the secrets that problems quote. Each keeps its class, which says whose fault it is."""
    return [type(each)(masked_text(each)) for each in problems]


def pairs(fields: Fields) -> str:
    return " ".join(f"{name}={compact(value)}" for name, value in fields.items())


def as_carrier_message(message: Message) -> CarrierMessage | None:
    """The message, or the carrier's around it if its protocol knows nothing of carriers."""
    found = message if isinstance(message, CarrierMessage) else message.packet.carrier
    return found if isinstance(found, CarrierMessage) else None


def carrier_of(message: CarrierMessage) -> CarrierMessage:
    """The message of the carrier right below a game's, or a carrier's own message."""
    return message.carrier if message.is_game and message.carrier else message
