from collections.abc import Sequence

import click

from netkit.cli import options
from netkit.cli.options import headings, profiles, tls
from netkit.engine.dispatch import choose
from netkit.engine.target import Access
from netkit.output.commands.discover import show_games, watch_games
from netkit.output.pipe import outlive_reader
from netkit.output.progress import progress
from netkit.output.screen import Screen
from netkit.tools.discover import Discover


@headings.command("discover")
@click.argument("target_text", metavar="[HOST|TARGET]", required=False)
@click.option(
    "--watch", is_flag=True, help="Keep listening, as servers appear and expire; q leaves."
)
@click.option(
    "--query", is_flag=True, help="Ask, besides listening. Asking can crash a fragile game."
)
@options.duration("How long to listen.  [default: long enough to hear every server]")
@options.interfaces
@options.protocol_choice("Look only for this game.")
@profiles.profile
@profiles.proto_path
@tls.tls
@options.json
def command(
    target_text: str | None,
    watch: bool,
    query: bool,
    duration: float | None,
    interface_names: Sequence[str],
    protocol_names: Sequence[str],
    profile_paths: Sequence[str],
    proto_paths: Sequence[str],
    access: Access,
    as_json: bool,
) -> None:
    """Find servers, by listening on every interface.

    Nothing is sent unless you give --query, or someone to ask. A HOST is asked for every game, on
    the game's usual port. Web games announce nothing, so that is how to find them. Source and
    Quake 3 games need a HOST or --query.

    \b
    Examples:
      netkit discover
      netkit discover --watch
      netkit discover 192.168.1.20
      netkit discover --profile game.toml --query
      netkit discover snake://192.168.1.20:41000
    """
    screen = Screen(json=as_json)
    profile = profiles.load_with_paths(profile_paths, proto_paths)
    wanted = choose(protocol_names, profile).protocols
    with Discover(
        target_text, wanted, profile, access, interface_names, query=query, watch=watch
    ) as discover:
        search = discover.search
        if search and watch:
            outlive_reader(discover.runner.poller.request_stop)
            changes = discover.listen(options.or_forever(duration))
            watch_games(screen, search.table, changes, f"listening {search.where}")
        elif search:
            with progress(screen, beside_output=False) as update:
                for _ in discover.listen(duration):
                    update(f"listening {search.where}", None)
        found = discover.found()
    if found and not watch:
        show_games(screen, found)
        if len(discover.wanted) > 1:
            screen.hint(discover.coverage)
    for warning in discover.warnings(has_found=bool(found)):
        screen.warning(warning)
    discover.require_any(has_found=bool(found))
