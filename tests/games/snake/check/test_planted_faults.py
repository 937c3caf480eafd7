"""Faults planted in the nodes of a simulated game: each is found, and nothing else is blamed.

NETKIT_PAIRS=all pytest tests/games/snake/check/test_planted_faults.py tries every pair of faults.
"""

import os
from random import Random

import pytest

from tests.support.fault_pairs import OCCASIONS, PAIRS, had_an_occasion
from tests.support.judging import HOST, blamed, passed, verdicts_on
from tests.support.planted import BEGUN_LATE, PLANTED, WATCHER, eventful_game, seeded_game
from tests.support.snake import kind_of, parse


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


# In each of these, the first fault looks like the loss that would excuse the second.
LIKE_LOSS = [("ACK-5", "ACK-1 for a goodbye"), ("WIRE-2", "ROLE-4")]


@pytest.mark.parametrize(
    "names",
    PAIRS if os.environ.get("NETKIT_PAIRS") == "all" else sample(PAIRS, 20) + LIKE_LOSS,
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


@pytest.mark.parametrize("name", ["ROLE-6", "ZOMBIE-1"])
def test_messages_that_are_only_overtaken_excuse_nothing(name):
    log = (
        sent._replace(time=sent.time + 0.1) if WATCHER in (sent.src, sent.dst) else sent
        for sent in eventful_game(PLANTED[name])
    )
    assert blamed(verdicts_on(sorted(log, key=lambda sent: sent.time))) == {(name, HOST)}


def test_a_gap_in_the_masters_numbers_does_not_excuse_an_ignored_goodbye():
    log = eventful_game(PLANTED["ZOMBIE-1"])
    later = (s for s in log if s.time > 14.1 and s.dst == WATCHER and kind_of(s.payload) == "ping")
    number = parse(next(later).payload).msg_seq
    seen = [s for s in log if WATCHER not in (s.src, s.dst) or parse(s.payload).msg_seq != number]
    assert blamed(verdicts_on(seen)) == {("ZOMBIE-1", HOST)}


@pytest.mark.parametrize(("until", "outcome"), [(4.4, "skip"), (12, "pass")])
def test_a_rule_passes_with_a_lapse_only_if_it_was_often_kept(until, outcome):
    log = (sent for sent in eventful_game(loss=0.05) if sent.time < until)
    stalled = (sent._replace(time=sent.time + 0.2) if sent.time > 3.2 else sent for sent in log)
    outcomes = {(v.rule, v.subject): v.verdict for v in verdicts_on(stalled)}
    assert outcomes["STATE-1", HOST] == outcome


def test_the_other_rules_are_judged_past_absolute_points():
    kept = passed(verdicts_on(eventful_game(PLANTED["ENC-2 wrapped cells"])), HOST)
    assert kept >= {"MOVE-1", "MOVE-3", "STEER-2", "SCORE-1", "SPAWN-2", "COL-1", "ZOMBIE-2"}
