"""`decode`: the messages in capture files, on interfaces, or in bytes given by hand."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from copy import copy
from dataclasses import dataclass, replace
from itertools import groupby

from netkit.capture.dissect import payload_of_frame
from netkit.capture.rings import group_by_capture
from netkit.capture.source import CaptureSource
from netkit.capture.writer import CaptureWriter
from netkit.engine.decoding import Decoding, Selection, decode_alone, require_messages
from netkit.engine.sampling import DecodeSetup, names_a_protocol
from netkit.message import NOWHERE, Frame, Message, Packet, counted


@dataclass
class DecodePass:
    """One capture as it is decoded."""

    decoding: Decoding
    batches: Iterable[list[Frame]]
    source: CaptureSource | None = None
    ring: CaptureSource | None = None
    """The source, if it is in several files."""
    dropped: Callable[[], int | None] | None = None
    """The kernel's count, for a live capture."""

    def __iter__(self) -> Iterator[tuple[str | None, list[Message]]]:
        """Batches of messages, which may be empty, each with its file if there are several."""
        for messages in self.decoding.messages(self.batches):
            if self.ring is None or not messages:
                yield None, messages
                continue
            located = [_in_its_file(self.ring, message) for message in messages]
            for path, pairs in groupby(located, lambda pair: pair[0]):
                yield path, [message for _, message in pairs]

    def fraction_done(self) -> float | None:
        return self.source.fraction_done() if self.source else None

    def status(self) -> str:
        text = counted(self.decoding.message_count, "message")
        text += f" in {counted(self.decoding.frame_count, 'frame')}"
        drops = self.dropped and self.dropped()
        return text if drops is None else f"{text}; {drops:,} dropped by the kernel"

    def hints(self) -> list[str]:
        """How the frame numbers in the remarks map to a ring's files."""
        remarks = self.ring.remarks() if self.ring and self.decoding.omissions() else ()
        return [f"in these counts, {remark}" for remark in remarks]


class DecodeRun(ExitStack):
    """One run, over one or several sources."""

    def __init__(
        self,
        setup: DecodeSetup,
        hint: Callable[[str], None],
        *,
        limit: int | None = None,
        write_path: str | None = None,
        force: bool = False,
    ) -> None:
        super().__init__()
        self._setup, self._hint, self._limit = setup, hint, limit
        self._write_path, self._force = write_path, force
        self._writer: CaptureWriter | None = None
        self._decoded = self._kept = 0

    def decode_bytes(self, payload: bytes) -> tuple[list[Message], list[str]]:
        """The messages in one datagram, and remarks on them."""
        packet, setup = Packet(None, None, NOWHERE, NOWHERE, payload), self._setup
        if "raw" not in setup.requests and (inner := payload_of_frame(payload)):
            self._hint("these bytes are a whole packet, so its payload is decoded")
            packet = inner
        setup.settle_on(packet, self._hint)
        is_explicit = bool(setup.profile or setup.requests)
        messages, remarks = decode_alone(packet, setup.choice, is_explicit=is_explicit)
        kept = list(filter(setup.matches, messages))
        self._decoded, self._kept = len(messages), len(kept)
        return kept, remarks

    def captures(self, paths: Sequence[str]) -> Iterator[Sequence[str]]:
        """The files of each capture, until there have been enough messages."""
        for files in group_by_capture(paths):
            if self._kept == self._limit:
                return
            yield files

    @contextmanager
    def open_files(self, paths: Sequence[str]) -> Iterator[DecodePass]:
        with CaptureSource(paths) as source:
            ring = source if len(paths) > 1 else None
            with self._decoding(source.batches(), ring, is_live=not source.is_seekable) as found:
                yield DecodePass(*found, source, ring)

    @contextmanager
    def open_interfaces(
        self, names: Sequence[str], bpf: str | None, duration: float
    ) -> Iterator[DecodePass]:
        from netkit.capture.live import LiveCapture
        from netkit.net.poller import Poller

        with LiveCapture(names, bpf) as capture, Poller() as poller:
            self._open_writer()
            self._hint(f"capturing on {', '.join(capture.names)}; Ctrl-C stops")
            with self._decoding(capture.batches(duration, poller), None, is_live=True) as found:
                yield DecodePass(*found, dropped=capture.dropped)

    def require_messages(self) -> None:
        require_messages(self._decoded, self._kept)

    @contextmanager
    def _decoding(
        self, batches: Iterable[list[Frame]], ring: CaptureSource | None, *, is_live: bool
    ) -> Iterator[tuple[Decoding, Iterable[list[Frame]]]]:
        setup = self._setup
        batches = setup.settle(batches, self._hint, is_live=is_live, rescue=self._save)
        matches = setup.matches
        selection = Selection(
            where=(lambda each: matches(_in_its_file(ring, each)[1]))
            if matches and ring
            else matches,
            limit=None if self._limit is None else self._limit - self._kept,
            save=None if self._write_path is None else self._save,
            saves_all=matches is None and not names_a_protocol(setup.requests),
        )
        decoding = Decoding(setup.choice, selection, is_live=is_live)
        try:
            yield decoding, batches
        finally:
            self._decoded += decoding.decoded_count
            self._kept += decoding.message_count

    def _open_writer(self) -> None:
        if self._writer is None and self._write_path is not None:
            self._writer = self.enter_context(
                CaptureWriter(self._write_path, overwrite=self._force)
            )

    def _save(self, frames: Sequence[Frame]) -> None:
        self._open_writer()  # not before the input has proved readable
        if self._writer is not None:
            self._writer.write(frames)


def _in_its_file(ring: CaptureSource, message: Message) -> tuple[str, Message]:
    """The file in which a message ends, and the message with Wireshark's frame number there."""
    path, number = ring.locate(message.packet.frame or 1)
    renumbered = copy(message)
    renumbered.packet = replace(message.packet, frame=number)
    return path, renumbered
