"""The side that waits: `doctor --listen`.

It cannot be turned against anyone. What it sends to groups goes out at a fixed rate and size,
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

from netkit.core.cache import LruCache
from netkit.core.node import Event
from netkit.core.timer import Timer
from netkit.message import Endpoint
from netkit.net.poller import Poller
from netkit.net.udp import Datagram
from netkit.tools.doctor.lanes import CASTS, PEER, cast_of
from netkit.tools.doctor.machine import Route, find_route
from netkit.tools.doctor.post import Post
from netkit.tools.doctor.probes import SAFE_SIZE, Flag, Probe, Verb
from netkit.tools.doctor.report import Report, Tally

BEAT = 0.25
MAX_TICK = 4096

_MAX_CALLERS = 16
_CALLER_LIFETIME = 3.0
_CHALLENGES_PER_BEAT = 4
_IDLE_REFRESH = 5.0
_QUICKEST_REFRESH = 0.5


@dataclass
class _Visit:
    session: bytes
    route: Route
    wanted: str
    is_first_round: bool
    latest: int = 0
    ticks: defaultdict[Endpoint, set[int]] = field(default_factory=lambda: defaultdict(set))
    sent: Counter[str] = field(default_factory=Counter)
    challenges: int = 0
    is_proven: bool = False

    def tally(self) -> Tally:
        heard = {
            str(lane): sum(0 < tick < self.latest for tick in ticks)
            for lane, ticks in self.ticks.items()
        }
        return Tally(
            self.session.hex(), self.latest, heard, dict(self.sent), self.challenges, self.route
        )


class Listener:
    def __init__(self, post: Post, duration: float) -> None:
        self._post, self._lanes = post, post.lanes
        self._refreshed = time.monotonic()
        self._end = self._refreshed + duration
        self._name, self._secret = os.urandom(8), os.urandom(32)
        self._visits: LruCache[bytes, _Visit] = LruCache(_MAX_CALLERS, _CALLER_LIFETIME)
        self._beat = 0
        self._challenges_left = _CHALLENGES_PER_BEAT

    def run(self, poller: Poller) -> Iterator[Event]:
        beats = Timer(BEAT)
        while not poller.stop_requested and (now := time.monotonic()) < self._end:
            if beats.fires(now):
                yield from self._tidy(now)
                self._send_beat(now)
            for probe, datagram in self._post.receive(poller, min(beats.due, self._end)):
                if self._is_for_us(probe):
                    self._hear(probe, datagram, time.monotonic())
        yield from (_summary(each) for each in self._visits.values() if each.is_first_round)

    def _tidy(self, now: float) -> Iterator[Event]:
        yield from (_summary(v) for v in self._visits.remove_expired(now) if v.is_first_round)
        if not any(visit.is_first_round for visit in self._visits.values()):
            self._post.return_ports()
        # Never between the rounds of a watch: joining again would revive a lapsed membership.
        if not self._visits and now - self._refreshed > _IDLE_REFRESH:
            self._refresh(now)

    def _refresh(self, now: float) -> None:
        self._refreshed = now
        self._post.refresh()

    def _send_beat(self, now: float) -> None:
        self._beat += 1
        self._challenges_left = _CHALLENGES_PER_BEAT
        beat = Probe(Verb.PROBE, Flag.FROM_LISTENER, self._name, PEER, Endpoint(), self._beat)
        for lane in self._lanes.groups:
            self._post.send(beat._replace(lane=lane), lane)
        for interface in self._post.networks:
            visits = [each for each in self._visits.values() if interface.owns(each.wanted)]
            visits.sort(key=lambda visit: visit.session)
            in_turn = visits[self._beat % len(visits)] if visits else None
            body = self._report(interface.name, in_turn, now).encode()
            for lane in self._lanes.own_groups:
                report = beat._replace(verb=Verb.REPORT, lane=lane, body=body)
                self._post.send_on(interface, report, SAFE_SIZE)

    def _is_for_us(self, probe: Probe) -> bool:
        if Flag.FROM_LISTENER in probe.flags or probe.lane not in self._lanes.all:
            return False
        return Flag.DIRECT in probe.flags or self._owner(probe.host) is not None

    def _owner(self, host: str) -> str | None:
        return next((each.name for each in self._post.interfaces if each.owns(host)), None)

    def _hear(self, probe: Probe, datagram: Datagram, now: float) -> None:
        visit = self._visits.get(probe.session, now) or self._welcome(probe, datagram.source, now)
        self._visits.put(probe.session, visit, now)
        if probe.verb in (Verb.PROBE, Verb.HELLO) and probe.number < MAX_TICK:
            visit.latest = max(visit.latest, probe.number)
            if probe.verb is Verb.PROBE:
                visit.ticks[probe.lane].add(probe.number)
        if probe.verb in (Verb.HELLO, Verb.ASK, Verb.ECHO):
            self._answer(probe, datagram, visit, now)

    def _welcome(self, probe: Probe, source: Endpoint, now: float) -> _Visit:
        is_first_round = Flag.FIRST_ROUND in probe.flags
        if is_first_round:
            if now - self._refreshed > _QUICKEST_REFRESH:  # a fix may just have been made
                self._refresh(now)
            self._post.borrow_ports()
        route = find_route(source.host, self._post.interfaces)
        return _Visit(probe.session, route, probe.host, is_first_round)

    def _answer(self, request: Probe, datagram: Datagram, visit: _Visit, now: float) -> None:
        source, size = datagram.source, len(datagram.payload)
        cookie = hmac.digest(self._secret, source.encode(), "sha256")[:8]
        flags = Flag.FROM_LISTENER | request.flags & Flag.WHOLE
        answer = request._replace(flags=flags, cookie=self._name, body=b"")
        if not hmac.compare_digest(request.cookie, cookie):
            if self._challenges_left:
                self._challenges_left -= 1
                visit.challenges += 1
                self._post.tell(answer._replace(verb=Verb.CHALLENGE, cookie=cookie), source)
            return
        visit.is_proven = True
        if request.verb is Verb.ECHO:
            self._post.tell(answer._replace(verb=Verb.REPLY), source, size)
        elif request.verb is Verb.HELLO:
            name = self._owner(visit.wanted) or visit.route.interface or ""
            answer = answer._replace(verb=Verb.REPORT, body=self._report(name, visit, now).encode())
            if len(answer.encode()) <= size:
                self._post.tell(answer, source)
        elif cast_of(request.lane) == "unicast":
            port = source.port if request.lane == self._lanes.own_unicast else request.lane.port
            visit.sent[str(request.lane)] += 1
            self._post.send(answer._replace(verb=Verb.PROBE), Endpoint.of(source.host, port))

    def _report(self, interface_name: str, visit: _Visit | None, now: float) -> Report:
        return Report(
            self._post.machine.seen_from(interface_name),
            tuple(map(str, self._post.hears)),
            tuple(map(str, self._lanes.all)),
            {str(lane): reason for lane, reason in self._post.refusals.items()},
            int(min(max(self._end - now, 0), 2**31)),
            visit.tally() if visit else None,
        )


def _summary(visit: _Visit) -> Event:
    host = visit.route.host
    casts = [cast for cast in CASTS if cast in map(cast_of, visit.ticks)]
    text = f"{host} called; its {', '.join(casts) or 'greeting'} arrived"
    if visit.route.interface is None:
        text += ", but this machine has no route back to it"
    elif visit.challenges and not visit.is_proven:
        text += ", but no answer got back; if it heard nothing at all, its firewall is the cause"
    return Event("caller", text, {"host": str(host), "heard": casts, "answered": visit.is_proven})
