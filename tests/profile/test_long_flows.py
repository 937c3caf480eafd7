"""Once a flow is known, its datagrams take a quicker way, which must give the same messages."""

from random import Random

import pytest

from netkit.engine.dispatch import Dispatcher, choose
from netkit.message import Endpoint, Packet
from tests.support.captures import CLIENT, SERVER
from tests.support.schemas import profile_of

PROTO = """syntax = "proto2";
    message M { required int32 n = 1; oneof kind { Ping ping = 2; Chat chat = 3; } }
    message Ping {} message Chat { optional string text = 1; optional string password = 2; }"""
GOOD = ["0801 1200", "0802 1a03 0a0161", "0803 1a03 120161", "0804"]
BAD = ["1200", "0801 1a03 0a01ff", "0801 1200 7801", "0801 1a09", "ff", ""]


@pytest.mark.parametrize(
    "schema",
    [
        'proto = "game.proto", type = "M"',
        'proto = "game.proto", type = ["M", "Chat"]',
        'type = "bytes"',
        "",
    ],
)
def test_a_long_flow_is_read_as_each_datagram_is_alone(schema):
    random, profile = (
        Random(1),
        profile_of(f"ports = [{Endpoint(SERVER).port}]\nschema = {{{schema}}}", PROTO),
    )
    payloads = random.choices(GOOD, k=20) + random.choices(GOOD + BAD, k=100)
    packets = [
        Packet(number, number / 10, Endpoint(CLIENT), Endpoint(SERVER), bytes.fromhex(payload))
        for number, payload in enumerate(payloads)
    ]

    def shown(packets):
        return [(m.record(), m.summary()) for m in Dispatcher(choose((), profile)).decode(packets)]

    assert shown(packets) == [each for packet in packets for each in shown([packet])]
