"""The selected message's fields, under whatever is wrong with it."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice
from textwrap import wrap
from typing import Any, NamedTuple

from rich.text import Text

from netkit.message import AnnotatedValue, Fields
from netkit.output.escape import printable
from netkit.output.inspector.dashboard import fit
from netkit.output.tables import cell
from netkit.output.tree import inline
from netkit.tools.watch.locators import children
from netkit.tools.watch.message_bytes import HEADER
from netkit.wire.ranges import FieldPath

MAX_ROWS = 20_000

_LONGEST_TEXT = 2000


class FieldRow(NamedTuple):
    path: FieldPath
    value: Any
    remark: str
    is_open: bool | None
    """None if it has no parts."""


class FieldTree:
    """The selected field, and what is folded, are kept from one message to the next."""

    def __init__(self) -> None:
        self._tree: Fields = {}
        self._complaints: Sequence[str] = ()
        self._opened: dict[FieldPath, bool] = {}
        self._wanted: FieldPath = ()
        self._rows: list[FieldRow] = []
        self._owners: list[int | None] = []  # the row of each line on the screen
        self._top = self._cursor = 0

    @property
    def selected(self) -> FieldRow | None:
        return self._rows[self._cursor] if self._rows else None

    @property
    def chosen_path(self) -> FieldPath | None:
        """The field that the user chose, if this message has it."""
        return self._wanted if self.selected and self.selected.path == self._wanted else None

    def show(self, tree: Fields, complaints: Sequence[str]) -> None:
        self._tree, self._complaints, self._top = tree, complaints, 0
        self._lay_out()

    def move(self, rows: int) -> None:
        if self._rows:
            self._cursor = min(max(self._cursor + rows, 0), len(self._rows) - 1)
            self._wanted = self._rows[self._cursor].path

    def select(self, path: FieldPath) -> None:
        self._opened |= {path[:length]: True for length in range(1, len(path))}
        self._wanted = path
        self._lay_out()

    def click(self, line: int) -> None:
        """Select the field on that line, or fold it if it is selected already."""
        if line < len(self._owners) and (row := self._owners[line]) is not None:
            if self._rows[row].path == self.chosen_path and self._rows[row].is_open is not None:
                self.fold(is_open=not self._rows[row].is_open)
            self.move(row - self._cursor)

    def fold(self, *, is_open: bool) -> bool:
        """Closing what is not open goes up to its parent. Returns False if there is none."""
        if (row := self.selected) is None:
            return False
        if is_open or row.is_open:
            self._opened[row.path] = is_open
            self.select(row.path)
        elif len(row.path) > 1:
            self.select(row.path[:-1])
        else:
            return False
        return True

    def lines(self, width: int, height: int, *, is_focused: bool) -> list[Text]:
        """The selected field is wrapped, and the complaints give way to it as it moves down."""
        wrapped = [wrap(f"! {printable(each[:_LONGEST_TEXT])}", width) for each in self._complaints]
        complaints = [Text(line, "red") for lines in wrapped for line in lines]
        row_lines = self._selected_lines(width, height, is_focused)
        if is_focused or (self.chosen_path and not complaints):
            first = len(complaints) + self._cursor
            self._top = min(self._top, first if self._cursor else 0)
            self._top = max(self._top, first + len(row_lines) - height)
        else:
            self._top = 0
        shown: list[tuple[int | None, Text]] = [(None, line) for line in complaints[self._top :]]
        start = max(self._top - len(complaints), 0)
        for number, row in enumerate(self._rows[start : start + height], start):
            shown += [(number, e) for e in (row_lines if number == self._cursor else [_line(row)])]
        self._owners = [owner for owner, _ in shown]
        return [line for _, line in shown[:height]] or [Text(" no fields", "dim")]

    def _selected_lines(self, width: int, height: int, is_focused: bool) -> list[Text]:
        if (row := self.selected) is None:
            return []
        line = _line(row)
        if not is_focused:
            line.stylize("bold underline" if self.chosen_path else "", 2 * len(row.path))
            return [line]
        parts = wrap(line.plain, width, drop_whitespace=False, break_on_hyphens=False)
        return [Text(fit(Text(part), width).plain, "reverse") for part in parts[:height]]

    def _lay_out(self) -> None:
        self._rows = list(islice(self._rows_of(self._tree, ()), MAX_ROWS))
        if len(self._rows) == MAX_ROWS:
            self._rows.append(FieldRow(("...",), "the rest is left out; fold some", "", None))
        paths = [row.path for row in self._rows]
        self._cursor = paths.index(self._wanted) if self._wanted in paths else 0

    def _rows_of(self, parent: Any, path: FieldPath) -> Iterator[FieldRow]:
        for key, item in children(parent):
            value, remark = item if isinstance(item, AnnotatedValue) else (item, "")
            here, is_open = (*path, key), None
            if value and isinstance(value, dict | list):
                is_open = self._opened.get(here, inline(value) is None)
            yield FieldRow(here, value, remark, is_open)
            if is_open:
                yield from self._rows_of(value, here)


def condition_for(row: FieldRow) -> str:
    """A filter for the messages that have this field, with this value if it is a single one."""
    first, *rest = row.path
    steps = rest if first == HEADER else row.path
    name = "header" if first == HEADER else "fields"
    for step in (each for each in steps if isinstance(each, str)):
        name += f".{step}" if step.isidentifier() else f"[{json.dumps(step)}]"
    if row.value is None or isinstance(row.value, dict | list):
        return name
    return f"{name} == {json.dumps(row.value, ensure_ascii=False)}"


def _line(row: FieldRow) -> Text:
    key, value = row.path[-1], row.value
    if row.is_open is None:
        text = inline(value[:_LONGEST_TEXT] if isinstance(value, str) else value) or ""
    elif row.is_open:
        text = ""
    else:
        text = inline(value) or ("[...]" if isinstance(value, list) else "{...}")
    sign = {None: " ", True: "-", False: "+"}[row.is_open]
    return Text.assemble(
        Text(f"{'  ' * (len(row.path) - 1)}{sign} ", "dim"),
        cell(f"[{key}]:" if isinstance(key, int) else f"{key[:_LONGEST_TEXT]}:", "cyan"),
        cell(f" {text}"),
        cell(f"  ({row.remark})" if row.remark else "", "dim"),
    )
