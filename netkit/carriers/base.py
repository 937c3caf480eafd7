"""What a carrier tells the decoder chain. No parser is imported until its carrier is seen."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, NamedTuple

from netkit.protocol import Decoder, Protocol

if TYPE_CHECKING:
    from netkit.carriers.decryption import Decryption
    from netkit.carriers.messages import Connection
    from netkit.carriers.stream_decoder import DuplexDecoder
    from netkit.shape import Shape
    from netkit.wire.compression import InflationBudget
    from netkit.wire.http_head import HttpUnit


class Carrier(Protocol):
    """A protocol whose messages hold other protocols' packets: see `Message.inner`."""

    transport = "tcp"
    inner_header: Shape | None = None
    """The shape of its messages' `inner_header()`."""
    takes_any_payload = True
    """Whether ANY_CARRIER includes it."""
    carries_streams = False
    """Whether its payloads can be the runs of a byte stream."""
    text_types: tuple[str, ...] = ()
    """The types of message that are shown beside a schema's, when they hold nothing binary."""
    omitted_types: tuple[str, ...] = ()
    """The types of message that stand for unread traffic, which the omissions already count."""


class StreamMatch(NamedTuple):
    """The carrier that a stream was recognised as."""

    carrier: StreamCarrier
    from_client: bool | None
    """None if these bytes could have gone either way."""
    is_start: bool = True
    is_sure: bool = True
    """If not, it counts only once the other direction has matched too, in the other role."""


class ConnectionContext(NamedTuple):
    """What all the connections of one layer share."""

    budget: InflationBudget
    carriers: dict[str, StreamCarrier]
    """By name, as an `Upgrade` header gives it."""


class StreamCarrier(Carrier):
    """A carrier on a byte stream, which is told from the stream's bytes."""

    upgrade_name: str | None = None
    """What an `Upgrade` header calls it, if not by its name."""
    is_unmistakable = False
    """Whether no other carrier's connection can be taken for one of its own."""

    def with_decryption(self, decryption: Decryption) -> StreamCarrier:
        """The carrier for one capture, given that capture's keys."""
        return self

    def decoder(self) -> Decoder:
        """Never called: the chain decodes all stream carriers together, through `open_decoder`."""
        raise NotImplementedError(f"{self.name} is decoded through a Dispatcher")

    @abstractmethod
    def open_decoder(
        self, connection: Connection, context: ConnectionContext, *, is_start: bool
    ) -> DuplexDecoder:
        """The decoder of one connection."""

    def upgrade_decoder(
        self, connection: Connection, response: HttpUnit | None, *, client_is_synced: bool
    ) -> DuplexDecoder | None:
        """The decoder of a connection that HTTP has upgraded to this carrier, if it can be."""
        return None

    def match_start(self, data: bytes) -> StreamMatch | None:
        """Recognise the first bytes of a connection."""
        return None

    def may_yet_start(self, data: bytes) -> bool:
        """Whether more bytes could make these a start."""
        return False

    def match_server(self, data: bytes) -> StreamMatch | None:
        """Guess from a server's first bytes, in a capture that lacks the client's."""
        return None

    def match_midway(self, data: bytes) -> StreamMatch | None:
        """Guess from a segment of a connection whose start the capture missed."""
        return None

    def is_from_client(self, data: bytes) -> bool | None:
        """The direction of a message that is known to be this carrier's, if its bytes tell."""
        return None
