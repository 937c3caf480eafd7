"""Progress on a terminal's last line. It shows nothing in a pipe, and leaves nothing behind."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from netkit.output.escape import printable
from netkit.output.screen import Screen

Update = Callable[[str, float | None], None]
"""An update takes a description, and the fraction done if that is known."""

_REFRESH_INTERVAL = 0.1


@contextmanager
def progress(screen: Screen, *, after: float = 0.0, beside_output: bool = True) -> Iterator[Update]:
    """Show a progress line once `after` seconds have passed."""
    # JSON and CSV go to a terminal around rich's back, and would be drawn over.
    is_visible = sys.stderr.isatty() and not (
        beside_output and sys.stdout.isatty() and not screen.is_rich
    )
    due = time.perf_counter() + after
    draw: Update | None = None

    def update(description: str, fraction: float | None) -> None:
        nonlocal due, draw
        if is_visible and (now := time.perf_counter()) >= due:
            due = now + _REFRESH_INTERVAL
            draw = draw or _start(screen, stack)
            draw(description, fraction)

    with ExitStack() as stack:
        yield update


def _start(screen: Screen, stack: ExitStack) -> Update:
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    from netkit.output.live import LiveDisplay

    console = screen.console if screen.is_rich else screen.error_console
    display = stack.enter_context(LiveDisplay(console, transient=True))

    def draw(description: str, fraction: float | None) -> None:
        row = Table.grid(padding=(0, 1))
        text = Text(printable(description), style="dim", no_wrap=True, overflow="ellipsis")
        if fraction is None:
            row.add_row(text)
        else:
            row.add_row(ProgressBar(1, fraction, width=30), f"{fraction:4.0%}", text)
        display.draw(row)

    return draw
