"""`check --exec`, several targets, and `--group`. Cinemania's probes are the quickest."""

import shlex
import socket
import sys
import time
from xml.etree import ElementTree

import psutil
import pytest

from netkit import api
from tests.support.needs import signals

TARGET = "cinemania://127.0.0.1:8123"
SERVE = f"{sys.executable} -m netkit serve cinemania --port 8123 --duration 1m"
CRASHING = """
import http.server, os
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        if "register" in self.path:
            print("Boom: password=hunter2x9", flush=True)
            os._exit(7)
        self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"success": 1, "games": []}')
    do_GET = do_POST
http.server.HTTPServer(("127.0.0.1", 8123), Handler).serve_forever()
"""


def by_rule(result):
    return {each["rule"]: each for each in result.records}


@pytest.fixture
def family(tmp_path):
    """A command with a child that ignores SIGTERM, and a function that gives that child."""
    path = tmp_path / "pid"

    def child():
        for _ in range(300):
            if path.exists() and path.read_text():
                return int(path.read_text())
            time.sleep(0.05)
        raise AssertionError("the command did not start")

    return f"(trap '' TERM; exec sleep 40 >/dev/null 2>&1) & echo $! > {path}; sleep 40", child


def has_ended(pid):
    for _ in range(100):
        try:
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.05)
    return False


def test_exec_starts_checks_and_stops_a_server(lan):
    host = lan.host()
    result = host.run(f"check {TARGET} --json --exec", SERVE)
    assert (result.code, by_rule(result)["ALIVE"]["verdict"]) == (0, "pass")
    assert by_rule(result)["EXEC"]["output"][0] == TARGET
    with pytest.raises(ConnectionRefusedError):
        host.socket(kind=socket.SOCK_STREAM).connect(("127.0.0.1", 8123))


def test_a_crash_and_the_last_output_are_in_every_report(lan, tmp_path):
    junit, page = tmp_path / "r.xml", tmp_path / "r.html"
    command = shlex.join([sys.executable, "-c", CRASHING])
    options = f"--rule CM-JOIN --junit {junit} --html {page} --exec"
    result = lan.host().run(f"check {TARGET} {options}", command)
    assert result.code == 1
    assert result.out.startswith("Incomplete. It stopped answering during the probe 'devices'.")
    failures = "".join(each.text for each in ElementTree.parse(junit).iter("failure"))
    for report in (result.out, failures, page.read_text()):
        assert "exited with code 7" in report
        assert "Boom: password=***" in report


@pytest.mark.parametrize(
    ("command", "detail"),
    [
        ("no-such-program", "The program exited with code 127."),
        ("kill -SEGV $$", "The program was ended by SIGSEGV."),
        ("true", "The program exited with code 0."),
    ],
)
def test_a_program_that_ends_before_it_serves(lan, command, detail):
    result = lan.host().run(f"check {TARGET} --json --exec", command)
    assert (result.code, by_rule(result)["EXEC"]["detail"]) == (1, detail)
    assert "no probe happened" in by_rule(result)["FINISHED"]["detail"]


def test_endless_output_is_cut_to_its_last_lines(lan):
    result = lan.host().run(f"check {TARGET} --json --exec", "seq 500000; false")
    assert by_rule(result)["EXEC"]["output"] == [str(n) for n in range(499971, 500001)]


def test_a_timeout_ends_the_whole_group_and_nothing_else(lan, family):
    host, (command, child) = lan.host(), family
    bystander = host.start_program(["sleep", "40"])
    result = host.run(f"check {TARGET} --wait 300ms --exec", command)
    assert (result.code, "Nothing served" in result.out) == (1, True)
    assert has_ended(child())
    assert bystander.popen.poll() is None


@pytest.mark.parametrize("number", signals("SIGINT", "SIGKILL"))
def test_the_group_ends_with_netkit(lan, family, number):
    command, child = family
    check = lan.host().start(f"check {TARGET} --exec", command)
    pid = child()
    check.interrupt(number)
    assert has_ended(pid)


def test_exec_refuses_a_target_that_is_served_already(lan, tmp_path):
    host = lan.host()
    host.socket(port=8123, kind=socket.SOCK_STREAM).listen()
    result = host.run(f"check {TARGET} --exec", f"touch {tmp_path}/ran")
    assert (result.code, "is served already" in result.err) == (3, True)
    assert not (tmp_path / "ran").exists()


def test_the_api_returns_a_crash_as_verdicts(isolated):
    verdicts = api.check_server(TARGET, exec="echo oops; exit 3")
    assert [(each.rule, each.verdict, each.output) for each in verdicts] == [
        ("EXEC", "fail", ["oops"]),
        ("FINISHED", "fail", ()),
    ]


def test_several_targets_get_a_table_and_a_missing_one_stops_no_other(lan):
    host = lan.host()
    first, second = (host.serve(f"cinemania --port {port}").target for port in (8123, 8124))
    result = host.run(f"check {first} cinemania://127.0.0.1:9 {second} --all --rule CM-JOIN")
    assert result.code == 1
    assert [line.split() for line in result.out.splitlines()[-3:]] == [
        ["Rule", "1", "2", "3"],
        ["CM-JOIN", "pass", "-", "pass"],
        ["FINISHED", "-", "fail", "-"],
    ]


def test_ctrl_c_stops_every_check(lan):
    host = lan.host()
    servers = [host.serve(f"snake --name {name}") for name in "ab"]
    check = host.start("check", *(each.target for each in servers))
    for server in servers:
        server.await_line("netkit 1")
    result = check.interrupt()
    assert (result.code, result.out.startswith("Incomplete. It was interrupted.")) == (130, True)


def test_a_client_and_its_check_meet_on_another_group(lan):
    host = lan.host()
    check = host.start("check --client --group 239.192.0.77:9300")
    check.await_line("snake://")
    assert host.run("discover --protocol snake").code == 1
    host.serve("snake --join any --group 239.192.0.77:9300").await_line("joined")


def test_serve_announces_only_on_its_group(lan):
    host = lan.host()
    server = host.serve("snake --group 239.192.0.77")
    assert host.run("discover --protocol snake").code == 1
    host.start("check 127.0.0.1 --group 239.192.0.77")
    assert server.await_line("netkit 1")
