"""The reference server: rooms over REST, and play over Socket.IO."""

import re
import string
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from random import Random
from typing import Any

from netkit.conformance.forms import fits
from netkit.core.commands import Emit, HttpRequest, HttpResponse
from netkit.core.node import NEVER
from netkit.core.server import NOT_FOUND, HttpServer
from netkit.games.duxit import model
from netkit.games.duxit.bot import DuxitBot, Move
from netkit.games.duxit.codec import FROM_CLIENT
from netkit.games.duxit.decoder import REFUSALS
from netkit.games.duxit.model import SECONDS, SHUFFLE_TIME, Phase
from netkit.message import Fields
from netkit.wire.text import compact, sanitised

_STOCK_TOPICS = ("Far from home", "A bad idea", "Too quiet", "Almost there", "Once upon a time")
MAX_ROOMS = 2000
MAX_TEXT = 2**16
BOT_DELAY = 3.0
"""How long a bot takes over a move. The real web client stalls if others answer at once."""

_ROUTE = re.compile(r"/rooms(?:/([^/]*)/?)?")
_CODE_LETTERS = string.digits + string.ascii_uppercase
_EVENTS = {"get round data": "round", "game end": "end", "game terminated": "terminated"}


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
    """A room has one deadline, so no timer can outlive its phase."""

    def __init__(
        self, code: str, time_scale: float, rng: Random, emit: Callable[[str, str, Fields], None]
    ) -> None:
        self.code, self.phase, self.deadline = code, Phase.WAITING, NEVER
        self.seats: dict[str, Seat] = {}
        self.round = 0
        self._scale, self._rng, self._emit = time_scale, rng, emit
        self._tellers: list[Seat] = []
        self._deck: list[int] = []
        self._are_cards_shown = False

    @property
    def refusal(self) -> int | None:
        if len(self.seats) >= model.MAX_PLAYERS:
            return model.FULL_ROOM
        return None if self.phase == Phase.WAITING else model.STARTED_ROOM

    @property
    def teller(self) -> Seat:
        return self._tellers[(self.round - 1) % len(self._tellers)]

    def broadcast(self, event: str, argument: Fields, *, but: Seat | None = None) -> None:
        for seat in self.seats.values():
            if seat is not but:
                self._emit(seat.id, event, argument)

    def join(self, seat: Seat) -> None:
        self.seats[seat.id] = seat
        players = [each.profile() | {"socketID": each.id} for each in self.seats.values()]
        self._emit(
            seat.id, "enter room", seat.profile() | {"roomID": self.code, "players": players}
        )
        self.broadcast("update player", players[-1], but=seat)

    def leave(self, seat: Seat) -> None:
        del self.seats[seat.id]
        if self.phase == Phase.WAITING:
            self.broadcast("exit player", {"socketID": seat.id})
            self.broadcast("voice disconnected", {"socketID": seat.id})
        else:
            self.phase, self.deadline = Phase.TERMINATED, NEVER
            self.broadcast("game terminated", {})

    def handle(self, seat: Seat, event: str, argument: Fields, now: float) -> None:
        """Act on a player's well-formed event. One that is out of turn gets no reply."""
        card = argument.get("cardID")
        match event, self.phase:
            case "send chat", _:
                self.broadcast(event, argument | {"nickname": seat.nickname}, but=seat)
            case "send duck move", _:
                self.broadcast("get duck move", argument | {"playerID": seat.id}, but=seat)
            case "player connect voice", _:
                self.broadcast("another voice connected", {"socketID": seat.id}, but=seat)
            case "player disconnect voice", _:
                self.broadcast("voice disconnected", {"socketID": seat.id}, but=seat)
            case "update player", Phase.WAITING:
                seat.nickname = argument.get("nickname") or seat.nickname
                seat.color = argument.get("color") or seat.color
                self.broadcast(
                    event, {"nickname": seat.nickname, "color": seat.color, "socketID": seat.id}
                )
            case "ready player", Phase.WAITING | Phase.READY:
                self._ready(seat, argument["bReady"], now)
            case "send teller picking", Phase.TELLER if seat is self.teller:
                position = seat.hand.index(card) if card in seat.hand else -1
                self.broadcast("get teller picking", {"cardPosition": position}, but=seat)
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
        """End the current phase, whose deadline has come."""
        match self.phase:
            case Phase.READY:
                self._begin_game(now)
            case Phase.TELLER:
                self._give_hint(
                    self._rng.choice(self.teller.hand), self._rng.choice(_STOCK_TOPICS), now
                )
            case Phase.GUESSER:
                for seat in [each for each in self.seats.values() if each.card is None]:
                    self._hand_in(seat, self._rng.choice(seat.hand), now)
            case Phase.DISCUSSION if not self._are_cards_shown:
                self._show_cards(now)
            case Phase.DISCUSSION:
                self.broadcast("end discussion", {"skipped": False, **self._enter(Phase.VOTE, now)})
            case Phase.VOTE:
                self._count_votes(now)
            case Phase.RESULT:
                self._enter(Phase.SCORE, now)
                self.broadcast("end vote result", {"round": self.round})
            case Phase.SCORE:
                self._after_score(now)

    def _enter(self, phase: Phase, now: float, seconds: float | None = None) -> Fields:
        self.phase, self.deadline = phase, now + (seconds or SECONDS[phase]) * self._scale
        end = datetime.fromtimestamp(self.deadline, UTC).isoformat(timespec="milliseconds")
        return {"endTime": end.replace("+00:00", "Z")}

    def _ready(self, seat: Seat, is_ready: bool, now: float) -> None:
        seat.is_ready = is_ready
        self.broadcast("ready player", {"playerID": seat.id, "bReady": is_ready}, but=seat)
        if len(self.seats) >= model.MIN_PLAYERS and all(
            each.is_ready for each in self.seats.values()
        ):
            if self.phase == Phase.WAITING:
                self._enter(Phase.READY, now)
            self.broadcast("all ready", {})
        elif self.phase == Phase.READY:
            self.phase, self.deadline = Phase.WAITING, NEVER
            self.broadcast("game start aborted", {})

    def _begin_game(self, now: float) -> None:
        self._deck = self._rng.sample(range(1, model.HIGHEST_CARD + 1), model.DECK_SIZE)
        self._tellers = self._rng.sample(list(self.seats.values()), len(self.seats))
        self.round = 0
        for seat in self._tellers:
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
        self.broadcast("teller decision", hint, but=teller)

    def _hand_in(self, seat: Seat, card: int, now: float) -> None:
        seat.hand.remove(card)
        seat.card = card
        self._emit(seat.id, "guesser select card", {"cardID": card})
        self.broadcast("other guesser decision", {"playerID": seat.id}, but=seat)
        if all(each.card for each in self.seats.values()):
            self._are_cards_shown = False
            self._enter(Phase.DISCUSSION, now, SHUFFLE_TIME)

    def _show_cards(self, now: float) -> None:
        self._are_cards_shown = True
        cards = self._rng.sample([seat.card for seat in self.seats.values()], len(self.seats))
        ending = self._enter(Phase.DISCUSSION, now, SECONDS[Phase.DISCUSSION] - SHUFFLE_TIME)
        self.broadcast("get all decisions", {"cards": cards, **ending})
        self._end_discussion_if_skipped(now)

    def _end_discussion_if_skipped(self, now: float) -> None:
        is_discussing = self.phase == Phase.DISCUSSION and self._are_cards_shown
        if is_discussing and all(seat.has_skipped for seat in self.seats.values()):
            self.broadcast("end discussion", {"skipped": True, **self._enter(Phase.VOTE, now)})

    def _cards_for(self, voter: Seat) -> list[int]:
        return [seat.card for seat in self.seats.values() if seat is not voter and seat.card]

    def _count_votes(self, now: float) -> None:
        seats = self.seats.values()
        for seat in seats:
            if seat.vote is None and seat is not self.teller:
                seat.vote = self._rng.choice(self._cards_for(seat))
        cards, votes = {s.id: s.card or 0 for s in seats}, {s.id: s.vote for s in seats}
        players = []
        for who, (correct, bonus) in model.scores(self.teller.id, cards, votes).items():
            self.seats[who].score += correct + bonus
            cards_of = {"submittedCardID": cards[who], "votedCardID": votes[who]}
            players.append(
                {"socketID": who, **cards_of, "correctScore": correct, "bonusScore": bonus}
            )
        self.broadcast("end vote", {"players": players, **self._enter(Phase.RESULT, now)})

    def _after_score(self, now: float) -> None:
        leader = max(self.seats.values(), key=lambda seat: seat.score)
        if leader.score < model.WINNING_SCORE and len(self._deck) >= len(self.seats):
            self._begin_round(now)
            return
        self.phase, self.deadline = Phase.WAITING, NEVER
        for seat in self.seats.values():
            seat.is_ready = False
        self.broadcast("game end", {"winnerID": leader.id})


class DuxitServer(HttpServer):
    has_socketio = True

    def __init__(self, time_scale: float = 1.0, bots: int = 0, seed: int | None = None) -> None:
        super().__init__()
        self.headers = {} if time_scale == 1 else {model.SCALE_HEADER: f"{time_scale:g}"}
        self._scale, self._bots_per_room, self._rng = time_scale, bots, Random(seed)
        self._rooms: dict[str, Room] = {}
        self._occupied: dict[str, Room] = {}
        self._room_of: dict[str, Room] = {}
        self._bots: dict[str, DuxitBot] = {}
        self._bot_moves: deque[tuple[float, str, Move]] = deque()
        self._now = 0.0

    def answer(self, request: HttpRequest, now: float) -> HttpResponse:
        route = _ROUTE.fullmatch(request.path.partition("?")[0])
        if route and request.method == "POST" and not route[1]:
            return _json(200, {"roomID": self._open_room().code})
        if not route or request.method != "GET":
            return NOT_FOUND
        room = self._rooms.get(route[1])
        refusal = model.UNKNOWN_ROOM if room is None else room.refusal
        if refusal is None:
            return _json(200, {})
        return _json(403, {"CODE": refusal, "MESSAGE": REFUSALS[refusal]})

    def on_event(self, sender: str, event: str, arguments: Sequence[Any], now: float) -> None:
        self._now, argument = now, _checked(event, arguments)
        room = self._room_of.get(sender)
        if argument is not None and room is not None:
            room.handle(room.seats[sender], event, argument, now)
        elif argument is not None and event == "join player":
            self._admit(sender, self._rooms.get(argument["roomID"]))

    def on_departure(self, sender: str, now: float) -> None:
        room = self._room_of.pop(sender, None)
        if room is None:
            return
        seat = room.seats[sender]
        self.report("leave", f"{seat.nickname} left room {room.code}", room=room.code, id=sender)
        room.leave(seat)
        if room.seats.keys() <= self._bots.keys():
            for bot in room.seats:
                del self._bots[bot], self._room_of[bot]
            del self._rooms[room.code], self._occupied[room.code]
            self._bot_moves = deque(each for each in self._bot_moves if each[1] in self._bots)

    def advance(self, now: float) -> float:
        self._now = now
        for room in self._occupied.values():
            if now >= room.deadline:
                room.expire(now)
        while self._bot_moves and self._bot_moves[0][0] <= now:
            _, sender, (event, argument) = self._bot_moves.popleft()
            self.on_event(sender, event, [argument], now)
        next_move = self._bot_moves[0][0] if self._bot_moves else NEVER
        return min([next_move, *(room.deadline for room in self._occupied.values())])

    def _open_room(self) -> Room:
        if len(self._rooms) >= MAX_ROOMS:  # there are fewer sessions, so some room is empty
            del self._rooms[next(code for code in self._rooms if code not in self._occupied)]
        while (code := "".join(self._rng.choices(_CODE_LETTERS, k=5))) in self._rooms:
            pass
        self._rooms[code] = Room(code, self._scale, self._rng, self._deliver)
        self.report("room", f"room {code} is open", room=code)
        return self._rooms[code]

    def _admit(self, sender: str, room: Room | None) -> None:
        if room is None or room.refusal is not None:
            return
        newcomers = {sender: f"Duck {self._rng.randrange(100, 1000)}"}
        for number in range(0 if room.seats else self._bots_per_room):
            bot = DuxitBot(f"bot-{room.code}-{number + 1}".ljust(20, "-"), self._rng)
            self._bots[bot.id], newcomers[bot.id] = bot, f"bot {number + 1}"
        self._occupied[room.code] = room
        for who, name in newcomers.items():
            self._room_of[who] = room
            room.join(Seat(who, name, f"#{self._rng.randrange(2**24):06x}"))
            self.report("join", f"{name} joined room {room.code}", room=room.code, id=who)

    def _deliver(self, to: str, event: str, argument: Fields) -> None:
        room = self._room_of[to]
        if event in _EVENTS and to == next(iter(room.seats)):
            totals = {seat.id: seat.score for seat in room.seats.values()}
            scores = ", ".join(f"{seat.nickname} {seat.score}" for seat in room.seats.values())
            what = f"round {room.round}" if event == "get round data" else event
            self.report(
                _EVENTS[event], f"room {room.code}: {what}; {scores}", room=room.code, scores=totals
            )
        if to not in self._bots:
            self.issue(Emit(to, event, argument))
        elif move := self._bots[to].react(event, argument):
            self._bot_moves.append((self._now + BOT_DELAY * self._scale, to, move))


def _checked(event: str, arguments: Sequence[Any]) -> Fields | None:
    """The argument's known keys, if it has the event's form."""
    if event not in FROM_CLIENT:
        return None
    form = FROM_CLIENT[event].argument
    given = arguments[0] if arguments and isinstance(arguments[0], dict) else {}
    argument = {key: given[key] for key in form if key in given}
    if event == "update player":
        argument = {key: value for key, value in argument.items() if value}
    if not fits(argument, form) or any(len(str(v)) > MAX_TEXT for v in argument.values()):
        return None
    return dict(sanitised(argument))


def _json(status: int, value: Fields) -> HttpResponse:
    return HttpResponse(status, compact(value).encode())
