"""Options and value types that several commands share, so that a flag means the same in each."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from math import inf
from typing import Any, TypeVar

import click

from netkit.capture.writer import CaptureWriter
from netkit.cli.options import headings
from netkit.cli.options.headings import option
from netkit.cli.options.overwriting import OUTPUT, guarded
from netkit.cli.options.paths import FilePath
from netkit.errors import UsageError
from netkit.registry import names
from netkit.wire.durations import NUMBER, duration_text, parse_duration

F = TypeVar("F", bound=Callable[..., Any])


# click.ParamType takes a type argument only from click 8.4.
class Duration(click.ParamType):  # type: ignore[type-arg]
    name = "duration"

    def __init__(self, shortest: float = 0.0, longest: float = inf) -> None:
        self._shortest, self._longest = shortest, longest

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        if not isinstance(value, str):
            return float(value)
        try:
            seconds = parse_duration(value)
        except UsageError as error:
            self.fail(f"{error}.", param, ctx)
        if seconds < self._shortest:
            self.fail(f"'{value}' is shorter than {duration_text(self._shortest)}.", param, ctx)
        if seconds > self._longest:
            unit = "" if value.strip()[-1].isalpha() else " (a bare number is seconds)"
            self.fail(f"'{value}' is longer than {duration_text(self._longest)}{unit}.", param, ctx)
        return seconds


class BoundedInt(click.ParamType):  # type: ignore[type-arg]
    name = "n"

    def __init__(self, lowest: float = -inf, highest: float = inf) -> None:
        self._lowest, self._highest = lowest, highest

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        number: int = click.INT.convert(value, param, ctx)
        if number < self._lowest:
            self.fail(f"{number} is below the least allowed, {self._lowest}.", param, ctx)
        if number > self._highest:
            self.fail(f"{number} is over the limit of {self._highest}.", param, ctx)
        return number


class Percentage(click.ParamType):  # type: ignore[type-arg]
    name = "percent"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        match = re.fullmatch(rf"{NUMBER} ?%?", str(value).strip())
        if match is None or float(match[1]) > 100:
            self.fail(f"'{value}' is not a percentage from 0% to 100%.", param, ctx)
        return float(match[1])


class Factor(click.ParamType):  # type: ignore[type-arg]
    name = "factor"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        match = re.fullmatch(rf"{NUMBER}x?", str(value).strip())
        if match is None or not 0.001 <= float(match[1]) <= 1e6:
            self.fail(f"'{value}' is not a factor from 0.001 to 1000000.", param, ctx)
        return float(match[1])


def protocol_names(_: click.Context, __: click.Parameter, typed: str) -> list[str]:
    return [name for name in names() if name.startswith(typed.lower())]


FILE = FilePath()
COUNT = BoundedInt(1, 10**12)

json = option(
    headings.OUTPUT, "--json", "as_json", is_flag=True, help="Write one JSON object on each line."
)
tree = option(
    headings.OUTPUT, "-v", "--verbose", is_flag=True, help="Show each message's field tree."
)
secrets = option(
    headings.OUTPUT,
    "--show-secrets",
    is_flag=True,
    help="Do not mask passwords, cookies and tokens.",
)
force = option(headings.OUTPUT, "--force", is_flag=True, help="Replace existing files.")
where = option(
    headings.MESSAGES,
    "--where",
    metavar="EXPR",
    help="""Keep only matching messages: "type == 'steer' and sender_id == 2".""",
)
protocols = option(
    headings.MESSAGES,
    "--protocol",
    "protocol_requests",
    metavar="NAME[:PORT]",
    multiple=True,
    shell_complete=protocol_names,
    help="Show only this protocol, or force it on a port."
    " 'protobuf' needs no schema; 'raw' decodes nothing.",
)
speed = click.option("--speed", type=Factor(), help="2 is twice as fast as recorded.")


def interface_choice(help: str, heading: str = headings.OWN) -> Callable[[F], F]:
    return option(
        heading, "--interface", "interface_names", metavar="NAME", multiple=True, help=help
    )


interfaces = interface_choice("Use only this interface; may be repeated.  [default: all]")


def duration(help: str = "Stop after this long.", heading: str = headings.OWN) -> Callable[[F], F]:
    return option(heading, "-w", "--duration", type=Duration(), help=help)


def show_all(help: str) -> Callable[[F], F]:
    return option(headings.OUTPUT, "--all", "show_all", is_flag=True, help=help)


def quiet(help: str) -> Callable[[F], F]:
    return option(headings.OUTPUT, "-q", "--quiet", is_flag=True, help=help)


def wait(default: str, help: str, shortest: float = 0.0) -> Callable[[F], F]:
    kind = Duration(shortest)
    return click.option("-W", "--wait", type=kind, default=default, show_default=True, help=help)


def interval(help: str, shortest: float = 0.0) -> Callable[[F], F]:
    kind = Duration(shortest)
    return click.option("-i", "--interval", type=kind, default="1s", show_default=True, help=help)


def protocol_choice(help: str) -> Callable[[F], F]:
    return click.option(
        "--protocol",
        "protocol_names",
        metavar="NAME",
        shell_complete=protocol_names,
        multiple=True,
        help=help,
    )


def write(help: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    path = option(
        headings.OUTPUT, "--write", "write_path", metavar="FILE.pcapng", type=OUTPUT, help=help
    )
    return lambda function: path(force(guarded(function)))


def open_writer(path: str | None, force: bool) -> AbstractContextManager[CaptureWriter | None]:
    return nullcontext() if path is None else CaptureWriter(path, overwrite=force)


def or_forever(seconds: float | None) -> float:
    return inf if seconds is None else seconds
