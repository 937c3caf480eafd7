"""`send` inside a game: join, do what was asked, leave."""

from collections import deque

from netkit.core.discovery import Game
from netkit.core.node import NEVER
from netkit.core.session import Peer, SendOptions, SendSession
from netkit.games.snake.client.member import Member, Phase
from netkit.games.snake.codec.schema.modern_pb2 import GameMessage, GameState
from netkit.games.snake.decoder import SnakeMessage
from netkit.message import Message


class Visit(Member, SendSession):
    """On its own, it leaves at the first State."""

    def __init__(self, peer: Peer, game: Game | None, request: GameMessage) -> None:
        super().__init__(peer, game)
        self._request: GameMessage | None = request
        self.asked: deque[int] = deque(maxlen=1000)
        """The numbers of the messages sent on the user's behalf."""
        self.telling_state: int | None = None
        """The order of a State that the user should see."""

    def advance(self, now: float) -> float:
        if self._request is not None:
            self.begin_join(self._request, now)
            self._request = None
        return super().advance(now)

    def on_joined(self, now: float) -> None:
        name, player_id = self.join_request.join.player_name, self.link.own_id
        self.report("joined", f'joined as "{name}", id {player_id}', name=name, id=player_id)

    def on_state(self, state: GameState, now: float) -> None:
        self.telling_state = state.state_order
        self.begin_leave(now)

    def on_outside(self, reason: str | None, now: float) -> None:
        if self.leave_number is not None:
            confirmed = not self.link.awaits(self.leave_number)
            text = "left the game" + ("" if confirmed else "; the master did not acknowledge that")
            self.report("left", text, confirmed=confirmed)
        super().on_outside(reason, now)

    def concerns_user(self, message: Message) -> bool:
        if not isinstance(message, SnakeMessage):
            return True
        number = message.proto.msg_seq
        is_ours = number in (self.join_request.msg_seq, self.leave_number) or number in self.asked
        if message.packet.src != self.peer.endpoint:
            return is_ours and message.type != "ack"
        if message.type == "state" and message.proto.state.state.state_order == self.telling_state:
            self.telling_state = None
            return True
        return is_ours if message.type == "ack" else message.type not in ("state", "ping")


class Errand(Visit):
    """Delivers one message, `order.count` times."""

    def __init__(
        self,
        peer: Peer,
        game: Game | None,
        request: GameMessage,
        message: GameMessage,
        order: SendOptions,
    ) -> None:
        super().__init__(peer, game, request)
        self._message = message
        self._order = order
        self._unsent = order.count
        self._due = NEVER

    def advance(self, now: float) -> float:
        if now >= self._due and self.phase is Phase.PLAYING:
            if self._unsent:
                self._deliver(now)
            else:
                self._conclude(now)
        deadline = super().advance(now)
        return min(deadline, self._due) if self.phase is Phase.PLAYING else deadline

    def on_joined(self, now: float) -> None:
        super().on_joined(now)
        self._due = now

    def on_state(self, state: GameState, now: float) -> None:
        if not self._unsent and not self._is_waiting():
            super().on_state(state, now)  # the first State that can show the effect

    def concerns_user(self, message: Message) -> bool:
        is_asked_ack = (
            isinstance(message, SnakeMessage)
            and self._message.HasField("ack")
            and message.proto.msg_seq in self.asked
        )
        return is_asked_ack or super().concerns_user(message)

    def _deliver(self, now: float) -> None:
        self.asked.append(self.link.send(self._message, now))
        self._unsent -= 1
        self._due = self._due + self._order.interval if self._unsent else now + self._order.wait

    def _conclude(self, now: float) -> None:
        if self._is_waiting():
            kind = self._message.WhichOneof("Type")
            self.failure = f"the master did not acknowledge the {kind} in {self._order.wait:g} s"
        self.begin_leave(now)

    def _is_waiting(self) -> bool:
        return any(map(self.link.awaits, self.asked))
