"""Trials of how a master takes Steers, run on several snakes at once."""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from netkit.conformance.scenario import Scenario
from netkit.core.steps import Steps
from netkit.games.snake.check.scenario.visitors import ProbeBlockedError, Visitors
from netkit.games.snake.codec.schema.modern_pb2 import Direction
from netkit.games.snake.model import OPPOSITE, STEPS

Trial = Callable[[int], Iterator[None]]
"""Steers the snake with this id, and yields to let a tick pass."""

_COPIES = 3
"""A tick that comes late spoils a trial, and one lapse might be packet loss."""
_TICKS_FOR_COPIES = 10
_MAX_TICKS = 60

_ONE_SIDE, _OTHER_SIDE, _BACK = range(3)
_VOLLEYS = (
    [(_BACK, 0)],
    [(_ONE_SIDE, 0), (_OTHER_SIDE, 1)],
    [(_ONE_SIDE, 0), (_BACK, 1)],
    [(_ONE_SIDE, 1), (_OTHER_SIDE, 0)],
)
"""Steers for one tick, in the order of sending: the way, and the rank of the number."""


class SteeringTrials:
    def __init__(self, scenario: Scenario, visitors: Visitors) -> None:
        self._scenario, self._visitors = scenario, visitors
        self._delays: Counter[int] = Counter()
        """How many plain turns showed after each number of ticks."""
        self._turns_so_far = 0

    @property
    def is_steerable(self) -> bool:
        return bool(self._delays)

    def turns(self) -> Steps[None]:
        yield from self._run([self._turn])
        self._visitors.turns_late = self._delays[2] > self._delays[1]
        yield from self._run([partial(self._volley, each) for each in _VOLLEYS])

    def repeats(self) -> Steps[None]:
        return self._run([self._repeat])

    def _run(self, trials: Sequence[Trial]) -> Steps[None]:
        """Give each free snake a trial. One that comes near another snake is begun again."""
        visitors, waiting, untried = self._visitors, deque(_COPIES * list(trials)), set(trials)
        running: dict[int, tuple[Trial, Iterator[None]]] = {}
        for ticks in range(_MAX_TICKS):
            for id, (trial, steps) in list(running.items()):
                if id not in visitors.players or next(steps, StopIteration) is StopIteration:
                    untried.discard(trial)
                    del running[id]
            if not (running or waiting) or (ticks >= _TICKS_FOR_COPIES and not untried):
                return
            if not visitors.players:
                yield from visitors.recruit(1, wanted=_COPIES)
            plan = visitors.plan()
            for id in plan.own:
                if id in running and not plan.excuse(id):
                    waiting.append(running.pop(id)[0])
            for id in plan.unplanned():
                is_turning = id in visitors.just_steered and (
                    visitors.turns_late or not self.is_steerable
                )
                # A death at an edge would be taken for the answer to the Steer.
                is_at_an_edge = plan.moves_to_cross(plan.head(id), self._heading(id)) == 1
                is_ready = not (is_turning or is_at_an_edge) and plan.is_alone(id)
                if waiting and is_ready and plan.excuse(id):
                    trial = waiting.popleft()
                    running[id] = trial, trial(id)
                    next(running[id][1])
            yield from visitors.next_tick(plan)
        if untried:
            raise ProbeBlockedError("the field is too crowded")

    def _turn(self, id: int) -> Iterator[None]:
        side = self._ways(id)[_ONE_SIDE]
        self._steer(id, side)
        for delay in (1, 2):
            yield
            if self._heading(id) == side:
                self._delays[delay] += 1
                return

    def _volley(self, steers: Sequence[tuple[int, int]], id: int) -> Iterator[None]:
        ways, numbers = self._ways(id), [next(self._visitors.players[id].numbers) for _ in steers]
        for way, rank in steers:
            self._steer(id, ways[way], numbers[rank])
        yield
        yield

    def _repeat(self, id: int) -> Iterator[None]:
        """Turn one way, turn back, and then send the first Steer again."""
        ahead, side = self._heading(id), self._ways(id)[_ONE_SIDE]
        number = self._steer(id, side)
        yield
        self._steer(id, ahead)
        yield
        yield
        for _ in range(2):
            self._steer(id, side, number)
            yield

    def _ways(self, id: int) -> list[Direction]:
        """Return the two sides, which swap from one trial to the next, and the way back."""
        ahead = self._heading(id)
        sides = [way for way in STEPS if way not in (ahead, OPPOSITE[ahead])]
        self._turns_so_far += 1
        return [*(sides if self._turns_so_far % 2 else reversed(sides)), OPPOSITE[ahead]]

    def _heading(self, id: int) -> Direction:
        return self._visitors.tracker.board.snakes[id].heading

    def _steer(self, id: int, direction: Direction, number: int | None = None) -> int:
        return self._visitors.players[id].steer(direction, self._scenario.now, number)
