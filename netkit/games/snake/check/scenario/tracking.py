"""Following a live game from its States, however they are numbered and drawn."""

from collections import deque
from itertools import islice

from netkit.core.node import NEVER
from netkit.games.snake.client.heading import heading_of
from netkit.games.snake.codec.schema.modern_pb2 import GameState
from netkit.games.snake.codec.states import board_of
from netkit.games.snake.model import OPPOSITE, SnakeBody, World


class BoardTracker:
    """Trusts only the heads and their moves. The judge sees to the rest."""

    def __init__(self, width: int, height: int, tick: float) -> None:
        self.board, self.state = World(width, height), GameState()
        self.ticks = 0
        self.last_tick_at = -NEVER
        self._tick = tick
        self._recent: deque[tuple[int, object]] = deque(maxlen=8)

    def update(self, state: GameState, now: float) -> bool:
        """Take a State, and say whether it was new. Some masters use a state_order twice."""
        version = state.state_order, state.snakes
        if version in self._recent or (self._recent and state.state_order < self.state.state_order):
            return False
        self._recent.append(version)
        before, board = self.board, board_of(state, self.board.width, self.board.height)
        scores = {player.id: player.score for player in state.players.players}
        for snake in state.snakes:
            if (id := snake.player_id) in board.snakes:
                _mend(board, snake, before.snakes.get(id), scores.get(id, 0))
        has_moved = any(
            body.cells[0] != before.snakes[id].cells[0]
            for id, body in board.snakes.items()
            if id in before.snakes
        )
        if has_moved or now - self.last_tick_at > self._tick / 2:  # or it is an extra State
            self.ticks, self.last_tick_at = self.ticks + 1, now
        self.board, self.state = board, state
        return True


def _mend(board: World, snake: GameState.Snake, before: SnakeBody | None, score: int) -> None:
    """Correct a snake's heading, and its body if that does not follow the head."""
    body = board.snakes[snake.player_id]
    head = body.cells[0]
    if before is not None:
        body.heading = heading_of(snake, before.cells[0], before.heading)
    neck = board.neighbour(head, OPPOSITE[body.heading])
    is_straight = not any(point.x and point.y for point in snake.points[1:])
    if not (is_straight and list(islice(body.cells, 1, 2)) == [neck]):
        trail = [cell for cell in before.cells if cell not in (head, neck)] if before else []
        body.cells = deque([head, neck, *trail[: max(score, 0)]])
