"""`learn` on real programs' traffic, against what those programs logged."""

import json
import tomllib
from collections import Counter

import pytest

from tests.support.learning import learnt
from tests.support.needs import CAPTURES, ROOT, SHARED, outside_files

DATA = ROOT / "tests/profile/data"
RECORDINGS = [
    pytest.param(*each.values, marks=each.marks, id=each.values[0] and each.values[0].parent.name)
    for each in outside_files("recordings/protobuf/*/a.pcap")
]
SCHEMAS = {"robocup-ssl": ["game-controller", "simulation"]}


def logged(capture):
    entries = map(json.loads, capture.with_suffix(".jsonl").read_text().splitlines())
    return [each for each in entries if "(" not in each["type"]]


def read(tmp_path, capture, *protos):
    keys = next(capture.parent.glob("*.keylog"), None)
    result, messages = learnt(tmp_path, capture.read_bytes(), *protos, keys=keys)
    assert result.with_problems == 0
    return [each for each in messages if "message" in each.record()]


@pytest.mark.parametrize("capture", RECORDINGS)
def test_with_no_schema_every_logged_message_is_read_whole(tmp_path, capture):
    messages, log = read(tmp_path, capture), logged(capture)
    sent = [each.packet.payload for each in messages]
    assert [each for each in log if not any(bytes.fromhex(each["hex"]) in s for s in sent)] == []
    extra = capture.parent.name == "mumble"  # sent after the client had stopped logging
    assert len(messages) == len(log) + extra
    sizes = Counter(len(each.root.body_of(each.proto)) for each in messages)
    assert Counter(len(each["hex"]) // 2 for each in log) <= sizes


@pytest.mark.parametrize("capture", RECORDINGS)
def test_with_the_schema_each_message_has_its_logged_type_or_a_doubt_that_names_it(
    tmp_path, capture
):
    name = capture.parent.name
    folder = SHARED / "public/schemas" / name
    protos = (
        [folder / each for each in SCHEMAS.get(name, [""])] if folder.exists() else [capture.parent]
    )
    found = Counter(each.record()["message"] for each in read(tmp_path, capture, *protos))
    missed = Counter(each["type"] for each in logged(capture)) - found
    doubts = [line for line in (tmp_path / "out/profile.toml").open() if "just like" in line]
    assert [each for each in missed if each.split(".")[-1] not in " ".join(doubts)] == []


@pytest.mark.parametrize(
    ("path", "count", "framing"),
    [
        (CAPTURES / "orbit.pcap", 8, [{"magic": "4f 52"}, {"length": "u16be"}]),
        (DATA / "crc.pcap", 8, [{"checksum": "crc32"}]),
        (
            DATA / "trailer.pcap",
            8,
            [{"magic": "20 00"}, {"length": "u16be", "counts": "all"}, {"skip": 9}, {"trailer": 3}],
        ),
        (CAPTURES / "snake-probe.pcap", 423, None),
        (ROOT / "tests/carriers/data/ws-protobuf.pcap", 80, None),
    ],
)
def test_a_framing_is_found(tmp_path, path, count, framing):
    assert len(read(tmp_path, path)) == count
    profile = tomllib.loads((tmp_path / "out/profile.toml").read_text())
    assert profile.get("framing", {}).get("message") == framing


@pytest.mark.parametrize("path", outside_files("public/steam.pcapng"))
def test_a_header_message_and_its_type_field_are_found(tmp_path, path):
    assert Counter(each.type for each in read(tmp_path, path)) == {"Type0": 3, "Type1": 3}
