"""Frames from interfaces or from a joined game, read as a capture's are."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import cast

from netkit.capture.key_log import KeyLog
from netkit.capture.live import LiveCapture
from netkit.capture.writer import CaptureWriter
from netkit.core.discovery import Game
from netkit.core.node import Node
from netkit.core.session import Pinger
from netkit.engine.locate import locate
from netkit.engine.runner import Monitor, Runner
from netkit.engine.target import Target
from netkit.errors import DamagedCaptureError
from netkit.message import Frame
from netkit.net.clock import clock
from netkit.net.failures import UnreachableError
from netkit.net.poller import Poller
from netkit.net.transports import Traffic
from netkit.protocol import Pingable, Watchable

_SILENCE_BEFORE_PING = 0.5
_HEARTBEAT = 0.1


class LiveSource(ExitStack, ABC):
    """Frames as they come, until the duration is over or the poller is stopped, as by Ctrl-C."""

    is_seekable = False
    name: str
    poller: Poller
    activity: str
    """What netkit is doing to get the frames, for the user."""
    status = "live"
    games: Sequence[Game] = ()
    """What the server was heard to announce."""
    is_unanswered = False
    """Whether all the frames so far are netkit's own."""

    def __init__(self, keys: KeyLog, duration: float) -> None:
        super().__init__()
        self.keys, self._duration = keys, duration

    @abstractmethod
    def batches(self) -> Iterator[list[Frame]]:
        """The frames, and an empty batch now and then while none come."""

    @abstractmethod
    def now(self) -> float:
        """The time on the clock that stamps the frames."""

    def dropped(self) -> int | None:
        """How many frames the kernel has had no room for, if it says."""
        return None

    def fraction_done(self) -> None:
        return None

    def remarks(self) -> list[str]:
        dropped = self.dropped()
        return [f"{dropped:,} frames dropped by the kernel"] if dropped else []


class InterfaceSource(LiveSource):
    def __init__(
        self, names: Sequence[str], bpf: str | None, keys: KeyLog, duration: float
    ) -> None:
        super().__init__(keys, duration)
        self._capture = self.enter_context(LiveCapture(names, bpf))
        self.poller = self.enter_context(Poller())
        self.name = ", ".join(names)
        self.activity = f"capturing on {', '.join(self._capture.names)}"

    def batches(self) -> Iterator[list[Frame]]:
        return self._capture.batches(self._duration, self.poller)

    def now(self) -> float:
        return time.time()  # noqa: TID251  (by which the kernel stamps frames)

    def dropped(self) -> int | None:
        return self._capture.dropped()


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


class TargetSource(LiveSource):
    """Joins the game to see it, which needs no privilege."""

    is_unanswered = True

    def __init__(self, target: Target, keys: KeyLog, duration: float) -> None:
        super().__init__(keys, duration)
        protocol, server = target.protocol.require(Watchable), locate(target, listen=True)
        self.name, self.activity = server.url, f"watching {server.url}"
        self.games, self.status = server.games, protocol.watching
        self.server, self._frames = server, _UnwrittenFrames()
        monitor = Monitor(protocol, server.endpoint.port, cast(CaptureWriter, self._frames))
        with ExitStack() as stack:
            self._runner = runner = stack.enter_context(Runner())
            self._transport = runner.connect(server, protocol.spectator, monitor, hears_anyone=True)
            self.push(stack.pop_all())
        self.poller = runner.poller
        pinger = protocol.pinger(server.peer()) if isinstance(protocol, Pingable) else None
        self._ping = (
            pinger.request(1) if isinstance(pinger, Pinger) and target.transport == "udp" else None
        )
        self.callback(self._leave)

    def batches(self) -> Iterator[list[Frame]]:
        """Losing the server is raised as damage, so that what came before it is still reported."""
        node, start = self._transport.node, time.perf_counter()
        end, failure = start + self._duration, None
        while not (self.poller.stop_requested or failure or node.finished):
            if (now := time.perf_counter()) >= end:
                break
            try:
                for transport, report in self._runner.poll(min(now + _HEARTBEAT, end)):
                    if transport is self._transport and isinstance(report, Traffic):
                        self.is_unanswered &= report.outgoing
                if self._ping and self.is_unanswered and now > start + _SILENCE_BEFORE_PING:
                    self._test_port(self._ping)
            except UnreachableError as error:
                failure = str(error)
            yield self._frames.take()
        if failure := failure or node.failure:
            raise DamagedCaptureError(failure)
        if self.is_unanswered:
            raise DamagedCaptureError(f"nothing came from {self.name}")

    def now(self) -> float:
        return clock()

    def _test_port(self, ping: bytes) -> None:
        """Ping once. Only a connected socket learns of a closed port, and ours must hear anyone."""
        self._ping = None
        self._runner.connect(self.server, lambda _: Node(), None).node.send(
            ping, self.server.endpoint
        )

    def _leave(self) -> None:
        with suppress(UnreachableError):
            for _ in self._runner.run(self._transport, duration=0):
                pass
