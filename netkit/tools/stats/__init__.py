"""A capture's figures, gathered in one pass."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import TYPE_CHECKING, NamedTuple

from netkit import registry
from netkit.capture.source import CaptureSource
from netkit.core.facts import Buttons, Fact, GameEvent, Identity, Reply, Request, RoomStatus, Tick
from netkit.engine.analysis.inputs import Inputs, Press
from netkit.engine.analysis.observing import Observers
from netkit.engine.analysis.participants import Participant, Participants
from netkit.engine.analysis.round_trips import RoundTrips
from netkit.engine.analysis.ticks import Ticks, TickTime
from netkit.engine.analysis.volume import Volume
from netkit.engine.decode_setup import DecodeSetup, names_a_protocol
from netkit.engine.decoding import Decoding, require_messages
from netkit.errors import CannotRunError, DamagedCaptureError
from netkit.message import NOWHERE, Endpoint, Message, Span
from netkit.protocol import Protocol
from netkit.tools.stats.bulk import BulkTraffic

if TYPE_CHECKING:
    from netkit.engine.sources import FrameSource

MAX_CONVERSATIONS = 2000
MAX_TIMELINE = 2000

_REPLY_TIMEOUT = 10.0
_MAX_PROBLEM_SENDERS = 100
_UNSETTLED = 1.0
"""Frames out of order around a step may part a reply from its request for this long."""


@dataclass
class Conversation:
    """The traffic one way between two endpoints. All past the limit share one, with no ends."""

    src: Endpoint
    dst: Endpoint
    transport: str
    protocols: dict[str, None] = field(default_factory=dict)
    total: Volume = field(default_factory=Volume)
    by_type: defaultdict[str, Volume] = field(default_factory=lambda: defaultdict(Volume))
    round_trips: RoundTrips | None = None
    inputs: Inputs | None = None
    ticks: Ticks | None = None
    membership_changes: int = 0
    """How many joins and departures its two ends had made by its last tick or input."""
    chosen: set[type] = field(default_factory=set)
    """The kinds of fact in those of its messages that are to be reported."""
    cut_short: int = 0
    is_one_way: bool = False
    """Whether the capture has nothing from its receiver to its sender."""
    is_stream: bool = False
    """Whether a message need not fit in one packet, as on TCP, KCP and ENet."""

    def end_runs(self) -> None:
        for series in (self.inputs, self.ticks):
            if series is not None:
                series.end_run()

    def keep_chosen(self) -> None:
        self.round_trips = self.round_trips if Request in self.chosen else None
        self.ticks = self.ticks if Tick in self.chosen else None
        self.inputs = self.inputs if Buttons in self.chosen else None


class TimelineEntry(NamedTuple):
    time: float
    frame: int | None
    kind: str
    who: Endpoint
    text: str


class Stats:
    def __init__(
        self, protocols: Sequence[Protocol], where: Callable[[Message], bool] | None = None
    ) -> None:
        """Everything is measured. With `where`, only what its messages bear on is reported."""
        self._where = where
        self._span = Span()
        self._settles_at: float | None = None
        self._observers = Observers(protocols)
        self._carriers = {
            each.name: [c.name for c in registry.carriers_of(each)] for each in protocols
        }
        self._conversations: dict[tuple[Endpoint, Endpoint, str], Conversation] = {}
        self._pauses = 0
        self.participants = Participants()
        self.bulk = BulkTraffic()
        self.timeline: list[TimelineEntry] = []
        self.rooms: dict[str, RoomStatus] = {}
        """Each room, as it was last seen."""
        self.message_count = self.entries_left_out = 0
        self.duration = 0.0
        self.listened: float | None = None
        """For how long a live source was read, its silences at either end included."""
        self.problems: Counter[Endpoint] = Counter()
        self.first_problems: dict[Endpoint, Message] = {}

    @property
    def conversations(self) -> list[Conversation]:
        reported = (each for each in self._conversations.values() if each.total.count)
        return sorted(reported, key=lambda each: -each.total.bytes)

    def add(self, message: Message, origin: float | None) -> None:
        self.message_count += not message.is_upkeep
        packet = message.packet
        time = None if packet.time is None else packet.time - (origin or 0)
        now = self.duration if time is None else time
        if message.span > self._span:
            self._span, self._settles_at = message.span, now + _UNSETTLED
            self._interrupt(now)
        elif self._settles_at is not None and now > self._settles_at:
            self._settles_at = None
            self._interrupt_round_trips()
        self.duration = max(self.duration, now)
        conversation = self._conversation(message.sender, message.receiver, packet.transport)
        is_chosen = self._where is None or self._where(message)
        if is_chosen and not message.is_upkeep:
            self._count(message, conversation, time)
        if (sender := self.participants.find(message.sender)) and sender.is_silent(now):
            self._note_silence(sender, f"was silent for {now - (sender.last_heard or 0):.1f} s")
        if message.is_partial and packet.stream is None:
            conversation.cut_short += 1
            conversation.end_runs()
        for fact in self._observers.facts(message):
            self._apply(fact, message, conversation, now)
            if is_chosen:
                self._report(fact, message, conversation, now)
        if time is not None and (sender := self.participants.find(message.sender)):
            sender.last_heard, sender.last_frame = now, packet.frame

    def _count(self, message: Message, conversation: Conversation, time: float | None) -> None:
        packet = message.packet
        conversation.protocols[message.protocol] = None
        conversation.is_stream |= packet.stream is not None
        # A datagram may hold several.
        carrier_size = message.length if packet.stream else len(packet.payload) + packet.missing
        for volume in (conversation.total, conversation.by_type[message.type]):
            volume.add(message.length, time, carrier_size)
        if message.faults and (
            message.sender in self.problems or len(self.problems) < _MAX_PROBLEM_SENDERS
        ):
            self.problems[message.sender] += 1
            self.first_problems.setdefault(message.sender, message)

    def _interrupt(self, now: float) -> None:
        """Nothing is timed, or missed, across a step of the capture's clock."""
        for conversation in self._conversations.values():
            conversation.end_runs()
        self._interrupt_round_trips()
        for participant in self.participants:
            if participant.last_heard is not None and not participant.is_silent(self.duration):
                participant.last_heard = now

    def _interrupt_round_trips(self) -> None:
        for conversation in self._conversations.values():
            if conversation.round_trips is not None:
                conversation.round_trips.interrupt(_UNSETTLED)

    def finish(self) -> None:
        if self._settles_at is not None:
            self._interrupt_round_trips()
        for conversation in self._conversations.values():
            conversation.end_runs()
            below = {c for name in conversation.protocols for c in self._carriers.get(name, ())}
            conversation.protocols = {n: None for n in conversation.protocols if n not in below}
            if conversation.round_trips is not None:
                peer = self.participants.find(conversation.dst)
                is_gone = peer is not None and peer.may_have_gone(self.duration)
                conversation.round_trips.finish(self.duration, peer_is_gone=is_gone)
                ends = conversation.dst, conversation.src, conversation.transport
                if reverse := self._conversations.get(ends):
                    conversation.round_trips.allow_for_truncated(reverse.cut_short)
                conversation.is_one_way = reverse is None
            conversation.keep_chosen()
        for participant in self.participants:
            if participant.is_silent(self.duration):
                self._note_silence(participant, "fell silent, and was not heard again")
        if self._where is not None:
            senders = {each.src for each in self.conversations}
            self.timeline = [e for e in self.timeline if e.kind != "silence" or e.who in senders]
        self.timeline.sort(key=lambda entry: entry.time)

    def _apply(self, fact: Fact, message: Message, conversation: Conversation, now: float) -> None:
        packet = message.packet
        is_timed = packet.time is not None and conversation.src
        reverse = self._conversations.get((message.receiver, message.sender, packet.transport))
        match fact:
            case Request() if is_timed:
                conversation.round_trips = conversation.round_trips or RoundTrips(_REPLY_TIMEOUT)
                conversation.round_trips.request(fact, message, now)
            case Reply(key, is_implied=True) if reverse and reverse.round_trips:
                reverse.round_trips.note_arrival(key)
            case Reply(key) if reverse and reverse.round_trips:
                reverse.round_trips.reply(key, now)
            case Tick(number, period) if is_timed:
                self._note_membership(conversation)
                ticks = conversation.ticks = conversation.ticks or Ticks()
                ticks.meant_ms = period * 1000 if period else ticks.meant_ms
                ticks.add(number, TickTime(now, self._pauses))
            case Buttons(_, keys, int(frame)) if conversation.src:
                self._note_membership(conversation)
                conversation.inputs = conversation.inputs or Inputs()
                if reverse is not None:
                    self._note_membership(reverse)
                receivers_frame = reverse.inputs.latest if reverse and reverse.inputs else None
                conversation.inputs.add(frame, Press(keys, receivers_frame))
            case Identity():
                self.participants.identify(fact, message.protocol)
            case GameEvent(kind, who):
                self._pauses += kind in ("pause", "resume")
                if kind in ("join", "leave"):
                    self.participants.get_or_add(who, message.protocol).membership_changes += 1

    def _report(self, fact: Fact, message: Message, conversation: Conversation, now: float) -> None:
        conversation.chosen.add(type(fact))
        match fact:
            case RoomStatus(name) if name in self.rooms or len(self.rooms) < MAX_CONVERSATIONS:
                self.rooms[name] = (
                    fact if fact.phase else self.rooms.get(name, fact)._replace(phase=None)
                )
            case GameEvent(kind, who, text):
                self._note(TimelineEntry(now, message.packet.frame, kind, who, text))

    def _note_membership(self, conversation: Conversation) -> None:
        """Frames are counted afresh once either end has left or joined."""
        ends = map(self.participants.find, (conversation.src, conversation.dst))
        membership_changes = sum(end.membership_changes for end in ends if end is not None)
        if membership_changes != conversation.membership_changes:
            conversation.membership_changes = membership_changes
            conversation.end_runs()

    def _conversation(self, src: Endpoint, dst: Endpoint, transport: str) -> Conversation:
        key = src, dst, transport
        if key not in self._conversations and len(self._conversations) >= MAX_CONVERSATIONS:
            key = NOWHERE, NOWHERE, transport
        if key not in self._conversations:
            self._conversations[key] = Conversation(*key)
        return self._conversations[key]

    def _note_silence(self, who: Participant, text: str) -> None:
        self._note(
            TimelineEntry(who.last_heard or 0, who.last_frame, "silence", who.endpoint, text)
        )

    def _note(self, entry: TimelineEntry) -> None:
        if len(self.timeline) < MAX_TIMELINE:
            self.timeline.append(entry)
        else:
            self.entries_left_out += 1


class StatsResult(NamedTuple):
    stats: Stats
    remarks: list[str]
    ending: BaseException | None
    """What cut the reading short. The figures are for what came before it."""

    def require_complete(self) -> None:
        if self.ending is not None:
            raise self.ending
        require_messages(self.stats.message_count, len(self.stats.conversations))


def measure_capture(
    source: "FrameSource",
    setup: DecodeSetup,
    hint: Callable[[str], None],
    update: Callable[[str, float | None], None],
) -> StatsResult:
    setup, ending = replace(setup, rest_as_raw=not names_a_protocol(setup.requests)), None
    started_at = perf_counter()
    batches = setup.settle(source.batches(), hint)
    decoding = Decoding(replace(setup.choice, shows_upkeep=True), source.keys)
    stats = Stats(setup.choice.protocols, setup.matches)
    try:
        for packets, _ in decoding.packets(batches):
            if setup.where is None:  # which would hide which flows are the game's
                stats.bulk.add(packets, decoding.start_time or 0.0)
            for message in decoding.decode(packets):
                stats.add(message, decoding.start_time)
            update(source.name, source.fraction_done())
    except (DamagedCaptureError, CannotRunError, KeyboardInterrupt) as error:
        ending = error
    stats.finish()
    if not isinstance(source, CaptureSource):
        stats.listened = perf_counter() - started_at
    return StatsResult(stats, [*source.remarks(), *decoding.remarks()], ending)
