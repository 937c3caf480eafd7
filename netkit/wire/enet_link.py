"""A client's end of an ENet connection."""

from collections import Counter

from netkit.core.commands import OpenEnet, SendPayload
from netkit.core.node import Call
from netkit.errors import UsageError
from netkit.message import counted
from netkit.wire import enet
from netkit.wire.arq.link import TIMEOUT, ArqLink, fragments_of, milliseconds
from netkit.wire.enet import CONTROL_CHANNEL, SEQUENCE_BITS, EnetCommand, EnetKind

_SMALLEST_MTU, _MTU = 576, 1392
_LAST_NUMBER = 2**SEQUENCE_BITS - 1
# What libenet's own client asks for, and every channel, of which the server grants those it has.
_CONNECT = {
    "peer_id": 0,
    "incoming_session": 0xFF,
    "outgoing_session": 0xFF,
    "mtu": _MTU,
    "window": 65_536,
    "channels": 255,
    "incoming_bandwidth": 0,
    "outgoing_bandwidth": 0,
    "throttle_interval": 5000,
    "throttle_acceleration": 2,
    "throttle_deceleration": 2,
}


class EnetLink(ArqLink[EnetCommand]):
    def __init__(self, command: OpenEnet, call: Call, now: float) -> None:
        super().__init__(now)
        self._opening, self._recipient, self._channels = command, enet.NO_PEER, 0
        self._use_mtu(_MTU)
        self._reliable: Counter[int] = Counter()
        self._unreliable: Counter[int] = Counter()
        self._verify_ack = b""
        """The server drops all else until it has this, so each datagram has it until then."""
        self._goodbye: Call | None = None
        fields = _CONNECT | {"connect_id": command.connect_id, "data": command.data}
        self._queue(EnetKind.CONNECT, CONTROL_CHANNEL, fields, call)

    def _use_mtu(self, mtu: int) -> None:
        self.room = min(max(mtu, _SMALLEST_MTU), _MTU) - enet.MAX_HEADER - enet.ACK_SIZE

    def _numbered(
        self, kind: EnetKind, channel: int, fields: dict[str, int], payload: bytes = b""
    ) -> EnetCommand:
        self._reliable[channel] = sequence = (self._reliable[channel] + 1) & _LAST_NUMBER
        self._unreliable[channel] = 0
        return EnetCommand(kind, channel, sequence, fields, payload)

    def _queue(
        self, kind: EnetKind, channel: int, fields: dict[str, int], call: Call, payload: bytes = b""
    ) -> None:
        command = self._numbered(kind, channel, fields, payload)
        self._send_reliably((channel, command.sequence), command, call)

    def _send(self, command: SendPayload, call: Call) -> None:
        payload, channel = command.payload, command.channel
        if channel >= self._channels:
            granted = counted(self._channels, "channel")
            call.error = UsageError(
                f"there is no channel {channel}: the server has {granted}, from 0"
            )
            call.is_done = True
            return
        size = self.room - enet.FRAGMENT_HEADER
        fragments = fragments_of(payload, size)
        is_split = len(fragments) > 1
        # With no unreliable number left, libenet too sends a reliable message, which frees them.
        is_reliable = command.is_reliable or self._unreliable[channel] == _LAST_NUMBER
        if is_reliable:
            kind = EnetKind.FRAGMENT if is_split else EnetKind.RELIABLE
            start = (self._reliable[channel] + 1) & _LAST_NUMBER
        else:
            kind = EnetKind.UNRELIABLE_FRAGMENT if is_split else EnetKind.UNRELIABLE
            start = self._unreliable[channel] = self._unreliable[channel] + 1
            call.is_done = True
        shared = {"start": start, "count": len(fragments), "total": len(payload)}
        for index, data in enumerate(fragments):
            fields = shared | {"index": index, "offset": index * size}
            if is_reliable:
                self._queue(kind, channel, fields, call, data)
            else:
                self._due_now.append(
                    EnetCommand(kind, channel, self._reliable[channel], fields, data)
                )

    def _probe(self, now: float) -> EnetCommand:
        return self._numbered(EnetKind.PING, CONTROL_CHANNEL, {})

    def _say_goodbye(self, call: Call) -> None:
        self._goodbye = call
        if self._unreliable.total():  # which the server would drop, if it read both in one turn
            self._window = 1
            self._queue(EnetKind.PING, CONTROL_CHANNEL, {}, call)
        self._queue(EnetKind.DISCONNECT, CONTROL_CHANNEL, {"data": 0}, call)

    def _encode(self, segment: EnetCommand, now: float) -> bytes:
        return segment.encode()

    def _datagram(self, segments: bytes, now: float) -> bytes:
        seed = self._opening.connect_id if self._is_open else 0
        return enet.write_datagram(
            self._recipient,
            milliseconds(now, 16),
            segments if segments == self._verify_ack else self._verify_ack + segments,
            seed if self._opening.has_checksum else None,
        )

    def _read(self, datagram: bytes, now: float) -> bool:
        has_checksum = self._opening.has_checksum
        read = enet.read_datagram(datagram, has_checksum=has_checksum)
        if read.is_compressed:
            self.close("the server uses ENet's compression, which netkit does not read")
        elif has_checksum and not enet.has_valid_checksum(datagram, self._opening.connect_id):
            return False
        for command in read.commands:
            self._follow(command, read.sent_time or 0, now)
        return self._is_open and bool(read.commands)

    def _follow(self, command: EnetCommand, sent_time: int, now: float) -> None:
        kind, channel, sequence, fields, _, wants_ack = command
        ack = EnetCommand(
            EnetKind.ACK, channel, sequence, {"sequence": sequence, "sent_time": sent_time}
        )
        if kind == EnetKind.VERIFY and fields["connect_id"] == self._opening.connect_id:
            self._is_open, self._recipient = True, enet.recipient_in(command)
            self._channels, self._verify_ack = fields["channels"], ack.encode()
            self._use_mtu(fields["mtu"])
            self._acknowledge((CONTROL_CHANNEL, 1), now)
        elif self._is_open:
            self._verify_ack = b""
        else:
            return
        if wants_ack:
            self._due_now.append(ack)
        if kind == EnetKind.ACK:
            self._acknowledge((channel, fields["sequence"]), now)
        if kind == EnetKind.DISCONNECT or (self._goodbye and self._goodbye.is_done):
            self.close()

    def _unacknowledged(self) -> str:
        if self._is_open:
            return super()._unacknowledged()
        uses = "uses no checksums" if self._opening.has_checksum else "wants checksums"
        return f"no answer in {TIMEOUT:g} s; an ENet server is also silent if it is full or {uses}"
