"""Being in someone else's game: joining, staying and leaving.

Real masters are fragile, so this sends a Join slowly, never invents an id, and takes nothing from
a master's messages that it can do without.
"""

from dataclasses import replace
from enum import Enum, auto
from itertools import count

from netkit.core.discovery import Game
from netkit.core.node import NEVER, Node
from netkit.core.session import Peer
from netkit.errors import NegativeAnswerError
from netkit.games.snake.client.channel import ReliableChannel, first_number
from netkit.games.snake.codec.constants import ACKNOWLEDGED_TYPES, TICK_LIMITS, tick_of
from netkit.games.snake.codec.revisions import MODERN
from netkit.games.snake.codec.schema.modern_pb2 import (
    MASTER,
    NORMAL,
    VIEWER,
    Direction,
    GameMessage,
    GameState,
)
from netkit.games.snake.decoder import read
from netkit.games.snake.settings import SnakeClientSettings
from netkit.message import Endpoint
from netkit.wire.protobuf.mapping import text_of

JOIN_INTERVAL = 1.0
"""Real masters make a second player of a repeated Join, so it is not resent at the usual rate."""
JOIN_ATTEMPTS = 3

_LEAVE_TIME = 1.0
_UNKNOWN_TICK = 0.5  # gives a ping every 50 ms, which the fastest game's 80 ms timeout allows


class JoinPhase(Enum):
    OUTSIDE = auto()
    JOINING = auto()
    ADMITTED = auto()  # but not yet told an id
    PLAYING = auto()
    LEAVING = auto()


def chosen_game(peer: Peer, name: str | None = None) -> Game | None:
    game = next((game for game in peer.games if name in (None, game.name)), None)
    if game is not None and game.protocol != MODERN.name:
        raise NegativeAnswerError(
            f"{peer.endpoint} speaks {game.protocol}, which netkit only decodes"
        )
    return game


def join_message(settings: SnakeClientSettings, game: Game | None) -> GameMessage:
    join = GameMessage.JoinMsg(
        player_name=settings.name,
        game_name=settings.game or (game.name if game else ""),
        requested_role=VIEWER if settings.viewer else NORMAL,
    )
    return GameMessage(join=join)


class SnakeMember(Node):
    """A client that joins, stays and leaves. Subclasses play through the `on_` methods."""

    def __init__(self, peer: Peer, game: Game | None, request: GameMessage | None = None) -> None:
        """With a `request`, it joins at once, and again whenever `join_at` comes."""
        super().__init__()
        self._request = request
        self.join_at = NEVER if request is None else -NEVER
        self.peer = peer
        self.game = game
        self.phase = JoinPhase.OUTSIDE
        self._first_number = first_number()
        self.numbers = count(self._first_number)
        announced = game.details["state_delay_ms"] if game else None
        self.tick = tick_of(announced) if announced else _UNKNOWN_TICK
        self._state_timeout = 2 * (self.tick if announced else TICK_LIMITS[1]) + 1
        self.channel = self._new_channel(0.0)
        self.join_request = GameMessage()
        self.leave_number: int | None = None
        self.was_refused = False
        """Whether the latest Join got an Error."""
        self._former_id: int | None = None
        self._offered_id: int | None = None
        self._was_listed = self._is_viewer = False
        self._attempts = 0
        self._deadline = NEVER
        self._state_order: int | None = None

    def on_joined(self, now: float) -> None:
        """Handle having joined, once our id is known."""

    def on_id_corrected(self, former_id: int) -> None:
        """Handle the news that our id is not the one that the Join's Ack gave."""

    def on_state(self, state: GameState, now: float) -> None:
        """Handle a State that is newer than any before it."""

    def on_role_change(self, change: GameMessage.RoleChangeMsg, now: float) -> None:
        """Handle a RoleChange from our master."""

    def on_outside(self, reason: str | None, now: float) -> None:
        """Handle being out of the game: by choice, or for `reason`."""
        self.failure = self.failure or reason
        self.finished = True

    def begin_join(self, request: GameMessage, now: float) -> None:
        self._former_id = self.channel.own_id
        self.channel = self._new_channel(now)
        self.join_request = GameMessage(msg_seq=next(self.numbers))
        self.join_request.MergeFrom(request)
        self.phase, self._attempts, self._state_order = JoinPhase.JOINING, 0, None
        self.was_refused, self._was_listed, self._offered_id = False, False, None
        self._is_viewer = request.join.requested_role == VIEWER
        self._send_join(now)

    def begin_leave(self, now: float) -> None:
        if self.phase is JoinPhase.PLAYING:
            goodbye = GameMessage(role_change=GameMessage.RoleChangeMsg(sender_role=VIEWER))
            self.leave_number = self.channel.send(goodbye, now)
            self.phase, self._deadline = JoinPhase.LEAVING, now + _LEAVE_TIME
        elif self.phase is not JoinPhase.LEAVING:
            self._exit(None, now)

    def steer(self, direction: Direction, now: float, number: int | None = None) -> int:
        return self.channel.send(GameMessage(msg_seq=number, steer={"direction": direction}), now)

    def follow(self, master: Endpoint, master_id: int | None, now: float) -> None:
        self.peer = replace(self.peer, endpoint=master)
        if self.game is not None:  # so that joining again addresses the new master
            details = self.game.details | {"master_id": master_id}
            self.game = replace(self.game, endpoint=master, details=details)
        self.channel.redirect(master, master_id, now)
        self.restart_state_timeout(now)

    def restart_state_timeout(self, now: float) -> None:
        """Start the wait for the next State afresh."""
        self._deadline = now + self._state_timeout

    def stop(self, now: float) -> None:
        self.begin_leave(now)

    def receive(self, payload: bytes, source: Endpoint, now: float) -> None:
        message = read(payload)
        if message is None or source != self.peer.endpoint or self.phase is JoinPhase.OUTSIDE:
            return
        channel, kind, number = self.channel, message.WhichOneof("Type"), message.msg_seq
        channel.last_heard = now
        if channel.peer_id is None and message.HasField("sender_id"):
            channel.peer_id = message.sender_id
        if kind == "ack":
            self._receive_ack(message, now)
        elif kind in ACKNOWLEDGED_TYPES:
            if kind == "ping" and channel.awaits(number) == "ping":
                channel.confirm(number)  # some masters echo a Ping, and never acknowledge one
            if kind == "state" and self._is_new(message.state.state):
                self._identify(message.state.state, now)
            channel.acknowledge(message, now)
            if kind == "state":
                self._receive_state(message.state.state, now)
            elif kind == "role_change":
                if message.role_change.receiver_role == VIEWER:
                    self._is_viewer = channel.sends_pings = True
                self.on_role_change(message.role_change, now)
            elif kind == "error" and self._state_order is None:
                self.was_refused = True
                self._exit(f'the master refused: "{text_of(message.error.error_message)}"', now)

    def advance(self, now: float) -> float:
        if self._request is not None and now >= self.join_at:
            self.join_at = NEVER
            self.begin_join(self._request, now)
        if now >= self._deadline:
            self._on_deadline(now)
        is_admitted = self.phase not in (JoinPhase.OUTSIDE, JoinPhase.JOINING)
        upkeep = self.channel.advance(now) if is_admitted else NEVER
        return min(self._deadline, self.join_at, upkeep)

    def _on_deadline(self, now: float) -> None:
        master, waited = self.peer.endpoint, f"{self._state_timeout:g} s"
        if self.phase is JoinPhase.LEAVING:
            self._exit(None, now)
        elif self.phase is JoinPhase.PLAYING:
            self._exit(f"no State from {master} in {waited}", now)
        elif self.phase is not JoinPhase.JOINING:
            self._exit(f"neither an id nor a State naming us from {master} in {waited}", now)
        elif self._attempts < JOIN_ATTEMPTS:
            self._send_join(now)
        else:
            self._exit(f"no answer from {master} to {JOIN_ATTEMPTS} Joins", now)

    def _send_join(self, now: float) -> None:
        self._attempts += 1
        self._deadline = now + JOIN_INTERVAL
        self.send(self.join_request.SerializeToString(), self.peer.endpoint)

    def _receive_ack(self, ack: GameMessage, now: float) -> None:
        number, join_number = ack.msg_seq, self.join_request.msg_seq
        if self.channel.awaits(number):
            self.channel.confirm(number)
            if self.phase is JoinPhase.LEAVING and number == self.leave_number:
                self._exit(None, now)
        elif number == join_number or (
            # Some masters put a number of their own in an Ack.
            self.phase is JoinPhase.JOINING and not self._first_number <= number < join_number
        ):
            self._admit(ack, now)

    def _admit(self, ack: GameMessage, now: float) -> None:
        if self.phase is JoinPhase.JOINING:
            self.phase, self._deadline = JoinPhase.ADMITTED, now + self._state_timeout
        if self.phase is JoinPhase.ADMITTED and ack.HasField("receiver_id"):
            self._offered_id = ack.receiver_id
            # Any other may be a placeholder, and waits for a second Ack or for a State.
            if ack.receiver_id > 0 and ack.receiver_id != self.channel.peer_id:
                self._take_id(ack.receiver_id, now)

    def _identify(self, state: GameState, now: float) -> None:
        """Take the ids from the player list, which is believed over any Ack."""
        channel, players = self.channel, state.players.players
        masters = [player.id for player in players if player.role == MASTER]
        if masters and self._state_order is None and channel.peer_id not in masters:
            channel.peer_id = masters[0]
        if not self._was_listed:
            listed_id, former_id = self._listed_id(state), channel.own_id
            self._was_listed = listed_id is not None
            if self.phase in (JoinPhase.JOINING, JoinPhase.ADMITTED):
                if (own_id := self._offered_id if listed_id is None else listed_id) is not None:
                    self._take_id(own_id, now)
            elif former_id is not None and listed_id not in (None, former_id):
                channel.own_id = listed_id
                self.on_id_corrected(former_id)
        if self._was_listed and not self._is_viewer:  # some masters list no viewers
            # Once we are dropped, our id is an unknown one, which crashes some masters.
            channel.sends_pings = any(player.id == channel.own_id for player in players)

    def _listed_id(self, state: GameState) -> int | None:
        """Find our entry by its name, which an earlier visitor may have had too."""
        name, port = self.join_request.join.player_name, self.peer.local.port
        namesakes = [
            player
            for player in state.players.players
            if player.name == name
            and player.role != MASTER
            and (player.id != self._former_id or player.id == self._offered_id)
        ]
        ids = [player.id for player in namesakes if player.port == port]
        if self._offered_id in (ids or [player.id for player in namesakes]):
            return self._offered_id
        # With no port to go by, an Ack's id stands until a second State also lacks it.
        has_doubts = self.phase is not JoinPhase.PLAYING or self._state_order is not None
        if not ids and has_doubts and not (self._is_viewer and self._offered_id is not None):
            ids = [player.id for player in namesakes]
        return ids[-1] if ids else None

    def _take_id(self, player_id: int, now: float) -> None:
        self.channel.own_id = player_id
        self.phase, self._deadline = JoinPhase.PLAYING, now + self._state_timeout
        self.on_joined(now)

    def _is_new(self, state: GameState) -> bool:
        return self._state_order is None or state.state_order > self._state_order

    def _receive_state(self, state: GameState, now: float) -> None:
        if self._is_new(state) and self.phase is JoinPhase.PLAYING:
            self._state_order, self._deadline = state.state_order, now + self._state_timeout
            self.on_state(state, now)

    def _exit(self, reason: str | None, now: float) -> None:
        self.phase, self._deadline = JoinPhase.OUTSIDE, NEVER
        self.on_outside(reason, now)

    def _new_channel(self, now: float) -> ReliableChannel:
        channel = ReliableChannel(self.send, self.peer.endpoint, self.numbers, self.tick, now)
        is_announcer = self.game is not None and self.game.endpoint.port == self.peer.endpoint.port
        channel.peer_id = self.game.details["master_id"] if self.game and is_announcer else None
        return channel


class SnakeSpectator(SnakeMember):
    def __init__(self, peer: Peer) -> None:
        game, settings = chosen_game(peer), SnakeClientSettings("netkit watch", viewer=True)
        super().__init__(peer, game, join_message(settings, game))
