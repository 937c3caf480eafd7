"""Every command that reads traffic takes the same sources."""

import re

import psutil
import pytest

from netkit import api
from tests.support.hosts import drain, wait_until
from tests.support.needs import CAPTURES
from tests.support.snake import encode
from tests.support.web_servers import mosquitto


def started(host, command, *more):
    process = host.start(command, *more)
    process.await_line("capturing on lo", stream="err")
    return process


def send_pings(host, count):
    server, client = host.socket(port=7000), host.socket()
    for number in range(count):
        client.sendto(encode("ping", number + 1), server.getsockname())


def test_decode_reads_an_interface_until_ctrl_c(lan):
    process = started(host := lan.host(), "decode lo --json")
    send_pings(host, 3)
    result = process.interrupt()
    assert (result.code, [each["type"] for each in result.records]) == (0, ["ping"] * 3)


def test_stats_reads_an_interface_for_a_duration(lan):
    process = started(host := lan.host(), "stats lo --duration 2s")
    send_pings(host, 17)
    result = process.finish()
    assert result.code == 0
    assert float(re.match(r"17 messages in (\S+) s", result.out)[1]) >= 1.5  # it cannot be less


def test_check_judges_an_interface_as_it_does_the_saved_capture(lan, tmp_path):
    process = started(host := lan.host(), "check lo --json --write", tmp_path / "saved.pcapng")
    send_pings(host, 3)
    live = [(each["rule"], each["verdict"]) for each in process.interrupt().records]
    assert ("WIRE-1", "pass") in live
    assert live == [(v.rule, v.verdict) for v in api.check_capture(tmp_path / "saved.pcapng")]


def test_learn_reads_an_interface_and_leaves_no_capture_behind(lan, tmp_path):
    host = lan.host()
    (scratch := tmp_path / "scratch").mkdir()
    process = host.start_program(
        ["env", f"TMPDIR={scratch}", *host.argv("learn lo --out", tmp_path / "game")]
    )
    process.await_line("capturing on lo", stream="err")
    send_pings(host, 100)
    (saved,) = wait_until(lambda: list(scratch.glob("*/*")))
    assert saved.stat().st_mode & 0o077 == 0
    result = process.interrupt()
    assert result.code == 0, result.err
    assert "netkit decode lo --profile" in result.out + result.err
    assert "7000" in (tmp_path / "game/profile.toml").read_text()
    assert not list(scratch.iterdir())


def test_learn_refuses_to_replace_files_before_it_captures(lan, tmp_path):
    (tmp_path / "profile.toml").touch()
    assert lan.host().run("learn lo --out", tmp_path).is_one_line_error(2, "add --force")


def test_decode_and_stats_join_a_target(lan):
    host = lan.host()
    target = host.serve("snake --tick 100ms").target.replace("snake://127.0.0.1", "localhost")
    stats = host.start(f"stats {target} -w 1500ms")
    decode = host.run(f"decode {target} --where state -c 2 --json")
    assert (decode.code, [each["type"] for each in decode.records]) == (0, ["state"] * 2)
    result = stats.finish()
    assert result.code == 0
    assert "state" in result.out


@pytest.mark.parametrize("command", ["decode", "stats", "watch", "check"])
def test_localhost_is_a_target_for_every_command(lan, command):
    result = lan.host().run(f"{command} localhost")
    assert result.is_one_line_error(1, "heard no announcement from 127.0.0.1")


def test_a_target_that_is_lost_fails_after_its_results(lan):
    result = lan.host().run("stats hpw://127.0.0.1:9")
    assert result.code == 1
    assert "127.0.0.1:9" in result.out
    assert "port closed" in result.err


@pytest.mark.parametrize("command", ["decode", "stats", "watch", "check"])
def test_a_mistyped_file_sends_nothing_to_a_host_of_its_name(lan, command):
    host = lan.host()
    host.set_hosts("127.0.0.1 run-17\n")
    listener = host.socket(port=40)
    assert host.run(f"{command} run-17:40").is_one_line_error(2, "no such file or interface")
    assert drain(listener) == []


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("replay lo --to 127.0.0.1:9", "lo is an interface, and replay reads a capture"),
        ("learn localhost --out x", "localhost is a target, and learn reads a capture or an"),
        (f"stats {CAPTURES}/orbit.pcap -w 1s", "--duration is only for an interface or a target"),
        ("stats localhost --bpf udp", "--bpf is only for an interface"),
        ("check lo --profile game.toml", "`netkit run` runs yours"),
    ],
)
def test_a_source_or_option_that_does_not_apply(lan, command, complaint):
    assert lan.host().run(command).is_one_line_error(2, complaint)


@pytest.mark.parametrize("command", ["decode", "stats", "watch", "check", "learn"])
def test_the_local_fixture_refuses_an_interface(local, command):
    with pytest.raises(AssertionError, match="use the lan fixture"):
        local.argv(command, next(iter(psutil.net_if_addrs())))


@pytest.mark.parametrize("target", ["mqtt://127.0.0.1", "mqtt+ws://127.0.0.1:8080"])
def test_decode_subscribes_to_a_broker(isolated, tmp_path, target):
    settings = (
        "allow_anonymous true\nlistener 8080 127.0.0.1\nprotocol websockets\nsocket_domain ipv4"
    )
    mosquitto(isolated, tmp_path, settings)
    isolated.shell("mosquitto_pub -h 127.0.0.1 -t game/chat -m hello --retain")
    result = isolated.run(f"decode {target} -c 1 -w 20s --where", "type == 'publish'")
    assert result.code == 0, result.err
    assert "game/chat" in result.out
