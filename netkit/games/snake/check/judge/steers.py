"""Whether a master obeyed the Steers that it acknowledged."""

from collections import deque
from dataclasses import dataclass

from netkit.games.snake.check.judge.snapshot import Snapshot
from netkit.games.snake.check.state import NodeState
from netkit.games.snake.codec.schema.modern_pb2 import Direction
from netkit.games.snake.decoder import SnakeMessage
from netkit.games.snake.model import OPPOSITE

_MARGIN = 0.15
"""A Steer acknowledged within this share of a tick of a State may belong to either tick."""


@dataclass(slots=True)
class _Steer:
    message: SnakeMessage
    sent_at: float
    is_outdated: bool
    acked_at: float | None = None

    @property
    def direction(self) -> Direction:
        direction: Direction = self.message.proto.steer.direction
        return direction


class SteerRules:
    """Judges what one master did with one player's Steers."""

    def __init__(self) -> None:
        self._recent: deque[_Steer] = deque(maxlen=64)

    def sent(self, message: SnakeMessage, now: float, *, is_repeat: bool) -> None:
        self._recent.append(_Steer(message, now, is_repeat))

    def acknowledged(self, number: int, now: float) -> None:
        for steer in self._recent:
            if steer.message.proto.msg_seq == number and steer.acked_at is None:
                steer.acked_at = now

    def judge(
        self, master: NodeState, before: Snapshot, after: Snapshot, id: int, moved: Direction
    ) -> None:
        tick, cells = master.tick or 0, before.snakes[id].cells
        heading = before.direction(cells[1], cells[0]) if len(cells) > 1 else None
        if (
            heading is None
            or moved == OPPOSITE[heading]
            or abs(after.time - before.time - tick) > _MARGIN * tick
        ):
            return
        settled = [
            s
            for s in self._recent
            if s.acked_at is not None and s.acked_at < before.time - _MARGIN * tick
        ]
        current = [
            s for s in self._recent if s not in settled and s.sent_at > before.time - 2 * tick
        ]
        if not current or not all(
            self._is_certain(steer, before, after, tick) for steer in current
        ):
            return
        highest = max((steer.message.proto.msg_seq for steer in settled), default=None)
        fresh = sorted(
            (s for s in current if highest is None or s.message.proto.msg_seq > highest),
            key=lambda steer: steer.message.proto.msg_seq,
        )
        evidence = [before.message, *(steer.message for steer in current), after.message]
        seen = f"snake {id} go {Direction.Name(moved)}"
        if not fresh:
            if moved != heading and all(steer.is_outdated for steer in current):
                master.suspect(
                    "ACK-6", evidence, "a repeated Steer to do nothing", seen, unless="packet loss"
                )
            return

        legal = [steer.direction for steer in fresh if steer.direction != OPPOSITE[heading]]
        ends_in_reversal = fresh[-1].direction == OPPOSITE[heading]
        # After a legal turn and then a reversal, either the turn or going straight is right.
        allowed = [heading, *legal] if ends_in_reversal else legal[-1:]
        rule = "STEER-3" if ends_in_reversal else "STEER-4" if len(set(legal)) > 1 else "STEER-2"
        if moved not in allowed:
            expected = " or ".join(map(Direction.Name, dict.fromkeys(allowed)))
            master.suspect(rule, evidence, expected, seen, unless="packet loss")
        elif rule != "STEER-2" or moved != heading:
            master.kept(rule)

    def _is_certain(self, steer: _Steer, before: Snapshot, after: Snapshot, tick: float) -> bool:
        """A master may know a player by sender_id alone, so a Steer without one proves nothing."""
        return (
            steer.acked_at is not None
            and before.time <= steer.sent_at
            and steer.acked_at <= after.time - _MARGIN * tick
            and steer.message.proto.HasField("sender_id")
        )
