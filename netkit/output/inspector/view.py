"""Which panes the inspector shows, and the lines of each."""

from textwrap import wrap

from rich.text import Text

from netkit.output.escape import printable
from netkit.output.inspector import captions
from netkit.output.inspector.byte_dump import ByteDump
from netkit.output.inspector.dashboard import Dashboard, EndpointColours, fit
from netkit.output.inspector.field_tree import FieldTree
from netkit.output.inspector.message_list import MessageList
from netkit.output.inspector.prompts import Question
from netkit.output.tables import cell
from netkit.tools.watch.inspection import Inspection
from netkit.tools.watch.message_bytes import ShownBytes

PANES = ("list", "fields", "bytes")
"""The panes that can have the focus."""


class InspectorView:
    def __init__(self, inspection: Inspection, *, shows_messages: bool, is_unicode: bool) -> None:
        self.inspection, self._is_unicode = inspection, is_unicode
        self._colours = EndpointColours()
        self.messages = MessageList(inspection, self._colours)
        self.fields, self.dump = FieldTree(), ByteDump()
        self._detailed: object = None
        self.shows_messages, self.shows_help, self.is_zoomed = shows_messages, False, False
        self.pane = "list"
        self.question: Question | None = None
        self.complaint = ""
        """What is wrong with the answer so far."""

    def visible(self) -> dict[str, bool]:
        return {
            "help": self.shows_help,
            "dashboard": not (self.shows_help or self.shows_messages),
            "messages": not self.shows_help and self.shows_messages,
            **{name: not self.is_zoomed or name == self.pane for name in PANES},
            "details": not self.is_zoomed or self.pane != "list",
            "question": self.question is not None,
            "footer": self.question is None,
        }

    def follow_selection(self) -> None:
        inspection = self.inspection
        selected = inspection.selected if self.shows_messages else None
        if self._detailed != (detailed := (selected, inspection.broken_rules)):
            self._detailed = detailed
            if selected is None:
                self.fields.show({}, ())
                self.dump.show(ShownBytes("Bytes", b"", {}))
            else:
                message = inspection.history[selected]
                broken = inspection.broken_rules.get(message.packet.frame or 0, ())
                self.fields.show(message.tree(), [*message.problems, *(e.text for e in broken)])
                self.dump.show(message.shown_bytes())
        if self.pane != "list":
            self.fields.move(0)
        self.dump.light(self.fields.chosen_path)

    def draw_header(self, width: int, height: int) -> list[Text]:
        return [captions.header(self.inspection, self.inspection.now, width)]

    def draw_dashboard(self, width: int, height: int) -> list[Text]:
        state, now = self.inspection.playback.state(), self.inspection.now
        return Dashboard(state, now, self._colours).lines(width, height, not self._is_unicode)

    def draw_help(self, width: int, height: int) -> list[Text]:
        return captions.help_lines(self.inspection, width)

    def draw_list(self, width: int, height: int) -> list[Text]:
        lines = self.messages.lines(width, height - 1, is_focused=self.pane == "list")
        return [self._title("list", captions.list_title(self.inspection), width), *lines]

    def draw_fields(self, width: int, height: int) -> list[Text]:
        title = "Fields"
        if (selected := self.inspection.selected) is not None:
            message = self.inspection.history[selected]
            title = f"{message.packet.src} > {message.packet.dst}"
            named = f"{message.protocol} {message.type}, {title}"
            title = named if len(named) + 4 <= width else title
        lines = self.fields.lines(width - 1, height - 1, is_focused=self.pane == "fields")
        return [self._title("fields", title, width), *(fit(line, width - 1) for line in lines)]

    def draw_bytes(self, width: int, height: int) -> list[Text]:
        lines = self.dump.lines(width, height - 1)
        return [self._title("bytes", self.dump.title, width), *lines]

    def draw_notice(self, width: int, height: int) -> list[Text]:
        text, style = self.inspection.notice, "yellow"
        if self.question is not None:
            text, style = (self.complaint, "red") if self.complaint else (self.question.hint, "dim")
        return [Text(f" {line}", style) for line in wrap(printable(text), max(width - 2, 1))[:3]]

    def draw_footer(self, width: int, height: int) -> list[Text]:
        view = "live" if self.inspection.source.is_live else "dashboard"
        view = "help" if self.shows_help else self.pane if self.shows_messages else view
        activity = captions.activity(self.inspection)
        room = width - len(activity) - 1
        legend = f" {captions.LEGENDS[view]}  "[: room + 1].rpartition("  ")[0]
        return [Text.assemble(fit(Text(legend, "dim"), max(room, 0)), (activity, "yellow"))]

    def draw_label(self, width: int, height: int) -> list[Text]:
        return [Text(self.question.label if self.question else "", "bold")]

    def _title(self, pane: str, text: str, width: int) -> Text:
        rule = "─" if self._is_unicode else "-"
        title = cell(f" {text} ", "bold" if pane == self.pane else "")
        return Text.assemble((rule, "dim"), title, (rule * width, "dim"))
