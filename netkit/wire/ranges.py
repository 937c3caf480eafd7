"""Where a message's fields lie in its bytes."""

import json
import re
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

_JSON_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[][{}]|[^][{}",:\s]++')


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


def json_ranges(data: bytes) -> FieldRanges:
    """The ranges of every value in a valid JSON text."""
    ranges: FieldRanges = {}
    containers: list[tuple[FieldPath, int, int]] = []
    counts: list[int | None] = []  # the items so far of each open array; None for an object
    key: re.Match[bytes] | None = None
    for token in _JSON_TOKEN.finditer(data):
        if token[0] in (b"]", b"}"):
            path, start, value_start = containers.pop()
            counts.pop()
        elif counts and counts[-1] is None and key is None:
            key = token
            continue
        else:
            path, start, value_start = (), token.start(), token.start()
            if key is not None:
                path, start, key = (*containers[-1][0], json.loads(key[0])), key.start(), None
            elif counts and (index := counts[-1]) is not None:
                path, counts[-1] = (*containers[-1][0], index), index + 1
            if token[0] in (b"[", b"{"):
                containers.append((path, start, value_start))
                counts.append(0 if token[0] == b"[" else None)
                continue
        ranges.setdefault(path, []).append(FieldRange(start, value_start, token.end()))
    return ranges
