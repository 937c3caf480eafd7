import pytest

from netkit.errors import UsageError
from netkit.message import NOWHERE, Packet
from netkit.profile.config import Sources
from netkit.profile.loader import load_profile
from tests.support.schemas import ORBIT, game_of

GOOD = (ORBIT / "orbit.toml").read_text().replace("orbit.proto", "game.proto")


@pytest.mark.parametrize(
    ("right", "wrong", "complaint"),
    [
        ("ports =", "prots =", "unknown key 'prots'; did you mean 'ports'"),
        ("[framing]", "[framign]", "did you mean 'framing'"),
        ("type =", "tpye =", "unknown key 'schema.tpye'; did you mean 'schema.type'"),
        ("{ length =", "{ lenght =", "'lenght'; did you mean 'length'"),
        ('"u16be"', '"u16"', "unknown framing.message.length 'u16'"),
        ('"u16be"', '"u16be", count = "all"', "did you mean 'framing.message.counts'"),
        (" }, { length", ", length", "give each its own"),
        ('"4f 52"', '"OR"', "framing.message.magic must be hex"),
        ('{ magic = "4f 52" }', '{ header = "Ping" }', 'needs a length with counts = "header"'),
        ("[7777]", '["7777"]', "ports must be a whole number"),
        ("[7777]", "[77777]", "ports must be from 1 to 65535"),
        ("[7777]", "[7777", "line 4"),
        ('"Envelope"', '"Envelop"', "did you mean 'Envelope'"),
        ('"game.proto"', '"gone.proto"', "gone.proto: no such file"),
        ('reply = "pong"', "", "ping.reply is missing"),
        ('"pong"', '"pongg"', "did you mean 'pong'"),
        ('"nonce"', '"nonse"', "did you mean 'nonce'"),
        (
            'name_field = "name"',
            'name_field = "port"',
            "name_field must name a field that holds a text",
        ),
        ('name_field = "name"', 'fields = { nmae = "x" }', "did you mean 'name'"),
        ("255.255.255.255:7778", "10.0.0.1:7778", "discovery.address must be"),
        ("[ping]", '[types]\n1 = "Ping"\n[ping]', "needs a type_id"),
        ('name = "orbit"', "format = 2", "reads format 1"),
    ],
)
def test_a_mistake_is_an_error_that_names_it(right, wrong, complaint):
    assert right in GOOD
    with pytest.raises(UsageError, match=complaint):
        game_of(GOOD.replace(right, wrong, 1))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_notepad_saves_them_in_a_folder_with_an_odd_name(tmp_path, encoding):
    folder = tmp_path / "игры и тесты"
    folder.mkdir()
    (folder / "game.toml").write_text(GOOD, encoding, newline="\r\n")
    (folder / "game.proto").write_text(
        (ORBIT / "orbit.proto").read_text(), encoding, newline="\r\n"
    )
    for arguments in (
        ([str(folder / "game.toml")], Sources()),
        ([], Sources([str(folder / "game.proto")])),
    ):
        if encoding == "utf-16":
            with pytest.raises(UsageError, match="not UTF-8"):
                load_profile(*arguments, (), None)
        else:
            (game,) = load_profile(*arguments, (), None).services
            assert game.template("hello")["hello"] == {"pilot": ""}


def test_an_empty_profile_or_schema_is_named():
    with pytest.raises(UsageError, match="is empty"):
        game_of("")
    with pytest.raises(UsageError, match="defines no message"):
        game_of(GOOD, "// nothing yet")


def test_an_endless_key_is_refused_before_it_is_parsed(local, tmp_path):
    path = tmp_path / "dots.toml"
    path.write_text("a." * 30_000 + "b = 1")
    assert local.run("decode --hex 00 --profile", path).is_one_line_error(2, "1,000 dots")


@pytest.mark.parametrize("syntax", ["proto2", "proto3"])
def test_an_unknown_enum_value_in_a_header_picks_no_type(syntax):
    game = game_of(
        """schema.proto = "game.proto"
        framing.message = [{length = "u8", counts = "header"}, {header = "H", type_field = "kind"}]
        types.FIRST = "M"
        """,
        f"""syntax = "{syntax}"; enum Kind {{ FIRST = 0; }}
        message H {{ optional Kind kind = 1; }} message M {{ optional int32 x = 1; }}""",
    )
    known, unknown = (
        game.decoder().decode(Packet(None, None, NOWHERE, NOWHERE, bytes([2, 8, kind, 8, 1])))[0]
        for kind in (0, 9)
    )
    assert known.type == "M"
    assert unknown.type == "message"
