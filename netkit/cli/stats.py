from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from netkit.capture.key_log import KeyLog
from netkit.cli import options
from netkit.cli.options import profiles
from netkit.output.commands.stats import show_stats
from netkit.output.progress import progress
from netkit.output.screen import Screen
from netkit.tools.stats import measure_capture

if TYPE_CHECKING:
    from netkit.profile import Profile


@click.command("stats")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=options.FILE)
@options.protocols
@profiles.profile_options
@options.tls_keylog
@options.where
@click.option("--all", "show_all", is_flag=True, help="Show every conversation and event.")
@options.json
def command(
    files: Sequence[str],
    protocol_requests: Sequence[str],
    profile: "Profile | None",
    tls_keylog: str | None,
    where: str | None,
    show_all: bool,
    as_json: bool,
) -> None:
    """Sum up a capture: traffic, round trips, loss, ticks, input frames and a timeline.

    Several files, such as a ring buffer's, are one capture. It ends with what stands out.

    \b
    Examples:
      netkit stats game.pcap
      netkit stats game.pcap --json | jq 'select(.record == "round_trips")'
    """
    screen, keys = Screen(json=as_json), KeyLog(tls_keylog)
    with progress(screen, after=1.0, beside_output=False) as update:
        result = measure_capture(
            files, protocol_requests, profile, where, screen.hint, update, keys
        )
    if result.stats.conversations:
        show_stats(screen, result.stats, everything=show_all)
    for remark in result.remarks:
        screen.warning(remark)
    result.require_complete()
