"""Decoders that read a carrier's whole messages, and not only their payloads."""

from abc import abstractmethod
from collections.abc import Sequence

from netkit.carriers.messages import CarrierMessage
from netkit.core.cache import LruCache
from netkit.message import Endpoint, Message, Packet, counted
from netkit.protocol import Decoder

MAX_SERVERS = 8192


class MessageDecoder(Decoder):
    """A decoder that takes no bare packet."""

    reads_packets = False

    def expects(self, packet: Packet) -> bool:
        return False

    def recognise(self, packet: Packet) -> None:
        return None

    def decode(self, packet: Packet) -> Sequence[Message]:
        return ()


class WebGameDecoder(MessageDecoder):
    """Finds one game's messages among its carriers', and remembers which servers are its own."""

    def __init__(self) -> None:
        self._server_ports: set[int] = set()
        self._servers: LruCache[Endpoint, bool] = LruCache(MAX_SERVERS)

    @abstractmethod
    def read(self, message: CarrierMessage) -> CarrierMessage | None: ...

    def decode_carried(self, carrier: Message, is_certain: bool) -> Sequence[Message] | None:
        # Unread bytes are no CarrierMessage, but have no type that a game reads either.
        if (found := self.read(carrier)) is None:  # type: ignore[arg-type]
            return None
        # What the game finds wrong in a partial message may follow from what is lacking.
        if carrier.problems and carrier.is_partial:
            found.problems = carrier.problems
        return (found,)

    def note_server_port(self, port: int) -> None:
        self._server_ports.add(port)

    def advice(self) -> list[str]:
        if count := self._servers.evicted_open:
            return [f"{counted(count, 'server')} forgotten, past the limit of {MAX_SERVERS:,}"]
        return []

    def _knows(self, message: CarrierMessage, *, is_proof: object = False) -> bool:
        """Whether the server is one of this game's, as this or an earlier message has proved."""
        server = message.connection.server
        if is_proof or self._servers.get(server, 0):
            self._servers.put(server, True, 0)  # so that one in use is the last to be forgotten
            return True
        return server.port in self._server_ports
