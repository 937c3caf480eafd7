"""Causes that show in a machine's settings, and that the probes bear out."""

from collections.abc import Container, Iterator

from netkit.tools.doctor import fixes
from netkit.tools.doctor.causes.diagnosis import Diagnosis
from netkit.tools.doctor.causes.local import in_guest, judge_port
from netkit.tools.doctor.causes.server import misroutings
from netkit.tools.doctor.destinations import IN_WORDS, PEER
from netkit.tools.doctor.finding import Finding, Fix
from netkit.tools.doctor.measurements import DIRECTIONS, Side

LOCAL_NETWORK = Fix(
    "In System Settings, under Privacy & Security, then Local Network, allow the game and the"
    " terminal."
)


def container(diagnosis: Diagnosis) -> Iterator[Finding]:
    for side, other, _, receiving in diagnosis.views:
        if not (side.link and other.link and side.link.guest):
            continue
        if not side.link.reaches(other.link.address.ip) and diagnosis.explain(
            [*diagnosis.group_flows, *diagnosis.measured.flows("unicast", receiving)]
        ):
            yield in_guest(side.name, side.link.guest, "fail")


def virtual_network(diagnosis: Diagnosis) -> Iterator[Finding]:
    link = diagnosis.there.link
    if link and link.kind in ("Tailscale", "VPN") and diagnosis.explain_dead_groups():
        detail = f"the machines are joined by {link}, which carries no broadcast or multicast"
        fix = Fix(
            f"Join by address, {diagnosis.measured.host}, or use a VPN that acts as a switch."
        )
        yield Finding("virtual_network", "fail", detail, fix)


def subnets(diagnosis: Diagnosis) -> Iterator[Finding]:
    here, there, measured = diagnosis.here.link, diagnosis.there.link, diagnosis.measured
    if here is None or there is None or not (here.has_subnet and there.has_subnet):
        return
    if here.address.network == there.address.network:
        return
    both = f"this machine has {here.address} and the other has {there.address}"
    own_broadcasts = list(filter(measured.is_own, measured.flows("broadcast")))
    failed_unicasts = [] if measured.round_trips else measured.flows("unicast")
    if here.address.network.overlaps(there.address.network):
        diagnosis.explain([*own_broadcasts, *failed_unicasts])
        narrow, link, wide = diagnosis.here, here, there
        if there.address.network.prefixlen > here.address.network.prefixlen:
            narrow, link, wide = diagnosis.there, there, here
        fix = fixes.netmask(narrow.machine, narrow.name, link, wide.address.network.prefixlen)
        detail = (
            f"the netmasks differ: {both},"
            " so they disagree on who is a neighbour, and on the broadcast address"
        )
        yield Finding("netmask", "fail", detail, fix)
    elif diagnosis.explain_dead_groups():
        detail = f"{both}: different subnets, and a router passes no broadcast or multicast"
        fix = Fix(
            "Put both on one router or Wi-Fi network, not a guest one, or make a second router"
            f" an access point. Until then, join by address: {measured.host}."
        )
        yield Finding("different_subnets", "fail", detail, fix)
    elif not measured.round_trips and diagnosis.explain([*failed_unicasts, *own_broadcasts]):
        detail = f"{both}: different subnets on one wire, and nothing routes between them"
        fix = Fix("Give both an address in one subnet, or set both to DHCP.")
        yield Finding("different_subnets", "fail", detail, fix)
    else:
        diagnosis.explain(own_broadcasts)


def routes(diagnosis: Diagnosis) -> Iterator[Finding]:
    # Both sides may be at fault for one flow, so each is held against all that are dead.
    is_own = diagnosis.measured.is_own
    dead = [f for f in diagnosis.unexplained if f.delivery == "unicast" or not is_own(f)]
    for side, _, sending, _ in diagnosis.views:
        if side.link is None:
            continue
        wrong = []
        for route in (*side.machine.routes, *filter(None, [side.route])):
            host = PEER if route is side.route else str(route.host)
            # A game also joins a multicast group on the interface that it would send by.
            ways = DIRECTIONS if route.host.is_multicast else (sending,)
            flows = [flow for flow in dead if flow.dst.host == host and flow.direction in ways]
            is_right = route.interface is not None and (
                side.link.is_on(route.interface) or side.link.kind == "loopback"
            )
            if flows and not is_right:
                diagnosis.explain(flows)
                wrong.append(route)
        yield from misroutings(side.machine, side.name, wrong, side.link)


def refusals(diagnosis: Diagnosis) -> Iterator[Finding]:
    for side, _, sending, _ in diagnosis.views:
        refused = [
            f for f in diagnosis.unexplained if f.direction == sending and f.dst in side.refusals
        ]
        deliveries = dict.fromkeys(flow.delivery for flow in refused)
        what = " or ".join(IN_WORDS[each] for each in deliveries)
        if finding := refusal(side, {side.refusals[flow.dst] for flow in refused}, what):
            diagnosis.explain(
                f for f in diagnosis.measured.flows(None, sending) if f.delivery in deliveries
            )
            yield finding


def refusal(side: Side, reasons: Container[str], what: str) -> Finding | None:
    if "unreachable" in reasons and side.machine.platform == "darwin":
        detail = f"macOS on {side.name} will not send {what}, as when a permission is missing"
        return Finding("local_network_permission", "fail", detail, LOCAL_NETWORK)
    if "forbidden" in reasons:
        detail = f"a firewall or a VPN's kill switch on {side.name} lets no {what} out"
        fix = fixes.show_outbound_rules(side.machine, side.name)
        return Finding("outbound_blocked", "fail", detail, fix)
    return None


def held_ports(diagnosis: Diagnosis) -> Iterator[Finding]:
    for side, *_ in diagnosis.views:
        for port in side.machine.ports:
            finding = judge_port(side.machine, side.name, port, diagnosis.measured.destinations)
            is_the_game = any(each.game == port.game for each in side.hosting.announcements)
            if finding.verdict in ("fail", "warn") and not is_the_game:
                yield finding
