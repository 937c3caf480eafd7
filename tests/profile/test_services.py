"""Which service takes which traffic, and which one a target means."""

import pytest

from netkit.engine.target import parse_target
from netkit.errors import UsageError
from netkit.profile.config import Sources
from netkit.profile.loader import load_profile
from tests.support import grpc, web
from tests.support.captures import CLIENT, as_frames, datagram, decode, save, stream
from tests.support.needs import ROOT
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


def saved(folder, **profiles):
    """The paths of these profiles, each in a file of its name beside the schema."""
    (folder / "game.proto").write_text(PROTO)
    for name, text in profiles.items():
        (folder / f"{name}.toml").write_text(text)
    return [str(folder / f"{name}.toml") for name in profiles]


def test_profiles_that_are_named_after_their_carriers_load_together(tmp_path):
    paths = saved(tmp_path, kcp=one('carrier = "kcp"'), enet=one('carrier = "enet"'))
    services = load_profile(paths, Sources(), (), None).services
    assert [each.name for each in services] == ["kcp-game", "enet-game"]


@pytest.mark.parametrize("more", ["", 'carrier = "http"'])
def test_a_call_is_its_grpc_services_whichever_profile_comes_first(tmp_path, more):
    paths = saved(tmp_path, game=one(more), rpc=f"carrier = 'grpc'\nschema.proto = '{grpc.ARENA}'")
    turns = [*grpc.OPENING, grpc.Talk().call(1, "Join"), grpc.data(web.UP, 1, grpc.prefixed(BODY))]
    found = web.read(turns, profile=load_profile(paths, Sources(), (), None))
    assert [(each.protocol, each.type) for each in found] == [("rpc", "JoinRequest")]


@pytest.mark.parametrize(
    ("options", "protocol", "problems"),
    [
        ("", "lobby", ["lobby is a guess; --protocol can choose game-2"]),
        ("--protocol game-2", "game-2", []),
    ],
)
def test_bytes_that_fit_two_services_are_a_guess(local, tmp_path, options, protocol, problems):
    command = f"decode --json --hex {BODY.hex()} {options} --profile"
    (record,) = local.run(command, *saved(tmp_path, game=TWO)).records
    assert (record["protocol"], record["problems"]) == (protocol, problems)


def test_bytes_are_one_message_of_a_grpc_profile(local):
    options = f"--profile={ROOT}/docs/profiles/grpc.toml", f"--proto-path={grpc.ARENA.parent}"
    (record,) = local.run(f"decode --json --hex {BODY.hex()} --type JoinRequest", *options).records
    assert (record["message"], record["fields"]) == ("arena.v1.JoinRequest", {"name": "hi"})


@pytest.mark.parametrize("command", ["watch -", "discover", "doctor", "broadcast"])
def test_every_command_looks_for_a_profiles_schema_in_the_proto_path(isolated, tmp_path, command):
    """Only a schema that was found can lack the type."""
    (path,) = saved(tmp_path, game=one().replace("Hello", "Hullo"))
    (folder := tmp_path / "schemas").mkdir()
    (tmp_path / "game.proto").rename(folder / "game.proto")
    result = isolated.run(command, "--profile", path, "--proto-path", folder)
    assert result.is_one_line_error(2, "unknown message 'Hullo'")


def test_a_topic_is_the_services_that_names_it_whichever_profile_comes_first(tmp_path):
    topics = 'carrier = "mqtt"\nschema.proto = "game.proto"\ntopics = {chat = "Chat"}'
    paths = saved(tmp_path, any=one('carrier = "mqtt"'), chat=topics)
    turns = [web.mqtt(web.UP, 0x30, topic, BODY) for topic in ("chat", "else")]
    found = web.read(turns, profile=load_profile(paths, Sources(), (), None), saw_start=False)
    assert [each.protocol for each in found] == ["chat", "any"]


@pytest.mark.parametrize("name", ["tls", "mqtt", "http", "websocket", "kcp", "grpc"])
@pytest.mark.parametrize(
    "turns",
    [
        [*web.UPGRADE, web.frame(web.UP, BODY)],
        [web.mqtt(web.UP, 0x10, "MQTT", b"\4\2\0\0", ""), web.mqtt(web.UP, 0x30, "a", BODY)],
    ],
    ids=["websocket", "mqtt"],
)
def test_a_profile_that_is_named_like_a_carrier_reads_as_any_other(name, turns):
    found = web.read(turns, profile=profile_of(one(f'name = "{name}"'), PROTO))
    assert [(each.protocol, each.type) for each in found] == [(name, "Hello")]


@pytest.mark.parametrize(
    ("more", "body", "count"),
    [
        ('carrier = "tcp"', BODY, 1),
        ('carrier = "tcp"', BODY + b"\x10\x01", 0),
        ('carrier = "tcp"', b"", 0),
        ('carrier = "tcp"\nstrict = true', BODY, 0),
        ('transport = "tcp"', BODY, 0),
    ],
)
def test_a_stream_on_another_port_needs_a_flawless_message(more, body, count):
    profile = one("ports = 7001", 'framing.message = [{magic = "00"}, {length = "u8"}]', more)
    assert len(read(profile, stream(bytes([0, len(body)]) + body))) == count
