"""Writes a pcap of a gRPC server's traffic: unary calls between the messages of open streams."""

from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path
from random import Random

from benchmarks.broker import CLIENTS, Segment, frames_of
from benchmarks.game import write_pcap
from netkit.capture.tcp import ACK, SYN
from netkit.message import Endpoint
from tests.support.grpc import ARENA, OPENING, Talk, arena_profile, data, prefixed
from tests.support.web import DOWN, UP

SERVER = Endpoint.of("10.0.0.1", 50051)
CALL_FRAMES_WITHOUT_A_MESSAGE = 7 * len(CLIENTS)
"""The handshakes, and the opening of each stream. Every other segment holds one message."""

_SHARE_OF_UNARY = 0.25


def write_calls(path: Path, message_count: int) -> None:
    frames = frames_of(_segments(Random(1)))
    write_pcap(path, islice(frames, message_count + CALL_FRAMES_WITHOUT_A_MESSAGE), spacing_us=1000)


def tshark_for_calls() -> list[str]:
    """tshark with the same schema, and the folder of the types that it imports."""
    import grpc_tools

    imports = Path(grpc_tools.__file__).with_name("_proto")
    folders = (f'"{imports}","FALSE"', f'"{ARENA.parent}","TRUE"')
    paths = (word for each in folders for word in ("-o", f"uat:protobuf_search_paths:{each}"))
    return ["tshark", "-n", *paths, "-d", f"tcp.port=={SERVER.port},http2"]


def _segments(random: Random) -> Iterator[Segment]:
    methods = arena_profile().services[0].methods
    join, play = methods["arena.v1.Arena/Join"], methods["arena.v1.Arena/Play"]
    talks = {client: Talk() for client in CLIENTS}

    def segment(client: Endpoint, *turns: tuple[bool, bytes]) -> Segment:
        src, dst = (client, SERVER) if turns[0][0] == UP else (SERVER, client)
        return src, dst, ACK, b"".join(wire for _, wire in turns)

    for client, talk in talks.items():
        yield from ((client, SERVER, SYN, b""), (SERVER, client, SYN | ACK, b""))
        yield client, SERVER, ACK, b""
        yield from (
            segment(client, each) for each in (*OPENING, talk.call(1, "Play"), talk.answer(1))
        )
    for tick in count(1):
        client = random.choice(CLIENTS)
        if random.random() < _SHARE_OF_UNARY:
            welcome = join.reply.proto_class(player_id=tick, motd="welcome").SerializeToString()
            turns = talks[client].unary(1 + 2 * tick, "Join", join.encode({"name": "ann"}), welcome)
            yield from (segment(client, *turns[:2]), segment(client, *turns[2:]))
            continue
        step = play.request.proto_class(tick=tick, dx=random.randint(-5, 5), dy=1)
        units = [{"id": n, "x": random.random(), "y": random.random()} for n in range(2)]
        snapshot = play.reply.proto_class(tick=tick, units=units)
        for way, message in ((UP, step), (DOWN, snapshot)):
            yield segment(client, data(way, 1, prefixed(message.SerializeToString())))
