"""A picture that is redrawn in place, below what has been printed."""

import signal
import sys
from contextlib import ExitStack

from rich.console import Console, RenderableType
from rich.live import Live


class LiveDisplay(ExitStack):
    """The cursor is never hidden, so neither Ctrl-Z nor a kill can leave the shell without it."""

    def __init__(self, console: Console, *, transient: bool = False) -> None:
        super().__init__()
        self._console, self._height = console, 0
        self.is_stale = False
        """Whether the process has been stopped since it last drew, as by Ctrl-Z."""
        self._live = Live(
            console=console,
            auto_refresh=False,
            transient=transient,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self.callback(self._live.stop)
        self.callback(self._make_room)
        with console:  # in one write
            self._live.start()
            console.show_cursor(True)
        if sys.platform != "win32":
            earlier = signal.signal(signal.SIGCONT, self._on_continue)
            signal.siginterrupt(signal.SIGCONT, False)
            self.callback(signal.signal, signal.SIGCONT, earlier)

    def draw(self, picture: RenderableType) -> None:
        self._make_room()
        self._live.update(picture, refresh=True)
        self._height = min(len(self._console.render_lines(picture)), self._console.height)

    def _on_continue(self, *_: object) -> None:
        self.is_stale = True

    def _make_room(self) -> None:
        """rich erases as many lines as it drew last, and after `fg` those are the shell's."""
        if self.is_stale:
            self.is_stale = False
            self._console.file.write("\n" * (self._height - 1))
