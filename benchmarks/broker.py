"""Writes a pcap of an MQTT broker's traffic: players publish JSON, and a subscriber hears it."""

import json
import struct
from collections import Counter
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path
from random import Random
from socket import inet_aton

from benchmarks.game import ETHERNET, write_pcap
from netkit.capture.tcp import ACK, SYN
from netkit.message import Endpoint

BROKER = Endpoint.of("10.0.0.1", 1883)
CLIENTS = [Endpoint.of(f"10.0.0.{11 + index}", 40001 + index) for index in range(8)]
FRAMES_WITHOUT_A_MESSAGE = 3 * len(CLIENTS)
"""The handshakes. Every other segment holds one MQTT packet."""

_CONNECT, _CONNACK, _PUBLISH, _PUBACK, _SUBSCRIBE, _SUBACK = 0x10, 0x20, 0x30, 0x40, 0x82, 0x90
_QOS_1, _SHARE_AT_QOS_1 = 0x02, 0.25

Segment = tuple[Endpoint, Endpoint, int, bytes]


def write_broker(path: Path, packet_count: int) -> None:
    write_pcap(path, islice(frames_of(_segments(Random(1))), packet_count), spacing_us=1000)


def frames_of(segments: Iterator[Segment]) -> Iterator[bytes]:
    sent: Counter[tuple[Endpoint, Endpoint]] = Counter()
    for src, dst, flags, data in segments:
        hosts = inet_aton(src.host) + inet_aton(dst.host)
        ip = struct.pack("!BxH4xBB2x", 0x45, 40 + len(data), 64, 6) + hosts
        numbers = sent[src, dst], sent[dst, src]
        tcp = struct.pack("!HHIIBBH4x", src.port, dst.port, *numbers, 0x50, flags, 0xFFFF)
        sent[src, dst] += len(data) + bool(flags & SYN)
        yield ETHERNET + ip + tcp + data


def _segments(random: Random) -> Iterator[Segment]:
    for client in CLIENTS:
        yield client, BROKER, SYN, b""
        yield BROKER, client, SYN | ACK, b""
        yield client, BROKER, ACK, b""
        yield _packet(client, BROKER, _CONNECT, _text("MQTT") + b"\4\2\0\x3c" + _text(client))
        yield _packet(BROKER, client, _CONNACK, b"\0\0")
    subscriber, *players = CLIENTS
    yield _packet(subscriber, BROKER, _SUBSCRIBE, b"\0\1" + _text("game/#") + b"\1")
    yield _packet(BROKER, subscriber, _SUBACK, b"\0\1\1")
    for tick in count():
        number = random.randrange(len(players))
        place = {"x": random.randrange(800), "y": random.randrange(600)}
        move = json.dumps({"id": f"player{number}", "tick": tick, **place, "alive": True})
        packet_id = (1 + tick % 0xFFFF).to_bytes(2) if random.random() < _SHARE_AT_QOS_1 else b""
        body = _text(f"game/room{number % 2}/moves") + packet_id + move.encode()
        for src, dst in ((players[number], BROKER), (BROKER, subscriber)):
            yield _packet(src, dst, _PUBLISH | (_QOS_1 if packet_id else 0), body)
            if packet_id:
                yield _packet(dst, src, _PUBACK, packet_id)


def _packet(src: Endpoint, dst: Endpoint, first_byte: int, body: bytes) -> Segment:
    assert len(body) < 0x80, "a longer length takes two bytes"
    return src, dst, ACK, bytes([first_byte, len(body)]) + body


def _text(text: str) -> bytes:
    return len(text).to_bytes(2) + text.encode()
