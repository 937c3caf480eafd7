import socket
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from netkit.cli import options
from netkit.cli.options import headings, profiles, tls
from netkit.cli.options.data import login
from netkit.engine.target import Access, parse_target
from netkit.message import Fields
from netkit.output.commands.ping import show_ping
from netkit.output.pipe import outlive_reader
from netkit.output.screen import Screen
from netkit.tools.ping import Ping, PingSchedule
from netkit.tools.ping.tracker import shortfalls

if TYPE_CHECKING:
    from netkit.profile import Profile

MAX_TARGETS = 256
_SHORTEST = 0.001


@headings.command("ping")
@click.argument("target_texts", metavar="TARGET...", nargs=-1, required=True)
@click.option("-c", "--count", type=options.COUNT, help="Stop after this many probes.")
@options.interval("Time between probes.", _SHORTEST)
@options.wait(
    "1s", "How long a reply may take. A later one is late, and its probe lost.", _SHORTEST
)
@options.duration("Stop after this long. With it, -c counts replies.")
@options.quiet("Show only the summary.")
@click.option("-4", "ipv4", is_flag=True, help="Use IPv4.")
@click.option("-6", "ipv6", is_flag=True, help="Use IPv6.")
@click.option("--max-loss", type=options.Percentage(), help="Fail if more than this is lost.")
@click.option("--max-rtt", type=options.Duration(), help="Fail if the median is longer than this.")
@profiles.profile_options
@login
@tls.tls
@options.json
def command(
    target_texts: Sequence[str],
    count: int | None,
    interval: float,
    wait: float,
    duration: float | None,
    quiet: bool,
    ipv4: bool,
    ipv6: bool,
    max_loss: float | None,
    max_rtt: float | None,
    login: Fields | None,
    profile: "Profile | None",
    access: Access,
    as_json: bool,
) -> None:
    """Measure round trips to game servers, in the game's own protocol.

    It does not join the game, unless a profile has a login. It fails if a target never answers,
    or misses a threshold.

    \b
    Examples:
      netkit ping snake://192.168.1.20
      netkit ping 192.168.1.20:41000 192.168.1.21:39000
      netkit ping 192.168.1.20:41000 -c 50 -i 20ms --max-loss 2% --max-rtt 30ms
      netkit ping 192.168.1.20 --profile game.toml
      netkit ping tcp://192.168.1.20:7000
      netkit ping duxit://192.168.1.20 mqtt://192.168.1.20
    """
    if ipv4 and ipv6:
        raise click.UsageError("Give -4 or -6, not both.")
    if len(target_texts) > MAX_TARGETS:
        raise click.UsageError(f"That is over the limit of {MAX_TARGETS} targets.")
    family = socket.AF_INET if ipv4 else socket.AF_INET6 if ipv6 else socket.AF_UNSPEC
    targets = [
        parse_target(text, profile, access, sends="").with_login(login) for text in target_texts
    ]
    schedule = PingSchedule(count, interval, wait, options.or_forever(duration))

    screen = Screen(json=as_json)
    with Ping(targets, schedule, family) as ping:
        if count is None and duration is None:
            outlive_reader(ping.stop)
        shown = show_ping(screen, ping.trackers, ping.results(), quiet=quiet)
    failures = []
    for target, tracker in zip(targets, ping.trackers, strict=True):
        summary = tracker.summary()
        silence = "it refused" if tracker.is_refused else "it never answered"
        for reason in shortfalls(summary, max_loss, max_rtt):
            is_shown = (tracker.target, reason) in shown and screen.is_one_stream
            failure = f"{tracker.target}: {silence if is_shown else reason}"
            has_heard = summary.received or summary.late or tracker.is_refused
            failures.append(failure if has_heard else target.with_advice(failure))
    for failure in failures:
        screen.error(failure)
    if failures:
        raise click.exceptions.Exit(1)
