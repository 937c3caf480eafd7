"""vectors.json says which of its bytes come from the game's own serialiser."""

import json
from pathlib import Path
from random import Random

import pytest

from netkit.errors import UsageError
from netkit.games.hpw.codec import checksum, encode
from netkit.games.hpw.decoder import HpwDecoder
from netkit.message import Endpoint, Packet
from tests.support.captures import CLIENT, SERVER, as_frames, datagram, decode
from tests.support.snake import encode as encode_snake

VECTORS = json.loads(Path(__file__).with_name("vectors.json").read_text(encoding="utf-8"))
PACKETS = [
    pytest.param(group, vector, id=f"{group} {vector['name']}")
    for group in ("stream", "struct", "extension")
    for vector in VECTORS[group]
]


def packet(payload, src=CLIENT, dst=SERVER):
    return Packet(1, 0.0, Endpoint(src), Endpoint(dst), payload)


def sealed(hex_text):
    return bytes.fromhex(hex_text) + checksum(bytes.fromhex(hex_text))


@pytest.mark.parametrize("vector", VECTORS["checksum"], ids=lambda vector: vector["value_hex"])
def test_checksum(vector):
    assert int.from_bytes(checksum(bytes.fromhex(vector["input_hex"])), "little") == vector["value"]


@pytest.mark.parametrize(("group", "vector"), PACKETS)
def test_every_vector_is_recognised_decoded_and_encoded_exactly(group, vector):
    kind = vector["packet"].lower().replace("disconnected", "disconnect")
    (message,) = HpwDecoder().recognise(packet(bytes.fromhex(vector["hex"])))
    record = message.record()
    assert record["type"] == kind
    assert record["fields"] == vector["fields"]
    assert record["length"] == vector["length"]
    assert record["dialect"] == (None if group == "extension" else group)
    assert bool(record["problems"]) == (not vector.get("fits_udp", True))

    fields = vector["fields"] | (
        {"nickname": vector["input_nickname"]} if "input_nickname" in vector else {}
    )
    assert (
        encode(kind, "stream" if group == "stream" else "struct", **fields).hex() == vector["hex"]
    )


@pytest.mark.parametrize("vector", VECTORS["stream_decode"], ids=lambda vector: vector["name"])
def test_what_the_game_rejects_or_accepts_only_by_accident_is_a_problem(vector):
    decoder = HpwDecoder()
    decoder.recognise(packet(encode("connected")))
    (message,) = decoder.recognise(packet(bytes.fromhex(vector["hex"])))
    assert message.problems
    if vector["upstream"] == "accept":
        assert message.fields() == vector["fields"]


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ("0b 00000000 01000000 00d80000", "0xd800, which is not a character"),
        ("0b 00000000 01000000 00001100", "0x110000, which is not a character"),
        ("0b 00000000 ffffffff", "text needs 17,179,869,180 bytes"),
        ("0201 00000000 d0070000", "2,000 players is over the limit"),
        ("09 00000000 01000000 13000000", "keys[0] is 19, which is no key"),
        ("0502", "a bool is 0 or 1"),
        ("08 01000000 ff", "1 byte too many: ff"),
        ("07 000000000000f87f 01", "time is nan"),
        ("03 41000000 00000000 42000000" + "00" * 194, 'goes on after its end: "B"'),
        ("03" + "00" * 205, "version needs 6 bytes but has 5"),
    ],
    ids=lambda value: value[:24],
)
def test_a_right_checksum_does_not_excuse_a_bad_body(body, problem):
    (message,) = HpwDecoder().recognise(packet(sealed(body)))
    assert problem in message.problems[0]
    assert json.dumps(message.record(), allow_nan=False)


def test_a_bad_checksum_is_shown_only_from_a_known_peer():
    good = encode("pause", frame=7)
    bad = good[:-1] + b"\0"
    frames = [
        datagram(bad),
        datagram(good),
        datagram(bad),
        datagram(encode_snake("ping"), "10.0.0.7:1", "10.0.0.8:1"),
    ]
    messages, _ = decode(as_frames(frames))
    assert [(m.packet.frame, m.protocol, len(m.problems)) for m in messages] == [
        (2, "hpw", 0),
        (3, "hpw", 1),
        (4, "snake", 0),
    ]


def test_random_bytes_are_not_hpw_and_can_always_be_shown():
    random = Random(1)
    for _ in range(5000):
        payload = bytes([random.randrange(13)]) + random.randbytes(
            random.choice([0, 4, 5, 8, 13, 210, 212])
        )
        assert HpwDecoder().recognise(packet(payload)) is None
        (message,) = HpwDecoder().decode(packet(payload))
        assert message.problems
        assert message.summary()


@pytest.mark.parametrize(
    ("kind", "fields", "complaint"),
    [
        ("buttons", {"keys": ["shot"]}, "did you mean 'shoot'"),
        ("buttons", {"frame": -1}, "frame must be a whole number"),
        ("chat", {"text": "x" * 8193}, "over the limit"),
        ("chat", {"text": 5}, "text must be text"),
        ("pause", {"fram": 1}, "did you mean 'frame'"),
        ("client_info", {"version": "1.2"}, "four numbers"),
    ],
)
def test_bad_fields_are_refused(kind, fields, complaint):
    with pytest.raises(UsageError, match=complaint):
        encode(kind, **fields)
