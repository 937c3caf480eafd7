"""The inspector as a Textual app: its layout, its events, and the loop that keeps it going."""

import asyncio
import gc
import os
import signal
import sys
import time

from textual import events
from textual.app import App, ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widgets import Input
from textual.worker import WorkerFailed

from netkit.errors import NetkitError
from netkit.output.escape import printable
from netkit.output.inspector.byte_dump import dump_width
from netkit.output.inspector.controls import Controls
from netkit.output.inspector.panes import Pane
from netkit.output.inspector.prompts import Question
from netkit.output.inspector.terminal import drawing_on_stdout
from netkit.output.inspector.view import PANES, InspectorView

_REFRESH_INTERVAL = 0.1
_WORK_SLICE = 0.005
_IDLE_WAIT = 0.02
_KEY_PRIORITY = 0.04
"""How long work stands back after a key, so that the screen answers first."""
_SWITCH_INTERVAL = 0.001
"""How long the reading thread may keep the interpreter from the screen's."""
_WIDE = 140
_SHORTEST_PAGE = 5


class InspectorApp(App[None]):
    CSS = """
    #header, #footer, #question, #answer { height: 1; }
    Screen { layers: below above; }
    #notice { layer: above; dock: bottom; offset-y: -1; height: 0; }
    #dashboard, #help, #messages, #list, #details { height: 1fr; }
    #fields { width: 1fr; }
    #answer { width: 1fr; border: none; padding: 0; }
    """
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False
    AUTO_FOCUS = None

    def __init__(self, view: InspectorView, duration: float) -> None:
        super().__init__(ansi_color=True)
        self.theme = "ansi-dark"  # the terminal's own colours, whether it is dark or light
        self._view, self._inspection = view, view.inspection
        self._controls = Controls(view, self._ask, self.exit)
        self._end, self._key_time = time.perf_counter() + duration, 0.0
        self._is_redraw_due = False
        self._failure: BaseException | None = None
        self._panes = {
            name: Pane(name, getattr(view, f"draw_{name}"))
            for name in ("header", "dashboard", "help", *PANES, "notice", "footer", "label")
        }
        self._answer = Input(id="answer", select_on_focus=False, compact=True)

    def inspect(self) -> None:
        """Show the screen until the user leaves. An error is raised once the terminal is back."""
        sys.setswitchinterval(_SWITCH_INTERVAL)
        with drawing_on_stdout():
            self.run()
        if self._failure is not None:
            raise self._failure

    def _handle_exception(self, error: Exception) -> None:
        """Textual's own report would print each function's variables, secrets among them."""
        self._failure = error.error if isinstance(error, WorkerFailed) else error
        self.panic()

    def compose(self) -> ComposeResult:
        panes = self._panes
        yield from (panes["header"], panes["dashboard"], panes["help"])
        details = Horizontal(panes["fields"], panes["bytes"], id="details")
        yield Vertical(panes["list"], details, id="messages")
        yield from (panes["notice"], panes["footer"])
        yield Horizontal(panes["label"], self._answer, id="question")

    def on_mount(self) -> None:
        gc.freeze()  # or each full collection walks Textual's objects, while a key waits
        self.app_resume_signal.subscribe(self, lambda _: self.screen.refresh())
        self.redraw()
        self.run_worker(self._keep_up())

    def on_resize(self) -> None:
        self.call_after_refresh(self.redraw)

    async def _keep_up(self) -> None:
        inspection, drawn_at = self._inspection, time.perf_counter()
        is_stale = True
        while not self._is_over():
            start, is_busy = time.perf_counter(), True
            while is_busy and time.perf_counter() < start + _WORK_SLICE:
                is_stale |= (is_busy := inspection.work())
            if (now := time.perf_counter()) >= drawn_at + _REFRESH_INTERVAL:
                inspection.playback.advance(now - drawn_at)
                if is_stale or inspection.is_moving:
                    self.redraw()
                drawn_at, is_stale = now, inspection.is_moving
            await asyncio.sleep(0.001 if is_busy else _IDLE_WAIT)
            await asyncio.sleep(self._key_time + _KEY_PRIORITY - time.perf_counter())
        self.exit()

    def _is_over(self) -> bool:
        source = self._inspection.source
        has_nothing = not (self._inspection.is_reading or source.has_traffic)
        return has_nothing or source.poller.stop_requested or time.perf_counter() >= self._end

    def _redraw_soon(self) -> None:
        """Keys that come at once are drawn once."""
        self._view.follow_selection()
        if not self._is_redraw_due:
            self._is_redraw_due = self.call_later(self.redraw)

    def redraw(self) -> None:
        self._is_redraw_due = False
        self._view.follow_selection()
        self._arrange()
        for pane in self._panes.values():
            pane.redraw()

    def _arrange(self) -> None:
        panes, width = self._panes, self.size.width
        for name, is_shown in self._view.visible().items():
            self.screen.get_widget_by_id(name).display = is_shown
        dump = min(dump_width(16 if width >= _WIDE else 8), width // 2)
        panes["bytes"].styles.width = width if self._view.is_zoomed else dump
        panes["notice"].styles.height = len(self._view.draw_notice(width, 0))
        panes["label"].styles.width = len(self._view.question.label) if self._view.question else 0

    async def on_event(self, event: events.Event) -> None:
        """Keys are taken here, in order. In a widget's queue, the next could overtake one."""
        if isinstance(event, events.Paste):
            await self._edit("", " ".join(event.text.splitlines()))
        elif isinstance(event, events.Key):
            self._key_time = time.perf_counter()
            text = (event.is_printable and event.character) or ""
            if event.key in ("ctrl+c", "ctrl+backslash"):
                self.exit()
            elif event.key == "ctrl+z":
                _suspend()
            elif self._view.question is None:
                page = max(self._panes[self._view.pane].size.height - 3, _SHORTEST_PAGE)
                self._controls.press(text or event.key, page)
            else:
                await self._edit(event.key, text)
        else:
            await super().on_event(event)
            return
        self._redraw_soon()

    def _ask(self, kind: type[Question], answer: str) -> None:
        self._view.question, self._view.complaint = kind(self._inspection), ""
        self._answer.value = printable(answer)
        self._answer.cursor_position = len(self._answer.value)
        self._arrange()
        self.screen.set_focus(self._answer)

    def _close_question(self) -> None:
        self._view.question = None
        self.screen.set_focus(None)

    async def _edit(self, key: str, text: str) -> None:
        if (question := self._view.question) is None:
            return
        answer, self._view.complaint = self._answer, ""
        self.screen.set_focus(answer)  # which a click may have taken
        try:
            if key == "escape":
                self._close_question()
            elif key == "enter":
                question.submit(answer.value)
                self._close_question()
                self._view.pane = "list"
            else:
                if text:
                    answer.replace(printable(text), *answer.selection)
                elif (bound := self.screen.active_bindings.get(key)) and bound.node is answer:
                    await answer.run_action(bound.binding.action)
                question.check(answer.value)
        except NetkitError as error:
            self._view.complaint = str(error)

    def on_pane_clicked(self, event: Pane.Clicked) -> None:
        self._controls.click(event.pane.id or "", event.column, event.line - 1)
        self.redraw()

    def on_pane_wheeled(self, event: Pane.Wheeled) -> None:
        self._controls.move(event.pane.id or "", event.rows)
        self.redraw()


def _suspend() -> None:
    """Stop the whole pipeline, as the terminal would. Textual's handler restores the terminal."""
    if sys.platform != "win32":
        os.killpg(os.getpgrp(), signal.SIGTSTP)
