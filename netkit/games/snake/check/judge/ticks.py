"""Playing one tick again, from the State before it to the State after."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from netkit.conformance.figures import CellDetail
from netkit.conformance.scorecard import chance_of_at_least
from netkit.games.snake.check.judge.snapshot import SeenSnake, Snapshot
from netkit.games.snake.check.state import NodeState, Streaks
from netkit.games.snake.codec.schema.modern_pb2 import DOWN, UP, Direction
from netkit.games.snake.model import OPPOSITE, STEPS, Cell

_ENOUGH_DEAD_CELLS = 20
_LONGEST_DOUBT = 10
"""How many ticks to wait for a sideways move, which tells a wrong heading from a flipped y."""
FLIPPED = {UP: DOWN, DOWN: UP}


class SeenMove(NamedTuple):
    """A snake's move, in the directions by which its master would be steered."""

    course: Direction | None
    way: Direction


@dataclass
class Habits:
    """What earlier ticks have shown of a master."""

    dead_cells: int = 0
    dead_cells_made_food: int = 0
    is_upside_down: bool | None = None
    """Whether its UP is y + 1, once that is known."""
    sideways: dict[int, bool] = field(default_factory=dict)
    """For each snake, whether its head_direction was right when it last moved sideways."""
    streaks: Streaks = field(default_factory=Streaks)


class TickReplay:
    def __init__(
        self, master: NodeState, before: Snapshot, after: Snapshot, habits: Habits
    ) -> None:
        self._master, self._habits = master, habits
        self._before, self._after = before, after
        self._survivors = [id for id in before.snakes if id in after.snakes]
        self._dead = [id for id in before.snakes if id not in after.snakes]
        self._born = [id for id in after.snakes if id not in before.snakes]
        self._is_whole = before.is_whole and after.is_whole
        self.moves: dict[int, SeenMove] = {}
        self._meals: dict[int, set[int]] = {}
        """How much food each snake may have eaten. A faulty move leaves that open."""
        # Food that is owed may be added and eaten before any State shows it.
        owed = master.config.food_static + sum(body.is_alive for body in before.snakes.values())
        self._may_have_unseen_food = bool(self._born) or len(before.food) < owed

    def replay(self, gone: set[int], asked: dict[int, set[Direction]]) -> None:
        """Judge the tick. `gone` are the players who had left, and `asked` are their Steers."""
        # A leap in the open explains one at an edge, so it is judged first.
        for id in sorted(self._survivors, key=self._faces_an_edge):
            self._move(id, self._before.snakes[id], self._after.snakes[id])
        self._overlaps()
        # Where snakes leap, there is no telling what one hit.
        is_clear = self._is_whole and self._meals.keys() == set(self._survivors)
        hits: Counter[int | None] = Counter()
        for id in self._dead:
            hits.update(self._death(id, id in gone, asked.get(id, set())) if is_clear else [None])
            self._count_dead_cells(self._before.snakes[id])
            self._habits.sideways.pop(id, None)
            self._habits.streaks.pop(("flipped", id), None)
        self._scores(hits)
        self._food()

    def spawns(self, has_steered: set[int]) -> None:
        before, after = self._before, self._after
        for id in (id for id in self._born if after.snakes[id].is_whole):
            cells, heading = after.snakes[id].cells, after.snakes[id].heading
            # What it ate on its first move may have been added for it, and so never been shown.
            has_eaten = cells[0] in before.food or (id in after.players and after.players[id].score)
            if len(cells) != 2 and not (len(cells) == 3 and has_eaten):
                self._broken(
                    "SPAWN-2", f"New snake {id} has a length of {len(cells)}, not 2.", wrong=cells
                )
                continue
            # It may have moved once already, and the others may have moved before or after it came.
            squares = map(after.square, cells[:2])
            crowds = before.occupied(), after.occupied(but=id)
            if all(square & crowd for square in squares for crowd in crowds):
                detail = f"New snake {id}, at {cells[0]}, has another within its 5 x 5 square."
                self._broken("SPAWN-1", detail, wrong=cells)
            if cells[1] in before.food:
                self._broken(
                    "SPAWN-3", f"New snake {id} lies on the food at {cells[1]}.", wrong=cells[1:2]
                )
            self._master.kept("SPAWN-1", "SPAWN-2", "SPAWN-3")
            if (away := after.course(id)) is None or heading is None or id in has_steered:
                continue
            if heading == self._as_steered(away):
                self._master.kept("SPAWN-4")
            elif self._habits.is_upside_down is not None or heading != FLIPPED.get(away):
                names = Direction.Name(heading), Direction.Name(away)
                self._broken("SPAWN-4", f"New snake {id} heads {names[0]}, but lies {names[1]}.")

    def _as_steered(self, way: Direction) -> Direction:
        return FLIPPED.get(way, way) if self._habits.is_upside_down else way

    def _faces_an_edge(self, id: int) -> bool:
        facing = self._before.course(id) or self._after.snakes[id].heading
        return bool(facing and self._before.faces_an_edge(self._before.snakes[id].cells[0], facing))

    def _move(self, id: int, old: SeenSnake, new: SeenSnake) -> None:
        before, start, head = self._before, old.cells[0], new.cells[0]
        way, course = before.direction(start, head), before.course(id)
        facing = course or new.heading
        ahead = [before.step(start, facing)] if facing else []
        if way is None:
            is_in_line = start[0] == head[0] or start[1] == head[1]
            rule = "MOVE-2" if is_in_line and self._faces_an_edge(id) else "MOVE-1"
            if start == head and not new.is_alive and not self._after.is_standstill(before):
                rule = "ZOMBIE-2"
            self._broken(
                rule, f"Snake {id} went from {start} to {head} in one tick.", ahead, [head]
            )
            return
        name = Direction.Name(way)
        self._master.kept("MOVE-1", *(["MOVE-2"] if before.faces_an_edge(start, way) else []))
        if course is not None and way == OPPOSITE[course]:
            self._broken("STEER-3", f"Snake {id} turned {name}, into its own neck.", ahead, [head])
        elif course is not None and not old.is_alive:
            if way == course:
                self._master.kept("ZOMBIE-2")
            else:
                self._broken(
                    "ZOMBIE-2", f"Snake {id} turned {name}, though it is a ZOMBIE.", ahead, [head]
                )
        if new.heading is None or self._check_heading(id, way, new.heading):
            self.moves[id] = SeenMove(course and self._as_steered(course), self._as_steered(way))
        self._check_body(id, old, new)

    def _check_heading(self, id: int, way: Direction, heading: Direction) -> bool:
        """Judge head_direction. Returns False while it is open which way the master calls UP."""
        habits, names = self._habits, (Direction.Name(way), Direction.Name(heading))
        is_flipped = heading == FLIPPED.get(way)
        doubts = habits.streaks.extend(("flipped", id), is_flipped)
        is_steady = heading == self._before.snakes[id].heading
        if is_steady and way not in FLIPPED:
            habits.sideways[id] = heading == way
        elif habits.is_upside_down is None and is_steady and heading == way:
            habits.is_upside_down = False
        elif habits.is_upside_down is None and is_flipped and habits.sideways.get(id, True):
            if doubts > 1 and habits.sideways.get(id, doubts > 3 and any(habits.sideways.values())):
                habits.is_upside_down = True
                detail = f"Snake {id} went {names[0]} while heading {names[1]}: y runs upwards."
                self._broken("MOVE-1", detail)
            elif doubts < _LONGEST_DOUBT:
                return False
        if heading == self._as_steered(way):
            self._master.kept("ENC-4")
        else:
            detail = f"Snake {id} went {names[0]}, but its head_direction is {names[1]}."
            self._broken("ENC-4", detail)
        return True

    def _check_body(self, id: int, old: SeenSnake, new: SeenSnake) -> None:
        before, head = self._before, new.cells[0]
        grown, is_on_food = [head, *old.cells], head in before.food
        if not (old.is_whole and new.is_whole):
            self._meals[id] = {0, 1} if self._may_have_unseen_food else {int(is_on_food)}
            return
        # Food that lay under a snake is a finding of its own, and need not be edible.
        may_eat = is_on_food or self._may_have_unseen_food
        ate = (may_eat and new.cells == grown) or (is_on_food and head not in before.occupied())
        expected = grown if ate else grown[:-1]
        rule = "MOVE-3" if old.is_alive or not ate else "ZOMBIE-2"
        if new.cells == expected:
            self._meals[id] = {int(ate)}
            self._master.kept("MOVE-3")
            if ate and head in self._after.food & before.food:
                self._broken(
                    "FOOD-3",
                    f"The food at {head} is still there, under the snake that ate it.",
                    wrong=[head],
                )
            return
        self._meals[id] = {0, 1}
        if new.cells == grown[:-1]:
            self._broken(rule, f"Snake {id} did not grow on the food at {head}.", grown[-1:])
        elif new.cells == grown:
            self._broken(
                rule, f"Snake {id} grew at {head}, where there was no food.", wrong=grown[-1:]
            )
        else:
            detail = f"Snake {id} is at {_brief(new.cells)}; it should be at {_brief(expected)}."
            self._broken(
                "MOVE-3", detail, set(expected) - set(new.cells), set(new.cells) - set(expected)
            )

    def _overlaps(self) -> None:
        snakes = self._after.snakes
        crowding = Counter(cell for body in snakes.values() for cell in body.cells)
        heads = Counter(body.cells[0] for body in snakes.values())
        kept_tails = {snakes[id].cells[-1] for id, meals in self._meals.items() if meals == {1}}
        for cell in (cell for cell, count in crowding.items() if count > 1):
            if heads[cell] > 1:
                rule = "COL-4" if cell in self._before.food else "COL-2"
                self._broken(rule, f"Heads met at {cell}, and did not die.", wrong=[cell])
            elif heads[cell]:
                rule = "COL-3" if cell in kept_tails else "COL-1"
                self._broken(
                    rule, f"A head ran into a snake at {cell}, and did not die.", wrong=[cell]
                )
            elif not self._master.was_misled("ENC-2", "ENC-3"):
                self._broken("COL-5", f"The cell {cell} is occupied twice.", wrong=[cell])
        if self._is_whole:
            old_tails = {body.cells[-1] for body in self._before.snakes.values()}
            self._master.kept("COL-5", *(["COL-3"] if old_tails & heads.keys() else []))

    def _death(self, id: int, has_gone: bool, asked: set[Direction]) -> list[int | None]:
        """Judge a snake's death, and return whom it hit: None if that is unclear, or is dead."""
        before, after, body = self._before, self._after, self._before.snakes[id]
        others = [other for other in self._dead if other != id]
        meeting_places = {cell for other in others for cell in self._reach(other)}
        dead_bodies = {cell for other in others for cell in before.snakes[other].cells}
        dead_bodies.update(body.cells[1:-1])
        living = {cell: other for other, each in after.snakes.items() for cell in each.cells}
        fatal = [
            cell
            for cell in self._reach(id)
            if cell in living or cell in dead_bodies | meeting_places
        ]
        if fatal:
            self._master.kept("COL-1")
            for other in self._survivors if not has_gone else ():
                if (cell := after.snakes[other].cells[0]) in body.cells[:-1]:
                    detail = f"Snake {other} ran into snake {id} at {cell}, and only that one died."
                    self._broken("COL-1", detail, wrong=[cell])
            if all(cell in meeting_places - dead_bodies for cell in fatal):
                self._master.kept("COL-2")
                if set(fatal) <= before.food:
                    self._master.kept("COL-4")
            victims = {living.get(cell) for cell in fatal}
            return list(victims) if len(victims) == 1 and not has_gone else [None]

        head, course = body.cells[0], before.course(id) or body.heading or UP
        asked = set(map(self._as_steered, asked))
        # The master's own turns are not on the wire.
        ways = ({*STEPS} if id in self._master.ids else {course, *asked}) - {OPPOSITE[course]}
        tails = {each.cells[-1] for each in before.snakes.values()}
        vanished = f"Snake {id} vanished from {head}"
        ahead = [before.step(head, way) for way in sorted(ways)]
        if has_gone and body.is_alive:
            self._broken(
                "ZOMBIE-1", f"{vanished} when its player went; it should be a ZOMBIE.", ahead
            )
        elif OPPOSITE[course] in asked:
            self._broken("STEER-3", f"{vanished} on a Steer into its own neck.", ahead)
        elif not tails.isdisjoint(ahead):
            self._broken("COL-3", f"{vanished}, where it followed a tail that moved on.", ahead)
        elif any(before.faces_an_edge(head, way) for way in ways):
            self._broken("MOVE-2", f"{vanished}, at the edge, where it should wrap round.", ahead)
        else:
            self._broken(
                "COL-1" if body.is_alive else "ZOMBIE-1", f"{vanished} with nothing to hit.", ahead
            )
        return [None]

    def _reach(self, id: int) -> list[Cell]:
        """The cells that a snake's head may have moved to."""
        before, body = self._before, self._before.snakes[id]
        course = before.course(id) or body.heading
        back = course and OPPOSITE[course]
        return [before.step(body.cells[0], way) for way in STEPS if way != back]

    def _count_dead_cells(self, body: SeenSnake) -> None:
        habits, after, (width, height) = self._habits, self._after, self._after.size or (0, 0)
        if not self._is_whole or len(after.food) >= 0.1 * width * height:
            return
        # These are its cells whichever way it last moved.
        cells = set(body.cells[:-1]) - after.occupied()
        habits.dead_cells += len(cells)
        habits.dead_cells_made_food += len(cells & after.food)
        total, food = habits.dead_cells, habits.dead_cells_made_food
        # Top-ups land on a few of them, so the upper side is allowed more.
        too_many = chance_of_at_least(food, total, 0.56)
        if min(too_many, chance_of_at_least(total - food, total, 0.5)) < 1e-5:
            self._broken(
                "FOOD-4", f"{food} of {total} cells of dead snakes became food, not about half."
            )
        elif total >= _ENOUGH_DEAD_CELLS:
            self._master.kept("FOOD-4")

    def _scores(self, hits: Counter[int | None]) -> None:
        before, after = self._before, self._after
        for id, meals in self._meals.items():
            if hits[None] or not (
                before.is_playing(id) and after.is_playing(id) and after.snakes[id].is_alive
            ):
                continue
            gain, due = after.players[id].score - before.players[id].score, min(meals) + hits[id]
            rule = "SCORE-2" if hits[id] else "SCORE-1"
            if gain - hits[id] not in meals:
                cause = "being hit" if hits[id] else "one food" if due else "a plain move"
                self._broken(rule, f"Player {id} got {gain:+} for {cause}, not {due:+}.")
            elif due:
                self._master.kept(rule)

    def _food(self) -> None:
        before, after, (width, height) = self._before, self._after, self._after.size or (0, 0)
        alive = min(
            sum(each.has_living_snake(id) and each.is_playing(id) for id in each.snakes)
            for each in (before, after)
        )
        room = width * height - sum(len(body.cells) for body in after.snakes.values())
        target = min(self._master.config.food_static + alive, room)
        has_eaten = any(max(meals) for meals in self._meals.values())
        if len(after.food) >= target:
            self._master.kept("FOOD-1")
        elif len(before.food) < target and not has_eaten and not self._dead:  # one tick is allowed
            self._broken("FOOD-1", f"It has {len(after.food)} food; at least {target} is due.")

    def _broken(
        self, rule: str, detail: str, expected: Iterable[Cell] = (), wrong: Iterable[Cell] = ()
    ) -> None:
        evidence = [self._before.message, self._after.message]
        self._master.broken(rule, evidence, CellDetail(detail, expected=expected, wrong=wrong))


def _brief(cells: list[Cell]) -> str:
    return " ".join(map(str, cells[:4])) + (f" and {len(cells) - 4} more" if len(cells) > 4 else "")
