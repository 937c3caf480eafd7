"""Bytes with no protocol: what `udp://` and `tcp://` targets speak."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from netkit.carriers.masking import MaskedBytes
from netkit.core.exchange import plan_exchange
from netkit.core.session import Peer, Pinger, PingReply, Plan, SendOptions, Session
from netkit.errors import UsageError, unknown_name
from netkit.protocol import TRANSPORTS, Decoder, Pingable, Playable
from netkit.shape import TEXT, Shape, Vocabulary, object_of
from netkit.wire.hex import parse_hex

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence

    from netkit.message import Fields, Message, Packet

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


class Raw(Playable, Pingable):
    name = "raw"
    over = TRANSPORTS

    def decoder(self) -> Decoder:
        return RawDecoder()

    def vocabulary(self) -> Vocabulary:
        return Vocabulary(("datagram", "data"), (object_of(text=TEXT),))

    def pinger(self, peer: Peer) -> Pinger | None:
        return EchoPinger() if peer.transport == "udp" else None

    def session(self, peer: Peer) -> Session:
        from netkit.carriers.codec_session import CodecSession

        def encode(message_type: str, fields: Fields) -> bytes:
            if message_type not in _ENCODERS or fields.keys() != {message_type}:
                raise UsageError("a plain target takes bytes, or text with fields: {text: ...}")
            return _ENCODERS[message_type](str(fields[message_type]))

        return CodecSession(peer, encode)

    def shape_to_send(self, message_type: str) -> Shape:
        return object_of(**dict.fromkeys(_ENCODERS, TEXT))

    def template(self, message_type: str) -> Fields:
        raise UsageError("raw has no message types")

    def plan(self, options: SendOptions) -> Plan:
        encode = _ENCODERS.get(options.type.lower())
        if encode is None:
            raise unknown_name("message type", options.type, _ENCODERS)
        if options.data or not options.arguments:
            raise UsageError(f"{options.type} takes its payloads as arguments")
        return plan_exchange([encode(each) for each in options.arguments], options)
