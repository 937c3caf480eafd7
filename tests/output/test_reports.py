"""The words, the JUnit file and the web page that are made of verdicts."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from netkit import api
from netkit.conformance.figures import CellDetail, StatePicture
from netkit.conformance.rules import Verdict, unfinished
from netkit.conformance.subjects import by_subject
from netkit.core.facts import Picture
from netkit.games.snake.codec.announcements import own_game
from netkit.games.snake.codec.schema.modern_pb2 import GameMessage
from netkit.games.snake.settings import GameSettings
from netkit.message import Endpoint, Packet, Undecoded
from netkit.output import verdict_text as words
from netkit.output.formats import diagrams, html, junit
from tests.support.judging import HOST, SNAKE, messages_of, save
from tests.support.needs import CAPTURES
from tests.support.simulation import Sent
from tests.support.snake import announcement

A, B = "10.0.0.1:1", "10.0.0.2:1"


def verdict(outcome, rule="ACK-1", subject=A, **more):
    return Verdict(rule, "MUST", outcome, subject, "All is well.", "It went wrong.", **more)


def message(frame=1, src=A, dst=B):
    return Undecoded(Packet(frame, frame / 10, Endpoint(src), Endpoint(dst), b""), "x", "ping")


def svgs_in(page):
    return [ElementTree.fromstring(each) for each in re.findall("<svg.*?</svg>", page, re.S)]


@pytest.fixture(scope="module")
def probe():
    return api.check_capture(CAPTURES / "snake-probe.pcap")


@pytest.mark.parametrize(
    ("verdicts", "sentence"),
    [
        ([verdict("pass")], "No failure in what could be judged."),
        ([verdict("skip")], "Nothing could be judged."),
        ([verdict("warn")], "No failure in what could be judged, but 1 warning."),
        ([verdict("fail"), verdict("pass", subject=B)], "1 rule is broken, by 1 of 2 programs."),
        ([verdict("fail", is_known=True), verdict("fail", "ID-1")], "1 rule is newly broken."),
        ([verdict("pass"), unfinished(A, "It stopped.")], "Incomplete. It stopped."),
    ],
)
def test_the_opening(verdicts, sentence):
    assert words.opening(verdicts)[1] == sentence


def test_a_topic_works_only_with_no_finding_and_as_far_as_it_was_judged():
    outcomes = {"a": "pass fail", "b": "skip pass", "c": "pass pass", "d": "skip skip"}
    verdicts = [
        verdict(outcome, f"{topic}{number}", topic=topic)
        for topic, text in outcomes.items()
        for number, outcome in enumerate(text.split())
    ]
    assert {heading: text for heading, _, text in words.standing(by_subject(verdicts)[A])} == {
        "Broken": "a.",
        "Works": "b (1 of 2), c.",
        "Not judged": "d.",
        "Judged": "5 of 8 rules.",
    }


def test_symptoms_and_skips_go_under_their_cause_if_that_is_reported():
    cause, symptom = verdict("fail", "A"), verdict("fail", "B", cause="A")
    skip, orphan = verdict("skip", "C", cause="A"), verdict("fail", "D", cause="LEFT-OUT")
    assert words.grouped([symptom, cause, skip, orphan]) == [
        (cause, [symptom], [skip]),
        (orphan, [], []),
    ]


def test_junit_has_the_reason_in_each_element_s_text():
    root = ElementTree.fromstring(junit.render("t", [verdict("fail"), verdict("skip", "ID-1")]))
    texts = [root.findtext(f".//{tag}").splitlines()[0] for tag in ("failure", "skipped")]
    assert texts == ["It went wrong."] * 2


def test_junit_s_names_do_not_change_with_the_port():
    def names(*subjects):
        verdicts = [verdict("fail", subject=each) for each in subjects]
        root = ElementTree.fromstring(junit.render(f"netkit check {subjects[0]}", verdicts))
        return [(each.get("name"), each.get("classname")) for each in root.iter()]

    assert names("10.0.0.1:1", "10.0.0.1:2") == names("10.0.0.1:9", "10.0.0.1:8")
    assert ("10.0.0.1 #2", None) in names("10.0.0.1:1", "10.0.0.1:2")


def test_junit_skips_a_known_failure():
    (suite,) = ElementTree.fromstring(junit.render("t", [verdict("fail", is_known=True)]))
    assert (suite.get("failures"), suite.get("skipped")) == ("0", "1")


def page_on(rule, verdicts):
    return html.render("t", [e for e in verdicts if e.rule == rule and e.is_finding]).decode()


def test_the_page_explains_a_finding(probe):
    assert "<dt>Why<dd>An Ack names a message only by its number." in page_on("SEQ-1", probe)


def test_a_protocol_rule_gets_a_ladder_with_names_and_numbers(probe):
    (ladder,) = svgs_in(page_on("SEQ-1", probe))
    texts = {each.text for each in ladder.iter("text")}
    assert {"Master", "probe", "no. 3: role: I am MASTER, you are DEPUTY"} <= texts


def test_a_game_rule_gets_its_two_states(probe):
    labels = [each.get("aria-label") for each in svgs_in(page_on("STEER-4", probe))]
    assert labels == ["The field", "The field", "The cited messages, in order"]


def test_the_second_state_has_the_marks_and_the_view_wraps_round_the_edge():
    state = StatePicture(message(), Picture(100, 100, [], {"snake 1": [(99, 50)]}))
    cells = CellDetail("", expected=[(0, 50)], wrong=[(99, 50)])
    before, after = svgs_in(diagrams.fields([state, StatePicture(*state)], cells))
    assert before.find("path[@class='expected']") is None
    expected, wrong = (
        float(after.find(f"path[@class='{kind}']").get("d")[1:].split()[0])
        for kind in ("expected", "wrong")
    )
    assert expected - wrong == 20


def test_a_state_that_claims_endless_snakes_is_drawn_in_part():
    points = [{"x": 0, "y": 0}, {"x": 10**9, "y": 0}]
    snake = {"points": points, "state": "ALIVE", "head_direction": "LEFT"}
    snakes = [snake | {"player_id": id} for id in range(2000)]
    state = {"state_order": 1, "snakes": snakes, "players": {}}
    payload = GameMessage(msg_seq=1, state={"state": state}).SerializeToString()
    (message,) = messages_of([Sent(0, HOST, B, payload)])
    game = own_game(GameSettings(width=100, height=100))
    assert len(SNAKE.draw_state("ENC-2", message, game).pieces) == 3


def test_the_judge_s_expected_cell_reaches_the_page(probe):
    assert '<path class="expected" d="M' in page_on("STEER-4", probe)


def test_a_ladder_counts_what_it_leaves_out():
    crowd = [message(n, dst=f"10.0.1.{n}:1") for n in range(100)]
    assert "97 more are not drawn" in diagrams.ladder(crowd, A, None)


def test_a_page_s_evidence_is_bounded(monkeypatch):
    monkeypatch.setattr(html, "MAX_EVIDENCE", 5000)
    finding = verdict("fail", evidence=[message()])
    page = html.render("t", [replace(finding, subject=f"h:{n}") for n in range(100)]).decode()
    assert 0 < len(svgs_in(page)) < 10
    assert page.count("no room left") == 100 - len(svgs_in(page))


def test_names_from_the_wire_stay_text_and_lose_their_secrets(tmp_path):
    players = [("</text><b>token=hunter2x9", "MASTER")]
    payload = announcement("g", players=players, config={"width": 5})
    save([Sent(0, HOST, "239.192.0.4:9192", payload)], tmp_path / "g.pcap")
    page = html.render("t", api.check_capture(tmp_path / "g.pcap")).decode()
    assert "</text><b>token=***" in [each.text for each in svgs_in(page)[0].iter("text")]
    assert "hunter2" not in page
