"""One State, taken apart."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from netkit.games.snake.codec.constants import SIDE_LIMITS
from netkit.games.snake.codec.schema.modern_pb2 import VIEWER, Direction
from netkit.games.snake.decoder import SnakeMessage
from netkit.games.snake.model import STEPS, Cell

_DIRECTIONS = {step: direction for direction, step in STEPS.items()}


@dataclass(slots=True)
class SeenSnake:
    cells: list[Cell]
    heading: Direction | None
    """Its head_direction, which may be wrong, or missing."""
    is_alive: bool
    is_whole: bool
    """Whether its body could be read. If not, `cells` has only the head."""


class Snapshot:
    def __init__(self, message: SnakeMessage, config: Any, now: float) -> None:
        self.proto = state = message.proto.state.state
        self.message, self.time, self.order = message, now, state.state_order
        self.ticked_at = now
        """When the snakes last moved, which for an extra State is before its own time."""
        self.players: dict[int, Any] = {player.id: player for player in state.players.players}
        self.food: set[Cell] = {(food.x, food.y) for food in state.foods}
        self.snakes: dict[int, SeenSnake] = {}
        sides = (0, 0) if config is None else (config.width, config.height)
        is_sized = all(0 < side <= 10 * SIDE_LIMITS[1] for side in sides)
        self.size: Cell | None = sides if is_sized else None

    @property
    def is_whole(self) -> bool:
        """Whether every snake's cells are known."""
        return self.size is not None and all(body.is_whole for body in self.snakes.values())

    def role_of(self, player_id: int) -> int | None:
        return self.players[player_id].role if player_id in self.players else None

    def is_playing(self, player_id: int) -> bool:
        return self.role_of(player_id) not in (None, VIEWER)

    def has_role(self, role: int) -> list[int]:
        return [player.id for player in self.players.values() if player.role == role]

    def has_living_snake(self, player_id: int) -> bool:
        return player_id in self.snakes and self.snakes[player_id].is_alive

    def is_standstill(self, before: "Snapshot") -> bool:
        """Whether no snake has moved or died."""
        return all(
            id in self.snakes and self.snakes[id].cells[0] == body.cells[0]
            for id, body in before.snakes.items()
        )

    def is_one_move_after(self, before: "Snapshot") -> bool:
        """Whether each snake that is in both has its neck where its head was."""
        ids = self.snakes.keys() & before.snakes.keys()
        return bool(ids) and all(
            self.snakes[id].cells[1:2] == before.snakes[id].cells[:1] for id in ids
        )

    def is_out_of_danger(self, player_id: int) -> bool:
        """Whether a snake can hit nothing in the next two moves."""
        body = self.snakes[player_id]
        near = {cell for each in self.square(body.cells[0]) for cell in self.square(each)}
        is_clear = near.isdisjoint(self.occupied(but=player_id))
        return self.is_whole and is_clear and self.square(body.cells[0]).isdisjoint(body.cells[3:])

    def occupied(self, but: int | None = None) -> set[Cell]:
        return {cell for id, body in self.snakes.items() if id != but for cell in body.cells}

    def trails(self) -> set[Cell]:
        """The snakes, and wherever their tails may have been a tick ago."""
        tails = (body.cells[-1] for body in self.snakes.values())
        return self.occupied() | {self.step(tail, way) for tail in tails for way in STEPS}

    def step(self, cell: Cell, direction: Direction) -> Cell:
        (dx, dy), (width, height) = STEPS[direction], self.size or (1, 1)
        return (cell[0] + dx) % width, (cell[1] + dy) % height

    def faces_an_edge(self, cell: Cell, direction: Direction) -> bool:
        dx, dy = STEPS[direction]
        return self.step(cell, direction) != (cell[0] + dx, cell[1] + dy)

    def direction(self, start: Cell, end: Cell) -> Direction | None:
        width, height = self.size or (1, 1)
        # Adding 1 first turns a step back, across the edge or not, into -1.
        dx, dy = (end[0] - start[0] + 1) % width - 1, (end[1] - start[1] + 1) % height - 1
        return _DIRECTIONS.get((dx, dy))

    def course(self, player_id: int) -> Direction | None:
        """The way that a snake points, going by its body."""
        cells = self.snakes[player_id].cells
        return self.direction(cells[1], cells[0]) if len(cells) > 1 else None

    def square(self, centre: Cell) -> set[Cell]:
        (x, y), (width, height) = centre, self.size or (1, 1)
        return {((x + dx) % width, (y + dy) % height) for dx in range(-2, 3) for dy in range(-2, 3)}

    def has_room(self, obstacles: Iterable[Cell]) -> bool:
        width, height = self.size or (0, 0)
        beside = {((x + dx) % width, y) for x, y in obstacles for dx in range(-2, 3)}
        near = ((x, (y + dy) % height) for x, y in beside for dy in range(-2, 3))
        return 5 * len(beside) < width * height or len(set(near)) < width * height
