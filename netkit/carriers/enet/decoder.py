"""Recognising ENet on any port, and following its connections."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from netkit.carriers.arq.decoder import ArqDecoder, Association
from netkit.carriers.arq.flow import ArqFlow, Fragment, SequencedChannel
from netkit.message import CaptureProblem, Message, Packet, counted
from netkit.wire import enet
from netkit.wire.arq.window import unwrapped
from netkit.wire.enet import CONTROL_CHANNEL, EnetCommand, EnetDatagram, EnetKind
from netkit.wire.parsing import KEPT_OF_OVERSIZED, MAX_MESSAGE

_RELIABILITY = {
    EnetKind.RELIABLE: "reliable",
    EnetKind.FRAGMENT: "reliable",
    EnetKind.UNRELIABLE: "unreliable",
    EnetKind.UNRELIABLE_FRAGMENT: "unreliable",
    EnetKind.UNSEQUENCED: "unsequenced",
}
_NOTICES = {
    EnetKind.CONNECT: ("connect", ("channels", "mtu", "data")),
    EnetKind.VERIFY: ("verify", ("channels", "mtu", "peer_id")),
    EnetKind.DISCONNECT: ("disconnect", ("data",)),
}
_COMPRESSED = CaptureProblem("ENet's compression is not read; capture the game with it off")
_LATEST = "latest"
"""The id under which the newest connection's flows are filed too, for those that lack their own."""


class _EnetFlow(ArqFlow):
    protocol = "enet"
    has_recipient = has_checksum = False
    seed: int | None = None
    """The connect id, if the checksums are known to be enet_crc32's."""
    control_number = 0

    def channel(self, number: int, first: int) -> SequencedChannel:
        """`first` is where it is taken to begin if the capture lacks the handshake."""
        if number not in self.channels:
            is_start = self.stream.from_client is not None
            header = {"channel": number, "reliability": "reliable"}
            self.open_channel(number, 1 if is_start else first, header, is_start=is_start)
        return self.channels[number]

    def number(self, channel: int, sequence: int) -> int:
        if channel == CONTROL_CHANNEL:
            near = self.control_number
        else:
            near = self.channel(channel, sequence + 1).window.next
        return unwrapped(sequence, near, enet.SEQUENCE_BITS)

    def is_damaged(self, datagram: EnetDatagram, data: bytes) -> bool:
        if self.seed is None or datagram.is_compressed:  # whose checksum is of what it inflates to
            return False
        return not enet.has_valid_checksum(data, self.seed)


class EnetDecoder(ArqDecoder[_EnetFlow]):
    name = "enet"
    flow_class = _EnetFlow
    _compressed = 0

    def advice(self) -> list[str]:
        unread = f"not read: {counted(self._compressed, 'datagram')} with ENet's compression"
        return [*([unread] if self._compressed else []), *super().advice()]

    def _read(self, packet: Packet, *, is_certain: bool) -> Sequence[Message] | None:
        association = self._association(packet)
        latest = association.flows.get((packet.src, _LATEST))
        datagram = _best_reading(packet.payload, has_checksum=bool(latest and latest.has_checksum))
        flow = association.flows.get((packet.src, datagram.recipient))
        if flow is None and (datagram.flaw or not all(map(_is_as_written, datagram.commands))):
            flaw = datagram.flaw or "an ack names two different commands"
            return [self._malformed(packet, flaw)] if is_certain else None
        if flow is not None and flow.is_damaged(datagram, packet.payload):
            return [self._malformed(packet, "the checksum is wrong")]
        messages: list[Message] = []
        if handshake := next((c for c in datagram.commands if "connect_id" in c.fields), None):
            flow = self._flow_of_handshake(packet, association, handshake)
            if handshake.kind == EnetKind.VERIFY and not flow.has_recipient:
                messages += _bind(association, flow, datagram.recipient)
                messages += _bind(association, flow.reverse, enet.recipient_in(handshake))
        elif flow is None:
            is_connect = datagram.recipient == enet.NO_PEER
            flow = latest
            if flow is None or flow.has_recipient:
                flow = self._open(packet, association, is_connect or None)
            messages += () if is_connect else _bind(association, flow, datagram.recipient)
        flow.latest = packet
        if datagram.is_compressed:
            messages += self._refuse_compression(flow)
        elif datagram.flaw is None:
            flow.has_checksum = flow.reverse.has_checksum = datagram.has_checksum
        for command in datagram.commands:
            if self._wants_upkeep(packet):
                messages += self._transmissions(flow, command, datagram.sent_time)
            messages += self._follow(flow, command, packet.time or 0.0)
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
        if (flow := association.flows.get((packet.src, ("connect", connect_id)))) is None:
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
        """A copy that the network made has the same time, and a resend has a later one."""
        kind, channel, sequence, fields, payload, wants_ack = command
        if kind == EnetKind.ACK:
            if self._is_new(flow.serial, kind, channel, sequence, fields["sent_time"]):
                yield flow.acknowledged(channel, flow.reverse.number(channel, sequence))
        elif wants_ack and self._is_new(flow.serial, kind, channel, sequence, sent_time):
            if kind == EnetKind.VERIFY:
                yield flow.acknowledged(CONTROL_CHANNEL, 1)
            if payload or kind == EnetKind.RELIABLE:
                flow.channel(channel, sequence)
            type = "ping" if kind == EnetKind.PING else "segment"
            yield flow.sent(type, channel, flow.number(channel, sequence), payload)

    def _follow(self, flow: _EnetFlow, command: EnetCommand, now: float) -> Iterator[Message]:
        kind, channel, sequence, fields, _, wants_ack = command
        if kind in _RELIABILITY:
            yield from self._follow_payload(flow, command, now)
        elif kind != EnetKind.ACK:
            flow.control_number = (
                flow.number(channel, sequence) if wants_ack else flow.control_number
            )
            if kind in _NOTICES and self._is_new(flow.serial, kind):
                type, names = _NOTICES[kind]
                checksum = {"checksum": True} if flow.has_checksum and type == "connect" else {}
                yield flow.notice(type, {name: fields[name] for name in names} | checksum)
        elif answered := flow.reverse.channels.get(channel):
            number = flow.reverse.number(channel, sequence)
            if answered.window.lacks(number):
                answered.window.confirm(number + 1)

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
            header = {"channel": channel_id, "reliability": _RELIABILITY[kind]}
            fragment = Fragment(
                packet, header, (sequence, fields["start"], kind), remaining, parts, total
            )
            before = None if kind == EnetKind.UNSEQUENCED else number + 1
            yield from flow.add_unreliable(channel, before, fragment, now)


def _bind(association: Association[_EnetFlow], flow: _EnetFlow, recipient: int) -> list[Message]:
    flow.has_recipient = True
    return association.bind(flow, recipient)


def _best_reading(data: bytes, *, has_checksum: bool) -> EnetDatagram:
    """Nothing in a datagram says whether it has a checksum, so the likelier way is tried first."""
    likelier = enet.read_datagram(data, has_checksum=has_checksum)
    if likelier.flaw is None:
        return likelier
    other = enet.read_datagram(data, has_checksum=not has_checksum)
    return other if other.flaw is None else likelier


def _is_as_written(command: EnetCommand) -> bool:
    return command.kind != EnetKind.ACK or command.sequence == command.fields["sequence"]
