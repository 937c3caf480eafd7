"""Causes of a listener's silence, for which the evidence is this machine's settings and ICMP."""

from collections.abc import Iterator
from dataclasses import replace
from ipaddress import IPv4Network

from netkit.tools.doctor import fixes
from netkit.tools.doctor.causes import settings
from netkit.tools.doctor.causes.one_machine import HERE, NO_NETWORK, misroutings
from netkit.tools.doctor.finding import Finding, Fix
from netkit.tools.doctor.measurements import Measurements, ProbeFlow


def no_answer(measured: Measurements) -> Iterator[Finding]:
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
