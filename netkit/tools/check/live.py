"""Running a scenario against a live program, with a judge listening."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from time import perf_counter

from netkit.capture.synthesis import Mark
from netkit.capture.writer import CaptureWriter
from netkit.conformance.judge import CheckOptions
from netkit.conformance.rules import Verdict, unfinished
from netkit.conformance.scenario import Scenario
from netkit.core.node import Event, Node
from netkit.engine.runner import Monitor, Runner
from netkit.engine.target import Server
from netkit.errors import CannotRunError, NegativeAnswerError
from netkit.message import BROADCAST, Endpoint, Message, Packet
from netkit.net.clock import clock
from netkit.net.system.interfaces import is_own
from netkit.net.transports import Address, Traffic, Transport
from netkit.net.transports.sockets import SocketTransport
from netkit.protocol import SOCKETS, Checkable
from netkit.tools.check.describing import DescribingJudge

HEARTBEAT = 0.1
AFTERMATH = 0.5
"""How long it takes to read what piled up."""
_SHORTEST_STALL = 0.5


class Stalls:
    """The times when netkit was held up, for which the subject must not be blamed."""

    def __init__(self, now: float) -> None:
        self._last_beat = now
        self._stalls: deque[tuple[float, float]] = deque(maxlen=64)

    def beat(self, now: float) -> float:
        """Note the time, every HEARTBEAT. Returns how long netkit has just been held up, or 0."""
        lost = now - self._last_beat
        if lost > _SHORTEST_STALL:
            self._stalls.append((self._last_beat, now))
        self._last_beat = now
        return lost if lost > _SHORTEST_STALL else 0

    def spoils(self, packet: Packet) -> bool:
        """Whether it may have come long before the time that it was given."""
        time = packet.time or 0.0
        return time - self._last_beat > _SHORTEST_STALL or any(
            start + _SHORTEST_STALL < time < end + AFTERMATH for start, end in list(self._stalls)
        )


class LiveCheck(Monitor):
    """Shows a scenario's traffic to a judge, as a capture would."""

    def __init__(
        self,
        runner: Runner,
        protocol: Checkable,
        scenario: Scenario,
        place: Server | str,
        options: CheckOptions,
        writer: CaptureWriter | None,
    ) -> None:
        """`place` is the server to provoke, or the address of this machine at which to host."""
        super().__init__(
            protocol, place.endpoint.port if isinstance(place, Server) else None, writer
        )
        self._runner, self._scenario, self._place = runner, scenario, place
        self._judge = DescribingJudge(protocol, options)
        self._groups = protocol.discovery.addresses if protocol.discovery else ()
        self._moved = protocol.discovery.moved_to(options.group) if protocol.discovery else {}
        self._own: set[Endpoint] = set()
        self._frame_count, self._mark = 0, Mark.NONE
        if self.recorder is not None:
            self.recorder.mark = lambda _: self._mark
        scenario.add_node = self._add_node
        self._lead = self._transport_for(lambda _: scenario)
        self._stalls = Stalls(clock())  # only now, since importing a transport is slow
        self._warnings: list[str] = []
        if protocol.discovery and isinstance(self._lead, SocketTransport):
            try:
                self._lead.join_groups((*self._groups, *protocol.discovery.strays), reports=True)
            except CannotRunError as error:
                # Only Linux hears a broadcast beside the game that holds its port.
                if any(each.host != BROADCAST for each in self._groups):
                    raise
                self._warnings.append(f"announcements will not be judged: {error}")

    def run(self) -> Iterator[Event]:
        """Yield the scenario's events. It raises if nothing could be tested."""
        scenario, runner = self._scenario, self._runner
        yield from (Event("warning", text) for text in self._warnings)
        while not scenario.finished:
            if runner.poller.stop_requested:
                scenario.stop(perf_counter())
            if lost := self._stalls.beat(clock()):
                scenario.postpone(lost, perf_counter() + AFTERMATH)
                yield Event(
                    "warning",
                    f"netkit was held up for {lost:.1f} s, and judges nothing across that",
                )
            for transport, report in runner.poll(perf_counter() + HEARTBEAT):
                if transport is self._lead and isinstance(report, Event):
                    yield report
        for _ in runner.end():
            pass
        if scenario.failure is not None:
            raise NegativeAnswerError(scenario.failure)

    @property
    def ending(self) -> BaseException | None:
        return KeyboardInterrupt() if self._runner.poller.stop_requested else self._scenario.error

    def verdicts(self) -> list[Verdict]:
        scenario = self._scenario
        found = [each for each in self._judge.verdicts() if each.subject == scenario.subject]
        extra = list(scenario.extra_verdicts)
        if scenario.shortfalls:
            extra.append(unfinished(scenario.subject or "", " ".join(scenario.shortfalls)))
        return found + self._judge.described(extra)

    def feed(self, traffic: Traffic) -> Sequence[Message]:
        if not traffic.outgoing and traffic.packet.src in self._own:
            return ()  # seen already, as it left
        packet = traffic.packet = self._credited(traffic.packet)
        packet.frame = self._frame_count = self._frame_count + 1
        self._mark = self._mark_for(packet)
        messages = super().feed(traffic)
        if self._mark == Mark.LATE:
            self._judge.miss()
            return messages
        if self._mark in (Mark.BUSY, Mark.BUSY_PROBE):
            self._judge.note_delay()
        for message in messages:
            self._judge.observe(message)
        return messages

    def _add_node(self, make_node: Callable[[Endpoint], Node]) -> Endpoint:
        transport = self._transport_for(make_node)
        if isinstance(self._place, str) and isinstance(transport, SocketTransport):
            transport.join_groups(self._groups)
        return transport.local

    def _transport_for(self, make_node: Callable[[Endpoint], Node]) -> Transport:
        runner, place = self._runner, self._place
        if isinstance(place, Server):
            transport = runner.connect(
                place, lambda peer: make_node(peer.local), self, hears_anyone=True
            )
        else:
            transport = runner.listen(SOCKETS, Address(Endpoint.of(place, 0)), Node())
            transport.node = make_node(transport.local)
            runner.observe(transport, self)
        if isinstance(transport, SocketTransport):
            transport.moved_groups = self._moved
        self._own.add(transport.local)
        return transport

    def _mark_for(self, packet: Packet) -> Mark:
        if self._stalls.spoils(packet):
            return Mark.LATE
        is_own_packet = packet.src in self._own or (packet.stream and packet.stream.from_client)
        if self._scenario.was_busy(perf_counter(), perf_counter()):
            return Mark.BUSY_PROBE if is_own_packet else Mark.BUSY
        return Mark.PROBE if is_own_packet else Mark.NONE

    def _credited(self, packet: Packet) -> Packet:
        """Credit the subject with its announcement from another of this machine's addresses."""
        subject, src = self._scenario.subject, packet.src
        if not (subject and packet.dst.is_group and subject != src and subject.port == src.port):
            return packet
        return replace(packet, src=subject) if subject.is_loopback and is_own(src) else packet
