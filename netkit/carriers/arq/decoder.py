"""What the decoders of KCP and ENet share: their flows, and the limits on them."""

from abc import abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from math import inf
from typing import Generic, TypeVar

from netkit.carriers.arq.flow import ArqFlow, Usage
from netkit.carriers.masking import MaskedBytes
from netkit.carriers.messages import Connection
from netkit.core.cache import LruCache
from netkit.message import Endpoint, Message, Packet, counted
from netkit.protocol import Decoder
from netkit.wire.arq.window import REORDER_TIME

MAX_ASSOCIATIONS = 4096
MAX_HELD = 64 * 2**20
"""The limit for all flows. Past it, the two endpoints that hold most are forgotten."""
LIFETIME = 300.0

_FLOW_SIZE = 2048
_REMEMBERED = 16_384

F = TypeVar("F", bound=ArqFlow)


class Association(Generic[F]):
    """The flows between two UDP endpoints, each under its sender and the id in its datagrams."""

    def __init__(self, ends: tuple[Endpoint, Endpoint]) -> None:
        self.ends, self.usage = ends, Usage()
        self.flows: dict[tuple[Endpoint, Hashable], F] = {}
        self.counted_size = 0

    @property
    def size(self) -> int:
        return self.usage.fragments + self.usage.state + _FLOW_SIZE * len(self.flows)

    def bind(self, flow: F, id: Hashable) -> list[Message]:
        """File a flow under an id, and close any other that had it."""
        key = flow.latest.src, id
        earlier, self.flows[key] = self.flows.get(key), flow
        return [] if earlier is None or earlier is flow else list(earlier.close())


class ArqDecoder(Decoder, Generic[F]):
    flow_class: type[F]

    def __init__(self) -> None:
        self._associations = LruCache[tuple[Endpoint, Endpoint], Association[F]](
            MAX_ASSOCIATIONS, LIFETIME
        )
        self._holding: dict[Association[F], None] = {}
        self._seen: LruCache[Hashable, bool] = LruCache(_REMEMBERED)
        self._server_ports: set[int] = set()
        self._size = self._forgotten = 0
        self._expired_at = -inf

    @abstractmethod
    def _read(self, packet: Packet, *, is_certain: bool) -> Sequence[Message] | None:
        """The messages that a datagram completes, or None if it is another protocol's."""

    def expects(self, packet: Packet) -> bool:
        return packet.stream is None and self._find(packet) is not None

    def recognise(self, packet: Packet) -> Sequence[Message] | None:
        return self._read(packet, is_certain=False)

    def decode(self, packet: Packet) -> Sequence[Message]:
        return self._read(packet, is_certain=True) or ()

    def decode_incomplete(self, packet: Packet) -> Sequence[Message]:
        return (MaskedBytes.incomplete(packet, self.name),)

    def note_server_port(self, port: int) -> None:
        self._server_ports.add(port)

    def finish(self) -> Sequence[Message]:
        return [message for each in self._associations.values() for message in self._close(each)]

    def advice(self) -> list[str]:
        if not self._forgotten:
            return []
        limits = f"{MAX_ASSOCIATIONS:,} pairs of endpoints or {MAX_HELD // 2**20} MiB"
        return [f"{counted(self._forgotten, f'{self.name} connection')} forgotten, past {limits}"]

    def _find(self, packet: Packet) -> Association[F] | None:
        return self._associations.get(_ends(packet), -inf)  # one that has expired is removed

    def _open(self, packet: Packet, association: Association[F], from_client: bool | None) -> F:
        """Open the sender's flow of a new connection. By default the lower port is the server's."""
        src, dst, ports = packet.src, packet.dst, self._server_ports
        if (src.port in ports) != (dst.port in ports):
            from_client = dst.port in ports
        elif from_client is None:
            from_client = src.port > dst.port
        connection = Connection(src, dst) if from_client else Connection(dst, src)
        flow = self.flow_class(src, dst, connection, association.usage)
        flow.reverse = self.flow_class(dst, src, connection, association.usage)
        flow.reverse.reverse = flow
        return flow

    def _association(self, packet: Packet) -> Association[F]:
        return self._find(packet) or Association(_ends(packet))

    def _is_new(self, *key: Hashable) -> bool:
        """Whether a sending or an ack is seen for the first time, and is no duplicate."""
        if self._seen.get(key, 0):
            return False
        self._seen.put(key, True, 0)
        return True

    def _malformed(self, packet: Packet, flaw: str) -> Message:
        return MaskedBytes(packet, self.name, "malformed", [flaw])

    def _wants_upkeep(self, packet: Packet) -> bool:
        return self.shows_upkeep or not packet.src

    def _conclude(
        self, association: Association[F], packet: Packet, messages: list[Message], flaw: str | None
    ) -> list[Message]:
        """A datagram's messages and its flaw, with the messages that have timed out by then."""
        messages += self._keep(association, packet)
        if not packet.src:  # bytes given by hand: nothing follows, and even an ack is worth naming
            messages += self.finish()
            messages = [each for each in messages if not each.is_upkeep] or messages
        return [*messages, self._malformed(packet, flaw)] if flaw else messages

    def _keep(self, association: Association[F], packet: Packet) -> Iterator[Message]:
        """Store the state after a datagram, and give up whatever is too old or too much."""
        now = packet.time or 0.0
        if evicted := self._associations.put(association.ends, association, now):
            self._forgotten += 1
            yield from self._close(evicted)
        for expired in self._associations.remove_expired(now):
            yield from self._close(expired)
        self._count(association)
        if abs(now - self._expired_at) > REORDER_TIME / 2:
            self._expired_at = now
            for each in list(self._holding):
                for flow in each.flows.values():
                    yield from flow.expire(now)
                self._count(each)
        while self._size > MAX_HELD:
            self._forgotten += 1
            yield from self._close(max(self._associations.values(), key=lambda a: a.counted_size))

    def _count(self, association: Association[F]) -> None:
        size = association.size
        self._size += size - association.counted_size
        association.counted_size = size
        if association.usage.fragments:
            self._holding[association] = None
        else:
            self._holding.pop(association, None)

    def _close(self, association: Association[F]) -> Iterator[Message]:
        for flow in association.flows.values():
            yield from flow.close()
            yield from flow.reverse.close()
        association.flows.clear()
        self._count(association)
        self._associations.remove(association.ends)


def _ends(packet: Packet) -> tuple[Endpoint, Endpoint]:
    src, dst = packet.src, packet.dst
    return (src, dst) if src < dst else (dst, src)
