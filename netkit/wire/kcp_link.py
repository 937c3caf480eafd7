"""A client's end of a KCP conversation."""

from netkit.core.commands import OpenKcp, SendPayload
from netkit.core.node import Call
from netkit.wire import kcp
from netkit.wire.arq.link import MAX_IN_FLIGHT, ArqLink, fragments_of, milliseconds
from netkit.wire.arq.window import unwrapped
from netkit.wire.kcp import SEQUENCE_BITS, KcpSegment

_RECEIVE_WINDOW = 256


class KcpLink(ArqLink[KcpSegment]):
    room = kcp.MTU

    def __init__(self, command: OpenKcp, call: Call, now: float) -> None:
        super().__init__(now)
        self._conv = command.conv
        self._sent = self._una = self._received = self._probed_at = 0
        self._early: set[int] = set()
        self._is_open = call.is_done = True  # there is no handshake

    def _segment(
        self, cmd: int, sn: int, ts: int = 0, frg: int = 0, data: bytes = b""
    ) -> KcpSegment:
        return KcpSegment(self._conv, cmd, frg, _RECEIVE_WINDOW, ts, _wrapped(sn), 0, data)

    def _send(self, command: SendPayload, call: Call) -> None:
        fragments = fragments_of(command.payload, kcp.MAX_SEGMENT)
        for frg, data in zip(reversed(range(len(fragments))), fragments, strict=True):
            self._send_reliably(self._sent, self._segment(kcp.PUSH, self._sent, 0, frg, data), call)
            self._sent += 1

    def _probe(self, now: float) -> KcpSegment:
        self._probed_at = max(int(now * 1000), self._probed_at + 1)  # which tells probes apart
        return self._segment(kcp.PUSH, kcp.PROBE_SN, _wrapped(self._probed_at))

    def _encode(self, segment: KcpSegment, now: float) -> bytes:
        has_own_time = segment.cmd == kcp.ACK or segment.sn == kcp.PROBE_SN
        ts = segment.ts if has_own_time else milliseconds(now, SEQUENCE_BITS)
        return segment._replace(ts=ts, una=_wrapped(self._received)).encode()

    def _read(self, datagram: bytes, now: float) -> bool:
        segments = [each for each in kcp.read_segments(datagram)[0] if each.conv == self._conv]
        for segment in segments:
            # With no room at the peer, one segment is still sent, whose ack tells when there is.
            self._window = min(max(segment.wnd, 1), MAX_IN_FLIGHT)
            if segment.cmd == kcp.ACK:
                self._acknowledge(unwrapped(segment.sn, self._una, SEQUENCE_BITS), now)
            elif segment.cmd == kcp.PUSH:
                self._take(segment)
            elif segment.cmd == kcp.WINDOW_ASK:
                self._due_now.append(self._segment(kcp.WINDOW_TELL, 0))
            una = min(unwrapped(segment.una, self._una, SEQUENCE_BITS), self._sent)
            while self._una < una:
                self._acknowledge(self._una, now)
                self._una += 1
        return bool(segments)

    def _take(self, segment: KcpSegment) -> None:
        number = unwrapped(segment.sn, self._received, SEQUENCE_BITS)
        if number >= self._received + _RECEIVE_WINDOW:
            return
        self._due_now.append(self._segment(kcp.ACK, segment.sn, segment.ts))
        if number >= self._received:
            self._early.add(number)
        while self._received in self._early:
            self._early.remove(self._received)
            self._received += 1

    def _unacknowledged(self) -> str:
        return f"{super()._unacknowledged()}; is the server's conv {self._conv}?"


def _wrapped(number: int) -> int:
    return number % (1 << SEQUENCE_BITS)
