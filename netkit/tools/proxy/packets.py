"""A relayed packet, and how its messages are shown."""

from dataclasses import dataclass

from netkit.engine.decoding import Decoding
from netkit.message import Fields, Message, Packet
from netkit.shape import Shape
from netkit.tools.proxy.impairment import UNTOUCHED, Effect


@dataclass(slots=True)
class RelayedPacket:
    """A datagram is not decoded until that is needed, so a busy relay can leave it undone."""

    packet: Packet
    decoding: Decoding
    effect: Effect = UNTOUCHED
    decoded: list[Message] | None = None

    def decode(self) -> list[Message]:
        if self.decoded is None:
            self.decoded = self.decoding.decode([self.packet])
        return self.decoded

    def messages(self) -> list[Message]:
        if self.effect == UNTOUCHED:
            return self.decode()
        return [_Impaired(message, self.effect) for message in self.decode()]


class _Impaired(Message):
    """A message as it was sent, with what the proxy did to it."""

    def __init__(self, message: Message, effect: Effect) -> None:
        self._message, self._fate = message, effect
        self.packet, self.protocol, self.type = message.packet, message.protocol, message.type
        self.problems, self.framing = message.problems, message.framing
        self.needs_tree = message.needs_tree

    def fields(self) -> Fields:
        return self._message.fields()

    def shape(self) -> Shape:
        return self._message.shape()

    def tree(self) -> Fields:
        return self._message.tree()

    def summary(self) -> str:
        return f"{self._message.summary()} [{self._fate}]"

    def record(self) -> Fields:
        return self._message.record() | {"impairment": self._fate.record()}
