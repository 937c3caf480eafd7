"""The likely causes of a fault, as a pure function of what was measured.

They follow the player's way: `reach` for the host, then for each game `port`, `listing` and
`quality`. Those draw on `server` for the game's own machine, on `local` for either
machine's settings, and on `network` for the probes between two doctors. `one_machine` is plain
`doctor`, which has no other machine to ask.
"""

from collections.abc import Iterator

from netkit.tools.doctor.causes import listing, network, port, quality, reach
from netkit.tools.doctor.checklist import checklist
from netkit.tools.doctor.finding import Finding, Fix, as_warnings, ranked
from netkit.tools.doctor.measurements import Measurements
from netkit.tools.doctor.path import SLOW_MS, GamePath, PlayerPath
from netkit.tools.doctor.results import results


def diagnose(path: PlayerPath) -> list[Finding]:
    """Return the checklist, the results of any probes between doctors, and the likely causes."""
    causes = ranked(_causes(path))
    probes = results(path.measured) if path.measured else []
    if not any(each.verdict == "fail" for each in causes):
        probes = as_warnings(probes)  # the game does not need what failed
    return [*checklist(path, causes), *probes, *causes]


def _causes(path: PlayerPath) -> list[Finding]:
    is_answered = any(game.is_answered for game in path.games)
    duplicates = list(reach.duplicate_address(path))
    if not is_answered:
        if duplicates:
            return duplicates
        if not (path.is_reached or path.is_own) and (causes := reach.unreached(path)):
            return causes
    if not path.games or _is_network_test(path):
        return _without_a_game(path)
    causes = [cause for game in path.games for cause in _of_game(path, game)]
    if path.measured and path.games[0].is_presumed:
        others = network.against_any_game(path.measured)
        causes += as_warnings(others) if is_answered else others
    elif path.measured and is_answered:
        causes = _with_probes(path.measured, causes)
    if path.is_own:
        return _at_own_address(path, causes)
    has_failed = any(each.verdict == "fail" for each in causes)
    return [*(duplicates if has_failed else as_warnings(duplicates)), *causes]


def _of_game(path: PlayerPath, game: GamePath) -> Iterator[Finding]:
    shut = [] if game.is_answered or game.port is None else port.unanswered(path, game)
    if game.port is None or (game.groups and not (game.attempt or shut or _is_running(path, game))):
        shut = listing.no_game(path, game)
    yield from shut
    yield from port.address_family(path, game)
    if game.attempt is not None and game.is_answered:
        yield from quality.latency(path, game.attempt, game.name, is_tcp=game.transport == "tcp")
        if game.transport == "udp":
            yield from quality.loss(path, game.attempt)
    if game.is_announced:
        yield from listing.joins_elsewhere(path, game)
    elif game.groups and (not shut or _is_second_fault(path, game, shut)):
        yield from listing.unannounced(path, game)


def _is_network_test(path: PlayerPath) -> bool:
    """Whether a bare host was given, whose listener says that no game has been started."""
    hosting = path.measured.there.hosting if path.measured and not path.is_game_named else None
    return hosting is not None and all(
        game.port and not game.is_answered and hosting.rules_out(game.transport, game.port)
        for game in path.games
    )


def _is_running(path: PlayerPath, game: GamePath) -> bool:
    there = path.there
    return bool(game.heard_at or (there and there.hosting.on(game.transport, game.port)))


def _is_second_fault(path: PlayerPath, game: GamePath, shut: list[Finding]) -> bool:
    """Whether the game should be heard in spite of what shuts its port."""
    is_only_blocked = all(each.check == "port_blocked" for each in shut)
    return is_only_blocked and game.announces and _is_running(path, game)


def _with_probes(measured: Measurements, causes: list[Finding]) -> list[Finding]:
    """Add what two doctors measured of the way to a game that answers."""
    probed = network.against_play(measured)
    losses = [each for each in probed if each.check == "loss"]
    sizes = as_warnings(each for each in probed if each.check == "mtu")  # a ping still fits
    outages = [each for each in probed if each.check not in ("loss", "mtu")]
    if losses:  # their many probes say more than the game's few pings
        causes = [each for each in causes if each.check != "loss"]
    # A full queue delays everything, and causes loss. Otherwise it is loss that delays TCP.
    is_queued = 1000 * min(measured.round_trips, default=0) > SLOW_MS / 2
    first, second = (causes, losses) if is_queued else (losses, causes)
    return [*first, *second, *outages, *sizes]


def _without_a_game(path: PlayerPath) -> list[Finding]:
    missing = [cause for game in path.games for cause in port.unanswered(path, game)]
    missing = missing or listing.no_game(path, None)
    if path.is_own:
        return _at_own_address(path, missing)
    slow = list(quality.latency(path, path.tcp_test, str(path.host), is_tcp=True))
    if path.measured is None:
        return [*missing, *slow]
    # Two doctors can test a network before any game is started.
    return [*slow, *network.against_any_game(path.measured), *as_warnings(missing)]


def _at_own_address(path: PlayerPath, causes: list[Finding]) -> list[Finding]:
    """Add that the address is this machine's own. With no game here, that is the likely fault."""
    is_empty = any(each.check == "no_game" for each in causes)
    if path.host.is_loopback and not is_empty:
        return causes
    detail = f"{path.host} is this machine's own address"
    fix = Fix("Run this on a player's machine, with the address of the one that hosts the game.")
    return [Finding("own_address", "fail" if is_empty else "warn", detail, fix), *causes]
