"""A finding's evidence as inline SVG: a ladder of its messages, and the fields of its States."""

from collections.abc import Iterator, Sequence
from itertools import cycle

from netkit.conformance.figures import CellDetail, Figures, StatePicture
from netkit.core.facts import Picture
from netkit.message import Message
from netkit.output.escape import html_text

MAX_RUNGS = 12

_WIDTH, _MARGIN, _TOP, _RUNG = 760, 150, 48, 34
_CHARACTER_WIDTH, _SHORTEST_LABEL = 7.4, 340
_MAX_LANES = 4
_COLOURS = ("#2f81f7", "#a371f7", "#d4a017", "#1b9aaa", "#db61a2", "#8b6f47")
_FIELD_PIXELS, _LARGEST_CELL, _AXIS = 340, 20, 22
_AROUND_MARKS = 6
_MAX_LEGEND = 8

Cell = tuple[int, int]


def ladder(messages: Sequence[Message], subject: str, figures: Figures | None) -> str:
    """Time runs down, with a line for each endpoint. Messages past the limits are counted."""
    lanes: list[str] = []
    rungs: list[Message] = []
    for message in messages[:MAX_RUNGS]:
        with_it = list(dict.fromkeys([*lanes, message.sender, message.receiver]))
        if len(with_it) <= _MAX_LANES:
            lanes = with_it
            rungs.append(message)
    lanes.sort(key=lambda lane: lane != subject)
    if len(lanes) > 2:  # in the middle, its arrows cross fewer lines
        lanes[:2] = lanes[1::-1]
    spacing = (_WIDTH - _MARGIN - 110) / max(len(lanes) - 1, 1)
    left = _MARGIN + 30
    places = {lane: left + index * spacing for index, lane in enumerate(lanes)}
    height = _TOP + _RUNG * len(rungs) + 12
    parts = []
    for lane, x in places.items():
        kind = "subject" if lane == subject else "peer"
        parts += [
            _text(x, 14, _fitted((figures and figures.name_of(lane)) or "", 160), f"{kind} middle"),
            _text(x, 30, _fitted(lane, 160), f"{kind} middle"),
            f'<path class="lane {kind}" d="M{x:.0f} 38V{height}"/>',
        ]
    for index, message in enumerate(rungs, 1):
        label = figures.label_of(message) if figures else message.summary()
        parts += _rung(message, label, rungs[0], _TOP + _RUNG * index - 8, places, subject)
    left_out = len(messages) - len(rungs)
    more = f" {left_out:,} more are not drawn." if left_out else ""
    return (
        f'<figure class="ladder">{_svg(_WIDTH, height, "The cited messages, in order", parts)}'
        f"<figcaption>Only the cited messages are drawn.{more}</figcaption></figure>"
    )


def _rung(
    message: Message, label: str, first: Message, y: int, places: dict[str, float], subject: str
) -> Iterator[str]:
    start, end = places[message.sender], places[message.receiver]
    kind, tip = "subject" if message.sender == subject else "peer", -8 if end > start else 8
    packet, began = message.packet, first.packet.time
    when = "" if packet.time is None or began is None else f"{packet.time - began:+.3f} s"
    yield _text(0, y + 4, "" if packet.frame is None else f"frame {packet.frame}", "quiet")
    yield _text(_MARGIN + 14, y + 4, when, "quiet end")
    yield f'<path class="arrow {kind}" d="M{start:.0f} {y}H{end:.0f}m{tip} -4l{-tip} 4l{tip} 4"/>'
    # A long label may cross other lanes, but not the margin.
    label = _fitted(label, max(abs(end - start) - 12, _SHORTEST_LABEL))
    half = len(label) * _CHARACTER_WIDTH / 2
    middle = min(max((start + end) / 2, _MARGIN + 20 + half), _WIDTH - half)
    yield _text(middle, y - 6, label, "label middle")


def fields(states: Sequence[StatePicture], cells: CellDetail | None) -> str:
    """The States side by side. The last has the marks, and both show only what is around them."""
    marks = {"expected": cells.expected, "wrong": cells.wrong} if cells is not None else {}
    marked = [cell for each in marks.values() for cell in each]
    owners = dict.fromkeys(name for each in states for name in each.picture.pieces)
    colours = dict(zip(owners, cycle(_COLOURS)))
    figures, visible = [], set[str]()
    for state in states:
        picture, message = state.picture, state.message
        columns = _window(picture.width, [x for x, _ in marked])
        rows = _window(picture.height, [y for _, y in marked])
        drawing = _FieldDrawing(columns, rows)
        drawing.draw(picture, colours, marks if state is states[-1] else {})
        visible |= drawing.owners
        frame = "" if message.packet.frame is None else f"frame {message.packet.frame}: "
        caption = html_text(frame + message.summary()[:80])
        figures.append(f"<figure>{drawing.svg()}<figcaption>{caption}</figcaption></figure>")
    legend = [
        *(f'<span><i class="{kind}"></i>{kind}</span>' for kind in marks if marks[kind]),
        '<span><i class="food"></i>food</span>',
        '<span><i class="edge"></i>edge of the field</span>',
        *[
            f'<span><i style="background:{colour}"></i>{html_text(name)}</span>'
            for name, colour in colours.items()
            if name in visible
        ][:_MAX_LEGEND],
    ]
    return f'<div class="fields">{"".join(figures)}</div><p class="legend">{"".join(legend)}</p>'


def _window(size: int, marked: Sequence[int]) -> list[int]:
    """The coordinates to show on one axis. They wrap round, as the field does."""
    if not marked:
        return list(range(size))
    offsets = [(each - marked[0] + size // 2) % size - size // 2 for each in marked]
    low, high = min(offsets) - _AROUND_MARKS, max(offsets) + _AROUND_MARKS
    if high - low >= size:
        return list(range(size))
    return [(marked[0] + offset) % size for offset in range(low, high + 1)]


class _FieldDrawing:
    def __init__(self, columns: Sequence[int], rows: Sequence[int]) -> None:
        self._side = min(_FIELD_PIXELS // max(len(columns), len(rows)), _LARGEST_CELL)
        self._xs = {x: _AXIS + index * self._side for index, x in enumerate(columns)}
        self._ys = {y: _AXIS + index * self._side for index, y in enumerate(rows)}
        self._right, self._bottom = (_AXIS + len(each) * self._side for each in (columns, rows))
        self._parts: list[str] = []
        self.owners: set[str] = set()
        """Those whose pieces can be seen."""

    def draw(
        self, picture: Picture, colours: dict[str, str], marks: dict[str, Sequence[Cell]]
    ) -> None:
        self._grid()
        taken: set[Cell] = set()  # so that a page's size is bounded by the field's
        for name, cells in picture.pieces.items():
            shown = [cell for cell in cells if cell not in taken and self._has(cell)]
            taken.update(shown)
            if shown:
                self.owners.add(name)
                self._parts.append(
                    f'<path fill="{colours[name]}" d="{self._squares(shown, 0.5)}"/>'
                )
        heads = [cells[0] for cells in picture.pieces.values() if cells]
        self._dots("head", heads, 0.18)
        self._dots("food", picture.items, 0.28)
        for kind, cells in marks.items():
            inside = [(x % picture.width, y % picture.height) for x, y in cells]
            self._parts.append(f'<path class="{kind}" d="{self._squares(inside, -1)}"/>')

    def svg(self) -> str:
        return _svg(self._right + 8, self._bottom + 4, "The field", self._parts)

    def _grid(self) -> None:
        """Lines between the cells, and heavier ones at the field's edges."""
        step, half = 2 if self._side >= 14 else 5 if self._side >= 6 else 10, self._side / 2
        for x, at in self._xs.items():
            kind = "edge" if x == 0 else "grid"
            self._parts.append(f'<path class="{kind}" d="M{at} {_AXIS}V{self._bottom}"/>')
            if x % step == 0:
                self._parts.append(_text(at + half, _AXIS - 6, str(x), "axis middle"))
        for y, at in self._ys.items():
            kind = "edge" if y == 0 else "grid"
            self._parts.append(f'<path class="{kind}" d="M{_AXIS} {at}H{self._right}"/>')
            if y % step == 0:
                self._parts.append(_text(_AXIS - 4, at + half + 3, str(y), "axis end"))
        self._parts.append(
            f'<path class="grid" d="M{_AXIS} {self._bottom}H{self._right}V{_AXIS}"/>'
        )

    def _has(self, cell: Cell) -> bool:
        return cell[0] in self._xs and cell[1] in self._ys

    def _squares(self, cells: Sequence[Cell], inset: float) -> str:
        side = self._side - 2 * inset
        corners = ((self._xs[x] + inset, self._ys[y] + inset) for x, y in filter(self._has, cells))
        return "".join(f"M{x:g} {y:g}h{side:g}v{side:g}h{-side:g}z" for x, y in corners)

    def _dots(self, kind: str, cells: Sequence[Cell], size: float) -> None:
        """Each dot is a line of no length, with round ends."""
        half = self._side / 2
        dots = (
            f"M{self._xs[x] + half:g} {self._ys[y] + half:g}h0" for x, y in filter(self._has, cells)
        )
        width = 2 * size * self._side
        self._parts.append(f'<path class="{kind}" stroke-width="{width:.1f}" d="{"".join(dots)}"/>')


def _fitted(text: str, pixels: float) -> str:
    room = int(pixels / _CHARACTER_WIDTH)
    return text if len(text) <= room else f"{text[: room - 1]}\N{HORIZONTAL ELLIPSIS}"


def _text(x: float, y: float, text: str, classes: str) -> str:
    return f'<text class="{classes}" x="{x:.0f}" y="{y:.0f}">{html_text(text)}</text>'


def _svg(width: int, height: int, label: str, parts: Sequence[str]) -> str:
    size = f'width="{width}" viewBox="0 0 {width} {height}"'
    return f'<svg role="img" aria-label="{label}" {size}>{"".join(parts)}</svg>'
