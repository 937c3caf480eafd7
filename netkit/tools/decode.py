"""`decode`: the messages in capture files, on interfaces, or in bytes given by hand."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from copy import copy
from dataclasses import replace
from itertools import groupby, takewhile

from netkit.capture.dissect import payload_of_frame
from netkit.capture.rings import group_by_capture
from netkit.capture.selection import FrameSelection
from netkit.capture.source import CaptureSource
from netkit.capture.writer import CaptureWriter
from netkit.engine.decode_setup import DecodeSetup, names_a_protocol
from netkit.engine.decoding import Decoding, decode_alone
from netkit.engine.dispatch import Choice
from netkit.message import NOWHERE, CaptureProblem, Frame, Message, Packet, counted
from netkit.protocol import Protocol

_LEARN = "`netkit learn FILE --out DIR`"
_MOST_LISTED = 5
_JUDGED_MESSAGES = 200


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
        self.setup, self.hint, self.limit = setup, hint, limit
        self.write_path, self._force = write_path, force
        self._writer: CaptureWriter | None = None
        self.decoded = self.kept = 0
        self.has_unknown = False
        """Whether a capture had traffic that was not recognised."""

    def decode_bytes(self, payload: bytes) -> tuple[list[Message], list[str]]:
        """The messages in one datagram, and remarks on them."""
        packet, setup = Packet(None, None, NOWHERE, NOWHERE, payload), self.setup
        if "raw" not in setup.requests and (inner := payload_of_frame(payload)):
            self.hint("these bytes are a whole packet, so its payload is decoded")
            packet = inner
        setup.settle_on(packet, self.hint)
        is_explicit = bool(setup.profile or setup.requests)
        if setup.profile and len(setup.profile.services) > 1 and not (packet.src or setup.requests):
            messages, remarks = _read_as_best(packet, setup.profile.services), list[str]()
        else:
            messages, remarks = decode_alone(packet, setup.choice, is_explicit=is_explicit)
        if setup.shows_secrets:
            for message in messages:
                message.reveal_secrets()
        kept = list(filter(setup.matches, messages))
        self.decoded, self.kept = len(messages), len(kept)
        return kept, remarks

    def captures(self, paths: Sequence[str]) -> Iterator[Sequence[str]]:
        """The files of each capture, until there have been enough messages."""
        return takewhile(lambda _: self.kept != self.limit, group_by_capture(paths))

    @contextmanager
    def open_files(self, paths: Sequence[str]) -> Iterator["DecodePass"]:
        with CaptureSource(paths, self.setup.keys) as source:
            yield DecodePass(self, source.batches(), source)

    def save(self, frames: Sequence[Frame]) -> None:
        self.open_writer()  # not before the input has proved readable
        if self._writer is not None:
            self._writer.write(frames)

    def open_writer(self) -> None:
        if self._writer is None and self.write_path is not None:
            self._writer = self.enter_context(CaptureWriter(self.write_path, overwrite=self._force))


class DecodePass:
    """One capture of a run, as it is decoded, filtered and saved."""

    def __init__(
        self,
        run: DecodeRun,
        batches: Iterable[list[Frame]],
        source: CaptureSource | None = None,
        dropped: Callable[[], int | None] | None = None,
    ) -> None:
        """A live capture has no `source`, but the kernel's count of `dropped` frames."""
        self._run, self.source, self.dropped = run, source, dropped
        self.ring = source if source and len(source.paths) > 1 else None
        """The source, if it is in several files."""
        is_live = source is None or not source.is_seekable
        self._batches = run.setup.settle(batches, run.hint, is_live=is_live, save=run.save)
        self.decoding = Decoding(run.setup.choice, run.setup.keys, is_live=is_live)
        self._selection = FrameSelection(is_live=is_live)
        self._frame_count = self._message_count = self._decoded_count = 0
        self._faulty_of_first = 0

    def __iter__(self) -> Iterator[tuple[str | None, list[Message]]]:
        """Batches of messages, each with its file if there are several.

        A batch may be empty, and is emptied when the next is asked for.
        """
        try:
            yield from self._decode()
        finally:
            self._run.has_unknown |= bool(self.decoding.unknown_conversations())
            for frames in self._selection.take():
                self._run.save(frames)

    def _decode(self) -> Iterator[tuple[str | None, list[Message]]]:
        for packets, frames in self.decoding.packets(self._batches):
            messages = self._select(self.decoding.decode(packets), packets, frames)
            if self.ring and messages:
                located = [_in_its_file(self.ring, message) for message in messages]
                for path, pairs in groupby(located, lambda pair: pair[0]):
                    yield path, [message for _, message in pairs]
            else:
                yield None, messages
            messages.clear()  # the next batch then reuses memory that is in the CPU's cache
            if self._run.kept == self._run.limit:
                return

    def fraction_done(self) -> float | None:
        return self.source.fraction_done() if self.source else None

    def status(self) -> str:
        text = f"{counted(self._message_count, 'message')} in {counted(self._frame_count, 'frame')}"
        drops = self.dropped and self.dropped()
        return text if drops is None else f"{text}; {drops:,} dropped by the kernel"

    def hints(self) -> list[str]:
        """How the frame numbers in the remarks map to a ring's files, and what is saved of TLS."""
        remarks = self.ring.remarks() if self.ring and self.decoding.omissions() else ()
        hints = [f"in these counts, {remark}" for remark in remarks]
        if added := self._selection.added:
            hints.append(f"also saved: {counted(added, 'frame')} that the matching ones depend on")
        if self._run.write_path is not None and self._run.setup.keys.has_embedded:
            hints.append("the TLS secrets in the capture are not saved with its frames")
        return hints + self._pointers_to_learn()

    def _pointers_to_learn(self) -> list[str]:
        """What to try if little was recognised, or if a schema reads little of what it took."""
        setup, unknown = self._run.setup, self.decoding.unknown_conversations()
        if unknown.total() > self._decoded_count and not names_a_protocol(setup.requests):
            busiest = unknown.most_common(_MOST_LISTED)
            return [
                f"if these are protobuf, {_LEARN} works out how to read them:",
                *(f"  {name}, {counted(count, 'packet')}" for name, count in busiest),
            ]
        is_own = setup.profile is not None or "protobuf" in setup.requests
        if is_own and 2 * self._faulty_of_first > min(self._decoded_count, _JUDGED_MESSAGES):
            return [f"most messages have problems; {_LEARN} looks for a framing and types that fit"]
        return []

    def _select(
        self, messages: list[Message], packets: list[Packet], frames: list[Frame]
    ) -> list[Message]:
        """Apply the filter and the limit, and save the frames of what is kept."""
        run, ring, matches = self._run, self.ring, self._run.setup.matches
        run.decoded += len(messages)
        first = messages[: max(_JUDGED_MESSAGES - self._decoded_count, 0)]
        self._faulty_of_first += sum(bool(each.faults) for each in first)
        self._decoded_count += len(messages)
        if matches is not None:
            messages = [m for m in messages if matches(_in_its_file(ring, m)[1] if ring else m)]
        if run.limit is not None and run.kept + len(messages) >= run.limit:
            del messages[run.limit - run.kept :]
            last = max(message.packet.frame or 0 for message in messages)
            frames = [frame for frame in frames if frame.number <= last]
        run.kept += len(messages)
        self._message_count += len(messages)
        self._frame_count += len(frames)
        if run.write_path is not None:
            saves_all = matches is None and not names_a_protocol(run.setup.requests)
            run.open_writer()
            for batch in [frames] if saves_all else self._selection.select(packets, messages):
                run.save(batch)
        return messages


def _in_its_file(ring: CaptureSource, message: Message) -> tuple[str, Message]:
    """The file in which a message ends, and the message with Wireshark's frame number there."""
    path, number = ring.locate(message.packet.frame or 1)
    renumbered = copy(message)
    renumbered.packet = replace(message.packet, frame=number)
    return path, renumbered


def _read_as_best(packet: Packet, services: Sequence[Protocol]) -> Sequence[Message]:
    """Bytes with no port are read as the first service that finds no fault in them."""
    readings = {s.name: decode_alone(packet, Choice([s]), is_explicit=True)[0] for s in services}
    fitting = [name for name, found in readings.items() if not any(m.faults for m in found)]
    chosen, *rivals = fitting or readings
    for message in readings[chosen] if rivals else ():
        doubt = f"{chosen} is a guess; --protocol can choose {', '.join(rivals)}"
        message.problems = [CaptureProblem(doubt), *message.problems]
    return readings[chosen]
