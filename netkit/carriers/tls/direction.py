"""One direction of a TLS connection: its records, as they wait for their turn or their key."""

from collections import deque
from dataclasses import dataclass, replace
from typing import NamedTuple

from netkit.message import Frame, Packet
from netkit.wire.tls.handshake import HandshakeSplitter
from netkit.wire.tls.opener import RecordOpener, TrialBudget
from netkit.wire.tls.records import RecordSplitter, Unread

_OVERHEAD = 512  # of a waiting record, and of a frame


class Arrived(NamedTuple):
    turn: int
    """Its place among the records of both directions."""
    record: bytes | Unread
    packet: Packet
    """The packet that completed it, with all of its frames."""


@dataclass
class Hole:
    """All that could not be read since the last record that could."""

    packet: Packet
    missing: int = 0
    """The bytes that the capture lacks."""
    unread: int = 0
    """The bytes that it has."""
    failures: int = 0
    """The records that no key opened."""


class TlsDirection:
    def __init__(self, budget: TrialBudget, *, from_client: bool) -> None:
        self.from_client = from_client
        self.opener = RecordOpener(budget)
        self.handshake = HandshakeSplitter()
        self.waiting: deque[Arrived] = deque()
        self.waiting_size = 0
        self.hole: Hole | None = None
        self.has_changed_cipher = False
        self.is_over = False
        """Whether it has ended, or has been given up."""
        self.latest: Packet | None = None
        self._splitter = RecordSplitter()
        self._frames: list[Frame] = []

    @property
    def held(self) -> int:
        unfinished = 2 * self._splitter.held + _OVERHEAD * len(self._frames)
        return self.waiting_size + unfinished + self.handshake.held

    def add(self, packet: Packet, turn: int) -> None:
        self.latest = packet
        if not packet.payload:
            self._cut(packet, turn)
            return
        self.opener.budget.earn(len(packet.payload))
        for record in self._splitter.feed(packet.payload):
            self._queue(turn, record, packet)
        if self._splitter.held:
            self._frames += packet.frames

    def _cut(self, packet: Packet, turn: int) -> None:
        """Give up the unfinished record, at a gap or at the end."""
        unread = self._splitter.skip(packet.missing)
        if unread.size or packet.missing:
            self._queue(turn, unread, packet)

    def next_turn(self) -> int:
        return self.waiting[0].turn

    def take(self) -> None:
        self.waiting_size -= _size_of(self.waiting.popleft())

    def lose(self, packet: Packet, size: int, *, is_record: bool = False) -> Hole:
        hole = self.hole = self.hole or Hole(packet)
        hole.missing += packet.missing
        hole.unread += size
        hole.failures += is_record
        # Only after a gap may what looks like one record be several.
        self.opener.lose(0 if is_record and not hole.missing else size + packet.missing)
        self.handshake = HandshakeSplitter()
        return hole

    def close(self) -> None:
        self.is_over, self.hole, self.latest = True, None, None
        self.waiting, self.waiting_size = deque(), 0
        self._splitter, self.handshake, self._frames = RecordSplitter(), HandshakeSplitter(), []

    def _queue(self, turn: int, record: bytes | Unread, packet: Packet) -> None:
        if self._frames:
            packet = replace(packet, frames=[*self._frames, *packet.frames])
            self._frames = []
        self.waiting.append(arrived := Arrived(turn, record, packet))
        self.waiting_size += _size_of(arrived)


def _size_of(arrived: Arrived) -> int:
    """The memory that a record takes, with the second copy of its bytes in its frames."""
    size = 0 if isinstance(arrived.record, Unread) else len(arrived.record)
    return 2 * size + _OVERHEAD * (1 + len(arrived.packet.frames))
