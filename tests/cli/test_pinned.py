"""Every command's help, and the JSON of `decode`, `stats` and `check` for each example capture.

The outputs are in `pinned/`. After a deliberate change, run this file with NETKIT_REPIN=1 and read
the difference.
"""

import gzip
import os
from pathlib import Path

import pytest

from tests.support.needs import CAPTURES

PINNED = Path(__file__).with_name("pinned")
COMMANDS = """
    demo decode watch stats discover ping send replay proxy check run doctor broadcast serve
"""
GAMES = ("snake", "hpw", "beadgame", "duxit", "cinemania")
EXAMPLES = sorted(path.name for path in CAPTURES.glob("*.pcap*"))


def assert_pinned(path, text):
    opener = gzip.open if path.suffix == ".gz" else open
    if os.environ.get("NETKIT_REPIN"):
        with opener(path, "wt", encoding="utf-8") as file:
            file.write(text)
    with opener(path, "rt", encoding="utf-8") as file:
        assert text.splitlines() == file.read().splitlines()


@pytest.mark.parametrize(
    "command",
    [
        "",
        *COMMANDS.split(),
        *(f"serve {game}" for game in GAMES),
        "broadcast snake",
        "broadcast hpw",
    ],
)
def test_help(local, command):
    result = local.run(f"{command} --help", env={"COLUMNS": "80"})
    assert_pinned(PINNED / f"{'-'.join(['help', *command.split()])}.txt", result.out)


@pytest.mark.parametrize("command", ["decode", "stats", "check"])
@pytest.mark.parametrize("name", EXAMPLES)
def test_json(local, command, name):
    profile = (
        "--profile docs/orbit/orbit.toml" if name == "orbit.pcap" and command != "check" else ""
    )
    result = local.run(f"{command} captures/{name} --json {profile}")
    assert_pinned(PINNED / f"{command}-{name}.gz", f"{result.out}{result.err}exit {result.code}\n")
