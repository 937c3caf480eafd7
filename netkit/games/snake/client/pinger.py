"""Pinging from outside a game. A Ping with no ids is the one that every real program survives."""

from collections.abc import Iterator

from netkit.core.session import Pinger, PingReply
from netkit.games.snake.client.channel import first_number
from netkit.games.snake.codec.revisions import MODERN
from netkit.games.snake.codec.schema.modern_pb2 import GameMessage
from netkit.message import Packet


class SnakePinger(Pinger):
    def __init__(self) -> None:
        self._first_number = first_number()

    def request(self, number: int) -> bytes:
        ping = GameMessage(msg_seq=self._first_number + number, ping=GameMessage.PingMsg())
        return ping.SerializeToString()

    def replies(self, packet: Packet) -> Iterator[PingReply]:
        message = MODERN.codec.parse_leniently(packet.payload)
        kind = message and message.WhichOneof("Type")
        if message is not None and kind in ("ack", "ping"):
            remark = "echoed the Ping instead of sending an Ack" if kind == "ping" else ""
            yield PingReply(message.msg_seq - self._first_number, remark)
