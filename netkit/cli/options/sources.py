"""The SOURCE argument and the options that go with it, for every command that reads traffic."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from netkit.capture.key_log import KeyLog
from netkit.capture.source import CaptureSource
from netkit.cli import options
from netkit.cli.options import headings, profiles, tls
from netkit.engine.decode_setup import DecodeSetup
from netkit.engine.sources import SourceKind, SourceRequest, either, kind_of
from netkit.errors import NetkitError
from netkit.output.progress import progress
from netkit.output.screen import Screen

if TYPE_CHECKING:
    from netkit.engine.sources import FrameSource
    from netkit.profile import Profile

Command = Callable[..., None]
FILES, INTERFACES, TARGET = SourceKind

_interface = options.interface_choice(
    "Capture on this interface; 'any' is all. It may be given as SOURCE too.", headings.LIVE
)
_bpf = headings.option(
    headings.LIVE, "--bpf", metavar="FILTER", help="Capture only what this tcpdump filter passes."
)
_tls_keylog = headings.option(
    headings.MESSAGES,
    "--tls-keylog",
    metavar="FILE",
    type=options.FILE,
    help="Decrypt TLS with the secrets in this file, which SSLKEYLOGFILE named.",
)
unrecognised = headings.option(
    headings.MESSAGES,
    "--all",
    "rest_as_raw",
    is_flag=True,
    help="Show unrecognised traffic too, as bytes.",
)


def source_options(
    *accepted: SourceKind,
    timed: Sequence[SourceKind] = (INTERFACES, TARGET),
    required: bool = True,
) -> Callable[[Command], Command]:
    """Add SOURCE and its options, and pass what they mean as `source`.

    `--duration` applies to the `timed` kinds. A source that is not `required` may be None.
    """
    places = {"--bpf": [INTERFACES], "--duration": timed, "--tls-keylog": [FILES, INTERFACES]}

    def decorate(function: Command) -> Command:
        @wraps(function)
        def run(
            words: Sequence[str],
            tls_keylog: str | None,
            interface_names: Sequence[str] = (),
            bpf: str | None = None,
            duration: float | None = None,
            **values: Any,
        ) -> None:
            command_name = click.get_current_context().info_name or ""
            kind = kind_of(words, accepted, command_name) if words else None
            if interface_names and kind not in (None, INTERFACES):
                raise click.UsageError(f"Give one source: {words[0]}, or --interface.")
            kind = INTERFACES if interface_names else kind
            if required and kind is None:
                raise click.UsageError(f"Give one source: {either(accepted)}.")
            for flag, value in zip(places, (bpf, duration, tls_keylog), strict=True):
                if value is not None and kind not in places[flag]:
                    kinds = [each for each in accepted if each in places[flag]]
                    raise click.UsageError(f"{flag} is only for {either(kinds)}.")
            given = {name: values.pop(name) for name in tls.NAMES if TARGET in accepted}
            access = tls.access_of(given) if kind is TARGET else None
            names, seconds = [*words, *interface_names], options.or_forever(duration)
            source = kind and SourceRequest(kind, names, KeyLog(tls_keylog), bpf, seconds, access)
            function(source=source, **values)

        command: Command = _tls_keylog(run)
        if TARGET in accepted:
            command = tls.broker_option(tls.tls_options(command))
        if INTERFACES in accepted:
            command = _interface(_bpf(options.duration(heading=headings.LIVE)(command)))
        metavar = "SOURCE..." if required else "[SOURCE]..."
        return click.argument("words", metavar=metavar, nargs=-1, type=options.FILE)(command)

    return decorate


def decoding_options(function: Command) -> Command:
    """Add the options for protocol, schema, filter and secrets, and pass them as `setup`."""

    @options.protocols
    @options.where
    @profiles.profile_options
    @options.secrets
    @wraps(function)
    def run(
        source: SourceRequest | None,
        protocol_requests: Sequence[str],
        profile: "Profile | None",
        where: str | None,
        show_secrets: bool,
        rest_as_raw: bool = False,
        **values: Any,
    ) -> None:
        setup = DecodeSetup(
            protocol_requests,
            profile,
            where,
            rest_as_raw=rest_as_raw,
            shows_secrets=show_secrets,
            keys=source.keys if source else KeyLog(),
        )
        function(source=source, setup=setup, **values)

    return run


def announce(screen: Screen, frames: "FrameSource") -> None:
    """Say that a live source has started, and how to stop it."""
    if not isinstance(frames, CaptureSource):
        screen.hint(f"{frames.activity}; Ctrl-C stops")


@contextmanager
def whole_capture(
    screen: Screen, source: SourceRequest, path: str | None = None, *, force: bool = False
) -> Iterator[tuple[CaptureSource, NetkitError | None]]:
    """A capture that can be read twice, and any failure that cut it short.

    What is live is first saved, at `path` or privately.
    """
    from netkit.engine.recording import Recording

    with source.open_capture() as frames:
        if isinstance(frames, CaptureSource) and frames.is_seekable:
            yield frames, None
            return
        with Recording(path, force=force) as recording:
            announce(screen, frames)
            with progress(screen, beside_output=False) as update:
                capture = recording.record(frames, lambda status: update(status, None))
            for remark in frames.remarks():
                screen.warning(remark)
            frames.close()  # so that Ctrl-C now interrupts the command
            yield capture, recording.ending
