"""A correct node, with its messages tampered with on their way out and in."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from netkit.core.node import Node, Send
from netkit.games.snake.codec.schema.modern_pb2 import GameMessage
from netkit.games.snake.decoder import read
from netkit.games.snake.settings import SnakeServerSettings
from netkit.message import Endpoint


@dataclass
class Intercepted:
    """A message on its way out or in, for a fault to alter."""

    message: Any
    peer: Endpoint
    settings: SnakeServerSettings
    memory: dict[object, Any]
    trailer: bytes = b""
    is_dropped: bool = False
    replies: list[GameMessage] = field(default_factory=list)

    @property
    def state(self) -> Any:
        return self.message.state.state

    @property
    def game(self) -> Any:
        return self.message.announcement.games[0]

    def players(self, role: int) -> Iterator[Any]:
        return (player for player in self.state.players.players if player.role == role)

    def absorb(self) -> None:
        """Acknowledge an incoming message, and keep it from the node."""
        ids = {"sender_id": self.message.receiver_id, "receiver_id": self.message.sender_id}
        self.replies.append(GameMessage(msg_seq=self.message.msg_seq, ack={}, **ids))
        self.is_dropped = True


Alteration = Callable[[Intercepted], None]


class FaultInjector(Node):
    def __init__(
        self, node: Node, faults: dict[tuple[str, str], Alteration], settings: SnakeServerSettings
    ) -> None:
        super().__init__()
        self._node, self._faults, self._settings = node, faults, settings
        self._memory: dict[object, Any] = {}

    def receive(self, payload: bytes, source: Endpoint, now: float) -> None:
        self._pass_in(self._node.receive, payload, source, now)

    def overhear(self, payload: bytes, source: Endpoint, now: float) -> None:
        self._pass_in(self._node.overhear, payload, source, now)

    def advance(self, now: float) -> float:
        deadline = self._node.advance(now)
        self._pass_out()
        return deadline

    def stop(self, now: float) -> None:
        self._node.stop(now)
        self._pass_out()

    def _pass_in(
        self,
        handle: Callable[[bytes, Endpoint, float], None],
        payload: bytes,
        source: Endpoint,
        now: float,
    ) -> None:
        if altered := self._alter("in", Send(payload, source)):
            handle(altered.payload, source, now)
        self._pass_out()

    def _pass_out(self) -> None:
        self.finished, self.failure = self._node.finished, self._node.failure
        for action in self._node.take_actions():
            if not isinstance(action, Send):
                self._actions.append(action)
            elif altered := self._alter("out", action):
                self.send(altered.payload, altered.to)

    def _alter(self, direction: str, send: Send) -> Send | None:
        message = read(send.payload)
        alter = message and self._faults.get((direction, message.WhichOneof("Type")))
        if not alter:
            return send
        packet = Intercepted(message, send.to, self._settings, self._memory)
        alter(packet)
        for reply in packet.replies:
            self.send(reply.SerializeToString(), send.to)
        return (
            None
            if packet.is_dropped
            else Send(packet.message.SerializePartialToString() + packet.trailer, packet.peer)
        )
