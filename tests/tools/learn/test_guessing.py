"""What `learn` makes of bodies, ids and routes when it has no schema."""

import struct
import tomllib
from itertools import accumulate
from random import Random

import pytest

from netkit.tools.learn import traffic
from netkit.tools.learn.inference import infer
from netkit.wire.protobuf.records import write_varint
from tests.support.grpc import OPENING, Talk
from tests.support.learning import learnt
from tests.support.random_protocols import PCAP_HEADER, pcap, pcap_records
from tests.support.web import DOWN, MQTT_CONNECT, UP, mqtt, request, response


def number(field, value):
    return write_varint(field << 3) + write_varint(value % 2**64)


def sized(field, data):
    return write_varint(field << 3 | 2) + write_varint(len(data)) + data


def fixed(field, code, value):
    data = struct.pack(f"<{code}", value)
    return write_varint(field << 3 | (5 if len(data) == 4 else 1)) + data


def move(n, name=b"ann"):
    return number(1, n) + sized(2, name) + fixed(3, "f", n / 4)


def state(n):
    return sized(1, move(n)) + sized(1, move(n + 1, b"bob")) + number(2, n)


def files(tmp_path):
    out = tmp_path / "out"
    return tomllib.loads((out / "profile.toml").read_text()), (out / "schema.proto").read_text()


WALK = list(accumulate(Random(1).choices(range(-9, 13), k=60), initial=-50))


@pytest.mark.parametrize(
    ("bodies", "kind", "is_repeated"),
    [
        ([number(1, 5), number(1, -3)], "int32", False),
        ([number(1, 2**31)], "uint32", False),
        ([number(1, 1_700_000_000_000)], "int64", False),
        ([number(1, 2**63 + 12345)], "uint64", False),
        ([number(1, n << 1 ^ n >> 63) for n in WALK], "sint32", False),
        ([number(1, 10 * n + 1) for n in range(60)], "int32", False),
        ([number(1, 1) + number(1, 2)], "int32", True),
        ([fixed(1, "f", 1.5), fixed(1, "f", 0)], "float", False),
        ([fixed(1, "I", 1), fixed(1, "I", 2)], "fixed32", False),
        ([fixed(1, "i", -7), fixed(1, "i", 2)], "sfixed32", False),
        ([fixed(1, "d", 1.7e9)], "double", False),
        ([fixed(1, "Q", 76561198000000000)], "fixed64", False),
        ([sized(1, b"PLAYERGROUP"), sized(1, b"hi"), sized(1, b"")], "string", False),
        ([sized(1, b"text"), sized(1, b"\xff\xfe\x80")], "bytes", False),
        ([sized(1, sized(1, b"a name that is over thirty-one bytes"))], "message", False),
        ([sized(1, move(1)) + sized(1, move(2))], "message", True),
        ([sized(1, bytes([1, 2, 3, 0x90, 1]))], "int32", True),
        ([sized(1, struct.pack("<3f", 0.1, 2, -3))], "float", True),
        ([sized(1, struct.pack("<2d", 1.5, 2))], "double", True),
    ],
)
def test_a_field_gets_its_type(bodies, kind, is_repeated):
    assert [(each.type, each.is_repeated) for each in infer(bodies)] == [(kind, is_repeated)]


def test_messages_that_never_meet_are_a_oneof_and_a_header_beside_them_is_not():
    fields = infer([sized(1, number(1, n)) + sized(2 + n % 3, move(n)) for n in range(9)])
    assert [each.number for each in fields if each.is_in_oneof] == [2, 3, 4]


def test_a_field_in_one_message_of_thousands_is_in_the_schema(tmp_path):
    bodies = [state(n) for n in range(3000)]
    bodies[1777] = sized(1, move(1) + sized(9, b"rare"))
    result, _ = learnt(tmp_path, pcap((False, each) for each in bodies))
    assert (result.decoded, result.with_problems) == (3000, 0)


def test_each_direction_may_number_its_types_apart(tmp_path):
    bodies = {(UP, 1): move, (DOWN, 1): state, (UP, 2): state, (DOWN, 2): lambda n: number(7, n)}
    keys = Random(1).choices(list(bodies), k=40)
    turns = [(way, bytes([kind]) + bodies[way, kind](n)) for n, (way, kind) in enumerate(keys)]
    result, _ = learnt(tmp_path, pcap(turns))
    assert result.with_problems == 0
    assert files(tmp_path)[0]["types"]["1"] == {
        "client_type": "ClientType1",
        "server_type": "ServerType1",
    }


def test_a_sequence_number_is_no_type_id(tmp_path):
    learnt(tmp_path, pcap((UP, n.to_bytes(4, "little") + move(n)) for n in range(30)))
    assert files(tmp_path)[0]["framing"]["message"] == [{"skip": 4}]


def test_several_messages_may_follow_a_datagrams_own_header(tmp_path):
    def datagram(n):
        return (
            b"GM"
            + bytes([n])
            + b"".join(len(b).to_bytes(2) + b for b in [move(n), move(300)][: 1 + n % 2])
        )

    result, _ = learnt(tmp_path, pcap((UP, datagram(n)) for n in range(30)))
    assert result.decoded == 45
    assert files(tmp_path)[0]["framing"] == {
        "datagram": [{"magic": "47 4d"}, {"skip": 1}],
        "message": [{"length": "u16be"}],
    }


def test_a_stream_is_learnt_from_its_middle_and_across_a_gap(tmp_path):
    turns = [(DOWN, len(state(n)).to_bytes(4) + state(n)) for n in range(40)]
    turns[:1] = [(DOWN, turns[0][1][9:])]
    records = list(pcap_records(turns, is_stream=True))
    _, messages = learnt(tmp_path, PCAP_HEADER + b"".join(records[2:20] + records[21:]))
    assert sum(each.type == "Message" and not each.problems for each in messages) == 38


def test_a_first_message_that_differs_has_its_own_type(tmp_path):
    bodies = [sized(1, b"ann") + number(2, 7), *map(move, range(9))]
    learnt(tmp_path, pcap(((UP, bytes([len(b)]) + b) for b in bodies), is_stream=True))
    assert files(tmp_path)[0]["schema"] == {
        "proto": "schema.proto",
        "type": "ClientMessage",
        "first_client_type": "FirstClientMessage",
    }


def test_a_path_has_a_wildcard_for_an_id_and_other_bodies_are_counted(tmp_path):
    turns = [request("GET", "/logo"), response(b"\x89PNG\r\n\x1a\n\0\0")]
    for n in range(3):
        turns += [request("POST", f"/s/f00dcafe{n}/move?key=x", move(n)), response(state(n))]
    result, _ = learnt(tmp_path, pcap(turns, is_stream=True))
    assert list(files(tmp_path)[0]["paths"]) == ["/s/*/move"]
    assert [each.reason for each in result.unexplained] == ["not protobuf"]
    assert (result.decoded, result.with_problems) == (6, 0)


def test_topics_with_the_same_fields_share_a_type(tmp_path):
    topics = {"a/move": move, "b/move": move, "world": state}
    turns = [mqtt(UP, 0x30, topic, make(n)) for n in range(3) for topic, make in topics.items()]
    learnt(tmp_path, pcap([MQTT_CONNECT, *turns], is_stream=True))
    assert files(tmp_path)[0]["topics"] == {
        "a/move": "Message",
        "b/move": "Message",
        "world": "World",
    }


def test_grpc_with_no_reflection_gets_a_service(tmp_path):
    talk = Talk()
    _, messages = learnt(tmp_path, pcap([*OPENING, *talk.unary(1)], is_stream=True))
    assert [each.record()["message"] for each in messages] == [
        "arena.v1.JoinRequest",
        "arena.v1.JoinReply",
    ]


def test_one_protocol_on_two_ports_is_one_service(tmp_path):
    records = [pcap_records([(UP, move(n)) for n in range(5)], port=port) for port in (7000, 7001)]
    learnt(tmp_path, PCAP_HEADER + b"".join(each for one in records for each in one))
    assert files(tmp_path)[0]["ports"] == [7000, 7001]


def test_only_public_words_are_quoted(tmp_path):
    def login(n):
        return sized(1, b"ann") + sized(2, b"swordfish") + number(3, 482913) + number(4, n)

    def welcome(n):
        pair = sized(1, b"password") + sized(2, b"letmein")
        return (
            state(n)
            + sized(3, b"tok9f3a")
            + sized(4, b"\xde\xad\xbe\xef")
            + sized(5, pair) * (n > 3)
        )

    turns = [turn for n in range(6) for turn in ((UP, login(n)), (DOWN, welcome(n)))]
    learnt(tmp_path, pcap((way, b"\x01SESSION" + body) for way, body in turns))
    written = " ".join(each.read_text() for each in (tmp_path / "out").iterdir())
    assert '"ann"' in written
    secrets = ("swordfish", "482913", "482,913", "tok9f3a", "dead", "letmein", "53 45 53")
    assert [each for each in secrets if each in written] == []


def test_past_the_limit_encrypted_flows_give_way_and_the_rest_is_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(traffic, "MAX_KEPT", 200_000)
    rng = Random(1)
    noise = pcap_records([(UP, rng.randbytes(1000)) for _ in range(400)], port=443)
    game = pcap_records([(UP, move(n)) for n in range(400)])
    mixed = (each for pair in zip(noise, game, strict=True) for each in pair)
    result, _ = learnt(tmp_path, PCAP_HEADER + b"".join(mixed))
    assert result.services[0].count == 400
    assert result.remarks == [
        "past the limit of what is learnt from, so only checked: 338 payloads"
    ]


def test_a_map_of_many_tiles_is_one_message_and_its_last_field_is_seen(tmp_path):
    tiles = b"".join(sized(1, number(1, n % 128) + fixed(2, "f", n)) for n in range(1200))
    bodies = [number(2, 1) + sized(3, b"ann"), tiles, number(2, 2), tiles + number(4, 1)]
    data = b"".join(len(each).to_bytes(4) + each for each in bodies)
    turns = [(DOWN, data[at : at + 1400]) for at in range(0, len(data), 1400)]
    result, _ = learnt(tmp_path, pcap(turns, is_stream=True))
    assert (result.decoded, result.with_problems) == (4, 0)


def test_both_bytes_of_an_id_are_kept_and_a_version_is_sent_as_seen(tmp_path):
    kinds = {(UP, 0x101): move, (DOWN, 0x102): state, (UP, 0x201): state, (DOWN, 0x202): move}
    turns = []
    for n, (way, kind) in enumerate(Random(1).choices(list(kinds), k=40)):
        body = kinds[way, kind](n)
        turns.append((way, struct.pack("<HHB", len(body), kind, 7) + body))
    learnt(tmp_path, pcap(turns, is_stream=True))
    assert files(tmp_path)[0]["framing"]["message"] == [
        {"length": "u16le"},
        {"type_id": "u16le"},
        {"skip": 1, "send": "07"},
    ]


def test_with_a_schema_an_id_gets_a_type_that_holds_its_values_and_is_free(tmp_path):
    (schema := tmp_path / "a.proto").write_text(
        """syntax = "proto3";
        message Buy { uint32 item = 1; string note = 2; }
        message Sell { uint32 item = 1; int32 price = 3; int32 count = 4; }
        message Ping { uint64 time = 1; int32 a = 5; int32 b = 6; int32 c = 7; }"""
    )
    kinds = {
        1: lambda n: number(1, n + 1) + sized(2, b"x" * (n + 1)),
        2: lambda n: number(1, 2**40 + n),
    }
    kinds[3] = lambda n: number(1, n + 1)
    order = Random(1).choices(list(kinds), k=40)
    learnt(tmp_path, pcap((UP, bytes([k]) + kinds[k](n)) for n, k in enumerate(order)), schema)
    types = tomllib.loads((tmp_path / "out/profile.toml").read_text())["types"]
    assert types == {"1": "Buy", "2": "Ping", "3": "Sell"}
