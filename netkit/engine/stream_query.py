"""Asking a server about its game on a TCP connection, without waiting for it."""

from netkit.core.discovery import Game
from netkit.message import NOWHERE, Endpoint, Packet, Stream
from netkit.net.tcp import TcpSocket
from netkit.protocol import Protocol


class StreamQuery(TcpSocket):
    def __init__(self, protocol: Protocol, server: Endpoint, query: bytes) -> None:
        super().__init__(server)
        self.protocol, self._query = protocol, query
        self._decoder, self._replies = protocol.decoder(), Stream(from_client=False)

    def take_step(self) -> list[Game]:
        """Send once it is writable, then read. It `is_closed` once there is no more to learn."""
        if self.is_connected:
            return self._games()
        try:
            self.continue_connecting()
            self.send(self._query, self.peer)
        except OSError:
            self.is_closed = True
        else:
            stream = Stream(from_client=True)
            self._decoder.decode(Packet(None, None, NOWHERE, self.peer, self._query, stream=stream))
        return []

    def _games(self) -> list[Game]:
        for payload, source, _ in self.receive():
            packet = Packet(None, None, source, NOWHERE, payload, stream=self._replies)
            for message in self._decoder.decode(packet):
                self.is_closed = True
                return list(self.protocol.games(message))
        return []
