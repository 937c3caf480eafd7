"""Recognising ENet on any port, and following its connections."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from math import inf

from netkit.carriers.arq.decoder import ArqDecoder, Association
from netkit.carriers.arq.flow import ArqFlow, Fragment, SequencedChannel
from netkit.message import CaptureProblem, Message, Packet, counted
from netkit.wire import enet
from netkit.wire.arq.window import REORDER_TIME, unwrapped
from netkit.wire.enet import CONTROL_CHANNEL, EnetCommand, EnetDatagram, EnetKind
from netkit.wire.parsing import KEPT_OF_OVERSIZED, MAX_MESSAGE

_NOTICES = {
    EnetKind.CONNECT: ("connect", ("channels", "mtu", "data")),
    EnetKind.VERIFY: ("verify", ("channels", "mtu", "peer_id")),
    EnetKind.DISCONNECT: ("disconnect", ("data",)),
}
_COMPRESSED = CaptureProblem("ENet's compression is not read; capture the game with it off")
_BAD_ACK = "an ack names two different commands"
_SERIES_KEPT = 8
_LATEST = "latest"
"""The id under which the newest connection's flows are filed too, for those that lack their own."""


class _EnetFlow(ArqFlow):
    protocol = "enet"
    has_recipient = has_checksum = False
    seed: int | None = None
    """The connect id, if the checksums are known to be enet_crc32's."""
    control_number = 0
    accepted_at = inf
    """When its sender was first seen to be past the handshake."""

    def channel(self, number: int, first: int) -> SequencedChannel:
        """`first` is where it is taken to begin if the capture lacks the handshake."""
        if number not in self.channels:
            is_start = self.stream.from_client is not None
            header = {"channel": number, "reliability": "reliable"}
            self.open_channel(number, 1 if is_start else first, header, is_start=is_start)
        return self.channels[number]

    def number(self, channel: int, sequence: int) -> int:
        near = (
            self.channels[channel].window.next if channel in self.channels else self.control_number
        )
        return unwrapped(sequence, near, enet.SEQUENCE_BITS)

    @cached_property
    def _spans(self) -> dict[int, dict[int, range]]:
        """By channel and reliable number, the span of the unreliable numbers seen after it."""
        return {}

    def count_unreliable(self, channel: int, after: int, number: int) -> int:
        """How many messages a new one shows to be missing; -1 if it was one of those itself."""
        spans = self._spans.setdefault(channel, {})
        first = number if self.stream.from_client is None and not spans else 1
        span = spans.get(after, range(first, first))
        if channel == CONTROL_CHANNEL:  # unsequenced numbers never start again, so they wrap
            number = unwrapped(number, span.stop, enet.SEQUENCE_BITS)
        wider = spans[after] = range(min(span.start, number), max(span.stop, number + 1))
        if len(spans) > _SERIES_KEPT:
            del spans[min(spans)]
        return len(wider) - len(span) - 1 if self.reports_gaps and after in spans else 0

    def is_damaged(self, datagram: EnetDatagram, data: bytes) -> bool:
        if self.seed is None or datagram.is_compressed:  # whose checksum is of what it inflates to
            return False
        return not enet.has_valid_checksum(data, self.seed)


class EnetDecoder(ArqDecoder[_EnetFlow]):
    name = "enet"
    flow_class = _EnetFlow
    _compressed = _missing = 0

    def advice(self) -> list[str]:
        unread = f"not read: {counted(self._compressed, 'datagram')} with ENet's compression"
        missing = (
            f"{counted(self._missing, 'unreliable ENet message')} missing: lost on the way or by"
            " the capture, or dropped by the sender's throttle"
        )
        counts = {unread: self._compressed, missing: self._missing}
        return [*(line for line, count in counts.items() if count > 0), *super().advice()]

    def _read(self, packet: Packet, *, is_certain: bool) -> Sequence[Message] | None:
        association = self._association(packet)
        latest = association.flows.get((packet.src, _LATEST))
        datagram = _best_reading(packet.payload, has_checksum=bool(latest and latest.has_checksum))
        flow = association.flows.get((packet.src, datagram.recipient))
        awaited = latest if latest and not latest.has_recipient else None
        if flow is None and not _may_be_new(datagram, is_awaited=awaited is not None or is_certain):
            return [self._malformed(packet, datagram.flaw or _BAD_ACK)] if is_certain else None
        messages: list[Message] = []
        if handshake := next((c for c in datagram.commands if "connect_id" in c.fields), None):
            flow = self._flow_of_handshake(packet, association, handshake)
            if handshake.kind == EnetKind.VERIFY and not flow.has_recipient:
                messages += _bind(association, flow, datagram.recipient)
                messages += _bind(association, flow.reverse, enet.recipient_in(handshake))
        elif flow is None:
            is_connect = datagram.recipient == enet.NO_PEER
            flow = awaited or self._open(packet, association, is_connect or None)
            messages += () if is_connect else _bind(association, flow, datagram.recipient)
        elif flow.is_damaged(datagram, packet.payload):
            return [self._malformed(packet, "the checksum is wrong")]
        else:
            flow.accepted_at = min(flow.accepted_at, packet.time or 0.0)
        flow.latest = packet
        if datagram.is_compressed:
            messages += self._refuse_compression(flow)
        elif datagram.flaw is None:
            flow.has_checksum = flow.reverse.has_checksum = datagram.has_checksum
        for command in datagram.commands:
            messages += self._follow(flow, command, packet.time or 0.0)
            if self._wants_upkeep(packet):
                messages += self._transmissions(flow, command, datagram.sent_time)
        return self._conclude(association, packet, messages, datagram.flaw)

    def _open(
        self, packet: Packet, association: Association[_EnetFlow], from_client: bool | None
    ) -> _EnetFlow:
        flow = super()._open(packet, association, from_client)
        association.flows |= {(each.latest.src, _LATEST): each for each in (flow.reverse, flow)}
        return flow

    def _flow_of_handshake(
        self, packet: Packet, association: Association[_EnetFlow], handshake: EnetCommand
    ) -> _EnetFlow:
        connect_id, is_connect = handshake.fields["connect_id"], handshake.kind == EnetKind.CONNECT
        flow = association.flows.get((packet.src, ("connect", connect_id)))
        # A program that is run again may choose the same id.
        if flow is None or (is_connect and (packet.time or 0) > flow.accepted_at + REORDER_TIME):
            flow = self._open(packet, association, is_connect)
            is_checked = enet.has_valid_checksum(packet.payload, 0 if is_connect else connect_id)
            for each in (flow.reverse, flow):
                association.bind(each, ("connect", connect_id))
                each.see_start()
                each.seed = connect_id if is_checked else None
        return flow

    def _refuse_compression(self, flow: _EnetFlow) -> Iterator[Message]:
        self._compressed += 1
        if flow.reports_gaps:
            flow.reports_gaps = flow.reverse.reports_gaps = False
            yield flow.notice("compressed", {}, _COMPRESSED)

    def _transmissions(
        self, flow: _EnetFlow, command: EnetCommand, sent_time: int | None
    ) -> Iterator[Message]:
        """Each sending. A network's duplicate has the same time, and a resend a later one."""
        kind, channel, sequence, fields, payload, wants_ack = command
        if kind == EnetKind.ACK:
            if self._is_new(flow.serial, kind, channel, sequence, fields["sent_time"]):
                yield flow.acknowledged(channel, flow.reverse.number(channel, sequence))
        elif wants_ack and self._is_new(flow.serial, kind, channel, sequence, sent_time):
            if kind == EnetKind.VERIFY:
                yield flow.acknowledged(CONTROL_CHANNEL, 1)
            type = "ping" if kind == EnetKind.PING else "segment"
            yield flow.sent(type, channel, flow.number(channel, sequence), payload)

    def _follow(self, flow: _EnetFlow, command: EnetCommand, now: float) -> Iterator[Message]:
        kind, channel, sequence, fields, payload, wants_ack = command
        if kind == EnetKind.ACK:
            answered, number = (
                flow.reverse.channels.get(channel),
                flow.reverse.number(channel, sequence),
            )
            if answered and answered.window.lacks(number):
                answered.window.confirm(number + 1)
        elif kind == EnetKind.UNSEQUENCED:
            if self._is_new(flow.serial, kind, fields["start"]):
                self._missing += flow.count_unreliable(CONTROL_CHANNEL, 0, fields["start"])
                header = {"channel": channel, "reliability": "unsequenced"}
                yield flow.payload_message("data", flow.packet_of(payload), header)
        elif channel != CONTROL_CHANNEL:
            yield from self._follow_payload(flow, command, now)
        elif wants_ack:
            flow.control_number = flow.number(channel, sequence)
        if kind in _NOTICES and self._is_new(flow.serial, kind):
            type, names = _NOTICES[kind]
            checksum = {"checksum": True} if flow.has_checksum and type == "connect" else {}
            notice = flow.notice(type, {name: fields[name] for name in names} | checksum)
            if kind == EnetKind.CONNECT:
                flow.connection.opening = notice
            yield notice

    def _follow_payload(
        self, flow: _EnetFlow, command: EnetCommand, now: float
    ) -> Iterator[Message]:
        kind, channel_id, sequence, fields, payload, is_reliable = command
        channel = flow.channel(channel_id, sequence if is_reliable else sequence + 1)
        number = flow.number(channel_id, sequence)
        parts, index, total = fields.get("count", 1), fields.get("index", 0), fields.get("total")
        packet, remaining = flow.packet_of(payload), parts - 1 - index
        if total is not None and total > MAX_MESSAGE:
            kept = b"" if index else payload[:KEPT_OF_OVERSIZED]
            packet = replace(packet, payload=kept, frames=())
        if is_reliable:
            fragment = Fragment(packet, channel.header, number + remaining, remaining, parts, total)
            yield from flow.add(channel, number, fragment, now)
        elif self._is_new(flow.serial, kind, channel_id, sequence, fields["start"], index):
            if parts == 1 or self._is_new(flow.serial, kind, channel_id, sequence, fields["start"]):
                self._missing += flow.count_unreliable(channel_id, number, fields["start"])
            header = channel.header | {"reliability": "unreliable"}
            fragment = Fragment(
                packet, header, (sequence, fields["start"]), remaining, parts, total
            )
            yield from flow.add_unreliable(channel, number + 1, fragment, now)


def _bind(association: Association[_EnetFlow], flow: _EnetFlow, recipient: int) -> list[Message]:
    flow.has_recipient = True
    return association.bind(flow, recipient)


def _best_reading(data: bytes, *, has_checksum: bool) -> EnetDatagram:
    """Parse a datagram with or without a checksum, the likelier first. No flag says which."""
    likelier = enet.read_datagram(data, has_checksum=has_checksum)
    if likelier.flaw is None:
        return likelier
    other = enet.read_datagram(data, has_checksum=not has_checksum)
    return other if other.flaw is None else likelier


def _may_be_new(datagram: EnetDatagram, *, is_awaited: bool) -> bool:
    """Whether a datagram of no known flow is just as libenet would write it."""
    if datagram.is_compressed:
        return is_awaited or datagram.recipient == enet.NO_PEER
    acks = (each for each in datagram.commands if each.kind == EnetKind.ACK)
    return datagram.flaw is None and all(ack.sequence == ack.fields["sequence"] for ack in acks)
