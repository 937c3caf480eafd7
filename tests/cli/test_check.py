import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from tests.support.judging import HOST, save
from tests.support.needs import CAPTURES
from tests.support.simulation import Sent
from tests.support.snake import announcement, encode
from tests.support.terminal import Terminal

PROBE = CAPTURES / "snake-probe.pcap"
MASTER = "10.77.0.11:35668"


def rules_with(verdict, result):
    return {each["rule"] for each in result.records if each.get("verdict") == verdict}


def test_a_capture_gets_one_verdict_for_each_rule_and_node(local):
    result = local.run("check --json", PROBE)
    by_key = {(each["rule"], each["subject"]): each for each in result.records}
    assert result.code == 1
    assert len(by_key) == len(result.records)
    assert {subject for _, subject in by_key} == {MASTER, "10.77.0.99:40000"}
    assert by_key["STEER-4", MASTER] == {
        "rule": "STEER-4",
        "level": "MUST",
        "verdict": "fail",
        "subject": MASTER,
        "frames": [156, 158, 160, 181],
        "detail": "Snake 2 went UP, though its last Steer in that tick was DOWN.",
        "text": "Of several Steers in a tick, the highest number wins.",
        "name": "Master",
        "roles": ["MASTER"],
        "topic": "steering",
    }
    assert by_key["FAIL-3", MASTER]["verdict"] == "skip"
    assert by_key["FAIL-3", MASTER]["detail"].endswith("when its master is lost.")


def test_a_terminal_opens_with_the_verdict_and_shows_only_what_is_broken(local):
    terminal = Terminal(local, "check --rule STEER-2,STEER-4", PROBE)
    assert terminal.finish() == 1
    assert terminal.text.startswith("1 rule is broken, by 1 of 2 programs.")
    assert f"{MASTER} (Master, MASTER)" in terminal.text
    assert re.search(r"FAIL STEER-4 .*[Ss]nake 2", terminal.text)
    assert "\n     The rule: Of several Steers in a tick, the highest" in terminal.text
    assert "STEER-2" not in terminal.text
    terminal = Terminal(local, "check --rule steer --all", PROBE)
    terminal.finish()
    assert "PASS STEER-2" in terminal.text


def test_a_pipe_gets_only_the_findings_too(local):
    out = local.run("check --rule STEER-2,STEER-4", PROBE).out
    assert re.findall(r"^(?:fail|warn|pass|skip) \S+", out, re.M) == ["fail STEER-4"]


def test_a_rule_is_explained(local):
    lines = local.run("check --explain seq-1").out.splitlines()
    assert [line.partition(":")[0] for line in lines] == [
        "SEQ-1 (MUST) Different messages have different numbers.",
        "  Why",
        "  What others see",
        "  The usual mistake",
        "  Testing it needs",
    ]


def test_the_rules_of_no_game_are_explained_too(local):
    records = local.run("check --explain ALIVE,EXEC,FINISHED --json").records
    assert [bool(each["mistake"]) for each in records] == [True] * 3


def test_a_check_imports_no_explanation(local):
    log = local.run("check", PROBE, env={"PYTHONVERBOSE": "1"}).err
    imported = re.findall(r"^import 'netkit\.games\.snake\.check\.(\w+)'", log, re.M)
    assert "topics" in imported
    assert "explanations" not in imported


def test_only_what_a_baseline_lacks_fails(local, tmp_path):
    baseline = tmp_path / "known.json"
    baseline.write_text(local.run("check --json --skip STEER-4", PROBE).out)
    result = local.run(f"check --baseline {baseline}", PROBE)
    assert (result.code, re.findall(r"^fail (\S+)", result.out, re.M)) == (1, ["STEER-4"])
    result = local.run(f"check --skip STEER-4 --baseline {baseline}", PROBE)
    assert (result.code, result.out.splitlines()[0]) == (
        0,
        "No new failure in what could be judged.",
    )


def test_a_warning_fails_only_when_strict(local):
    lenient = local.run("check --rule join --skip JOIN-1,join-2 --all", PROBE)
    assert lenient.code == 0
    assert f"warn JOIN-8 {MASTER} " in lenient.out
    assert set(re.findall(r"^[a-z]{4} (\S+)", lenient.out, re.M)) == {
        f"JOIN-{n}" for n in range(3, 9)
    }
    strict = local.run("check --rule JOIN-8 --strict --json", PROBE)
    assert strict.code == 1
    assert rules_with("fail", strict) == {"JOIN-8"}


def test_the_list_says_why_a_rule_cannot_be_checked(local):
    rules = {each["rule"]: each for each in local.run("check --list --json").records}
    assert rules["ACK-1"]["checkable"] is True
    assert rules["HPW-PING"]["checkable"] is True
    assert rules["STATE-3"]["reason"] == "That shows only on the client's screen."
    terminal = Terminal(local, "check --list --rule END-1")
    assert terminal.finish() == 0
    assert "Not checked" in terminal.text


def test_a_damaged_capture_is_judged_as_far_as_it_goes(local):
    result = local.run("check - --rule WIRE --all", stdin=PROBE.read_bytes()[:5000])
    assert result.code == 1
    assert result.out.startswith("Incomplete. ")
    assert "pass WIRE-1" in result.out
    assert "cut short" in result.err


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ("", "Give one thing to check"),
        ("captures/orbit.pcap", "has no traffic of a protocol with rules"),
        (f"{PROBE} --rule ACK-9", "unknown rule 'ACK-9'"),
        (f"{PROBE} --rule net-1", "NET-1 cannot be checked. Sockets are not on the wire"),
        (f"{PROBE} --rule ack --skip ack", "no rule is left"),
        (f"{PROBE} --rule FAIL-3", "nothing was checked"),
        (f"{PROBE} --write x.pcap", "--write is only for a live check"),
        (f"{PROBE} --html README.md", "README.md exists"),
        (f"{PROBE} --html x --junit ./x", "need a file each"),
        ("--client --game-config 40x30,1,1s", "only for a target or a capture"),
        (f"{PROBE} --game-config 40x30", "write WxH,FOOD,TICK"),
        (f"{PROBE} --game-config 40x30,1,500", "state_delay_ms is 100 to 3000, not 500000"),
        ("--client --bind 127.0.0.1:4000", "leave out the port"),
        (f"{PROBE} 127.0.0.1:5", "give one kind of source"),
        (f"{PROBE} --exec true", "--exec is only for one target"),
        ("127.0.0.1:5 127.0.0.1:6 --write x.pcap", "--write is only for one target"),
        (f"{PROBE} --baseline README.md", "check --json"),
        ("--explain SEQ-9", "did you mean"),
        ("--client --group 10.0.0.1", "give an IPv4 multicast group"),
        ("--client --group ff02::1", "give an IPv4 multicast group"),
        ("hpw://127.0.0.1 --group 239.1.1.1", "does not apply to hpw"),
        ("--client --rule HPW", "no rule is left"),
    ],
)
def test_bad_usage(local, arguments, text):
    assert local.run(f"check {arguments}").is_one_line_error(2, text)


def test_the_reports_hold_the_verdicts_and_keep_wire_text_as_text(local, tmp_path):
    name, group = "<script>alert(1)</script>\x1b[2J&", "239.192.0.4:9192"
    payload = announcement(name, config={"width": 5})
    save([Sent(0, HOST, group, payload), Sent(1, HOST, group, encode("ping"))], tmp_path / "g.pcap")
    junit, page = tmp_path / "r.xml", tmp_path / "r.html"
    result = local.run(f"check --json --junit {junit} --html {page}", tmp_path / "g.pcap")
    assert rules_with("fail", result) == {"CFG-1", "NET-3"}

    (suite,) = ElementTree.parse(junit).getroot()
    assert suite.get("tests") == str(len(result.records))
    assert suite.get("failures") == "2"
    assert len(suite.findall("*/skipped")) == len(rules_with("skip", result))
    assert "</script>\\x1b[2J&" in "".join(each.text for each in suite.iter("failure"))

    tags, texts, parser = set(), [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.update([tag, *dict(attributes)])
    parser.handle_data = texts.append
    parser.feed(page.read_text())
    assert not tags & {"script", "link", "src", "href"}
    assert any("game_name" in text and "<script>alert(1)</script>" in text for text in texts)
    assert "\x1b" not in page.read_text()


def test_a_server_that_is_not_there(lan):
    host = lan.host()
    assert host.run("check 127.0.0.1:5000").is_one_line_error(1, "heard no announcement")


def test_ctrl_c_gives_the_verdicts_so_far_and_leaves_the_game(lan):
    host = lan.host()
    server = host.serve("snake --tick 500ms")
    check = host.start(f"check {server.target} --rule JOIN-3 --all")
    check.await_line("probe: steering", "err")
    assert "pass JOIN-3" in check.interrupt().out
    assert "netkit 1" in server.await_line("left")


def test_no_client_comes(lan):
    result = lan.host().run("check --client --wait 100ms")
    assert result.code == 1
    assert 'nothing joined "netkit check"' in result.err


def test_live_checks(lan, tmp_path):
    """Side by side, since they mostly wait."""
    scenarios = [
        faulty_master(lan, tmp_path / "evidence.pcapng"),
        faulty_client(lan),
        hpw_lobby(lan),
    ]
    for scenario in scenarios:
        next(scenario)
    for scenario in scenarios:
        next(scenario, None)


def faulty_master(lan, evidence):
    us, them = lan.host(red="10.1.0.1/24"), lan.host(red="10.1.0.2/24")
    server = them.serve("snake --bind 10.1.0.2 --tick 300ms --width 20 --height 20 --fault PLR-2")
    check = us.start("check snake://10.1.0.2 --intrusive --json --write", evidence)
    yield
    live = check.finish(time_limit=120)
    assert live.code == 1, live
    assert rules_with("fail", live) | rules_with("warn", live) == {"PLR-2"}, live.out
    assert rules_with("pass", live) >= {"WIRE-1", "WIRE-2", "WIRE-3", "DISC-1", "ALIVE"}, live.out
    assert "probe: malformed packets" in live.err
    assert {f"snake://{each['subject']}" for each in live.records} == {server.target}
    again = us.run("check --rule PLR-2 --json", evidence)
    assert next(each for each in live.records if each["rule"] == "PLR-2") in again.records


def faulty_client(lan):
    host = lan.host()
    check = host.start("check --client --rule ID-1,PLR-2,FAIL-3 --all")
    guest = host.serve(f"snake --join {check.await_line()} --fault PLR-2")
    yield
    result, subject = check.finish(time_limit=120), guest.target.removeprefix("snake://")
    assert f"pass ID-1 {subject}" in result.out
    assert f"fail FAIL-3 {subject}" not in result.out
    # The fault shows only in a master, and a stall may cost the guest its snake before then.
    story = guest.interrupt()
    took_over = "took over" in story.out + story.err
    assert (f"fail PLR-2 {subject}" in result.out) == took_over, (result.out, story)


def hpw_lobby(lan):
    host = lan.host()
    check = host.start(f"check {host.serve('hpw --rate 30').target} --intrusive --json")
    yield
    result = check.finish()
    assert rules_with("pass", result) >= {"HPW-PING", "HPW-LOBBY", "HPW-IGNORE", "ALIVE"}
    assert result.code == 0, result.out
