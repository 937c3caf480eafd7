"""Loading a profile, with what the command line adds to it."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from netkit.errors import UsageError
from netkit.files import paste_hint, read_text
from netkit.profile import ProtobufGame
from netkit.profile.compiler import load_schema
from netkit.profile.config import Profile, Sources, parse_profile
from netkit.profile.layout import Layout, parse_layout

MAX_PROFILE_SIZE = 2**16

_MAX_DOTS = 1000
"""tomllib takes memory by the square of a dotted key's length."""


def load_game(
    profile_path: str | None, sources: Sources, types: Sequence[str], framing: str | None
) -> ProtobufGame:
    """Load a game. What the command line gives takes the place of what the profile does."""
    profile = Profile() if profile_path is None else read_profile(Path(profile_path))
    if not (sources.protos or sources.descriptor_sets):
        given = [str(Path(folder).absolute()) for folder in sources.proto_paths]
        sources = replace(profile.sources, proto_paths=[*given, *profile.sources.proto_paths])
    profile = replace(profile, sources=sources)
    if types:
        profile = replace(profile, client_types=types, server_types=types)
    if framing is not None:
        profile = replace(profile, layout=_parse_framing(framing))
    schema = load_schema(sources)
    try:
        return ProtobufGame(profile, schema)
    except UsageError as error:
        raise UsageError(f"{profile_path}: {error}" if profile_path else str(error)) from None


def read_profile(path: Path) -> Profile:
    text = read_text(path, MAX_PROFILE_SIZE)
    if any(line.count(".") > _MAX_DOTS for line in text.split("\n")):
        raise UsageError(f"{path}: a line is over the limit of {_MAX_DOTS:,} dots")
    try:
        profile = parse_profile(tomllib.loads(text), default_name=path.stem)
    except (ValueError, UsageError, RecursionError) as error:
        # tomllib gives the line only in its text, before Python 3.14.
        line = re.search(r"\(at line (\d+),", str(error))
        raise UsageError(
            f"{path}: {error}{paste_hint(text, int(line[1])) if line else ''}"
        ) from None
    return replace(profile, sources=replace(profile.sources, base=path.parent))


def _parse_framing(text: str) -> Layout:
    try:
        parts = text if text.lstrip().startswith("[") else f"[{text}]"
        return parse_layout(tomllib.loads(f"message = {parts}"))
    except (ValueError, RecursionError):
        example = """'{skip = 4}, {length = "u32be"}'"""
        raise UsageError(
            f"bad --framing: write its parts as in a profile, such as {example}"
        ) from None
    except UsageError as error:
        raise UsageError(f"bad --framing: {error}") from None
