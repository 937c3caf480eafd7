"""What stands out in a capture's figures, in plain words."""

from collections.abc import Iterator
from typing import NamedTuple

from netkit.core.distribution import Distribution
from netkit.engine.analysis.round_trips import RoundTrips
from netkit.engine.analysis.ticks import Ticks
from netkit.message import counted
from netkit.tools.stats import Conversation, Stats

_KINDS = (
    *("problems", "silence", "takeover", "refusal", "loss", "frames", "rollback", "delay"),
    *("other_traffic", "resends", "reordering", "freeze", "ticks", "size"),
)
_PER_KIND = 3

_ENOUGH_SAMPLES = 10
_HIGH_LOSS_PERCENT = 2
_SLOW_MS = 100
_JITTERY_MS = 20
_TICK_TOLERANCE = 0.25
_SCHEDULING_MS = 5
_FREEZE_PERIODS = 4
_SHORTEST_FREEZE_MS = 100
_NOTICEABLE_ROLLBACK = 8
_ONE_ETHERNET_FRAME = 1472
_HEAVY_BYTES, _HEAVY_MBIT = 250_000, 1.0
_NOT_GAMES = {"raw", "tls", "http", "http2"}


class StatsFinding(NamedTuple):
    kind: str
    weight: float
    text: str


def findings(stats: Stats) -> Iterator[StatsFinding]:
    """Yield the worst few findings of each kind."""
    everything = sorted(_all_findings(stats), key=lambda finding: -finding.weight)
    for kind in _KINDS:
        of_kind = [finding for finding in everything if finding.kind == kind]
        yield from of_kind[:_PER_KIND]
        if len(of_kind) > _PER_KIND:
            yield StatsFinding(kind, 0, f"And {len(of_kind) - _PER_KIND} more like that.")


def _all_findings(stats: Stats) -> Iterator[StatsFinding]:
    name = stats.participants.label
    for sender, count in stats.problems.items():
        first = stats.first_problems[sender]
        text = f"{name(sender)} sent {counted(count, 'faulty message')}"
        example = f"the first at frame {first.packet.frame}: {first.faults[0]}"
        yield StatsFinding("problems", count, f"{text}, {example}.")
    for time, _, kind, who, text in stats.timeline:
        if kind in _KINDS:
            yield StatsFinding(kind, -time, f"At {time:.1f} s {name(who)} {text}.")
    yield from _other_traffic(stats)
    for each in stats.conversations:
        route = f"from {name(each.src)} to {name(each.dst)}" if each.src else "elsewhere"
        if each.round_trips and each.round_trips.counts["settled sends"] >= _ENOUGH_SAMPLES:
            yield from _round_trip_findings(each.round_trips, route, is_one_way=each.is_one_way)
        yield from _timing_findings(each, route)
        if not each.is_stream and (size := each.total.largest) > _ONE_ETHERNET_FRAME:
            text = f"Datagrams {route} reach {size:,} bytes, which most networks will fragment."
            yield StatsFinding("size", size, text)


def _other_traffic(stats: Stats) -> Iterator[StatsFinding]:
    """A capture does not tell what the link can carry, so heavy traffic is only a suspect."""
    games = [each for each in stats.conversations if each.protocols.keys() - _NOT_GAMES]
    ends = {end for each in games for end in (each.src, each.dst)}
    least = max(_HEAVY_BYTES, sum(each.total.bytes for each in games))
    for each in stats.bulk.transfers(but_for=ends) if games else ():
        mbit = each.bytes * 8e-6 / max(each.end - each.start, 1.0)
        if each.bytes >= least and mbit >= _HEAVY_MBIT:
            text = (
                f"Other traffic, {each.transport.upper()} from {each.src} to {each.dst}, took"
                f" {mbit:,.1f} Mbit/s from {each.start:.1f} s to {each.end:.1f} s."
                " If that fills the link, the game waits behind it."
            )
            yield StatsFinding("other_traffic", each.bytes, text)


def _round_trip_findings(
    trips: RoundTrips, route: str, *, is_one_way: bool
) -> Iterator[StatsFinding]:
    loss, resends = trips.loss_percent or 0, trips.counts["resends"] - trips.sends_since_reply
    if loss >= _HIGH_LOSS_PERCENT:
        doubt = ", or the capture has only that direction" if is_one_way else ""
        text = f"{loss:.0f}% of the requests {route} got no reply{doubt}."
        yield StatsFinding("loss", loss, text)
    elif resends >= 0.1 * trips.counts["requests"]:
        text = f"There were {counted(resends, 'resend')} {route}, though little was lost."
        yield StatsFinding("resends", resends, text)
    if count := trips.counts["reordered"]:
        yield StatsFinding(
            "reordering", count, f"{counted(count, 'exchange')} {route} came out of order."
        )
    distribution = Distribution.of(trips.times_ms)
    median, jitter = distribution.median_ms or 0, distribution.jitter_ms or 0
    if median >= _SLOW_MS or jitter >= _JITTERY_MS:
        text = f"Round trips {route} take {median:.0f} ms, with {jitter:.0f} ms of jitter."
        yield StatsFinding("delay", median, text)


def _timing_findings(conversation: Conversation, route: str) -> Iterator[StatsFinding]:
    if inputs := conversation.inputs:
        missing, late, depth = inputs.missing, inputs.late, inputs.deepest_rollback
        if missing or late:
            text = f"Of the frames {route}, {missing:,} never came and {late:,} came late."
            yield StatsFinding("frames", missing + late, text)
        if depth >= _NOTICEABLE_ROLLBACK:
            yield StatsFinding("rollback", depth, f"Input {route} would roll back {depth} frames.")
    if conversation.ticks and len(conversation.ticks.gaps_ms) >= _ENOUGH_SAMPLES:
        yield from _tick_findings(conversation.ticks, route)


def _tick_findings(ticks: Ticks, route: str) -> Iterator[StatsFinding]:
    gaps, period = ticks.gaps_ms, ticks.period_ms
    irregular = sum(
        abs(gap - period) > max(_TICK_TOLERANCE * period, _SCHEDULING_MS) for gap in gaps
    )
    if irregular > 0.1 * len(gaps):
        text = f"{irregular} of {len(gaps)} ticks {route} were well off {period:.4g} ms."
        yield StatsFinding("ticks", irregular, text)
    if freezes := sum(gap >= max(_FREEZE_PERIODS * period, _SHORTEST_FREEZE_MS) for gap in gaps):
        often = "" if freezes == 1 else f" {freezes:,} times, at worst"
        text = f"Ticks {route} froze{often} for {ticks.longest_ms:,.0f} ms"
        yield StatsFinding("freeze", ticks.longest_ms, f"{text} at {ticks.longest_at:.1f} s.")
