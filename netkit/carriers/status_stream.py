"""Status messages on TCP. Only the connections that ask for a status are followed."""

from __future__ import annotations

from abc import abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING

from netkit.carriers.status import StatusBody, StatusDecoder, StatusProtocol
from netkit.message import Message, Packet, Undecoded
from netkit.wire.parsing import problem_of

if TYPE_CHECKING:
    from collections.abc import Sequence

    from netkit.carriers.length_prefixed import LengthPrefixedStreams
    from netkit.wire.framing import Unit


class StreamStatusProtocol(StatusProtocol):
    transport = "tcp"
    over = ("tcp", "udp")
    length_prefix: str
    """The kind of number before each message, by its name in a profile's framing."""

    @abstractmethod
    def begins(self, segment: bytes) -> bool:
        """Whether a segment begins with an unmistakable request or status."""

    @abstractmethod
    def read_body(self, body: bytes, *, from_client: bool) -> StatusBody:
        """A message without its length. Raises ValueError."""

    def decoder(self) -> StreamStatusDecoder:
        return StreamStatusDecoder(self)


class StreamStatusDecoder(StatusDecoder):
    _protocol: StreamStatusProtocol

    @cached_property
    def streams(self) -> LengthPrefixedStreams:
        from netkit.carriers.length_prefixed import LengthPrefixedStreams
        from netkit.wire.framing import INTEGERS, Framing, Length

        self.framing = Framing([Length(INTEGERS[self._protocol.length_prefix])])
        return LengthPrefixedStreams(self)

    def expects(self, packet: Packet) -> bool:
        if packet.stream is None:
            return super().expects(packet)
        is_known = packet.stream in self.streams or self._is_reply(packet)
        return is_known or self._protocol.begins(packet.payload)

    def decode(self, packet: Packet) -> Sequence[Message]:
        is_status = packet.stream is not None and self.expects(packet)
        return self.streams.feed(packet) if is_status else super().decode(packet)

    def decode_incomplete(self, packet: Packet) -> Sequence[Message]:
        if packet.stream in self.streams:
            return self.streams.feed(packet)
        return super().decode_incomplete(packet)

    def read_unit(self, unit: Unit, packet: Packet) -> Message:
        from_client = packet.stream.from_client if packet.stream else None
        if from_client is None:
            from_client = bool(self._clients.get(packet.src, packet.time or 0.0))
        try:
            status = self._protocol.read_body(unit.body, from_client=from_client)
        except ValueError as error:
            return Undecoded(packet, self.name, "malformed", [problem_of(error)])
        return self._message(packet, status)

    def is_plausible(self, unit: Unit, packet: Packet) -> bool:
        return not self.read_unit(unit, packet).problems
