"""The measurements as findings: what arrived, round trips, hops and sizes. Causes come later."""

from collections import Counter
from collections.abc import Iterator
from itertools import product
from statistics import median

from netkit.tools.doctor.destinations import DELIVERIES, Delivery
from netkit.tools.doctor.finding import Finding, Fix, Verdict
from netkit.tools.doctor.measurements import DIRECTIONS, Count, Direction, Measurements
from netkit.tools.doctor.path import SLOW_MS

FULL_SIZE = 1472
"""The largest UDP payload in one Ethernet frame."""

_FEWEST_LOST = 3
_TOLERABLE_LOSS = {"unicast": 0.02, "broadcast": 0.2, "multicast": 0.2}


def results(measured: Measurements) -> list[Finding]:
    deliveries = [delivery_result(measured, *each) for each in product(DELIVERIES, DIRECTIONS)]
    figures = [_round_trip(measured), _hops(measured), _sizes(measured)]
    return [*deliveries, *figures, *_untested(measured)]


def _untested(measured: Measurements) -> Iterator[Finding]:
    tested = Counter(flow.dst for flow in measured.counts)
    if missing := [group.host for group in measured.destinations.groups if tested[group] < 2]:
        detail = f"{', '.join(missing)} could not be tested both ways"
        fix = Fix("Give both doctors the same --protocol or --profile.")
        yield Finding("coverage", "unknown", detail, fix)


def is_lossy(delivery: Delivery, count: Count) -> bool:
    return count.sent - count.received >= _FEWEST_LOST and count.loss > _TOLERABLE_LOSS[delivery]


def delivery_result(measured: Measurements, delivery: Delivery, direction: Direction) -> Finding:
    flows = measured.flows(delivery, direction)
    games = [flow for flow in flows if not measured.is_own(flow)]
    # For a group, doctor's own port is a control. For unicast it is like a game's random port.
    judged = games if games and delivery != "unicast" else flows
    dead = [flow for flow in judged if measured.is_dead(flow)]
    working = [flow for flow in judged if measured.works(flow)]
    counted = working or dead
    total = measured.sum_of(counted)
    verdict: Verdict
    if dead:
        verdict = "warn" if games and all(map(measured.is_own, dead)) and working else "fail"
        where = ", ".join(
            f"port {f.dst.port}" if delivery == "unicast" else f.dst.host for f in dead
        )
        detail = f"nothing arrived on {where}" if working else "nothing arrived"
    elif working:
        verdict = "warn" if is_lossy(delivery, total) else "pass"
        detail = f"{total.received} of {total.sent} arrived"
        if delivery != "unicast" and not games:
            detail += ", for doctor's own group only"
    else:
        verdict, detail = "unknown", "could not be tested"
    facts = {
        "direction": direction,
        "loss_percent": round(100 * total.loss, 1) if counted else None,
        "lanes": [
            {
                "group": None if delivery == "unicast" else flow.dst.host,
                "port": flow.dst.port or measured.destinations.own_port,
            }
            | measured.counts[flow]._asdict()
            for flow in flows
        ],
    }
    return Finding(delivery, verdict, detail, facts=facts)


def size_verdict(measured: Measurements) -> Verdict:
    whole, in_fragments = measured.largest_whole, measured.largest_in_fragments
    if whole is None or in_fragments is None:
        return "unknown"
    if in_fragments > max(whole, FULL_SIZE) or whole > 2 * FULL_SIZE:
        return "pass"
    if any(is_lossy("unicast", measured.total("unicast", way)) for way in DIRECTIONS):
        return "unknown"  # loss takes fragmented datagrams first
    return "fail" if whole < FULL_SIZE else "warn"


def _round_trip(measured: Measurements) -> Finding:
    if not measured.round_trips:
        return Finding("rtt", "unknown", "no round trip was completed", facts={"median_ms": None})
    middle, worst = (1000 * pick(measured.round_trips) for pick in (median, max))
    detail = f"a round trip takes {middle:.2f} ms, and at worst {worst:.2f} ms"
    return Finding(
        "rtt", "warn" if middle > SLOW_MS else "pass", detail, facts={"median_ms": round(middle, 3)}
    )


def _hops(measured: Measurements) -> Finding:
    routers = measured.routers
    if routers is None:
        return Finding("hops", "unknown", "the hops could not be counted", facts={"routers": None})
    detail = f"{routers or 'no'} router{'s are' if routers > 1 else ' is'} on the way"
    return Finding("hops", "pass", detail, facts={"routers": routers})


def _sizes(measured: Measurements) -> Finding:
    whole, in_fragments = measured.largest_whole, measured.largest_in_fragments
    detail = "the largest datagram could not be measured"
    if whole is not None:
        detail = f"datagrams arrive up to {whole:,} bytes whole, and {in_fragments:,} in fragments"
    verdict = size_verdict(measured)
    facts = {"largest_unfragmented": whole, "largest_fragmented": in_fragments}
    return Finding("size", verdict, detail, facts=facts)
