"""`send` of a profile's message."""

from netkit.carriers.send import CarrierSend
from netkit.core.steps import Steps, Wait
from netkit.message import Message
from netkit.profile.session import ProfileSession

_AFTER_LAST_REPLY = 0.2


class ProfileSend(CarrierSend):
    """A `send` of a profile's message, which needs a reply only if it is the ping's request."""

    session: ProfileSession
    _sent = _replies = 0
    _is_ping = _has_heard = False

    def count(self, message: Message, *, is_incoming: bool) -> None:
        pinger = self.session.pinger
        if is_incoming:
            self._has_heard |= self._sent > 0
            self._replies += bool(not self._is_ping or (pinger and pinger.reply_in(message)))
        elif not self._sent:
            self._sent, self._replies = 1, 0
            self._is_ping = bool(self.options.type and pinger and pinger.is_request(message))

    def await_replies(self) -> Steps[None]:
        """The wait ends early once each message has its reply, where nothing else is expected."""
        session, seconds = self.session, self.options.wait
        if not session.has_invited_messages:
            return
        is_quiet = session.carrier is None and not session.is_in_game

        def is_answered() -> bool:
            return (is_quiet or self._is_ping) and self._replies >= self.options.count

        end = seconds + (yield Wait(0))
        now = yield Wait(seconds, lambda: session.is_disconnected or is_answered())
        yield Wait(min(_AFTER_LAST_REPLY, end - now), lambda: session.is_disconnected)

    def shortfall(self) -> str | None:
        if self._replies or not self._is_ping:
            return None
        peer = self.session.peer.endpoint
        if self.session.is_disconnected:
            return f"{peer} closed the connection"
        remark = "; what it sent is not a valid one" if self._has_heard else ""
        return f"no answer from {peer} in {self.options.wait:g} s{remark}"
