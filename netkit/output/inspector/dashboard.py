"""The dashboard of `watch`. It lays itself out afresh for whatever size it is given."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, zip_longest
from math import ceil

from rich.style import Style
from rich.text import Text

from netkit.core.facts import GONE, Picture, RoomStatus
from netkit.engine.analysis.participants import Participant
from netkit.output.figures import milliseconds, percent, player_list
from netkit.output.tables import cell
from netkit.tools.watch.state import KeyState, LogLine, WatchState

_COLOURS = (
    "bright_cyan",
    "bright_green",
    "bright_yellow",
    "orange1",
    "bright_blue",
    "orchid",
)
_HEADING = "bold underline"
_LIT = "bold black on bright_yellow"
_NARROWEST_PANEL = 38
_NAME_WIDTH = 14
_MAX_COLOURED = 1000
_GROUND = "grey15"
_ITEM = "bright_red"
_LEADER = "bright_white"
_NOBODY = "grey58"
# By whether the upper and the lower cell are filled, so that it still reads with no colour.
_GLYPHS = {(False, False): "  ", (True, False): "▀'", (False, True): "▄.", (True, True): "█#"}


class EndpointColours(dict[str, str]):
    """An endpoint keeps its colour, so that the eye can follow it."""

    def __missing__(self, endpoint: str) -> str:
        if len(self) >= _MAX_COLOURED:
            self.clear()
        return self.setdefault(endpoint, _COLOURS[len(self) % len(_COLOURS)])


class Dashboard:
    def __init__(self, state: WatchState, now: float, colours: EndpointColours) -> None:
        self._state, self._now, self._colours = state, now, colours

    def lines(self, width: int, height: int, ascii_only: bool = False) -> list[Text]:
        everyone = self._state.shown_participants(self._now)
        room = height
        picture = self._state.board.draw() if self._state.board else None
        top = _at_most(
            self._connections(everyone, width), max((room - 1) // 2, 3), len(everyone) + 1
        )
        room -= len(top)

        board: list[Text] = []
        if picture is not None and room > 2 and width > _NARROWEST_PANEL + 8:
            columns = width - _NARROWEST_PANEL - 2
            board = draw_board(picture, self._colours, columns, room, ascii_only=ascii_only)
        panel_width = width - (len(board[0]) + 2 if board else 0)
        panel = self._panel(everyone, panel_width, room)
        rows = zip_longest(panel, board, fillvalue=Text())
        body = [
            Text.assemble(fit(left, panel_width), "  " if board else "", right)
            for left, right in rows
        ]
        lines = [*top, *body, *[Text()] * (room - len(body))]
        return [fit(line, width) for line in lines[:height]]

    def _connections(self, everyone: Sequence[Participant], width: int) -> Iterator[Text]:
        address_width = max([len("Address"), *(len(each.endpoint) for each in everyone)])
        name_width = min(max(width - address_width - 39, 6), 30)
        first = 0 if any(each.name for each in everyone) else 1  # a protocol may have no names
        widths = (name_width, address_width, 7, -9, -9, -6)[first:]
        yield _headings(("Who", "Address", "Role", "Heard", "RTT", "Loss")[first:], widths)
        now = self._now
        for each in everyone:
            rtt_ms, loss = self._state.health(each, now)
            is_client = each.server not in (None, each.endpoint)
            heard = "-" if each.last_heard is None else f"{max(now - each.last_heard, 0):.1f} s"
            colour = self._colours[each.endpoint]
            cells = [
                cell(("  " if is_client else "") + (each.name or "-"), colour),
                cell(each.endpoint, colour if first else ""),
                cell(each.role or "-", "" if is_client else "bold"),
                cell(heard, "bold red" if each.is_silent(now) else ""),
                cell("-" if rtt_ms is None else f"{milliseconds(rtt_ms)} ms"),
                cell(percent(loss), "red" if loss and loss >= 1 else ""),
            ]
            row = _row(cells[first:], widths)
            if each.role == GONE:
                row.stylize("dim")
            yield row

    def _panel(self, everyone: Sequence[Participant], width: int, room: int) -> list[Text]:
        state = self._state
        players = [
            each
            for each in everyone
            if state.key_state(each.endpoint)
            or (each.score is not None and each.role not in (GONE, "VIEWER"))
        ]
        lines = [Text()]
        if rooms := sorted(state.rooms.values(), key=lambda each: each.name):
            lines += [*_at_most(_rooms(rooms, width), max(room // 2, 3), len(rooms) + 1), Text()]
        elif players:
            lines += [
                *_at_most(self._buttons(players, width), max(room - 1, 3), len(players) + 1),
                Text(),
            ]
        label = state.participants.label
        problems = (f"{label(m.sender)}: {m.text}" for m in reversed(state.problems))
        events = (f"{label(each.who)} {each.text}" for each in reversed(state.game_events))
        for title, entries, share in (
            ("Problems", (cell(text, "red") for text in problems), 4),
            ("Events", map(cell, events), 3),
            ("Latest", map(self._message, reversed(state.latest)), 1),
        ):
            shown = list(islice(entries, max(ceil((room - len(lines) - 1) / share), 0)))
            lines += [Text(title, _HEADING), *reversed(shown)] if shown else []
        if not state.message_count:
            lines.append(Text("Waiting for a game's traffic...", "dim"))
        return lines[: max(room, 0)]

    def _buttons(self, players: Sequence[Participant], width: int) -> Iterator[Text]:
        keys = list(self._state.key_names)
        score_widths = [-5] if any(each.score is not None for each in players) else []
        spare = width - sum(len(key) + 1 for key in keys) - (6 if score_widths else 0)
        name_width = min(max(spare, 6), _NAME_WIDTH)
        widths = [name_width, *score_widths, *map(len, keys)]
        if (last_width := spare - name_width - 1) >= len("Last"):
            widths.append(last_width)
        yield _headings(["Player", *(["Score"] if score_widths else []), *keys, "Last"], widths)
        for each in players:
            key_state = self._state.key_state(each.endpoint) or KeyState()
            lit = key_state.lit(self._now)
            cells = [cell(each.label, self._colours[each.endpoint])]
            if score_widths:
                cells.append(cell("" if each.score is None else str(each.score)))
            cells += [
                cell(key.upper(), _LIT) if key in lit else cell(".".center(len(key)), "dim")
                for key in keys
            ]
            yield _row([*cells, cell("+".join(key_state.last_pressed), "dim")], widths)

    def _message(self, line: LogLine) -> Text:
        label = self._state.participants.label
        return Text.assemble(
            cell(label(line.sender), self._colours.get(line.sender, "")),
            Text(" > ", "dim"),
            cell(label(line.receiver), self._colours.get(line.receiver, "")),
            cell(f" {line.text}"),
        )


def draw_board(
    picture: Picture, colours: Mapping[str, str], columns: int, rows: int, *, ascii_only: bool
) -> list[Text]:
    """Draw a game's board, two cells to a character, and scaled down to fit."""
    scale = max(ceil(picture.width / columns), ceil(picture.height / (2 * rows)), 1)
    cells = {(x // scale, y // scale): _ITEM for x, y in picture.items}
    for owner, piece in picture.pieces.items():
        cells |= {(x // scale, y // scale): colours.get(owner, _NOBODY) for x, y in piece}
    if scale == 1:
        cells |= {piece[0]: _LEADER for piece in picture.pieces.values() if piece}

    width, height = ceil(picture.width / scale), ceil(picture.height / scale)
    lines = []
    for y in range(0, height, 2):
        line = Text(style=Style(bgcolor=_GROUND))
        for x in range(width):
            upper, lower = cells.get((x, y)), cells.get((x, y + 1))
            if upper and lower and upper != lower and not ascii_only:
                line.append("▀", Style(color=upper, bgcolor=lower))
            else:
                colour = upper or lower
                line.append(_GLYPHS[bool(upper), bool(lower)][ascii_only], colour)
        lines.append(line)
    return lines


def _rooms(rooms: Sequence[RoomStatus], width: int) -> Iterator[Text]:
    rows = [(each.name, each.phase or "", player_list(each)) for each in rooms]
    widths = [min(max(6, *(len(row[i]) + 1 for row in rows)), 24) for i in (0, 1)]
    widths.append(width - sum(widths) - 2)
    yield _headings(("Room", "Phase", "Players"), widths)
    for name, phase, players in rows:
        yield _row([cell(name, "bold"), cell(phase), cell(players)], widths)


def _headings(headings: Sequence[str], widths: Sequence[int]) -> Text:
    return _row([Text(heading, _HEADING) for heading in headings], widths)


def _row(cells: Sequence[Text], widths: Sequence[int]) -> Text:
    """Lay out cells. A negative width aligns to the right, and a cell with none is left out."""
    fitted = (
        fit(text, width) if width >= 0 else Text.assemble(" " * (-width - text.cell_len), text)
        for text, width in zip(cells, widths, strict=False)
    )
    return Text(" ").join(fitted)


def fit(text: Text, width: int) -> Text:
    fitted = Text.assemble(text)  # which keeps the padding out of the text's own style
    fitted.truncate(width, overflow="crop", pad=True)
    return fitted


def _at_most(lines: Iterable[Text], limit: int, total: int) -> list[Text]:
    if total <= limit:
        return list(lines)
    rest = Text(f"and {total - limit + 1} more; enlarge the window", "dim")
    return [*islice(lines, limit - 1), rest]
