"""Players that press buttons by themselves: the server's bots, and a guest in another's lobby."""

from dataclasses import replace
from functools import lru_cache
from random import Random, randrange

from netkit.core.node import NEVER
from netkit.core.session import Peer
from netkit.games.hpw.client import LobbyMember
from netkit.games.hpw.codec import accept, encode
from netkit.games.hpw.codec.constants import ANNOUNCEMENT_PERIOD
from netkit.games.hpw.decoder import is_announcement
from netkit.games.hpw.model import FrameClock
from netkit.games.hpw.settings import HpwServerSettings
from netkit.message import Endpoint, Fields

SYNC_WINDOW = 10.0
"""How many seconds of past frames a NEED_SYNC may ask for."""

_MOVES = ((), ("up",), ("down",), ("left",), ("right",), ("up", "left"), ("down", "right"))
_ACTIONS = ((), ("shoot",), ("shoot",), ("focus", "shoot"), ("bomb",))
_PRESS_TIME = 0.4


class BotInput:
    """A bot's buttons. They are a function of the frame, so any can be sent again."""

    def __init__(self, clock: FrameClock, seed: int | None, number: int = 0) -> None:
        """Bots that share a seed differ by `number`."""
        seed = randrange(2**32) if seed is None else seed
        self._clock, self._seed = clock, f"{seed} {number}" if number else str(seed)
        self._next_frame: int | None = None

    def due(self) -> list[bytes]:
        """Return a packet for each frame since the last call."""
        current = self._clock.frame
        first = current if self._next_frame is None else self._next_frame
        self._next_frame = current + 1
        return [] if self._clock.is_paused else [self._packet(f) for f in range(first, current + 1)]

    def restart(self) -> None:
        self._next_frame = None

    def again(self, frame: int) -> bytes | None:
        age = self._clock.frame - frame
        return self._packet(frame) if 0 <= age <= SYNC_WINDOW * self._clock.rate else None

    def _packet(self, frame: int) -> bytes:
        press = int(frame / self._clock.rate / _PRESS_TIME)
        return encode("buttons", frame=frame % 2**32, keys=_keys(self._seed, press))


@lru_cache(maxsize=64)
def _keys(seed: str, press: int) -> tuple[str, ...]:
    random = Random(f"{seed} {press}")
    return random.choice(_MOVES) + random.choice(_ACTIONS)


class _AutoPlayer(LobbyMember):
    def __init__(
        self, server: Endpoint | None, settings: HpwServerSettings, clock: FrameClock, number: int
    ) -> None:
        super().__init__(server, settings, min(ANNOUNCEMENT_PERIOD, settings.timeout / 3))
        self._clock, self._input = clock, BotInput(clock, settings.seed, number)

    def on_packet(self, kind: str, fields: Fields, source: Endpoint, now: float) -> None:
        if kind == "need_sync" and (buttons := self._input.again(fields["frame"])):
            self.send(buttons, source)

    def _press(self, server: Endpoint) -> None:
        for buttons in self._input.due():
            for player in (server, *self._clock.remote_players):
                self.send(buttons, player)


class HpwBot(_AutoPlayer):
    """A bot in the server's process. It learns the other players from the clock that they share."""

    def __init__(
        self, number: int, settings: HpwServerSettings, clock: FrameClock, peer: Peer
    ) -> None:
        super().__init__(peer.endpoint, replace(settings, name=f"bot {number}"), clock, number)
        clock.bots.add(peer.local)
        self._greeted: set[Endpoint] = set()

    def advance(self, now: float) -> float:
        deadline = super().advance(now)
        for newcomer in self._clock.remote_players.keys() - self._greeted:
            self.introduce(newcomer)
        self._greeted = set(self._clock.remote_players)
        if self.server is not None:
            self._press(self.server)
        return deadline  # the server's own deadline covers the next frame

    def on_period(self, server: Endpoint, now: float) -> None:
        super().on_period(server, now)
        self._greeted.clear()


class HpwGuest(_AutoPlayer):
    """A player in another's lobby. With no server given, it joins whichever it hears next."""

    def __init__(self, server: Endpoint | None, settings: HpwServerSettings) -> None:
        super().__init__(server, settings, FrameClock(settings.rate), number=0)
        self._joins_any_lobby = server is None
        self._is_synced = False

    def overhear(self, payload: bytes, source: Endpoint, now: float) -> None:
        kind, fields = accept(payload)
        if self.server is None and is_announcement(kind, fields):
            self.server, self.last_heard = source, now
            name = fields["nickname"]
            self.report("found", f'found "{name}" at {source}', name=name, src=source)

    def on_packet(self, kind: str, fields: Fields, source: Endpoint, now: float) -> None:
        super().on_packet(kind, fields, source, now)
        if kind == "buttons" and source == self.server and not self._is_synced:
            self._is_synced = True
            self._clock.frame = fields["frame"]
            self._clock.resume()
            self._input.restart()
            self.report(
                "joined", f"playing with {source}, from frame {fields['frame']}", src=source
            )
        elif kind == "chat":
            self.report("chat", f"{source} says: {fields['text']}", said=fields["text"], src=source)
        elif kind == "pause":
            self._clock.is_paused = True
        elif kind == "need_sync" and self._clock.is_paused:
            self._clock.resume()

    def on_dismissed(self, reason: str, now: float) -> None:
        if not self._joins_any_lobby:
            super().on_dismissed(reason, now)
            return
        self.report("left", f"{reason}; listening for another lobby")
        self.server, self._is_synced = None, False

    def advance(self, now: float) -> float:
        self.give_up_if_silent(now)
        deadline, next_frame = super().advance(now), NEVER
        if self.server is not None and self._is_synced and not self.finished:
            next_frame = self._clock.advance(now)
            self._press(self.server)
        return min(deadline, next_frame)
