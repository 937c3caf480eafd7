"""What real schemas hold: keywords for names, extensions and well-known types."""

from functools import cache
from pathlib import Path

import pytest

from netkit.errors import UsageError
from netkit.message import NOWHERE, Packet
from netkit.query.columns import Columns
from netkit.query.paths import Scope
from netkit.query.where import compile_filter
from netkit.wire.protobuf import compose
from tests.support.schemas import game_of

DATA = Path(__file__).parent / "data"
NAMES = """syntax = "proto2"; package p;
    message M { optional M class = 1; optional uint32 from = 2; optional string in = 3;
                optional Way way = 4; extensions 100 to 199; }
    enum Way { pass = 1; }
    extend M { optional uint32 extra = 100; }"""
ANYS = """syntax = "proto3"; import "google/protobuf/any.proto";
    message M { google.protobuf.Any one = 1; map<int32, google.protobuf.Any> two = 2; M m = 3; }"""
STRING_IN_ANY = (
    "080112370a2f747970652e676f6f676c65617069732e636f6d2f676f6f676c652e70726f746f6275662e53747269"
    "6e6756616c756512040a026869"
)


@cache
def read(proto, name, wire):
    text = (DATA / proto).read_text() if proto.endswith(".proto") else proto
    game = game_of(f'schema = {{proto = "game.proto", type = "{name}"}}', text)
    packet = Packet(None, None, NOWHERE, NOWHERE, bytes.fromhex(wire))
    return Scope([game]), game.decoder().decode(packet)[0]


def names():
    return read(NAMES, "M", "0a05 1007 a00608 1001 1a04 66726f6d 2001 a00605")


def well_known():
    return read("well-known.proto", "M", "0a06 0880e2cfaa06 1202 0805 1a02 0807")


def sent_back(message):
    return compose.build(type(message.proto), None, message.fields()).SerializeToString()


def test_a_password_is_masked():
    assert read("mini.proto", "Login", "0a02080112026d65")[1].fields()["password"] == "***"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("from == 1", True),
        ("from == 2", False),
        ("not from or class.from in (from, 7)", True),
        ('fields.in == "from" and "ro" in fields.in', True),
        ("way == pass", True),
        ("[p.extra] == 5 and class.[p.extra] > [p.extra]", True),
        ('fields["[p.extra]"] == 5', True),
        ("class.class.[p.extra]", False),
        ("from in [from] and from not in[class.from]", True),
    ],
)
def test_a_filter_names_keywords_and_extensions(text, expected):
    scope, message = names()
    assert compile_filter(text, scope)(message) is expected


def test_columns_name_keywords_and_extensions():
    scope, message = names()
    assert Columns(["from", "[p.extra]", "class.[p.extra]"], scope).row(message) == [1, 5, 8]


def test_an_extensions_short_name_gets_a_suggestion():
    with pytest.raises(UsageError, match=r"did you mean '\[p.extra\]'"):
        compile_filter("extra == 5", names()[0])


@pytest.mark.parametrize("path", ["sent_at.seconds", "took.seconds", "hp.value", "speed.x"])
def test_a_single_value_has_no_fields_to_filter_by(path):
    with pytest.raises(UsageError, match=f"use {path.partition('.')[0]} itself"):
        compile_filter(f"{path} > 0", well_known()[0])


@pytest.mark.parametrize("text", ["sent_at > 0", "took == 5", 'took > "1s"', "hp == 7"])
def test_a_well_known_type_compares_as_its_value(text):
    scope, message = well_known()
    assert compile_filter(text, scope)(message)


def test_an_any_holds_a_well_known_type_that_is_not_imported():
    assert read("any.proto", "Env", STRING_IN_ANY)[1].fields()["items"] == [
        {"@type": "type.googleapis.com/google.protobuf.StringValue", "value": "hi"}
    ]


@pytest.mark.parametrize(
    ("proto", "name", "wire"),
    [
        ("any.proto", "Env", STRING_IN_ANY),
        ("any.proto", "Env", "120e 0a08 612f672e4974656d 1202 0801"),
        ("any.proto", "Env", "1209 0a03 612f58 1202 0801"),
        (ANYS, "M", "1a0b 0a09 0a03 612f58 1202 0801"),
        (ANYS, "M", "120d 0805 1209 0a03 612f58 1202 0801"),
    ],
    ids=["well-known", "the schema's", "unknown", "unknown and nested", "unknown in a map"],
)
def test_an_any_is_sent_as_it_was_decoded(proto, name, wire):
    assert sent_back(read(proto, name, wire)[1]) == bytes.fromhex(wire)


def test_a_filter_names_the_type_and_what_is_embedded():
    text = """syntax = "proto3"; package p;
        message M { int32 kind = 1; bytes data = 2; } message Spot { int64 x = 1; }"""
    game = game_of(
        """schema = {proto = "game.proto", type = "M"}
        embedded."M.data" = {by = "kind", types = {3 = "Spot"}}""",
        text,
    )
    packet = Packet(None, None, NOWHERE, NOWHERE, bytes.fromhex("0803 1202 0807"))
    where = 'message == "p.M" and embedded.message == "p.Spot" and embedded.fields.x > 6'
    assert compile_filter(where, Scope([game]))(game.decoder().decode(packet)[0])
