"""Server List Ping. A server answers one ping, after its status, and then closes."""

from collections.abc import Iterator

from netkit.carriers.status_stream import StreamStatusDecoder
from netkit.core.session import Pinger, PingReply
from netkit.games.minecraft.codec import ping, status_request
from netkit.message import Endpoint, Packet


class MinecraftPinger(Pinger):
    connects_each_time = True

    def __init__(self, server: Endpoint, decoder: StreamStatusDecoder) -> None:
        self._server, self._decoder = server, decoder

    def request(self, number: int) -> bytes:
        self._number = number
        return status_request(self._server)

    def replies(self, packet: Packet) -> Iterator[PingReply]:
        for message in self._decoder.streams.feed(packet):
            if message.type in ("status", "pong"):
                follow_up = ping(self._number) if message.type == "status" else None
                yield PingReply(self._number, follow_up=follow_up)
