"""A World to and from the GameState that carries it."""

from collections import deque
from collections.abc import Iterable, Iterator
from ipaddress import ip_address
from itertools import groupby, islice, pairwise

from netkit.games.snake.codec.schema.modern_pb2 import GamePlayer, GamePlayers, GameState
from netkit.games.snake.model import STEPS, Cell, SnakeBody, World
from netkit.message import Endpoint
from netkit.wire.protobuf.mapping import text_of


def state_of(board: World, order: int, players: Iterable[GamePlayer]) -> GameState:
    snakes = [
        GameState.Snake(
            player_id=player_id,
            points=[GameState.Coord(x=x, y=y) for x, y in _key_points(board, snake)],
            state=GameState.Snake.ZOMBIE if snake.is_zombie else GameState.Snake.ALIVE,
            head_direction=snake.heading,
        )
        for player_id, snake in board.snakes.items()
    ]
    foods = [GameState.Coord(x=x, y=y) for x, y in sorted(board.food)]
    return GameState(
        state_order=order, snakes=snakes, foods=foods, players=GamePlayers(players=players)
    )


def board_of(state: GameState, width: int, height: int) -> World:
    board = World(width, height, food={(food.x, food.y) for food in state.foods})
    for snake in state.snakes:
        if snake.points:
            cells = deque(islice(_cells(snake, width, height), width * height))
            is_zombie = getattr(snake, "state", None) == GameState.Snake.ZOMBIE  # v2 has none
            board.snakes[snake.player_id] = SnakeBody(
                cells, snake.head_direction, is_zombie=is_zombie
            )
    return board


def _key_points(board: World, snake: SnakeBody) -> Iterator[Cell]:
    """The head, then each straight run as an offset that follows the body across the edges."""
    yield snake.cells[0]
    steps = (
        next(
            step for direction, step in STEPS.items() if board.neighbour(cell, direction) == behind
        )
        for cell, behind in pairwise(snake.cells)
    )
    for (dx, dy), run in groupby(steps):
        length = len(list(run))
        yield dx * length, dy * length


def _cells(snake: GameState.Snake, width: int, height: int) -> Iterator[Cell]:
    head, *offsets = snake.points
    x, y = head.x % width, head.y % height
    yield x, y
    for offset in offsets:
        for _ in range(abs(offset.x)):
            x = (x + (1 if offset.x > 0 else -1)) % width
            yield x, y
        for _ in range(abs(offset.y)):
            y = (y + (1 if offset.y > 0 else -1)) % height
            yield x, y


def listed_endpoint(player: GamePlayer) -> Endpoint | None:
    """Where a State says that a player is. Java programs write `/10.0.0.1`."""
    try:
        host = ip_address(text_of(player.ip_address).rpartition("/")[2])
    except ValueError:
        return None
    return Endpoint.of(str(host), player.port) if 0 < player.port <= 65535 else None
