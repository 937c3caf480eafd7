"""A carrier's opening that comes in tiny segments, on a port where a profile reads bare TCP too."""

import pytest

from tests.support import web
from tests.support.schemas import profile_of
from tests.support.tls import Peers, Reader
from tests.support.web import DOWN, UP
from tests.support.web_servers import certificate

PROTO = 'syntax = "proto3"; message Hello { string name = 1; int32 age = 2; }'
BODY = b"\x0a\x02hi"


def profile(*lines):
    return profile_of("\n".join(['schema = {proto = "game.proto", type = "Hello"}', *lines]), PROTO)


def split(turns, size):
    (way, first), *rest = turns
    return [(way, first[:size]), (way, first[size:]), *rest]


def outline(messages):
    return [(each.type, *each.problems) for each in messages]


@pytest.fixture(scope="module")
def sealed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    turns = [(UP, b"\0\4" + BODY), (DOWN, b"\0\4" + BODY)]
    return Peers(certificate(folder), folder / "keys.log").seal(turns), folder / "keys.log"


@pytest.mark.parametrize("size", [1, 3, 5, 9])
@pytest.mark.parametrize(("port", "wanted"), [(50000, []), (1, ["game:50000"])])
def test_a_split_client_hello_adds_no_record(sealed, size, port, wanted):
    turns, keys = sealed
    game = profile(f"ports = {port}", 'carrier = "tls"', 'framing.message = {length = "u16be"}')
    found = Reader(keys, *wanted, profile=game).read(split(turns, size))
    assert outline(found) == [("Hello",), ("Hello",)]


@pytest.mark.parametrize(
    "turns",
    [
        [*web.UPGRADE, web.frame(UP, BODY)],
        [web.MQTT_CONNECT, web.mqtt(UP, 0x30, "a", BODY)],
    ],
    ids=["websocket", "mqtt"],
)
def test_another_carriers_split_opening_adds_no_record(turns):
    assert outline(web.read(split(turns, 2), profile=profile("ports = 50000"))) == [("Hello",)]


@pytest.mark.parametrize(
    ("after", "types"),
    [
        ([], []),
        ([(UP, BODY * 9)], ["Hello"]),
        ([(DOWN, BODY)], ["Hello"]),
        ([(UP, 5)], ["gap"]),
    ],
    ids=["end", "more", "reply", "gap"],
)
def test_a_message_that_begins_like_a_carrier_is_still_read_first(after, types):
    first, *rest = web.read([(UP, b"\x10\x07"), *after], profile=profile("ports = 50000"))
    assert (first.fields(), [each.type for each in rest]) == ({"age": 7}, types)
