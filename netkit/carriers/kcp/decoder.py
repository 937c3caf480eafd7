"""Recognising KCP on any port, and following its conversations."""

from collections.abc import Iterator, Sequence

from netkit.carriers.arq.decoder import ArqDecoder
from netkit.carriers.arq.flow import ArqFlow, Fragment, SequencedChannel
from netkit.message import Message, Packet
from netkit.wire import kcp
from netkit.wire.arq.window import unwrapped
from netkit.wire.kcp import KcpSegment

_DATA, _PROBES = 0, 1
_MAX_WINDOW = 2**16
_LONGEST_DELAY = 2.0
_JITTER = 0.25
_MAX_IMPLIED = 256


class _KcpFlow(ArqFlow):
    protocol = "kcp"
    first_digest: int | None = None
    """The hash of segment 0."""
    clock: tuple[int, float] | None = None
    """A `ts` of its sender's, and when that was seen."""
    answered_at: float | None = None
    """When its sender first showed that it had a segment from its peer."""
    una: int | None = None

    def number(self, sn: int) -> int:
        channel = self.channels.get(_DATA)
        return unwrapped(sn, channel.window.next, kcp.SEQUENCE_BITS) if channel else sn

    def channel(self, conv: int, first: int, *, is_settled: bool) -> SequencedChannel:
        if _DATA not in self.channels:
            is_start = first == 0
            header = {"conv": conv}
            self.open_channel(
                _DATA, first, header, is_start=is_start, is_settled=is_settled or is_start
            )
        return self.channels[_DATA]

    def is_probe(self, segment: KcpSegment) -> bool:
        if segment.cmd != kcp.PUSH or segment.sn != kcp.PROBE_SN or segment.data:
            return False
        return _DATA not in self.channels or self.number(segment.sn) < 0

    def is_restarted_by(self, segment: KcpSegment, now: float) -> bool:
        """Whether the segment is of a new conversation. KCP has no handshake that would say."""
        if self.reverse._is_far(segment.una):
            return True
        if segment.cmd != kcp.PUSH or self.is_probe(segment):
            return False
        if segment.sn == 0 == self.number(0) and self.first_digest not in (
            None,
            hash(segment.data),
        ):
            return True
        if segment.una or self.reverse.number(0) or self.answered_at is None or self.clock is None:
            return self._is_far(segment.sn)
        # Its sender has forgotten its peer, unless this is an old copy that was slow to come.
        ts, seen_at = self.clock
        sent_at = seen_at + (unwrapped(segment.ts, ts, 32) - ts) / 1000
        return not now - _LONGEST_DELAY < sent_at < self.answered_at + _JITTER

    def _is_far(self, sn: int) -> bool:
        channel = self.channels.get(_DATA)
        return channel is not None and abs(self.number(sn) - channel.window.next) > _MAX_WINDOW


class KcpDecoder(ArqDecoder[_KcpFlow]):
    name = "kcp"
    flow_class = _KcpFlow

    def _read(self, packet: Packet, *, is_certain: bool) -> Sequence[Message] | None:
        (segments, flaw), conv = kcp.read_segments(packet.payload), kcp.conv_of(packet.payload)
        association, now = self._association(packet), packet.time or 0.0
        flow = association.flows.get((packet.src, conv))
        # Many games have a handshake or a ping of their own on the same socket.
        is_ours = flow is not None and len(packet.payload) >= 24
        if not (is_certain or is_ours or (flaw is None and all(map(_is_as_written, segments)))):
            return None
        if not segments:
            return [self._malformed(packet, str(flaw))]
        messages: list[Message] = []
        if flow is None or any(flow.is_restarted_by(each, now) for each in segments):
            is_opening = segments[0].cmd == kcp.PUSH and segments[0].una == 0
            flow = self._open(packet, association, is_opening or None)
            messages += association.bind(flow.reverse, conv) + association.bind(flow, conv)
        flow.latest = packet
        if self._wants_upkeep(packet):
            messages += self._transmissions(flow, segments)
        for segment in segments:
            messages += _follow(flow, segment, now)
        return self._conclude(association, packet, messages, flaw)

    def _transmissions(self, flow: _KcpFlow, segments: list[KcpSegment]) -> Iterator[Message]:
        """Each sending. A network's duplicate has the same `ts`, and a resend a later one."""
        for segment in segments:
            _, cmd, _, _, ts, sn, _, data = segment
            if not self._is_new(flow.serial, cmd, sn, ts):
                continue
            if flow.is_probe(segment):
                yield flow.sent("ping", _PROBES, ts)
            elif cmd == kcp.PUSH:
                yield flow.sent("segment", _DATA, flow.number(sn), data)
            elif cmd == kcp.ACK and flow.reverse.is_probe(segment._replace(cmd=kcp.PUSH)):
                yield flow.acknowledged(_PROBES, ts)
            elif cmd == kcp.ACK:
                yield flow.acknowledged(_DATA, flow.reverse.number(sn))
        una = flow.reverse.number(segments[-1].una)
        earlier = una if flow.una is None else flow.una
        for number in range(max(earlier, una - _MAX_IMPLIED), una):
            yield flow.acknowledged(_DATA, number, is_implied=True)
        flow.una = max(earlier, una)


def _is_as_written(segment: KcpSegment) -> bool:
    """Whether ikcp could have written it. This is stricter than ikcp's own parser."""
    if segment.cmd == kcp.PUSH:
        return bool(segment.data or not segment.frg)
    is_near = abs(unwrapped(segment.sn, segment.una, kcp.SEQUENCE_BITS) - segment.una) < _MAX_WINDOW
    return not (segment.data or segment.frg) and (is_near or segment.cmd != kcp.ACK)


def _follow(flow: _KcpFlow, segment: KcpSegment, now: float) -> Iterator[Message]:
    conv, cmd, frg, _, ts, sn, una, data = segment
    reverse = flow.reverse
    answered = reverse.channel(conv, una, is_settled=True)
    answered.window.confirm(reverse.number(una))
    yield from reverse.release(answered, now)
    if una and flow.answered_at is None:
        flow.answered_at = now
    if cmd != kcp.PUSH or flow.is_probe(segment):
        return
    channel, number = flow.channel(conv, sn, is_settled=False), flow.number(sn)
    flow.clock = flow.clock or (ts, now)
    if number == 0 and flow.first_digest is None:
        flow.first_digest = hash(data)
        flow.see_start()
    # Segment 0 is known to begin its message, and so says how many fragments that has.
    parts = frg + 1 if number == 0 else None
    fragment = Fragment(flow.packet_of(data), channel.header, number + frg, frg, parts)
    yield from flow.add(channel, number, fragment, now)
