"""The findings of plain `doctor`, as a pure function of one machine's settings and games."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from netkit.net.system.capturing import permission_advice
from netkit.tools.doctor import fixes
from netkit.tools.doctor.causes import server
from netkit.tools.doctor.causes.local import NO_NETWORK, in_guest, judge_port, no_lease
from netkit.tools.doctor.destinations import Destinations, announced_at
from netkit.tools.doctor.finding import Finding, Fix, as_warnings, ranked
from netkit.tools.doctor.hosting import Hosting, ServerSocket
from netkit.tools.doctor.machine import Link, Machine
from netkit.tools.doctor.measurements import HERE


def players_links(machine: Machine, chosen: Sequence[str] = ()) -> list[Link]:
    """Where players are, the likeliest first: on the `chosen` interfaces, or the real ones."""
    links = [e for e in machine.links if (e.name in chosen if chosen else e.is_real)]
    links = links or [link for link in machine.links if link.kind != "loopback"]
    return sorted(links, key=lambda link: link.address.is_link_local)


def check_machine(
    machine: Machine,
    hosting: Hosting,
    destinations: Destinations,
    may_capture: bool,
    chosen: Sequence[str] = (),
) -> list[Finding]:
    wanted = players_links(machine, chosen)
    announcing = {each.game for each in hosting.announcements}
    running = {each.game for each in hosting.sockets}
    games = check_games(machine, hosting, destinations, wanted)
    routes = list(_routes(machine, wanted, _needed_groups(hosting, destinations, chosen)))
    if hosting.sockets or all(link.address.is_link_local for link in wanted):
        routes = as_warnings(routes)  # what runs here is judged by what it does
    findings = [
        *games,
        *_network(machine, wanted),
        *(each for each in routes if not announcing or each.verdict == "pass"),
        *(
            judge_port(machine, HERE, port, destinations)
            for port in machine.ports
            if port.game not in announcing or port.state == "free"
            if port.state != "busy" or port.game not in running
        ),
        *_overlaps(machine.links),
        *_firewall(machine, hosting, wanted, destinations),
    ]
    causes = [each for each in findings if each.verdict in ("fail", "warn")]
    return [
        *map(_interface, machine.links),
        *(each for each in findings if each not in causes),
        _capture(machine, wanted, may_capture),
        _untested_network(wanted, hosting),
        *ranked(causes),
    ]


def check_games(
    machine: Machine, hosting: Hosting, destinations: Destinations, links: Sequence[Link]
) -> list[Finding]:
    """Describe and judge the games that run here, and any other program that may be one."""
    known = [each for each in hosting.sockets if each.game]
    others = [each for each in hosting.of(None) if not (known and each.is_on_loopback)]
    findings: list[Finding] = []
    for sock in {(each.transport, each.port): each for each in [*known, *others]}.values():
        faults = list(_faults(machine, hosting, destinations, links, sock)) if links else []
        if sock.game is None:  # it may be meant for this machine alone
            faults = [
                replace(e, detail=f"if it is the game: {e.detail}") for e in as_warnings(faults)
            ]
        findings += [_game(sock, hosting), *faults]
    return findings


def _faults(
    machine: Machine,
    hosting: Hosting,
    destinations: Destinations,
    links: Sequence[Link],
    sock: ServerSocket,
) -> Iterator[Finding]:
    addresses = [link.address.ip for link in links]
    narrow = list(server.bind_address(hosting.on(sock.transport, sock.port), HERE, addresses))
    yield from narrow
    if sock.dropped_by:
        yield server.firewall(machine, HERE, links[0], sock, links[0].address.network)
    if not narrow:
        yield from _announcement(machine, hosting, destinations, links, sock)


def _game(sock: ServerSocket, hosting: Hosting) -> Finding:
    addresses = [each.address for each in hosting.on(sock.transport, sock.port)]
    detail = f"{sock.owner} listens on {sock.label} at {' and '.join(addresses)}"
    heard = next(
        (a for a in hosting.announcements if (a.game, a.port) == (sock.game, sock.port)), None
    )
    if heard:
        detail += f", and announces to {', '.join(heard.groups)}"
        if adapters := [name for name in heard.interfaces if name not in server.LOOPBACK_NAMES]:
            detail += f" by {', '.join(adapters)}"
    facts = {
        "protocol": sock.game,
        "holder": sock.program,
        "transport": sock.transport,
        "port": sock.port,
        "addresses": addresses,
        "announces_to": heard.groups if heard else (),
    }
    return Finding("game", "pass", detail, facts=facts)


def _announcement(
    machine: Machine,
    hosting: Hosting,
    destinations: Destinations,
    links: Sequence[Link],
    sock: ServerSocket,
) -> Iterator[Finding]:
    game = next((each for each in destinations.games if each.name == sock.game), None)
    if game is None or game.discovery is None or game.name not in hosting.listened_for:
        return
    heard = [a for a in hosting.announcements if (a.game, a.port) == (game.name, sock.port)]
    if chains := hosting.silenced.get(game.name):
        yield server.silenced(machine, HERE, links[0], announced_at(game)[0], chains)
    elif heard:
        yield from server.announcement(machine, HERE, links, heard[0], announced_at(game))
    elif not game.discovery.stream_query:  # or it may be a dedicated server
        group = announced_at(game)[0]
        detail = f"{sock.owner} was not heard to announce itself to {group}"
        fix = Fix(
            "That is right if it only joins games. If it hosts one, check its group and port."
        )
        yield Finding("announcement", "warn", detail, fix)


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
        yield no_lease(machine, HERE, wanted[0], "warn")
    elif wanted[0].guest and all(link.guest for link in wanted):
        yield in_guest("this", wanted[0].guest, "warn")


def _needed_groups(
    hosting: Hosting, destinations: Destinations, chosen: Sequence[str]
) -> set[str] | None:
    """The groups of the games that run here, or None if every group may matter."""
    if chosen or len(destinations.games) == 1 or not hosting.sockets:
        return None
    running = (game.discovery for game in destinations.games if hosting.of(game.name))
    return {group.host for each in running if each for group in each.addresses}


def _routes(machine: Machine, wanted: Sequence[Link], needed: set[str] | None) -> Iterator[Finding]:
    wrong = []
    for route in machine.routes if wanted else ():
        others = [link for link in wanted if not link.is_on(route.interface or "")]
        if len(others) == len(wanted):
            wrong.append(route)
            continue
        detail = f"{server.traffic_of(route)} leaves by {route.exit}"
        if others:
            names = " or ".join(dict.fromkeys(link.name for link in others))
            detail += f", so players on {names} may not hear it"
        facts = {"destinations": [str(route.host)], "interface": route.interface}
        yield Finding("route", "pass", detail, facts=facts)
    if not wrong:
        return
    idle = [each for each in wrong if needed is not None and str(each.host) not in needed]
    yield from server.misroutings(machine, HERE, [e for e in wrong if e not in idle], wanted[0])
    for each in server.misroutings(machine, HERE, idle, wanted[0]):
        detail = f"{each.detail}; that matters only to a game that is found in a LAN server list"
        fix = Fix(f"For such a game, `--interface {wanted[0].name}` prints the commands.")
        yield Finding("route", "unknown", detail, fix, each.facts)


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


def _firewall(
    machine: Machine, hosting: Hosting, wanted: Sequence[Link], destinations: Destinations
) -> Iterator[Finding]:
    firewall = machine.firewall
    sockets = [each for each in hosting.sockets if each.game] or hosting.sockets
    doubtful = [each for each in sockets if each.dropped_by is None]
    if firewall.is_on is None:
        fix = Fix("`sudo netkit doctor` reads it.") if machine.platform == "linux" else None
        yield Finding(
            "firewall", "unknown", "the firewall's rules cannot be read by this user", fix
        )
    elif any(each.dropped_by for each in sockets):
        return  # which is a cause already
    elif not firewall.is_on:
        yield Finding("firewall", "pass", f"{firewall.name} drops nothing that comes in")
    elif sockets and not doubtful:
        ports = ", ".join(dict.fromkeys(each.label for each in sockets))
        yield Finding("firewall", "pass", f"{firewall.name} is on, and admits {ports}")
    else:
        detail = (
            f"{firewall.name} is on, and may keep the game out; a test from another machine tells"
        )
        fix = Fix("Start the game and run this again, for the command that opens its port.")
        needed = [(each.transport, each.port) for each in doubtful]
        # With nothing running, only a game that has fixed ports can be let in.
        if not needed and len(destinations.games) == 1 and destinations.games[0].default_port:
            needed = [(transport, port) for _, port, transport in destinations.ports]
        if needed and wanted:
            openings = [
                fixes.Opening(wanted[0].address.network, kind, [p for t, p in needed if t == kind])
                for kind in dict.fromkeys(transport for transport, _ in needed)
            ]
            fix = fixes.open_firewall(machine, HERE, wanted[0], openings)
        yield Finding("firewall", "warn", detail, fix)


def _capture(machine: Machine, wanted: Sequence[Link], may_capture: bool) -> Finding:
    if may_capture:
        return Finding("capture", "pass", "live capture is permitted")
    advice = permission_advice(wanted[0].name if wanted else "any", machine.platform)
    detail = "live capture is not permitted; games do not need it"
    return Finding("capture", "warn", detail, Fix(f"{advice[0].upper()}{advice[1:]}."))


def _untested_network(wanted: Sequence[Link], hosting: Hosting) -> Finding:
    target = str(wanted[0].address.ip) if wanted else "ADDRESS"
    if len(hosting.sockets) == 1 and not (only := hosting.sockets[0]).game:
        target = f"{only.transport}://{target}:{only.port}"
    fix = Fix(f"On a player's machine, run `netkit doctor {target}`.")
    return Finding("delivery", "unknown", "one machine cannot tell what the network delivers", fix)
