"""The two output streams: data on stdout; progress, warnings and hints on stderr."""

import os
import re
import sys
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from netkit.files import is_same_file
from netkit.message import Fields
from netkit.output.escape import printable, printable_json

if TYPE_CHECKING:
    from rich.console import Console

    from netkit.core.node import Event

_UNBROKEN = r"(?:`[^`]*`|(?<!\w)'[^']*'(?!\w)|--[\w-]+ (?!--)|\S)+"
"""A word, a quoted command or value, or an option with the word after it."""


class Screen:
    """The output streams. rich and orjson load on first use, as a pipeline needs at most one."""

    def __init__(self, *, json: bool = False, plain: bool = False) -> None:
        self.json = json
        self.is_rich = sys.stdout.isatty() and not json and not plain
        self.is_unicode = sys.stdout.encoding.lower().startswith("utf")

    @cached_property
    def console(self) -> "Console":
        return _console(stderr=False)

    @cached_property
    def error_console(self) -> "Console":
        return _console(stderr=True)

    @property
    def is_one_stream(self) -> bool:
        """Whether whoever reads the errors reads the data too, as on a terminal or with 2>&1."""
        out, err = sys.stdout.fileno(), sys.stderr.fileno()
        return (os.isatty(out) and os.isatty(err)) or is_same_file(os.fstat(out), os.fstat(err))

    def records(self, records: Iterable[Fields]) -> None:
        from orjson import OPT_APPEND_NEWLINE, dumps

        lines = bytearray()  # orjson allocates far more than a line needs, so none is kept
        for record in records:
            try:
                lines += dumps(record, option=OPT_APPEND_NEWLINE)
            except TypeError:  # a file name or an argument that is not UTF-8
                from netkit.wire.text import sanitised

                lines += dumps(sanitised(record), option=OPT_APPEND_NEWLINE)
        sys.stdout.buffer.write(printable_json(lines))
        sys.stdout.buffer.flush()

    def line(self, text: str, style: str = "") -> None:
        if self.is_rich:
            self.console.print(printable(text), style=style, soft_wrap=True)
        else:
            print(printable(text), flush=True)

    def paragraph(self, text: str, style: str = "") -> None:
        """Print a sentence, wrapped between words on a terminal."""
        if self.is_rich:
            text = wrapped(printable(text), self.console.width)
            self.console.print(text, style=style, soft_wrap=True)
        else:
            self.line(text)

    def result(self, text: str, record: Fields, style: str = "") -> None:
        """Print one result, as JSON or as text."""
        if self.json:
            self.records([record])
        else:
            self.paragraph(text, style)

    def event(self, event: "Event") -> None:
        if event.kind == "warning":
            self.warning(event.text)
        else:
            record = {"event": event.kind, **event.details, "text": event.text}
            self.result(event.text, record, style="bold")

    def hint(self, text: str) -> None:
        self._to_stderr(text, "dim")

    def warning(self, text: str) -> None:
        self._to_stderr(f"netkit: {text}", "yellow")

    def error(self, text: str) -> None:
        """An error may quote any argument, so a target's password is masked here."""
        from netkit.engine.target import without_passwords_of

        text = without_passwords_of(sys.argv[1:], text)
        self._to_stderr(f"netkit: {text}", "red")

    def _to_stderr(self, text: str, style: str) -> None:
        if sys.stderr.isatty():
            # On one terminal, going through one console keeps a live display intact.
            console = self.console if self.is_rich else self.error_console
            lines = wrapped(printable(text), console.width, indent="  ")
            console.print(lines, style=style, soft_wrap=True)
        else:
            print(printable(text), file=sys.stderr, flush=True)


def wrapped(text: str, width: int, unbroken: str = _UNBROKEN, *, indent: str = "") -> str:
    """Break lines between `unbroken` pieces. By default a command is one, so it can be copied."""
    from rich.cells import cell_len

    lines, start, end = list[str](), 0, 0
    for piece in re.finditer(unbroken, text):
        room = width - len(indent) if lines else width
        if end > start and cell_len(text[start : piece.end()]) > room:
            lines.append(text[start:end])
            start = piece.start()
        end = piece.end()
    return f"\n{indent}".join([*lines, text[start:]])


def _console(*, stderr: bool) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)
