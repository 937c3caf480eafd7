"""How much the network and the capture lose, and whether that can explain a node's lapses."""

from collections import deque
from dataclasses import dataclass, field
from math import sqrt
from typing import NamedTuple

from netkit.conformance.scorecard import Occurrences, chance_of_at_least
from netkit.core.node import NEVER

_BEYOND_DOUBT = 1e-4
_UNLIKELY = 0.02
"""The chance that is accepted of a kind of loss which has never once been seen."""
_ENOUGH_EXCHANGES = 30
_WORST_LOSS = 0.75
_SHORTEST_LULL = 0.025
_WIDEST_GAP = 64
"""More numbers than this cannot go missing without a lull."""
_BURST = 0.02
"""The chance that a skipped number was that of the very message that is missing."""


class Excuse(NamedTuple):
    """What would have to go wrong for a correct node to seem to lapse."""

    lost: int
    """This many packets are lost, by the network or the capture."""
    uncaptured: int = 0
    """Or, if not 0, the capture alone lacks a packet, and that takes this many coincidences."""
    mishap: float = 0.0
    """The chance of what leaves no trace, such as a stall, or a burst of loss on one link."""
    outage: float = 0.0
    """For how many seconds a link that is down would explain every lapse."""
    is_from_the_peer: bool = False
    """Whether the message that went unseen would be the peer's, and not the node's own."""

    def at_a_gap(self) -> "Excuse":
        """The excuse, if a sender's numbers show that a message went unseen just then."""
        is_one_exchange = self.lost <= 2
        return self._replace(mishap=max(self.mishap, _BURST)) if is_one_exchange else self

    def is_weaker_than(self, other: "Excuse") -> bool:
        return (self.mishap, self.outage) < (other.mishap, other.outage)


_ANY_LOSS = Excuse(lost=1)


@dataclass(slots=True)
class LossCounts:
    """How one node's exchanges fared, in both directions and with all its peers."""

    answered: int = 0
    runs: int = 0
    """Runs of unanswered messages that ended. A bug makes long runs, and loss makes many."""
    lone_misses: int = 0
    uncaptured: int = 0
    """Messages that the capture is known to lack."""

    def bound(self, events: int, prior: int) -> float:
        """A generous estimate of how often something happens that has happened so many times."""
        share = (events + 2 * sqrt(events) + prior) / (self.answered + events + 1)
        return min(1.2 * share, _WORST_LOSS)


@dataclass(slots=True)
class Lapses(Occurrences):
    """How often a node met one obligation, and how often it seemed not to."""

    met: int = 0
    detail: str = ""
    excuse: Excuse = _ANY_LOSS
    peer: LossCounts = field(default_factory=LossCounts)
    separate: int = 0
    """How many lapses were so far apart that one burst of loss cannot have caused two."""
    coincidences: int = 0
    """How many it would take for the capture alone to have caused those."""
    first_at: float = NEVER
    last_separate_at: float = -NEVER
    run: int = 0
    longest_run: int = 0
    reported: int = 0
    is_beyond_doubt: bool = False

    def offer(self, detail: str, excuse: Excuse) -> None:
        """Keep the words and the excuse of the lapse that is hardest to excuse."""
        if not self.count or excuse.is_weaker_than(self.excuse):
            self.detail, self.excuse = detail, excuse

    def is_proven(self, own: LossCounts) -> bool:
        """Whether loss would hardly ever give so long a run of lapses, or so many."""
        if self.last_separate_at - self.first_at < self.excuse.outage:
            return False
        chance = min(sum(self._chances(own)) + self.excuse.mishap, 1.0)
        if chance**self.longest_run * (self.met + 1) < _BEYOND_DOUBT:
            return True
        chance = max(chance, 5 * self.excuse.mishap)  # mishaps come in spells
        trials = self.separate + self.met
        return chance_of_at_least(self.separate, trials, chance) * trials < _BEYOND_DOUBT

    def is_unexplained(self, own: LossCounts) -> bool:
        """Whether even one lapse is too much, for traffic that shows little or no loss."""
        if self.excuse.mishap or own.answered < _ENOUGH_EXCHANGES:
            return False
        by_network, by_capture = self._chances(own)
        is_wholly_captured = not (own.uncaptured or self.peer.uncaptured)
        if by_capture:
            by_capture = chance_of_at_least(self.separate, self.separate + self.met, by_capture)
            if not is_wholly_captured or by_capture > _UNLIKELY:
                return False
        if is_wholly_captured and not (own.lone_misses or self.peer.lone_misses):
            return by_network < _UNLIKELY
        return by_network * (self.met + 1) < _UNLIKELY / 10

    def _chances(self, own: LossCounts) -> tuple[float, float]:
        # One peer may have a worse link than the rest. A new one is not presumed to.
        ends = (own, 1), (self.peer, 0)
        loss = max(each.bound(each.runs + each.uncaptured, prior) for each, prior in ends)
        if not self.excuse.uncaptured:
            return loss**self.excuse.lost, 0.0
        capture_loss = max(each.bound(each.uncaptured, prior) for each, prior in ends)
        return loss**self.excuse.lost, capture_loss


@dataclass(slots=True)
class AnswerTimes:
    """When a node last acknowledged anything, and its last pause of over half a tick."""

    last: float = -NEVER
    gap_start: float = -NEVER
    gap_end: float = -NEVER

    def note(self, now: float, tick: float) -> None:
        if now - self.last > tick / 2:
            self.gap_start, self.gap_end = self.last, now
        self.last = now

    def had_stopped_at(self, time: float, tick: float) -> bool:
        """Whether the node had been answering, and at about that time answered nothing."""
        stopped_at = self.gap_start if time < self.gap_end else self.last
        return -NEVER < stopped_at <= time + tick / 5


class Numbering:
    """Follows one node's numbers. A capture that drops a message and its Ack leaves only a gap."""

    def __init__(self) -> None:
        self._last, self._last_at = 0, -NEVER
        self._steady_steps = self._gap_count = self._unnumbered = 0
        self._gaps: deque[tuple[set[int], float, float]] = deque(maxlen=16)

    def note_unnumbered(self) -> None:
        """Note a message that lacks its number, and so accounts for one that is skipped."""
        self._unnumbered += 1

    def note(self, number: int, now: float, holes: "Holes") -> None:
        step = number - self._last
        if step <= 0:
            for unseen, _, _ in self._gaps:
                self._gap_count -= unseen == {number}
                unseen.discard(number)
            return
        if step > 1 + self._unnumbered and self._last_at > -NEVER:
            self._gap_count += 1
            if step <= _WIDEST_GAP:
                self._gaps.append((set(range(self._last + 1, number)), self._last_at, now))
        if step > 2 and self._steady_steps >= 10:
            holes.note_leap(self._last_at)
        self._steady_steps = self._steady_steps + 1 if step <= 2 else 0
        self._last, self._last_at, self._unnumbered = number, now, 0

    def gaps(self, since: float, until: float, loss: LossCounts) -> list[set[int]]:
        """The numbers that went unseen between two times, unless that is just this node's habit.

        A number that turns up later is taken out of its set.
        """
        if self._gap_count > 3 + 3 * loss.uncaptured + loss.answered / 1000:
            return []
        return [
            unseen for unseen, start, end in self._gaps if unseen and start < until and since < end
        ]


class Holes:
    """Finds the stretches in which the capture may have missed everything.

    Such a hole takes a message and its Ack together, so only the lull shows it. A lull is no hole
    if lulls are the habit of these programs, or if the last to speak numbers on across it.
    """

    def __init__(self) -> None:
        self._holes: deque[tuple[float, float]] = deque(maxlen=16)
        self._lull = -NEVER, -NEVER
        self._last_at = -NEVER
        self._last_words: tuple[object, int | None] = None, None
        self._words_before_hole: tuple[object, int | None] = None, None

    def overlap(self, since: float, until: float) -> bool:
        if not self._holes or self._holes[-1][1] <= since:
            return False
        return any(start < until and since < end for start, end in self._holes)

    def note_packet(self, now: float, tick: float, sender: object, number: int | None) -> None:
        if now - self._last_at > max(tick / 4, _SHORTEST_LULL):
            is_habit = max(self._last_at - self._lull[1], now - self._last_at) < 1.2 * tick
            self._lull = self._last_at, now
            if not is_habit:
                self._holes.append(self._lull)
                self._words_before_hole = self._last_words
        if number is not None and self._words_before_hole == (sender, number - 1):
            self._holes.pop()
            self._words_before_hole = None, None
        self._last_at, self._last_words = now, (sender, number)

    def note_leap(self, since: float) -> None:
        """Note that a node's numbers, which were steady until `since`, have leapt."""
        if since <= self._lull[0]:
            self._holes.append(self._lull)
            self._words_before_hole = None, None
