"""Breaking one rule on purpose, by altering a correct node's messages on their way out and in."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from netkit.core.node import Node, Send
from netkit.errors import unknown_name
from netkit.games.snake.codec.constants import ALL_HOSTS_GROUP, GROUP
from netkit.games.snake.codec.schema.modern_pb2 import (
    DEPUTY,
    MASTER,
    NORMAL,
    VIEWER,
    GameMessage,
)
from netkit.games.snake.codec.states import board_of
from netkit.games.snake.decoder import read
from netkit.games.snake.model import OPPOSITE
from netkit.games.snake.settings import SnakeServerSettings
from netkit.message import Endpoint

_HUGE = 2**40


@dataclass
class Intercepted:
    """A message on its way out or in, for a fault to alter."""

    message: Any
    peer: Endpoint
    settings: SnakeServerSettings
    memory: dict[object, Any]
    trailer: bytes = b""
    is_dropped: bool = False
    replies: list[GameMessage] = field(default_factory=list)

    @property
    def state(self) -> Any:
        return self.message.state.state

    @property
    def game(self) -> Any:
        return self.message.announcement.games[0]

    def players(self, role: int) -> Iterator[Any]:
        return (player for player in self.state.players.players if player.role == role)

    def absorb(self) -> None:
        """Acknowledge an incoming message, and keep it from the node."""
        ids = {"sender_id": self.message.receiver_id, "receiver_id": self.message.sender_id}
        self.replies.append(GameMessage(msg_seq=self.message.msg_seq, ack={}, **ids))
        self.is_dropped = True

    def withhold(self) -> None:
        """Send a Ping instead. A gap in the numbers would say that the message had been lost."""
        self.message.ping.SetInParent()


Alteration = Callable[[Intercepted], None]

FAULTS: dict[str, dict[tuple[str, str], Alteration]] = {}
"""By rule, then by direction and message type."""


class FaultInjector(Node):
    def __init__(
        self, node: Node, faults: dict[tuple[str, str], Alteration], settings: SnakeServerSettings
    ) -> None:
        super().__init__()
        self._node, self._faults, self._settings = node, faults, settings
        self._memory: dict[object, Any] = {}

    def receive(self, payload: bytes, source: Endpoint, now: float) -> None:
        if altered := self._alter("in", Send(payload, source)):
            self._node.receive(altered.payload, source, now)
        self._pass_out()

    def overhear(self, payload: bytes, source: Endpoint, now: float) -> None:
        self._node.overhear(payload, source, now)
        self._pass_out()

    def advance(self, now: float) -> float:
        deadline = self._node.advance(now)
        self._pass_out()
        return deadline

    def stop(self, now: float) -> None:
        self._node.stop(now)
        self._pass_out()

    def _pass_out(self) -> None:
        self.finished, self.failure = self._node.finished, self._node.failure
        for action in self._node.take_actions():
            if not isinstance(action, Send):
                self._actions.append(action)
            elif altered := self._alter("out", action):
                self.send(altered.payload, altered.to)

    def _alter(self, direction: str, send: Send) -> Send | None:
        message = read(send.payload)
        alter = message and self._faults.get((direction, message.WhichOneof("Type")))
        if not alter:
            return send
        packet = Intercepted(message, send.to, self._settings, self._memory)
        alter(packet)
        for reply in packet.replies:
            self.send(reply.SerializeToString(), send.to)
        if packet.is_dropped:
            return None
        return Send(packet.message.SerializePartialToString() + packet.trailer, packet.peer)


def _fault(rule: str, *kinds: str, direction: str = "out") -> Callable[[Alteration], Alteration]:
    def register(alter: Alteration) -> Alteration:
        FAULTS.setdefault(rule, {}).update({(direction, kind): alter for kind in kinds})
        return alter

    return register


def with_fault(node: Node, settings: SnakeServerSettings) -> Node:
    if settings.fault is None:
        return node
    if settings.fault.upper() not in FAULTS:
        raise unknown_name("fault", settings.fault.upper(), FAULTS)
    return FaultInjector(node, FAULTS[settings.fault.upper()], settings)


@_fault("ACK-1", "ack")
def withhold_the_ack(packet: Intercepted) -> None:
    key = packet.peer, packet.message.msg_seq
    packet.is_dropped = packet.memory.get(key, False)
    if packet.is_dropped:
        packet.memory[key] = False


@_fault("ACK-1", "steer", direction="in")
def heed_only_once(packet: Intercepted) -> None:
    key = packet.peer, packet.message.msg_seq
    if key in packet.memory:  # a sign of life, which the node does not answer
        packet.message.CopyFrom(GameMessage(msg_seq=-1, ack={}))
    else:
        packet.memory[key] = True


@_fault("ACK-4", "state", "steer", "role_change")
def _never_resend(packet: Intercepted) -> None:
    key = packet.peer, packet.message.WhichOneof("Type")
    packet.is_dropped = packet.memory.get(key) == packet.message.msg_seq
    packet.memory[key] = packet.message.msg_seq


@_fault("ACK-5", "ack", direction="in")
def _ignore_acks_of_states(packet: Intercepted) -> None:
    if packet.memory.get(packet.peer) == packet.message.msg_seq:
        packet.message.msg_seq = -1


@_fault("ACK-5", "state")
@_fault("JOIN-3", "join", direction="in")
def _note_number(packet: Intercepted) -> None:
    packet.memory[packet.peer] = packet.message.msg_seq


@_fault("ANN-1", "announcement")
def _announce_elsewhere(packet: Intercepted) -> None:
    packet.peer = ALL_HOSTS_GROUP if packet.peer == GROUP else packet.peer


@_fault("ANN-3", "announcement")
def _announce_two_games(packet: Intercepted) -> None:
    packet.message.announcement.games.append(packet.game)


@_fault("ANN-4", "announcement")
def _announce_only_the_master(packet: Intercepted) -> None:
    del packet.game.players.players[1:]


@_fault("ANN-5", "announcement")
def _lie_about_room(packet: Intercepted) -> None:
    packet.game.can_join = not packet.game.can_join


@_fault("CFG-1", "announcement")
def _announce_negative_food(packet: Intercepted) -> None:
    packet.game.config.food_static = -1


@_fault("CFG-2", "announcement")
def _vary_the_food_setting(packet: Intercepted) -> None:
    packet.memory["odd"] = not packet.memory.get("odd")
    packet.game.config.food_static = int(packet.memory["odd"])


@_fault("DISC-1", "discover", direction="in")
def _drop(packet: Intercepted) -> None:
    packet.is_dropped = True


@_fault("ENC-2", "state")
def _send_absolute_cells(packet: Intercepted) -> None:
    for snake in packet.state.snakes:
        for earlier, point in zip(snake.points, snake.points[1:], strict=False):
            point.x, point.y = earlier.x + point.x, earlier.y + point.y


@_fault("ENC-4", "state")
def _point_backwards(packet: Intercepted) -> None:
    for snake in packet.state.snakes[:1]:
        snake.head_direction = OPPOSITE[snake.head_direction]


@_fault("FOOD-1", "announcement")
def _promise_more_food(packet: Intercepted) -> None:
    packet.game.config.food_static = min(packet.game.config.food_static + 50, 100)


@_fault("FOOD-2", "state")
def _repeat_a_food(packet: Intercepted) -> None:
    packet.state.foods.extend(packet.state.foods[:1])


@_fault("FOOD-3", "state")
def _put_food_under_a_tail(packet: Intercepted) -> None:
    for snake in packet.state.snakes[:1]:
        x, y = (sum(getattr(point, axis) for point in snake.points) for axis in "xy")
        packet.state.foods.add(x=x % packet.settings.width, y=y % packet.settings.height)


@_fault("ID-1", "ack", "role_change")
def _omit_own_id(packet: Intercepted) -> None:
    packet.message.ClearField("sender_id")


@_fault("ID-2", "ack")
def _give_a_wrong_id(packet: Intercepted) -> None:
    packet.message.sender_id += 500


@_fault("JOIN-3", "ack")
def _withhold_the_new_id(packet: Intercepted) -> None:
    if packet.memory.pop(packet.peer, None) == packet.message.msg_seq:
        packet.message.ClearField("receiver_id")


@_fault("JOIN-5", "error")
def _refuse_in_silence(packet: Intercepted) -> None:
    packet.withhold()


@_fault("JOIN-6", "join", direction="in")
def _make_viewers_play(packet: Intercepted) -> None:
    if packet.message.join.requested_role == VIEWER:
        packet.message.join.requested_role = NORMAL


@_fault("JOIN-7", "state")
def _start_at_ten(packet: Intercepted) -> None:
    for player in packet.state.players.players:
        player.score += 10


@_fault("LEAVE-1", "role_change")
def _say_goodbye_backwards(packet: Intercepted) -> None:
    change = packet.message.role_change
    if change.sender_role == VIEWER and not change.receiver_role:
        change.CopyFrom(GameMessage.RoleChangeMsg(receiver_role=VIEWER))


@_fault("MOVE-1", "state")
def _shift_sideways(packet: Intercepted) -> None:
    shift, width = 3 * (packet.state.state_order // 4 % 2), packet.settings.width
    for cell in (*packet.state.foods, *(snake.points[0] for snake in packet.state.snakes)):
        cell.x = (cell.x + shift) % width


@_fault("PLR-1", "announcement")
def _list_a_player_twice(packet: Intercepted) -> None:
    packet.game.players.players.extend(packet.game.players.players[1:2])


@_fault("PLR-2", "state")
def _list_own_address(packet: Intercepted) -> None:
    for own in packet.players(MASTER):
        own.ip_address, own.port = "127.0.0.1", 5000


@_fault("PLR-3", "state")
def _write_addresses_as_java_does(packet: Intercepted) -> None:
    for player in packet.state.players.players[1:]:
        player.ip_address = "/" + player.ip_address


@_fault("PLR-4", "state")
def _give_own_snake_another_id(packet: Intercepted) -> None:
    own = {player.id for player in packet.players(MASTER)}
    for snake in packet.state.snakes:
        if snake.player_id in own:
            snake.player_id = 9999


@_fault("ROLE-2", "state")
def _make_everyone_deputy(packet: Intercepted) -> None:
    for player in packet.players(NORMAL):
        player.role = DEPUTY


@_fault("ROLE-3", "state")
def _list_no_deputy(packet: Intercepted) -> None:
    for player in packet.players(DEPUTY):
        player.role = NORMAL


@_fault("ROLE-4", "role_change")
def _appoint_in_silence(packet: Intercepted) -> None:
    if packet.message.role_change.receiver_role == DEPUTY:
        packet.withhold()


@_fault("ROLE-6", "role_change")
def _let_players_die_in_silence(packet: Intercepted) -> None:
    if packet.message.role_change.receiver_role == VIEWER:
        packet.withhold()


@_fault("SCORE-1", "state")
def _score_food_twice(packet: Intercepted) -> None:
    board = board_of(packet.state, packet.settings.width, packet.settings.height)
    for player in packet.state.players.players:
        if player.id in board.snakes:
            packet.memory[player.id] = len(board.snakes[player.id].cells) - 2
        player.score += packet.memory.get(player.id, 0)


@_fault("SEQ-1", "state")
def _give_every_state_one_number(packet: Intercepted) -> None:
    packet.memory[packet.peer], packet.message.msg_seq = packet.message.msg_seq, _HUGE


@_fault("SEQ-1", "ack", direction="in")
def _restore_the_number(packet: Intercepted) -> None:
    if packet.message.msg_seq == _HUGE:
        packet.message.msg_seq = packet.memory.get(packet.peer, 0)


@_fault("SEQ-2", "state", "ping", "role_change", "error", "steer", "join")
@_fault("SEQ-2", "ack", direction="in")
def _count_downwards(packet: Intercepted) -> None:
    packet.message.msg_seq = _HUGE - packet.message.msg_seq


@_fault("STATE-2", "state")
def _use_each_order_twice(packet: Intercepted) -> None:
    packet.state.state_order //= 2


@_fault("STEER-2", "steer", direction="in")
@_fault("ZOMBIE-1", "role_change", direction="in")
def _acknowledge_and_ignore(packet: Intercepted) -> None:
    packet.absorb()


@_fault("STEER-4", "steer", direction="in")
def _obey_the_last_to_arrive(packet: Intercepted) -> None:
    packet.absorb()
    recent = packet.memory.setdefault(packet.peer, deque(maxlen=64))
    packet.is_dropped = packet.message.msg_seq in recent
    recent.append(packet.message.msg_seq)
    packet.memory["count"] = packet.memory.get("count", 0) + 1
    packet.message.msg_seq = _HUGE + packet.memory["count"]


@_fault("STEER-4", "ack")
def _hide_the_renumbering(packet: Intercepted) -> None:
    packet.is_dropped = 0 < packet.message.msg_seq - _HUGE <= packet.memory.get("count", 0)


@_fault("WIRE-1", "ping")
def _pad(packet: Intercepted) -> None:
    packet.trailer = bytes(2)


@_fault("WIRE-2", "ping")
def _omit_the_number(packet: Intercepted) -> None:
    packet.message.ClearField("msg_seq")


@_fault("WIRE-3", "ping")
def _send_an_undeclared_direction(packet: Intercepted) -> None:
    packet.message.ClearField("ping")
    packet.trailer = b"\x1a\x02\x08\x00"
