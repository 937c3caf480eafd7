"""Against what the real programs logged, and against tshark."""

import json
from collections import defaultdict

import pytest

from netkit.wire.mqtt import TYPES, payload_of
from tests.support.captures import decode, frames_in, tshark, tshark_fields
from tests.support.needs import outside_files
from tests.support.web import findings, verdicts

DUXIT, BEADGAME = (outside_files(f"recordings/{game}/*.pcap") for game in ("duxit", "beadgame"))
MQTT_NAMES = {
    "topic": "topic",
    "qos": "qos",
    "retain": "retain",
    "dup": "dup",
    "keepalive": "keep_alive",
    "clientId": "client_id",
    "clean": "clean",
    "sessionPresent": "session_present",
    "returnCode": "reason",
    "granted": "reasons",
    "unsubscriptions": "topics",
    "username": "username",
    "password": "password",
}


def logged(path, layer):
    """By address and direction, within which the log keeps the wire's order."""
    groups = defaultdict(list)
    for line in path.with_suffix(".jsonl").read_text().splitlines():
        entry = json.loads(line)
        if entry["layer"] == layer and "$not_bytes" not in line:
            groups[entry["ip"], entry["dir"] == "c2s"].append(entry)
    return groups


def decoded(path, protocol):
    groups = defaultdict(list)
    for message in decode(frames_in(path), protocol)[0]:
        assert not message.problems
        message.reveal_secrets()
        groups[message.connection.client.host, message.from_client].append(message)
    return groups


def pairs(log, messages):
    assert {key: len(group) for key, group in log.items()} == {
        key: len(group) for key, group in messages.items()
    }
    return [pair for key in log for pair in zip(log[key], messages[key], strict=True)]


@pytest.mark.parametrize("path", DUXIT)
def test_socketio_equals_the_log(path):
    log, messages = logged(path, "sio"), decoded(path, "socketio")
    # One player was driven by hand, and is logged as HTTP.
    for entry, message in pairs(
        log, {key: messages[key] for key in messages if key[0][-3:] != ".10"}
    ):
        fields = message.fields()
        assert message.type == entry["type"].lower()
        assert fields["namespace"] == entry["nsp"]
        assert fields.get("ack_id") == entry.get("id")
        assert fields.get("event") == entry.get("event")
        assert fields.get("args", fields.get("data")) == entry.get("args", entry.get("data"))


@pytest.mark.parametrize("path", DUXIT)
def test_a_player_is_one_session_on_all_its_connections(path):
    for (address, _), messages in decoded(path, "socketio").items():
        assert len({each.header["session"] for each in messages}) == 1, address
        assert len({each.client for each in messages}) == 1


@pytest.mark.parametrize("path", DUXIT + BEADGAME)
def test_http_equals_the_log(path):
    log, messages = logged(path, "http"), decoded(path, "http")
    if path.stem in ("duxit_errors", "bead_crash_null"):  # the last request found the port closed
        max((group for key, group in log.items() if key[1]), key=lambda g: g[-1]["t"]).pop()
    for entry, message in pairs(log, {key: messages[key] for key in log}):
        fields = message.fields()
        keys = entry.keys() & {"method", "path", "status"}
        assert {key: fields[key] for key in keys} == {key: entry[key] for key in keys}
        assert fields["body"] == (entry.get("body") or "")


@pytest.mark.parametrize("path", BEADGAME)
def test_mqtt_equals_the_log(path):
    for entry, message in pairs(logged(path, "mqtt"), decoded(path, "mqtt")):
        fields = message.fields()
        assert message.type == entry["cmd"]
        for theirs in entry.keys() & MQTT_NAMES.keys():
            assert fields[MQTT_NAMES[theirs]] == entry[theirs], entry
        assert fields.get("packet_id") == (
            None if fields.get("qos") == 0 else entry.get("messageId")
        )
        assert fields.get("reason", 0) == (entry.get("reasonCode") or entry.get("returnCode") or 0)
        assert len(fields.get("properties", ())) == len(entry.get("properties") or ())
        if message.type == "publish":
            assert fields.get("payload", {"$hex": fields.get("payload_hex")}) == entry["payload"]


@pytest.mark.parametrize("path", outside_files("public/*http*"))
def test_http_agrees_with_tshark(path):
    names = "frame.number", "http.request.method", "http.request.uri", "http.response.code"
    rows = [
        [
            str(m.packet.frame),
            *((m.unit.method, m.unit.path, "") if m.from_client else ("", "", str(m.unit.status))),
        ]
        for m in decode(frames_in(path), "http")[0]
        if m.type in ("request", "response")
    ]
    assert rows == tshark_fields(path, *names, where="http.request || http.response") != []


@pytest.mark.parametrize("path", outside_files("public/*mqtt*"))
def test_mqtt_agrees_with_tshark(path):
    rows = [
        [
            str(m.packet.frame),
            str(TYPES.index(m.type) + 1),
            payload_of(m.content).hex() if m.type == "publish" else "",
        ]
        for m in decode(frames_in(path), "mqtt")[0]
        if m.type != "gap"
    ]
    assert rows == tshark_fields(path, "frame.number", "mqtt.msgtype", "mqtt.msg", where="mqtt")


@pytest.mark.parametrize("path", outside_files("public/*websocket*"))
def test_websocket_agrees_with_tshark(path):
    messages = decode(frames_in(path), "websocket")[0]
    opcodes = {"text": "1", "binary": "2", "close": "8", "ping": "9", "pong": "10"}
    rows = tshark_fields(path, "frame.number", "websocket.opcode", where="websocket")
    assert [(str(each.packet.frame), opcodes[each.type]) for each in messages] == [
        (number, opcode) for number, listed in rows for opcode in listed.split(",")
    ]
    shown = tshark(path, "-Y", "websocket", "-T", "ek", "-x")
    for message in messages:
        data = message.data.encode() if isinstance(message.data, str) else message.data
        assert data.hex() in shown


SERVER_FAILURES = {
    "duxit_errors": {"DX-DIFF-14", "DX-DIFF-15", "DX-DIFF-16"},
    "duxit_stale_timer": {"DX-T-02", "DX-T-03"},
}
CAUGHT_AS_DOCUMENTED = {
    "duxit_stale_timer": {f"DX-DIFF-{n:02}" for n in (1, 2, 3, 4, 12)},
    "duxit_errors": {f"DX-DIFF-{n:02}" for n in (1, 2, 3, 4, 14, 15, 16)},
    "bead_game": {f"BG-DIFF-{n:02}" for n in (1, 2, 6)},
    "bead_mqtt_edges": {f"BG-DIFF-{n:02}" for n in (1, 2, 6, 8)},
}


@pytest.mark.parametrize("path", DUXIT + BEADGAME)
def test_the_real_servers_fail_only_for_their_real_bugs(path):
    messages = decode(frames_in(path))[0]
    failures = [each for each in verdicts(messages) if each.verdict == "fail"]
    of_servers = {each.rule for each in failures if each.subject.endswith((":3000", ":9487"))}
    assert of_servers == SERVER_FAILURES.get(path.stem, set())
    assert bool(failures) <= any(
        word in path.stem for word in ("errors", "stale", "mqtt_edges", "crash")
    )
    assert findings(messages, as_documented=True) >= CAUGHT_AS_DOCUMENTED.get(path.stem, set())
