"""What a script's values become, and which of them a failure may show."""

import pytest

from netkit.engine.known_secrets import KnownSecrets
from netkit.engine.target import parse_target, without_password, without_passwords_of
from netkit.errors import UsageError
from netkit.profile import Profile
from netkit.profile.game import ProtobufGame
from netkit.tools.run.dry_client import DryClient
from netkit.tools.run.runner import ScriptRunner
from netkit.tools.run.script import read_tests
from tests.support.peers import Responder, run_node
from tests.support.schemas import schema_of
from tests.support.web import read, response

PROTO = """
syntax = "proto3";
message M {
  string name = 1; int64 n = 2; string password = 3; string card = 4 [debug_redact = true];
  map<string, string> tags = 5; bool on = 6;
}
"""
PROFILE = Profile.of(ProtobufGame(schema=schema_of(PROTO)).with_types(["M"]))
TYPED = ["007", "1.10", "0x1F", "1e3", "1_000", "no", "true", "+1", "2024-01-02T03:04:05Z", "7"]


@pytest.fixture
def dry_run(tmp_path, monkeypatch):
    """The last argument of each send and join, and each `where`."""

    def dry_run(target, text):
        seen = []

        class Recording(DryClient):
            def send(self, message_type, route, /, **fields):
                super().send(message_type, route, **fields)
                seen.append(fields)

            def join(self, /, **options):
                seen.append(options)
                return super().join(**options)

            def send_bytes(self, payload):
                seen.append(payload)

            def expect(self, message_type, where, *, within):
                super().expect(message_type, where, within=within)
                seen.append(where)

        (tmp_path / "t.yaml").write_text(text)
        (test,) = read_tests(str(tmp_path / "t.yaml"))
        server = parse_target(f"{target}://127.0.0.1:1", PROFILE if target == "udp" else None)
        monkeypatch.setattr("netkit.tools.run.runner.DryClient", Recording)
        ScriptRunner(server, test, {}, KnownSecrets(server)).run()
        return seen

    return dry_run


@pytest.mark.parametrize("typed", TYPED)
@pytest.mark.parametrize(
    ("target", "step", "name"),
    [
        ("snake", "join: {name: %s}", "name"),
        ("snake", "{send: join, fields: {player_name: %s}}", "player_name"),
        ("udp", "{send: M, fields: {name: %s}}", "name"),
        ("mqtt", "{send: publish, fields: {topic: a, payload: %s}}", "payload"),
        ("mqtt", "join: {password: %s}", "password"),
        ("duxit", "join: {room: %s}", "room"),
    ],
)
def test_text_is_as_it_was_typed(dry_run, target, step, name, typed):
    script = f"vars: {{v: {typed}}}\nsteps:\n- {step % typed}"
    assert str(dry_run(target, script)[0][name]) == typed
    assert str(dry_run(target, f"vars: {{v: {typed}}}\nsteps:\n- {step % '$v'}")[0][name]) == typed


def test_one_variable_is_text_here_and_a_number_there(dry_run):
    script = """
    vars: {v: 0x1F}
    steps:
      - {send: M, fields: {name: 'a${v}', n: $v, tags: {007: $v}, on: true}}
      - {expect: M, where: name == $v and tags.a != "x"}
      - {expect: M, where: n == $v}
      - {expect: M, where: n == $v and name == $v}
      - send_hex: 0801
    """
    assert dry_run("udp", script) == [
        {"name": "a0x1F", "n": 31, "tags": {"007": "0x1F"}, "on": True},
        "name == '0x1F' and tags.a != \"x\"",
        "n == 31",
        "n == 31 and name == '0x1F'",
        b"\x08\x01",
    ]


def test_json_keeps_its_numbers(dry_run):
    script = "steps: [{send: request, fields: {json: {a: 1.10}, form: {a: 1.10}}}]"
    assert dry_run("http", script) == [{"json": {"a": 1.1}, "form": {"a": "1.10"}}]


def test_a_web_game_can_still_be_sent_a_number_for_text(dry_run):
    script = "steps: [{send: join player, fields: {roomID: 12}}]"
    assert dry_run("duxit", script) == [{"roomID": 12}]


@pytest.mark.parametrize(
    "script",
    [
        "steps: [{send: M, fields: {password: hunter2, n: hunter2}}]",
        "steps: [{send: M, fields: {card: hunter2, n: hunter2}}]",
        "vars: {a: hunter2}\nsteps: [{wait: $a}, {send: M, fields: {password: $a}}]",
        "vars: {token: hunter2}\nsteps: [{send: $token}]",
        'steps: [{send: M}, {expect: M, where: \'card == "hunter2" and n == "hunter2"\'}]',
        "steps: [{send: M, fields: {password: hunter2, password: b}}]",
    ],
)
def test_a_mistake_does_not_quote_a_secret(dry_run, script):
    with pytest.raises(UsageError) as caught:
        dry_run("udp", script)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("where", "shown"),
    [
        ("json.token == 'abcd' and name == 'ann'", "json.token == '***' and name == 'ann'"),
        ("'abcd' in headers[\"x-api-key\"]", "'***' in headers[\"x-api-key\"]"),
        ("password in ['abcd'] or pin == 1234", "password in ['***'] or pin == ***"),
        ("token.x == 1234 or token == 3", "token.x == 1234 or token == 3"),
    ],
)
def test_what_is_compared_with_a_secret_is_one(where, shown):
    secrets = KnownSecrets(parse_target("http://127.0.0.1"))
    secrets.learn_condition(where)
    assert secrets.hide(where) == shown


LEARNT = {
    "saved": "{expect: M, save: {kept: card}, within: 20s}",
    "sent": "{send: M, fields: {password: $kept}}",
    "compared": "{expect: M, where: card == $kept, within: 20s}",
}


@pytest.mark.parametrize("view", ["", "--json"])
@pytest.mark.parametrize("how", LEARNT)
def test_a_secret_is_in_no_report(local, tmp_path, how, view):
    secret = "hunter2" * 20  # a summary cuts it
    answers = {b"\x10\x01": b"\x22\x8c\x01" + secret.encode()}
    server = run_node(local, Responder(lambda payload: [(0, answers.get(payload, payload))]))
    (tmp_path / "m.proto").write_text(PROTO)
    (tmp_path / "t.yaml").write_text(f"""
    vars: {{kept: {"none" if how == "saved" else secret}}}
    steps:
      - {{send: M, fields: {{n: 1}}}}
      - {LEARNT[how]}
      - {{send: M, fields: {{name: $kept}}}}
      - {{expect_no: M, where: name == $kept and len(name) == 140, for: 20s}}
    """)
    result = local.run(
        f"run {tmp_path}/t.yaml --target {str(server).rpartition('/')[2]}"
        f" --proto {tmp_path}/m.proto {view} --junit {tmp_path}/r.xml --html {tmp_path}/r.html"
    )
    shown = [result.out, (tmp_path / "r.xml").read_text(), (tmp_path / "r.html").read_text()]
    assert all("expected no M" in each for each in shown)
    assert "hunter" not in "".join(shown) + result.err


@pytest.mark.parametrize(
    "text",
    [
        "mqtt://ann:hunter2@host:x",
        "mqtt://ann:hunter2/a@host",
        "mqtt://ann:12/hunter2@host",
        "mqtt://a@b:hunter2#?@:@host:0",
        "snake://ann:hunter2@host",
        "ann:hunter2@host",
        "ann:hunter2://a@host",
        "mqtt:/ann:hunter2@host",
        "http://host:x/?token=hunter2",
    ],
)
def test_a_bad_target_is_not_echoed_with_its_password(text):
    with pytest.raises(UsageError) as caught:
        parse_target(text)
    assert "hunter2" not in str(caught.value)


def test_the_rest_of_a_target_is_still_shown():
    assert without_password("mqtt://ann:a/b@c@host:1") == "mqtt://ann:***@host:1"


def test_a_target_in_the_wrong_place_is_masked_in_the_error():
    shown = without_passwords_of(["run", "mqtt://ann:a//b@host"], "mqtt:/ann:a/b@host: no file")
    assert shown == "mqtt:/ann:***@host: no file"


def test_a_cookie_that_came_is_masked_on_its_own():
    secrets = KnownSecrets(parse_target("http://127.0.0.1"))
    secrets.learn_message(*read([response(set_cookie="id=hunter2; Path=/")]))
    assert secrets.hide("hello hunter2") == "hello ***"
