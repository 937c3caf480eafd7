"""Telling from the traffic which streams are a game's, its message type, and its framing."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product
from typing import cast

from google.protobuf.descriptor import Descriptor

from netkit.carriers.protobuf.messages import GuessedMessage
from netkit.core.cache import LruCache
from netkit.core.node import NEVER
from netkit.errors import UsageError
from netkit.message import Endpoint, Message, Packet, Stream, counted
from netkit.profile.reader import FAIR_SHARE
from netkit.profile.type_table import TypeTable
from netkit.wire.framing import (
    INTEGERS,
    Framing,
    IncompleteError,
    Length,
    LengthScope,
    Part,
    Skip,
    Unit,
)
from netkit.wire.protobuf.records import MalformedError
from netkit.wire.protobuf.root_type import root_type
from netkit.wire.protobuf.schema import Schema
from netkit.wire.protobuf.schemaless import looks_like_protobuf

_MAX_STREAMS = 32
_MAX_BYTES = 2**20
_MAX_PACKETS = 1024


SAMPLE_SIZE = 300

_NO_FRAMING_FOUND = (
    "if bytes come before or after each message, describe them with --framing;"
    " with no schema, --protocol raw shows them"
)
_LISTED = 8
_COVERAGE = 0.9
"""Of the payloads that fit any type, the winner must fit this share."""
_FLOW_COVERAGE = 0.75


_MAX_FLOWS = 32
_DATAGRAMS_PER_FLOW = 8
_BYTES_PER_STREAM = 4096
_LONGEST_SKIP = 16
_SKIPS_AFTER_LENGTH = (0, 1, 2, 4)
_LENGTHS = ("u32be", "u32le", "u16be", "u16le", "varint", "u8")
"""A wide length precedes a narrow one, which fits its low byte."""
_UNITS_TO_TRY = 8
_MAX_TYPES_TO_TRY = 50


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
        self._flows: dict[tuple[Endpoint, Endpoint], list[Sequence[Descriptor]]] = {}
        """The types that each payload voted for, if any."""

    @property
    def has_enough(self) -> bool:
        return self._fitting >= SAMPLE_SIZE

    def add(self, messages: Iterable[Message]) -> None:
        """Count messages that were decoded with no type, which only took their framing off."""
        for message in messages:
            if isinstance(message, GuessedMessage) and message.body and not self.has_enough:
                flow = self._flows.setdefault((message.packet.src, message.packet.dst), [])
                flow.append(self._vote(message.body))

    def _vote(self, payload: bytes) -> Sequence[Descriptor]:
        shares = {
            each: root_type(each).codec.share_understood(payload) for each in self._schema.messages
        }
        if (best := max(shares.values(), default=0)) < FAIR_SHARE:
            return ()
        self._fitting += 1
        winners = [each for each, share in shares.items() if share == best]
        self._votes.update(winners)
        self._sole_votes.update(winners if len(winners) == 1 and best == 1 else ())
        return winners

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
            self._warn_of_chance(leader, hint)
            return [leader.full_name]
        if self._sole_votes and self._sole_votes.total() >= _COVERAGE * self._fitting:
            hint(f"reading each as the type that fits it. Of {sample}: {_listed(self._sole_votes)}")
            return [each.full_name for each in self._sole_votes]
        if not self._votes:
            advice = advice or [_NO_FRAMING_FOUND]
            raise UsageError(f"no message in the schema fits this traffic; {advice[0]}")
        raise UsageError(
            "several messages fit; choose one or more with --type."
            f" Of {sample}: {_listed(self._votes)}"
        )

    def _warn_of_chance(self, leader: Descriptor, hint: Callable[[str], None]) -> None:
        """Name the flows that the type fits only in part, as it would another protocol's."""
        fits = {ends: sum(leader in each for each in votes) for ends, votes in self._flows.items()}
        mixed = [e for e, count in fits.items() if 0 < count < _FLOW_COVERAGE * len(self._flows[e])]
        for src, dst in mixed[:_LISTED]:
            hint(
                f"it fits only {fits[src, dst]} of the {len(self._flows[src, dst])} from {src} to"
                f" {dst}, so those may be another type; a profile can give each port its own"
            )


def _listed(votes: Counter[Descriptor]) -> str:
    return ", ".join(f"{each.full_name} ({count})" for each, count in votes.most_common(_LISTED))


@dataclass
class _FlowSample:
    is_stream: bool
    samples: list[bytes] = field(default_factory=list)
    understood: int = 0
    packets: int = 0


class FramingDetector:
    """When traffic does not decode, finds a common framing or a port with which it would."""

    def __init__(self, types: TypeTable, server_ports: Set[int]) -> None:
        """`server_ports` may yet gain those that the command line adds."""
        self._types, self._server_ports = types, server_ports
        self._flows: dict[tuple[Endpoint, Endpoint], _FlowSample] = {}

    def observe(self, packet: Packet, *, was_understood: bool) -> None:
        flow = self._flows.get((packet.src, packet.dst))
        if flow is None:
            if len(self._flows) == _MAX_FLOWS or not packet.payload:
                return
            flow = self._flows[packet.src, packet.dst] = _FlowSample(packet.stream is not None)
        flow.packets += 1
        flow.understood += was_understood
        if flow.is_stream and sum(map(len, flow.samples)) < _BYTES_PER_STREAM:
            flow.samples = [b"".join([*flow.samples, packet.payload])]
        elif not flow.is_stream and len(flow.samples) < _DATAGRAMS_PER_FLOW:
            flow.samples.append(packet.payload)

    def has_understood(self, packet: Packet) -> bool:
        """Whether it needs to see no more of this packet's flow."""
        flow = self._flows.get((packet.src, packet.dst))
        return flow is None or flow.understood >= max(_DATAGRAMS_PER_FLOW, flow.packets / 2)

    def advice(self) -> list[str]:
        votes: Counter[str] = Counter()
        for (src, dst), flow in self._flows.items():
            # A length prefix lets the odd datagram parse by luck.
            has_failed = flow.understood <= (0 if flow.is_stream else flow.packets // 4)
            if has_failed and (line := self._advice_for(src, dst, flow)):
                votes[line] += flow.packets
        return [line for line, _ in votes.most_common(1)]

    def _advice_for(self, src: Endpoint, dst: Endpoint, flow: _FlowSample) -> str | None:
        spec = self._types.spec
        if spec.ports and self._server_ports.isdisjoint((src.port, dst.port)):
            own = spec.layout.message
            if not (self._types.schema and spec.others_ports.isdisjoint((src.port, dst.port))):
                return None
            if not all(self._reads(own, each, flow.is_stream) for each in flow.samples):
                return None
            return (
                f"what {src} sends to {dst} fits {spec.name}, but is not on its ports;"
                f" add the server's with --protocol {spec.name}:PORT"
            )
        toml = self._first_fit(flow)
        return toml and (
            f"the bytes fit a framing: try --framing '{toml}'"
            f" (in a profile: framing.message = [{toml}])"
        )

    def _first_fit(self, flow: _FlowSample) -> str | None:
        samples = set(flow.samples)
        if not flow.is_stream and all(map(looks_like_protobuf, samples)):
            return None  # they need no framing, and one would only cut out a nested message
        for toml, framing in _candidates():
            # With no length to agree and no schema to match, a skip fits too many things.
            if not framing.is_delimited and (
                flow.is_stream or (not self._types.schema and len(samples) < 3)
            ):
                continue
            if all(self._reads(framing, sample, flow.is_stream) for sample in samples):
                # Among so many ways to skip, one leaves a few bytes that parse.
                evidence = sum(len(body) for each in samples for body in _bodies(framing, each))
                if evidence >= sum(len(p.fill) for p in framing.parts if isinstance(p, Skip)):
                    return toml
        return None

    def _reads(self, framing: Framing, data: bytes, is_stream: bool) -> bool:
        position, bodies = 0, list[bytes]()
        try:
            for unit in _units(framing, data):
                bodies.append(unit.body)
                position = unit.end
        except IncompleteError:
            # Almost any bytes read as the start of a long message, so most must have been read.
            is_too_few = len(bodies) < (1 if self._types.schema else 2) or 2 * position < len(data)
            if not is_stream or is_too_few:
                return False
        except MalformedError:
            return False
        is_mostly_bodies = 2 * sum(map(bool, bodies)) > len(bodies)
        return is_mostly_bodies and all(map(self._is_message, bodies))

    def _is_message(self, body: bytes) -> bool:
        schema = self._types.schema
        if not looks_like_protobuf(body):
            return False
        if schema is None:
            return True
        roots = self._types.roots or map(root_type, schema.roots()[:_MAX_TYPES_TO_TRY])
        return any(each.codec.parse_clean(body) is not None for each in roots)


def _units(framing: Framing, data: bytes) -> Iterator[Unit]:
    position = 0
    for _ in range(_UNITS_TO_TRY):
        if position < len(data):
            yield (unit := framing.read(data, position))
            position = unit.end


def _bodies(framing: Framing, data: bytes) -> Iterator[bytes]:
    with suppress(IncompleteError):
        yield from (unit.body for unit in _units(framing, data))


@cache
def _candidates() -> list[tuple[str, Framing]]:
    """Framings with their TOML, simplest first."""
    candidates = []
    spans: tuple[LengthScope, ...] = ("body", "all", "rest")
    layouts = product(range(_LONGEST_SKIP + 1), _SKIPS_AFTER_LENGTH, _LENGTHS, spans)
    for before, after, name, counts in sorted(layouts, key=lambda each: each[0] + each[1]):
        if counts == "rest" and not after:
            continue
        text = f'{{length = "{name}"' + ("}" if counts == "body" else f', counts = "{counts}"}}')
        candidates.append(
            _candidate(*_skip(before), (text, Length(INTEGERS[name], counts)), *_skip(after))
        )
    return candidates + [_candidate(*_skip(size)) for size in range(1, _LONGEST_SKIP + 1)]


def _skip(size: int) -> list[tuple[str, Part]]:
    return [(f"{{skip = {size}}}", Skip(bytes(size)))] if size else []


def _candidate(*parts: tuple[str, Part]) -> tuple[str, Framing]:
    return ", ".join(text for text, _ in parts), Framing([part for _, part in parts])
