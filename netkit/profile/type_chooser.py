"""Choosing a body's type from its context: its id, topic, path, port, direction and place."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from weakref import WeakSet

from netkit.carriers.messages import CarrierMessage
from netkit.message import CaptureProblem, Message, Packet, Stream
from netkit.profile.type_table import Roots, TypeTable
from netkit.wire.mqtt import topic_matches
from netkit.wire.protobuf.raw_type import plain_type
from netkit.wire.protobuf.root_type import RootType

_MAX_NAMED = 4


class TypeChooser:
    def __init__(self, types: TypeTable) -> None:
        self._types = types
        self.server_ports = set(types.spec.ports)
        self._has_routes = bool(types.by_topic or types.by_path)
        self._latest: tuple[Message | None, Roots | None] = None, None
        """The carrier's message that was last routed, which is asked about several times."""
        self._begun: WeakSet[Stream] = WeakSet()
        self._discovery_port = None
        self._discovery_roots: list[RootType] = []
        if discovery := types.spec.discovery:
            self._discovery_port = discovery.address.port
            self._discovery_roots = [types.find(discovery.announcement, from_client=False).root]
            if discovery.query:
                self._discovery_roots.append(types.find(discovery.query).root)

    def candidates(self, type_id: int | None, packet: Packet) -> Sequence[RootType]:
        """The types that this message may have, likeliest first."""
        types, from_client = self._types, self.is_from_client(packet)
        if type_id in types.by_id and (numbered := types.by_id[type_id].by_side[from_client]):
            return numbered
        if (routed := self.routed(packet)) is not None:
            return routed.by_side[from_client]
        usual, stream = types.usual.by_side[from_client], packet.stream
        if (first := types.first.by_side[from_client]) and stream not in self._begun:
            is_first = stream is not None and stream.from_client is not None
            usual = first if is_first else list(dict.fromkeys([*usual, *first]))
        if self._has_routes and not usual and not route_in(packet):
            return types.sent_by(from_client)  # the capture lacks its topic or its request
        if stream is not None or self._discovery_port not in (packet.src.port, packet.dst.port):
            return usual
        return [
            *(usual if self._discovery_port in self.server_ports else ()),
            *self._discovery_roots,
        ]

    def note_begun(self, packet: Packet) -> None:
        """The packet's stream is past its first message."""
        if packet.stream is not None:
            self._begun.add(packet.stream)

    def routed(self, packet: Packet) -> Roots | None:
        """The types of the first topic filter or path that matches."""
        if not self._has_routes:
            return None
        if packet.carrier is not self._latest[0]:
            self._latest = packet.carrier, self._match(packet)
        return self._latest[1]

    def is_off_route(self, packet: Packet) -> bool:
        """Whether its topic or path is for text, or the profile gives types only to others."""
        if (routed := self.routed(packet)) is not None:
            return routed.by_side[self.is_from_client(packet)] in ([], [plain_type("text")])
        has_default = self._types.by_id or self._types.usual.by_side[None]
        return self._has_routes and not has_default and route_in(packet) is not None

    def is_from_client(self, packet: Packet) -> bool | None:
        if packet.stream is not None and packet.stream.from_client is not None:
            return packet.stream.from_client
        to_server = packet.dst.port in self.server_ports
        if to_server != (packet.src.port in self.server_ports):
            return to_server
        return packet.carrier.from_client if isinstance(packet.carrier, CarrierMessage) else None

    def _match(self, packet: Packet) -> Roots | None:
        match route_in(packet):
            case "topic", topic:
                found = (v for k, v in self._types.by_topic.items() if topic_matches(k, topic))
            case "path", path:
                found = (v for k, v in self._types.by_path.items() if fnmatchcase(path, k))
            case _:
                return None
        return next(found, None)


def best_fit(body: bytes, candidates: Sequence[RootType]) -> tuple[RootType, list[str]]:
    """The type that understands most of a body, and a problem if others fit it as well."""
    shares = {root: root.codec.share_understood(body) for root in candidates}
    best = max(shares.values())
    chosen, *rivals = (root for root, share in shares.items() if share == best)
    if not (rivals and best):
        return chosen, []
    names = [each.descriptor.name for each in rivals]
    more = f" and {len(names) - _MAX_NAMED} more" if len(names) > _MAX_NAMED else ""
    others = ", ".join(names[:_MAX_NAMED]) + more
    return chosen, [CaptureProblem(f"{chosen.descriptor.name} is a guess: it also fits {others}")]


def route_in(packet: Packet) -> tuple[str, str] | None:
    """`topic` or `path`, with the one that its carrier gives a payload."""
    details = packet.carrier.details() if isinstance(packet.carrier, CarrierMessage) else {}
    if details.get("topic"):
        return "topic", details["topic"]
    if (details.get("status") or 0) >= 300:  # whose body is not the one that the path promises
        return "failure", ""
    if path := details.get("path"):
        is_url = not path.startswith("/") and "://" in path  # as in a request to a proxy
        return "path", ("/" + path.split("/", 3)[-1] if is_url else path).partition("?")[0]
    return None
