"""Ways to break one rule on purpose."""

from collections.abc import Callable

from netkit.core.node import Node
from netkit.errors import unknown_name
from netkit.games.snake.codec.constants import ALL_HOSTS_GROUP, GROUP
from netkit.games.snake.codec.schema.modern_pb2 import (
    DEPUTY,
    MASTER,
    NORMAL,
    VIEWER,
    GameMessage,
    GameState,
)
from netkit.games.snake.model import OPPOSITE
from netkit.games.snake.server.injector import FaultInjector, Intercepted, Tamper
from netkit.games.snake.settings import SnakeServerSettings

_HUGE = 2**40

FAULTS: dict[str, dict[tuple[str, str], Tamper]] = {}
"""By rule, then by direction and message type."""


def _fault(rule: str, *kinds: str, direction: str = "out") -> Callable[[Tamper], Tamper]:
    def register(tamper: Tamper) -> Tamper:
        FAULTS.setdefault(rule, {}).update({(direction, kind): tamper for kind in kinds})
        return tamper

    return register


def with_fault(node: Node, settings: SnakeServerSettings) -> Node:
    if settings.fault is None:
        return node
    if settings.fault.upper() not in FAULTS:
        raise unknown_name("fault", settings.fault.upper(), FAULTS)
    return FaultInjector(node, FAULTS[settings.fault.upper()], settings)


@_fault("ACK-1", "ack")
def _never_acknowledge_a_steer(parcel: Intercepted) -> None:
    parcel.is_dropped = parcel.memory.pop((parcel.peer, parcel.message.msg_seq), False)


@_fault("ACK-1", "steer", direction="in")
def _note_steer(parcel: Intercepted) -> None:
    parcel.memory[parcel.peer, parcel.message.msg_seq] = True


@_fault("ACK-4", "state", "steer", "role_change")
def _never_resend(parcel: Intercepted) -> None:
    key = parcel.peer, parcel.message.WhichOneof("Type")
    parcel.is_dropped = parcel.memory.get(key) == parcel.message.msg_seq
    parcel.memory[key] = parcel.message.msg_seq


@_fault("ACK-5", "ack", direction="in")
def _ignore_acks_of_states(parcel: Intercepted) -> None:
    if parcel.memory.get(parcel.peer) == parcel.message.msg_seq:
        parcel.message.msg_seq = -1


@_fault("ACK-5", "state")
def _note_state(parcel: Intercepted) -> None:
    parcel.memory[parcel.peer] = parcel.message.msg_seq


@_fault("ANN-1", "announcement")
def _announce_elsewhere(parcel: Intercepted) -> None:
    parcel.peer = ALL_HOSTS_GROUP if parcel.peer == GROUP else parcel.peer


@_fault("ANN-3", "announcement")
def _announce_two_games(parcel: Intercepted) -> None:
    parcel.message.announcement.games.append(parcel.game)


@_fault("ANN-4", "announcement")
def _announce_only_the_master(parcel: Intercepted) -> None:
    del parcel.game.players.players[1:]


@_fault("ANN-5", "announcement")
def _lie_about_room(parcel: Intercepted) -> None:
    parcel.game.can_join = not parcel.game.can_join


@_fault("CFG-1", "announcement")
def _announce_negative_food(parcel: Intercepted) -> None:
    parcel.game.config.food_static = -1


@_fault("CFG-2", "announcement")
def _waver_about_food(parcel: Intercepted) -> None:
    parcel.memory["odd"] = not parcel.memory.get("odd")
    parcel.game.config.food_static = int(parcel.memory["odd"])


@_fault("DISC-1", "discover", direction="in")
@_fault("JOIN-5", "error")
def _drop(parcel: Intercepted) -> None:
    parcel.is_dropped = True


@_fault("ENC-2", "state")
def _send_absolute_cells(parcel: Intercepted) -> None:
    for snake in parcel.state.snakes:
        for earlier, point in zip(snake.points, snake.points[1:], strict=False):
            point.x, point.y = earlier.x + point.x, earlier.y + point.y


@_fault("ENC-4", "state")
def _point_backwards(parcel: Intercepted) -> None:
    for snake in parcel.state.snakes[:1]:
        snake.head_direction = OPPOSITE[snake.head_direction]


@_fault("FOOD-1", "announcement")
def _promise_more_food(parcel: Intercepted) -> None:
    parcel.game.config.food_static = min(parcel.game.config.food_static + 50, 100)


@_fault("FOOD-2", "state")
def _repeat_a_food(parcel: Intercepted) -> None:
    parcel.state.foods.extend(parcel.state.foods[:1])


@_fault("FOOD-3", "state")
def _put_food_under_a_tail(parcel: Intercepted) -> None:
    for snake in parcel.state.snakes[:1]:
        x, y = (sum(getattr(point, axis) for point in snake.points) for axis in "xy")
        parcel.state.foods.add(x=x % parcel.settings.width, y=y % parcel.settings.height)


@_fault("ID-1", "ack", "role_change")
def _omit_own_id(parcel: Intercepted) -> None:
    parcel.message.ClearField("sender_id")


@_fault("ID-2", "ack")
def _give_a_wrong_id(parcel: Intercepted) -> None:
    parcel.message.sender_id += 500


@_fault("JOIN-3", "join", direction="in")
def _note_join(parcel: Intercepted) -> None:
    parcel.memory[parcel.peer] = parcel.message.msg_seq


@_fault("JOIN-3", "ack")
def _withhold_the_new_id(parcel: Intercepted) -> None:
    if parcel.memory.pop(parcel.peer, None) == parcel.message.msg_seq:
        parcel.message.ClearField("receiver_id")


@_fault("JOIN-6", "join", direction="in")
def _make_viewers_play(parcel: Intercepted) -> None:
    if parcel.message.join.requested_role == VIEWER:
        parcel.message.join.requested_role = NORMAL


@_fault("JOIN-7", "state")
def _start_at_ten(parcel: Intercepted) -> None:
    for player in parcel.state.players.players:
        player.score += 10


@_fault("LEAVE-1", "role_change")
def _say_goodbye_backwards(parcel: Intercepted) -> None:
    if (
        parcel.message.role_change.sender_role == VIEWER
        and not parcel.message.role_change.receiver_role
    ):
        parcel.message.role_change.CopyFrom(GameMessage.RoleChangeMsg(receiver_role=VIEWER))


@_fault("MOVE-1", "state")
def _lurch_sideways(parcel: Intercepted) -> None:
    shift, width = 3 * (parcel.state.state_order % 2), parcel.settings.width
    for cell in (*parcel.state.foods, *(snake.points[0] for snake in parcel.state.snakes)):
        cell.x = (cell.x + shift) % width


@_fault("PLR-1", "announcement")
def _list_a_player_twice(parcel: Intercepted) -> None:
    parcel.game.players.players.extend(parcel.game.players.players[1:2])


@_fault("PLR-2", "state")
def _list_own_address(parcel: Intercepted) -> None:
    for own in parcel.players(MASTER):
        own.ip_address, own.port = "127.0.0.1", 5000


@_fault("PLR-3", "state")
def _write_addresses_as_java_does(parcel: Intercepted) -> None:
    for player in parcel.state.players.players[1:]:
        player.ip_address = "/" + player.ip_address


@_fault("PLR-4", "state")
def _revive_zombies(parcel: Intercepted) -> None:
    for snake in parcel.state.snakes:
        snake.state = GameState.Snake.ALIVE


@_fault("ROLE-2", "state")
def _make_everyone_deputy(parcel: Intercepted) -> None:
    for player in parcel.players(NORMAL):
        player.role = DEPUTY


@_fault("ROLE-3", "state")
def _list_no_deputy(parcel: Intercepted) -> None:
    for player in parcel.players(DEPUTY):
        player.role = NORMAL


@_fault("ROLE-4", "role_change")
def _appoint_in_silence(parcel: Intercepted) -> None:
    parcel.is_dropped = parcel.message.role_change.receiver_role == DEPUTY


@_fault("ROLE-6", "role_change")
def _let_players_die_in_silence(parcel: Intercepted) -> None:
    parcel.is_dropped = parcel.message.role_change.receiver_role == VIEWER


@_fault("SCORE-1", "state")
def _score_double(parcel: Intercepted) -> None:
    for player in parcel.state.players.players:
        player.score *= 2


@_fault("SEQ-1", "state")
def _give_every_state_one_number(parcel: Intercepted) -> None:
    parcel.memory[parcel.peer], parcel.message.msg_seq = parcel.message.msg_seq, _HUGE


@_fault("SEQ-1", "ack", direction="in")
def _restore_the_number(parcel: Intercepted) -> None:
    if parcel.message.msg_seq == _HUGE:
        parcel.message.msg_seq = parcel.memory.get(parcel.peer, 0)


@_fault("SEQ-2", "state", "ping", "role_change", "error", "steer", "join")
@_fault("SEQ-2", "ack", direction="in")
def _count_downwards(parcel: Intercepted) -> None:
    parcel.message.msg_seq = _HUGE - parcel.message.msg_seq


@_fault("STATE-2", "state")
def _use_each_order_twice(parcel: Intercepted) -> None:
    parcel.state.state_order //= 2


@_fault("STEER-2", "steer", direction="in")
def _ignore_steers(parcel: Intercepted) -> None:
    parcel.swallow()


@_fault("STEER-4", "steer", direction="in")
def _obey_the_last_to_arrive(parcel: Intercepted) -> None:
    parcel.swallow()
    parcel.is_dropped, parcel.memory["count"] = False, parcel.memory.get("count", 0) + 1
    parcel.message.msg_seq = _HUGE + parcel.memory["count"]


@_fault("STEER-4", "ack")
def _hide_the_renumbering(parcel: Intercepted) -> None:
    parcel.is_dropped = 0 < parcel.message.msg_seq - _HUGE <= parcel.memory.get("count", 0)


@_fault("WIRE-1", "ping")
def _pad(parcel: Intercepted) -> None:
    parcel.trailer = bytes(2)


@_fault("WIRE-2", "ping")
def _omit_the_number(parcel: Intercepted) -> None:
    parcel.message.ClearField("msg_seq")


@_fault("WIRE-3", "ping")
def _send_an_undeclared_direction(parcel: Intercepted) -> None:
    parcel.message.ClearField("ping")
    parcel.trailer = b"\x1a\x02\x08\x00"


@_fault("ZOMBIE-1", "role_change", direction="in")
def _ignore_goodbyes(parcel: Intercepted) -> None:
    parcel.swallow()
