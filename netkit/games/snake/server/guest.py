"""A complete node: it plays as NORMAL or DEPUTY, follows a new master, or becomes one."""

from dataclasses import replace

from netkit.core.discovery import Game
from netkit.core.node import Node
from netkit.core.session import Peer
from netkit.core.settings import Seconds
from netkit.games.snake.bot import SnakeBot
from netkit.games.snake.client.member import JoinPhase
from netkit.games.snake.codec.announcements import games_in, own_game
from netkit.games.snake.codec.constants import FOOD_LIMITS, GROUP, PEER_TIMEOUT, SIDE_LIMITS
from netkit.games.snake.codec.schema.modern_pb2 import (
    DEPUTY,
    HUMAN,
    MASTER,
    GameMessage,
    GameState,
    PlayerType,
)
from netkit.games.snake.codec.states import listed_endpoint
from netkit.games.snake.decoder import SnakeDecoder, read
from netkit.games.snake.server.master import Master, TakeoverState
from netkit.games.snake.settings import SnakeServerSettings
from netkit.message import NOWHERE, Endpoint, Packet

_ANNOUNCEMENT_WAIT = 2.5


class _GuestBot(SnakeBot):
    """A bot that follows a new master, and sets `takeover` when it should become one."""

    def __init__(self, name: str, game: Game, peer: Peer, kind: PlayerType) -> None:
        super().__init__(name, game, peer, kind)
        self.takeover: TakeoverState | None = None
        self._state: GameState | None = None
        self._is_deputy = False
        self._has_played = False

    def receive(self, payload: bytes, source: Endpoint, now: float) -> None:
        if source != self.peer.endpoint and self.phase is JoinPhase.PLAYING:
            message, sender_id = read(payload), self._id_at(source)
            if message and sender_id is not None and message.role_change.sender_role == MASTER:
                self._turn_to(source, sender_id, now)
        super().receive(payload, source, now)

    def advance(self, now: float) -> float:
        if self.phase is JoinPhase.PLAYING and now >= self._master_deadline:
            self._on_master_lost(now)
        deadline = super().advance(now)
        return min(deadline, self._master_deadline) if self.phase is JoinPhase.PLAYING else deadline

    def on_joined(self, now: float) -> None:
        self._state, self._has_played = None, True
        self.report(
            "joined",
            f"joined {self.peer.endpoint} with id {self.channel.own_id}",
            id=self.channel.own_id,
        )

    def on_state(self, state: GameState, now: float) -> None:
        own = next((p for p in state.players.players if p.id == self.channel.own_id), None)
        if own is not None:
            self._state, self._is_deputy = state, own.role == DEPUTY
        super().on_state(state, now)

    def on_role_change(self, change: GameMessage.RoleChangeMsg, now: float) -> None:
        if change.HasField("receiver_role"):
            self._is_deputy = change.receiver_role in (DEPUTY, MASTER)
            if change.receiver_role == MASTER:
                self._take_over(now)

    def on_outside(self, reason: str | None, now: float) -> None:
        super().on_outside(reason, now)
        if reason is not None and not (self._has_played and self.was_refused):
            self.failure, self.finished = reason, True

    @property
    def _master_deadline(self) -> float:
        return self.channel.last_heard + self.tick * PEER_TIMEOUT

    def _on_master_lost(self, now: float) -> None:
        players = self._state.players.players if self._state else ()
        deputy = next(
            (p for p in players if p.role == DEPUTY and p.id != self.channel.own_id), None
        )
        endpoint = deputy and listed_endpoint(deputy)
        if self._is_deputy and self._take_over(now):
            return
        if deputy and endpoint and endpoint != self.peer.endpoint:
            self._turn_to(endpoint, deputy.id, now)
        else:  # there is nobody to turn to, so hope a while longer
            self.channel.last_heard = now

    def _take_over(self, now: float) -> bool:
        if self._state is not None and self.channel.own_id is not None:
            self.takeover = TakeoverState(self._state, self.channel.own_id, self.numbers, now)
        return self.takeover is not None

    def _turn_to(self, master: Endpoint, master_id: int, now: float) -> None:
        self._is_deputy = False
        self.follow(master, master_id, now)
        self.report("failover", f"following the new master, {master}", src=master)

    def _id_at(self, endpoint: Endpoint) -> int | None:
        players = self._state.players.players if self._state else ()
        return next(
            (p.id for p in players if p.role != MASTER and listed_endpoint(p) == endpoint), None
        )


class SnakeGuest(Node):
    """A player that can become the MASTER. It first waits for an announcement's field size."""

    def __init__(
        self, settings: SnakeServerSettings, server: Endpoint | None, kind: PlayerType = HUMAN
    ) -> None:
        super().__init__()
        self._settings, self._server, self._kind = settings, server, kind
        self._role: Node | None = None
        self._give_up_listening: float | None = None

    def begin(self, game: Game, server: Endpoint) -> None:
        self._role = _GuestBot(self._settings.name, game, Peer(server, NOWHERE), self._kind)

    def overhear(self, payload: bytes, source: Endpoint, now: float) -> None:
        if self._role is not None:
            self._role.overhear(payload, source, now)
        else:
            for message in SnakeDecoder().decode(Packet(None, None, source, GROUP, payload)):
                for game in games_in(message):
                    server = self._server or game.endpoint
                    if game.joinable and game.endpoint.port == server.port:
                        self.begin(game, server)
        self._settle()

    def receive(self, payload: bytes, source: Endpoint, now: float) -> None:
        if self._role is not None:
            self._role.receive(payload, source, now)
        self._settle()

    def advance(self, now: float) -> float:
        if self._role is None:
            self._give_up_listening = self._give_up_listening or now + _ANNOUNCEMENT_WAIT
            if self._server is None or now < self._give_up_listening:
                return now + _ANNOUNCEMENT_WAIT if self._server is None else self._give_up_listening
            self.report("warning", "heard no announcement; taking the field from the options")
            self.begin(own_game(self._settings), self._server)
        role = self._role
        deadline = role.advance(now) if role else now
        self._settle()
        return deadline if self._role is role else now

    def stop(self, now: float) -> None:
        self.finished = self._role is None
        if self._role is not None:
            self._role.stop(now)
        self._settle()

    def _settle(self) -> None:
        role = self._role
        if role is None:
            return
        self.adopt(role)
        self.finished, self.failure = role.finished, role.failure
        if isinstance(role, _GuestBot) and role.takeover is not None and role.game is not None:
            self.report("takeover", "took over as MASTER")
            self._role = Master(self._settings_of(role.game, role.tick), role.takeover)
            self._settle()

    def _settings_of(self, game: Game, tick: float) -> SnakeServerSettings:
        def within(name: str, limits: tuple[int, int]) -> int:
            return min(max(int(game.details[name]), limits[0]), limits[1])

        return replace(
            self._settings,
            name=game.name,
            width=within("width", SIDE_LIMITS),
            height=within("height", SIDE_LIMITS),
            food=within("food_static", FOOD_LIMITS),
            tick=Seconds(tick),
        )
