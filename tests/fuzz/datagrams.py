"""Targets for protobuf, its framing, and the games on UDP."""

from dataclasses import replace
from functools import cache

from google.protobuf.message import DecodeError

from netkit.engine.decoding import decode_alone
from netkit.engine.dispatch import Dispatcher, choose
from netkit.games.snake.codec.schema.modern_pb2 import GameMessage
from netkit.message import Endpoint, Packet
from netkit.wire.protobuf.records import write_varint
from tests.fuzz.consumers import analyse, show
from tests.fuzz.mutation import (
    disordered,
    mutate_message,
    mutated_bytes,
    some_changed,
    with_bad_bytes,
)
from tests.fuzz.samples import CAPTURES, packets_in
from tests.support import web
from tests.support.captures import CLIENT, SERVER
from tests.support.needs import ROOT
from tests.support.schemas import as_profile, every_field_type, game_of
from tests.support.web import UP

_FRAMINGS = (
    '{length = "varint"}',
    '{magic = "4f 52"}, {length = "u16be"}',
    '{skip = 2}, {length = "u8", counts = "all"}',
    '{magic = "ff"}, {length = "u32le", counts = "rest"}, {skip = 1}',
    '{length = "u24be", counts = "body+trailer"}, {checksum = "crc32"}, {trailer = 3}',
    '{checksum = "xor8", before_body = true, covers = "after"}, {trailer = 1}',
    '{length = "u8", counts = "header"}, {length = "varint", counts = "header+body"},'
    ' {header = "Envelope"}',
)


def _datagram(payload):
    return Packet(1, 0.0, Endpoint(CLIENT), Endpoint(SERVER), payload)


@cache
def _framed_game(parts):
    schema = 'schema = {proto = "game.proto", type = "Envelope"}'
    return game_of(f"ports = [50000]\n{schema}\nframing.message = [{parts}]")


def framing(random):
    game = _framed_game(random.choice(_FRAMINGS))
    write = game.spec.layout.message.write
    bodies = [each.payload[4:] for each in packets_in(ROOT / "captures/orbit.pcap")]
    units = [write(body, 0, body) for body in random.choices(bodies, k=8)]
    units = some_changed(random, units, lambda unit: mutated_bytes(random, unit))
    turns = disordered(random, [*((UP, unit) for unit in units if unit), (UP, 5)])
    packets = web.packets(turns, piece=random.choice((None, 7)), saw_start=random.random() < 0.7)
    show(Dispatcher(choose((), as_profile(game))).decode([*packets, _datagram(b"".join(units))]))


def _random_fields(random, depth=0):
    """Well-formed records, of any wire type, for the numbers that `every_field_type` uses."""
    data = b""
    for _ in range(random.randrange(5)):
        number = random.choice((*range(1, 68), *range(1, 4), 200, 201, 300, 1000, 1001))
        number = random.randint(1, 6) if depth and random.random() < 0.6 else number
        kind = random.choice((0, 0, 1, 2, 2, 2, 3, 5))
        data += write_varint(number << 3 | kind)
        if kind == 0:
            data += write_varint(random.getrandbits(random.choice((1, 7, 32, 64))))
        elif kind in (1, 5):
            data += random.choice((random.randbytes(8), b"\xff" * 8))[: 8 if kind == 1 else 4]
        else:
            inner = _random_fields(random, depth + 1) if depth < 4 else b""
            inner = random.choice((inner, inner, inner, b"text", b"/every.All", b"\xff"))
            end = write_varint(number << 3 | 4)
            data += write_varint(len(inner)) + inner if kind == 2 else inner + end
    return data


def _protobuf_payloads(random):
    payloads = [_random_fields(random) for _ in range(10)]
    return payloads + [mutated_bytes(random, each) for each in payloads]


def schemaless(random):
    decoder = choose(["protobuf"]).protocols[0].decoder()
    show([m for each in _protobuf_payloads(random) for m in decoder.decode(_datagram(each))])
    decoder.advice()


@cache
def _game_with_every_type(syntax):
    return game_of('schema = {proto = "game.proto", type = "All"}', every_field_type(syntax))


def audit(random):
    decoder = _game_with_every_type(random.choice(("proto2", "proto3", "2023"))).decoder()
    show([m for each in _protobuf_payloads(random) for m in decoder.decode(_datagram(each))])
    decoder.advice()


def _play_datagrams(random, name, change):
    packets = packets_in(random.choice([p for p in CAPTURES if p.name.startswith(name)]))
    start = random.choice((0, random.randrange(len(packets))))
    packets = disordered(random, some_changed(random, packets[start : start + 120], change))
    choice = choose([name])
    messages = Dispatcher(choice).decode(packets)
    show(messages)
    analyse(messages, choice.protocols)
    show(decode_alone(change(random.choice(packets)), choose(()), is_explicit=False)[0])


def bad_snake_payload(random, payload):
    try:
        message = GameMessage.FromString(payload)
    except DecodeError:
        message = None
    if message is None or random.random() < 0.3:
        return mutated_bytes(random, payload)
    mutate_message(random, message)
    return message.SerializePartialToString()


def snake(random):
    _play_datagrams(
        random, "snake", lambda p: replace(p, payload=bad_snake_payload(random, p.payload))
    )


def hpw(random):
    _play_datagrams(random, "hpw", lambda packet: with_bad_bytes(random, packet))


TARGETS = (framing, schemaless, audit, snake, hpw)
