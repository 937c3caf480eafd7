"""Deciding which packets are a profile's, and cutting them into messages."""

from collections.abc import Callable, Sequence

from netkit.carriers.length_prefixed import LengthPrefixedStreams
from netkit.core.cache import LruCache
from netkit.message import Endpoint, FramingInfo, Message, Packet, Undecoded
from netkit.profile.detection import StreamDetector
from netkit.profile.port_finder import PortFinder
from netkit.profile.reader import ProfileReader, is_marked
from netkit.profile.type_table import TypeTable
from netkit.protocol import TRANSPORTS, Decoder
from netkit.wire.framing import IncompleteError, Magic
from netkit.wire.protobuf.records import MalformedError, WireType
from netkit.wire.text import is_text

MAX_ENDPOINTS = 4096
ENDPOINT_LIFETIME = 60.0


class ProfileDecoder(Decoder):
    """Takes a service's ports, and whatever fits elsewhere if there is evidence enough."""

    def __init__(self, types: TypeTable) -> None:
        self._spec = spec = types.spec
        self.name = spec.name
        self._layout = layout = spec.layout
        self._reader = ProfileReader(types)
        self._chooser = self._reader.chooser
        self._streams = LengthPrefixedStreams(self._reader)
        self._stream_detector = StreamDetector(self._fits)
        self._discovery_ports = {spec.discovery.address.port} if spec.discovery else set()
        self._ports = {*spec.ports, *self._discovery_ports}
        self._is_selective = bool(spec.is_strict or spec.carrier or spec.others_ports)
        is_any_marked = is_marked(layout.datagram) or is_marked(layout.message)
        is_typed_stream = spec.carrier == "tcp" and layout.message.is_delimited and types.roots
        self._looks_everywhere = bool(is_any_marked or not spec.ports or is_typed_stream)
        self._needs_flawless = bool(is_typed_stream and spec.ports and not is_any_marked)
        # With no schema, port or framing to select by, every packet is read.
        self._takes_everything = not (
            types.schema or spec.ports or layout.message.parts or layout.datagram.has_magic
        )
        self._port_finder = PortFinder(types, self._reader)
        self._may_be_elsewhere = bool(spec.ports and types.schema)
        self._shares_port = types.port_sharer is not None
        # One socket may send for several services.
        is_told_by_port = spec.others_ports and spec.carrier in (None, *TRANSPORTS)
        self._follows_senders = not self._takes_everything and (
            self._looks_everywhere or not is_told_by_port
        )
        self._senders: LruCache[Endpoint, bool] = LruCache(MAX_ENDPOINTS, ENDPOINT_LIFETIME)
        self._is_unframed = not (layout.datagram.parts or layout.message.parts)

    def note_server_port(self, port: int) -> None:
        self._chooser.server_ports.add(port)

    def expects(self, packet: Packet) -> bool:
        if self._is_selective and self._excludes(packet):
            return False
        now = packet.time or 0.0
        if packet.missing:  # what came before a gap can never be completed
            self._stream_detector.take(packet.stream)
        return bool(
            self._takes_everything
            or packet.stream in self._streams
            or self._senders.get(packet.src, now)
            or self._senders.get(packet.dst, now)
            or (self._ports and not self._ports.isdisjoint((packet.src.port, packet.dst.port)))
            or (self._port_finder.has_found_any and self._port_finder.has_found(packet))
        )

    def recognise(self, packet: Packet) -> Sequence[Message] | None:
        if self.expects(packet):
            return self.decode(packet)
        if self._is_selective and self._excludes(packet):
            return None
        is_on_its_carrier = self._spec.carrier and packet.carrier
        if (self._looks_everywhere or is_on_its_carrier) and self._convinces(packet):
            return self.decode(packet)
        if self._may_be_elsewhere and self._port_finder.finds(packet):
            return self.decode(packet)
        return None

    def decode(self, packet: Packet) -> Sequence[Message]:
        if packet.stream is not None and self._layout.message.is_delimited:
            packets = [*self._stream_detector.take(packet.stream), packet]
            messages = [message for each in packets for message in self._streams.feed(each)]
        else:
            messages = [] if packet.ends_stream else self._decode_whole(packet)
        if any(not isinstance(each, Undecoded) for each in messages):
            if self._follows_senders:
                self._senders.put(packet.src, True, packet.time or 0.0)
            if self._shares_port:
                self._port_finder.note_read(packet)
        return self._masked(messages)

    def reader_for(self, packet: Packet) -> Callable[[Packet], Sequence[Message] | None] | None:
        doubts = self._reader.doubts
        if packet.stream or not self._is_unframed or (doubts and not doubts.is_trusted(packet)):
            return None
        return self._reader.flawless_reader(self._chooser.candidates(None, packet))

    def decode_incomplete(self, packet: Packet) -> Sequence[Message]:
        self._chooser.note_begun(packet)
        if packet.stream is not None and self._layout.message.is_delimited:
            return self._masked(self._streams.feed(packet))
        return self._masked(super().decode_incomplete(packet))

    def decode_carried(self, carrier: Message, is_certain: bool) -> Sequence[Message] | None:
        return None if carrier.holds_text else super().decode_carried(carrier, is_certain)

    def decode_payload(self, packet: Packet, is_certain: bool) -> Sequence[Message] | None:
        chooser, is_selective = self._chooser, self._is_selective and not is_certain
        if chooser.is_off_route(packet) or (is_selective and self._excludes(packet)):
            return None
        is_routed = chooser.routed(packet) is not None
        if packet.payload:
            is_message = is_routed or not self._is_text(packet)
        elif packet.carrier is None or self._layout.message.parts:
            is_message = False
        else:
            is_message = packet.carrier.means_empty_payload(
                is_routed=is_routed, is_certain=is_certain
            )
        if not is_message:
            return None
        return self.decode(packet) if is_certain or is_routed else self.recognise(packet)

    def interrupt(self, packet: Packet) -> Sequence[Message] | None:
        if packet.ends_stream:
            return self.recognise(packet)
        given_up = self.decode_incomplete(packet) if self.expects(packet) else ()
        return [each for each in given_up if not each.packet.missing] or None

    def advice(self) -> list[str]:
        return self._port_finder.advice()

    def _excludes(self, packet: Packet) -> bool:
        """Whether a packet is another service's, or outside this one's ports or transport."""
        spec, ports = self._spec, (packet.src.port, packet.dst.port)
        if packet.stream is None and not self._discovery_ports.isdisjoint(ports):
            return False
        if self._ports.isdisjoint(ports) and (
            spec.is_strict or not spec.others_ports.isdisjoint(ports)
        ):
            return True
        if spec.carrier not in (None, "tls") and packet.carrier is None:
            return packet.transport != spec.carrier
        return bool(spec.is_strict or spec.carrier) and packet.transport != spec.transport

    def _is_text(self, packet: Packet) -> bool:
        """Whether a payload is plain text. Short text often parses as numeric fields too."""
        body, carrier = packet.payload, packet.carrier
        if self._layout.message.parts or (carrier and carrier.holds_binary) or not is_text(body):
            return False
        types = self._chooser.candidates(None, packet) if body[0] & 7 == WireType.BYTES else ()
        return all(root.codec.parse_clean(body) is None for root in types)

    def _masked(self, messages: Sequence[Message]) -> list[Message]:
        """Mask the bytes that could not be cut into messages, since they hold the same secrets."""
        return [
            self._reader.bodies.undecoded(each.packet, each.type, each.problems)
            if type(each) is Undecoded
            else each
            for each in messages
        ]

    def _decode_whole(self, packet: Packet) -> list[Message]:
        """Decode a datagram or segment. Each message keeps all of it as its packet, for replay."""
        messages: list[Message] = []
        start = 0
        try:
            for unit in self._reader.units(packet):
                message = self._reader.read_unit(unit, packet)
                length = unit.end - start
                if message.framing is not None or length != len(packet.payload):
                    message.framing = (message.framing or FramingInfo(0))._replace(length=length)
                messages.append(message)
                start = unit.end
        except MalformedError as error:
            messages.append(Undecoded(packet, self.name, "malformed", [str(error)]))
        return messages

    def _convinces(self, packet: Packet) -> bool:
        if packet.stream is not None and self._layout.message.is_delimited:
            return self._stream_detector.convinces(packet)
        return bool(packet.payload and self._fits(packet))

    def _fits(self, packet: Packet) -> bool | None:
        """Whether the first message is the game's. None if more of a stream is needed to tell."""
        try:
            first = next(self._reader.units(packet))
        except IncompleteError:
            if packet.stream is None or not self._layout.message.is_delimited:
                return False
            lead = self._layout.message.parts[0]
            is_lead = isinstance(lead, Magic) and packet.payload.startswith(lead.value)
            return (is_lead and is_marked(self._layout.message)) or None
        except MalformedError:
            return False
        if self._needs_flawless:
            return self._reader.is_flawless(first, packet)
        has_magic = packet.stream is None and is_marked(self._layout.datagram)
        if has_magic or self._reader.is_plausible(first, packet):
            return True
        if self._reader.doubts:  # so that a later body that fits by chance is not trusted
            self._reader.doubts.weigh(first.body, (), packet)
        return False
