"""Where a message's fields lie in its bytes."""

from abc import abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from netkit.message import Fields, Message

FieldPath = tuple[str | int, ...]
"""The keys and indexes that lead to a value in a message's tree."""


class FieldRange(NamedTuple):
    """A field's tag, length or key begins at `start`, and its value at `value_start`."""

    start: int
    value_start: int
    end: int


FieldRanges = dict[FieldPath, list[FieldRange]]
"""A field that is repeated lies in several places. One that is missing was not located."""

Locator = Callable[[bytes, Fields], FieldRanges]
"""Locates a tree's fields in its bytes. Equal locators are kept only once."""


class LocatableMessage(Message):
    """A message whose fields can be located in its packet's payload."""

    @abstractmethod
    def locator(self) -> Locator: ...


def shifted(ranges: FieldRanges, offset: int, prefix: FieldPath = ()) -> FieldRanges:
    """The ranges of a part that begins at `offset`, and is under `prefix` in the tree."""
    return {
        (*prefix, *path): [FieldRange(*(at + offset for at in each)) for each in places]
        for path, places in ranges.items()
    }
