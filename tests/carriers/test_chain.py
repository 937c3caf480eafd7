"""Any protocol on any carrier that it names."""

import subprocess
import sys

import pytest

from netkit import registry
from netkit.carriers.base import Carrier
from netkit.engine.decoding import decode_alone
from netkit.engine.dispatch import Choice, Dispatcher, choose, scope_of
from netkit.message import NOWHERE, Endpoint, Message, Packet
from netkit.protocol import Decoder, Protocol
from netkit.query.where import compile_filter
from netkit.shape import TEXT, Vocabulary, object_of
from tests.support.needs import CAPTURES
from tests.support.schemas import game_of
from tests.support.web import (
    DOWN,
    MQTT_CONNECT,
    UP,
    UPGRADE,
    engine_socket,
    frame,
    mqtt,
    packets,
    read,
    request,
)

SNAKE = next(CAPTURES.glob("snake*.pcap*"))


class Word(Message):
    protocol, type, problems = "words", "word", ()

    def __init__(self, packet):
        self.packet = packet

    def fields(self):
        return {"text": self.packet.payload.decode()}

    def summary(self):
        return self.packet.payload.decode()


class WordDecoder(Decoder):
    name = "words"

    def expects(self, packet):
        return False

    def recognise(self, packet):
        return self.decode(packet) if packet.payload.startswith(b"!") else None

    def decode(self, packet):
        return [Word(packet)]


class Words(Protocol):
    name = "words"

    def __init__(self, *over):
        self.over = over

    def decoder(self):
        return WordDecoder()

    def vocabulary(self):
        return Vocabulary(("word",), (object_of(text=TEXT),))


def decoded(protocol, turns, **choice):
    return Dispatcher(Choice([protocol], **choice)).decode(packets(turns))


PUBLISHED = {"topic": "a/b", "qos": 0, "retain": False}
SESSION = {"session": None, "via": "websocket"}
RIDES = {
    "websocket binary": ([*UPGRADE, frame(UP, b"!hi")], {"path": "/chat"}),
    "websocket text": ([*UPGRADE, frame(DOWN, "!hi")], {"path": "/chat"}),
    "mqtt": ([MQTT_CONNECT, mqtt(UP, 0x30, "a/b", b"!hi")], PUBLISHED),
    "mqtt on a websocket": (
        [*UPGRADE, frame(*MQTT_CONNECT), frame(*mqtt(UP, 0x30, "a/b", b"!hi"))],
        PUBLISHED,
    ),
    "http": (
        [request("GET", "/"), request("POST", "/w", b"!hi", content_type="text/plain")],
        {"method": "POST", "path": "/w", "status": None},
    ),
    "engineio": ([*engine_socket(4), frame(UP, "4!hi")], SESSION),
    "socketio": (
        [*engine_socket(4), frame(UP, '42["say","!hi"]')],
        SESSION | {"player": None, "event": "say"},
    ),
}


@pytest.mark.parametrize("is_certain", [False, True], ids=["capture", "live"])
@pytest.mark.parametrize("ride", RIDES)
def test_a_plain_decoder_rides_on_the_carrier_that_it_names(ride, is_certain):
    turns, header = RIDES[ride]
    (message,) = decoded(Words(ride.split()[0]), turns, is_certain=is_certain)
    assert message.fields() == {"text": "!hi"}
    assert message.record()["header"] == header


def test_a_carrier_that_is_not_named_is_not_searched():
    assert decoded(Words("mqtt"), RIDES["http"][0]) == []


def test_only_a_certain_choice_takes_a_payload_that_does_not_convince():
    turns = [*UPGRADE, frame(UP, b"hi")]
    assert decoded(Words("websocket"), turns) == []
    assert len(decoded(Words("websocket"), turns, is_certain=True)) == 1


def test_a_payload_that_is_not_whole_is_shown_as_its_carriers():
    way, data = frame(UP, b"!hello")
    found = decoded(Words("websocket"), [*UPGRADE, (way, data[:-3]), (way, 3)], is_certain=True)
    assert {each.protocol for each in found} == {"websocket"}


def test_a_carriers_fault_is_its_riders_too():
    _, unmasked = frame(DOWN, b"!hi")
    (message,) = decoded(Words("websocket"), [*UPGRADE, (UP, unmasked)])
    assert message.faults == ["a client's frame is not masked"]


def test_a_secret_in_a_carriers_details_is_shown_only_on_request():
    turns = [request("POST", "/?token=abc", b"!hi")]
    (masked,), (shown,) = (decoded(Words("http"), turns, shows_secrets=s) for s in (False, True))
    assert masked.record()["header"]["path"] == "/?token=***"
    assert shown.record()["header"]["path"] == "/?token=abc"
    shown.conceal_secrets()
    assert shown.record()["header"]["path"] == "/?token=***"


def test_hex_is_one_payload_of_a_plain_decoder():
    packet = Packet(None, None, NOWHERE, NOWHERE, b"hi")
    (message,), _ = decode_alone(packet, Choice([Words("mqtt")]), is_explicit=True)
    assert message.summary() == "hi"


MOVE = 'syntax = "proto3"; message Move { int32 x = 1; }'
SCHEMA = 'schema = {proto = "game.proto", type = "Move"}\n'


@pytest.mark.parametrize(
    ("framing", "payload"),
    [("", b"\x08\x05"), ("framing.message = [{skip = 1}]", b"\x00\x08\x05")],
    ids=["bare", "with a header of its own"],
)
def test_a_filter_sees_the_topic_of_a_profiles_message(framing, payload):
    game = game_of(SCHEMA + framing, MOVE)
    turns = [MQTT_CONNECT, *(mqtt(UP, 0x30, topic, payload) for topic in ("a", "b"))]
    matches = compile_filter('header.topic == "b" and x == 5', scope_of([game]))
    assert [bool(matches(each)) for each in read(turns, profile=game)] == [False, True]


def test_a_profile_rides_on_mqtt_inside_a_websocket():
    turns = [*UPGRADE, frame(*MQTT_CONNECT), frame(*mqtt(UP, 0x30, "a/b", b"\x08\x05"))]
    (message,) = read(turns, profile=game_of(SCHEMA, MOVE))
    assert message.fields() == {"x": 5}


class Channel(Word):
    protocol = "channels"

    def inner(self):
        return self.payload_packets(self.packet.payload[1:])

    def inner_header(self):
        return {"channel": self.packet.payload[0]}


class ChannelDecoder(WordDecoder):
    name = "channels"

    def recognise(self, packet):
        return self.decode(packet)

    def decode(self, packet):
        return [Channel(packet)]


class Channels(Words, Carrier):
    name = "channels"

    def decoder(self):
        return ChannelDecoder()


@pytest.mark.parametrize("is_certain", [False, True], ids=["capture", "live"])
def test_a_new_carrier_on_udp_needs_only_to_be_registered(monkeypatch, is_certain):
    plugins = {"channels": Channels("udp")}
    monkeypatch.setattr(registry, "_plugins", lambda: plugins)
    packet = Packet(1, 0.0, Endpoint("10.0.0.1:1"), Endpoint("10.0.0.2:2"), b"\x07!hi")
    (message,) = Dispatcher(Choice([Words("channels")], is_certain=is_certain)).decode([packet])
    assert message.record()["header"] == {"channel": 7}


@pytest.mark.parametrize(
    ("name", "carriers"),
    [
        ("snake", []),
        ("mqtt", []),
        ("websocket", ["http"]),
        ("beadgame", ["http", "mqtt"]),
        ("duxit", ["http", "websocket", "engineio", "socketio"]),
    ],
)
def test_a_protocols_carriers_follow_from_what_it_rides_on(name, carriers):
    assert [each.name for each in registry.carriers_of(registry.find(name))] == carriers


def test_a_udp_capture_loads_no_carriers_parser():
    parsers = tuple(f"netkit.wire.{each.name}" for each in registry.carriers())
    program = (
        f"import sys; from netkit import api; PARSERS = {parsers};"
        f"assert list(api.read_capture({str(SNAKE)!r}));"
        "print([m for m in sys.modules if m.startswith(PARSERS)])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


def test_a_port_names_the_protocol_of_a_stream_that_shows_nothing():
    run = packets([mqtt(UP, 0xC0)], saw_start=False)
    first = next(run)
    dispatcher = Dispatcher(choose([f"mqtt:{first.dst.port}"]))
    assert [each.type for each in dispatcher.decode([first])] == ["pingreq"]
