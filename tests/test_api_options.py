"""The API's options are the commands' own."""

import logging

import pytest

from netkit import api
from tests.support.captures import datagram, save
from tests.support.hosts import TIME_LIMIT
from tests.support.needs import CAPTURES, ROOT
from tests.support.peers import Responder, run_node
from tests.support.web import recorded, request
from tests.support.web_servers import certificate, serve_echo

SNAKE, ORBIT = CAPTURES / "snake-game.pcap", CAPTURES / "orbit.pcap"
SKIP = "{skip = 1}"


@pytest.fixture
def schema(tmp_path):
    path = tmp_path / "move.proto"
    path.write_text('syntax = "proto3"; message Move { int32 x = 1; string who = 2; }')
    return path


@pytest.fixture
def moves(tmp_path):
    return save(tmp_path / "moves.pcap", [datagram(b"\x00\x08\x05\x12\x02Bo")])


@pytest.mark.parametrize(
    ("paths", "keywords", "flags"),
    [
        ([SNAKE, CAPTURES / "duxit-game.pcap"], {}, ""),
        ([CAPTURES / "duxit-game.pcap"], {"protocol": "socketio"}, "--protocol socketio"),
        ([ORBIT], {"all": True}, "--all"),
        ([ORBIT], {"profile": ROOT / "docs/orbit/orbit.toml"}, "--profile docs/orbit/orbit.toml"),
    ],
    ids=["several files", "protocol", "all", "profile"],
)
def test_read_capture_gives_what_decode_shows(local, paths, keywords, flags):
    shown = local.run(f"decode --json {flags}", *paths).records
    assert shown
    assert [each.fields() for each in api.read_capture(paths, **keywords)] == [
        record["fields"] for record in shown
    ]


@pytest.mark.parametrize("named", [{}, {"type": "Move"}], ids=["type found", "type given"])
def test_read_capture_takes_a_schema_and_a_framing(moves, schema, named):
    (message,) = api.read_capture(moves, proto=schema, framing=SKIP, where="x == 5", **named)
    assert message.fields() == {"x": 5, "who": "Bo"}


def test_read_capture_finds_imports_in_a_proto_path(moves, schema, tmp_path):
    (outer := tmp_path / "other" / "outer.proto").parent.mkdir()
    outer.write_text('syntax = "proto3"; import "move.proto";')
    found = api.read_capture(moves, proto=outer, proto_path=tmp_path, type="Move", framing=SKIP)
    assert [each.type for each in found] == ["Move"]


def test_read_capture_takes_a_descriptor_set(moves, schema, tmp_path):
    from grpc_tools import protoc

    compiled = tmp_path / "move.pb"
    assert protoc.main(["protoc", f"-I{tmp_path}", f"-o{compiled}", str(schema)]) == 0
    found = api.read_capture(moves, descriptor_set=compiled, framing=SKIP)
    assert [each.type for each in found] == ["Move"]


def test_a_guessed_type_is_logged(moves, schema, caplog):
    with caplog.at_level(logging.INFO, "netkit"):
        list(api.read_capture(moves, proto=schema, framing=SKIP))
    assert "reading as Move" in caplog.text


@pytest.mark.parametrize(("shows", "path"), [(False, "/?token=***"), (True, "/?token=abc")])
def test_read_capture_shows_secrets_only_on_request(tmp_path, shows, path):
    capture = recorded(tmp_path, [request("GET", "/?token=abc")])
    (message,) = api.read_capture(capture, show_secrets=shows)
    assert message.fields()["path"] == path


def test_connect_takes_a_schema_and_a_framing(local, schema):
    target = run_node(local, Responder(lambda payload: [(0, payload)]))
    with api.connect(target, proto=schema, type="Move", framing=SKIP, listen=False) as client:
        client.send("Move", x=7)
        assert client.expect("Move", within=TIME_LIMIT).fields() == {"x": 7}


@pytest.mark.parametrize(
    ("keywords", "flags"),
    [
        ({"rule": "JOIN"}, "--rule JOIN"),
        ({"skip": ["STEER", "PLR"], "strict": True}, "--skip STEER --skip PLR --strict"),
        ({"where": "join", "protocol": "snake"}, "--where join --protocol snake"),
    ],
)
def test_check_capture_gives_what_check_shows(local, keywords, flags):
    probe = CAPTURES / "snake-probe.pcap"
    verdicts = [(v.rule, v.subject, v.verdict) for v in api.check_capture(probe, **keywords)]
    shown = local.run(f"check {probe} --json {flags}").records
    assert verdicts == [(each["rule"], each["subject"], each["verdict"]) for each in shown]
    assert verdicts != [(v.rule, v.subject, v.verdict) for v in api.check_capture(probe)]


def test_check_server_saves_its_traffic_and_keeps_an_existing_file(local, tmp_path):
    target, saved = local.serve("cinemania --port 0").target, tmp_path / "probe.pcap"
    live = api.check_server(target, write=saved)
    assert {v.rule for v in api.check_capture(saved)} == {v.rule for v in live} - {"ALIVE"}
    with pytest.raises(api.NetkitError, match="exists"):
        api.check_server(target, write=saved)


def test_connect_trusts_an_unknown_certificate_only_if_insecure(local, tmp_path):
    target = f"https://127.0.0.1:{serve_echo(local, certificate(tmp_path))}"
    with api.connect(target) as client, pytest.raises(api.NetkitError, match="certificate"):
        client.send("request", path="/")
    with api.connect(target, insecure=True) as client:
        client.send("request", path="/")
        assert client.expect("response", within=TIME_LIMIT).fields()["status"] == 200
