"""TCP reassembly: segments in any order go in, and each direction's bytes come out in order.

A hole is waited for until the other side acknowledges bytes beyond it, the buffer is full, or the
capture ends. It then comes out as a packet with no payload and a count of `missing` bytes.
Bytes that the other side acknowledged, and that never come, are such a hole too.
Every stream that carried anything ends with a packet marked `ends_stream`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from heapq import heappop, heappush
from struct import Struct

from netkit.capture.names import TCP_KEEP_ALIVE
from netkit.capture.omissions import Omissions
from netkit.capture.preambles import PreambleRemover, PreambleState
from netkit.core.cache import LruCache
from netkit.message import Endpoint, Frame, Packet, Stream

MAX_STREAMS = 8192
MAX_HELD_PER_STREAM = 8 * 2**20
MAX_HELD = 32 * 2**20
LIFETIME = 3 * 3600.0
"""An idle stream is kept for longer than the usual two hours between keep-alives."""

FIN, SYN, RST, PSH, ACK = 0x01, 0x02, 0x04, 0x08, 0x10

_CONTROL = SYN | FIN | RST
_HEADER = Struct("!4xIIBB6x")
_ACK_LEAD = 1.0
"""How long before its data an acknowledgement may be captured."""
_SEGMENT_OVERHEAD = 512  # so that tiny segments count against the limits too


@dataclass(slots=True)
class _Segment:
    src: Endpoint
    dst: Endpoint
    seq: int
    ack: int
    flags: int
    data: bytes
    missing: int
    frames: Sequence[Frame]
    time: float | None


@dataclass(slots=True, eq=False)
class _Direction:
    src: Endpoint
    dst: Endpoint
    first_seq: int
    stream: Stream
    reverse: "_Direction | None" = None
    position: int = 0
    waiting: list[tuple[int, int, _Segment]] = field(default_factory=list)
    """A heap by position, then by frame number: of two copies, the earlier wins."""
    held: int = 0
    preamble: PreambleState = field(default_factory=PreambleState)
    ended: bool = False
    is_reset: bool = False
    is_closed: bool = False
    """Whether either side has sent a FIN or a reset."""
    frame: int = 0
    time: float | None = None
    whole_at: float | None = None
    """When a segment last showed that nothing had been sent beyond `position`."""

    def locate(self, seq: int) -> int:
        """The stream position nearest to the current one that has this 32-bit number."""
        return self.position + (seq - self.first_seq - self.position + 2**31) % 2**32 - 2**31

    def is_behind(self, reply: _Segment) -> bool:
        """Whether the other side acknowledges unseen bytes. One more may be for a FIN."""
        return bool(reply.flags & ACK) and self.locate(reply.ack) > self.position + 1

    def packet(self, payload: bytes, frames: Sequence[Frame] = (), missing: int = 0) -> Packet:
        return Packet(
            self.frame, self.time, self.src, self.dst, payload, frames, missing, self.stream
        )


class TcpReassembler:
    def __init__(self, omissions: Omissions, out: list[Packet]) -> None:
        """Packets are appended to `out` as they are released."""
        self._omissions, self._out = omissions, out
        self._directions: LruCache[tuple[str, str], _Direction] = LruCache(MAX_STREAMS, LIFETIME)
        self._preambles = PreambleRemover(omissions, out)
        self._held = 0
        self._acks_ahead: dict[_Direction, _Segment] = {}
        """Acknowledgements of bytes that have not been seen, oldest first."""

    def add(
        self,
        endpoints: tuple[Endpoint, Endpoint],
        data: bytes,
        start: int,
        end: int,
        frames: Sequence[Frame],
        time: float | None,
    ) -> None:
        """Take the segment at `data[start:end]`."""
        seq, ack, header_words, flags = _HEADER.unpack_from(data, start)
        start += (header_words >> 4) * 4
        if header_words < 0x50 or end < start:
            reason = "left out, with an impossible TCP header"
            self._omissions.add("frame", reason, frames[-1].number)
            return
        payload, now = data[start:end], time or 0.0
        if self._acks_ahead:
            self._skip_overdue(now)
        direction = self._directions.get(endpoints, now)
        # Nearly every segment is the next of its stream, and acknowledges only what was seen.
        if (
            direction is not None
            and seq == (direction.first_seq + direction.position) % 2**32
            and end <= len(data)
            and not (self._held or flags & _CONTROL or direction.ended)
            and direction.preamble.is_decided
            and (
                (back := direction.reverse) is None
                or (back.first_seq + back.position + 1 - ack) % 2**32 < 2**31
            )
        ):
            direction.whole_at = time
            if payload:
                self._directions.put(endpoints, direction, now)
                direction.frame, direction.time = frames[-1].number, time
                direction.position += end - start
                self._out.append(direction.packet(payload, frames))
        else:
            missing = end - start - len(payload)
            self._add(_Segment(*endpoints, seq, ack, flags, payload, missing, frames, time), now)

    def _skip_overdue(self, now: float) -> None:
        while self._acks_ahead:
            oldest, ack = next(iter(self._acks_ahead.items()))
            if now - (ack.time or 0.0) <= _ACK_LEAD:
                break
            self._skip_acknowledged(oldest)

    def _add(self, segment: _Segment, now: float) -> None:
        reverse = self._directions.get((segment.dst, segment.src), now)
        if reverse and reverse.is_behind(segment):
            self._acks_ahead.setdefault(reverse, replace(segment, data=b""))
        for idle in self._directions.remove_expired(now):
            self._close(idle)
        while (
            reverse
            and segment.flags & ACK
            and reverse.waiting
            and reverse.locate(segment.ack) > reverse.waiting[0][0]
        ):
            self._skip_hole(reverse)
        if segment.flags & RST:
            if sender := self._directions.get((segment.src, segment.dst), now):
                sender.is_reset = True
            self._mark_closed(segment)
            return
        if not (segment.data or segment.missing or segment.flags & (SYN | FIN)):
            return

        seq = (segment.seq + 1) % 2**32 if segment.flags & SYN else segment.seq
        direction = self._direction(segment, seq, now)
        if direction.ended:
            return
        position, number = direction.locate(seq), segment.frames[-1].number
        if position < -1:  # -1 is a keep-alive
            self._omissions.add("TCP segment", "left out, from before the stream's start", number)
        heappush(direction.waiting, (position, number, segment))
        self._account(direction, len(segment.data) + _SEGMENT_OVERHEAD)
        self._release(direction)

        while direction.held > MAX_HELD_PER_STREAM:
            self._skip_hole(direction)
        while self._held > MAX_HELD:
            self._evict(self._directions.remove_oldest(), f"{MAX_HELD >> 20} MiB behind holes")

    def finish(self) -> None:
        while self._directions:
            self._close(self._directions.remove_oldest())

    def _direction(self, segment: _Segment, seq: int, now: float) -> _Direction:
        key, is_syn = (segment.src, segment.dst), segment.flags & SYN
        direction = self._directions.get(key, now)
        from_client = not segment.flags & ACK if is_syn else None
        if direction is not None and is_syn:
            if direction.first_seq == seq:
                direction.stream.from_client = from_client
            else:  # a new connection between the same ports
                self._close(direction)
                direction = None
        if direction is None:
            if _is_keep_alive(segment):
                self._omissions.pass_over(TCP_KEEP_ALIVE)
                seq += 1
            direction = _Direction(segment.src, segment.dst, seq, Stream(from_client))
            if reverse := self._directions.get((segment.dst, segment.src), now):
                direction.reverse, reverse.reverse = reverse, direction
        if evicted := self._directions.put(key, direction, now):
            self._evict(evicted, f"{MAX_STREAMS:,} streams")
        return direction

    def _mark_closed(self, segment: _Segment) -> None:
        """A connection that either side has closed is evicted before any open one."""
        for key in ((segment.src, segment.dst), (segment.dst, segment.src)):
            if direction := self._directions.get(key, segment.time or 0.0):
                direction.is_closed = True
                self._directions.mark_closed(key)

    def _deliver(self, direction: _Direction, packet: Packet) -> None:
        if direction.preamble.is_decided:
            self._out.append(packet)
        else:
            reverse = self._directions.get((direction.dst, direction.src), direction.time or 0.0)
            # A socket can connect to itself, and is then its own reverse.
            other = reverse.preamble if reverse and reverse is not direction else PreambleState()
            self._preambles.add(packet, direction.preamble, other)

    def _release(self, direction: _Direction) -> None:
        """Deliver what no longer waits on a hole."""
        waiting = direction.waiting
        while waiting and waiting[0][0] <= direction.position:
            position, number, segment = heappop(waiting)
            self._account(direction, -len(segment.data) - _SEGMENT_OVERHEAD)
            if direction.ended:
                continue
            # Bytes are complete as of the latest frame they needed.
            if (segment.time or 0.0, number) > (direction.time or 0.0, direction.frame):
                direction.frame, direction.time = number, segment.time
            end = position + len(segment.data) + segment.missing
            if position == direction.position:  # a resent segment says nothing of later ones
                direction.whole_at = segment.time
            if fresh := segment.data[direction.position - position :]:
                packet, reverse = direction.packet(fresh, segment.frames), direction.reverse
                packet.acks_unseen = reverse is not None and reverse.is_behind(segment)
                self._deliver(direction, packet)
                direction.position += len(fresh)
            if end > direction.position:
                self._gap(direction, end, "cut short by the snap length")
            if segment.flags & FIN and end == direction.position:
                self._end(direction)
                self._mark_closed(segment)

    def _skip_hole(self, direction: _Direction) -> None:
        position, number, segment = direction.waiting[0]
        if not direction.ended:
            direction.frame, direction.time = number, segment.time
            self._gap(direction, position, "missing from the capture")
        direction.position = position
        self._release(direction)

    def _skip_acknowledged(self, direction: _Direction) -> None:
        if (ack := self._acks_ahead.pop(direction, None)) is None:
            return
        end = direction.locate(ack.ack)
        while direction.waiting and direction.waiting[0][0] <= end:
            self._skip_hole(direction)
        if not direction.ended and end > direction.position + 1:
            direction.frame, direction.time = ack.frames[-1].number, ack.time
            self._gap(direction, end, "missing from the capture")

    def _gap(self, direction: _Direction, end: int, reason: str) -> None:
        gap = direction.packet(b"", missing=end - direction.position)
        gap.missing_since = direction.whole_at
        self._deliver(direction, gap)
        self._omissions.add("TCP segment", reason, direction.frame)
        direction.position = end

    def _evict(self, direction: _Direction, limit: str) -> None:
        if direction.waiting or (direction.position and not direction.is_closed):
            reason = f"dropped while open, to stay within the limit of {limit}"
            self._omissions.add("TCP stream", reason, direction.frame)
        self._close(direction)

    def _close(self, direction: _Direction) -> None:
        while direction.waiting:
            self._skip_hole(direction)
        self._skip_acknowledged(direction)
        if reverse := direction.reverse:  # so that neither waits for the garbage collector
            direction.reverse = reverse.reverse = None
        direction.stream.is_cut = not (direction.ended or direction.is_reset)
        self._end(direction)

    def _end(self, direction: _Direction) -> None:
        if direction.position and not direction.ended:
            last = direction.packet(b"")
            last.ends_stream = True
            self._deliver(direction, last)
        direction.ended = True

    def _account(self, direction: _Direction, size: int) -> None:
        direction.held += size
        self._held += size


def _is_keep_alive(first: _Segment) -> bool:
    """A keep-alive repeats the stream's last byte, or sends a zero. A real write is pushed.

    A packet generator pushes nothing, but it leaves the acknowledgement number at 0 too.
    """
    is_lone_byte = len(first.data) == 1 and not first.missing
    is_from_a_stack = first.ack != 0 or first.data == b"\0"
    return is_lone_byte and is_from_a_stack and not first.flags & (SYN | FIN | PSH)
