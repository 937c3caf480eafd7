"""A game's board, two cells to a character."""

from collections.abc import Mapping
from math import ceil

from rich.style import Style
from rich.text import Text

from netkit.core.facts import Picture

_GROUND = "grey15"
_ITEM = "bright_red"
_LEADER = "bright_white"
_NOBODY = "grey58"
# By whether the upper and the lower cell are filled, so that it still reads with no colour.
_GLYPHS = {(False, False): "  ", (True, False): "▀'", (False, True): "▄.", (True, True): "█#"}


def scale_to_fit(picture: Picture, columns: int, rows: int) -> int:
    """How many cells each way must share one."""
    return max(ceil(picture.width / max(columns, 1)), ceil(picture.height / max(2 * rows, 1)), 1)


def draw_board(
    picture: Picture, colours: Mapping[str, str], scale: int, *, ascii_only: bool
) -> list[Text]:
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
