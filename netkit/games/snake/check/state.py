"""What all the rules share: the nodes, how complete the capture is, and the scorecard."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import count
from typing import Any, Literal, NamedTuple

from netkit.conformance.rules import Level
from netkit.conformance.scorecard import Occurrences, Scorecard, chance_of_at_least
from netkit.core.node import NEVER
from netkit.games.snake.check.rules import RULES
from netkit.games.snake.codec.constants import TICK_LIMITS, tick_of
from netkit.games.snake.decoder import SnakeMessage
from netkit.message import Endpoint, Message

ASSUMED_TICK = 1.0

_ENOUGH_EXCHANGES = 30
_MAX_PENDING = 10_000
_SHORTEST_BURST = 0.025

Loss = Literal["capture loss", "packet loss"]


@dataclass(eq=False)
class AckCounts:
    """Transmissions of one type from one node to another, and how many got an Ack."""

    answered: int = 0
    missed: int = 0
    examples: list[Message] = field(default_factory=list)

    @property
    def total(self) -> int:
        return self.answered + self.missed


@dataclass(eq=False)
class NodeState:
    """What is known of one endpoint. The evidence for and against it is recorded through this."""

    check: "SnakeCheckState"
    endpoint: Endpoint
    has_sent: bool = False
    last_heard: float = -NEVER
    last_seen: float = -NEVER
    """When the node was last at either end of a packet."""
    last_number: int = 0
    numbered_at: float = -NEVER
    steady_steps: int = 0
    """How many of the node's messages in a row have had no jump in their numbers."""
    last_sent_to: dict[Endpoint, float] = field(default_factory=dict)
    ids: set[int] = field(default_factory=set)
    """Every player id that the node is known to have held."""
    master: "NodeState | None" = None
    """The master of the game that the node is in, unless that is the node itself."""
    left_at: float | None = None
    deputy_of: set["NodeState"] = field(default_factory=set)
    # As a master.
    is_master: bool = False
    predecessor: "NodeState | None" = None
    config: Any = None
    members: dict[int, "NodeState"] = field(default_factory=dict)
    announced_since_state: deque[SnakeMessage] = field(default_factory=lambda: deque(maxlen=4))
    # How the traffic with its peers fared.
    acks_seen: int = 0
    unmatched_acks: int = 0
    """Acks for messages that the capture does not have."""
    has_lost_a_burst: bool = False
    cut_short: int = 0
    """How many of the node's datagrams, sent or received, the capture has only a part of."""
    ack_counts: list[AckCounts] = field(default_factory=list)

    def kept(self, *rules: str) -> None:
        self.check.kept(self.endpoint, *rules)

    def broken(
        self,
        rule: str,
        evidence: Iterable[Message],
        expected: str,
        seen: str,
        *,
        level: Level | None = None,
        times: int = 1,
    ) -> None:
        self.check.broken(self.endpoint, rule, evidence, expected, seen, level=level, times=times)

    def suspect(
        self,
        rule: str,
        evidence: Iterable[Message],
        expected: str,
        seen: str,
        *,
        unless: Loss = "capture loss",
    ) -> None:
        """Record a breach that `capture loss`, or any `packet loss`, would also explain.

        It stands if there was no such loss, or if it happens far too often to be chance.
        """
        first = _SuspectedBreach(expected, seen, unless, Occurrences())
        self.check.suspected.setdefault((rule, self), first).occurrences.add(*evidence)

    @property
    def tick(self) -> float | None:
        """The tick of the node's game, if that was announced."""
        host = self if self.is_master or self.master is None else self.master
        return None if host.config is None else tick_of(host.config.state_delay_ms)

    def has_lapsed(self, now: float) -> bool:
        """Whether the node's game is long over, so that the port may now be another program's."""
        absence = now - self.last_seen
        return (
            absence > 3
            and bool(self.last_sent_to)
            and absence > 2 * (self.tick or TICK_LIMITS[1]) + 1
        )

    def heard_by(self, other: "NodeState") -> float:
        return self.last_sent_to.get(other.endpoint, -NEVER)

    @property
    def capture_loss(self) -> float:
        """A generous estimate of the share of the node's packets that the capture lacks."""
        return min(2 * (self.unmatched_acks + self.cut_short + 0.25) / (self.acks_seen + 1), 1.0)

    @property
    def is_wholly_captured(self) -> bool:
        return (
            not (self.unmatched_acks or self.cut_short or self.has_lost_a_burst)
            and self.acks_seen >= _ENOUGH_EXCHANGES
        )

    @property
    def is_on_a_clean_network(self) -> bool:
        """Whether nothing was lost. A bug loses one kind of exchange, and a network some of all."""
        working = [each for each in self.ack_counts if each.answered]
        flawless = sum(each.total for each in working if not each.missed)
        return self.is_wholly_captured and flawless >= max(
            _ENOUGH_EXCHANGES, sum(e.total for e in working) / 3
        )


HasEnded = Callable[[NodeState], bool]


class _SuspectedBreach(NamedTuple):
    expected: str
    seen: str
    unless: Loss
    occurrences: Occurrences


class SnakeCheckState(Scorecard):
    def __init__(self) -> None:
        super().__init__(RULES)
        self.nodes: dict[Endpoint, NodeState] = {}
        self.start: float | None = None
        self.now = 0.0
        self._silence = -NEVER, -NEVER
        """The last stretch with no packet at all."""
        self.suspected: dict[tuple[str, NodeState], _SuspectedBreach] = {}
        self._later: list[tuple[float, int, Callable[[], None]]] = []
        self._order = count()

    def node(self, endpoint: Endpoint) -> NodeState:
        node = self.nodes.get(endpoint)
        if node is None or node.has_lapsed(self.now):
            has_sent = node is not None and node.has_sent
            node = self.nodes[endpoint] = NodeState(self, endpoint, has_sent)
        return node

    def start_again(self) -> None:
        """Forget every node, and keep the evidence."""
        self.nodes, self._later, self.start, self.now = {}, [], None, 0.0

    def after(self, seconds: float, callback: Callable[[], None]) -> None:
        """Call back after some seconds of the capture, unless it ends first."""
        if len(self._later) < _MAX_PENDING:
            heappush(self._later, (self.now + seconds, next(self._order), callback))

    def advance(self, now: float) -> None:
        self.start = now if self.start is None else self.start
        if now - self.now > _SHORTEST_BURST:
            self._silence = self.now, now
        self.now = max(self.now, now)
        while self._later and self._later[0][0] <= now:
            heappop(self._later)[2]()

    def note_number(self, sender: NodeState, number: int) -> None:
        """Note a burst of lost packets, which shows as a jump in the numbers across a silence.

        Such a burst takes a message and its Ack together, and leaves no other trace.
        """
        (start, end), step = self._silence, number - sender.last_number
        if (
            step > 2
            and sender.steady_steps >= 10
            and sender.numbered_at <= start
            and end - start > 0.25 * (sender.tick or ASSUMED_TICK)
        ):
            for node in self.nodes.values():
                node.has_lost_a_burst = True
        if step > 0:
            sender.steady_steps = sender.steady_steps + 1 if step <= 2 else 0
            sender.last_number, sender.numbered_at = number, self.now

    def note_missed(self, src: Endpoint, dst: Endpoint) -> None:
        for node in map(self.node, (src, dst)):
            node.cut_short += 1
            node.last_seen = self.now

    def finish(self, has_ended: HasEnded) -> None:
        self._weigh_suspected(has_ended)
        for endpoint, node in self.nodes.items():
            if node.last_seen > -NEVER and has_ended(node):
                self.nodes[endpoint] = NodeState(self, endpoint, node.has_sent)

    def _weigh_suspected(self, has_ended: HasEnded) -> None:
        for rule, node in [key for key in self.suspected if has_ended(key[1])]:
            expected, seen, unless, found = self.suspected.pop((rule, node))
            was_no_loss = (
                node.is_wholly_captured if unless == "capture loss" else node.is_on_a_clean_network
            )
            chances = found.count + self.times_kept[rule, node.endpoint]
            if was_no_loss or chance_of_at_least(found.count, chances, 0.5) < 1e-5:
                node.broken(rule, found.evidence, expected, seen, times=found.count)
            else:
                self.skip(node.endpoint, rule, f"Lost packets could explain {seen}.")


class Streaks(Counter[object]):
    def extend(self, key: object, holds: bool) -> int:
        """Return how many times in a row a condition has now held."""
        if holds:
            self[key] += 1
        else:
            self.pop(key, None)
        return self[key]


def is_off_period(intervals: Sequence[float], period: float) -> bool:
    """Whether intervals miss a period. Loss gives multiples of it, and extra packets split it."""

    def is_near(interval: float, target: float) -> bool:
        return abs(interval - target) <= 0.3 * period

    if len(intervals) < 3 or sum(is_near(each, period) for each in intervals) >= 0.2 * len(
        intervals
    ):
        return False
    could_be_loss = any(
        each > period and is_near(each, round(each / period) * period) for each in intervals
    )
    return len(intervals) >= (15 if could_be_loss else 5)
