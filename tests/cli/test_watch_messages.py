"""The inspector's list of messages, through a real terminal."""

import os
import re
import signal
import subprocess

import psutil
import pytest

from netkit.games.hpw.codec import encode
from tests.support.captures import datagram, frames_in, save
from tests.support.needs import CAPTURES
from tests.support.schemas import ORBIT
from tests.support.terminal import Terminal

SNAKE = CAPTURES / "snake-game.pcap"
UP, DOWN, RIGHT, LEFT, HOME, END, PAGE_DOWN = (f"\x1b[{key}" for key in (*"ABCDHF", "6~"))
ESCAPE, CLEAR_LINE = "\x1b[27u", "\x15"
"""Escape is in the kitty protocol's form, which cannot be taken for the start of another key."""


def reversed_text(terminal, rows, columns=range(80)):
    cells = (terminal.screen.buffer[y][x] for y in rows for x in columns)
    return " ".join("".join(cell.data if cell.reverse else " " for cell in cells).split())


def selected(terminal):
    return reversed_text(terminal, range(3, 12))


def press(terminal, keys, row):
    terminal.type(keys)
    terminal.wait_for(lambda t: re.match(row, selected(t)))


def click(terminal, text):
    y, line = next((y, line) for y, line in enumerate(terminal.screen.display) if text in line)
    place = f"\x1b[<0;{line.index(text) + 1};{y + 1}"
    terminal.type(f"{place}M{place}m")


def test_moving_filtering_and_jumping_in_a_capture(local):
    terminal = Terminal(local, "watch --speed 0.001", SNAKE)
    terminal.wait_for("broken rules")
    press(terminal, "\t" + END + UP + HOME, "!? ?1 0.000 .* announcement")
    terminal.wait_for("keep-alives and acks hidden")
    press(terminal, "a" + DOWN + DOWN + UP + PAGE_DOWN, r"!? ?1\d ")

    terminal.type('/typ == "steer"')
    terminal.wait_for("did you mean 'type'?")
    press(terminal, CLEAR_LINE + 'type == "steers\x7f"\r', "134 .* steer UP")
    press(terminal, ESCAPE + "c", "134 ")
    terminal.wait_for("10.77.0.11:36922 <> 10.77.0.12:41220")

    press(terminal, ESCAPE + "p", "! ?136 .* SEQ-1 ping")
    terminal.wait_for("! fail SEQ-1 for 10.77.0.13:56145")
    terminal.type("?")
    terminal.wait_for(lambda t: "filter, as --where" in t.text and "pause, or go on" in t.text)

    terminal.type(" " + END + "\t")
    terminal.wait_for(lambda t: re.search(r"\nbob +\S+ +MASTER", t.text))
    terminal.type("g134\r")
    terminal.wait_for(lambda t: re.search(r"bob +\S+ +DEPUTY(?s:.*)\nbob +\d+ UP", t.text))
    terminal.type(LEFT * 9)
    terminal.wait_for(lambda t: " 1 of " in t.text and "bob" not in t.text)
    press(terminal, "\t", "!? +1 0.000")


@pytest.mark.parametrize("env", [{}, {"NO_COLOR": "1"}], ids=["colour", "none"])
def test_a_field_lights_its_bytes_by_key_or_by_mouse(local, env):
    def lit(terminal):
        return reversed_text(terminal, range(13, 23), range(47, 71))

    options = "--where", 'type == "steer"'
    terminal = Terminal(local, "watch", SNAKE, *options, env=env)
    press(terminal, "", "134 ")
    terminal.wait_for("direction: UP")
    click(terminal, "steer: {")
    terminal.wait_for(lambda t: lit(t) == "08 01")
    terminal.type(RIGHT + DOWN)
    terminal.wait_for(lambda t: lit(t) == "01")
    terminal.type("f")
    terminal.wait_for('/fields.steer.direction == "UP"')
    terminal.type(ESCAPE + ESCAPE + "\x1b[<65;5;5M")  # the wheel
    terminal.wait_for(lambda t: selected(t) and not selected(t).startswith("134"))
    colours = {cell.fg for row in terminal.screen.buffer.values() for cell in row.values()}
    assert (colours == {"default"}) == bool(env)


def test_saving_asks_before_it_replaces_a_file(local, tmp_path):
    (path := tmp_path / "out").write_text("precious")
    options = "--profile", ORBIT / "orbit.toml", "--where", "thrust"
    terminal = Terminal(local, "watch", CAPTURES / "orbit.pcap", *options, columns=160)
    terminal.wait_for("thrust")
    terminal.type(f"s{path}\r")
    terminal.wait_for("press Enter again")
    assert path.read_text() == "precious"
    terminal.type("\r")
    terminal.wait_for(lambda t: re.search(r"saved \d+ message", t.text))
    assert f"in {len(frames_in(path))} frame" in terminal.text


def test_wire_text_is_neither_markup_nor_control(local, tmp_path):
    text = "[red]a[/]\x1b]0;x\x07"
    path = save(tmp_path / "a.pcap", [datagram(encode("chat", text=text))])
    terminal = Terminal(local, "watch --all", path)
    terminal.wait_for(r'chat "[red]a[/]\x1b]0;x\x07"')
    terminal.type("\r" + DOWN + "f")
    terminal.wait_for('/fields.text == "[red]a[/]')
    assert b"\x1b]0;x" not in terminal.raw


def test_a_pause_in_a_pipe_loses_nothing_and_keys_come_from_the_terminal(lan, tmp_path):
    data, (reader, writer) = (CAPTURES / "hpw-game.pcap").read_bytes(), os.pipe()
    terminal = Terminal(lan.host(), "watch -", stdin=reader, stderr=subprocess.DEVNULL)
    os.close(reader)
    with os.fdopen(writer, "wb", 0) as pipe:
        pipe.write(data[:5000])
        terminal.wait_for(lambda t: re.search(r"live +\d\d messages", t.text))
        terminal.type(" ")
        terminal.wait_for("paused")
        pipe.write(data[5000:])
        terminal.wait_for(lambda t: re.search(r"paused +\d\d of 1,112 messages", t.text))
        terminal.type(" ")
        terminal.wait_for("live  1,112 messages")
        terminal.type("q")
        assert terminal.finish() == 0
    assert terminal.is_restored is True


def test_ctrl_z_gives_the_terminal_back_until_it_is_continued(local):
    terminal = Terminal(local, "watch --where steer", SNAKE)
    terminal.wait_for(lambda t: "broken rules" in t.text and t.text.endswith("pause"))
    terminal.type("\x1a")
    process = psutil.Process(terminal.process.pid)
    terminal.wait_for(lambda t: process.status() == psutil.STATUS_STOPPED and t.is_restored)
    terminal.screen.reset()
    terminal.process.send_signal(signal.SIGCONT)
    terminal.wait_for(lambda t: "q quit" in t.text and "steer UP" in t.text and not t.is_restored)
    terminal.type("q")
    assert terminal.finish() == 0
    assert terminal.is_restored is True


def test_an_error_comes_after_the_terminal_is_restored(local):
    terminal = Terminal(local, "watch --where 'time > 3'", SNAKE)
    assert terminal.finish() == 2
    assert terminal.is_restored is True
    assert b"use elapsed" in terminal.raw.rpartition(b"\x1b[?1049l")[2]


def test_a_pipe_with_no_events_is_told_what_was_seen(local):
    result = local.run("watch --speed 1000 --protocol protobuf", SNAKE)
    assert (result.code, result.out) == (0, "")
    assert "saw 1,166 messages of protobuf, but no event" in result.err


def test_where_chooses_the_events_that_a_pipe_gets(local):
    result = local.run("watch --speed 1000 --where steer", SNAKE)
    assert {line.split()[1] for line in result.out.splitlines()} == {"pressed"}


def test_a_pipe_does_not_load_textual(local):
    imports = local.run("watch --speed 1000", SNAKE, env={"PYTHONPROFILEIMPORTTIME": "1"}).err
    assert ("click" in imports, "textual" in imports) == (True, False)
