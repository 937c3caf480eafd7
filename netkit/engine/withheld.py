"""The first bytes of connections that are too short to tell from a carrier's opening."""

from netkit.message import Endpoint, Message, Packet, ends_of
from netkit.protocol import Decoder


class WithheldStarts(dict[frozenset[Endpoint], tuple[Decoder, list[Packet]]]):
    """Each connection's packets, with the bare decoder that gets them if no carrier does."""

    discarded_bytes = 0

    def add(self, packet: Packet, decoder: Decoder) -> None:
        self.setdefault(ends_of(packet), (decoder, []))[1].append(packet)

    def has(self, packet: Packet) -> bool:
        return bool(self) and packet.stream is not None and ends_of(packet) in self

    def discard(self, packet: Packet) -> None:
        """A carrier has taken the packet's connection, with its first bytes."""
        if self.has(packet):
            self.discarded_bytes += sum(len(each.payload) for each in self.pop(ends_of(packet))[1])

    def release(self, packet: Packet) -> list[Message]:
        """Decode what was withheld, and then the packet that showed it to be no carrier's."""
        decoder, earlier = self.pop(ends_of(packet))
        messages = [message for each in earlier for message in decoder.decode(each)]
        decode = decoder.decode_incomplete if packet.missing else decoder.decode
        return [*messages, *decode(packet)]
