"""One master's game: the order and timing of its States, and the truth of its announcements."""

from collections import Counter, OrderedDict, deque
from statistics import median
from typing import Any

from netkit.games.snake.check.judge.delivery import DeliveryRules
from netkit.games.snake.check.judge.joins import JoinRules
from netkit.games.snake.check.judge.roster import RosterRules
from netkit.games.snake.check.judge.snapshot import Snapshot
from netkit.games.snake.check.judge.steers import SteerRules
from netkit.games.snake.check.judge.ticks import DeadCells, TickReplay
from netkit.games.snake.check.state import (
    ASSUMED_TICK,
    NodeState,
    Streaks,
    is_off_period,
)
from netkit.games.snake.codec.schema.modern_pb2 import VIEWER
from netkit.games.snake.decoder import SnakeMessage

_REMEMBERED_STATES = 16


class HostedGame:
    def __init__(self, master: NodeState, delivery: DeliveryRules) -> None:
        self._check, self._master = master.check, master
        self.joins = JoinRules(master)
        self.roster = RosterRules(master, delivery, self.joins)
        self._listings = ListingRules(master)
        self.steers: dict[NodeState, SteerRules] = {}
        self.states: OrderedDict[int, Snapshot] = OrderedDict()
        self.first: Snapshot | None = None
        self.latest: Snapshot | None = None
        self._versions: dict[int, list[Any]] = {}
        self._steps: Counter[int] = Counter()
        self._intervals: deque[float] = deque(maxlen=1000)
        self._dead_cells = DeadCells()
        self._streaks = Streaks()

    def on_state(self, message: SnakeMessage, to: NodeState, *, is_resend: bool) -> None:
        check, state = self._check, message.proto.state.state
        known, tick = self.states.get(state.state_order), self._master.tick or ASSUMED_TICK
        if is_resend and known is None:  # a master may go on resending one for ever
            return
        if (
            self.latest is not None
            and check.now - self.latest.time > 3 * tick + 1
            and state.state_order <= self.latest.order
        ):
            self.states.clear()  # a new game from the same socket
            self.latest = known = None
        if known is not None:
            versions = self._versions.get(known.order, [known.message.proto.state.state])
            if not any(_is_same_field(state, each) for each in versions):
                self._versions = {known.order: [*versions[-20:], state]}
                seen = f"{known.order} again, with another field"
                self._master.broken("STATE-2", [known.message, message], "a new state_order", seen)
                known = self._admit(message, is_revision=True)
        elif self.latest is None or state.state_order > self.latest.order:
            known = self._admit(message, is_revision=False)
        else:
            older = (each for each in self.states.values() if each.order > state.state_order)
            if passed := next((each for each in older if check.now - each.time > 0.9 * tick), None):
                seen = str(state.state_order)
                self._master.suspect(
                    "STATE-2", [passed.message, message], f"more than {passed.order}", seen
                )
            return
        if self.roster.last_state_to.get(to) is not known and known is self.latest:
            self.roster.last_state_to[to] = known
            self.joins.on_state(known, to)

    def _admit(self, message: SnakeMessage, *, is_revision: bool) -> Snapshot:
        check, master, before = self._check, self._master, self.latest
        after = Snapshot(message, master, check.now)
        self.roster.learn(after)
        is_recent = before is not None and after.time - before.time < 1.5 * (master.tick or 0)
        after.judge(master, before if is_recent else None)
        self.states[after.order] = after
        if len(self.states) > _REMEMBERED_STATES:
            self.states.popitem(last=False)
        self.first, self.latest = self.first or after, after
        if before is None or is_revision:
            self._listings.between(None, after)
            return after

        self._master.kept("STATE-2")
        self._intervals.append(after.time - before.time)
        follows_on = self._follows_on(before, after)
        self._listings.between(before if follows_on else None, after)
        self.roster.compare(before, after)
        self.joins.on_tick(before, after)
        if follows_on and before.size and before.size == after.size:
            self._replay(before, after)
        return after

    def _follows_on(self, before: Snapshot, after: Snapshot) -> bool:
        """Whether no State is missing between them. Each master has its own step of state_order."""
        step = after.order - before.order
        self._steps[step] += 1
        is_prompt = after.time - before.time < 1.2 * (self._master.tick or 0)
        return step == 1 or (is_prompt and step == min(self._steps) and self._steps[step] > 2)

    def _replay(self, before: Snapshot, after: Snapshot) -> None:
        master = self._master
        tick = TickReplay(master, before, after)
        steers = {
            id: self.steers[node]
            for id in after.snakes
            if (node := master.members.get(id)) in self.steers and node
        }
        tick.spawns(set(steers) | master.ids)
        if tick.is_standstill and (
            before.players.keys() != after.players.keys()
            or after.time - before.time < 0.9 * (master.tick or 0)
            or self._streaks.extend("still", True) < 3
        ):
            return
        self._streaks.extend("still", tick.is_standstill)
        tick.replay(
            self._dead_cells, {id for id in before.snakes if self.roster.has_gone(id, after)}
        )
        for id, moved in tick.moves.items():
            if id in steers and before.snakes[id].is_alive and after.snakes[id].is_alive:
                steers[id].judge(master, before, after, id, moved)

    def finish(self) -> None:
        tick = self._master.tick
        self._dead_cells.judge(self._master)
        if tick is not None and self.latest is not None:
            if is_off_period(self._intervals, tick):
                seen = f"one every {median(self._intervals) * 1000:.0f} ms"
                self._master.broken(
                    "STATE-1", [self.latest.message], f"a State every {tick * 1000:g} ms", seen
                )
            elif sum(abs(each - tick) < 0.3 * tick for each in self._intervals) >= 3:
                self._master.kept("STATE-1")


class HostedGames(dict[NodeState, HostedGame]):
    """The games by master. Indexing adds a missing game, and `get` does not."""

    def __init__(self, delivery: DeliveryRules) -> None:
        self._delivery = delivery

    def __missing__(self, master: NodeState) -> HostedGame:
        self[master] = HostedGame(master, self._delivery)
        return self[master]


def _is_same_field(one: Any, other: Any) -> bool:
    return bool(one == other or (one.snakes == other.snakes and one.foods == other.foods))


class ListingRules:
    """Compares each of a master's announcements with the States on either side of it."""

    def __init__(self, master: NodeState) -> None:
        self._master = master
        self._streaks = Streaks()

    def between(self, before: Snapshot | None, after: Snapshot) -> None:
        """Judge the announcements between two States. `before` is None if one may be missing."""
        announced = self._master.announced_since_state
        while announced:
            message = announced.popleft()
            if before is not None:
                self._compare_players(message, before, after)
                if before.players.keys() == after.players.keys() and before.size and after.size:
                    self._compare_room(message, before, after)

    def _compare_players(self, message: SnakeMessage, before: Snapshot, after: Snapshot) -> None:
        listed = message.proto.announcement.games[0].players.players
        announced = {player.id for player in listed}
        playing = {player.id for player in listed if player.role != VIEWER}
        staying = {id for id in after.players if before.is_playing(id) and after.is_playing(id)}
        stale = playing - before.players.keys() - after.players.keys()
        if self._is_lasting("ANN-4", bool(staying - announced or stale)):
            seen = f"{sorted(announced)}, where the States have {sorted(after.players)}"
            self._master.broken("ANN-4", [message, after.message], "the current players", seen)

    def _compare_room(self, message: SnakeMessage, before: Snapshot, after: Snapshot) -> None:
        if message.proto.announcement.games[0].can_join:
            is_wrong = not any(each.has_room(each.occupied()) for each in (before, after))
            expected, seen = "can_join false", "true on a field with no room"
        else:
            is_wrong = all(each.has_room(each.occupied() | each.food) for each in (before, after))
            expected, seen = "can_join true", "false on a field with room"
        if self._is_lasting("ANN-5", is_wrong):
            self._master.broken("ANN-5", [message, after.message], expected, seen)

    def _is_lasting(self, rule: str, is_wrong: bool) -> bool:
        """Whether a fault has outlasted the two announcements that a change may overtake."""
        if not is_wrong:
            self._master.kept(rule)
        return self._streaks.extend(rule, is_wrong) > 2
