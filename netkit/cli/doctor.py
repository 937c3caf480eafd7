import socket
from collections.abc import Sequence

import click

from netkit.cli import options
from netkit.cli.options import profiles
from netkit.engine.dispatch import choose
from netkit.engine.target import split_address
from netkit.errors import CannotRunError, UsageError
from netkit.message import Endpoint
from netkit.net.addresses import resolve
from netkit.net.poller import Poller
from netkit.net.system.capturing import may_capture
from netkit.net.system.interfaces import lan_interfaces
from netkit.output.commands.doctor import show_changes, show_findings
from netkit.output.progress import progress
from netkit.output.screen import Screen
from netkit.tools.doctor.causes import diagnose
from netkit.tools.doctor.causes.one_machine import check_machine
from netkit.tools.doctor.destinations import PORT, Destinations
from netkit.tools.doctor.finding import Finding
from netkit.tools.doctor.machine import read_machine, usable_interfaces
from netkit.tools.doctor.probing.listener import ProbeListener
from netkit.tools.doctor.probing.rounds import rounds
from netkit.tools.doctor.probing.sockets import ProbeSockets, control_socket
from netkit.wire.durations import duration_text

LISTENING_TIME = 900.0


@click.command("doctor")
@click.argument("host_text", metavar="[HOST]", required=False)
@click.option("--listen", is_flag=True, help="Wait for `netkit doctor HOST` from another machine.")
@click.option("--watch", is_flag=True, help="Keep testing HOST, to catch what stops after minutes.")
@options.duration("How long to listen or watch.  [default: 15m, or until the listener stops]")
@click.option(
    "--protocol",
    "protocol_names",
    metavar="NAME",
    shell_complete=options.protocol_names,
    multiple=True,
    help="Test only for this game.",
)
@profiles.profile
@click.option(
    "--interface",
    "interface_names",
    metavar="NAME",
    multiple=True,
    help="On one machine: the network you play on, if it is a VPN.",
)
@click.option(
    "--port",
    type=options.Whole(1, 65535),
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
    profile_path: str | None,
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
    profile = None if profile_path is None else profiles.load(profile_path)
    chosen = choose(protocol_names, profile).protocols
    on_lan = chosen if protocol_names or profile else [each for each in chosen if each.discovery]
    for each in on_lan if listen or host_text is not None else ():
        if each.transport == "tcp" and each.discovery is None:
            raise UsageError(
                f"between machines only UDP is tested; for {each.name}, use `netkit ping`"
            )
    destinations = Destinations.of(on_lan, port)
    screen = Screen(json=as_json)
    if listen:
        _listen(screen, destinations, LISTENING_TIME if duration is None else duration)
        return
    if host_text is None:
        if interface_names:
            lan_interfaces(interface_names)  # refuses a name that is unknown or has no address
        machine = read_machine(destinations, usable_interfaces())
        findings = check_machine(machine, destinations, may_capture(), interface_names)
        show_findings(screen, findings)
    else:
        length = options.or_forever(duration) if watch else None
        findings = _connect(screen, destinations, _address(host_text), length)
    if any(each.verdict == "fail" for each in findings):
        raise click.exceptions.Exit(1)


def _listen(screen: Screen, destinations: Destinations, duration: float) -> None:
    with (
        ProbeSockets(destinations, control_socket(destinations.own_port)) as sockets,
        Poller() as poller,
    ):
        screen.outlives_reader(poller.request_stop)
        links = sorted(sockets.machine.links, key=lambda e: (not e.is_real, e.kind == "loopback"))
        if not links:
            raise CannotRunError("no interface is up with an IPv4 address, not even loopback")
        shown = [link for link in links if link.kind != "loopback"] or links
        where = ", ".join(f"{link.address.ip} ({link.name})" for link in shown)
        addresses = [str(link.address.ip) for link in shown]
        length = f"{duration / 60:g}m" if duration >= 60 else duration_text(duration)
        screen.result(
            f"listening on {where} for {length}",
            {
                "event": "listening",
                "addresses": addresses,
                "port": destinations.own_port,
                "seconds": duration,
            },
        )
        port = "" if destinations.own_port == PORT else f" --port {destinations.own_port}"
        screen.hint(f"on the other machine, run: netkit doctor {addresses[0]}{port}")
        for event in ProbeListener(sockets, duration).run(poller):
            screen.event(event)


def _connect(
    screen: Screen, destinations: Destinations, host: str, watch_time: float | None
) -> list[Finding]:
    findings: list[Finding] = []
    if watch_time is not None:
        screen.hint(f"watching {host} until its listener stops; Ctrl-C sums up")
    with (
        ProbeSockets(destinations, control_socket(destinations.own_port, or_any=True)) as sockets,
        Poller() as poller,
        progress(screen, beside_output=watch_time is not None) as update,
    ):
        if watch_time is not None:
            screen.outlives_reader(poller.request_stop)
        for elapsed, measured in rounds(
            sockets, host, watch_time or 0, poller, lambda text: update(text, None)
        ):
            before, findings = findings, diagnose(measured)
            if watch_time is not None:
                show_changes(screen, before, findings, elapsed)
    if not findings:
        raise KeyboardInterrupt
    if watch_time is not None and screen.is_rich:
        screen.line("")
    show_findings(screen, findings, host)
    return findings


def _address(text: str) -> str:
    """A target pasted from `discover` will do."""
    try:
        host, _ = split_address(text.strip().rpartition("://")[2].removesuffix("/"))
    except ValueError as error:
        raise UsageError(f"bad HOST '{text}': {error}") from None
    if not host or ":" in host:
        raise UsageError(f"bad HOST '{text}': give a name or an IPv4 address, as LAN games use")
    address = resolve(host, socket.AF_INET)
    is_subnet = any(address in each.broadcast_addresses for each in usable_interfaces())
    if is_subnet or address == "0.0.0.0" or Endpoint.of(address, 0).is_group:
        raise UsageError(f"bad HOST '{text}': give the address that `doctor --listen` printed")
    return address
