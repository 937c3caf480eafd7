import sys
from xml.etree import ElementTree

import pytest

from netkit.engine.target import parse_target
from netkit.errors import UsageError
from netkit.games.snake.codec.schema.modern_pb2 import GameMessage
from netkit.tools.run import Suite
from netkit.tools.run.script import read_tests
from netkit.tools.run.variables import fill_expression
from tests.support.hosts import address_of, drain
from tests.support.needs import ROOT
from tests.support.peers import Responder, run_node
from tests.support.snake import encode, parse
from tests.support.terminal import Terminal

PING = "steps:\n  - send: ping\n"


@pytest.fixture
def script(tmp_path):
    def write(text, name="t.yaml"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


@pytest.fixture
def acker(local):
    node = Responder(lambda payload: [(0, encode("ack", parse(payload).msg_seq))])
    node.target = run_node(local, node)
    return node


def test_the_example_scripts_pass(lan):
    host = lan.host()
    orbit = host.start_program([*host.prefix, sys.executable, "docs/orbit/server.py"])
    orbit.await_line("listening")
    profile = "--profile docs/orbit/orbit.toml"
    runs = [
        ("snake", host.serve("snake --tick 500ms --seed 1").target, 4),
        ("hpw", host.serve("hpw --rate 30").target, 2),
        ("orbit", f"127.0.0.1 {profile}", 1),
        ("orbit", f"tcp://127.0.0.1:7777 {profile}", 1),
    ]
    assert {folder for folder, _, _ in runs} <= {p.name for p in ROOT.glob("docs/scripts/*")}
    for folder, target, count in runs:
        result = host.run(f"run docs/scripts/{folder} --target {target}")
        assert result.code == 0, result.out
        assert result.err == f"{count} passed\n", result.out


def test_a_failure_gives_its_line_and_the_nearest_messages(local, acker, script, tmp_path):
    path = script(
        f"name: wrong\n{PING}    fields: {{msg_seq: 41}}\n"
        "  - expect: ack\n    where: msg_seq == 42\n"
        f"---\nname: right\n{PING}  - expect: ack\n    within: 20s\n"
    )
    junit, page = tmp_path / "r.xml", tmp_path / "r.html"
    result = local.run(f"run {path} --to {acker.target} --json --junit {junit} --html {page}")
    wrong, right = result.records
    assert result.code == 1
    assert wrong["verdict"] == "fail"
    assert right["verdict"] == "pass"
    assert wrong["detail"] == (
        f"{path}:5: expected ack where msg_seq == 42 within 1s; the nearest: 'ack 41'"
    )
    assert [len(case) for case in ElementTree.parse(junit).iter("testcase")] == [1, 0]
    timed = [each.tag for each in ElementTree.parse(junit).iter() if each.get("time")]
    assert timed == ["testsuite", "testcase", "testcase"]
    assert "msg_seq: 41" in page.read_text()


def test_on_a_terminal(local, acker, script):
    path = script(
        f"name: '[b]quiet'\n{PING}    fields: {{msg_seq: 1}}\n  - expect_no: ack\n    for: 20s\n"
    )
    terminal = Terminal(local, f"run {path} --target {acker.target}", columns=200)
    assert terminal.finish() == 1
    assert terminal.text.splitlines() == [
        "FAIL [b]quiet",
        f"     {path}:5: expected no ack for 20s; the nearest: 'ack 1'",
        "1 failed",
    ]


def test_variables_repeats_and_raw_bytes(local, acker, script):
    path = script("""
vars: {rounds: 5, base: 7}
steps:
  - repeat: $rounds
    steps:
      - repeat: 3
        steps: [{wait: 1ms}]
      - {send: ping, fields: {msg_seq: "${base}0$n"}}
      - {expect: ack, within: 20s, save: {last: msg_seq}}
  - {send: ping, fields: {msg_seq: $last}, peer: other}
  - send_hex: "08 09 12 00"
  - {expect: ack, where: msg_seq == 9, within: 20s}
""")
    assert local.run(f"run {path} --target {acker.target} --var rounds=2").code == 0
    assert [GameMessage.FromString(each).msg_seq for each in acker.received] == [701, 702, 702, 9]


def test_a_closed_port_does_not_pass_for_silence(lan, script):
    result = lan.host().run("run --target 127.0.0.1:5000", script(f"{PING}  - expect_no: ack"))
    assert result.code == 1
    assert "port closed" in result.out


def test_nothing_is_sent_unless_every_script_is_valid_and_there_is_a_test(local, script):
    server = local.socket()
    run = f"run --target {address_of(server)}"
    good = script(f"{PING}  - expect: ack", "good.yaml")
    assert local.run(run, good, script("steps: [{send: pong}]")).is_one_line_error(2, "t.yaml:1:")
    assert local.run(run, script("# later\n")).is_one_line_error(2, "there is no test in")
    assert local.run(run, good, "--var", "x=1").is_one_line_error(2, "unknown variable 'x'")
    assert local.run(run, good, "--dry-run").code == 0
    assert drain(server) == []


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("- send: ping", ":1: a script is a mapping"),
        ("steps: []", ":1: steps must be a list"),
        ("format: 2\nsteps: [join]", ":1: format is 2"),
        ("name: a\nstep: []", ":2: unknown key 'step'; did you mean 'steps'?"),
        ("steps:\n\t- send: ping", ":2: found character"),
        (PING, ":1: 't' expects nothing"),
        (f"{PING}    expect: ack", ":2: send and expect need a step each"),
        (f"{PING}    fields: {{number: 1}}", ":2: unknown PingMsg field 'number'"),
        (f"{PING}  - expect: acks", ":3: unknown message type 'acks'; did you mean 'ack'?"),
        (f"{PING}  - expect: ack\n    where:", ":4: where needs a value"),
        (f"{PING}  - expect: ack\n    where: sender == 1", ":3: bad where: unknown field"),
        (f"{PING}  - expect: ack\n    where: msg_seq == $x", ":3: unknown variable 'x'"),
        (f"{PING}  - expect: ack\n    within: soon", ":3: 'soon' is not a duration"),
        (f"{PING}  - expect: ack\n    save: {{x: seq}}", ":3: bad save: unknown field 'seq'"),
        (f"{PING}  - expect_no: ack\n    peer: bob", ":3: peer 'bob' has sent nothing"),
        (f"{PING}  - wait: 61m", ":3: 61m is over the limit"),
        (f"{PING}  - repeat: 0\n    steps: [join]", ":3: repeat takes a number from 1"),
        ("steps:\n  - send_hex: [8]", ":2: send_hex takes hex digits"),
        ("steps:\n  - join: {viewer: no}", ":2: viewer is true or false"),
        ("steps:\n  - join\n  - join", ":3: the unnamed peer has joined already"),
        ("steps:\n  - join\n  - leave: bob", ":3: leave takes no value"),
        ("steps:\n  - join\n  - {leave: , peer: bob}", ":3: peer 'bob' has not joined"),
        ("steps: [join]".encode("utf-16"), "is not UTF-8 text"),
    ],
)
def test_a_mistake_is_named_with_its_line(script, text, complaint):
    with pytest.raises(UsageError) as error:
        Suite(parse_target("127.0.0.1:1"), [str(script(text))], {})
    assert complaint in str(error.value)


@pytest.mark.parametrize("scheme", ["udp", "snake", "hpw", "http", "mqtt", "duxit"])
def test_a_peer_that_has_sent_nothing_cannot_expect(script, scheme):
    with pytest.raises(UsageError, match="has sent nothing"):
        Suite(parse_target(f"{scheme}://127.0.0.1:1"), [str(script("steps: [expect: x]"))], {})


def test_a_tcp_server_may_speak_first(script):
    suite = Suite(parse_target("tcp://127.0.0.1:1"), [str(script("steps: [expect: data]"))], {})
    assert len(suite.tests) == 1


def test_aliases_cannot_blow_a_script_up(script):
    levels = [f"  a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]" for n in range(9)]
    with pytest.raises(UsageError, match="over the limit of 100,000 values"):
        read_tests(str(script("\n".join(["vars:", "  a0: &a0 1", *levels, "steps: [join]"]))))


def test_a_script_saved_on_windows_reads_the_same(script):
    text = (ROOT / "docs/scripts/snake/two-players.yaml").read_text()
    clean = read_tests(str(script(text)))
    assert read_tests(str(script(text.replace("\n", "\r\n").encode("utf-8-sig")))) == clean


@pytest.mark.parametrize("where", ["name == $who", 'name == "$who"'])
def test_a_saved_value_cannot_change_an_expression(where):
    who = "\" or 'x' or \""
    assert fill_expression(where, {"who": who}) == f"name == {who!r}"
