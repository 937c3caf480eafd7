"""Draws the manual's pictures of `netkit watch`: python docs/draw_pictures.py [FOLDER]"""

import io
import sys
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import MONOKAI

from netkit.capture.reader import open_capture, read_frames
from netkit.engine.decoding import Decoding
from netkit.engine.dispatch import choose
from netkit.output.commands.dashboard import Caption, Dashboard
from netkit.tools.watch.sources import FileSource
from netkit.tools.watch.state import WatchState

DOCS = Path(__file__).resolve().parent
MOMENTS = {"watch-hpw.svg": ("hpw-game.pcap", 7.5), "watch-snake.svg": ("snake-game.pcap", 9.7)}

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


def picture(name: str, seconds: float) -> str:
    choice = choose([])
    decoding, state = Decoding(choice), WatchState(choice.protocols)
    with open_capture(str(DOCS.parent / "captures" / name)) as file:
        for batch in decoding.messages(read_frames(file, name)):
            for message in batch:
                if message.packet.time <= decoding.start_time + seconds:
                    state.add(message, message.packet.time)
    caption = Caption(
        f"captures/{name}", decoding.start_time + seconds, seconds, "1x", FileSource.keys
    )
    console = Console(file=io.StringIO(), record=True, width=80, height=24)
    console.print(Dashboard(state, caption))
    console.line()
    return console.export_svg(title="netkit watch", theme=MONOKAI, code_format=SVG, unique_id="n")


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else DOCS
    for file_name, moment in MOMENTS.items():
        (folder / file_name).write_text(picture(*moment), encoding="utf-8")
