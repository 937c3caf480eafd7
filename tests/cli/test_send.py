import json
import subprocess

import pytest

from tests.support.captures import snake_dissector, tshark_fields
from tests.support.hosts import address_of, drain, wait_until
from tests.support.peers import run_node
from tests.support.snake import QUIRKS, Quirks, QuirkyMaster, encode, parse
from tests.support.terminal import Terminal

ROOMY = "snake --width 100 --height 100 --seed 1 --tick 400ms"


@pytest.mark.parametrize("quirks", QUIRKS)
def test_quirky_masters_are_steered_and_come_to_no_harm(local, quirks):
    master = QuirkyMaster(QUIRKS[quirks])
    result = local.run("send --json", run_node(local, master), "steer", "up", "left")
    assert [(turn["direction"], turn["took_effect"]) for turn in result.events("turn")] == [
        ("UP", True),
        ("LEFT", True),
    ]
    assert result.code == 0
    assert master.harm == []
    assert master.left == ["netkit"]
    assert "ping" not in {record.get("type") for record in result.records}


def test_an_ignored_turn_is_a_negative_answer(local):
    result = local.run(
        "send", run_node(local, QuirkyMaster(Quirks(ignores_steers=True))), "steer", "up"
    )
    assert result.is_one_line_error(1, "ignored a legal turn")
    assert "UP was acknowledged and had no effect: still RIGHT" in result.out


def test_across_a_lan_tshark_agrees_with_what_was_sent(lan, tmp_path):
    us, other = lan.host(red="10.1.0.1/24"), lan.host(red="10.1.0.2/24")
    server = other.serve(f"{ROOMY} --bind 0.0.0.0 --name arena")
    capture = other.start("decode --interface red --json --write", tmp_path / "wire.pcapng")
    capture.await_line("capturing", stream="err")
    result = us.run("send snake://10.1.0.2 steer up left down --name Åsa --json", without="all")
    assert result.code == 0
    assert result.events("turn")[-1]["outcome"] == "turned"
    server.await_line('"Åsa" (id 2) left')
    live = [
        r["fields"]["steer"]["direction"]
        for r in capture.interrupt().records
        if r["type"] == "steer"
    ]
    assert list(dict.fromkeys(live)) == ["UP", "LEFT", "DOWN"]

    def seen(*names, having):
        prefix = "pbf.netkit.snake.GameMessage."
        options = snake_dissector(tmp_path, server.target.rpartition(":")[2])
        where = f"ip.src == 10.1.0.1 and not icmp and {prefix}{having}"
        rows = tshark_fields(
            tmp_path / "wire.pcapng", *(prefix + n for n in names), where=where, options=options
        )
        return list(dict.fromkeys(map(tuple, rows)))

    assert seen("JoinMsg.player_name", "JoinMsg.game_name", having="JoinMsg.game_name") == [
        ("Åsa", "arena")
    ]
    assert seen("RoleChangeMsg.sender_role", having="RoleChangeMsg.sender_role") == [("3",)]
    numbers = dict.fromkeys(
        r["fields"]["msg_seq"] for r in result.records if r.get("type") == "steer"
    )
    assert seen(
        "msg_seq", "SteerMsg.direction", "sender_id", "receiver_id", having="SteerMsg.direction"
    ) == [(number, direction, "2", "1") for number, direction in zip(numbers, "132", strict=True)]


def test_keys_steer_and_the_terminal_is_restored(local):
    master = QuirkyMaster(Quirks())
    terminal = Terminal(local, "send", run_node(local, master), "steer", "--keys", rows=50)
    terminal.wait_for("heading RIGHT")
    terminal.type("\x1b[A")
    terminal.wait_for("UP took effect")
    terminal.type("A")
    terminal.wait_for("LEFT took effect")
    terminal.type("q")
    assert terminal.finish() == 0
    assert terminal.is_restored is True
    assert master.left == ["netkit"]


def test_ctrl_c_leaves_the_game(local):
    master = QuirkyMaster(Quirks())
    process = local.start("send", run_node(local, master), "steer", "up", "--count", "1000")
    wait_until(lambda: master.players)
    process.await_line("joined")
    assert process.interrupt().code == 130
    assert master.left == ["netkit"]


def test_a_template_can_be_edited_saved_by_notepad_and_sent(local, tmp_path):
    server = local.serve(ROOMY)
    data = json.loads(local.run("send", server.target, "join", "--template").out)
    data["join"] |= {"player_name": "Åsa", "requested_role": "viewer"}
    (tmp_path / "join.json").write_text(
        json.dumps(data, indent=1, ensure_ascii=False), "utf-8-sig", newline="\r\n"
    )
    result = local.run("send --json", server.target, "join", "--data", f"@{tmp_path}/join.json")
    assert [r["type"] for r in result.records if "type" in r] == [
        "join",
        "ack",
        "state",
        "role_change",
        "ack",
    ]
    assert server.await_line("Åsa").endswith("as VIEWER")


def test_raw_bytes_go_out_as_they_are(local):
    sock = local.socket()
    result = local.run("send --hex ff:00 --count 3 --interval 10ms --wait 50ms", address_of(sock))
    assert result.code == 0
    assert [payload for payload, _ in drain(sock)] == [b"\xff\x00"] * 3


def test_a_bare_packet_with_no_answer(local):
    sock = local.socket()
    assert local.run("send --no-join -W 50ms", address_of(sock), "steer", "up").is_one_line_error(
        1, "no answer"
    )
    ((payload, _),) = drain(sock)
    assert payload == encode("steer", parse(payload).msg_seq, direction="UP")


def test_a_recording_decodes_to_what_was_shown(local, tmp_path):
    shown = local.run(
        "send --json", local.serve(ROOMY).target, "ping", "--write", tmp_path / "out"
    ).records
    recorded = local.run("decode --json", tmp_path / "out").records
    assert [record["type"] for record in shown] == ["ping", "ack"]
    assert recorded == [
        record | {"time": pytest.approx(record["time"], abs=1e-5)} for record in shown
    ]


def test_a_closed_port(local):
    assert local.run("send 127.0.0.1:1 ping").is_one_line_error(1, "port closed")


def test_a_reader_that_goes_away_does_not_strand_the_snake(local):
    master = QuirkyMaster(Quirks())
    argv = local.argv("send", run_node(local, master), "steer", "up", "left", "--count", "4")
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as process:
        assert any(b"joined" in line for line in process.stdout)
    assert wait_until(lambda: master.left) == ["netkit"]
