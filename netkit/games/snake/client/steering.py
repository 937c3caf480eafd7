"""`send TARGET steer`: make turns, and judge each by the States that follow."""

from collections.abc import Iterable
from dataclasses import dataclass

from netkit.core.discovery import Game
from netkit.core.session import Peer
from netkit.games.snake.client.joined import Visit
from netkit.games.snake.client.member import Phase
from netkit.games.snake.codec.schema.modern_pb2 import (
    DOWN,
    LEFT,
    RIGHT,
    UP,
    Direction,
    GameMessage,
    GameState,
)
from netkit.games.snake.model import OPPOSITE

KEYS = {
    "up": UP,
    "down": DOWN,
    "left": LEFT,
    "right": RIGHT,
    "w": UP,
    "s": DOWN,
    "a": LEFT,
    "d": RIGHT,
}

_STATES_OF_GRACE = 2
"""The first State after an Ack may have been computed before the Steer arrived."""
_STATES_WITHOUT_ACK = 4
_STATES_WITHOUT_SNAKE = 3


@dataclass
class _Turn:
    direction: Direction
    heading_before: Direction
    number: int
    states_seen: int = 0
    states_since_ack: int = 0


class Steering(Visit):
    """Makes one of `moves` on each tick, or, if there are none, whatever keys are pressed."""

    def __init__(
        self, peer: Peer, game: Game | None, request: GameMessage, moves: Iterable[Direction] | None
    ) -> None:
        super().__init__(peer, game, request)
        self._moves = None if moves is None else iter(moves)
        self._heading: Direction | None = None
        self._turn: _Turn | None = None
        self._states_without_snake = 0

    def press(self, key: str, now: float) -> None:
        if key in KEYS and self._heading is not None and self.phase is Phase.PLAYING:
            self._steer(KEYS[key], self._heading, now)

    def on_state(self, state: GameState, now: float) -> None:
        snake = next((s for s in state.snakes if s.player_id == self.link.own_id), None)
        if snake is None or snake.state == GameState.Snake.ZOMBIE:
            self._on_no_snake(state, snake is not None, now)
            return
        if self._heading is None:
            self.telling_state = state.state_order
            heading = Direction.Name(snake.head_direction)
            self.report("spawned", f"our snake is heading {heading}", heading=heading)
        self._heading = snake.head_direction
        if self._turn is not None:
            self._judge(self._turn, self._heading, state.state_order)
        if self._turn is None and self._moves is not None:
            if move := next(self._moves, None):
                self._steer(move, self._heading, now)
            else:
                self.begin_leave(now)

    def _steer(self, direction: Direction, heading: Direction, now: float) -> None:
        number = self.link.send(GameMessage(steer=GameMessage.SteerMsg(direction=direction)), now)
        self.asked.append(number)
        self._turn = _Turn(direction, heading, number)

    def _judge(self, turn: _Turn, heading: Direction, order: int) -> None:
        turn.states_seen += 1
        turn.states_since_ack += not self.link.awaits(turn.number)
        is_reversal = turn.direction == OPPOSITE[turn.heading_before]
        actual = Direction.Name(heading)
        if heading == turn.direction == turn.heading_before and turn.states_since_ack:
            outcome, text = "unchanged", "was already the heading"
        elif heading == turn.direction and is_reversal:
            outcome, text = "reversed", f"reversed the snake in state #{order}"
            self.failure = "the master obeyed a reversal, which the rules forbid"
        elif heading == turn.direction != turn.heading_before:
            outcome, text = "turned", f"took effect in state #{order}"
        elif is_reversal and turn.states_since_ack:
            outcome, text = (
                "reversal",
                f"was dropped, rightly: it would reverse a snake heading {actual}",
            )
        elif turn.states_since_ack >= _STATES_OF_GRACE or turn.states_seen >= _STATES_WITHOUT_ACK:
            ack = "acknowledged" if turn.states_since_ack else "not acknowledged"
            outcome, text = (
                "ignored",
                f"was {ack} and had no effect: still {actual} in state #{order}",
            )
            self.failure = "the master ignored a legal turn"
        else:
            return
        direction = Direction.Name(turn.direction)
        self.report(
            "turn",
            f"{direction} {text}",
            direction=direction,
            took_effect=outcome in ("turned", "unchanged", "reversed"),
            outcome=outcome,
            heading=actual,
            state_order=order,
        )
        self._turn, self.telling_state = None, order

    def _on_no_snake(self, state: GameState, is_zombie: bool, now: float) -> None:
        self._states_without_snake += 1
        if is_zombie:
            self.failure = (
                f"the master took us for gone: our snake is a zombie in state #{state.state_order}"
            )
        elif self._heading is not None:
            self.report("died", f"our snake died in state #{state.state_order}")
            self.failure = None if self._moves is None else "our snake died before its last turn"
        elif self._states_without_snake >= _STATES_WITHOUT_SNAKE:
            self.failure = "the master admitted us but gave us no snake"
        else:
            return
        self.telling_state = state.state_order
        self.begin_leave(now)
