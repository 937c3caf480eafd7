"""The manual's links, limits and pictures."""

import re
import subprocess
import sys
from importlib import import_module

import pytest

from tests.support.needs import ROOT

PAGES = [*ROOT.glob("*.md"), ROOT / "captures/README.md", *ROOT.glob("docs/**/*.md")]
TEXTS = {page: page.read_text(encoding="utf-8") for page in sorted(PAGES)}
LIMITS = re.findall(
    r"^\| (?!What \|)(.*?) \| (.*?) \|", TEXTS[ROOT / "docs/reference/limits.md"], re.MULTILINE
)
FIGURE = r"(\d[\d,]*) ?(\w*)<!-- (.*?): (.*?) -->"
UNITS = {"": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "s": 1, "h": 3600}

every_page = pytest.mark.parametrize("page", TEXTS, ids=lambda page: str(page.relative_to(ROOT)))


def anchors(text):
    """The names that GitHub gives to headings."""
    headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


@every_page
def test_links_lead_somewhere(page):
    def leads_somewhere(path, anchor):
        target = (page.parent / path).resolve() if path else page
        return anchor in anchors(TEXTS.get(target, "")) if anchor else target.exists()

    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", TEXTS[page])
    assert [link for link in links if not leads_somewhere(*link)] == []


def test_the_index_lists_every_page():
    pages = {page.relative_to(ROOT / "docs").as_posix() for page in ROOT.glob("docs/**/*.md")}
    assert pages - set(re.findall(r"\]\((.*?)\)", TEXTS[ROOT / "docs/README.md"])) == {"README.md"}


@every_page
def test_output_is_only_in_console_blocks_which_are_compared(page):
    languages = set(re.findall(r"^ *```(.*)", TEXTS[page], re.MULTILINE)[::2])
    assert languages <= {"console", "sh", "powershell", "python", "toml", "yaml", "diagram"}


def setting(text, name):
    return int(re.search(rf"^{name} (\d+)", text, re.MULTILINE)[1])


@pytest.mark.parametrize("cell", [cell for _, cell in LIMITS], ids=[what for what, _ in LIMITS])
def test_a_limit_is_the_sources(cell):
    assert not re.search(r"\d", re.sub(FIGURE, "", cell)), "a figure names no constant"
    for number, unit, module, name in re.findall(FIGURE, cell):
        constant = eval(name, {"setting": setting}, vars(import_module(f"netkit.{module}")))
        assert int(number.replace(",", "")) * UNITS[unit] == constant


def test_the_pictures_are_what_watch_draws(tmp_path):
    """After a change that you intend, run docs/pictures/draw_pictures.py."""
    subprocess.run([sys.executable, ROOT / "docs/pictures/draw_pictures.py", tmp_path], check=True)
    drawn = {path.name: path.read_text(encoding="utf-8") for path in tmp_path.iterdir()}
    shown = ROOT.glob("docs/pictures/*.svg")
    assert [p.name for p in shown if p.read_text(encoding="utf-8") != drawn.get(p.name)] == []
