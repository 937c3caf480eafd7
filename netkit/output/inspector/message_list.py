"""The list of messages. Only the rows on the screen are ever made."""

from itertools import islice

from rich.text import Text

from netkit.message import Endpoint, counted
from netkit.output.inspector.dashboard import EndpointColours, fit
from netkit.output.tables import cell
from netkit.tools.watch.inspection import Inspection
from netkit.tools.watch.stored import StoredMessage
from netkit.wire.protobuf.summary import brief

_HEADINGS = ("No.", "Time", "From", "To", "Proto")
_NUMERIC = 2  # the first two columns
_ROOMY = 120
"""On a narrower screen, addresses are shortened and the protocol is left out."""
_CONTEXT = 2
"""The rows that stay in sight above and below the selected one."""
_LONGEST_SUMMARY = 500


class MessageList:
    def __init__(self, inspection: Inspection, colours: EndpointColours) -> None:
        self._inspection, self._colours = inspection, colours
        self._widths = [len(each) for each in _HEADINGS]
        self._is_roomy = False
        self._held: dict[int, StoredMessage] = {}  # lest each row's page be read again
        self.rows: list[int] = []
        """The messages on the screen, by their indexes in the history."""

    def lines(self, width: int, height: int, *, is_focused: bool) -> list[Text]:
        history, selected = self._inspection.history, self._inspection.selected
        self.rows = [] if selected is None else self._rows_around(selected, max(height - 1, 1))
        if not self.rows:
            return [Text(), cell(f" {self._why_empty()}", "dim")]
        if self._is_roomy != (width >= _ROOMY):
            self._is_roomy, self._widths = width >= _ROOMY, [len(each) for each in _HEADINGS]
        self._held = {index: self._held.get(index) or history[index] for index in self.rows}
        messages = list(self._held.values())
        table = list(map(self._cells, messages))
        self._widths = [
            max(least, *map(len, column))
            for least, column in zip(self._widths, zip(*table, strict=True), strict=False)
        ]
        lines = [Text(f"  {' '.join(self._padded(_HEADINGS))} Message", "bold")]
        for index, message, cells in zip(self.rows, messages, table, strict=True):
            line = fit(self._row(message, cells), width)
            if index == selected:
                line = Text(line.plain, "reverse" if is_focused else "bold underline")
            lines.append(line)
        return lines

    def _rows_around(self, selected: int, count: int) -> list[int]:
        """The list scrolls only as far as it must, but a jump lands in the middle."""
        walk, context = self._inspection.matches.walk, min(_CONTEXT, (count - 1) // 2)
        above = list(islice(walk(selected, forwards=False), 1, count))[::-1]
        below = list(islice(walk(selected, forwards=True), count))
        top = self.rows[0] if self.rows else 0
        wanted = sum(index >= top for index in above)
        if self.rows and {*self.rows}.isdisjoint(above + below):
            wanted = count // 2
        wanted = max(min(max(wanted, context), count - 1 - context), count - len(below))
        return (above[max(len(above) - wanted, 0) :] + below)[:count]

    def _cells(self, message: StoredMessage) -> list[str]:
        packet, origin = message.packet, self._inspection.history.origin
        elapsed = "" if packet.time is None else f"{packet.time - (origin or 0):.3f}"
        if self._is_roomy:
            return [str(packet.frame or ""), elapsed, packet.src, packet.dst, message.protocol]
        return [str(packet.frame or ""), elapsed, _short(packet.src), _short(packet.dst)]

    def _padded(self, cells: tuple[str, ...] | list[str]) -> list[str]:
        return [
            text.rjust(width) if column < _NUMERIC else text.ljust(width)
            for column, (text, width) in enumerate(zip(cells, self._widths, strict=False))
        ]

    def _row(self, message: StoredMessage, cells: list[str]) -> Text:
        broken = self._inspection.broken_rules.get(message.packet.frame or 0, ())
        styles = ("dim", "dim", *(self._colours[end] for end in message.entry.ends), "dim")
        row = Text.assemble(("! ", "bold red") if broken or message.problems else "  ")
        for text, style in zip(self._padded(cells), styles, strict=False):
            row.append_text(cell(f"{text} ", style))
        for rule in dict.fromkeys(each.rule for each in broken):
            row.append_text(cell(f"{rule} ", "bold red"))
        summary = brief(message.fields()) if message.needs_tree else message.summary()
        return row.append_text(cell(summary[:_LONGEST_SUMMARY], "red" if message.problems else ""))

    def _why_empty(self) -> str:
        inspection, matches = self._inspection, self._inspection.matches
        if not inspection.history.end:
            return "Waiting for a game's traffic..."
        if not matches.is_complete:
            return "Searching..."
        if matches.hidden:
            hidden = counted(matches.hidden, "keep-alive or ack", "keep-alives and acks")
            return f"Nothing but {hidden}, which the key a shows."
        return "No message matches. The key / changes the filter, and Esc clears it."


def _short(endpoint: Endpoint) -> str:
    """The port, and the end of the address, which on a LAN is all that differs."""
    mark = ":" if endpoint.is_ipv6 else "."
    return f"{mark}{endpoint.host.rpartition(mark)[2]}:{endpoint.port}"
