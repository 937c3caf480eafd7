"""The framings that are worth trying on a service: those that fit its first few messages.

A head fixes where messages end. The margins, which are the bytes on either side of each body,
are then found from where protobuf can begin and end.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from netkit.profile.layout import Layout
from netkit.tools.learn.cutting import units_in
from netkit.tools.learn.fields import field_at, fields_in
from netkit.tools.learn.heads import heads, skip
from netkit.tools.learn.traffic import ServiceTraffic, looks_random, spread
from netkit.wire.framing import Framing, Length, LengthScope, Trailer, Unit
from netkit.wire.protobuf.records import MalformedError

LAST_OFFSET, _LAST_OFFSET_IF_RANDOM = 16, 4
"""Where a length may begin."""
MAX_BEFORE_BODY = 32
MAX_TRAILER = 16

_PROBE_BYTES, _PROBE_PAYLOADS = 2**20, 800
_VOTING_MESSAGES, _SCORED_MESSAGES = 6, 16
_SCORED_BYTES = 2**21
"""A long list of small messages can be cut in a great many ways, and the plainest come first."""
_BLOCK = 4096
_MOST_IN_ONE = 200
_MOST_TRIED = 8
_FAR_FIELD = 256

Margins = tuple[int, int]


class _FieldEnds(dict[int, int]):
    """Bytes that begin with a message, and the end of the field at each offset that has one."""

    def __init__(self, data: bytes, *, is_whole: bool) -> None:
        """With `is_whole`, they end with a message too."""
        self.data, self.is_whole = data, is_whole
        self._in_next_block: dict[int, int] = {}

    def __missing__(self, offset: int) -> int:
        found = field_at(self.data, offset) if offset < len(self.data) else None
        end = self[offset] = found[1] if found else len(self.data) + 1
        return end

    def margins(self, start: int, end: int) -> Iterator[Margins]:
        """Each pair of margins that leaves whole fields between them."""
        for before in range(min(MAX_BEFORE_BODY, end - start) + 1):
            position = start + before
            while position < end - 2 * _BLOCK:
                position = self._past_block(position)
            while position <= end:
                if end - position <= MAX_TRAILER:
                    yield before, end - position
                position = self[position]

    def _past_block(self, offset: int) -> int:
        """Runs of fields soon join, so each block of a long message is gone through once."""
        if (position := self._in_next_block.get(offset)) is None:
            position = offset
            while position // _BLOCK == offset // _BLOCK and position <= len(self.data):
                position = self[position]
            self._in_next_block[offset] = position
        return position


class _Cut(NamedTuple):
    probe: _FieldEnds
    start: int
    unit: Unit


def candidates(traffic: ServiceTraffic) -> list[list[Layout]]:
    """Lists of layouts that cut out the same bodies. The likeliest come first, in both."""
    distinct = dict.fromkeys(filter(None, spread(traffic.payloads(), 2000)))
    starts: Sequence[bytes] = spread(sorted(distinct, key=len), 10)
    whole = [[_FieldEnds(each, is_whole=True) for each in starts]]
    delimited = whole
    if traffic.is_stream:
        openings = list(_openings(traffic))
        delimited = [
            [_FieldEnds(b"".join(each)[:_PROBE_BYTES], is_whole=False)] for each in openings
        ]
        starts = [each[0] if len(each[0]) > 32 else b"".join(each[:32]) for each in openings]
    most = max((len(probe.data) for probes in delimited for probe in probes), default=0)

    rivals: dict[int, list[Layout]] = {}
    scores: dict[int, list[tuple[float, float]]] = {}
    # Protobuf may hold encrypted bytes, but a long search in such data is nearly always in vain.
    last_offset = _LAST_OFFSET_IF_RANDOM if looks_random(traffic.payloads()) else LAST_OFFSET
    found = (
        (layout, probe_sets)
        for head in heads(starts, most, last_offset, has_datagrams=traffic.carrier == "udp")
        for probe_sets in [delimited if head.message.is_delimited else whole]
        for layout in _completed(head, probe_sets)
    )
    budget = _SCORED_BYTES
    for layout, probe_sets in found:
        cuts = [_cuts(layout, probes, _SCORED_MESSAGES) for probes in probe_sets]
        units = [each.unit for one in cuts for each in one]
        key = hash(tuple((unit.header, unit.body) for unit in units))
        if key not in rivals and any(unit.body for unit in units):
            # Not every place in a stream that was probed is where a message begins.
            scores[key] = sorted(map(_score, cuts, probe_sets), reverse=True)[:2]
            budget -= sum(min(len(unit.body), _BLOCK) for unit in units)
        if key in scores:
            rivals.setdefault(key, []).append(layout)
        if budget < 0:
            break
    best = sorted(rivals, key=scores.__getitem__, reverse=True)[:_MOST_TRIED]
    return [sorted(rivals[key], key=_is_adjusted) for key in best if scores[key][0][0] >= 0.3]


def _openings(traffic: ServiceTraffic) -> Iterator[Sequence[bytes]]:
    """A stream's start in each direction or, if the capture has none, places that may be one."""
    for side in (True, False, None):
        runs = [run for run in traffic.runs if run.from_client is side]
        if run := max(runs, key=lambda run: (run.is_start, run.count), default=None):
            # A connection may also open with a greeting that is no message.
            for skipped in range(min(2 if run.is_start else 4, len(run.payloads))):
                yield run.payloads[skipped : skipped + _PROBE_PAYLOADS]


def _completed(head: Layout, probe_sets: Sequence[Sequence[_FieldEnds]]) -> Iterable[Layout]:
    layouts = {}
    for probes in probe_sets:
        cuts = _cuts(head, probes, _VOTING_MESSAGES)
        for margins in _margins(cuts):
            if layout := _with_margins(head, margins, cuts):
                layouts[layout.message.parts] = layout
    return layouts.values()


def _cuts(layout: Layout, probes: Sequence[_FieldEnds], count: int) -> list[_Cut]:
    """The first messages of the probes, or none if a third of the probes cannot be cut."""
    cuts: list[_Cut] = []
    failures = 0
    for probe in probes:
        units: list[tuple[int, Unit]] = []
        try:
            units.extend(
                islice(units_in(probe.data, layout), _MOST_IN_ONE if probe.is_whole else count)
            )
        except MalformedError:
            if probe.is_whole:
                if 3 * (failures := failures + 1) > len(probes):
                    return []
                continue
        cuts += (_Cut(probe, *each) for each in units[:count])
    return cuts


def _margins(cuts: Sequence[_Cut]) -> set[Margins]:
    """The margins that most messages agree on, and those that leave the most protobuf."""
    votes: Counter[Margins] = Counter()
    for index, (probe, _, unit) in enumerate(cuts):
        if index > 1 and 2 * max(votes.values(), default=0) < index:
            return set()
        if unit.header is None or fields_in(unit.header):
            votes.update(probe.margins(unit.end - len(unit.body), unit.end))
    found: dict[Margins, int] = {}
    for margins in sorted((each for each in votes if 2 * votes[each] > len(cuts)), key=sum):
        bodies = [_inside(each.unit.body, margins) for each in cuts]
        read = [each for each in bodies if each is not None and fields_in(each) is not None]
        if 2 * len(read) > len(cuts) and any(read) and len(read) > max(found.values(), default=0):
            found[margins[0], margins[1] + _fixed_tail(read)] = len(read)
        if len(cuts) in found.values():
            break
    return set(found)


def _inside(data: bytes, margins: Margins) -> bytes | None:
    return data[margins[0] : len(data) - margins[1]] if sum(margins) <= len(data) else None


def _fixed_tail(bodies: Sequence[bytes]) -> int:
    """The size of an end mark that only happens to read as a field, one with a far number."""
    lasts = {fields[-1] if len(fields := fields_in(each) or ()) > 1 else None for each in bodies}
    if len(lasts) > 1 or (last := lasts.pop()) is None or last.number < _FAR_FIELD:
        return 0
    sizes = range(1, min(MAX_TRAILER, len(bodies[0])))
    return next((size for size in sizes if fields_in(bodies[0][-size:]) == (last,)), 0)


def _with_margins(head: Layout, margins: Margins, cuts: Sequence[_Cut]) -> Layout | None:
    """The whole framing, its length in the plainest words. None if that is likely no length."""
    before, after = margins
    parts = [*head.message.parts, *skip(before), *([Trailer(bytes(after))] if after else [])]
    options = [parts]
    for index, length in enumerate(parts):
        if isinstance(length, Length) and length.counts != "header":
            scopes: tuple[LengthScope, ...] = (length.counts, "body+trailer", "rest", "all")
            ways = [Length(length.integer, scope) for scope in scopes]
            # Any constant is the length of messages of one size, once it is adjusted.
            if len({each.unit.end - each.start for each in cuts}) > 1:
                uncounted = 0 if length.counts in ("rest", "all") else before + after
                ways.append(replace(length, adjust=length.adjust - uncounted))
            options = [[*parts[:index], way, *parts[index + 1 :]] for way in ways]
    fitting = (each for each in map(Framing, options) if _ends_alike(each, cuts))
    return next((replace(head, message=each) for each in fitting), None)


def _ends_alike(framing: Framing, cuts: Sequence[_Cut]) -> bool:
    try:
        return all(framing.read(each.probe.data, each.start).end == each.unit.end for each in cuts)
    except MalformedError:
        return False


def _score(cuts: Sequence[_Cut], probes: Sequence[_FieldEnds]) -> tuple[float, float]:
    """The share of the probes that is in messages with protobuf bodies, and in those bodies."""
    good = [each for each in cuts if fields_in(each.unit.body) is not None]
    enough = 3 if len(probes[0].data) == _PROBE_BYTES else _SCORED_MESSAGES
    is_more = len(cuts) >= enough and not probes[0].is_whole
    size = cuts[-1].unit.end if is_more else sum(len(probe.data) for probe in probes)
    in_messages = sum(each.unit.end - each.start for each in good)
    in_bodies = sum(len(each.unit.body) + len(each.unit.header or b"") for each in good)
    return round(in_messages / size, 1), in_bodies / size


def _is_adjusted(layout: Layout) -> bool:
    return any(isinstance(part, Length) and part.adjust for part in layout.message.parts)
