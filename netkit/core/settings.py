"""Command-line options that belong to one protocol, declared as the fields of a dataclass."""

from dataclasses import dataclass, field
from typing import NamedTuple, NewType, TypeVar

T = TypeVar("T")

Seconds = NewType("Seconds", float)
"""A setting that the user types as a duration, such as `500ms`."""
Factor = NewType("Factor", float)
"""A setting that the user types as a multiplier, such as `0.5` or `2x`."""


class Repeated(tuple[str, ...]):
    """A setting that the user may give several times."""


class Setting(NamedTuple):
    help: str
    limits: tuple[float, float] | None


def setting(default: T, help: str, *, limits: tuple[float, float] | None = None) -> T:
    """A dataclass field that becomes the option `--field-name`."""
    return field(default=default, metadata={Setting: Setting(help, limits)})


@dataclass(frozen=True)
class NoSettings:
    pass
