from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

import click

from netkit.cli import options
from netkit.cli.options import profiles, tls
from netkit.engine.discovery import Search
from netkit.engine.dispatch import choose
from netkit.engine.target import Access, Target, parse_target, without_password
from netkit.errors import CannotRunError, NegativeAnswerError
from netkit.net.poller import Poller
from netkit.net.system.interfaces import interfaces_toward, lan_interfaces
from netkit.output.games import show_games, watch_games
from netkit.output.progress import progress
from netkit.output.screen import Screen
from netkit.protocol import Protocol


@click.command("discover")
@click.argument("target_text", metavar="[HOST|TARGET]", required=False)
@click.option("--watch", is_flag=True, help="Keep listening, as servers appear and expire.")
@click.option(
    "--query", is_flag=True, help="Ask, besides listening. Asking can crash a fragile game."
)
@options.duration("How long to listen.  [default: long enough to hear every server]")
@options.interfaces
@click.option(
    "--protocol",
    "protocol_names",
    metavar="NAME",
    shell_complete=options.protocol_names,
    multiple=True,
    help="Look only for this game.",
)
@profiles.profile
@tls.tls
@options.json
def command(
    target_text: str | None,
    watch: bool,
    query: bool,
    duration: float | None,
    interface_names: Sequence[str],
    protocol_names: Sequence[str],
    profile: str | None,
    access: Access,
    as_json: bool,
) -> None:
    """Find servers, by listening on every interface.

    Nothing is sent unless you give --query, or someone to ask. A HOST is asked for every game, on
    the game's usual port. Web games announce nothing, so that is how to find them.

    \b
    Examples:
      netkit discover
      netkit discover --watch
      netkit discover 192.168.1.20
      netkit discover --profile game.toml --query
      netkit discover snake://192.168.1.20:41000
    """
    screen = Screen(json=as_json)
    own = None if profile is None else profiles.load(profile)
    wanted, search = choose(protocol_names, own).protocols, None
    targets = [] if target_text is None else _targets(target_text, wanted, own, access)
    on_lan, on_web = ([each for each in targets if each.is_web == side] for side in (False, True))
    if target_text is None:
        search = Search(wanted, lan_interfaces(interface_names), query=query)
    elif on_lan:
        host, port = on_lan[0].address(), on_lan[0].port if len(targets) == 1 else None
        interfaces = lan_interfaces(interface_names) if interface_names else interfaces_toward(host)
        search = Search(
            [each.protocol for each in on_lan], interfaces, query=True, host=host, port=port
        )
    elif watch:
        raise click.UsageError("A web server announces nothing to --watch; try `netkit watch`.")

    with ExitStack() as stack:
        enquiry = None
        if on_web and not watch:
            from netkit.tools.web.discover import Enquiry

            enquiry = stack.enter_context(Enquiry(on_web))
        if search is not None:
            _listen(
                screen,
                search,
                duration,
                watch,
                wants_one=len(targets) == 1 and bool(targets[0].port),
            )
        found = [
            *(search.directory.sightings if search else ()),
            *(enquiry.sightings() if enquiry else ()),
        ]
    if found and not watch:
        show_games(screen, found)
    if search is not None:
        _conclude(screen, search, bool(found), target_text, query)
    elif enquiry is not None and not found:
        raise NegativeAnswerError(f"no server found: {'; '.join(enquiry.silences)}")


def _targets(
    text: str, wanted: Sequence[Protocol], own: Protocol | None, access: Access
) -> list[Target]:
    target = parse_target(text, own, access)
    if "://" in text or own is not None or target.port is not None:
        return [target]
    askable = [each for each in wanted if each.discovery or each.can_be_asked] or wanted[:1]
    usual = [parse_target(f"{each.name}://{text}") for each in askable]
    return usual + [
        replace(t, port=t.protocol.serving_port) for t in usual if t.protocol.serving_port
    ]


def _listen(
    screen: Screen, search: Search, duration: float | None, watch: bool, *, wants_one: bool
) -> None:
    with search, Poller() as poller:
        if watch:
            screen.outlives_reader(poller.request_stop)
            batches = search.run(options.or_forever(duration), poller, expire=True)
            watch_games(
                screen, search.directory, batches, f"listening {search.where}; Ctrl-C stops"
            )
            return
        with progress(screen, beside_output=False) as update:
            for changes in search.run(
                search.time_to_hear_all if duration is None else duration, poller
            ):
                update(f"listening {search.where}", None)
                if changes and wants_one:
                    break


def _conclude(
    screen: Screen, search: Search, has_found: bool, asked: str | None, query: bool
) -> None:
    has_found = has_found or search.directory.has_heard_any
    if search.listen_errors and not has_found:
        raise CannotRunError(search.listen_errors[0])
    for failure in (*search.listen_errors, *search.failures):
        screen.warning(failure)
    if not has_found:
        asking = f"asked {without_password(asked)} and " if asked else "asked and " if query else ""
        raise NegativeAnswerError(
            f"no server found: {asking}listened {search.where}."
            " If a game is running, `netkit doctor` finds out why it is not heard."
        )
