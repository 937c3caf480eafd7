import shutil
import subprocess
import sysconfig
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.support.hosts import TIME_LIMIT
from tests.support.needs import CAPTURES, need


def commands(local):
    jobs = local.run("--help").out.partition("Start here:")[2]
    return [line.split()[0] for line in jobs.splitlines() if line.startswith("  ")]


def imported_by(local, command):
    lines = local.run(command, env={"PYTHONPROFILEIMPORTTIME": "1"}).err.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


def test_help_imports_nothing_heavy(local):
    modules = imported_by(local, "--help")
    assert "click" in modules
    assert not modules & {"scapy", "google", "rich"}


def test_decoding_a_file_into_a_pipe_imports_only_what_it_needs(local):
    modules = imported_by(local, f"decode {CAPTURES}/snake-game.pcap")
    assert "google" in modules
    assert not modules & {"scapy", "rich", "grpc_tools", "psutil"}
    assert not modules & {
        "aiohttp",
        "paho",
        "socketio",
        "engineio",
        "asyncio",
        "ssl",
    }


def test_decoding_udp_imports_nothing_for_tcp_clients_or_faulty_messages(local):
    modules = imported_by(local, f"decode {CAPTURES}/snake-game.pcap")
    unwanted = {
        "netkit.capture.tcp",
        "netkit.carriers.connections",
        "netkit.core.commands",
        "netkit.core.session",
        "netkit.output.tree",
        "netkit.query.paths",
        "netkit.wire.hexdump",
        "netkit.wire.protobuf.audit",
        "netkit.wire.secrets",
    }
    assert all(map(find_spec, unwanted))
    assert modules & unwanted == set()


def test_every_command_has_examples_and_json(local):
    names = commands(local)
    assert len(names) >= 8
    for name in names:
        text = local.run(name, *(["snake"] if name in ("serve", "broadcast") else []), "--help").out
        assert f"netkit {name}" in text.partition("Example")[2]
        assert "--json" in text
        assert [line for line in text.splitlines() if len(line) > 80] == []


@pytest.mark.parametrize(
    ("typed", "offer"),
    [
        ("dec", "plain,decode"),
        ("serve du", "plain,duxit"),
        ("serve duxit --t", "plain,--time-scale"),
        ("decode --protocol mq", "plain,mqtt"),
        ("check --junit re", "file,re"),
        ("ping --profile ga", "file,ga"),
    ],
)
def test_the_shell_can_complete(local, typed, offer):
    asked = {"COMP_WORDS": f"netkit {typed}", "COMP_CWORD": str(len(typed.split()))}
    assert local.run("", env={"_NETKIT_COMPLETE": "bash_complete", **asked}).out == f"{offer}\n"


def test_the_console_script_runs():
    script = shutil.which("netkit", path=sysconfig.get_path("scripts"))
    need(script, "netkit to be installed")
    assert subprocess.check_output([script, "--version"], text=True).startswith("netkit 0.")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("decod", "did you mean 'decode'"),
        ("--nonsense", "--nonsense"),
        ("decode", "Give one source"),
        ("ping snake://", "bad target"),
        ("ping 127.0.0.1:99999", "not a port"),
        ("ping gopher://127.0.0.1:1", "unknown protocol"),
        ("ping 127.0.0.1:1 -i fast", "not a duration"),
        ("ping 127.0.0.1:1 --max-loss 120%", "not a percentage"),
        ("ping -6 127.0.0.1:1", "cannot resolve"),
        ("send 127.0.0.1:1", "Give a message TYPE"),
        ("send 127.0.0.1:1 join --data {", "not valid JSON"),
        ("send 127.0.0.1:1 steer --keys", "needs a terminal"),
        ("replay x.pcap", "--to"),
        ("serve chess", "unknown protocol"),
        ("serve snake --width 5", "--width"),
        ("serve snake --tick 500", "a bare number is seconds"),
    ],
)
def test_bad_usage_is_one_line_and_exit_code_2(local, command, cause):
    assert local.run(command).is_one_line_error(2, cause)


@pytest.mark.parametrize("flags", ["", "--json"])
def test_a_closed_pipe_ends_quietly(local, flags):
    argv = local.argv(f"decode {flags}", *[CAPTURES / "snake-game.pcap"] * 20)
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""
        assert process.wait(TIME_LIMIT) == 0


def test_output_that_cannot_be_written_is_exit_code_3(local):
    need(Path("/dev/full").exists(), "/dev/full")
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(
            local.argv("decode --hex 08011200"), stdout=full, stderr=subprocess.PIPE
        )
    assert done.returncode == 3
    assert done.stderr == b"netkit: No space left on device\n"
