"""Expanding `~`, `*` and `?` in file arguments on Windows, whose shells leave that to a program.

click would do it to every argument, and so to the text of a message.
"""

import os
import sys
from glob import glob
from typing import Any

import click


class FilePath(click.Path):
    """A path that is not checked. The code that opens it reports any failure."""

    def __init__(self) -> None:
        super().__init__(readable=False)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if sys.platform == "win32" and value[:2] in ("~", "~/", "~\\"):  # ~lock.pcap is a file
            value = os.path.expanduser(value)  # noqa: PTH111  (Path would rewrite the rest)
        return super().convert(value, param, ctx)


def expand_wildcards_of(command: click.Command) -> None:
    for param in command.params:
        if isinstance(param.type, FilePath) and (param.multiple or param.nargs == -1):
            param.callback = param.callback or _expanded


def _expanded(_: click.Context, __: click.Parameter, patterns: tuple[str, ...]) -> tuple[str, ...]:
    if sys.platform != "win32":
        return patterns
    return tuple(path for pattern in patterns for path in _matches(pattern))


def _matches(pattern: str) -> list[str]:
    """On Windows, a bracket is only a part of a name."""
    return sorted(glob(pattern.replace("[", "[[]"))) or [pattern]  # noqa: PTH207
