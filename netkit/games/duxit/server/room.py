"""One room of the reference server. It has one deadline, so no timer can outlive its phase."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from random import Random

from netkit.core.node import NEVER
from netkit.games.duxit import model
from netkit.games.duxit.model import SECONDS, SHUFFLE_TIME, Phase
from netkit.message import Fields

_STOCK_TOPICS = ("Far from home", "A bad idea", "Too quiet", "Almost there", "Once upon a time")


@dataclass
class Seat:
    id: str
    nickname: str
    color: str
    is_ready: bool = False
    score: int = 0
    hand: list[int] = field(default_factory=list)
    card: int | None = None
    vote: int | None = None
    has_skipped: bool = False

    def profile(self) -> Fields:
        return {
            "nickname": self.nickname,
            "color": self.color,
            "score": self.score,
            "bReady": self.is_ready,
        }


class Room:
    def __init__(
        self, code: str, time_scale: float, dice: Random, emit: Callable[[str, str, Fields], None]
    ) -> None:
        self.code, self.phase, self.deadline = code, Phase.WAITING, NEVER
        self.seats: dict[str, Seat] = {}
        self.round = 0
        self._scale, self._dice, self._emit = time_scale, dice, emit
        self._order: list[Seat] = []
        self._deck: list[int] = []
        self._are_cards_shown = False

    @property
    def refusal(self) -> int | None:
        if len(self.seats) >= model.MAX_PLAYERS:
            return model.FULL_ROOM
        return None if self.phase == Phase.WAITING else model.STARTED_ROOM

    @property
    def teller(self) -> Seat:
        return self._order[(self.round - 1) % len(self._order)]

    def tell(self, event: str, argument: Fields, *, but: Seat | None = None) -> None:
        for seat in self.seats.values():
            if seat is not but:
                self._emit(seat.id, event, argument)

    def join(self, seat: Seat) -> None:
        self.seats[seat.id] = seat
        players = [each.profile() | {"socketID": each.id} for each in self.seats.values()]
        self._emit(
            seat.id, "enter room", seat.profile() | {"roomID": self.code, "players": players}
        )
        self.tell("update player", players[-1], but=seat)

    def leave(self, seat: Seat) -> None:
        del self.seats[seat.id]
        if self.phase == Phase.WAITING:
            self.tell("exit player", {"socketID": seat.id})
            self.tell("voice disconnected", {"socketID": seat.id})
        else:
            self.phase, self.deadline = Phase.TERMINATED, NEVER
            self.tell("game terminated", {})

    def handle(self, seat: Seat, event: str, argument: Fields, now: float) -> None:
        """The argument has the event's form. Whatever is out of turn gets silence."""
        card = argument.get("cardID")
        match event, self.phase:
            case "send chat", _:
                self.tell(
                    event, {"message": argument["message"], "nickname": seat.nickname}, but=seat
                )
            case "send duck move", _:
                self.tell(
                    "get duck move",
                    {"x": argument["x"], "y": argument["y"], "playerID": seat.id},
                    but=seat,
                )
            case "player connect voice", _:
                self.tell("another voice connected", {"socketID": seat.id}, but=seat)
            case "player disconnect voice", _:
                self.tell("voice disconnected", {"socketID": seat.id}, but=seat)
            case "update player", Phase.WAITING:
                seat.nickname = argument.get("nickname") or seat.nickname
                seat.color = argument.get("color") or seat.color
                self.tell(
                    event, {"nickname": seat.nickname, "color": seat.color, "socketID": seat.id}
                )
            case "ready player", Phase.WAITING | Phase.READY:
                self._ready(seat, argument["bReady"], now)
            case "send teller picking", Phase.TELLER if seat is self.teller:
                position = seat.hand.index(card) if card in seat.hand else -1
                self.tell("get teller picking", {"cardPosition": position}, but=seat)
            case "send teller decision", Phase.TELLER if seat is self.teller:
                if card in seat.hand and argument["topic"]:
                    self._give_hint(card, argument["topic"], now)
            case "send guesser decision", Phase.GUESSER if seat.card is None and card in seat.hand:
                self._hand_in(seat, card, now)
            case "skip player", _:
                seat.has_skipped = True
                self._end_discussion_if_skipped(now)
            case "vote card", Phase.VOTE if seat is not self.teller:
                if card is None or card in self._cards_for(seat):
                    seat.vote = card

    def expire(self, now: float) -> None:
        """The deadline has come."""
        match self.phase:
            case Phase.READY:
                self._begin_game(now)
            case Phase.TELLER:
                self._give_hint(
                    self._dice.choice(self.teller.hand), self._dice.choice(_STOCK_TOPICS), now
                )
            case Phase.GUESSER:
                for seat in [each for each in self.seats.values() if each.card is None]:
                    self._hand_in(seat, self._dice.choice(seat.hand), now)
            case Phase.DISCUSSION if not self._are_cards_shown:
                self._show_cards(now)
            case Phase.DISCUSSION:
                self.tell("end discussion", {"skipped": False, **self._enter(Phase.VOTE, now)})
            case Phase.VOTE:
                self._count_votes(now)
            case Phase.RESULT:
                self._enter(Phase.SCORE, now)
                self.tell("end vote result", {"round": self.round})
            case Phase.SCORE:
                self._after_score(now)

    def _enter(self, phase: Phase, now: float, seconds: float | None = None) -> Fields:
        self.phase, self.deadline = phase, now + (seconds or SECONDS[phase]) * self._scale
        end = datetime.fromtimestamp(self.deadline, UTC).isoformat(timespec="milliseconds")
        return {"endTime": end.replace("+00:00", "Z")}

    def _ready(self, seat: Seat, is_ready: bool, now: float) -> None:
        seat.is_ready = is_ready
        self.tell("ready player", {"playerID": seat.id, "bReady": is_ready}, but=seat)
        if len(self.seats) >= model.MIN_PLAYERS and all(
            each.is_ready for each in self.seats.values()
        ):
            if self.phase == Phase.WAITING:
                self._enter(Phase.READY, now)
            self.tell("all ready", {})
        elif self.phase == Phase.READY:
            self.phase, self.deadline = Phase.WAITING, NEVER
            self.tell("game start aborted", {})

    def _begin_game(self, now: float) -> None:
        self._deck = self._dice.sample(range(1, model.HIGHEST_CARD + 1), model.DECK_SIZE)
        self._order = self._dice.sample(list(self.seats.values()), len(self.seats))
        self.round = 0
        for seat in self._order:
            seat.score, seat.hand = 0, []
        self._begin_round(now)

    def _begin_round(self, now: float) -> None:
        self.round += 1
        ending = self._enter(Phase.TELLER, now)
        for seat in self.seats.values():
            seat.hand += [self._deck.pop() for _ in range(model.HAND_SIZE - len(seat.hand))]
            seat.card, seat.vote, seat.has_skipped = None, None, False
            self._emit(
                seat.id,
                "get round data",
                {"tellerID": self.teller.id, "cards": [*seat.hand], **ending},
            )

    def _give_hint(self, card: int, topic: str, now: float) -> None:
        teller, hint = self.teller, {"topic": topic, **self._enter(Phase.GUESSER, now)}
        teller.hand.remove(card)
        teller.card = card
        self._emit(teller.id, "teller select card", {"cardID": card, **hint})
        self.tell("teller decision", hint, but=teller)

    def _hand_in(self, seat: Seat, card: int, now: float) -> None:
        seat.hand.remove(card)
        seat.card = card
        self._emit(seat.id, "guesser select card", {"cardID": card})
        self.tell("other guesser decision", {"playerID": seat.id}, but=seat)
        if all(each.card for each in self.seats.values()):
            self._are_cards_shown = False
            self._enter(Phase.DISCUSSION, now, SHUFFLE_TIME)

    def _show_cards(self, now: float) -> None:
        self._are_cards_shown = True
        cards = self._dice.sample([seat.card for seat in self.seats.values()], len(self.seats))
        ending = self._enter(Phase.DISCUSSION, now, SECONDS[Phase.DISCUSSION] - SHUFFLE_TIME)
        self.tell("get all decisions", {"cards": cards, **ending})
        self._end_discussion_if_skipped(now)

    def _end_discussion_if_skipped(self, now: float) -> None:
        is_discussing = self.phase == Phase.DISCUSSION and self._are_cards_shown
        if is_discussing and all(seat.has_skipped for seat in self.seats.values()):
            self.tell("end discussion", {"skipped": True, **self._enter(Phase.VOTE, now)})

    def _cards_for(self, voter: Seat) -> list[int]:
        return [seat.card for seat in self.seats.values() if seat is not voter and seat.card]

    def _count_votes(self, now: float) -> None:
        seats = self.seats.values()
        for seat in seats:
            if seat.vote is None and seat is not self.teller:
                seat.vote = self._dice.choice(self._cards_for(seat))
        cards, votes = {s.id: s.card or 0 for s in seats}, {s.id: s.vote for s in seats}
        players = []
        for who, (correct, bonus) in model.scores(self.teller.id, cards, votes).items():
            self.seats[who].score += correct + bonus
            cards_of = {"submittedCardID": cards[who], "votedCardID": votes[who]}
            players.append(
                {"socketID": who, **cards_of, "correctScore": correct, "bonusScore": bonus}
            )
        self.tell("end vote", {"players": players, **self._enter(Phase.RESULT, now)})

    def _after_score(self, now: float) -> None:
        leader = max(self.seats.values(), key=lambda seat: seat.score)
        if leader.score < model.WINNING_SCORE and len(self._deck) >= len(self.seats):
            self._begin_round(now)
            return
        self.phase, self.deadline = Phase.WAITING, NEVER
        for seat in self.seats.values():
            seat.is_ready = False
        self.tell("game end", {"winnerID": leader.id})
