from collections.abc import Sequence

import click

from netkit.cli import options
from netkit.cli.options import headings, profiles
from netkit.cli.options.settings import PerProtocol
from netkit.errors import CannotRunError
from netkit.message import counted
from netkit.net.system.interfaces import lan_interfaces
from netkit.output.screen import Screen
from netkit.protocol import Announceable
from netkit.tools.broadcast import Broadcast


@headings.command("broadcast")
@click.option(
    "-i",
    "--interval",
    type=options.Duration(shortest=0.01),
    help="Time between announcements.  [default: the protocol's]",
)
@click.option("-c", "--count", type=options.COUNT, help="Stop after this many announcements.")
@options.duration()
@options.interfaces
@profiles.profile
@profiles.proto_path
@options.json
def _broadcast(
    protocol: Announceable,
    settings: object,
    interval: float | None,
    count: int | None,
    duration: float | None,
    interface_names: Sequence[str],
    profile_paths: Sequence[str],
    proto_paths: Sequence[str],
    as_json: bool,
) -> None:
    """Announce a fake server on every interface, and list who responds.

    Use it to learn whether another machine's game can see this one.

    \b
    Examples:
      netkit broadcast snake --name "can you see me"
      netkit broadcast hpw --interface wlan0 --count 10
      netkit broadcast --profile game.toml
    """
    screen = Screen(json=as_json)
    interfaces = lan_interfaces(interface_names)
    with Broadcast(
        protocol, protocol.announcer(settings, interval, count), interfaces
    ) as broadcast:
        where = ", ".join(f"{each.name} ({each.address})" for each in interfaces)
        screen.hint(f"announcing from port {broadcast.host.local.port} on {where}; Ctrl-C stops")
        for warning in broadcast.host.warnings:
            screen.warning(warning)
        for event in broadcast.announce(options.or_forever(duration)):
            screen.event(event)

    sent, responders = broadcast.sent, list(broadcast.responders)
    if not sent:
        raise CannotRunError("no announcement could be sent")
    per_interface = ", ".join(f"{count} on {name}" for name, count in sent.items())
    screen.result(
        f"sent {counted(sent.total(), 'announcement')} ({per_interface});"
        f" {'responses from ' + ', '.join(responders) if responders else 'nobody responded'}",
        {"sent": sent.total(), "interfaces": dict(sent), "responders": responders},
        style="bold",
    )


command = PerProtocol(
    _broadcast,
    Announceable,
    lambda each: each.announcer_settings if isinstance(each, Announceable) else None,
)
