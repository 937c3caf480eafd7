import json
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from netkit.cli import options
from netkit.cli.options import profiles, settings, tls
from netkit.cli.options.data import json_values, login
from netkit.core.session import SendOptions
from netkit.engine.target import Access, parse_target
from netkit.errors import UsageError
from netkit.message import Fields
from netkit.output.formats import message_view
from netkit.output.screen import Screen
from netkit.protocol import Playable, Reflective
from netkit.tools.send import send, template_for
from netkit.wire.hex import parse_hex

if TYPE_CHECKING:
    from netkit.profile import Profile


@click.command("send", cls=settings.PerProtocolOptions)
@click.argument("target_text", metavar="TARGET")
@click.argument("message_type", metavar="[TYPE]", required=False)
@click.argument("arguments", metavar="[ARG]...", nargs=-1)
@click.option("--data", metavar="JSON", help="The message's fields; @FILE reads them from a file.")
@click.option("--template", is_flag=True, help="Print a skeleton for --data, and send nothing.")
@click.option("--hex", "hex_text", metavar="BYTES", help="Send exactly these bytes.")
@click.option("--keys", is_flag=True, help="Play from the keyboard: arrows or WASD; q leaves.")
@click.option("--no-join", is_flag=True, help="Send a bare packet, without joining or logging in.")
@click.option("-c", "--count", type=options.COUNT, default=1, help="Send it this many times.")
@options.interval("Time between repeats.")
@options.wait("1s", "How long to wait for the last reply.")
@options.show_all("Show the keep-alives and every State too.")
@options.write("Save the conversation; this needs no privilege.")
@profiles.profile_options
@login
@tls.with_multicast
@options.secrets
@options.tree
@options.json
def command(
    target_text: str,
    message_type: str | None,
    arguments: Sequence[str],
    data: str | None,
    template: bool,
    hex_text: str | None,
    keys: bool,
    no_join: bool,
    login: Fields | None,
    count: int,
    interval: float,
    wait: float,
    show_all: bool,
    write_path: str | None,
    force: bool,
    profile: "Profile | None",
    show_secrets: bool,
    verbose: bool,
    access: Access,
    as_json: bool,
    **client_settings: Any,
) -> None:
    """Send a message, and show the replies.

    If the message belongs inside a game, netkit joins first and leaves afterwards. Steering makes
    one turn on each tick, and says whether it took effect.

    TYPE is a message's type as decode shows it. For a plain udp:// or tcp:// target it is text,
    line or hex; for http:// it is the method; for socketio:// it is the event. For grpc:// it is
    the method, and with none they are listed; --data may hold several requests. In a Unix shell,
    JSON needs no file: --data '{"x": 1}'.

    \b
    Examples:
      netkit send 192.168.1.20:41000 steer up left
      netkit send 192.168.1.20:41000 steer --keys
      netkit send hpw://192.168.1.20 buttons up+shoot left --hold 500ms
      netkit send 192.168.1.20:41000 join --template
      netkit send 192.168.1.20:41000 join --data "@join.json"
      netkit send 192.168.1.20:41000 --hex "08 01 12 00"
      netkit send 192.168.1.20 move --data "@move.json" --profile game.toml
      netkit send ws://192.168.1.20/ws move --data "@move.json" --proto game.proto
      netkit send tcp://192.168.1.20:7000 line hello
      netkit send http://192.168.1.20:8080 post /rooms --data "@room.json"
      netkit send mqtt://192.168.1.20 publish demo/chat hello --qos 1
      netkit send grpc://192.168.1.20:50051 Arena/Join --data "@join.json"
      netkit send duxit://192.168.1.20 "send chat" hello --room P4DEQ
    """
    if hex_text is not None and (message_type or data or template or keys):
        raise click.UsageError("--hex is the whole message; give no TYPE or fields with it.")
    screen = Screen(json=as_json)
    if template and message_type is None:  # which needs no target
        target_text, message_type = "localhost", target_text
    target = parse_target(target_text, profile, access, sends=message_type or "").with_login(login)
    protocol = target.protocol.require(Playable)
    is_reflective = isinstance(protocol, Reflective)
    values = None if data is None else json_values("--data", data)
    sending = SendOptions(
        type=message_type or (protocol.keyboard_type if keys else ""),
        arguments=arguments,
        data=None if values is None or is_reflective else _only_object(values),
        series=_series(values) if values is not None and is_reflective else None,
        count=count,
        interval=interval,
        wait=wait,
        join=not no_join,
        keys=keys,
        transport=target.transport,
        settings=settings.build(protocol.client_settings, client_settings, protocol),
        given_settings=settings.given_in(client_settings),
        path=target.path,
    )
    if hex_text is None and not sending.type and not is_reflective:
        raise click.UsageError("Give a message TYPE, or --hex.")
    if template:
        print(json.dumps(template_for(target, sending), indent=None if as_json else 2))
        return

    view = message_view(screen, verbose=verbose)
    plan = (
        protocol.plan(sending)
        if hex_text is None
        else protocol.plan_bytes(parse_hex(hex_text), sending)
    )
    if keys and sys.stdin.isatty():
        screen.hint("; ".join(filter(None, [protocol.keyboard_help, "q leaves"])))
    with options.open_writer(write_path, force) as writer:
        for item in send(
            target, plan, keys=keys, everything=show_all, shows_secrets=show_secrets, writer=writer
        ):
            view.show_one(item)


def _only_object(values: list[Any]) -> Fields:
    match values:
        case [dict(fields)]:
            return fields
    raise UsageError("--data must be a JSON object; --template prints one")


def _series(values: list[Any]) -> list[Any]:
    return values[0] if len(values) == 1 and isinstance(values[0], list) else values
