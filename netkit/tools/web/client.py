"""A client for programs and scripts, on a web carrier."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from netkit.carriers.caller import PATIENCE
from netkit.carriers.messages import CarrierMessage
from netkit.carriers.observer import exchange_in
from netkit.carriers.player import GATEWAY_ERRORS, Errand, status_of
from netkit.core.facts import Reply, Request
from netkit.engine.client import Client
from netkit.engine.target import Target
from netkit.errors import NegativeAnswerError
from netkit.message import Fields, Message
from netkit.tools.web.stage import LiveStage


class WebClient(Client):
    """Its messages have nothing masked, since a script must be able to send back a token."""

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._player = target.web.player(target.path)
        self._stage = LiveStage(target)
        self._caller = self._stage.caller()
        self._inbox = self._caller.inbox
        self._stage.listener = lambda _, message: message.reveal_secrets()

    def join(self, **options: Any) -> Fields:
        self._secrets.learn(options)
        identity: Fields = self._run(self._player.joining(options))
        self._is_sending = False
        return identity

    def leave(self) -> None:
        self._player.leave(self._caller)

    def send(self, message_type: str, /, **fields: Any) -> None:
        self._secrets.learn(fields)
        self._run(self._player.compose(message_type, fields))

    def send_bytes(self, payload: bytes) -> None:
        self._run(self._player.compose_bytes(payload))

    def close(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            with self._stage, suppress(NegativeAnswerError):
                self.leave()

    def _require_server(self) -> None:
        caller, player, answers = self._caller, self._player, list[Message]()
        probe, asked = player.ping().probe(0), set[float]()

        def hear(_: object, message: Message) -> None:
            message.reveal_secrets()
            exchange = exchange_in(message) if isinstance(message, CarrierMessage) else None
            if isinstance(exchange, Request) and message.receiver == self._stage.server.endpoint:
                asked.add(exchange.key)
            elif isinstance(exchange, Reply) and exchange.key in asked and message in self._inbox:
                self._inbox.remove(message)
                answers.append(message)

        if caller.loss is None and (caller.agent.is_listening or not caller.has_begun):
            earlier, self._stage.listener = self._stage.listener, hear
            try:
                player.ping().prepare(caller) if not caller.has_begun else None
                self._stage.begin(caller, probe)
                self._stage.wait(PATIENCE, lambda: answers or caller.loss)
            finally:
                self._stage.listener = earlier
            if failure := caller.loss or (player.rejection(answers[0]) if answers else "no answer"):
                raise NegativeAnswerError(failure)
            if (status := status_of(answers[0])) in GATEWAY_ERRORS:
                raise NegativeAnswerError(f"a gateway answers for it, with status {status}")
        if caller.loss is not None:
            raise NegativeAnswerError(caller.loss)

    def _run(self, errand: Errand) -> Any:
        self._begin_sending()
        return errand(self._caller)

    def _await(self, outcome: Callable[[], Any], seconds: float) -> Any:
        if self._is_closed:
            raise NegativeAnswerError("the client is closed")
        found = None

        def is_decided() -> bool:
            nonlocal found
            found = outcome()
            return bool(found)

        self._stage.wait(seconds, is_decided)
        return found
