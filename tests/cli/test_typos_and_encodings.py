"""Files, names and text as people have them."""

import shutil

import pytest

from netkit.errors import UsageError
from netkit.profile.compiler import load_schema
from netkit.profile.config import Sources
from netkit.tools.run.script import read_tests
from netkit.wire.protobuf.codec import Codec
from netkit.wire.protobuf.mapping import to_fields
from netkit.wire.socketio import with_bytes
from tests.support.needs import ROOT
from tests.support.schemas import class_in, game_of


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("steps:\n\t- join", ":2: .* indented with a tab"),
        ("name:\xa0a: b: c", "no-break space"),
        ("```yaml\nsteps: [join]\n```", "remove the ```"),
        ("steps: !!set a", "is not valid YAML"),
        ('steps: [send: "\\ud83d"]', "half of a character"),
    ],
)
def test_a_slip_in_a_script_is_named(tmp_path, text, words):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(UsageError, match=words):
        read_tests(str(tmp_path / "a.yaml"))


def test_a_script_may_escape_an_emoji_as_json_does(tmp_path):
    (tmp_path / "a.yaml").write_text('{"name": "\\ud83d\\udc0d", "steps": ["join"]}')
    assert read_tests(str(tmp_path / "a.yaml"))[0].name == "🐍"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("name = \u201ca\u201d", "curly quotes"),
        ("ports = " + "9" * 5000, "digits"),
        ("ports = " + "9" * 400, "too large"),
    ],
    ids=["quotes", "an endless number", "a long number"],
)
def test_a_slip_in_a_profile_is_named(text, words):
    with pytest.raises(UsageError, match=words):
        game_of(text)


@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_a_profile_may_have_a_byte_order_mark_and_any_line_ends(end):
    game = game_of(f'\ufeffname = "Жé"{end}ports = [7]{end}')
    assert game.name == "жé"
    assert game.default_port == 7


def test_an_attachment_is_hex_as_anywhere_else():
    assert with_bytes([{"$hex": "0x0A:0b"}]) == [b"\x0a\x0b"]


def test_a_header_is_found_in_any_letter_case(local):
    command = "decode captures/duxit-game.pcap --protocol http -c 1 --where"
    assert local.run(command, '"json" in headers["Content-Type"]').code == 0


@pytest.mark.parametrize("encoding", ["ascii", "latin-1"])
def test_output_survives_a_narrow_encoding(local, encoding):
    result = local.run(
        "decode --protocol ws --hex",
        "81 02" + "Ж".encode().hex(),
        env={"PYTHONIOENCODING": encoding},
    )
    assert result.out.strip() == "websocket text \\u0416"


def test_a_schema_may_have_any_name(tmp_path):
    (tmp_path / "схема.proto").write_text('syntax = "proto3"; message Move {}')
    assert load_schema(Sources([f"{tmp_path}/схема.proto"])).find("move").name == "Move"


def test_a_name_that_is_not_utf8_is_escaped_in_json(local, tmp_path):
    path = shutil.copy(ROOT / "captures/cinemania-state.json", tmp_path / "caf\udce9.json")
    assert local.run("check --json", path).records[0]["subject"].endswith("caf\\udce9.json")


def test_a_map_key_that_is_not_utf8_is_a_problem():
    schema = 'syntax = "proto2"; message M { map<string, int32> m = 1; }'
    entries = bytes.fromhex("0a05 0a01ff 1001  0a05 0a0161 1002")
    proto, problems = Codec(class_in(schema, "M")).parse(entries)
    assert to_fields(proto) == {"m": {"a": 2}}
    assert "invalid UTF-8 in m[0].key" in problems[0]
