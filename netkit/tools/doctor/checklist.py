"""The player's way as a checklist, which stops where the way does. Causes come later."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from netkit.tools.doctor.finding import Finding, Verdict, as_warnings
from netkit.tools.doctor.path import Attempt, GamePath, PlayerPath
from netkit.tools.doctor.results import is_lossy

_SHUT = {
    "closed": "is closed",
    "rejected": "is rejected by a firewall",
    "unreachable": "cannot be reached",
    "no_route": "has no route to it",
    "forbidden": "may not be sent to from this machine",
    "silent": "is silent",
}
STEPS = (
    "name",
    "route",
    "arp",
    "host",
    "listener",
    "games",
    "announced",
    "game_port",
    "answer",
    "delay",
)


def checklist(path: PlayerPath, causes: Sequence[Finding]) -> list[Finding]:
    steps = list(_until_failure(_to_the_host(path)))
    if steps[-1].verdict != "fail":
        steps += _listener(path)
        if not path.games:
            steps.append(
                Finding("games", "fail", "none is announced, or answers on its usual port")
            )
        for game in path.games:
            facts = {"target": path.url(game)}
            steps += (replace(e, facts=facts | e.facts) for e in _to_the_game(path, game))
    return steps if any(each.verdict == "fail" for each in causes) else as_warnings(steps)


def _until_failure(steps: Iterable[Finding]) -> Iterator[Finding]:
    for step in steps:
        yield step
        if step.verdict == "fail":
            return


def _to_the_host(path: PlayerPath) -> Iterator[Finding]:
    host, route = path.host, path.here.route
    addresses = list(map(str, path.addresses))
    if path.name not in addresses:
        detail = f"{path.name} is {', then '.join(addresses)}"
        yield Finding("name", "pass", detail, facts={"addresses": addresses})
    if path.is_own:
        yield Finding(
            "host", "warn", f"{host} is this machine's own address, so no network is tested"
        )
        return
    gateway = path.gateway.endpoint.host if path.gateway and path.is_routed else None
    if route is not None:
        facts = {"destinations": [str(host)], "interface": route.interface, "gateway": gateway}
        way = f"through the gateway {gateway}" if gateway else "with no router between"
        if route.interface is None:
            yield Finding("route", "fail", f"there is none to {host}", facts=facts)
        else:
            yield Finding("route", "pass", f"by {route.exit}, {way}", facts=facts)
    if path.arp is not None:
        yield _arp(path, gateway or str(host))
    if path.is_reached:
        yield Finding("host", "pass", f"{host} answers")
    elif path.is_heard or (path.arp == "present" and not path.is_routed):
        yield Finding("host", "warn", f"{host} is there, but answers nothing, as behind a firewall")
    else:
        verdict: Verdict = "unknown" if path.tcp_test.outcome == "silent" else "fail"
        yield Finding("host", verdict, f"{host} {_SHUT[path.tcp_test.outcome]}")


def _arp(path: PlayerPath, neighbour: str) -> Finding:
    macs = path.here.peer_macs
    if path.arp == "present" or path.is_reached:
        owner = f", as {' and as '.join(macs)}" if macs else ""
        return Finding(
            "arp", "pass", f"{neighbour} is on this network{owner}", facts={"macs": macs}
        )
    if path.arp == "absent":
        return Finding("arp", "fail", f"no machine on this network answers for {neighbour}")
    return Finding("arp", "unknown", f"{neighbour} was on this network a while ago")


def _listener(path: PlayerPath) -> Iterator[Finding]:
    if path.measured is not None:
        yield Finding(
            "listener", "pass", "`doctor --listen` runs there, and reports on that machine"
        )


def _to_the_game(path: PlayerPath, game: GamePath) -> Iterator[Finding]:
    title = f'{game.name} "{game.title}"' if game.title else game.name
    if game.is_announced:
        how = (
            f"is announced on {game.heard_at[0]}" if game.announces else "answers a broadcast query"
        )
        yield Finding("announced", "pass", f"{title} {how}", facts={"name": game.title})
    elif game.groups:
        yield Finding("announced", "fail", f"nothing is heard of {game.name} on {game.groups[0]}")
    if game.port is not None:
        yield from _until_failure(_at_the_port(path, game))


def _at_the_port(path: PlayerPath, game: GamePath) -> Iterator[Finding]:
    attempt = game.attempt
    if attempt is None:
        detail = f"{game.label} is not tried: netkit knows no harmless message for {game.name}"
        yield Finding("game_port", "unknown", detail)
        return
    facts = {"port": game.port, "transport": game.transport, "state": attempt.outcome}
    if attempt.other_source and not attempt.is_answered:
        yield Finding("game_port", "pass", f"{game.label} is open", facts=facts)
        yield Finding(
            "answer", "fail", f"it comes from {attempt.other_source}, which was not asked"
        )
    elif attempt.outcome != "open":
        yield Finding("game_port", "fail", f"{game.label} {_SHUT[attempt.outcome]}", facts=facts)
    elif game.preferred and attempt.is_answered and not game.preferred.is_answered:
        detail = f"{game.label} is open at {path.host}, but not at {path.addresses[0]}"
        yield Finding("game_port", "fail", detail, facts=facts)
    yield Finding("game_port", "pass", f"{game.label} is open", facts=facts)
    count = attempt.count
    if (game.takes_any_bytes and game.transport == "tcp") or not attempt.pings:
        yield Finding("answer", "unknown", "only connecting was tested, not the game's protocol")
    else:
        verdict: Verdict = "warn" if is_lossy("unicast", count) else "pass"
        detail = f"{game.name} answered {count.received} of {count.sent} pings"
        detail += "".join(f"; the server {each}" for each in attempt.remarks)
        yield Finding(
            "answer", verdict if count.received else "fail", detail, facts=count._asdict()
        )
    delay = attempt.delay
    figures = {"median_ms": delay.median_ms, "jitter_ms": delay.jitter_ms}
    yield Finding("delay", attempt.speed, delay_in_words(attempt), facts=figures)


def delay_in_words(attempt: Attempt) -> str:
    delay = attempt.delay
    jitter = "" if delay.jitter_ms is None else f", with a jitter of {_ms(delay.jitter_ms)}"
    return f"{_ms(delay.median_ms or 0)}{jitter}"


def _ms(value: float) -> str:
    return f"{value:.{0 if value >= 10 else 1}f} ms"
