"""What a report says about each rule of each game."""

from collections import Counter
from graphlib import TopologicalSorter

import pytest

from netkit.conformance.rules import matching
from netkit.protocol import Checkable
from netkit.registry import recognised

GAMES = [each for each in recognised() if isinstance(each, Checkable)]
each_game = pytest.mark.parametrize("game", GAMES, ids=lambda game: game.name)


def ids_of(game):
    return [rule.id for rule in game.rules()]


@each_game
def test_every_rule_is_explained(game):
    assert set(game.explanations()) == set(ids_of(game))


@each_game
def test_an_explanation_is_three_short_texts(game):
    texts = [text for each in game.explanations().values() for text in each]
    assert [text for text in texts if not (15 < len(text) < 160 and text.endswith("."))] == []


@each_game
def test_no_two_rules_have_one_explanation(game):
    assert len(set(game.explanations().values())) == len(game.explanations())


@each_game
def test_every_rule_has_one_topic(game):
    ids = ids_of(game)
    counts = Counter(id for each in game.topics().values() for id in matching([each], ids))
    assert counts == Counter(ids)


@each_game
def test_causes_are_rules_and_form_no_circle(game):
    common = game.common_causes()
    causes = {rule.id: (*rule.follows, *common.get(rule.id, ())) for rule in game.rules()}
    assert {*common, *TopologicalSorter(causes).static_order()} == set(ids_of(game))
