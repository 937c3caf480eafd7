"""Schemas, profiles, filters and plain targets, through the commands."""

import csv
import io
import socket
import struct
import subprocess
import sys
import threading
from random import Random

import pytest
from scapy.layers.inet import fragment

from netkit.capture.source import CaptureSource
from netkit.core.replay import ReplayOptions
from netkit.engine.target import parse_target
from netkit.errors import NegativeAnswerError
from netkit.net import tcp
from netkit.tools.replay import Replay
from netkit.tools.replay.plan import Pace
from tests.support.captures import (
    CLIENT,
    SERVER,
    datagram,
    frames_in,
    save,
    segment,
    stream,
    tshark_fields,
)
from tests.support.hosts import address_of, stop_accepting
from tests.support.needs import CAPTURES, ROOT
from tests.support.peers import Responder, run_node
from tests.support.schemas import ORBIT
from tests.support.snake import encode, join
from tests.support.terminal import Terminal

GAME = CAPTURES / "snake-game.pcap"
SNAKE_PROTO = ROOT / "netkit/games/snake/codec/schema/modern.proto"
PROFILE = f"--profile {ORBIT}/orbit.toml"


@pytest.fixture
def orbit(lan):
    host = lan.host()
    host.start_program([*host.prefix, sys.executable, ORBIT / "server.py"]).await_line("listening")
    return host


def tcp_server(host, handle):
    """Serves connections one at a time, and collects what `handle` returns for each."""
    listener, results = host.socket(kind=socket.SOCK_STREAM), []
    listener.listen()

    def loop():
        for _ in range(100):
            try:
                connection, _ = listener.accept()
            except OSError:
                return
            with connection:
                results.append(handle(connection))

    threading.Thread(target=loop, daemon=True).start()
    host.callback(stop_accepting, listener)
    return f"tcp://{address_of(listener)}", results


def echo(connection):
    received = b""
    while data := connection.recv(65536):
        received += data
        connection.sendall(data)
    return received


def test_with_no_type_it_picks_the_one_that_fits_and_says_so(local):
    result = local.run("decode --json --proto", SNAKE_PROTO, GAME)
    assert "reading as netkit.snake.GameMessage" in result.err
    built_in = local.run("decode --json", GAME).records
    assert [(r["type"], r["fields"]) for r in result.records] == [
        (r["type"], r["fields"]) for r in built_in
    ]


def test_when_several_types_fit_it_lists_them(local):
    result = local.run("decode --hex 0a0141 --proto", ORBIT / "orbit.proto")
    assert result.is_one_line_error(2, "--type")
    assert all(f"orbit.{name}" in result.err for name in ("Hello", "Ship", "Lobby"))
    assert (
        local.run("decode --hex 0a0141 --type ship --proto", ORBIT / "orbit.proto").out
        == "protobuf Ship pilot=A\n"
    )


def test_frames_from_a_pipe_are_saved_even_if_no_type_fits(local, tmp_path):
    data = (CAPTURES / "orbit.pcap").read_bytes()
    result = local.run(
        "decode - --proto", ORBIT / "orbit.proto", "--write", tmp_path / "out", stdin=data
    )
    assert result.is_one_line_error(2, "no message in the schema fits")
    assert frames_in(tmp_path / "out") == frames_in(CAPTURES / "orbit.pcap")


def test_imports_and_descriptor_sets(local, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/base.proto").write_text('edition = "2023"; message Base { int64 n = 1; }')
    (tmp_path / "top.proto").write_text(
        'syntax = "proto3";\nimport "base.proto";\nimport "google/protobuf/duration.proto";\n'
        "message Top { Base base = 1; google.protobuf.Duration took = 2; }"
    )
    command = "decode --json --hex '0a020805 12020803' --type Top"
    assert local.run(command, "--proto", tmp_path / "top.proto").is_one_line_error(
        2, "top.proto:2:1: Import"
    )
    protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "-Ilib", "top.proto"]
    subprocess.run([*protoc, "-opart.binpb"], cwd=tmp_path, check=True)
    subprocess.run([*protoc, "base.proto", "-owhole.binpb"], cwd=tmp_path, check=True)
    for source in (
        f"--proto {tmp_path}/top.proto --proto-path {tmp_path}/lib",
        f"--descriptor-set {tmp_path}/whole.binpb",
    ):
        assert local.run(f"{command} {source}", env={"PATH": ""}).records[0]["fields"] == {
            "base": {"n": "5"},
            "took": "3s",
        }
    assert local.run(command, "--descriptor-set", tmp_path / "part.binpb").is_one_line_error(
        2, "lacks base.proto"
    )
    assert local.run(command, "--descriptor-set", tmp_path / "top.proto").is_one_line_error(
        2, "not a descriptor set"
    )


def test_a_compile_error_gives_file_and_line(local, tmp_path):
    (tmp_path / "bad.proto").write_text('syntax = "proto3";\nmessage A {\n  strnig a = 1;\n}\n')
    assert local.run("decode --hex 00 --proto", tmp_path / "bad.proto").is_one_line_error(
        2, "bad.proto:3:3:"
    )


def test_with_no_schema_the_tree_is_shown_with_its_guesses(local):
    assert local.run("decode --protocol protobuf --hex '0803 12027873'").out.splitlines()[1:] == [
        "    1: 3  (varint? or zigzag -2)",
        "    2: xs  (string? also parses as a message)",
    ]
    assert (
        "does not look like protobuf"
        in local.run("decode --protocol protobuf --hex", b"GET / HTTP".hex()).out
    )


def test_where_fields_and_formats(local):
    command = (
        """decode --where 'type == "steer" and sender_id == 3' --fields frame,steer.direction"""
    )
    assert local.run(command, GAME).out == "167\tLEFT\n273\tDOWN\n"
    assert (
        local.run(f"{command} --format csv", GAME).out
        == "frame,steer.direction\n167,LEFT\n273,DOWN\n"
    )
    assert local.run(f"{command} --json", GAME).records[0] == {
        "frame": 167,
        "steer.direction": "LEFT",
    }
    terminal = Terminal(local, command, GAME)
    terminal.finish()
    assert terminal.text.splitlines()[:2] == ["frame  steer.direction", "167    LEFT"]
    assert local.run("decode --where 'sender_id == 77'", GAME).is_one_line_error(1, "matches none")
    assert local.run("decode --fields sendr_id", GAME).is_one_line_error(
        2, "did you mean 'sender_id'"
    )


def test_fields_in_json_keep_64_bit_integers_as_strings(local):
    payload = encode("ping", 2**60 + 1, 2).hex()
    assert local.run("decode --json --fields msg_seq,sender_id --hex", payload).records == [
        {"msg_seq": str(2**60 + 1), "sender_id": 2}
    ]


def test_a_filter_is_checked_against_the_type_that_was_picked(local):
    result = local.run("decode --where 'steer.direktion == UP' --proto", SNAKE_PROTO, GAME)
    assert result.code == 2
    assert "did you mean 'steer.direction'" in result.err


def test_csv_keeps_names_as_text(local, tmp_path):
    path = save(
        tmp_path / "x", [datagram(join(name=name)) for name in ('=HYPERLINK("x")', 'a,"b"\nc')]
    )
    rows = list(
        csv.reader(
            io.StringIO(local.run("decode --format csv --fields join.player_name,length", path).out)
        )
    )
    assert [row[0] for row in rows] == ["join.player_name", '\'=HYPERLINK("x")', r'a,"b"\nc']


def test_write_saves_the_matching_frames_with_all_their_fragments(local, tmp_path):
    big = join(name="x" * 3000)
    frames = [datagram(encode("ping")), *fragment(datagram(big), 1400), datagram(encode("ping"))]
    result = local.run(
        "decode --where join", save(tmp_path / "in", frames), "--write", tmp_path / "out"
    )
    assert result.out.startswith("4 ")
    assert tshark_fields(tmp_path / "out", "udp.payload") == [[""], [""], [big.hex()]]


def test_a_long_file_gets_a_progress_bar(local, tmp_path):
    header, records = GAME.read_bytes()[:24], GAME.read_bytes()[24:]
    with (tmp_path / "long").open("wb") as file:
        file.write(header + records * 2000)
    terminal = Terminal(local, "decode --where error", tmp_path / "long")
    terminal.wait_for("% ")
    terminal.type("\x03")
    assert terminal.finish() == 130
    assert terminal.is_restored is True


@pytest.mark.parametrize("scheme", ["", "tcp://"])
def test_one_profile_serves_ping_send_and_replay(orbit, scheme, tmp_path):
    target = f"{scheme}127.0.0.1"
    assert orbit.run(f"ping {target} {PROFILE} -c 3 -i 20ms --json").records[-1]["received"] == 3
    sent = orbit.run(
        f"send {target} thrust {PROFILE} --json -c 2 -i 50ms --data",
        '{"seconds": 2}',
        "--write",
        tmp_path / "out",
    )
    assert [r["fields"]["ship"]["altitude"] for r in sent.records if r["type"] == "ship"] == [
        420,
        440,
    ]
    assert [
        r["fields"] for r in orbit.run(f"decode {PROFILE} --json", tmp_path / "out").records
    ] == [r["fields"] for r in sent.records]
    *traffic, counts = orbit.run(
        f"replay --to {target} {PROFILE} --all --json", tmp_path / "out"
    ).records
    assert [r["fields"]["ship"]["altitude"] for r in traffic if r["type"] == "ship"] == [420, 440]
    assert counts["sent"] == 2


def test_one_profile_serves_discover_and_broadcast_across_a_lan(lan):
    us, other = lan.host(red="10.1.0.1/24"), lan.host(red="10.1.0.2/24")
    fake = other.start(f"broadcast {PROFILE} --name Moon --interval 60s --json")
    fake.await_line("announcing", stream="err")
    assert us.run(f"discover {PROFILE} --duration 300ms").code == 1
    (found,) = us.run(f"discover {PROFILE} --query --duration 500ms --json").records
    assert [found[key] for key in ("protocol", "target", "name", "players", "interface")] == [
        "orbit",
        "orbit://10.1.0.2:7777",
        "Moon",
        0,
        "red",
    ]
    assert fake.interrupt().events("response")[0]["type"] == "find"


def test_a_bare_schema_is_enough_to_send(local):
    target = local.serve("snake").target.removeprefix("snake://")
    result = local.run(
        "send --json --proto", SNAKE_PROTO, target, "ping", "--data", '{"msg_seq": 5}'
    )
    assert [(r["type"], r["fields"]["msg_seq"]) for r in result.records] == [
        ("ping", "5"),
        ("ack", "5"),
    ]
    assert local.run("ping --proto", SNAKE_PROTO, target).is_one_line_error(2, "[ping]")


def test_plain_udp(local, tmp_path):
    server = Responder(lambda payload: [(0, payload)])
    target = f"udp://{run_node(local, server)}"
    assert local.run("ping -c 2 -i 10ms --json", target).records[-1]["received"] == 2
    assert [r["fields"]["hex"] for r in local.run("send --json", target, "text", "hi").records] == [
        "6869"
    ] * 2
    path = save(
        tmp_path / "x",
        [
            datagram(b"ask"),
            datagram(b"answer", SERVER, CLIENT),
            datagram(b"no"),
            datagram(b"again"),
        ],
    )
    local.run("replay --where 'length > 2' --to", target, path)
    assert server.received[-2:] == [b"ask", b"again"]


def test_plain_tcp_ping_and_send(local):
    target, received = tcp_server(local, echo)
    assert local.run("ping -c 2 -i 10ms --json", target).records[-1]["received"] == 2
    assert local.run("send --json", target, "line", "hi").records[-1]["fields"]["hex"] == "68690a"
    assert received[:2] == [b"", b""]
    for command in ("ping -q -c 1 tcp://127.0.0.1:1", "send tcp://127.0.0.1:1 text x"):
        assert local.run(command).is_one_line_error(1, "port closed")
    assert local.run("ping tcp://127.0.0.1").is_one_line_error(2, "needs a port")


def test_tcp_replay_carries_each_clients_reassembled_bytes_on_a_new_connection(local, tmp_path):
    target, received = tcp_server(local, echo)
    big = Random(1).randbytes(3_000_000)
    syn, one, two = stream(b"first ", b"client")
    frames = [
        syn,
        two,
        one,
        one,
        segment(112, flags="FA"),
        segment(0, b"reply", src=SERVER, dst=CLIENT),
    ]
    frames += stream(*(big[n : n + 60_000] for n in range(0, len(big), 60_000)), src="10.0.0.3:1")
    frames += [
        segment(100 + len(big), flags="FA", src="10.0.0.3:1"),
        *stream(b"before", 4, b"after", src="10.0.0.4:1"),
    ]
    (counts,) = local.run(
        "replay --topspeed --json -W 1s --to", target, save(tmp_path / "x", frames)
    ).records
    assert received == [b"first client", big, b"before"]
    assert counts["replies"] is None
    assert counts["reply_bytes"] == sum(map(len, received))
    assert counts["skipped_by_reason"] == {
        "from the server": 1,
        "not wholly captured": 1,
        "after a gap in its stream": 1,
    }


def test_a_server_that_hangs_up_is_a_negative_answer(local, tmp_path):
    target, _ = tcp_server(local, lambda connection: connection.recv(1))
    frames = stream(b"a", b"b")
    frames[2].time = frames[1].time + 0.5
    assert local.run("replay --to", target, save(tmp_path / "x", frames)).is_one_line_error(
        1, "closed"
    )


@pytest.mark.parametrize("is_reset", [True, False])
def test_send_and_replay_tell_a_reset_from_an_orderly_close(local, tmp_path, is_reset):
    def hang_up(connection):
        connection.recv(100)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", is_reset, 0))

    target, _ = tcp_server(local, hang_up)
    for result in (
        local.run("send -W 10s", target, "line", "hi"),
        local.run("replay -W 10s --to", target, save(tmp_path / "x", stream(b"hi"))),
    ):
        assert result.code == is_reset
        assert ("reset the connection" in result.err) == is_reset


def test_a_profiles_ping_is_not_answered_by_noise(local):
    target = run_node(local, Responder(lambda _: [(0, b"\xff")]))
    assert local.run(f"send {target} ping {PROFILE} -W 200ms").is_one_line_error(1, "no answer")


def test_tcp_replay_counts_a_games_messages_however_they_arrive(local, tmp_path):
    (tmp_path / "game.toml").write_text('ports = [50000]\nframing.message = [{length = "u8"}]')
    path = save(tmp_path / "x", stream(b"\x02\x08\x01"))

    def answer(connection):
        connection.sendall(connection.recv(100) * 5)

    target, _ = tcp_server(local, answer)
    (counts,) = local.run(
        "replay --json --profile", tmp_path / "game.toml", "--to", target, path
    ).records
    assert counts["replies"] == 5
    assert counts["reply_bytes"] == 15


def test_tcp_replay_says_when_the_server_stops_reading(local, tmp_path, monkeypatch):
    monkeypatch.setattr(tcp, "_STALL_TIMEOUT", 0.1)
    deaf = local.socket(kind=socket.SOCK_STREAM)
    deaf.listen()
    target = parse_target(f"tcp://{address_of(deaf)}")
    path = save(tmp_path / "x", stream(*[bytes(60_000)] * 300))
    with (
        CaptureSource([str(path)]) as source,
        Replay(source, target, ReplayOptions(), Pace(speed=1000)) as replay,
        pytest.raises(NegativeAnswerError, match="stopped reading"),
    ):
        list(replay.run(0, decodes=False))


def test_a_type_that_is_used_as_a_field_is_explained(local):
    done = local.run(
        "decode --profile docs/orbit/orbit.toml --where 'Envelope.ship'", CAPTURES / "orbit.pcap"
    )
    assert done.is_one_line_error(2, "write type == 'Envelope', and ship for its field")
