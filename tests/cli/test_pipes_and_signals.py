"""Closed pipes, signals, and outputs that would replace an input."""

import os
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from tests.support.hosts import TIME_LIMIT, address_of
from tests.support.needs import CAPTURES, ROOT, signals

FAULTY = CAPTURES / "snake-probe.pcap"


def exit_code_into_a_closed_pipe(host, command):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        return subprocess.call(
            host.argv(command), stdout=pipe, stderr=pipe, timeout=TIME_LIMIT, cwd=ROOT
        )


@pytest.mark.parametrize("flags", ["", "--json"])
def test_a_closed_pipe_leaves_the_verdict_and_the_report(local, tmp_path, flags):
    report = tmp_path / "r.xml"
    assert exit_code_into_a_closed_pipe(local, f"check {FAULTY} --junit {report} {flags}") == 1
    assert ElementTree.parse(report).findall(".//failure")


@pytest.mark.parametrize("limit", ["-c 2", ""])
def test_a_closed_pipe_leaves_pings_verdict(local, limit):
    silent = address_of(local.socket())
    assert exit_code_into_a_closed_pipe(local, f"ping {silent} -i 50ms -W 50ms {limit}") == 1


def test_a_closed_pipe_leaves_a_scripts_verdict(local, tmp_path):
    (script := tmp_path / "s.yaml").write_text("steps: [{send: ping}, {expect: ack, within: 0.1}]")
    silent = address_of(local.socket())
    assert exit_code_into_a_closed_pipe(local, f"run {script} --target {silent}") == 1


def test_a_closed_pipe_does_not_cut_a_send_short(local):
    sink = local.socket()
    command = f"send udp://{address_of(sink)} text a b c -i 10ms -W 10ms"
    assert exit_code_into_a_closed_pipe(local, command) == 0
    assert [sink.recv(10) for _ in range(3)] == [b"a", b"b", b"c"]


@pytest.mark.parametrize("ending", signals("SIGTERM", "SIGHUP"))
def test_a_signal_ends_a_script_with_its_report(local, tmp_path, ending):
    (script := tmp_path / "s.yaml").write_text("steps: [{send: ping}, {expect: ack, within: 20}]")
    silent, report = local.socket(), tmp_path / "r.xml"
    process = local.start(f"run {script} --target {address_of(silent)} --junit {report}")
    silent.recv(100)
    assert process.interrupt(ending).code == 130
    assert ElementTree.parse(report).findall(".//failure")


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("in.pcap", "check {0}/in.pcap --html {0}/in.pcap"),
        ("in.pcap", "check {0}/in.pcap --junit {0}/link.pcap"),
        ("in.pcap", "decode {0}/in.pcap --write {0}/./in.pcap"),
        ("s.yaml", "run {0}/s.yaml --target 127.0.0.1:9 --junit {0}/s.yaml"),
        ("s.yaml", "run {0} --target 127.0.0.1:9 --html {0}/s.yaml"),
        ("d.json", "send 127.0.0.1:9 ping --data @{0}/d.json --write {0}/d.json"),
        ("orbit.toml", "proxy --to 127.0.0.1:9 --profile {0}/orbit.toml --write {0}/orbit.toml"),
        ("orbit.proto", "decode {0}/in.pcap --profile {0}/orbit.toml --write {0}/orbit.proto"),
        ("orbit.proto", "decode {0}/in.pcap --proto {0}/more.proto --write {0}/orbit.proto"),
    ],
)
def test_no_command_writes_over_its_input(local, tmp_path, name, command):
    shutil.copytree(ROOT / "docs" / "orbit", tmp_path, dirs_exist_ok=True)
    shutil.copy(FAULTY, tmp_path / "in.pcap")
    (tmp_path / "link.pcap").hardlink_to(tmp_path / "in.pcap")
    (tmp_path / "s.yaml").write_text("steps: [{send: ping}, {expect: ack}]")
    (tmp_path / "d.json").write_text("{}")
    (tmp_path / "more.proto").write_text('import "orbit.proto"; message More {}')
    before = (tmp_path / name).read_bytes()
    assert local.run(f"{command.format(tmp_path)} --force").is_one_line_error(2, "is being read")
    assert (tmp_path / name).read_bytes() == before


def test_standard_input_is_an_input_too(local, tmp_path):
    path = shutil.copy(FAULTY, tmp_path / "in.pcap")
    with path.open("rb") as file:
        argv = local.argv(f"decode - --write {path} --force")
        assert subprocess.run(argv, stdin=file, capture_output=True, cwd=ROOT).returncode == 2
    assert path.read_bytes() == FAULTY.read_bytes()


def test_two_outputs_need_two_files(local, tmp_path):
    result = local.run(f"check 127.0.0.1:9 --write {tmp_path}/a --html {tmp_path}/a")
    assert result.is_one_line_error(2, "need a file each")


@pytest.mark.parametrize(
    "command", ["decode -", "learn --out x", "serve", "replay --to 127.0.0.1:9"]
)
def test_a_misplaced_targets_password_is_not_echoed(local, command):
    result = local.run(f"{command} mqtt://ann:hunter2@127.0.0.1:1")
    assert result.code == 2
    assert "hunter2" not in result.err
