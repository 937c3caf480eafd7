from collections.abc import Iterable, Sequence

import click

from netkit.capture.source import CaptureSource
from netkit.cli import options
from netkit.cli.options import profiles
from netkit.engine.decoding import Decoding
from netkit.engine.dispatch import choose
from netkit.errors import DamagedCaptureError, NegativeAnswerError
from netkit.message import Frame, counted
from netkit.output.commands.stats import show_stats
from netkit.output.progress import progress
from netkit.output.screen import Screen
from netkit.protocol import Protocol
from netkit.tools.stats import Stats


@click.command("stats")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=options.FILE)
@options.protocols
@profiles.profile_options
@options.where
@click.option("--all", "show_all", is_flag=True, help="Show every conversation and event.")
@options.json
def command(
    files: Sequence[str],
    protocol_requests: Sequence[str],
    profile: Protocol | None,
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
    screen, damage = Screen(json=as_json), None
    with CaptureSource(files) as source, progress(screen, after=1.0, beside_output=False) as update:
        batches: Iterable[list[Frame]] = source.batches()
        if profile is not None and profile.lacks_type:
            from netkit.engine.sampling import settle_type

            profile, batches = settle_type(profile, batches, screen.hint, is_live=False)
        names_a_protocol = any(":" not in each for each in protocol_requests)
        choice = choose(protocol_requests, profile, rest_as_raw=not names_a_protocol)
        decoding = Decoding(choice)
        stats = Stats(choice.protocols, profiles.filter_for(where, choice.protocols))
        try:
            for messages in decoding.messages(batches):
                for message in messages:
                    stats.add(message, decoding.start_time)
                update(source.name, source.fraction_done())
        except (DamagedCaptureError, KeyboardInterrupt) as error:
            damage = error

    stats.finish()
    if stats.conversations:
        show_stats(screen, stats, everything=show_all)
    for remark in (*source.remarks(), *decoding.remarks()):
        screen.warning(remark)
    if damage is not None:
        raise damage
    if not decoding.message_count:
        raise NegativeAnswerError("no messages found")
    if not stats.conversations:
        raise NegativeAnswerError(
            f"--where matches none of {counted(decoding.message_count, 'message')}"
        )
