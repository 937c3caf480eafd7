from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING

import click

from netkit.capture.key_log import KeyLog
from netkit.capture.reader import STDIN
from netkit.cli import options
from netkit.cli.options import profiles
from netkit.engine.decode_setup import DecodeSetup
from netkit.engine.decoding import require_messages
from netkit.errors import DamagedCaptureError, NetkitError
from netkit.output.formats import FORMATS, message_view
from netkit.output.formats.messages import MessageView
from netkit.output.pipe import outlive_reader
from netkit.output.progress import progress
from netkit.output.screen import Screen
from netkit.tools.decode import DecodePass, DecodeRun
from netkit.wire.hex import parse_hex

if TYPE_CHECKING:
    from netkit.profile import Profile

_PROGRESS_DELAY = 1.0


@click.command("decode")
@click.argument("files", metavar="[FILE]...", nargs=-1, type=click.Path(readable=False))
@options.capture_interfaces
@click.option("--hex", "hex_text", metavar="BYTES", help="Decode one datagram, given in hex.")
@options.protocols
@profiles.profile_options
@options.tls_keylog
@options.where
@click.option("--fields", metavar="A,B.C", help="Show only these columns.")
@click.option(
    "--format",
    "format_name",
    type=click.Choice(list(FORMATS), case_sensitive=False),
    help="csv is safe to open in a spreadsheet.",
)
@click.option("--all", "show_all", is_flag=True, help="Show unrecognised traffic too, as bytes.")
@options.bpf
@click.option("-c", "--count", type=options.COUNT, help="Stop after this many messages.")
@options.duration("Stop capturing after this long.")
@options.write("Save the frames; with --where or --protocol, only those that match.")
@options.secrets
@options.tree
@options.json
def command(
    files: Sequence[str],
    interface_names: Sequence[str],
    hex_text: str | None,
    protocol_requests: Sequence[str],
    profile: "Profile | None",
    tls_keylog: str | None,
    where: str | None,
    fields: str | None,
    format_name: str | None,
    show_all: bool,
    bpf: str | None,
    count: int | None,
    duration: float | None,
    write_path: str | None,
    force: bool,
    show_secrets: bool,
    verbose: bool,
    as_json: bool,
) -> None:
    """Show the messages in pcap or pcapng files, on an interface, or in hex.

    Games are recognised on any port. The FILE '-' is standard input. Files that follow one
    another in time, as a ring buffer's do, are one capture.

    \b
    Examples:
      netkit decode game.pcap
      netkit decode game.pcap --json | jq .fields
      netkit decode game.pcap --where 'type == "steer"' --fields steer.direction
      netkit decode web.pcap --protocol socketio
      netkit decode mine.pcap --proto mine.proto
      netkit decode https.pcap --tls-keylog keys.log
      netkit decode unknown.pcap --protocol protobuf
      netkit decode --hex '08 01 1a 02 08 03' -v
      netkit decode --interface eth0 --bpf udp --write game.pcapng
      sudo tcpdump -U -w - udp | netkit decode -
    """
    if [bool(files), bool(interface_names), hex_text is not None].count(True) != 1:
        raise click.UsageError("Give one source: capture files, '-', --interface or --hex.")
    if not interface_names and (bpf is not None or duration is not None):
        raise click.UsageError("--bpf and --duration are for a live capture, with --interface.")
    if hex_text is not None and write_path is not None:
        raise click.UsageError("--hex has no frames for --write to save.")
    if hex_text is not None and tls_keylog is not None:
        raise click.UsageError("--tls-keylog is for a capture, which has the handshake.")
    if as_json and format_name not in (None, "json"):
        raise click.UsageError(f"Give --json or --format {format_name}, not both.")

    format_name = format_name or ("json" if as_json else "text")
    screen = Screen(json=format_name == "json", plain=format_name != "text")
    setup = DecodeSetup(
        protocol_requests,
        profile,
        where,
        rest_as_raw=show_all,
        shows_secrets=show_secrets,
        keys=KeyLog(tls_keylog),
    )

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
        if hex_text is not None:
            messages, remarks = run.decode_bytes(parse_hex(hex_text))
            view().show(messages)
            for remark in remarks:
                screen.hint(remark)
        elif interface_names:
            with run.open_interfaces(interface_names, bpf, options.or_forever(duration)) as capture:
                _show(screen, view(), capture)
        else:
            _show_files(screen, view, run, files)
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
