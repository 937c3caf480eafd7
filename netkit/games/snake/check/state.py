"""What all the examiners share: who is who, how trustworthy the capture is, and the scorecard."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import count
from typing import Any, Literal

from netkit.conformance.rules import Level
from netkit.conformance.scorecard import Scorecard, chance_of_at_least
from netkit.core.node import NEVER
from netkit.games.snake.check.rules import RULES
from netkit.games.snake.codec.constants import TICK_LIMITS
from netkit.games.snake.decoder import SnakeMessage
from netkit.message import Endpoint, Message

ASSUMED_TICK = 1.0

_ENOUGH_EXCHANGES = 30
_MAX_PENDING = 10_000
_SHORTEST_BURST = 0.025


@dataclass(eq=False)
class Exchanges:
    """Transmissions of one type from one node to another, and how many got an Ack."""

    answered: int = 0
    missed: int = 0
    examples: list[Message] = field(default_factory=list)

    @property
    def total(self) -> int:
        return self.answered + self.missed


@dataclass(eq=False)
class Party:
    """One endpoint."""

    endpoint: Endpoint
    has_spoken: bool = False
    last_heard: float = -NEVER
    last_seen: float = -NEVER
    """At either end of a packet."""
    last_number: int = 0
    numbered_at: float = -NEVER
    steady_steps: int = 0
    """For how many messages running its numbers have not leapt."""
    last_sent_to: dict[Endpoint, float] = field(default_factory=dict)
    ids: set[int] = field(default_factory=set)
    """Every player id that it is known to have held."""
    master: "Party | None" = None
    """Whose game it is in, if not its own."""
    left_at: float | None = None
    deputy_of: set["Party"] = field(default_factory=set)
    # As a master.
    is_master: bool = False
    predecessor: "Party | None" = None
    config: Any = None
    members: dict[int, "Party"] = field(default_factory=dict)
    announced_since_state: deque[SnakeMessage] = field(default_factory=lambda: deque(maxlen=4))
    # How the traffic with its peers fared.
    acks_seen: int = 0
    orphan_acks: int = 0
    """Acks for messages that the capture does not have."""
    has_lost_a_burst: bool = False
    cut_short: int = 0
    """Its datagrams, sent or received, that the capture has only a part of."""
    exchanges: list[Exchanges] = field(default_factory=list)

    @property
    def tick(self) -> float | None:
        """Of the game that it is in, if that was announced."""
        host = self if self.is_master or self.master is None else self.master
        if host.config is None:
            return None
        return min(max(int(host.config.state_delay_ms) / 1000, TICK_LIMITS[0]), TICK_LIMITS[1])

    def has_lapsed(self, now: float) -> bool:
        """Whether its game is long over, so that the port may now be another program's."""
        absence = now - self.last_seen
        return (
            absence > 3
            and bool(self.last_sent_to)
            and absence > 2 * (self.tick or TICK_LIMITS[1]) + 1
        )

    def heard_by(self, other: "Party") -> float:
        return self.last_sent_to.get(other.endpoint, -NEVER)

    @property
    def capture_loss(self) -> float:
        """A generous estimate of the share of its packets that the capture lacks."""
        return min(2 * (self.orphan_acks + self.cut_short + 0.25) / (self.acks_seen + 1), 1.0)

    @property
    def is_wholly_captured(self) -> bool:
        return (
            not (self.orphan_acks or self.cut_short or self.has_lost_a_burst)
            and self.acks_seen >= _ENOUGH_EXCHANGES
        )

    @property
    def is_on_a_clean_network(self) -> bool:
        """A bug loses every exchange of one kind, or a run of them. A network loses some of all."""
        working = [each for each in self.exchanges if each.answered]
        flawless = sum(each.total for each in working if not each.missed)
        return self.is_wholly_captured and flawless >= max(
            _ENOUGH_EXCHANGES, sum(e.total for e in working) / 3
        )


HasEnded = Callable[[Party], bool]


@dataclass
class _Doubt:
    expected: str
    seen: str
    level: Level | None
    is_proof: Callable[[], bool]
    count: int = 0
    evidence: list[Message] = field(default_factory=list)


class Case(Scorecard):
    def __init__(self) -> None:
        super().__init__(RULES)
        self.parties: dict[Endpoint, Party] = {}
        self.start: float | None = None
        self.now = 0.0
        self._lull = -NEVER, -NEVER
        """The last stretch with no packet at all."""
        self._doubts: dict[tuple[str, Party], _Doubt] = {}
        self._later: list[tuple[float, int, Callable[[], None]]] = []
        self._order = count()

    def party(self, endpoint: Endpoint) -> Party:
        party = self.parties.get(endpoint)
        if party is None or party.has_lapsed(self.now):
            has_spoken = party is not None and party.has_spoken
            party = self.parties[endpoint] = Party(endpoint, has_spoken)
        return party

    def start_again(self) -> None:
        """Forget everyone, and keep the evidence."""
        self.parties, self._later, self.start, self.now = {}, [], None, 0.0

    def doubt(
        self,
        party: Party,
        rule: str,
        evidence: Iterable[Message],
        expected: str,
        seen: str,
        *,
        unless: Literal["capture loss", "packet loss"] = "capture loss",
        level: Level | None = None,
    ) -> None:
        """A breach that `capture loss`, or any `packet loss`, would also explain.

        It stands if there was no such loss, or if it happens far too often to be chance.
        """

        def is_proof() -> bool:
            return (
                party.is_wholly_captured
                if unless == "capture loss"
                else party.is_on_a_clean_network
            )

        doubt = self._doubts.setdefault((rule, party), _Doubt(expected, seen, level, is_proof))
        doubt.count += 1
        if doubt.count <= 3:
            doubt.evidence += evidence

    def after(self, seconds: float, check: Callable[[], None]) -> None:
        """Look again later. If the capture ends first, there is nothing to conclude."""
        if len(self._later) < _MAX_PENDING:
            heappush(self._later, (self.now + seconds, next(self._order), check))

    def advance(self, now: float) -> None:
        self.start = now if self.start is None else self.start
        if now - self.now > _SHORTEST_BURST:
            self._lull = self.now, now
        self.now = max(self.now, now)
        while self._later and self._later[0][0] <= now:
            heappop(self._later)[2]()

    def note_number(self, sender: Party, number: int) -> None:
        """Numbers that leap over a lull were used meanwhile, so it was a burst of lost packets.

        Such a burst takes a message and its Ack together, and leaves no other trace.
        """
        (start, end), step = self._lull, number - sender.last_number
        if (
            step > 2
            and sender.steady_steps >= 10
            and sender.numbered_at <= start
            and end - start > 0.25 * (sender.tick or ASSUMED_TICK)
        ):
            for party in self.parties.values():
                party.has_lost_a_burst = True
        if step > 0:
            sender.steady_steps = sender.steady_steps + 1 if step <= 2 else 0
            sender.last_number, sender.numbered_at = number, self.now

    def note_missed(self, src: Endpoint, dst: Endpoint) -> None:
        for party in map(self.party, (src, dst)):
            party.cut_short += 1
            party.last_seen = self.now

    def finish(self, has_ended: HasEnded) -> None:
        self._weigh_doubts(has_ended)
        for endpoint, party in self.parties.items():
            if party.last_seen > -NEVER and has_ended(party):
                self.parties[endpoint] = Party(endpoint, party.has_spoken)

    def _weigh_doubts(self, has_ended: HasEnded) -> None:
        for rule, party in [key for key in self._doubts if has_ended(key[1])]:
            doubt, subject = self._doubts.pop((rule, party)), party.endpoint
            trials = doubt.count + self.times_kept[rule, subject]
            if doubt.is_proof() or chance_of_at_least(doubt.count, trials, 0.5) < 1e-5:
                self.broken(
                    subject,
                    rule,
                    doubt.evidence,
                    doubt.expected,
                    doubt.seen,
                    level=doubt.level,
                    times=doubt.count,
                )
            else:
                self.excuse(subject, rule, f"Lost packets could explain {doubt.seen}.")


class Streaks(Counter[object]):
    def extend(self, key: object, holds: bool) -> int:
        """For how many times running something has now held."""
        if holds:
            self[key] += 1
        else:
            self.pop(key, None)
        return self[key]


def misses_the_beat(intervals: Sequence[float], period: float) -> bool:
    """Lost packets make an interval a multiple of the period, and extra ones split it."""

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
