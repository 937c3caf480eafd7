"""What the client sent and received in one round, and the Measurements that follow from it."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from ipaddress import IPv4Address
from math import inf

from netkit.message import Endpoint
from netkit.net.udp import Datagram
from netkit.tools.doctor.destinations import delivery_of
from netkit.tools.doctor.hosting import Hosting
from netkit.tools.doctor.machine import Link, Machine, Route, find_route
from netkit.tools.doctor.measurements import HERE, Count, Measurements, ProbeFlow, Side
from netkit.tools.doctor.probing.datagrams import NO_COOKIE, Flag, Probe, ProbeType
from netkit.tools.doctor.probing.report import ProbeCounts, Report, parse_report
from netkit.tools.doctor.probing.sockets import TTL, ProbeSockets

_FEWEST_BEACONS = 3
"""A listener that has sent these many has had the time to read a probe."""


class ProbeLog:
    def __init__(self, sockets: ProbeSockets, host: IPv4Address) -> None:
        self._sockets, self._destinations, self._host = sockets, sockets.destinations, host
        self.session = os.urandom(8)
        self.cookie = NO_COOKIE
        self.report: Report | None = None
        self._own_report: Report | None = None
        """The latest that was made for this round, or with no such one the latest of all."""
        self.listener_listens_on: set[str] = set()
        self.counts: ProbeCounts | None = None
        self.has_left = False
        """Whether the listener's port has closed, and its reports have stopped."""
        self.reported_at = 0.0
        self.outer: Machine | None = None
        """Another listener, which has the host's address on a network inside itself."""
        self.sent: defaultdict[Endpoint, list[int]] = defaultdict(list)
        """The ticks at which each destination was probed."""
        self.echoes: dict[int, float] = {}
        """When each timed echo left. They are numbered from TTL up: lower ones count hops."""
        self.round_trips: dict[int, float] = {}
        self.least_ttl: int | None = None
        self.sizes: list[tuple[Flag, int]] = []
        self.is_counting_beacons = False
        self._listener_name: bytes | None = None
        self._arrived_by: str | None = None
        self._beacons: defaultdict[Endpoint, set[int]] = defaultdict(set)
        self._beacons_sent: set[int] = set()
        """The beacons that the listener is known to have sent while they were counted."""
        self._answers: Counter[Endpoint] = Counter()

    @property
    def has_cookie(self) -> bool:
        return self.cookie != NO_COOKIE

    @property
    def hosting(self) -> Hosting:
        return self._own_report.hosting if self._own_report else Hosting()

    def receive(self, probe: Probe, datagram: Datagram, now: float) -> None:
        if Flag.FROM_LISTENER not in probe.flags or probe.dst not in self._destinations.all:
            return
        is_answer = probe.session == self.session
        if probe.kind is ProbeType.REPORT:
            self._take_report(probe, datagram, is_answer, now)
        if not is_answer:
            if probe.session == self._listener_name:
                self._beacons[probe.dst].add(probe.number)
                self._note_beacon(probe.number)
        elif probe.kind is ProbeType.CHALLENGE:
            self.cookie = probe.cookie
        elif probe.kind is ProbeType.PROBE:
            self._answers[probe.dst] += 1
        elif probe.kind is ProbeType.REPLY:
            self._take_reply(probe, len(datagram.payload), now)

    def _take_report(self, probe: Probe, datagram: Datagram, is_answer: bool, now: float) -> None:
        report = parse_report(probe.body)
        if report is None:
            return
        if not is_answer and report.machine.link_with(self._host) is None:
            is_inside = any(link.reaches(self._host) for link in report.machine.links[1:])
            if is_inside and report.counts and report.counts.session == self.session.hex():
                self.outer = report.machine
            return
        self.report, self.reported_at, self.has_left = report, now, False
        self.listener_listens_on.update(report.listens_on)
        # An answer has the listener's name in place of a cookie.
        self._listener_name = probe.cookie if is_answer else probe.session
        if not is_answer:
            self._arrived_by = datagram.interface
        self._note_beacon(report.beacon)
        counts, known = report.counts, self.counts
        if counts is None or counts.session != self.session.hex():
            if known is None:  # else it lacks the ports that were asked about
                self._own_report = report
        # After a long stall the listener has forgotten the round, and counts from a later tick.
        elif known is None or (counts.latest >= known.latest and counts.earliest <= known.earliest):
            self.counts, self._own_report = counts, report

    def _note_beacon(self, number: int) -> None:
        if self.is_counting_beacons:
            self._beacons_sent.add(number)

    def _take_reply(self, reply: Probe, size: int, now: float) -> None:
        if reply.number == 0:
            self.sizes.append((reply.flags & Flag.WHOLE, size))
        elif reply.number < TTL:
            self.least_ttl = min(self.least_ttl or TTL, reply.number)
        elif reply.number in self.echoes:
            self.round_trips.setdefault(reply.number, now - self.echoes[reply.number])

    def here(self) -> Side:
        machine, route = self._sockets.machine, find_route(str(self._host))
        refusals = dict(self._sockets.refusals)
        return Side(HERE, machine, self._facing(machine, route), route, refusals)

    def measurements(self, here: Side) -> Measurements | None:
        """What the round measured, or None unless a listener was there to its end."""
        report = self.report
        if report is None or (self.round_trips and self.has_left) or not report.seconds_left:
            return None
        there = Side(
            str(self._host),
            (self._own_report or report).machine,
            report.machine.link_with(self._host) or report.machine.links[0],
            self.counts.route if self.counts else None,
            report.refusals,
            self.counts.macs if self.counts else (),
            self.hosting,
        )
        counts = dict([*self._outward(), *self._inward(report)])
        return Measurements(
            self._destinations,
            self._host,
            here,
            there,
            {flow: Count(n, min(got, n)) for flow, (n, got) in counts.items() if n},
            tuple(self.round_trips.values()),
            None if self.least_ttl is None else self.least_ttl - 1,
        )

    def _facing(self, machine: Machine, route: Route) -> Link | None:
        def likelihood(link: Link) -> tuple[bool, ...]:
            return (
                link.kind not in ("Docker", "VM") or link.is_on(self._arrived_by),
                bool(self.round_trips) and link.is_on(route.interface),
                link.is_on(self._arrived_by) and link.reaches(self._host),
                link.reaches(self._host) and link.is_on(route.interface),
                link.is_on(self._arrived_by),
                link.reaches(self._host),
                link.is_on(route.interface),
                link.is_real,
            )

        links = [e for e in machine.links if e.kind != "loopback" or self._host.is_loopback]
        return max(links, key=likelihood, default=None)

    def _outward(self) -> Iterator[tuple[ProbeFlow, Count]]:
        counts = self.counts
        if counts is None and len(self._beacon_numbers) < _FEWEST_BEACONS:
            return
        earliest, latest, heard = (
            (counts.earliest, counts.latest, counts.heard) if counts else (0, inf, {})
        )
        for dst, ticks in self.sent.items():
            if dst in self.listener_listens_on:
                sent = sum(max(earliest, 1) <= tick < latest for tick in ticks)
                yield ProbeFlow(dst, "out"), Count(sent, heard.get(dst, 0))

    @property
    def _beacon_numbers(self) -> range:
        """The beacons to count. The first and the last may have been heard only in part."""
        return range(min(self._beacons_sent, default=0) + 1, max(self._beacons_sent, default=0))

    def _inward(self, report: Report) -> Iterator[tuple[ProbeFlow, Count]]:
        numbers = self._beacon_numbers
        for dst in (each for each in self._sockets.listens_on if each in report.sends):
            if delivery_of(dst) != "unicast":
                count = Count(len(numbers), sum(each in numbers for each in self._beacons[dst]))
            elif self.counts and self.has_cookie:
                count = Count(self.counts.sent.get(dst, 0), self._answers[dst])
            elif self.counts and dst == self._destinations.own_unicast:
                count = Count(self.counts.challenges, 0)
            else:
                continue
            yield ProbeFlow(dst, "in"), count
