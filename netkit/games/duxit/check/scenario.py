"""Probing a live Duxit server, in several rooms at once."""

from collections.abc import Callable, Collection
from dataclasses import replace
from random import Random
from typing import Any

from netkit.carriers.checking import ECHO_TIME, GRACE
from netkit.carriers.messages import CarrierMessage
from netkit.carriers.scenario import CarrierScenario
from netkit.conformance.forms import fits
from netkit.conformance.judge import CheckOptions
from netkit.core.commands import HttpRequest, SocketIoPacket
from netkit.core.steps import NOW, Steps, Wait, together
from netkit.errors import NegativeAnswerError
from netkit.games.duxit import model
from netkit.games.duxit.bot import DuxitBot, Move
from netkit.games.duxit.client import DuxitSession
from netkit.games.duxit.codec import ESSENTIALS, FROM_SERVER

TIME_LIMIT = 135.0
"""At the real timers, this is long enough for an idle teller and idle guessers to time out."""

_SETTLE = Wait(ECHO_TIME + 0.1)
_NEVER_DEALT = 9999
_TRANSPORTS = (("polling", "websocket"), ("websocket", "polling"), ("polling",))
_ENDINGS = ("game end", "game terminated")
_HINTS = ("teller decision", "teller select card")
_HAND_INS = ("guesser select card", "other guesser decision")


class _ScriptedPlayer(DuxitSession):
    bot: DuxitBot
    rounds = 0
    cards_handed_in = 0
    """By the guessers of this round."""

    def move(self, event: str, **argument: Any) -> Steps[None]:
        if "bReady" in argument:  # so that a server built from the document can start too
            argument["isReady"] = argument["bReady"]
        return self.emit(event, argument)

    def await_event(self, event: str) -> Steps[bool]:
        yield Wait(GRACE, lambda: self.find(event))
        return self.take(event) is not None


_Tactic = Callable[[_ScriptedPlayer, str, Move | None], list[Move]]
"""A tactic turns an event, and an honest player's answer to it, into the moves to send."""


class DuxitScenario(CarrierScenario[DuxitSession]):
    def __init__(self, client: DuxitSession, options: CheckOptions) -> None:
        super().__init__(client, options)
        self._players: list[_ScriptedPlayer] = []

    def tidy(self) -> Steps[None]:
        """Take every player out, since a room stays open for as long as it has one."""
        for player in self._players:
            if player.has_connected:
                yield from player.close()

    def probes(self) -> Steps[None]:
        self._end = (yield NOW) + TIME_LIMIT
        self.begin("the handshake and REST")
        yield from self._handshakes()
        yield from self.go_on_to("the lobby, and seven games side by side (up to 150 s)")
        games = [
            self._game(_honest, rematch=True),
            self._game(_cheating, rounds=2),
            self._game(_idle, rounds=1),
            self._game(_skipping_early, rounds=1),
            # A timer left over from a quick round would cut the next one short. Each phase has a
            # room of its own, because such timers fire within milliseconds of one another.
            self._game(_stalling("get round data"), rounds=2, until=_HINTS),
            self._game(_stalling("teller decision"), rounds=2, until=("get all decisions",)),
            self._game(_stalling("get all decisions"), rounds=2, until=("end discussion",)),
        ]
        yield from together([self._lobby(), self._couple(), *games])
        if self.options.intrusive:
            yield from self.go_on_to("an event with no argument")
            _, (player,) = yield from self._seat(1)
            yield from player.call(SocketIoPacket("event", ["send chat"]))
            yield Wait(1)

    def _handshakes(self) -> Steps[None]:
        yield from self._ask(None)
        yield from self._ask("no-such-room")
        handshake = f"{self.client.handshake.path}?EIO=4&transport="
        for method, query in (("GET", "none"), ("GET", "polling&sid=none"), ("POST", "polling")):
            yield from self.client.call(HttpRequest(method, handshake + query))

    def _ask(self, room: str | None) -> Steps[None]:
        return self.client.call(self.client.asking_about(room))

    def _new_player(self) -> Steps[_ScriptedPlayer]:
        player = self.add(_ScriptedPlayer(self.peer))
        transports = _TRANSPORTS[len(self._players) % len(_TRANSPORTS)]
        player.handshake = replace(player.handshake, transports=transports)
        self._players.append(player)
        player.bot = DuxitBot((yield from player.enter()), Random(0))
        return player

    def _seat(self, count: int) -> Steps[tuple[str, list[_ScriptedPlayer]]]:
        players = []
        for _ in range(count):
            players.append((yield from self._new_player()))
        room = yield from self.client.create_room()
        for player in players:
            yield from player.move("join player", roomID=room)
            if not (yield from player.await_event("enter room")):
                if player is players[0]:
                    raise NegativeAnswerError(
                        f"'join player' got no 'enter room' in the new room {room}"
                    )
                yield from self._join_again(player, room, players[0])
        return room, players

    def _join_again(self, player: _ScriptedPlayer, room: str, host: _ScriptedPlayer) -> Steps[None]:
        """Repeat a join while the room is seen to be open, which makes silence a fault."""
        yield from host.move("update player", nickname="host")
        yield from host.await_event("update player")
        yield from player.move("join player", roomID=room)
        if not (yield from player.await_event("enter room")):
            self.fall_short("A room's probes did not happen, because a player could not join it.")
            yield _SETTLE
            yield from player.call(SocketIoPacket("connect", namespace="/none"))

    def _ready(self, players: list[_ScriptedPlayer]) -> Steps[None]:
        for player in players:
            yield from player.move("ready player", bReady=True)

    def _lobby(self) -> Steps[None]:
        room, players = yield from self._seat(model.MAX_PLAYERS)
        first, second, outsider = *players[:2], (yield from self._new_player())
        yield from outsider.call(SocketIoPacket("connect", namespace="/none"))
        yield from outsider.move("send chat", message="from outside")
        yield from first.move("no such event")
        yield from first.move("update player", nickname="netkit", color="#ffcc00")
        yield from first.move("send chat", message="hello")
        yield from first.emit("send duck move", {"x": 1, "y": 2}, ack_id=1)
        yield from first.move("player connect voice")
        yield from first.move("player disconnect voice")
        yield from second.move("send chat", message={"not": "text"})
        yield from second.move("send duck move", x="left", y=2)
        yield _SETTLE
        yield from self._ask(room)
        yield from self._ask(first.bot.id)
        yield from outsider.move("join player", roomID=room)
        yield _SETTLE
        for player in players[3:]:
            yield from player.close()
        yield _SETTLE
        yield from self._ask(room)
        yield Wait(GRACE)
        yield from self._ready(players[:3])
        yield from first.await_event("all ready")
        yield from first.move("ready player", bReady=False)
        yield Wait(GRACE + 0.2)
        yield from second.move("join player", roomID=room)
        yield _SETTLE
        for player in (*players[1:3], outsider, first):
            yield from player.close()
            yield Wait(0.1)
        yield _SETTLE
        yield from self._ask(room)

    def _couple(self) -> Steps[None]:
        _, players = yield from self._seat(model.MIN_PLAYERS - 1)
        yield from self._ready(players)
        yield Wait(GRACE + 0.2)

    def _game(
        self,
        tactic: _Tactic,
        *,
        rounds: int = 1000,
        until: Collection[str] = (),
        rematch: bool = False,
    ) -> Steps[None]:
        """Play that many rounds, the last of them only `until` one of those events."""
        room, players = yield from self._seat(model.MIN_PLAYERS)
        yield from self._ready(players)
        ending = yield from self._play(players, tactic, room, rounds, until)
        if not players[0].rounds:
            self.fall_short("A game's probes did not happen, because it never began.")
        if rematch and ending == "game end":
            yield from self._play(players, tactic, room, players[0].rounds + 1)
        yield from players[0].close()
        yield Wait(GRACE + 0.2)

    def _play(
        self,
        players: list[_ScriptedPlayer],
        tactic: _Tactic,
        room: str,
        rounds: int,
        until: Collection[str] = (),
    ) -> Steps[str]:
        """Play until the game ends or goes past that round, and return the last event."""
        last, longest_silence = "", model.SECONDS[model.Phase.DISCUSSION] + GRACE
        now = yield NOW
        while last not in _ENDINGS and players[0].rounds <= rounds and now < self._end:
            if players[0].rounds == rounds and last in until:
                break
            timeout = min(longest_silence if last else GRACE + 0.2, self._end - now)
            now = yield Wait(timeout, lambda: any(player.inbox for player in players))
            if not any(player.inbox for player in players):
                break
            for player in players:
                while player.inbox:
                    event = yield from _react(player, tactic)
                    if player is players[0] and last not in _ENDINGS and event in model.PHASE_AFTER:
                        last = event
                    if event == "end discussion" and player is players[0] and tactic is _cheating:
                        yield from self._ask(room)
                        latecomer = yield from self._new_player()
                        yield from latecomer.move("join player", roomID=room)
        return last


def _react(player: _ScriptedPlayer, tactic: _Tactic) -> Steps[str]:
    """Answer the player's next message, and return its type if it is one of the game's events."""
    message = player.inbox.popleft()
    if not (isinstance(message, CarrierMessage) and message.type in FROM_SERVER):
        return ""
    if message.type == "get round data":
        player.rounds, player.cards_handed_in = player.rounds + 1, 0
    player.cards_handed_in += message.type in _HAND_INS
    if not fits(message.content, ESSENTIALS.get(message.type, {})):
        return message.type
    honest_move = player.bot.react(message.type, message.content)
    for event, argument in tactic(player, message.type, honest_move):
        yield from player.move(event, **argument)
    return message.type


def _honest(player: _ScriptedPlayer, event: str, move: Move | None) -> list[Move]:
    if move and move[0] == "send teller decision":
        return [("send teller picking", {"cardID": move[1]["cardID"]}), move]
    if move and move[0] == "vote card":
        taken = player.bot.card, move[1]["cardID"]
        others = [card for card in player.bot.table if card not in taken]
        return [*(("vote card", {"cardID": card}) for card in others[:1]), move]
    return [move] if move else []


def _idle(player: _ScriptedPlayer, event: str, move: Move | None) -> list[Move]:
    return []


def _skipping_early(player: _ScriptedPlayer, event: str, move: Move | None) -> list[Move]:
    """Everyone skips as soon as the last card is in, before the cards are shown."""
    if event in _HAND_INS and player.cards_handed_in == model.MIN_PLAYERS - 1:
        return [("skip player", {})]
    return _honest(player, event, move)


def _stalling(unanswered: str) -> _Tactic:
    """In the second round that event gets no answer, but for the guessers' skips."""

    def tactic(player: _ScriptedPlayer, event: str, move: Move | None) -> list[Move]:
        is_skipping = event == "get all decisions" and not player.bot.is_teller
        is_stalling = player.rounds == 2 and event == unanswered and not is_skipping
        return [] if is_stalling else _honest(player, event, move)

    return tactic


def _cheating(player: _ScriptedPlayer, event: str, move: Move | None) -> list[Move]:
    """In the first round the guessers play false cards, and in the second they play the teller."""
    bot, moves = player.bot, _honest(player, event, move)
    card = {"cardID": bot.hand[-1] if bot.hand else 1}
    match player.rounds, event, bot.is_teller:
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
        case 2, "teller decision", _ if move:
            others = [each for each in bot.hand if each != move[1]["cardID"]]
            return [move, *(("send guesser decision", {"cardID": each}) for each in others[:1])]
        case 2, "end discussion", False:
            return [
                *moves,
                ("vote card", {"cardID": bot.card}),
                ("vote card", {"cardID": _NEVER_DEALT}),
            ]
    return moves
