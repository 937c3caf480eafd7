"""Writes a pcap of a long Snake game, with the mix of message types that real games have."""

import shutil
import struct
from collections.abc import Iterable, Iterator
from itertools import count, islice
from pathlib import Path
from random import Random

from netkit.capture.synthesis import frame_for
from netkit.games.snake.bot import choose_direction
from netkit.games.snake.codec import schema
from netkit.games.snake.codec.announcements import announcement
from netkit.games.snake.codec.constants import GROUP
from netkit.games.snake.codec.schema.modern_pb2 import (
    DEPUTY,
    MASTER,
    NORMAL,
    GameMessage,
    GamePlayer,
)
from netkit.games.snake.codec.states import state_of
from netkit.games.snake.model import STEPS, World
from netkit.games.snake.settings import GameSettings
from netkit.message import Endpoint, Packet

# Counted in 17 recordings of five real programs: 15,154 datagrams, whose States average 225 bytes.
MIX = {
    "ping": 10497,
    "ack": 3206,
    "state": 993,
    "announcement": 269,
    "steer": 57,
    "role_change": 56,
    "join": 51,
    "discover": 24,
    "error": 1,
}
NODES = [Endpoint.of(f"10.0.0.{11 + index}", 40001 + index) for index in range(4)]
SCHEMA = Path(schema.__file__).with_name("modern.proto")

_SETTINGS = GameSettings(name="benchmark", food=1)
ETHERNET = bytes.fromhex("020000000002 020000000001 0800")
_FROM_MASTER = ("state", "announcement", "role_change", "error")
_TICKS_PER_ROUND = 25  # then the snakes start again, so States stay the size of real ones


def write_game(path: Path, packet_count: int) -> None:
    packets = islice(game_packets(), packet_count)
    write_pcap(path, (ETHERNET + frame_for(packet).data for packet in packets), spacing_us=3137)


def tshark_for_snake(folder: Path, ports: Iterable[int]) -> list[str]:
    """With its own protobuf dissector, and a copy of the schema in a folder of its own."""
    schemas = folder / "schemas"
    schemas.mkdir(exist_ok=True)
    shutil.copy(SCHEMA, schemas)
    listed = ",".join(map(str, ports))
    return [
        *("tshark", "-n", "-o", f'uat:protobuf_search_paths:"{schemas}","TRUE"'),
        *("-o", f'uat:protobuf_udp_message_types:"{listed}","netkit.snake.GameMessage"'),
        *("-o", "protobuf.preload_protos:TRUE", "-o", "protobuf.pbf_as_hf:TRUE"),
    ]


def write_pcap(path: Path, frames: Iterable[bytes], spacing_us: int) -> None:
    with path.open("wb") as file:
        file.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 262144, 1))
        for index, data in enumerate(frames):
            seconds, microseconds = divmod(1_798_000_000_000_000 + index * spacing_us, 1_000_000)
            file.write(struct.pack("<IIII", seconds, microseconds, len(data), len(data)) + data)


def game_packets() -> Iterator[Packet]:
    random = Random(1)
    players = [GamePlayer(name="alice", id=1, role=MASTER, score=0)] + [
        GamePlayer(name=name, id=i, ip_address=node.host, port=node.port, role=role, score=0)
        for i, node, name, role in zip(
            count(2), NODES[1:], ("bob", "carol", "dave"), (DEPUTY, NORMAL, NORMAL), strict=False
        )
    ]
    states = _states(players, random)
    for number in count(1):
        (kind,) = random.choices(list(MIX), list(MIX.values()))
        ends = [0, random.randrange(1, len(NODES))]
        if kind not in _FROM_MASTER and (kind not in ("ping", "ack") or random.random() < 0.5):
            ends.reverse()
        src, dst = (NODES[end] for end in ends)
        if kind == "announcement":
            payload, dst = announcement(number, _SETTINGS, players, can_join=True), GROUP
        else:
            body = {
                "state": lambda: {"state": next(states)},
                "steer": lambda: {"direction": random.choice(list(STEPS))},
                "role_change": lambda: {"sender_role": MASTER, "receiver_role": DEPUTY},
                "join": lambda: {
                    "player_name": "erin",
                    "game_name": "benchmark",
                    "requested_role": NORMAL,
                },
                "error": lambda: {"error_message": "no room on the field"},
            }.get(kind, dict)()
            message = GameMessage(msg_seq=number, sender_id=ends[0] + 1, **{kind: body})
            if kind in ("ack", "role_change"):
                message.receiver_id = ends[1] + 1
            payload = message.SerializeToString()
        yield Packet(None, None, src, dst, payload)


def _states(players: list[GamePlayer], random: Random) -> Iterator[object]:
    for order in count():
        if order % _TICKS_PER_ROUND == 0:
            board = World(_SETTINGS.width, _SETTINGS.height)
        for player in players:
            if player.id not in board.snakes:
                board.spawn(player.id, random)
            board.snakes[player.id].steer(choose_direction(board, player.id))
        board.scatter_food(_SETTINGS.food, board.move(), random)
        yield state_of(board, order, players)
