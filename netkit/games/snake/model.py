"""The rules of the game: a torus, food, and snakes that move, grow and collide."""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from random import Random

from netkit.games.snake.codec.schema.modern_pb2 import DOWN, LEFT, RIGHT, UP, Direction

Cell = tuple[int, int]

STEPS: dict[Direction, Cell] = {UP: (0, -1), DOWN: (0, 1), LEFT: (-1, 0), RIGHT: (1, 0)}
OPPOSITE: dict[Direction, Direction] = {UP: DOWN, DOWN: UP, LEFT: RIGHT, RIGHT: LEFT}

_SPAWN_MARGIN = 2  # each way from the head: a 5 x 5 square
_DEAD_CELL_FOOD_CHANCE = 0.5


@dataclass
class SnakeBody:
    cells: deque[Cell]
    """The snake's cells, head first."""
    heading: Direction
    """The direction of the last move."""
    turn: Direction | None = None
    is_zombie: bool = False

    def steer(self, direction: Direction) -> bool:
        """Ask for a turn at the next move. False if that is not allowed."""
        if self.is_zombie or direction == OPPOSITE[self.heading]:
            return False
        self.turn = direction
        return True

    def abandon(self) -> None:
        self.is_zombie, self.turn = True, None


@dataclass
class Outcome:
    """What one move did, by player id."""

    points: Counter[int] = field(default_factory=Counter)
    dead: dict[int, SnakeBody] = field(default_factory=dict)


@dataclass
class World:
    width: int
    height: int
    snakes: dict[int, SnakeBody] = field(default_factory=dict)
    food: set[Cell] = field(default_factory=set)

    def neighbour(self, cell: Cell, direction: Direction) -> Cell:
        dx, dy = STEPS[direction]
        return (cell[0] + dx) % self.width, (cell[1] + dy) % self.height

    def distance(self, a: Cell, b: Cell) -> int:
        dx, dy = abs(a[0] - b[0]), abs(a[1] - b[1])
        return min(dx, self.width - dx) + min(dy, self.height - dy)

    def occupied(self) -> set[Cell]:
        return {cell for snake in self.snakes.values() for cell in snake.cells}

    def has_room(self) -> bool:
        return any(self._spawn_points())

    def spawn(self, player_id: int, random: Random) -> bool:
        """Place a new snake. False if there is no room."""
        heads = list(self._spawn_points())
        if not heads:
            return False
        head = random.choice(heads)
        to_tail = random.choice(self._tail_directions(head))
        cells = deque([head, self.neighbour(head, to_tail)])
        self.snakes[player_id] = SnakeBody(cells, heading=OPPOSITE[to_tail])
        return True

    def move(self) -> Outcome:
        """Move every snake, then judge collisions. Nothing here is left to chance."""
        outcome = Outcome()
        for player_id, snake in self.snakes.items():
            snake.heading, snake.turn = snake.turn or snake.heading, None
            snake.cells.appendleft(self.neighbour(snake.cells[0], snake.heading))
            if snake.cells[0] in self.food:
                outcome.points[player_id] += 1
            else:
                snake.cells.pop()
        self.food -= {snake.cells[0] for snake in self.snakes.values()}

        crowding = Counter(cell for snake in self.snakes.values() for cell in snake.cells)
        for player_id, snake in self.snakes.items():
            head = snake.cells[0]
            if crowding[head] > 1:
                outcome.dead[player_id] = snake
                outcome.points.update(
                    other_id
                    for other_id, other in self.snakes.items()
                    if other is not snake and head in other.cells
                )
        for player_id in outcome.dead:
            del self.snakes[player_id]
        return outcome

    def scatter_food(self, food_static: int, outcome: Outcome, random: Random) -> None:
        """Turn some of the dead into food, then top it up."""
        occupied = self.occupied()
        remains = {cell for snake in outcome.dead.values() for cell in snake.cells} - occupied
        self.food.update(
            cell for cell in sorted(remains) if random.random() < _DEAD_CELL_FOOD_CHANCE
        )
        alive = sum(not snake.is_zombie for snake in self.snakes.values())
        if (shortfall := food_static + alive - len(self.food)) > 0:
            empty = [
                cell for cell in self._cells() if cell not in occupied and cell not in self.food
            ]
            self.food.update(random.sample(empty, min(shortfall, len(empty))))

    def _cells(self) -> Iterator[Cell]:
        return product(range(self.width), range(self.height))

    def _spawn_points(self) -> Iterator[Cell]:
        margin = range(-_SPAWN_MARGIN, _SPAWN_MARGIN + 1)
        beside = {((x + dx) % self.width, y) for x, y in self.occupied() for dx in margin}
        blocked = {(x, (y + dy) % self.height) for x, y in beside for dy in margin} | self.food
        return (
            cell for cell in self._cells() if cell not in blocked and self._tail_directions(cell)
        )

    def _tail_directions(self, head: Cell) -> list[Direction]:
        return [
            direction for direction in STEPS if self.neighbour(head, direction) not in self.food
        ]
