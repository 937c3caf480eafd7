"""What is known of one server: its rooms, and what each seen player has been told."""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import inf

from netkit.carriers.checking import DeferredScorecard
from netkit.carriers.messages import CarrierMessage, EngineIoSession
from netkit.conformance.judge import CheckOptions
from netkit.core.cache import LruCache
from netkit.games.duxit import model
from netkit.games.duxit.check.expectations import Ledger
from netkit.games.duxit.check.rules import RULES
from netkit.games.duxit.model import Phase

JOINABLE = 0
SLACK = 1.0
"""How long a message may have been held up."""

_MAX_SEATS = 4096
_MAX_HISTORY = 32


@dataclass(eq=False)
class Round:
    """What the players did in it, as far as they are seen."""

    seats: set["Seat"] = field(default_factory=set)
    hint: CarrierMessage | None = None
    false_hint: tuple[str, CarrierMessage] | None = None
    """The latest decision that must not count, with the rule that says so."""
    is_irregular: bool = False
    """An illegal move was accepted, so what follows from it is not judged again."""


@dataclass(eq=False)
class Table:
    seats: list["Seat"] = field(default_factory=list)
    round: Round = field(default_factory=Round)
    dealt: set[int] = field(default_factory=set)
    history: list[tuple[float, int | None]] = field(default_factory=list)
    """From when GET /rooms should give each code. None is for not known."""
    last_heard: float = -inf
    last_join: float = -inf
    accusation: Callable[[], None] | None = None
    """One that waits for a sign that a seen player is still in the room."""

    def hear_from_player(self, now: float) -> None:
        accusation, self.accusation, self.last_heard = self.accusation, None, now
        if accusation is not None:
            accusation()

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
    skip: CarrierMessage | None = None
    votes: list[CarrierMessage] = field(default_factory=list)
    early_votes: list[CarrierMessage] = field(default_factory=list)


@dataclass(eq=False)
class Seat:
    session: EngineIoSession
    ledger: Ledger
    table: Table | None = None
    is_whole: bool = False
    """Whether all that it has said and been told since it joined is in the capture."""
    phase: Phase | None = None
    phase_start: CarrierMessage | None = None
    ready: dict[str, bool] = field(default_factory=dict)
    """By id, in joining order."""
    own_ready_time: float = -inf
    hand: list[int] = field(default_factory=list)
    turn: Turn = field(default_factory=Turn)
    tellers: list[str] = field(default_factory=list)
    totals: dict[str, int] = field(default_factory=dict)
    games: int = 0
    last_round_number: int | None = None
    last_skip: CarrierMessage | None = None
    strays: dict[str, CarrierMessage] = field(default_factory=dict)
    """The latest move of each type that it made outside that move's phase."""

    def may_have_landed(self, event: str) -> bool:
        """Whether such a move was on its way as the phase began, and so may have counted."""
        stray, start = self.strays.get(event), self.phase_start
        return stray is not None and (start is None or start.time - stray.time < SLACK)

    @property
    def id(self) -> str | None:
        return self.session.socket_ids.get("/")

    @property
    def is_teller(self) -> bool:
        return self.id is not None and self.turn.teller == self.id

    @property
    def others(self) -> list["Seat"]:
        return [seat for seat in (self.table.seats if self.table else ()) if seat is not self]

    @property
    def room_code(self) -> int:
        if len(self.ready) >= model.MAX_PLAYERS:
            return model.FULL_ROOM
        return JOINABLE if self.phase == Phase.WAITING else model.STARTED_ROOM


class Case:
    def __init__(self, standard: CheckOptions) -> None:
        self.card = DeferredScorecard(RULES)
        self.is_as_documented = standard.as_documented
        self.time_scale = standard.time_scale
        self.is_duxit = False
        self.tables: LruCache[str, Table] = LruCache(_MAX_SEATS, inf)
        self.seats: LruCache[EngineIoSession, Seat] = LruCache(_MAX_SEATS, inf)

    def seat_of(self, session: EngineIoSession) -> Seat:
        seat = self.seats.get(session, 0) or Seat(session, Ledger(self.card))
        self.seats.put(session, seat, 0)
        return seat

    def table(self, code: str) -> Table:
        table = self.tables.get(code, 0) or Table()
        self.tables.put(code, table, 0)
        return table

    def scaled(self, seconds: float) -> float:
        return seconds * (self.time_scale or 1.0)
