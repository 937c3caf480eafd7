"""What is known of one server's devices and games."""

from dataclasses import dataclass, field
from math import inf
from typing import Any, NamedTuple, Self

from netkit.carriers.checking import DeferredScorecard, http_of
from netkit.carriers.messages import CarrierMessage
from netkit.conformance.forms import TEXT, Form, fits, one_of, quoted
from netkit.core.cache import LruCache
from netkit.games.cinemania.check.rules import SERVER_RULES, STATE_RULES
from netkit.games.cinemania.codec import bare_character, is_missing, read_form
from netkit.games.cinemania.decoder import CinemaniaMessage
from netkit.games.cinemania.model import can_be_edited
from netkit.message import Fields
from netkit.wire.text import json_or_none

MAX_GAMES = 512
_MAX_DEVICES = 4096
_FAILED: Form = {"success": one_of(0, "0"), "error": TEXT}


@dataclass(frozen=True)
class Answer:
    """A server's answer, with what was asked."""

    message: CinemaniaMessage
    request: CarrierMessage
    form: dict[str, str]
    upload: Any
    bare: str | None
    """What form decoding would change in the upload."""
    error: str | None

    @classmethod
    def of(cls, message: CinemaniaMessage) -> Self:
        request, reply = http_of(message).request, message.content
        body = request.text if request else ""
        form = read_form(body)
        error = (reply["error"] or "no reason") if fits(reply, _FAILED) else None
        upload = json_or_none(form.get("data"))
        return cls(message, request or message, form, upload, bare_character(body), error)

    @property
    def action(self) -> str:
        return self.message.type

    @property
    def reply(self) -> Fields:
        return self.message.content

    @property
    def game_id(self) -> str:
        return str((self.reply if self.action == "new" else self.form).get("game"))

    @property
    def is_unsafe(self) -> bool:
        """Whether there is an upload, and it is no state or one that decoding would change."""
        is_sound = can_be_edited(self.upload) and not self.bare
        return not (is_sound or is_missing(self.form.get("data")))

    @property
    def evidence(self) -> list[CarrierMessage]:
        return [self.request, self.message]

    @property
    def outcome(self) -> str:
        ending = f"refused with {quoted(self.error)}" if self.error else "accepted"
        return f"'{self.action}' {ending}"


class SeatClaim(NamedTuple):
    """An answer that is right only if players outside the capture have taken some seats."""

    answer: Answer
    seats: set[int]
    seen: str


@dataclass
class SeenGame:
    """A game that was seen from its start. Players who are not in the capture may join and move."""

    stored: Answer | None
    """The answer to the latest upload, unless someone unseen has moved since."""
    members: dict[int, str] = field(default_factory=dict)
    unplaced: set[str] = field(default_factory=set)
    """Those who may have joined, in an unknown seat."""
    departed: set[str] = field(default_factory=set)
    mover: str | None = None
    movers_departure: Answer | None = None
    turn: int = 1
    has_moved: bool = False
    is_spoiled: bool = False
    """Whether the latest upload was one that the server may have stored in any shape."""
    changed_at: float = -inf
    claims: dict[str, SeatClaim] = field(default_factory=dict)
    """By the rule that each would break."""

    def seat_of(self, device: str) -> int | None:
        return next((seat for seat, member in self.members.items() if member == device), None)


class CinemaniaCheckState(DeferredScorecard):
    def __init__(self) -> None:
        super().__init__((*STATE_RULES, *SERVER_RULES))
        self.reset()

    def reset(self) -> None:
        self.is_registered: LruCache[str, bool] = LruCache(_MAX_DEVICES)
        self.games: LruCache[str, SeenGame] = LruCache(MAX_GAMES)
        self.forget_requests()


@dataclass
class AnswerRules:
    """Rules that judge one answer."""

    check: CinemaniaCheckState
    answer: Answer

    def require(self, rule: str, holds: object, expected: str, seen: str) -> bool:
        return self.check.require(rule, holds, self.answer.evidence, expected, seen)

    def broken(self, rule: str, expected: str, seen: str, cause: Answer | None = None) -> None:
        earlier = cause.evidence if cause else []
        self.check.broken(rule, [*earlier, *self.answer.evidence], expected, seen)
