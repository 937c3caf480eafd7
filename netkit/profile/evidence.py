"""Weighing whether a flow is of a type, since short bodies parse as almost anything."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from netkit.core.cache import LruCache
from netkit.message import Packet
from netkit.profile.type_chooser import route_in
from netkit.wire.protobuf.mapping import to_fields
from netkit.wire.protobuf.root_type import RootType
from netkit.wire.protobuf.schemaless import looks_like_protobuf
from netkit.wire.text import is_text

FAIR_SHARE = 0.5
"""A type fits a payload if it understands this much of it. A schema may be out of date."""

_MAX_FLOWS = 4096
_ENOUGH_TRIES = 8
_FITTING_SHARE = 0.75


@dataclass
class Tally:
    """How many of a flow's bodies have fitted."""

    fitting: int = 0
    tried: int = 0

    def add(self, fits: bool) -> None:
        self.fitting += fits
        self.tried += 1

    @property
    def mostly_fits(self) -> bool:
        return self.fitting >= max(_FITTING_SHARE * self.tried, 1)

    @property
    def has_enough(self) -> bool:
        return self.tried >= _ENOUGH_TRIES


class TypeDoubts:
    """Finds the flows that a detected type fits only in part, as it would another protocol's."""

    def __init__(self) -> None:
        self._tallies: LruCache[object, Tally] = LruCache(_MAX_FLOWS)

    def is_trusted(self, packet: Packet) -> bool:
        tally = self._tallies.get(_flow_of(packet), 0)
        return tally is not None and tally.has_enough and tally.mostly_fits

    def weigh(self, body: bytes, roots: Sequence[RootType], packet: Packet) -> str | None:
        """Count a body, and give the reason if its flow's type is in doubt."""
        if self.is_trusted(packet):
            return None
        tally = self._tallies.use(_flow_of(packet), Tally)
        is_fit = any(fits(root, body, FAIR_SHARE) for root in roots)
        if body and (is_fit or looks_like_protobuf(body)):  # damage says nothing of the type
            tally.add(is_fit)
        if tally.mostly_fits or not tally.tried:
            return None
        return f"it fits {tally.fitting} of {tally.tried} in this flow so far"


def _flow_of(packet: Packet) -> object:
    return packet.src, packet.dst, packet.carrier and route_in(packet)


def fits(root: RootType, body: bytes, share: float) -> bool:
    """Whether a type understands this share of a body, and takes no nested message for text."""
    if root.codec.share_understood(body) < share:
        return False
    texts = (value.encode() for _, value in _values(root, body) if isinstance(value, str))
    return not any(text and not is_text(text) and looks_like_protobuf(text) for text in texts)


def count_fields(root: RootType, body: bytes) -> int:
    """How many different fields are set in a body that fits, at any depth."""
    return len({path for path, _ in _values(root, body)})


def _values(root: RootType, body: bytes) -> Iterator[tuple[str, Any]]:
    pending = list(to_fields(root.codec.parse_leniently(body)).items())  # type: ignore[arg-type]
    for path, value in pending:  # which grows
        yield path, value
        if isinstance(value, dict):
            pending += ((f"{path}.{name}", each) for name, each in value.items())
        elif isinstance(value, list):
            pending += ((path, each) for each in value)
