from collections import defaultdict

import pytest

from netkit.capture.synthesis import Recorder
from netkit.capture.writer import CaptureWriter
from tests.support.captures import CLIENT, datagram, decode, frames_in, save
from tests.support.hosts import address_of, drain
from tests.support.needs import CAPTURES
from tests.support.peers import run_node
from tests.support.snake import Quirks, QuirkyMaster, encode, join
from tests.support.terminal import Terminal
from tests.support.web import packets, request, response
from tests.support.web_servers import serve_canned

GAME = CAPTURES / "snake-game.pcap"


def by_source(datagrams):
    streams = defaultdict(list)
    for payload, source in datagrams:
        streams[source].append(payload)
    return list(streams.values())


def test_each_sender_gets_a_socket_and_its_payloads_arrive_byte_for_byte(lan):
    us, other = lan.host(red="10.1.0.1/24"), lan.host(red="10.1.0.2/24")
    sock = other.socket("10.1.0.2")
    packets = [
        m.packet
        for m in decode(frames_in(GAME))[0]
        if m.packet.src.host in ("10.77.0.14", "10.77.0.99")
    ]
    options = "--from 10.77.0.14 --from 10.77.0.99:40000 --speed 100 --json"
    result = us.run(f"replay {options}", GAME, "--to", address_of(sock), without="all")
    assert by_source(drain(sock)) == by_source((packet.payload, packet.src) for packet in packets)
    (counts,) = result.records
    assert counts["sent"] == len(packets)
    assert counts["senders"] == 2
    assert counts["replies"] == 0
    assert counts["seconds"] >= (packets[-1].time - packets[0].time) / 100 - 1e-6


def test_silence_is_remarked_on_if_the_recorded_server_spoke(local):
    result = local.run("replay --topspeed --wait 0", GAME, "--to", address_of(local.socket()))
    assert (result.code, "nothing came back" in result.err) == (0, True)


def test_a_recorded_client_plays_against_a_fresh_master_when_adapted(lan):
    us, other = lan.host(red="10.1.0.1/24"), lan.host(red="10.1.0.2/24")
    master = QuirkyMaster(Quirks(master_id=77))
    address = run_node(other, master, "10.1.0.2")
    result = us.run("replay --adapt --speed 5 --from 10.77.0.13 --json", GAME, "--to", address)
    assert result.code == 0
    assert result.events("joined")[0]["id"] == 700_000
    assert master.harm == []
    assert master.left == ["carol"]


def test_a_whole_game_adapts_to_our_own_server(local):
    server = local.serve("snake --width 100 --height 100 --seed 1 --tick 500ms")
    result = local.run("replay --adapt --speed 8 --json", GAME, "--to", server.target)
    assert result.code == 0
    assert [event["name"] for event in result.events("joined")] == ["bob", "carol", "dave"]
    log = server.interrupt().out
    assert "went silent" not in log
    assert log.count(" left") == 3


def test_replies_are_counted_and_a_loop_repeats_from_standard_input(local, tmp_path):
    data = save(
        tmp_path / "x", [datagram(encode("ping", n), time=60 * n) for n in range(3)]
    ).read_bytes()
    result = local.run(
        "replay - --loop 2 --max-gap 1ms --to", local.serve("snake").target, stdin=data
    )
    assert result.out.startswith("sent 6 from 1 sender")
    assert "6 replies" in result.out


def test_a_dry_run_sends_nothing(local):
    sock = local.socket()
    *messages, counts = local.run("replay --dry-run --json", GAME, "--to", address_of(sock)).records
    assert counts["sent"] == 0
    assert counts["would_send"] == len(messages)
    assert drain(sock) == []
    assert counts["would_send"] + counts["skipped"] == len(decode(frames_in(GAME))[0])


def test_an_ambiguous_capture_lists_its_endpoints(local, tmp_path):
    path = save(tmp_path / "x", [datagram(join()), datagram(join(), "10.0.0.4:1", "10.0.0.3:1")])
    assert local.run("replay --to 127.0.0.1:1", path).is_one_line_error(2, CLIENT)


def test_a_capture_cut_short_is_replayed_as_far_as_it_is_whole(local, tmp_path):
    path, sock = (
        save(tmp_path / "x", [datagram(encode("ping", n)) for n in range(3)]),
        local.socket(),
    )
    path.write_bytes(path.read_bytes()[:-2])
    assert local.run("replay --topspeed -W 0", path, "--to", address_of(sock)).is_one_line_error(
        1, "cut short"
    )
    assert len(drain(sock)) == 2


def test_a_closed_port(local):
    assert local.run("replay --to 127.0.0.1:1", GAME).is_one_line_error(1, "port closed")


def test_a_terminal_gets_a_progress_bar_and_ctrl_c_the_counts(local):
    terminal = Terminal(local, "replay", GAME, "--to", address_of(local.socket()))
    terminal.wait_for("% ")
    terminal.type("\x03")
    assert terminal.finish() == 130
    assert terminal.is_restored is True
    assert "sent " in terminal.text


@pytest.mark.parametrize(
    ("options", "gap"), [("", 0.4), ("--speed 2", 0.2), ("--max-gap 100ms", 0.1)]
)
def test_a_web_replays_gaps_are_no_shorter_than_its_pace(local, tmp_path, options, gap):
    with CaptureWriter(str(path := tmp_path / "x"), overwrite=False) as writer:
        recorder = Recorder(writer)
        for number, packet in enumerate(packets([request("GET", "/"), response()] * 3)):
            packet.time = 1_700_000_000 + 0.4 * min(number // 2, 2)
            recorder.record(packet)
    port, _ = serve_canned(local, response()[1])
    command = f"replay {path} --to http://127.0.0.1:{port} --json {options}"
    assert local.run(f"{command} --dry-run").records[-1]["seconds"] == pytest.approx(2 * gap, 1e-4)
    assert local.run(command).records[-1]["seconds"] >= 2 * gap - 1e-4
