from random import Random

import pytest
from google.protobuf.json_format import MessageToDict
from scapy.layers.inet import IP, UDP
from scapy.utils import rdpcap

from netkit.games.snake.codec.revisions import MODERN
from netkit.games.snake.codec.schema.modern_pb2 import GameMessage
from netkit.games.snake.decoder import _PLAIN_PING_OR_ACK, SnakeDecoder
from netkit.message import Endpoint, Packet
from tests.support.captures import CLIENT, SERVER, decode, frames_in
from tests.support.needs import CAPTURES, outside_files
from tests.support.snake import announcement, encode, join, parse

PING = "08011200"
OLD_ANNOUNCEMENT = "080132160a100a0e0a016110011a002088272801380012020828"
OLD_JOIN = "08013a0510011a0161"
OUTSIDER = "10.0.0.9:53"


def hear(decoder, payload, src=CLIENT, dst=SERVER, time=0.0):
    payload = bytes.fromhex(payload) if isinstance(payload, str) else payload
    found = decoder.recognise(Packet(1, time, Endpoint(src), Endpoint(dst), payload))
    return found and found[0]


@pytest.mark.parametrize(
    "path", [*sorted(CAPTURES.glob("snake-*")), *outside_files("recordings/snake/*.pcap")]
)
def test_every_recorded_datagram_equals_protobufs_own_json(path):
    expected = [
        (number, MessageToDict(parse(bytes(p[UDP].payload)), preserving_proto_field_name=True))
        for number, p in enumerate(rdpcap(str(path)), 1)
        if IP in p and p[IP].proto == 17
    ]
    messages, remarks = decode(frames_in(path))
    assert [(message.packet.frame, message.fields()) for message in messages] == expected
    assert {(message.protocol, tuple(message.problems)) for message in messages} == {("snake", ())}
    assert remarks == []


@pytest.mark.parametrize(
    ("payload", "protocol", "summary"),
    [
        (OLD_ANNOUNCEMENT, "snake-old", 'announcement "", 1 player'),
        (
            "080132160a140a0b0a090a016110012801380012020828220167",
            "snake",
            'announcement "g", 1 player',
        ),
        (OLD_JOIN, "snake-old", 'join as "a", to watch'),
        ("08013a081a01612201672803", "snake", 'join as "a", to watch'),
        ("08012a080a06080122002a00", "snake-old", "state #1, 0 snakes, 0 food"),
        ("08012a060a0408012200", "snake", "state #1, 0 snakes, 0 food"),
        ("08012a080a060801220028056802", "snake-v2", "state #1, 0 snakes, 0 food"),
        ("080112006802", "snake-v2", "ping 1"),
        ("08016802820100", "snake-v2", "leave"),
        ("08016200", "snake", "discover"),
        ("08011a020803", "snake", "steer LEFT"),
        ("0801220050015802", "snake", "ack 1"),
        (encode("role_change", receiver_role="NORMAL"), "snake", "role: you are NORMAL"),
        (encode("error", error_message="full"), "snake", 'error "full"'),
    ],
)
def test_each_revision_is_named_and_read_with_its_own_schema(payload, protocol, summary):
    message = hear(SnakeDecoder(), payload)
    assert message.protocol == protocol
    assert message.summary() == summary
    assert list(message.problems) == []


def test_messages_common_to_old_and_modern_take_their_endpoints_revision():
    decoder = SnakeDecoder()
    hear(decoder, OLD_JOIN)
    assert hear(decoder, PING).protocol == "snake-old"
    assert hear(decoder, encode("ack"), SERVER, CLIENT).protocol == "snake-old"
    assert hear(decoder, PING, "10.0.0.7:1", "10.0.0.8:1").protocol == "snake"
    hear(decoder, join())
    assert hear(decoder, PING).protocol == "snake"


def test_garbage_is_snakes_only_from_or_to_a_known_endpoint():
    decoder = SnakeDecoder()
    assert hear(decoder, "08011a05") is None
    hear(decoder, PING)
    message = hear(decoder, "08011a05")
    assert message.type == "malformed"
    assert message.problems == ["offset 2: field 3 needs 5 bytes but has 0"]
    assert message.fields() == {"msg_seq": "1", "hex": "08011a05"}
    assert hear(decoder, "ff", OUTSIDER, CLIENT).type == "malformed"
    assert hear(decoder, "ff", OUTSIDER, "239.192.0.4:9192").type == "malformed"
    assert hear(decoder, "ff", time=61.0) is None


def test_being_pinged_does_not_make_a_service_snakes():
    decoder = SnakeDecoder()
    hear(decoder, PING, CLIENT, OUTSIDER)
    assert hear(decoder, "1234", "10.0.0.5:1", OUTSIDER) is None


def test_an_outsiders_join_is_recognised_despite_an_extra_field():
    assert hear(SnakeDecoder(), join() + b"\x78\x01").problems == ["unknown field 15: varint 1"]


def test_random_bytes_are_not_snake():
    random = Random(1)
    payloads = (random.randbytes(random.randrange(40)) for _ in range(20_000))
    assert not any(hear(SnakeDecoder(), payload) for payload in payloads)


def test_a_damaged_message_can_always_be_shown():
    random, decoder = Random(2), SnakeDecoder()
    hear(decoder, PING)
    originals = [
        announcement(),
        join(),
        bytes.fromhex(OLD_ANNOUNCEMENT),
        bytes.fromhex("080112006802"),
    ]
    for _ in range(3000):
        payload = bytearray(random.choice(originals))
        payload[random.randrange(len(payload))] = random.randrange(256)
        message = hear(decoder, bytes(payload))
        assert message.summary()
        assert message.fields()
        assert message.type != "malformed" or message.problems


def test_a_ping_or_ack_known_by_its_bytes_is_one_that_the_codec_finds_flawless():
    random, matched = Random(1), 0
    for _ in range(20_000):
        numbers = {
            name: random.getrandbits(random.choice(bits))
            for name, bits in (("msg_seq", range(64)), ("sender_id", (3, 8)), ("receiver_id", (7,)))
        }
        fields = [*numbers.items(), (random.choice(("ping", "ack")), {})]
        rest = random.choices(fields[1:], k=random.randrange(1, 4))
        parts = (GameMessage(**{name: value}) for name, value in [fields[0], *rest])
        payload = bytearray(b"".join(each.SerializePartialToString() for each in parts))
        payload[random.randrange(len(payload))] = random.choice((0, 0x80, random.randrange(256)))
        if plain := _PLAIN_PING_OR_ACK.fullmatch(payload):
            matched += 1
            assert MODERN.codec.parse_clean(bytes(payload)).WhichOneof("Type") == plain.lastgroup
    assert matched > 300


@pytest.mark.parametrize("ack", ["0803 2200 5001 5802", "0803 5001 5802 2200"])
def test_an_ack_is_known_by_its_bytes_with_its_ids_on_either_side(ack):
    assert _PLAIN_PING_OR_ACK.fullmatch(bytes.fromhex(ack)).lastgroup == "ack"
