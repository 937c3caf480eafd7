"""Trying one port: with a bare TCP connection, or with the game's own ping."""

import errno
import socket
import sys
import threading
import time
from dataclasses import dataclass, replace
from ipaddress import ip_address

from netkit.core.session import Pinger
from netkit.engine.runner import Monitor, Runner
from netkit.engine.target import Server, Target
from netkit.errors import UsageError
from netkit.message import Endpoint
from netkit.net.addresses import socket_address
from netkit.net.poller import Poller, wait_for
from netkit.net.stamped import IcmpError, error_queue, keep_icmp_errors
from netkit.protocol import Identifiable, Pingable
from netkit.tools.doctor.path import Attempt, Outcome
from netkit.tools.ping import Ping, PingSchedule

_ARP_TIME = 3.3  # Linux gives up on ARP after 3 seconds
_CONNECTIONS, _CONNECTION_INTERVAL = 6, 0.2
_PINGING_TIME, _REPLY_TIME = 1.7, 2.0
_DATAGRAM_PINGS, _FEW_PINGS, _SLOW_PINGS = 24, 6, 3
_POLL_INTERVAL = 0.1
_OUTCOMES: dict[int | None, Outcome] = {
    errno.ECONNREFUSED: "closed",
    errno.ECONNRESET: "closed",
    errno.ETIMEDOUT: "silent",
    errno.EPERM: "forbidden",
    errno.EACCES: "forbidden",
    errno.ENETUNREACH: "no_route",
    errno.ENETDOWN: "no_route",
    errno.EADDRNOTAVAIL: "no_route",
}


@dataclass(frozen=True)
class TimeLimit:
    """When every attempt gives up: at `end`, or at Ctrl-C."""

    poller: Poller
    end: float

    @property
    def is_reached(self) -> bool:
        return self.poller.stop_requested or time.perf_counter() >= self.end


def time_connections(
    endpoint: Endpoint, limit: TimeLimit, count: int = _CONNECTIONS, wait: float = _ARP_TIME
) -> Attempt:
    """Time a few TCP connections, on which nothing is sent. A refusal is a round trip too."""
    end = time.perf_counter() + wait
    first = _connect(endpoint, limit, end)
    times = list(first.times_ms)
    for _ in range(count - 1 if times else 0):
        time.sleep(_CONNECTION_INTERVAL)
        times += _connect(endpoint, limit, end).times_ms
    return replace(first, times_ms=tuple(times))


def try_game(
    target: Target, endpoint: Endpoint, limit: TimeLimit, *, is_guess: bool
) -> Attempt | None:
    """Try a game's port, or return None if its protocol has nothing to send there.

    A guessed port counts as open only if what answers is that game.
    """
    server = Server(replace(target, port=endpoint.port), endpoint)
    schedule = _schedule(server)
    if target.transport == "udp":
        return _ping(server, schedule, limit) if schedule else None
    connection = time_connections(endpoint, limit, 1 if schedule else _CONNECTIONS)
    if connection.outcome != "open" or schedule is None:
        return connection
    if is_guess and not _is_that_game(server, limit):
        return None
    pinged = replace(_ping(server, schedule, limit), outcome="open")
    # On a slow way, a ping of several steps may just have run out of time.
    is_out_of_time = connection.is_slow or (limit.is_reached and not pinged.reason)
    return connection if is_out_of_time and not pinged.times_ms else pinged


def _connect(endpoint: Endpoint, limit: TimeLimit, end: float) -> Attempt:
    start = time.perf_counter()
    if start >= end or limit.is_reached:
        return Attempt(endpoint, "silent")
    with socket.socket(socket.AF_INET6 if endpoint.is_ipv6 else socket.AF_INET) as sock:
        sock.setblocking(False)
        keep_icmp_errors(sock)
        number = sock.connect_ex(socket_address(endpoint))
        if number in (errno.EINPROGRESS, errno.EWOULDBLOCK):
            while not wait_for([], [sock], _POLL_INTERVAL):
                if time.perf_counter() >= end or limit.is_reached:
                    return Attempt(endpoint, "silent")
            number = sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
        times = (1000 * (time.perf_counter() - start),)
        if not number:
            return Attempt(endpoint, "open", times)
        reporter = next((e.sender for e in error_queue(sock) if isinstance(e, IcmpError)), None)
    outcome = _outcome(number, reporter, endpoint, "tcp")
    is_timed = outcome == "closed" and sys.platform != "win32"  # which asks again after a refusal
    return Attempt(endpoint, outcome, times if is_timed else (), reporter=reporter)


def _outcome(
    number: int | None, reporter: str | None, endpoint: Endpoint, transport: str
) -> Outcome:
    outcome = _OUTCOMES.get(number, "unreachable")
    if reporter is None:
        return outcome
    is_from_host = ip_address(reporter) == ip_address(endpoint.host.partition("%")[0])
    if outcome == "closed":  # a host itself refuses TCP with a reset, and never with ICMP
        return "closed" if is_from_host and transport == "udp" else "rejected"
    return "rejected" if is_from_host or outcome == "forbidden" else "unreachable"


def _schedule(server: Server) -> PingSchedule | None:
    try:
        pinger = server.target.protocol.require(Pingable).pinger(server.peer())
    except UsageError:
        return None
    # Such a server's replies may be limited to one a second.
    if isinstance(pinger, Pinger) and (pinger.burst or not pinger.is_numbered):
        return PingSchedule(_SLOW_PINGS, 1.0, _REPLY_TIME)
    is_cheap = isinstance(pinger, Pinger) and server.target.transport == "udp"
    count = _DATAGRAM_PINGS if is_cheap else _FEW_PINGS
    return PingSchedule(count, _PINGING_TIME / count, _REPLY_TIME)


def _ping(server: Server, schedule: PingSchedule, limit: TimeLimit) -> Attempt:
    endpoint = server.endpoint
    times: dict[int, float | None] = {}
    family = socket.AF_INET6 if endpoint.is_ipv6 else socket.AF_INET
    with Ping([server.target], schedule, family) as ping:
        (tracker,) = ping.trackers
        alarm = threading.Timer(limit.end - time.perf_counter(), ping.abandon)
        ping.callback(alarm.cancel)
        alarm.start()
        for result in ping.results():
            if result.rtt_ms is not None or not limit.is_reached:  # what is cut short is not lost
                times[result.seq] = times.get(result.seq) or result.rtt_ms
            if limit.is_reached or (tracker.error is not None and not tracker.received):
                ping.abandon()
    answered = tuple(ms for _, ms in sorted(times.items()) if ms is not None)
    outcome: Outcome = "open" if answered or tracker.is_refused else "silent"
    if tracker.error is not None and outcome == "silent":
        outcome = _outcome(tracker.error.errno, tracker.reporter, endpoint, "udp")
    return Attempt(
        endpoint,
        outcome,
        answered,
        max(len(times), 1),
        tracker.reporter,
        tracker.other_source,
        tracker.reason or "",
        tracker.is_refused,
        tracker.summary().remarks,
    )


def _is_that_game(server: Server, limit: TimeLimit) -> bool:
    """Whether a server identifies as the game, since any web server answers a web game's ping."""
    protocol = server.target.protocol
    if not isinstance(protocol, Identifiable):
        return True
    question = protocol.identify(server.peer())
    with Runner(signals=False) as runner:
        runner.connect(server, lambda _: question, Monitor(protocol, server.endpoint.port))
        while not (question.finished or limit.is_reached):
            runner.wait((), time.perf_counter() + _POLL_INTERVAL)
        return not question.failure and question.task.is_done and bool(question.task.result())
