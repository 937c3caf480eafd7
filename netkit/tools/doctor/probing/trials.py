"""Finding a host's games, and trying each as soon as its port is known."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, wait
from contextlib import suppress
from dataclasses import dataclass, replace
from ipaddress import ip_address

from netkit.engine.discovery import Search
from netkit.engine.runner import Runner
from netkit.engine.server_table import Found
from netkit.engine.target import Target, parse_target
from netkit.errors import CannotRunError
from netkit.message import Endpoint
from netkit.net.system.interfaces import Interface, is_own
from netkit.protocol import Protocol
from netkit.tools.doctor.destinations import announced_at
from netkit.tools.doctor.hosting import Hosting
from netkit.tools.doctor.measurements import Side
from netkit.tools.doctor.path import Attempt, GamePath
from netkit.tools.doctor.probing.attempts import TimeLimit, time_connections, try_game
from netkit.tools.doctor.wanted import Wanted

_LONGEST_LISTENING = 3.3
_MAX_GAMES = 8


@dataclass
class _Trial:
    """The attempts at one port, in one protocol, at the host and at the name's first address."""

    target: Target
    attempts: Sequence[Future[Attempt | None]] = ()
    is_guess: bool = False
    """Whether the port is tried only because it is the game's usual one."""


class Trials:
    def __init__(self, wanted: Wanted, pool: Executor, limit: TimeLimit) -> None:
        self._wanted, self._pool, self._limit = wanted, pool, limit
        self._trials: dict[tuple[str, int], _Trial] = {}
        self._searches: list[Future[list[Found]]] = []

    def start(self, interfaces: Sequence[Interface]) -> None:
        """Try the ports that are known, and look for others as a server list does."""
        wanted = self._wanted
        for target in wanted.targets:
            if target.port is not None and not wanted.is_unknown_udp:
                self._try(target, target.port, is_guess=not wanted.is_game_named)
        games = [each for each in wanted.destinations.games if each.discovery]
        # One valid query ends some Snake programs, so a game that announces itself is not asked.
        asked = [each for each in games if not announced_at(each) or each in wanted.own_games]
        self._searches = [
            self._pool.submit(self._search, group, interfaces, query=group is asked)
            for group in (asked, [each for each in games if each not in asked])
            if group and wanted.host.version == 4
        ]

    def finish_search(self, hosting: Callable[[], Hosting]) -> None:
        """Wait for the search, and try what it missed. `hosting` is what the host has told."""
        wait(self._searches)
        if not (self._wanted.is_game_named and self._has_found):
            self._try_hosted(hosting())

    def games(self, there: Side | None, host: Future[Attempt]) -> list[GamePath]:
        """Wait for the results. `there` is the host's own report, which may show more games."""
        wanted = self._wanted
        on_the_lan = [found for each in self._searches for found in each.result()]
        heard = [found for found in on_the_lan if self._is_wanted(found, there)]
        games = [(trial, self._game(trial, heard)) for trial in list(self._trials.values())]
        if wanted.is_game_named:
            named = wanted.targets[0]
            # The usual port was tried at once, and matters only if the game has shown no other.
            found = [
                g for trial, g in games if g.heard_at or g.is_answered or trial.target != named
            ]
            found = found or [game for _, game in games] or [self._game(_Trial(named), heard)]
            return found if there else [_with_other_host(each, on_the_lan) for each in found]
        found = [game for trial, game in games if not trial.is_guess or _has_replied(game)]
        if wanted.are_games_chosen:
            missing = [g for _, g in games if g.scheme not in {each.scheme for each in found}]
            # Of one game's several ports, those that are plainly closed are not where it runs.
            held = [g for g in missing if not (g.attempt and g.attempt.outcome == "closed")]
            found += (g for g in missing if g in held or g.scheme not in {e.scheme for e in held})
        if found:
            return found
        if there is not None:
            trials = list(self._only_program(there.hosting))
            return [replace(self._game(each, ()), is_presumed=True) for each in trials]
        # One game's port that is shut, where others are openly refused, was singled out.
        shut = [game for _, game in games if _is_shut(game)]
        return shut if len(shut) == 1 and host.result().outcome == "closed" else []

    @property
    def _has_found(self) -> bool:
        """Whether a game has turned up that was not tried from the start."""
        return any(each.target not in self._wanted.targets for each in self._trials.values())

    def _search(
        self, games: Sequence[Protocol], interfaces: Sequence[Interface], *, query: bool
    ) -> list[Found]:
        wanted, start = self._wanted, time.perf_counter()
        # An announcement that is due gets time for one or two to be lost.
        is_due = not wanted.is_unknown_udp and (wanted.is_game_named or not query)
        with (
            suppress(CannotRunError),
            Runner(signals=False) as runner,
            Search(games, interfaces, query=query) as search,
        ):
            enough = search.time_to_hear_all
            for _ in search.run(max(enough, _LONGEST_LISTENING) if is_due else enough, runner):
                heard = [each for each in search.table.servers if self._is_wanted(each)]
                for found in heard[:_MAX_GAMES]:
                    game = next(each for each in games if each.name == found.game.protocol)
                    self._try(self._target_for(game), found.game.endpoint.port)
                has_all = wanted.is_game_named or time.perf_counter() - start > enough
                if (heard and has_all) or self._limit.is_reached:
                    break
            return search.table.servers
        return []

    def _is_wanted(self, found: Found, there: Side | None = None) -> bool:
        """Whether a game is the host's, by any of its addresses, and on the port that was named."""
        endpoint, wanted = found.game.endpoint, self._wanted
        if wanted.port not in (None, endpoint.port):
            return False
        if wanted.is_own:
            return is_own(endpoint)
        address = ip_address(endpoint.host)
        return address == wanted.host or bool(there and there.machine.link_with(address))

    def _target_for(self, game: Protocol) -> Target:
        targets = self._wanted.targets
        given = next((each for each in targets if each.protocol.name == game.name), None)
        return given or replace(
            targets[0], protocol=game, scheme=game.name, transport=game.transport
        )

    def _try(self, target: Target, port: int, *, is_guess: bool = False) -> None:
        key, wanted = (target.protocol.name, port), self._wanted
        if key in self._trials:
            self._trials[key].is_guess &= is_guess
        elif is_guess or sum(not each.is_guess for each in self._trials.values()) < _MAX_GAMES:
            endpoints = dict.fromkeys(
                Endpoint.of(str(a), port) for a in (wanted.host, wanted.addresses[0])
            )
            is_doubted = is_guess and not wanted.are_games_chosen
            attempts = [
                self._pool.submit(try_game, target, each, self._limit, is_guess=is_doubted)
                for each in endpoints
            ]
            self._trials[key] = _Trial(replace(target, port=port), attempts, is_guess)

    def _try_hosted(self, hosting: Hosting) -> None:
        """Try what was not heard: the games that the host knows of, and a plain UDP port."""
        wanted = self._wanted
        for game in wanted.destinations.games:
            ports = [each.port for each in hosting.of(game.name)]
            ports += [each.port for each in hosting.announcements if each.game == game.name]
            if wanted.is_unknown_udp and game.transport == "udp" and game.default_port:
                ports.append(game.default_port)
            for port in (each for each in ports if wanted.port in (None, each)):
                self._try(self._target_for(game), port)
        if wanted.port is not None and not self._trials:
            self._try(wanted.targets[0], wanted.port)

    def _only_program(self, hosting: Hosting) -> Iterator[_Trial]:
        """Take the host's one program for the game. Nothing is sent that it would have to read."""
        sockets = [] if hosting.unlisted else hosting.of(None)
        places = dict.fromkeys((each.transport, each.port) for each in sockets)
        for transport, port in places if len({each.program for each in sockets}) == 1 else ():
            endpoint = Endpoint.of(str(self._wanted.host), port)
            attempts: list[Future[Attempt | None]] = []
            if transport == "tcp":
                attempts.append(self._pool.submit(time_connections, endpoint, self._limit))
            yield _Trial(parse_target(f"{transport}://{endpoint}"), attempts)

    def _game(self, trial: _Trial, heard: Sequence[Found]) -> GamePath:
        target, attempts = trial.target, [each.result() for each in trial.attempts]
        if attempts[1:] and attempts[1] and attempts[1].is_answered:
            attempts = attempts[1:]  # the player gets no further than the name's first address
        protocol, discovery = target.protocol, target.protocol.discovery
        same = [
            each
            for each in heard
            if (each.game.protocol, each.game.endpoint.port) == (protocol.name, target.port)
        ]
        groups = discovery.addresses if discovery and self._wanted.host.version == 4 else ()
        if discovery and not discovery.announces:  # a query finds it only on the usual ports
            groups = tuple(each for each in groups if each.port == target.port)
        elif discovery and discovery.stream_query and target.port == protocol.default_port:
            groups = groups if same else ()  # a dedicated server is joined by its address
        # An answer to a query was sent to no group, and counts as heard on the one that was asked.
        places = {place or next(iter(groups), place) for each in same for place in each.addresses}
        return GamePath(
            target.scheme,
            target.transport,
            target.port,
            next(iter(attempts), None),
            attempts[1] if len(attempts) > 1 else None,
            groups,
            bool(announced_at(protocol)),
            tuple(sorted(filter(None, places))),
            same[0].game.name if same else "",
            protocol.name == "raw",
        )


def _with_other_host(game: GamePath, on_the_lan: Sequence[Found]) -> GamePath:
    """Note the same game at another address, which may be the same machine's other adapter."""
    games = (each.game for each in on_the_lan if each.game.protocol == game.scheme)
    like = (each for each in games if game.port in (None, each.endpoint.port))
    other = None if game.heard_at else next(like, None)
    return replace(game, other_host=other.endpoint.host) if other else game


def _has_replied(game: GamePath) -> bool:
    return game.is_answered or bool(game.attempt and game.attempt.other_source)


def _is_shut(game: GamePath) -> bool:
    outcome = game.attempt.outcome if game.attempt else None
    return game.transport == "tcp" and outcome in ("silent", "rejected")
