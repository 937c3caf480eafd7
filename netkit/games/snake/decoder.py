"""Recognising and decoding Snake on any port."""

import re
from collections.abc import Callable, Sequence
from math import inf
from typing import Any

from netkit.core.cache import LruCache
from netkit.games.snake.codec.constants import ALL_HOSTS_GROUP, GROUP, V2_GROUP
from netkit.games.snake.codec.revisions import (
    MODERN,
    OLD,
    SAME_IN_OLD_AND_MODERN,
    V2,
    Revision,
    revision_of,
)
from netkit.games.snake.codec.schema.modern_pb2 import GameMessage
from netkit.games.snake.codec.summaries import SUMMARIES
from netkit.message import Endpoint, Fields, Message, Packet, Undecoded
from netkit.protocol import Decoder
from netkit.shape import Shape
from netkit.wire.protobuf.mapping import to_fields
from netkit.wire.protobuf.shapes import shape_of
from netkit.wire.ranges import LocatableMessage, Locator

NO_TYPE = "no message type is set"
MAX_ENDPOINTS = 4096
ENDPOINT_LIFETIME = 60.0
"""After this much silence, the port may have passed to another program."""

_MAX_NOTED = 256
_GROUPS = {GROUP: MODERN, ALL_HOSTS_GROUP: MODERN, V2_GROUP: V2}
_TYPES_WITHOUT_TEXT = frozenset({"ping", "ack", "steer", "role_change", "discover"})
_which_oneof: Callable[[Any, str], str | None] = GameMessage.WhichOneof
_from_string = GameMessage.FromString
# Nine messages in ten are a ping or an ack as encoders write it: msg_seq, then the empty body and
# perhaps the two ids, in either order. Such bytes are flawless, which is quicker to see than to
# test for.
_IDS = rb"(?:\x50[\x00-\x7f])?+(?:\x58[\x00-\x7f])?+"
_PLAIN_PING_OR_ACK = re.compile(
    rb"\x08[\x80-\xff]{,8}+[\x01-\x7f](?:%b(?=..\Z))?(?:(?P<ping>\x12)|(?P<ack>\x22))\x00%b"
    % (_IDS, _IDS)
)


class SnakeMessage(LocatableMessage):
    def __init__(
        self, packet: Packet, protocol: str, type: str, proto: Any, problems: Sequence[str] = ()
    ) -> None:
        self.packet = packet
        self.protocol = protocol
        self.type = type
        self.proto = proto
        self.problems = problems

    def fields(self) -> Fields:
        return to_fields(self.proto)

    def shape(self) -> Shape:
        return shape_of(self.proto.DESCRIPTOR)

    def locator(self) -> Locator:
        from netkit.wire.protobuf.ranges import SchemaLocator

        return SchemaLocator(self.proto.DESCRIPTOR)

    def summary(self) -> str:
        summarise = SUMMARIES.get(self.type)
        return self.type if summarise is None else summarise(self.proto)


class SnakeDecoder(Decoder):
    """An endpoint that has sent a flawless message is Snake's, and so is all it sends or gets."""

    name = MODERN.name

    def __init__(self) -> None:
        self._senders: LruCache[Endpoint, Revision] = LruCache(MAX_ENDPOINTS, ENDPOINT_LIFETIME)
        self._noted: dict[Endpoint, float] = {}
        """When a few modern senders were last stored. Once a second is enough, and quicker."""
        self._has_seen_old = False

    def expects(self, packet: Packet) -> bool:
        return packet.stream is None and self._known_revision(packet) is not None

    def recognise(self, packet: Packet) -> Sequence[Message] | None:
        if packet.stream is not None:
            return None
        proto: Any
        if plain := _PLAIN_PING_OR_ACK.fullmatch(packet.payload):
            proto, kind = _from_string(packet.payload), plain.lastgroup
        else:
            proto = MODERN.codec.parse_whole(packet.payload)
            kind = proto and _which_oneof(proto, "Type")
        if kind and (kind in _TYPES_WITHOUT_TEXT or not MODERN.codec.has_bad_value(proto)):
            inherits = self._has_seen_old and kind in SAME_IN_OLD_AND_MODERN
            revision = OLD if inherits and self._known_revision(packet) is OLD else MODERN
            now = packet.time or 0.0
            if revision is not MODERN or not 0.0 <= now - self._noted.get(packet.src, inf) < 1.0:
                self._note_sender(packet.src, revision, now)
            return (SnakeMessage(packet, revision.name, kind, proto),)
        if self.expects(packet) or _is_convincing(packet.payload):
            return self.decode(packet)
        return None

    def decode(self, packet: Packet) -> Sequence[Message]:
        payload = packet.payload
        revision = revision_of(payload) or self._known_revision(packet) or MODERN
        proto, problems = revision.codec.parse(payload)
        if proto is None:
            salvaged = revision.codec.salvage(payload)
            return (Undecoded(packet, revision.name, "malformed", problems, salvaged),)
        kind = proto.WhichOneof("Type")
        if kind is None:
            problems = [*problems, NO_TYPE]
            return (Undecoded(packet, revision.name, "malformed", problems, to_fields(proto)),)
        if packet.src:
            self._note_sender(packet.src, revision, packet.time or 0.0)
            self._has_seen_old |= revision is OLD
        return (SnakeMessage(packet, revision.name, kind, proto, problems),)

    def _note_sender(self, src: Endpoint, revision: Revision, now: float) -> None:
        self._senders.put(src, revision, now)
        if len(self._noted) == _MAX_NOTED:
            self._noted.clear()
        self._noted[src] = now if revision is MODERN else inf

    def _known_revision(self, packet: Packet) -> Revision | None:
        now = packet.time or 0.0
        senders = self._senders
        return (
            senders.get(packet.src, now) or senders.get(packet.dst, now) or _GROUPS.get(packet.dst)
        )


def _is_convincing(payload: bytes) -> bool:
    """Whether an unknown sender's payload is Snake, though it is not flawless modern Snake."""
    if not payload or payload[0] > 0x8A:  # above the first byte of any envelope field's tag
        return False
    revision = revision_of(payload)
    if revision is None:
        return False
    proto = revision.codec.parse_clean(payload)
    if proto is not None:
        return proto.WhichOneof("Type") is not None and (
            revision is not V2 or proto.protocol_version == 2
        )
    # These have so many required fields that finding them all outweighs a flaw elsewhere.
    message = read(payload)
    return message is not None and message.WhichOneof("Type") in ("state", "join")


def read(payload: bytes) -> GameMessage | None:
    """A modern message that a node can act on: it parses and has its required fields."""
    proto: GameMessage | None = MODERN.codec.parse_leniently(payload)
    return proto if proto is not None and proto.IsInitialized() else None
