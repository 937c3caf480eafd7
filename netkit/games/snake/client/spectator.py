"""A VIEWER that stays until it is stopped."""

from netkit.core.session import Peer
from netkit.games.snake.client.member import Member, chosen_game, join_message
from netkit.games.snake.settings import SnakeClientSettings


class SnakeSpectator(Member):
    def __init__(self, peer: Peer) -> None:
        super().__init__(peer, chosen_game(peer))

    def advance(self, now: float) -> float:
        if not self.join_request.HasField("join"):
            self.begin_join(
                join_message(SnakeClientSettings("netkit watch", viewer=True), self.game), now
            )
        return super().advance(now)
