"""Snake for scripts and the Python API."""

from collections.abc import Callable

from netkit.errors import UsageError, unknown_name
from netkit.games.snake.client.member import Member, Phase, chosen_game, join_message
from netkit.games.snake.client.send import message_kind
from netkit.games.snake.codec.schema.modern_pb2 import GameMessage
from netkit.games.snake.settings import SnakeClientSettings
from netkit.message import Fields
from netkit.protocol import Peer, Session
from netkit.wire.protobuf import compose


class SnakeSession(Member, Session):
    """Outside a game, a message goes as it is. Inside, it gets the ids and is resent."""

    def __init__(self, peer: Peer) -> None:
        super().__init__(peer, chosen_game(peer))

    def compose(self, message_type: str, fields: Fields) -> Callable[[float], None]:
        kind = message_kind(message_type)
        message = (
            join_message(SnakeClientSettings(), self.game) if kind == "join" else GameMessage()
        )
        message.MergeFrom(compose.build(GameMessage, kind, fields))
        compose.require_complete(getattr(message, kind))

        def send(now: float) -> None:
            if self.phase is Phase.PLAYING:
                self.link.send(message, now)
                return
            whole = GameMessage(msg_seq=next(self.numbers))
            whole.MergeFrom(message)
            self.send(whole.SerializeToString(), self.peer.endpoint)

        return send

    def enter(self, options: Fields, now: float) -> None:
        for name in options.keys() - {"name", "game", "viewer"}:
            raise unknown_name("option of join", name, ("name", "game", "viewer"))
        if not isinstance(options.get("viewer", False), bool):
            raise UsageError("viewer is true or false")
        texts = {name: str(value) for name, value in options.items() if name != "viewer"}
        settings = SnakeClientSettings(viewer=bool(options.get("viewer")), **texts)
        self.join(join_message(settings, self.game), now)

    def identity(self) -> Fields:
        return {"id": self.link.own_id, "master_id": self.link.peer_id}

    def on_joined(self, now: float) -> None:
        self.is_in_game = True

    def on_outside(self, reason: str | None, now: float) -> None:
        self.is_in_game, self.failure = False, reason
