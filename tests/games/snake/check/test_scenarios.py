"""The live checks, on a simulated network."""

import re
from dataclasses import replace

import pytest

from netkit.games.snake.server.faults import FAULTS
from tests.support.judging import (
    GAME,
    HOST,
    SNAKE,
    check_client,
    check_master,
    findings,
    passed,
    verdicts_on,
)
from tests.support.needs import ROOT
from tests.support.snake import QUIRKS, QuirkyMaster, kind_of


def test_the_reference_master_passes_the_intrusive_probes():
    network = check_master()
    verdicts = verdicts_on(network.log) + network.scenario.extra_verdicts
    assert findings(verdicts, HOST) == {}
    assert passed(verdicts, HOST) >= {"DISC-1", "DISC-2", "JOIN-2", "JOIN-5", "ALIVE"}


def test_only_an_intrusive_check_sends_what_crashes_real_programs():
    master = QuirkyMaster(QUIRKS["id 0, states to pingers"])
    check_master(master, intrusive=False)
    # Silence and a resent Join are probes, which every real program survives. The Join is last.
    assert set(master.harm[: master.harm.index("a second player from a resent Join")]) == {
        "silence"
    }


def test_a_small_field_is_not_filled_unless_asked():
    network = check_master(intrusive=False, width=10, height=10, food=30)
    assert network.events_of("refusal") == []


def test_the_probe_that_kills_a_server_is_named():
    master = SNAKE.service(GAME).server
    survive = master.receive

    def receive(payload, source, now):
        master.finished = kind_of(payload) == "discover"
        survive(payload, source, now)

    master.receive = receive
    assert findings(check_master(master).scenario.extra_verdicts) == {
        "ALIVE": "It stopped answering during the probe 'Discover'."
    }


@pytest.mark.parametrize("rule", sorted(FAULTS.keys() - {"LEAVE-1"}))
def test_a_masters_fault_breaks_its_rule_and_no_other(rule):
    network = check_master(fault=rule, intrusive=rule in ("DISC-1", "JOIN-5"))
    assert list(findings(verdicts_on(network.log), HOST)) == [rule]


def test_the_manual_lists_the_faults():
    section = (ROOT / "docs/games/snake.md").read_text().partition("### Faults")[2]
    assert set(re.findall(r"[A-Z]+-\d", section)) == set(FAULTS)


def test_the_reference_player_passes_in_every_role():
    verdicts = verdicts_on(check_client(SNAKE.guest(GAME, None)).log)
    assert findings(verdicts) == {}
    assert passed(verdicts, HOST) >= {"JOIN-1", "STEER-1", "FAIL-1", "FAIL-3", "FAIL-5", "MOVE-1"}


@pytest.mark.parametrize("rule", ["LEAVE-1", "ID-1", "SEQ-2", "WIRE-1"])
def test_a_players_fault_breaks_its_rule_and_no_other(rule):
    network = check_client(SNAKE.guest(replace(GAME, fault=rule), None), quits=rule == "LEAVE-1")
    assert list(findings(verdicts_on(network.log), HOST)) == [rule]
