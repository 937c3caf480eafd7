"""A profile's traffic is replayed from a port that the profile does not name."""

import socket

import pytest

from netkit.capture.synthesis import frame_for
from netkit.capture.writer import CaptureWriter
from netkit.message import Endpoint, Packet
from tests.support.captures import CLIENT, datagram, save
from tests.support.hosts import address_of

MOVE = b"\x08\x05"


def profile(folder, extra=""):
    (folder / "game.proto").write_text(
        'syntax = "proto3"; message Move { int32 x = 1; } message State { string text = 1; }'
    )
    (path := folder / "game.toml").write_text(
        f"ports = [7234]\n{extra}\n"
        'schema = {proto = "game.proto", client_type = "Move", server_type = "State"}'
    )
    return f"--profile {path}"


def replayed(result):
    return [(each["type"], each["fields"]) for each in result.records if "type" in each]


@pytest.mark.parametrize(
    ("kind", "extra"),
    [
        (socket.SOCK_DGRAM, ""),
        (socket.SOCK_DGRAM, "strict = true"),
        (socket.SOCK_STREAM, 'carrier = "tcp"\nframing.message = {length = "u32be"}'),
    ],
    ids=["udp", "strict", "tcp"],
)
def test_what_send_saved_is_replayed(local, tmp_path, kind, extra):
    server, game, path = local.socket(kind=kind), profile(tmp_path, extra), tmp_path / "sent.pcapng"
    if kind == socket.SOCK_STREAM:
        server.listen()
    local.run(
        f"send {address_of(server)} Move {game} --wait 10ms --write", path, "--data", '{"x":5}'
    )
    result = local.run(f"replay --to 127.0.0.1 {game} --dry-run --json", path)
    assert replayed(result) == [("Move", {"x": 5})]


def test_another_protocols_saved_traffic_is_refused(local, tmp_path):
    packet = Packet(1, 1e9, Endpoint(CLIENT), Endpoint("10.0.0.1:5555"), b"\xffnot a move")
    with CaptureWriter(str(path := tmp_path / "other.pcapng"), overwrite=True) as writer:
        writer.write([frame_for(packet)])
    result = local.run(f"replay --to 127.0.0.1 {profile(tmp_path)} --dry-run", path)
    assert result.is_one_line_error(2, "has no game messages")


def test_any_capture_is_read_on_the_targets_port(local, tmp_path):
    path = save(tmp_path / "moves.pcap", [datagram(MOVE, CLIENT, "10.0.0.1:5555")])
    result = local.run(f"replay --to 127.0.0.1:5555 {profile(tmp_path)} --dry-run --json", path)
    assert replayed(result) == [("Move", {"x": 5})]
