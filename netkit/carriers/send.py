"""`send` through a carrier."""

from collections import Counter
from collections.abc import Callable

from netkit.carriers.client import CarrierSession
from netkit.core.session import SendOptions, SendSession, SessionTask
from netkit.core.steps import NOW, Steps, Wait
from netkit.errors import NegativeAnswerError
from netkit.message import Message

_REPLY_TYPES = {"ping": "pong", "pingreq": "pingresp"}


class CarrierSend(SessionTask[None], SendSession):
    """Sends, waits for what that invites, and fails if the server refuses or breaks off."""

    session: CarrierSession

    def __init__(
        self,
        name: str,
        session: CarrierSession,
        compose: Callable[[], Steps[None]],
        options: SendOptions,
    ) -> None:
        """`name` is the protocol's, and `compose` sends the message once."""
        super().__init__(session, self._steps(compose))
        self._name, self.options = name, options
        self._owed: Counter[str] = Counter()
        self._is_answered = self._has_subscribed = False

    def concerns_user(self, message: Message) -> bool:
        is_notable = self._is_own(message) or self.session.refusal_in(message) or message.problems
        return bool(is_notable) and self.leaving is None

    def on_message(self, message: Message, *, is_incoming: bool) -> None:
        super().on_message(message, is_incoming=is_incoming)
        self._has_subscribed |= message.type == "subscribe"
        if self._is_own(message):
            self._is_answered = is_incoming and message.type != "close"
            self.count(message, is_incoming=is_incoming)

    def count(self, message: Message, *, is_incoming: bool) -> None:
        """Keep account of the replies that are owed."""
        if is_incoming:
            self._owed[message.type] -= 1
        elif message.type in _REPLY_TYPES:
            self._owed[_REPLY_TYPES[message.type]] += 1

    def await_replies(self) -> Steps[None]:
        if self.session.has_invited_messages:
            yield Wait(self.options.wait, lambda: self.session.is_disconnected)

    def shortfall(self) -> str | None:
        """The failure, if a reply that is owed has not come."""
        waited = f"from {self.session.peer.endpoint} in {self.options.wait:g} s"
        return next((f"no {reply} {waited}" for reply in +self._owed), None)

    def _is_own(self, message: Message) -> bool:
        return self.session.is_shown(message, self._name)

    def _steps(self, compose: Callable[[], Steps[None]]) -> Steps[None]:
        session = self.session
        yield from compose()
        due = yield NOW
        for _ in range(self.options.count - 1):
            due += self.options.interval
            yield Wait(due - (yield NOW))
            yield from compose()
        yield from self.await_replies()
        if session.refusal is not None:
            raise NegativeAnswerError(f"the server refused: {session.refusal}")
        # A subscription is owed whatever is published until the end. Others may be done by then.
        if session.fault and (self._has_subscribed or not self._is_answered):
            raise NegativeAnswerError(session.fault)
        if shortfall := self.shortfall():
            raise NegativeAnswerError(shortfall)
