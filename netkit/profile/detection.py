"""Telling from the traffic which streams are a game's, and which type it sends."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import cast

from google.protobuf.descriptor import Descriptor

from netkit.carriers.protobuf.messages import GuessedMessage
from netkit.core.cache import LruCache
from netkit.core.node import NEVER
from netkit.errors import UsageError
from netkit.message import Message, Packet, Stream, counted
from netkit.profile.evidence import FAIR_SHARE
from netkit.wire.protobuf.root_type import root_type
from netkit.wire.protobuf.schema import Schema

_MAX_STREAMS = 32
_MAX_BYTES = 2**20
_MAX_PACKETS = 1024
_SAMPLE_SIZE = 300
_LISTED = 8
_COVERAGE = 0.9
"""Of the payloads that fit any type, the winner must fit this share."""


@dataclass
class _HeldSegments:
    packets: list[Packet] = field(default_factory=list)
    data: bytearray = field(default_factory=bytearray)


class StreamDetector:
    """Holds the first segments of streams that may or may not be a game's.

    Almost any bytes read as the start of a long message, so only a whole one is evidence.
    `fits` judges the first message in a packet, and gives None if that is unfinished.
    """

    def __init__(self, fits: Callable[[Packet], bool | None]) -> None:
        self._fits = fits
        self._starts: LruCache[Stream | None, _HeldSegments] = LruCache(_MAX_STREAMS, NEVER)

    def convinces(self, packet: Packet) -> bool:
        """Whether a message ends in this packet. If so, `take` has the packets that began it."""
        start = self._starts.remove(packet.stream)
        if not packet.payload:
            return False
        if start is not None:
            start.data += packet.payload
            joined = self._fits(replace(packet, payload=cast(bytes, start.data)))
            if joined:
                self._starts.put(packet.stream, start, 0)
                return True
            is_too_long = len(start.data) > _MAX_BYTES or len(start.packets) >= _MAX_PACKETS
            start = None if joined is False or is_too_long else start
        alone = self._fits(packet)  # a capture may begin inside a message
        if not alone and (start is not None or alone is None):
            start = start or _HeldSegments(data=bytearray(packet.payload))
            start.packets.append(packet)
            self._starts.put(packet.stream, start, 0)
        return bool(alone)

    def take(self, stream: Stream | None) -> list[Packet]:
        start = self._starts.remove(stream)
        return [] if start is None else start.packets


class TypeDetector:
    """Finds the type that is sent. Each payload votes for the types that understand most of it."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._votes: Counter[Descriptor] = Counter()
        self._sole_votes: Counter[Descriptor] = Counter()
        """From the payloads that leave no doubt."""
        self._fitting = 0

    @property
    def has_enough(self) -> bool:
        return self._fitting >= _SAMPLE_SIZE

    def add(self, messages: Iterable[Message]) -> None:
        """Count messages that were decoded with no type, which only took their framing off."""
        for message in messages:
            if isinstance(message, GuessedMessage) and message.body and not self.has_enough:
                self._vote(message.body)

    def _vote(self, payload: bytes) -> None:
        shares = {
            each: root_type(each).codec.share_understood(payload) for each in self._schema.messages
        }
        if (best := max(shares.values(), default=0)) < FAIR_SHARE:
            return
        self._fitting += 1
        winners = [each for each, share in shares.items() if share == best]
        self._votes.update(winners)
        self._sole_votes.update(winners if len(winners) == 1 and best == 1 else ())

    def leader(self) -> Descriptor | None:
        most = max(self._votes.values(), default=0)
        leaders = [each for each, count in self._votes.items() if count == most]
        if len(leaders) > 1:
            leaders = [each for each in self._schema.roots() if each in leaders]
        return leaders[0] if len(leaders) == 1 and most >= _COVERAGE * self._fitting else None

    def conclude(self, hint: Callable[[str], None], advice: list[str]) -> list[str]:
        """The full names of the types that are sent, or an error that lists the candidates."""
        sample = counted(self._fitting, "sampled payload")
        if leader := self.leader():
            hint(f"reading as {leader.full_name}, which fits {self._votes[leader]} of {sample}")
            return [leader.full_name]
        if self._sole_votes and self._sole_votes.total() >= _COVERAGE * self._fitting:
            hint(f"reading each as the type that fits it. Of {sample}: {_listed(self._sole_votes)}")
            return [each.full_name for each in self._sole_votes]
        if not self._votes:
            first = next(iter(advice), "`netkit learn` finds a framing, if there is one")
            raise UsageError(f"no message in the schema fits this traffic; {first}")
        raise UsageError(
            "several messages fit; choose with --type, or let `netkit learn` choose for each side."
            f" Of {sample}: {_listed(self._votes)}"
        )


def _listed(votes: Counter[Descriptor]) -> str:
    return ", ".join(f"{each.full_name} ({count})" for each, count in votes.most_common(_LISTED))
