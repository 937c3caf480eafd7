"""Captures whose bodies have a trailer, a checksum, or a carrier whose start was missed."""

from pathlib import Path

import pytest

from netkit import api
from netkit.errors import UsageError
from netkit.profile.layout import parse_layout
from tests.support.captures import datagram, frames_in, save
from tests.support.hosts import address_of
from tests.support.schemas import profile_of
from tests.support.web import DOWN, UP, frame, mqtt, read, request, response

DATA = Path(__file__).parent / "data"
MOVE_PROTO = DATA / "move.proto"
MOVE = bytes.fromhex("08011203616e6e1803")
TRAILER = '{magic = "2000"}, {length = "u16be", counts = "all"}, {skip = 9}, {trailer = 3}'
CRC = '{checksum = "crc32"}'


def decoded(name, proto=MOVE_PROTO, **options):
    return list(api.read_capture(DATA / name, proto=proto, **options))


@pytest.mark.parametrize(("name", "framing"), [("trailer.pcap", TRAILER), ("crc.pcap", CRC)])
def test_bodies_before_a_trailer_or_a_checksum(name, framing):
    found = decoded(name, framing=framing)
    assert [(m.type, m.fields()["name"], list(m.problems)) for m in found] == [
        ("Move", "ann", [])
    ] * 8


def test_the_trailer_is_in_the_header():
    assert decoded("trailer.pcap", framing=TRAILER)[0].record()["header"]["trailer"] == "c23e00"


@pytest.mark.parametrize("name", ["trailer.pcap", "crc.pcap"])
def test_a_schema_alone_does_not_fit_a_framed_capture(name):
    with pytest.raises(UsageError, match="fits this traffic; `netkit learn` finds"):
        decoded(name)


def test_a_wrong_checksum_is_the_senders_fault(tmp_path):
    save(tmp_path / "a.pcap", [datagram(MOVE + bytes(4))])
    (found,) = decoded(tmp_path / "a.pcap", framing=CRC, type="Move")
    assert (found.type, found.faults) == ("Move", ["the checksum is 00000000, not c15eb865"])


def test_send_computes_the_recorded_checksum(local):
    listener = local.socket()
    data = '{"id": 1, "name": "ann", "dx": -2}'
    options = "--proto", MOVE_PROTO, "--framing", CRC, "--data", data
    local.run(f"send udp://{address_of(listener)} Move --wait 0", *options)
    assert listener.recv(99) == frames_in(DATA / "crc.pcap")[0].data[-13:]


@pytest.mark.parametrize(
    ("parts", "complaint"),
    [
        ([{"trailer": 1}, {"length": "u8"}], "must end with its trailer"),
        ([{"checksum": "crc32"}, {"checksum": "sum8"}], "one checksum"),
        ([{"checksum": "crc32", "covers": "after"}], "only with before_body"),
        ([{"checksum": "crc32c"}], "crc32"),
        ([{"trailer": 2, "send": "00"}], "as long as the trailer"),
    ],
)
def test_mistakes_in_what_follows_the_body(parts, complaint):
    with pytest.raises(UsageError, match=complaint):
        parse_layout({"message": parts})


def test_mqtt_from_midway():
    found = decoded("mqtt-midstream.pcap")
    assert [(m.type, m.shown_header()["topic"]) for m in found] == [("Move", "game/move")] * 3


def test_websocket_from_midway():
    found = decoded("ws-midstream.pcap", DATA / "ws-midstream.proto")
    assert [(m.type, list(m.problems)) for m in found] == [("Req", []), ("Res", [])] * 4


def midway(turns, more=""):
    text = f'{more}\nschema = {{proto = "game.proto", type = "Move"}}'
    found = read(turns, profile=profile_of(text, MOVE_PROTO.read_text()), saw_start=False)
    return [(m.type, m.packet.carrier and m.packet.carrier.protocol) for m in found]


def test_http_from_midway():
    turns = [(UP, b"\xff the end of a body"), response(MOVE), request("POST", "/move", MOVE)]
    assert midway(turns) == [("Move", "http")] * 2


def test_mqtt_on_a_websocket_from_midway():
    turns = [frame(way, mqtt(way, 0x30, "game/move", MOVE)[1]) for way in (UP, DOWN)]
    assert midway(turns) == [("Move", "mqtt")] * 2


def test_a_framing_on_a_websocket_from_midway():
    turns = [frame(way, b"\0\x09" + MOVE) for way in (UP, DOWN)]
    more = 'carrier = "websocket"\nframing.message = [{length = "u16be"}]'
    assert midway(turns, more) == [("Move", "websocket")] * 2


def test_a_games_own_framing_is_not_taken_for_a_websocket():
    more = 'framing.message = [{skip = 1}, {length = "u8"}]'
    assert midway([frame(DOWN, MOVE)], more) == [("Move", None)]
