import sys
from collections.abc import Sequence

import click

from netkit.capture.key_log import KeyLog
from netkit.cli import options
from netkit.cli.options import profiles, tls
from netkit.engine.target import Access
from netkit.net.system.keyboard import Keyboard
from netkit.output.commands.watch import show_dashboard, show_events
from netkit.output.screen import Screen
from netkit.tools.watch import Watch, source_kind


@click.command("watch")
@click.argument("sources", metavar="[SOURCE]...", nargs=-1, type=options.FILE)
@options.capture_interfaces
@options.bpf
@options.speed
@options.duration()
@options.protocols
@profiles.profile
@profiles.proto_path
@options.tls_keylog
@tls.tls_and_broker
@options.json
def command(
    sources: Sequence[str],
    interface_names: Sequence[str],
    bpf: str | None,
    speed: float | None,
    duration: float | None,
    protocol_requests: Sequence[str],
    profile_paths: Sequence[str],
    proto_paths: Sequence[str],
    tls_keylog: str | None,
    access: Access,
    as_json: bool,
) -> None:
    """Follow a game on a full screen: who is connected, what they press, and the field.

    SOURCE is a capture in one or several files, an interface, or a target. A target is joined as
    a spectator, which needs no privilege. In a pipe, the events and presses are printed as they
    happen.

    \b
    Examples:
      netkit watch game.pcap
      netkit watch eth0
      netkit watch hpw://192.168.1.20
    """
    if bool(sources) == bool(interface_names):
        raise click.UsageError("Give one source: a capture file, an interface or a target.")
    screen = Screen(json=as_json)
    profile = profiles.load_with_paths(profile_paths, proto_paths)
    if speed is not None and source_kind(sources) != "file":
        raise click.UsageError("--speed is for a capture file.")
    if bpf is not None and source_kind(sources) != "interface":
        raise click.UsageError("--bpf is for an interface.")
    if tls_keylog is not None and source_kind(sources) == "target":
        raise click.UsageError("--tls-keylog is for a capture or an interface.")
    with Watch(
        sources,
        interface_names,
        protocol_requests,
        profile,
        access,
        bpf=bpf,
        speed=speed or 1.0,
        keys=KeyLog(tls_keylog),
    ) as watch:
        has_keys = screen.is_rich and sys.stdin.isatty()
        keyboard = watch.enter_context(Keyboard()) if has_keys else None
        updates = watch.follow(options.or_forever(duration), keyboard)
        show = show_dashboard if screen.is_rich else show_events
        show(screen, watch, updates)
        for remark in watch.source.remarks():
            screen.warning(remark)
    if watch.source.failure is not None:
        raise watch.source.failure
