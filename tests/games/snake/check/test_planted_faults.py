"""Faults planted in the nodes of a simulated game: each is found, and nothing else is blamed."""

from random import Random

import pytest

from tests.support.fault_pairs import pairs
from tests.support.judging import HOST, blamed, passed, verdicts_on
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


@pytest.mark.parametrize("names", sample(pairs(), 16), ids=" and ".join)
def test_both_of_two_faults_are_found(names):
    faults = [PLANTED[name] for name in names]
    assert blamed(verdicts_on(eventful_game(*faults))) == {(f.rule, f.culprit) for f in faults}


@pytest.mark.parametrize(
    "conditions",
    [
        {"loss": 0.01},
        {"loss": 0.2, "duplication": 0.1},
        {"delay": 0.08, "jitter": 0.07},
        {"delay": 0.03, "loss": 0.05},
    ],
    ids=str,
)
def test_nobody_is_blamed_for_a_bad_network(conditions):
    assert blamed(verdicts_on(eventful_game(**conditions))) == set()


@pytest.mark.parametrize("name", ["ACK-1 for States", "ACK-2 for Steers", "ENC-2 wrapped cells"])
def test_a_fault_is_found_in_spite_of_loss(name):
    fault = PLANTED[name]
    assert blamed(verdicts_on(eventful_game(fault, loss=0.05))) == {(fault.rule, fault.culprit)}


def test_the_other_rules_are_judged_past_absolute_points():
    kept = passed(verdicts_on(eventful_game(PLANTED["ENC-2 wrapped cells"])), HOST)
    assert kept >= {"MOVE-1", "MOVE-3", "STEER-2", "SCORE-1", "SPAWN-2", "COL-1", "ZOMBIE-2"}
