"""A source's frames and messages, as `watch` follows them."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from netkit.capture.reader import STDIN
from netkit.capture.source import CaptureSource
from netkit.engine.decode_setup import DecodeSetup
from netkit.engine.decoding import Decoding
from netkit.errors import DamagedCaptureError, NegativeAnswerError, NetkitError
from netkit.message import Frame, Message
from netkit.net.poller import Poller

if TYPE_CHECKING:
    from netkit.engine.sources import FrameSource


class Source(ExitStack):
    def __init__(
        self, frames: "FrameSource", setup: DecodeSetup, *, is_paced: bool = False
    ) -> None:
        """It closes `frames`. A pipe is live, unless it `is_paced`."""
        super().__init__()
        self._frames, self.setup = frames, setup
        self._live = live = None if isinstance(frames, CaptureSource) else frames
        self.title = "standard input" if frames.name == STDIN else frames.name
        self.games, self.status = (live.games, live.status) if live else ((), "live")
        self.is_endless = not frames.is_seekable
        self.is_live = self.is_endless and not is_paced
        """Whether it is shown as it comes, and not played at its recorded pace."""
        self.may_block = self.is_endless and not live
        """Whether a read may wait for ever, whatever the poller is asked."""
        if not self.may_block:  # closing a pipe would wait for a read that is blocked
            self.enter_context(frames)
        self.poller = live.poller if live else self.enter_context(Poller())
        paths = frames.paths if isinstance(frames, CaptureSource) else []
        self._files = [os.stat(sys.stdin.fileno() if p == STDIN else p) for p in paths]  # noqa: PTH116
        self._decoding: Decoding | None = None
        self.dropped = 0
        """How many frames the kernel had no room for."""
        self.hints: list[str] = []
        self.has_traffic = False
        """Whether a message has come, from anyone but netkit."""
        self.failure: NetkitError | None = None

    def batches(self) -> Iterator[tuple[Sequence[Frame], Sequence[Message]]]:
        """Frames and their messages, until it ends or the poller is stopped. Some are empty."""
        setup, live, batches = self.setup, self._live, self._frames.batches()
        if not live:
            batches = takewhile(lambda _: not self.poller.stop_requested, batches)
        try:
            settled = setup.settle(batches, self.hints.append, is_live=self.is_endless)
            self._decoding = decoding = Decoding(setup.choice, setup.keys, is_live=self.is_endless)
            for packets, frames in decoding.packets(settled):
                messages = decoding.decode(packets)
                self.has_traffic |= bool(messages) and not (live and live.is_unanswered)
                self.dropped = (live.dropped() or 0) if live else 0
                yield frames, messages
        except DamagedCaptureError as error:
            self.failure = error
        finally:
            if self.may_block:
                self._frames.close()
        if not (live or self.has_traffic or self.failure or self.poller.stop_requested):
            self.failure = NegativeAnswerError(f"no messages found in {self.title}")

    @property
    def now(self) -> float | None:
        """The time on the clock of the messages, if that clock is running."""
        offset = self._decoding.clock_offset if self._decoding else 0.0
        return self._live.now() + offset if self._live else None

    def share_read(self) -> float | None:
        return self._frames.fraction_done()

    def remarks(self) -> list[str]:
        losses = self._live.remarks() if self._live else []
        return losses + (self._decoding.remarks() if self._decoding else [])

    def is_read_from(self, path: Path) -> bool:
        return path.exists() and any(os.path.samestat(each, path.stat()) for each in self._files)
