from collections.abc import Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING

import click

from netkit.capture.key_log import KeyLog
from netkit.cli import options
from netkit.cli.options import profiles, tls
from netkit.engine.decode_setup import DecodeSetup
from netkit.engine.target import Access
from netkit.output.commands.watch import show_events, show_inspector
from netkit.output.inspector.terminal import keyboard_on_stdin
from netkit.output.screen import Screen
from netkit.tools.watch import open_source, source_kind
from netkit.tools.watch.events import EventFeed

if TYPE_CHECKING:
    from netkit.profile import Profile


@click.command("watch")
@click.argument("sources", metavar="[SOURCE]...", nargs=-1, type=options.FILE)
@options.capture_interfaces
@options.bpf
@options.speed
@options.duration()
@options.protocols
@profiles.profile_options
@options.tls_keylog
@options.where
@click.option("--all", "show_all", is_flag=True, help="Show unrecognised traffic too, as bytes.")
@options.secrets
@tls.tls_and_broker
@options.json
def command(
    sources: Sequence[str],
    interface_names: Sequence[str],
    bpf: str | None,
    speed: float | None,
    duration: float | None,
    protocol_requests: Sequence[str],
    profile: "Profile | None",
    tls_keylog: str | None,
    where: str | None,
    show_all: bool,
    show_secrets: bool,
    access: Access,
    as_json: bool,
) -> None:
    """Look at traffic on a full screen: each message's fields and bytes, and the game's dashboard.

    SOURCE is a capture in one or several files, '-' for a pipe, an interface, or a target. A
    target is joined as a spectator, which needs no privilege. The key ? lists the keys. In a
    pipe, the game's events and presses are printed as they happen.

    \b
    Examples:
      netkit watch game.pcap
      netkit watch mine.pcap --proto mine.proto
      netkit watch eth0 --where 'type == "steer"'
      netkit watch hpw://192.168.1.20
    """
    if bool(sources) == bool(interface_names):
        raise click.UsageError("Give one source: a capture file, an interface or a target.")
    if speed is not None and source_kind(sources) != "file":
        raise click.UsageError("--speed is for a capture file.")
    if bpf is not None and source_kind(sources) != "interface":
        raise click.UsageError("--bpf is for an interface.")
    if tls_keylog is not None and source_kind(sources) == "target":
        raise click.UsageError("--tls-keylog is for a capture or an interface.")
    screen, seconds = Screen(json=as_json), options.or_forever(duration)
    setup = DecodeSetup(
        protocol_requests,
        profile,
        where,
        rest_as_raw=show_all,
        shows_secrets=show_secrets,
        keys=KeyLog(tls_keylog),
    )
    with (
        keyboard_on_stdin() if screen.is_rich else nullcontext(False) as has_keys,
        open_source(
            sources, interface_names, setup, access, bpf=bpf, is_paced=bool(speed)
        ) as source,
    ):
        if has_keys:
            show_inspector(screen, source, speed, seconds)
        else:
            show_events(screen, EventFeed(source, speed or 1.0), seconds)
        for remark in source.remarks():
            screen.warning(remark)
    if source.failure is not None:
        raise source.failure
