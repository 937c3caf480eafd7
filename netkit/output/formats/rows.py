"""Chosen columns of each message: as CSV, as tab-separated lines, as a table, or as JSON."""

import csv
import json
import re
import sys
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from netkit.message import Message
from netkit.output.escape import printable
from netkit.output.formats.messages import MessageView
from netkit.output.screen import Screen
from netkit.query.columns import Columns

# Where a formula could begin: at the start, or after a semicolon in locales that split on those.
_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[=+\-@＝＋－＠])")  # noqa: RUF001
_WIDEST_COLUMN = 40


class RowView(MessageView):
    def __init__(self, screen: Screen, columns: Columns) -> None:
        super().__init__(screen)
        self._columns = columns
        self._file: list[str] = []
        self._has_heading = False

    def begin_file(self, name: str) -> None:
        self._file = [printable(name)]

    def _write(self, messages: Sequence[Message], origin: float) -> None:
        names = [*self._columns.names, *(["file"] if self._file else [])]
        rows = [self._columns.row(m, as_json=self._screen.json) + self._file for m in messages]
        self._write_rows(names, rows)
        self._has_heading = True
        sys.stdout.flush()

    @abstractmethod
    def _write_rows(self, names: list[str], rows: list[list[Any]]) -> None: ...


class JsonRowView(RowView):
    def _write_rows(self, names: list[str], rows: list[list[Any]]) -> None:
        self._screen.records(dict(zip(names, row, strict=True)) for row in rows)


class CsvRowView(RowView):
    def _write_rows(self, names: list[str], rows: list[list[Any]]) -> None:
        cells = (map(spreadsheet_cell, r) for r in (rows if self._has_heading else [names, *rows]))
        csv.writer(sys.stdout, lineterminator="\n").writerows(cells)


class TextRowView(RowView):
    def _write_rows(self, names: list[str], rows: list[list[Any]]) -> None:
        sys.stdout.write("".join("\t".join(map(_text, row)) + "\n" for row in rows))


class TableRowView(RowView):
    _widths: list[int] | None = None

    def _write_rows(self, names: list[str], rows: list[list[Any]]) -> None:
        from rich.cells import cell_len
        from rich.segment import Segment, Segments

        rows = [list(map(_text, row)) for row in rows]
        needed = [
            min(max(map(cell_len, column)), _WIDEST_COLUMN)
            for column in zip(names, *rows, strict=True)
        ]
        widths = list(map(max, needed, self._widths or needed))
        has_moved, self._widths = widths[:-1] != (self._widths or [])[:-1], widths

        def line(cells: list[str]) -> str:
            padded = (
                cell + " " * (width - cell_len(cell))
                for cell, width in zip(cells, widths, strict=True)
            )
            return "  ".join(padded).rstrip()

        if has_moved or not self._has_heading:
            self._screen.line(line(names), "bold underline")
        segments = Segments(Segment(line(row) + "\n") for row in rows)
        self._screen.console.print(segments, end="", crop=False)


def spreadsheet_cell(value: Any) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe. Numbers stay numbers."""
    text = _text(value)
    return text if isinstance(value, int | float) else _FORMULA.sub(r"\1'", text)


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(_text, value))
    if value is None or isinstance(value, str):
        return printable(value or "")
    return printable(json.dumps(value, ensure_ascii=False))
