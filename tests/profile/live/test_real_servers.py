"""The manual's profiles against murmurd and pokerth_server."""

import os
import signal
import socket
import time
from contextlib import suppress
from pathlib import Path

import pytest

from netkit import api
from netkit.errors import NetkitError
from tests.support.needs import ROOT, SHARED, need_program, signals
from tests.support.profile_servers import script_in, serve_connections
from tests.support.web_servers import certificate

MUMBLE = ROOT / "docs/profiles/mumble.toml"
# The messages stand in the order of their ids, with only the fields that these tests use.
MUMBLE_SCHEMA = """
syntax = "proto2";
message Version { optional uint32 version = 1; optional string release = 2; }
message UDPTunnel { required bytes packet = 1; }
message Authenticate {
  optional string username = 1; optional string password = 2; optional bool opus = 5;
}
message Ping { optional uint64 timestamp = 1; }
message Reject { optional uint32 type = 1; optional string reason = 2; }
message ServerSync { optional uint32 session = 1; }
message ChannelRemove {} message ChannelState {} message UserRemove {}
message UserState {
  optional uint32 session = 1; optional string name = 3; optional bool self_mute = 9;
}
message BanList {}
message TextMessage {
  optional uint32 actor = 1; repeated uint32 session = 2; required string message = 5;
}
message PermissionDenied { optional string reason = 4; }
"""
POKERTH_SCHEMAS = SHARED / "public/schemas/pokerth"
POKERTH_SERVER = Path("/usr/games/pokerth_server")
POKERTH_SETTINGS = """<PokerTH><Configuration>
<ConfigRevision value="1"/> <ServerBruteForceProtection value="0"/>
<UseAdminIRC value="0"/> <UseLobbyIRC value="0"/> <ServerUsePutAvatars value="0"/>
</Configuration></PokerTH>"""
GAME = (
    "gameName: lab, netGameType: normalGame, maxNumPlayers: 4, raiseIntervalMode: raiseOnHandNum,"
    " raiseEveryHands: 8, endRaiseMode: doubleBlinds, proposedGuiSpeed: 4, delayBetweenHands: 7,"
    " playerActionTimeout: 20, firstSmallBlind: 10, startMoney: 3000"
)


@pytest.fixture
def murmurd(isolated, tmp_path):
    """With a password, and with no registration, Bonjour, D-Bus or Ice."""
    need_program("murmurd")
    settings = {
        "host": "127.0.0.1",
        "database": tmp_path / "murmur.sqlite",
        "serverpassword": "s3same",
        "sslCert": certificate(tmp_path),
        "sslKey": tmp_path / "key.pem",
        "bonjour": False,
        "registerName": "",
        "dbus": "",
        "ice": "",
        "autobanAttempts": 0,
        "kdfIterations": 1000,
        "uname": "root",
    }
    (ini := tmp_path / "murmur.ini").write_text("".join(f"{k}={v}\n" for k, v in settings.items()))
    server = isolated.start_program([*isolated.prefix, "murmurd", "-fg", "-ini", ini])
    await_port(64738)
    (proto := tmp_path / "Mumble.proto").write_text(MUMBLE_SCHEMA)
    server.options = f"127.0.0.1 --insecure --profile {MUMBLE} --proto-path {tmp_path}"
    server.connect = lambda: api.connect("127.0.0.1", profile=MUMBLE, proto=proto, insecure=True)
    return server


@pytest.fixture
def pokerth(isolated, tmp_path):
    if not (POKERTH_SCHEMAS.is_dir() and POKERTH_SERVER.exists()):
        pytest.skip("needs pokerth_server and its schema")
    (tmp_path / ".pokerth").mkdir()
    (tmp_path / ".pokerth/config.xml").write_text(POKERTH_SETTINGS)
    isolated.shell(f"env HOME={tmp_path} {POKERTH_SERVER} --pid-file {tmp_path}/pid")
    isolated.callback(lambda: os.kill(int((tmp_path / "pid").read_text()), signal.SIGKILL))
    await_port(7234)
    return f"--profile {ROOT}/docs/profiles/pokerth.toml --proto-path {POKERTH_SCHEMAS}"


def await_port(port):
    for _ in range(400):
        with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.05)
    pytest.fail(f"nothing listens on {port}")


def test_murmurd_is_pinged_once_it_has_taken_the_login(isolated, murmurd):
    refused = isolated.run(f"ping {murmurd.options} -qc1")
    assert refused.is_one_line_error(1, "Invalid server password")
    result = isolated.run(
        f"ping {murmurd.options} -c3 -i10ms -W10s", "--login", '{"password": "s3same"}'
    )
    assert "3 received" in result.out


def test_a_stalled_or_broken_handshake_holds_up_no_other_target(isolated, murmurd):
    stalled = serve_connections(isolated, lambda connection: connection.makefile("rb").read())
    broken = serve_connections(isolated, lambda connection: connection.recv(1))
    targets = f"127.0.0.1:{stalled} 127.0.0.1:{broken} {murmurd.options}"
    ping = isolated.start(f"ping {targets} -c1 -W10s --login", '{"password": "s3same"}')
    first_two = sorted([ping.await_line("seq 1"), ping.await_line("seq 1")], key=len)
    assert first_two[0].endswith(" ms")
    assert f":{broken} " in first_two[1]
    assert ping.interrupt().code == 1


def test_two_clients_of_murmurd_chat_in_a_script(isolated, murmurd, tmp_path):
    script = script_in(
        tmp_path,
        "join: {username: Ann, password: s3same}, peer: ann, save: {ann: session}",
        "join: {username: 007, password: s3same}, peer: bond, save: {bond: session}",
        "expect: UserState, peer: ann, where: 'name == \"007\"', within: 10",
        "send: TextMessage, peer: ann, fields: {session: [$bond], message: hello}",
        "expect: TextMessage, peer: bond, where: 'actor == $ann', within: 10",
        "expect_no: TextMessage, peer: ann, for: 10ms",
    )
    result = isolated.run(f"run {script} --target {murmurd.options}")
    assert result.code == 0, result.out


def test_a_replay_to_murmurd_takes_the_live_session(isolated, murmurd, tmp_path):
    login, mute = '{"username": "Ann", "password": "s3same"}', '{"self_mute": true}'
    command = f"send {murmurd.options} UserState --json -W300ms --write {tmp_path}/x"
    sent = isolated.run(command, "--login", login, "--data", mute).records
    (recorded,) = {each["fields"]["session"] for each in sent if each["type"] == "UserState"}
    with murmurd.connect() as other:
        other.join(password="s3same")
        result = isolated.run(f"replay {tmp_path}/x --adapt --to {murmurd.options}")
        assert result.code == 0, result.err
        live = other.expect("UserState", 'name == "Ann"', within=10).fields()["session"]
        other.expect("UserState", f"session == {live} and self_mute", within=10)
    assert live != recorded


@pytest.mark.parametrize("number", signals("SIGKILL", "SIGSTOP"))
def test_a_murmurd_that_dies_or_stalls_passes_nothing(murmurd, number):
    with murmurd.connect() as client:
        client.join(password="s3same")
        murmurd.popen.send_signal(number)
        with pytest.raises(NetkitError):
            client.expect_no("Reject", duration=0.2)


def test_pokerth_is_pinged_and_refuses_an_old_client(isolated, pokerth):
    assert "2 received" in isolated.run(f"ping 127.0.0.1 {pokerth} -c2 -i10ms -W10s").out
    old = '{"requestedVersion": {"majorVersion": 1, "minorVersion": 0}}'
    result = isolated.run(f"send 127.0.0.1 resetTimeoutMessage {pokerth} --login", old)
    assert result.is_one_line_error(1, "initVersionNotSupported")


def test_pokerth_gets_its_game_id_back(isolated, pokerth, tmp_path):
    script = script_in(
        tmp_path,
        f"send: joinNewGameMessage, fields: {{gameInfo: {{{GAME}}}}}",
        "send: leaveGameRequestMessage",
        "expect: removedFromGameMessage, within: 10",
    )
    result = isolated.run(f"run {script} --target 127.0.0.1 {pokerth}")
    assert result.code == 0, result.out
    capture = SHARED / "recordings/protobuf/pokerth/a.pcap"
    command = f"replay {capture} --to 127.0.0.1 {pokerth} --adapt --max-gap 200ms --all --json"
    replayed = isolated.run(command, "--from", "127.0.0.1:37786")
    assert replayed.code == 0, replayed.err
    started = [r["fields"] for r in replayed.records if r.get("type") == "gameStartInitialMessage"]
    assert [each["gameStartInitialMessage"]["gameId"] for each in started] == [2]
