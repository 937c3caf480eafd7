"""Real programs get the verdicts that their frames show."""

import csv
from functools import cache
from itertools import pairwise

import pytest

from netkit.api import check_capture, read_capture
from netkit.conformance.judge import CheckOptions
from tests.support.judging import SNAKE
from tests.support.needs import SHARED

FAULTY = SHARED / "faults/snake"
TABLES = [SHARED / "recordings/snake/expected.tsv", FAULTY / "d-and-e/expected.tsv"]
ROWS = [
    (table.with_name(row["capture"]), row["rule"], row["host"], row["expect"] == "broken")
    for table in TABLES
    if table.exists()
    for row in csv.DictReader(table.read_text().splitlines(), delimiter="\t")
]
LIVE_CHECKS = [
    ("late-steer-masked", "STEER-2", "fail"),
    ("late-steer-masked", "ACK-1", "fail"),
    ("client-never-acks-states", "ACK-1", "fail"),
    ("states-never-resent", "ACK-4", "fail"),
    ("old-resends-as-new", "STATE-2", "pass"),
    ("heir-right-tick-accused", "STATE-1", "pass"),
    ("old-food-called-new", "FOOD-3", "pass"),
    ("join-answered-but-no-answer", "ACK-2", "fail"),
]


@cache
def verdicts_on(path):
    return check_capture(path)


def outcomes(path, rule, host):
    return {v.verdict for v in verdicts_on(path) if (v.rule, v.subject.host) == (rule, host)}


def short(value):
    return getattr(value, "name", None)


@pytest.mark.parametrize(("path", "rule", "host", "is_broken"), ROWS, ids=short)
def test_a_recorded_game(path, rule, host, is_broken):
    found = outcomes(path, rule, host)
    assert found
    assert bool(found & {"fail", "warn"}) == is_broken


@pytest.mark.skipif(not FAULTY.exists(), reason="needs the shared recordings")
@pytest.mark.parametrize(("name", "rule", "outcome"), LIVE_CHECKS)
def test_a_recorded_live_check(name, rule, outcome):
    assert outcomes(FAULTY / f"{name}.pcap", rule, "10.88.0.11") == {outcome}


@pytest.mark.parametrize(
    "path", [row[0] for row in ROWS if row[1] == "ACK-4" and row[3]], ids=short
)
def test_a_master_that_never_resends_gets_more_than_a_warning(path):
    assert "fail" in {v.verdict for v in verdicts_on(path) if v.rule == "ACK-4"}


def failures(messages):
    judge = SNAKE.judge(CheckOptions())
    for message in messages:
        judge.observe(message)
    return {(v.rule, v.subject) for v in judge.verdicts() if v.verdict == "fail"}


@pytest.mark.parametrize("path", sorted({row[0] for row in ROWS}), ids=short)
def test_a_failure_is_never_withdrawn(path):
    messages = [each for each in read_capture(path) if each.protocol == "snake"]
    found = [failures(messages[: len(messages) * tenths // 10]) for tenths in (2, 5, 8, 10)]
    assert all(earlier <= later for earlier, later in pairwise(found))
