"""Turning what the user asked `send` for into messages, and choosing how to deliver them."""

from functools import partial
from itertools import chain, repeat

from netkit.core.session import Peer, Plan, SendOptions, SendSession
from netkit.errors import UsageError, unknown_name
from netkit.games.snake.client.bare import Bare
from netkit.games.snake.client.joined import Errand, Visit
from netkit.games.snake.client.member import chosen_game, join_message
from netkit.games.snake.client.steering import Steering
from netkit.games.snake.codec.schema.modern_pb2 import Direction, GameMessage
from netkit.message import Fields
from netkit.shape import Shape, object_of
from netkit.wire.protobuf import compose
from netkit.wire.protobuf.mapping import descriptor_of
from netkit.wire.protobuf.shapes import members_to_send

_TYPES = [field.name for field in GameMessage.DESCRIPTOR.oneofs[0].fields]
_SENT_FROM_OUTSIDE = ("ping", "discover", "announcement")


def template(message_type: str) -> Fields:
    kind = message_kind(message_type)
    return {kind: compose.template(getattr(GameMessage(), kind))}


def shape_to_send(message_type: str) -> Shape:
    return object_of(**members_to_send(descriptor_of(GameMessage()), message_kind(message_type)))


def plan(order: SendOptions) -> Plan:
    kind = message_kind(order.type)
    if order.keys and (kind != "steer" or order.arguments or order.data or not order.join):
        raise UsageError("--keys takes the place of the moves: netkit send TARGET steer --keys")
    if order.arguments and kind != "steer":
        raise UsageError(f"{kind} takes no arguments; give its fields with --data (see --template)")
    if order.arguments and order.data and order.join:
        raise UsageError("give either moves or --data; to send both as they are, add --no-join")
    if kind == "steer" and not (order.arguments or order.data or order.keys):
        raise UsageError("steer needs moves (up, down, left, right), or --keys")
    if kind == "steer" and order.settings.viewer and not order.data:
        raise UsageError("a viewer has no snake to steer; leave out --viewer")
    if kind == "join" and order.join and order.count > 1:
        raise UsageError("to repeat a Join, add --no-join; real masters make a new player of each")

    message = compose.build(GameMessage, kind, order.data or {})
    messages = [_steer(message, word) for word in order.arguments] or [message]
    if kind != "join" and not order.keys:
        compose.require_complete(getattr(messages[0], kind))
    if kind in _SENT_FROM_OUTSIDE or not order.join:
        return Plan(partial(_bare, messages, order), needs_announcement=kind == "join")
    return Plan(partial(_in_game, messages, order), needs_announcement=True)


def _bare(messages: list[GameMessage], order: SendOptions, peer: Peer) -> SendSession:
    kind = messages[0].WhichOneof("Type")
    defaults = GameMessage()
    if kind == "join":
        defaults = join_message(order.settings, chosen_game(peer, order.settings.game))
    elif kind == "discover":
        defaults.sender_id = 0  # one real program needs the field to be present

    return Bare(
        peer.endpoint, defaults, chain.from_iterable(repeat(messages, order.count)), order, kind
    )


def _in_game(messages: list[GameMessage], order: SendOptions, peer: Peer) -> SendSession:
    game = chosen_game(peer, order.settings.game)
    request, message = join_message(order.settings, game), messages[0]
    if message.HasField("join"):
        request.MergeFrom(message)
        return Visit(peer, game, request)
    if order.keys:
        return Steering(peer, game, request, None)
    if order.arguments:
        moves = [each.steer.direction for each in messages]
        return Steering(peer, game, request, chain.from_iterable(repeat(moves, order.count)))
    return Errand(peer, game, request, message, order)


def message_kind(message_type: str) -> str:
    kind = message_type.lower().replace("-", "_")
    if kind not in _TYPES:
        raise unknown_name("message type", message_type, _TYPES)
    return kind


def _steer(base: GameMessage, word: str) -> GameMessage:
    if word.upper() not in Direction.keys():  # noqa: SIM118
        raise unknown_name("direction", word, map(str.lower, Direction.keys()))
    message = GameMessage()
    message.CopyFrom(base)
    message.steer.MergeFrom(GameMessage.SteerMsg(direction=word.upper()))
    return message
