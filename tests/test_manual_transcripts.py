"""Each `console` block of the manual is typed into a terminal, and compared with the screen."""

import os
import re
import shlex
import sys

import pytest

from tests.support.needs import ROOT, need_program, skip_on_windows
from tests.support.terminal import Terminal
from tests.support.transcripts import matches, steps

PAGES = [
    page
    for page in [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
    if "```console" in page.read_text(encoding="utf-8")
]
ONLY_READS_FILES = r"netkit (decode|learn|stats|check) (captures/|--hex |--protocol \w+ --hex )"
FILE_TO_SAVE = r"Save this as `(\S+)`:\n\n```\w+\n(.*?)```"
SERVERS_FIREWALL = """
table inet filter { chain input { type filter hook input priority 0; udp dport 41000 drop; }; }
"""


@pytest.fixture
def clone(tmp_path):
    """A folder like the top of a clone, with the programs that the manual uses in `bin`."""
    skip_on_windows("the manual's commands are for a Unix shell")
    for name in ("captures", "docs"):
        (tmp_path / name).symlink_to(ROOT / name)
    (tmp_path / "bin").mkdir()
    python = shlex.quote(sys.executable)
    for name, program in {"netkit": f"{python} -m netkit", "python": python, "sudo": ""}.items():
        (tmp_path / "bin" / name).write_text(f'#!/bin/sh\nexec {program} "$@"\n')
        (tmp_path / "bin" / name).chmod(0o755)
    return tmp_path


class Shell:
    """A host on which a terminal runs any command line, in a folder."""

    def __init__(self, host, folder):
        self.callback, self._prefix, self._folder = host.callback, host.prefix, folder

    def argv(self, command):
        return [*self._prefix, "sh", "-c", f"cd {shlex.quote(str(self._folder))}; exec {command}"]

    def start(self, command):
        environment = {
            "PATH": os.pathsep.join([str(self._folder / "bin"), os.environ["PATH"]]),
            "PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path]),
        }
        return Terminal(self, command, columns=100, rows=120, env=environment)


def hosts_for(transcript, request):
    """By the name before each prompt. Whatever may use a socket runs in a namespace."""
    if all(re.match(ONLY_READS_FILES, step.command) for step in transcript):
        return {"": request.getfixturevalue("local")}
    lan = request.getfixturevalue("lan")
    if not any(step.machine for step in transcript):
        return {"": lan.host()}
    need_program("nft")
    player, server = lan.host(eth0="192.168.1.10/24"), lan.host(eth0="192.168.1.20/24")
    server.shell("nft -f -", stdin=SERVERS_FIREWALL)
    return {"player": player, "server": server}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_shows_what_its_commands_print(page, clone, request):
    text = page.read_text(encoding="utf-8")
    for name, content in re.findall(FILE_TO_SAVE, text, re.DOTALL):
        (clone / name).write_text(content)
    hosts = hosts_for(steps(text), request)
    for step in steps(text):
        terminal = Shell(hosts[step.machine], clone).start(step.command.removesuffix(" &"))
        if step.command.endswith(" &"):
            terminal.wait_for(lambda each, step=step: matches(step.output, each.text))
        else:
            terminal.finish()
            assert matches(step.output, terminal.text), f"$ {step.command}\n{terminal.text}"


@pytest.mark.parametrize(
    ("shown", "printed", "is_match"),
    [
        ("a  b\nc", "a b c", True),
        ("took ~0.3 ms", "took 12.75 ms", True),
        ("took 0.3 ms", "took 0.4 ms", False),
        ("took ~0.3 ms", "took - ms", False),
        ("first\n…\nlast", "first\nsecond\nthird\nlast", True),
        ("first\n…\nlast", "first\nlast\nmore", False),
        ("first", "first\nsecond", False),
        ("", "anything", False),
    ],
)
def test_the_marks(shown, printed, is_match):
    assert matches(shown, printed) == is_match
