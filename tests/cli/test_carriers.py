"""The live verbs on plain HTTP, WebSocket, Socket.IO and MQTT."""

import socket
import subprocess
from base64 import b64encode

import pytest

from tests.support.captures import save, stream, tshark_fields
from tests.support.hosts import address_of
from tests.support.needs import need_program
from tests.support.web import DOWN, MQTT_CONNECT, UP, UPGRADE, frame, mqtt, request
from tests.support.web_servers import certificate, mosquitto, serve_echo

SCHEMES = {"http": "/", "ws": "/ws", "socketio": ""}


def test_send_makes_any_request(local):
    port = serve_echo(local)
    result = local.run(f"send http://ann:p%40ss@localhost:{port} put /a --json --data", '{"x": 1}')
    asked, answered = (record["fields"] for record in result.records)
    assert asked["headers"]["authorization"] == answered["json"]["token"] == "***"
    assert answered["json"] | {"token": 0} == {
        "method": "PUT",
        "body": '{"x":1}',
        "host": f"localhost:{port}",
        "type": "application/json",
        "login": b64encode(b"ann:p@ss").decode(),
        "token": 0,
    }
    assert "t0ps3cret" in local.run(f"send http://127.0.0.1:{port} get --show-secrets").out
    refused = local.run(f"send http://127.0.0.1:{port}/?status=404 get")
    assert refused.is_one_line_error(1, "the server refused: status 404 for the path / (give")
    refused = local.run(f"ping -qc1 ws://127.0.0.1:{port}/race?status=404")
    assert refused.is_one_line_error(1, "for the path /race (give another as HOST:PORT/PATH")


def test_send_on_a_websocket_can_be_saved_and_replayed(local, tmp_path):
    target, path = f"ws://127.0.0.1:{serve_echo(local)}/ws", tmp_path / "talk.pcapng"
    sent = local.run(f"send {target} text one two -W 1s --json --write", path)
    assert sorted(record["fields"]["text"] for record in sent.records) == [
        "one",
        "one",
        "two",
        "two",
    ]
    assert len(tshark_fields(path, "frame.number", where="websocket.opcode == 1")) >= 3
    replayed = local.run(f"replay {path} --to {target} --topspeed -W 1s --json --all")
    assert [r["fields"].get("text") for r in replayed.records[:-1]].count("two") == 2


def test_send_emits_any_event_and_shows_its_acknowledgement(local):
    target = f"socketio://127.0.0.1:{serve_echo(local)}"
    *_, ack = local.run(f"send {target} echo hi 3 --json --data", '{"b": {"$hex": "0a"}}').records
    assert ack["type"] == "ack"
    assert ack["fields"]["args"] == ["hi", 3, {"b": {"$hex": "0a"}}]
    assert local.run(f"send {target} echo --namespace private").code == 1
    assert (
        '["private"]'
        in local.run(f"send {target} echo --namespace private --auth", '{"ticket":7}').out
    )


def test_ping_counts_the_servers_time_and_not_the_connecting(local):
    port = serve_echo(local)
    targets = [f"{scheme}://127.0.0.1:{port}{path}" for scheme, path in SCHEMES.items()]
    targets[0] += "?sleep=0.05"
    summaries = local.run("ping -c 3 -i 10ms -W 10s --json", *targets).records[-3:]
    assert [(each["received"], each["connect_ms"] > 0) for each in summaries] == [(3, True)] * 3
    assert summaries[0]["min_ms"] >= 50


def test_ping_gives_up_on_a_silent_handshake_when_told_to(local):
    listener = local.socket(kind=socket.SOCK_STREAM)
    listener.listen()
    pinging = local.start(f"ping ws://{address_of(listener)}")
    with listener.accept()[0]:
        assert "1 sent, 0 received" in pinging.interrupt().out
    assert "no answer\n" in local.run(f"ping socketio://{address_of(listener)} -w 1s").out


def test_a_check_that_cannot_begin_leaves_a_failing_report(local, tmp_path):
    report, closed = tmp_path / "report.xml", address_of(local.socket(kind=socket.SOCK_STREAM))
    assert local.run(f"check duxit://{closed} --junit {report}").is_one_line_error(1, "port closed")
    assert 'failures="1"' in report.read_text()


def test_tls_is_verified_unless_told_otherwise(local, tmp_path):
    cert = certificate(tmp_path)
    port = serve_echo(local, cert)
    targets = [f"{scheme}s://localhost:{port}{path}" for scheme, path in SCHEMES.items()]
    untrusted = local.run("ping -c 1", *targets)
    assert untrusted.code == 1
    assert untrusted.err.count("certificate is not accepted") == 3
    assert local.run(f"ping -c 1 -W 10s --ca-file {cert}", *targets).code == 0
    by_address = f"send https://127.0.0.1:{port} get"
    assert local.run(f"{by_address} --ca-file {cert}").is_one_line_error(1, "use the name")
    assert local.run(f"{by_address} --insecure").code == 0


def test_mqtt_against_mosquitto_and_its_own_client(lan, tmp_path):
    need_program("mosquitto_sub")
    host, cert = lan.host(), certificate(tmp_path)
    subprocess.run(["mosquitto_passwd", "-c", "-b", tmp_path / "users", "ann", "pw"], check=True)
    tls = f"listener 8883 127.0.0.1\ncertfile {cert}\nkeyfile {cert.with_name('key.pem')}"
    mosquitto(host, tmp_path, f"password_file {tmp_path}/users\n{tls}")

    assert host.run("send mqtt://127.0.0.1 publish a b").code == 1
    secure = f"mqtts://ann:pw@localhost --ca-file {cert}"
    assert host.run(f"send {secure} publish a/b héllo --qos 2 --retain --mqtt-version 5").code == 0
    assert host.shell("mosquitto_sub -h 127.0.0.1 -u ann -P pw -t a/b -C 1 -W 10") == "héllo\n"
    heard = host.run("send mqtt://ann:pw@127.0.0.1 subscribe a/# --mqtt-version 3.1 --json")
    assert [r["fields"]["payload"] for r in heard.records if r["type"] == "publish"] == ["héllo"]
    pinged = host.run(f"ping {secure} -c 2 -i 10ms -W 10s")
    assert pinged.code == 0
    assert "pw" not in pinged.out + pinged.err
    assert "refused to admit us" in host.run("discover mqtt://127.0.0.1").out


def test_a_script_can_send_back_a_token_that_reports_still_mask(local, tmp_path):
    script = tmp_path / "login.yaml"
    script.write_text(
        "name: login\nsteps:\n"
        "- {send: request, fields: {path: /login}}\n"
        "- {expect: response, within: 10s, save: {key: json.token}}\n"
        "- {send: request, fields: {headers: {Authorization: Token $key}}}\n"
        "- {expect: response, within: 10s, where: json.login == json.token}\n"
        "- {send: request}\n"
        "- {expect: response, within: 100ms, where: status == 500}\n"
    )
    result = local.run(f"run {script} --target http://127.0.0.1:{serve_echo(local)}")
    assert result.code == 1
    assert "login.yaml:8" in result.out
    assert "t0ps3cret" not in result.out


@pytest.mark.parametrize(
    ("command", "text"),
    [
        ("send mqtt://127.0.0.1:9 publish a/#", "no # or +"),
        ("send http://127.0.0.1:9 get --header 'Cookie secret'", "'Cookie': write 'Name: value'"),
        ("send ws://127.0.0.1:9 shout", "choose from: text, binary, ping"),
        ("send http://127.0.0.1:9 get --insecure", "are for TLS"),
        ("send duxit://127.0.0.1:9 rooms --broker 127.0.0.1", "does not apply"),
        ("send beadgame://127.0.0.1:9 status 88", "never sent"),
        ("send beadgame://127.0.0.1:9 status 0x58", "never sent"),
        ("""send beadgame://127.0.0.1:9 mqttpub room/a '{"status":[22]}'""", "never sent"),
        ("send beadgame://127.0.0.1:9 mqttpub room/a null", "ends the real server"),
        ("send http://ann:hunter2@127.0.0.1:x get", "ann:***@"),
        ("ping engineio://127.0.0.1", "only decoded"),
        ("check mqtt://127.0.0.1:9", "no rule"),
        ("watch duxit://127.0.0.1:9", "no way to join and watch"),
    ],
)
def test_mistakes_are_named_before_anything_is_sent(local, command, text):
    assert local.run(command).is_one_line_error(2, text)


@pytest.mark.parametrize(
    "carrying",
    [
        lambda payload: [UPGRADE[0], frame(UP, payload)],
        lambda payload: [MQTT_CONNECT, mqtt(UP, 0x30, "moves", payload)],
        lambda payload: [request("POST", "/", payload, content_type="application/x-protobuf")],
    ],
    ids=["websocket", "mqtt", "http"],
)
def test_a_schema_applies_to_what_a_carrier_holds(local, tmp_path, carrying):
    schema = tmp_path / "game.proto"
    schema.write_text('syntax = "proto3"; message Move { int32 x = 1; string who = 2; }')
    path = save(
        tmp_path / "game.pcap", stream(*(data for _, data in carrying(b"\x08\x05\x12\x02Bo")))
    )
    (record,) = local.run(f"decode {path} --json --proto {schema}").records
    assert record["transport"] == "tcp"
    assert record["fields"] == {"x": 5, "who": "Bo"}


def test_hex_can_be_read_as_a_carriers(local):
    publish, text = mqtt(UP, 0x30, "a/b", b"hi")[1].hex(), frame(DOWN, "hi")[1].hex()
    assert (
        local.run(f"decode --hex {publish} --protocol mqtt").out
        == "mqtt publish a/b (QoS 0) hi (MQTT 3.1.1 is a guess)\n"
    )
    assert local.run(f"decode --hex {text} --protocol ws").out == "websocket text hi\n"
