from collections.abc import Callable, Sequence
from functools import cache

import click

from netkit.capture.reader import STDIN
from netkit.capture.source import CaptureSource
from netkit.cli import options
from netkit.cli.options import headings, sources
from netkit.engine.decode_setup import DecodeSetup
from netkit.engine.decoding import require_messages
from netkit.engine.sources import SourceKind, SourceRequest
from netkit.errors import DamagedCaptureError, NegativeAnswerError, NetkitError
from netkit.output.formats import FORMATS, message_view
from netkit.output.formats.messages import MessageView
from netkit.output.pipe import outlive_reader
from netkit.output.progress import progress
from netkit.output.screen import Screen
from netkit.tools.decode import DecodePass, DecodeRun
from netkit.wire.hex import parse_hex

_PROGRESS_DELAY = 1.0


@headings.command("decode")
@sources.source_options(*SourceKind, required=False)
@click.option("--hex", "hex_text", metavar="BYTES", help="Decode one datagram, given in hex.")
@click.option("-c", "--count", type=options.COUNT, help="Stop after this many messages.")
@sources.decoding_options
@sources.unrecognised
@headings.option(headings.OUTPUT, "--fields", metavar="A,B.C", help="Show only these columns.")
@headings.option(
    headings.OUTPUT,
    "--format",
    "format_name",
    type=click.Choice(list(FORMATS), case_sensitive=False),
    help="csv is safe to open in a spreadsheet.",
)
@options.write("Save the frames; with --where or --protocol, only those that match.")
@options.tree
@options.json
def command(
    source: SourceRequest | None,
    setup: DecodeSetup,
    hex_text: str | None,
    count: int | None,
    fields: str | None,
    format_name: str | None,
    write_path: str | None,
    force: bool,
    verbose: bool,
    as_json: bool,
) -> None:
    """Show the messages in a capture, in live traffic, or in hex.

    SOURCE is pcap or pcapng files, '-' for a pipe, an interface, or a target, which is joined as
    a spectator. Files that follow one another in time, as a ring buffer's do, are one capture.
    Games are recognised on any port.

    \b
    Examples:
      netkit decode game.pcap
      netkit decode game.pcap --json | jq .fields
      netkit decode game.pcap --where "type == 'steer'" --fields steer.direction
      netkit decode web.pcap --protocol socketio
      netkit decode mine.pcap --proto mine.proto
      netkit decode https.pcap --tls-keylog keys.log
      netkit decode unknown.pcap --protocol protobuf
      netkit decode --hex "08 01 1a 02 08 03" -v
      netkit decode eth0 --bpf udp --write game.pcapng
      netkit decode snake://192.168.1.20
      sudo tcpdump -U -w - udp | netkit decode -
    """
    if (source is None) == (hex_text is None):
        raise click.UsageError("Give one source: a capture, an interface, a target or --hex.")
    if hex_text is not None and write_path is not None:
        raise click.UsageError("--hex has no frames for --write to save.")
    if as_json and format_name not in (None, "json"):
        raise click.UsageError(f"Give --json or --format {format_name}, not both.")

    format_name = format_name or ("json" if as_json else "text")
    screen = Screen(json=format_name == "json", plain=format_name != "text")

    @cache
    def view() -> MessageView:
        """Columns can be checked only once a schema's type is settled."""
        protocols = setup.choice.protocols
        return message_view(
            screen, format_name, verbose=verbose, fields=fields, protocols=protocols
        )

    if setup.is_settled:
        view()
    if write_path is not None:
        outlive_reader()
    with DecodeRun(setup, screen.hint, limit=count, write_path=write_path, force=force) as run:
        if source is None:
            messages, remarks = run.decode_bytes(parse_hex(hex_text or ""))
            view().show(messages)
            for remark in remarks:
                screen.hint(remark)
        elif source.kind is SourceKind.FILES:
            _show_files(screen, view, run, source.names)
        else:
            with source.open(setup) as live:
                assert not isinstance(live, CaptureSource)
                run.open_writer()
                sources.announce(screen, live)
                capture = DecodePass(run, live.batches(), dropped=live.dropped)
                _show(screen, view(), capture)
        if run.has_unknown and not run.decoded:  # which the remarks have said
            raise click.exceptions.Exit(NegativeAnswerError.exit_code)
        require_messages(run.decoded, run.kept)


def _show_files(
    screen: Screen, view: Callable[[], MessageView], run: DecodeRun, paths: Sequence[str]
) -> None:
    """One bad file does not hide the rest."""
    exit_code = 0
    for files in run.captures(paths):
        try:
            with run.open_files(files) as capture:
                if len(paths) > 1 and capture.source and not capture.ring:
                    view().begin_file(capture.source.name)
                _show(screen, view(), capture)
        except KeyboardInterrupt:
            if STDIN not in files:  # where Ctrl-C is the usual way to finish
                raise
        except NetkitError as error:
            screen.error(str(error))
            exit_code = max(exit_code, error.exit_code)
    if exit_code:
        raise click.exceptions.Exit(exit_code)


def _show(screen: Screen, view: MessageView, capture: DecodePass) -> None:
    def sum_up() -> None:
        if capture.dropped or screen.is_rich:
            screen.hint(capture.status())
        for remark in capture.decoding.remarks():
            screen.warning(remark)
        for hint in capture.hints():
            screen.hint(hint)

    current = None
    try:
        with progress(screen, after=0.0 if capture.dropped else _PROGRESS_DELAY) as update:
            for path, messages in capture:
                if path is not None and path != current:
                    view.begin_file(current := path)
                view.show(messages, capture.decoding.start_time)
                update(capture.status(), capture.fraction_done())
    except (KeyboardInterrupt, DamagedCaptureError):
        sum_up()
        raise
    sum_up()
