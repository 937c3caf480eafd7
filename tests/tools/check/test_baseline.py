import json

import pytest

from netkit.conformance.rules import Verdict, unfinished
from netkit.errors import UsageError
from netkit.tools.check.baseline import Baseline


def verdict(outcome, subject="10.0.0.1:1", rule="ACK-1", name=None, detail=""):
    level = "SHOULD" if outcome == "warn" else "MUST"
    return Verdict(rule, level, outcome, subject, "A rule.", detail, name=name)


def lines_of(verdicts):
    return "".join(json.dumps(each.record(), ensure_ascii=False) + "\n" for each in verdicts)


@pytest.fixture
def known(tmp_path):
    def known(before, now):
        path = tmp_path / "baseline.json"
        path.write_bytes(before if isinstance(before, bytes) else lines_of(before).encode())
        return [each.is_known for each in Baseline(str(path)).applied_to(now)]

    return known


def test_a_lone_program_may_change_its_address_and_its_details(known):
    now = verdict("fail", "172.17.0.9:2", detail="Other words.")
    assert known([verdict("fail")], [now]) == [True]


@pytest.mark.parametrize(
    ("before", "now", "is_known"),
    [
        ("pass", "fail", False),
        ("skip", "fail", False),
        ("warn", "fail", False),
        ("warn", "warn", True),
        ("fail", "warn", True),
    ],
)
def test_a_finding_is_known_unless_it_got_worse(known, before, now, is_known):
    assert known([verdict(before)], [verdict(now)]) == [is_known]


def test_one_host_s_fault_does_not_excuse_another_s(known):
    before = [verdict("fail", "10.0.0.1:1"), verdict("pass", "10.0.0.2:1")]
    now = [verdict("fail", "10.0.0.2:7"), verdict("fail", "10.0.0.1:8")]
    assert known(before, now) == [False, True]


def test_a_player_s_name_counts_for_more_than_its_host(known):
    before = [verdict("fail", "10.0.0.1:1", name="ann"), verdict("pass", "10.0.0.2:1", name="bo")]
    now = [verdict("fail", "10.0.0.1:1", name="bo"), verdict("fail", "10.0.0.2:1", name="ann")]
    assert known(before, now) == [False, True]


def test_namesakes_on_one_host_are_matched_in_order(known):
    before = [verdict("pass", "[::1]:1", name="p"), verdict("fail", "[::1]:2", name="p")]
    now = [verdict("fail", "[::1]:9", name="p"), verdict("fail", "[::1]:8", name="p")]
    assert known(before, now) == [False, True]


def test_an_incomplete_run_is_never_excused(known):
    run = [verdict("fail"), unfinished("10.0.0.1:1", "It stopped.")]
    assert known(run, run) == [True, False]


def test_a_finding_that_now_passes_is_fixed(tmp_path):
    (path := tmp_path / "b").write_text(lines_of([verdict("fail"), verdict("fail", rule="ID-1")]))
    now = Baseline(str(path)).applied_to([verdict("pass"), verdict("skip", rule="ID-1")])
    assert [each.is_fixed for each in now] == [True, False]


RUN = [verdict("fail", name="Ян"), verdict("fail", rule="ID-1", name="Ян")]
TEXT, RECORDS = lines_of(RUN), [each.record() for each in RUN]
SAVED = {
    "by PowerShell 5": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "by Notepad": TEXT.encode("utf-8-sig"),
    "in a code page": TEXT.encode("cp1251"),
    "with stderr": f'probe: joining\n{{"target": "snake://x"}}\n{TEXT}2 failed\n'.encode(),
    "through jq": "\n".join(json.dumps(each, indent=2) for each in RECORDS).encode(),
    "through jq -s": json.dumps(RECORDS, indent=2).encode(),
    "on one line": TEXT.replace("\n", " ").encode(),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_baseline_is_read_however_it_was_saved(known, how):
    assert known(SAVED[how], RUN) == [True, True]


@pytest.mark.parametrize(
    ("data", "text"),
    [
        (b"", "has no verdicts"),
        (b"fail ACK-1 10.0.0.1:1", "has no verdicts"),
        (b'{"rule": "ACK-1", "level": "MUST", "text": "A rule."}', "has no verdicts"),
        (TEXT.encode()[:-9], "line 2: that is not JSON"),
        (b"[" * 100_000, "line 1: that is not JSON"),
    ],
    ids=["empty", "text", "--list", "cut", "deep"],
)
def test_anything_else_is_refused(known, data, text):
    with pytest.raises(UsageError, match=text):
        known(data, RUN)
