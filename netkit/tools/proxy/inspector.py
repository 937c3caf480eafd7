"""Where each payload is recorded, decoded, counted and given its fate."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from netkit.capture.synthesis import Recorder
from netkit.capture.writer import CaptureWriter
from netkit.core.node import Event
from netkit.engine.decoding import Decoding
from netkit.message import NOWHERE, Endpoint, Message, Packet, Stream, Undecoded
from netkit.tools.proxy.impairment import (
    DIRECTIONS,
    DROPPED,
    UNTOUCHED,
    Direction,
    Effect,
    Impairment,
)
from netkit.tools.proxy.packets import RelayedPacket

Ends = tuple[Endpoint, Endpoint]


@dataclass
class FlowCounts:
    """One direction's datagrams, or runs of TCP bytes."""

    received: int = 0
    bytes: int = 0
    dropped: int = 0
    duplicated: int = 0
    reordered: int = 0
    corrupted: int = 0
    delayed: int = 0
    unsent: int = 0
    """Lost by no one's wish: the system refused them, or there was no room."""

    def add(self, fate: Effect) -> None:
        self.dropped += fate.dropped
        self.duplicated += fate.duplicated
        self.reordered += fate.reordered
        self.corrupted += fate.flipped_bit is not None
        self.delayed += fate.delay > 0


@dataclass(eq=False, slots=True)
class Flow:
    """One direction of one client's traffic."""

    src: Endpoint
    dst: Endpoint
    recorded_ends: Ends
    stream: Stream | None
    dice: Random | None
    tally: FlowCounts


class Inspector:
    def __init__(
        self,
        impairment: Impairment,
        decoding: Decoding,
        where: Callable[[Message], bool] | None,
        *,
        is_quiet: bool,
    ) -> None:
        self.tallies = {direction: FlowCounts() for direction in DIRECTIONS}
        self.client_count = 0
        self._impairment, self._decoding, self._where = impairment, decoding, where
        self._is_quiet = is_quiet
        self._recorder: Recorder | None = None
        self._news: list[RelayedPacket | Event] = []
        self._warned: set[str] = set()
        if where is not None:  # so that a comparison with the wrong clock is refused at the start
            where(Undecoded(Packet(None, time.time(), NOWHERE, NOWHERE, b""), "raw", "skipped"))

    def record_to(self, writer: CaptureWriter) -> None:
        self._recorder = Recorder(writer, impaired=bool(self._impairment))

    def admit(
        self, client: Endpoint, upstream: Endpoint, server: Endpoint, *, is_tcp: bool
    ) -> tuple[Flow, Flow]:
        """A new client's lanes: to the server, and back."""
        self.client_count += 1
        if not self._is_quiet:
            text = f"client {client}, which the server sees as {upstream}"
            self._news.append(Event("client", text, {"client": client, "upstream": upstream}))
        # To `check`, a server that listed a player at the right host but another port is wrong.
        alias = upstream if not is_tcp and client.host == upstream.host else client

        def lane(direction: Direction, ends: Ends, recorded_ends: Ends) -> Flow:
            stream = Stream(from_client=direction == "to-server") if is_tcp else None
            dice = self._impairment.dice(self.client_count, direction)
            return Flow(*ends, recorded_ends, stream, dice, self.tallies[direction])

        return (
            lane("to-server", (client, server), (alias, server)),
            lane("to-client", (server, client), (server, alias)),
        )

    def inspect(self, lane: Flow, payload: bytes, *, can_wait: bool = True) -> Effect:
        """Without `can_wait`, a payload that would have to is lost."""
        packet = Packet(None, time.time(), lane.src, lane.dst, payload, stream=lane.stream)
        passage = self._note(lane, packet)
        lane.tally.received += 1
        lane.tally.bytes += len(payload)
        fate = UNTOUCHED
        if lane.dice and (self._where is None or any(map(self._where, passage.decode()))):
            fate = self._impairment.draw(lane.dice, len(payload))
        if fate != UNTOUCHED:
            if can_wait or not (fate.delay or fate.reordered):
                lane.tally.add(fate)
            else:
                fate = DROPPED
                self.note_unsent(lane, "too much is being delayed at once, so some is dropped")
            if self._recorder:
                self._recorder.comment(f"netkit proxy: {fate}")
            passage.fate = fate
        return fate

    def end(self, lane: Flow) -> None:
        """A stream's last packet, so that half a message is not lost."""
        last = Packet(None, time.time(), lane.src, lane.dst, b"", stream=lane.stream)
        last.ends_stream = True
        self._note(lane, last)

    def note_unsent(self, lane: Flow, reason: str) -> None:
        lane.tally.unsent += 1
        self.warn(reason)

    def warn(self, text: str) -> None:
        """Once only. The text must not name a client, of which there is no end."""
        if text not in self._warned:
            self._warned.add(text)
            self._news.append(Event("warning", text))

    def save(self) -> None:
        if self._recorder:
            self._recorder.flush()

    def take_news(self) -> list[RelayedPacket | Event]:
        """What has happened since the last call. The capture has it all by now."""
        self.save()
        news, self._news = self._news, []
        return news

    def _note(self, lane: Flow, packet: Packet) -> RelayedPacket:
        if self._decoding.start_time is None:
            self._decoding.start_time = packet.time
        if self._recorder:
            recorded = Packet(None, packet.time, *lane.recorded_ends, packet.payload)
            recorded.stream, recorded.ends_stream = packet.stream, packet.ends_stream
            self._recorder.add(recorded)
            packet.frame = recorded.frame
        passage = RelayedPacket(packet, self._decoding)
        if lane.stream and (self._where or not self._is_quiet):
            passage.decode()  # a stream's decoder must miss nothing
        if not self._is_quiet:
            self._news.append(passage)
        return passage
