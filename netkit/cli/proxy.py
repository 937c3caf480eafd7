import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from random import randrange

import click

from netkit.cli import options
from netkit.cli.options import profiles
from netkit.engine.decoding import Decoding
from netkit.engine.locate import locate
from netkit.engine.target import parse_target, split_address
from netkit.errors import UsageError
from netkit.message import Endpoint
from netkit.net.addresses import resolve
from netkit.net.poller import Poller
from netkit.output.commands.proxy import Backlog, show_summary
from netkit.output.messages import message_view
from netkit.output.screen import Screen
from netkit.output.spool import spooled_stdout
from netkit.protocol import Protocol
from netkit.tools.proxy.impairment import DIRECTIONS, Impairment
from netkit.tools.proxy.inspector import Inspector
from netkit.tools.proxy.session import Proxy, choice_for

_LONGEST_DELAY = 10.0
_REFRESH_INTERVAL = 0.02


def _rate(name: str, help: str) -> Callable[[options.F], options.F]:
    return click.option(name, type=options.Percentage(), default=0, help=help)


def _time(name: str, help: str) -> Callable[[options.F], options.F]:
    return click.option(name, type=options.Duration(longest=_LONGEST_DELAY), default=0, help=help)


@click.command("proxy")
@click.option("--to", "to_text", metavar="TARGET", required=True, help="The server.")
@click.option(
    "--listen",
    "--bind",
    "addresses",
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
@click.option(
    "--direction",
    type=click.Choice(["both", *DIRECTIONS], case_sensitive=False),
    default="both",
    help="Impair only one way.",
)
@click.option("--where", metavar="EXPR", help="""Impair only matching messages: 'type == "ack"'.""")
@click.option("--seed", type=options.Whole(), help="Make the impairment repeatable.")
@click.option("--announce", is_flag=True, help="Advertise the game at the proxy's address.")
@options.protocols
@profiles.profile_options
@click.option("--all", "show_all", is_flag=True, help="With --protocol, show the rest as bytes.")
@options.secrets
@options.duration()
@options.write("Save what the clients and the server send.")
@click.option("-q", "--quiet", is_flag=True, help="Show only the target and the closing counts.")
@options.tree
@options.json
def command(
    to_text: str,
    addresses: Sequence[str],
    direction: str,
    where: str | None,
    seed: int | None,
    announce: bool,
    protocol_requests: Sequence[str],
    profile: Protocol | None,
    show_all: bool,
    show_secrets: bool,
    duration: float | None,
    write_path: str | None,
    force: bool,
    quiet: bool,
    verbose: bool,
    as_json: bool,
    **amounts: float,
) -> None:
    """Relay a game, to see its messages, record them, or play on a bad network.

    The first line of output is the target for clients. It stays on loopback unless --listen says
    otherwise. TCP can only be delayed.

    \b
    Examples:
      netkit proxy --listen :9000 --to snake://192.168.1.20 --write game.pcapng
      netkit proxy --to snake://192.168.1.20 --announce --loss 20% --delay 40ms
      netkit proxy --to 127.0.0.1:41000 --loss 50% --where 'type == "ack"'
      netkit proxy --listen :8081 --to tcp://127.0.0.1:8080 --delay 100ms
    """
    profile = profile and profile.for_sending("")
    target, local = parse_target(to_text, profile), _local(addresses)
    is_tcp = target.transport == "tcp"
    impairment = Impairment(
        **amounts,
        directions=tuple(each for each in DIRECTIONS if direction in ("both", each)),
        seed=randrange(10**6) if seed is None else seed,
    )
    if is_tcp and impairment.needs_datagrams:
        raise UsageError("TCP never loses, repeats, reorders or damages; use --delay or --jitter")
    if where is not None and not impairment:
        raise UsageError("--where chooses what to impair; add --loss, --delay or the like")
    server = locate(target).endpoint
    if server.is_group or server.host in ("0.0.0.0", "::"):
        raise UsageError(f"bad --to '{to_text}': give the address of one server")
    choice = choice_for(target, server.port, protocol_requests, profile, show_all=show_all)
    decoding = Decoding(replace(choice, shows_secrets=show_secrets))
    inspector = Inspector(
        impairment, decoding, profiles.filter_for(where, choice.protocols), is_quiet=quiet
    )

    with (
        Poller() as poller,
        spooled_stdout(None if write_path else poller.request_stop) as spool,
        Proxy(target, server, local, inspector, announces=announce) as proxy,
        options.open_writer(write_path, force) as writer,
    ):
        if writer is not None:
            inspector.record_to(writer)
        screen = Screen(json=as_json)
        screen.result(proxy.url, {"target": proxy.url}, style="bold cyan")
        _introduce(screen, proxy, target.url(server), impairment)
        backlog = Backlog(screen, message_view(screen, verbose=verbose))
        end = time.monotonic() + options.or_forever(duration)
        while not poller.stop_requested and time.monotonic() < end:
            proxy.run(poller, 0 if backlog and spool.has_room else _REFRESH_INTERVAL)
            backlog.add(inspector.take_pending())
            if spool.has_room:
                backlog.show_some()
        proxy.close()
        backlog.add(inspector.take_pending())
        while backlog:
            backlog.show_some()
        for remark in decoding.remarks():
            screen.warning(remark)
        show_summary(screen, inspector, backlog.not_shown, seed=impairment.seed, is_tcp=is_tcp)


def _introduce(screen: Screen, proxy: Proxy, server: str, impairment: Impairment) -> None:
    seed = f" with --seed {impairment.seed}" if impairment.is_random else ""
    screen.hint(f"relaying to {server}{seed}; Ctrl-C stops")
    if proxy.local.is_loopback:
        screen.hint("only this machine can reach it; --bind 0.0.0.0 opens it to the LAN")
    if proxy.announcer is not None:
        where = ", ".join(f"{each.name} ({each.address})" for each in proxy.announcer.interfaces)
        screen.hint(f"announcing on {where}")


def _local(texts: Sequence[str]) -> Endpoint:
    """The address and the port may come from separate options."""
    hosts, ports = set(), set()
    for text in texts:
        try:
            host, port = split_address(f":{text}" if text.isdecimal() else text)
        except ValueError as error:
            raise UsageError(f"bad --listen '{text}': {error}; write ADDR:PORT or :PORT") from None
        hosts |= {host} if host else set()
        ports |= {port} if port else set()
    if len(hosts) > 1 or len(ports) > 1:
        raise UsageError(f"the proxy listens in one place; keep one of {' and '.join(texts)}")
    local = Endpoint.of(resolve(next(iter(hosts), "127.0.0.1")), next(iter(ports), 0))
    if local.is_group:
        raise UsageError(f"bad --listen: {local.host} is a group; give an address of this machine")
    return local
