import click

from netkit.carriers.protocol import WebProtocol
from netkit.cli import options
from netkit.cli.options.settings import PerProtocol
from netkit.engine.hosting import join, serve
from netkit.engine.locate import locate
from netkit.engine.target import Access, parse_broker, parse_target, split_address
from netkit.errors import NegativeAnswerError, UsageError
from netkit.message import Endpoint
from netkit.net.addresses import resolve
from netkit.net.poller import Poller
from netkit.output.messages import message_view
from netkit.output.screen import Screen
from netkit.protocol import Protocol


@click.command("serve")
@click.option(
    "--bind",
    metavar="ADDR[:PORT]",
    default="127.0.0.1",
    show_default=True,
    help="Where to listen and announce; 0.0.0.0 opens it to the LAN.",
)
@click.option(
    "--port",
    type=options.Whole(0, 65535),
    help="The port.  [default: the protocol's, or any free one]",
)
@click.option(
    "--join",
    "join_text",
    metavar="TARGET",
    help="Play in that game instead of hosting one; 'any' is the first that is heard.",
)
@click.option(
    "--broker",
    metavar="TARGET",
    help="The MQTT broker to use.  [default: a mosquitto of its own]",
)
@options.duration()
@click.option("--all", "show_all", is_flag=True, help="Show every message sent and received.")
@options.tree
@options.json
def _serve(
    protocol: Protocol,
    settings: object,
    bind: str,
    port: int | None,
    join_text: str | None,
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
    if isinstance(protocol, WebProtocol):
        from netkit.tools.web.hosting import WebHost

        given = None if broker is None else parse_broker(broker, Access())
        web_host = WebHost(protocol, settings, local, given, shows=show_all or verbose)
        with Poller() as poller, web_host:
            _introduce(screen, web_host.target, web_host.local, web_host.broker_url)
            for item in web_host.run(options.or_forever(duration), poller):
                view.show_one(item)
        return
    if join_text is None:
        host = serve(protocol, settings, local)
    else:
        server = _server(join_text, protocol)
        if server is not None and local.is_loopback and not server.is_loopback:
            raise UsageError(f"to play with {server}, open this player to the LAN: --bind 0.0.0.0")
        host = join(protocol, settings, local, server)
    with host, Poller() as poller:
        _introduce(screen, host.target, host.local)
        if host.interfaces and join_text is None and not host.local.is_loopback:
            where = ", ".join(f"{each.name} ({each.address})" for each in host.interfaces)
            screen.hint(f"announcing on {where}")
        if not host.interfaces:
            screen.hint("not announcing: discovery needs IPv4")
        for warning in host.warnings:
            screen.warning(warning)
        for item in host.run(
            options.or_forever(duration), poller, with_messages=show_all or verbose
        ):
            view.show_one(item)
    if host.failure is not None:
        raise NegativeAnswerError(host.failure)


def _introduce(screen: Screen, target: str, local: Endpoint, broker: str | None = None) -> None:
    screen.result(target, {"target": target} | ({"broker": broker} if broker else {}), "bold cyan")
    if broker:
        screen.hint(f"its broker is {broker}")
    if local.is_loopback:
        screen.hint("only this machine can reach it; --bind 0.0.0.0 opens it to the LAN")
    elif broker and broker.startswith("mqtt://127."):
        screen.warning("other machines cannot reach that broker; name one they can with --broker")


def _server(text: str, protocol: Protocol) -> Endpoint | None:
    if text.lower() == "any":
        return None
    target = parse_target(text if "://" in text else f"{protocol.name}://{text}")
    if target.protocol is not protocol:
        raise UsageError(f"{text} is not a {protocol.name} target")
    return locate(target).endpoint


def _local(bind: str, port: int | None, protocol: Protocol) -> Endpoint:
    try:
        host, bind_port = split_address(bind)
    except ValueError as error:
        raise UsageError(f"bad --bind '{bind}': {error}; write ADDR or ADDR:PORT") from None
    ports = {each for each in (port, bind_port) if each is not None}
    if len(ports) > 1:
        raise UsageError(f"--bind gives port {bind_port} and --port gives {port}; keep one")
    usual = protocol.serving_port or protocol.default_port or 0
    local = Endpoint.of(resolve(host or "127.0.0.1"), next(iter(ports), usual))
    if local.is_group:
        raise UsageError(f"bad --bind '{bind}': that is a group; give an address of this machine")
    return local


def _lacking_options(protocol: Protocol) -> list[str]:
    if not isinstance(protocol, WebProtocol):
        return ["broker"]
    return ["join_text"] if protocol.needs_broker else ["join_text", "broker"]


command = PerProtocol(_serve, lambda protocol: protocol.server_settings, _lacking_options)
