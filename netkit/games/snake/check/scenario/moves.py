"""Bringing about the moves that the game's rules speak of, wherever the snakes have spawned."""

from collections.abc import Iterator
from functools import partial

from netkit.conformance.scenario import Scenario
from netkit.core.steps import Steps, Wait
from netkit.games.snake.check.scenario.navigation import Contact, Navigator
from netkit.games.snake.check.scenario.visitors import ProbeBlockedError, Visitors
from netkit.games.snake.codec.schema.modern_pb2 import DOWN, LEFT, MASTER, RIGHT, UP, Direction
from netkit.games.snake.model import OPPOSITE, STEPS, Cell

LATE_IN_A_TICK = 0.6
_SPARE_TICKS = 20
_TICKS_FOR_FOOD = 3
_TICKS_TO_LINE_UP = 2
_WAITING_DISTANCE = 8
_LENGTH_WITH_A_FLANK = 3


class MoveProbes:
    def __init__(self, scenario: Scenario, visitors: Visitors) -> None:
        self._scenario, self._visitors = scenario, visitors

    def eat(self) -> Steps[None]:
        visitors, ticks_without_food = self._visitors, 0
        for _ in self._ticks_to_cross_the_field("no snake reached food"):
            yield from visitors.recruit(1)
            plan = visitors.plan()
            ticks_without_food = 0 if plan.board.food else ticks_without_food + 1
            if ticks_without_food > _TICKS_FOR_FOOD:
                raise ProbeBlockedError("the field has no food")
            for id in plan.own if plan.board.food else ():
                plan.approach(id, plan.board.food, eats=True)
            yield from visitors.next_tick(plan)
            if any(move.is_to_food for move in visitors.moves_made.values()):
                return

    def cross_edges(self) -> Steps[None]:
        """Cross each of the four edges, since a remainder is often wrong only below zero."""
        visitors, uncrossed = self._visitors, set(STEPS)
        for ticks_left in self._ticks_to_cross_the_field("no snake reached one of the edges"):
            yield from visitors.recruit(1)
            plan = visitors.plan()
            for axis in ({LEFT, RIGHT}, {UP, DOWN}):
                if (ways := axis & uncrossed) and (free := plan.unplanned()):
                    nearest = min(free, key=lambda id: _to_an_edge(plan, ways, plan.head(id)))
                    is_there = _to_an_edge(plan, ways, plan.head(nearest)) == 1
                    can_wait = ticks_left > _SPARE_TICKS // 2
                    if is_there and can_wait and plan.is_beside_another(nearest):
                        plan.keep_apart(nearest)
                    else:
                        plan.seek(nearest, partial(_left_to_cross, plan, ways))
            plan.has_walls = True  # for the rest, whose crossing might be beside another snake
            _gather_the_rest(plan)
            yield from visitors.next_tick(plan)
            for id, move in visitors.moves_made.items():
                if plan.moves_to_cross(move.start, move.direction) == 1:
                    uncrossed.discard(move.direction)
                    visitors.has_walls |= id not in visitors.players
            if visitors.has_walls or not uncrossed:
                return

    def collide(self) -> Steps[None]:
        yield from self._make_contact(Contact.TAIL)
        try:
            snakes = self._visitors.tracker.board.snakes
            if all(len(snakes[id].cells) < _LENGTH_WITH_A_FLANK for id in self._visitors.players):
                yield from self.eat()
            yield from self._make_contact(Contact.FLANK)
        except ProbeBlockedError:
            yield from self._make_contact(Contact.BODY)
        yield from self._make_contact(Contact.HEAD)
        yield from self.stay_in_line(1)

    def _make_contact(self, contact: Contact) -> Steps[None]:
        visitors = self._visitors
        for _ in self._ticks_to_cross_the_field(f"no head reached {contact.value}"):
            yield from visitors.recruit(2)
            plan = visitors.plan()
            pair = plan.closest_pair(contact)
            if pair is None and contact is Contact.FLANK and not plan.board.has_room():
                raise ProbeBlockedError("no snake has a flank that another can reach")
            if pair is None:
                yield from visitors.recruit(len(visitors.players) + 1)
            elif not plan.bring_together(*pair, contact):
                _gather_the_rest(plan)
                yield from visitors.next_tick(plan)
            elif (yield from self._touch(plan, pair)):
                return

    def line_up(self) -> Steps[None]:
        """Turn the snakes the way that the master's goes, so that as zombies they spare it."""
        for _ in range(_TICKS_TO_LINE_UP):
            snakes, heading = self._visitors.tracker.board.snakes, self._heading_of_the_master()
            if all(heading in (None, snakes[id].heading) for id in self._visitors.players):
                return
            yield from self.stay_in_line(1)

    def stay_in_line(self, ticks: int, meanwhile: Steps[None] | None = None) -> Steps[None]:
        for _ in range(ticks):
            plan, heading = self._visitors.plan(), self._heading_of_the_master()
            if heading is not None:
                for id in plan.own:
                    plan.seek(id, partial(_turns_to, heading))
            yield from self._visitors.next_tick(plan, meanwhile)

    def _heading_of_the_master(self) -> Direction | None:
        tracker = self._visitors.tracker
        ids = {player.id for player in tracker.state.players.players if player.role == MASTER}
        return next((body.heading for id, body in tracker.board.snakes.items() if id in ids), None)

    def _touch(self, plan: Navigator, pair: tuple[int, int]) -> Steps[bool]:
        """Make the last move, and say whether both snakes went as planned."""
        visitors = self._visitors
        clients = [visitors.players[id] for id in pair]

        def pause_pings() -> Steps[None]:
            yield Wait(LATE_IN_A_TICK * visitors.tick)
            for client in clients:
                client.pause_pings(self._scenario.now)

        _gather_the_rest(plan)
        if visitors.turns_late:
            yield from visitors.next_tick(plan)
            plan = visitors.plan()
        yield from visitors.next_tick(plan, pause_pings())
        return visitors.moves_made.keys() >= set(pair)

    def _ticks_to_cross_the_field(self, failure: str) -> Iterator[int]:
        board = self._visitors.tracker.board
        yield from range((board.width + board.height) // 2 + _SPARE_TICKS, 0, -1)
        raise ProbeBlockedError(failure)


def _gather_the_rest(plan: Navigator) -> None:
    """Bring the idle snakes near the others, which shortens the next probe."""
    for id in plan.unplanned():
        busy = [plan.head(other) for other in plan.moves]
        if busy and plan.is_alone(id) and plan.distance(plan.head(id), busy[0]) > _WAITING_DISTANCE:
            plan.approach(id, busy[:1])


def _to_an_edge(plan: Navigator, ways: set[Direction], cell: Cell) -> int:
    return min(plan.moves_to_cross(cell, way) for way in ways)


def _left_to_cross(plan: Navigator, ways: set[Direction], cell: Cell, way: Direction) -> float:
    if way in ways and plan.moves_to_cross(cell, way) == 1:
        return 0
    return _to_an_edge(plan, ways, plan.board.neighbour(cell, way))


def _turns_to(heading: Direction, cell: Cell, way: Direction) -> float:
    return {heading: 0, OPPOSITE[heading]: 2}.get(way, 1)
