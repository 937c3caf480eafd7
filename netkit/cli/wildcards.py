"""Expanding `~`, `*` and `?` in file arguments on Windows, whose shells leave that to a program.

click would do it to every argument, and so to the text of a message.
"""

import os
from glob import glob
from typing import Any

import click


def expand_paths_of(command: click.Command) -> None:
    for param in command.params:
        if isinstance(param.type, click.Path):
            param.callback = param.callback or _expanded


def _expanded(_: click.Context, __: click.Parameter, value: Any) -> Any:
    if not isinstance(value, tuple):
        return value and _in_home(value)
    paths = map(_in_home, value)
    return tuple(match for path in paths for match in _matches(path))


def _in_home(path: str) -> str:
    """`~lock.pcap` is a file, and not the home of a user."""
    is_home = path[:2] in ("~", "~/", "~\\")
    return os.path.expanduser(path) if is_home else path  # noqa: PTH111  (Path would rewrite it)


def _matches(pattern: str) -> list[str]:
    """On Windows, a bracket is only a part of a name."""
    return sorted(glob(pattern.replace("[", "[[]"))) or [pattern]  # noqa: PTH207
