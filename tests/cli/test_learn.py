import json
from random import Random

import pytest

from tests.support.hosts import split
from tests.support.needs import CAPTURES, ROOT
from tests.support.random_protocols import pcap
from tests.support.web import UP, UPGRADE, frame, recorded

ORBIT = CAPTURES / "orbit.pcap"


def test_the_next_command_decodes_and_a_renamed_field_shows(local, tmp_path):
    out = tmp_path / "my game"
    done = local.run("learn", ORBIT, "--out", out)
    assert done.code == 0
    schema = out / "schema.proto"
    schema.write_text(schema.read_text().replace("text_1", "pilot"))
    _, *words = split(done.out.splitlines()[-1])
    records = local.run("", *words, "--json").records
    assert [(each["message"], each["problems"]) for each in records] == [("Envelope", [])] * 8
    assert records[0]["fields"]["message_2"] == {"pilot": "Ada"}


def test_with_a_schema_only_the_profile_is_written(local, tmp_path):
    done = local.run(
        "learn - --json --proto", ROOT / "docs/orbit", "--out", tmp_path, stdin=ORBIT.read_bytes()
    )
    service, summary = done.records
    assert {name for each in service["types"] for name in each["names"]} == {"Envelope"}
    assert (summary["files"], summary["messages"]) == ([str(tmp_path / "profile.toml")], 8)


@pytest.mark.parametrize(
    ("path", "line"),
    [("/race?token=s3cret", 'route.path = "/race"'), ("/room/12", "a path like /room/*")],
)
def test_a_websockets_path_is_kept_for_live_commands(local, tmp_path, path, line):
    opening = UP, UPGRADE[0][1].replace(b"/chat", path.encode())
    moves = [frame(UP, b"\x08%c\x12%c%s" % (n, n, b"a" * n)) for n in range(3, 20)]
    capture = recorded(tmp_path, [opening, UPGRADE[1], *moves])
    assert local.run("learn", capture, "--out", tmp_path).code == 0
    assert any(each.endswith(line) for each in (tmp_path / "profile.toml").read_text().split("\n"))


@pytest.mark.parametrize(
    ("choice", "counts"),
    [
        ("--protocol udp:7777", [8]),
        ("--protocol UDP --where 'frame > 2 and elapsed >= 0'", [6]),
        ("--protocol udp:7778", []),
        ("--protocol tcp", []),
        ("""--where "protocol == 'websocket'" """, []),
    ],
)
def test_choosing_the_traffic(local, tmp_path, choice, counts):
    done = local.run(f"learn --json {choice} --proto docs/orbit --out", tmp_path, ORBIT)
    assert [each["messages"] for each in done.records if each["record"] == "service"] == counts
    assert ("left out by --protocol or --where" in done.err) == (counts != [8])


@pytest.mark.parametrize(
    ("choice", "words"), [("--protocol snake", "carrier"), ("--where 'hp > 1'", "bad --where")]
)
def test_only_what_is_known_before_learning_can_choose(local, tmp_path, choice, words):
    assert local.run(f"learn {choice} --out", tmp_path, ORBIT).is_one_line_error(2, words)


def test_a_file_is_replaced_only_with_force(local, tmp_path):
    (schema := tmp_path / "schema.proto").write_text("mine")
    assert local.run("learn", ORBIT, "--out", tmp_path).is_one_line_error(2, "add --force")
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [(schema.name, "mine")]
    assert local.run("learn --force", ORBIT, "--out", tmp_path).code == 0
    assert "message Envelope" in schema.read_text()


def test_an_input_is_never_replaced(local, tmp_path):
    (capture := tmp_path / "schema.proto").write_bytes(ORBIT.read_bytes())
    done = local.run("learn --force", capture, "--out", tmp_path)
    assert done.is_one_line_error(2, "is being read")
    assert capture.read_bytes() == ORBIT.read_bytes()


def test_random_data_is_called_that(local, tmp_path):
    rng = Random(1)
    done = local.run(
        "learn - --out", tmp_path / "out", stdin=pcap((True, rng.randbytes(99)) for _ in range(9))
    )
    assert "udp port 7000: 9 payloads, encrypted, compressed or random" in done.out
    assert (done.code, list(tmp_path.iterdir())) == (1, [])


def test_tls_with_no_keys_is_called_encrypted(local, tmp_path):
    done = local.run(
        "learn --json", ROOT / "tests/carriers/data/tls/aes-128-gcm.pcap", "--out", tmp_path
    )
    assert (
        json.loads(done.out.splitlines()[0])["reason"] == "encrypted; --tls-keylog takes the keys"
    )
    assert done.code == 1


def test_decode_lists_what_it_does_not_know_and_points_here(local):
    done = local.run("decode", ORBIT)
    remark, advice, conversation = done.err.splitlines()
    assert (done.code, "not recognised" in remark, "netkit learn" in advice) == (1, True, True)
    assert conversation == "  udp 127.0.0.1:60191 - 127.0.0.1:7777, 8 packets"


def test_decode_points_here_when_most_messages_have_problems(local):
    assert "netkit learn" in local.run("decode --protocol protobuf", ORBIT).err
    assert "learn" not in local.run("decode --protocol protobuf", CAPTURES / "snake-probe.pcap").err
