"""One node's messages to another, and the ACK and PING rules that their counts decide."""

from collections import OrderedDict, deque
from dataclasses import dataclass

from netkit.conformance.scorecard import Occurrences, chance_of_at_least
from netkit.core.node import NEVER
from netkit.games.snake.check.state import AckCounts, NodeState
from netkit.games.snake.decoder import SnakeMessage
from netkit.message import Message

DUPLICATE = "duplicate"
"""The kind of exchange in which a message that has had its Ack comes again."""
_ENOUGH = 10


@dataclass(slots=True)
class SentMessage:
    """A message that is owed an Ack."""

    message: SnakeMessage
    first_at: float
    last_at: float
    is_in_game: bool
    unanswered: int = 1
    acked_at: float | None = None
    resends_after_ack: int = 0
    superseded_at: float = NEVER


@dataclass
class Suspicion(Occurrences):
    """How often a rule looked broken, and how often it was kept."""

    kept: int = 0


class SnakeFlow:
    """One node's messages to one other."""

    def __init__(self, src: NodeState, dst: NodeState) -> None:
        self.src, self.dst = src, dst
        self.sent: OrderedDict[int, SentMessage] = OrderedDict()
        self.unsettled: deque[SentMessage] = deque()
        self.latest: dict[str, SentMessage] = {}
        self.highest: deque[tuple[float, int, Message]] = deque()
        self.needing_no_ack: deque[SnakeMessage] = deque(maxlen=8)
        self.ack_counts: dict[str, AckCounts] = {}
        self.last_ack_at = -NEVER
        """When `dst` last acknowledged anything, which proves that it can hear `src`."""
        self.longest_ack_gap = (0.0, -NEVER)
        """The length and the end of the last gap between Acks that was over half a tick."""
        self.last_ack: SnakeMessage | None = None
        self.unmatched = Suspicion()
        """Acks for messages that were not seen."""
        self.acks_of_acks = Suspicion()
        self.unresent, self.overresent, self.idle = Suspicion(), Suspicion(), Suspicion()
        self.early_acks: deque[tuple[int, float]] = deque(maxlen=4)
        self.sent_once = self.echoes = self.overtaken = 0
        self.time_in_game = self.time_idle = 0.0

    def counts(self, kind: str) -> AckCounts:
        if kind not in self.ack_counts:
            self.ack_counts[kind] = counts = AckCounts()
            self.src.ack_counts.append(counts)
            self.dst.ack_counts.append(counts)
        return self.ack_counts[kind]


def judge_flow(flow: SnakeFlow, reverse: SnakeFlow) -> None:
    _judge_ack_numbers(flow, reverse)
    _judge_missing_acks(flow, reverse)
    _judge_missing_resends(flow)
    _judge_needless_resends(flow)
    _judge_silences(flow)


def _judge_ack_numbers(flow: SnakeFlow, reverse: SnakeFlow) -> None:
    acker, unmatched, needless = flow.dst, flow.unmatched, flow.acks_of_acks
    if unmatched.count >= max(_ENOUGH, 9 * unmatched.kept) and len(flow.sent) >= _ENOUGH:
        expected = "the number of the message confirmed"
        seen = "numbers that the other end never used"
        acker.broken("ACK-2", unmatched.evidence, expected, seen, times=unmatched.count)
    elif unmatched.kept:
        acker.kept("ACK-2")
    # Two nodes' numbers may coincide now and then, but not nearly always.
    if (
        min(unmatched.kept, reverse.unmatched.kept) >= _ENOUGH
        and needless.count >= 0.9 * reverse.unmatched.kept
    ):
        acker.broken("ACK-3", needless.evidence, "no Ack for an Ack", "one", times=needless.count)


def _judge_missing_acks(flow: SnakeFlow, reverse: SnakeFlow) -> None:
    acker, both_ways = flow.dst, [*flow.ack_counts.values(), *reverse.ack_counts.values()]
    for kind, counts in flow.ack_counts.items():
        rule = "ACK-6" if kind == DUPLICATE else "ACK-1"
        # A network's loss would show in the other kinds of exchange as well.
        others = (each for each in both_ways if each is not counts and each.total >= _ENOUGH)
        loss = max(min([*(1.5 * (e.missed + 1) / (e.total + 2) for e in others), 0.7]), 0.1)
        if counts.missed >= 9 * counts.answered and loss**counts.missed < 1e-5 and kind != "join":
            is_echoed = kind == "ping" and flow.echoes > 2
            seen = "none, but a Ping with the same number" if is_echoed else "none"
            expected = f"an Ack for each {kind}"
            acker.broken(rule, counts.examples, expected, seen, times=counts.missed)
        elif counts.answered:
            acker.kept(rule)


def _judge_missing_resends(flow: SnakeFlow) -> None:
    sender, unresent = flow.src, flow.unresent
    chance = chance_of_at_least(unresent.count, flow.sent_once, sender.capture_loss)
    others = (each for each in sender.ack_counts if each not in flow.ack_counts.values())
    is_flawless = (
        sender.acks_seen >= 100
        and sender.is_wholly_captured
        and not any(each.missed for each in others if each.answered)
    )
    if unresent.count > 4 * unresent.kept and (is_flawless or chance < 1e-4):
        is_certain = chance < 1e-4 or unresent.count >= 3
        sender.broken(
            "ACK-4",
            unresent.evidence,
            f"a resend after {(sender.tick or 0) * 100:g} ms with no Ack",
            "none" if is_certain else "none, unless the capture dropped that very Ack",
            level="MUST" if is_certain else "SHOULD",
            times=unresent.count,
        )
    elif unresent.kept:
        sender.kept("ACK-4")


def _judge_needless_resends(flow: SnakeFlow) -> None:
    sender, resent = flow.src, flow.overresent
    if chance_of_at_least(resent.count, resent.count + resent.kept, 0.15) < 1e-4:
        expected, seen = "resending to stop", "it go on after three Acks"
        sender.broken("ACK-5", resent.evidence, expected, seen, times=resent.count)
    elif resent.kept:
        sender.kept("ACK-5")


def _judge_silences(flow: SnakeFlow) -> None:
    sender, idle = flow.src, flow.idle
    if idle.count >= 6 and flow.time_idle > 0.6 * flow.time_in_game:
        expected = f"something every {(sender.tick or flow.dst.tick or 0) * 100:g} ms"
        seen = f"silences of {1000 * flow.time_idle / idle.count:.0f} ms"
        sender.broken("PING-1", idle.evidence, expected, seen, times=idle.count)
    elif (
        flow.time_in_game > 2 * (sender.tick or NEVER) and flow.time_idle < 0.3 * flow.time_in_game
    ):
        sender.kept("PING-1")
