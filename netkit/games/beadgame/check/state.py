"""What is known of one server's rooms."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any

from netkit.carriers.checking import ECHO_TIME, DeferredScorecard
from netkit.carriers.messages import CarrierMessage
from netkit.conformance.judge import CheckOptions
from netkit.conformance.rules import Level
from netkit.core.cache import LruCache
from netkit.games.beadgame.check.judge.broker import Broker, Doubt
from netkit.games.beadgame.check.rules import SERVER_RULES
from netkit.games.beadgame.codec import ROOMS
from netkit.message import Fields, Message

_MAX_ROOMS = 4096
_MAX_HISTORY = 64
_CLOCK_TICK = 2.0

State = Fields | None
"""The keys of a room's entry that can be told, or None if the room does not exist."""


@dataclass(eq=False)
class Room:
    name: str
    since: float
    """When its state was last seen whole."""
    history: list[tuple[float, State]]
    rule: str
    """The one that explains the present state."""
    cause: CarrierMessage | None = None
    is_spoilt: bool = False
    """It is in a state that the rules say nothing of, or that has been reported already."""
    is_in_battle: bool = False
    created: float | None = None
    time_listed: Any = None
    time_listed_at: float = inf
    active_at: float = inf
    """When it first had a message late enough to change the time that was listed."""
    departed_guest: CarrierMessage | None = None

    @property
    def state(self) -> State:
        return self.history[-1][1]

    @property
    def topic(self) -> str:
        return ROOMS + self.name

    def note_activity(self, now: float) -> None:
        if now > self.time_listed_at + _CLOCK_TICK:
            self.active_at = min(self.active_at, now)

    def become(self, state: State, rule: str, cause: CarrierMessage) -> None:
        self.history = [*self.history[-_MAX_HISTORY:], (cause.time, state)]
        self.rule, self.cause = rule, cause

    def states_around(self, start: float, end: float) -> list[State]:
        """HTTP and MQTT race, so an answer may show the room a moment earlier or later."""
        earlier = [state for time, state in self.history if time <= start - ECHO_TIME][-1:]
        return earlier + [
            s for time, s in self.history if start - ECHO_TIME < time <= end + ECHO_TIME
        ]


class Case:
    def __init__(self, standard: CheckOptions) -> None:
        self.card, self.broker = DeferredScorecard(SERVER_RULES), Broker()
        self.is_as_documented = standard.as_documented
        self.rooms: LruCache[str, Room] = LruCache(_MAX_ROOMS, inf)
        self.fresh_ids: LruCache[str, CarrierMessage] = LruCache(_MAX_ROOMS, inf)
        """Those from /uid of which no room is known."""

    def start_afresh(self) -> None:
        self.broker.forget()
        for name in list(self.rooms):
            self.rooms.remove(name)

    def add(self, room: Room) -> Room:
        self.rooms.put(room.name, room, 0)
        self.fresh_ids.remove(room.name)
        return room

    def suspect(
        self,
        room: Room,
        rule: str,
        evidence: Sequence[Message | None],
        expected: str,
        seen: str,
        *,
        at: float,
        unless: Callable[[], object] = lambda: False,
        level: Level | None = None,
    ) -> None:
        """A finding that rests on having seen all of the room's messages."""

        def confirm() -> None:
            if not room.is_spoilt and not unless():
                room.is_spoilt = True
                self.card.broken(rule, evidence, expected, seen, level)

        self.broker.doubt(Doubt(room.topic, room.since, at, confirm))


def agrees(state: State, entry: State) -> bool:
    if state is None or entry is None:
        return state is entry
    return all(str(entry.get(key)) == str(value) for key, value in state.items())
