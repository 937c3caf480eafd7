"""The sources that `watch` can follow."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress

from netkit.capture.key_log import KeyLog
from netkit.capture.live import LiveCapture
from netkit.capture.source import CaptureSource
from netkit.core.discovery import Game
from netkit.core.node import NEVER, Node
from netkit.core.session import Pinger
from netkit.engine.decoding import Decoding
from netkit.engine.dispatch import Choice
from netkit.engine.locate import locate
from netkit.engine.runner import Monitor, Runner
from netkit.engine.target import Target
from netkit.errors import DamagedCaptureError, NegativeAnswerError, NetkitError
from netkit.message import Message
from netkit.net.clock import clock
from netkit.net.failures import UnreachableError
from netkit.net.poller import Poller
from netkit.net.transports import Traffic
from netkit.protocol import Pingable, Watchable
from netkit.tools.watch.playback import Playback

_SILENCE_BEFORE_PING = 0.5


class Source(ExitStack, ABC):
    keys = ""
    """A legend for `press`."""

    def __init__(self, title: str) -> None:
        super().__init__()
        self.title = title
        self.games: Sequence[Game] = ()
        self.is_over = False
        self.failure: NetkitError | None = None
        self._start = clock()

    @abstractmethod
    def poll(self, until: float, poller: Poller) -> list[Message]:
        """Return some of the messages that come by `until`, on the monotonic clock."""

    @property
    def now(self) -> float:
        """The time on the clock of the messages."""
        return clock()

    @property
    def elapsed(self) -> float:
        return self.now - self._start

    @abstractmethod
    def status(self) -> str: ...

    def remarks(self) -> list[str]:
        return []

    def press(self, key: str) -> list[Message]:
        return []


class FileSource(Source):
    keys = "space pause   n step   + - speed"

    def __init__(self, source: CaptureSource, choice: Choice, speed: float) -> None:
        super().__init__(source.name)
        self._decoding = Decoding(choice, source.keys, is_live=not source.is_seekable)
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
    def __init__(
        self, names: Sequence[str], bpf: str | None, choice: Choice, keys: KeyLog | None
    ) -> None:
        super().__init__(", ".join(names))
        self._capture = self.enter_context(LiveCapture(names, bpf))
        self._decoding = Decoding(choice, keys, is_live=True)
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

    def __init__(self, runner: Runner, target: Target) -> None:
        protocol, server = target.protocol.require(Watchable), locate(target, listen=True)
        super().__init__(server.url)
        self._runner, self._server = runner, server
        self.games, self._status = server.games, protocol.watching
        monitor = Monitor(protocol, server.endpoint.port)
        self._transport = runner.connect(server, protocol.spectator, monitor, hears_anyone=True)
        pinger = protocol.pinger(server.peer()) if isinstance(protocol, Pingable) else None
        self._ping = (
            pinger.request(1) if isinstance(pinger, Pinger) and target.transport == "udp" else None
        )
        self.callback(self._leave)

    def poll(self, until: float, poller: Poller) -> list[Message]:
        messages: list[Message] = []
        try:
            for transport, report in self._runner.poll(until):
                if transport is self._transport and isinstance(report, Traffic):
                    messages += report.messages
                    self._ping = self._ping if report.outgoing else None
            if self._ping is not None and self.elapsed > _SILENCE_BEFORE_PING:
                self._test_port(self._ping)
        except UnreachableError as error:
            self.is_over, self.failure = True, error
        else:
            node = self._transport.node
            self.is_over = node.finished
            self.failure = NegativeAnswerError(node.failure) if node.failure else None
        return messages

    def status(self) -> str:
        return self._status

    def _test_port(self, ping: bytes) -> None:
        """Ping once. Only a connected socket learns of a closed port, and ours must hear anyone."""
        self._ping = None
        self._runner.connect(self._server, lambda _: Node(), None).node.send(
            ping, self._server.endpoint
        )

    def _leave(self) -> None:
        with suppress(UnreachableError):
            for _ in self._runner.run(self._transport, duration=0):
                pass
