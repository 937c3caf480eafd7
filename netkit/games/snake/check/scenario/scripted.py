"""A player that a scenario controls."""

from collections.abc import Callable

from netkit.core.discovery import Game
from netkit.core.node import NEVER
from netkit.core.session import Peer
from netkit.games.snake.client.member import JoinPhase, SnakeMember
from netkit.games.snake.codec.schema.modern_pb2 import MASTER, VIEWER, GameMessage, GameState
from netkit.games.snake.decoder import read
from netkit.message import Endpoint

_LONGEST_PAUSE = 0.6
"""In ticks. A master keeps a player who is silent for that long."""


class ScriptedClient(SnakeMember):
    def __init__(self, peer: Peer, game: Game, show: Callable[[GameState, float], None]) -> None:
        """`show` is given every State that comes."""
        super().__init__(peer, game)
        self._show = show
        self.withholds_acks = self.is_mute = self.has_left = False
        self.was_admitted = self.was_handed_the_game = self.has_had_a_state = False
        self.last_answer = -NEVER
        """When the master last answered anything but the Join."""
        self.refusal: str | None = None
        self._has_been_listed = False
        self._pings_resume_at = -NEVER

    @property
    def is_in_game(self) -> bool:
        """Whether it has joined, and has neither gone nor been dropped."""
        has_gone = self.is_mute or self.has_left or self._pings_resume_at == NEVER
        return self.phase is JoinPhase.PLAYING and not has_gone

    def pause_pings(self, now: float) -> None:
        """Send no Ping until the next State, since the master may forget us before it."""
        self._pings_resume_at = now + _LONGEST_PAUSE * self.tick

    def note_players(self, state: GameState) -> None:
        """Go by the newest State, whoever got it: a player who is dropped may be sent none."""
        if any(player.id == self.channel.own_id for player in state.players.players):
            self._has_been_listed, self._pings_resume_at = True, -NEVER
        elif self._has_been_listed:
            self._pings_resume_at = NEVER

    def say_goodbye(self, now: float) -> None:
        """Leave but stay in touch, so that the master must act on the message, not on silence."""
        self.channel.send(GameMessage(role_change={"sender_role": VIEWER}), now)
        self.has_left = True
        self.pause_pings(now)

    def begin_leave(self, now: float) -> None:
        if self.is_in_game:
            self._pings_resume_at = NEVER
            super().begin_leave(now)
        elif self.phase is not JoinPhase.LEAVING:
            self.phase, self.is_mute = JoinPhase.OUTSIDE, True

    def receive(self, payload: bytes, source: Endpoint, now: float) -> None:
        message = read(payload)
        if self.is_mute or message is None or source != self.peer.endpoint:
            return
        kind, number = message.WhichOneof("Type"), message.msg_seq
        is_echo = kind == "ping" and self.channel.awaits(number)
        is_joining = self.phase is JoinPhase.JOINING or number == self.join_request.msg_seq
        if (kind == "ack" or is_echo) and not is_joining:
            self.last_answer = now
        if not (kind == "state" and self.withholds_acks):
            super().receive(payload, source, now)
        if kind == "state" and self.phase is JoinPhase.PLAYING:
            self.has_had_a_state = True
            self.restart_state_timeout(now)
            self._show(message.state.state, now)

    def advance(self, now: float) -> float:
        if self.is_mute:
            return NEVER
        self.channel.sends_pings = now >= self._pings_resume_at
        deadline = super().advance(now)
        return deadline if self.channel.sends_pings else min(deadline, self._pings_resume_at)

    def on_joined(self, now: float) -> None:
        self.was_admitted = True

    def on_role_change(self, change: GameMessage.RoleChangeMsg, now: float) -> None:
        self.was_handed_the_game |= change.receiver_role == MASTER

    def on_outside(self, reason: str | None, now: float) -> None:
        self.refusal = reason
