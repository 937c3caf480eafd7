"""Running displays on a real pseudo-terminal: their keys, their columns and Ctrl-Z."""

import re

import pytest

from tests.support.captures import datagram, save
from tests.support.hosts import address_of
from tests.support.needs import CAPTURES
from tests.support.snake import encode
from tests.support.terminal import Shell, Terminal

GAME = CAPTURES / "snake-game.pcap"


def suspend(shell):
    shell.type("\x1a")
    shell.wait_for(lambda t: "Stopped" in t.text and t.text.endswith("prompt>"))
    assert shell.is_restored is True


def after_fg(shell):
    return shell.text.partition("prompt> fg")[2]


def test_send_shows_its_keys_and_takes_them_again_after_ctrl_z(local):
    shell = Shell(local, "send --keys", local.serve("snake").target, rows=60)
    shell.wait_for("our snake is heading")
    assert "arrows or WASD steer; q leaves" in shell.text
    assert shell.is_restored is False
    suspend(shell)
    shell.type("fg\n")
    shell.wait_for(lambda t: not t.is_restored)
    shell.type("q")
    shell.wait_for(lambda t: after_fg(t).endswith("prompt>"))
    assert shell.is_restored is True


def test_discover_survives_ctrl_z_shows_what_expired_and_leaves_on_q(lan):
    host = lan.host()
    server = host.serve("snake --name friday")
    shell = Shell(host, "discover --watch --protocol snake", rows=40)
    shell.wait_for("friday")
    suspend(shell)
    shell.type("fg\n")
    shell.wait_for(lambda t: "friday" in after_fg(t) and "q leaves" in after_fg(t))
    server.kill()
    shell.wait_for(f'{server.target} "friday" expired at')
    shell.type("q")
    shell.wait_for(lambda t: after_fg(t).endswith("prompt>"))
    assert shell.is_restored is True
    shell.type("echo code $?\n")
    shell.wait_for("code 0")


def test_pings_table_is_drawn_below_the_shells_lines_after_fg(local):
    shell = Shell(local, "ping -i 100ms -w 30 127.0.0.1:1 127.0.0.1:2", rows=40)
    shell.wait_for("port closed")
    suspend(shell)
    shell.type("fg\n")
    shell.wait_for(lambda t: "Jitter" in after_fg(t))
    assert "Stopped" in shell.text


def test_a_progress_line_leaves_the_cursor_at_ctrl_z(local):
    shell = Shell(local, "replay", GAME, "--to", address_of(local.socket()))
    shell.wait_for("% ")
    suspend(shell)
    shell.type("fg\n")
    shell.wait_for(lambda t: "% " in after_fg(t))


@pytest.mark.parametrize("others", ["", "udp://127.0.0.1:2"])
def test_ping_prints_an_error_once_for_each_target(local, others):
    terminal = Terminal(local, f"ping -c 3 -i 10ms udp://127.0.0.1:1 {others}")
    assert terminal.finish() == 1
    assert terminal.text.count("port closed") == 1 + bool(others)


def test_pings_times_stay_in_line(local):
    terminal = Terminal(local, "ping -c 11 -i 5ms", local.serve("snake").target)
    terminal.finish()
    rows = [line for line in terminal.text.splitlines() if re.search(r"seq +\d+: [\d.]+ ms", line)]
    assert len({row.rindex(":") for row in rows}) == 1


def assert_in_line(text):
    """Each row's two ends are under the one heading's."""
    (heading,) = (line for line in text.splitlines() if "From" in line)
    lines = (line for line in text.splitlines() if re.match(r" *\d", line))
    rows = [list(re.finditer(r"[\d.]{7,}:\d+", line)) for line in lines]
    starts = [(row[0].start(), row[1].start()) for row in rows if len(row) == 2]
    assert len(starts) > 1
    assert set(starts) == {(heading.index("From"), heading.index("To"))}


@pytest.mark.parametrize(
    "command",
    [
        "send 127.0.0.1:7000 ping",
        f"replay {GAME} --to 127.0.0.1:7000 --all --where join --topspeed",
    ],
)
def test_requests_and_replies_stay_in_line(lan, command):
    (host := lan.host()).serve("snake --port 7000")
    terminal = Terminal(host, command, rows=500)
    terminal.finish()
    assert_in_line(terminal.text)


def test_a_proxys_rows_stay_in_line(lan):
    host = lan.host()
    server, client = host.socket(port=7000), host.socket()
    terminal = Terminal(host, "proxy --listen :7001 --to 127.0.0.1:7000")
    terminal.wait_for("relaying")
    client.sendto(encode("ping"), ("127.0.0.1", 7001))
    terminal.wait_for("ping")
    server.sendto(encode("ack"), server.recvfrom(100)[1])
    terminal.wait_for("ack")
    assert_in_line(terminal.text)


def test_decodes_rows_stay_in_line_as_frame_numbers_grow(local):
    terminal = Terminal(local, "decode --where 'frame < 9 or frame > 1150'", GAME, rows=200)
    terminal.finish()
    assert_in_line(terminal.text)


@pytest.mark.parametrize("count", [6, 40])
def test_a_long_summary_wraps_between_words(local, tmp_path, count):
    path = save(tmp_path / "x", [datagram(encode("error", error_message="marmalade " * count))])
    terminal = Terminal(local, "decode", path)
    terminal.finish()
    shown = local.run("decode", path).out.count("marmalade")
    assert terminal.text.count("marmalade") == shown > 5
