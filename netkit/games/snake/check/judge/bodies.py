"""Turning a State's key points into cells, as the master evidently meant them: the ENC rules."""

from enum import Enum
from itertools import pairwise
from typing import Any

from netkit.games.snake.check.judge.snapshot import SeenSnake, Snapshot
from netkit.games.snake.check.state import NodeState
from netkit.games.snake.codec.schema.modern_pb2 import GameState
from netkit.games.snake.model import STEPS, Cell


class _Encoding(Enum):
    """How a master writes the points after the head, and what is wrong with that."""

    OFFSETS = ""
    CELLS = "are cells of the field, not offsets from the point before"
    BACKWARDS = "are offsets towards the head, not towards the tail"


class SnakeReader:
    """Reads one master's snakes. With no size of the field, it reads only their heads."""

    def __init__(self, master: NodeState) -> None:
        self._master = master
        self._encoding = _Encoding.OFFSETS

    def read(self, state: Snapshot, earlier: Snapshot | None) -> bool:
        """Fill in the snakes. Returns False if `earlier`, a move ago, turns out to be misread."""
        former, befores = self._encoding, earlier.snakes if earlier else {}
        snakes = [
            (each, [(point.x, point.y) for point in each.points]) for each in state.proto.snakes
        ]
        for snake, points in snakes:
            self._learn_encoding(points, befores.get(snake.player_id), state.size)
        for snake, points in snakes:
            if points:
                before = befores.get(snake.player_id)
                state.snakes[snake.player_id] = self._read(snake, points, state, before)
            else:
                self._master.broken(
                    "ENC-1", [state.message], f"Snake {snake.player_id} has no points."
                )
        return self._encoding is former

    def _learn_encoding(
        self, points: list[Cell], before: SeenSnake | None, size: Cell | None
    ) -> None:
        """Change to another encoding if this snake makes sense in that, and not in the present."""
        if len(points) < 2 or size is None:
            return

        def fits(encoding: _Encoding) -> bool:
            offsets = _offsets(points, encoding, size)
            if offsets is None or before is None or before.cells[0] == points[0]:
                return offsets is not None
            (x, y), (dx, dy) = points[0], offsets[0]
            neck = (x + _sign(dx)) % size[0], (y + _sign(dy)) % size[1]
            return neck == before.cells[0] or abs(dx + dy) in (size[0] - 1, size[1] - 1)

        if not fits(self._encoding):
            # Cells may run on past an edge, but only those inside the field prove to be cells.
            others = (e for e in _Encoding if e is not _Encoding.CELLS or _are_inside(points, size))
            self._encoding = next(filter(fits, others), self._encoding)

    def _read(
        self, snake: Any, points: list[Cell], state: Snapshot, before: SeenSnake | None
    ) -> SeenSnake:
        master, id, size = self._master, snake.player_id, state.size
        heading = snake.head_direction if snake.HasField("head_direction") else None
        body = SeenSnake(points[:1], heading, snake.state == GameState.Snake.ALIVE, False)
        offsets = _offsets(points, self._encoding, size)
        if self._encoding is not _Encoding.OFFSETS:
            shown = " ".join(map(str, points[:3]))
            detail = f"The points of snake {id}, {shown}, {self._encoding.value}."
            master.broken("ENC-2", [state.message], detail)
        elif offsets is None:
            diagonal = next(point for point in points[1:] if all(point))
            detail = f"Snake {id} has the offset {diagonal}, which is not along one axis."
            master.broken("ENC-2", [state.message], detail)
        elif (0, 0) in offsets:
            detail = f"Snake {id} has the empty offset (0, 0)."
            master.broken("ENC-2", [state.message], detail, level="SHOULD")
        else:
            master.kept("ENC-2")
        if size is not None:
            body.cells = [self._head(id, points[0], state, before, size)]
            if offsets is not None and not (before is None and self._may_be_cells(points, size)):
                self._trace(body, offsets, state, before, size)
        return body

    def _may_be_cells(self, points: list[Cell], size: Cell) -> bool:
        """Whether offsets along the top or the left edge might as well be cells."""
        steps = _offsets(points, _Encoding.CELLS, size)
        return (
            self._encoding is _Encoding.OFFSETS
            and self._master.check.times_kept["MOVE-3", self._master.endpoint] == 0
            and steps is not None
            and _are_inside(points, size)
            and all(abs(dx + dy) == 1 for dx, dy in steps)
            and any(dx + dy > 1 for dx, dy in points[1:])
        )

    def _head(
        self, id: int, head: Cell, state: Snapshot, before: SeenSnake | None, size: Cell
    ) -> Cell:
        (x, y), (width, height) = head, size
        if 0 <= x < width and 0 <= y < height:
            self._master.kept("ENC-1")
            return head
        has_walked_off = "MOVE-2" in self._master.broken_at or (
            before is not None and abs(x - before.cells[0][0]) + abs(y - before.cells[0][1]) == 1
        )
        detail = f"The head of snake {id} is at {head}, outside a field of {width} x {height}."
        self._master.broken("MOVE-2" if has_walked_off else "ENC-1", [state.message], detail)
        return x % width, y % height

    def _trace(
        self,
        body: SeenSnake,
        offsets: list[Cell],
        state: Snapshot,
        before: SeenSnake | None,
        size: Cell,
    ) -> None:
        (x, y), (width, height), cells = body.cells[0], size, body.cells
        length = 1 + sum(abs(dx + dy) for dx, dy in offsets)
        before = before if before and before.is_whole else None
        ahead = STEPS[body.heading] if body.heading else (0, 0)
        for index, (dx, dy) in enumerate(offsets):
            side, span = (width, dx) if dx else (height, dy)
            short_way = span - side if span > 0 else span + side
            has_swollen = (
                before is not None
                and abs(short_way) < abs(span)
                and (
                    len(before.cells) + 1 < length
                    and ((x + _sign(-dx)) % width, (y + _sign(-dy)) % height) in before.cells
                )
            )
            along = dx * ahead[0] + dy * ahead[1]
            # Such an offset runs from one edge to the other, as hardly any snake does.
            spans_the_field = (
                abs(span) == side - 1
                and 0 <= x + dx < width
                and 0 <= y + dy < height
                and (before is None or (index == 0 and along > 0))
            )
            if abs(span) < side and (has_swollen or spans_the_field):
                if has_swollen or (index == 0 and along > 0):
                    right = (short_way, 0) if dx else (0, short_way)
                    detail = f"The offset {(dx, dy)} goes the long way round; it should be {right}."
                    self._master.broken("ENC-3", [state.message], detail)
                    length += abs(short_way) - abs(span)
                    span = short_way
                else:
                    del cells[1:]
                    return
            elif not (0 <= x + dx < width and 0 <= y + dy < height):
                self._master.kept("ENC-3")
            for _ in range(min(abs(span), width * height - len(cells) + 1)):
                x, y = ((x + _sign(span)) % width, y) if dx else (x, (y + _sign(span)) % height)
                cells.append((x, y))
        body.is_whole = True


def _offsets(points: list[Cell], encoding: _Encoding, size: Cell | None) -> list[Cell] | None:
    """The offsets that the points stand for, or None if they make no sense in this encoding."""
    offsets = points[1:]
    if encoding is _Encoding.BACKWARDS:
        offsets = [(-dx, -dy) for dx, dy in offsets]
    elif encoding is _Encoding.CELLS and size is not None:
        offsets = [
            (_shortest(x - from_x, size[0]), _shortest(y - from_y, size[1]))
            for (from_x, from_y), (x, y) in pairwise(points)
        ]
    return None if any(dx and dy for dx, dy in offsets) else offsets


def _are_inside(points: list[Cell], size: Cell) -> bool:
    return all(0 <= x < size[0] and 0 <= y < size[1] for x, y in points[1:])


def _shortest(span: int, side: int) -> int:
    return (span + side // 2) % side - side // 2


def _sign(number: int) -> int:
    return (number > 0) - (number < 0)
