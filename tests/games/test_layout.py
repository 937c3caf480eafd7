"""Every game has the same files, leaving out those that it does not need."""

from pathlib import Path
from pkgutil import iter_modules

import pytest

from netkit import games

ROOT = Path(games.__file__).parent
GAMES = [each.name for each in iter_modules([str(ROOT)])]
TOP = {
    "settings",
    "model",
    "codec",
    "decoder",
    "client",
    "server",
    "bot",
    "observer",
    "replay",
    "check",
}


def modules_in(folder):
    return {each.name for each in iter_modules([str(folder)])}


@pytest.mark.parametrize("game", GAMES)
def test_a_game_has_only_the_usual_modules(game):
    assert {"codec"} <= modules_in(ROOT / game) <= TOP


@pytest.mark.parametrize("game", [each for each in GAMES if (ROOT / each / "check").is_dir()])
def test_a_games_check_has_only_the_usual_modules(game):
    found = modules_in(ROOT / game / "check")
    required = {"rules", "explanations", "topics", "judge"}
    assert required <= found <= required | {"state", "loss", "scenario", "pictures"}
