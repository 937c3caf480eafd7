import gc
from collections.abc import Sequence

import click

from netkit.cli import options
from netkit.cli.decode_run import DecodeRun, Request
from netkit.cli.options import profiles
from netkit.output.screen import Screen
from netkit.protocol import Protocol
from netkit.wire.hex import parse_hex


@click.command("decode")
@click.argument("files", metavar="[FILE]...", nargs=-1, type=click.Path(readable=False))
@click.option(
    "--interface",
    "interfaces",
    metavar="NAME",
    multiple=True,
    help="Capture live; 'any' is every interface.",
)
@click.option("--hex", "hex_text", metavar="BYTES", help="Decode one datagram, given in hex.")
@options.protocols
@profiles.profile_options
@options.where
@click.option("--fields", metavar="A,B.C", help="Show only these columns.")
@click.option(
    "--format",
    "format_name",
    type=click.Choice(["text", "json", "csv"], case_sensitive=False),
    help="csv is safe to open in a spreadsheet.",
)
@click.option("--all", "show_all", is_flag=True, help="Show unrecognised traffic too, as bytes.")
@click.option("--bpf", metavar="FILTER", help="Capture only what this tcpdump filter passes.")
@click.option("-c", "--count", type=options.COUNT, help="Stop after this many messages.")
@options.duration("Stop capturing after this long.")
@options.write("Save the frames; with --where or --protocol, only those that match.")
@options.secrets
@options.tree
@options.json
def command(
    files: Sequence[str],
    interfaces: Sequence[str],
    hex_text: str | None,
    protocol_requests: Sequence[str],
    profile: Protocol | None,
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
      netkit decode unknown.pcap --protocol protobuf
      netkit decode --hex '08 01 1a 02 08 03' -v
      netkit decode --interface eth0 --bpf udp --write game.pcapng
      sudo tcpdump -U -w - udp | netkit decode -
    """
    if [bool(files), bool(interfaces), hex_text is not None].count(True) != 1:
        raise click.UsageError("Give one source: capture files, '-', --interface or --hex.")
    if not interfaces and (bpf is not None or duration is not None):
        raise click.UsageError("--bpf and --duration are for a live capture, with --interface.")
    if hex_text is not None and write_path is not None:
        raise click.UsageError("--hex has no frames for --write to save.")
    if as_json and format_name not in (None, "json"):
        raise click.UsageError(f"Give --json or --format {format_name}, not both.")

    request = Request(
        protocol_requests=protocol_requests,
        profile=profile,
        show_all=show_all,
        where=where,
        fields=fields,
        as_csv=format_name == "csv",
        show_secrets=show_secrets,
        verbose=verbose,
        limit=count,
        write_path=write_path,
        force=force,
    )
    with DecodeRun(
        Screen(json=as_json or format_name == "json", plain=format_name == "csv"), request
    ) as run:
        gc.freeze()  # what is loaded by now stays, so the collector need not walk it, even on exit
        gc.set_threshold(10_000)  # above what is held to be sorted, which is soon freed anyway
        if hex_text is not None:
            run.decode_bytes(parse_hex(hex_text))
        elif interfaces:
            run.decode_live(interfaces, bpf, options.or_forever(duration))
        else:
            run.decode_files(files)
