"""Which service takes which traffic, and which one a target means."""

import pytest

from netkit.engine.target import parse_target
from netkit.errors import UsageError
from tests.support import web
from tests.support.captures import CLIENT, as_frames, datagram, decode, save, stream
from tests.support.schemas import profile_of

PROTO = """syntax = "proto3";
message Hello { string name = 1; }
message Chat { string text = 1; }
"""
BODY = b"\x0a\x02hi"
TWO = """schema.proto = "game.proto"
[[service]]
name = "lobby"
ports = 7001
schema.type = "Hello"
[[service]]
ports = 7002
schema.type = "Chat"
"""


def to_port(port, payload=BODY):
    return datagram(payload, CLIENT, f"10.0.0.1:{port}")


def read(profile, frames, *requests):
    messages, _ = decode(as_frames(frames), *requests, profile=profile_of(profile, PROTO))
    return [(each.protocol, each.type) for each in messages]


def test_the_port_chooses_the_service_though_one_socket_sends_to_both():
    frames = [to_port(7001), to_port(7002), to_port(7001, b"")]
    assert read(TWO, frames) == [("lobby", "Hello"), ("game-2", "Chat"), ("lobby", "Hello")]


@pytest.mark.parametrize(("name", "count"), [("lobby", 1), ("game", 2), ("protobuf", 2)])
def test_protocol_names_a_service_or_a_whole_profile(name, count):
    assert len(read(TWO, [to_port(7001), to_port(7002)], name)) == count


def test_services_with_no_type_each_find_their_own(local, tmp_path):
    """The two schemas define the same name, so they cannot share a pool."""
    for name, port, field in (("a", 7001, "string name"), ("b", 7002, "uint32 tick")):
        (tmp_path / f"{name}.proto").write_text(f'syntax = "proto3"; message M {{ {field} = 1; }}')
        (tmp_path / f"{name}.toml").write_text(f'ports = {port}\nschema.proto = "{name}.proto"')
    capture = save(tmp_path / "two.pcap", [to_port(7001), to_port(7002, b"\x08\x07")])
    profiles = [f"--profile={tmp_path / name}.toml" for name in "ab"]
    records = local.run("decode --json", capture, *profiles).records
    assert [each["fields"] for each in records] == [{"name": "hi"}, {"tick": 7}]


def one(*lines):
    return "\n".join(['schema = {proto = "game.proto", type = "Hello"}', *lines])


@pytest.mark.parametrize(
    ("magic", "more", "elsewhere"),
    [("4f52", "", 1), ("4f52", "strict = true", 0), ("00", "", 0), ("7e", "", 0), ("0000", "", 0)],
)
def test_only_a_magic_that_is_evidence_claims_other_ports(magic, more, elsewhere):
    profile = one("ports = 7001", f'framing.message = {{magic = "{magic}"}}', more)
    payload = bytes.fromhex(magic) + BODY
    assert len(read(profile, [to_port(9, payload), to_port(7001, payload)])) == elsewhere + 1


def test_with_no_ports_a_short_magic_needs_a_body_that_fits():
    frames = [to_port(9, b"\0\xff\xff"), to_port(9, b"\0" + BODY)]
    assert read(one('framing.message = {magic = "00"}'), frames) == [("game", "Hello")]


@pytest.mark.parametrize(
    ("more", "transports"),
    [
        ('transport = "tcp"', ["udp", "tcp"]),
        ('transport = "tcp"\nstrict = true', ["tcp"]),
        ('carrier = "tcp"', ["tcp"]),
        ('carrier = "udp"', ["udp"]),
        ('carrier = "mqtt"', []),
    ],
)
def test_a_service_can_be_held_to_its_transport(more, transports):
    frames = as_frames([datagram(BODY), *stream(BODY)])
    messages, _ = decode(frames, profile=profile_of(one("ports = 50000", more), PROTO))
    assert [each.packet.transport for each in messages] == transports


@pytest.mark.parametrize(
    ("more", "count"),
    [
        ('carrier = "websocket"', 1),
        ('carrier = "websocket"\nstrict = true', 0),
        ('carrier = "mqtt"', 0),
    ],
)
def test_a_named_carrier_is_read_on_any_port_and_no_other_carrier_is(more, count):
    turns = [*web.UPGRADE, web.frame(web.UP, BODY)]
    assert len(web.read(turns, profile=profile_of(one("ports = 1", more), PROTO))) == count


@pytest.mark.parametrize(
    ("text", "sends", "name", "port"),
    [
        ("lobby://h", None, "lobby", 7001),
        ("h:7002", None, "game-2", 7002),
        ("udp://h:7002", None, "game-2", 7002),
        ("h", "chat", "game-2", 7002),
        ("game://h:9", "hello", "lobby", 9),
    ],
)
def test_a_target_means_a_service_by_name_by_port_or_by_the_type_sent(text, sends, name, port):
    target = parse_target(text, profile_of(TWO, PROTO), sends=sends)
    assert (target.protocol.name, target.port) == (name, port)


def test_a_target_that_could_mean_several_services_lists_them():
    with pytest.raises(UsageError, match="one of lobby://, game-2://"):
        parse_target("h", profile_of(TWO, PROTO))


@pytest.mark.parametrize(
    ("profile", "complaint"),
    [
        (TWO.replace("7002", "0"), "service 2: ports must be from 1"),
        (TWO.replace('"Chat"', '"Chap"'), "game-2: unknown message 'Chap'"),
        (TWO + 'name = "lobby"', "two services are named lobby"),
        (TWO.replace("[[service]]", "[[services]]"), "did you mean 'service'"),
        (one('carrier = "websockets"'), "did you mean 'websocket'"),
        (one('carrier = "mqtt"', 'transport = "udp"'), "mqtt is sent over tcp"),
        (one("strict = true"), "strict needs ports"),
        ("[[service]]\n" * 65, "limit of 64 services"),
    ],
)
def test_a_slip_is_named(profile, complaint):
    with pytest.raises(UsageError, match=complaint):
        profile_of(profile, PROTO)
