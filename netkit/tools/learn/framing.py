"""Choosing the framing that explains a service's traffic."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice

from netkit.profile.layout import Layout
from netkit.tools.learn import parts
from netkit.tools.learn.candidates import candidates
from netkit.tools.learn.cutting import Piece, cut
from netkit.tools.learn.fields import evidence, fields_in
from netkit.tools.learn.traffic import Run, ServiceTraffic, is_to_many, spread
from netkit.wire.framing import Checksum, Header, Length, Skip, Trailer, TypeId, Unit

MAX_MESSAGES = 200_000
"""The messages of one service that are learnt from."""
NEARLY_ALL = 0.9

_BARE_BITS, _FRAMED_BITS = 12, 18
"""The evidence that is needed. Among thousands of framings, one fits more easily by chance."""
_ODD_BYTES = 64
"""What one direction may leave unexplained however little it sends, as with a greeting."""
_SAMPLE_RUNS, _SAMPLE_MESSAGES, _SAMPLE_BYTES = 12, 400, 2**16
_LEAST_SHARE = 40
_MOST_RIVALS = 4
_FEWEST_RAW = 3
_LEAST_PROTOBUF = 0.2
"""The share of the messages, since those with some ids may be something else."""
_LONGEST_PRIVATE_MAGIC = 4
_MOST_FILLED = 3

Sample = Sequence[tuple[Piece, Unit]]


@dataclass
class FramingFit:
    """A service's traffic as one framing reads it."""

    layout: Layout
    messages: list[Piece]
    uncut: list[Piece]
    type_field: int | None = None
    """The number of the header message's field that holds the type id."""
    sample: Sample = ()
    odd_ones: Sequence[Piece] = ()
    """The sample's messages that should be protobuf, and are not."""
    purity: float = 0.0
    """The share of the bytes that are in messages whose bodies are protobuf."""
    is_believed: bool = False
    doubts: list[str] = field(default_factory=list)

    def type_id(self, unit: Unit) -> int | None:
        if self.type_field is None:
            return unit.type_id
        return parts.header_numbers(unit).get(self.type_field, 0)


def find_framing(
    traffic: ServiceTraffic, fits_schema: Callable[[bytes], bool] | None
) -> FramingFit | None:
    """The simplest framing that explains nearly all of the traffic, if there is one."""

    def merit(fit: FramingFit) -> tuple[float, ...]:
        is_typed = fits_schema is not None and all(map(fits_schema, _contents(fit.sample)[:20]))
        return (
            is_typed,
            fit.purity == 1,
            round(fit.purity, 2),
            *_simplicity(fit, is_stream=traffic.is_stream),
        )

    runs = spread(traffic.runs, _SAMPLE_RUNS if traffic.is_stream else _SAMPLE_MESSAGES)
    beginnings = [replace(run, payloads=run.payloads[: 2 * _SAMPLE_MESSAGES]) for run in runs]
    share = max(_SAMPLE_MESSAGES // len(runs), _LEAST_SHARE)

    def on_sample(rivals: Sequence[Layout]) -> FramingFit:
        return _best_of(rivals, traffic, beginnings, share, _SAMPLE_MESSAGES)

    def on_all(rivals: Sequence[Layout]) -> FramingFit:
        return _best_of(rivals, traffic, traffic.runs, MAX_MESSAGES, MAX_MESSAGES)

    if traffic.carrier == "grpc":
        return on_all([Layout()])
    bare = on_sample([Layout()])
    if bare.is_believed and bare.purity > NEARLY_ALL and (fit := on_all([Layout()])).is_believed:
        return fit
    tried = [(on_sample(rivals), rivals) for rivals in candidates(traffic)]
    believed = [each for each in [(bare, [Layout()]), *tried] if each[0].is_believed]
    for _, rivals in sorted(believed, key=lambda each: merit(each[0]), reverse=True)[:2]:
        if (fit := on_all(rivals)).is_believed:
            _add_magic(fit)
            _add_fills(fit)
            fit.doubts += _doubts_about_length(fit)
            return fit
    return None


def _simplicity(fit: FramingFit, *, is_stream: bool) -> tuple[float, ...]:
    """What sets apart framings that all leave protobuf, the weightiest first."""
    framing = fit.layout.message
    read = [(piece, unit) for piece, unit in fit.sample if _is_protobuf(unit)]
    contents = _contents(fit.sample)
    around = sum(len(piece.data) for piece, _ in read) - sum(map(len, contents))
    around += len(read) * len(fit.layout.datagram.write(b""))
    # Any two messages in a row read as a header and a body.
    has_header = Header() in framing.parts
    header_merit = has_header and (1 if parts.has_own_headers([u for _, u in read]) else -1)
    return (
        _has_checksum(fit),
        is_stream and framing.is_delimited,
        header_merit,
        -round(around / len(contents)),
        framing.is_delimited,
        sum(bool(unit.body) for _, unit in read) / len(read),  # zeros read as empty messages
    )


def _has_checksum(fit: FramingFit) -> bool:
    return any(isinstance(part, Checksum) for part in fit.layout.message.parts)


def _best_of(
    rivals: Sequence[Layout], traffic: ServiceTraffic, runs: Sequence[Run], share: int, most: int
) -> FramingFit:
    """Framings that agree on the first messages may differ later, as on the first long one.

    Each is judged on `most` messages, of which one run gives at most `share`.
    """

    def fit_of(layout: Layout) -> FramingFit:
        cuts = (islice(cut(run, layout, is_stream=traffic.is_stream), share) for run in runs)
        return _judged(layout, list(islice(chain.from_iterable(cuts), most)))

    best = fit_of(rivals[0])
    for layout in rivals[1:_MOST_RIVALS]:
        if best.purity < 1 and (fit := fit_of(layout)).purity > best.purity:
            best = fit
    return best


def _judged(layout: Layout, pieces: list[Piece]) -> FramingFit:
    messages = [each for each in pieces if each.is_message]
    fit = FramingFit(layout, messages, [each for each in pieces if not each.is_message])
    sample = _sample_of(messages)
    read = sum(_is_protobuf(layout.message.read(each.data)) for each in sample)
    if not read or (layout.message.parts and read < _LEAST_PROTOBUF * len(sample)):
        return fit
    framing = parts.with_checksum(layout.message, [each.data for each in sample])
    if Header() in framing.parts:
        fit.type_field = parts.type_field(framing, sample)
    if fit.type_field is None and not any(isinstance(p, TypeId) for p in framing.parts):
        framing = parts.with_type_id(framing, sample)
    fit.layout = replace(layout, message=framing)
    fit.sample = [(each, framing.read(each.data)) for each in sample]

    others = (piece for piece, unit in fit.sample if not _is_protobuf(unit))
    lost, total = _bytes_lost(fit, others)
    fit.purity = 1 - lost.total() / (total.total() or 1)
    meant = list(_meant_as_protobuf(fit))
    fit.odd_ones = [piece for piece, unit in meant if not _is_protobuf(unit)]
    lost, total = _bytes_lost(fit, fit.odd_ones)
    fit.is_believed = (
        lost.total() <= (1 - NEARLY_ALL) * total.total()
        and all(lost[side] <= max((1 - NEARLY_ALL) * total[side], _ODD_BYTES) for side in total)
        and _evidence(fit, _contents(meant)) >= _evidence_needed(fit.layout)
    )
    return fit


def _sample_of(messages: Sequence[Piece]) -> Sequence[Piece]:
    """Short stretches from all over, in which counters still show."""
    mean_size = sum(len(each.data) for each in messages) // (len(messages) or 1) + 1
    stretches = max(min(_SAMPLE_MESSAGES, _SAMPLE_BYTES // mean_size) // 8, 1)
    starts = spread(range(0, len(messages), 8), stretches)
    return [each for start in starts for each in messages[start : start + 8]]


def _is_protobuf(unit: Unit) -> bool:
    return fields_in(unit.body) is not None and fields_in(unit.header or b"") is not None


def _contents(sample: Sample) -> list[bytes]:
    """The bodies and header messages that are protobuf, and not empty."""
    units = (unit for _, unit in sample if _is_protobuf(unit))
    return [each for unit in units for each in (unit.body, unit.header) if each]


def _meant_as_protobuf(fit: FramingFit) -> Iterator[tuple[Piece, Unit]]:
    """The sample, less the ids and routes of their own whose bodies are mostly something else."""
    groups = defaultdict(list)
    for piece, unit in fit.sample:
        groups[fit.type_id(unit), piece.run.route].append((piece, unit))
    for (type_id, route), group in groups.items():
        failed = sum(not _is_protobuf(unit) for _, unit in group)
        is_sure = type_id is not None and fit.layout.message.is_delimited
        is_apart = route or (is_sure and len(group) >= _FEWEST_RAW)
        yield from () if is_apart and 2 * failed > len(group) else group


def _bytes_lost(
    fit: FramingFit, failed: Iterable[Piece]
) -> tuple[Counter[bool | None], Counter[bool | None]]:
    """By side: the bytes that are in no message or in ones like those that failed, and all."""
    in_messages, lost = _sizes(fit.messages), _sizes(fit.uncut)
    total, sampled = in_messages + lost, _sizes(piece for piece, _ in fit.sample)
    for side, size in (+_sizes(failed)).items():
        lost[side] += in_messages[side] * size // sampled[side]
    return lost, total


def _sizes(pieces: Iterable[Piece]) -> Counter[bool | None]:
    sizes: Counter[bool | None] = Counter()
    for each in pieces:
        sizes[each.run.from_client] += len(each.data)
    return sizes


def _evidence(fit: FramingFit, contents: Sequence[bytes]) -> int:
    """A length that is right for each size adds to that of the bodies, and so does a checksum."""
    sizes = len(set(map(len, contents))) if fit.layout.message.is_delimited else 0
    return evidence(contents) + min(3 * sizes, 9) + (9 if _has_checksum(fit) and contents else 0)


def _evidence_needed(layout: Layout) -> float:
    all_parts = (*layout.datagram.parts, *layout.message.parts)
    unknown = sum(len(part.fill) for part in all_parts if isinstance(part, Skip | Trailer))
    return _FRAMED_BITS + unknown / 2 if all_parts else _BARE_BITS


def _add_magic(fit: FramingFit) -> None:
    """Bytes that never change may also be a session's id or key, so many of them must be public."""
    layout, runs = fit.layout, {each.run for each in fit.messages}
    if layout.datagram.parts:
        odd = {each.data for each in fit.uncut}
        starts = [payload for run in runs for payload in run.payloads if payload not in odd]
        magic = parts.constant_start(layout.datagram, starts)
        marked = replace(layout, datagram=parts.with_magic(layout.datagram, magic))
    else:
        odd = {piece.data for piece in fit.odd_ones}
        starts = [each.data for each in fit.messages if each.data not in odd]
        magic = parts.constant_start(layout.message, starts)
        marked = replace(layout, message=parts.with_magic(layout.message, magic))
    is_alone = len({frozenset((run.src, run.dst)) for run in runs}) == 1
    if any(magic) and is_alone and not any(map(is_to_many, runs)):
        if len(magic) > _LONGEST_PRIVATE_MAGIC:
            fit.doubts.append(f"the first {len(magic)} bytes never change: a magic, or an id")
            return
        fit.doubts.append("with one conversation to go by, the magic may be its id")
    fit.layout = marked


def _add_fills(fit: FramingFit) -> None:
    """A version or a flag must be sent as it was seen. More bytes than that may be a secret."""
    framing, odd = fit.layout.message, set(fit.odd_ones)
    units = [framing.read(piece.data) for piece, _ in fit.sample if piece not in odd]
    framing = parts.with_fills(framing, units, _MOST_FILLED)
    fit.layout = replace(fit.layout, message=framing)
    fill = b"".join(part.fill for part in framing.parts if isinstance(part, Skip | Trailer))
    if any(unit.skipped + unit.trailer != fill for unit in units):
        fit.doubts.append("some bytes around the body are not understood, so are not sent as seen")


def _doubts_about_length(fit: FramingFit) -> Iterator[str]:
    framing = fit.layout.message
    longest = max(len(each.data) for each in fit.messages)
    for part in framing.parts:
        if isinstance(part, Length) and part.counts != "header":
            if part.integer.size == 0 and longest < 0x80:
                yield "no message is long enough to tell a varint length from a u8"
            elif longest < 0x100 and any(isinstance(each, Skip) for each in framing.parts):
                yield "no message is long enough to show how wide the length is"
