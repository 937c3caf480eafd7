"""What is remembered of one node's messages to another."""

from collections import OrderedDict, deque
from dataclasses import dataclass, field

from netkit.core.node import NEVER
from netkit.games.snake.check.state import Exchanges, Party
from netkit.games.snake.decoder import SnakeMessage
from netkit.message import Message

DUPLICATE = "duplicate"
"""The kind of exchange in which a message that has had its Ack comes again."""


@dataclass(slots=True)
class Sent:
    """A message that is owed an Ack."""

    message: SnakeMessage
    first_at: float
    last_at: float
    is_in_game: bool
    sends: int = 1
    unanswered: int = 1
    acked_at: float | None = None
    resends_after_ack: int = 0
    superseded_at: float = NEVER


@dataclass
class Suspicion:
    """How often a rule was kept, and how often it looked broken."""

    kept: int = 0
    examples: list[Message] = field(default_factory=list)
    suspect: int = 0

    def add(self, message: Message) -> None:
        self.suspect += 1
        if self.suspect <= 3:
            self.examples.append(message)


class Flow:
    """One node's messages to one other."""

    def __init__(self, src: Party, dst: Party) -> None:
        self.src, self.dst = src, dst
        self.sent: OrderedDict[int, Sent] = OrderedDict()
        self.unsettled: deque[Sent] = deque()
        self.latest: dict[str, Sent] = {}
        self.highest: deque[tuple[float, int, Message]] = deque()
        self.needing_no_ack: deque[SnakeMessage] = deque(maxlen=8)
        self.exchanges: dict[str, Exchanges] = {}
        self.last_ack_at = -NEVER
        """When `dst` last acknowledged anything, which proves that it can hear `src`."""
        self.longest_ack_gap = (0.0, -NEVER)
        """The last gap between those that was over half a tick: its length and its end."""
        self.last_ack: SnakeMessage | None = None
        self.strays = Suspicion()
        """Acks for messages that were not seen."""
        self.acks_of_acks = Suspicion()
        self.unresent, self.overresent, self.idle = Suspicion(), Suspicion(), Suspicion()
        self.early_acks: deque[tuple[int, float]] = deque(maxlen=4)
        self.sent_once = self.echoes = self.overtaken = 0
        self.time_in_game = self.time_idle = 0.0

    def bucket(self, kind: str) -> Exchanges:
        if kind not in self.exchanges:
            self.exchanges[kind] = bucket = Exchanges()
            self.src.exchanges.append(bucket)
            self.dst.exchanges.append(bucket)
        return self.exchanges[kind]
