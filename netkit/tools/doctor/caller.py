"""The side that asks: one round of `doctor HOST`.

It calls until it is heard, probes every lane for two seconds, and then measures sizes while the
last counts come in. Requests go by broadcast and multicast too for as long as unicast has not
answered, so that the listener is found whichever way still works.
"""

import errno
import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from ipaddress import IPv4Address

from netkit.core.timer import Timer
from netkit.message import Endpoint
from netkit.net.poller import Poller
from netkit.net.stamped import Bounce, StampedSocket
from netkit.tools.doctor.exam import Exam
from netkit.tools.doctor.lanes import cast_of
from netkit.tools.doctor.ledger import Ledger
from netkit.tools.doctor.machine import find_route
from netkit.tools.doctor.post import TTL, Post
from netkit.tools.doctor.probes import LARGEST, NO_COOKIE, SAFE_SIZE, Flag, Probe, Verb
from netkit.tools.doctor.sizes import Sizing

Progress = Callable[[str], None]

_TICK = 0.02
_PROBE_TICKS = 100
_HELLO_EVERY, _GAME_EVERY = 5, 10
_ECHO_PHASE = 2  # a quiet tick, so that no echo waits behind a report
_CALL_TIME = 3.5  # Linux gives up on ARP after 3 seconds
_BEACON_ONLY_TIME = 0.75
_SETTLE_TICKS = 15  # Wi-Fi holds multicast back for sleeping clients
_SETTLE_TIME = 1.5
_SIZE_TIME = 10.0
_MAX_TTL = 30
_HELLO_SIZES = (SAFE_SIZE, SAFE_SIZE, 1200)  # a report is never larger than its request


class Round:
    def __init__(
        self, post: Post, host: str, poller: Poller, progress: Progress, *, is_first: bool
    ) -> None:
        self._post, self._lanes, self._host = post, post.lanes, host
        self._poller, self._progress, self._is_first = poller, progress, is_first
        self._listener = Endpoint.of(host, self._lanes.own_port)
        self.ledger = Ledger(os.urandom(8), IPv4Address(host), self._lanes)
        self._ticks = Timer(_TICK)
        self._tick = 0
        """Stays 0, which is not counted, until the listener is known to be there."""

    def run(self) -> Exam | None:
        """None if it was interrupted."""
        post, ledger = self._post, self.ledger
        if self._is_first:
            post.borrow_ports()
        with StampedSocket() as knocker:
            self._progress(f"calling {self._host}")
            self._call(knocker)
            if ledger.report is not None:
                self._progress("testing unicast, broadcast and multicast")
                self._probe()
                self._settle(knocker)
        route = find_route(self._host, post.interfaces)
        exam = ledger.exam(post.machine, route, post.hears, post.refusals)
        post.return_ports()
        if self._is_first and exam.round_trips:
            self._progress("measuring datagram sizes")
            exam = self._with_sizes(exam)
        return None if self._poller.stop_requested else exam

    def _ticking(self, longest: float) -> Iterator[int]:
        """Count up at each tick, and listen in between."""
        end, count = time.monotonic() + longest, 0
        while not self._poller.stop_requested and (now := time.monotonic()) < end:
            if self._ticks.fires(now):
                yield count
                count += 1
            for probe, datagram in self._post.receive(self._poller, self._ticks.due):
                self.ledger.hear(probe, datagram, time.monotonic())

    def _call(self, knocker: StampedSocket) -> None:
        ledger, patience = self.ledger, _BEACON_ONLY_TIME / _TICK
        for count in self._ticking(_CALL_TIME):
            patience -= ledger.report is not None
            if (ledger.tally and ledger.round_trips) or patience < 0:
                ledger.bounce = None
                return
            if count % _GAME_EVERY == 0:
                self._knock(knocker)
                self._send_probes(self._lanes.own_unicast, *self._lanes.own_groups)
            if count % _HELLO_EVERY == 0:
                self._hello(count)
            elif count % _HELLO_EVERY == _ECHO_PHASE:
                self._echo()
            if count == _GAME_EVERY:  # for a firewall that admits only the games' ports
                self._send_probes(*self._lanes.groups)

    def _knock(self, knocker: StampedSocket) -> None:
        """Only a connected socket learns of ICMP errors. Hosts ration them, so this goes first."""
        for error in [each.error for each in knocker.happenings() if isinstance(each, Bounce)]:
            is_closed = error.errno in (errno.ECONNREFUSED, errno.ECONNRESET)
            self.ledger.bounce = "closed" if is_closed else "unreachable"
        with suppress(OSError):
            knocker.raw.connect((self._host, self._lanes.own_port))
            knocker.raw.send(b"netkit doctor")

    def _probe(self) -> None:
        lanes, ledger = self._lanes, self.ledger
        ledger.is_counting_beats = True
        for count in self._ticking(_SIZE_TIME):
            if count == _PROBE_TICKS:
                break
            self._tick += 1
            wanted = [lanes.own_unicast]
            if count % _GAME_EVERY == 0:
                wanted = lanes.all
            # Unicast goes to a game's port only when doctor, and not a game, is known to have it.
            theirs = ledger.listener_hears
            self._send_probes(*(e for e in wanted if cast_of(e) != "unicast" or e in theirs))
            for lane in wanted:
                if cast_of(lane) == "unicast" and lane in self._post.hears and ledger.has_cookie:
                    self._request(self._message(Verb.ASK, lane, self._tick))
            if count % _HELLO_EVERY == 0:
                self._hello(count)
            elif count % _HELLO_EVERY == _ECHO_PHASE:
                self._echo()
            if ledger.has_cookie and (ttl := count % (ledger.least_ttl or _MAX_TTL)):
                hop = self._message(Verb.ECHO, lanes.own_unicast, ttl, Flag.DIRECT)
                self._post.tell(hop, self._listener, ttl=ttl)
        ledger.is_counting_beats = False

    def _settle(self, knocker: StampedSocket) -> None:
        settled = self._tick + _SETTLE_TICKS
        for count in self._ticking(_SETTLE_TIME):
            self._tick += 1
            tally = self.ledger.tally
            if tally.latest >= settled if tally else self._tick >= settled:
                return
            if count % _HELLO_EVERY == _HELLO_EVERY - 1:
                self._knock(knocker)
                self._hello(count)

    def _with_sizes(self, exam: Exam) -> Exam:
        ledger = self.ledger
        sizing = Sizing(exam.here.link.mtu if exam.here.link else LARGEST, ledger.echo_rate)
        marker = 0
        for _ in self._ticking(_SIZE_TIME):
            # A batch has had its time once a small echo that was sent after it is back.
            if max(ledger.round_trips) >= marker:
                if not (batch := sizing.next_batch(ledger.sizes)):
                    whole, in_fragments = sizing.largest
                    return replace(exam, largest_whole=whole, largest_in_fragments=in_fragments)
                marker = TTL + len(ledger.echoes)
                for flag, size in batch:
                    echo = self._message(Verb.ECHO, self._lanes.own_unicast, 0, Flag.DIRECT | flag)
                    self._post.tell(echo, self._listener, size)
            self._echo()
        return exam

    def _message(self, verb: Verb, lane: Endpoint, number: int, flags: Flag = Flag.NONE) -> Probe:
        if self._is_first:
            flags |= Flag.FIRST_ROUND
        return Probe(verb, flags, self.ledger.session, self._host, lane, number, self.ledger.cookie)

    def _send_probes(self, *lanes: Endpoint) -> None:
        for lane in lanes:
            self.ledger.sent[lane].append(self._tick)
            probe = self._message(Verb.PROBE, lane, self._tick)._replace(cookie=NO_COOKIE)
            if cast_of(lane) == "unicast":
                direct = probe._replace(flags=probe.flags | Flag.DIRECT)
                self._post.send(direct, Endpoint.of(self._host, lane.port))
            elif lane in self._lanes.groups:
                self._post.send(probe, lane)
            else:
                for interface in self._post.networks:
                    self._post.send_on(interface, probe)

    def _hello(self, count: int) -> None:
        size = _HELLO_SIZES[count // _HELLO_EVERY % len(_HELLO_SIZES)]
        self._request(self._message(Verb.HELLO, self._lanes.own_unicast, self._tick), size)

    def _echo(self) -> None:
        if self.ledger.has_cookie:
            number = TTL + len(self.ledger.echoes)
            self.ledger.echoes[number] = time.monotonic()
            echo = self._message(Verb.ECHO, self._lanes.own_unicast, number, Flag.DIRECT)
            self._post.tell(echo, self._listener)

    def _request(self, request: Probe, size: int = 0) -> None:
        self._post.tell(request._replace(flags=request.flags | Flag.DIRECT), self._listener, size)
        if not self.ledger.round_trips and (
            request.verb is Verb.HELLO or self._tick % _GAME_EVERY == 1
        ):
            self._post.shout(request, size)
