from collections.abc import Sequence

import click

from netkit.cli import options
from netkit.cli.options import profiles
from netkit.net.poller import Poller
from netkit.output.commands.doctor import show_changes, show_findings, show_listening
from netkit.output.pipe import outlive_reader
from netkit.output.progress import progress
from netkit.output.screen import Screen
from netkit.tools import doctor
from netkit.tools.doctor.destinations import PORT, Destinations
from netkit.tools.doctor.finding import Finding
from netkit.tools.doctor.probing.listener import ProbeListener
from netkit.tools.doctor.probing.sockets import ProbeSockets

LISTENING_TIME = 900.0


@click.command("doctor")
@click.argument("host_text", metavar="[HOST]", required=False)
@click.option("--listen", is_flag=True, help="Wait for `netkit doctor HOST` from another machine.")
@click.option("--watch", is_flag=True, help="Keep testing HOST, to catch what stops after minutes.")
@options.duration("How long to listen or watch.  [default: 15m, or until the listener stops]")
@options.protocol_choice("Test only for this game.")
@profiles.profile
@options.interface_choice("On one machine: the network you play on, if it is a VPN.")
@click.option(
    "--port",
    type=options.BoundedInt(1, 65535),
    default=PORT,
    show_default=True,
    help="doctor's own UDP port, the same on both machines.",
)
@options.json
def command(
    host_text: str | None,
    listen: bool,
    watch: bool,
    duration: float | None,
    protocol_names: Sequence[str],
    profile_paths: Sequence[str],
    interface_names: Sequence[str],
    port: int,
    as_json: bool,
) -> None:
    """Find why a game is not seen on the LAN, and how to fix it. It changes nothing.

    Alone, it checks this machine and sends nothing. To test the network too, run it with --listen
    on one machine, and with that machine's address on another.

    \b
    Examples:
      netkit doctor
      netkit doctor --listen
      netkit doctor 192.168.1.20
      netkit doctor 192.168.1.20 --protocol snake --watch
    """
    if listen and host_text is not None:
        raise click.UsageError("Give --listen on one machine, and HOST on the other.")
    if watch and host_text is None:
        raise click.UsageError("--watch needs a HOST that runs `netkit doctor --listen`.")
    if duration is not None and not (listen or watch):
        raise click.UsageError("--duration goes with --listen or --watch.")
    if interface_names and (listen or host_text is not None):
        raise click.UsageError("Between two machines, HOST's address chooses the interface.")
    if any(":" in name for name in protocol_names):
        raise click.UsageError("--protocol takes a name; other ports go in a --profile.")
    profile = profiles.load(profile_paths)
    destinations = doctor.destinations_for(
        protocol_names, profile, port, between_machines=listen or host_text is not None
    )
    screen = Screen(json=as_json)
    if listen:
        seconds = LISTENING_TIME if duration is None else duration
        with ProbeSockets(destinations) as sockets, Poller() as poller:
            listener = ProbeListener(sockets, seconds)
            outlive_reader(poller.request_stop)
            show_listening(screen, listener.links, port, seconds)
            for event in listener.run(poller):
                screen.event(event)
        return
    host = "" if host_text is None else doctor.peer_address(host_text)
    if host:
        watch_time = options.or_forever(duration) if watch else 0
        findings = _check_peer(screen, destinations, host, watch_time, watch=watch)
    else:
        findings = doctor.check_this_machine(destinations, interface_names)
    show_findings(screen, findings, host)
    if any(each.verdict == "fail" for each in findings):
        raise click.exceptions.Exit(1)


def _check_peer(
    screen: Screen, destinations: Destinations, host: str, duration: float, *, watch: bool
) -> list[Finding]:
    """Show progress and changes, and return the findings of the last round."""
    findings: list[Finding] = []
    if watch:
        screen.hint(f"watching {host} until its listener stops; Ctrl-C sums up")
    with Poller() as poller, progress(screen, beside_output=watch) as update:
        if watch:
            outlive_reader(poller.request_stop)
        for elapsed, latest in doctor.check_peer(
            destinations, host, duration, poller, lambda text: update(text, None)
        ):
            if watch:
                show_changes(screen, findings, latest, elapsed)
            findings = latest
    if not findings:
        raise KeyboardInterrupt
    if watch and screen.is_rich:
        screen.line("")
    return findings
