"""The client: one round of probes between two doctors.

It calls the listener, and if there is one probes every destination for two seconds. Requests go by
broadcast and multicast too for as long as unicast has not answered, so that the listener is found
whichever way still works.
"""

import errno
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from ipaddress import IPv4Address

from netkit.core.timer import Timer
from netkit.message import Endpoint
from netkit.net.poller import Poller
from netkit.net.stamped import IcmpError, StampedSocket
from netkit.tools.doctor.destinations import delivery_of
from netkit.tools.doctor.measurements import Measurements
from netkit.tools.doctor.probing.datagrams import LARGEST, Flag, Probe, ProbeType, ports_body
from netkit.tools.doctor.probing.probe_log import ProbeLog
from netkit.tools.doctor.probing.sizes import size_searches
from netkit.tools.doctor.probing.sockets import TTL, ProbeSockets

_TICK = 0.02
_PROBE_TICKS = 100
_HELLO_EVERY, _GAME_EVERY = 5, 10
_ECHO_PHASE = 2  # a quiet tick, so that no echo waits behind a report
_CONNECT_TIME = 2.0
_CALLS = 3  # a host rations its ICMP errors, and the game's port needs some
_BEACON_ONLY_TIME = 0.75
_SETTLE_TICKS = 15  # Wi-Fi holds multicast back for sleeping clients
_SETTLE_TIME = 1.5
_LONGEST_QUIET = 0.6
_LONGEST_PROBING = 3.0
_MAX_TTL = 30
_HELLO_SIZES = (1100, 1100, 1472)  # a report is never larger than its request


@dataclass
class ProbeRound:
    sockets: ProbeSockets
    host: str
    poller: Poller
    is_first: bool
    tests_free_ports: bool
    ports: Sequence[int]
    """Those of the wanted games, about which the listener is asked."""

    def __post_init__(self) -> None:
        self._destinations = self.sockets.destinations
        self._listener = Endpoint.of(self.host, self._destinations.own_port)
        self.log = ProbeLog(self.sockets, IPv4Address(self.host))
        self._ticks = Timer(_TICK)
        self._tick = 0
        """The tick stays 0, which is not counted, until the listener is known to be there."""

    def run(self) -> None:
        """Fill the log."""
        self._connect()
        if self.log.report is None:
            return
        if self.tests_free_ports:
            self.sockets.bind_game_ports()
        self._probe()
        with StampedSocket() as connected:
            self._settle(connected)

    def _ticking(self, longest: float) -> Iterator[int]:
        """Count up at each tick, and listen in between."""
        end, count = time.perf_counter() + longest, 0
        while not self.poller.stop_requested and (now := time.perf_counter()) < end:
            if self._ticks.fires(now):
                yield count
                count += 1
            for probe, datagram in self.sockets.receive(self.poller, self._ticks.due):
                self.log.receive(probe, datagram, time.perf_counter())

    def _connect(self) -> None:
        log, ticks_left = self.log, _BEACON_ONLY_TIME / _TICK
        for count in self._ticking(_CONNECT_TIME):
            if log.report is not None:
                ticks_left -= 1
            if (log.counts and log.round_trips) or ticks_left < 0:
                return
            if log.report is not None or log.has_cookie:
                self._hello_or_echo(count)
            elif count % _GAME_EVERY == 0 and count < _CALLS * _GAME_EVERY:
                self._hello(count)

    def _read_icmp_errors(self, connected: StampedSocket) -> None:
        """Only a connected socket learns of ICMP errors."""
        for error in [each.error for each in connected.events() if isinstance(each, IcmpError)]:
            # While it still reports, the refusal is another machine's that has its address.
            is_quiet = time.perf_counter() - self.log.reported_at > _LONGEST_QUIET
            self.log.has_left = is_quiet and error.errno == errno.ECONNREFUSED
        with suppress(OSError):
            connected.raw.connect((self.host, self._listener.port))
            connected.raw.send(b"netkit doctor")

    def _probe(self) -> None:
        destinations, log = self._destinations, self.log
        log.is_counting_beacons = True
        for count in self._ticking(_LONGEST_PROBING):
            if count == _PROBE_TICKS:
                break
            if time.perf_counter() - log.reported_at > _LONGEST_QUIET:
                # The listener may have stalled, and what overflows its socket would seem lost.
                if count % _HELLO_EVERY == 0:
                    self._hello(count)
                continue
            self._tick += 1
            wanted = [destinations.own_unicast]
            if count % _GAME_EVERY == 0:
                wanted = destinations.all
            self._send_probes(*filter(self._is_safe, wanted))
            for dst in self.sockets.listens_on if log.has_cookie else ():
                if delivery_of(dst) == "unicast" and dst in wanted:
                    self._request(ProbeType.ASK, dst)
            self._hello_or_echo(count)
            if log.has_cookie and (ttl := count % (log.least_ttl or _MAX_TTL)):
                self._echo(ttl, ttl=ttl)
        log.is_counting_beacons = False

    def _is_safe(self, dst: Endpoint) -> bool:
        """Whether no game would get a probe: on a game's port, only while the listener has it."""
        if dst not in self._destinations.unicasts:
            return True
        report = self.log.report
        if report is None or report.machine.link_with(IPv4Address(self.host)) is None:
            return False  # behind NAT, that port of the host is another machine's
        return self.tests_free_ports and dst in report.listens_on

    def _settle(self, connected: StampedSocket) -> None:
        settled = self._tick + _SETTLE_TICKS
        for count in self._ticking(_SETTLE_TIME):
            self._tick += 1
            counts = self.log.counts
            if counts.latest >= settled if counts else self._tick >= settled:
                return
            if count % _HELLO_EVERY == _HELLO_EVERY - 1:
                self._read_icmp_errors(connected)
                self._hello(count)

    def with_sizes(self, measured: Measurements, seconds: float) -> Measurements:
        """Add the largest sizes that get through, if they are found in time."""
        log, link = self.log, measured.here.link
        echo_rate = len(log.round_trips) / len(log.echoes)
        searches = size_searches(link.mtu if link else LARGEST, echo_rate)
        marker = 0
        for _ in self._ticking(seconds):
            # A batch has had its time once a small echo that was sent after it is back.
            if max(log.round_trips) >= marker:
                while log.sizes:
                    flag, size = log.sizes.pop()
                    searches[flag].arrived(size)
                batch = [(f, n) for f, search in searches.items() for n in search.next_sizes()]
                if not batch:
                    whole = searches[Flag.WHOLE].largest
                    in_fragments = max(whole, searches[Flag.NONE].largest)
                    return replace(measured, largest_whole=whole, largest_in_fragments=in_fragments)
                marker = TTL + len(log.echoes)
                for flag, size in batch:
                    self._echo(0, flag, size)
            self._timed_echo()
        return measured

    def _message(self, kind: ProbeType, dst: Endpoint, number: int, flags: Flag) -> Probe:
        if self.is_first:
            flags |= Flag.FIRST_ROUND
        if self.tests_free_ports:
            flags |= Flag.FREE_PORTS
        body = ports_body(self.ports) if kind is ProbeType.HELLO else b""
        probe = Probe(kind, flags, self.log.session, self.host, dst, number, body=body)
        return probe if kind is ProbeType.PROBE else probe._replace(cookie=self.log.cookie)

    def _send_probes(self, *destinations: Endpoint) -> None:
        for dst in destinations:
            self.log.sent[dst].append(self._tick)
            is_unicast = delivery_of(dst) == "unicast"
            flags = Flag.DIRECT if is_unicast else Flag.NONE
            probe = self._message(ProbeType.PROBE, dst, self._tick, flags)
            if is_unicast:
                self.sockets.send(probe, Endpoint.of(self.host, dst.port))
            elif dst in self._destinations.groups:
                self.sockets.send(probe, self._destinations.on_the_wire(dst))
            else:
                for interface in self.sockets.networks:
                    self.sockets.send_on(interface, probe)

    def _hello_or_echo(self, count: int) -> None:
        if count % _HELLO_EVERY == 0:
            self._hello(count)
        elif count % _HELLO_EVERY == _ECHO_PHASE:
            self._timed_echo()

    def _hello(self, count: int) -> None:
        size = _HELLO_SIZES[count // _HELLO_EVERY % len(_HELLO_SIZES)]
        self._request(ProbeType.HELLO, self._destinations.own_unicast, size)

    def _timed_echo(self) -> None:
        if self.log.has_cookie:
            number = TTL + len(self.log.echoes)
            self.log.echoes[number] = time.perf_counter()
            self._echo(number)

    def _echo(self, number: int, flag: Flag = Flag.NONE, size: int = 0, ttl: int = TTL) -> None:
        dst = self._destinations.own_unicast
        echo = self._message(ProbeType.ECHO, dst, number, Flag.DIRECT | flag)
        self.sockets.send_control(echo, self._listener, size, ttl)

    def _request(self, kind: ProbeType, dst: Endpoint, size: int = 0) -> None:
        direct = self._message(kind, dst, self._tick, Flag.DIRECT)
        self.sockets.send_control(direct, self._listener, size)
        if not self.log.round_trips and (kind is ProbeType.HELLO or self._tick % _GAME_EVERY == 1):
            self.sockets.broadcast_control(self._message(kind, dst, self._tick, Flag.NONE), size)
