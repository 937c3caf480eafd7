import gzip

import pytest

from tests.support.captures import CLIENT, SERVER, datagram, frames_in, save
from tests.support.needs import CAPTURES
from tests.support.snake import encode, join
from tests.support.terminal import Terminal

GAME = CAPTURES / "snake-game.pcap"
NAMES = ["[/clan]Bob", "\x1b[2Jred", "two\nlines", "c1\x9b2J", "\u202eevil", ":smile: Åsa"]
SHOWN = ["[/clan]Bob", r"\x1b[2Jred", r"two\nlines", r"c1\x9b2J", r"\u202eevil", ":smile: Åsa"]


@pytest.fixture
def hostile(tmp_path):
    return save(tmp_path / "names.pcap", [datagram(join(name=name)) for name in NAMES])


def test_the_json_record(local):
    (record,) = [r for r in local.run("decode --json", GAME).records if r["frame"] == 134]
    assert record.pop("time") == pytest.approx(frames_in(GAME)[133].time_ns / 1e9, abs=1e-6)
    assert record == {
        "frame": 134,
        "src": "10.77.0.12:41220",
        "dst": "10.77.0.11:36922",
        "transport": "udp",
        "protocol": "snake",
        "type": "steer",
        "length": 10,
        "fields": {"msg_seq": "1", "steer": {"direction": "UP"}, "sender_id": 2, "receiver_id": 1},
        "problems": [],
    }


def test_a_pipe_gets_plain_lines_and_nothing_else(local):
    result = local.run("decode --count 14", GAME)
    assert result.code == 0
    assert result.err == ""
    assert len(result.out.splitlines()) == 14
    assert result.out.startswith(
        '1 0.000000 10.77.0.11:36922 > 239.192.0.4:9192 snake announcement "lab-arena"'
    )


def test_a_terminal_gets_a_coloured_table_that_fits(local):
    terminal = Terminal(local, "decode --count 13", GAME)
    assert terminal.finish() == 0
    lines = terminal.text.splitlines()
    assert lines[0].split() == ["No.", "Time", "From", "To", "Message", "(snake)"]
    state = next(line for line in lines if line.startswith("   19"))
    assert state.index("state #7, 2 snakes") == lines[0].index("Message")
    assert terminal.screen.buffer[1][lines[0].index("From")].fg != "default"


def test_no_color_is_honoured(local):
    terminal = Terminal(local, "decode --count 5", GAME, env={"NO_COLOR": "1"})
    terminal.finish()
    assert {char.fg for row in terminal.screen.buffer.values() for char in row.values()} == {
        "default"
    }


def test_hex_with_the_field_tree(local):
    assert local.run("decode -v --hex '08 01 1a 02 08 03'").out.splitlines() == [
        "snake steer LEFT",
        "    msg_seq: 1",
        "    steer: {direction: LEFT}",
    ]


def test_a_malformed_datagram_shows_its_offset_reason_and_hex(local, tmp_path):
    path = save(tmp_path / "x", [datagram(encode("ping")), datagram(b"\x08\x01\x1a\x05\x08")])
    line = local.run("decode", path).out.splitlines()[1]
    assert line.endswith(
        "malformed, 5 bytes: 08011a0508 ! offset 2: field 3 needs 5 bytes but has 1"
    )


def test_unrecognised_traffic_is_counted_shown_or_forced(local, tmp_path):
    path = save(
        tmp_path / "x",
        [datagram(encode("ping")), datagram(b"\x08\x01", "10.0.0.7:7", "10.0.0.8:8")],
    )

    def protocols(flags):
        return [record["protocol"] for record in local.run(f"decode --json {flags}", path).records]

    assert "not recognised: 1 UDP datagram" in local.run("decode", path).err
    assert protocols("") == ["snake"]
    assert protocols("--all") == ["snake", "raw"]
    assert protocols("--protocol raw") == ["raw", "raw"]
    assert protocols("--protocol snake:8") == ["snake", "snake"]


def test_a_capture_with_no_messages_is_a_negative_answer(local, tmp_path):
    assert local.run("decode", save(tmp_path / "x", [datagram(b"hello", SERVER, CLIENT)])).code == 1


def test_standard_input_is_shown_as_it_arrives(local, tmp_path):
    data = save(
        tmp_path / "x", [datagram(encode("ping", 1)), datagram(encode("ping", 2))]
    ).read_bytes()
    process = local.start("decode - --json")
    for part, number in ((data[:-10], 1), (data[-10:], 2)):
        process.popen.stdin.write(part)
        process.popen.stdin.flush()
        process.await_line(f'"msg_seq":"{number}"')
    assert process.finish().code == 0


def test_gzip_on_standard_input(local):
    assert (
        local.run("decode -", stdin=gzip.compress(GAME.read_bytes())).out
        == local.run("decode", GAME).out
    )


@pytest.mark.parametrize("flags", ["", "-v"])
def test_names_stay_text_in_a_pipe_and_on_a_terminal(local, hostile, flags):
    piped = local.run(f"decode {flags}", hostile).out
    terminal = Terminal(local, f"decode {flags}", hostile, rows=80)
    terminal.finish()
    assert all(line.isprintable() for line in piped.split("\n"))
    for shown in SHOWN:
        assert f'join as "{shown}"' in piped
        assert f'join as "{shown}"' in terminal.text


def test_names_survive_json_with_no_raw_control_character(local, hostile):
    result = local.run("decode --json", hostile)
    assert [record["fields"]["join"]["player_name"] for record in result.records] == NAMES
    assert all(line.isprintable() for line in result.out.split("\n"))


def test_names_survive_an_output_that_is_not_utf8(local, hostile):
    assert r"\xc5sa" in local.run("decode", hostile, env={"PYTHONIOENCODING": "ascii"}).out


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "no such file"), (b"", "is empty"), (b"GIF89a, and more", "not a pcap")],
)
def test_a_file_that_is_no_capture(local, tmp_path, content, cause):
    if content is not None:
        (tmp_path / "x.pcap").write_bytes(content)
    result = local.run("decode", tmp_path / "x.pcap", "--write", tmp_path / "out")
    assert result.is_one_line_error(2, cause)
    assert not (tmp_path / "out").exists()


def test_a_capture_cut_short_shows_its_whole_packets_first(local, tmp_path):
    (tmp_path / "cut").write_bytes(GAME.read_bytes()[:50_000])
    result = local.run("decode", tmp_path / "cut")
    assert result.is_one_line_error(1, "cut short after frame")
    last_whole = int(result.err.split("frame ")[1].split(";")[0])
    expected = [
        line
        for line in local.run("decode", GAME).out.splitlines()
        if int(line.split()[0]) <= last_whole
    ]
    assert result.out.splitlines() == expected != []


def test_one_bad_file_does_not_hide_the_next(local, tmp_path):
    result = local.run("decode --json --count 1", tmp_path / "missing", GAME)
    assert result.code == 2
    assert [record["file"] for record in result.records] == [str(GAME)]


def test_write_replaces_a_file_only_when_forced_and_never_its_input(local, tmp_path):
    out = tmp_path / "out.pcapng"
    out.write_text("precious")
    assert local.run("decode", GAME, "--write", out).is_one_line_error(2, "--force")
    assert local.run("decode", out, "--write", out, "--force").is_one_line_error(2, "being read")
    assert out.read_text() == "precious"
    assert local.run("decode", GAME, "--write", out, "--force").code == 0
    assert frames_in(out) == frames_in(GAME)
