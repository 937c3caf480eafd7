"""The selected message's bytes, with those of the selected field lit."""

from collections.abc import Sequence

from rich.text import Text

from netkit.message import counted
from netkit.tools.watch.message_bytes import ShownBytes
from netkit.wire.ranges import FieldPath, FieldRange

_VALUE, _TAG = "reverse bold yellow", "underline yellow"
_MARGIN = 6


def dump_width(per_line: int) -> int:
    return _MARGIN + 4 * per_line + 1


class ByteDump:
    def __init__(self) -> None:
        self._shown = ShownBytes("Bytes", b"", {})
        self._path: FieldPath | None = None
        self._top, self._per_line, self._seeks = 0, 8, False

    @property
    def title(self) -> str:
        name, data, _ = self._shown
        if self._path is None:
            return f"{name}, {len(data):,}"
        if not (lit := self._lit):
            return f"{name}, {len(data):,}; field not located"
        size = counted(sum(each.end - each.start for each in lit), "byte")
        return f"{name}, {len(data):,}; {size} at {lit[0].start:,}"

    @property
    def _lit(self) -> Sequence[FieldRange]:
        return () if self._path is None else self._shown.ranges.get(self._path, ())

    def show(self, shown: ShownBytes) -> None:
        self._shown, self._top, self._seeks = shown, 0, True

    def light(self, path: FieldPath | None) -> None:
        self._seeks |= path != self._path
        self._path = path

    def move(self, lines: int) -> None:
        self._top += lines

    def field_at(self, column: int, line: int) -> FieldPath | None:
        """The innermost field of the byte that is drawn there."""
        in_hex, in_text = (column - _MARGIN) // 3, column - _MARGIN - 3 * self._per_line - 1
        offset = (self._top + line) * self._per_line + (in_text if in_text >= 0 else in_hex)
        holders = [
            path
            for path, places in self._shown.ranges.items()
            if path and any(each.start <= offset < each.end for each in places)
        ]
        return max(holders, key=len, default=None) if column >= _MARGIN else None

    def lines(self, width: int, height: int) -> list[Text]:
        data, lit = self._shown.data, self._lit
        self._per_line = per_line = 16 if width >= dump_width(16) else 8
        if self._seeks and lit:
            first, last = lit[0].start // per_line, (lit[0].end - 1) // per_line
            self._top = min(max(self._top, last - height + 1), first)
        self._seeks = False
        self._top = max(min(self._top, -(-len(data) // per_line) - height), 0)
        start, end = self._top * per_line, min((self._top + height) * per_line, len(data))
        styles = {
            offset: _TAG if offset < each.value_start else _VALUE
            for each in lit
            for offset in range(max(each.start, start), min(each.end, end))
        }
        return [self._line(at, styles) for at in range(start, end, per_line)]

    def _line(self, start: int, styles: dict[int, str]) -> Text:
        part = self._shown.data[start : start + self._per_line]
        text = "".join(chr(byte) if 0x20 <= byte < 0x7F else "." for byte in part)
        number = f"{start:{_MARGIN - 1}} "  # in decimal, as problems name offsets
        line = Text(f"{number}{part.hex(' '):{3 * self._per_line}} {text}")
        line.stylize("dim", 0, len(number))
        for column in range(len(part)):
            if style := styles.get(start + column):
                is_joined = column + 1 < len(part) and styles.get(start + column + 1) == style
                at, in_text = len(number) + 3 * column, len(line) - len(part) + column
                line.stylize(style, at, at + (3 if is_joined else 2))
                line.stylize(style, in_text, in_text + 1)
        return line
