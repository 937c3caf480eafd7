"""A capture as a list of things to send, and when."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from netkit import registry
from netkit.capture.source import CaptureSource
from netkit.core.node import NEVER
from netkit.engine.decoding import Decoding
from netkit.engine.dispatch import Choice
from netkit.engine.target import Target
from netkit.errors import DamagedCaptureError, UsageError
from netkit.message import Endpoint, Message, Packet, Stream
from netkit.tools.replay.senders import MAX_SENDERS, Sender, Survey, senders_judge

WITHHELD = "in a connection with another host's credentials; --send-credentials sends it"


@dataclass(frozen=True)
class Pace:
    speed: float = 1.0
    max_gap: float = NEVER
    """Of recorded time, so `speed` applies after it."""
    loops: int = 1


@dataclass(slots=True)
class ReplayItem:
    at: float
    """Seconds from the start of the replay."""
    packet: Packet
    messages: Sequence[Message]
    """What the packet holds. The end of a stream holds none."""


class ReplayPlan:
    def __init__(
        self,
        recording: CaptureSource,
        target: Target,
        senders: Sequence[Sender],
        pace: Pace,
        where: Callable[[Message], bool] | None = None,
        *,
        withheld: Collection[tuple[Endpoint, Endpoint]] = (),
        shows_secrets: bool = False,
    ) -> None:
        """`withheld` has the ends of connections that are left out for their credentials."""
        self._withheld, self._shows_secrets = withheld, shows_secrets
        self._recording, self._target, self._from = recording, target, senders
        self._pace, self._where = pace, where
        self.damage: DamagedCaptureError | None = None
        self.remarks: list[str] = []
        self.skipped: Counter[str] = Counter()

        ours = (
            m
            for packet, found in self._contents()
            if found and not self._foreign(packet, found)
            for m in found
        )
        self._survey = Survey(target.protocol, ours, where)
        if self._survey.is_empty:
            raise self.damage or UsageError(
                f"{recording.name} has no {target.scheme} messages over {target.transport.upper()};"
                " to replay any bytes, use udp://HOST:PORT or tcp://HOST:PORT"
            )
        self.length = 0
        self.senders: dict[Endpoint, None] = {}
        """Of datagrams. Each TCP stream gets its connection when its turn comes."""
        self.sender_count = self._count_senders()
        if not self.length:
            hint = "--where matches none of it" if where else "pick senders with --from"
            hint = f"what is chosen is {WITHHELD}" if withheld else hint
            raise UsageError(f"nothing to replay; {hint}. The capture has {self._survey.listing()}")

    def _count_senders(self) -> int:
        streams = 0
        for packet, _ in self._selected(Counter()):
            streams += packet.ends_stream
            self.length += 0 if packet.ends_stream else self._pace.loops
            if packet.stream is None:
                self.senders[packet.src] = None
            if len(self.senders) > MAX_SENDERS:
                raise UsageError(
                    f"that is over the limit of {MAX_SENDERS} senders; pick some with --from"
                )
        return len(self.senders) + streams

    def cues(self) -> Iterator[ReplayItem]:
        elapsed = 0.0
        for _ in range(self._pace.loops):
            latest = None
            for packet, messages in self._selected(self.skipped):
                time = packet.time
                if time is not None and (latest is None or time > latest):
                    elapsed += 0 if latest is None else min(time - latest, self._pace.max_gap)
                    latest = time
                yield ReplayItem(elapsed / self._pace.speed, packet, messages)

    def _selected(self, skipped: Counter[str]) -> Iterator[tuple[Packet, Sequence[Message]]]:
        judge = senders_judge(self._from) if self._from else self._survey.clients_judge()
        begun: set[Stream | None] = set()
        broken: set[Stream | None] = set()
        for packet, messages in self._contents():
            if packet.ends_stream:
                if packet.stream in begun:
                    yield packet, ()
                begun.discard(packet.stream)
                broken.discard(packet.stream)
                continue
            reason = self._foreign(packet, messages) or judge(messages[0])
            if reason is None and packet.stream and (packet.src, packet.dst) in self._withheld:
                reason = WITHHELD
            elif reason is None and (packet.missing or messages[0].type == "truncated"):
                reason = "not wholly captured"
                if packet.stream is not None:
                    broken.add(packet.stream)
            elif reason is None and packet.stream in broken:
                reason = "after a gap in its stream"
            elif reason is None and self._where is not None and not any(map(self._where, messages)):
                reason = "not matched by --where"
            if reason is None:
                begun.add(packet.stream)
                yield packet, messages
            else:
                skipped[reason] += 1

    def _foreign(self, packet: Packet, messages: Sequence[Message]) -> str | None:
        if packet.transport != self._target.transport:
            return f"not {self._target.transport.upper()}"
        # One decoder reads the whole of a packet, so its first message speaks for the rest.
        name = self._target.protocol.name
        return f"not {name}" if name != "raw" and messages[0].protocol == "raw" else None

    def _contents(self) -> Iterator[tuple[Packet, Sequence[Message]]]:
        """Each datagram or framed run of bytes with its messages, and the end of each stream."""
        decoding = Decoding(
            Choice([self._target.protocol, registry.find("raw")], shows_secrets=self._shows_secrets)
        )
        try:
            for packets, _ in decoding.packets(self._recording.batches()):
                for packet in packets:
                    found = decoding.decode((packet,))
                    for messages in (found,) if len(found) == 1 else _by_packet(found):
                        yield messages[0].packet, messages
                    if packet.ends_stream:
                        yield packet, ()
        except DamagedCaptureError as error:
            self.damage = error
        self.remarks = self._recording.remarks() + decoding.remarks()


def _by_packet(messages: list[Message]) -> Iterator[list[Message]]:
    return (list(group) for _, group in groupby(messages, lambda message: id(message.packet)))
