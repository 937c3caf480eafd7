"""`broadcast snake`: a game that can be seen but not played."""

from itertools import count

from netkit.core.announcer import Announcer
from netkit.games.snake.codec.announcements import announcement
from netkit.games.snake.codec.constants import GROUP
from netkit.games.snake.codec.schema.modern_pb2 import MASTER, GameMessage, GamePlayer
from netkit.games.snake.codec.summaries import SUMMARIES
from netkit.games.snake.decoder import read
from netkit.games.snake.settings import GameSettings
from netkit.message import Endpoint

_HOST = GamePlayer(name="netkit", id=1, role=MASTER, score=0)
_REFUSAL = GameMessage.ErrorMsg(error_message="this game is only a test announcement from netkit")


class SnakeAnnouncer(Announcer):
    def __init__(self, settings: GameSettings, interval: float, limit: int | None) -> None:
        super().__init__(GROUP, interval, limit)
        self._settings = settings
        self._numbers = count(1)

    def announcement(self) -> bytes:
        return announcement(next(self._numbers), self._settings, [_HOST], can_join=True)

    def receive(self, payload: bytes, source: Endpoint, now: float) -> None:
        message = read(payload)
        kind = message.WhichOneof("Type") if message else None
        if message is None or kind is None:
            self.note_response(
                source, "malformed", f"bytes that are not Snake: {payload[:32].hex()}", now
            )
            return
        self.note_response(source, kind, SUMMARIES[kind](message), now)
        if kind == "discover":
            self.send(self.announcement(), source)
        elif kind == "ping":
            ack = GameMessage(msg_seq=message.msg_seq, sender_id=_HOST.id, ack=GameMessage.AckMsg())
            self.send(ack.SerializeToString(), source)
        elif kind == "join":
            error = GameMessage(msg_seq=next(self._numbers), sender_id=_HOST.id, error=_REFUSAL)
            self.send(error.SerializeToString(), source)

    def overhear(self, payload: bytes, source: Endpoint, now: float) -> None:
        message = read(payload)
        if message is not None and message.HasField("discover"):
            self.receive(payload, source, now)
