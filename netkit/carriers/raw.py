"""Bytes with no protocol: what `udp://` and `tcp://` targets speak."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, repeat

from netkit.carriers.exchange import Exchange, PlainSession
from netkit.carriers.masking import MaskedBytes
from netkit.errors import UsageError, unknown_name
from netkit.message import Fields, Message, Packet
from netkit.protocol import Decoder, Peer, Pinger, PingReply, Plan, Protocol, SendOptions, Session
from netkit.shape import TEXT, Shape, Vocabulary, object_of
from netkit.wire.hex import parse_hex

_ENCODERS: dict[str, Callable[[str], bytes]] = {
    "hex": parse_hex,
    "text": lambda text: text.encode(errors="surrogateescape"),
    "line": lambda text: text.encode(errors="surrogateescape") + b"\n",
}


class RawDecoder(Decoder):
    name = "raw"

    def expects(self, packet: Packet) -> bool:
        return True

    def recognise(self, packet: Packet) -> Sequence[Message]:
        return self.decode(packet)

    def decode(self, packet: Packet) -> Sequence[Message]:
        if packet.ends_stream:
            return ()
        return (MaskedBytes(packet, "raw", "datagram" if packet.stream is None else "data"),)


class EchoPinger(Pinger):
    def request(self, number: int) -> bytes:
        return b"netkit ping %d\n" % number

    def replies(self, packet: Packet) -> Iterator[PingReply]:
        if echo := re.search(rb"netkit ping (\d{1,18})", packet.payload):
            yield PingReply(int(echo[1]))


class Raw(Protocol):
    name = "raw"

    def decoder(self) -> Decoder:
        return RawDecoder()

    def vocabulary(self) -> Vocabulary:
        return Vocabulary(("datagram", "data"), ())

    def pinger(self, transport: str) -> Pinger | None:
        return EchoPinger() if transport == "udp" else None

    def session(self, peer: Peer, transport: str) -> Session:
        def encode(message_type: str, fields: Fields) -> bytes:
            if message_type not in _ENCODERS or fields.keys() != {message_type}:
                raise UsageError("a plain target takes bytes, or text with fields: {text: ...}")
            return _ENCODERS[message_type](str(fields[message_type]))

        return PlainSession(peer.endpoint, encode)

    def shape_to_send(self, message_type: str) -> Shape:
        return object_of(**dict.fromkeys(_ENCODERS, TEXT))

    def plan(self, order: SendOptions) -> Plan:
        encode = _ENCODERS.get(order.type.lower())
        if encode is None:
            raise unknown_name("message type", order.type, _ENCODERS)
        if order.data or not order.arguments:
            raise UsageError(f"{order.type} takes its payloads as arguments")
        payloads = chain.from_iterable(repeat([encode(a) for a in order.arguments], order.count))
        return Plan(lambda peer: Exchange(peer.endpoint, payloads, order, reply_is_due=False))
