"""One direction of a KCP or ENet connection: from its segments to its messages."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import count
from typing import NamedTuple, Self

from netkit.carriers.arq.messages import PayloadMessage, Transmission
from netkit.carriers.messages import CarrierMessage, Connection, StreamEnd
from netkit.core.facts import Reply, Request
from netkit.message import CaptureProblem, Endpoint, Fields, Message, Packet, Stream, counted
from netkit.wire.arq.window import RESEND_TIME, Novelty, ReceiveWindow
from netkit.wire.parsing import MAX_MESSAGE, oversized

_SEGMENT_OVERHEAD, _CHANNEL_SIZE = 1024, 1024
_MAY_LACK_START = CaptureProblem(
    "the capture lacks the segment before it, so it may be only the end of a message"
)
_serials = count(1)


class Fragment(NamedTuple):
    """A whole message, or a part of one."""

    packet: Packet
    """Its own bytes, as a packet of the datagram that held them."""
    header: Fields
    message: Hashable
    """What the fragments of one message share. For a reliable one, the number of the last."""
    remaining: int = 0
    """How many fragments follow it."""
    parts: int | None = 1
    """How many fragments its message has. In KCP, only the segment before it tells."""
    total: int | None = None
    """The length of its message, if it says."""


@dataclass
class Usage:
    """The memory that the flows between two endpoints take, roughly, in bytes."""

    fragments: int = 0
    state: int = 0


@dataclass
class _Unfinished:
    parts: int
    heard_at: float
    may_lack_start: bool
    has_gap: bool = False
    """Whether one of its fragments is no longer waited for."""
    fragments: dict[int, Fragment] = field(default_factory=dict)


class SequencedChannel:
    """One series of numbered segments."""

    def __init__(self, window: ReceiveWindow[Fragment], header: Fields, *, is_start: bool) -> None:
        self.window, self.header = window, header
        self.has_begun = is_start
        """Whether a segment that it lacks is a loss, and not from before the capture."""
        self.follows_gap = not is_start
        self.last_of_message: int | None = None
        """The number of the last fragment of the message that it is in the middle of."""
        self.unfinished: dict[Hashable, _Unfinished] = {}


class ArqFlow:
    protocol: str
    reverse: Self

    def __init__(self, src: Endpoint, dst: Endpoint, connection: Connection, usage: Usage) -> None:
        self.connection, self._usage = connection, usage
        self.stream = Stream(from_client=None, transport="udp")
        self.channels: dict[int, SequencedChannel] = {}
        self.reports_gaps = True
        self.serial = next(_serials)
        self.latest = Packet(None, None, src, dst, b"")
        """Its latest datagram."""

    def see_start(self) -> None:
        self.stream.from_client = self.latest.src == self.connection.client

    def open_channel(
        self, number: int, first: int, header: Fields, *, is_start: bool, is_settled: bool = True
    ) -> SequencedChannel:
        window = ReceiveWindow[Fragment](first, is_start=is_start, is_settled=is_settled)
        channel = self.channels[number] = SequencedChannel(window, header, is_start=is_start)
        self._usage.state += _CHANNEL_SIZE
        return channel

    def packet_of(self, payload: bytes) -> Packet:
        last = self.latest
        return Packet(
            last.frame, last.time, last.src, last.dst, payload, last.frames, 0, self.stream
        )

    def add(
        self, channel: SequencedChannel, number: int, fragment: Fragment, now: float
    ) -> Iterator[Message]:
        """Take a reliable fragment, which may be one that it has had."""
        novelty = channel.window.add(number, fragment, now)
        if novelty is not Novelty.REPEATED:
            self._usage.fragments += _size_of(fragment)
        if novelty is Novelty.LATE:
            yield from self._join(channel, fragment, now, follows_gap=True)
        yield from self.release(channel, now)

    def add_unreliable(
        self, channel: SequencedChannel, before: int, fragment: Fragment, now: float
    ) -> Iterator[Message]:
        """Take a fragment that was sent just `before` a reliable one."""
        self._usage.fragments += _size_of(fragment)
        if before <= channel.window.next:
            return self._join(channel, fragment, now)
        channel.window.add_before(before, fragment, now)
        return self.release(channel, now)

    def release(self, channel: SequencedChannel, now: float) -> Iterator[Message]:
        return self._in_order(channel, channel.window.release(now), now)

    def expire(self, now: float) -> Iterator[Message]:
        """Give up on what has been waited for too long."""
        for channel in self.channels.values():
            yield from self.release(channel, now)
            for key, unfinished in list(channel.unfinished.items()):
                if now - unfinished.heard_at > RESEND_TIME and key != channel.last_of_message:
                    yield self._message(channel.unfinished.pop(key))

    def close(self) -> Iterator[Message]:
        """Give up on everything. What rides on it learns of the end."""
        channels, self.channels = self.channels, {}
        self._usage.state -= _CHANNEL_SIZE * len(channels)
        for channel in channels.values():
            yield from self._in_order(channel, channel.window.drain(), 0)
            yield from map(self._message, channel.unfinished.values())
        if self.latest.src and not self.stream.is_cut:
            self.stream.is_cut = True
            end = replace(self.packet_of(b""), frames=(), ends_stream=True)
            yield StreamEnd(end, self.connection, self.protocol)

    def notice(self, type: str, content: Fields, *problems: str) -> CarrierMessage:
        """A message of the carrier's own, such as a handshake's."""
        packet = self.packet_of(self.latest.payload)
        message = CarrierMessage(packet, self.connection, type, content, None, problems)
        message.protocol = self.protocol
        return message

    def sent(self, type: str, channel: int, number: int, payload: bytes = b"") -> Transmission:
        request = Request(self._key(channel, number), series=(self.serial, channel))
        return Transmission(self.packet_of(payload), self.connection, self.protocol, type, request)

    def acknowledged(self, channel: int, number: int, *, is_implied: bool = False) -> Transmission:
        """This flow's acknowledgement of what the other direction `sent`."""
        reply = Reply(self.reverse._key(channel, number), is_implied)
        return Transmission(self.packet_of(b""), self.connection, self.protocol, "ack", reply)

    def _key(self, channel: int, number: int) -> int:
        return ((self.serial << 8 | channel) << 40) + number

    def _in_order(
        self, channel: SequencedChannel, released: Iterable[Fragment | range], now: float
    ) -> Iterator[Message]:
        for item in released:
            if isinstance(item, range):
                yield from self._lose(channel, item)
            elif isinstance(item.message, int):
                follows_gap, channel.follows_gap = channel.follows_gap, False
                yield from self._join(channel, item, now, follows_gap=follows_gap)
                if follows_gap and channel.has_begun and item.remaining + 1 < (item.parts or 0):
                    yield from self._give_up(channel, item.message, is_over=not item.remaining)
                channel.has_begun = True
                channel.last_of_message = item.message if item.remaining else None
            else:
                yield from self._join(channel, item, now)

    def _lose(self, channel: SequencedChannel, lost: range) -> Iterator[Message]:
        last = channel.last_of_message
        if last is not None and last >= lost.start:
            yield from self._give_up(channel, last, is_over=last < lost.stop)
            lost = range(last + 1, lost.stop)
        channel.follows_gap = bool(lost)
        if lost and channel.has_begun and self.reports_gaps:
            problem = CaptureProblem(f"the capture lacks {counted(len(lost), 'segment')}")
            # Only the acks may tell of it, in a capture of one direction.
            seen = max(self.latest, self.reverse.latest, key=lambda each: each.time or 0)
            packet = replace(self.packet_of(b""), frame=seen.frame, time=seen.time, frames=())
            yield self.payload_message("gap", packet, channel.header, problem)

    def _give_up(self, channel: SequencedChannel, last: int, *, is_over: bool) -> Iterator[Message]:
        """Mark the message that ends at `last` as incomplete. It is shown once it `is_over`."""
        if unfinished := channel.unfinished.get(last):
            unfinished.has_gap = True
            if is_over:
                yield self._message(channel.unfinished.pop(last))

    def _join(
        self,
        channel: SequencedChannel,
        fragment: Fragment,
        now: float,
        *,
        follows_gap: bool = False,
    ) -> Iterator[Message]:
        key, parts = fragment.message, fragment.parts or fragment.remaining + 1
        unfinished = channel.unfinished.pop(key, None) or _Unfinished(
            parts,
            now,
            may_lack_start=follows_gap and fragment.parts is None,
        )
        unfinished.parts, unfinished.heard_at = max(unfinished.parts, parts), now
        if unfinished.fragments.setdefault(fragment.remaining, fragment) is not fragment:
            self._usage.fragments -= _size_of(fragment)
        is_hopeless = unfinished.has_gap and not fragment.remaining
        if is_hopeless or len(unfinished.fragments) == unfinished.parts:
            yield self._message(unfinished)
        else:
            channel.unfinished[key] = unfinished

    def _message(self, unfinished: _Unfinished) -> Message:
        """The message that these fragments make, whole or not. They are then forgotten."""
        fragments = unfinished.fragments
        self._usage.fragments -= sum(map(_size_of, fragments.values()))
        packet, header, _, _, _, total = next(reversed(fragments.values()))
        if len(fragments) > 1:
            packets = [fragments[each].packet for each in sorted(fragments, reverse=True)]
            packet = replace(
                max(packets, key=lambda each: each.frame or each.time or 0),
                payload=b"".join(each.payload for each in packets),
                frames=[frame for each in packets for frame in each.frames],
            )
        if total is not None and total > MAX_MESSAGE:
            return self.payload_message("truncated", packet, header, oversized("the message"))
        if lacking := unfinished.parts - len(fragments):
            problem = f"the capture lacks {lacking:,} of its {unfinished.parts:,} fragments"
            return self.payload_message("truncated", packet, header, CaptureProblem(problem))
        if total not in (None, len(packet.payload)):
            problem = f"its fragments hold {len(packet.payload):,} bytes, and not {total:,}"
            return self.payload_message("malformed", packet, header, problem)
        if not unfinished.may_lack_start:
            return self.payload_message("data", packet, header)
        message = self.payload_message("data", packet, header | {"guess": "its start"})
        message.doubt = _MAY_LACK_START
        return message

    def payload_message(self, type: str, packet: Packet, header: Fields, *problems: str) -> Message:
        message = PayloadMessage(packet, self.connection, type, {}, None, problems)
        message.protocol, message.header = self.protocol, header
        return message


def _size_of(fragment: Fragment) -> int:
    packet = fragment.packet
    return _SEGMENT_OVERHEAD + len(packet.payload) + sum(len(each.data) for each in packet.frames)
