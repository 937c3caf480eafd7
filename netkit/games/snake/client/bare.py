"""`send` from outside a game: no Join, no ids, no resends."""

from collections import deque
from collections.abc import Iterable

from netkit.core.exchange import Exchange
from netkit.core.session import SendOptions
from netkit.games.snake.codec.constants import ACKNOWLEDGED_TYPES
from netkit.games.snake.codec.schema.modern_pb2 import GameMessage
from netkit.games.snake.decoder import read
from netkit.message import Endpoint
from netkit.wire.protobuf.mapping import text_of


class Bare(Exchange):
    def __init__(
        self,
        peer: Endpoint,
        defaults: GameMessage,
        messages: Iterable[GameMessage],
        order: SendOptions,
        kind: str,
    ) -> None:
        self._defaults, self._kind = defaults, kind
        self._numbers: deque[int] = deque(maxlen=1000)
        payloads = (self._encode(message, number) for number, message in enumerate(messages, 1))
        super().__init__(
            peer, payloads, order, reply_is_due=kind in (*ACKNOWLEDGED_TYPES, "discover")
        )

    def is_answer(self, payload: bytes) -> bool:
        reply = read(payload)
        if reply is None:
            return False
        kind: str | None = reply.WhichOneof("Type")
        if kind == "error":
            self.failure = f'the master refused: "{text_of(reply.error.error_message)}"'
            return True
        if self._kind == "discover":
            return kind == "announcement"
        return (kind == "ack" or kind == self._kind == "ping") and reply.msg_seq in self._numbers

    def _encode(self, message: GameMessage, number: int) -> bytes:
        whole = GameMessage(msg_seq=number)
        whole.MergeFrom(self._defaults)
        whole.MergeFrom(message)
        self._numbers.append(whole.msg_seq)
        return whole.SerializeToString()
