from collections.abc import Callable
from random import randrange
from typing import TYPE_CHECKING, Any

import click

from netkit.cli import options
from netkit.cli.options import headings, profiles
from netkit.net.poller import Poller
from netkit.output.commands.proxy import show_proxy
from netkit.output.screen import Screen
from netkit.output.spool import spooled_stdout
from netkit.tools.proxy import Proxy
from netkit.tools.proxy.impairment import DIRECTIONS, Impairment

if TYPE_CHECKING:
    from netkit.profile import Profile

_LONGEST_DELAY = 10.0
_IMPAIRMENT = "A bad network"
_AMOUNTS = ("loss", "delay", "jitter", "duplicate", "reorder", "corrupt")


def _rate(name: str, help: str) -> Callable[[options.F], options.F]:
    return headings.option(_IMPAIRMENT, name, type=options.Percentage(), default=0, help=help)


def _time(name: str, help: str) -> Callable[[options.F], options.F]:
    return headings.option(
        _IMPAIRMENT, name, type=options.Duration(longest=_LONGEST_DELAY), default=0, help=help
    )


@headings.command("proxy")
@click.option("--to", metavar="TARGET", required=True, help="The server.")
@click.option(
    "--listen",
    "--bind",
    metavar="[ADDR][:PORT]",
    multiple=True,
    help="Where clients connect; 0.0.0.0 opens it to the LAN.  [default: 127.0.0.1, any free port]",
)
@_rate("--loss", "Drop this share of the datagrams.")
@_time("--delay", "Hold everything this long, each way.")
@_time("--jitter", "Vary the delay by up to this much, up or down.")
@_rate("--duplicate", "Send this share twice.")
@_rate("--reorder", "Let this share be overtaken by the next.")
@_rate("--corrupt", "Flip one bit in this share.")
@headings.option(
    _IMPAIRMENT,
    "--direction",
    type=click.Choice(["both", *DIRECTIONS], case_sensitive=False),
    default="both",
    help="Impair only one way.",
)
@headings.option(
    _IMPAIRMENT,
    "--where",
    metavar="EXPR",
    help="""Impair only matching messages: "type == 'ack'".""",
)
@headings.option(
    _IMPAIRMENT, "--seed", type=options.BoundedInt(), help="Make the impairment repeatable."
)
@click.option("--announce", is_flag=True, help="Advertise the game at the proxy's address.")
@options.protocols
@profiles.profile_options
@options.show_all("With --protocol, show the rest as bytes.")
@options.secrets
@options.duration()
@options.write("Save what the clients and the server send.")
@options.quiet("Show only the target and the closing counts.")
@options.tree
@options.json
def command(
    direction: str,
    seed: int | None,
    profile: "Profile | None",
    duration: float | None,
    write_path: str | None,
    force: bool,
    verbose: bool,
    as_json: bool,
    **values: Any,
) -> None:
    """Relay a game, to see its messages, record them, or play on a bad network.

    The first line of output is the target for clients. It stays on loopback unless --listen says
    otherwise. TCP can only be delayed.

    \b
    Examples:
      netkit proxy --listen :9000 --to snake://192.168.1.20 --write game.pcapng
      netkit proxy --to snake://192.168.1.20 --announce --loss 20% --delay 40ms
      netkit proxy --to 127.0.0.1:41000 --loss 50% --where "type == 'ack'"
      netkit proxy --listen :8081 --to tcp://127.0.0.1:8080 --delay 100ms
    """
    impairment = Impairment(
        **{name: values.pop(name) for name in _AMOUNTS},
        directions=tuple(each for each in DIRECTIONS if direction in ("both", each)),
        seed=randrange(10**6) if seed is None else seed,
    )
    proxy = Proxy(impairment, profile and profile.for_sending(), **values)
    with (
        Poller() as poller,
        spooled_stdout(None if write_path else poller.request_stop) as spool,
        proxy,
        options.open_writer(write_path, force) as writer,
    ):
        if writer is not None:
            proxy.inspector.record_to(writer)
        screen = Screen(json=as_json)
        show_proxy(screen, proxy, poller, spool, options.or_forever(duration), verbose=verbose)
