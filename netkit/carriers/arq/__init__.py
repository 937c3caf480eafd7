"""What KCP and ENet share as carriers: reliable messages on UDP."""

import re
from abc import abstractmethod
from collections.abc import Sequence

from netkit.carriers.base import Carrier
from netkit.carriers.protocol import CommandProtocol
from netkit.message import Message, Packet
from netkit.protocol import Decoder


class ArqCarrier(CommandProtocol, Carrier):
    transport = "udp"
    tls_port = None
    takes_query = True
    transport_class = "netkit.net.transports.arq:ArqTransport"
    beginning: bytes
    """A pattern for the start of a datagram that is worth reading, though its sender is unknown."""

    @abstractmethod
    def load_decoder(self) -> Decoder: ...

    def decoder(self) -> Decoder:
        return _LazyDecoder(self)


class _LazyDecoder(Decoder):
    """A proxy that imports a carrier's decoder only when a datagram may be that carrier's."""

    def __init__(self, carrier: ArqCarrier) -> None:
        self.name, self._carrier = carrier.name, carrier
        self._may_begin = re.compile(carrier.beginning, re.DOTALL).match
        self._decoder: Decoder | None = None
        self._server_ports: list[int] = []

    def expects(self, packet: Packet) -> bool:
        return self._decoder is not None and self._decoder.expects(packet)

    def recognise(self, packet: Packet) -> Sequence[Message] | None:
        if self._may_begin(packet.payload) or (self._decoder and self._decoder.expects(packet)):
            return self._loaded().recognise(packet)
        return None

    def decode(self, packet: Packet) -> Sequence[Message]:
        return self._loaded().decode(packet)

    def decode_incomplete(self, packet: Packet) -> Sequence[Message]:
        return self._loaded().decode_incomplete(packet)

    def finish(self) -> Sequence[Message]:
        return self._decoder.finish() if self._decoder else ()

    def note_server_port(self, port: int) -> None:
        self._server_ports.append(port)

    def advice(self) -> list[str]:
        return self._decoder.advice() if self._decoder else []

    def _loaded(self) -> Decoder:
        if self._decoder is None:
            self._decoder = self._carrier.load_decoder()
            self._decoder.shows_upkeep = self.shows_upkeep
        while self._server_ports:
            self._decoder.note_server_port(self._server_ports.pop())
        return self._decoder
