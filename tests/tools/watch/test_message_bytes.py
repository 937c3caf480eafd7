import json
import zlib
from base64 import b64encode

import pytest

from netkit.games.hpw.codec import encode
from netkit.profile.config import Sources
from netkit.profile.loader import load_profile
from tests.support.captures import datagram, save, stream
from tests.support.inspecting import values_in
from tests.support.needs import CAPTURES, ROOT
from tests.support.schemas import class_in, profile_of

SAMPLES = ROOT / "tests/carriers/secrets"
PROTO = """syntax = "proto3";
    message Head { string token = 1; }
    message Login { string name = 1; string password = 2; uint32 pin = 3 [debug_redact = true];
                    bytes inner = 4; repeated sint32 steps = 5; int32 kind = 6; }"""
LOGIN = 'schema = { proto = "game.proto", type = "Login" }\nports = 50000\n'


def login(**fields):
    return class_in(PROTO, "Login")(**fields).SerializeToString()


def lit(message, *path):
    _, data, ranges = message.shown_bytes()
    return [data[each.value_start : each.end] for each in ranges.get(path, ())]


def with_length(body):
    return bytes([len(body)]) + body


@pytest.fixture
def read(inspect, tmp_path):
    def messages(packets, profile=None, *requests, **options):
        profile = profile and profile_of(profile, PROTO)
        path = save(tmp_path / "a.pcap", packets)
        return inspect.messages(path, *requests, profile=profile, **options)

    return messages


@pytest.mark.parametrize("schema", [LOGIN, "ports = 50000\n"], ids=["schema", "none"])
def test_fields_are_found_between_a_length_and_a_checksum_in_any_segments(read, schema):
    bodies = [login(name=name) for name in ("ann", "bobby")]
    data = b"".join(with_length(b) + zlib.crc32(b).to_bytes(4) for b in bodies)
    framing = 'framing.message = [{ length = "u8" }, { checksum = "crc32" }]'
    messages = read(stream(data[:4], data[4:13], data[13:]), schema + framing)
    name = "name" if schema == LOGIN else "1"
    assert [lit(each, name) for each in messages] == [[b"ann"], [b"bobby"]]


def test_each_message_of_a_datagram_has_only_its_own_bytes(read):
    units = [with_length(login(name="ann", password="hunter2")), with_length(login(steps=[1, -99]))]
    _, second = read([datagram(b"".join(units))], LOGIN + 'framing.message = [{ length = "u8" }]')
    assert second.shown_bytes().data == units[1]
    assert lit(second, "steps", 1) == [b"\xc5\x01"]


@pytest.mark.parametrize("shows_secrets", [False, True])
def test_a_secret_that_only_the_schema_knows_is_starred_at_any_depth(read, shows_secrets):
    body = login(name="7", pin=7, inner=login(password="hunter2"))
    profile = LOGIN + '[embedded."Login.inner"]\nby = "kind"\ntypes = { 0 = "Login" }'
    (message,) = read([datagram(body)], profile, shows_secrets=shows_secrets)
    masked = body.replace(b"hunter2", b"*******").replace(b"\x18\x07", b"\x18*")
    assert message.shown_bytes().data == (body if shows_secrets else masked)


def test_a_secret_in_a_framings_header_is_starred(read):
    head = class_in(PROTO, "Head")(token="hunter2").SerializeToString()
    framing = 'framing.message = [{ length = "u8", counts = "header" }, { header = "Head" }]'
    (message,) = read([datagram(with_length(head) + login(name="ann"))], LOGIN + framing)
    assert b"hunter2" not in message.shown_bytes().data
    assert lit(message, "name") == [b"ann"]


@pytest.mark.parametrize("shows_secrets", [False, True])
@pytest.mark.parametrize("name", ["http-secrets-brotli", "mqtt5-user-property", "ws-protobuf"])
def test_the_secrets_of_a_real_capture_show_only_on_request(inspect, name, shows_secrets):
    proto = SAMPLES / f"{name}.proto"
    profile = load_profile([], Sources([str(proto)]), (), None) if proto.exists() else None
    options = {"profile": profile, "shows_secrets": shows_secrets, "rest_as_raw": True}
    messages = inspect.messages(SAMPLES / f"{name}.pcap", **options)
    data = b"".join(each.shown_bytes().data for each in messages)
    assert (b"SEK" in data or b64encode(b"ann:SEK")[:9] in data) == shows_secrets


def test_http_is_located_to_its_json_and_keeps_what_is_no_secret(read):
    body = rb'{"a": [1, {"b\"": "x"}], "password": "hunter2"}'
    head = b"POST /go HTTP/1.1\r\nCookie: id=12345678\r\nContent-Length: %d\r\n\r\n" % len(body)
    (message,) = read(stream(head + body))
    assert lit(message, "path") == [b"/go"]
    assert lit(message, "headers", "content-length") == [b"%d" % len(body)]
    assert lit(message, "json", "a", 1, 'b"') == [b'"x"']
    assert [each for each in (b"hunter", b"12345678") if each in message.shown_bytes().data] == []


def test_a_secret_that_cannot_be_found_takes_all_the_bytes_with_it(read):
    body = b"\0\4MQTT\4\xc2\0\x3c" + b"\0\1c" + b"\0\1u" + b"\0\4p\xffss"
    (message,) = read(stream(b"\x10" + with_length(body)), None, "mqtt")
    assert set(message.shown_bytes().data) == set(b"*")


@pytest.mark.parametrize(("level", "properties"), [(b"\4", b""), (b"\5", b"\0")])
def test_an_mqtt_payload_is_told_from_empty_properties(read, level, properties):
    connect = b"\0\4MQTT" + level + b"\2\0\x3c" + properties + b"\0\1c"
    publish = b"\0\3a/b" + b"\0\7" + properties + b"\0\xff"
    packets = stream(b"\x10" + with_length(connect), b"\x32" + with_length(publish))
    message = read(packets, None, "mqtt")[-1]
    found = [lit(message, name) for name in ("topic", "packet_id", "payload_hex")]
    assert found == [[b"a/b"], [b"\0\7"], [b"\0\xff"]]


def test_hpw_fields_are_located(read):
    packet = encode("buttons", frame=258, keys=["up", "bomb"])
    (message,) = read([datagram(packet)])
    assert lit(message, "frame") == [b"\2\1\0\0"]
    assert lit(message, "keys", 1) == [packet[-8:-4]]


@pytest.mark.parametrize(
    ("name", "requests"), [("duxit", ()), ("duxit", ["socketio"]), ("beadgame", ())]
)
def test_the_json_that_is_lit_is_the_fields_value(inspect, name, requests):
    pairs = [
        (value, json.loads(text))
        for message in inspect.messages(CAPTURES / f"{name}-game.pcap", *requests)
        if message.protocol in (name, "socketio")
        for path, value in values_in(message.tree())
        for text in lit(message, *path)
        if not isinstance(value, dict)
    ]
    assert len(pairs) > 100
    assert [pair for pair in pairs if pair[0] != pair[1]] == []
