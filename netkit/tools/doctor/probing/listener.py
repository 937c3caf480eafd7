"""The listener: `doctor --listen`.

It cannot be used to amplify an attack. What it sends to groups goes out at a fixed rate and size,
whatever it hears, which is also how it gets through when nothing reaches it. Everything else
answers one request, goes to that request's source, and is no larger. Until a source has shown
that it is not forged, by returning a cookie, it gets only the cookie.
"""

import hmac
import os
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from ipaddress import IPv4Address

from netkit.core.cache import LruCache
from netkit.core.node import Event
from netkit.core.timer import Timer
from netkit.message import Endpoint
from netkit.net.poller import Poller
from netkit.net.system.interfaces import lan_interfaces
from netkit.net.system.neighbours import neighbours
from netkit.net.udp import Datagram
from netkit.tools.doctor.causes.one_machine import check_games
from netkit.tools.doctor.destinations import DELIVERIES, IN_WORDS, PEER, delivery_of
from netkit.tools.doctor.finding import Finding
from netkit.tools.doctor.hosting import LocalGames
from netkit.tools.doctor.machine import Link, Route, find_route
from netkit.tools.doctor.probing.datagrams import SAFE_SIZE, Flag, Probe, ProbeType, ports_in
from netkit.tools.doctor.probing.report import ProbeCounts, Report
from netkit.tools.doctor.probing.sockets import ProbeSockets

BEACON_INTERVAL = 0.25
MAX_TICK = 4096

_MAX_CLIENTS = 16
_CLIENT_LIFETIME = 3.0
_CHALLENGES_PER_BEACON = 4
_REFRESH = 2.0
_MAX_MACS = 4
_QUICKEST_REFRESH = 0.5


@dataclass
class _ClientRound:
    session: bytes
    route: Route
    wanted: str
    is_first_round: bool
    holds_ports: bool
    asked_ports: tuple[int, ...] = ()
    earliest: int = MAX_TICK
    latest: int = 0
    ticks: defaultdict[Endpoint, set[int]] = field(default_factory=lambda: defaultdict(set))
    sent: Counter[str] = field(default_factory=Counter)
    challenges: int = 0
    is_verified: bool = False
    macs: set[str] = field(default_factory=set)

    def counts(self) -> ProbeCounts:
        heard = {
            str(dst): sum(0 < tick < self.latest for tick in ticks)
            for dst, ticks in self.ticks.items()
        }
        macs, sent = tuple(sorted(self.macs))[:_MAX_MACS], dict(self.sent)
        return ProbeCounts(
            self.session.hex(),
            self.earliest,
            self.latest,
            heard,
            sent,
            self.challenges,
            self.route,
            macs,
        )


class ProbeListener:
    def __init__(self, sockets: ProbeSockets, games: LocalGames, duration: float) -> None:
        lan_interfaces()  # refuses a machine that has no address
        self._sockets, self._destinations = sockets, sockets.destinations
        self._end = time.perf_counter() + duration
        self._name, self._secret = os.urandom(8), os.urandom(32)
        self._clients: LruCache[bytes, _ClientRound] = LruCache(_MAX_CLIENTS, _CLIENT_LIFETIME)
        self._beacon = 0
        self._challenges_left = _CHALLENGES_PER_BEACON
        self._games = games
        self._games.refresh(sockets.machine, sockets.interfaces, sockets.rules)
        self._shown: list[str] = []

    @property
    def links(self) -> list[Link]:
        """The addresses to offer the other machine, the likeliest first."""
        links = sorted(self._sockets.machine.links, key=lambda link: not link.is_real)
        return [link for link in links if link.kind != "loopback"] or links

    def run(self, poller: Poller) -> Iterator[Event | Finding]:
        beacons = Timer(BEACON_INTERVAL)
        while not poller.stop_requested and (now := time.perf_counter()) < self._end:
            if beacons.fires(now):
                yield from self._expire(now)
                self._games.listen(0.001)
                self._note_macs()
                self._send_beacon(now)
            for probe, datagram in self._sockets.receive(poller, min(beacons.due, self._end)):
                if self._is_for_us(probe, datagram.source.host):
                    self._receive(probe, datagram, time.perf_counter())
        yield from (_summary(each) for each in self._clients.values() if each.is_first_round)

    def _expire(self, now: float) -> Iterator[Event | Finding]:
        yield from (_summary(c) for c in self._clients.remove_expired(now) if c.is_first_round)
        if any(client.holds_ports for client in self._clients.values()):
            return
        self._sockets.release_game_ports()
        if now - self._sockets.refreshed_at > _REFRESH:
            self._refresh()
            yield from self._news_of_games()

    def _refresh(self) -> None:
        sockets = self._sockets
        self._games.release_ports()
        sockets.refresh()
        self._games.refresh(sockets.machine, sockets.interfaces, sockets.rules)

    def _news_of_games(self) -> Iterator[Finding]:
        if self._games.seconds_to_hear_all > 0 or not self.links:
            return
        machine, link = self._sockets.machine, self.links[0]
        findings = check_games(machine, self._games.read(link), self._destinations, self.links)
        yield from (each for each in findings if each.detail not in self._shown)
        self._shown = [each.detail for each in findings]

    def _note_macs(self) -> None:
        table = neighbours() if self._clients else {}
        for client in self._clients.values():
            if (entry := table.get(str(client.route.host))) and entry.mac:
                client.macs.add(entry.mac)

    def _send_beacon(self, now: float) -> None:
        self._beacon += 1
        self._challenges_left = _CHALLENGES_PER_BEACON
        beacon = Probe(
            ProbeType.PROBE, Flag.FROM_LISTENER, self._name, PEER, Endpoint(), self._beacon
        )
        for dst in self._destinations.groups:
            self._sockets.send(beacon._replace(dst=dst), self._destinations.on_the_wire(dst))
        for interface in self._sockets.networks:
            clients = [e for e in self._clients.values() if self._facing(e) == interface.name]
            clients.sort(key=lambda client: client.session)
            in_turn = clients[self._beacon % len(clients)] if clients else None
            body = self._report(interface.name, in_turn, now).encode()
            for dst in self._destinations.own_groups:
                report = beacon._replace(kind=ProbeType.REPORT, dst=dst, body=body)
                self._sockets.send_on(interface, report, SAFE_SIZE)

    def _is_for_us(self, probe: Probe, source: str) -> bool:
        if Flag.FROM_LISTENER in probe.flags or probe.dst not in self._destinations.all:
            return False
        if Flag.DIRECT in probe.flags or self._owner(probe.host) is not None:
            return True
        # The address may be of a container or a VM that only this machine can reach.
        inner = [e for e in self._sockets.machine.links if e.reaches(IPv4Address(probe.host))]
        return bool(inner) and not any(each.reaches(IPv4Address(source)) for each in inner)

    def _facing(self, client: _ClientRound) -> str:
        return self._owner(client.wanted) or client.route.interface or ""

    def _owner(self, host: str) -> str | None:
        return next((each.name for each in self._sockets.interfaces if each.owns(host)), None)

    def _receive(self, probe: Probe, datagram: Datagram, now: float) -> None:
        client = self._clients.get(probe.session, now) or self._new_client(probe, datagram, now)
        self._clients.put(probe.session, client, now)
        if probe.kind in (ProbeType.PROBE, ProbeType.HELLO) and probe.number < MAX_TICK:
            client.earliest = min(client.earliest, probe.number)
            client.latest = max(client.latest, probe.number)
            if probe.kind is ProbeType.PROBE:
                client.ticks[probe.dst].add(probe.number)
            else:
                client.asked_ports = client.asked_ports or ports_in(probe.body)
        is_asked = Flag.DIRECT in probe.flags or self._owner(probe.host) is not None
        if is_asked and probe.kind in (ProbeType.HELLO, ProbeType.ASK, ProbeType.ECHO):
            self._answer(probe, datagram, client, now)

    def _new_client(self, probe: Probe, datagram: Datagram, now: float) -> _ClientRound:
        is_first_round = Flag.FIRST_ROUND in probe.flags
        holds_ports = any(client.holds_ports for client in self._clients.values())
        is_stale = now - self._sockets.refreshed_at > _QUICKEST_REFRESH
        if is_first_round and is_stale:
            self._refresh()  # a fix may just have been made
        wants_ports = is_first_round and Flag.FREE_PORTS in probe.flags
        if wants_ports or holds_ports:
            self._sockets.bind_game_ports()
        route = find_route(datagram.source.host)
        return _ClientRound(probe.session, route, probe.host, is_first_round, wants_ports)

    def _answer(self, request: Probe, datagram: Datagram, client: _ClientRound, now: float) -> None:
        source, size = datagram.source, len(datagram.payload)
        cookie = hmac.digest(self._secret, source.encode(), "sha256")[:8]

        def answer(kind: ProbeType, cookie: bytes = self._name, body: bytes = b"") -> Probe:
            flags = Flag.FROM_LISTENER | request.flags & Flag.WHOLE
            return request._replace(kind=kind, flags=flags, cookie=cookie, body=body)

        if not hmac.compare_digest(request.cookie, cookie):
            if self._challenges_left:
                self._challenges_left -= 1
                client.challenges += 1
                self._sockets.send_control(answer(ProbeType.CHALLENGE, cookie), source)
            return
        client.is_verified = True
        if request.kind is ProbeType.ECHO:
            self._sockets.send_control(answer(ProbeType.REPLY), source, size)
        elif request.kind is ProbeType.HELLO:
            body = self._report(self._facing(client), client, now).encode()
            report = answer(ProbeType.REPORT, body=body)
            if len(report.encode()) <= size:
                self._sockets.send_control(report, source)
        elif delivery_of(request.dst) == "unicast":
            is_own = request.dst == self._destinations.own_unicast
            to = source if is_own else Endpoint.of(source.host, request.dst.port)
            client.sent[str(request.dst)] += 1
            self._sockets.send(answer(ProbeType.PROBE), to)

    def _report(self, interface_name: str, client: _ClientRound | None, now: float) -> Report:
        wanted = IPv4Address(client.wanted) if client else None
        machine = self._sockets.machine.for_network(interface_name, wanted)
        link = machine.link_with(wanted) or next(iter(machine.links), None)
        player, asked = (client.route.host, client.asked_ports) if client else (None, ())
        hosting = self._games.report(link, player, asked)
        games_ports = {port for _, port, _ in self._destinations.ports}
        return Report(
            machine.with_rules_for(games_ports | {each.port for each in hosting.sockets}),
            tuple(map(str, self._sockets.listens_on)),
            tuple(map(str, self._destinations.all)),
            {str(dst): reason for dst, reason in self._sockets.refusals.items()},
            int(min(max(self._end - now, 0), 2**31)),
            client.counts() if client else None,
            hosting,
            self._beacon,
        )


def _summary(client: _ClientRound) -> Event:
    host = client.route.host
    deliveries = [delivery for delivery in DELIVERIES if delivery in map(delivery_of, client.ticks)]
    arrived = ", ".join(IN_WORDS[each] for each in deliveries) or "greeting"
    text = f"{host} called; its {arrived} arrived"
    if client.route.interface is None:
        text += ", but this machine has no route back to it"
    elif client.challenges and not client.is_verified:
        text += ", but no answer got back; if it heard nothing at all, its firewall is the cause"
    return Event(
        "caller", text, {"host": str(host), "heard": deliveries, "answered": client.is_verified}
    )
