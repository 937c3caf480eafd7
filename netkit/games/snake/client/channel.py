"""Reliable delivery to one neighbour: numbers, ids, acks, resends and keep-alives."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from random import randrange

from netkit.core.node import NEVER
from netkit.games.snake.codec.constants import ACKNOWLEDGED_TYPES, RESEND_INTERVAL
from netkit.games.snake.codec.schema.modern_pb2 import GameMessage
from netkit.message import Endpoint

_REPLACED_BY_THE_NEXT = ("state", "ping", "error", "role_change")


def first_number() -> int:
    """Where to start counting. Some masters ignore a number that this host has used before.

    It is far above a master's own numbers, and leaves room for those that keep it in 32 bits.
    """
    return randrange(2**20, 2**30)


@dataclass
class _Unconfirmed:
    kind: str
    payload: bytes
    due: float


class ReliableChannel:
    def __init__(
        self,
        send: Callable[[bytes, Endpoint], None],
        peer: Endpoint,
        numbers: Iterator[int],
        tick: float,
        now: float,
    ) -> None:
        self.peer = peer
        self.own_id: int | None = None
        self.peer_id: int | None = None
        self.last_heard = now
        self.sends_pings = True
        self._send = send
        self._numbers = numbers
        self._interval = tick * RESEND_INTERVAL
        self._last_sent = now
        self._unconfirmed: dict[int, _Unconfirmed] = {}

    def send(self, message: GameMessage, now: float) -> int:
        """Send a copy, with its number and ids filled in where absent. Returns the number."""
        stamped = GameMessage(sender_id=self.own_id, receiver_id=self.peer_id)
        stamped.MergeFrom(message)
        if not stamped.HasField("msg_seq"):
            stamped.msg_seq = next(self._numbers)
        kind, payload = stamped.WhichOneof("Type"), stamped.SerializeToString()
        if kind in _REPLACED_BY_THE_NEXT:
            self.give_up(kind)
        if kind in ACKNOWLEDGED_TYPES:
            self._unconfirmed[stamped.msg_seq] = _Unconfirmed(kind, payload, now + self._interval)
        self._transmit(payload, now)
        return stamped.msg_seq

    def acknowledge(self, message: GameMessage, now: float) -> None:
        ack = GameMessage(msg_seq=message.msg_seq, ack=GameMessage.AckMsg())
        if self.own_id is None and message.HasField("receiver_id"):
            ack.sender_id = message.receiver_id  # an appointment can overtake the Join's Ack
        if self.peer_id is None and message.HasField("sender_id"):
            ack.receiver_id = message.sender_id
        self.send(ack, now)

    def redirect(self, peer: Endpoint, peer_id: int | None, now: float) -> None:
        """Turn to a new master, who is owed whatever the old one did not confirm."""
        self.peer, self.peer_id, self.last_heard = peer, peer_id, now
        owed, self._unconfirmed = self._unconfirmed.values(), {}
        for message in (GameMessage.FromString(each.payload) for each in owed):
            message.ClearField("receiver_id")
            self.send(message, now)

    def awaits(self, number: int) -> str | None:
        """The type of the unconfirmed message with this number, if there is one."""
        unconfirmed = self._unconfirmed.get(number)
        return None if unconfirmed is None else unconfirmed.kind

    def confirm(self, number: int) -> None:
        self._unconfirmed.pop(number, None)

    def give_up(self, kind: str) -> None:
        """Stop resending the messages of this type."""
        self._unconfirmed = {n: old for n, old in self._unconfirmed.items() if old.kind != kind}

    def advance(self, now: float) -> float:
        """Resend and ping as due, and return when that is next needed."""
        if not self.sends_pings:
            self.give_up("ping")
        for unconfirmed in self._unconfirmed.values():
            if now >= unconfirmed.due:
                unconfirmed.due = now + self._interval
                self._transmit(unconfirmed.payload, now)
        if self.sends_pings and now >= self._last_sent + self._interval:
            self.send(GameMessage(ping=GameMessage.PingMsg()), now)
        resends = (unconfirmed.due for unconfirmed in self._unconfirmed.values())
        return min([self._last_sent + self._interval if self.sends_pings else NEVER, *resends])

    def _transmit(self, payload: bytes, now: float) -> None:
        self._last_sent = now
        self._send(payload, self.peer)
