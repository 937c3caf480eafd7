"""Where each payload is recorded, decoded, counted and impaired."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from netkit.capture.synthesis import Recorder
from netkit.capture.writer import CaptureWriter
from netkit.core.node import Event
from netkit.engine.decoding import Decoding
from netkit.message import NOWHERE, Endpoint, Fields, Message, Packet, Stream, Undecoded
from netkit.net.clock import clock
from netkit.shape import Shape
from netkit.tools.proxy.impairment import (
    DIRECTIONS,
    DROPPED,
    UNTOUCHED,
    Direction,
    Effect,
    Impairment,
)

MAX_CLIENTS = 200
"""Each client has two sockets, and `select` takes 512 on Windows."""

Ends = tuple[Endpoint, Endpoint]


@dataclass
class FlowCounts:
    """The counts of one direction's datagrams, or of its TCP reads."""

    received: int = 0
    bytes: int = 0
    dropped: int = 0
    duplicated: int = 0
    reordered: int = 0
    corrupted: int = 0
    delayed: int = 0
    unsent: int = 0
    """Those lost by accident: the system refused them, there was no room, or the proxy stopped."""

    def add(self, effect: Effect) -> None:
        self.dropped += effect.dropped
        self.duplicated += effect.duplicated
        self.reordered += effect.reordered
        self.corrupted += effect.flipped_bit is not None
        self.delayed += effect.delay > 0


@dataclass(eq=False, slots=True)
class Flow:
    """One direction of one client's traffic."""

    src: Endpoint
    dst: Endpoint
    recorded_ends: Ends
    stream: Stream | None
    rng: Random | None
    counts: FlowCounts


@dataclass(slots=True)
class RelayedPacket:
    """A datagram is not decoded until that is needed, so a busy relay can leave it undone."""

    packet: Packet
    decoding: Decoding
    effect: Effect = UNTOUCHED
    decoded: list[Message] | None = None

    def decode(self) -> list[Message]:
        if self.decoded is None:
            self.decoded = self.decoding.decode([self.packet])
        return self.decoded

    def messages(self) -> list[Message]:
        if self.effect == UNTOUCHED:
            return self.decode()
        return [_Impaired(message, self.effect) for message in self.decode()]


class _Impaired(Message):
    """A message as it was sent, with what the proxy did to it."""

    def __init__(self, message: Message, effect: Effect) -> None:
        self._message, self._effect = message, effect
        self.packet, self.protocol, self.type = message.packet, message.protocol, message.type
        self.problems, self.framing = message.problems, message.framing
        self.needs_tree = message.needs_tree

    def fields(self) -> Fields:
        return self._message.fields()

    def shape(self) -> Shape:
        return self._message.shape()

    def tree(self) -> Fields:
        return self._message.tree()

    def summary(self) -> str:
        return f"{self._message.summary()} [{self._effect}]"

    def record(self) -> Fields:
        return self._message.record() | {"impairment": self._effect.record()}


@dataclass
class Inspector:
    impairment: Impairment
    decoding: Decoding
    where: Callable[[Message], bool] | None
    is_quiet: bool

    def __post_init__(self) -> None:
        self.counts = {direction: FlowCounts() for direction in DIRECTIONS}
        self.client_count = 0
        self._recorder: Recorder | None = None
        self._pending: list[RelayedPacket | Event] = []
        self._warned: set[str] = set()
        if self.where:  # so that a comparison with the wrong clock is refused at the start
            packet = Packet(None, clock(), NOWHERE, NOWHERE, b"")
            self.where(Undecoded(packet, "raw", "skipped"))

    def record_to(self, writer: CaptureWriter) -> None:
        self._recorder = Recorder(writer, impaired=bool(self.impairment))

    def add_client(
        self, client: Endpoint, upstream: Endpoint, server: Endpoint, *, is_tcp: bool
    ) -> tuple[Flow, Flow]:
        """Return a new client's flows: to the server, and back."""
        self.client_count += 1
        if not self.is_quiet:
            text = f"client {client}, which the server sees as {upstream}"
            self._pending.append(Event("client", text, {"client": client, "upstream": upstream}))
        # To `check`, a server that listed a player at the right host but another port is wrong.
        alias = upstream if not is_tcp and client.host == upstream.host else client

        def new_flow(direction: Direction, ends: Ends, recorded_ends: Ends) -> Flow:
            stream = Stream(from_client=direction == "to-server") if is_tcp else None
            rng = self.impairment.rng_for(self.client_count, direction)
            return Flow(*ends, recorded_ends, stream, rng, self.counts[direction])

        return (
            new_flow("to-server", (client, server), (alias, server)),
            new_flow("to-client", (server, client), (server, alias)),
        )

    def inspect(self, flow: Flow, payload: bytes, *, can_wait: bool = True) -> Effect:
        """Return what to do to a payload. Without `can_wait`, one to be delayed is dropped."""
        relayed = self._note(flow, payload)
        flow.counts.received += 1
        flow.counts.bytes += len(payload)
        effect = UNTOUCHED
        if flow.rng and (self.where is None or any(map(self.where, relayed.decode()))):
            effect = self.impairment.draw(flow.rng, len(payload))
        if effect != UNTOUCHED:
            if can_wait or not (effect.delay or effect.reordered):
                flow.counts.add(effect)
            else:
                effect = DROPPED
                self.note_unsent(flow, "too much is being delayed at once, so some is dropped")
            if self._recorder:
                self._recorder.comment(f"netkit proxy: {effect}")
            relayed.effect = effect
        return effect

    def end(self, flow: Flow) -> None:
        """End a stream, so that its decoder reports half a message."""
        self._note(flow, b"", ends_stream=True)

    def note_unsent(self, flow: Flow, reason: str) -> None:
        flow.counts.unsent += 1
        self.warn(reason)

    def warn(self, text: str) -> None:
        """Warn once. The text must not name a client, or the warnings would have no bound."""
        if text not in self._warned:
            self._warned.add(text)
            self._pending.append(Event("warning", text))

    def save(self) -> None:
        if self._recorder:
            self._recorder.flush()

    def take_pending(self) -> list[RelayedPacket | Event]:
        """Return the packets and events since the last call, which are all recorded by now."""
        self.save()
        pending, self._pending = self._pending, []
        return pending

    def _note(self, flow: Flow, payload: bytes, *, ends_stream: bool = False) -> RelayedPacket:
        now = clock()
        packet = Packet(None, now, flow.src, flow.dst, payload, stream=flow.stream)
        packet.ends_stream = ends_stream
        if self.decoding.start_time is None:
            self.decoding.start_time = now
        if self._recorder:
            recorded = Packet(None, now, *flow.recorded_ends, payload)
            recorded.stream, recorded.ends_stream = flow.stream, ends_stream
            self._recorder.add(recorded)
            packet.frame = recorded.frame
        relayed = RelayedPacket(packet, self.decoding)
        if flow.stream and (self.where or not self.is_quiet):
            relayed.decode()  # a stream's decoder must miss nothing
        if not self.is_quiet:
            self._pending.append(relayed)
        return relayed
