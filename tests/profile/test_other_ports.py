"""A service whose server is not on its profile's ports, and a type that was only detected."""

import pytest

from netkit.engine.dispatch import Dispatcher, choose
from tests.support import web
from tests.support.captures import CLIENT, as_frames, datagram, decode, stream
from tests.support.schemas import class_in, profile_of

PROTO = """syntax = "proto3";
message Point { float x = 1; float y = 2; }
message World { uint32 tick = 1; Point ball = 2; string name = 3; bool is_on = 7; }
message Order { Point to = 4; Point face = 5; }
message Done { bool ok = 1; }
message Chat { string text = 1; }
"""
POINT = {"x": 1, "y": 2}
WORLD = class_in(PROTO, "World")(tick=1, ball=POINT, name="a", is_on=True).SerializeToString()
ORDER = class_in(PROTO, "Order")(to=POINT, face=POINT).SerializeToString()
SMALL, CHAT = b"\x08\x01", b"\x0a\x02hi"
CHATS = [b"\x0a\x01%d" % number for number in range(8)]
LEAGUE = """schema.proto = "game.proto"
[[service]]
name = "vision"
ports = 1
schema.type = "World"
[[service]]
name = "robots"
ports = 2
schema = { client_type = "Order", server_type = "Done" }
"""
VOICE = """ports = 1
[[service]]
carrier = "websocket"
schema = { proto = "game.proto", type = "Chat" }
[[service]]
name = "voice"
carrier = "udp"
schema.type = "bytes"
"""


def up(port, payload):
    return datagram(payload, CLIENT, f"10.0.0.1:{port}")


def down(port, payload):
    return datagram(payload, f"10.0.0.1:{port}", CLIENT)


def read(profile, frames, *requests):
    messages, remarks = decode(as_frames(frames), *requests, profile=profile_of(profile, PROTO))
    return [(each.protocol, each.type, *each.problems) for each in messages], "\n".join(remarks)


@pytest.mark.parametrize("vision_port", [1, 11])
def test_each_service_is_found_by_a_message_that_leaves_no_doubt(vision_port):
    found, remarks = read(LEAGUE, [up(vision_port, WORLD), up(12, ORDER), down(12, SMALL)])
    assert found == [("vision", "World"), ("robots", "Order"), ("robots", "Done")]
    assert "port 12 fits robots, though its profile does not list that port, and is read" in remarks


@pytest.mark.parametrize(
    ("profile", "frames", "option"),
    [
        (LEAGUE, [up(11, b"\x08\x07\x1a\x01a")], "vision:11"),
        (LEAGUE, [down(12, SMALL)], "robots:12"),
        (LEAGUE, stream(WORLD), "vision:50000"),
        ('ports = 1\nschema.proto = "game.proto"', [up(11, WORLD)], "game:11"),
        (LEAGUE.replace('"Order"', '"World"'), [up(11, WORLD)], "vision:11"),
    ],
    ids=["few fields", "a reply", "tcp", "no type", "two services fit"],
)
def test_less_evidence_gets_the_exact_option(profile, frames, option):
    found, remarks = read(profile, frames)
    assert found == []
    assert f"add --protocol {option}" in remarks


def test_what_came_before_the_evidence_is_counted():
    _, remarks = read(LEAGUE, [down(12, SMALL), up(12, ORDER)])
    assert "to read 1 more packet, add --protocol robots:12" in remarks


@pytest.mark.parametrize(
    ("profile", "before"), [(LEAGUE, [up(11, b"\xff")]), (f"strict = true\n{LEAGUE}", [])]
)
def test_a_mixed_flow_or_a_strict_service_is_left_alone(profile, before):
    found, remarks = read(profile, [*before, up(11, WORLD)])
    assert (found, "--protocol" in remarks) == ([], False)


CHATTING = [*web.UPGRADE, web.frame(web.UP, CHAT)]


def test_a_service_on_the_same_port_as_one_that_was_found_gets_the_exact_option():
    dispatcher = Dispatcher(choose([], profile_of(VOICE, PROTO)))
    dispatcher.decode(web.packets(CHATTING))
    assert "to read voice there too, add --protocol game:50000" in dispatcher.advice()[-1]


@pytest.mark.parametrize("name", ["game", "voice"])
def test_an_added_port_is_shared_as_the_listed_one_is(name):
    assert read(VOICE, [up(50000, b"\xff")], f"{name}:50000")[0] == [("voice", "bytes")]
    (message,) = web.read(CHATTING, f"{name}:50000", profile=profile_of(VOICE, PROTO))
    assert message.type == "Chat"


def doubts(payloads, *, is_detected=True):
    """What is said of the type of each message, when Chat is the type."""
    named = "" if is_detected else 'schema.type = "Chat"'
    profile = profile_of(f'schema.proto = "game.proto"\n{named}', PROTO)
    profile = profile.with_types({game: ["Chat"] for game in profile.untyped})
    messages, _ = decode(as_frames([up(1, each) for each in payloads]), profile=profile)
    return [next((p for p in each.problems if "guess" in p), None) for each in messages]


@pytest.mark.parametrize(
    ("payloads", "count"),
    [([ORDER, CHAT], "1 of 2"), ([CHAT, ORDER, CHAT], "2 of 3"), ([b"\x0a\x02" + SMALL], "0 of 1")],
    ids=["after another type", "between", "a message taken for text"],
)
def test_a_detected_type_is_a_guess_in_a_flow_that_it_fits_in_part(payloads, count):
    assert doubts(payloads)[-1] == f"Chat is a guess: it fits {count} in this flow so far"


@pytest.mark.parametrize(
    "payloads", [[CHAT, b"\x0a\x05h", CHAT], [*CHATS, ORDER, SMALL, WORLD, CHAT]]
)
def test_damage_or_a_late_change_does_not_put_a_detected_type_in_doubt(payloads):
    assert not any(doubts(payloads))


def test_a_type_that_the_user_named_is_no_guess():
    assert not any(doubts([CHAT, ORDER, CHAT], is_detected=False))
