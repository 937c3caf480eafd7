import pytest

from netkit.errors import UsageError
from netkit.message import Endpoint, Packet
from netkit.query.columns import Columns
from netkit.query.paths import Scope
from netkit.query.where import compile_filter
from netkit.registry import find
from tests.support.captures import CLIENT, SERVER
from tests.support.schemas import class_in, every_field_type, game_of
from tests.support.snake import announcement, encode

SNAKE = find("snake")
PAYLOADS = {
    "up": encode("steer", 9, 2, direction="UP"),
    "left": encode("steer", 2**60 + 1, 0, direction="LEFT"),
    "ack": encode("ack", 10),
    "lobby": announcement(players=[("ann", "MASTER"), ("bob", "NORMAL")], can_join=False),
    "broken": b"\xff",
}


def read(protocol, payload):
    return protocol.decoder().decode(Packet(7, 1.5, Endpoint(CLIENT), Endpoint(SERVER), payload))[0]


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ('type == "steer" and sender_id == 2', "up"),
        ("type == STEER and not sender_id == 2", "left"),
        ('type in ("ack", "malformed")', "ack broken"),
        ("type not in [steer, ack]", "lobby broken"),
        ("msg_seq > 9", "left ack"),
        ("1 < msg_seq <= 9", "up"),
        (f"msg_seq == {2**60 + 1}", "left"),
        (f"msg_seq == {2**60}", ""),
        ('msg_seq == "10"', "ack"),
        ("sender_id", "up left"),
        ("sender_id != 2", "left ack lobby broken"),
        ("sender_id >= -1 and sender_id < msg_seq", "up left"),
        ("ack or problems", "ack broken"),
        ('"varint" in problems', "broken"),
        ('steer.direction == "up"', "up"),
        ("LEFT == steer.direction", "left"),
        ("fields.steer.direction in (1, DOWN)", "up"),
        ('announcement.games.players.players.name == "bob"', "lobby"),
        ('"bob" in announcement.games.players.players.name', "lobby"),
        ('"bo" in announcement.games.players.players.name', ""),
        ('"bo" in announcement.games[0].players.players[-1].name', "lobby"),
        ('announcement.games[1].game_name == "g"', ""),
        ("len(announcement.games.players.players) == 2", "lobby"),
        ("announcement.games.can_join", ""),
        ("announcement.games.can_join == false", "lobby"),
        (
            'src_host == "10.0.0.2" and dst_port == 50000\nand length < 5 and frame == 7',
            "ack broken",
        ),
        ('hex == "ff"', "broken"),
        ('ack and src == "10.0.0.2" and dst in ("10.0.0.9", "10.0.0.1") and "0.2:" in src', "ack"),
        (f'ack and src == "{CLIENT}" and dst != "10.0.0.1:1"', "ack"),
        ('src != "10.0.0.2" or src == "::1" or dst == "[::1]:50000"', ""),
    ],
)
def test_filters(text, matches):
    matcher = compile_filter(text, Scope([SNAKE]))
    assert [
        name for name, payload in PAYLOADS.items() if matcher(read(SNAKE, payload))
    ] == matches.split()


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("sender_di == 2", "did you mean 'sender_id'"),
        ("steer.directoin == 1", "did you mean 'steer.direction'"),
        ('direction == "UP"', "did you mean 'steer.direction'"),
        ('type == "stear"', "did you mean 'steer'"),
        ('steer.direction == "NORTH"', "choose from: UP, DOWN, LEFT, RIGHT"),
        ('sender_id == "two"', "holds a number"),
        ("join.player_name == 3", "holds text"),
        ("steer == 1", "holds other fields"),
        ("steer.direction < 3", "no order"),
        ("sender_id = 2", "compare with =="),
        ("ack && ping", "write and, or, not"),
        ("src_host == 10.0.0.1", "in plain quotes"),
        ('src == "localhost"', "holds an IP address"),
        ('dst_host in ["10.0.0.1:50000"]', "has no port"),
        ('src_host > "10.0.0.10"', "no order"),
        ("", "bad --where"),
        ("ack or " * 1000 + "ack", "over the limit"),
        ("not " * 990 + "ack", "bad --where"),
        ("(" * 1000 + ")" * 1000, "bad --where"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_an_error_and_not_an_empty_result(text, complaint):
    with pytest.raises(UsageError, match=complaint):
        compile_filter(text, Scope([SNAKE]))


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os').getcwd()",
        "type.__class__",
        "().__class__",
        "type.upper() == 'A'",
        "[x for x in type]",
        "(lambda: 1)()",
        "(x := 1)",
        "9 ** 9 ** 9 > 1",
        "f'{type}' == 'a'",
    ],
)
def test_an_expression_can_run_no_code(text):
    with pytest.raises(UsageError, match=r"not allowed|unknown field|invalid syntax"):
        compile_filter(text, Scope([SNAKE]))


@pytest.fixture(scope="module")
def proto3():
    text = every_field_type("proto3")
    game = game_of('schema = {proto = "game.proto", type = "All"}', text)
    proto = class_in(text, "All")(many_uint64=[2**64 - 1], to_sint64={"k": -3}, one_string="007")
    proto.known_timestamp.FromJsonString("2026-05-01T12:00:00.500Z")
    proto.known_duration.seconds = proto.known_int64value.value = 10
    return game, read(game, proto.SerializeToString())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("one_int32 == 0 and one_colour == RED and one_bool == false", True),
        ("one_int32", False),
        ("explicit == 0", False),
        ("one_all.one_int32 == 0", False),
        (f"{2**64 - 1} in many_uint64", True),
        ('to_sint64["k"] < 0 and to_sint64.k == -3 and "k" in to_sint64', True),
        ("to_sint64.other == 0", False),
        ('one_string == "7"', False),
        ('known_timestamp > "2026-05-01T12:00:00Z"', True),
        ('known_timestamp == "2026-05-01T15:00:00.5+03:00"', True),
        ('"2026-05-01" < known_timestamp < "2026-05-01 12:00:00.500000001"', True),
        ("time < known_timestamp == 1777636800.5", True),
        ('"9s" < known_duration < "1m" and known_duration in (10, "3s")', True),
        ('known_int64value > "9"', True),
    ],
)
def test_proto3_defaults_and_maps(proto3, text, expected):
    game, message = proto3
    assert compile_filter(text, Scope([game]))(message) is expected


def test_a_time_is_not_ordered_against_other_text(proto3):
    with pytest.raises(UsageError, match="a time such as"):
        compile_filter('known_timestamp > "1 May"', Scope([proto3[0]]))


def test_with_no_schema_fields_go_by_number():
    guessing = find("protobuf")
    message = read(guessing, PAYLOADS["up"])
    assert compile_filter("fields[1] == 9 and fields[3][1] == 1", Scope([guessing]))(message)
    assert Columns(["3.1"], Scope([guessing])).row(message) == [1]


def test_columns():
    columns = Columns(
        ["msg_seq", " sender_id", "announcement.games[0].players.players.name"], Scope([SNAKE])
    )
    assert columns.row(read(SNAKE, PAYLOADS["lobby"])) == [1, None, ["ann", "bob"]]
    assert columns.row(read(SNAKE, PAYLOADS["up"])) == [9, 2, []]
