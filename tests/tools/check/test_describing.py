"""Causes, which are worked out from the table of rules."""

from types import SimpleNamespace

from netkit.conformance.rules import Verdict, must
from netkit.tools.check.describing import classified

GAME = SimpleNamespace(
    rules=lambda: [must("A", "", ""), must("B", "", "", follows=["A"]), must("C", "", "")],
    common_causes=lambda: {"C": ["B"]},
    topics=dict,
)


def causes(*verdicts):
    made = [
        Verdict(rule, "MUST", outcome, who, "", cause=cause)
        for rule, outcome, who, cause in verdicts
    ]
    return [each.cause for each in classified(GAME, made)]


def test_a_chain_of_findings_is_put_under_its_first_cause():
    assert causes(*((rule, "fail", "x", None) for rule in "ABC")) == [None, "A", "A"]


def test_another_program_s_finding_is_no_cause():
    assert causes(("A", "fail", "x", None), ("B", "fail", "y", None)) == [None, None]


def test_a_warning_is_not_the_cause_of_a_failure():
    assert causes(("A", "warn", "x", None), ("B", "fail", "x", None)) == [None, None]


def test_a_skip_has_a_cause_only_if_its_judge_says_so():
    broken = [("A", "fail", "x", None), ("B", "fail", "x", None)]
    assert causes(*broken, ("C", "skip", "x", None))[2] is None
    assert causes(*broken, ("C", "skip", "x", "B"))[2] == "A"
