"""A robot player. It joins again whenever it finds itself out of the game."""

from netkit.core.discovery import Game
from netkit.core.node import NEVER
from netkit.core.session import Peer
from netkit.games.snake.autopilot import choose_direction
from netkit.games.snake.client.member import Member, join_message
from netkit.games.snake.codec.schema.modern_pb2 import ROBOT, GameMessage, GameState, PlayerType
from netkit.games.snake.codec.states import board_of
from netkit.games.snake.settings import SnakeClientSettings

_REST = 2.0


class SnakeBot(Member):
    def __init__(self, name: str, game: Game, peer: Peer, kind: PlayerType = ROBOT) -> None:
        super().__init__(peer, game)
        self._size = game.details["width"], game.details["height"]
        self._request = join_message(SnakeClientSettings(name=name), game)
        self._request.join.player_type = kind
        self._join_at = -NEVER
        self._is_stopping = False

    def advance(self, now: float) -> float:
        if now >= self._join_at:
            self._join_at = NEVER
            self.begin_join(self._request, now)
        return min(super().advance(now), self._join_at)

    def on_state(self, state: GameState, now: float) -> None:
        board, own_id = board_of(state, *self._size), self.link.own_id
        if own_id is None or own_id not in board.snakes or board.snakes[own_id].is_zombie:
            self._join_at = min(self._join_at, now + _REST)
            return
        direction = choose_direction(board, own_id)
        if direction != board.snakes[own_id].heading:
            self.link.send(GameMessage(steer=GameMessage.SteerMsg(direction=direction)), now)

    def on_outside(self, reason: str | None, now: float) -> None:
        self.finished = self._is_stopping
        self._join_at = NEVER if self.finished else now + _REST

    def stop(self, now: float) -> None:
        self._join_at, self._is_stopping = NEVER, True
        super().stop(now)
