"""Arguments, files and streams, with what Windows does to them put in."""

import errno
import io
import os
import sys
from pathlib import Path

import click
import pytest

from netkit import cli, files
from netkit.capture.reader import open_capture
from netkit.capture.writer import CaptureWriter
from netkit.cli import options
from netkit.cli.options.data import json_values
from netkit.cli.options.headings import HeadedCommand
from netkit.errors import NetkitError
from netkit.net.system.shell import command_line
from netkit.output import pipe

CREATE_PRIVATE = "netkit.net.system.windows.create_private"


@pytest.fixture
def windows(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")


@pytest.fixture
def parse(windows, tmp_path, monkeypatch):
    """Parse arguments as a command does on Windows, in a folder of captures."""
    for name in ("b.pcap", "a.pcap", "[a].pcap"):
        (tmp_path / name).touch()
    monkeypatch.chdir(tmp_path)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, "home")
    params = [
        click.Argument(["paths"], nargs=-1, type=options.FILE),
        click.Option(["--out"], type=options.FILE),
        click.Option(["--text"]),
    ]
    command = HeadedCommand("any", params=params)
    return lambda *arguments: command.make_context("any", list(arguments)).params


@pytest.mark.parametrize(
    ("typed", "paths"),
    [
        ("?.pcap", ("a.pcap", "b.pcap")),
        ("[a].pcap", ("[a].pcap",)),
        ("*.none", ("*.none",)),
        ("~/a.pcap", ("home/a.pcap",)),
        ("~lock.pcap", ("~lock.pcap",)),
        ("$HOME", ("$HOME",)),
        ("http://[::1]/?a=*", ("http://[::1]/?a=*",)),
    ],
)
def test_file_arguments_are_expanded(parse, typed, paths):
    assert parse(typed)["paths"] == paths


def test_a_file_to_write_is_never_an_existing_one_by_wildcard(parse):
    assert parse("--out", "~/*.pcap")["out"] == "home/*.pcap"


def test_text_is_not_expanded(parse):
    assert parse("--text", "*.pcap")["text"] == "*.pcap"


def test_a_real_command_reads_files_by_wildcard(parse):
    command = cli.netkit.get_command(click.Context(cli.netkit), "stats")
    assert ("a.pcap", "b.pcap") in command.make_context("stats", ["?.pcap"]).params.values()


def test_a_command_with_a_protocols_name_reads_files_by_wildcard(parse):
    Path("mine.toml").write_text("not a profile")
    command = cli.netkit.get_command(click.Context(cli.netkit), "broadcast")
    with pytest.raises(NetkitError, match=r"mine\.toml"):
        command.make_context("broadcast", ["--profile", "*.toml"])


def test_json_that_has_lost_its_quotes_gets_advice(windows):
    with pytest.raises(NetkitError, match='use --data "@FILE"'):
        json_values("--data", "{x: 1}")


@pytest.mark.parametrize(
    ("word", "quoted"),
    [
        (r"C:\games\a.pcap", r"C:\games\a.pcap"),
        (r"C:\Ann's games\a&b.pcap", '"C:\\Ann\'s games\\a&b.pcap"'),
        ("a,b.pcap", '"a,b.pcap"'),
        ("Ann's $1.pcap", "'Ann''s $1.pcap'"),
        ("", "''"),
    ],
)
def test_a_command_to_copy(windows, word, quoted):
    assert command_line(["netkit", word]) == f"netkit {quoted}"


@pytest.mark.parametrize(
    ("use", "name", "number", "words"),
    [
        (open_capture, "", errno.EACCES, "is a directory"),
        (open_capture, "*.pcap", errno.EINVAL, "no such file"),
        (open_capture, "locked.pcap", errno.EACCES, "Permission denied"),
        (lambda path: CaptureWriter(str(path), overwrite=True), "", errno.EACCES, "Is a directory"),
        (lambda path: files.read_bytes(path, 1), "", errno.EACCES, "no such file"),
        (lambda path: files.write_bytes(path, b""), "", errno.EACCES, "Is a directory"),
    ],
)
def test_what_cannot_be_opened(windows, monkeypatch, tmp_path, use, name, number, words):
    def refuse(*_):
        raise OSError(number, os.strerror(number))

    with monkeypatch.context() as patch, pytest.raises(NetkitError, match=words):  # noqa: PT012
        patch.setattr(os, "open", refuse)
        patch.setattr(CREATE_PRIVATE, lambda _: False)
        use(tmp_path / name)


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_capture_is_a_new_private_file(windows, monkeypatch, tmp_path, overwrite):
    path, created = tmp_path / "out", []

    def create_private(name):
        path.touch(exist_ok=False)
        created.append(name)
        return True

    if overwrite:
        path.write_text("readable by all")
    monkeypatch.setattr(CREATE_PRIVATE, create_private)
    with CaptureWriter(str(path), overwrite=overwrite):
        assert created == [str(path)]


def test_piped_text_is_utf_8(windows, monkeypatch, tmp_path):
    monkeypatch.delenv("PYTHONIOENCODING", raising=False)
    with (tmp_path / "out").open("w", encoding="cp1251") as out, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", out)
        patch.setattr(sys, "stderr", out)
        pipe.prepare_streams()
        print("Змейка 🐍", end="", flush=True)
    assert (tmp_path / "out").read_bytes() == "Змейка 🐍".encode()


def test_a_closed_pipe_may_be_an_invalid_argument(windows, tmp_path):
    class Closed(io.FileIO):
        def write(self, data):
            raise OSError(errno.EINVAL, "Invalid argument")

    class ClosedPipe(pipe.Pipe, Closed):
        pass

    closings = []
    with (tmp_path / "out").open("wb") as out:
        ClosedPipe(out.fileno(), lambda: closings.append(1)).write(b"text")
    assert closings == [1]


def test_two_pipes_are_not_one_file_for_having_no_number():
    status = os.stat_result([0] * 10)
    assert not files.is_same_file(status, status)
