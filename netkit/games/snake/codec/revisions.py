"""Telling the old, modern and v2 revisions apart.

That a payload parses is no test, since an old State parses as a modern one and a modern Join as
an old one. The field numbers that are present decide.
"""

from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from netkit.games.snake.codec.schema import modern_pb2, old_pb2, v2_pb2
from netkit.wire.protobuf.codec import Codec
from netkit.wire.protobuf.records import MalformedError, Record, WireType, read_records

_MAX_RECORDS = 2000
"""So many fields show the revision. Junk can hold 30,000, which would stall a live capture."""


@dataclass(frozen=True, eq=False)
class Revision:
    name: str
    codec: Codec[Any]


MODERN = Revision("snake", Codec(modern_pb2.GameMessage))
OLD = Revision("snake-old", Codec(old_pb2.GameMessage))
V2 = Revision("snake-v2", Codec(v2_pb2.GameMessage))

SAME_IN_OLD_AND_MODERN = frozenset({"ping", "steer", "ack", "error", "role_change"})

_STATE, _ANNOUNCEMENT, _JOIN, _DISCOVER, _VERSION = 5, 6, 7, 12, 13


def revision_of(payload: bytes) -> Revision | None:
    """Return a payload's revision, or None if the payload does not show it."""
    envelope = _fields(payload, 0, len(payload))
    if _VERSION in envelope and envelope[_VERSION].wire_type is WireType.VARINT:
        return V2
    if _DISCOVER in envelope:
        return MODERN
    if announcement := _inside(payload, envelope.get(_ANNOUNCEMENT)):
        return OLD if 2 in announcement else MODERN  # a config that is not inside a game
    if join := _inside(payload, envelope.get(_JOIN)):
        return MODERN if join.keys() & {4, 5} else OLD  # a game name or a requested role
    body = _inside(payload, envelope.get(_STATE))
    if state := _inside(payload, body.get(1)):
        return OLD if 5 in state and state[5].wire_type is WireType.BYTES else MODERN  # a config
    return None


def _inside(payload: bytes, parent: Record | None) -> dict[int, Record]:
    if parent is None or parent.wire_type is not WireType.BYTES:
        return {}
    return _fields(payload, parent.start, parent.end)


def _fields(payload: bytes, start: int, end: int) -> dict[int, Record]:
    """Return the fields that can be read, by number."""
    fields = {}
    with suppress(MalformedError):
        for record in islice(read_records(payload, start, end), _MAX_RECORDS):
            fields[record.number] = record
    return fields
