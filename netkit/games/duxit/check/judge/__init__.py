"""Routing each message to the rules that it bears on."""

from contextlib import suppress
from math import inf

from netkit.carriers.checking import DeferredScorecard, Subjects
from netkit.carriers.messages import CarrierMessage
from netkit.conformance.forms import fits
from netkit.conformance.judge import CheckOptions, Judge
from netkit.conformance.rules import Verdict
from netkit.games.duxit.check.judge.as_documented import AsDocumentedRules
from netkit.games.duxit.check.judge.http import DuxitHttpRules
from netkit.games.duxit.check.judge.moves import MoveRules
from netkit.games.duxit.check.judge.phases import PhaseRules
from netkit.games.duxit.check.judge.socketio import SocketIoRules, is_on_websocket
from netkit.games.duxit.check.judge.timers import TimerRules
from netkit.games.duxit.check.rules import CLIENT_RULES
from netkit.games.duxit.check.state import DuxitCheckState, SeatState
from netkit.games.duxit.codec import ESSENTIALS, FROM_CLIENT, FROM_SERVER, REST
from netkit.games.duxit.model import SCALE_HEADER, Phase
from netkit.message import Endpoint, Message


class DuxitJudge(Judge):
    def __init__(self, options: CheckOptions) -> None:
        self._servers = Subjects(lambda: _DuxitServerJudge(options))
        self._clients = Subjects(lambda: DeferredScorecard(CLIENT_RULES))

    def observe(self, message: Message) -> None:
        if message.is_partial or not isinstance(message, CarrierMessage):
            for server in self._servers.known(message.packet.src, message.packet.dst):
                server.lose_track(message)
        elif (
            message.session or message.protocol in ("duxit", "engineio") or _declares_scale(message)
        ):
            message = self._servers[message.connection.server].observe(message)
            if message.from_client and message.protocol == "duxit" and message.type in FROM_CLIENT:
                rule, form = FROM_CLIENT[message.type]
                given = message.content
                if message.type == "update player":
                    given = {key: value for key, value in given.items() if value}
                self._clients[message.client].require_form(rule, message, given, form)

    def resume(self) -> None:
        for server in self._servers.values():
            server.resume()

    def miss(self) -> None:
        for server in self._servers.values():
            server.resume(is_message_missing=True)

    def verdicts(self) -> list[Verdict]:
        of_servers = [v for who, judge in self._servers.items() for v in judge.verdicts(who)]
        return of_servers + [v for who, each in self._clients.items() for v in each.verdicts(who)]


class _DuxitServerJudge:
    def __init__(self, options: CheckOptions) -> None:
        self._check = check = DuxitCheckState(options)
        self._socketio, self._http = SocketIoRules(check), DuxitHttpRules(check)
        self._documented = AsDocumentedRules(check) if options.as_documented else None

    def observe(self, message: CarrierMessage) -> CarrierMessage:
        """Judge a message, and return it with the key names that the rules use."""
        self._check.follow(message)
        self._learn_time_scale(message)
        self._http.settle(message.time)
        if message.protocol == "duxit":
            self._check.is_duxit = True
            if self._documented and message.type != REST:
                message = self._documented.translate(message)
        elif message.protocol in ("engineio", "socketio"):
            self._socketio.observe(message)
        if message.type == REST and message.from_client:
            self._http.request(message)
        elif message.type == REST:
            self._http.answer(message)
        elif message.session is not None:
            self._socketio.require_ping(message, message.session)
            self._follow(self._check.seat_of(message.session), message)
        if self._documented:
            self._documented.settle(message.time)
        return message

    def lose_track(self, damage: Message) -> None:
        """Stop tracking a host's players: part of a stream is missing, and it may be anyone's."""
        self._check.follow(damage)
        if self._documented:
            self._documented.forget()
        self._socketio = SocketIoRules(self._check)
        hosts = damage.packet.src.host, damage.packet.dst.host
        for seat in self._check.seats.values():
            if seat.session.client.host in hosts:
                seat.lose_track()
                for other in seat.others:  # its latest moves may have been misread
                    other.expectations.forget()

    def resume(self, *, is_message_missing: bool = False) -> None:
        for seat in self._check.seats.values():
            seat.phase_start = None
            seat.turn.round.is_irregular = True
            seat.expectations.forget()
            if is_message_missing:
                seat.lose_track()
        for room in self._check.rooms.values():
            room.history = []
        self._socketio, self._http = SocketIoRules(self._check), DuxitHttpRules(self._check)
        if self._documented:
            self._documented.forget()
        self._check.clock_offset = None
        self._check.forget_requests()
        self._check.note_unjudged("it could not be timed")

    def verdicts(self, server: Endpoint) -> list[Verdict]:
        self._http.conclude()
        for seat in self._check.seats.values():
            seat.expectations.conclude()
        return self._check.verdicts(server) if self._check.is_duxit else []

    def _follow(self, seat: SeatState, message: CarrierMessage) -> None:
        kind, is_game = message.type, message.protocol == "duxit"
        is_on_socket = is_on_websocket(message)
        if is_on_socket or not message.from_client:
            seat.expectations.settle(message.time)
            if seat.room is not None:
                seat.room.hear_from_player(message.time)
        if kind == "close" or (kind == "disconnect" and message.content["namespace"] == "/"):
            if is_on_socket:
                TimerRules(self._check, message, seat).not_overdue()
            MoveRules(self._check, message, seat).depart()
            seat.lose_track()
        elif message.from_client and (is_game or kind == "event"):
            MoveRules(self._check, message, seat).judge()
        elif kind == "connect" and not message.from_client and seat.room is None:
            seat.is_whole = True
        elif is_game and kind in FROM_SERVER:
            self._server_event(seat, message)
        if is_on_socket:
            TimerRules(self._check, message, seat).not_overdue()

    def _server_event(self, seat: SeatState, message: CarrierMessage) -> None:
        rule, form = FROM_SERVER[message.type]
        if seat.phase == Phase.TERMINATED:
            return
        if self._socketio.event(message):
            self._check.require_form(rule, message, message.content, form)
        if not fits(message.content, ESSENTIALS.get(message.type, {})):
            self._check.note_unjudged(f"a '{message.type}' could not be read")
            seat.lose_track()
            return
        if seat.expectations.receive(message) and message.type == "guesser select card":
            seat.turn.round.is_irregular = True
        PhaseRules(self._check, message, seat).observe()

    def _learn_time_scale(self, message: CarrierMessage) -> None:
        message = message.lowest
        if self._check.time_scale is None and message.type == "response":
            with suppress(ValueError):
                scale = float(message.content["headers"].get(SCALE_HEADER, "nan"))
                self._check.time_scale = scale if 0 < scale < inf else None


def _declares_scale(message: CarrierMessage) -> bool:
    return message.type == "response" and SCALE_HEADER in message.content["headers"]
