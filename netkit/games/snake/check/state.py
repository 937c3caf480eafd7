"""What all the rules share: the nodes, their obligations, and the scorecard.

A breach is recorded at the moment when the traffic so far proves it. The end of the traffic proves
nothing, so a longer capture has every finding of a shorter one.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import count
from typing import Any

from netkit.conformance.rules import Level
from netkit.conformance.scorecard import Scorecard
from netkit.core.node import NEVER
from netkit.games.snake.check.loss import AnswerTimes, Excuse, Holes, Lapses, LossCounts, Numbering
from netkit.games.snake.check.rules import RULES
from netkit.games.snake.codec.constants import ANNOUNCEMENT_PERIOD, TICK_LIMITS, tick_of
from netkit.games.snake.decoder import SnakeMessage
from netkit.message import Endpoint, Message

ASSUMED_TICK = 1.0

_MAX_PENDING = 10_000
_MANY = 10
"""A node must meet an obligation so often for its rule to pass in spite of a lapse."""
_CLOSELY_TIMED = {"ACK-4", "ACK-5", "PING-1", "ANN-2", "STATE-1", "TIME-2", "ROLE-6"}
_CAUSES = {rule.id: rule.follows for rule in RULES}


@dataclass(frozen=True)
class Obligation:
    """Something that a node must do by a deadline."""

    rule: str
    within: float
    is_met: Callable[[], object]
    is_still_owed: Callable[[], object]
    """Whether, at the deadline, the node was there to meet it and the capture would show that."""
    evidence: Sequence[Message]
    detail: str
    excuse: Excuse
    peer: "NodeState | None" = None
    kind: str = ""
    since: float = NEVER
    """When it could first have been met, if that was before it came to light."""


@dataclass(eq=False)
class NodeState:
    """What is known of one endpoint. The evidence for and against it is recorded through this."""

    check: "SnakeCheckState"
    endpoint: Endpoint
    has_sent: bool = False
    last_heard: float = -NEVER
    last_seen: float = -NEVER
    """When the node was last at either end of a packet."""
    last_unread_at: float = -NEVER
    """When the node last sent something that was cut short, or is malformed."""
    numbering: Numbering = field(default_factory=Numbering)
    last_sent_to: dict[Endpoint, float] = field(default_factory=dict)
    ids: set[int] = field(default_factory=set)
    """Every player id that the node is known to have held."""
    master: "NodeState | None" = None
    """The master of the game that the node is in, or that it took over."""
    has_played: bool = False
    """Whether it has sent a Ping or a Steer since its Join, and so knows that it is in."""
    left_at: float | None = None
    deputy_of: set["NodeState"] = field(default_factory=set)
    # As a master.
    is_master: bool = False
    predecessor: "NodeState | None" = None
    config: Any = None
    """The config with which its game began."""
    own_tick: float | None = None
    announcement: SnakeMessage | None = None
    announced_at: float = -NEVER
    announced_since_state: deque[SnakeMessage] = field(default_factory=lambda: deque(maxlen=4))
    members: dict[int, "NodeState"] = field(default_factory=dict)
    full_at: float = -NEVER
    """When its field last had no room for another snake."""
    # Its record.
    loss: LossCounts = field(default_factory=LossCounts)
    answers: AnswerTimes = field(default_factory=AnswerTimes)
    answered_hosts: dict[str, float] = field(default_factory=dict)
    """When it last acknowledged anything from each host."""
    lapses: defaultdict[tuple[str, str, "NodeState | None"], Lapses] = field(
        default_factory=lambda: defaultdict(Lapses)
    )
    """By rule, kind and peer. With no peer, it is for all of them together."""
    broken_at: dict[str, float] = field(default_factory=dict)

    def kept(self, *rules: str) -> None:
        times_kept = self.check.times_kept
        for rule in rules:
            times_kept[rule, self.endpoint] += 1

    def broken(
        self,
        rule: str,
        evidence: Iterable[Message],
        detail: str,
        *,
        level: Level | None = None,
        times: int = 1,
    ) -> None:
        """Record a breach that the wire shows, unless another that it has just made explains it."""
        if not self._is_symptom(rule):
            self._record(rule, evidence, detail, level, times)

    def explained(self, rule: str, cause: str) -> None:
        """Record that what looks like a breach of one rule comes from breaking another."""
        reason = f"It looked broken only while {cause} was, which would explain it."
        self.check.doubt(self.endpoint, rule, reason, cause)

    def met(self, rule: str, peer: "NodeState | None" = None, kind: str = "") -> None:
        """Record that the node met an obligation, of which a lapse could be due to loss."""
        self.check.times_kept[rule, self.endpoint] += 1
        self.did_not_lapse(rule, peer, kind)

    def did_not_lapse(self, rule: str, peer: "NodeState | None", kind: str) -> None:
        """Record a chance for loss to have looked like a lapse, even if that tested nothing."""
        lapses = self.lapses[rule, kind, None]
        lapses.met, lapses.run = lapses.met + 1, 0
        if peer is not None:
            lapses = self.lapses[rule, kind, peer]
            lapses.met, lapses.run = lapses.met + 1, 0

    def lapsed(
        self,
        rule: str,
        evidence: Sequence[Message],
        detail: str,
        excuse: Excuse,
        *,
        since: float,
        until: float = NEVER,
        peer: "NodeState | None" = None,
        kind: str = "",
    ) -> None:
        """Record a breach that loss would also explain, in the traffic between two times.

        It stands as soon as loss cannot explain the lapses of that kind, to one peer or to all.
        """
        check = self.check
        if self.may_have_been_missed(since, until):
            check.doubt(self.endpoint, rule, f"The capture may have a hole just there. {detail}")
            return
        if rule in _CLOSELY_TIMED and since <= check.delayed_at:
            check.doubt(self.endpoint, rule, f"netkit's machine was too busy to time it. {detail}")
            return
        if self._is_symptom(rule):
            return
        together = self.lapses[rule, kind, None]
        if together.is_beyond_doubt:
            self._record(rule, evidence, detail, None, 1)
            return
        sender = peer if peer and excuse.is_from_the_peer else self
        if gaps := sender.numbering.gaps(since, until, sender.loss):
            self._reweigh_if_closed(gaps, rule, kind, peer, detail, excuse)
            excuse = excuse.at_a_gap()
        for whom in (None, peer) if peer else (None,):
            lapses = self.lapses[rule, kind, whom]
            lapses.offer(detail, excuse)
            if peer and peer.loss.runs >= lapses.peer.runs:
                lapses.peer = peer.loss
            lapses.add(*evidence)
            if since - lapses.last_separate_at >= (self.tick or ASSUMED_TICK) / 2:
                lapses.first_at, lapses.last_separate_at = min(lapses.first_at, since), since
                lapses.separate += 1
                lapses.coincidences += excuse.uncaptured
                lapses.run += 1
                lapses.longest_run = max(lapses.longest_run, lapses.run)
            check.unproven[self, rule, kind, whom] = lapses
        self.weigh(rule, kind, None)
        if peer:
            self.weigh(rule, kind, peer)

    def _reweigh_if_closed(
        self,
        gaps: list[set[int]],
        rule: str,
        kind: str,
        peer: "NodeState | None",
        detail: str,
        excuse: Excuse,
    ) -> None:
        """Take back the excuse of a gap in the numbers, if its messages were only overtaken."""

        def reweigh(is_due: bool) -> None:
            for whom in (None, peer):
                if is_due and not any(gaps) and (self, rule, kind, whom) in self.check.unproven:
                    self.lapses[rule, kind, whom].offer(detail, excuse)
                    self.weigh(rule, kind, whom)

        self.check.after((self.tick or ASSUMED_TICK) / 2, reweigh)

    def weigh(self, rule: str, kind: str, peer: "NodeState | None") -> None:
        lapses, together = self.lapses[rule, kind, peer], self.lapses[rule, kind, None]
        if not lapses.is_beyond_doubt and not lapses.is_proven(self.loss):
            if not lapses.is_unexplained(self.loss):
                return
            if 0 < lapses.coincidences < 3:
                # Of a common kind of message, a capture drops one Ack sooner or later.
                is_telling = lapses.separate > 1 or not together.met
                if is_telling and not self.check.is_broken(self.endpoint, rule):
                    detail = f"{lapses.detail} Or else the capture lacks that very packet."
                    self._record(rule, lapses.evidence, detail, "SHOULD", lapses.count)
                return
        # A lapse is in two records, and is counted once.
        if fresh := min(lapses.count - lapses.reported, together.count - together.reported):
            self._record(rule, lapses.evidence, lapses.detail, None, fresh)
        together.reported += fresh
        lapses.reported, lapses.is_beyond_doubt = lapses.count, True
        self.check.unproven.pop((self, rule, kind, peer), None)

    def owes(self, owed: Obligation) -> None:
        check, rule, since = self.check, owed.rule, min(self.check.now, owed.since)

        def judge(is_due: bool) -> None:
            if owed.is_met():
                self.met(rule, owed.peer, owed.kind)
            elif not is_due:
                check.skip(self.endpoint, rule, "The traffic ends before that was overdue.")
            elif owed.is_still_owed():
                self.lapsed(
                    rule,
                    owed.evidence,
                    owed.detail,
                    owed.excuse,
                    since=since,
                    peer=owed.peer,
                    kind=owed.kind,
                )
            else:
                reason = "By the deadline it was no longer owed, or the capture would not show it."
                check.skip(self.endpoint, rule, reason)

        check.after(owed.within, judge)

    def _record(
        self, rule: str, evidence: Iterable[Message], detail: str, level: Level | None, times: int
    ) -> None:
        self.check.record(self.endpoint, rule, evidence, detail, level=level, times=times)
        if level is None:
            self.broken_at[rule] = self.check.now

    def _is_symptom(self, rule: str) -> bool:
        recently = self.check.now - max(1.5 * (self.tick or 0), 1.2 * ANNOUNCEMENT_PERIOD)
        for cause in _CAUSES[rule]:
            if self.broken_at.get(cause, -NEVER) > recently:
                self.explained(rule, cause)
                return True
        return False

    def may_have_been_missed(self, since: float, until: float = NEVER) -> bool:
        """Whether the node may have sent something, between those times, that was not read."""
        return since < self.last_unread_at or self.check.holes.overlap(since, until)

    @property
    def tick(self) -> float | None:
        """The tick of the node's game, if that was announced."""
        host = self if self.is_master or self.master is None else self.master
        return host.own_tick

    def configure(self, config: Any) -> None:
        self.config = config
        self.own_tick = None if config is None else tick_of(config.state_delay_ms)

    def was_misled(self, *rules: str) -> bool:
        """Whether the node took over from a master that had broken one of these rules."""
        return self.predecessor is not None and not self.predecessor.broken_at.keys().isdisjoint(
            rules
        )

    def is_long_gone(self, now: float) -> bool:
        """Whether the node's game is long over, so that the port may now be another program's."""
        absence = now - self.last_seen
        return (
            absence > 3
            and bool(self.last_sent_to)
            and absence > 2 * (self.tick or TICK_LIMITS[1]) + 1
        )

    def heard_by(self, other: "NodeState") -> float:
        return self.last_sent_to.get(other.endpoint, -NEVER)


HasEnded = Callable[[NodeState], bool]


class SnakeCheckState(Scorecard):
    def __init__(self, group: Endpoint) -> None:
        # A cause hides a symptom only as that happens, and never one that was proven before.
        super().__init__([rule._replace(follows=()) for rule in RULES])
        self.group = group
        self.nodes: dict[Endpoint, NodeState] = {}
        self.start: float | None = None
        self.now = 0.0
        self.delayed_at = -NEVER
        """When a message last came while netkit's own machine was busy."""
        self.holes = Holes()
        self.unproven: dict[tuple[NodeState, str, str, NodeState | None], Lapses] = {}
        self._tick = ASSUMED_TICK
        self._later: list[tuple[float, int, Callable[[bool], None]]] = []
        self._order = count()

    def node(self, endpoint: Endpoint) -> NodeState:
        node = self.nodes.get(endpoint)
        if node is None or node.is_long_gone(self.now):
            has_sent = node is not None and node.has_sent
            node = self.nodes[endpoint] = NodeState(self, endpoint, has_sent)
        return node

    def after(self, seconds: float, callback: Callable[[bool], None]) -> None:
        """Call back with True after some seconds of the traffic, or with False if it ends first."""
        if len(self._later) < _MAX_PENDING:
            heappush(self._later, (self.now + seconds, next(self._order), callback))

    def note_packet(self, sender: NodeState, number: int | None) -> None:
        """Look for a hole before this packet, and then judge whatever has fallen due."""
        self._tick = sender.own_tick or self._tick
        self.holes.note_packet(self.now, self._tick, sender, number)
        if number is not None:
            sender.numbering.note(number, self.now, self.holes)
        while self._later and self._later[0][0] <= self.now:
            heappop(self._later)[2](True)

    def weigh_again(self) -> None:
        """Weigh the lapses that are not yet proven, now that more is known of the loss."""
        for node, rule, kind, peer in list(self.unproven):
            node.weigh(rule, kind, peer)

    def finish(self, has_ended: HasEnded) -> None:
        for key in [key for key in self.unproven if has_ended(key[0])]:
            (node, rule, kind, _), lapses = key, self.unproven.pop(key)
            # Loss is the likely cause of a few lapses among many obligations met.
            is_lossy = node.loss.runs + node.loss.uncaptured > lapses.count
            is_few = lapses.separate < lapses.met and node.lapses[rule, kind, None].met >= _MANY
            if lapses.longest_run > 2 or not is_few or not is_lossy:
                reason = f"Lost packets or a stall could explain this: {lapses.detail}"
                self.doubt(node.endpoint, rule, reason)
        for endpoint, node in self.nodes.items():
            if node.last_seen > -NEVER and has_ended(node):
                self.nodes[endpoint] = NodeState(self, endpoint, node.has_sent)
            for rule, kind, peer in [key for key in node.lapses if key[2] and has_ended(key[2])]:
                del node.lapses[rule, kind, peer]
                self.unproven.pop((node, rule, kind, peer), None)

    def start_again(self) -> None:
        """Forget every node, and keep the evidence."""
        for _, _, callback in self._later:
            callback(False)
        self.nodes, self._later, self.start, self.now = {}, [], None, 0.0
        self.holes, self.delayed_at = Holes(), -NEVER


class Streaks(dict[object, int]):
    def extend(self, key: object, holds: bool) -> int:
        """Return how many times in a row a condition has now held."""
        length = self.pop(key, 0) + 1
        if not holds:
            return 0
        self[key] = length
        return length


def is_near(interval: float, period: float) -> bool:
    return abs(interval - period) <= 0.3 * period
