import re
import subprocess
import sys

import pytest

from tests.support.needs import ROOT

PAGES = [ROOT / "README.md", ROOT / "captures/README.md", *sorted(ROOT.glob("docs/**/*.md"))]
TRANSCRIPTS = [
    pytest.param(command, output, id=command)
    for page in PAGES
    for block in re.findall(r"```console\n(.*?)```", page.read_text(), re.DOTALL)
    for command, output in re.findall(r"^\$ netkit (.*)\n((?:[^$\n].*\n)*)", block, re.MULTILINE)
]


@pytest.mark.parametrize(("command", "output"), TRANSCRIPTS)
def test_transcripts_show_what_the_command_prints(local, command, output):
    result = local.run(command)
    assert result.err + result.out == output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_walk_through_works_against_the_example_game(lan):
    page, host = (ROOT / "docs/guides/read-a-capture.md").read_text(), lan.host()
    assert (ROOT / "docs/orbit/orbit.toml").read_text() in page
    host.start_program([*host.prefix, sys.executable, "docs/orbit/server.py"]).await_line(
        "listening"
    )
    results = [
        host.run(command) for command in re.findall(r"^netkit (.*--profile.*)", page, re.MULTILINE)
    ]
    assert [result.code for result in results] == [0] * 7
    for result, text in zip(
        results,
        ["Low Earth", "2 received", "seconds", "430", "Bo", "4 replies", "sent 2"],
        strict=True,
    ):
        assert text in result.out


def test_the_pictures_can_be_drawn_again(tmp_path):
    subprocess.run([sys.executable, ROOT / "docs/pictures/draw_pictures.py", tmp_path], check=True)
    assert {path.name for path in tmp_path.iterdir()} == {
        path.name for path in ROOT.glob("docs/pictures/*.svg")
    }
    assert "SHOOT" in (tmp_path / "watch-hpw.svg").read_text(encoding="utf-8")
