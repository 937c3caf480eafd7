"""Snake traffic, for `stats` and `watch`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from netkit.core.cache import LruCache
from netkit.core.discovery import Game
from netkit.core.facts import (
    GONE,
    Board,
    Buttons,
    Fact,
    GameEvent,
    Identity,
    Observer,
    Picture,
    Reply,
    Request,
    Tick,
)
from netkit.core.node import NEVER
from netkit.games.snake.codec.announcements import games_in, master_in
from netkit.games.snake.codec.constants import (
    ACKNOWLEDGED_TYPES,
    ANNOUNCEMENT_PERIOD,
    PEER_TIMEOUT,
    SIDE_LIMITS,
)
from netkit.games.snake.codec.schema.modern_pb2 import (
    DEPUTY,
    MASTER,
    VIEWER,
    Direction,
    GameConfig,
    NodeRole,
)
from netkit.games.snake.codec.states import board_of
from netkit.games.snake.codec.summaries import joiner
from netkit.games.snake.decoder import SnakeMessage
from netkit.message import Endpoint, Message
from netkit.wire.protobuf.mapping import text_of

_MAX_NODES = 1024
_MAX_REMEMBERED_MEMBERS = 128
_SHORTEST_NOTABLE_SILENCE = 0.5


@dataclass
class _ObservedNode:
    server: Endpoint | None = None
    role: str | None = None
    player_id: int | None = None
    pending_join: tuple[int, bool] | None = None
    """The number of an unanswered Join, and whether it asks only to watch."""
    has_steered: bool = False
    # The rest is for a master.
    game: Game | None = None
    members: dict[int, Endpoint] = field(default_factory=dict)
    headings: dict[int, int] = field(default_factory=dict)
    state_order: int | None = None


class SnakeObserver(Observer):
    buttons = ("up", "down", "left", "right")

    def __init__(self, games: Sequence[Game]) -> None:
        self._nodes: LruCache[Endpoint, _ObservedNode] = LruCache(_MAX_NODES, NEVER)
        for game in games:
            self._node(game.endpoint).game = game

    def facts(self, message: Message) -> Iterator[Fact]:
        if not isinstance(message, SnakeMessage):
            return
        kind, proto, src, dst = message.type, message.proto, message.packet.src, message.packet.dst
        sender = self._node(src)
        if kind in ACKNOWLEDGED_TYPES:
            yield Request(proto.msg_seq, may_repeat=kind == "ping")
        if kind in ("ping", "steer") and proto.HasField("sender_id") and sender.role != "MASTER":
            sender.player_id = proto.sender_id
            if proto.sender_id in (members := self._node(dst).members):
                members[proto.sender_id] = src
        if kind == "announcement":
            sender.game = next(iter(games_in(message)), sender.game)
        if kind in ("announcement", "state", "role_change") and master_in(message) == src:
            yield from self._acting_as_master(src, sender)

        if kind == "ack":
            yield Reply(proto.msg_seq)
            yield from self._ack(proto, src, dst)
        elif kind == "join":
            name, only_watches = joiner(proto.join)
            sender.pending_join = proto.msg_seq, only_watches
            yield Identity(src, name, sender.role or "joining", dst)
        elif kind == "error" and self._node(dst).pending_join:
            self._node(dst).pending_join = None
            yield GameEvent("refusal", dst, f"was refused: {text_of(proto.error.error_message)}")
            yield self._set_role(dst, GONE)
        elif kind == "steer" and proto.steer.HasField("direction"):
            sender.has_steered = True
            yield Buttons(src, [Direction.Name(proto.steer.direction).lower()])
        elif kind == "role_change":
            yield from self._role_change(proto.role_change, src, dst)
        elif kind == "state":
            yield from self._state(proto.state.state, src, sender)

    def _acting_as_master(self, src: Endpoint, node: _ObservedNode) -> Iterator[Fact]:
        if node.role == GONE:
            return
        event = None
        if node.role != "MASTER":
            if node.server is not None and node.server != src:
                predecessor = self._node(node.server)
                node.game, node.members = node.game or predecessor.game, dict(predecessor.members)
                event = GameEvent("takeover", src, "took over as MASTER")
            else:
                title = f' "{node.game.name}"' if node.game else ""
                event = GameEvent("host", src, f"is hosting{title}")
            node.role, node.server = "MASTER", src
        # With no players it only announces.
        timeout = max(_timeout(node), 1.5 * ANNOUNCEMENT_PERIOD)
        name = node.game.details["master_name"] if node.game else None
        yield Identity(src, name, "MASTER", src, timeout)
        if event is not None:
            yield event

    def _ack(self, ack: Any, src: Endpoint, dst: Endpoint) -> Iterator[Fact]:
        node = self._node(dst)
        if node.pending_join is None or node.pending_join[0] != ack.msg_seq:
            return
        only_watches, node.pending_join = node.pending_join[1], None
        node.server, master = src, self._node(src)
        if ack.HasField("receiver_id"):
            node.player_id, master.members[ack.receiver_id] = ack.receiver_id, dst
        node.role = "VIEWER" if only_watches else "DEPUTY" if node.role == "DEPUTY" else "NORMAL"
        yield Identity(dst, role=node.role, server=src, timeout=_timeout(master))
        yield GameEvent("join", dst, "joined to watch" if only_watches else "joined")

    def _role_change(self, change: Any, src: Endpoint, dst: Endpoint) -> Iterator[Fact]:
        sender, receiver = self._node(src), self._node(dst)
        # Some clients put their goodbye in the receiver's role.
        is_misplaced_goodbye = (
            change.receiver_role == VIEWER and receiver.role == "MASTER" != sender.role
        )
        if change.sender_role == VIEWER or is_misplaced_goodbye:
            if sender.role != GONE:
                yield from (GameEvent("leave", src, "left"), self._set_role(src, GONE))
        elif change.receiver_role == DEPUTY and receiver.role != "DEPUTY":
            yield from (GameEvent("role", dst, "became DEPUTY"), self._set_role(dst, "DEPUTY"))
        elif change.receiver_role == VIEWER and receiver.role not in ("VIEWER", GONE):
            yield from (GameEvent("role", dst, "became a VIEWER"), self._set_role(dst, "VIEWER"))

    def _state(self, state: Any, src: Endpoint, master: _ObservedNode) -> Iterator[Fact]:
        yield Tick(
            state.state_order, master.game.details["state_delay_ms"] / 1000 if master.game else None
        )
        if master.state_order is not None and state.state_order <= master.state_order:
            return
        master.state_order = state.state_order
        listed = {
            player.id: self._endpoint_of(player, src, master) for player in state.players.players
        }
        for player in state.players.players:
            who = listed[player.id]
            node = self._node(who)
            # A State may lag behind a RoleChange, so it only fills in the roles of the unheard.
            if node.role is None or (node.player_id is None and node.role not in ("MASTER", GONE)):
                node.role = NodeRole.Name(player.role)
            if node.role != "MASTER":
                node.server = src
            timeout = None if node.role == "MASTER" else _timeout(master)
            yield Identity(who, text_of(player.name), node.role, node.server, timeout, player.score)
        for player_id, who in master.members.items():
            if player_id not in listed and self._node(who).player_id is None and who != src:
                yield self._set_role(who, GONE)
        unlisted = [(i, who) for i, who in master.members.items() if self._node(who).role != GONE]
        master.members = dict(unlisted[-_MAX_REMEMBERED_MEMBERS:]) | listed

        headings = {snake.player_id: snake.head_direction for snake in state.snakes}
        for player_id, heading in headings.items():
            # The master's own turns are not on the wire, nor anyone's from a viewer's seat.
            has_turned = master.headings.get(player_id, heading) != heading
            if has_turned and player_id in listed and not self._node(listed[player_id]).has_steered:
                yield Buttons(listed[player_id], [Direction.Name(heading).lower()])
        master.headings = headings
        yield Board(src, partial(_draw, state, master.game, listed))

    def _endpoint_of(self, player: Any, src: Endpoint, master: _ObservedNode) -> Endpoint:
        """Return a player's endpoint as seen on the wire, or else as listed, often wrongly."""
        known = master.members.get(player.id)
        if player.role == MASTER and known in (None, src):
            return src
        host = text_of(player.ip_address).rpartition("/")[2]
        return known or Endpoint.of(host or "?", player.port if host else player.id)

    def _set_role(self, who: Endpoint, role: str) -> Identity:
        self._node(who).role = role
        return Identity(who, role=role)

    def _node(self, endpoint: Endpoint) -> _ObservedNode:
        return self._nodes.use(endpoint, _ObservedNode)


def _timeout(master: _ObservedNode) -> float:
    tick_ms: int = (
        master.game.details["state_delay_ms"] if master.game else GameConfig().state_delay_ms
    )
    return max(PEER_TIMEOUT * tick_ms / 1000, _SHORTEST_NOTABLE_SILENCE)


def _draw(state: Any, game: Game | None, owners: dict[int, Endpoint]) -> Picture:
    if game is not None:
        width, height = game.details["width"], game.details["height"]
    else:  # a State does not say; the default is the best guess that holds what is seen
        cells = [*state.foods, *(snake.points[0] for snake in state.snakes if snake.points)]
        width = max([GameConfig().width, *(cell.x + 1 for cell in cells)])
        height = max([GameConfig().height, *(cell.y + 1 for cell in cells)])
    width, height = (min(max(side, 1), SIDE_LIMITS[1]) for side in (width, height))
    board = board_of(state, width, height)
    pieces = {
        str(owners.get(player_id, player_id)): list(snake.cells)
        for player_id, snake in board.snakes.items()
    }
    return Picture(width, height, sorted(board.food), pieces)
