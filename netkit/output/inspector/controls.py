"""What the keys and the mouse do in the inspector."""

from collections.abc import Callable
from functools import partial

from netkit.output.inspector.field_tree import condition_for
from netkit.output.inspector.prompts import FilterQuestion, FrameQuestion, Question, SaveQuestion
from netkit.output.inspector.view import PANES, InspectorView

_FAR = 10**9
_SYNONYMS = {"j": "down", "k": "up", "=": "+", ".": "n", "shift+tab": "tab"}
_LIST_KEYS = ("/", "f", "a", "c", "p", "P", "z")
"""What these do shows only in the list of messages, so they go there."""


class Controls:
    def __init__(
        self,
        view: InspectorView,
        ask: Callable[[type[Question], str], None],
        quit: Callable[[], None],
    ) -> None:
        """`ask` puts a question, with the start of its answer."""
        self._view, self._inspection, self._ask, self._quit = view, view.inspection, ask, quit

    def press(self, key: str, page: int) -> None:
        inspection, view = self._inspection, self._view
        inspection.notice = ""
        if view.shows_help and key != "q":
            view.shows_help = False
            return
        actions: dict[str, Callable[[], object]] = {
            "q": self._quit,
            "?": partial(setattr, view, "shows_help", True),
            "tab": partial(self._show, messages=not view.shows_messages),
            "up": partial(self.move, view.pane, -1),
            "down": partial(self.move, view.pane, 1),
            "pageup": partial(self.move, view.pane, -page),
            "pagedown": partial(self.move, view.pane, page),
            "home": partial(self.move, view.pane, -_FAR),
            "end": partial(self.move, view.pane, _FAR),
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
            "g": partial(self._ask, FrameQuestion, ""),
            "s": partial(self._ask, SaveQuestion, ""),
            "z": partial(setattr, view, "is_zoomed", not view.is_zoomed),
            " ": inspection.toggle_pause,
            "n": partial(inspection.move, 1) if view.shows_messages else inspection.step,
            "+": partial(inspection.playback.change_speed, 2),
            "-": partial(inspection.playback.change_speed, 0.5),
        }
        if action := actions.get(_SYNONYMS.get(key, key)):
            view.shows_messages |= key in _LIST_KEYS
            action()

    def _show(self, *, messages: bool) -> None:
        self._view.shows_messages, self._view.pane = messages, "list"

    def move(self, pane: str, rows: int) -> None:
        if pane == "fields":
            self._view.fields.move(rows)
        elif pane == "bytes":
            self._view.dump.move(rows)
        elif rows == _FAR:
            self._inspection.select_last()
        elif rows == -_FAR:
            self._inspection.select_first()
        else:
            self._inspection.move(rows)

    def _go_sideways(self, direction: int) -> None:
        if self._view.pane == "list":
            self._inspection.seek(direction)
        elif not self._view.fields.fold(is_open=direction > 0):
            self._view.pane = "list"

    def _focus_next(self) -> None:
        if self._view.shows_messages:
            self._focus(PANES[(PANES.index(self._view.pane) + 1) % len(PANES)])
        self._view.shows_messages = True

    def _focus(self, pane: str) -> None:
        """A message stays while its fields are being read."""
        self._view.pane = pane
        if pane != "list":
            self._inspection.move(0)

    def _go_back(self) -> None:
        inspection, criteria = self._inspection, self._inspection.criteria
        if self._view.pane != "list" or self._view.is_zoomed:
            self._view.pane, self._view.is_zoomed = "list", False
        elif criteria.conversation:
            inspection.toggle_conversation()
        elif criteria.where:
            inspection.show(inspection.with_filter(""))

    def _filter_by_selection(self) -> None:
        row, selected = self._view.fields.selected, self._inspection.selected
        if self._view.pane != "list" and row is not None:
            self._ask(FilterQuestion, condition_for(row))
        elif selected is not None:
            self._ask(FilterQuestion, f"type == {self._inspection.history[selected].type!r}")

    def click(self, name: str, column: int, line: int) -> None:
        """The line is counted from under the pane's title."""
        if name not in PANES or self._view.question is not None:
            return
        self._focus(name)
        if name == "list" and 0 < line <= len(self._view.messages.rows):
            self._inspection.select(self._view.messages.rows[line - 1])
        elif name == "fields" and line >= 0:
            self._view.fields.click(line)
        elif name == "bytes" and line >= 0 and (path := self._view.dump.field_at(column, line)):
            self._view.pane = "fields"
            self._view.fields.select(path)
