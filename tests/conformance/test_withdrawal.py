"""What a part of a web game's traffic proves, the rest of it does not withdraw."""

import pytest

from netkit.carriers.checking import DeferredScorecard
from netkit.conformance.rules import must
from netkit.conformance.scorecard import Scorecard
from tests.games.duxit.test_rules import REAL_GAME
from tests.support.captures import CLIENT, SERVER, as_frames, decode, segment
from tests.support.web import DOWN, UP, Log, at, findings, read, request, response

RULES = [must("CAUSE", "", ""), must("SYMPTOM", "", "", follows=["CAUSE"])]


@pytest.mark.parametrize(
    ("order", "outcome"), [(("CAUSE", "SYMPTOM"), "skip"), (("SYMPTOM", "CAUSE"), "fail")]
)
def test_a_cause_hides_only_the_symptoms_that_come_after_it(order, outcome):
    scorecard = Scorecard(RULES)
    for rule in order:
        scorecard.record("", rule, [], "")
    assert [each.verdict for each in scorecard.verdicts("")] == ["fail", outcome]


def timed(*segments):
    """The messages of a connection. Each segment is a time, a direction, a number and bytes."""
    frames = []
    for time, way, seq, data in segments:
        frames.append(segment(seq, data, "P", *((CLIENT, SERVER) if way else (SERVER, CLIENT))))
        frames[-1].time = 1_700_000_000 + time
    return decode(as_frames(frames))[0]


def outcome_of_a_breach(messages):
    """The verdict on a breach that is noticed at the second message."""
    scorecard = DeferredScorecard(RULES)
    for message in messages:
        scorecard.follow(message)
        if message is messages[1]:
            scorecard.broken("CAUSE", [message], "", "")
    return scorecard.verdicts("")[0].verdict


@pytest.mark.parametrize(("is_seen_whole_later", "outcome"), [(True, "fail"), (False, "skip")])
def test_a_gap_excuses_a_breach_only_if_it_may_have_been_open(is_seen_whole_later, outcome):
    asked, answer = request("GET", "/")[1], response()[1]
    start = [(0, UP, 1, asked), (1, DOWN, 1, answer)]
    empty = [(2, UP, 1 + len(asked), b"")] if is_seen_whole_later else []
    assert outcome_of_a_breach(timed(*start, *empty, (9, UP, 1000, asked))) == outcome


def test_a_later_connection_that_is_cut_short_excuses_no_breach():
    first = read([request("GET", "/"), response()])[:2]
    later = read([(UP, request("POST", "/", b"body")[1][:-2])], client="10.0.0.3:1", is_cut=True)
    assert any(each.is_partial for each in later)
    messages = [*(at(each, 1) for each in first), *(at(each, 9) for each in later)]
    assert outcome_of_a_breach(messages) == "fail"


def test_a_late_answer_does_not_excuse_the_requests_that_got_none():
    scorecard = DeferredScorecard(RULES)
    calls = [read([request("GET", "/"), response()], client=f"10.0.0.2:{n}") for n in range(1, 6)]
    scorecard.follow(at(calls[0][1], 1))
    for call in calls[1:4]:
        scorecard.await_answer("CAUSE", at(call[0], 2))
    scorecard.follow(at(calls[4][0], 20))
    scorecard.follow(at(calls[1][1], 21))
    assert scorecard.verdicts("")[0].verdict == "fail"


def test_an_event_is_not_missing_while_it_may_still_come():
    log = Log(REAL_GAME)
    part = log[: log.index(log.first("enter room")) + 1]
    assert "DX-DIFF-03" in findings(log, as_documented=True) - findings(part, as_documented=True)
