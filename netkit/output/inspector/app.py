"""The inspector's screen: its panes, its keys, and the loop that keeps it up to date."""

import asyncio
import gc
import os
import signal
import sys
import time
from collections.abc import Callable
from functools import partial
from textwrap import wrap

from rich.text import Text
from textual import events
from textual.app import App, ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widgets import Input
from textual.worker import WorkerFailed

from netkit.errors import NetkitError
from netkit.output.escape import printable
from netkit.output.inspector import captions
from netkit.output.inspector.byte_dump import ByteDump, dump_width
from netkit.output.inspector.dashboard import Dashboard, EndpointColours, fit
from netkit.output.inspector.field_tree import FieldTree, condition_for
from netkit.output.inspector.message_list import MessageList
from netkit.output.inspector.panes import Pane
from netkit.output.inspector.prompts import FilterQuestion, FrameQuestion, Question, SaveQuestion
from netkit.output.inspector.terminal import drawing_on_stdout
from netkit.output.tables import cell
from netkit.tools.watch.inspection import Inspection
from netkit.tools.watch.message_bytes import ShownBytes

_REFRESH_INTERVAL = 0.1
_WORK_SLICE = 0.005
_IDLE_WAIT = 0.02
_KEY_PRIORITY = 0.04
"""How long work stands back after a key, so that the screen answers first."""
_SWITCH_INTERVAL = 0.001
"""How long the reading thread may keep the interpreter from the screen's."""
_PANES = ("list", "fields", "bytes")
_WIDE = 140
_FAR = 10**9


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

    def __init__(
        self, inspection: Inspection, *, shows_messages: bool, duration: float, is_unicode: bool
    ) -> None:
        super().__init__(ansi_color=True)
        self.theme = "ansi-dark"  # the terminal's own colours, whether it is dark or light
        self._inspection, self._is_unicode = inspection, is_unicode
        self._end, self._key_time = time.monotonic() + duration, 0.0
        self._colours = EndpointColours()
        self._list = MessageList(inspection, self._colours)
        self._fields, self._bytes = FieldTree(), ByteDump()
        self._detailed: object = None
        self._shows_messages, self._shows_help, self._is_zoomed = shows_messages, False, False
        self._pane, self._is_redraw_due = "list", False
        self._question: Question | None = None
        self._complaint = ""
        self._failure: BaseException | None = None
        self._panes = {
            name: Pane(name, getattr(self, f"_draw_{name}"))
            for name in ("header", "dashboard", "help", *_PANES, "notice", "footer", "label")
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
        inspection, drawn_at = self._inspection, time.monotonic()
        is_stale = True
        while not self._is_over():
            start, is_busy = time.monotonic(), True
            while is_busy and time.monotonic() < start + _WORK_SLICE:
                is_stale |= (is_busy := inspection.work())
            if (now := time.monotonic()) >= drawn_at + _REFRESH_INTERVAL:
                inspection.playback.advance(now - drawn_at)
                if is_stale or inspection.is_moving:
                    self.redraw()
                drawn_at, is_stale = now, inspection.is_moving
            await asyncio.sleep(0.001 if is_busy else _IDLE_WAIT)
            await asyncio.sleep(self._key_time + _KEY_PRIORITY - time.monotonic())
        self.exit()

    def _is_over(self) -> bool:
        source = self._inspection.source
        has_nothing = not (self._inspection.is_reading or source.has_traffic)
        return has_nothing or source.poller.stop_requested or time.monotonic() >= self._end

    def _redraw_soon(self) -> None:
        """Keys that come at once are drawn once."""
        self._follow_selection()
        if not self._is_redraw_due:
            self._is_redraw_due = self.call_later(self.redraw)

    def redraw(self) -> None:
        self._is_redraw_due = False
        self._follow_selection()
        self._arrange()
        for pane in self._panes.values():
            pane.redraw()

    def _arrange(self) -> None:
        panes, focused, width = self._panes, self._pane, self.size.width
        shown = {
            "help": self._shows_help,
            "dashboard": not (self._shows_help or self._shows_messages),
            "messages": not self._shows_help and self._shows_messages,
            **{name: not self._is_zoomed or name == focused for name in _PANES},
            "details": not self._is_zoomed or focused != "list",
            "question": self._question is not None,
            "footer": self._question is None,
        }
        for name, is_shown in shown.items():
            self.screen.get_widget_by_id(name).display = is_shown
        dump = min(dump_width(16 if width >= _WIDE else 8), width // 2)
        panes["bytes"].styles.width = width if self._is_zoomed else dump
        panes["notice"].styles.height = len(self._draw_notice(width, 0))
        panes["label"].styles.width = len(self._question.label) if self._question else 0

    def _follow_selection(self) -> None:
        inspection = self._inspection
        selected = inspection.selected if self._shows_messages else None
        if self._detailed != (detailed := (selected, inspection.broken_rules)):
            self._detailed = detailed
            if selected is None:
                self._fields.show({}, ())
                self._bytes.show(ShownBytes("Bytes", b"", {}))
            else:
                message = inspection.history[selected]
                broken = inspection.broken_rules.get(message.packet.frame or 0, ())
                self._fields.show(message.tree(), [*message.problems, *(e.text for e in broken)])
                self._bytes.show(message.shown_bytes())
        if self._pane != "list":
            self._fields.move(0)
        self._bytes.light(self._fields.chosen_path)

    def _draw_header(self, width: int, height: int) -> list[Text]:
        return [captions.header(self._inspection, self._inspection.now, width)]

    def _draw_dashboard(self, width: int, height: int) -> list[Text]:
        state, now = self._inspection.playback.state(), self._inspection.now
        return Dashboard(state, now, self._colours).lines(width, height, not self._is_unicode)

    def _draw_help(self, width: int, height: int) -> list[Text]:
        return captions.help_lines(self._inspection, width)

    def _draw_list(self, width: int, height: int) -> list[Text]:
        lines = self._list.lines(width, height - 1, is_focused=self._pane == "list")
        return [self._title("list", captions.list_title(self._inspection), width), *lines]

    def _draw_fields(self, width: int, height: int) -> list[Text]:
        title = "Fields"
        if (selected := self._inspection.selected) is not None:
            message = self._inspection.history[selected]
            title = f"{message.packet.src} > {message.packet.dst}"
            named = f"{message.protocol} {message.type}, {title}"
            title = named if len(named) + 4 <= width else title
        lines = self._fields.lines(width - 1, height - 1, is_focused=self._pane == "fields")
        return [self._title("fields", title, width), *(fit(line, width - 1) for line in lines)]

    def _draw_bytes(self, width: int, height: int) -> list[Text]:
        lines = self._bytes.lines(width, height - 1)
        return [self._title("bytes", self._bytes.title, width), *lines]

    def _draw_notice(self, width: int, height: int) -> list[Text]:
        text, style = self._inspection.notice, "yellow"
        if self._question is not None:
            text, style = (
                self._complaint or self._question.hint,
                "red" if self._complaint else "dim",
            )
        return [Text(f" {line}", style) for line in wrap(printable(text), max(width - 2, 1))[:3]]

    def _draw_footer(self, width: int, height: int) -> list[Text]:
        view = "live" if self._inspection.source.is_live else "dashboard"
        view = "help" if self._shows_help else self._pane if self._shows_messages else view
        activity = captions.activity(self._inspection)
        room = width - len(activity) - 1
        legend = f" {captions.LEGENDS[view]}  "[: room + 1].rpartition("  ")[0]
        return [Text.assemble(fit(Text(legend, "dim"), max(room, 0)), (activity, "yellow"))]

    def _draw_label(self, width: int, height: int) -> list[Text]:
        return [Text(self._question.label if self._question else "", "bold")]

    def _title(self, pane: str, text: str, width: int) -> Text:
        rule = "─" if self._is_unicode else "-"
        title = cell(f" {text} ", "bold" if pane == self._pane else "")
        return Text.assemble((rule, "dim"), title, (rule * width, "dim"))

    async def on_event(self, event: events.Event) -> None:
        """Keys are taken here, in order. In a widget's queue, the next could overtake one."""
        if isinstance(event, events.Paste):
            await self._edit("", " ".join(event.text.splitlines()))
        elif isinstance(event, events.Key):
            self._key_time = time.monotonic()
            text = (event.is_printable and event.character) or ""
            if event.key in ("ctrl+c", "ctrl+backslash"):
                self.exit()
            elif event.key == "ctrl+z":
                _suspend()
            elif self._question is None:
                self._press(text or event.key)
            else:
                await self._edit(event.key, text)
        else:
            await super().on_event(event)
            return
        self._redraw_soon()

    def _press(self, key: str) -> None:
        inspection = self._inspection
        inspection.notice = ""
        if self._shows_help and key != "q":
            self._shows_help = False
            return
        page = max(self._panes[self._pane].size.height - 3, 1) if self._shows_messages else 10
        actions: dict[str, Callable[[], object]] = {
            "q": self.exit,
            "?": partial(setattr, self, "_shows_help", True),
            "tab": partial(self._show, messages=not self._shows_messages),
            "up": partial(self._move, self._pane, -1),
            "down": partial(self._move, self._pane, 1),
            "pageup": partial(self._move, self._pane, -page),
            "pagedown": partial(self._move, self._pane, page),
            "home": partial(self._move, self._pane, -_FAR),
            "end": partial(self._move, self._pane, _FAR),
            "left": partial(self._go_sideways, -1),
            "right": partial(self._go_sideways, 1),
            "shift+left": partial(inspection.seek, -60),
            "shift+right": partial(inspection.seek, 60),
            "enter": self._focus_next,
            "escape": self._go_back,
            "/": partial(self._ask, FilterQuestion, inspection.criteria.where),
            "f": self._filter_by_selection,
            "a": inspection.toggle_keep_alives,
            "c": inspection.toggle_conversation,
            "p": partial(inspection.select_problem, forwards=True),
            "P": partial(inspection.select_problem, forwards=False),
            "g": partial(self._ask, FrameQuestion),
            "s": partial(self._ask, SaveQuestion),
            "z": partial(setattr, self, "_is_zoomed", not self._is_zoomed),
            " ": inspection.toggle_pause,
            "n": partial(inspection.move, 1) if self._shows_messages else inspection.step,
            "+": partial(inspection.playback.change_speed, 2),
            "-": partial(inspection.playback.change_speed, 0.5),
        }
        if action := actions.get(_SYNONYMS.get(key, key)):
            self._shows_messages |= key in _LIST_KEYS
            action()

    def _show(self, *, messages: bool) -> None:
        self._shows_messages, self._pane = messages, "list"

    def _move(self, pane: str, rows: int) -> None:
        if pane == "fields":
            self._fields.move(rows)
        elif pane == "bytes":
            self._bytes.move(rows)
        elif rows == _FAR:
            self._inspection.select_last()
        elif rows == -_FAR:
            self._inspection.select_first()
        else:
            self._inspection.move(rows)

    def _go_sideways(self, direction: int) -> None:
        if self._pane == "list":
            self._inspection.seek(direction)
        elif not self._fields.fold(is_open=direction > 0):
            self._pane = "list"

    def _focus_next(self) -> None:
        if self._shows_messages:
            self._focus(_PANES[(_PANES.index(self._pane) + 1) % len(_PANES)])
        self._shows_messages = True

    def _focus(self, pane: str) -> None:
        """A message stays while its fields are being read."""
        self._pane = pane
        if pane != "list":
            self._inspection.move(0)

    def _go_back(self) -> None:
        inspection, criteria = self._inspection, self._inspection.criteria
        if self._pane != "list" or self._is_zoomed:
            self._pane, self._is_zoomed = "list", False
        elif criteria.conversation:
            inspection.toggle_conversation()
        elif criteria.where:
            inspection.show(inspection.with_filter(""))

    def _filter_by_selection(self) -> None:
        row, selected = self._fields.selected, self._inspection.selected
        if self._pane != "list" and row is not None:
            self._ask(FilterQuestion, condition_for(row))
        elif selected is not None:
            self._ask(FilterQuestion, f"type == {self._inspection.history[selected].type!r}")

    def _ask(self, kind: Callable[[Inspection], Question], answer: str = "") -> None:
        self._question, self._complaint = kind(self._inspection), ""
        self._answer.value = printable(answer)
        self._answer.cursor_position = len(self._answer.value)
        self._arrange()
        self.screen.set_focus(self._answer)

    def _close_question(self) -> None:
        self._question = None
        self.screen.set_focus(None)

    async def _edit(self, key: str, text: str) -> None:
        if (question := self._question) is None:
            return
        answer, self._complaint = self._answer, ""
        try:
            if key == "escape":
                self._close_question()
            elif key == "enter":
                question.submit(answer.value)
                self._close_question()
                self._pane = "list"
            else:
                if text:
                    answer.replace(printable(text), *answer.selection)
                elif (bound := self.screen.active_bindings.get(key)) and bound.node is answer:
                    await answer.run_action(bound.binding.action)
                question.check(answer.value)
        except NetkitError as error:
            self._complaint = str(error)

    def on_pane_clicked(self, event: Pane.Clicked) -> None:
        name, line = event.pane.id, event.line - 1  # under the title
        if name not in _PANES or self._question is not None:
            return
        self._focus(name)
        if name == "list" and 0 < line <= len(self._list.rows):
            self._inspection.select(self._list.rows[line - 1])
        elif name == "fields" and line >= 0:
            self._fields.click(line)
        elif name == "bytes" and line >= 0 and (path := self._bytes.field_at(event.column, line)):
            self._pane = "fields"
            self._fields.select(path)
        self.redraw()

    def on_pane_wheeled(self, event: Pane.Wheeled) -> None:
        self._move(event.pane.id or "", event.rows)
        self.redraw()


def _suspend() -> None:
    """Stop the whole pipeline, as the terminal would. Textual's handler restores the terminal."""
    if sys.platform != "win32":
        os.killpg(os.getpgrp(), signal.SIGTSTP)


_SYNONYMS = {"j": "down", "k": "up", "=": "+", ".": "n", "shift+tab": "tab"}
_LIST_KEYS = ("/", "f", "a", "c", "p", "P", "z")
"""What these do shows only in the list of messages, so they go there."""
