"""What a DEPUTY inherits: the last State that it received."""

from collections.abc import Iterator
from dataclasses import dataclass
from ipaddress import ip_address

from netkit.games.snake.codec.schema.modern_pb2 import DEPUTY, MASTER, NORMAL, GamePlayer, GameState
from netkit.games.snake.codec.states import board_of
from netkit.games.snake.model import World
from netkit.games.snake.settings import GameSettings
from netkit.message import Endpoint
from netkit.wire.protobuf.mapping import text_of

_MARGIN = 100
"""The old master may have used ids and orders that never reached us."""


def listed_endpoint(player: GamePlayer) -> Endpoint | None:
    """Where a State says that a player is. Java programs write `/10.0.0.1`."""
    try:
        host = ip_address(text_of(player.ip_address).rpartition("/")[2])
    except ValueError:
        return None
    return Endpoint.of(str(host), player.port) if 0 < player.port <= 65535 else None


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
