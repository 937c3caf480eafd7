"""One decoder for every carrier, and every game on them.

A message is shown at the highest of the wanted layers that can read it.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from netkit.message import Endpoint, Message, Packet, Stream, Undecoded
from netkit.protocol import Decoder

if TYPE_CHECKING:
    from netkit.carriers.connections import Connections
    from netkit.carriers.layered import LayeredProtocol
    from netkit.carriers.layers import Layers
    from netkit.carriers.sniffing import Guess


class WebDecoder(Decoder):
    """It loads nothing until it is given TCP, so that it costs a UDP capture no time."""

    def __init__(self, protocols: Sequence["LayeredProtocol"], *, guesses: bool = True) -> None:
        self.name = protocols[0].name
        self._protocols, self._guesses = protocols, guesses
        self._server_ports: set[int] = set()

    @cached_property
    def _connections(self) -> "Connections":
        from netkit.carriers.connections import Connections

        return Connections(guesses=self._guesses)

    @cached_property
    def _layers(self) -> "Layers":
        from netkit.carriers.layers import Layers

        return Layers(self._protocols, self._server_ports)

    @property
    def reclaimed_bytes(self) -> int:
        return self._connections.reclaimed if "_connections" in vars(self) else 0

    def joined(self, other: Decoder) -> Decoder | None:
        if not isinstance(other, WebDecoder):
            return None
        return WebDecoder([*self._protocols, *other._protocols])

    def note_server_port(self, port: int) -> None:
        self._server_ports.add(port)

    def expects(self, packet: Packet) -> bool:
        if packet.stream is None:
            return False
        is_known = self._connections.link_of(packet) is not None
        if packet.missing and not is_known:
            self._connections.note_gap(packet)
        return is_known

    def recognise(self, packet: Packet) -> Sequence[Message] | None:
        return None if packet.stream is None else self._read(packet, None)

    def decode(self, packet: Packet) -> Sequence[Message]:
        if packet.stream is not None:
            return self._read(packet, self._forced(packet)) or ()
        if packet.src:
            return (
                Undecoded(packet, self.name, "malformed", [f"{self.name} is not sent over UDP"]),
            )
        return self._read_alone(packet)

    def decode_incomplete(self, packet: Packet) -> Sequence[Message]:
        return self.recognise(packet) or ()

    def advice(self) -> list[str]:
        return self._layers.omissions() if "_layers" in vars(self) else []

    def _read(self, packet: Packet, forced: "Guess | None") -> list[Message] | None:
        link = self._connections.link_of(packet) if packet.ends_stream else None
        messages = self._connections.feed(packet, forced)
        if messages is None:
            return None
        shown = self._layers.climb(messages)
        return shown + self._layers.end(link, packet) if link else shown

    def _forced(self, packet: Packet) -> "Guess | None":
        from netkit.carriers.sniffing import Guess, may_yet_start

        assert packet.stream is not None
        saw_start = packet.stream.from_client is not None
        if saw_start and may_yet_start(packet.payload):
            return None
        ports = self._server_ports
        to_server = packet.dst.port in ports if {packet.src.port, packet.dst.port} & ports else None
        protocol = self._protocols[0]
        if saw_start or protocol.name != "websocket":
            return Guess(protocol.bedrock, to_server, saw_start)
        return Guess("websocket", to_server, is_start=False)

    def _read_alone(self, packet: Packet) -> list[Message]:
        """Bytes from `--hex`, as the whole of a stream."""
        from netkit.carriers.sniffing import Guess

        ends = Endpoint("client:2"), Endpoint("server:1")
        run = replace(packet, src=ends[0], dst=ends[1], stream=Stream(from_client=True))
        protocol = self._protocols[0]
        guess = Guess(protocol.bedrock, None)
        if protocol.name == "websocket":
            guess = Guess("websocket", packet.payload[1:2] >= b"\x80")
        found = self._connections.feed(run, guess) or []
        found += self._connections.feed(replace(run, payload=b"", ends_stream=True)) or []
        messages = self._layers.climb(found)
        for message in messages:
            message.packet = replace(message.packet, src=packet.src, dst=packet.dst)
        return messages
