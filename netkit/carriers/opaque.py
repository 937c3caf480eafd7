"""Connections that cannot be read. Each is named once."""

from netkit.carriers.messages import CarrierMessage, Connection
from netkit.carriers.stream_decoder import DuplexDecoder
from netkit.message import Message, Packet


class _Notice(CarrierMessage):
    def describe(self) -> str:
        return "a tunnel or another protocol from here on, which is not read"


class Opaque(DuplexDecoder):
    held = 0

    def __init__(self, connection: Connection, protocol: str, kind: str) -> None:
        self.connection, self.name, self._kind = connection, protocol, kind
        self._is_named = False

    def feed(self, packet: Packet) -> list[Message]:
        if self._is_named or not packet.payload:
            return []
        self._is_named = True
        notice = _Notice(packet, self.connection, self._kind, {})
        notice.protocol = self.name
        return [notice]

    def miss_start(self, packet: Packet) -> None:
        pass

    def give_up(self, packet: Packet, cause: str) -> list[Message]:
        return []
