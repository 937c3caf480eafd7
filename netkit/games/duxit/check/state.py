"""What is known of one server: its rooms, and what each seen player was sent and is owed."""

from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from math import inf

from netkit.carriers.checking import ECHO_TIME, GRACE, DeferredScorecard, MessageRules
from netkit.carriers.messages import CarrierMessage, EngineIoSession
from netkit.conformance.judge import CheckOptions
from netkit.core.cache import LruCache
from netkit.games.duxit import model
from netkit.games.duxit.check.rules import RULES
from netkit.games.duxit.model import Phase
from netkit.message import Message

_MAX_OPEN = 256
JOINABLE = 0
SLACK = 1.0
"""How long a message may have been held up."""

_MAX_SEATS = 4096
_MAX_HISTORY = 32
_ENDED_BY: dict[Phase | None, str] = {
    Phase.WAITING: "all ready",
    Phase.READY: "get round data",
    Phase.TELLER: "teller decision",
    Phase.DISCUSSION: "end discussion",
    Phase.VOTE: "end vote",
    Phase.RESULT: "end vote result",
    Phase.SCORE: "get round data",
}


@dataclass(eq=False)
class Expectation:
    """A message that must come, or must not."""

    rule: str
    cause: Message
    event: str
    matches: Callable[[CarrierMessage], object]
    voided_by: Collection[str]
    """Events which show that the server had moved on when the cause reached it."""
    wording: str

    @property
    def time(self) -> float:
        return self.cause.packet.time or 0.0

    def covers(self, message: CarrierMessage) -> bool:
        return message.type == self.event and bool(self.matches(message))


class Expectations:
    def __init__(self, check: DeferredScorecard) -> None:
        self._check = check
        self._owed: deque[Expectation] = deque(maxlen=_MAX_OPEN)
        self._forbidden: deque[Expectation] = deque(maxlen=_MAX_OPEN)
        self._unexplained: deque[CarrierMessage] = deque(maxlen=_MAX_OPEN // 8)

    def owe(self, expectation: Expectation, *, may_have_come: bool = False) -> None:
        """Expect an event. It `may_have_come` already if its cause is also from the server."""
        recent = (
            m for m in self._unexplained if may_have_come and m.time > expectation.time - GRACE
        )
        if early := next(filter(expectation.covers, recent), None):
            self._unexplained.remove(early)
            self._check.kept(expectation.rule)
        else:
            self._owed.append(expectation)

    def forbid(self, expectation: Expectation) -> None:
        self._forbidden.append(expectation)

    def receive(self, message: CarrierMessage) -> Expectation | None:
        """Match an event, and return the expectation that forbade it, if any."""
        owed = next((each for each in self._owed if each.covers(message)), None)
        forbidden = None if owed else next((c for c in self._forbidden if c.covers(message)), None)
        if owed:
            self._owed.remove(owed)
            self._check.kept(owed.rule)
        elif forbidden:
            self._forbidden.remove(forbidden)
            seen = f"'{forbidden.event}' sent after {forbidden.wording}"
            self._check.broken(forbidden.rule, [forbidden.cause, message], "silence", seen)
        else:
            self._unexplained.append(message)
        for pending in (self._owed, self._forbidden):
            for expectation in [each for each in pending if message.type in each.voided_by]:
                pending.remove(expectation)
                if pending is self._forbidden:
                    self._check.kept(expectation.rule)
        return forbidden

    def settle(self, now: float) -> None:
        """Close the overdue expectations, now that the client is seen to be still there."""
        while self._owed and now - self._owed[0].time > GRACE:
            owed = self._owed.popleft()
            seen = f"no '{owed.event}' {owed.wording}"
            self._check.broken(owed.rule, [owed.cause], f"it within {GRACE:g} s", seen)
        while self._forbidden and now - self._forbidden[0].time > ECHO_TIME:
            self._check.kept(self._forbidden.popleft().rule)

    def conclude(self) -> None:
        """Doubt what is overdue for a client that was not seen again."""
        for owed in self._owed:
            if self._check.now - owed.time > GRACE:
                reason = f"No '{owed.event}' came {owed.wording}, but that player may have gone."
                self._check.doubt(owed.rule, reason)

    def forget(self) -> None:
        self._owed.clear()
        self._forbidden.clear()


@dataclass(eq=False)
class Round:
    """What the players did in one round, as far as they are seen."""

    seats: set["SeatState"] = field(default_factory=set)
    hint: CarrierMessage | None = None
    false_hint: tuple[str, CarrierMessage] | None = None
    """The latest decision that must not count, with the rule that says so."""
    is_irregular: bool = False
    """An illegal move was accepted, so what follows from it is not judged again."""


@dataclass(eq=False)
class DuxitRoomState:
    seats: list["SeatState"] = field(default_factory=list)
    round: Round = field(default_factory=Round)
    dealt: set[int] = field(default_factory=set)
    is_deck_known: bool = True
    """False once a round of the game was irregular, which may have changed the deck's length."""
    history: list[tuple[float, int | None]] = field(default_factory=list)
    """The times from which GET /rooms should give each code, or None where that is unknown."""
    last_heard: float = -inf
    last_join: float = -inf
    pending_breach: Callable[[], None] | None = None
    """A breach to record at the next sign that a seen player is still in the room."""

    def hear_from_player(self, now: float) -> None:
        pending_breach, self.pending_breach, self.last_heard = self.pending_breach, None, now
        if pending_breach is not None:
            pending_breach()

    def becomes(self, code: int | None, now: float) -> None:
        if not self.history or self.history[-1][1] != code:
            self.history = [*self.history[-_MAX_HISTORY:], (now, code)]


@dataclass(eq=False)
class Turn:
    """One player's part in a round."""

    round: Round = field(default_factory=Round)
    teller: str | None = None
    start: float = -inf
    card: int | None = None
    offers: list[CarrierMessage] = field(default_factory=list)
    handed_in: set[str] = field(default_factory=set)
    shown: CarrierMessage | None = None
    are_cards_overdue: bool = False
    skip: CarrierMessage | None = None
    votes: list[CarrierMessage] = field(default_factory=list)
    early_votes: list[CarrierMessage] = field(default_factory=list)


@dataclass(eq=False)
class SeatState:
    session: EngineIoSession
    expectations: Expectations
    room: DuxitRoomState | None = None
    is_whole: bool = False
    """Whether the capture has all that the player sent and received since joining."""
    phase: Phase | None = None
    phase_start: CarrierMessage | None = None
    ready: dict[str, bool] = field(default_factory=dict)
    """Each player's ready flag by id, in joining order."""
    own_ready_time: float = -inf
    hand: list[int] = field(default_factory=list)
    turn: Turn = field(default_factory=Turn)
    tellers: list[str] = field(default_factory=list)
    totals: dict[str, int] = field(default_factory=dict)
    games: int = 0
    last_round_number: int | None = None
    last_skip: CarrierMessage | None = None
    has_stray_event: bool = False
    """Whether its latest phase event did not belong to the phase, and was passed over."""
    out_of_phase: dict[str, CarrierMessage] = field(default_factory=dict)
    """The player's latest move of each type that was made outside that move's phase."""

    def may_have_counted(self, event: str) -> bool:
        """Whether such a move was on its way as the phase began, and so may have counted."""
        stray, start = self.out_of_phase.get(event), self.phase_start
        return stray is not None and (start is None or start.time - stray.time < SLACK)

    @property
    def id(self) -> str | None:
        return self.session.socket_ids.get("/")

    @property
    def is_teller(self) -> bool:
        return self.id is not None and self.turn.teller == self.id

    @property
    def others(self) -> list["SeatState"]:
        return [seat for seat in (self.room.seats if self.room else ()) if seat is not self]

    @property
    def has_offered_own_card(self) -> bool:
        return any(each.content.get("cardID") in self.hand for each in self.turn.offers)

    @property
    def ending_event(self) -> str | None:
        """The event that should end the phase, or its first part."""
        if self.phase == Phase.TELLER and self.is_teller:
            return "teller select card"
        if self.phase == Phase.DISCUSSION and self.turn.shown is None:
            return "get all decisions"
        return _ENDED_BY.get(self.phase)

    @property
    def countdown_rule(self) -> str:
        return "DX-ST-05" if self.games else "DX-ST-01"

    def lose_track(self) -> None:
        self.is_whole, self.phase, self.phase_start = False, None, None
        self.turn = Turn()
        self.expectations.forget()
        if self.room is not None:
            self.room.history, self.room.pending_breach = [], None
            self.room.round.is_irregular = True

    @property
    def room_code(self) -> int:
        if len(self.ready) >= model.MAX_PLAYERS:
            return model.FULL_ROOM
        return JOINABLE if self.phase == Phase.WAITING else model.STARTED_ROOM


class DuxitCheckState(DeferredScorecard):
    def __init__(self, options: CheckOptions) -> None:
        super().__init__(RULES)
        self.is_as_documented = options.as_documented
        self.time_scale = options.time_scale
        self.is_duxit = False
        self.rooms: LruCache[str, DuxitRoomState] = LruCache(_MAX_SEATS)
        self.seats: LruCache[EngineIoSession, SeatState] = LruCache(_MAX_SEATS)
        self.clock_offset: tuple[float, CarrierMessage] | None = None
        """How far the server's clock is ahead, and the event that showed it."""

    def seat_of(self, session: EngineIoSession) -> SeatState:
        return self.seats.use(session, lambda: SeatState(session, Expectations(self)))

    def room(self, code: str) -> DuxitRoomState:
        return self.rooms.use(code, DuxitRoomState)

    def scaled(self, seconds: float) -> float:
        return seconds * (self.time_scale or 1.0)


@dataclass
class SeatRules(MessageRules):
    """Rules that judge one message to or from one player."""

    check: DuxitCheckState
    seat: SeatState
