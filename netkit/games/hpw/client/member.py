"""Being in a lobby. The server never confirms a join, so a client keeps introducing itself."""

from netkit.core.node import NEVER, Node
from netkit.core.timer import Timer
from netkit.games.hpw.codec import accept, encode, packets
from netkit.games.hpw.codec.constants import ANNOUNCEMENT_PERIOD
from netkit.games.hpw.settings import PlayerSettings
from netkit.message import Endpoint, Fields

SERVER_TIMEOUT = 5.0


class LobbyMember(Node):
    def __init__(
        self, server: Endpoint | None, settings: PlayerSettings, period: float = ANNOUNCEMENT_PERIOD
    ) -> None:
        super().__init__()
        self.server = server
        self.is_paused = False
        self.last_heard: float | None = None
        self._settings = settings
        self._period = Timer(period)

    def on_period(self, server: Endpoint, now: float) -> None:
        self.introduce(server)
        self.send(encode("connected", self._settings.dialect), server)

    def on_packet(self, kind: str, fields: Fields, source: Endpoint, now: float) -> None:
        """Any good packet, after the usual replies have been sent."""

    def on_dismissed(self, reason: str, now: float) -> None:
        self.failure, self.finished = reason, True

    def introduce(self, to: Endpoint) -> None:
        self.send(packets.introduction(self._settings), to)

    def receive(self, payload: bytes, source: Endpoint, now: float) -> None:
        kind, fields = accept(payload)
        if not kind:
            return
        if kind == "ping" and fields["resend"]:
            self.send(packets.ping_reply(fields), source)
        elif kind in ("pause", "need_sync"):
            self.is_paused = kind == "pause"
        if source == self.server:
            self.last_heard = now
            if kind == "disconnect":
                what = "removed us" if fields["disconnect_you"] else "has closed"
                self.on_dismissed(f"{source} {what}", now)
        self.on_packet(kind, fields, source, now)

    def advance(self, now: float) -> float:
        if self.server is None or self.finished:
            return NEVER
        if self._period.fires(now):
            self.on_period(self.server, now)
        return self._period.due

    def stop(self, now: float) -> None:
        if self.server is not None and not self.finished:
            self.send(
                encode("disconnect", self._settings.dialect, disconnect_you=False), self.server
            )
        self.finished = True


class HpwSpectator(LobbyMember):
    """Presses nothing, and pings the server so that there is a round trip to show."""

    def __init__(self, server: Endpoint, settings: PlayerSettings) -> None:
        super().__init__(server, settings, period=0.5)

    def on_period(self, server: Endpoint, now: float) -> None:
        super().on_period(server, now)
        self.send(encode("ping", time=now, resend=True), server)
        if self.last_heard is None:
            self.last_heard = now
        elif now - self.last_heard > SERVER_TIMEOUT:
            self.on_dismissed(f"no answer from {server} in {SERVER_TIMEOUT:g} s", now)
