"""Faults planted in the nodes of a simulated game: each is found, and nothing else is blamed."""

from random import Random

import pytest

from tests.support.judging import blamed, verdicts_on
from tests.support.planted import BEGUN_LATE, PLANTED, eventful_game


def sample(population, count):
    return Random(15).sample(sorted(population), count)


def test_the_game_itself_is_clean():
    assert blamed(verdicts_on(eventful_game())) == set()


@pytest.mark.parametrize("name", [name for name in PLANTED if " " in name])
def test_a_fault_is_found(name):
    fault = PLANTED[name]
    assert blamed(verdicts_on(eventful_game(fault))) == {(fault.rule, fault.culprit)}


@pytest.mark.parametrize("name", sample(BEGUN_LATE, 10))
def test_a_fault_that_begins_late_is_found(name):
    fault = BEGUN_LATE[name]
    assert blamed(verdicts_on(eventful_game(fault))) == {(fault.rule, fault.culprit)}
