"""What passes through the broker, however much of it the capture shows.

A publish appears once on its way in, and once for each subscriber. And silence on a topic means
something only if a subscriber to it is later seen to be still there.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from math import inf

from netkit.carriers.checking import GRACE
from netkit.carriers.messages import CarrierMessage, Connection
from netkit.core.cache import LruCache
from netkit.wire.mqtt import topic_matches, topic_of

_MAX_LINKS = 1024
_MAX_PATTERNS = 4096
_MAX_RECENT = 256


@dataclass(eq=False)
class _Subscriber:
    since: dict[str, float] = field(default_factory=dict)
    """By pattern."""
    qos: dict[str, int] = field(default_factory=dict)
    wildcards: list[str] = field(default_factory=list)
    asked: dict[int, CarrierMessage] = field(default_factory=dict)

    def patterns_for(self, topic: str) -> list[str]:
        return [p for p in (topic, *self.wildcards) if p in self.since and topic_matches(p, topic)]


@dataclass(eq=False)
class Doubt:
    """A finding that stands if `topic` was being watched from `since` until GRACE after `time`."""

    topic: str
    since: float
    time: float
    confirm: Callable[[], None]
    is_needed_by_server: bool = False


class Broker:
    def __init__(self) -> None:
        self.server_link: Connection | None = None
        self._subscribers: LruCache[Connection, _Subscriber] = LruCache(_MAX_LINKS, inf)
        self._recent: deque[tuple[object, float, set[Connection]]] = deque(maxlen=_MAX_RECENT)
        self._doubts: deque[Doubt] = deque(maxlen=_MAX_RECENT)

    def observe(self, message: CarrierMessage) -> None:
        """Any MQTT packet."""
        link, kind, content = message.connection, message.type, message.content
        subscriber = self._subscribers.get(link, 0) or _Subscriber()
        self._subscribers.put(link, subscriber, 0)
        if link.is_whole and self._doubts:
            self._confirm(link, subscriber, message.time)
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
                    subscriber.wildcards += [pattern] * ("#" in pattern or "+" in pattern)
                subscriber.qos[pattern] = granted
        elif kind == "unsubscribe":
            for pattern in content["topics"]:
                subscriber.since.pop(pattern, None)
        elif kind == "disconnect":
            self._subscribers.remove(link)

    def is_copy(self, message: CarrierMessage) -> bool:
        carried = message.carrier.content if message.carrier else message.content
        key = topic_of(carried), carried.get("payload", carried.get("payload_hex"))
        if not message.from_client:
            for other, time, links in self._recent:
                if other == key and message.time - time < GRACE and message.connection not in links:
                    links.add(message.connection)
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
        subscriber = self._subscribers.get(self.server_link, 0) if self.server_link else None
        return bool(subscriber and subscriber.patterns_for(topic))

    def doubt(self, doubt: Doubt) -> None:
        self._doubts.append(doubt)

    def forget(self) -> None:
        self._doubts.clear()

    def _confirm(self, link: Connection, subscriber: _Subscriber, now: float) -> None:
        for doubt in [each for each in self._doubts if now - each.time > GRACE]:
            starts = (subscriber.since[each] for each in subscriber.patterns_for(doubt.topic))
            is_witness = not doubt.is_needed_by_server and min(starts, default=inf) <= doubt.since
            if (link is self.server_link or is_witness) and doubt in self._doubts:
                self._doubts.remove(doubt)
                doubt.confirm()
