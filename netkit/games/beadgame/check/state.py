"""What is known of one server's rooms, and of the broker that it publishes on."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Any

from netkit.carriers.checking import ECHO_TIME, GRACE, DeferredScorecard
from netkit.carriers.messages import CarrierMessage, Connection
from netkit.conformance.judge import CheckOptions
from netkit.core.cache import LruCache
from netkit.games.beadgame.check.rules import SERVER_RULES
from netkit.games.beadgame.codec import ROOMS, room_in
from netkit.message import Fields
from netkit.wire.mqtt import topic_matches, topic_of

_MAX_CONNECTIONS = 1024
_MAX_PATTERNS = 4096
_MAX_RECENT = 256
_MAX_ROOMS = 4096
_MAX_HISTORY = 64
_CLOCK_TICK = 2.0

State = Fields | None
"""The keys of a room's entry that can be told, or None if the room does not exist."""


@dataclass(eq=False)
class _Subscriber:
    since: dict[str, float] = field(default_factory=dict)
    """When each topic pattern was subscribed to."""
    qos: dict[str, int] = field(default_factory=dict)
    wildcards: list[str] = field(default_factory=list)
    asked: dict[int, CarrierMessage] = field(default_factory=dict)

    def patterns_for(self, topic: str) -> list[str]:
        return [p for p in (topic, *self.wildcards) if p in self.since and topic_matches(p, topic)]

    def has_watched(self, breach: "PendingBreach") -> bool:
        return any(self.since[each] <= breach.since for each in self.patterns_for(breach.topic))


@dataclass(eq=False)
class PendingBreach:
    """A finding that stands if `topic` was being watched from `since` until GRACE after `time`."""

    topic: str
    since: float
    time: float
    confirm: Callable[[], None]
    is_needed_by_server: bool = False
    doubt: Callable[[], None] = lambda: None
    """What to do instead if the topic was watched, but its watcher is not seen again."""


class Broker:
    """What passes through the broker, however much of it the capture shows.

    A publish appears once on its way in, and once for each subscriber. And silence on a topic means
    something only if a subscriber to it is later seen to be still there.
    """

    def __init__(self) -> None:
        self.server_connection: Connection | None = None
        self._subscribers: LruCache[Connection, _Subscriber] = LruCache(_MAX_CONNECTIONS)
        self._recent: deque[tuple[object, float, set[Connection]]] = deque(maxlen=_MAX_RECENT)
        self._pending: deque[PendingBreach] = deque(maxlen=_MAX_RECENT)

    def observe(self, message: CarrierMessage) -> None:
        """Follow the subscriptions in an MQTT packet, and confirm the breaches that it proves."""
        connection, kind, content = message.connection, message.type, message.content
        subscriber = self._subscribers.use(connection, _Subscriber)
        if connection.is_whole and self._pending:
            self._confirm(connection, subscriber, message.time)
        if message.protocol != "mqtt":
            return
        if kind == "subscribe" and len(subscriber.since) + len(subscriber.asked) < _MAX_PATTERNS:
            subscriber.asked[content["packet_id"]] = message
        elif kind == "suback" and (asked := subscriber.asked.pop(content["packet_id"], None)):
            for wanted, granted in zip(
                asked.content["subscriptions"], content["reasons"], strict=False
            ):
                pattern = wanted["topic"]
                if granted <= 2 and pattern not in subscriber.since:
                    subscriber.since[pattern] = message.time
                    if "#" in pattern or "+" in pattern:
                        subscriber.wildcards.append(pattern)
                subscriber.qos[pattern] = granted
        elif kind == "unsubscribe":
            for pattern in content["topics"]:
                subscriber.since.pop(pattern, None)
        elif kind == "disconnect":
            self._subscribers.remove(connection)

    def is_copy(self, message: CarrierMessage) -> bool:
        carried = message.carrier.content if message.carrier else message.content
        key = topic_of(carried), carried.get("payload", carried.get("payload_hex"))
        if not message.from_client:
            for other, time, connections in self._recent:
                if (
                    other == key
                    and message.time - time < GRACE
                    and message.connection not in connections
                ):
                    connections.add(message.connection)
                    return True
        self._recent.append(
            (key, message.time, set() if message.from_client else {message.connection})
        )
        return False

    def qos_sent(self, message: CarrierMessage) -> int | None:
        """A subscriber gets the lower of the publisher's QoS and its own."""
        header, subscriber = message.header or {}, self._subscribers.get(message.connection, 0)
        patterns = subscriber.patterns_for(header["topic"]) if subscriber else []
        is_exact = subscriber and patterns and all(subscriber.qos[each] == 2 for each in patterns)
        return int(header["qos"]) if message.from_client or is_exact else None

    def server_follows(self, topic: str) -> bool:
        subscriber = (
            self._subscribers.get(self.server_connection, 0) if self.server_connection else None
        )
        return bool(subscriber and subscriber.patterns_for(topic))

    def defer(self, breach: PendingBreach) -> None:
        self._pending.append(breach)

    def conclude(self) -> None:
        subscribers = self._subscribers.values()
        for breach in self._pending:
            if self.server_connection or any(each.has_watched(breach) for each in subscribers):
                breach.doubt()

    def forget(self) -> None:
        self._pending.clear()

    def _confirm(self, connection: Connection, subscriber: _Subscriber, now: float) -> None:
        for breach in [each for each in self._pending if now - each.time > GRACE]:
            is_subscribed = subscriber.has_watched(breach) and not breach.is_needed_by_server
            if (connection is self.server_connection or is_subscribed) and breach in self._pending:
                self._pending.remove(breach)
                breach.confirm()


@dataclass(eq=False)
class BeadRoomState:
    name: str
    since: float
    """When the room's state was last seen whole."""
    history: list[tuple[float, State]]
    rule: str
    """The rule that explains the present state."""
    cause: CarrierMessage
    is_untracked: bool = False
    """Whether the room is in a state that no rule covers, or that has been reported already."""
    is_reported: bool = False
    """Whether it is untracked for a finding, so that the next list can give its state afresh."""
    is_in_battle: bool = False
    created: float | None = None
    time_listed: Any = None
    time_listed_at: float = inf
    active_at: float = inf
    """When the room first had a message late enough to change the time that was listed."""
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


class BeadCheckState(DeferredScorecard):
    def __init__(self, options: CheckOptions) -> None:
        super().__init__(SERVER_RULES)
        self.broker = Broker()
        self.is_as_documented = options.as_documented
        self.rooms: LruCache[str, BeadRoomState] = LruCache(_MAX_ROOMS)
        self.fresh_ids: LruCache[str, CarrierMessage] = LruCache(_MAX_ROOMS)
        """The ids from /uid that name no known room."""

    def reset(self) -> None:
        self.broker.forget()
        self.forget_requests()
        for name in list(self.rooms):
            self.rooms.remove(name)

    def set_aside(self, room: BeadRoomState) -> None:
        """Stop judging a room that has broken a rule, until it is listed again."""
        room.is_untracked = room.is_reported = True
        self.note_unjudged("a room's state was unknown for a while after a finding")

    def room_at(self, topic: str) -> BeadRoomState | None:
        return self.rooms.get(room_in(topic) or "", 0)

    def add(self, name: str, state: State, rule: str, cause: CarrierMessage) -> BeadRoomState:
        room = BeadRoomState(name, cause.time, [(cause.time, state)], rule, cause)
        self.rooms.put(name, room, 0)
        self.fresh_ids.remove(name)
        return room

    def suspect(
        self,
        room: BeadRoomState,
        rule: str,
        evidence: Sequence[CarrierMessage],
        expected: str,
        seen: str,
        unless: Callable[[], object] = lambda: False,
    ) -> None:
        """Record a breach that stands only if all of the room's messages were seen."""

        def confirm() -> None:
            if not room.is_untracked and not unless():
                self.set_aside(room)
                self.broken(rule, evidence, expected, seen)

        def doubt() -> None:
            if not room.is_untracked and not unless():
                self.doubt(rule, f"It saw {seen}, but may have missed a message that explains it.")

        self.broker.defer(
            PendingBreach(room.topic, room.since, evidence[-1].time, confirm, doubt=doubt)
        )
