"""The findings of plain `doctor`, as a pure function of one machine's settings."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from netkit.message import BROADCAST
from netkit.net.system.capturing import permission_advice
from netkit.tools.doctor import fixes
from netkit.tools.doctor.destinations import Destinations, delivery_of
from netkit.tools.doctor.finding import Finding, Fix, Verdict, ranked
from netkit.tools.doctor.machine import Link, Machine, Port, Route

HERE = "this machine"
_NO_ADDRESS = "no interface but loopback is up with an IPv4 address"
NO_NETWORK = Finding(
    "no_network", "fail", _NO_ADDRESS, Fix("Plug in the cable, or join the Wi-Fi.")
)


def check_machine(
    machine: Machine, destinations: Destinations, may_capture: bool, chosen: Sequence[str] = ()
) -> list[Finding]:
    """`chosen` names the interfaces on which the game is played, if not the real ones."""
    wanted = [e for e in machine.links if (e.name in chosen if chosen else e.is_real)]
    wanted = wanted or [link for link in machine.links if link.kind != "loopback"]
    wanted.sort(key=lambda link: link.address.is_link_local)
    findings = [
        *_network(machine, wanted),
        *_routes(machine, wanted),
        *(judge_port(machine, HERE, port, destinations) for port in machine.ports),
        *_overlaps(machine.links),
        _firewall(machine, wanted, destinations),
    ]
    causes = [each for each in findings if each.verdict in ("fail", "warn")]
    return [
        *map(_interface, machine.links),
        *(each for each in findings if each not in causes),
        _capture(machine, wanted, may_capture),
        _untested_network(wanted),
        *ranked(causes),
    ]


def misroutings(
    machine: Machine, where: str, wrong: Sequence[Route], link: Link
) -> Iterator[Finding]:
    """Yield a finding for each interface that takes traffic which should leave by `link`."""
    for interface in dict.fromkeys(route.interface for route in wrong):
        routes = [route for route in wrong if route.interface == interface]
        subject = " and ".join(map(_traffic, routes))
        fix = fixes.routes(machine, where, routes, link)
        facts = {"destinations": [str(route.host) for route in routes], "interface": interface}
        if interface is None:
            detail = f"{where} has no default route, and so no route for {subject}"
            yield Finding("no_route", "fail", detail, fix, facts)
        else:
            detail = f"{where} sends {subject} by {routes[0].exit}, and not by {link}"
            yield Finding("wrong_route", "fail", detail, fix, facts)


def in_container(subject: str, host: str, verdict: Verdict) -> Finding:
    detail = f"{subject} is a container behind a bridge, which broadcast and multicast do not cross"
    text = f"Publishing a port does not carry them. On {host}, use the host's network:"
    return Finding("container", verdict, detail, Fix(text, ("docker run --network host IMAGE",)))


def _traffic(route: Route) -> str:
    if str(route.host) == BROADCAST:
        return "broadcast"
    return f"{'multicast' if route.host.is_multicast else 'unicast'} to {route.host}"


def judge_port(machine: Machine, where: str, port: Port, destinations: Destinations) -> Finding:
    facts = {"port": port.number, "protocol": port.game, "holder": port.holder}
    subject = f"{port.transport.upper()} port {port.number} ({port.game})"
    if port.state == "free":
        return Finding("port", "pass", f"{subject} is free", facts=facts)
    held = f"{subject} on {where} is held by {port.holder or 'a program that cannot be named'}"
    if port.state == "shared":
        return Finding("port", "pass", f"{held}, which shares it", facts=facts)
    fix = fixes.find_holder(machine, where, port)
    if port.state == "busy":
        return Finding("port", "unknown", f"{held}, which may be the game", fix, facts)
    if port.state == "narrow":
        detail = f"{held} on one address only, where no broadcast or multicast arrives"
        return Finding("port", "warn", detail, Fix("Have that program bind 0.0.0.0."), facts)
    # A multicast port is meant to be shared. A game may well keep any other to itself.
    is_for_all = any(
        g.port == port.number and delivery_of(g) == "multicast" for g in destinations.groups
    )
    detail = f"{held}, which does not share it, so no other program can listen there"
    return Finding("port", "fail" if is_for_all else "warn", detail, fix, facts)


def _interface(link: Link) -> Finding:
    has_broadcast = link.has_subnet and link.kind != "loopback"
    broadcast = str(link.address.network.broadcast_address) if has_broadcast else None
    facts = {
        "interface": link.name,
        "kind": link.kind,
        "address": str(link.address),
        "broadcast": broadcast,
        "mtu": link.mtu,
    }
    detail = f"{link} {link.address}, broadcast {broadcast or 'none'}, MTU {link.mtu}"
    return Finding("interface", "pass", detail, facts=facts)


def _network(machine: Machine, wanted: Sequence[Link]) -> Iterator[Finding]:
    if not wanted:
        yield NO_NETWORK
    elif all(link.address.is_link_local for link in wanted):
        detail = f"{wanted[0]} made up its address, {wanted[0].address.ip}: DHCP did not answer"
        yield Finding("no_dhcp", "warn", detail, fixes.renew_address(machine, wanted[0]))
    elif all(link.is_behind_bridge for link in wanted):
        yield in_container("this", "the host", "warn")


def _routes(machine: Machine, wanted: Sequence[Link]) -> Iterator[Finding]:
    wrong = []
    for route in machine.routes if wanted else ():
        others = [link for link in wanted if not link.is_on(route.interface or "")]
        if len(others) == len(wanted):
            wrong.append(route)
            continue
        detail = f"{_traffic(route)} leaves by {route.exit}"
        if others:
            names = " or ".join(dict.fromkeys(link.name for link in others))
            detail += f", so players on {names} may not hear it"
        facts = {"destinations": [str(route.host)], "interface": route.interface}
        yield Finding("route", "pass", detail, facts=facts)
    if wrong:
        yield from misroutings(machine, HERE, wrong, wanted[0])


def _overlaps(links: Sequence[Link]) -> Iterator[Finding]:
    pairs = [
        (one, other)
        for one, other in combinations(links, 2)
        if not one.is_on(other.name)
        and one.address.network.overlaps(other.address.network)
        and not one.address.is_link_local
    ]
    for one, other in pairs:
        detail = (
            f"{one} has {one.address} and {other} has {other.address}:"
            " the subnets overlap, so replies may leave by the wrong one"
        )
        spare = other if one.is_real else one
        fix = Fix(f"Disconnect {spare.name}, or move it to another subnet.")
        yield Finding("overlap", "warn", detail, fix)
    if not pairs:
        yield Finding("overlap", "pass", "no subnets overlap")


def _firewall(machine: Machine, wanted: Sequence[Link], destinations: Destinations) -> Finding:
    firewall = machine.firewall
    if firewall.is_on is None:
        return Finding("firewall", "unknown", "the firewall's state cannot be read by this user")
    if not firewall.is_on:
        return Finding("firewall", "pass", f"{firewall.name} drops nothing that comes in")
    detail = f"{firewall.name} is on, and may keep the game out; a test from another machine tells"
    if not wanted:
        return Finding("firewall", "warn", detail)
    ports = (dst.port for dst in destinations.unicasts)
    fix = fixes.open_ports(machine, HERE, wanted[0], wanted[0].address.network, ports)
    return Finding("firewall", "warn", detail, fix)


def _capture(machine: Machine, wanted: Sequence[Link], may_capture: bool) -> Finding:
    if may_capture:
        return Finding("capture", "pass", "live capture is permitted")
    advice = permission_advice(wanted[0].name if wanted else "any", machine.platform)
    detail = "live capture is not permitted; games do not need it"
    return Finding("capture", "warn", detail, Fix(f"{advice[0].upper()}{advice[1:]}."))


def _untested_network(wanted: Sequence[Link]) -> Finding:
    address = wanted[0].address.ip if wanted else "ADDRESS"
    fix = Fix(f"Run `netkit doctor --listen` here, and `netkit doctor {address}` on another.")
    return Finding("delivery", "unknown", "one machine cannot tell what the network delivers", fix)
