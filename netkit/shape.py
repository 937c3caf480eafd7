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
    is_required: bool = False
    example: Any = None
    """A valid value, where not every value of its kind is one."""

    def member(self, name: str) -> "Shape | None":
        if self.kind == "any":
            return ANY
        return self.members().get("value" if self.kind == "map" else name)


def example_of(shape: Shape, enclosing: tuple[Shape, ...] = ()) -> Any:
    """A value that a field of this shape would take."""
    if shape.example is not None:
        return shape.example
    if shape.kind in ("object", "map"):
        return {
            name: example_of(member, (*enclosing, shape))
            for name, member in shape.members().items()
            if member.is_required and member not in enclosing
        }
    return next(iter(shape.names), {"text": "1", "bool": True}.get(shape.kind, 1))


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
    record_keys: Shape | None = None
    """What its messages add to the JSON record. A field of the same name comes first."""
