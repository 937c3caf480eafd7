"""Judging a capture, or a live program."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from time import monotonic, time

from netkit.capture.synthesis import Mark, Recorder, mark_of
from netkit.capture.writer import CaptureWriter
from netkit.conformance.judge import ALIVE, Judge, Scenario, over_the_limit
from netkit.conformance.rules import Rule, Verdict, matching
from netkit.core.cache import LruCache
from netkit.core.node import NEVER, Event, Node
from netkit.engine.runner import take_turn
from netkit.errors import NegativeAnswerError, UsageError
from netkit.message import Endpoint, Message, Packet, Span
from netkit.net.poller import Poller
from netkit.net.system.interfaces import Interface, is_own
from netkit.net.transports.sockets import Station, Traffic
from netkit.net.udp import UdpSocket
from netkit.protocol import Protocol
from netkit.tools.check.stalls import HEARTBEAT, Stalls, stall_warning

MAX_JUDGES = 2000

_MAX_SENDERS = 2**16


def all_rules(protocols: Sequence[Protocol]) -> list[Rule]:
    return [*(rule for protocol in protocols for rule in protocol.rules()), ALIVE]


def chosen_rules(
    protocols: Sequence[Protocol], only: Sequence[str], skip: Sequence[str]
) -> set[str]:
    ids = [rule.id for rule in all_rules(protocols)]
    return (matching(only, ids) if only else set(ids)) - matching(skip, ids)


def require_checkable(protocols: Sequence[Protocol], chosen: set[str]) -> None:
    """Refuse now, and not after a minute of probing."""
    rules = [rule for rule in all_rules(protocols) if rule.id in chosen]
    if not rules:
        raise UsageError("no rule is left to check; see `netkit check --list`")
    if not any(rule.is_checkable for rule in rules):
        raise UsageError(f"{rules[0].id} cannot be checked. {rules[0].needs}")


def select(verdicts: Iterable[Verdict], rules: set[str], *, strict: bool) -> list[Verdict]:
    return [
        replace(each, verdict="fail") if strict and each.verdict == "warn" else each
        for each in verdicts
        if each.rule in rules
    ]


class Judges:
    """A judge for each protocol, called in when its first message comes.

    What was sent into an impaired proxy may never have arrived, so there each sender is judged
    apart. Otherwise it would be blamed for ignoring what was dropped, damaged or late.
    """

    def __init__(
        self, protocols: Sequence[Protocol], where: Callable[[Message], bool] | None = None
    ) -> None:
        """Everything is judged. With `where`, only the senders of what it matches are reported."""
        self._where = where
        self._chosen: LruCache[str, bool] = LruCache(_MAX_SENDERS, NEVER)
        self._probes: LruCache[str, bool] = LruCache(_MAX_SENDERS, NEVER)
        self._span = Span()
        self._concerned: defaultdict[str, list[Protocol]] = defaultdict(list)
        for protocol in (each for each in protocols if each.rules()):
            for name in (protocol.name, *protocol.vocabulary().dialects, *protocol.carriers):
                self._concerned[name].append(protocol)
        self._judges: dict[tuple[Protocol, Endpoint | None], Judge] = {}

    def observe(self, messages: Iterable[Message]) -> None:
        for message in messages:
            mark = mark_of(message.packet)
            if mark == Mark.PROBE:
                self._probes.put(message.sender, True, 0)
            if self._where is not None and self._where(message):
                self._chosen.put(message.sender, True, 0)
            if message.span > self._span:
                self._span = message.span
                for judge in self._judges.values():
                    judge.resume()
            if mark == Mark.LATE:
                for judge in self._judges.values():
                    judge.miss()
                continue
            for protocol in self._concerned[message.protocol]:
                self._judge_for(protocol, message.packet, mark).observe(message)

    def _judge_for(self, protocol: Protocol, packet: Packet, mark: int) -> Judge:
        sender = packet.src if mark == Mark.IMPAIRED else None
        if (protocol, sender) not in self._judges:
            if sender and packet.stream:
                raise UsageError(
                    "`netkit proxy` delayed this traffic, and its rules depend on timing;"
                    " record it with no --delay or --jitter"
                )
            if len(self._judges) == MAX_JUDGES:
                raise over_the_limit(MAX_JUDGES, "senders")
            self._judges[protocol, sender] = protocol.judge()
        return self._judges[protocol, sender]

    def verdicts(self) -> list[Verdict]:
        return [
            verdict
            for judge in self._judges.values()
            for verdict in judge.verdicts()
            if not self._probes.get(verdict.subject, 0)
            and (self._where is None or self._chosen.get(verdict.subject, 0))
        ]


class Hearing(ExitStack):
    """Runs a trial on real sockets, and shows its traffic to a judge as a capture would."""

    def __init__(
        self,
        protocol: Protocol,
        trial: Scenario,
        host: str,
        interfaces: Sequence[Interface],
        writer: CaptureWriter | None,
    ) -> None:
        super().__init__()
        self._trial, self._host, self._interfaces = trial, host, interfaces
        self._judge, self._decoder = protocol.judge(), protocol.decoder()
        self._stalls = Stalls(time())
        self._recorder = Recorder(writer) if writer else None
        if self._recorder is not None:
            self._recorder.mark = self._mark
        self._frame_count = 0
        discovery = protocol.discovery
        self._groups = discovery.addresses if discovery else ()
        self._stations: list[Station] = []
        self._own: set[Endpoint] = set()
        self._is_hosting = trial.subject is None
        trial.add_node = self._add_node
        self._add_node(lambda _: trial)
        self._stations[0].listen(
            (*self._groups, *(discovery.strays if discovery else ())), self, reports=True
        )

    def run(self, poller: Poller) -> Iterator[Event]:
        trial = self._trial
        while not trial.finished:
            if poller.stop_requested:
                trial.stop(monotonic())
            if lost := self._stalls.beat(time()):
                trial.postpone(lost)
                yield Event("warning", stall_warning(lost))
            for station, item in take_turn(
                self._stations, poller, 0 if trial.finished else monotonic() + HEARTBEAT
            ):
                if isinstance(item, Traffic):
                    self._observe(item)
                elif station is self._stations[0]:
                    yield item
        if trial.failure is not None:
            raise NegativeAnswerError(trial.failure)

    def verdicts(self) -> list[Verdict]:
        found = [each for each in self._judge.verdicts() if each.subject == self._trial.subject]
        return found + self._trial.extra_verdicts

    def _add_node(self, make_node: Callable[[Endpoint], Node]) -> Endpoint:
        sock = self.enter_context(UdpSocket.bound(Endpoint.of(self._host, 0)))
        station = Station(make_node(sock.local), sock, self._interfaces)
        if self._is_hosting and self._stations:
            station.listen(self._groups, self)
        self._stations.append(station)
        self._own.add(sock.local)
        return sock.local

    def _observe(self, traffic: Traffic) -> None:
        packet = traffic.packet
        if not traffic.outgoing and packet.src in self._own:
            return  # seen already, as it left
        if packet.dst.is_group:
            packet = self._as_the_subjects(packet)
        packet.frame = self._frame_count = self._frame_count + 1
        if self._recorder is not None:
            self._recorder.record(packet)
        if self._stalls.spoils(packet):
            self._judge.miss()
            return
        for message in self._decoder.decode(packet):
            self._judge.observe(message)

    def _mark(self, packet: Packet) -> Mark:
        if self._stalls.spoils(packet):
            return Mark.LATE
        return Mark.PROBE if packet.src in self._own else Mark.NONE

    def _as_the_subjects(self, packet: Packet) -> Packet:
        """A server reached by loopback may announce from another of this machine's addresses."""
        subject = self._trial.subject
        is_alias = (
            subject
            and subject != packet.src
            and subject.is_loopback
            and subject.port == packet.src.port
        )
        return (
            replace(packet, src=subject) if subject and is_alias and is_own(packet.src) else packet
        )
