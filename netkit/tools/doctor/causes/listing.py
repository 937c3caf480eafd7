"""Why a game is not in the player's server list."""

from collections.abc import Iterator, Sequence
from ipaddress import IPv4Network

from netkit.message import Endpoint
from netkit.net.system.nftables import Chain
from netkit.tools.doctor import fixes
from netkit.tools.doctor.causes import network, server
from netkit.tools.doctor.causes.local import in_guest, leave_guest
from netkit.tools.doctor.causes.port import ask_server
from netkit.tools.doctor.causes.reach import ASK_LISTENER, no_way_back
from netkit.tools.doctor.destinations import delivery_of
from netkit.tools.doctor.finding import Finding, Fix, as_warnings, possibilities
from netkit.tools.doctor.measurements import HERE, Side
from netkit.tools.doctor.path import GamePath, PlayerPath

_LET_IT_HEAR = (
    "The listener can tell which, if it has the same --profile and its firewall admits the"
    " announcements."
)


def unannounced(path: PlayerPath, game: GamePath) -> list[Finding]:
    """Why a game that runs is not heard."""
    there, measured, group = path.there, path.measured, game.groups[0]
    if game.heard_at:
        return [server.wrong_group(f"{game.name} announces itself", game.heard_at, game.groups)]
    known = [*(_on_the_server(path, game, there) if there else ()), *_own_firewall(path, game)]
    if measured is not None:
        known = known or network.against_announcement(measured, group, not game.announces)
    if known:
        return known
    if game.other_host and game.is_answered:
        detail = (
            f"{game.name} is announced only from {game.other_host}, which may be the same machine"
        )
        return [Finding("announcement", "warn", detail, Fix(ASK_LISTENER))]
    if there is None or game.scheme not in there.hosting.listened_for:
        return _from_outside(path, game)
    if not any(each.game == game.scheme for each in there.hosting.announcements):
        detail = f"{game.name} runs, but even {there.name} itself hears no announcement at {group}"
        fix = Fix("Check the group, the port and the message that it announces with.")
        return [Finding("announcement", "fail", detail, fix)]
    detail = (
        f"{game.name} is announced, and {delivery_of(group)} passes,"
        f" but not to UDP port {group.port}"
    )
    fix = Fix("Neither machine's firewall is known to drop it, so look at the router too.")
    if game.announcement_dropped_by is None:
        fix = _admit(path, group, None)
    return [Finding("port_blocked", "fail", detail, fix, {"port": group.port, "transport": "udp"})]


def no_game(path: PlayerPath, game: GamePath | None) -> list[Finding]:
    """Why no game is found on a host that is there. `game` is the one that was named."""
    there, host = path.there, path.host
    name = f"{game.name} game" if game else "game that netkit knows"
    if there is not None and there.hosting.is_complete:
        return _none_on_the_server(path, game, there, name)
    if blocked := list(_own_firewall(path, game)):
        return blocked
    by_port = f" For any other game, give its port: tcp://{host}:PORT or udp://{host}:PORT."
    elsewhere = f"; there is one at {game.other_host}" if game and game.other_host else ""
    has_firewall, is_routed = path.tcp_test.outcome != "closed", path.is_routed
    may_be_unheard = game is not None and not is_routed
    return possibilities(
        ask_server(path) if game else ask_server(path) + by_port,
        no_game=f"{host} is there, but no {name} is announced or answers{elsewhere}",
        port_blocked=has_firewall and f"{host} has a firewall, which may hide the game",
        different_subnets=is_routed and "announcements do not cross the router; give the port",
        announcement=may_be_unheard and "a game may run whose announcements do not get here",
        netmask=no_way_back(path),
    )


def _none_on_the_server(
    path: PlayerPath, game: GamePath | None, there: Side, name: str
) -> list[Finding]:
    others = [e for e in there.hosting.of(None) if game is None or e.transport == game.transport]
    if not (others or any(game is None or game.transport == e for e in there.hosting.unlisted)):
        detail = f"no {name} runs on {there.name}"
        return [Finding("no_game", "fail", detail, Fix("Start the game."))]
    listed = ", ".join(f"{each.program} has {each.label}" for each in others[:3])
    listed = listed or "other programs listen there"
    port = others[0].port if others else "PORT"
    transport = others[0].transport if others else max(there.hosting.unlisted)
    target = f"{game.scheme if game else transport}://{path.host}:{port}"
    step = f"Give the game's port, as in `netkit doctor {target}`."
    missing = f"no {name} is seen to run on {there.name}"
    if game is None or not game.groups:
        return possibilities(step, no_game=f"{missing}; {listed}")
    unheard = f"even {there.name} itself hears no announcement at {game.groups[0]}"
    return possibilities(step, announcement=f"{unheard}, though {listed}", no_game=missing)


def joins_elsewhere(path: PlayerPath, game: GamePath) -> Iterator[Finding]:
    """Warn if a game would join its group on another adapter than doctor did."""
    link, hosts = path.link, [group.host for group in game.groups]
    wrong = [
        route
        for route in path.here.machine.routes
        if str(route.host) in hosts
        and route.host.is_multicast
        and route.kind not in (None, "LAN", "Wi-Fi")
    ]
    if link is not None and link.is_real and not path.is_own:
        yield from as_warnings(server.misroutings(path.here.machine, HERE, wrong, link))


def _on_the_server(path: PlayerPath, game: GamePath, there: Side) -> Iterator[Finding]:
    link = there.link
    if link is None or path.is_own:
        return
    if there.machine.link_with(path.host) is None:
        detail = f"the game is in a guest behind {path.host}, which its announcements do not leave"
        translated = Finding("nat", "fail", detail, leave_guest(None))
        yield in_guest(there.name, link.guest, "fail") if link.guest else translated
        return
    if chains := there.hosting.silenced.get(game.scheme):
        yield server.silenced(there.machine, there.name, link, game.groups[0], chains)
    for heard in there.hosting.announcements:
        if (heard.game, heard.port) == (game.scheme, game.port):
            yield from server.announcement(there.machine, there.name, [link], heard, game.groups)


def _own_firewall(path: PlayerPath, game: GamePath | None) -> Iterator[Finding]:
    name = path.here.machine.firewall.name
    if game is not None and game.announcement_dropped_by:
        group = game.groups[0]
        check = "inbound_blocked" if path.drops_all_inbound else "port_blocked"
        detail = f"{name} on this machine drops the announcements, on UDP port {group.port}"
        yield Finding(check, "fail", detail, _admit(path, group, game.announcement_dropped_by))
    elif game is None and path.drops_all_inbound and path.link:
        opening = fixes.Opening(IPv4Network(path.host))
        fix = fixes.open_firewall(path.here.machine, HERE, path.link, [opening])
        detail = f"{name} on this machine blocks inbound UDP, and so any announcement"
        yield Finding("inbound_blocked", "fail", detail, fix)


def _admit(path: PlayerPath, group: Endpoint, chains: Sequence[Chain] | None) -> Fix:
    link = path.link
    peers = link.address.network if link and link.reaches(path.host) else IPv4Network(path.host)
    opening = fixes.Opening(peers, "udp", [group.port])
    return fixes.open_firewall(path.here.machine, HERE, link, [opening], chains)


def _from_outside(path: PlayerPath, game: GamePath) -> list[Finding]:
    link, delivery = path.link, delivery_of(game.groups[0])
    by_address = Fix(f"Join by address, {Endpoint.of(str(path.host), game.port or 0)}.")
    if link and link.kind in ("Tailscale", "VPN"):
        detail = f"the machines are joined by {link}, which may carry no {delivery}"
        return [Finding("virtual_network", "fail", detail, by_address)]
    if path.is_routed:
        detail = f"{path.host} is behind a router, which passes no {delivery}"
        fix = Fix(f"{by_address.text} Or put both on one router or Wi-Fi network.")
        return [Finding("different_subnets", "fail", detail, fix)]
    mistake = f"{game.name} may announce to another group, by another adapter or not at all"
    if not game.announces:
        mistake = f"{game.name} may be set not to answer a broadcast, or listen on one address only"
    is_unread, port = game.announcement_dropped_by is None, game.groups[0].port
    return possibilities(
        ASK_LISTENER if path.there is None else _LET_IT_HEAR,
        announcement=mistake,
        **{f"{delivery}_dropped": path.measured is None and f"the network may drop {delivery}"},
        inbound_blocked=is_unread and f"a firewall on this machine may drop UDP port {port}",
    )
