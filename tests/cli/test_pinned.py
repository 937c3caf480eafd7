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
    demo decode learn watch stats discover ping send replay proxy check run doctor broadcast serve
"""
GAMES = ("snake", "hpw", "beadgame", "duxit", "cinemania")
EXAMPLES = sorted(path.name for path in CAPTURES.glob("*.pcap*"))


def assert_pinned(path, text):
    if os.environ.get("NETKIT_REPIN") and not (path.exists() and pinned(path) == text):
        data = text.encode()
        path.write_bytes(gzip.compress(data, mtime=0) if path.suffix == ".gz" else data)
    assert text.splitlines() == pinned(path).splitlines()


def pinned(path):
    data = path.read_bytes()
    return (gzip.decompress(data) if path.suffix == ".gz" else data).decode()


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
