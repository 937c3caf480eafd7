"""How robots steer: clear of snakes first, then towards food."""

from netkit.games.snake.codec.schema.modern_pb2 import Direction
from netkit.games.snake.model import OPPOSITE, STEPS, World

_WIDE_BERTH = 5
"""Robots give way early, so that they seldom spoil a test by killing the snake under test."""


def choose_direction(board: World, player_id: int) -> Direction:
    snake = board.snakes[player_id]
    occupied = board.occupied()
    other_heads = [other.cells[0] for other in board.snakes.values() if other is not snake]

    def cost(direction: Direction) -> tuple[bool, bool, int, int, bool]:
        cell = board.neighbour(snake.cells[0], direction)
        is_dead_end = all(board.neighbour(cell, onward) in occupied for onward in STEPS)
        clearance = min((board.distance(cell, head) for head in other_heads), default=_WIDE_BERTH)
        hunger = min((board.distance(cell, food) for food in board.food), default=0)
        is_turn = direction != snake.heading
        return cell in occupied, is_dead_end, -min(clearance, _WIDE_BERTH), hunger, is_turn

    return min((direction for direction in STEPS if direction != OPPOSITE[snake.heading]), key=cost)
