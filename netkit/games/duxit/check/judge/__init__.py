"""Routing each message to the rules that it bears on."""

from contextlib import suppress
from math import inf

from netkit.carriers.checking import DeferredScorecard, Subjects
from netkit.carriers.messages import CarrierMessage
from netkit.conformance.judge import CheckOptions, Judge
from netkit.conformance.rules import Verdict
from netkit.games.duxit.check.judge.as_documented import Document
from netkit.games.duxit.check.judge.moves import Move
from netkit.games.duxit.check.judge.phases import Phases
from netkit.games.duxit.check.judge.rest import Rest
from netkit.games.duxit.check.judge.socketio import Transport
from netkit.games.duxit.check.judge.timers import Timers
from netkit.games.duxit.check.rules import CLIENT_RULES
from netkit.games.duxit.check.state import Case, Seat, Turn
from netkit.games.duxit.codec import FROM_CLIENT, FROM_SERVER, REST
from netkit.games.duxit.model import SCALE_HEADER, Phase
from netkit.message import Endpoint, Message


class DuxitJudge(Judge):
    def __init__(self, standard: CheckOptions) -> None:
        self._servers = Subjects(lambda: _ServerJudge(standard))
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
        for _, server in self._servers.items():
            server.resume()

    def miss(self) -> None:
        for _, server in self._servers.items():
            server.resume()
            server.lose_every_track()

    def verdicts(self) -> list[Verdict]:
        of_servers = [v for who, judge in self._servers.items() for v in judge.verdicts(who)]
        return of_servers + [v for who, card in self._clients.items() for v in card.verdicts(who)]


class _ServerJudge:
    def __init__(self, standard: CheckOptions) -> None:
        self._case = case = Case(standard)
        self._transport, self._rest, self._timers = Transport(case), Rest(case), Timers(case)
        self._phases = Phases(case, self._timers)
        self._document = Document(case.card) if standard.as_documented else None

    def observe(self, message: CarrierMessage) -> CarrierMessage:
        """Returns the message as the rules read it."""
        self._case.card.follow(message)
        self._learn_time_scale(message)
        self._rest.settle(message.time)
        if message.protocol == "duxit":
            self._case.is_duxit = True
            if self._document and message.type != REST:
                message = self._document.translate(message)
        elif message.protocol in ("engineio", "socketio"):
            self._transport.observe(message)
        if message.type == REST and not message.from_client:
            self._rest.answer(message)
        elif message.session is not None:
            self._follow(self._case.seat_of(message.session), message)
        return message

    def lose_track(self, damage: Message) -> None:
        """Part of a stream is missing, and nothing tells which of that host's players it was."""
        self._case.card.follow(damage)
        hosts = damage.packet.src.host, damage.packet.dst.host
        for seat in self._case.seats.values():
            if seat.session.client.host in hosts:
                _lose_track(seat)
                for other in seat.others:  # its latest moves may have been misread
                    other.ledger.forget()

    def lose_every_track(self) -> None:
        for seat in self._case.seats.values():
            _lose_track(seat)

    def resume(self) -> None:
        for seat in self._case.seats.values():
            seat.phase_start = None
            seat.turn.round.is_irregular = True
            seat.ledger.forget()
        for table in self._case.tables.values():
            table.history = []
        self._transport, self._rest = Transport(self._case), Rest(self._case)
        self._timers.forget_clock()

    def verdicts(self, server: Endpoint) -> list[Verdict]:
        self._rest.settle(inf)
        if self._document:
            self._document.conclude()
        return self._case.card.verdicts(server) if self._case.is_duxit else []

    def _follow(self, seat: Seat, message: CarrierMessage) -> None:
        kind, is_game = message.type, message.protocol == "duxit"
        is_on_socket = (
            message.protocol == "websocket" or (message.header or {}).get("via") == "websocket"
        )
        if is_on_socket or not message.from_client:
            seat.ledger.settle(message.time)
            if seat.table is not None:
                seat.table.hear_from_player(message.time)
        if kind == "close" or (kind == "disconnect" and message.content["namespace"] == "/"):
            if is_on_socket:
                self._timers.not_overdue(seat, message)
            Move(self._case, seat, message).depart()
            _lose_track(seat)
        elif message.from_client and (is_game or kind == "event"):
            Move(self._case, seat, message).consider()
        elif kind == "connect" and not message.from_client and seat.table is None:
            seat.is_whole = True
        elif is_game and kind in FROM_SERVER:
            self._server_event(seat, message)
        if is_on_socket and not message.from_client:
            self._timers.not_overdue(seat, message)

    def _server_event(self, seat: Seat, message: CarrierMessage) -> None:
        rule, form = FROM_SERVER[message.type]
        if seat.phase == Phase.TERMINATED:
            return
        if not (
            self._transport.event(message)
            and self._case.card.require_form(rule, message, message.content, form)
        ):
            _lose_track(seat)
            return
        if seat.ledger.receive(message) and message.type == "guesser select card":
            seat.turn.round.is_irregular = True
        self._phases.observe(seat, message)

    def _learn_time_scale(self, message: CarrierMessage) -> None:
        while message.carrier is not None:
            message = message.carrier
        if self._case.time_scale is None and message.type == "response":
            with suppress(ValueError):
                scale = float(message.content["headers"].get(SCALE_HEADER, "nan"))
                self._case.time_scale = scale if 0 < scale < inf else None


def _declares_scale(message: CarrierMessage) -> bool:
    return message.type == "response" and SCALE_HEADER in message.content["headers"]


def _lose_track(seat: Seat) -> None:
    seat.is_whole, seat.phase, seat.phase_start = False, None, None
    seat.turn = Turn()
    seat.ledger.forget()
    if seat.table is not None:
        seat.table.history, seat.table.accusation = [], None
        seat.table.round.is_irregular = True
