"""`send` inside a lobby: join, send, leave."""

from collections.abc import Iterator

from netkit.core.node import NEVER
from netkit.core.session import SendOptions, SendSession
from netkit.core.timer import Timer
from netkit.games.hpw.client.member import LobbyMember
from netkit.games.hpw.codec import encode
from netkit.games.hpw.decoder import is_introduction
from netkit.games.hpw.settings import HpwClientSettings
from netkit.message import Endpoint, Fields, Message

KEYS = {
    **{arrow: arrow for arrow in ("up", "down", "left", "right")},
    "w": "up",
    "s": "down",
    "a": "left",
    "d": "right",
    " ": "shoot",
    "z": "shoot",
    "x": "bomb",
    "f": "focus",
    "m": "mode",
}

_SETTLE_TIME = 0.05
"""Long enough, on a LAN, to learn that the port is closed or the game paused."""
_TAP_TIME = 0.2
"""A terminal does not report a key's release, so a key counts as held for this long."""


class _Sender(LobbyMember, SendSession):
    def __init__(self, server: Endpoint, settings: HpwClientSettings) -> None:
        super().__init__(server, settings)
        self._peer = server
        self._is_introduced = False
        self.wanted_frame: int | None = None

    def concerns_user(self, message: Message) -> bool:
        kind, fields, is_ours = message.type, message.fields(), message.packet.dst == self._peer
        if message.problems:
            return True
        if kind == "buttons":
            return is_ours or fields["frame"] == self.wanted_frame
        if is_introduction(kind, fields):
            is_first, self._is_introduced = not self._is_introduced, True
            return is_first
        return kind not in ("connected", "ping")


class Visit(_Sender):
    def __init__(
        self,
        server: Endpoint,
        payloads: Iterator[bytes],
        order: SendOptions,
        wanted_frame: int | None,
    ) -> None:
        super().__init__(server, order.settings)
        self._payloads, self._order = payloads, order
        self._next = next(payloads, None)
        self._due: float | None = None
        self._obeys_pause = order.type.lower() == "buttons"
        self.wanted_frame = wanted_frame
        self._is_answered = wanted_frame is None
        self._was_paused = False

    def on_packet(self, kind: str, fields: Fields, source: Endpoint, now: float) -> None:
        if kind == "buttons" and fields["frame"] == self.wanted_frame:
            self._is_answered = True
            self._due = now if self._next is None else self._due
        elif kind == "pause" and self._obeys_pause and self._next is not None:
            self.failure = "the game is paused, and no buttons may be sent; need_sync resumes it"
            self.stop(now)

    def advance(self, now: float) -> float:
        deadline = super().advance(now)
        self._due = now + _SETTLE_TIME if self._due is None else self._due
        while now >= self._due and not self.finished:
            if self._next is None:
                self._conclude(now)
                break
            self._was_paused |= self.is_paused
            self.send(self._next, self._peer)
            self._next = next(self._payloads, None)
            linger = _SETTLE_TIME if self.wanted_frame is None else self._order.wait
            self._due += linger if self._next is None else self._order.interval
            if not self._order.interval:
                break
        return NEVER if self.finished else min(deadline, self._due)

    def _conclude(self, now: float) -> None:
        if not self._is_answered:
            text = f"{self._peer} did not send frame {self.wanted_frame} in {self._order.wait:g} s"
            if self._was_paused:  # then the need_sync was for ending the pause
                self.report("warning", text)
            else:
                self.failure = f"{text}; it may be too old, or yet to come (see --frame)"
        self.stop(now)


class Keyboardist(_Sender):
    def __init__(self, server: Endpoint, settings: HpwClientSettings) -> None:
        super().__init__(server, settings)
        self._shown_keys: object = None
        self._frame = settings.frame
        self._frames = Timer(1 / settings.rate)
        self._releases: dict[str, float] = {}

    def press(self, key: str, now: float) -> None:
        if key in KEYS:
            self._releases[KEYS[key]] = now + _TAP_TIME

    def advance(self, now: float) -> float:
        deadline = super().advance(now)
        if self.is_paused or self.finished:
            return deadline
        if self._frames.fires(now):
            held = [key for key, release in self._releases.items() if now < release]
            self.send(encode("buttons", frame=self._frame % 2**32, keys=held), self._peer)
            self._frame += 1
        return min(deadline, self._frames.due)

    def concerns_user(self, message: Message) -> bool:
        """Of our own buttons, only the changes."""
        if message.type != "buttons" or message.packet.dst != self._peer:
            return super().concerns_user(message)
        keys, earlier = message.fields()["keys"], self._shown_keys
        self._shown_keys = keys
        return bool(keys != earlier)
