"""How a body's type is chosen: by context, by the schema's habits, or else as a stated guess."""

from base64 import b64encode

import pytest

from netkit.errors import UsageError
from netkit.message import NOWHERE, Packet
from netkit.profile.writer import OutgoingMessage
from tests.support import web
from tests.support.captures import CLIENT, SERVER, as_frames, datagram, decode, stream
from tests.support.schemas import class_in, game_of
from tests.support.web import DOWN, UP

ALIKE = """syntax = "proto3";
message Hello { string name = 1; }
message Chat { string text = 1; }
message Welcome { uint32 id = 1; }
message World { uint32 tick = 1; }
message Reading { float level = 6; string note = 4; }
"""
TEXT, NUMBER = b"\x0a\x02hi", b"\x08\x07"
PROTOBUF = {"content_type": "application/x-protobuf"}


def game(profile, proto=ALIKE):
    return game_of(f'schema.proto = "game.proto"\n{profile}', proto)


def alone(service, payload):
    (message,) = service.decoder().decode(Packet(None, None, NOWHERE, NOWHERE, payload))
    return message


def sent(service, message_type, fields):
    return OutgoingMessage(service.types.find(message_type), fields).framed("udp")


def types(messages):
    return [each.type for each in messages]


def publish(topic, payload):
    return web.mqtt(UP, 0x30, topic, payload)


def test_of_several_types_that_fit_the_first_is_called_a_guess():
    message = alone(game('schema.type = ["Hello", "Welcome", "Chat"]'), TEXT)
    assert message.problems == ["Hello is a guess: it also fits Chat"]
    assert not message.faults


def test_the_only_type_that_fits_is_no_guess():
    message = alone(game('schema.type = ["Hello", "Welcome", "Chat"]'), NUMBER)
    assert (message.type, message.problems) == ("Welcome", ())


FIRST = """ports = 50000
framing.message = {length = "u8"}
schema.first_client_type = "Hello"
schema.client_type = "Chat"
schema.server_type = "World"
"""
FRAMED = b"\x04" + TEXT


def test_each_connection_has_a_first_message():
    frames = [*stream(FRAMED * 2, FRAMED), *stream(FRAMED, FRAMED, src="10.0.0.3:1")]
    messages, _ = decode(as_frames(frames), profile=game(FIRST))
    assert types(messages) == ["Hello", "Chat", "Chat", "Hello", "Chat"]
    assert not any(each.problems for each in messages)


def test_where_the_start_is_missed_a_message_may_or_may_not_be_the_first():
    messages, _ = decode(as_frames(stream(FRAMED, FRAMED, handshake=False)), profile=game(FIRST))
    assert [list(each.problems) for each in messages] == [
        ["Chat is a guess: it also fits Hello"],
        [],
    ]


def test_the_message_after_a_gap_is_not_the_first():
    messages, _ = decode(as_frames(stream(len(FRAMED), FRAMED)), profile=game(FIRST))
    assert types(messages) == ["gap", "Chat"]


TOPICS = """[topics]
"game/status/#" = "text"
"game/+/hello" = "Hello"
"game/#" = "Chat"
"""


@pytest.mark.parametrize(
    ("topic", "payload", "shown"),
    [
        ("game/7/hello", TEXT, ["Hello"]),
        ("game/7/8/hello", TEXT, ["Chat"]),
        ("game/status/7", b"up", ["publish"]),
        ("game/7", b'{"json": 1}', ["publish"]),
        ("game/7", b"\xff", ["malformed"]),
        ("other", TEXT, []),
    ],
)
def test_the_first_topic_filter_that_matches_chooses(topic, payload, shown):
    turns = [web.MQTT_CONNECT, publish("game/0/hello", TEXT), publish(topic, payload)]
    assert types(web.read(turns, profile=game(TOPICS)))[1:] == shown


def test_a_summary_begins_with_the_topic():
    (message,) = web.read([web.MQTT_CONNECT, publish("game/7", TEXT)], profile=game(TOPICS))
    assert message.summary() == "[game/7] Chat text=hi"


@pytest.mark.parametrize("text", [b"55.49", b"5 min", b"online", b"hi", "тепло".encode(), b""])
def test_text_beside_a_schemas_topics_stays_text(text):
    turns = [web.MQTT_CONNECT, publish("a", b"\x35\0\0\0\x40"), publish("b", text)]
    messages = web.read(turns, profile=game('schema.type = "Reading"'))
    assert types(messages) == ["Reading", "publish"]


def test_a_message_that_is_all_printable_is_still_a_message():
    body = class_in(ALIKE, "Reading")(note="x" * 40).SerializeToString()
    turns = [web.MQTT_CONNECT, publish("a", body)]
    assert types(web.read(turns, profile=game('schema.type = "Reading"'))) == ["Reading"]


PATHS = """[paths]
"/hello" = {client_type = "Hello", server_type = "Welcome"}
"/rooms/*/chat" = {client_type = "Chat", server_type = "World"}
"""


@pytest.mark.parametrize(
    ("path", "shown"),
    [
        ("/hello", ["Hello", "Welcome"]),
        ("/hello?v=2", ["Hello", "Welcome"]),
        ("http://game.example/hello", ["Hello", "Welcome"]),
        ("/rooms/7/chat", ["Chat", "World"]),
        ("/other", []),
    ],
)
def test_the_path_chooses_for_a_request_and_its_response(path, shown):
    turns = [web.request("POST", path, TEXT, **PROTOBUF), web.response(NUMBER, **PROTOBUF)]
    assert types(web.read(turns, profile=game(PATHS))) == shown


def test_an_errors_body_is_not_given_the_paths_type():
    turns = [web.request("POST", "/hello", TEXT), web.response(NUMBER, 500, **PROTOBUF)]
    assert types(web.read(turns, profile=game(PATHS))) == ["Hello"]


def test_a_response_whose_request_was_missed_is_a_guess():
    (message,) = web.read([web.response(NUMBER, **PROTOBUF)], profile=game(PATHS))
    assert "Welcome is a guess: it also fits World" in message.problems


def test_an_empty_body_is_a_message_where_the_carrier_says_so():
    turns = [
        web.request("POST", "/hello", **PROTOBUF),
        web.response(**PROTOBUF),
        web.request("GET", "/hello"),
        web.response(status=204, **PROTOBUF),
    ]
    assert types(web.read(turns, profile=game(PATHS))) == ["Hello", "Welcome"]


@pytest.mark.parametrize("headers", [{}, {"content_type": "application/octet-stream"}])
def test_an_empty_body_is_a_message_on_a_path_that_has_a_type(headers):
    turns = [
        *(web.request("POST", "/hello", **headers), web.response(**headers)),
        *(web.request("OPTIONS", "/hello"), web.response()),
    ]
    assert types(web.read(turns, profile=game(PATHS))) == ["Hello", "Welcome"]


def test_an_empty_binary_websocket_message_is_a_message():
    turns = [*web.UPGRADE, web.frame(UP, TEXT), web.frame(DOWN, b"")]
    assert types(web.read(turns, profile=game('schema.type = "Chat"'))) == ["Chat", "Chat"]


BY_ID = 'framing.message = {type_id = "u8"}\n'
WITH_OPTIONS = """syntax = "proto2"; package p; import "google/protobuf/descriptor.proto";
extend google.protobuf.MessageOptions { optional uint32 id = 1036; }
message Zed { option (id) = 9; message Inner {} }
message Part {}
message Voice { option (id) = 0; required bytes packet = 1; }
"""


@pytest.mark.parametrize(
    ("key", "ids"),
    [
        ('schema.id_option = "id"', {9: "Zed", 0: "Voice"}),
        ('schema.id_option = "(p.id)"', {9: "Zed", 0: "Voice"}),
        ("schema.first_id = 1", {1: "Zed", 2: "Part", 3: "Voice"}),
        ('schema.first_id = 0\ntypes.1 = "bytes"', {0: "Zed", 1: "bytes", 2: "Voice"}),
    ],
)
def test_ids_come_from_the_schema(key, ids):
    by_id = game(BY_ID + key, WITH_OPTIONS).types.by_id
    assert {n: roots.by_side[None][0].descriptor.name for n, roots in by_id.items()} == ids


def test_a_raw_types_body_is_its_one_field():
    service = game(BY_ID + 'schema.id_option = "id"\nschema.raw = "Voice"', WITH_OPTIONS)
    record = alone(service, b"\x00\xff\xfe").record()
    assert (record["message"], record["fields"]) == ("p.Voice", {"packet": "//4="})
    assert sent(service, "Voice", record["fields"]) == b"\x00\xff\xfe"


def test_plain_text_needs_no_schema_and_names_no_message():
    service = game_of(BY_ID + 'types.2 = "text"')
    record = alone(service, b"\x02gg").record()
    assert (record["type"], record["fields"], "message" in record) == (
        "text",
        {"text": "gg"},
        False,
    )
    assert sent(service, "text", record["fields"]) == b"\x02gg"
    assert alone(service, b"\x02\xff").problems == ["not UTF-8 text"]


def test_a_schemas_own_text_keeps_its_name():
    service = game('schema.type = "text"', 'syntax = "proto3"; message Text { string s = 1; }')
    assert alone(service, TEXT).fields() == {"s": "hi"}


ENVELOPE = """syntax = "proto2";
message Envelope {
  enum Kind { KIND_JOIN_GAME = 1; KIND_LEAVE = 2; KIND_CHAT_LINE = 3; }
  required Kind kind = 1;
  optional JoinGameMessage joinGameMessage = 2;
  optional Leave leave = 3;
  optional ChatLine chat = 4;
}
message JoinGameMessage { required uint32 game = 1; }
message Leave {}
message ChatLine { optional string text = 1; }
message Player {
  enum Colour { RED = 0; BLUE = 1; }
  optional Colour colour = 1; optional Leave position = 2; optional Leave speed = 3;
}
"""


@pytest.mark.parametrize(
    ("member", "fields", "wire", "summary"),
    [
        ("joinGameMessage", {"game": 5}, "080112020805", "joinGameMessage game=5"),
        ("leave", {}, "08021a00", "leave"),
        (
            "chat",
            {"kind": "KIND_CHAT_LINE", "chat": {"text": "a"}},
            "080322030a0161",
            "chat text=a",
        ),
    ],
)
def test_an_envelope_of_an_enum_and_optional_fields_is_typed_by_its_member(
    member, fields, wire, summary
):
    service = game('schema.type = "Envelope"', ENVELOPE)
    assert sent(service, member, fields).hex() == wire
    message = alone(service, bytes.fromhex(wire))
    assert (message.type, message.summary()) == (member, summary)
    assert message.is_a("envelope")


def test_an_envelopes_template_holds_only_its_member():
    template = game('schema.type = "Envelope"', ENVELOPE).template("leave")
    assert template == {"kind": "KIND_LEAVE", "leave": {}}


def test_an_enum_that_disagrees_with_the_member_is_shown():
    message = alone(game('schema.type = "Envelope"', ENVELOPE), bytes.fromhex("08011a00"))
    assert message.summary() == "leave kind=KIND_JOIN_GAME"


def test_an_enum_beside_messages_that_it_does_not_name_makes_no_envelope():
    assert alone(game('schema.type = "Player"', ENVELOPE), b"\x12\x00").type == "Player"


HOLDER = """syntax = "proto3";
enum Port { UNKNOWN = 0; TEXT = 1; PLACE = 3; LOGIN = 4; }
message Batch { repeated Data items = 1; map<int32, Data> by_id = 2; }
message Data { Port port = 1; bytes payload = 2; }
message Place { int32 x = 1; }
message Login { string password = 1; }
"""
EMBEDDED = """schema.type = "Batch"
[embedded."Data.payload"]
by = "port"
types = {TEXT = "text", 3 = "Place", LOGIN = "Login"}
"""


def batch(**fields):
    return class_in(HOLDER, "Batch")(**fields).SerializeToString()


def test_a_sibling_chooses_what_a_bytes_field_holds_at_any_depth():
    items = [{"port": 1, "payload": b"gg"}, {"payload": b"?"}]
    body = batch(items=items, by_id={7: {"port": 3, "payload": NUMBER}})
    message = alone(game(EMBEDDED, HOLDER), body)
    assert message.record()["embedded"] == [
        {"path": "items[0].payload", "fields": {"text": "gg"}},
        {"path": "by_id.7.payload", "message": "Place", "fields": {"x": 7}},
    ]
    assert message.fields()["items"][0]["payload"] == b64encode(b"gg").decode()
    assert message.tree()["by_id"]["7"]["payload"] == {"x": 7}


def test_an_embedded_message_that_is_malformed_is_a_problem():
    message = alone(game(EMBEDDED, HOLDER), batch(items=[{"port": 3, "payload": b"\x08"}]))
    assert message.faults[0].startswith("items[0].payload: ")


@pytest.mark.parametrize("payload", [b"\x0a\x06SEKRET", b"\x0a\x06SEKRET\xff"])
def test_an_embedded_secret_is_masked_in_its_bytes_too(payload):
    body = batch(items=[{"port": 4, "payload": payload}])
    message = alone(game(EMBEDDED, HOLDER), body)
    assert message.fields()["items"][0]["payload"] == "***"
    assert "SEKRET" not in str([message.record(), message.tree(), message.summary()])


@pytest.mark.parametrize("port", ["place", 3])
@pytest.mark.parametrize("payload", [{"x": 7}, "CAc="])
def test_an_embedded_message_is_sent_as_an_object_or_as_base64(port, payload):
    data = {"items": [{"port": port, "payload": payload}]}
    assert sent(game(EMBEDDED, HOLDER), "Batch", data) == batch(
        items=[{"port": 3, "payload": NUMBER}]
    )


@pytest.mark.parametrize(
    ("profile", "proto", "complaint"),
    [
        (BY_ID + 'schema.id_option = "idd"', WITH_OPTIONS, "did you mean 'id'"),
        (BY_ID + 'schema.id_option = "id"', ALIKE, "unknown message option 'id'"),
        (BY_ID + 'schema.id_option = "id"', WITH_OPTIONS.replace("= 9", "= 0"), "both have the id"),
        ("schema.first_id = 0", ALIKE, "schema.first_id needs a type_id"),
        ('schema.raw = "Welcome"', ALIKE, "Welcome cannot be raw"),
        ('paths."/a" = "Helo"', ALIKE, "did you mean 'Hello'"),
        ('paths."/a" = {request = "Hello"}', ALIKE, "unknown key 'paths./a.request'"),
        (EMBEDDED.replace("Data.payload", "Data.port"), HOLDER, "must be one bytes field"),
        (EMBEDDED.replace('"port"', '"prot"'), HOLDER, "did you mean 'port'"),
        (EMBEDDED.replace("TEXT", "TEXTS"), HOLDER, "did you mean 'types.TEXT'"),
        (EMBEDDED.replace('"Data.payload"', "Data.payload"), HOLDER, "in quotes"),
    ],
)
def test_a_slip_is_named(profile, proto, complaint):
    with pytest.raises(UsageError, match=complaint):
        game(profile, proto)


@pytest.mark.parametrize(
    ("schema", "summary"),
    [
        ('schema.type = "bytes"', "bytes 00ff10"),
        ('schema.type = "Voice"\nschema.raw = "Voice"', "Voice 00ff10"),
        ('schema.type = "Login"\nschema.raw = "Login"', "Login password=***"),
    ],
)
def test_a_body_of_bytes_is_summarised_in_hex(schema, summary):
    proto = ALIKE + "message Voice { bytes packet = 1; } message Login { bytes password = 1; }"
    assert alone(game(schema, proto), b"\0\xff\x10").summary() == summary


BY_SIDE = """ports = 50000
framing.message = { type_id = "u8" }
[types]
1 = { client_type = "Hello", server_type = "Chat" }
2 = { client_type = "Chat" }
3 = ["Welcome", "Hello"]
4 = { server_type = "World" }
"""


@pytest.mark.parametrize(
    ("ends", "type_id", "outline"),
    [
        ((CLIENT, SERVER), 1, ["Hello"]),
        ((SERVER, CLIENT), 1, ["Chat"]),
        ((SERVER, CLIENT), 3, ["Hello"]),
        (
            (SERVER, CLIENT),
            2,
            ["message", "type id 2 is not in the profile's [types] for this direction"],
        ),
    ],
)
def test_each_direction_may_number_its_types_apart(ends, type_id, outline):
    frames = as_frames([datagram(bytes([type_id]) + TEXT, *ends)])
    (message,), _ = decode(frames, profile=game(BY_SIDE))
    assert [message.type, *message.problems] == outline


@pytest.mark.parametrize(("name", "type_id"), [("Hello", 1), ("Chat", 2), ("World", 4)])
def test_a_type_is_sent_with_the_clients_id_if_it_has_one(name, type_id):
    assert sent(game(BY_SIDE), name, {}) == bytes([type_id])
