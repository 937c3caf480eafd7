"""One master's game: the order and the timing of its States."""

from collections import Counter, OrderedDict, deque
from collections.abc import Callable
from statistics import median
from typing import Any

from netkit.games.snake.check.judge.bodies import SnakeReader
from netkit.games.snake.check.judge.delivery import DeliveryRules
from netkit.games.snake.check.judge.joins import JoinRules
from netkit.games.snake.check.judge.listings import ListingRules, check_state
from netkit.games.snake.check.judge.roster import RosterRules
from netkit.games.snake.check.judge.snapshot import Snapshot
from netkit.games.snake.check.judge.steers import SteerRules
from netkit.games.snake.check.judge.ticks import Habits, TickReplay
from netkit.games.snake.check.loss import Excuse
from netkit.games.snake.check.state import ASSUMED_TICK, HasEnded, NodeState, Streaks, is_near
from netkit.games.snake.codec.constants import tick_of
from netkit.games.snake.codec.schema.modern_pb2 import Direction
from netkit.games.snake.decoder import SnakeMessage

_REMEMBERED_STATES = 16
_LEAST_CLOCK_STEP = 50
"""A state_order that steps by this much is a clock, whose steps vary."""
_LATE = Excuse(lost=1, mishap=0.08)


class HostedGame:
    def __init__(self, master: NodeState, delivery: DeliveryRules) -> None:
        self._check, self.master = master.check, master
        self.joins = JoinRules(master)
        self.roster = RosterRules(master, delivery, self.joins)
        self._habits = Habits()
        self.steers = SteerRules(master, self._habits)
        self.latest: Snapshot | None = None
        self.on_first_state: Callable[[Snapshot], None] = lambda _: None
        self._listings, self._bodies = ListingRules(master), SnakeReader(master)
        self._states: OrderedDict[int, Snapshot] = OrderedDict()
        self._versions: dict[int, list[Any]] = {}
        self._steps: Counter[int] = Counter()
        self._intervals: deque[float] = deque(maxlen=9)
        self._streaks = Streaks()

    def has_snake(self, player: NodeState) -> bool:
        return self.latest is not None and not player.ids.isdisjoint(self.latest.snakes)

    def courses_of(self, player_id: int) -> set[Direction | None]:
        """The ways that a snake has pointed in the recent States."""
        return {
            each.course(player_id) for each in self._states.values() if player_id in each.snakes
        }

    def known_to(self, player: NodeState) -> Snapshot | None:
        """The last State that a player acknowledged, or was sent if that is not its habit."""
        acked, sent = self.roster.acked_states.get(player), self.roster.last_state_to.get(player)
        return acked if acked and sent and sent.time - acked.time < 3 * self._tick else sent

    def on_state_acknowledged(self, message: SnakeMessage, player: NodeState) -> None:
        state = self._states.get(message.proto.state.state.state_order)
        known = self.roster.acked_states.get(player)
        if state is not None and (known is None or known.time < state.time):
            self.roster.acked_states[player] = state
            if (
                player.is_master
                and player.left_at is not None
                and self.master.predecessor is player
            ):
                player.is_master, player.predecessor = False, None  # it watches its successor
            if not player.is_master:
                player.master = self.master

    def on_state(self, message: SnakeMessage, to: NodeState, *, is_resend: bool) -> None:
        state, latest = message.proto.state.state, self.latest
        known = self._states.get(state.state_order)
        if is_resend and known is None:  # a master may go on resending one for ever
            return
        if (
            latest is not None
            and self._check.now - latest.time > 3 * self._tick + 1
            and state.state_order <= latest.order
            and not is_resend
        ):
            self._states.clear()  # a new game from the same socket
            self.latest = latest = known = None
        if latest is None or (known is None and state.state_order > latest.order):
            known = self._admit(message)
        elif not is_resend and not (known and self._has_been_sent(known, state)):
            known = self._on_order_not_rising(message, known, latest)
        if known is self.latest and known and self.roster.last_state_to.get(to) is not known:
            self.roster.on_state_to(to, known)
            self.joins.on_state_to(to, known)

    def _has_been_sent(self, known: Snapshot, state: Any) -> bool:
        versions = self._versions.get(known.order, [known.proto])
        if any(_is_same_field(state, each) for each in versions):
            return True
        self._versions = {known.order: [*versions[-20:], state]}
        return False

    def _on_order_not_rising(
        self, message: SnakeMessage, namesake: Snapshot | None, latest: Snapshot
    ) -> Snapshot | None:
        """Judge a State that is unlike any before it. Returns it, if it is the game's newest."""
        master, order = self.master, message.proto.state.state.state_order
        # An old State that is only now seen, or is sent to the wrong player, has an old number.
        is_next = (
            message.proto.msg_seq > latest.message.proto.msg_seq
            and "SEQ-2" not in master.broken_at
            and self._check.now - latest.ticked_at > 0.7 * self._tick
        )
        if namesake is not None:
            detail = f"It used state_order {order} again, for another field."
            master.broken("STATE-2", [namesake.message, message], detail)
        elif is_next:
            detail = f"Its state_order fell from {latest.order} to {order}."
            master.broken("STATE-2", [latest.message, message], detail)
        if is_next and namesake is not latest:
            self._states.clear()
        return self._admit(message) if is_next or namesake is latest else None

    def review(self) -> None:
        self.roster.review(self.latest)

    @property
    def _tick(self) -> float:
        return self.master.tick or ASSUMED_TICK

    def _admit(self, message: SnakeMessage) -> Snapshot:
        master, before = self.master, self.latest
        after = Snapshot(message, self._config_of(message.proto.state.state), self._check.now)
        follows_on = before is not None and self._follows_on(before, after)
        earlier = before if follows_on else None
        is_read_alike = self._bodies.read(after, earlier)
        self.roster.learn(after)
        self.joins.on_state(after)
        check_state(master, after, earlier)
        self._states[after.order] = self.latest = after
        if len(self._states) > _REMEMBERED_STATES:
            self._states.popitem(last=False)
        self._listings.between(earlier, after)
        self.roster.compare(before, after)
        if before is None:
            self.on_first_state(after)
            self.on_first_state = lambda _: None
            return after
        if after.order > before.order:
            master.kept("STATE-2")
        self.joins.on_tick(before, after)
        is_extra = self._is_extra(before, after)
        if is_extra:
            after.ticked_at = before.ticked_at
        elif follows_on or after.order - before.order == min(self._steps, default=None):
            self._check_period(before, after)
        if follows_on and is_read_alike and before.size and before.size == after.size:
            self._replay(before, after, is_extra)
        return after

    def _config_of(self, state: Any) -> Any:
        """The game's config, unless a State also fits another size that has been announced."""
        config, announcement = self.master.config, self.master.announcement
        if config is None or announcement is None:
            return config
        latest = announcement.proto.announcement.games[0].config
        if (latest.width, latest.height) == (config.width, config.height):
            return config
        return (
            config
            if any(f.x >= latest.width or f.y >= latest.height for f in state.foods)
            else None
        )

    def _follows_on(self, before: Snapshot, after: Snapshot) -> bool:
        """Whether no State is missing between them. Each master has its own step of state_order."""
        step = after.order - before.order
        is_prompt = after.time - before.ticked_at < 1.2 * (self.master.tick or 0)
        if not 0 < step < _LEAST_CLOCK_STEP:
            return is_prompt
        self._steps[step] += 1
        return step == 1 or (is_prompt and step == min(self._steps) and self._steps[step] > 2)

    def _is_extra(self, before: Snapshot, after: Snapshot) -> bool:
        """Whether a State comes between two ticks, as on a join, which is allowed."""
        return after.is_standstill(before) and after.time - before.ticked_at < 0.9 * self._tick

    def _check_period(self, before: Snapshot, after: Snapshot) -> None:
        master, interval = self.master, after.time - before.ticked_at
        self._intervals.append(interval)
        if master.tick is None:
            return
        ticks = [master.tick]
        if master.announcement:  # if that differs, CFG-2 says so
            ticks.append(
                tick_of(master.announcement.proto.announcement.games[0].config.state_delay_ms)
            )
        if any(is_near(interval, tick) for tick in ticks):
            master.met("STATE-1", kind="period")
        else:
            detail = (
                f"It sent a State after {interval * 1000:.0f} ms;"
                f" its tick is {master.tick * 1000:g} ms."
            )
            evidence = [before.message, after.message]
            master.lapsed("STATE-1", evidence, detail, _LATE, since=after.time, kind="period")

    def _replay(self, before: Snapshot, after: Snapshot, is_extra: bool) -> None:
        gone = {id for id in before.snakes if self.roster.has_gone(id, after)}
        replay = TickReplay(self.master, before, after, self._habits)
        replay.spawns(self.steers.who_has_steered() | self.master.ids)
        is_still = after.is_standstill(before)
        if is_extra or (is_still and before.players.keys() != after.players.keys()):
            return
        if 0 < self._streaks.extend("still", is_still) < 3:
            return
        replay.replay(gone, self.steers.asked_since(before.ticked_at - self._tick / 5))
        self.steers.judge(before, after, replay.moves, median(self._intervals or [self._tick]))


class HostedGames(dict[NodeState, HostedGame]):
    """The games by master. Indexing adds a missing game, and `get` does not."""

    def __init__(self, delivery: DeliveryRules) -> None:
        self._delivery = delivery

    def __missing__(self, master: NodeState) -> HostedGame:
        self[master] = HostedGame(master, self._delivery)
        return self[master]

    def finish(self, has_ended: HasEnded) -> None:
        for master in list(filter(has_ended, self)):
            del self[master]
        for hosted in self.values():
            hosted.roster.forget(has_ended)
            hosted.steers.forget(has_ended)


def _is_same_field(one: Any, other: Any) -> bool:
    return bool(one == other or (one.snakes == other.snakes and one.foods == other.foods))
