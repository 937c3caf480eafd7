"""The sources that `watch` can follow."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from netkit.capture.live import LiveCapture
from netkit.capture.source import CaptureSource
from netkit.core.node import NEVER
from netkit.engine.decoding import Decoding
from netkit.engine.dispatch import Choice
from netkit.engine.locate import locate
from netkit.engine.runner import drive, take_turn
from netkit.engine.target import Target
from netkit.errors import DamagedCaptureError, NegativeAnswerError, NetkitError
from netkit.message import Message
from netkit.net.failures import UnreachableError
from netkit.net.poller import Poller
from netkit.net.transports.sockets import Station, Traffic
from netkit.net.udp import UdpSocket
from netkit.protocol import Game, Peer
from netkit.tools.watch.playback import Playback

_SILENCE_BEFORE_KNOCK = 0.5


class Source(ExitStack, ABC):
    keys = ""
    """A legend for `press`."""

    def __init__(self, title: str) -> None:
        super().__init__()
        self.title = title
        self.games: Sequence[Game] = ()
        self.is_over = False
        self.failure: NetkitError | None = None
        self._start = time.time()

    @abstractmethod
    def poll(self, until: float, poller: Poller) -> list[Message]:
        """Some of the messages that come by `until`, on the monotonic clock."""

    @property
    def now(self) -> float:
        """On the clock of the messages."""
        return time.time()

    @property
    def elapsed(self) -> float:
        return self.now - self._start

    def status(self) -> str:
        return ""

    def remarks(self) -> list[str]:
        return []

    def press(self, key: str) -> list[Message]:
        return []


class FileSource(Source):
    keys = "space pause   n step   + - speed"

    def __init__(self, source: CaptureSource, choice: Choice, speed: float) -> None:
        super().__init__(source.name)
        self._decoding = Decoding(choice, is_live=not source.is_seekable)
        self._playback = Playback(self._messages(source), speed)
        self._start = self._playback.start
        self._polled_at: float | None = None
        if self._playback.is_over:
            raise self.failure or NegativeAnswerError(f"no messages found in {source.name}")

    @property
    def now(self) -> float:
        return self._playback.now

    def poll(self, until: float, poller: Poller) -> list[Message]:
        self._polled_at = self._polled_at or time.monotonic()
        poller.wait([], min(until, self._polled_at + self._playback.wait))
        earlier, self._polled_at = self._polled_at, time.monotonic()
        messages = self._playback.advance(self._polled_at - earlier)
        self.is_over = self._playback.is_over
        return messages

    def status(self) -> str:
        if self._playback.is_over:
            return "the end" if self.failure is None else "damaged here"
        return "paused" if self._playback.is_paused else f"{self._playback.speed:g}x"

    def remarks(self) -> list[str]:
        return self._decoding.remarks()

    def press(self, key: str) -> list[Message]:
        if key in ("n", ".", "right"):
            return self._playback.step()
        if key == " ":
            self._playback.is_paused = not self._playback.is_paused
        elif key in ("+", "=", "up", "-", "down"):
            self._playback.change_speed(0.5 if key in ("-", "down") else 2)
        return []

    def _messages(self, source: CaptureSource) -> Iterator[Message]:
        try:
            for batch in self._decoding.messages(source.batches()):
                yield from batch
        except DamagedCaptureError as error:
            self.failure = error


class InterfaceSource(Source):
    def __init__(self, names: Sequence[str], bpf: str | None, choice: Choice) -> None:
        super().__init__(", ".join(names))
        self._capture = self.enter_context(LiveCapture(names, bpf))
        self._decoding = Decoding(choice, is_live=True)
        self._batches: Iterator[list[Message]] | None = None

    @property
    def now(self) -> float:
        return time.time() + self._decoding.clock_offset

    def poll(self, until: float, poller: Poller) -> list[Message]:
        self._batches = self._batches or self._decoding.messages(
            self._capture.batches(NEVER, poller)
        )
        return next(self._batches, [])

    def status(self) -> str:
        dropped = self._capture.dropped()
        return f"{dropped:,} dropped" if dropped else "live"

    def remarks(self) -> list[str]:
        dropped = self._capture.dropped()
        return [
            *([f"{dropped:,} frames dropped by the kernel"] if dropped else []),
            *self._decoding.remarks(),
        ]


class TargetSource(Source):
    """Joins the game to see it, which needs no privilege."""

    def __init__(self, target: Target) -> None:
        server = locate(target, listen=True)
        super().__init__(target.url(server.endpoint))
        self.games = server.games
        sock = self.enter_context(UdpSocket.facing(server.endpoint))
        self._station = Station(
            target.protocol.spectator(Peer(server.endpoint, sock.local, server.games)), sock
        )
        self._decoder = target.protocol.decoder()
        self._server, self._pinger = server.endpoint, target.protocol.pinger(target.transport)
        self._door: UdpSocket | None = None
        self._has_heard = False
        self.callback(self._leave)

    def poll(self, until: float, poller: Poller) -> list[Message]:
        traffic = [
            item
            for _, item in take_turn([self._station], poller, until)
            if isinstance(item, Traffic)
        ]
        node = self._station.node
        self.is_over = node.finished
        self.failure = NegativeAnswerError(node.failure) if node.failure else None
        self._has_heard |= any(not item.outgoing for item in traffic)
        if not self._has_heard and self.elapsed > _SILENCE_BEFORE_KNOCK:
            try:
                self._knock()
            except UnreachableError as error:
                self.is_over, self.failure = True, error
        return [message for item in traffic for message in self._decoder.decode(item.packet)]

    def status(self) -> str:
        return "joined to watch"

    def _knock(self) -> None:
        """Ping once. Only a connected socket learns of a closed port, and ours must hear anyone."""
        if self._door is not None:
            list(self._door.receive())
        elif self._pinger is not None:
            self._door = self.enter_context(UdpSocket.connected(self._server))
            try:
                self._door.send(self._pinger.request(1), self._server)
            except OSError as error:
                raise UnreachableError(self._server, error) from None

    def _leave(self) -> None:
        with Poller() as poller:
            for _ in drive([self._station], poller, duration=0):
                pass
