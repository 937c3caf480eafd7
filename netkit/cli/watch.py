from contextlib import nullcontext

import click

from netkit.cli import options
from netkit.cli.options import headings, sources
from netkit.engine.decode_setup import DecodeSetup
from netkit.engine.sources import SourceKind, SourceRequest
from netkit.output.commands.watch import show_events, show_inspector
from netkit.output.inspector.terminal import keyboard_on_stdin
from netkit.output.screen import Screen
from netkit.tools.watch.events import EventFeed
from netkit.tools.watch.source import Source


@headings.command("watch")
@sources.source_options(*SourceKind, timed=list(SourceKind))
@options.speed
@sources.decoding_options
@sources.unrecognised
@options.json
def command(source: SourceRequest, setup: DecodeSetup, speed: float | None, as_json: bool) -> None:
    """Look at traffic on a full screen: each message's fields and bytes, and the game's dashboard.

    SOURCE is a capture in one or several files, '-' for a pipe, an interface, or a target. A
    target is joined as a spectator, which needs no privilege. The key ? lists the keys. In a
    pipe, the game's events and presses are printed as they happen.

    \b
    Examples:
      netkit watch game.pcap
      netkit watch mine.pcap --proto mine.proto
      netkit watch eth0 --where "type == 'steer'"
      netkit watch hpw://192.168.1.20
    """
    if speed is not None and source.kind is not SourceKind.FILES:
        raise click.UsageError("--speed is only for a capture.")
    screen = Screen(json=as_json)
    with (
        keyboard_on_stdin() if screen.is_rich else nullcontext(False) as has_keys,
        Source(source.open(setup), setup, is_paced=bool(speed)) as watched,
    ):
        if has_keys:
            show_inspector(screen, watched, speed, source.duration)
        else:
            show_events(screen, EventFeed(watched, speed or 1.0), source.duration)
        for remark in watched.remarks():
            screen.warning(remark)
    if watched.failure is not None:
        raise watched.failure
