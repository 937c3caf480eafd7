"""From a snake's key points to its cells, and the ENC rules on the way."""

from dataclasses import dataclass
from typing import Any

from netkit.conformance.rules import Level
from netkit.games.snake.check.state import NodeState
from netkit.games.snake.codec.schema.modern_pb2 import Direction, GameState
from netkit.games.snake.decoder import SnakeMessage
from netkit.games.snake.model import STEPS, Cell


@dataclass(slots=True)
class SeenSnake:
    cells: list[Cell]
    heading: Direction
    is_alive: bool


class SnakeReader:
    """For the snakes of one State. With no `size`, only their heads can be placed."""

    def __init__(self, master: NodeState, message: SnakeMessage, size: Cell | None) -> None:
        self._master, self._message, self._size = master, message, size

    def read(self, snake: Any, before: SeenSnake | None) -> SeenSnake | None:
        points = [(point.x, point.y) for point in snake.points]
        if not points:
            self._broken("ENC-1", f"a head for snake {snake.player_id}", "no points")
            return None
        cells, offsets = points[:1], self._offsets(snake.player_id, points)
        if self._size is not None:
            head = self._head(snake.player_id, points[0], before, self._size)
            cells = self._trace(head, offsets, snake.head_direction, before, self._size)
        return SeenSnake(cells, snake.head_direction, snake.state == GameState.Snake.ALIVE)

    def _offsets(self, id: int, points: list[Cell]) -> list[Cell]:
        head, *offsets = points
        if diagonal := next((offset for offset in offsets if all(offset)), None):
            self._broken(
                "ENC-2", "an offset along one axis", f"{diagonal} after the head at {head}"
            )
            return []
        if (0, 0) in offsets:
            self._broken("ENC-2", "no empty offset", f"(0, 0) in snake {id}", level="SHOULD")
        self._master.kept("ENC-2")
        return offsets

    def _head(self, id: int, head: Cell, before: SeenSnake | None, size: Cell) -> Cell:
        (x, y), (width, height) = head, size
        if 0 <= x < width and 0 <= y < height:
            self._master.kept("ENC-1")
            return head
        has_walked_off = self._master.check.is_broken(self._master.endpoint, "MOVE-2") or (
            before is not None and abs(x - before.cells[0][0]) + abs(y - before.cells[0][1]) == 1
        )
        seen = f"snake {id} at {head} on a field of {width} x {height}"
        self._broken("MOVE-2" if has_walked_off else "ENC-1", "a head inside the field", seen)
        return x % width, y % height

    def _trace(
        self,
        head: Cell,
        offsets: list[Cell],
        heading: Direction,
        before: SeenSnake | None,
        size: Cell,
    ) -> list[Cell]:
        (x, y), (width, height), cells = head, size, [head]
        length = 1 + sum(abs(dx + dy) for dx, dy in offsets)
        for index, (dx, dy) in enumerate(offsets):
            side, span = (width, dx) if dx else (height, dy)
            short_way = span - side if span > 0 else span + side
            has_swollen = (
                before is not None
                and length - abs(span) + abs(short_way) <= len(before.cells) + 1 < length
            )
            points_ahead = (
                index == 0
                and abs(span) == side - 1
                and (dx * STEPS[heading][0] + dy * STEPS[heading][1]) > 0
            )
            if abs(span) < side and (has_swollen or points_ahead):
                right = (short_way, 0) if dx else (0, short_way)
                self._broken("ENC-3", f"the offset {right}", f"{(dx, dy)}, the long way round")
                span = short_way
            elif not (0 <= x + dx < width and 0 <= y + dy < height):
                self._master.kept("ENC-3")
            sign = 1 if span > 0 else -1
            for _ in range(min(abs(span), width * height - len(cells) + 1)):
                x, y = ((x + sign) % width, y) if dx else (x, (y + sign) % height)
                cells.append((x, y))
        return cells

    def _broken(self, rule: str, expected: str, seen: str, level: Level | None = None) -> None:
        self._master.broken(rule, [self._message], expected, seen, level=level)
