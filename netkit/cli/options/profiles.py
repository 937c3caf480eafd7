"""The options that describe a user's own game."""

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from netkit.cli.options import FILE
from netkit.cli.options.overwriting import protect

if TYPE_CHECKING:
    from netkit.profile import ProtobufGame

profile = click.option(
    "--profile",
    "profile_path",
    metavar="GAME.toml",
    type=FILE,
    help="A file that describes your own protobuf game.",
)
_OPTIONS = (
    profile,
    click.option(
        "--proto",
        "protos",
        metavar="FILE",
        type=FILE,
        multiple=True,
        help="Your game's .proto file; may be repeated.",
    ),
    click.option(
        "--proto-path",
        "proto_paths",
        metavar="DIR",
        type=FILE,
        multiple=True,
        help="Another folder in which to look for imports.",
    ),
    click.option(
        "--descriptor-set",
        "descriptor_sets",
        metavar="FILE",
        type=FILE,
        multiple=True,
        help="A compiled schema, in place of --proto.",
    ),
    click.option(
        "--type",
        "types",
        metavar="MESSAGE",
        multiple=True,
        help="The message that is sent.  [default: the one that fits]",
    ),
    click.option(
        "--framing",
        metavar="PARTS",
        help="""What precedes each message, such as '{length = "u32be"}'.""",
    ),
)


def profile_options(function: Callable[..., None]) -> Callable[..., None]:
    """Add the options, and pass what they describe as `profile`, which is None if none is given."""

    @wraps(function)
    def run(profile_path: str | None, framing: str | None, **values: Any) -> None:
        *sources, types = (
            values.pop(n) for n in ("protos", "proto_paths", "descriptor_sets", "types")
        )
        is_given = profile_path is not None or framing is not None or types or any(sources)
        function(
            profile=load(profile_path, sources, types, framing) if is_given else None, **values
        )

    for option in reversed(_OPTIONS):
        run = option(run)
    return run


def load(
    profile_path: str | None, sources: Any = (), types: Any = (), framing: str | None = None
) -> "ProtobufGame":
    from netkit.profile.config import Sources
    from netkit.profile.loader import load_game

    game = load_game(profile_path, Sources(*sources), types, framing)
    protect([*game.profile.sources.protos, *game.profile.sources.descriptor_sets])
    return game
