"""A client that is a node on a socket. A thread of its own keeps it alive between calls."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from socket import AF_UNSPEC
from typing import Any

from netkit.core.node import NEVER
from netkit.engine.client import NEAREST, Client, ExpectationError
from netkit.engine.locate import Server
from netkit.engine.runner import GOODBYE_TIME, take_turn
from netkit.engine.target import Target
from netkit.errors import NegativeAnswerError, NetkitError
from netkit.message import Fields, Message
from netkit.net.poller import Poller
from netkit.net.tcp import connect
from netkit.net.transports.sockets import Station, Traffic
from netkit.protocol import Peer
from netkit.tools.ping import Schedule, ping
from netkit.tools.ping.probers import prober_for

_JOIN_TIME_LIMIT = 15.0


class NodeClient(Client):
    def __init__(self, target: Target, server: Server) -> None:
        super().__init__(target)
        self._decoder = target.protocol.decoder()
        self._decoder.note_server_port(server.endpoint.port)
        self._socket = connect(server.endpoint, target.transport)
        self._target, self._server, self._heard = target, server.endpoint, 0
        self._session = target.protocol.session(
            Peer(server.endpoint, self._socket.local, server.games), target.transport
        )
        self._station = Station(self._session, self._socket)
        self._jobs: deque[Callable[[float], None]] = deque()
        self._changed = threading.Condition()
        self._failure: NetkitError | None = None
        self._poller = Poller(signals=False).__enter__()
        self._thread = threading.Thread(target=self._keep_alive, daemon=True)
        self._thread.start()

    def join(self, **options: Any) -> Fields:
        session = self._session
        self._secrets.learn(options)
        self._send(lambda now: session.enter(options, now))
        self._await(lambda: session.is_in_game or session.failure, _JOIN_TIME_LIMIT)
        self._is_sending = False
        if not session.is_in_game:
            reason, session.failure = session.failure, None
            raise ExpectationError(
                f"expected to join: {reason!r}", list(self._inbox)[-NEAREST:], self._secrets.hide
            )
        return session.identity()

    def leave(self) -> None:
        self._do(self._session.stop)
        self._await(lambda: not self._session.is_in_game, GOODBYE_TIME)

    def send(self, message_type: str, /, **fields: Any) -> None:
        self._secrets.learn(fields)
        self._send(self._session.compose(message_type, fields))

    def send_bytes(self, payload: bytes) -> None:
        self._send(lambda _: self._session.send(payload, self._server))

    def close(self) -> None:
        if self._is_closed:
            return
        try:
            if self._session.is_in_game and self._failure is None:
                self.leave()
        except NegativeAnswerError:
            pass  # the server has gone, so there is nobody to say goodbye to
        finally:
            self._is_closed = True
            self._poller.wake()
            self._thread.join()
            self._poller.close()
            self._socket.close()

    def _require_server(self) -> None:
        target = replace(self._target, host=self._server.host, port=self._server.port)
        if target.transport == "tcp":
            if not self._station.is_open:  # which a live server may do to a bad client
                connect(self._server, "tcp").close()
            return
        if not target.protocol.answers_pings:
            return
        heard = self._heard
        with prober_for(target, AF_UNSPEC, 1.0, 0.5) as prober, Poller(signals=False) as poller:
            for _ in ping([prober], Schedule(1, 0.5, 1.0, deadline=3.0), poller):
                if prober.tracker.received or self._heard > heard:
                    return
        raise NegativeAnswerError(f"{self._server}: {prober.tracker.reason}")

    def _send(self, job: Callable[[float], None]) -> None:
        self._begin_sending()
        self._do(job)

    def _do(self, job: Callable[[float], None]) -> None:
        """Have the thread do something, since it alone may touch the session."""
        if self._failure is not None:
            raise self._failure
        self._jobs.append(job)
        self._poller.wake()
        self._await(lambda: not self._jobs, NEVER)

    def _await(self, outcome: Callable[[], Any], seconds: float) -> Any:
        found = None

        def is_decided() -> bool:
            nonlocal found
            found = outcome()
            return bool(found or self._failure)

        with self._changed:
            self._changed.wait_for(is_decided, None if seconds == NEVER else seconds)
        if self._failure is not None and not isinstance(found, Message):
            raise self._failure
        return found

    def _keep_alive(self) -> None:
        try:
            while not self._is_closed:
                while self._jobs:
                    self._jobs[0](time.monotonic())
                    self._station.flush()
                    self._tell(self._jobs.popleft)
                items = (
                    item
                    for _, item in take_turn([self._station], self._poller, time.monotonic() + 0.1)
                )
                packets = [
                    item.packet
                    for item in items
                    if isinstance(item, Traffic) and item.packet.src == self._server
                ]
                messages = [
                    message
                    for packet in packets
                    for message in self._decoder.decode(packet)
                    if self._session.concerns_user(message)
                ]
                for message in messages:
                    message.reveal_secrets()
                    self._heard += not message.problems
                self._tell(lambda: self._inbox.extend(messages))  # noqa: B023
        except NetkitError as error:
            self._failure = error
        finally:
            self._failure = self._failure or NegativeAnswerError("the client is closed")
            self._tell(lambda: None)

    def _tell(self, change: Callable[[], object]) -> None:
        with self._changed:
            change()
            self._changed.notify_all()
