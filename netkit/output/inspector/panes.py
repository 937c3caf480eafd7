"""The one kind of widget that the inspector draws with."""

from collections.abc import Callable

from rich.text import Text
from textual import events
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from netkit.output.inspector.dashboard import fit

_WHEEL_ROWS = 3


class Pane(Widget):
    """Lines of text, made afresh for its size. They are never read as markup."""

    class Clicked(Message):
        def __init__(self, pane: "Pane", column: int, line: int) -> None:
            super().__init__()
            self.pane, self.column, self.line = pane, column, line

    class Wheeled(Message):
        def __init__(self, pane: "Pane", rows: int) -> None:
            super().__init__()
            self.pane, self.rows = pane, rows

    def __init__(self, id: str, draw: Callable[[int, int], list[Text]]) -> None:
        super().__init__(id=id)
        self._draw = draw
        self._lines: list[Text] = []

    def redraw(self) -> None:
        width, height = self.size
        if width and height and self.display:
            lines = [fit(line, width) for line in self._draw(width, height)[:height]]
            if lines != self._lines:
                self._lines = lines
                self.refresh()

    def render_line(self, y: int) -> Strip:
        line = self._lines[y] if y < len(self._lines) else Text(" " * self.size.width)
        return Strip(line.render(self.app.console)).apply_style(self.rich_style)

    def on_resize(self) -> None:
        self.redraw()

    def on_show(self) -> None:
        self.redraw()

    def on_click(self, event: events.Click) -> None:
        self.post_message(self.Clicked(self, event.x, event.y))

    def on_mouse_scroll_down(self) -> None:
        self.post_message(self.Wheeled(self, _WHEEL_ROWS))

    def on_mouse_scroll_up(self) -> None:
        self.post_message(self.Wheeled(self, -_WHEEL_ROWS))
