import click

from netkit.cli import options
from netkit.cli.options import headings
from netkit.cli.options.settings import PerProtocol
from netkit.engine.target import parse_address
from netkit.errors import UsageError
from netkit.message import Endpoint
from netkit.net.addresses import resolve
from netkit.output.formats import message_view
from netkit.output.screen import Screen
from netkit.protocol import Joinable, Protocol, Servable
from netkit.tools.serve import Serving


@headings.command("serve")
@click.option(
    "--bind",
    metavar="ADDR[:PORT]",
    default="127.0.0.1",
    show_default=True,
    help="Where to listen and announce; 0.0.0.0 opens it to the LAN.",
)
@click.option(
    "--port",
    type=options.BoundedInt(0, 65535),
    help="The port.  [default: the protocol's, or any free one]",
)
@click.option(
    "--join",
    "join_text",
    metavar="TARGET",
    help="Play in that game instead of hosting one; 'any' is the first that is heard.",
)
@click.option(
    "--group", metavar="ADDR[:PORT]", help="The multicast group to use, if not the usual one."
)
@click.option(
    "--broker",
    metavar="TARGET",
    help="The MQTT broker to use.  [default: a mosquitto of its own]",
)
@options.duration()
@options.show_all("Show every message sent and received.")
@options.tree
@options.json
def _serve(
    protocol: Servable,
    settings: object,
    bind: str,
    port: int | None,
    join_text: str | None,
    group: str | None,
    broker: str | None,
    duration: float | None,
    show_all: bool,
    verbose: bool,
    as_json: bool,
) -> None:
    """Run a server that follows the protocol.

    The first line of output is its target. It stays on loopback unless you give --bind.

    \b
    Examples:
      netkit serve snake
      netkit serve snake --bots 3 --tick 200ms --seed 1
      netkit serve snake --bind 0.0.0.0 --name friday
      netkit serve hpw --bots 2
      netkit serve hpw --bind 127.0.0.2 --join 127.0.0.1
      netkit serve duxit --bots 2 --time-scale 0.2
      netkit serve beadgame --broker 192.168.1.21
      netkit serve cinemania
    """
    screen = Screen(json=as_json)
    view = message_view(screen, verbose=verbose)
    local = _local(bind, port, protocol)
    with Serving(protocol, settings, local, join=join_text, broker=broker, group=group) as serving:
        _introduce(
            screen, serving, is_server=join_text is None, has_discovery=bool(protocol.discovery)
        )
        for item in serving.run(options.or_forever(duration), decodes=show_all or verbose):
            view.show_one(item)


def _introduce(screen: Screen, serving: Serving, *, is_server: bool, has_discovery: bool) -> None:
    host, broker = serving.host, serving.broker
    record = {"target": serving.target} | ({"broker": str(broker)} if broker else {})
    screen.result(serving.target, record, "bold cyan")
    if broker:
        screen.hint(f"its broker is {broker}")
    if host.local.is_loopback:
        screen.hint("only this machine can reach it; --bind 0.0.0.0 opens it to the LAN")
    elif broker and broker.host.startswith("127."):
        screen.warning("other machines cannot reach that broker; name one they can with --broker")
    elif host.interfaces and is_server:
        where = ", ".join(f"{each.name} ({each.address})" for each in host.interfaces)
        screen.hint(f"announcing on {where}")
    if has_discovery and not host.interfaces:
        screen.hint("not announcing: discovery needs IPv4")
    for warning in host.warnings:
        screen.warning(warning)


def _local(bind: str, port: int | None, protocol: Servable) -> Endpoint:
    host, bind_port = parse_address("--bind", bind)
    ports = {each for each in (port, bind_port) if each is not None}
    if len(ports) > 1:
        raise UsageError(f"--bind gives port {bind_port} and --port gives {port}; keep one")
    usual = protocol.serving_port or protocol.default_port or 0
    local = Endpoint.of(resolve(host or "127.0.0.1"), next(iter(ports), usual))
    if local.is_group:
        raise UsageError(f"bad --bind '{bind}': that is a group; give an address of this machine")
    return local


def _lacking_options(protocol: Protocol) -> list[str]:
    applies = {
        "join_text": isinstance(protocol, Joinable),
        "group": protocol.discovery and protocol.discovery.group,
        "broker": protocol.needs_broker,
    }
    return [name for name in applies if not applies[name]]


command = PerProtocol(
    _serve,
    Servable,
    lambda each: each.server_settings if isinstance(each, Servable) else None,
    _lacking_options,
)
