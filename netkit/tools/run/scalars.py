"""A script's unquoted values. Whether `007` is a name or a number depends on where it goes."""

from dataclasses import dataclass
from typing import Any

from netkit.shape import ANY, Shape


@dataclass(frozen=True)
class Scalar:
    """What YAML reads as a number or a truth value, with what was typed."""

    value: int | float
    text: str

    def __str__(self) -> str:
        return self.text

    @property
    def is_ordinary_number(self) -> bool:
        """Whether nothing of the text is lost in the value."""
        return (
            not isinstance(self.value, bool)
            and len(self.text) < 30
            and self.text == str(self.value)
        )


def resolved(value: Any, shape: Shape = ANY, *, keeps_numbers: bool = False) -> Any:
    """Replace each scalar by its text where the shape has text, and otherwise by its value."""
    if isinstance(value, dict):
        return {
            name: resolved(item, shape.member(name) or ANY, keeps_numbers=keeps_numbers)
            for name, item in value.items()
        }
    if isinstance(value, list):
        return [resolved(item, shape, keeps_numbers=keeps_numbers) for item in value]
    if not isinstance(value, Scalar):
        return value
    is_text = shape.kind == "text" and not (keeps_numbers and value.is_ordinary_number)
    return value.text if is_text else value.value


def as_typed(value: Any) -> Any:
    """Replace each scalar by its text."""
    if isinstance(value, dict):
        return {name: as_typed(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(as_typed, value))
    return value.text if isinstance(value, Scalar) else value
