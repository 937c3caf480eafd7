"""The guard that keeps a command from writing over one of its own inputs."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any

import click

from netkit.cli.options.paths import FilePath
from netkit.errors import UsageError
from netkit.files import is_same_file

OUTPUT = FilePath()
"""The type of an option that names a file to write. Every other path is an input."""
_READ_FROM_FOLDERS = (".yaml", ".yml", ".proto")


def guarded(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make a command refuse outputs that are its inputs, before it does anything."""

    @wraps(function)
    def run(**values: Any) -> Any:
        protect(_inputs(click.get_current_context()))
        return function(**values)

    return run


def protect(inputs: Iterable[str | Path | int]) -> None:
    """Refuse to go on if the running command would write one of these files or descriptors."""
    context, inputs = click.get_current_context(), list(inputs)
    options: dict[Path, str] = {}
    for param in context.command.params:
        if param.type is OUTPUT and (path := context.params.get(param.name or "")):
            if any(_is_same_file(each, path) for each in inputs):
                raise UsageError(f"{path} is being read; write to another file")
            if (other := options.setdefault(Path(path).resolve(), param.opts[0])) != param.opts[0]:
                raise UsageError(f"{other} and {param.opts[0]} need a file each")


def _inputs(context: click.Context) -> Iterator[str | Path | int]:
    for param in context.command.params:
        value = context.params.get(param.name or "")
        for text in value if isinstance(value, tuple) else [value]:
            if text in ("-", "@-"):
                yield 0
            elif param.name == "data" and text and text.startswith("@"):
                yield text[1:]
            elif text and isinstance(param.type, click.Path) and param.type is not OUTPUT:
                yield text
                with suppress(OSError):  # it is not a folder
                    yield from (e for e in Path(text).iterdir() if e.suffix in _READ_FROM_FOLDERS)


def _is_same_file(read: str | Path | int, written: str) -> bool:
    try:
        return is_same_file(os.stat(read), Path(written).stat())  # noqa: PTH116
    except (OSError, ValueError):
        return False
