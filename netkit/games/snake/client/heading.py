"""Which way a snake is going. Its moves tell, since some masters never update `head_direction`."""

from netkit.games.snake.codec.constants import SIDE_LIMITS
from netkit.games.snake.codec.schema.modern_pb2 import DOWN, LEFT, RIGHT, UP, Direction, GameState
from netkit.games.snake.model import Cell


def head_of(snake: GameState.Snake) -> Cell | None:
    return (snake.points[0].x, snake.points[0].y) if snake.points else None


def heading_of(
    snake: GameState.Snake, earlier_head: Cell | None, earlier_heading: Direction | None
) -> Direction:
    """Return the direction of its last move, given what the State before showed."""
    head = head_of(snake)
    if head is None or earlier_head is None or earlier_heading is None:
        return snake.head_direction
    dx, dy = head[0] - earlier_head[0], head[1] - earlier_head[1]
    if dx and dy:  # a State is missing, and it turned meanwhile: the last move was the other one
        dx, dy = (0, dy) if earlier_heading in (LEFT, RIGHT) else (dx, 0)
    if not (dx or dy):
        return earlier_heading
    has_wrapped = abs(dx + dy) > SIDE_LIMITS[0] // 2
    forwards, backwards = (RIGHT, LEFT) if dx else (DOWN, UP)
    return forwards if (dx + dy > 0) != has_wrapped else backwards
