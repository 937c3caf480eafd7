"""When traffic does not decode, finding a common framing under which it would."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from typing import NamedTuple

from netkit.message import Endpoint, Packet
from netkit.profile.catalogue import Catalogue, body_of
from netkit.wire.framing import INTEGERS, Framing, IncompleteError, Length, LengthScope, Part, Skip
from netkit.wire.protobuf.records import MalformedError
from netkit.wire.protobuf.schemaless import looks_like_protobuf

_MAX_FLOWS = 32
_DATAGRAMS_PER_FLOW = 8
_BYTES_PER_STREAM = 4096
_LONGEST_SKIP = 16
_SKIPS_AFTER_LENGTH = (0, 1, 2, 4)
_UNITS_TO_TRY = 8
_MAX_TYPES_TO_TRY = 50


@dataclass
class _Flow:
    is_stream: bool
    samples: list[bytes] = field(default_factory=list)
    understood: int = 0
    packets: int = 0


class _Candidate(NamedTuple):
    toml: str
    framing: Framing


class FramingAdviser:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._flows: dict[tuple[Endpoint, Endpoint], _Flow] = {}

    def observe(self, packet: Packet, *, was_understood: bool) -> None:
        flow = self._flows.get((packet.src, packet.dst))
        if flow is None:
            if len(self._flows) == _MAX_FLOWS or not packet.payload:
                return
            flow = self._flows[packet.src, packet.dst] = _Flow(packet.stream is not None)
        flow.packets += 1
        flow.understood += was_understood
        if flow.is_stream and sum(map(len, flow.samples)) < _BYTES_PER_STREAM:
            flow.samples = [b"".join([*flow.samples, packet.payload])]
        elif not flow.is_stream and len(flow.samples) < _DATAGRAMS_PER_FLOW:
            flow.samples.append(packet.payload)

    def advice(self) -> list[str]:
        votes: Counter[str] = Counter()
        for flow in self._flows.values():
            # A length prefix lets the odd datagram parse by luck.
            has_failed = flow.understood <= (0 if flow.is_stream else flow.packets // 4)
            if has_failed and (fit := next(self._fits(flow), None)):
                votes[fit.toml] += flow.packets
        return [
            f"the bytes fit a framing: try --framing '{toml}'"
            f" (in a profile: framing.message = [{toml}])"
            for toml, _ in votes.most_common(1)
        ]

    def _fits(self, flow: _Flow) -> Iterator[_Candidate]:
        samples = set(flow.samples)
        for candidate in _candidates():
            framing = candidate.framing
            # With no length to agree and no schema to match, a skip fits too many things.
            if not framing.is_delimited and (
                flow.is_stream or (not self._catalogue.schema and len(samples) < 3)
            ):
                continue
            if all(self._reads(framing, sample, flow.is_stream) for sample in samples):
                yield candidate

    def _reads(self, framing: Framing, data: bytes, is_stream: bool) -> bool:
        position, bodies = 0, list[bytes]()
        try:
            while position < len(data) and len(bodies) < _UNITS_TO_TRY:
                unit = framing.read(data, position)
                bodies.append(unit.body)
                position = unit.end
        except IncompleteError:
            if not is_stream or len(bodies) < (1 if self._catalogue.schema else 2):
                return False
        except MalformedError:
            return False
        is_mostly_bodies = 2 * sum(map(bool, bodies)) > len(bodies)
        return is_mostly_bodies and all(map(self._is_message, bodies))

    def _is_message(self, body: bytes) -> bool:
        schema = self._catalogue.schema
        if not looks_like_protobuf(body):
            return False
        if schema is None:
            return True
        types = self._catalogue.bodies or map(body_of, schema.roots()[:_MAX_TYPES_TO_TRY])
        return any(each.codec.parse_clean(body) is not None for each in types)


@cache
def _candidates() -> list[_Candidate]:
    """Simplest first. A wide length comes before a narrow one, which would fit its low byte."""
    candidates = []
    names = sorted(INTEGERS, key=lambda name: -INTEGERS[name].size or -1.5)
    spans: tuple[LengthScope, ...] = ("body", "all", "rest")
    layouts = product(range(_LONGEST_SKIP + 1), _SKIPS_AFTER_LENGTH, names, spans)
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


def _candidate(*parts: tuple[str, Part]) -> _Candidate:
    return _Candidate(", ".join(text for text, _ in parts), Framing([part for _, part in parts]))
