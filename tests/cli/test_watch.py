import re

import pytest

from netkit import api
from netkit.games.hpw.codec import encode
from tests.support.needs import CAPTURES, signals
from tests.support.schemas import ORBIT
from tests.support.terminal import Terminal

SNAKE = CAPTURES / "snake-game.pcap"
ENTER, LEAVE = b"\x1b[?1049h", b"\x1b[?1049l"


def lit(terminal, player):
    """The highlighted keys in a player's row of the buttons table."""
    lines = terminal.screen.display
    top = next((y for y, line in enumerate(lines) if line.startswith("Player")), len(lines))
    y = next((y for y in range(top, len(lines)) if lines[y].startswith(player + " ")), None)
    if y is None:
        return None
    cells = (terminal.screen.buffer[y][x] for x in range(terminal.screen.columns))
    return "".join(cell.data if cell.bg != "default" else " " for cell in cells).split()


def message_count(terminal):
    found = re.search(r"([\d,]+)(?: of [\d,]+)? message", terminal.screen.display[0])
    return found and int(found[1].replace(",", ""))


def test_two_clients_find_the_server_by_broadcast_and_each_press_shows_against_its_player(lan):
    host, *clients = (lan.host(red=f"10.1.0.{n}/24") for n in (1, 2, 3))
    terminal = Terminal(host, "watch red")
    terminal.wait_for("Waiting")
    host.serve("hpw --bind 0.0.0.0 --name Host --rate 20")
    keyboards = []
    for client, name in zip(clients, ("Ann", "Bob"), strict=True):
        (found,) = client.run("discover --json --protocol hpw --duration 2.5s").records
        keyboards.append(
            client.start(
                f"send {found['target']} --name {name} --rate 20 --hold 1m buttons",
                {"Ann": "up+shoot", "Bob": "left"}[name],
            )
        )
    terminal.wait_for(lambda t: (lit(t, "Ann"), lit(t, "Bob")) == (["UP", "SHOOT"], ["LEFT"]))
    terminal.wait_for(
        lambda t: re.search(
            r"Host +10.1.0.1:49099 +server.*\n  Ann +10.1.0.2:\d+ +client .* ms +0%\n  Bob", t.text
        )
    )

    keyboards[0].interrupt()
    clients[0].start("send hpw://10.1.0.1 --name Ann --rate 20 --hold 1m buttons bomb")
    terminal.wait_for(lambda t: (lit(t, "Ann"), lit(t, "Bob")) == (["BOMB"], ["LEFT"]))
    terminal.type("q")
    assert terminal.finish() == 0


def test_a_capture_can_be_paused_stepped_and_hurried(local):
    terminal = Terminal(local, "watch --speed 0.001", SNAKE)
    terminal.wait_for(lambda t: message_count(t) == 1)
    terminal.type(" ")
    terminal.wait_for("paused")
    terminal.type("n" * 11)
    terminal.wait_for(lambda t: message_count(t) == 12 and "Score" in t.text)
    terminal.wait_for(
        lambda t: any(
            cell.data in "▀▄█" and cell.fg != "default"
            for row in t.screen.buffer.values()
            for cell in row.values()
        )
    )
    terminal.type(" " + "+" * 12)
    terminal.wait_for(
        lambda t: "the end" in t.text and re.search(r"\nbob +10.77.0.12:41220 MASTER", t.text)
    )
    terminal.type("q")
    assert terminal.finish() == 0


def test_it_follows_a_resize(local):
    terminal = Terminal(local, "watch --speed 0.001", SNAKE)
    for columns, rows in ((80, 24), (120, 40), (60, 15)):
        terminal.resize(columns, rows)
        terminal.wait_for(
            lambda t: "q quit" in t.screen.display[-1] and t.screen.display[0].endswith("rules ")
        )
    assert terminal.screen.display[1].startswith("Who")


@pytest.mark.parametrize("ending", ["q", "\x03", "\x1c", *signals("SIGTERM", "SIGHUP")])
def test_the_terminal_is_restored_however_it_ends(local, ending):
    terminal = Terminal(local, "watch", SNAKE)
    terminal.wait_for("q quit")
    assert not terminal.is_restored
    (terminal.type if isinstance(ending, str) else terminal.process.send_signal)(ending)
    assert terminal.finish() == 0
    assert terminal.is_restored is True
    assert terminal.raw.rfind(LEAVE) > terminal.raw.rfind(ENTER) >= 0


def test_a_snake_target_is_joined_as_a_viewer_and_can_be_saved_after_its_loss(local, tmp_path):
    server = local.serve("snake --bots 2 --tick 300ms --seed 1")
    terminal = Terminal(local, "watch", server.target)
    terminal.wait_for(
        lambda t: re.search(r"netkit watch +\S+ +VIEWER .* ms", t.text) and "Score" in t.text
    )
    terminal.wait_for(
        lambda t: any(key in t.text for key in (" UP ", " DOWN ", " LEFT ", " RIGHT "))
    )
    server.kill()
    terminal.wait_for("no State from")
    terminal.type(f"s{tmp_path}/saved\rq")
    assert terminal.finish() == 1
    assert terminal.is_restored is True
    assert b"no State from" in terminal.raw[terminal.raw.rfind(LEAVE) :]
    assert {"join", "state"} <= {each.type for each in api.read_capture(tmp_path / "saved")}


def test_an_hpw_target_needs_no_privilege_and_a_pipe_gets_the_news(lan):
    host = lan.host()
    server = host.serve("hpw --bots 2 --rate 30 --seed 1")
    result = host.run("watch --json --duration 2s", server.target, without="all")
    assert {event["name"] for event in result.events("buttons")} == {"netkit", "bot 1", "bot 2"}
    assert [
        each["rtt_ms"] > 0
        for each in result.events("participant")
        if each["name"] == "netkit watch"
    ] == [True]
    server.await_line('"netkit watch" left')


def test_a_flood_is_all_counted_and_the_keyboard_still_works(lan):
    host = lan.host()
    server, player = host.socket(port=49099), host.socket()
    terminal = Terminal(host, "watch lo --bpf udp")
    terminal.wait_for("Waiting")
    for frame in range(5000):
        player.sendto(encode("buttons", frame=frame, keys=["up"]), server.getsockname())
    terminal.wait_for(lambda t: message_count(t) == 5000)
    terminal.type("q")
    assert terminal.finish() == 0


def test_a_damaged_capture_is_shown_and_then_reported(local, tmp_path):
    (tmp_path / "cut").write_bytes(SNAKE.read_bytes()[:20_000])
    result = local.run("watch --speed 1000", tmp_path / "cut")
    assert result.code == 1
    assert "bob joined" in result.out
    assert "cut short" in result.err


def test_an_unknown_source(lan):
    assert (
        lan.host()
        .run("watch nothing.pcap")
        .is_one_line_error(2, "no such file or interface (any, lo)")
    )


@pytest.mark.parametrize(
    ("arguments", "code", "complaint"),
    [
        (f"127.0.0.1:9 --profile {ORBIT}/orbit.toml", 2, "orbit has no way to join"),
        ("127.0.0.1:9 --protocol hpw", 2, "PROTOCOL://HOST"),
        ("udp://127.0.0.1:9", 2, "plain udp:// target"),
        ("hpw://127.0.0.1:9", 1, "port closed"),
    ],
)
def test_a_target_that_cannot_be_watched_says_why(lan, arguments, code, complaint):
    result = lan.host().run(f"watch {arguments}")
    assert result.code == code
    assert complaint in result.err
