from collections.abc import Sequence
from math import inf
from typing import TYPE_CHECKING

import click

from netkit.capture.source import CaptureSource
from netkit.cli import options
from netkit.cli.options import headings, profiles, sources, tls
from netkit.core.node import Event
from netkit.core.replay import ReplayOptions
from netkit.engine.decode_setup import DecodeSetup, filter_for
from netkit.engine.sources import SourceRequest
from netkit.engine.target import Access, parse_address, parse_target
from netkit.output.commands.replay import show_counts
from netkit.output.formats import message_view
from netkit.output.formats.messages import MessageView
from netkit.output.progress import progress
from netkit.output.screen import Screen
from netkit.tools.replay import Replay
from netkit.tools.replay.plan import Pace

if TYPE_CHECKING:
    from netkit.profile import Profile


@headings.command("replay")
@sources.source_options(sources.FILES)
@click.option(
    "--to",
    "target_text",
    metavar="TARGET",
    required=True,
    help="Where to send. The capture's own addresses are never used.",
)
@click.option(
    "--from",
    "sender_texts",
    metavar="ADDR[:PORT]",
    multiple=True,
    help="Replay this sender; may be repeated.  [default: the clients]",
)
@click.option(
    "--adapt",
    is_flag=True,
    help="Use the ids, rooms and cards that the live server hands out.",
)
@options.speed
@click.option("--topspeed", is_flag=True, help="Send as fast as possible.")
@click.option("--max-gap", type=options.Duration(), help="Shorten longer silences to this.")
@click.option("--loop", "loops", type=options.COUNT, default=1, help="Play it this many times.")
@options.wait("500ms", "How long to wait for the last reply.")
@click.option(
    "--intrusive", is_flag=True, help="Also send what is known to crash a web game's server."
)
@click.option(
    "--send-credentials", is_flag=True, help="Send recorded cookies and logins to another host too."
)
@click.option("--dry-run", is_flag=True, help="Show what would be sent, and send nothing.")
@options.show_all("Show every message sent and received.")
@options.where
@profiles.profile_options
@tls.with_multicast
@options.secrets
@options.tree
@options.json
def command(
    source: SourceRequest,
    target_text: str,
    sender_texts: Sequence[str],
    adapt: bool,
    speed: float | None,
    topspeed: bool,
    max_gap: float | None,
    loops: int,
    wait: float,
    intrusive: bool,
    send_credentials: bool,
    dry_run: bool,
    show_all: bool,
    where: str | None,
    profile: "Profile | None",
    show_secrets: bool,
    verbose: bool,
    access: Access,
    as_json: bool,
) -> None:
    """Send a capture's payloads again, byte for byte and with their timing.

    Each recorded sender gets an ordinary socket of its own, so this needs no privilege. A web
    client's conversation is made afresh, on new connections. SOURCE is capture files, or '-'.

    \b
    Examples:
      netkit replay game.pcap --to 127.0.0.1:41000 --dry-run
      netkit replay game.pcap --to 127.0.0.1:41000 --adapt
      netkit replay game.pcap --to 127.0.0.1:41000 --from 10.0.0.12 --speed 4
      netkit replay tcp.pcap --to tcp://127.0.0.1:7000 --where "dst_port == 7000"
      netkit replay vision.pcap --to udp://224.5.23.2:10006 --interface lo
      netkit replay duxit.pcap --to duxit://127.0.0.1 --adapt
    """
    if topspeed and speed is not None:
        raise click.UsageError("Give --speed or --topspeed, not both.")
    screen = Screen(json=as_json)
    view = message_view(screen, verbose=verbose)
    target = parse_target(target_text, profile, access)
    senders = [parse_address("--from", text) for text in sender_texts]
    pace = Pace(inf if topspeed else speed or 1.0, options.or_forever(max_gap), loops)
    with CaptureSource(source.names, source.keys, copies_pipes=True) as capture:
        if profile is not None and profile.untyped:
            setup = DecodeSetup((), profile, None, keys=capture.keys)
            setup.settle(capture.batches(), screen.hint)
            target = parse_target(target_text, setup.profile, access)
        matches = filter_for(where, target.protocols)
        choices = ReplayOptions(senders, matches, adapt, intrusive, target.path)
        with Replay(
            capture,
            target,
            choices,
            pace,
            sends_credentials=send_credentials,
            shows_secrets=show_secrets,
        ) as replay:
            for remark in replay.remarks:
                screen.warning(remark)
            if dry_run and adapt:
                screen.hint("shown as recorded: what --adapt changes depends on the live server")
            try:
                if dry_run:
                    for message in replay.dry_run():
                        view.show_one(message)
                else:
                    _show_run(screen, view if show_all or verbose else None, replay, wait)
            finally:
                show_counts(screen, replay.counts, dry_run=dry_run)


def _show_run(screen: Screen, view: MessageView | None, replay: Replay, wait: float) -> None:
    length, adapts = replay.plan.length, replay.plan.options.adapts
    with progress(screen, beside_output=adapts or view is not None) as update:
        for report in replay.run(wait, decodes=view is not None):
            if isinstance(report, Event):
                screen.event(report)
            elif view is not None:
                view.show(report.messages)
            update(f"{replay.items_done} of {length}", replay.items_done / length)
