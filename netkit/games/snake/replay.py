"""`replay --adapt`: a recorded client's part, played to a master that never met it."""

from collections import deque
from copy import deepcopy

from netkit.core.replay import ClientKey, ReplayAdapter, ReplayClient, ReplayItem
from netkit.core.session import Peer
from netkit.games.snake.client.member import JoinPhase, SnakeMember, chosen_game, join_message
from netkit.games.snake.codec.revisions import MODERN
from netkit.games.snake.codec.schema.modern_pb2 import VIEWER, GameMessage, GameState
from netkit.games.snake.decoder import SnakeMessage
from netkit.games.snake.settings import SnakeClientSettings

_MAX_HELD = 1000
_LONGEST_SILENCE = 1.5


class SnakeReplayAdapter(ReplayAdapter):
    def __init__(self, *, adapts: bool) -> None:
        self._adapts = adapts

    def client(self, peer: Peer, key: ClientKey) -> ReplayClient:
        return SnakeReplayClient(peer) if self._adapts else super().client(peer, key)


class SnakeReplayClient(SnakeMember, ReplayClient):
    """Messages get live numbers and ids, and wait while the Join is answered."""

    def __init__(self, peer: Peer) -> None:
        super().__init__(peer, chosen_game(peer))
        self._held: deque[GameMessage] = deque()
        self._last_payloads: dict[str, bytes] = {}
        self._has_snake = False
        self._stopping = False

    def play(self, item: ReplayItem, now: float) -> str | None:
        message = item.messages[0]
        kind, payload = message.type, message.packet.payload
        if (
            not isinstance(message, SnakeMessage)
            or message.protocol != MODERN.name
            or message.problems
        ):
            self.send(payload, self.peer.endpoint)
            return None
        if kind == "ack":
            return "replaced by live acks"
        if kind == "discover":
            return "Discovers, which are needless here and can crash a master"
        if kind in ("steer", "role_change") and self._last_payloads.get(kind) == payload:
            return "resends"
        self._last_payloads[kind] = payload

        live = deepcopy(message.proto)
        for field in ("msg_seq", "sender_id", "receiver_id"):
            live.ClearField(field)
        if kind == "join":
            return self._play_join(live, now)
        if kind == "announcement":
            self.send(payload, self.peer.endpoint)
        elif kind == "ping" and self.phase is JoinPhase.OUTSIDE:
            live.msg_seq = next(self.numbers)
            self.send(live.SerializeToString(), self.peer.endpoint)
        else:
            if kind == "steer" and not self.join_request.HasField("join"):
                # The recording began in mid-game.
                self.begin_join(join_message(SnakeClientSettings(), self.game), now)
            return self._play_in_game(live, now)
        return None

    def stop(self, now: float) -> None:
        self._stopping = True
        if self.phase not in (JoinPhase.JOINING, JoinPhase.ADMITTED):
            self.begin_leave(now)

    def begin_leave(self, now: float) -> None:
        # A short recording may end before the wait for a State runs out.
        silence = now - self.channel.last_heard
        if self.phase is JoinPhase.PLAYING and silence > max(2 * self.tick, _LONGEST_SILENCE):
            self.failure = f"nothing from {self.peer.endpoint} in the last {silence:.1f} s"
        super().begin_leave(now)

    def on_joined(self, now: float) -> None:
        name, player_id = self.join_request.join.player_name, self.channel.own_id
        self.report("joined", f'"{name}" joined with id {player_id}', name=name, id=player_id)
        self._has_snake = True
        while self._held:
            self._play_in_game(self._held.popleft(), now)
        if self._stopping:
            self.begin_leave(now)

    def on_state(self, state: GameState, now: float) -> None:
        self._has_snake = any(snake.player_id == self.channel.own_id for snake in state.snakes)

    def on_outside(self, reason: str | None, now: float) -> None:
        self._held.clear()
        self.failure = self.failure or reason
        self.finished = self._stopping

    def _play_join(self, join: GameMessage, now: float) -> str | None:
        wants_snake_again = (
            self.phase is JoinPhase.PLAYING
            and not self._has_snake
            and join.join.requested_role != VIEWER
        )
        if self.phase not in (JoinPhase.OUTSIDE, JoinPhase.LEAVING) and not wants_snake_again:
            return "resends"
        if self.game is not None:
            join.join.game_name = self.game.name
        self._last_payloads.clear()
        self.begin_join(join, now)
        return None

    def _play_in_game(self, message: GameMessage, now: float) -> str | None:
        if self.phase in (JoinPhase.OUTSIDE, JoinPhase.LEAVING):
            return "from a client that is not in the game"
        if self.phase is not JoinPhase.PLAYING:
            if message.HasField("ping") or len(self._held) == _MAX_HELD:
                return "due before the master answered the Join"
            self._held.append(message)
        elif VIEWER in (message.role_change.sender_role, message.role_change.receiver_role):
            self.begin_leave(now)  # some clients put their goodbye in the wrong field
        else:
            self.channel.send(message, now)
        return None
