"""Help whose options are grouped under headings."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import click

from netkit.cli.options.paths import expand_wildcards_of

F = TypeVar("F", bound=Callable[..., Any])

OWN = "Options"
LIVE = "Live traffic"
MESSAGES = "Messages"
SCHEMA = "Your own game"
CONNECTION = "Connection"
OUTPUT = "Output"
_SHARED = (LIVE, MESSAGES, SCHEMA, CONNECTION, OUTPUT)


class HeadedOption(click.Option):
    def __init__(self, *args: Any, heading: str = OWN, **settings: Any) -> None:
        super().__init__(*args, **settings)
        self.heading = heading


def option(heading: str, *names: str, **settings: Any) -> Callable[[F], F]:
    return click.option(*names, cls=HeadedOption, heading=heading, **settings)


def only_for(protocol: str) -> str:
    """The heading of a protocol's own options."""
    return f"Only for {protocol}"


class HeadedCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        expand_wildcards_of(self)
        return super().parse_args(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        write_options(ctx, formatter, self.get_params(ctx))


def write_options(
    ctx: click.Context, formatter: click.HelpFormatter, params: Iterable[click.Parameter]
) -> None:
    sections: dict[str, list[tuple[str, str]]] = {OWN: []}
    for param in params:
        if isinstance(param, click.Option) and (row := param.get_help_record(ctx)):
            heading = OUTPUT if "--help" in param.opts else getattr(param, "heading", OWN)
            sections.setdefault(heading, []).append(row)
    for heading in sorted(sections, key=_place):
        if sections[heading]:
            with formatter.section(heading):
                formatter.write_dl(sections[heading])


def _place(heading: str) -> int:
    """A command's own headings come first, then the shared ones, then each protocol's."""
    if heading.startswith(only_for("")):
        return len(_SHARED)
    return _SHARED.index(heading) if heading in _SHARED else -1


def command(name: str) -> Callable[[Callable[..., Any]], HeadedCommand]:
    return click.command(name, cls=HeadedCommand)
