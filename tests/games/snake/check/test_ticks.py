"""The game's rules, on pictures of the field before and after a tick."""

import pytest

from netkit.games.snake.codec.schema.modern_pb2 import UP
from tests.support.breaches import drawn
from tests.support.judging import findings, passed, verdicts_on


def snake(state, id):
    return next(each for each in state.snakes if each.player_id == id)


def scoring(**scores):
    def alter(state):
        for player in state.players.players:
            player.score = scores.get(" abc"[player.id : player.id + 1], 0)

    return alter


def moving(id, *points, **scores):
    """Build what a picture cannot show: a snake on another, or off the field."""

    def alter(state):
        del snake(state, id).points[:]
        for x, y in points:
            snake(state, id).points.add(x=x, y=y)
        scoring(**scores)(state)

    return alter


def facing_up(state):
    snake(state, 2).head_direction = UP


TWO_LONG_SNAKES_MEET = "aaaaaaaaa. ........a. aaaaaaaaa. A . B bbbbbbbbb. ........b. ....bbbbb."

BROKEN = {
    "MOVE-1 a leap": ("aA", "..aA"),
    "MOVE-2 off the field": ("........aA", (".aA", moving(1, (10, 0), (-1, 0)))),
    "MOVE-2 a wall that kills": ("........aA", "."),
    "MOVE-2 wrapping too far": ("........aA", "aA"),
    "MOVE-3 growth from nothing": ("aA", "aaA"),
    "MOVE-3 no growth on food": ("aA*", (".aA", scoring(a=1))),
    "ENC-1 far outside": (("aA", moving(1, (25, 0), (-1, 0))),),
    "ENC-1 no points": (("aA", moving(1)),),
    "ENC-3 the long way round": ("........aA", ("A........a", moving(1, (0, 0), (9, 0)))),
    "SPAWN-1 too close": ("aA", ".aA .bB"),
    "SPAWN-2 too long": ("aA", ".aA . . . . ....bbB"),
    "SPAWN-3 on food": ("aA . . . . .....*", ".aA . . . . .....bB"),
    "SPAWN-4 sideways": ("aA", (".aA . . . . .....bB", facing_up)),
    "STEER-3 into its neck": (".aA", ".Aa"),
    "ZOMBIE-2 a turn": ("zZ", ".z .Z"),
    "COL-1 through a body": (
        "..bbbB ...A ...a",
        ("...bbbB . ...A ...a", moving(1, (3, 0), (0, 1))),
    ),
    "COL-5 bodies cross": (
        ("aaaA . . .B .b", moving(2, (2, 9), (0, 3))),
        (".aaaA . . .B .b", moving(2, (2, 8), (0, 3))),
    ),
    "FOOD-4 nothing left of the dead": (TWO_LONG_SNAKES_MEET, "."),
    "ZOMBIE-2 standing still": ("zZ . . aA", "zZ . . .aA"),
    "ZOMBIE-2 not growing on food": ("zZ*", ".zZ"),
    "COL-1 only one of two that swap places": ("aABb", (".Bb", scoring(b=1))),
    "COL-1 death from nothing": ("aA", "."),
    "COL-2 heads pass": ("aA.Bb", (".aA . ..Bb", moving(2, (2, 0), (1, 0)))),
    "COL-3 death by a tail that left": ("aAbB", "...bB"),
    "COL-3 through a tail that stayed": (
        "aAbB*",
        (".aA . ..bbB", moving(2, (4, 0), (-2, 0), b=1)),
    ),
    "COL-4 heads share food": ("aA*Bb", ("aaA . ..Bbb", moving(2, (2, 0), (2, 0), a=1, b=1))),
    "SCORE-1 nothing for food": ("aA*", "aaA"),
    "SCORE-2 nothing for a hit": ("..bbbB ...A ...a", "...bbbB"),
}

KEPT = {
    "MOVE-2 across an edge": ("........aA", "A........a"),
    "ENC-3 lying across an edge": ("Aa.......", "a........A"),
    "MOVE-3 round a corner": ("aaA", ".aa ..A"),
    "MOVE-3 one offset for each cell": ("aaA", (".aaA", moving(1, (3, 0), (-1, 0), (-1, 0)))),
    "SCORE-1 food": ("aA*", ("aaA", scoring(a=1))),
    "SCORE-2 a hit": ("..bbbB ...A ...a", ("...bbbB", scoring(b=1))),
    "SPAWN-1 between ticks": ("aA", "aA . . . . .....bB"),
    "SPAWN-2 fed on its first move": ("aA", (".aA . . . . ....bbB", scoring(b=1))),
    "ZOMBIE-2 straight on, and eating": ("zZ*", "zzZ"),
    "COL-1 both hit a body": ("aaA Bbb", "."),
    "COL-2 head on": ("aA.Bb", "."),
    "COL-3 after a tail": ("aAbB", ".aAbB"),
    "COL-4 head on, at food": ("aA*Bb", "."),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_wrong_tick_breaks_one_rule(name):
    assert list(findings(verdicts_on(drawn(*BROKEN[name])))) == name.split()[:1]


@pytest.mark.parametrize("name", KEPT)
def test_a_right_tick_keeps_its_rule(name):
    verdicts = verdicts_on(drawn(*KEPT[name]))
    assert findings(verdicts) == {}
    assert name.split()[0] in passed(verdicts)


def test_a_snake_that_grew_unseen_has_not_gone_the_long_way_round():
    first, early, *_, late = drawn("aaaaA", *["."] * 4, "aaaaaaaA")
    assert findings(verdicts_on([first, early, late])) == {}


def test_a_tick_with_a_state_missing_is_not_played():
    log = drawn("aA", ".aA", "..aA")
    verdicts = verdicts_on([*log[:2], log[3]])
    assert findings(verdicts) == {}
    assert "MOVE-1" not in passed(verdicts)
