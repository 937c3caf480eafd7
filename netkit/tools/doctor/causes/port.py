"""Why a game's own port does not answer, on a host that is there."""

from collections.abc import Iterator
from dataclasses import replace
from ipaddress import IPv4Network

from netkit.tools.doctor import fixes
from netkit.tools.doctor.causes import network, server
from netkit.tools.doctor.causes.local import leave_guest
from netkit.tools.doctor.causes.reach import ASK_LISTENER, no_way_back, other_adapter
from netkit.tools.doctor.causes.traffic import BETWEEN
from netkit.tools.doctor.finding import Finding, Fix, possibilities
from netkit.tools.doctor.hosting import ServerSocket, is_reported
from netkit.tools.doctor.measurements import HERE, Side
from netkit.tools.doctor.path import Attempt, GamePath, PlayerPath

_ASK_SERVER = (
    "Run `netkit doctor` on the server: it shows whether the game runs, whether it listens only on"
    " 127.0.0.1 (loopback) where it needs 0.0.0.0, and the command that opens the firewall."
)
_READ_LISTENER = (
    "Read what `netkit doctor --listen` has printed on the server: it lists each program that may"
    " be the game, with its port and address, and the command that opens the firewall."
)
_CONFIRM_SILENT = (
    "A game that ignores the ping looks like this even with its port open. To confirm the port,"
    " give a --profile that has [ping], or leave `netkit doctor --listen` running on the server."
)


def ask_server(path: PlayerPath) -> str:
    """The step that shows the server's side, where a doctor may be running already."""
    return _READ_LISTENER if path.measured else _ASK_SERVER


def unanswered(path: PlayerPath, game: GamePath) -> list[Finding]:
    """The causes with the best evidence: the machines' own reports, and else the symptoms."""
    attempt, there = game.attempt, path.there
    if attempt is not None and attempt.outcome == "open":
        detail = f"{game.label} is open, but does not answer as {game.name}: {attempt.reason}"
        doubt = "" if attempt.is_refused else " If it is, the game may be hung."
        fix = Fix(f"Check that the port is this game's.{doubt}")
        return [Finding("no_answer", "fail", detail, fix)]
    known = [*(_on_the_server(path, game, there) if there else ()), *_own_firewall(path, game)]
    if known or attempt is None:
        return known
    if reply := _reply_address(path, game, attempt):
        return [reply]
    if there is not None and there.hosting.on(game.transport, game.port):
        return _on_the_way(path, game, attempt, there)
    return _unasked(path, game, attempt, there) if there else _from_outside(path, game, attempt)


def address_family(path: PlayerPath, game: GamePath) -> Iterator[Finding]:
    """Find a name whose first address is one that the game does not answer at."""
    if game.preferred is not None and game.is_answered and not game.preferred.is_answered:
        detail = (
            f"{path.name} gives an IPv6 address first, {path.addresses[0]}, but {game.name} answers"
            f" only on IPv4, and a client may try just the first"
        )
        fix = Fix(f"Join by {path.host}, or have the game listen on :: as well.")
        yield Finding("address_family", "fail", detail, fix)


def _on_the_server(path: PlayerPath, game: GamePath, there: Side) -> Iterator[Finding]:
    link, sockets = there.link, there.hosting.on(game.transport, game.port)
    if game.port is not None and there.hosting.rules_out(game.transport, game.port):
        detail = f"nothing on {there.name} listens on {game.label}"
        if others := there.hosting.sockets:
            detail += "; " + ", ".join(f"{e.owner} has {e.label}" for e in others[:3])
        yield Finding(
            "no_game", "fail", detail, Fix("Start the game, or give the port that it has.")
        )
        return
    if path.is_own or link is None:
        yield from server.bind_address(sockets, there.name, [path.host])
        return
    if not sockets:
        return
    is_translated = there.machine.link_with(path.host) is None
    yield from server.bind_address(sockets, there.name, [link.address.ip])
    if sockets[0].dropped_by:
        yield server.firewall(there.machine, there.name, link, sockets[0], _players(path, there))
    elif is_translated:
        detail = (
            f"the game is in a guest behind {path.host}, at {link.address.ip}, and {game.label}"
            " is not forwarded to it"
        )
        yield Finding("nat", "fail", detail, leave_guest(link.guest))


def _unasked(path: PlayerPath, game: GamePath, attempt: Attempt, there: Side) -> list[Finding]:
    """The causes at a port of which the listener says nothing, as when no question reached it."""
    hosting, link, port = there.hosting, there.link, attempt.endpoint.port
    guesses = _from_outside(path, game, attempt)
    dropped_by = hosting.unlisted.get(game.transport, ())
    if dropped_by == () or link is None or port in hosting.asked:
        return guesses
    sock = ServerSocket(None, None, game.transport, "0.0.0.0", port, dropped_by=dropped_by)
    fix = server.firewall(there.machine, there.name, link, sock, _players(path, there)).fix
    # Whichever of those programs is the game, it is blocked. A closed port may have none.
    if game.transport in hosting.shut and attempt.outcome != "closed" and is_reported(port):
        detail = (
            f"{game.label} gets no answer, and {there.machine.firewall.name} on {there.name} blocks"
            f" every {game.transport.upper()} program there that may be the game"
        )
        return [Finding("port_blocked", "fail", detail, fix, _facts(game))]
    return [replace(each, fix=fix) if each.check == "port_blocked" else each for each in guesses]


def _own_firewall(path: PlayerPath, game: GamePath) -> Iterator[Finding]:
    machine = path.here.machine
    if game.port and (game.dropped_by or (game.attempt and game.attempt.outcome == "forbidden")):
        fix = fixes.show_outbound_rules(machine, HERE)
        if game.dropped_by:
            opening = fixes.Opening(IPv4Network(path.host), game.transport, [game.port], True)
            fix = fixes.open_firewall(machine, HERE, path.link, [opening], game.dropped_by)
        detail = f"a firewall on this machine blocks traffic with {game.label} of {path.host}"
        yield Finding("port_blocked", "fail", detail, fix, _facts(game))


def _reply_address(path: PlayerPath, game: GamePath, attempt: Attempt) -> Finding | None:
    measured, source = path.measured, attempt.other_source
    other = other_adapter(measured) if measured and game.transport == "udp" else None
    if source is not None and source.host == str(path.host):
        detail = (
            f"{game.name} answers from port {source.port},"
            f" so a client that asked {game.port} ignores it"
        )
        return Finding("reply_address", "fail", detail, Fix("Have it answer on the same socket."))
    # A firewall here that admits only replies hides the other address.
    is_hidden = attempt.outcome == "silent" and path.here.machine.firewall.is_on is not False
    address = source.host if source else other.address.ip if other and is_hidden else None
    if address is None:
        return None
    detail = (
        f"replies come from {address} and not from {path.host}, so a client ignores them:"
        " the server has two addresses on this network, as with cable and Wi-Fi"
    )
    fix = Fix(f"Join by {address}, or turn one of the server's two adapters off.")
    there = measured.there if measured else None
    if other and there and there.link and there.route and there.machine.platform == "linux":
        same_way = replace(other, address=there.link.address)
        route = fixes.route_to_peer(there.machine, there.name, there.route.host, same_way)
        fix = Fix(f"{fix.text} Or, on {there.name}:", route.commands)
    return Finding("reply_address", "fail", detail, fix, {"source": str(address)})


def _on_the_way(path: PlayerPath, game: GamePath, attempt: Attempt, there: Side) -> list[Finding]:
    """The causes that remain when the game listens and no known rule drops its traffic."""
    sock, measured = there.hosting.on(game.transport, game.port)[0], path.measured
    if attempt.outcome == "closed" and sock.address == "::" and sock.dropped_by is not None:
        detail = f"on {there.name}, {sock.owner} listens on {game.label} only for IPv6"
        return [
            Finding("address_family", "fail", detail, Fix("Have it listen on 0.0.0.0 as well."))
        ]
    if measured is not None and not path.is_reached:
        # A firewall that keeps out all one-to-one traffic would hardly admit doctor's broadcast.
        is_open = sock.dropped_by == () or any(
            map(measured.works, measured.flows("broadcast", "out"))
        )
        if is_open and (causes := network.traffic_against_unicast(measured)):
            return causes
    if sock.dropped_by is None and there.link is not None:
        suspect = server.firewall(
            there.machine, there.name, there.link, sock, _players(path, there)
        )
        if attempt.outcome != "silent" or game.transport == "tcp":
            return [replace(suspect, is_possibility=False)]
        return [
            suspect,
            replace(
                suspect, check="no_answer", detail=_why_silent(game), fix=_own_test(path, game)
            ),
        ]
    if attempt.outcome != "silent":
        who = attempt.reporter if attempt.reporter != str(path.host) else None
        detail = (
            f"{sock.owner} listens on {game.label}, but {who or 'a firewall'} rejects it on the way"
        )
        return [Finding("port_blocked", "fail", detail, BETWEEN, _facts(game))]
    admitted = f"{sock.owner} listens on {game.label}, and its machine admits it"
    suspects = "the router" if game.dropped_by == () else "this machine's firewall or the router"
    return possibilities(
        _own_test(path, game).text,
        port_blocked=None if path.is_own else f"{admitted}; {suspects} may drop it",
        no_answer=_why_silent(game) if game.transport == "udp" or path.is_own else None,
    )


def _from_outside(path: PlayerPath, game: GamePath, attempt: Attempt) -> list[Finding]:
    host, port = path.host, game.label
    is_running = bool(game.heard_at)
    two_macs = f"two machines answer for {host}: {' and '.join(path.here.peer_macs)}"
    duplicate = two_macs if len(path.here.peer_macs) > 1 else None
    if attempt.outcome == "closed" and is_running:
        return possibilities(
            _READ_LISTENER if path.measured else ASK_LISTENER,
            duplicate_address=duplicate,
            port_blocked=f"{game.name} is announced, but {port} is refused;"
            " a firewall may reject it",
            bind_address="the game may listen only on 127.0.0.1, or on another adapter",
        )
    if attempt.outcome == "closed":
        return _refused(path, port, duplicate)
    if attempt.outcome != "silent":
        detail = f"a firewall on {attempt.reporter or 'the way'} rejects {port}"
        is_server = attempt.reporter in (None, str(host))
        fix = Fix(ask_server(path) if is_server else f"Open {port} on {attempt.reporter}.")
        return [Finding("port_blocked", "fail", detail, fix, _facts(game))]
    may_be_off = not is_running and path.tcp_test.outcome != "closed"
    evidence = f"{game.name} is announced" if is_running else f"{host} is there"
    step = ASK_LISTENER if duplicate else ask_server(path)
    if no_way_back(path) and not duplicate:
        step += " It shows the netmask too."
    if game.takes_any_bytes and game.transport == "udp" and not path.measured:
        step += f" {_CONFIRM_SILENT}"
    return possibilities(
        step,
        duplicate_address=duplicate,
        port_blocked=f"{evidence}, but {port} is silent, as when a firewall drops it",
        no_answer=_why_silent(game) if game.transport == "udp" else None,
        no_game=may_be_off and "the game may not be running",
        netmask=no_way_back(path),
    )


def _refused(path: PlayerPath, port: str, duplicate: str | None) -> list[Finding]:
    """A firewall that rejects UDP, or resets TCP, answers just as a closed port does."""
    host = path.host
    no_game = f"{host} is up, but refuses {port}; the game may not be running"
    if path.tcp_test.outcome == "rejected":
        rejects_others = f"a firewall on {host} rejects other ports, and may reject {port}"
        return possibilities(ask_server(path), port_blocked=rejects_others, no_game=no_game)
    is_ipv6 = host.version == 6
    return possibilities(
        f"Try the server's IPv4 address. {ask_server(path)}" if is_ipv6 else ask_server(path),
        address_family=is_ipv6 and f"{port} is refused over IPv6; the game may have only IPv4",
        duplicate_address=duplicate,
        no_game=no_game,
        bind_address="the game may listen only on 127.0.0.1, or on another adapter",
        port_blocked=f"a firewall on {host} may reject {port}",
    )


def _own_test(path: PlayerPath, game: GamePath) -> Fix:
    command = f"netkit doctor {path.url(game, '127.0.0.1')}"
    return Fix(f"On the server, `{command}` tells whether the game answers at all.")


def _why_silent(game: GamePath) -> str:
    if game.takes_any_bytes:
        return "the game may ignore a ping, since netkit does not know its protocol"
    return "the game may be hung"


def _players(path: PlayerPath, there: Side) -> IPv4Network:
    """The player's network if the server is on it, and else the player alone."""
    own = there.route.host if there.route else path.link.address.ip if path.link else "0.0.0.0"
    link = there.link
    return link.address.network if link and link.reaches(own) else IPv4Network(own)


def _facts(game: GamePath) -> dict[str, object]:
    return {"port": game.port, "transport": game.transport}
