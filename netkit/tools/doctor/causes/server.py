"""Causes that show on the game's own machine, in its sockets, firewall and announcements."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from ipaddress import IPv4Address, IPv4Network, IPv6Address

from netkit.message import BROADCAST, Endpoint
from netkit.net.system.nftables import Chain
from netkit.tools.doctor import fixes
from netkit.tools.doctor.finding import Finding, Fix
from netkit.tools.doctor.hosting import Announcement, ServerSocket
from netkit.tools.doctor.machine import Link, Machine, Route

LOOPBACK_NAMES = {"lo", "lo0", "Loopback Pseudo-Interface 1"}


def bind_address(
    sockets: Sequence[ServerSocket], where: str, hosts: Sequence[IPv4Address | IPv6Address]
) -> Iterator[Finding]:
    """`sockets` are on one port, and `hosts` the addresses at which players would look for it."""
    if not sockets or any(each.takes(host) for each in sockets for host in hosts):
        return
    first = sockets[0]
    places = " and ".join(dict.fromkeys(map(_place, sockets)))
    facts = {"port": first.port, "transport": first.transport, "address": first.address}
    detail = f"on {where}, {first.owner} listens on {first.label} only at {places}"
    if all(each.address == "0.0.0.0" for each in sockets):
        fix = Fix("Join by the server's IPv4 address, or have the game listen on :: as well.")
        yield Finding("address_family", "fail", f"{detail}, which is IPv4", fix, facts)
        return
    fix = Fix("Have the game listen on 0.0.0.0, which is every address, and restart it.")
    yield Finding("bind_address", "fail", f"{detail}, not at {hosts[0]}", fix, facts)


def _place(sock: ServerSocket) -> str:
    if sock.is_on_loopback:
        return f"{sock.address} (loopback)"
    return f"{sock.address} on {sock.adapter}" if sock.adapter else sock.address


def firewall(
    machine: Machine, where: str, link: Link, sock: ServerSocket, peers: IPv4Network
) -> Finding:
    """The firewall as the cause: for certain if its rules were read, and else as a possibility."""
    opening = fixes.Opening(peers, sock.transport, [sock.port])
    fix = fixes.open_firewall(machine, where, link, [opening], sock.dropped_by)
    name = machine.firewall.name or "a firewall"
    verb = "blocks" if sock.dropped_by else "may block"
    detail = f"{name} on {where} {verb} {sock.label}, where {sock.owner} listens"
    facts = {"port": sock.port, "transport": sock.transport}
    return Finding("port_blocked", "fail", detail, fix, facts, is_possibility=not sock.dropped_by)


def announcement(
    machine: Machine,
    where: str,
    links: Sequence[Link],
    heard: Announcement,
    groups: Sequence[Endpoint],
) -> Iterator[Finding]:
    """Judge where a game announces itself, for players on any of `links`."""
    subject = f"on {where}, {heard.game} announces itself"
    route = next((each for each in machine.routes if str(each.host) == groups[0].host), None)
    if not any(group in heard.groups for group in groups):
        yield wrong_group(subject, heard.groups, groups)
    elif not any(link.is_on(name) for link in links for name in heard.interfaces):
        if {*heard.interfaces} <= LOOPBACK_NAMES and machine.firewall.is_on is not False:
            return  # a firewall keeps the machine from hearing itself on the others
        if route and route.interface in heard.interfaces:
            yield from misroutings(machine, where, [route], links[0])
            return
        detail = f"{subject} by {' and '.join(heard.interfaces)}, and not by {links[0]}"
        fix = Fix(
            f"Have the game announce by {links[0].name}, {links[0].address.ip} (IP_MULTICAST_IF),"
            " or turn the other adapter off and restart it."
        )
        yield Finding("announcement", "fail", detail, fix)
    elif heard.ttl == 0:
        detail = f"{subject} with a TTL of 0, which never leaves that machine"
        fix = Fix("Have the game set IP_MULTICAST_TTL to 1.")
        yield Finding("announcement", "fail", detail, fix)


def silenced(
    machine: Machine, where: str, link: Link, group: Endpoint, chains: Sequence[Chain]
) -> Finding:
    opening = fixes.Opening(IPv4Network(group.host), "udp", [group.port], is_client=True)
    detail = f"{machine.firewall.name} on {where} lets no announcement out to {group}"
    fix = fixes.open_firewall(machine, where, link, [opening], chains)
    return Finding("outbound_blocked", "fail", detail, fix)


def wrong_group(subject: str, used: Sequence[str], groups: Sequence[Endpoint]) -> Finding:
    detail = f"{subject} to {' and '.join(used)}, but players listen on {groups[0]}"
    return Finding("announcement", "fail", detail, Fix(f"Have the game announce to {groups[0]}."))


def misroutings(
    machine: Machine, where: str, wrong: Sequence[Route], link: Link
) -> Iterator[Finding]:
    """Yield a finding for each interface that takes traffic which should leave by `link`."""
    for interface in dict.fromkeys(route.interface for route in wrong):
        routes = [route for route in wrong if route.interface == interface]
        subject = traffic_of(*routes)
        facts = {"destinations": [str(route.host) for route in routes], "interface": interface}
        detail = f"{where} sends {subject} by {routes[0].exit}, and not by {link}"
        finding = Finding(
            "wrong_route", "fail", detail, fixes.routes(machine, where, routes, link), facts
        )
        if interface is None:
            detail = f"{where} has no default route, and so no route for {subject}"
            finding = replace(finding, check="no_route", detail=detail)
        elif inside := next((route for route in routes if route.is_into_guests), None):
            detail += f", since that adapter's subnet, {inside.source}, overlaps the network's"
            finding = replace(finding, check="overlap", detail=detail)
        yield finding


def traffic_of(*routes: Route) -> str:
    groups = " and ".join(str(each.host) for each in routes if each.host.is_multicast)
    others = [str(each.host) for each in routes if not each.host.is_multicast]
    kinds = ["broadcast" if host == BROADCAST else f"traffic for {host}" for host in others]
    return " and ".join([f"multicast to {groups}", *kinds] if groups else kinds)
