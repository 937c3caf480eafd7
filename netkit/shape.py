"""What a message's fields can be, so that a filter can be checked before it is run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple


@dataclass(frozen=True, eq=False)
class Shape:
    kind: Literal["number", "text", "bool", "enum", "time", "object", "map", "any"]
    """A `time` is a date or a duration, written as text."""
    is_repeated: bool = False
    default: Any = None
    """The value of a field that is left out, where leaving it out does not mean it is absent."""
    names: Mapping[str, int | None] = field(default_factory=dict)
    """An enum's values, with their numbers."""
    members: Callable[[], Mapping[str, "Shape"]] = dict
    """A function, since a shape may contain itself. A map's one member is called `value`."""

    def member(self, name: str) -> "Shape | None":
        if self.kind == "any":
            return ANY
        return self.members().get("value" if self.kind == "map" else name)


def object_of(**members: Shape) -> Shape:
    return Shape("object", members=lambda: members)


ANY, NUMBER, TEXT, BOOL = Shape("any"), Shape("number"), Shape("text"), Shape("bool")


class Vocabulary(NamedTuple):
    """Everything that one protocol's messages can say."""

    types: tuple[str, ...]
    fields: tuple[Shape, ...]
    header: Shape | None = None
    dialects: tuple[str, ...] = ()
    """Values of a message's `protocol`, besides the protocol's own name."""
    is_open: bool = False
    """Whether it learns types and fields from the traffic, so that any name may be right."""
