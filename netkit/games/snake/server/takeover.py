"""What a DEPUTY inherits: the last State that it received."""

from collections.abc import Iterator
from dataclasses import dataclass

from netkit.games.snake.codec.schema.modern_pb2 import DEPUTY, MASTER, NORMAL, GamePlayer, GameState
from netkit.games.snake.codec.states import board_of, listed_endpoint
from netkit.games.snake.model import World
from netkit.games.snake.settings import GameSettings
from netkit.message import Endpoint
from netkit.wire.protobuf.mapping import text_of

_MARGIN = 100
"""The old master may have used ids and orders that never reached us."""


@dataclass(frozen=True)
class TakeoverState:
    state: GameState
    own_id: int
    numbers: Iterator[int]
    now: float

    @property
    def first_free_id(self) -> int:
        ids = [
            *(p.id for p in self.state.players.players),
            *(s.player_id for s in self.state.snakes),
        ]
        return min(max(ids) + _MARGIN, 2**30)

    @property
    def first_free_order(self) -> int:
        return min(self.state.state_order + _MARGIN, 2**31 - 2**24)

    def own_entry(self) -> GamePlayer:
        own = next(player for player in self.state.players.players if player.id == self.own_id)
        return GamePlayer(
            name=text_of(own.name), id=own.id, role=MASTER, type=own.type, score=own.score
        )

    def others(self) -> dict[Endpoint, GamePlayer]:
        others = {}
        for player in self.state.players.players:
            endpoint = listed_endpoint(player)
            if endpoint is not None and player.role != MASTER and player.id != self.own_id:
                others[endpoint] = entry = GamePlayer()
                entry.CopyFrom(player)
                entry.ip_address = endpoint.host
                entry.role = NORMAL if player.role == DEPUTY else player.role
        return others

    def board(self, settings: GameSettings) -> World:
        board = board_of(self.state, settings.width, settings.height)
        staying = {self.own_id, *(player.id for player in self.others().values())}
        for player_id, snake in list(board.snakes.items()):
            if len(set(snake.cells)) < len(snake.cells):  # misread, from a master that misdraws
                del board.snakes[player_id]
            elif player_id not in staying:
                snake.abandon()
        return board
