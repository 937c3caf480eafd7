"""A bot: a player that steers itself, and joins again whenever it is out of the game."""

from netkit.core.discovery import Game
from netkit.core.node import NEVER
from netkit.core.session import Peer
from netkit.games.snake.client.member import SnakeMember, join_message
from netkit.games.snake.codec.schema.modern_pb2 import ROBOT, Direction, GameState, PlayerType
from netkit.games.snake.codec.states import board_of
from netkit.games.snake.model import OPPOSITE, STEPS, World
from netkit.games.snake.settings import SnakeClientSettings

_CLEARANCE = 5
"""Bots keep this far from other heads, so that they seldom kill the snake under test."""
_REJOIN_DELAY = 2.0


def choose_direction(board: World, player_id: int) -> Direction:
    snake = board.snakes[player_id]
    occupied = board.occupied()
    other_heads = [other.cells[0] for other in board.snakes.values() if other is not snake]

    def cost(direction: Direction) -> tuple[bool, bool, int, int, bool]:
        cell = board.neighbour(snake.cells[0], direction)
        is_dead_end = all(board.neighbour(cell, onward) in occupied for onward in STEPS)
        clearance = min((board.distance(cell, head) for head in other_heads), default=_CLEARANCE)
        food_distance = min((board.distance(cell, food) for food in board.food), default=0)
        is_turn = direction != snake.heading
        return cell in occupied, is_dead_end, -min(clearance, _CLEARANCE), food_distance, is_turn

    return min((direction for direction in STEPS if direction != OPPOSITE[snake.heading]), key=cost)


class SnakeBot(SnakeMember):
    def __init__(self, name: str, game: Game, peer: Peer, kind: PlayerType = ROBOT) -> None:
        request = join_message(SnakeClientSettings(name=name), game)
        request.join.player_type = kind
        super().__init__(peer, game, request)
        self._size = game.details["width"], game.details["height"]
        self._is_stopping = False

    def on_state(self, state: GameState, now: float) -> None:
        board, own_id = board_of(state, *self._size), self.channel.own_id
        if own_id is None or own_id not in board.snakes or board.snakes[own_id].is_zombie:
            self.join_at = min(self.join_at, now + _REJOIN_DELAY)
            return
        direction = choose_direction(board, own_id)
        if direction != board.snakes[own_id].heading:
            self.steer(direction, now)

    def on_outside(self, reason: str | None, now: float) -> None:
        self.finished = self._is_stopping
        self.join_at = NEVER if self.finished else now + _REJOIN_DELAY

    def stop(self, now: float) -> None:
        self.join_at, self._is_stopping = NEVER, True
        super().stop(now)
