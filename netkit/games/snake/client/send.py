"""`send` for Snake: from outside a game, or by joining, sending and leaving."""

from collections import deque
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from itertools import chain, count, repeat

from netkit.core.exchange import Exchange
from netkit.core.node import NEVER
from netkit.core.session import Peer, Plan, SendOptions, SendSession
from netkit.errors import UsageError, unknown_name
from netkit.games.snake.client.channel import first_number
from netkit.games.snake.client.heading import head_of, heading_of
from netkit.games.snake.client.member import JoinPhase, SnakeMember, chosen_game, join_message
from netkit.games.snake.codec.constants import ACKNOWLEDGED_TYPES
from netkit.games.snake.codec.schema.modern_pb2 import (
    DOWN,
    LEFT,
    RIGHT,
    UP,
    Direction,
    GameMessage,
    GameState,
)
from netkit.games.snake.decoder import SnakeMessage, read
from netkit.games.snake.model import OPPOSITE, Cell
from netkit.message import Fields, Message
from netkit.shape import Shape, object_of
from netkit.wire.protobuf import compose
from netkit.wire.protobuf.mapping import descriptor_of, text_of
from netkit.wire.protobuf.shapes import members_to_send

_TYPES = [field.name for field in GameMessage.DESCRIPTOR.oneofs[0].fields]
_SENT_FROM_OUTSIDE = ("ping", "discover", "announcement")
KEYS = {
    "up": UP,
    "down": DOWN,
    "left": LEFT,
    "right": RIGHT,
    "w": UP,
    "s": DOWN,
    "a": LEFT,
    "d": RIGHT,
}

_STATES_OF_GRACE = 2
"""The first State after an Ack may have been computed before the Steer arrived."""
_STATES_WITHOUT_ACK = 4
_STATES_WITHOUT_SNAKE = 3


def template(message_type: str) -> Fields:
    kind = message_kind(message_type)
    return {kind: compose.template(getattr(GameMessage(), kind))}


def shape_to_send(message_type: str) -> Shape:
    return object_of(**members_to_send(descriptor_of(GameMessage()), message_kind(message_type)))


def plan(options: SendOptions) -> Plan:
    kind = message_kind(options.type)
    if options.keys and (kind != "steer" or options.arguments or options.data or not options.join):
        raise UsageError("--keys takes the place of the moves: netkit send TARGET steer --keys")
    if options.arguments and kind != "steer":
        raise UsageError(f"{kind} takes no arguments; give its fields with --data (see --template)")
    if options.arguments and options.data and options.join:
        raise UsageError("give either moves or --data; to send both as they are, add --no-join")
    if kind == "steer" and not (options.arguments or options.data or options.keys):
        raise UsageError("steer needs moves (up, down, left, right), or --keys")
    if kind == "steer" and options.settings.viewer and not options.data:
        raise UsageError("a viewer has no snake to steer; leave out --viewer")
    if kind == "join" and options.join and options.count > 1:
        raise UsageError("to repeat a Join, add --no-join; real masters make a new player of each")

    message = compose.build(GameMessage, kind, options.data or {})
    messages = [_steer(message, word) for word in options.arguments] or [message]
    if kind != "join" and not options.keys:
        compose.require_complete(getattr(messages[0], kind))
    if kind in _SENT_FROM_OUTSIDE or not options.join:
        return Plan(partial(_UnjoinedSend, messages, options), needs_announcement=kind == "join")
    return Plan(partial(_in_game, messages, options), needs_announcement=True)


def _in_game(messages: list[GameMessage], options: SendOptions, peer: Peer) -> SendSession:
    if options.keys:
        return _SteerSend(peer, options, None)
    if options.arguments:
        moves = [each.steer.direction for each in messages]
        return _SteerSend(peer, options, chain.from_iterable(repeat(moves, options.count)))
    if messages[0].HasField("join"):
        return _JoinedSend(peer, options, messages[0])
    return _MessageSend(peer, options, messages[0])


def message_kind(message_type: str) -> str:
    kind = message_type.lower().replace("-", "_")
    if kind not in _TYPES:
        raise unknown_name("message type", message_type, _TYPES)
    return kind


def _steer(base: GameMessage, word: str) -> GameMessage:
    if word.upper() not in Direction.keys():  # noqa: SIM118
        raise unknown_name("direction", word, map(str.lower, Direction.keys()))
    message = deepcopy(base)
    message.steer.MergeFrom(GameMessage.SteerMsg(direction=word.upper()))
    return message


class _UnjoinedSend(Exchange):
    def __init__(self, messages: list[GameMessage], options: SendOptions, peer: Peer) -> None:
        self._kind = kind = messages[0].WhichOneof("Type")
        self._defaults, settings = GameMessage(), options.settings
        if kind == "join":
            self._defaults = join_message(settings, chosen_game(peer, settings.game))
        elif kind == "discover":
            self._defaults.sender_id = 0  # one real program needs the field to be present
        self._numbers: deque[int] = deque(maxlen=1000)
        repeated = chain.from_iterable(repeat(messages, options.count))
        payloads = map(self._encode, repeated, count(first_number()))
        reply_is_due = kind in (*ACKNOWLEDGED_TYPES, "discover")
        super().__init__(peer.endpoint, payloads, options, reply_is_due=reply_is_due)

    def is_answer(self, payload: bytes) -> bool:
        reply = read(payload)
        if reply is None:
            return False
        kind: str | None = reply.WhichOneof("Type")
        if kind == "error":
            self.failure = f'the master refused: "{text_of(reply.error.error_message)}"'
            return True
        if self._kind == "discover":
            return kind == "announcement"
        return (kind == "ack" or kind == self._kind == "ping") and reply.msg_seq in self._numbers

    def _encode(self, message: GameMessage, number: int) -> bytes:
        whole = GameMessage(msg_seq=number)
        whole.MergeFrom(self._defaults)
        whole.MergeFrom(message)
        self._numbers.append(whole.msg_seq)
        return whole.SerializeToString()


class _JoinedSend(SnakeMember, SendSession):
    """Joins a game, and leaves at the first State unless a subclass has more to do."""

    def __init__(self, peer: Peer, options: SendOptions, join: GameMessage | None = None) -> None:
        game = chosen_game(peer, options.settings.game)
        request = join_message(options.settings, game)
        request.MergeFrom(join or GameMessage())
        super().__init__(peer, game, request)
        self.asked: deque[int] = deque(maxlen=1000)
        """The numbers of the messages sent on the user's behalf."""
        self.state_to_show: int | None = None
        """The order of a State that the user should see."""

    def on_joined(self, now: float) -> None:
        name, player_id = self.join_request.join.player_name, self.channel.own_id
        self.report("joined", f'joined as "{name}", id {player_id}', name=name, id=player_id)

    def on_id_corrected(self, former_id: int) -> None:
        name, player_id = self.join_request.join.player_name, self.channel.own_id
        text = f"the States list us as id {player_id}, though the Join's Ack said {former_id}"
        self.report("joined", text, name=name, id=player_id)

    def on_state(self, state: GameState, now: float) -> None:
        self.state_to_show = state.state_order
        self.begin_leave(now)

    def on_outside(self, reason: str | None, now: float) -> None:
        if self.leave_number is not None:
            confirmed = not self.channel.awaits(self.leave_number)
            text = "left the game" + ("" if confirmed else "; the master did not acknowledge that")
            self.report("left", text, confirmed=confirmed)
        super().on_outside(reason, now)

    def concerns_user(self, message: Message) -> bool:
        if not isinstance(message, SnakeMessage):
            return True
        number = message.proto.msg_seq
        is_ours = number in (self.join_request.msg_seq, self.leave_number) or number in self.asked
        if message.packet.src != self.peer.endpoint:
            return is_ours and message.type != "ack"
        if message.type == "state" and message.proto.state.state.state_order == self.state_to_show:
            self.state_to_show = None
            return True
        return is_ours if message.type == "ack" else message.type not in ("state", "ping")


class _MessageSend(_JoinedSend):
    """Delivers one message inside a game, `options.count` times."""

    def __init__(self, peer: Peer, options: SendOptions, message: GameMessage) -> None:
        super().__init__(peer, options)
        self._message = message
        self._options = options
        self._unsent = options.count
        self._due = NEVER

    def advance(self, now: float) -> float:
        if now >= self._due and self.phase is JoinPhase.PLAYING:
            if self._unsent:
                self._deliver(now)
            else:
                self._conclude(now)
        deadline = super().advance(now)
        return min(deadline, self._due) if self.phase is JoinPhase.PLAYING else deadline

    def on_joined(self, now: float) -> None:
        super().on_joined(now)
        self._due = now

    def on_state(self, state: GameState, now: float) -> None:
        if not self._unsent and not self._is_waiting():
            super().on_state(state, now)  # the first State that can show the effect

    def concerns_user(self, message: Message) -> bool:
        is_asked_ack = (
            isinstance(message, SnakeMessage)
            and self._message.HasField("ack")
            and message.proto.msg_seq in self.asked
        )
        return is_asked_ack or super().concerns_user(message)

    def _deliver(self, now: float) -> None:
        self.asked.append(self.channel.send(self._message, now))
        self._unsent -= 1
        self._due = self._due + self._options.interval if self._unsent else now + self._options.wait

    def _conclude(self, now: float) -> None:
        if self._is_waiting():
            kind = self._message.WhichOneof("Type")
            self.failure = f"the master did not acknowledge the {kind} in {self._options.wait:g} s"
        self.begin_leave(now)

    def _is_waiting(self) -> bool:
        return any(map(self.channel.awaits, self.asked))


@dataclass
class _PendingTurn:
    direction: Direction
    heading_before: Direction
    number: int
    states_seen: int = 0
    states_since_ack: int = 0


class _SteerSend(_JoinedSend):
    """Makes one of `moves` on each tick, or, if there are none, whatever keys are pressed."""

    def __init__(self, peer: Peer, options: SendOptions, moves: Iterable[Direction] | None) -> None:
        super().__init__(peer, options)
        self._moves = None if moves is None else iter(moves)
        self._heading: Direction | None = None
        self._head: Cell | None = None
        self._turn: _PendingTurn | None = None
        self._states_without_snake = 0

    def press(self, key: str, now: float) -> None:
        if key in KEYS and self._heading is not None and self.phase is JoinPhase.PLAYING:
            self._steer(KEYS[key], self._heading, now)

    def on_state(self, state: GameState, now: float) -> None:
        snake = next((s for s in state.snakes if s.player_id == self.channel.own_id), None)
        if snake is None or snake.state == GameState.Snake.ZOMBIE:
            self._on_no_snake(state, snake is not None, now)
            return
        if self._heading is None:
            self.state_to_show = state.state_order
            heading = Direction.Name(snake.head_direction)
            self.report("spawned", f"our snake is heading {heading}", heading=heading)
        self._heading, self._head = heading_of(snake, self._head, self._heading), head_of(snake)
        if self._turn is not None:
            self._judge(self._turn, self._heading, state.state_order)
        if self._turn is None and self._moves is not None:
            if move := next(self._moves, None):
                self._steer(move, self._heading, now)
            else:
                self.begin_leave(now)

    def _steer(self, direction: Direction, heading: Direction, now: float) -> None:
        number = self.steer(direction, now)
        self.asked.append(number)
        self._turn = _PendingTurn(direction, heading, number)

    def _judge(self, turn: _PendingTurn, heading: Direction, state_order: int) -> None:
        turn.states_seen += 1
        turn.states_since_ack += not self.channel.awaits(turn.number)
        is_reversal = turn.direction == OPPOSITE[turn.heading_before]
        actual = Direction.Name(heading)
        if heading == turn.direction == turn.heading_before and turn.states_since_ack:
            outcome, text = "unchanged", "was already the heading"
        elif heading == turn.direction and is_reversal:
            outcome, text = "reversed", f"reversed the snake in state #{state_order}"
            self.failure = "the master obeyed a reversal, which the rules forbid"
        elif heading == turn.direction != turn.heading_before:
            outcome, text = "turned", f"took effect in state #{state_order}"
        elif is_reversal and turn.states_since_ack:
            outcome = "reversal"
            text = f"was dropped, rightly: it would reverse a snake heading {actual}"
        elif turn.states_since_ack >= _STATES_OF_GRACE or turn.states_seen >= _STATES_WITHOUT_ACK:
            ack = "acknowledged" if turn.states_since_ack else "not acknowledged"
            outcome = "ignored"
            text = f"was {ack} and had no effect: still {actual} in state #{state_order}"
            self.failure = "the master ignored a legal turn"
        else:
            return
        direction = Direction.Name(turn.direction)
        self.report(
            "turn",
            f"{direction} {text}",
            direction=direction,
            took_effect=outcome in ("turned", "unchanged", "reversed"),
            outcome=outcome,
            heading=actual,
            state_order=state_order,
        )
        self._turn, self.state_to_show = None, state_order

    def _on_no_snake(self, state: GameState, is_zombie: bool, now: float) -> None:
        self._states_without_snake += 1
        if is_zombie:
            self.failure = (
                f"the master took us for gone: our snake is a zombie in state #{state.state_order}"
            )
        elif self._heading is not None:
            self.report("died", f"our snake died in state #{state.state_order}")
            self.failure = None if self._moves is None else "our snake died before its last turn"
        elif self._states_without_snake >= _STATES_WITHOUT_SNAKE:
            self.failure = "the master admitted us but gave us no snake"
        else:
            return
        self.state_to_show = state.state_order
        self.begin_leave(now)
