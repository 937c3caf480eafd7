"""The MASTER: it admits players, moves the game on every tick, and tells everyone."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from random import Random

from netkit.core.node import NEVER, Node
from netkit.core.timer import Timer
from netkit.games.snake.bot import choose_direction
from netkit.games.snake.client.channel import ReliableChannel
from netkit.games.snake.codec.announcements import announcement
from netkit.games.snake.codec.constants import (
    ACKNOWLEDGED_TYPES,
    ANNOUNCEMENT_PERIOD,
    GROUP,
    PEER_TIMEOUT,
)
from netkit.games.snake.codec.schema.modern_pb2 import (
    DEPUTY,
    MASTER,
    NORMAL,
    ROBOT,
    VIEWER,
    GameMessage,
    GamePlayer,
    GameState,
    NodeRole,
)
from netkit.games.snake.codec.states import board_of, listed_endpoint, state_of
from netkit.games.snake.decoder import read
from netkit.games.snake.model import Outcome, World
from netkit.games.snake.settings import GameSettings, SnakeServerSettings
from netkit.message import Endpoint
from netkit.wire.protobuf.mapping import text_of

_TAKEOVER_MARGIN = 100
"""The old master may have used ids and orders that never reached us."""
MAX_PLAYERS = 100
MAX_NAME_LENGTH = 100

_FIRST_MASTER_ID = 1


@dataclass(frozen=True)
class TakeoverState:
    """What a DEPUTY inherits: the last State that it received."""

    state: GameState
    own_id: int
    numbers: Iterator[int]
    now: float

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


@dataclass
class _RemotePlayer:
    player: GamePlayer
    channel: ReliableChannel
    join_number: int | None = None
    steer_number: int | None = None
    has_left: bool = False


class Master(Node):
    """The MASTER, which steers a snake of its own. When that dies, it carries on hosting."""

    def __init__(
        self, settings: SnakeServerSettings, takeover: TakeoverState | None = None
    ) -> None:
        super().__init__()
        self._settings = settings
        self._random = Random(settings.seed)
        self._members: dict[Endpoint, _RemotePlayer] = {}
        self._refused: dict[Endpoint, ReliableChannel] = {}  # until they acknowledge the Error
        self._ticks = Timer(settings.tick)
        self._announcements = Timer(ANNOUNCEMENT_PERIOD)
        self._handover: tuple[ReliableChannel, int] | None = None
        if takeover is not None:
            self._inherit(takeover)
            return
        self._numbers: Iterator[int] = count(1)
        self._player_ids = count(_FIRST_MASTER_ID + 1)
        self._state_order = 0
        self._own = GamePlayer(name="master", id=_FIRST_MASTER_ID, role=MASTER, type=ROBOT, score=0)
        self.board = World(settings.width, settings.height)
        self.board.spawn(self._own.id, self._random)
        self.board.scatter_food(settings.food, Outcome(), self._random)

    def _inherit(self, takeover: TakeoverState) -> None:
        state, self._numbers = takeover.state, takeover.numbers
        own = next(player for player in state.players.players if player.id == takeover.own_id)
        self._own = GamePlayer(
            name=text_of(own.name), id=own.id, role=MASTER, type=own.type, score=own.score
        )
        used_ids = [p.id for p in state.players.players] + [s.player_id for s in state.snakes]
        self._player_ids = count(min(max(used_ids) + _TAKEOVER_MARGIN, 2**30))
        self._state_order = min(state.state_order + _TAKEOVER_MARGIN, 2**31 - 2**24)
        self.board = takeover.board(self._settings)
        for endpoint, player in takeover.others().items():
            channel = self._channel_to(endpoint, takeover.now)
            channel.peer_id = player.id
            member = self._members[endpoint] = _RemotePlayer(player, channel)
            if player.role == VIEWER or player.id in self.board.snakes:
                channel.send(GameMessage(role_change={"sender_role": MASTER}), takeover.now)
            else:
                self._assign(member, VIEWER, takeover.now)
        self._appoint_deputy(takeover.now)

    def receive(self, payload: bytes, source: Endpoint, now: float) -> None:
        member = self._members.get(source)
        if member is not None:
            member.channel.last_heard = now
        message = read(payload)
        if message is None:
            return
        kind = message.WhichOneof("Type")
        channel = member.channel if member else self._channel_to(source, now)
        if kind == "ack":
            channel.confirm(message.msg_seq)
            self._refused.pop(source, None)
        elif self._handover is not None:
            return
        elif kind == "discover":
            self.send(self._announcement(), source)
        elif kind == "join":
            self._on_join(message, channel, now)
        elif kind in ACKNOWLEDGED_TYPES:
            channel.acknowledge(message, now)
            if member is not None and kind == "steer":
                self._on_steer(message, member)
            elif member is not None and kind == "role_change":
                self._on_role_change(message, member, now)

    def overhear(self, payload: bytes, source: Endpoint, now: float) -> None:
        message = read(payload)
        if message is not None and message.HasField("discover"):
            self.send(self._announcement(), source)

    def stop(self, now: float) -> None:
        deputy = self._deputy()
        if deputy is None:
            self.finished = True
            return
        deputy.channel.send(self._next_state(), now)  # with whoever has joined since the last tick
        change = GameMessage.RoleChangeMsg(sender_role=VIEWER, receiver_role=MASTER)
        self._handover = deputy.channel, deputy.channel.send(GameMessage(role_change=change), now)
        self._members = {deputy.channel.peer: deputy}
        self._report_player("handover", deputy.player, "is asked to take over")

    def advance(self, now: float) -> float:
        if self._handover is not None:
            channel, number = self._handover
            self.finished = not channel.awaits(number)
            return NEVER if self.finished else channel.advance(now)
        timeout = self._settings.tick * PEER_TIMEOUT
        for source, member in list(self._members.items()):
            if now >= member.channel.last_heard + timeout:
                del self._members[source]
                self._retire(member, "timeout", "went silent", now)
        self._refused = {
            to: channel
            for to, channel in self._refused.items()
            if now < channel.last_heard + timeout
        }
        if self._ticks.fires(now):
            self._tick(now)
        if self._announcements.fires(now):
            self.send(self._announcement(), GROUP)
        channels = [*(member.channel for member in self._members.values()), *self._refused.values()]
        channel_deadlines = (
            min(channel.advance(now), channel.last_heard + timeout) for channel in channels
        )
        return min(self._ticks.due, self._announcements.due, *channel_deadlines)

    def _on_join(self, message: GameMessage, channel: ReliableChannel, now: float) -> None:
        join, source = message.join, channel.peer
        member = self._members.get(source)
        if member is not None and not member.has_left:
            has_what_it_asks = (member.player.role == VIEWER) == (join.requested_role == VIEWER)
            if message.msg_seq == member.join_number or has_what_it_asks:
                channel.acknowledge(message, now)
                return
        name = text_of(join.player_name)
        if reason := self._reason_to_refuse(join.requested_role, name):
            self._refuse(channel, name, reason, now)
            return
        if member is not None:
            self._retire(member, "leave", "left to join again", now)

        player = GamePlayer(
            name=name,
            id=next(self._player_ids),
            ip_address=source.host,
            port=source.port,
            role=join.requested_role,
            type=join.player_type,
            score=0,
        )
        if player.role == NORMAL:
            self.board.spawn(player.id, self._random)
        channel = self._channel_to(source, now)
        channel.peer_id = player.id
        channel.acknowledge(message, now)
        self._refused.pop(source, None)
        self._members[source] = _RemotePlayer(player, channel, message.msg_seq)
        role = NodeRole.Name(player.role)
        self._report_player(
            "join", player, f"joined from {source} as {role}", src=source, role=role
        )
        self._appoint_deputy(now)

    def _reason_to_refuse(self, role: NodeRole, name: str) -> str | None:
        if role not in (NORMAL, VIEWER):
            return "requested_role must be NORMAL or VIEWER"
        if len(name) > MAX_NAME_LENGTH:
            return f"a name may have {MAX_NAME_LENGTH} characters at most"
        if len(self._members) >= MAX_PLAYERS:
            return f"the game has its limit of {MAX_PLAYERS} players"
        if role == NORMAL and not self.board.has_room():
            return "there is no room on the field for another snake"
        return None

    def _refuse(self, channel: ReliableChannel, name: str, reason: str, now: float) -> None:
        channel.send(GameMessage(error=GameMessage.ErrorMsg(error_message=reason)), now)
        if channel.peer not in self._members and len(self._refused) < MAX_PLAYERS:
            self._refused[channel.peer] = channel
        name = name[:MAX_NAME_LENGTH]
        self.report("refusal", f'refused "{name}": {reason}', name=name, src=channel.peer)

    def _on_steer(self, message: GameMessage, member: _RemotePlayer) -> None:
        # Compared with other Steers only: some clients number each type of message separately.
        is_newest = member.steer_number is None or message.msg_seq > member.steer_number
        snake = self.board.snakes.get(member.player.id)
        if is_newest and snake is not None:
            member.steer_number = message.msg_seq
            snake.steer(message.steer.direction)

    def _on_role_change(self, message: GameMessage, member: _RemotePlayer, now: float) -> None:
        is_after_the_join = member.join_number is None or message.msg_seq >= member.join_number
        if message.role_change.sender_role == VIEWER and is_after_the_join:
            self._retire(member, "leave", "left", now)

    def _retire(self, member: _RemotePlayer, kind: str, what_happened: str, now: float) -> None:
        if snake := self.board.snakes.get(member.player.id):
            snake.abandon()
        if not member.has_left:
            self._report_player(kind, member.player, what_happened)
        member.player.role, member.has_left = VIEWER, True
        self._appoint_deputy(now)

    def _appoint_deputy(self, now: float) -> None:
        players = [m for m in self._members.values() if m.player.role in (NORMAL, DEPUTY)]
        # A bot gives way to a human: ours would end together with this process.
        best = min(
            players, key=lambda m: (m.player.type == ROBOT, m.player.role != DEPUTY), default=None
        )
        if best is None or best.player.role == DEPUTY:
            return
        if incumbent := self._deputy():
            self._assign(incumbent, NORMAL, now)
        self._assign(best, DEPUTY, now)
        self._report_player("deputy", best.player, "is the DEPUTY")

    def _deputy(self) -> _RemotePlayer | None:
        return next((m for m in self._members.values() if m.player.role == DEPUTY), None)

    def _assign(self, member: _RemotePlayer, role: NodeRole, now: float) -> None:
        member.player.role = role
        change = GameMessage.RoleChangeMsg(sender_role=MASTER, receiver_role=role)
        member.channel.send(GameMessage(role_change=change), now)

    def _tick(self, now: float) -> None:
        if own_snake := self.board.snakes.get(self._own.id):
            own_snake.steer(choose_direction(self.board, self._own.id))
        outcome = self.board.move()
        self.board.scatter_food(self._settings.food, outcome, self._random)
        for player in self._players():
            if player.role != VIEWER:
                player.score += outcome.points[player.id]
                if player.id in outcome.dead:
                    self._report_player("death", player, f"died with a score of {player.score}")
        for member in self._members.values():
            if member.player.id in outcome.dead and member.player.role != VIEWER:
                self._assign(member, VIEWER, now)
        self._appoint_deputy(now)

        message = self._next_state()
        for member in self._members.values():
            member.channel.send(message, now)

    def _next_state(self) -> GameMessage:
        self._state_order += 1
        state = state_of(self.board, self._state_order, self._players())
        return GameMessage(state=GameMessage.StateMsg(state=state))

    def _players(self) -> list[GamePlayer]:
        return [self._own, *(member.player for member in self._members.values())]

    def _announcement(self) -> bytes:
        can_join = self._reason_to_refuse(NORMAL, "") is None
        return announcement(next(self._numbers), self._settings, self._players(), can_join=can_join)

    def _channel_to(self, peer: Endpoint, now: float) -> ReliableChannel:
        channel = ReliableChannel(self.send, peer, self._numbers, self._settings.tick, now)
        channel.own_id = self._own.id
        return channel

    def _report_player(self, kind: str, player: GamePlayer, text: str, **details: object) -> None:
        text = f'"{player.name}" (id {player.id}) {text}'
        self.report(kind, text, name=player.name, id=player.id, **details)
