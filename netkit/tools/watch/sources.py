"""The sources that `watch` can follow."""

import os
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import takewhile
from pathlib import Path
from typing import cast

from netkit.capture.live import LiveCapture
from netkit.capture.reader import STDIN
from netkit.capture.source import CaptureSource
from netkit.capture.writer import CaptureWriter
from netkit.core.discovery import Game
from netkit.core.node import NEVER, Node
from netkit.core.session import Pinger
from netkit.engine.decode_setup import DecodeSetup
from netkit.engine.decoding import Decoding
from netkit.engine.locate import locate
from netkit.engine.runner import Monitor, Runner
from netkit.engine.target import Target
from netkit.errors import DamagedCaptureError, NegativeAnswerError, NetkitError
from netkit.message import Frame, Message
from netkit.net.clock import clock
from netkit.net.failures import UnreachableError
from netkit.net.poller import Poller
from netkit.net.transports import Traffic
from netkit.protocol import Pingable, Watchable

Batches = Iterator[tuple[Sequence[Frame], Sequence[Message]]]

_SILENCE_BEFORE_PING = 0.5
_HEARTBEAT = 0.1


class Source(ExitStack, ABC):
    is_endless = True
    is_live = True
    """Whether it is shown as it comes, and not played at its recorded pace."""
    may_block = False
    """Whether a read may wait for ever, whatever the poller is asked."""

    def __init__(self, title: str, setup: DecodeSetup, poller: Poller) -> None:
        super().__init__()
        self.title, self.setup, self.poller = title, setup, poller
        self.games: Sequence[Game] = ()
        self.status = "live"
        self.dropped = 0
        """How many frames the kernel had no room for."""
        self.hints: list[str] = []
        self.has_traffic = False
        """Whether a message has come, from anyone but netkit."""
        self.failure: NetkitError | None = None

    @abstractmethod
    def batches(self) -> Batches:
        """Frames and their messages, until it ends or the poller is stopped. Some are empty."""

    @property
    def now(self) -> float | None:
        """The time on the clock of the messages, if that clock is running."""
        return None

    def share_read(self) -> float | None:
        return None

    def remarks(self) -> list[str]:
        return []

    def is_read_from(self, path: Path) -> bool:
        return False


class _FrameSource(Source):
    _decoding: Decoding | None = None

    def remarks(self) -> list[str]:
        return self._decoding.remarks() if self._decoding else []

    def _decoded(self, batches: Iterable[list[Frame]]) -> Batches:
        setup = self.setup
        batches = setup.settle(batches, self.hints.append, is_live=self.is_endless)
        self._decoding = decoding = Decoding(setup.choice, setup.keys, is_live=self.is_endless)
        for packets, frames in decoding.packets(batches):
            messages = decoding.decode(packets)
            self.has_traffic |= bool(messages)
            yield frames, messages


class FileSource(_FrameSource):
    def __init__(
        self, paths: Sequence[str], setup: DecodeSetup, poller: Poller, *, is_paced: bool = False
    ) -> None:
        """A pipe is live, unless it `is_paced`."""
        capture = CaptureSource(paths, setup.keys)
        super().__init__("standard input" if capture.name == STDIN else capture.name, setup, poller)
        # A pipe is left to `batches`, since closing it would wait for a read that is blocked.
        self._capture = self.enter_context(capture) if capture.is_seekable else capture
        self._files = [os.stat(sys.stdin.fileno() if p == STDIN else p) for p in paths]  # noqa: PTH116
        self.is_endless = self.may_block = not capture.is_seekable
        self.is_live = self.is_endless and not is_paced

    def batches(self) -> Batches:
        frames = takewhile(lambda _: not self.poller.stop_requested, self._capture.batches())
        try:
            with self._capture:
                yield from self._decoded(frames)
        except DamagedCaptureError as error:
            self.failure = error
        if not (self.has_traffic or self.failure or self.poller.stop_requested):
            self.failure = NegativeAnswerError(f"no messages found in {self.title}")

    def share_read(self) -> float | None:
        return self._capture.fraction_done()

    def is_read_from(self, path: Path) -> bool:
        return path.exists() and any(os.path.samestat(each, path.stat()) for each in self._files)


class InterfaceSource(_FrameSource):
    def __init__(
        self, names: Sequence[str], bpf: str | None, setup: DecodeSetup, poller: Poller
    ) -> None:
        super().__init__(", ".join(names), setup, poller)
        self._capture = self.enter_context(LiveCapture(names, bpf))

    @property
    def now(self) -> float:
        system_time = time.time()  # noqa: TID251  (by which the kernel stamps frames)
        return system_time + (self._decoding.clock_offset if self._decoding else 0.0)

    def batches(self) -> Batches:
        for batch in self._decoded(self._capture.batches(NEVER, self.poller)):
            self.dropped = self._capture.dropped() or 0
            yield batch

    def remarks(self) -> list[str]:
        dropped = self._capture.dropped()
        losses = [f"{dropped:,} frames dropped by the kernel"] if dropped else []
        return losses + super().remarks()


class _UnwrittenFrames:
    """Takes a CaptureWriter's place, and keeps the frames until they are asked for."""

    def __init__(self) -> None:
        self._frames: list[Frame] = []
        self.frame_count = 0

    def interface_for(self, link_type: int) -> int:
        return 0

    def write(self, frames: Sequence[Frame], comments: object) -> None:
        self._frames += frames
        self.frame_count += len(frames)

    def take(self) -> list[Frame]:
        frames, self._frames = self._frames, []
        return frames


class TargetSource(Source):
    """Joins the game to see it, which needs no privilege."""

    def __init__(self, runner: Runner, target: Target, setup: DecodeSetup) -> None:
        protocol, server = target.protocol.require(Watchable), locate(target, listen=True)
        super().__init__(server.url, setup, runner.poller)
        self._runner, self._server, self._frames = runner, server, _UnwrittenFrames()
        self.games, self.status = server.games, protocol.watching
        writer = cast(CaptureWriter, self._frames)
        monitor = Monitor(protocol, server.endpoint.port, writer, shows_secrets=setup.shows_secrets)
        self._transport = runner.connect(server, protocol.spectator, monitor, hears_anyone=True)
        pinger = protocol.pinger(server.peer()) if isinstance(protocol, Pingable) else None
        self._ping = (
            pinger.request(1) if isinstance(pinger, Pinger) and target.transport == "udp" else None
        )
        self.callback(self._leave)

    @property
    def now(self) -> float:
        return clock()

    def batches(self) -> Batches:
        node, ping_due = self._transport.node, time.perf_counter() + _SILENCE_BEFORE_PING
        while not (self.poller.stop_requested or self.failure or node.finished):
            messages: list[Message] = []
            try:
                for transport, report in self._runner.poll(time.perf_counter() + _HEARTBEAT):
                    if transport is self._transport and isinstance(report, Traffic):
                        messages += report.messages
                        self.has_traffic |= not report.outgoing
                if self._ping and not self.has_traffic and time.perf_counter() > ping_due:
                    self._test_port(self._ping)
            except UnreachableError as error:
                self.failure = error
            yield self._frames.take(), messages
        if node.failure and not self.failure:
            self.failure = NegativeAnswerError(node.failure)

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
