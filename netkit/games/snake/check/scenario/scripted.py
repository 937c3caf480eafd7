"""A player that a trial can pull the strings of. Left alone, it just stays alive."""

from collections.abc import Callable

from netkit.core.discovery import Game
from netkit.core.node import NEVER
from netkit.core.session import Peer
from netkit.games.snake.autopilot import choose_direction
from netkit.games.snake.client.member import Member, Phase
from netkit.games.snake.codec.schema.modern_pb2 import (
    MASTER,
    VIEWER,
    Direction,
    GameMessage,
    GameState,
)
from netkit.games.snake.codec.states import board_of
from netkit.games.snake.decoder import read
from netkit.games.snake.model import Snake, World
from netkit.message import Endpoint

Pilot = Callable[[World, int], Direction | None]


class ScriptedClient(Member):
    def __init__(self, peer: Peer, game: Game) -> None:
        super().__init__(peer, game)
        self.size = game.details["width"], game.details["height"]
        self.pilot: Pilot | None = choose_direction
        self.board = World(*self.size)
        self.state = GameState()
        self.ticks_seen = 0
        self.withholds_acks = self.is_mute = self.was_handed_the_game = False
        self.has_been_answered = False
        self.refusal: str | None = None

    @property
    def snake(self) -> Snake | None:
        snake = self.board.snakes.get(self.link.own_id) if self.link.own_id is not None else None
        return snake if snake and not snake.is_zombie and self.phase is Phase.PLAYING else None

    @property
    def score(self) -> int:
        return sum(p.score for p in self.state.players.players if p.id == self.link.own_id)

    def steer(self, direction: Direction, now: float, number: int | None = None) -> int:
        return self.link.send(GameMessage(msg_seq=number, steer={"direction": direction}), now)

    def say_goodbye(self, now: float) -> None:
        """And stay to watch, so that the master must act on the words and not on silence."""
        self.pilot = None
        self.link.send(GameMessage(role_change={"sender_role": VIEWER}), now)
        self.link.own_id = None  # the master may forget it now, and some crash on an unknown id

    def begin_leave(self, now: float) -> None:
        if self.is_mute or self.link.own_id is None:
            self.phase, self.is_mute = Phase.OUTSIDE, True
        else:
            super().begin_leave(now)

    def receive(self, payload: bytes, source: Endpoint, now: float) -> None:
        self.has_been_answered = True
        message = read(payload) if self.withholds_acks else None
        if not self.is_mute and not (message and message.HasField("state")):
            super().receive(payload, source, now)

    def advance(self, now: float) -> float:
        if self.withholds_acks and self.phase is Phase.PLAYING:
            self.renew_patience(now)
        return NEVER if self.is_mute else super().advance(now)

    def on_state(self, state: GameState, now: float) -> None:
        self.state, self.board = state, board_of(state, *self.size)
        self.ticks_seen += 1
        if self.pilot and (snake := self.snake) and self.link.own_id is not None:
            direction = self.pilot(self.board, self.link.own_id)
            if direction and direction != snake.heading:
                self.steer(direction, now)

    def on_role_change(self, change: GameMessage.RoleChangeMsg, now: float) -> None:
        self.was_handed_the_game |= change.receiver_role == MASTER

    def on_outside(self, reason: str | None, now: float) -> None:
        self.refusal = reason
