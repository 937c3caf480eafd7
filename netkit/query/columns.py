"""The columns of `--fields`."""

import re
from collections.abc import Sequence
from typing import Any

from netkit.errors import UsageError
from netkit.message import Message
from netkit.query.paths import EXTENSION, Path, Scope, Step
from netkit.shape import example_of

_STEP = re.compile(rf"\[(-?\d{{1,9}})\]|\[\"([^\"]*)\"\]|({EXTENSION}|[^.\[\]]+)")


class Columns:
    def __init__(self, names: Sequence[str], scope: Scope, *, option: str = "--fields") -> None:
        self.names = list(dict.fromkeys(name.strip() for name in names if name.strip()))
        self._scope = scope
        try:
            if not self.names:
                raise UsageError("it names no field")
            self._paths = [Path(_steps(name), scope) for name in self.names]
        except UsageError as error:
            raise UsageError(f"bad {option}: {error}") from None

    def row(self, message: Message, *, as_json: bool = False) -> list[Any]:
        """A list where a field can repeat, and None where it is absent."""
        subject = self._scope.subject(message)
        found = ((path, path.values(subject, as_json=as_json)) for path in self._paths)
        return [
            values if path.is_repeated or len(values) > 1 else next(iter(values), None)
            for path, values in found
        ]

    def examples(self) -> dict[str, Any]:
        """A value of the right kind for each column."""
        return dict(zip(self.names, map(_example, self._paths), strict=True))


def _example(path: Path) -> Any:
    value = example_of(path.shapes[0])
    return [value] if path.is_repeated else value


def _steps(name: str) -> list[Step]:
    steps = [int(index) if index else key or word for index, key, word in _STEP.findall(name)]
    return steps or [name]
