"""Pinging with A2S_INFO. A challenge is answered, and kept for the requests that follow."""

from collections.abc import Iterator

from netkit.core.session import Pinger, PingReply
from netkit.games.a2s import codec
from netkit.message import Packet


class A2sPinger(Pinger):
    is_numbered = False
    _request = codec.INFO_REQUEST

    def request(self, number: int) -> bytes:
        return self._request

    def replies(self, packet: Packet) -> Iterator[PingReply]:
        if follow_up := codec.follow_up(packet.payload):
            self._request = follow_up
        if follow_up or codec.info_in(packet.payload):
            yield PingReply(None, follow_up=follow_up)
