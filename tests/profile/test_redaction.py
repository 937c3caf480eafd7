from base64 import b64encode

import pytest

from netkit.message import NOWHERE, Packet
from netkit.profile.game import ProtobufGame
from netkit.query.columns import Columns
from netkit.query.paths import Scope
from netkit.query.where import compile_filter
from netkit.wire.protobuf import compose
from tests.support.schemas import class_in, schema_of

PROTO = """
syntax = "proto3";
import "google/protobuf/any.proto";
enum Piece { CAR = 0; HAT = 1; }
message Place { int32 x = 1; }
message Card { string number = 1 [debug_redact = true]; string holder = 2; }
message Header { string name = 1; string value = 2; }
message Login {
  string name = 1; string password = 2; bytes private_key = 3; repeated string api_keys = 4;
  repeated Card cards = 5; map<string, string> extras = 6; map<string, Card> wallet = 7;
  Place token = 8; Piece player_token = 9; uint64 session_id = 10; google.protobuf.Any any = 11;
  Place home = 12 [debug_redact = true]; bytes blob = 13; Login next = 14;
  bytes key = 15; repeated bytes channelKey = 16; bytes public_key = 17; bytes turkey = 18;
  string sort_key = 19; repeated Header headers = 20;
}
"""
JWT = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhbm4ifQ.c2ln"
CARD = "type.googleapis.com/Card"
LOGIN = ProtobufGame(schema=schema_of(PROTO)).with_types(["Login"])


def encoded(**fields):
    return compose.build(class_in(PROTO, "Login"), None, fields).SerializeToString()


def decoded(payload, game=LOGIN):
    (message,) = game.decoder().decode(Packet(None, None, NOWHERE, NOWHERE, payload))
    return message


def everything(message):
    return str([message.record(), message.summary(), message.tree()])


@pytest.mark.parametrize(
    ("fields", "shown"),
    [
        ({"name": "ann", "password": "me"}, {"name": "ann", "password": "***"}),
        ({"private_key": "AQID"}, {"private_key": "***"}),
        ({"key": "AQID"}, {"key": "***"}),
        (
            {"headers": [{"name": "X-Session", "value": "a7f3"}, {"name": "hat", "value": "b"}]},
            {"headers": [{"name": "X-Session", "value": "***"}, {"name": "hat", "value": "b"}]},
        ),
        ({"channelKey": ["AQID"]}, {"channelKey": ["***"]}),
        ({"public_key": "AQID"}, {"public_key": "AQID"}),
        ({"turkey": "AQID", "sort_key": "name"}, {"turkey": "AQID", "sort_key": "name"}),
        ({"api_keys": ["a", "b"]}, {"api_keys": ["***", "***"]}),
        (
            {"cards": [{"number": "1", "holder": "a"}]},
            {"cards": [{"number": "***", "holder": "a"}]},
        ),
        ({"extras": {"jwt": "a", "hat": "b"}}, {"extras": {"jwt": "***", "hat": "b"}}),
        ({"wallet": {"a": {"number": "1"}}}, {"wallet": {"a": {"number": "***"}}}),
        ({"session_id": "123456"}, {"session_id": "***"}),
        ({"any": {"@type": CARD, "number": "1"}}, {"any": {"@type": CARD, "number": "***"}}),
        ({"home": {"x": 1}}, {"home": "***"}),
        ({"next": {"next": {"name": JWT}}}, {"next": {"next": {"name": "***"}}}),
        ({"blob": b64encode(b"pwd=ab").decode()}, {"blob": b64encode(b"pwd=**").decode()}),
        ({"token": {"x": 1}, "player_token": "HAT"}, {"token": {"x": 1}, "player_token": "HAT"}),
    ],
)
def test_fields_are_masked_until_they_are_revealed(fields, shown):
    message = decoded(encoded(**fields))
    assert message.fields() == shown
    message.reveal_secrets()
    assert message.fields() == fields
    message.conceal_secrets()
    assert message.tree() == shown


def test_the_summary():
    assert decoded(encoded(name="ann", password="me")).summary() == "Login name=ann password=***"


def test_filters_and_columns_bear_a_mask_in_place_of_a_number_or_a_message():
    message, scope = decoded(encoded(session_id=123456, home={"x": 1})), Scope([LOGIN])
    assert not compile_filter("session_id > 1 or home.x == 1", scope)(message)
    assert Columns(["session_id", "home"], scope).row(message) == ["***", "***"]


@pytest.mark.parametrize(
    "payload",
    [
        encoded(password="hunter2") + b"\xff",
        encoded(password="hunter2, and more")[:-3],
        encoded(password="hunter2") + encoded(password="again"),
        encoded(cards=[{"number": "hunter2"}]) + b"\xff",
        b"\x12\x08hunter2\xff",
    ],
    ids=["malformed", "cut", "overridden", "nested", "not UTF-8"],
)
def test_a_faulty_message_shows_no_secret(payload):
    shown = everything(decoded(payload))
    assert [form for form in ("hunter2", b"hunter2".hex()) if form in shown] == []


def test_with_no_schema_a_shape_is_masked_in_every_reading():
    message = decoded(encoded(next={"name": JWT}), ProtobufGame())
    assert message.fields() == {"14": {"1": "***"}}
    assert "101, 121, 74" not in everything(message)


def test_a_malformed_message_says_when_its_bytes_are_masked():
    assert "with 2a for secrets: 12072a2a" in decoded(b"\x12\x07hunter2\xff").summary()
    assert "secrets" not in decoded(b"\xff").summary()


@pytest.mark.parametrize(("type_name", "opening"), [("Header", b""), ("Login", b"\xa2\1\x0c")])
def test_a_value_is_masked_by_the_name_beside_it(type_name, opening):
    game = ProtobufGame(schema=schema_of(PROTO)).with_types([type_name])
    message = decoded(opening + b"\x0a\x03jwt\x12\x05SEK01", game)
    assert "name=jwt value=***" in message.summary()
    assert "SEK" not in everything(message)
