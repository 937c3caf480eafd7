"""The status messages of Minecraft, Source and Quake 3."""

import json
import struct
from functools import cache
from io import BytesIO

import pytest
from a2s.byteio import ByteReader
from a2s.info import InfoProtocol

from netkit import registry
from netkit.engine.dispatch import Dispatcher, choose
from netkit.message import Endpoint, Packet
from netkit.wire.protobuf.records import write_varint
from tests.support import web
from tests.support.captures import CLIENT, SERVER, decode, frames_in, tshark_fields
from tests.support.needs import CAPTURES, outside_files
from tests.support.source_server import INFO, REQUEST, WHOLE
from tests.support.web import DOWN, UP

NAMES = ("minecraft", "a2s", "quake3")
RECORDING = CAPTURES / "lan-games.pcap"
HANDSHAKE = b"\x10\x00\xfb\x05\x09localhost\x63\xdd\x01"  # whose first byte is MQTT's too
SPLIT = b"\xfe\xff\xff\xff\x07\0\0\0"


@cache
def recorded():
    return decode(frames_in(RECORDING))[0]


def datagrams(*turns, wanted=(), missing=0):
    ends = {UP: (CLIENT, SERVER), DOWN: (SERVER, CLIENT)}
    packets = [
        Packet(1, 0.0, *map(Endpoint, ends[way]), data, missing=missing) for way, data in turns
    ]
    return Dispatcher(choose(wanted)).decode(packets)


def game_in(message):
    (game,) = registry.find(message.protocol).games(message)
    return game


def prefixed(data):
    return write_varint(len(data)) + data


def status(**members):
    return prefixed(b"\0" + prefixed(json.dumps(members).encode()))


def types(messages):
    return [each.type for each in messages]


def test_real_servers_are_read_as_their_own_clients_read_them():
    games = (game for m in recorded() for game in registry.find(m.protocol).games(m))
    assert {(g.protocol, g.endpoint.port, g.name, g.player_count, g.players) for g in games} == {
        ("quake3", 27961, "Bots only", 2, ("Sarge", "Grism")),
        ("quake3", 27961, "Bots only", 2, ()),
        ("a2s", 27016, "Dorm ü", 5, ()),
        ("minecraft", 25565, "Dorm Craft ünïcode", 0, ()),
        ("minecraft", 41234, "Anna - Survival", 0, ()),
        ("minecraft", 41234, "Anna - Survival", None, ()),
    }


def test_real_traffic_has_no_problems():
    assert [each.problems for each in recorded() if each.problems] == []


def test_quake3s_messages_are_those_that_tshark_finds_but_for_joining():
    found = tshark_fields(
        RECORDING,
        "frame.number",
        where='quake3 && !(udp contains "challengeR") && !(udp contains "getchallenge")',
    )
    assert [[str(m.packet.frame)] for m in recorded() if m.protocol == "quake3"] == found


@pytest.mark.parametrize(
    "path", [*outside_files("public/*.pcap*"), *sorted(set(CAPTURES.glob("*.pcap*")) - {RECORDING})]
)
def test_no_other_traffic_is_claimed(path):
    assert decode(frames_in(path), *NAMES)[0] == []


@pytest.mark.parametrize("name", NAMES)
def test_the_rest_of_a_ports_traffic_is_not_malformed(name):
    messages = decode(frames_in(RECORDING), *(f"{name}:{port}" for port in (27961, 41234)))[0]
    assert "other" in types(messages)
    assert [each.problems for each in messages if each.problems] == []


@pytest.mark.parametrize(
    "payload",
    [
        WHOLE + b"A" + bytes(30),  # Source's challenge for joining
        WHOLE + b"print\nServer is full.\n",
        b"\x01\0\0\0" + bytes(40),
    ],
)
def test_a_games_other_traffic_is_left_alone_after_its_status(payload):
    asked = (UP, REQUEST), (DOWN, INFO), (UP, WHOLE + b"getinfo")
    assert len(datagrams(*asked, (DOWN, payload))) == 3


GOLDSOURCE = WHOLE + b"m10.0.0.1:27015\0Old\0crossfire\0valve\0Half-Life\0\x03\x08\x2fdw\0\0\1\0"


@pytest.mark.parametrize("payload", [INFO, INFO[: INFO.index(b"\xf1")], GOLDSOURCE])
def test_a2s_info_is_read_as_python_a2s_reads_it(payload):
    reader = ByteReader(BytesIO(payload[5:]), endian="<", encoding="utf-8")
    theirs = vars(InfoProtocol.deserialize_response(reader, payload[4], 0))
    ours = datagrams((DOWN, payload))[0].fields()["info"]
    names = {"name": "server_name", "map": "map_name", "players": "player_count"}
    names |= {"tv_port": "stv_port", "tv_name": "stv_name", "environment": "platform"}
    names |= {key: key for key in ours if key in theirs} | {"port": "port", "keywords": "keywords"}
    assert {key: str(ours.get(key)) for key in names} == {
        key: str(theirs.get(other)) for key, other in names.items()
    }


def test_the_ship_has_three_more_bytes():
    body = (
        b"I\x07n\0m\0ship\0The Ship\0" + struct.pack("<H", 2400) + b"\1\5\0lw\0\0\1\3\3" + b"1.0\0"
    )
    assert datagrams((DOWN, WHOLE + body))[0].fields()["info"]["version"] == "1.0"


def test_a_broken_reply_is_malformed_only_if_it_was_asked_for():
    assert datagrams((DOWN, INFO[:20])) == []
    broken = datagrams((UP, REQUEST), (DOWN, INFO[:20]))[1]
    assert broken.problems == ["the reply ends inside its map"]


def test_a_reply_cut_by_the_snap_length_is_not_the_senders_fault():
    (message,) = datagrams((DOWN, WHOLE + b"infoResponse\n\\hostname\\a"), missing=90)
    assert (message.type, message.faults) == ("truncated", [])


@pytest.mark.parametrize("header", [b"\x02", b"\2\0", b"\2\0\xe0\4"])
def test_the_parts_of_a_split_reply_are_named(header):
    parts = (DOWN, SPLIT + header + INFO[:30]), (DOWN, SPLIT + b"\2\1" + INFO[30:])
    assert types(datagrams((UP, REQUEST), *parts)) == ["info_request", "split", "split"]


@pytest.mark.parametrize(("size", "players"), [(30, None), (len(INFO) - 12, 5)])
def test_the_first_part_of_a_split_reply_names_the_game(size, players):
    (part,) = datagrams((DOWN, SPLIT + b"\2\0\xe0\4" + INFO[:size]))
    game = game_in(part)
    assert (game.name, game.details["map"], game.player_count) == ("Dorm ü", "de_dust2", players)


def test_bytes_that_only_begin_like_a_split_reply_are_left_alone():
    assert datagrams((DOWN, SPLIT + bytes(20))) == []


def test_quake3s_colours_go_and_its_old_letters_stay():
    (message,) = datagrams(
        (DOWN, WHOLE + b"infoResponse\n\\hostname\\^1Caf\xe9^^7 ^_^\\clients\\x")
    )
    assert (game_in(message).name, game_in(message).player_count) == ("Café^ ^_^", None)


def test_a_password_that_a_server_gives_away_is_masked():
    (message,) = datagrams((DOWN, WHOLE + b"statusResponse\n\\rcon_password\\hunter2\n"))
    assert "hunter2" not in str(message.record())


@pytest.mark.parametrize(
    ("address", "port"), [(b"41234", 41234), (b"10.0.0.9:41234", 41234), (b"none", 25565)]
)
def test_an_announcement_gives_a_port_of_its_sender(address, port):
    (message,) = datagrams((DOWN, b"[MOTD]a[/MOTD] [AD]%s[/AD] more" % address))
    assert game_in(message).endpoint == Endpoint.of(Endpoint(SERVER).host, port)


@pytest.mark.parametrize(
    ("description", "name"),
    [
        ("§l§cHot§r\n  stuff§", "Hot stuff"),
        ({"text": "a", "extra": ["b", {"text": "", "extra": [{"text": "§kc"}]}]}, "abc"),
        ([{"translate": "key", "fallback": "a"}, {"": "b"}], "ab"),
        (None, ""),
        ("x" * 5000, "x" * 200 + "..."),
    ],
    ids=range(5),
)
def test_a_description_becomes_one_plain_line(description, name):
    (message,) = web.read([(DOWN, status(description=description, players=7))])
    assert game_in(message).name == name


@pytest.mark.parametrize("saw_start", [True, False])
def test_server_list_ping_is_followed_across_segments(saw_start):
    ping = b"\x09\x01" + bytes(8)
    turns = (UP, HANDSHAKE + b"\1\0"), (DOWN, status(other="x" * 300)), (UP, ping), (DOWN, ping)
    messages = web.read(turns, piece=40, saw_start=saw_start)
    assert types(messages) == ["handshake", "status_request", "status", "ping", "pong"]


def test_a_players_connection_is_left_alone():
    login = HANDSHAKE[:-1] + b"\2"
    assert web.read([(UP, login), (DOWN, status(text="You are banned"))], "minecraft") == []


def test_a_gap_in_a_status_is_not_the_senders_fault():
    whole = status(description="x" * 300)
    messages = web.read([(UP, HANDSHAKE), (DOWN, whole[:50]), (DOWN, 100), (DOWN, whole[150:])])
    assert "gap" in types(messages)
    assert [each.faults for each in messages if each.faults] == []


@pytest.mark.parametrize(
    "reply", [write_varint(2**30) + b"\0", prefixed(b"\0" + prefixed(b"[" * 5000))], ids=range(2)
)
def test_a_status_past_a_limit_is_refused(reply):
    message = web.read([(UP, HANDSHAKE), (DOWN, reply)])[1]
    assert "limit" in message.problems[0]
