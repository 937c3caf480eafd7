from netkit.cli import options
from netkit.cli.options import headings, sources
from netkit.engine.decode_setup import DecodeSetup
from netkit.engine.sources import SourceKind, SourceRequest
from netkit.output.commands.stats import show_stats
from netkit.output.progress import progress
from netkit.output.screen import Screen
from netkit.tools.stats import measure_capture


@headings.command("stats")
@sources.source_options(*SourceKind)
@sources.decoding_options
@options.show_all("Show every conversation and event.")
@options.json
def command(source: SourceRequest, setup: DecodeSetup, show_all: bool, as_json: bool) -> None:
    """Sum up traffic: its volume, round trips, loss, ticks, input frames and a timeline.

    SOURCE is a capture in one or several files, '-' for a pipe, an interface, or a target, which
    is joined as a spectator. The report ends with what stands out.

    \b
    Examples:
      netkit stats game.pcap
      netkit stats eth0 --duration 10s
      netkit stats game.pcap --where "elapsed > 60" --json
    """
    screen = Screen(json=as_json)
    with source.open(setup) as frames, progress(screen, after=1.0, beside_output=False) as update:
        sources.announce(screen, frames)
        result = measure_capture(frames, setup, screen.hint, update)
    if result.stats.conversations:
        show_stats(screen, result.stats, everything=show_all)
    for remark in result.remarks:
        screen.warning(remark)
    result.require_complete()
