"""Finding a service on ports that its profile does not list."""

from dataclasses import dataclass, field
from functools import cached_property

from netkit.core.cache import LruCache
from netkit.message import Endpoint, Packet, counted, ends_of
from netkit.profile.evidence import Tally, count_fields, fits
from netkit.profile.reader import ProfileReader
from netkit.profile.type_table import TypeTable
from netkit.wire.framing import IncompleteError
from netkit.wire.protobuf.records import MalformedError
from netkit.wire.protobuf.root_type import RootType, root_type

CLEAR_FIELDS = 6
"""A datagram that has this many different fields, and no unknown one, does not fit by chance."""

_MAX_CONVERSATIONS = 1024
_MAX_NAMED_PORTS = 4
_MAX_TYPES_TO_TRY = 50


@dataclass
class _PortEvidence:
    server: Endpoint
    """The receiver of its first packet, until a stream or a type tells better."""
    tally: Tally = field(default_factory=Tally)
    is_read: bool = False
    unread: int = 0


class PortFinder:
    """Takes the UDP conversations that are clearly a service's, and names the port of the rest."""

    def __init__(self, types: TypeTable, reader: ProfileReader) -> None:
        self._types, self._reader = types, reader
        self._conversations: LruCache[frozenset[Endpoint], _PortEvidence] = LruCache(
            _MAX_CONVERSATIONS
        )
        self._shared_ports: set[int] = set()
        self.has_found_any = False

    def has_found(self, packet: Packet) -> bool:
        conversation = self._conversations.get(ends_of(packet), 0)
        return conversation is not None and conversation.is_read and packet.stream is None

    def finds(self, packet: Packet) -> bool:
        """Weigh a packet that is on other ports, and say whether its conversation is to be read."""
        if not packet.payload:
            return False
        if (conversation := self._conversations.get(ends_of(packet), 0)) is None:
            conversation = _PortEvidence(packet.dst)
            self._conversations.put(ends_of(packet), conversation, 0)
        tally, is_datagram = conversation.tally, packet.stream is None and packet.carrier is None
        if not tally.has_enough or (is_datagram and tally.mostly_fits):
            is_clear = self._weigh(packet, conversation)
            if is_clear and self._types.roots and is_datagram and tally.mostly_fits:
                conversation.is_read = self.has_found_any = True
                self._reader.chooser.server_ports.add(conversation.server.port)
                return True
        conversation.unread += 1
        return False

    def note_read(self, packet: Packet) -> None:
        """Note the port that this service was read on, where its port sharer must be too."""
        from_client = self._reader.chooser.is_from_client(packet)
        port = (packet.dst if from_client else packet.src).port
        if from_client is not None and port not in self._reader.chooser.server_ports:
            self._shared_ports.add(port)

    def advice(self) -> list[str]:
        name, by_port = self._types.spec.name, dict[int, list[_PortEvidence]]()
        for each in self._conversations.values():
            if each.tally.mostly_fits:
                by_port.setdefault(each.server.port, []).append(each)
        lines = [_advice(name, port, each) for port, each in by_port.items()]
        if sharer := self._types.port_sharer:
            lines += (
                f"{name} is on port {port}, which its profile does not list;"
                f" to read {sharer.spec.name} there too, add --protocol {name}:{port}"
                for port in sorted(self._shared_ports)
            )
        more = len(lines) - _MAX_NAMED_PORTS
        rest = [f"{name} also fits on {counted(more, 'other port')}"] if more > 0 else []
        return lines[:_MAX_NAMED_PORTS] + rest

    def _weigh(self, packet: Packet, conversation: _PortEvidence) -> bool:
        """Count whether the first message fits. True if it could be no other service's."""
        try:
            unit = next(self._reader.units(packet))
        except MalformedError as error:
            if packet.stream is None or not isinstance(error, IncompleteError):
                conversation.tally.add(False)
            return False
        if not unit.body:
            return False
        possible = self._reader.types_of(unit, packet) if self._types.roots else self._schema_roots
        roots = [each for each in possible if fits(each, unit.body, 1)]
        conversation.tally.add(bool(roots))
        if roots and (from_client := self._is_from_client(packet, roots)) is not None:
            conversation.server = packet.dst if from_client else packet.src
        if not any(count_fields(root, unit.body) >= CLEAR_FIELDS for root in roots):
            return False
        rivals = (root for other in self._types.others for root in other.roots)
        return not any(fits(root, unit.body, 1) for root in rivals)

    @cached_property
    def _schema_roots(self) -> list[RootType]:
        """The types to try while the service has none."""
        roots = self._types.schema.roots() if self._types.schema else []
        return [root_type(each) for each in roots[:_MAX_TYPES_TO_TRY]]

    def _is_from_client(self, packet: Packet, roots: list[RootType]) -> bool | None:
        sides = [side for side in (True, False) if set(roots) & set(self._types.sent_by(side))]
        return sides[0] if len(sides) == 1 else self._reader.chooser.is_from_client(packet)


def _advice(name: str, port: int, conversations: list[_PortEvidence]) -> str:
    fact = f"the traffic on port {port} fits {name}, though its profile does not list that port"
    if unread := sum(each.unread for each in conversations):
        return f"{fact}; to read {counted(unread, 'more packet')}, add --protocol {name}:{port}"
    return f"{fact}, and is read as that"
