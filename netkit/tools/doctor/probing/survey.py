"""Following the player's way to a host's games. Steps that only wait run in parallel."""

import time
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import replace
from ipaddress import ip_address

from netkit.message import Endpoint
from netkit.net.poller import Poller
from netkit.net.system.neighbours import (
    FAR_AWAY,
    Neighbour,
    NeighbourState,
    ask_arp,
    gateway_toward,
    neighbours,
)
from netkit.net.system.nftables import Chain, FirewallPacket
from netkit.tools.doctor.hosting import ANY_PORT, Hosting, LocalGames
from netkit.tools.doctor.measurements import HERE, Side
from netkit.tools.doctor.path import Attempt, GamePath, PlayerPath
from netkit.tools.doctor.probing.attempts import TimeLimit, time_connections
from netkit.tools.doctor.probing.client import ProbeRound
from netkit.tools.doctor.probing.sockets import ProbeSockets
from netkit.tools.doctor.probing.trials import Trials
from netkit.tools.doctor.wanted import Wanted

_ARP_ASKING = 0.9
_ARP_CONFIRMATION = 5.6  # Linux asks again 5 seconds after it first uses an old entry
_SIZE_TIME, _GATEWAY_TIME, _WHOLE_TIME = 2.0, 2.0, 6.2
_GATEWAY_PORT = 53  # a home router answers there
_THREADS = 64


class PathSurvey:
    """One examination of the whole way."""

    def __init__(self, wanted: Wanted, sockets: ProbeSockets, stop: Poller, is_first: bool) -> None:
        self._wanted, self._sockets, self._stop = wanted, sockets, stop
        self._host, self._start = str(wanted.host), time.perf_counter()
        self._round: ProbeRound | None = None
        self._here = Side(HERE, sockets.machine, None, None)
        if wanted.host.version == 4 and not wanted.is_own:
            tests_free_ports = is_first and not wanted.is_game_named
            ports = list(dict.fromkeys(each.port for each in wanted.targets if each.port))
            self._round = ProbeRound(sockets, self._host, stop, is_first, tests_free_ports, ports)
            self._here = self._round.log.here()

    @property
    def seconds_of_listener(self) -> float | None:
        report = self._round.log.report if self._round else None
        return report.seconds_left if report else None

    def run(self) -> PlayerPath:
        with ThreadPoolExecutor(_THREADS) as pool:
            try:
                return self._run(pool)
            except BaseException:
                self._stop.request_stop()
                raise

    def _run(self, pool: Executor) -> PlayerPath:
        wanted, link = self._wanted, self._here.link
        limit = TimeLimit(self._stop, self._start + _WHOLE_TIME)
        own_port = Endpoint.of(self._host, wanted.destinations.own_port)
        tcp_test = pool.submit(time_connections, own_port, limit)
        trials = Trials(wanted, pool, limit)
        usable = self._sockets.interfaces
        trials.start([each for each in usable if link is None or link.is_on(each.name)])
        gateway, is_routed = self._gateway()
        timing = None
        if gateway is not None:
            timing = pool.submit(
                time_connections, Endpoint.of(gateway, _GATEWAY_PORT), limit, wait=_GATEWAY_TIME
            )
        asking = pool.submit(self._ask_arp, gateway if is_routed else self._host, tcp_test)

        here, measured = self._here, None
        if self._round is not None:
            probing, log = pool.submit(self._round.run), self._round.log
            trials.finish_search(lambda: log.hosting)
            probing.result()
            here = log.here()
            measured = log.measurements(here)
            self._sockets.release_game_ports()
        else:
            here = replace(here, hosting=self._own_games() if wanted.is_own else Hosting())
            trials.finish_search(lambda: here.hosting)
        games = trials.games(
            here if wanted.is_own else measured.there if measured else None, tcp_test
        )
        arp, macs = asking.result()
        if (latest := self._arp_entry(self._host)) and latest.mac:  # two machines may take turns
            macs = tuple(dict.fromkeys([*macs, latest.mac]))
        here = replace(here, peer_macs=() if is_routed else macs)
        # Last, since large datagrams would delay the pings.
        if self._round and self._round.is_first and measured and measured.round_trips:
            measured = self._round.with_sizes(
                measured, min(_SIZE_TIME, _WHOLE_TIME - self._elapsed)
            )
        groups = wanted.destinations.own_groups[-1], *wanted.destinations.announced_at
        return PlayerPath(
            wanted.name,
            wanted.addresses,
            here,
            tcp_test.result(),
            games=tuple(map(self._with_own_firewall, games)),
            is_game_named=wanted.is_game_named,
            is_own=wanted.is_own,
            arp=arp,
            is_routed=is_routed,
            gateway=timing.result() if timing else None,
            drops_all_inbound=all(map(self._dropping_inbound, groups)),
            measured=replace(measured, here=here) if measured else None,
            outer=self._round.log.outer if self._round else None,
        )

    @property
    def _elapsed(self) -> float:
        return time.perf_counter() - self._start

    def _gateway(self) -> tuple[str | None, bool]:
        """The gateway of the player's network, and whether the way to the host is through it."""
        link, route = self._here.link, self._here.route
        if link is None or route is None:
            return None, False
        is_on_link = route.source is not None and route.host in route.source.network
        if not is_on_link and (gateway := gateway_toward(self._host)):
            return gateway, True
        gateway = gateway_toward(FAR_AWAY)
        is_near = (
            gateway is not None and gateway != self._host and link.reaches(ip_address(gateway))
        )
        return gateway if is_near else None, False

    def _ask_arp(
        self, neighbour: str | None, tcp_test: Future[Attempt]
    ) -> tuple[NeighbourState | None, tuple[str, ...]]:
        """Whether the next machine on the way answers ARP, and as which MAC addresses."""
        route = self._here.route
        if not (neighbour and route and route.interface and route.source):
            return None, ()
        # The first entry counts too: a listener's own ARP request may soon replace it.
        entries = [self._arp_entry(neighbour)]
        answers = ask_arp(neighbour, route.interface, str(route.source.ip), _ARP_ASKING)
        is_there = tcp_test.result().is_from_host or bool(answers)
        entries.append(self._arp_entry(neighbour))
        while not (is_there or self._stop.stop_requested) and self._elapsed < _ARP_CONFIRMATION:
            if entries[-1] is None or entries[-1].state != "unconfirmed":
                break
            time.sleep(0.25)
            entries.append(self._arp_entry(neighbour))
        used = [each.mac for each in reversed(entries) if each and each.mac]
        macs = tuple(dict.fromkeys([*used, *sorted(answers)]))
        if is_there and macs:
            return "present", macs
        return entries[-1].state if entries[-1] else None, macs

    def _arp_entry(self, host: str) -> Neighbour | None:
        """The entry on the interface that the route takes. Another's says nothing of the way."""
        route = self._here.route
        if not (route and route.source):
            return None
        return neighbours(route.interface, str(route.source.ip)).get(host)

    def _own_games(self) -> Hosting:
        sockets = self._sockets
        with LocalGames(self._wanted.destinations) as games:
            games.refresh(sockets.machine, sockets.interfaces, sockets.rules)
            games.listen(games.seconds_to_hear_all)
            return games.read(None)

    def _with_own_firewall(self, game: GamePath) -> GamePath:
        link = self._here.link
        if link is not None and game.port is not None:
            src, dst = (
                Endpoint.of(str(link.address.ip), ANY_PORT),
                Endpoint.of(self._host, game.port),
            )
            request = FirewallPacket(game.transport, src, dst, link.device, is_outbound=True)
            game = replace(game, dropped_by=self._sockets.rules.dropping(request, request.reply()))
        if game.groups and game.announces:
            game = replace(game, announcement_dropped_by=self._dropping_inbound(game.groups[0]))
        return game

    def _dropping_inbound(self, group: Endpoint) -> tuple[Chain, ...] | None:
        if (link := self._here.link) is None:
            return ()
        src = Endpoint.of(self._host, ANY_PORT)
        return self._sockets.rules.dropping(FirewallPacket("udp", src, group, link.device, False))
