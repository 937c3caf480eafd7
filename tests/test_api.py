import signal
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest

from netkit import api
from netkit.net.poller import allow_open_files
from tests.support.hosts import TIME_LIMIT
from tests.support.needs import CAPTURES, ROOT
from tests.support.peers import Responder, run_node
from tests.support.profile_servers import serve_connections
from tests.support.snake import encode, parse
from tests.support.web_servers import serve_beadgame, serve_echo


def test_reading_a_capture():
    joins = api.read_capture(CAPTURES / "snake-game.pcap", where="join")
    assert [each.fields()["join"]["player_name"] for each in joins] == ["bob", "carol", "dave"]
    orbit = api.read_capture(CAPTURES / "orbit.pcap", profile=ROOT / "docs/orbit/orbit.toml")
    assert "thrust" in {each.type for each in orbit}


def test_the_manuals_example(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    exec((ROOT / "docs/reference/python.md").read_text().split("```")[1].removeprefix("python"), {})
    out = capsys.readouterr().out
    assert "41220 bob" in out
    assert "STEER-4 10.77.0.11:35668 [156," in out


def test_checking_a_capture():
    verdicts = api.check_capture(CAPTURES / "snake-probe.pcap", skip=["STEER"], strict=True)
    failed = {each.rule for each in verdicts if each.verdict == "fail"}
    assert failed >= {"PLR-2", "JOIN-8"}
    assert "STEER-4" not in failed
    with pytest.raises(api.NetkitError, match="no traffic to check"):
        api.check_capture(CAPTURES / "orbit.pcap")


def test_a_client_uses_each_message_once_and_forgets_what_came_before_a_send(local):
    def answer(payload):
        number = parse(payload).msg_seq
        return [(0, encode("error", number, error_message="\x1b[2J")), (0, encode("ack", number))]

    with api.connect(run_node(local, Responder(answer)), listen=False) as client:
        for number in (1, 2):
            client.send("ping", msg_seq=number)
            assert client.expect("ack", within=TIME_LIMIT).fields()["msg_seq"] == str(number)
        client.expect_no("ack", duration=0)
        client.expect_no("error", lambda message: message.fields()["msg_seq"] == "1", duration=0)
        with pytest.raises(AssertionError, match="expected state within") as error:
            client.expect("state", within=0.01)
    assert [message.type for message in error.value.nearest] == ["error"]
    assert "\x1b" not in str(error.value)
    with pytest.raises(api.NetkitError, match="closed"):
        client.send("ping")


def run_pytest(host, folder, text, *options):
    (folder / "test_it.py").write_text(text)
    argv = [*host.prefix, sys.executable, "-m", "pytest", "-q", *options]
    return subprocess.run(argv, cwd=folder, capture_output=True, text=True, timeout=120).stdout


def test_the_example_pytest_file_passes(lan, tmp_path):
    host, example = lan.host(), (ROOT / "docs/scripts/test_server.py").read_text()
    assert example in (ROOT / "docs/reference/python.md").read_text()
    target = host.serve("snake --tick 500ms").target
    assert "2 passed" in run_pytest(host, tmp_path, example, "--netkit-target", target)
    assert "give --netkit-target" in run_pytest(host, tmp_path, example)


def test_the_check_fixture_fails_with_the_broken_rule(lan, tmp_path):
    host = lan.host()
    target = host.serve("snake --tick 100ms --width 20 --height 20 --fault PLR-2").target
    text = f"""
import pytest

@pytest.fixture
def netkit_target():
    return {target!r}

def test_rules(netkit_check):
    netkit_check()
"""
    output = run_pytest(host, tmp_path, text)
    assert "1 failed" in output
    assert "fail PLR-2 for 127.0.0.1:" in output


def test_the_api_leaves_signal_handlers_alone(local, monkeypatch):
    target, changed = local.serve("snake").target, []
    monkeypatch.setattr(signal, "signal", lambda number, _: changed.append(number))
    with api.connect(target) as client:
        client.join()
    assert changed == []


@pytest.fixture
def high_descriptors():
    """Every descriptor up to 1,023 is taken."""
    allow_open_files(2048)
    with ExitStack() as stack:
        while stack.enter_context(socket.socket()).fileno() < 1024:
            pass
        yield


@pytest.mark.parametrize(
    ("scheme", "sent", "expected"),
    [("snake", "ping", "ack"), ("beadgame", "test", "test"), ("mqtt", "pingreq", "pingresp")],
)
def test_the_api_works_with_descriptors_above_1023(
    isolated, high_descriptors, scheme, sent, expected
):
    server = isolated.serve("snake") if scheme == "snake" else serve_beadgame(isolated)
    with api.connect(server.broker if scheme == "mqtt" else server.target) as client:
        client.send(sent)
        assert client.expect(expected, within=10).type == expected


@pytest.mark.parametrize("game", ["snake", "duxit"])
def test_expect_no_fails_once_the_server_is_dead(local, game):
    server = local.serve(f"{game} --port 0")
    with api.connect(server.target) as client:
        client.send("ping" if game == "snake" else "rooms")
        unwanted = "error" if game == "snake" else "enter room"
        client.expect_no(unwanted, duration=0.1)
        server.kill()
        with pytest.raises(api.ExpectationError, match="the server is not there"):
            client.expect_no(unwanted, duration=0.1)


def test_an_unmet_expectation_does_not_quote_a_secret(local):
    with api.connect(f"http://127.0.0.1:{serve_echo(local)}") as client:
        client.send("request")
        with pytest.raises(api.ExpectationError) as raised:
            client.expect("response", "json.token == 'hunter2'", within=0.1)
    assert "hunter2" not in str(raised.value)


@pytest.fixture
def flooded(local, monkeypatch):
    """A client whose inbox has dropped a `request`'s response, and kept later ones."""
    monkeypatch.setattr("netkit.core.inbox.INBOX_SIZE", 2)
    with api.connect(f"http://127.0.0.1:{serve_echo(local)}") as client:
        for path in ("/first", "/second", "/third"):
            client.send("request", path=path)
        yield client


def test_expect_no_does_not_pass_on_a_dropped_message(flooded):
    with pytest.raises(api.ExpectationError, match="1 message had to be dropped"):
        flooded.expect_no("response", lambda message: "/first" in str(message.fields()), duration=0)


def test_a_dropped_message_of_another_type_does_not_matter(flooded):
    flooded.expect_no("request", duration=0)


def test_an_unmet_expectation_says_that_the_server_hung_up(local):
    port = serve_connections(local, lambda connection: connection.recv(9))
    with api.connect(f"tcp://127.0.0.1:{port}") as client:
        client.send_bytes(b"x")
        with pytest.raises(api.ExpectationError, match="but the server closed the connection"):
            client.expect("data")
