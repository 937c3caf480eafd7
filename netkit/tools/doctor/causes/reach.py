"""Causes that keep a player from the host itself, whatever the game."""

from collections.abc import Iterator
from dataclasses import replace
from ipaddress import IPv4Address

from netkit.net.system.adapters import GUEST_POOLS
from netkit.tools.doctor import fixes
from netkit.tools.doctor.causes import network, settings
from netkit.tools.doctor.causes.local import NO_NETWORK, leave_guest, no_lease
from netkit.tools.doctor.causes.server import misroutings
from netkit.tools.doctor.causes.traffic import NETWORK_FIXES
from netkit.tools.doctor.finding import Finding, Fix, possibilities
from netkit.tools.doctor.machine import Link, Route
from netkit.tools.doctor.measurements import HERE, Measurements
from netkit.tools.doctor.path import PlayerPath

ASK_LISTENER = "To tell which, run `netkit doctor --listen` on the server, and then this again."
_CHECK_ADDRESS = "Run `netkit doctor` on the server, which shows its address and its network."
_SAME_NETWORK = "Put both on one router or Wi-Fi network."


def duplicate_address(path: PlayerPath) -> Iterator[Finding]:
    """Find an address for which some other machine than the doctor that has it answered ARP."""
    measured = path.measured
    for side, other in (
        ((measured.here, measured.there), (measured.there, measured.here)) if measured else ()
    ):
        foreign = [mac for mac in side.peer_macs if mac not in other.machine.macs]
        link, own = other.link, side.link
        if not (foreign and link and link.mac and own and own.reaches(link.address.ip)):
            continue
        if len(side.peer_macs) == 1 and measured and measured.round_trips:
            continue  # a repeater answers for the machines behind it
        detail = (
            f"two machines have the address {link.address.ip}: {link.mac}, which is"
            f" {'this one' if other.name == HERE else 'the server'}, and {foreign[0]}"
        )
        fix = Fix("Give one of them another address, or set both to DHCP.")
        yield Finding("duplicate_address", "fail", detail, fix, {"macs": [link.mac, *foreign]})


def unreached(path: PlayerPath) -> list[Finding]:
    """Why nothing answers. It is empty if the host is there, so that a firewall is the suspect."""
    link, route = path.link, path.here.route
    if route is None:
        return list(_over_ipv6(path))
    if link is None:
        return [NO_NETWORK]
    for causes in (
        _inside_another(path),
        _lease(path, link),
        _with_listener(path),
        _own_route(path, link, route),
    ):
        if found := list(causes):
            return found
    if path.is_routed:
        return _beyond_the_gateway(path, link)
    return [] if path.arp == "present" else _no_arp(path)


def other_adapter(measured: Measurements) -> Link | None:
    """The listener's adapter that it answers by, if that is another on the same network."""
    route, link = measured.there.route, measured.there.link
    other = measured.there.machine.link_with(route.source.ip) if route and route.source else None
    is_same_network = (
        link and other and other != link and other.is_real and other.reaches(measured.host)
    )
    return other if is_same_network and link and link.address.ip == measured.host else None


def no_way_back(path: PlayerPath) -> str | None:
    """The guess that the host hears this machine and cannot answer, if nothing rules that out."""
    if path.is_reached or path.there is not None or path.link is None:
        return None
    return (
        f"nothing comes back from {path.host}, so it may have a wrong netmask or no route to this"
        f" machine, which has {path.link.address}"
    )


def _over_ipv6(path: PlayerPath) -> Iterator[Finding]:
    if path.tcp_test.outcome == "no_route":
        detail = f"this machine has no IPv6 route to {path.host}"
        yield Finding("no_route", "fail", detail, Fix("Give the server's IPv4 address."))
    elif path.tcp_test.outcome == "unreachable":
        detail = f"{path.host} cannot be reached: it is off, or has another address"
        yield Finding("unreachable", "fail", detail, Fix(_CHECK_ADDRESS))


def _inside_another(path: PlayerPath) -> Iterator[Finding]:
    if path.outer is not None:
        outer = path.outer.links[0].address.ip
        inner = next(link for link in path.outer.links[1:] if link.reaches(path.host))
        detail = (
            f"{path.host} is an inner address of {outer}, on its {inner},"
            " which the LAN cannot reach"
        )
        yield Finding(
            "nat", "fail", detail, leave_guest("Docker" if inner.kind == "Docker" else None)
        )


def _lease(path: PlayerPath, link: Link) -> Iterator[Finding]:
    if link.address.is_link_local and not path.host.is_link_local:
        yield no_lease(path.here.machine, HERE, link, "fail")
    elif path.host.is_link_local and not link.address.is_link_local:
        detail = f"{path.host} is an address that a machine makes up when DHCP does not answer"
        fix = Fix("Connect the server to the network again, and give out its new address.")
        yield Finding("no_dhcp", "fail", detail, fix)


def _with_listener(path: PlayerPath) -> Iterator[Finding]:
    measured = path.measured
    if measured is None:
        return
    there, link, other = measured.there, measured.there.link, other_adapter(measured)
    # Linux may answer ARP by the other adapter, and then the requests come in by that.
    if link and other and there.route and other.mac not in measured.here.peer_macs[:1]:
        both = f"{there.name} is on this network by both {link} and {other}"
        fix = fixes.route_to_peer(there.machine, there.name, there.route.host, link)
        text = f"Join by {other.address.ip}, or turn one of the two off. Or, on {there.name}:"
        if link.has_strict_rp_filter:
            detail = f"{both}, and strict rp_filter drops what comes in by {link.name}"
            commands = fixes.loosen_rp_filter(there.machine, link), *fix.commands
            yield Finding("rp_filter", "fail", detail, Fix(text, commands))
            return
        if path.arp != "present":
            detail = f"{both}, and answers only as {other.address.ip}"
            yield Finding("reply_address", "fail", detail, Fix(text, fix.commands))
            return
    if other is None:
        yield from network.settings_against_unicast(measured)


def _own_route(path: PlayerPath, link: Link, route: Route) -> Iterator[Finding]:
    machine, host = path.here.machine, path.host
    if link.reaches(host) and route.kind not in (None, "LAN", "Wi-Fi", link.kind):
        yield from misroutings(machine, HERE, [route], link)
    elif route.is_into_guests and path.arp != "present":
        detail = (
            f"{host} lies in the subnet of this machine's {route.exit}, so nothing for it leaves"
        )
        fix = Fix(f"Move {route.interface} to another subnet.")
        if path.gateway is not None:
            around = fixes.route_to_peer(machine, HERE, host, link, path.gateway.endpoint.host)
            fix = Fix(f"{fix.text} Or for now, on this machine:", around.commands)
        inner = possibilities(_CHECK_ADDRESS, nat=_maybe_inner(path, link))
        for each in (Finding("overlap", "fail", detail, fix), *inner):
            yield replace(each, is_possibility=bool(inner))
    elif route.interface is None:
        yield from possibilities(
            f"{_CHECK_ADDRESS} {_SAME_NETWORK}",
            nat=_maybe_inner(path, link),
            no_route=f"this machine has {link.address} and no default route, so no route to {host}",
        )
    elif refusal := settings.refusal(path.here, _refusals(path), "traffic"):
        yield refusal


def _refusals(path: PlayerPath) -> set[str]:
    """Why this machine's system would not send, unless it did send to the game."""
    if any(e.attempt and e.attempt.outcome == "silent" and e.dropped_by == () for e in path.games):
        return set()
    reasons = {str(each) for each in path.here.refusals.values() if each == "forbidden"}
    # macOS has one error for a missing permission and for a host that is absent.
    if path.tcp_test.reporter is None and path.arp != "absent":
        reasons.add(path.tcp_test.outcome)
    return reasons


def _maybe_inner(path: PlayerPath, link: Link) -> str | None:
    host = path.host
    is_inner = isinstance(host, IPv4Address) and any(
        host in pool and link.address.ip not in pool for pool in GUEST_POOLS
    )
    detail = (
        f"{host} may be the inner address of a Docker, WSL2 or VirtualBox guest,"
        " which only its own host can reach"
    )
    return detail if is_inner else None


def _beyond_the_gateway(path: PlayerPath, link: Link) -> list[Finding]:
    if path.measured is not None:
        return []
    host, tcp_test = path.host, path.tcp_test
    outside = f"{host} is outside this machine's subnet, {link.address.network}"
    if path.is_heard:
        return possibilities(
            ASK_LISTENER,
            netmask=f"{outside}, though it is heard on this network; the netmasks may differ",
            different_subnets="the two may have addresses of different subnets on one wire",
        )
    if path.arp == "absent" and path.gateway:
        outside += f", and the gateway, {path.gateway.endpoint.host}, does not answer"
        return possibilities(
            f"{_CHECK_ADDRESS} {_SAME_NETWORK}",
            nat=_maybe_inner(path, link),
            different_subnets=outside,
        )
    is_told = tcp_test.outcome == "unreachable" and tcp_test.reporter is not None
    may_be_apart = link.has_subnet and host.is_private
    return possibilities(
        _CHECK_ADDRESS,
        nat=_maybe_inner(path, link),
        unreachable=is_told and f"the router {tcp_test.reporter} cannot reach {host}",
        different_subnets=may_be_apart and f"{outside}, and may be on a network apart from this",
        port_blocked=bool(path.games) and f"a firewall on {host} or on the way may stop everything",
        no_answer=not is_told and f"{host} may be off, or have no route back to this machine",
    )


def _no_arp(path: PlayerPath) -> list[Finding]:
    host = path.host
    if path.arp is None:  # a VPN has no ARP
        if path.is_heard:
            return []
        return possibilities(
            _CHECK_ADDRESS,
            port_blocked=f"a firewall on {host} may drop everything" if path.games else None,
            no_answer=f"{host} may be off, or have another address",
        )
    if path.arp == "unconfirmed" and (path.is_heard or path.here.machine.platform != "linux"):
        return []
    if path.measured is not None:
        detail = (
            f"{host} is heard by everyone, but one-to-one traffic does not reach it, not even ARP"
        )
        return [Finding("unicast_dropped", "fail", detail, Fix(NETWORK_FIXES["unicast"]))]
    if path.is_heard:
        return possibilities(
            ASK_LISTENER,
            unicast_dropped=f"{host} is heard but does not answer ARP;"
            " the Wi-Fi may keep its clients apart",
            rp_filter=f"{host} may be on this network by both cable and Wi-Fi,"
            " and answer by only one",
        )
    other = next((each.other_host for each in path.games if each.other_host), None)
    return possibilities(
        _CHECK_ADDRESS,
        unreachable=f"nothing on this network answers for {host}: it may be off, have another"
        " address or netmask, or be on another network",
        rp_filter=other
        and f"the server may also be {other}, which is heard, and answer only as that",
        unicast_dropped="the Wi-Fi may keep its clients apart, as a guest network does",
    )
