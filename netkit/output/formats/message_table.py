"""Messages as a table that grows downwards.

rich's Table needs every row before it draws one, and manages 2,000 a second. This lays rows out
itself, with room to grow. If a later row still needs more, the heading is printed again.
"""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from rich.segment import Segment, Segments
from rich.style import Style

from netkit.message import Message
from netkit.output.escape import printable
from netkit.output.formats.messages import MessageView
from netkit.output.screen import Screen, wrapped
from netkit.output.tree import tree_lines

_HEADINGS = ("No.", "Time", "From", "To", "Proto")
_LEAST_WIDTHS = (5, 7, 4, 4, len("websocket"))
_WORD = r'\S+?(?:,(?=["{\[])|(?!\S))'
"""A word, or one member of JSON that has no spaces."""
_NUMERIC = 2  # the first two columns
_NARROWEST_SUMMARY = 20
_ROOMY_SUMMARY = 30
_INDENT = "    "

_HEADING = Style(bold=True, underline=True)
_DIM = Style(dim=True)
_PROBLEM = Style(color="red")
_FIELD_NAME = Style(color="cyan")
_COLOURS = [Style(color=name) for name in ("cyan", "green", "yellow", "magenta", "blue")]
_MAX_COLOURED = 1000


class TableView(MessageView):
    def __init__(self, screen: Screen, *, verbose: bool = False) -> None:
        super().__init__(screen, verbose=verbose)
        self._widths: list[int] | None = None
        self._usual_protocol: str | None = None
        self._colours: dict[str, Style] = {}

    def begin_file(self, name: str) -> None:
        super().begin_file(name)
        self._widths = None

    def _write(self, messages: Sequence[Message], origin: float) -> None:
        rows = [_cells(message, origin) for message in messages]
        needed = [max(map(len, column)) for column in zip(*rows, strict=True)]
        segments: list[Segment] = []
        if self._widths is None or any(
            0 < width < need for width, need in zip(self._widths, needed, strict=True)
        ):
            segments += self._lay_out(needed, messages[0].protocol)
        for message, cells in zip(messages, rows, strict=True):
            segments += self._row(message, cells)
        self._screen.console.print(Segments(segments), end="", crop=False)

    def _lay_out(self, needed: Sequence[int], protocol: str) -> Iterator[Segment]:
        """Choose the columns' widths, and give their heading."""
        frame, time, src, dst, name = map(max, needed, self._widths or needed)
        ends = max(src, dst)  # a reply has them the other way round
        # An empty column, such as frame numbers for a socket's traffic, is left out.
        wanted = zip((frame, time, ends, ends, name), _LEAST_WIDTHS, strict=True)
        self._widths = widths = [need and max(need, least) for need, least in wanted]
        # Rather than squeeze the summaries, name the usual protocol once.
        is_tight = sum(widths) + len(widths) + _ROOMY_SUMMARY > self._screen.console.width
        self._usual_protocol = protocol if is_tight else None
        widths[-1] = 0 if is_tight else widths[-1]
        yield from self._columns(_HEADINGS, [_HEADING] * len(_HEADINGS))
        yield Segment(f"Message ({protocol})" if is_tight else "Message", _HEADING)
        yield Segment.line()

    def _row(self, message: Message, cells: Sequence[str]) -> Iterator[Segment]:
        columns = list(self._columns(cells, [_DIM, _DIM, *map(self._colour, cells[2:4]), _DIM]))
        yield from columns
        margin = sum(len(segment.text) for segment in columns)
        summary = printable(message.summary())
        if self._usual_protocol not in (None, message.protocol):
            summary = f"{message.protocol}: {summary}"
        style = _PROBLEM if message.problems else None
        room = self._screen.console.width - margin
        if cell_len(summary) <= room:
            yield from (Segment(summary, style), Segment.line())
        elif (
            room >= _NARROWEST_SUMMARY
            and cell_len(summary) <= 3 * room
            and max(map(cell_len, lines := wrapped(summary, room, _WORD).split("\n"))) <= room
        ):
            yield from (Segment(f"\n{' ' * margin}".join(lines), style), Segment.line())
        else:
            yield from (Segment.line(), self._indented(summary, style), Segment.line())

        for problem in message.problems:
            yield from (self._indented(f"! {printable(problem)}", _PROBLEM), Segment.line())
        if self._verbose or message.needs_tree:
            for name, value, remark in tree_lines(message.tree()):
                yield from (
                    Segment(_INDENT + printable(name), _FIELD_NAME),
                    Segment(printable(value)),
                )
                yield from (Segment(printable(remark), _DIM), Segment.line())

    def _indented(self, text: str, style: Style | None) -> Segment:
        text = wrapped(text, self._screen.console.width - len(_INDENT), _WORD)
        return Segment(_INDENT + text.replace("\n", f"\n{_INDENT}"), style)

    def _columns(self, cells: Sequence[str], styles: Sequence[Style]) -> Iterator[Segment]:
        for index, (text, width) in enumerate(zip(cells, self._widths or (), strict=True)):
            if width:
                padded = text.rjust(width) if index < _NUMERIC else text.ljust(width)
                yield from (Segment(padded, styles[index]), Segment(" "))

    def _colour(self, endpoint: str) -> Style:
        """An endpoint keeps its colour, so that the eye can follow it."""
        if len(self._colours) >= _MAX_COLOURED:
            self._colours.clear()
        return self._colours.setdefault(endpoint, _COLOURS[len(self._colours) % len(_COLOURS)])


def _cells(message: Message, origin: float) -> tuple[str, ...]:
    packet, time = message.packet, message.recorded_time
    elapsed = "" if time is None else f"{time - origin:.3f}"
    return str(packet.frame or ""), elapsed, packet.src, packet.dst, message.protocol
