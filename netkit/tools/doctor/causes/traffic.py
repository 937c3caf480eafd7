"""Causes that are inferred from the pattern of what arrived."""

from collections.abc import Iterator
from dataclasses import replace

from netkit.tools.doctor import fixes
from netkit.tools.doctor.causes.diagnosis import Diagnosis
from netkit.tools.doctor.destinations import DELIVERIES, IN_WORDS, Delivery
from netkit.tools.doctor.finding import Finding, Fix
from netkit.tools.doctor.measurements import ProbeFlow, Side
from netkit.tools.doctor.probing.sizes import IP_AND_UDP_HEADERS
from netkit.tools.doctor.results import is_lossy, size_verdict

BETWEEN = Fix("Neither machine's firewall does that, so look at the router or the access point.")
SEVERE_LOSS = 0.1
NETWORK_FIXES = {
    "unicast": "Look for client isolation (AP isolation) on the router, or leave the guest Wi-Fi.",
    "broadcast": "On the router or switch, turn off broadcast filtering and client isolation.",
    "multicast": "On the router or switch, turn off IGMP snooping and multicast filtering.",
}


def inbound_blocked(diagnosis: Diagnosis) -> Iterator[Finding]:
    measured = diagnosis.measured
    for view in diagnosis.views:
        flows = measured.flows(None, view.receiving)
        # With the games' ports open, what stays shut is doctor's own.
        shut = [flow for flow in flows if measured.is_own(flow)]
        dead = [flow for flow in diagnosis.unexplained if flow in flows]
        if any(map(measured.works, shut)) or not any(flow.delivery == "unicast" for flow in dead):
            continue
        if view.side.machine.firewall.is_on is False:
            continue
        diagnosis.explain(flows)
        name, note = view.side.name, view.firewall_note
        if not any(map(measured.works, flows)):
            detail = f"a firewall on {name} blocks inbound UDP: nothing sent to it arrives{note}"
            yield Finding("inbound_blocked", "fail", detail, view.open_firewall())
        elif ports := sorted({flow.dst.port for flow in dead if not measured.is_own(flow)}):
            detail = f"a firewall on {name} admits some ports, but not {_listed(ports)}{note}"
            yield Finding("inbound_blocked", "fail", detail, view.open_firewall(ports))
        else:
            detail = (
                f"a firewall on {name} admits only the games' fixed ports, so a game there"
                f" that chooses its own port can be seen but not joined{note}"
            )
            yield Finding("inbound_blocked", "warn", detail, view.open_firewall())


def ports_blocked(diagnosis: Diagnosis) -> Iterator[Finding]:
    """Find a port that is shut while others are open."""
    measured = diagnosis.measured
    for view in diagnosis.views:
        flows = measured.flows("unicast", view.receiving)
        dead = diagnosis.explain(flows) if any(map(measured.works, flows)) else []
        if ports := sorted({flow.dst.port for flow in dead}):
            own_only = ports == [measured.destinations.own_port]
            detail = (
                f"{view.side.name} gets nothing on UDP {_listed(ports)}, though other ports"
                f" work: a firewall blocks {'them' if ports[1:] else 'it'}{view.firewall_note}"
            )
            is_between = view.side.machine.firewall.is_on is False
            fix = BETWEEN if is_between else view.open_firewall(ports)
            yield Finding("port_blocked", "warn" if own_only else "fail", detail, fix)


def outages(diagnosis: Diagnosis) -> Iterator[Finding]:
    measured = diagnosis.measured
    for delivery in DELIVERIES:
        stopped = {
            way: after for (each, way), after in measured.outages.items() if each == delivery
        }
        if not stopped:
            continue
        diagnosis.explain(flow for flow in measured.flows(delivery) if flow.direction in stopped)
        detail = f"{IN_WORDS[delivery]} worked, then stopped after {min(stopped.values()):.0f} s"
        fix = Fix("Look for what changed then: a VPN that connected, roaming, or power saving.")
        if all(each == "multicast" for each, _ in measured.outages):
            detail += ", as when a switch forgets a membership that no querier renews"
            fix = Fix("On the router or switch, turn on the IGMP querier, or turn off snooping.")
        yield Finding(f"{delivery}_stopped", "fail", detail, fix)


def delivery_dropped(diagnosis: Diagnosis) -> Iterator[Finding]:
    measured = diagnosis.measured
    for delivery in DELIVERIES:
        flows = measured.flows(delivery)
        games = [flow for flow in flows if not measured.is_own(flow)]
        if dead := diagnosis.explain(games if games and delivery != "unicast" else flows):
            yield _dropped(diagnosis, delivery, dead)


def _dropped(diagnosis: Diagnosis, delivery: Delivery, dead: list[ProbeFlow]) -> Finding:
    views = [v for v in diagnosis.views if any(flow.direction == v.receiving for flow in dead)]
    way = "in both directions" if views[1:] else f"on its way to {views[0].side.name}"
    detail = f"{IN_WORDS[delivery]} is dropped {way}"
    measured = diagnosis.measured
    others = [
        IN_WORDS[each]
        for each in DELIVERIES
        if each != delivery
        and measured.flows(each)
        and all(map(measured.works, measured.flows(each)))
    ]
    if others:
        detail += f", while {' and '.join(others)} arrive{'' if others[1:] else 's'}"
    fix = Fix(NETWORK_FIXES[delivery])
    suspects = [view for view in views if view.side.machine.firewall.is_on]
    for view in suspects:
        detail += view.firewall_note
    if suspects := suspects or [v for v in views if v.side.machine.firewall.is_on is None]:
        hosts = {flow.dst.host for flow in dead}
        ports = [each.port for each in measured.destinations.announced_at if each.host in hosts]
        opening = suspects[0].open_firewall(ports)
        fix = replace(opening, text=f"{fix.text} Or a firewall is the cause. {opening.text}")
    return Finding(f"{delivery}_dropped", "fail", detail, fix)


def loss(diagnosis: Diagnosis) -> Iterator[Finding]:
    for side, other, sending, _ in diagnosis.views:
        counts = {delivery: diagnosis.measured.total(delivery, sending) for delivery in DELIVERIES}
        delivery = next((each for each in DELIVERIES if is_lossy(each, counts[each])), None)
        if delivery is None:
            continue
        count = counts[delivery]
        detail = (
            f"{count.loss:.0%} of {IN_WORDS[delivery]} from {side.name} to {other.name} is lost"
            f" ({count.sent - count.received} of {count.sent})"
        )
        is_severe = delivery == "unicast" and count.loss >= SEVERE_LOSS
        yield Finding("loss", "fail" if is_severe else "warn", detail, against_loss(side, other))


def against_loss(*sides: Side | None) -> Fix:
    on_wifi = [each.name for each in sides if each and each.link and each.link.kind == "Wi-Fi"]
    if on_wifi:
        return Fix(f"Move {' and '.join(on_wifi)} nearer the access point, or to a cable.")
    return Fix("Try another cable and switch port, and stop large transfers.")


def small_mtu(diagnosis: Diagnosis) -> Iterator[Finding]:
    measured, verdict = diagnosis.measured, size_verdict(diagnosis.measured)
    if verdict not in ("fail", "warn") or measured.largest_whole is None:
        return
    path_mtu = measured.largest_whole + IP_AND_UDP_HEADERS
    detail = (
        f"no datagram over {measured.largest_in_fragments:,} bytes arrives: the MTU is {path_mtu:,}"
        " and fragments are dropped, so a game may be joined and then freeze"
    )
    fix = Fix("Let fragments through the firewalls and the router, or keep messages that small.")
    links = [(view.side, view.side.link) for view in diagnosis.views if view.side.link]
    if links and verdict == "fail":
        side, link = min(links, key=lambda pair: pair[1].mtu)
        if link.mtu < 1500 and link.is_real:
            text = f"{fix.text} If {link.name} on {side.name} need not have a small MTU:"
            fix = Fix(text, (fixes.mtu(side.machine, link, 1500),))
        else:
            side, link = max(links, key=lambda pair: pair[1].mtu)
            if link.mtu > path_mtu:
                text = f"{fix.text} On {side.name}, and on the other alike, match the path's MTU:"
                fix = Fix(text, (fixes.mtu(side.machine, link, path_mtu),))
    yield Finding("mtu", verdict, detail, fix)


def _listed(ports: list[int]) -> str:
    return f"port{'s' if ports[1:] else ''} {', '.join(map(str, ports))}"
