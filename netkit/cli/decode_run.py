"""One run of `decode`, over its one or several sources."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from copy import copy
from dataclasses import dataclass, replace
from itertools import groupby

import click

from netkit.capture.dissect import payload_of_frame
from netkit.capture.reader import STDIN
from netkit.capture.rings import group_by_capture
from netkit.capture.source import CaptureSource
from netkit.capture.writer import CaptureWriter
from netkit.cli.options import profiles
from netkit.engine.decoding import Decoding, Selection, decode_alone
from netkit.engine.dispatch import choose, scope_of
from netkit.errors import DamagedCaptureError, NegativeAnswerError, NetkitError
from netkit.message import NOWHERE, Frame, Message, Packet, counted
from netkit.output.formats import message_view
from netkit.output.formats.messages import MessageView
from netkit.output.pipe import outlive_reader
from netkit.output.progress import progress
from netkit.output.screen import Screen
from netkit.protocol import Protocol

_CSV_COLUMNS = "frame,time,src,dst,protocol,type,length,summary,problems"
_PATIENCE = 1.0
"""A file that takes longer gets a progress bar."""


@dataclass(frozen=True)
class Request:
    protocol_requests: Sequence[str]
    profile: Protocol | None
    show_all: bool
    where: str | None
    fields: str | None
    as_csv: bool
    show_secrets: bool
    verbose: bool
    limit: int | None
    write_path: str | None
    force: bool


class DecodeRun(ExitStack):
    def __init__(self, screen: Screen, request: Request) -> None:
        super().__init__()
        self._screen, self._request = screen, request
        self._writer: CaptureWriter | None = None
        self._decoded = self._shown = 0
        self._ring: CaptureSource | None = None
        """The capture being read, if it is in several files."""
        self._file: str | None = None
        self._prepare(request.profile)
        if request.write_path is not None:
            outlive_reader()

    def _prepare(self, profile: Protocol | None) -> None:
        """Done again once the traffic has shown which of a schema's messages it holds."""
        request = self._request
        self._profile = profile
        self._choice = choose(
            request.protocol_requests,
            profile,
            rest_as_raw=request.show_all,
            shows_secrets=request.show_secrets,
        )
        self._where = profiles.filter_for(request.where, self._choice.protocols)
        self._view: MessageView = message_view(self._screen, verbose=request.verbose)
        if (request.fields is not None or request.as_csv) and not (profile and profile.lacks_type):
            from netkit.output.formats.rows import RowView
            from netkit.query.columns import Columns

            names = (_CSV_COLUMNS if request.fields is None else request.fields).split(",")
            columns = Columns(names, scope_of(self._choice.protocols))
            self._view = RowView(self._screen, columns, as_csv=request.as_csv)

    def decode_bytes(self, payload: bytes) -> None:
        packet = Packet(None, None, NOWHERE, NOWHERE, payload)
        if "raw" not in self._request.protocol_requests and (inner := payload_of_frame(payload)):
            self._screen.hint("these bytes are a whole packet, so its payload is decoded")
            packet = inner
        if self._profile is not None and self._profile.lacks_type:
            from netkit.engine.sampling import settle_type_of

            self._prepare(settle_type_of(self._profile, packet, self._screen.hint))
        is_explicit = bool(self._profile or self._request.protocol_requests)
        messages, remarks = decode_alone(packet, self._choice, is_explicit=is_explicit)
        kept = list(filter(self._where, messages))
        self._view.show(kept)
        for remark in remarks:
            self._screen.hint(remark)
        self._decoded, self._shown = len(messages), len(kept)
        self._require_messages()

    def decode_files(self, paths: Sequence[str]) -> None:
        """One bad file does not hide the rest."""
        exit_code = 0
        for files in group_by_capture(paths):
            if self._shown == self._request.limit:
                break
            try:
                self._decode_capture(files, is_one_of_several=len(paths) > 1)
            except NetkitError as error:
                self._screen.error(str(error))
                exit_code = max(exit_code, error.exit_code)
        if exit_code:
            raise click.exceptions.Exit(exit_code)
        self._require_messages()

    def _decode_capture(self, paths: Sequence[str], *, is_one_of_several: bool) -> None:
        with CaptureSource(paths) as source:
            self._ring, self._file = source if len(paths) > 1 else None, None
            is_live = not source.is_seekable
            try:
                batches = self._settled(source.batches(), is_live=is_live)
                if is_one_of_several and self._ring is None:
                    self._view.begin_file(source.name)
                self._show(batches, source.fraction_done, is_live=is_live)
            except KeyboardInterrupt:
                if STDIN not in paths:  # where Ctrl-C is the usual way to finish
                    raise

    def decode_live(self, names: Sequence[str], bpf: str | None, duration: float) -> None:
        from netkit.capture.live import LiveCapture
        from netkit.net.poller import Poller

        with LiveCapture(names, bpf) as capture, Poller() as poller:
            self._open_writer()
            self._screen.hint(f"capturing on {', '.join(capture.names)}; Ctrl-C stops")
            batches = self._settled(capture.batches(duration, poller), is_live=True)
            self._show(batches, lambda: None, capture.dropped, is_live=True)
        self._require_messages()

    def _settled(self, batches: Iterable[list[Frame]], *, is_live: bool) -> Iterable[list[Frame]]:
        if self._profile is not None and self._profile.lacks_type:
            from netkit.engine.sampling import settle_type

            profile, batches = settle_type(
                self._profile, batches, self._screen.hint, is_live=is_live, rescue=self._save
            )
            self._prepare(profile)
        return batches

    def _show(
        self,
        batches: Iterable[list[Frame]],
        fraction_done: Callable[[], float | None],
        dropped: Callable[[], int | None] | None = None,
        *,
        is_live: bool,
    ) -> None:
        decoding = Decoding(self._choice, self._selection(), is_live=is_live)

        def status() -> str:
            text = counted(decoding.message_count, "message")
            text += f" in {counted(decoding.frame_count, 'frame')}"
            drops = dropped and dropped()
            return text if drops is None else f"{text}; {drops:,} dropped by the kernel"

        def sum_up() -> None:
            self._decoded += decoding.decoded_count
            self._shown += decoding.message_count
            if dropped or self._screen.is_rich:
                self._screen.hint(status())
            for remark in decoding.remarks():
                self._screen.warning(remark)
            for remark in self._ring.remarks() if self._ring and decoding.omissions() else ():
                self._screen.hint(f"in these counts, {remark}")

        try:
            with progress(self._screen, after=0.0 if dropped else _PATIENCE) as update:
                for messages in decoding.messages(batches):
                    self._display(messages, decoding.start_time)
                    update(status(), fraction_done())
        except (KeyboardInterrupt, DamagedCaptureError):
            sum_up()
            raise
        sum_up()

    def _display(self, messages: list[Message], origin: float | None) -> None:
        if self._ring is None:
            self._view.show(messages, origin)
            return
        located = [_in_its_file(self._ring, message) for message in messages]
        for path, pairs in groupby(located, lambda pair: pair[0]):
            if path != self._file:
                self._file = path
                self._view.begin_file(path)
            self._view.show([message for _, message in pairs], origin)

    def _matches(self, message: Message) -> bool:
        shown = message if self._ring is None else _in_its_file(self._ring, message)[1]
        return self._where is None or self._where(shown)

    def _selection(self) -> Selection:
        request = self._request
        names_a_protocol = any(":" not in each for each in request.protocol_requests)
        return Selection(
            where=self._matches if self._where else None,
            limit=None if request.limit is None else request.limit - self._shown,
            save=None if request.write_path is None else self._save,
            saves_all=self._where is None and not names_a_protocol,
        )

    def _open_writer(self) -> None:
        path = self._request.write_path
        if self._writer is None and path is not None:
            self._writer = self.enter_context(CaptureWriter(path, overwrite=self._request.force))

    def _save(self, frames: Sequence[Frame]) -> None:
        self._open_writer()  # not before the input has proved readable
        if self._writer is not None:
            self._writer.write(frames)

    def _require_messages(self) -> None:
        if not self._shown and self._decoded:
            raise NegativeAnswerError(
                f"--where matches none of {counted(self._decoded, 'message')}"
            )
        if not self._shown:
            raise NegativeAnswerError("no messages found")


def _in_its_file(ring: CaptureSource, message: Message) -> tuple[str, Message]:
    """The file in which a message ends, and the message with Wireshark's frame number there."""
    path, number = ring.locate(message.packet.frame or 1)
    renumbered = copy(message)
    renumbered.packet = replace(message.packet, frame=number)
    return path, renumbered
