"""Faults planted in the nodes of a simulated game: each is found, and nothing else is blamed.

NETKIT_PAIRS=all pytest tests/games/snake/check/test_planted_faults.py tries every pair of faults.
"""

import os
from random import Random

import pytest

from tests.support.fault_pairs import OCCASIONS, PAIRS, had_an_occasion
from tests.support.judging import HOST, blamed, passed, verdicts_on
from tests.support.planted import BEGUN_LATE, PLANTED, eventful_game, seeded_game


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


@pytest.mark.parametrize(
    "names",
    PAIRS if os.environ.get("NETKIT_PAIRS") == "all" else sample(PAIRS, 20),
    ids=" and ".join,
)
def test_both_of_two_faults_are_found(names):
    log, seed = seeded_game([PLANTED[name] for name in names])
    found = blamed(verdicts_on(log))
    assert found == {
        PLANTED[name].finding
        for name in names
        if PLANTED[name].finding in found or had_an_occasion(name, names, log, seed)
    }


@pytest.mark.parametrize("name", OCCASIONS)
def test_a_fault_by_itself_has_its_occasion(name):
    assert had_an_occasion(name, [name], *seeded_game([PLANTED[name]]))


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
