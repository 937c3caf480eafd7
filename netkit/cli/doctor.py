from collections.abc import Sequence

import click

from netkit.cli import options
from netkit.cli.options import headings, profiles, tls
from netkit.engine.target import Access
from netkit.net.poller import Poller
from netkit.output.commands.doctor import show_changes, show_findings, show_listening, show_news
from netkit.output.pipe import outlive_reader
from netkit.output.progress import progress
from netkit.output.screen import Screen
from netkit.tools import doctor
from netkit.tools.doctor.destinations import PORT, Destinations
from netkit.tools.doctor.finding import Finding
from netkit.tools.doctor.hosting import LocalGames
from netkit.tools.doctor.probing.listener import ProbeListener
from netkit.tools.doctor.probing.sockets import ProbeSockets
from netkit.tools.doctor.wanted import Wanted, destinations_for, parse_wanted

LISTENING_TIME = 900.0


@headings.command("doctor")
@click.argument("target_text", metavar="[TARGET]", required=False)
@click.option("--listen", is_flag=True, help="On the server: tell a player's doctor what is here.")
@click.option("--watch", is_flag=True, help="Keep testing, to catch what stops after minutes.")
@options.duration("How long to listen or watch.  [default: 15m, or until the listener stops]")
@options.protocol_choice("Test only for this game.")
@profiles.profile
@profiles.proto_path
@options.interface_choice("On one machine: the network you play on, if it is a VPN.")
@click.option(
    "--port",
    type=options.BoundedInt(1, 65535),
    default=PORT,
    show_default=True,
    help="doctor's own UDP port, the same on both machines.",
)
@tls.tls
@options.json
def command(
    target_text: str | None,
    listen: bool,
    watch: bool,
    duration: float | None,
    protocol_names: Sequence[str],
    profile_paths: Sequence[str],
    proto_paths: Sequence[str],
    interface_names: Sequence[str],
    port: int,
    access: Access,
    as_json: bool,
) -> None:
    """Find why a game cannot be seen, joined or played, and how to fix it.

    It follows a player's way to TARGET, which is a game or just its host, and stops where that way
    does. With no TARGET, it checks this machine and the games on it. It changes nothing.

    \b
    Examples:
      netkit doctor 192.168.1.20
      netkit doctor snake://192.168.1.20
      netkit doctor tcp://192.168.1.20:7000 --watch
      netkit doctor
      netkit doctor --listen
    """
    if listen and target_text is not None:
        raise click.UsageError("Give --listen on one machine, and TARGET on the other.")
    if watch and target_text is None:
        raise click.UsageError("--watch needs a HOST or a target.")
    if duration is not None and not (listen or watch):
        raise click.UsageError("--duration goes with --listen or --watch.")
    if interface_names and (listen or target_text is not None):
        raise click.UsageError("Between two machines, HOST's address chooses the interface.")
    if any(":" in name for name in protocol_names):
        raise click.UsageError("--protocol takes a name; another port goes in the target.")
    profile, screen = profiles.load_with_paths(profile_paths, proto_paths), Screen(json=as_json)
    if target_text is not None:
        wanted = parse_wanted(target_text, protocol_names, profile, access, port)
        if wanted.is_game_named and not ("://" in target_text or protocol_names or profile):
            screen.hint(
                f"{wanted.targets[0]} is assumed; for any other game, write tcp:// or udp://"
            )
        findings = _check_path(screen, wanted, options.or_forever(duration) if watch else None)
    else:
        destinations = destinations_for(protocol_names, profile, port)
        if listen:
            _listen(screen, destinations, LISTENING_TIME if duration is None else duration)
            return
        findings = doctor.check_this_machine(destinations, interface_names)
    show_findings(screen, findings)
    if any(each.rank and each.verdict == "fail" for each in findings):
        raise click.exceptions.Exit(1)


def _listen(screen: Screen, destinations: Destinations, seconds: float) -> None:
    with (
        ProbeSockets(destinations) as sockets,
        LocalGames(destinations) as games,
        Poller() as poller,
    ):
        listener = ProbeListener(sockets, games, seconds)
        outlive_reader(poller.request_stop)
        show_listening(screen, listener.links, destinations.own_port, seconds)
        for news in listener.run(poller):
            show_news(screen, news)


def _check_path(screen: Screen, wanted: Wanted, watch_time: float | None) -> list[Finding]:
    """Show progress and changes, and return the findings of the last round."""
    findings: list[Finding] = []
    watch = watch_time is not None
    if watch:
        screen.hint(f"watching {wanted.name}; Ctrl-C sums up")
    with Poller() as poller, progress(screen, beside_output=watch) as update:
        if watch:
            outlive_reader(poller.request_stop)
        update(f"following the way to {wanted.name}", None)
        for elapsed, latest in doctor.check_path(wanted, watch_time or 0, poller):
            if watch:
                show_changes(screen, findings, latest, elapsed)
            findings = latest
    if not findings:
        raise KeyboardInterrupt
    if watch and screen.is_rich:
        screen.line("")
    return findings
