import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import click

from netkit.capture.source import CaptureSource
from netkit.cli import options
from netkit.cli.options import profiles, tls
from netkit.engine.dispatch import Choice, choose
from netkit.engine.runner import Runner
from netkit.engine.target import Access, Target, parse_target
from netkit.errors import UsageError
from netkit.net.system.interfaces import all_interfaces
from netkit.net.system.keyboard import Keyboard
from netkit.output.commands.watch import show_dashboard, show_events
from netkit.output.screen import Screen
from netkit.protocol import Protocol
from netkit.tools.watch import follow
from netkit.tools.watch.sources import FileSource, InterfaceSource, Source, TargetSource
from netkit.tools.watch.state import WatchState


@click.command("watch")
@click.argument("sources", metavar="[SOURCE]...", nargs=-1, type=options.FILE)
@click.option(
    "--interface",
    "interfaces",
    metavar="NAME",
    multiple=True,
    help="Capture live; 'any' is every interface.",
)
@click.option("--bpf", metavar="FILTER", help="Capture only what this tcpdump filter passes.")
@options.speed
@options.duration()
@options.protocols
@profiles.profile
@tls.tls_and_broker
@options.json
def command(
    sources: Sequence[str],
    interfaces: Sequence[str],
    bpf: str | None,
    speed: float | None,
    duration: float | None,
    protocol_requests: Sequence[str],
    profile_path: str | None,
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
    if bool(sources) == bool(interfaces):
        raise click.UsageError("Give one source: a capture file, an interface or a target.")
    screen = Screen(json=as_json)
    profile = None if profile_path is None else profiles.load(profile_path)
    choice = choose(protocol_requests, profile)
    with ExitStack() as stack:
        runner = stack.enter_context(Runner())
        as_target = partial(
            _target, profile=profile, access=access, protocol_requests=protocol_requests
        )
        source = stack.enter_context(
            _open(stack, runner, sources, interfaces, bpf, speed, choice, as_target)
        )
        state = WatchState(choice.protocols, source.games)
        has_keys = screen.is_rich and sys.stdin.isatty()
        keyboard = stack.enter_context(Keyboard()) if has_keys else None
        updates = follow(source, state, runner.poller, options.or_forever(duration), keyboard)
        if not screen.is_rich:
            screen.hint(f"watching {source.title}; Ctrl-C stops")
        (show_dashboard if screen.is_rich else show_events)(screen, state, source, updates)
        for remark in source.remarks():
            screen.warning(remark)
    if source.failure is not None:
        raise source.failure


def _open(
    stack: ExitStack,
    runner: Runner,
    sources: Sequence[str],
    interfaces: Sequence[str],
    bpf: str | None,
    speed: float | None,
    choice: Choice,
    as_target: Callable[[str], Target],
) -> Source:
    name = sources[0] if sources else None
    is_file = len(sources) > 1 or (name is not None and Path(name).exists())
    names = ["any", *(each.name for each in all_interfaces())]
    if name in names and len(sources) == 1 and not Path(name).is_file():
        interfaces, is_file = [name], False
        name = None
    if speed is not None and not is_file:
        raise click.UsageError("--speed is for a capture file.")
    if name is None:
        return InterfaceSource(interfaces, bpf, choice)
    if bpf is not None:
        raise click.UsageError("--bpf is for an interface.")
    if is_file:
        return FileSource(stack.enter_context(CaptureSource(sources)), choice, speed or 1.0)
    if ":" in name or name.replace(".", "").isdecimal():
        return TargetSource(runner, as_target(name))
    raise UsageError(
        f"{name}: no such file or interface ({', '.join(names)}); write a target as PROTOCOL://HOST"
    )


def _target(
    text: str, profile: Protocol | None, access: Access, protocol_requests: Sequence[str]
) -> Target:
    target = parse_target(text, profile, access)
    if any(request.lower() != target.protocol.name for request in protocol_requests):
        raise UsageError("--protocol is for a capture; write a target as PROTOCOL://HOST")
    if target.scheme == target.transport and profile is None:
        raise UsageError(
            f"a plain {target.scheme}:// target has no game to join;"
            " write snake:// or hpw://, or give an interface or a capture"
        )
    return target
