import struct
from itertools import accumulate, pairwise
from random import Random

import pytest

from netkit.carriers import length_prefixed
from netkit.engine.decode_setup import DecodeSetup
from netkit.message import NOWHERE, Packet
from netkit.profile import Profile
from netkit.tools.decode import DecodePass, DecodeRun
from tests.support import web
from tests.support.captures import (
    CLIENT,
    SERVER,
    as_frames,
    datagram,
    decode,
    frames_in,
    segment,
    stream,
)
from tests.support.needs import outside_files
from tests.support.schemas import ORBIT, class_in, game_of

ORBIT_PROTO = (ORBIT / "orbit.proto").read_text()
PILOTS = ["Ada", "B" * 300, "Cy", "Di"]


def hello(pilot):
    return class_in(ORBIT_PROTO, "Envelope")(hello={"pilot": pilot}).SerializeToString()


def orbit(framing="", more=""):
    schema = 'schema = {proto = "game.proto", type = "Envelope"}'
    return game_of(f"{more}\n{schema}\nframing.message = [{framing}]")


def read(game, frames):
    """Each message's pilot, or else its type."""
    messages, _ = decode(as_frames(frames), profile=game)
    return [m.fields()["hello"]["pilot"] if m.type == "hello" else m.type for m in messages]


@pytest.fixture(
    scope="module",
    params=['{length = "varint"}', '{magic = "4f52"}, {length = "u32le", counts = "all"}'],
)
def framed(request):
    game = orbit(request.param, "ports = [50000]")
    return game, [game.spec.layout.message.write(hello(pilot)) for pilot in PILOTS]


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("handshake", [True, False])
def test_any_split_order_and_duplication_of_a_stream_decodes_the_same(framed, seed, handshake):
    game, units = framed
    data, random = b"".join(units), Random(seed)
    cuts = sorted(random.sample(range(1, len(data)), len(data) - 1 if seed == 0 else 12))
    first, *rest = stream(
        *(data[a:b] for a, b in pairwise([0, *cuts, len(data)])), handshake=handshake
    )
    rest += random.sample(rest, 4)
    random.shuffle(rest)
    assert read(game, [first, *rest]) == PILOTS


def test_several_messages_in_a_datagram_each_have_their_own_length(framed):
    game, units = framed
    messages, _ = decode(as_frames([datagram(b"".join(units))]), profile=game)
    assert [(m.type, m.record()["length"]) for m in messages] == [
        ("hello", len(unit)) for unit in units
    ]


def test_a_gap_inside_a_message_costs_only_that_message(framed):
    game, (ada, big, cy, di) = framed
    frames = stream(ada + big[:50], 100, big[150:] + cy + di)
    assert read(game, frames) == ["Ada", "truncated", "gap", "truncated", "Cy", "Di"]


def test_after_a_gap_across_messages_it_finds_its_place_again(framed):
    game, (ada, big, cy, di) = framed
    assert read(game, stream(ada, 50, big[50:], cy, di)) == ["Ada", "gap", "skipped", "Cy", "Di"]


def test_a_capture_that_starts_and_ends_inside_a_message(framed):
    game, (_, big, cy, di) = framed
    assert read(game, stream(big[50:], cy, di[:-1], handshake=False)) == [
        "skipped",
        "Cy",
        "truncated",
    ]


def test_a_message_is_numbered_by_the_frame_that_completed_it(framed):
    game, (_, big, cy, _) = framed
    messages, _ = decode(as_frames(stream(big[:10], big[10:] + cy[:1], cy[1:])), profile=game)
    assert [(m.packet.frame, [f.number for f in m.packet.frames]) for m in messages] == [
        (3, [2, 3]),
        (4, [2, 3, 4]),
    ]


@pytest.mark.parametrize("seed", range(8))
def test_the_frames_saved_for_a_filter_give_the_same_matches(framed, seed, tmp_path):
    game, units = framed
    data = b"".join(units * 6)
    ends = list(accumulate(map(len, units * 6)))
    cuts = sorted({*Random(seed).sample(range(1, len(data)), 30), *ends[5::6]})
    frames = as_frames(stream(*(data[a:b] for a, b in pairwise([0, *cuts]))))

    def matches(frames, save=lambda _: None):
        setup = DecodeSetup([], Profile.of(game), None)
        with DecodeRun(setup, print, write_path=str(tmp_path / "x"), force=True) as run:
            setup.matches, run.save = lambda m: m.packet.payload == units[2], save
            return [(m.packet.frame, m.type) for _, ms in DecodePass(run, [frames]) for m in ms]

    saved = []
    assert matches(frames, saved.extend) == matches(saved)
    assert len(matches(saved)) == 6
    assert len(saved) < len(frames)


@pytest.mark.parametrize("length", ["varint", "u16be"])
def test_with_no_ports_or_magic_only_a_whole_message_claims_a_stream(length):
    game = orbit(f'{{length = "{length}"}}')
    big, cy = (game.spec.layout.message.write(hello(pilot)) for pilot in PILOTS[1:3])
    web = stream(b"GET / HTTP/1.1\r\n", b"Host: a\r\n" * 20, src="10.0.0.7:1", dst="10.0.0.8:80")
    assert read(game, web) == []
    assert read(game, [*web, *stream(big[:1], big[1:50], big[50:] + cy)]) == PILOTS[1:3]
    assert read(game, stream(big[50:60], cy, handshake=False)) == ["Cy"]
    assert read(game, stream(big[:50], 9, big[50:])) == []


def test_unfinished_messages_are_limited(framed, monkeypatch):
    game, (_, big, cy, _) = framed
    monkeypatch.setattr(length_prefixed, "MAX_BUFFERED", 700)
    assert read(game, stream(big[:250], big[250:] + cy)) == ["truncated", "truncated", "Cy"]


def test_ports_confine_a_profile_unless_it_has_a_magic():
    frames = [datagram(b"OR" + hello("far"), dst="10.0.0.1:1"), datagram(b"\xff")]
    assert read(orbit("{skip = 2}", "ports = [50000]"), frames) == ["malformed"]
    assert read(orbit('{magic = "4f52"}', "ports = [50000]"), frames) == ["far", "malformed"]


def test_with_no_ports_a_schema_takes_what_fits_and_that_senders_faults():
    dns = datagram(
        bytes.fromhex("12340100000100000000000001610000010001"), "10.0.0.2:5353", "10.0.0.9:53"
    )
    messages, remarks = decode(
        as_frames([dns, datagram(hello("Ada") + b"\x78\x01"), datagram(b"\xff")]), profile=orbit()
    )
    assert [(m.type, m.problems[0][:16]) for m in messages] == [
        ("hello", "unknown field 15"),
        ("malformed", "offset 0: the da"),
    ]
    assert remarks[0].startswith("not recognised: 1 UDP datagram")


def test_each_direction_may_have_its_own_type():
    game = game_of(
        'ports = 50000\n[schema]\nproto = "game.proto"\nclient_type = "Hello"\nserver_type = "Ship"'
    )
    frames = [datagram(b"\x0a\x01A"), datagram(b"\x0a\x01A", SERVER, CLIENT)]
    assert read(game, frames) == ["Hello", "Ship"]


def test_a_type_id_chooses_the_body_and_the_header_is_shown():
    game = game_of("""
        schema.proto = "game.proto"
        framing.datagram = [{magic = "aa"}, {skip = 1}]
        framing.message = [{type_id = "u16be"}, {length = "u8"}]
        types = {1 = "Hello", 0x102 = "orbit.Find"}
    """)
    messages, _ = decode(
        as_frames([datagram(bytes.fromhex("aa09 0001030a0141 010200 0005020801"))]), profile=game
    )
    assert [
        (m.type, m.fields(), m.record()["header"]["type_id"], list(m.problems)) for m in messages
    ] == [
        ("Hello", {"pilot": "A"}, 1, []),
        ("Find", {}, 0x102, []),
        ("message", {"1": 1}, 5, ["type id 5 is not in the profile's [types]"]),
    ]
    assert messages[0].record()["header"]["skipped"] == "09"


STEAM_PROTO = """
    syntax = "proto2";
    enum Kind { SEARCH = 0; STATUS = 1; }
    message Head {
        optional uint64 client_id = 1; optional Kind kind = 2; optional uint64 instance = 3;
    }
    message Search { optional uint32 sequence = 1; }
    message Status { optional string host_name = 4; }
"""
STEAM_PROFILE = """
    ports = [27036]
    schema.proto = "game.proto"
    framing.message = [
        {magic = "ff ff ff ff 21 4c 5f a0"},
        {length = "u32le", counts = "header"},
        {header = "Head", type_field = "kind"},
        {length = "u32le"},
    ]
    types = {SEARCH = "Search", 1 = "Status"}
"""


def test_a_header_messages_field_chooses_the_body():
    def packet(header, body):
        parts = (struct.pack("<I", len(part)) + part for part in (header, body))
        return datagram(bytes.fromhex("ffffffff214c5fa0") + b"".join(parts))

    frames = [
        packet(b"\x10\x01", b"\x22\x01h"),
        packet(b"", b"\x08\x02"),
        packet(b"\x10\x09", b"\x08\x02"),
    ]
    assert read(game_of(STEAM_PROFILE, STEAM_PROTO), frames) == ["Status", "Search", "message"]


@pytest.mark.parametrize("path", outside_files("public/steam.pcapng"))
def test_steams_lan_discovery(path):
    messages, _ = decode(frames_in(path), profile=game_of(STEAM_PROFILE, STEAM_PROTO))
    status, search = {"host_name": "localhost"}, {"sequence": 1}
    assert [message.fields() for message in messages] == [
        status,
        search,
        status,
        search,
        search,
        status,
    ]
    assert len({message.record()["header"]["client_id"] for message in messages}) == 1


@pytest.mark.parametrize("path", outside_files("public/protobuf.pcap"))
def test_protobuf_over_tcp_with_no_schema(path):
    messages, remarks = decode(frames_in(path), "protobuf")
    assert {message.type for message in messages} == {"message"}
    assert remarks == []
    assert len(messages) == len(decode(frames_in(path), "raw")[0])
    assert messages[0].fields()["4"][2] == {"1": 3, "2": "test3"}


@pytest.mark.parametrize("handshake", [True, False])
def test_each_direction_of_a_connection_has_its_own_type(handshake):
    types = 'schema = {proto = "game.proto", client_type = "Hello", server_type = "Ship"}'
    game = game_of(f'ports = 50000\n{types}\nframing.message = [{{length = "varint"}}]')
    up = class_in(ORBIT_PROTO, "Hello")(pilot="Ada").SerializeToString()
    down = class_in(ORBIT_PROTO, "Ship")(pilot="Bo").SerializeToString()
    write = game.spec.layout.message.write
    frames = stream(write(up), handshake=handshake)
    frames += stream(write(down), handshake=False, src=SERVER, dst=CLIENT)
    assert read(game, frames) == ["Hello", "Ship"]


def test_a_port_pair_that_is_used_again_may_carry_another_protocol():
    def connection(first_seq, data):
        end = first_seq + 1 + len(data)
        return [
            segment(first_seq, flags="S"),
            segment(first_seq + 1, data, "PA"),
            segment(end, flags="FA"),
        ]

    frames = connection(99, web.request("GET", "/a")[1]) + connection(9000, web.MQTT_CONNECT[1])
    messages, _ = decode(as_frames(frames))
    assert [(m.protocol, m.type) for m in messages] == [("http", "request"), ("mqtt", "connect")]


def test_json_on_mqtt_is_not_taken_for_a_profiles_message():
    publishes = [web.mqtt(web.UP, 0x30, "a", each) for each in (hello("Ada"), b'{"score": 1}')]
    messages = web.read([web.MQTT_CONNECT, *publishes], profile=orbit())
    assert [(m.type, list(m.problems)) for m in messages] == [("hello", []), ("publish", [])]


@pytest.mark.parametrize(
    ("framing", "payload", "place"),
    [("", b"\x0a\x05", "offset 0"), ("{skip = 1}", b"\x00\x0a\x05", "body offset 0")],
)
def test_an_offset_behind_framing_is_said_to_be_in_the_body(framing, payload, place):
    (message,) = orbit(framing).decoder().decode(Packet(1, 0.0, NOWHERE, NOWHERE, payload))
    assert message.problems == [f"{place}: field 1 needs 5 bytes but has 0"]
