"""Draws the manual's pictures of `netkit watch`: python docs/pictures/draw_pictures.py [FOLDER]"""

import asyncio
import io
import sys
from contextlib import chdir
from math import inf
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import MONOKAI

from netkit.capture.source import CaptureSource
from netkit.engine.decode_setup import DecodeSetup
from netkit.output.inspector.app import InspectorApp
from netkit.output.inspector.view import InspectorView
from netkit.tools.watch.inspection import open_inspection
from netkit.tools.watch.source import Source

HERE = Path(__file__).resolve().parent
PICTURES = {
    "watch-messages.svg": ("snake-game.pcap", (100, 28), "tab g 2 0 5 enter enter" + " down" * 8),
    "watch-hpw.svg": ("hpw-game.pcap", (80, 24), "right " * 7),
    "watch-snake.svg": ("snake-game.pcap", (80, 24), "right " * 10),
}
"""Each one's capture, the size of its screen, and the keys that are pressed."""

# rich's own template fetches a font from the web.
SVG = """\
<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}"
     xml:space="preserve">
<style>
.{unique_id}-matrix {{ font: {char_height}px "DejaVu Sans Mono", Menlo, Consolas, monospace }}
.{unique_id}-title {{ font: bold 18px sans-serif }}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})">
{backgrounds}
<g class="{unique_id}-matrix">{matrix}</g>
</g>
</svg>
"""


async def picture(name: str, size: tuple[int, int], keys: str) -> str:
    with (
        chdir(HERE.parents[1]),
        Source(CaptureSource([f"captures/{name}"]), DecodeSetup((), None, None)) as source,
        open_inspection(source, speed=None) as inspection,
    ):
        while inspection.work() or inspection.is_reading:
            pass
        app = InspectorApp(InspectorView(inspection, shows_messages=False, is_unicode=True), inf)
        async with app.run_test(size=size) as pilot:
            await pilot.press(*keys.split())
            await pilot.pause()
            # As App.export_screenshot does, which takes no template.
            console = Console(
                file=io.StringIO(), record=True, width=size[0], height=size[1], legacy_windows=False
            )
            console.print(app.screen._compositor.render_update(full=True, simplify=True))
    return console.export_svg(title="netkit watch", theme=MONOKAI, code_format=SVG, unique_id="n")


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else HERE
    for file_name, scene in PICTURES.items():
        (folder / file_name).write_text(asyncio.run(picture(*scene)), encoding="utf-8")
