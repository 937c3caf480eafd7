"""Snake for scripts and the Python API."""

from netkit.core.session import Peer, Session
from netkit.core.steps import NOW, Steps, Wait
from netkit.errors import NegativeAnswerError, UsageError, unknown_name
from netkit.games.snake.client.member import JoinPhase, SnakeMember, chosen_game, join_message
from netkit.games.snake.client.pinger import SnakePinger
from netkit.games.snake.client.send import message_kind
from netkit.games.snake.codec.schema.modern_pb2 import GameMessage
from netkit.games.snake.settings import SnakeClientSettings
from netkit.message import Fields
from netkit.wire.protobuf import compose

_JOIN_TIMEOUT = 15.0
_LEAVE_TIMEOUT = 2.0


class SnakeSession(SnakeMember, Session):
    """Outside a game, a message goes as it is. Inside, it gets the ids and is resent."""

    example_identity = {"id": 1, "master_id": 1}

    def __init__(self, peer: Peer) -> None:
        super().__init__(peer, chosen_game(peer))
        self.pinger = SnakePinger()

    def compose(self, message_type: str, fields: Fields) -> Steps[None]:
        kind = message_kind(message_type)
        message = (
            join_message(SnakeClientSettings(), self.game) if kind == "join" else GameMessage()
        )
        message.MergeFrom(compose.build(GameMessage, kind, fields))
        compose.require_complete(getattr(message, kind))
        return self._send_message(message)

    def join(self, options: Fields) -> Steps[Fields]:
        for name in options.keys() - {"name", "game", "viewer"}:
            raise unknown_name("option of join", name, ("name", "game", "viewer"))
        if not isinstance(options.get("viewer", False), bool):
            raise UsageError("viewer is true or false")
        texts = {name: str(value) for name, value in options.items() if name != "viewer"}
        settings = SnakeClientSettings(viewer=bool(options.get("viewer")), **texts)
        return self._join(join_message(settings, self.game))

    def leave(self) -> Steps[None]:
        self.begin_leave((yield NOW))
        yield Wait(_LEAVE_TIMEOUT, lambda: not self.is_in_game)

    def on_joined(self, now: float) -> None:
        self.is_in_game = True

    def on_outside(self, reason: str | None, now: float) -> None:
        self.is_in_game, self.failure = False, reason

    def _send_message(self, message: GameMessage) -> Steps[None]:
        now = yield NOW
        if self.phase is JoinPhase.PLAYING:
            self.channel.send(message, now)
            yield NOW
        else:
            whole = GameMessage(msg_seq=next(self.numbers))
            whole.MergeFrom(message)
            yield from self.compose_bytes(whole.SerializeToString())

    def _join(self, request: GameMessage) -> Steps[Fields]:
        self.failure = None
        self.begin_join(request, (yield NOW))
        yield Wait(_JOIN_TIMEOUT, lambda: self.is_in_game or self.failure)
        if not self.is_in_game:
            raise NegativeAnswerError(self.failure or "no answer")
        return {"id": self.channel.own_id, "master_id": self.channel.peer_id}
