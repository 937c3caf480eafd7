"""H.P.W for scripts and the Python API."""

from collections.abc import Callable

from netkit.core.node import NEVER
from netkit.core.timer import Timer
from netkit.errors import unknown_name
from netkit.games.hpw.client.member import LobbyMember
from netkit.games.hpw.client.send import default_fields, message_kind
from netkit.games.hpw.codec import Dialect, encode
from netkit.games.hpw.settings import HpwClientSettings
from netkit.message import Endpoint, Fields, Message
from netkit.protocol import Session

_JOIN_TIME = 3.0
_JOIN_PING_PERIOD = 0.5
_JOIN_PING_TIME = 271828.0
"""Marks the pings of a join, whose echoes are not the user's."""


class HpwSession(LobbyMember, Session):
    """A server never confirms a join, so any packet from it is taken to."""

    def __init__(self, server: Endpoint, dialect: Dialect) -> None:
        super().__init__(None, HpwClientSettings(dialect=dialect))
        self._address = server
        self._join_deadline = NEVER
        self._join_pings = Timer(_JOIN_PING_PERIOD)

    def compose(self, message_type: str, fields: Fields) -> Callable[[float], None]:
        kind, settings = message_kind(message_type), HpwClientSettings(**vars(self._settings))
        payload = encode(kind, settings.dialect, **default_fields(kind, settings) | fields)
        return lambda _: self.send(payload, self._address)

    def enter(self, options: Fields, now: float) -> None:
        for name in options.keys() - {"name"}:
            raise unknown_name("option of join", name, ("name",))
        self._settings = HpwClientSettings(
            str(options.get("name", "netkit")), self._settings.dialect
        )
        self.server, self.finished, self._join_deadline = self._address, False, now + _JOIN_TIME
        self.introduce(self._address)

    def on_packet(self, kind: str, fields: Fields, source: Endpoint, now: float) -> None:
        if self._join_deadline != NEVER:
            self.is_in_game, self._join_deadline = not self.finished, NEVER

    def advance(self, now: float) -> float:
        if self._join_deadline == NEVER:
            return super().advance(now)
        if now >= self._join_deadline:
            self.failure = f"no answer from {self._address} in {_JOIN_TIME:g} s"
            self.stop(now)
            return NEVER
        due = super().advance(now)
        if self._join_pings.fires(now):
            self.send(encode("ping", time=_JOIN_PING_TIME, resend=True), self._address)
        return min(due, self._join_pings.due, self._join_deadline)

    def concerns_user(self, message: Message) -> bool:
        return message.type != "ping" or message.fields().get("time") != _JOIN_PING_TIME

    def stop(self, now: float) -> None:
        super().stop(now)
        self.server, self.is_in_game, self._join_deadline = None, False, NEVER
