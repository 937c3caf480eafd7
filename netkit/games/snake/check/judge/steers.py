"""Whether a master obeyed the Steers that it acknowledged, and no others."""

from collections import deque
from dataclasses import dataclass, field

from netkit.conformance.figures import CellDetail
from netkit.core.node import NEVER
from netkit.games.snake.check.judge.snapshot import Snapshot
from netkit.games.snake.check.judge.ticks import FLIPPED, Habits, SeenMove
from netkit.games.snake.check.loss import Excuse
from netkit.games.snake.check.state import HasEnded, NodeState
from netkit.games.snake.codec.schema.modern_pb2 import Direction
from netkit.games.snake.decoder import SnakeMessage
from netkit.games.snake.model import OPPOSITE

_MARGIN = 0.15
"""A Steer acknowledged within this share of a tick of a State may belong to either tick."""
_UNSEEN = Excuse(lost=2, is_from_the_peer=True)
"""Another Steer and its Ack are not in the capture, or both States are late."""


@dataclass(slots=True)
class _Steer:
    message: SnakeMessage
    sent_at: float
    is_repeat: bool
    acked_at: float = NEVER

    @property
    def number(self) -> int:
        number: int = self.message.proto.msg_seq
        return number

    @property
    def direction(self) -> Direction:
        direction: Direction = self.message.proto.steer.direction
        return direction


@dataclass
class _Driver:
    """One player's Steers."""

    recent: deque[_Steer] = field(default_factory=lambda: deque(maxlen=64))
    disobeyed_at: float = -NEVER


class SteerRules:
    """Judges what one master did with its players' Steers."""

    def __init__(self, master: NodeState, habits: Habits) -> None:
        self._master, self._habits = master, habits
        self._obeys_up_and_down = False
        self._flipped_turns = 0
        self._drivers: dict[NodeState, _Driver] = {}
        self._knows_by_address = False
        """Whether it has obeyed a Steer that does not name its player, as it need not."""

    def sent(self, message: SnakeMessage, player: NodeState, *, is_repeat: bool) -> None:
        driver = self._drivers.setdefault(player, _Driver())
        driver.recent.append(_Steer(message, player.check.now, is_repeat))

    def acknowledged(self, message: SnakeMessage, player: NodeState) -> None:
        for steer in self._drivers.setdefault(player, _Driver()).recent:
            if steer.number == message.proto.msg_seq:
                steer.acked_at = min(steer.acked_at, player.check.now)

    def who_has_steered(self) -> set[int]:
        return {id for id, node in self._master.members.items() if node in self._drivers}

    def asked_since(self, since: float) -> dict[int, set[Direction]]:
        """The directions that each player has asked for."""
        return {
            id: {each.direction for each in self._drivers[node].recent if each.sent_at >= since}
            for id, node in self._master.members.items()
            if node in self._drivers
        }

    def forget(self, has_ended: HasEnded) -> None:
        self._drivers = {k: v for k, v in self._drivers.items() if not has_ended(k)}

    def judge(
        self, before: Snapshot, after: Snapshot, moves: dict[int, SeenMove], period: float
    ) -> None:
        """Judge a tick's moves. `period` is the tick that the master really keeps."""
        if abs(after.time - before.ticked_at - period) > _MARGIN * period:
            return
        was_upside_down = self._habits.is_upside_down
        for id, move in moves.items():
            node = self._master.members.get(id)
            if (
                node is not None
                and self._habits.is_upside_down == was_upside_down  # or the moves were misread
                and move.course is not None
                and move.way != OPPOSITE[move.course]
                and before.has_living_snake(id)
                and after.has_living_snake(id)
                and after.is_playing(id)
                and node.left_at is None
            ):
                self._judge_player(node, id, before, after, move.course, move.way)

    def _judge_player(
        self,
        node: NodeState,
        id: int,
        before: Snapshot,
        after: Snapshot,
        course: Direction,
        way: Direction,
    ) -> None:
        master, driver = self._master, self._drivers.get(node) or _Driver()
        start, tick = before.ticked_at, after.time - before.ticked_at
        settled = [each for each in driver.recent if each.acked_at < start - _MARGIN * tick]
        current = [
            each
            for each in driver.recent
            if each.acked_at >= start - _MARGIN * tick and each.sent_at > start - 2 * tick
        ]
        evidence = [before.message, *(each.message for each in current), after.message]
        went = f"Snake {id} went {Direction.Name(way)}"
        if not current:
            self._judge_unsteered(node, driver, before, after, way != course, went)
            return
        first_copies = {(each.number, each.direction): each for each in reversed(driver.recent)}
        is_certain = all(
            start <= each.sent_at and each.acked_at <= after.time - _MARGIN * tick
            for each in current
            if each is first_copies[each.number, each.direction] or each.acked_at == NEVER
        )
        # The turn that it owes from the last tick may come now.
        if not is_certain or driver.disobeyed_at > start - tick / 2:
            return
        highest = max((each.number for each in settled), default=None)
        fresh = sorted(
            (each for each in current if highest is None or each.number > highest),
            key=lambda each: each.number,
        )
        if not fresh:
            if way != course and all(each.is_repeat for each in current):
                detail = f"{went} on a repeated Steer, which had already had its effect."
                master.lapsed("ACK-6", evidence, detail, _UNSEEN, since=start, peer=node)
            return

        legal = [each.direction for each in fresh if each.direction != OPPOSITE[course]]
        ends_in_reversal = fresh[-1].direction == OPPOSITE[course]
        # After a legal turn and then a reversal, either the turn or going straight is right.
        allowed = [course, *legal] if ends_in_reversal else legal[-1:]
        is_named = all(
            each.message.proto.HasField("sender_id") and each.message.proto.sender_id == id
            for each in current
        )
        is_belated = any(each.direction == way and each.sent_at > start - tick for each in settled)
        if way != course and not is_belated and self._may_be_flipped(way, legal, evidence, went):
            return
        if way in allowed:
            self._knows_by_address |= way != course and not any(
                each.message.proto.HasField("sender_id") for each in current
            )
            if ends_in_reversal or len(set(legal)) > 1:
                master.met("STEER-3" if ends_in_reversal else "STEER-4", node)
            elif way != course:
                master.met("STEER-2", node)
        elif is_named or self._knows_by_address:
            driver.disobeyed_at = after.time
            rule = "STEER-4" if way in legal and way != course else "STEER-2"
            detail = (
                f"{went}, though its last Steer in that tick was {Direction.Name(allowed[-1])}."
            )
            due = before.step(before.snakes[id].cells[0], allowed[-1])
            detail = CellDetail(detail, expected=[due], wrong=after.snakes[id].cells[:1])
            master.lapsed(rule, evidence, detail, _UNSEEN, since=start, peer=node)

    def _may_be_flipped(
        self, way: Direction, asked: list[Direction], evidence: list[SnakeMessage], went: str
    ) -> bool:
        """Judge by a turn whether y runs upwards, if head_direction is too faulty to show it."""
        if way not in FLIPPED or self._obeys_up_and_down or self._habits.is_upside_down:
            return False
        if set(asked) == {way}:
            self._obeys_up_and_down = True
            return False
        if set(asked) == {FLIPPED[way]} and "ENC-4" in self._master.broken_at:
            self._flipped_turns += 1
            if self._flipped_turns > 1:
                self._habits.is_upside_down = True
                detail = f"{went} when steered {Direction.Name(asked[0])}: y runs upwards."
                self._master.broken("MOVE-1", evidence, detail)
        return self._flipped_turns > 0

    def _judge_unsteered(
        self,
        node: NodeState,
        driver: _Driver,
        before: Snapshot,
        after: Snapshot,
        has_turned: bool,
        went: str,
    ) -> None:
        master, since = self._master, after.time - 4 * (after.time - before.ticked_at)
        if not has_turned:
            master.did_not_lapse("STEER-2", node, "unasked")
        elif (
            node.heard_by(master) > before.ticked_at
            and master.predecessor is None
            and all(each.sent_at < since for each in driver.recent)
        ):
            detail, evidence = (
                f"{went}, though its player sent no Steer.",
                [before.message, after.message],
            )
            master.lapsed(
                "STEER-2", evidence, detail, _UNSEEN, since=since, peer=node, kind="unasked"
            )
