"""The report files of `check` and `run`."""

from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path

import click

from netkit.cli.options import headings
from netkit.cli.options.overwriting import OUTPUT, guarded
from netkit.conformance.rules import Verdict, reason_for, unfinished
from netkit.conformance.subjects import THE_RUN
from netkit.errors import CannotRunError, UsageError
from netkit.files import write_bytes
from netkit.output.screen import Screen
from netkit.output.verdict_text import totals_text


def report_options(function: Callable[..., None]) -> Callable[..., None]:
    junit = headings.option(
        headings.OUTPUT,
        "--junit",
        metavar="FILE.xml",
        type=OUTPUT,
        help="Also write a JUnit report.",
    )
    html = headings.option(
        headings.OUTPUT,
        "--html",
        metavar="FILE.html",
        type=OUTPUT,
        help="Also write a web page, with the evidence.",
    )
    return junit(html(guarded(function)))


def with_ending(verdicts: Sequence[Verdict], ending: BaseException | None) -> list[Verdict]:
    return [*verdicts, *([unfinished(THE_RUN, reason_for(ending))] if ending else [])]


class Reports:
    def __init__(self, junit: str | None, html: str | None, force: bool) -> None:
        """Checks the paths now, so that a long run does not end by having nowhere to write."""
        wanted = ((junit, "junit"), (html, "html"))
        self._files = [(Path(path), format) for path, format in wanted if path is not None]
        for path, _ in self._files:
            if path.is_dir():
                raise UsageError(f"{path} is a directory; name a file in it")
            if path.exists() and not force:
                raise UsageError(f"{path} exists; choose another name, or add --force")
            if not path.parent.is_dir():
                raise CannotRunError(f"cannot write {path}: no such directory")

    def conclude(
        self, screen: Screen, title: str, verdicts: Sequence[Verdict], ending: BaseException | None
    ) -> None:
        """With an `ending`, the work was cut short, and the files must not look like a success."""
        for path, format in self._files:
            render = import_module(f"netkit.output.formats.{format}").render
            write_bytes(path, render(title, with_ending(verdicts, ending)))
        if ending is not None:
            if verdicts:
                screen.hint(f"cut short, with {totals_text(verdicts)}")
            raise ending
        if screen.is_rich:
            screen.line(totals_text(verdicts), "bold")
        else:
            screen.hint(totals_text(verdicts))
        if any(each.is_new_failure for each in verdicts):
            raise click.exceptions.Exit(1)
