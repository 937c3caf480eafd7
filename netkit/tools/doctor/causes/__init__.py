"""The likely causes of a fault, as a pure function of the measurements.

To add a cause, write a rule in `settings` or `traffic`, and list it in `_RULES`.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from ipaddress import IPv4Network

from netkit.tools.doctor import fixes
from netkit.tools.doctor.causes import settings, traffic
from netkit.tools.doctor.causes.diagnosis import Diagnosis
from netkit.tools.doctor.causes.one_machine import HERE, NO_NETWORK, misroutings
from netkit.tools.doctor.finding import Finding, Fix, ranked
from netkit.tools.doctor.measurements import Measurements, ProbeFlow
from netkit.tools.doctor.results import results

# The strongest evidence first: what is read from settings, then what is inferred from traffic.
_RULES = (
    settings.container,
    settings.virtual_network,
    settings.subnets,
    settings.routes,
    settings.refusals,
    traffic.outages,
    traffic.inbound_blocked,
    traffic.ports_blocked,
    traffic.delivery_dropped,
    settings.held_ports,
    traffic.loss,
    traffic.small_mtu,
)


def diagnose(measured: Measurements) -> list[Finding]:
    """Return the results of the probes, then the likely causes."""
    if measured.there is None:
        return [*results(measured), *ranked(_no_answer(measured))]
    diagnosis = Diagnosis(measured, measured.there)
    causes = [cause for rule in _RULES for cause in rule(diagnosis)]
    return [*results(measured), *_untested(measured), *ranked(causes)]


def _untested(measured: Measurements) -> Iterator[Finding]:
    tested = Counter(flow.dst for flow in measured.counts)
    if missing := [group for group in measured.destinations.groups if tested[group] < 2]:
        detail = f"{', '.join(missing)} could not be tested both ways"
        fix = Fix("Free the port, and give both doctors the same --protocol or --profile.")
        yield Finding("coverage", "unknown", detail, fix)


def _no_answer(measured: Measurements) -> Iterator[Finding]:
    """Nothing was heard from the listener, so the evidence is this machine's settings and ICMP."""
    here, host, port = measured.here, measured.host, measured.destinations.own_port
    link, route, firewall = here.link, here.route, here.machine.firewall
    start = Fix(f"On {host}, check the address, and run:", ("netkit doctor --listen",))
    if link is None:
        yield NO_NETWORK
        return
    if measured.outages:
        detail = f"{host} answered, then fell silent after {max(measured.outages.values()):.0f} s"
        yield Finding("no_answer", "fail", detail, start)
        return
    if route and route.interface is None:
        detail = f"this machine has {link.address} and no default route, so no route to {host}"
        fix = Fix("Check the address, and put both on one network with addresses from its router.")
        yield Finding("no_route", "fail", detail, fix)
        return
    if refusal := settings.refusal(here, [ProbeFlow(measured.destinations.own_unicast, "out")]):
        yield refusal
    if route and link.reaches(host) and not link.is_on(route.interface or "") and link.is_real:
        yield from misroutings(here.machine, HERE, [route], link)
    if measured.icmp_error == "closed":
        detail = f"{host} is up, but no doctor listens on its UDP port {port}"
        yield Finding("no_listener", "fail", detail, start)
        return
    if measured.icmp_error == "unreachable":
        detail = f"{host} cannot be reached: it is off, has another address, or is kept apart"
        fix = Fix("Check the address. On Wi-Fi, turn off client isolation, or leave the guest one.")
        yield Finding("unreachable", "fail", detail, fix)
    blocked = Finding(
        "inbound_blocked",
        "fail",
        f"{firewall.name} on this machine may block inbound UDP: nothing at all arrives",
        fixes.open_ports(here.machine, HERE, link, IPv4Network(host)),
    )
    if measured.is_firewalled:
        yield blocked
    if link.has_subnet and not link.reaches(host):
        detail = f"{host} is outside this machine's subnet, {link.address.network}"
        fix = Fix("Check the address, and put both on one router or Wi-Fi network.")
        yield Finding("different_subnets", "fail", detail, fix)
    if measured.icmp_error is None:
        detail = f"{host} is silent: no doctor listens there, or firewalls block both machines"
        text = f"If the listener runs, open UDP port {port} on either machine. If not, on {host}:"
        yield Finding("no_answer", "fail", detail, replace(start, text=text))
        if firewall.is_on is not False and firewall.admits_replies:
            detail = f"{firewall.name or 'a firewall'} on this machine may block inbound UDP"
            yield replace(blocked, verdict="warn", detail=detail)
