"""Provoking a live Duxit server, in several rooms at once."""

from collections.abc import Callable, Sequence
from random import Random
from typing import Any

from netkit.carriers.caller import Caller, Stage
from netkit.carriers.checking import ECHO_TIME, GRACE
from netkit.carriers.messages import CarrierMessage
from netkit.carriers.scenario import CarrierScenario, awaiting
from netkit.conformance.forms import fits
from netkit.conformance.judge import CheckOptions, Steps, StepsTo, Wait
from netkit.core.commands import HttpRequest, OpenEngineIo, SocketIoPacket
from netkit.errors import NegativeAnswerError
from netkit.games.duxit import model
from netkit.games.duxit.bot import DuxitBot, Move
from netkit.games.duxit.client import DuxitSession
from netkit.games.duxit.codec import FROM_SERVER

TIME_LIMIT = 135.0
"""At the real timers, enough for an idle teller and idle guessers to be timed out."""

_SETTLING = Wait(ECHO_TIME + 0.1)
_NEVER_DEALT = 9999
_TRANSPORTS = (("polling", "websocket"), ("websocket", "polling"), ("polling",))
_ENDINGS = ("game end", "game terminated")


class _Guest:
    def __init__(self, caller: Caller, path: str, transports: Sequence[str]) -> None:
        self.caller, self.player = caller, DuxitSession(path)
        self.player.session = OpenEngineIo(self.player.session.path, transports)
        self.bot = DuxitBot(caller.connect(self.player.session), Random(0))
        self.rounds = 0

    def emit(self, event: str, **argument: Any) -> None:
        if "bReady" in argument:  # so that a server built from the document can start too
            argument["isReady"] = argument["bReady"]
        self.player.emit(self.caller, event, argument)


Style = Callable[[_Guest, str, Move | None], list[Move]]
"""Given an event and an honest player's answer to it, what to send."""


class DuxitScenario(CarrierScenario):
    def __init__(self, stage: Stage, path: str, standard: CheckOptions, *, intrusive: bool) -> None:
        super().__init__(stage, intrusive=intrusive)
        self._path, self._rest, self._caller = path, DuxitSession(path), stage.caller()
        self._end = stage.now + TIME_LIMIT
        self._guests: list[_Guest] = []

    def greet(self) -> None:
        self._caller.ask(self._rest.asking_about(None))

    def steps(self) -> Steps:
        self.begin("the handshake and REST")
        self._handshakes()
        self.begin("the lobby, and four games side by side (up to 150 s)")
        scenes = [self._game(3, _honest, rematch=True), self._game(3, _cheating, rounds=2)]
        scenes += [self._game(3, _idle, rounds=1), self._game(3, _slow_after_quick, rounds=2)]
        yield from self.together([self._lobby(), self._couple(), *scenes])
        if self.intrusive:
            self.begin("an event with no argument")
            _, (guest,) = yield from self._seat(1)
            guest.caller.do(SocketIoPacket("event", ["send chat"]))
            yield Wait(1)

    def _handshakes(self) -> None:
        self._ask(None)
        handshake = f"{self._rest.session.path}?EIO=4&transport="
        for method, query in (("GET", "none"), ("GET", "polling&sid=none"), ("POST", "polling")):
            self._caller.ask(HttpRequest(method, handshake + query))

    def _ask(self, room: str | None) -> None:
        self._caller.ask(self._rest.asking_about(room))

    def _guest(self) -> _Guest:
        transports = _TRANSPORTS[len(self._guests) % len(_TRANSPORTS)]
        self._guests.append(_Guest(self.stage.caller(), self._path, transports))
        return self._guests[-1]

    def _seat(self, count: int) -> StepsTo[tuple[str, list[_Guest]]]:
        guests = [self._guest() for _ in range(count)]
        room = self._rest.create_room(self._caller)
        for guest in guests:
            guest.emit("join player", roomID=room)
            if not (yield from awaiting(guest.caller, "enter room", GRACE)) and guest is guests[0]:
                raise NegativeAnswerError(
                    f"'join player' got no 'enter room' in the new room {room}"
                )
        return room, guests

    def _lobby(self) -> Steps:
        room, guests = yield from self._seat(model.MAX_PLAYERS)
        first, second, outsider = *guests[:2], self._guest()
        outsider.caller.do(SocketIoPacket("connect", namespace="/none"))
        outsider.emit("send chat", message="from outside")
        first.emit("no such event")
        first.emit("update player", nickname="netkit", color="#ffcc00")
        first.emit("send chat", message="hello")
        first.player.emit(first.caller, "send duck move", {"x": 1, "y": 2}, ack_id=1)
        first.emit("player connect voice")
        first.emit("player disconnect voice")
        second.emit("send chat", message={"not": "text"})
        yield _SETTLING
        self._ask(room)
        self._ask(first.bot.id)
        outsider.emit("join player", roomID=room)
        yield _SETTLING
        for guest in guests[3:]:
            guest.caller.hang_up()
        yield _SETTLING
        self._ask(room)
        yield Wait(GRACE)
        for guest in guests[:3]:
            guest.emit("ready player", bReady=True)
        yield from awaiting(first.caller, "all ready", GRACE)
        first.emit("ready player", bReady=False)
        yield Wait(GRACE + 0.2)
        second.emit("join player", roomID=room)
        yield _SETTLING
        for guest in (*guests[1:3], outsider, first):
            guest.caller.hang_up()
            yield Wait(0.1)
        yield _SETTLING
        self._ask(room)

    def _couple(self) -> Steps:
        _, guests = yield from self._seat(model.MIN_PLAYERS - 1)
        for guest in guests:
            guest.emit("ready player", bReady=True)
        yield Wait(GRACE + 0.2)

    def _game(
        self, players: int, style: Style, *, rounds: int = 1000, rematch: bool = False
    ) -> Steps:
        room, guests = yield from self._seat(players)
        for guest in guests:
            guest.emit("ready player", bReady=True)
        ending = yield from self._play(guests, style, rounds, None if rematch else room)
        if rematch and ending == "game end":
            yield from self._play(guests, style, guests[0].rounds + 1, room)
        guests[0].caller.hang_up()
        yield Wait(GRACE + 0.2)

    def _play(
        self, guests: list[_Guest], style: Style, rounds: int, room: str | None
    ) -> StepsTo[str]:
        """Until the game ends or goes past that round. Returns the last event."""
        last, quiet = "", model.SECONDS[model.Phase.DISCUSSION] + GRACE
        while last not in _ENDINGS and guests[0].rounds <= rounds and self.stage.now < self._end:
            patience = min(quiet if last else GRACE + 0.2, self._end - self.stage.now)
            yield Wait(patience, lambda: any(guest.caller.inbox for guest in guests))
            if not any(guest.caller.inbox for guest in guests):
                break
            for guest in guests:
                while guest.caller.inbox:
                    event = self._react(guest, style)
                    last = (
                        event
                        if guest is guests[0]
                        and last not in _ENDINGS
                        and event in model.PHASE_AFTER
                        else last
                    )
                    if (
                        event == "end discussion"
                        and guest is guests[0]
                        and room
                        and style is _cheating
                    ):
                        self._ask(room)
                        self._guest().emit("join player", roomID=room)
        return last

    def _react(self, guest: _Guest, style: Style) -> str:
        message = guest.caller.inbox.popleft()
        form = FROM_SERVER.get(message.type)
        if not (
            isinstance(message, CarrierMessage) and form and fits(message.content, form.argument)
        ):
            return ""
        guest.rounds += message.type == "get round data"
        for event, argument in style(
            guest, message.type, guest.bot.react(message.type, message.content)
        ):
            guest.emit(event, **argument)
        return message.type


def _honest(guest: _Guest, event: str, move: Move | None) -> list[Move]:
    if move and move[0] == "send teller decision":
        return [("send teller picking", {"cardID": move[1]["cardID"]}), move]
    if move and move[0] == "vote card":
        others = [
            card for card in guest.bot.table if card not in (guest.bot.card, move[1]["cardID"])
        ]
        return [*(("vote card", {"cardID": card}) for card in others[:1]), move]
    return [move] if move else []


def _idle(guest: _Guest, event: str, move: Move | None) -> list[Move]:
    return []


def _slow_after_quick(guest: _Guest, event: str, move: Move | None) -> list[Move]:
    """A timer left over from the quick round would cut the slow one short."""
    is_stalling = guest.rounds == 2 and event == "get round data"
    return [] if is_stalling else _honest(guest, event, move)


def _cheating(guest: _Guest, event: str, move: Move | None) -> list[Move]:
    """In the first round the guessers play false cards, and in the second they play the teller."""
    bot, moves = guest.bot, _honest(guest, event, move)
    card = {"cardID": bot.hand[-1] if bot.hand else 1}
    match guest.rounds, event, bot.is_teller:
        case 1, "get round data", False:
            early_vote = "vote card", {"cardID": _NEVER_DEALT - 1}
            return [("update player", {"nickname": "late"}), early_vote]
        case 1, "get round data", True:
            return [("send teller decision", card | {"topic": ""}), *moves]
        case 1, "teller decision", _:
            return [("send guesser decision", {"cardID": _NEVER_DEALT}), *moves]
        case 1, "end discussion", True:
            return [
                ("vote card", card),
                ("send teller picking", card),
                ("ready player", {"bReady": False}),
            ]
        case 1, "end discussion", False:
            return []
        case 2, "get round data", False:
            return [
                ("send guesser decision", card),
                ("send teller picking", card),
                ("send teller decision", card | {"topic": "not mine to give"}),
            ]
        case 2, "get round data", True:
            return []
        case 2, "end discussion", False:
            return [
                *moves,
                ("vote card", {"cardID": bot.card}),
                ("vote card", {"cardID": _NEVER_DEALT}),
            ]
    return moves
