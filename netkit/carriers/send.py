"""`send` through a carrier."""

from collections import Counter
from collections.abc import Callable

from netkit.carriers.client import CarrierSession
from netkit.carriers.messages import as_carrier_message
from netkit.core.session import SendOptions, SendSession, SessionTask
from netkit.core.steps import Steps, Wait
from netkit.errors import NegativeAnswerError
from netkit.message import Message

_REPLY_TYPES = {"ping": "pong", "pingreq": "pingresp"}
_HARMLESS_CLOSE_CODES = (None, 1000, 1001, 1005)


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
        super().__init__(session, self._steps(compose, options))
        self._name = name
        self._refusal: str | None = None
        self._owed: Counter[str] = Counter()
        self._is_answered = self._has_subscribed = False

    def concerns_user(self, message: Message) -> bool:
        is_notable = self._is_own(message) or _refusal_in(message) or message.problems
        return bool(is_notable) and self.leaving is None

    def on_message(self, message: Message, *, is_incoming: bool) -> None:
        super().on_message(message, is_incoming=is_incoming)
        self._refusal = self._refusal or _refusal_in(message)
        self._has_subscribed |= message.type == "subscribe"
        if self._is_own(message):
            self._is_answered = is_incoming and message.type != "close"
            if is_incoming:
                self._owed[message.type] -= 1
            elif message.type in _REPLY_TYPES:
                self._owed[_REPLY_TYPES[message.type]] += 1

    def _is_own(self, message: Message) -> bool:
        return message.protocol == self._name and message.type not in self.session.upkeep

    def _steps(self, compose: Callable[[], Steps[None]], options: SendOptions) -> Steps[None]:
        session = self.session
        for number in range(options.count):
            yield Wait(options.interval if number else 0)
            yield from compose()
        if session.has_invited_messages:
            yield Wait(options.wait, lambda: session.is_disconnected)
        if self._refusal is not None:
            raise NegativeAnswerError(f"the server refused: {self._refusal}")
        # A subscription is owed whatever is published until the end. Others may be done by then.
        if session.fault and (self._has_subscribed or not self._is_answered):
            raise NegativeAnswerError(session.fault)
        for reply in +self._owed:
            raise NegativeAnswerError(
                f"no {reply} from {session.peer.endpoint} in {options.wait:g} s"
            )


def _refusal_in(message: Message) -> str | None:
    carried = as_carrier_message(message)
    # A refused Engine.IO transport is followed by another, or else the command itself fails.
    if carried is None or carried.protocol == "engineio" or carried.from_client:
        return None
    code = carried.content.get("code") if carried.protocol == "websocket" else None
    return carried.refusal if code in _HARMLESS_CLOSE_CODES else f"close code {code}"
