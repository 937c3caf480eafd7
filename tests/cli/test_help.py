"""How the help is arranged, and that a flag means the same in every command."""

import re
from collections import defaultdict

import click
import pytest
from click.testing import CliRunner

from netkit import cli

COMMANDS = {name: cli.netkit.get_command(None, name) for name in cli.netkit.list_commands(None)}


@pytest.fixture(autouse=True)
def streams_left_alone(monkeypatch):
    monkeypatch.setattr(cli, "outlive_reader", lambda: None)


def help_of(command):
    result = CliRunner().invoke(cli.netkit, [*command.split(), "--help"], prog_name="netkit")
    assert result.exit_code == 0
    return result.output


def section(text, heading):
    return re.search(rf"^{heading}.*:\n((?:  .*\n)+)", text, re.MULTILINE)[1]


@pytest.mark.parametrize("command", ["", "send mqtt", "serve", "serve hpw"])
def test_help_fits_80_columns(command):
    assert max(map(len, help_of(command).splitlines())) <= 80


@pytest.mark.parametrize(
    ("job", "command"),
    [("Find why a game", "doctor"), ("Read a capture", "decode"), ("Test a server", "check")],
)
def test_commands_are_listed_by_job(job, command):
    assert section(help_of(""), job).split()[0] == command


def test_send_only_names_each_protocols_options():
    text = help_of("send")
    assert re.search(r"mqtt +--topic --subscribe --qos", section(text, "Only for one protocol"))
    assert "The QoS" not in text


@pytest.mark.parametrize("named", ["mqtt", "mqtts://127.0.0.1 publish"])
def test_send_explains_the_options_of_the_protocol_that_is_named(named):
    text = help_of(f"send {named}")
    assert "The QoS" in section(text, "Only for mqtt")
    assert "--viewer" not in text


def test_a_flag_has_the_same_spellings_in_every_command():
    spellings = defaultdict(set)
    for command in COMMANDS.values():
        for option in (each for each in command.params if isinstance(each, click.Option)):
            short = [flag for flag in option.opts if not flag.startswith("--")]
            long = [flag for flag in option.opts if flag.startswith("--")]
            for flag in short:
                spellings[flag].add(tuple(long))
            for flag in long:
                spellings[flag].add(tuple(short))
    assert {flag: found for flag, found in spellings.items() if len(found) > 1} == {}


@pytest.mark.parametrize("command", ["decode", "stats", "watch", "check"])
def test_commands_that_read_traffic_share_their_options(command):
    flags = {flag for param in COMMANDS[command].params for flag in param.opts}
    shared = "--interface --bpf -w --protocol --where --profile --tls-keylog --show-secrets"
    assert flags >= set(shared.split())


@pytest.mark.parametrize("command", COMMANDS)
def test_no_example_relies_on_single_quotes_which_cmd_lacks(command):
    examples = COMMANDS[command].help.partition("Examples:")[2]
    assert "'" not in re.sub('"[^"]*"', "", examples)
