"""Playing one tick again, from the State before it to the State after."""

from collections import Counter
from dataclasses import dataclass

from netkit.conformance.scorecard import chance_of_at_least
from netkit.games.snake.check.judge.snapshot import SeenSnake, Snapshot
from netkit.games.snake.check.state import NodeState
from netkit.games.snake.codec.schema.modern_pb2 import Direction
from netkit.games.snake.model import OPPOSITE, STEPS, Cell

_ENOUGH_DEAD_CELLS = 20


@dataclass
class DeadCells:
    """Cells of dead snakes, and how many of them became food."""

    cells: int = 0
    food: int = 0
    last: Snapshot | None = None

    def judge(self, master: NodeState) -> None:
        if self.cells < _ENOUGH_DEAD_CELLS or self.last is None:
            return
        # Top-ups land on a few of them, so the upper side is allowed more.
        too_many = chance_of_at_least(self.food, self.cells, 0.56)
        if min(too_many, chance_of_at_least(self.cells - self.food, self.cells, 0.5)) < 1e-5:
            seen = f"{self.food} of {self.cells}"
            master.broken("FOOD-4", [self.last.message], "about half to become food", seen)
        else:
            master.kept("FOOD-4")


class TickReplay:
    def __init__(self, master: NodeState, before: Snapshot, after: Snapshot) -> None:
        self._master = master
        self._before, self._after = before, after
        self._survivors = [id for id in before.snakes if id in after.snakes]
        self._dead = [id for id in before.snakes if id not in after.snakes]
        self._born = [id for id in after.snakes if id not in before.snakes]
        self.moves: dict[int, Direction] = {}
        self._ate: set[int] = set()
        # Food that is owed may be added and eaten before any State shows it.
        owed = master.config.food_static + sum(body.is_alive for body in before.snakes.values())
        self._may_have_unseen_food = bool(self._born) or len(before.food) < owed

    @property
    def is_standstill(self) -> bool:
        """Whether no snake moved. An extra State between ticks, as on a join, is allowed."""
        before, after = self._before.snakes, self._after.snakes
        return (
            all(before[id].cells[0] == after[id].cells[0] for id in self._survivors)
            and not self._dead
        )

    def replay(self, dead_cells: DeadCells, has_gone: set[int]) -> None:
        for id in self._survivors:
            self._move(id, self._before.snakes[id], self._after.snakes[id])
        self._overlaps()
        hits: Counter[int | None] = Counter()
        for id in self._dead:
            hits.update(self._death(id, id in has_gone))
            self._count_dead_cells(self._before.snakes[id], dead_cells)
        self._scores(hits)
        self._food()

    def spawns(self, has_steered: set[int]) -> None:
        before, after = self._before, self._after
        for id in self._born:
            cells = after.snakes[id].cells
            # What it ate on its first move may have been added for it, and so never been shown.
            has_eaten = cells[0] in before.food or (id in after.players and after.players[id].score)
            if len(cells) != 2 and not (len(cells) == 3 and has_eaten):
                self._broken("SPAWN-2", "two cells", f"{len(cells)} in new snake {id}")
                continue
            # It may have moved once already, and the others may have moved before or after it came.
            squares = map(after.square, cells[:2])
            crowds = before.occupied(), after.occupied(but=id)
            if all(square & crowd for square in squares for crowd in crowds):
                self._broken(
                    "SPAWN-1",
                    "a free 5 x 5 square",
                    f"new snake {id} at {cells[0]}, beside another",
                )
            if cells[1] in before.food:
                self._broken(
                    "SPAWN-3", "no food under a new snake", f"snake {id} on the food at {cells[1]}"
                )
            away = after.direction(cells[1], cells[0])
            if away is not None and after.snakes[id].heading != away and id not in has_steered:
                self._broken(
                    "SPAWN-4",
                    f"heading {Direction.Name(away)}",
                    Direction.Name(after.snakes[id].heading),
                )
            self._master.kept("SPAWN-1", "SPAWN-2", "SPAWN-3", "SPAWN-4")

    def _move(self, id: int, old: SeenSnake, new: SeenSnake) -> None:
        start, head = old.cells[0], new.cells[0]
        direction = self._after.direction(start, head)
        if direction is None:
            rule = "MOVE-2" if self._before.faces_an_edge(start, new.heading) else "MOVE-1"
            self._broken(rule, "a move of one cell", f"snake {id} go from {start} to {head}")
            return
        self.moves[id], name = direction, Direction.Name(direction)
        kept = ["MOVE-1", "MOVE-3", "ENC-4"]
        if self._before.faces_an_edge(start, direction):
            kept.append("MOVE-2")
        if len(old.cells) > 1 and head == old.cells[1]:
            self._broken(
                "STEER-3", "a reversal to be dropped", f"snake {id} turn {name}, into its own neck"
            )
        elif not old.is_alive and len(old.cells) > 1:
            kept.append("ZOMBIE-2")
            if direction != self._after.direction(old.cells[1], start):
                self._broken("ZOMBIE-2", "a ZOMBIE to go straight", f"snake {id} turn {name}")
        if new.heading != direction:
            self._broken(
                "ENC-4", f"head_direction {name}, as snake {id} moved", Direction.Name(new.heading)
            )

        grown = [head, *old.cells]
        is_on_food = head in self._before.food
        # Food that lay under a snake is a finding of its own, and need not be edible.
        may_eat = is_on_food or self._may_have_unseen_food
        if (may_eat and new.cells == grown) or (is_on_food and head not in self._before.occupied()):
            self._ate.add(id)
        expected = grown if id in self._ate else grown[:-1]
        if new.cells != expected:
            self._broken("MOVE-3", f"snake {id} at {_brief(expected)}", _brief(new.cells))
        self._master.kept(*kept)

    def _overlaps(self) -> None:
        snakes = self._after.snakes
        crowding = Counter(cell for body in snakes.values() for cell in body.cells)
        heads = Counter(body.cells[0] for body in snakes.values())
        old_tails = {body.cells[-1] for body in self._before.snakes.values()}
        for cell, count in crowding.items():
            if count == 1:
                continue
            rule = "COL-5"
            if heads[cell] > 1:
                rule = "COL-4" if cell in self._before.food else "COL-2"
            elif heads[cell]:
                rule = "COL-3" if any(snakes[id].cells[-1] == cell for id in self._ate) else "COL-1"
            self._broken(
                rule, "a death" if heads[cell] else "one snake to a cell", f"{cell} occupied twice"
            )
        self._master.kept("COL-5", *(["COL-3"] if old_tails & heads.keys() else []))

    def _death(self, id: int, has_gone: bool) -> list[int | None]:
        """Judge a snake's death, and return whom it hit: None if that is unclear, or is dead."""
        before, after, body = self._before, self._after, self._before.snakes[id]
        others = [before.snakes[other] for other in self._dead if other != id]
        meeting_places = {cell for other in others for cell in self._reach(other)}
        dead_bodies = {cell for other in others for cell in other.cells} | set(body.cells[1:-1])
        living = {cell: other for other, each in after.snakes.items() for cell in each.cells}
        fatal = [
            cell
            for cell in self._reach(body)
            if cell in living or cell in dead_bodies | meeting_places
        ]
        if fatal:
            self._master.kept("COL-1")
            if all(cell in meeting_places - dead_bodies for cell in fatal):
                self._master.kept("COL-2")
                if set(fatal) <= before.food:
                    self._master.kept("COL-4")
            victims = {living.get(cell) for cell in fatal}
            return list(victims) if len(victims) == 1 and not has_gone else [None]

        ahead = before.step(body.cells[0], body.heading)
        rule = "COL-1"
        if has_gone and body.is_alive:
            rule = "ZOMBIE-1"
        elif any(ahead == each.cells[-1] for each in before.snakes.values()):
            rule = "COL-3"
        elif before.faces_an_edge(body.cells[0], body.heading):
            rule = "MOVE-2"
        self._broken(
            rule, f"snake {id} to stay", f"it vanish from {body.cells[0]} with nothing to hit"
        )
        return [None]

    def _reach(self, body: SeenSnake) -> list[Cell]:
        head = body.cells[0]
        neck = (
            self._before.direction(head, body.cells[1])
            if len(body.cells) > 1
            else OPPOSITE[body.heading]
        )
        return [self._before.step(head, direction) for direction in STEPS if direction != neck]

    def _count_dead_cells(self, body: SeenSnake, dead_cells: DeadCells) -> None:
        after, (width, height) = self._after, self._after.size or (0, 0)
        if len(after.food) < 0.1 * width * height:
            cells = set(body.cells[:-1]) - after.occupied()  # whichever way it last moved
            dead_cells.cells += len(cells)
            dead_cells.food += len(cells & after.food)
            dead_cells.last = after

    def _scores(self, hits: Counter[int | None]) -> None:
        before, after = self._before, self._after
        for id in self.moves:
            if hits[None] or not (
                before.is_playing(id) and after.is_playing(id) and after.snakes[id].is_alive
            ):
                continue
            gain = after.players[id].score - before.players[id].score
            due = (id in self._ate) + hits[id]
            rule = "SCORE-2" if hits[id] else "SCORE-1"
            if gain != due:
                cause = "being hit" if hits[id] else "one food" if due else "a plain move"
                self._broken(rule, f"{due:+} for {cause}", f"{gain:+} for player {id}")
            elif due:
                self._master.kept(rule)

    def _food(self) -> None:
        before, after, (width, height) = self._before, self._after, self._after.size or (0, 0)
        alive = min(sum(body.is_alive for body in each.snakes.values()) for each in (before, after))
        room = width * height - sum(len(body.cells) for body in after.snakes.values())
        target = min(self._master.config.food_static + alive, room)
        if len(after.food) >= target:
            self._master.kept("FOOD-1")
        elif len(before.food) < target and not self._ate and not self._dead:  # one tick is allowed
            self._broken("FOOD-1", f"at least {target} food", str(len(after.food)))

    def _broken(self, rule: str, expected: str, seen: str) -> None:
        self._master.broken(rule, [self._before.message, self._after.message], expected, seen)


def _brief(cells: list[Cell]) -> str:
    return " ".join(map(str, cells[:4])) + (f" and {len(cells) - 4} more" if len(cells) > 4 else "")
