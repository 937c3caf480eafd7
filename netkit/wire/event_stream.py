"""Server-sent events: the `text/event-stream` format."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from netkit.message import CaptureProblem, Fields
from netkit.wire.parsing import Content

_MAX_LINES = 100_000
_LINE_ENDS = re.compile(rb"\r\n?")
_BLANK_LINES = re.compile(rb"\n\n+")
_FIELDS = ("event", "id", "retry", "data", "comment")


class ServerEvent(NamedTuple):
    fields: Fields
    problems: list[str]


class EventParser:
    def __init__(self) -> None:
        self._last_byte = b""
        self._reset()

    def _reset(self) -> None:
        self._problems: list[str] = []
        self.content = Content("the event", self._problems)

    @property
    def is_idle(self) -> bool:
        return not self.content.data and self.content.is_whole

    def feed(self, data: bytes) -> Iterator[ServerEvent]:
        if not data:
            return
        before, self._last_byte = self._last_byte, data[-1:]
        data = _LINE_ENDS.sub(b"\n", data.removeprefix(b"\n") if before == b"\r" else data)
        if before in (b"\r", b"\n") and data.startswith(b"\n") and not self.is_idle:
            yield self._conclude()
        start = 0
        for blank in _BLANK_LINES.finditer(data):
            self._add(data[start : blank.start()])
            start = blank.end()
            if not self.is_idle:
                yield self._conclude()
        self._add(data[start:])

    def skip(self) -> None:
        self._last_byte = b""
        self.content.skip()

    def cut(self, problem: str) -> ServerEvent | None:
        if self.is_idle:
            return None
        self.content.stop(problem)
        return self._conclude()

    def _add(self, data: bytes) -> None:
        self.content.add(data.lstrip(b"\n") if self.is_idle else data)

    def _conclude(self) -> ServerEvent:
        text, problems = self.content.value().decode("utf-8-sig", "replace"), self._problems
        self._reset()
        values: dict[str, list[str]] = {}
        for line in filter(None, text.split("\n", _MAX_LINES)[:_MAX_LINES]):
            name, _, value = line.partition(":")
            if (name := name or "comment") not in _FIELDS:
                name, value = "unknown", line
            values.setdefault(name, []).append(value.removeprefix(" "))
        if text.count("\n") > _MAX_LINES:
            problems.append(CaptureProblem(f"the event is over the limit of {_MAX_LINES:,} lines"))
        fields = {
            name: lines[-1] if name in ("event", "id", "retry") else "\n".join(lines)
            for name, lines in values.items()
        }
        return ServerEvent(fields, problems)
