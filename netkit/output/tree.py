"""A message's fields as an indented tree."""

import json
from collections.abc import Iterator
from typing import Any

from netkit.message import AnnotatedValue, Fields

_INLINE_WIDTH = 60


def tree_lines(fields: Fields, depth: int = 0) -> Iterator[tuple[str, str, str]]:
    """An indented name, its value and a remark for each line, unescaped."""
    for name, value in fields.items():
        remark = ""
        if isinstance(value, AnnotatedValue):
            value, remark = value.value, f"  ({value.remark})"
        if isinstance(value, list) and inline(value) is None:
            yield from tree_lines({f"{name}[{i}]": item for i, item in enumerate(value)}, depth)
        elif (text := inline(value)) is not None:
            yield f"{'  ' * depth}{name}: ", text, remark
        else:
            yield f"{'  ' * depth}{name}:", "", remark
            yield from tree_lines(value, depth + 1)


def inline(value: Any) -> str | None:
    """A scalar, or a short collection of scalars, on one line."""
    if not isinstance(value, dict | list):
        return _scalar(value)
    items = value.values() if isinstance(value, dict) else value
    if any(isinstance(item, dict | list | AnnotatedValue) for item in items):
        return None
    if isinstance(value, dict):
        text = "{" + ", ".join(f"{name}: {_scalar(item)}" for name, item in value.items()) + "}"
    else:
        text = "[" + ", ".join(map(_scalar, value)) + "]"
    return text if len(text) <= _INLINE_WIDTH else None


def _scalar(value: Any) -> str:
    is_word = isinstance(value, str) and value.replace("_", "").replace(".", "").isalnum()
    return value if is_word else json.dumps(value, ensure_ascii=False)
