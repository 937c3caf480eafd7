"""Pinging with `getinfo`, whose challenge the server sends back."""

import re
from collections.abc import Iterator

from netkit.core.session import Pinger, PingReply
from netkit.games.quake3.codec import getinfo
from netkit.message import Packet

_REPLY = rb"\xff{4}infoResponse\n(?:.*\\challenge\\netkit(\d{1,18}))?"


class Quake3Pinger(Pinger):
    burst = 10
    is_numbered = False  # some servers leave the challenge out

    def request(self, number: int) -> bytes:
        return getinfo(f"netkit{number}")

    def replies(self, packet: Packet) -> Iterator[PingReply]:
        if reply := re.match(_REPLY, packet.payload):
            yield PingReply(int(reply[1]) if reply[1] else None)
