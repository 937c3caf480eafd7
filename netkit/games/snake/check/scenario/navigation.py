"""Choosing the next move of all of a scenario's snakes, so that they die only on purpose."""

from collections.abc import Callable, Collection, Iterator
from enum import Enum
from itertools import permutations, product
from typing import NamedTuple

from netkit.games.snake.codec.schema.modern_pb2 import Direction
from netkit.games.snake.model import OPPOSITE, STEPS, Cell, SnakeBody, World

Cost = Callable[[Cell, Direction], float]
"""How far a snake still has to go, after a move from this cell in this direction."""

_CLEARANCE = 4
_LONGEST_MANOEUVRE = 4


class Contact(Enum):
    """What one snake's head meets of another."""

    TAIL = "the cell that a tail has just left"
    BODY = "a body"
    FLANK = "a body, out of reach of its head"
    """Only this shows whether the snake that is hit dies too: else it may have hit the other."""
    HEAD = "a head"

    def places(self, length: int) -> range:
        """Return where that is, in cells behind the other's head."""
        if self is Contact.HEAD:
            return range(1)
        if self is Contact.TAIL:
            return range(length, length + 1)
        return range(1 if self is Contact.BODY else 2, length)


class _Course(NamedTuple):
    moves: tuple[Direction, ...]
    trail: tuple[Cell, ...]
    """The cells that the head has been on, latest first, down to the tail at the start."""
    lengths: tuple[int, ...]
    """The snake's length at the start, and after each move."""

    @property
    def length(self) -> int:
        return self.lengths[-1]

    @property
    def ends_on_food(self) -> bool:
        return self.lengths[-1] > self.lengths[-2]

    def then(self, way: Direction, cell: Cell, *, eats: bool) -> "_Course":
        length = self.length + 1 if eats else self.length
        return _Course((*self.moves, way), (cell, *self.trail), (*self.lengths, length))

    def body_after(self, count: int) -> tuple[Cell, ...]:
        return self.trail[len(self.moves) - count :][: self.lengths[count]]


class Navigator:
    """Plans one tick. A stranger, which is any snake but ours, is expected to go straight."""

    def __init__(self, board: World, own: Collection[int], *, has_walls: bool) -> None:
        self.board, self.has_walls = board, has_walls
        self.own = [id for id in own if id in board.snakes]
        self.moves: dict[int, Direction] = {}
        self._excused: set[int] = set()
        self._occupied = board.occupied()
        self._reserved: set[Cell] = set()
        self._strangers = [body for id, body in board.snakes.items() if id not in own]

    def head(self, id: int) -> Cell:
        return self.board.snakes[id].cells[0]

    def distance(self, a: Cell, b: Cell) -> int:
        if self.has_walls:
            return abs(a[0] - b[0]) + abs(a[1] - b[1])
        return self.board.distance(a, b)

    def moves_to_cross(self, cell: Cell, direction: Direction) -> int:
        """Return how many moves in this direction take a head over the edge."""
        (x, y), (dx, dy) = cell, STEPS[direction]
        place, side = (x, self.board.width) if dx else (y, self.board.height)
        return side - place if dx + dy > 0 else place + 1

    def is_alone(self, id: int) -> bool:
        """Whether it has room for a few moves that no one has planned."""
        return self._clearance(self.head(id), self._hazards(id)) > 2

    def is_beside_another(self, id: int) -> bool:
        """Whether it could hit another snake on this move, which would explain its death."""
        others = self._occupied.difference(self.board.snakes[id].cells)
        return self._clearance(self.head(id), others) <= 2

    def excuse(self, id: int) -> bool:
        """Leave a snake for the caller to steer, if it is safe whichever way it goes."""
        cells = {self.board.neighbour(self.head(id), way) for way in self._ways(id)}
        if not cells.isdisjoint(self._occupied | self._reserved | self._threatened(id)):
            return False
        self._reserved |= cells
        self._excused.add(id)
        return True

    def seek(self, id: int, cost: Cost, *, eats: bool = False) -> None:
        """Choose the safe move that costs least."""
        board, head, threatened = self.board, self.head(id), self._threatened(id)
        blocked = self._occupied | self._reserved

        def danger(way: Direction) -> tuple[bool, bool, bool]:
            cell = board.neighbour(head, way)
            return (
                cell in blocked or self._is_walled(head, way),
                cell in threatened,
                all(board.neighbour(cell, onward) in blocked for onward in STEPS),
            )

        costs = {way: cost(head, way) for way in self._ways(id)}
        if any(danger(min(costs, key=costs.__getitem__))):
            # Keeping pace with whoever is in the way would leave them in the way for ever.
            for other in self._strangers:
                if (
                    other.heading in costs
                    and board.distance(head, other.cells[0]) <= 2 * _CLEARANCE
                ):
                    costs[other.heading] += 2

        def rank(way: Direction) -> tuple[float, ...]:
            is_needless_meal = board.neighbour(head, way) in board.food and not eats
            return *danger(way), costs[way], is_needless_meal, way != board.snakes[id].heading

        self.moves[id] = min(costs, key=rank)
        self._reserved.add(board.neighbour(head, self.moves[id]))

    def approach(self, id: int, goals: Collection[Cell], *, eats: bool = False) -> None:
        def left_from(cell: Cell) -> int:
            return min(self.distance(cell, goal) for goal in goals)

        def cost(cell: Cell, way: Direction) -> float:
            # With a goal straight behind, only the move after this one shows the use of turning.
            cell = self.board.neighbour(cell, way)
            onward = (self.board.neighbour(cell, each) for each in STEPS if each != OPPOSITE[way])
            return left_from(cell) + min(map(left_from, onward)) / 10

        self.seek(id, cost, eats=eats)

    def closest_pair(self, contact: Contact) -> tuple[int, int] | None:
        """Return an attacker and a victim. Both move, so an even distance stays even."""
        gaps = {
            (a, b): self.distance(self.head(a), self.head(b)) for a, b in permutations(self.own, 2)
        }
        fitting = (
            (attacker, victim)
            for (attacker, victim), gap in gaps.items()
            if any((gap + n) % 2 == 0 for n in contact.places(len(self.board.snakes[victim].cells)))
        )

        def way_to_go(pair: tuple[int, int]) -> int:
            return gaps[pair] + contact.places(len(self.board.snakes[pair[1]].cells))[0]

        return min(fitting, key=way_to_go, default=None)

    def bring_together(self, attacker: int, victim: int, contact: Contact) -> bool:
        """Move two snakes towards a contact, and say whether this move makes it."""
        for first, second in self._manoeuvres(attacker, victim, contact):
            for id, course in ((attacker, first), (victim, second)):
                self.moves[id] = course.moves[0]
                self._reserved.update(course.trail)
            return len(first.moves) == 1
        self.approach(attacker, [self.head(victim)])
        # From opposite sides of the field, both might otherwise set off the same way round.
        self.approach(victim, [self.board.neighbour(self.head(attacker), self.moves[attacker])])
        return False

    def unplanned(self) -> list[int]:
        return [id for id in self.own if id not in self.moves and id not in self._excused]

    def keep_apart(self, id: int) -> None:
        """Make for open space, and stay short."""
        board, hazards = self.board, self._hazards(id)
        # The others move too, so running beside one gains nothing.
        for other, body in board.snakes.items():
            if other != id:
                hazards |= {
                    board.neighbour(c, body.heading) for c in (body.cells[0], *self._lane(body, id))
                }

        stale_way = None if self.is_alone(id) else board.snakes[id].heading

        def cost(cell: Cell, way: Direction) -> float:
            cell = board.neighbour(cell, way)
            penalty = (2 if cell in board.food else 0) + (0.5 if way == stale_way else 0)
            return penalty - self._clearance(cell, hazards)

        self.seek(id, cost)

    def bite_itself(self, id: int) -> None:
        """Coil a long snake, until its head meets its body."""
        head, body = self.head(id), list(self.board.snakes[id].cells)[3:-1]

        def left_after(way: Direction) -> int:
            cell = self.board.neighbour(head, way)
            return min(self.distance(cell, each) for each in body)

        self.moves[id] = min(self._ways(id), key=left_after)
        self._reserved.add(self.board.neighbour(head, self.moves[id]))

    def _hazards(self, id: int) -> set[Cell]:
        snakes = (body for other, body in self.board.snakes.items() if other != id)
        return self._threatened(id).union(*(body.cells for body in snakes))

    def _clearance(self, cell: Cell, hazards: set[Cell]) -> int:
        return min([_CLEARANCE, *(self.board.distance(cell, hazard) for hazard in hazards)])

    def _ways(self, id: int) -> list[Direction]:
        return [way for way in STEPS if way != OPPOSITE[self.board.snakes[id].heading]]

    def _is_walled(self, cell: Cell, way: Direction) -> bool:
        return self.has_walls and self.moves_to_cross(cell, way) == 1

    def _threatened(self, id: int) -> set[Cell]:
        """Return the cells where a stranger would run into this snake before it had passed."""
        heads = (stranger.cells[0] for stranger in self._strangers if not stranger.is_zombie)
        cells = {self.board.neighbour(head, way) for head in heads for way in STEPS}
        return cells.union(*(self._lane(stranger, id) for stranger in self._strangers))

    def _lane(self, stranger: SnakeBody, id: int) -> Iterator[Cell]:
        cell = stranger.cells[0]
        for _ in range(len(self.board.snakes[id].cells) + 1):
            yield (cell := self.board.neighbour(cell, stranger.heading))

    def _manoeuvres(
        self, attacker: int, victim: int, contact: Contact
    ) -> Iterator[tuple[_Course, _Course]]:
        """Yield the ways to the contact that have no other on the way, shortest first."""
        snakes = self.board.snakes
        reach = 2 * _LONGEST_MANOEUVRE + len(snakes[victim].cells)
        if self.distance(self.head(attacker), self.head(victim)) > reach:
            return
        others = self._occupied - {*snakes[attacker].cells, *snakes[victim].cells}
        courses = (self._courses(id, others | self._threatened(id)) for id in (attacker, victim))
        for firsts, seconds in zip(*courses, strict=True):
            by_end: dict[Cell, list[_Course]] = {}
            for course in firsts:
                by_end.setdefault(course.trail[0], []).append(course)
            for second in seconds:
                places = (n for n in contact.places(second.length) if n < len(second.trail))
                for first in (course for n in places for course in by_end.get(second.trail[n], ())):
                    if _are_apart_until_the_end(first, second, contact) and (
                        contact is not Contact.FLANK or self._is_out_of_reach(first, second, others)
                    ):
                        yield first, second

    def _is_out_of_reach(self, attacker: _Course, victim: _Course, others: set[Cell]) -> bool:
        """Whether the victim would meet no snake or edge on its last move, wherever it turned."""

        def reach(course: _Course) -> set[Cell]:
            return {self.board.neighbour(course.trail[1], way) for way in STEPS} - {course.trail[2]}

        before = len(victim.moves) - 1
        bodies = others.union(attacker.body_after(before), victim.body_after(before))
        is_at_an_edge = any(self.moves_to_cross(victim.trail[1], way) == 1 for way in STEPS)
        return not is_at_an_edge and reach(victim).isdisjoint(bodies | reach(attacker))

    def _courses(self, id: int, blocked: set[Cell]) -> Iterator[list[_Course]]:
        """Yield a snake's courses of one move, then of two, and so on. None ends on food."""
        snake = self.board.snakes[id]
        courses = [_Course((), tuple(snake.cells), (len(snake.cells),))]
        for _ in range(_LONGEST_MANOEUVRE):
            courses = [
                course.then(way, cell, eats=cell in self.board.food)
                for course, way in product(courses, STEPS)
                if (cell := self.board.neighbour(course.trail[0], way)) not in blocked
                and cell not in course.trail[: course.length]
                and not self._is_walled(course.trail[0], way)
            ]
            yield [course for course in courses if not course.ends_on_food]


def _are_apart_until_the_end(first: _Course, second: _Course, contact: Contact) -> bool:
    """Whether neither head is on the other snake, or where that just was, before it is meant."""
    last = len(first.moves)
    for count in range(1, last + 1):
        for mover, other in ((first, second), (second, first)):
            is_meant = count == last and (mover is first or contact is Contact.HEAD)
            near = (*other.body_after(count), *other.body_after(count - 1))
            if not is_meant and mover.body_after(count)[0] in near:
                return False
    return True
