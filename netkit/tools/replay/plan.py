"""A capture as a list of things to send, and when."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from netkit import registry
from netkit.capture.source import CaptureSource
from netkit.capture.synthesis import is_recorded_by_netkit
from netkit.core.node import NEVER
from netkit.core.replay import (
    MAX_CLIENTS,
    ClientKey,
    Contents,
    PayloadReplayAdapter,
    ReplayAdapter,
    ReplayItem,
    ReplayOptions,
)
from netkit.engine.decoding import Decoding
from netkit.engine.dispatch import Choice
from netkit.engine.target import Target
from netkit.errors import DamagedCaptureError, UsageError
from netkit.message import Message, Packet, Undecoded
from netkit.protocol import Protocol, Replayable
from netkit.tools.replay.senders import SenderSelector


@dataclass(frozen=True)
class Pace:
    speed: float = 1.0
    max_gap: float = NEVER
    """Of recorded time, so `speed` applies after it."""
    loops: int = 1


class ReplaySchedule:
    """Turns recorded times into seconds from the start of the replay."""

    def __init__(self, pace: Pace) -> None:
        self._pace = pace
        self._elapsed, self._latest = 0.0, NEVER

    def at(self, time: float | None) -> float:
        if time is not None and self._latest == NEVER:
            self._latest = time
        elif time is not None and time > self._latest:
            self._elapsed += min(time - self._latest, self._pace.max_gap)
            self._latest = time
        return self._elapsed / self._pace.speed

    def begin_loop(self) -> None:
        self._latest = NEVER


class ReplayPlan:
    """What a replay sends. Each pass reads the capture again, so memory stays bounded."""

    def __init__(
        self,
        source: CaptureSource,
        target: Target,
        options: ReplayOptions,
        pace: Pace,
        *,
        shows_secrets: bool = False,
    ) -> None:
        self._source, self.target, self.options, self.pace = source, target, options, pace
        self.shows_secrets = shows_secrets
        self.damage: DamagedCaptureError | None = None
        self.remarks: list[str] = []
        self._omissions: list[str] = []
        self.skipped: Counter[str] = Counter()
        self._adapter = self.new_adapter()
        self._selector = self._adapter.selector() or SenderSelector(
            target, options, with_replies=self._adapter.is_conversation
        )
        self._by_port: dict[int, Protocol] = {}
        if port := self._unusual_port():
            self._by_port = {port: target.protocol}
            if not self._has_flawless_message():
                self._by_port = {}
        if not self._selector.survey(self._contents()):
            advice = "to replay any bytes, use udp://HOST:PORT or tcp://HOST:PORT"
            raise self.damage or UsageError(
                f"{source.name} has no {target.scheme} messages over {target.transport.upper()}; "
                + "; ".join([*self._omissions, advice])
            )
        self.length = self.client_count = 0
        self.datagram_senders: dict[ClientKey, None] = {}
        self._count()
        if not self.length:
            raise UsageError(f"nothing to replay; {self._selector.advice()}")

    def new_adapter(self) -> ReplayAdapter:
        protocol = self.target.protocol
        if isinstance(protocol, Replayable) or self.options.adapts:
            return protocol.require(Replayable).replay_adapter(self.options)
        return PayloadReplayAdapter(self.options)

    def items(self) -> Iterator[ReplayItem]:
        """One loop's items."""
        return self._selector.select(self._contents(), self.skipped)

    def timed_items(self) -> Iterator[tuple[float, ReplayItem]]:
        """What the clients send in every loop, with its time if the server never holds them up."""
        schedule = ReplaySchedule(self.pace)
        for _ in range(self.pace.loops):
            schedule.begin_loop()
            yield from ((schedule.at(i.packet.time), i) for i in self.items() if not i.is_reply)

    def _unusual_port(self) -> int | None:
        """Where the server may be, if the protocol does not recognise its traffic unaided."""
        for packet, messages in islice(self._contents(), 1):
            if is_recorded_by_netkit(packet):
                is_missed = all(each.protocol == "raw" for each in messages)
                is_reply = packet.stream is not None and packet.stream.from_client is False
                port = (packet.src if is_reply else packet.dst).port
                return port if is_missed or not self._has_flawless_message() else None
        return None if self._has_flawless_message() else self.target.port

    def _has_flawless_message(self) -> bool:
        protocol = self.target.protocol
        names = protocol.name, *protocol.vocabulary().dialects
        return any(
            message.protocol in names and not (message.problems or isinstance(message, Undecoded))
            for _, messages in self._contents()
            for message in messages
        )

    def _count(self) -> None:
        connected: set[ClientKey] = set()
        for item in self._selector.select(self._contents(), Counter()):
            if not item.messages:
                connected.discard(item.client)
            elif item.is_reply:
                self._adapter.preview_reply(item)
            else:
                self._adapter.preview(item)
                self.length += self.pace.loops
                self.client_count += item.client not in connected
                connected.add(item.client)
                if item.packet.stream is None:
                    self.datagram_senders[item.client] = None
            if len(self.datagram_senders) > MAX_CLIENTS:
                raise UsageError(
                    f"that is over the limit of {MAX_CLIENTS} senders; pick some with --from"
                )

    def _contents(self) -> Contents:
        protocols = list(dict.fromkeys([*self.target.protocols, registry.find("raw")]))
        keys = self._source.keys
        if self.target.protocol.name == "raw" and (self.target.is_tls or keys.path):
            protocols.insert(0, registry.find("tls"))  # for its plain text, and not its records
        choice = Choice(protocols, self._by_port, shows_secrets=self.shows_secrets)
        decoding = Decoding(choice, keys)
        try:
            for packets, _ in decoding.packets(self._source.batches()):
                # Datagrams are decoded together, which is quicker. A stream's state must keep step.
                has_streams = any(packet.stream for packet in packets)
                for run in ([each] for each in packets) if has_streams else [packets]:
                    yield from _by_packet(decoding.decode(run))
                    if run and run[-1].ends_stream:
                        yield run[-1], ()
        except DamagedCaptureError as error:
            self.damage = error
        self._omissions = decoding.omissions()
        self.remarks = self._source.remarks() + decoding.remarks()


def _by_packet(messages: list[Message]) -> Contents:
    """A datagram may hold several messages, while each message of a stream has its own packet."""
    groups: list[tuple[Packet, list[Message]]] = []
    for message in messages:
        if groups and groups[-1][0] is message.packet:
            groups[-1][1].append(message)
        else:
            groups.append((message.packet, [message]))
    return groups
