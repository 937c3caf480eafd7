"""The quick reading of usual MQTT packets, against the full parser's."""

from random import Random

import pytest

from netkit.wire import mqtt
from netkit.wire.mqtt import Dialect, MqttParser
from netkit.wire.protobuf.records import write_varint

TOPICS = (b"a", b"game/1", b"", b"a/#", b"a\0", b"\xff", "\u00e9".encode(), b"t" * 255, b"t" * 256)
TAILS = (b"", b"\0", b"\0\0", b"\0\7", b"\0\7\0", b"\0\7\2\1\1", b"\2\1\1")
PAYLOADS = (b"", b"{}", b"\xfe", b"x" * 120, b"x" * 20_000)


def packets(count):
    random = Random(1)
    for _ in range(count):
        first_byte = random.choice((0x30, 0x32, random.randrange(0x30, 0x80)))
        topic = random.choice(TOPICS)
        body = len(topic).to_bytes(2) + topic + random.choice(TAILS) + random.choice(PAYLOADS)
        body = random.choice((body, body, body[: random.randrange(9)], random.choice(TAILS)))
        length = write_varint(len(body))
        padded = length[:-1] + bytes([length[-1] | 0x80, 0])
        yield bytes([first_byte]) + (padded if random.random() < 0.1 else length) + body


@pytest.mark.parametrize("has_properties", [False, True, None])
def test_a_usual_packet_is_read_as_the_full_parser_reads_it(has_properties, monkeypatch):
    units = {each: mqtt._usual_unit(each, has_properties) for each in packets(10_000)}
    usual = {packet: unit for packet, unit in units.items() if unit}
    monkeypatch.setattr(mqtt, "_usual_unit", lambda *_: None)
    for packet, unit in usual.items():
        ((expected, _),) = MqttParser(Dialect(has_properties)).feed(packet)
        assert repr(unit) == repr(expected)  # with the order of the fields
    assert usual


def test_a_packet_is_read_whole_only_with_no_byte_more_or_less():
    parser = MqttParser(Dialect(has_properties=False))
    for packet in packets(2000):
        assert parser.read_whole(packet[:-1]) is None
        assert parser.read_whole(packet + b"\0") is None


def test_publishes_on_one_topic_share_no_fields():
    parser = MqttParser(Dialect(has_properties=False))
    first, second = (parser.read_whole(b"\x30\4\0\1a" + each)[1] for each in (b"1", b"\xff"))
    assert (first["payload"], "payload" in second) == ("1", False)
