"""The options that describe a user's own game."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any

from netkit.cli.options import FILE, F, headings
from netkit.cli.options.overwriting import protect

if TYPE_CHECKING:
    from netkit.profile import Profile

profile = headings.option(
    headings.SCHEMA,
    "--profile",
    "profile_paths",
    metavar="GAME.toml",
    type=FILE,
    multiple=True,
    help="A file that describes your own protobuf game; may be repeated.",
)


def _paths(flag: str, name: str, metavar: str, help: str) -> Callable[[F], F]:
    return headings.option(
        headings.SCHEMA, flag, name, metavar=metavar, type=FILE, multiple=True, help=help
    )


proto_path = _paths(
    "--proto-path", "proto_paths", "DIR", "Another folder in which to look for schemas."
)


def schema_options(function: F) -> F:
    proto = _paths(
        "--proto", "protos", "PATH", "Your game's .proto file or folder; may be repeated."
    )
    compiled = _paths(
        "--descriptor-set", "descriptor_sets", "FILE", "A compiled schema, in place of --proto."
    )
    return proto(proto_path(compiled(function)))


def profile_options(function: Callable[..., None]) -> Callable[..., None]:
    """Add the options, and pass what they describe as `profile`, which is None if none is given."""

    @profile
    @schema_options
    @headings.option(
        headings.SCHEMA,
        "--type",
        "types",
        metavar="MESSAGE",
        multiple=True,
        help="The message that is sent.  [default: the one that fits]",
    )
    @headings.option(
        headings.SCHEMA,
        "--framing",
        metavar="PARTS",
        help="""What precedes each message, such as "{length = 'u32be'}".""",
    )
    @wraps(function)
    def run(profile_paths: Sequence[str], types: Any, framing: str | None, **values: Any) -> None:
        sources = [values.pop(name) for name in ("protos", "proto_paths", "descriptor_sets")]
        function(profile=load(profile_paths, sources, types, framing), **values)

    return run


def load_with_paths(paths: Sequence[str], proto_paths: Sequence[str]) -> "Profile | None":
    """For a command that takes only `--profile` and `--proto-path`."""
    return load(paths, ((), proto_paths)) if paths else None


def load(
    paths: Sequence[str], sources: Any = (), types: Any = (), framing: str | None = None
) -> "Profile | None":
    if not paths and framing is None and not types and not any(sources):
        return None
    from netkit.profile.config import Sources
    from netkit.profile.loader import load_profile
    from netkit.profile.proto_files import files_read

    loaded = load_profile(paths, Sources(*sources), types, framing)
    protect([str(path) for spec in loaded.specs.values() for path in files_read(spec.sources)])
    return loaded
