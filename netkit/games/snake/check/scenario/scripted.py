"""A player that a scenario controls, and ways to steer it. Left alone, it stays alive."""

from collections.abc import Callable
from itertools import product

from netkit.core.discovery import Game
from netkit.core.node import NEVER
from netkit.core.session import Peer
from netkit.games.snake.bot import choose_direction
from netkit.games.snake.client.member import JoinPhase, SnakeMember
from netkit.games.snake.codec.schema.modern_pb2 import (
    MASTER,
    VIEWER,
    Direction,
    GameMessage,
    GameState,
)
from netkit.games.snake.codec.states import board_of
from netkit.games.snake.decoder import read
from netkit.games.snake.model import OPPOSITE, STEPS, SnakeBody, World
from netkit.message import Endpoint

Strategy = Callable[[World, int], Direction | None]


class ScriptedClient(SnakeMember):
    def __init__(self, peer: Peer, game: Game) -> None:
        super().__init__(peer, game)
        self.size = game.details["width"], game.details["height"]
        self.strategy: Strategy | None = choose_direction
        self.board = World(*self.size)
        self.state = GameState()
        self.ticks_seen = 0
        self.withholds_acks = self.is_mute = self.was_handed_the_game = False
        self.has_been_answered = False
        self.refusal: str | None = None

    @property
    def snake(self) -> SnakeBody | None:
        snake = (
            self.board.snakes.get(self.channel.own_id) if self.channel.own_id is not None else None
        )
        return snake if snake and not snake.is_zombie and self.phase is JoinPhase.PLAYING else None

    @property
    def score(self) -> int:
        return sum(p.score for p in self.state.players.players if p.id == self.channel.own_id)

    def say_goodbye(self, now: float) -> None:
        """Leave but keep answering, so that the master must act on the message, not on silence."""
        self.strategy = None
        self.channel.send(GameMessage(role_change={"sender_role": VIEWER}), now)
        self.channel.own_id = None  # the master may forget it now, and some crash on an unknown id

    def begin_leave(self, now: float) -> None:
        if self.is_mute or self.channel.own_id is None:
            self.phase, self.is_mute = JoinPhase.OUTSIDE, True
        else:
            super().begin_leave(now)

    def receive(self, payload: bytes, source: Endpoint, now: float) -> None:
        self.has_been_answered = True
        message = read(payload) if self.withholds_acks else None
        if not self.is_mute and not (message and message.HasField("state")):
            super().receive(payload, source, now)

    def advance(self, now: float) -> float:
        if self.withholds_acks and self.phase is JoinPhase.PLAYING:
            self.restart_state_timeout(now)
        return NEVER if self.is_mute else super().advance(now)

    def on_state(self, state: GameState, now: float) -> None:
        self.state, self.board = state, board_of(state, *self.size)
        self.ticks_seen += 1
        if self.strategy and (snake := self.snake) and self.channel.own_id is not None:
            direction = self.strategy(self.board, self.channel.own_id)
            if direction and direction != snake.heading:
                self.steer(direction, now)

    def on_role_change(self, change: GameMessage.RoleChangeMsg, now: float) -> None:
        self.was_handed_the_game |= change.receiver_role == MASTER

    def on_outside(self, reason: str | None, now: float) -> None:
        self.refusal = reason


def _ways(board: World, player_id: int) -> list[Direction]:
    return [way for way in STEPS if way != OPPOSITE[board.snakes[player_id].heading]]


def towards_the_nearest_edge(board: World, player_id: int) -> Direction:
    x, y = board.snakes[player_id].cells[0]
    distances = {(0, -1): y, (0, 1): board.height - 1 - y, (-1, 0): x, (1, 0): board.width - 1 - x}
    return min(_ways(board, player_id), key=lambda way: distances[STEPS[way]])


def is_across_an_edge(snake: SnakeBody) -> bool:
    head, tail = snake.cells[0], snake.cells[-1]
    return abs(head[0] - tail[0]) + abs(head[1] - tail[1]) > len(snake.cells)


def colliding(attacker: int | None, victim: int | None) -> Strategy:
    """Return a strategy for two snakes, which make the same plan and each play their part.

    From an even distance their heads meet. From an odd one, the hunter hits the victim's neck.
    """

    def strategy(board: World, player_id: int) -> Direction | None:
        ids = [id for id in (attacker, victim) if id is not None and id in board.snakes]
        if len(ids) < 2:
            return None
        heads, occupied = [board.snakes[id].cells[0] for id in ids], board.occupied()

        def cost(ways: tuple[Direction, ...]) -> tuple[bool, bool, int]:
            first, second = map(board.neighbour, heads, ways)
            is_hit = first == heads[1] and second not in occupied
            return (
                not is_hit,
                not occupied.isdisjoint((first, second)),
                board.distance(first, second),
            )

        return min(product(*(_ways(board, id) for id in ids)), key=cost)[ids.index(player_id)]

    return strategy
