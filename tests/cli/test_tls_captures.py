"""--tls-keylog on each command, and what becomes of the secrets."""

import re
import socket
import subprocess
from base64 import b64encode

import pytest

from netkit import api
from netkit.capture.key_log import KeyLog
from netkit.capture.synthesis import Recorder
from netkit.capture.writer import CaptureWriter
from netkit.engine.decode_setup import DecodeSetup
from netkit.engine.decoding import Decoding
from netkit.engine.dispatch import choose
from netkit.message import Packet, Stream
from netkit.tools.decode import DecodeRun
from tests.support import web
from tests.support.captures import frames_in, tshark_fields
from tests.support.needs import CAPTURES, need_program
from tests.support.tls import VERSIONS, Peers, serve_tls, server_context
from tests.support.web import DOWN, UP
from tests.support.web_servers import certificate

PROTO = 'syntax = "proto3"; message Tick { uint32 number = 1; }'
PROFILE = """
carrier = "tls"
schema = { proto = "ticks.proto", type = "Tick" }
framing.message = [{ length = "u8" }]
"""
TICKS = [(UP, bytes([2, 8, number])) for number in range(1, 100)]
REQUESTS = [turn for n in range(9) for turn in (web.request("GET", f"/{n}"), web.response(b"ok"))]


@pytest.fixture(scope="module")
def cert(tmp_path_factory):
    return certificate(tmp_path_factory.mktemp("server"))


@pytest.fixture
def log(tmp_path):
    return tmp_path / "keys.log"


@pytest.fixture
def profile(tmp_path):
    (tmp_path / "ticks.proto").write_text(PROTO)
    (tmp_path / "ticks.toml").write_text(PROFILE)
    return tmp_path / "ticks.toml"


@pytest.fixture
def record(cert, log, tmp_path):
    return lambda turns, version="1.3": web.recorded(
        tmp_path, Peers(cert, log, version).seal(turns)
    )


@pytest.fixture(scope="module")
def game(cert, tmp_path_factory):
    """A recording of a web game with each of its connections put inside TLS, and its key log."""
    folder, connections = tmp_path_factory.mktemp("game"), {}
    for packets, _ in Decoding(choose(())).packets([frames_in(CAPTURES / "duxit-game.pcap")]):
        for packet in (each for each in packets if each.stream and each.payload):
            connections.setdefault(frozenset((packet.src, packet.dst)), []).append(packet)
    peers, sealed = Peers(cert, folder / "keys.log"), []
    for packets in connections.values():
        ends = {UP: (packets[0].src, packets[0].dst), DOWN: (packets[0].dst, packets[0].src)}
        turns = peers.seal([(each.stream.from_client, each.payload) for each in packets])
        times = [packets[0].time] * (len(turns) - len(packets)) + [each.time for each in packets]
        streams = {way: Stream(way) for way in ends}
        for (way, data), time in zip(turns, times, strict=True):
            sealed.append(Packet(None, time, *ends[way], data, stream=streams[way]))
    with CaptureWriter(str(folder / "game.pcapng"), overwrite=False) as writer:
        recorder = Recorder(writer)
        for packet in sorted(sealed, key=lambda each: each.time):
            recorder.record(packet)
    return folder / "game.pcapng", peers.key_log


def with_secrets_inside(capture, log):
    need_program("editcap")
    joined = capture.with_name("joined.pcapng")
    subprocess.run(["editcap", "--inject-secrets", f"tls,{log}", capture, joined], check=True)
    return joined


def save_matches(capture, log, where):
    saved = capture.with_name("saved.pcapng")
    setup = DecodeSetup((), None, where, keys=KeyLog(str(log)))
    with DecodeRun(setup, print, write_path=str(saved)) as run, run.open_files([capture]) as read:
        list(read)
    return saved


def test_a_web_game_reads_the_same_inside_tls(game):
    inside = api.read_capture(game[0], protocol="duxit", tls_keylog=game[1])
    outside = api.read_capture(CAPTURES / "duxit-game.pcap", protocol="duxit")
    assert [each.summary() for each in inside] == [each.summary() for each in outside]


def test_a_web_game_has_the_same_verdicts_inside_tls(game):
    inside = api.check_capture(game[0], tls_keylog=game[1])
    outside = api.check_capture(CAPTURES / "duxit-game.pcap")
    assert [(v.rule, v.verdict) for v in inside] == [(v.rule, v.verdict) for v in outside]


@pytest.mark.parametrize(
    "command",
    ["stats", "check --all", "watch --speed 1000", "replay --dry-run --to duxit://127.0.0.1:9"],
)
def test_each_command_takes_the_key_log_and_says_when_it_needs_one(local, game, command):
    assert "not decrypted: no keys were given" in local.run(command, game[0]).err
    result = local.run(f"{command} {game[0]} --tls-keylog {game[1]}")
    assert "decrypted" not in result.err
    assert "duxit" in result.out.lower() or "joined" in result.out


def test_a_profile_reads_inside_tls(record, log, profile):
    messages = api.read_capture(record(TICKS), profile=profile, tls_keylog=log)
    assert [each.fields()["number"] for each in messages] == list(range(1, 100))


def test_a_bare_schema_finds_its_type_inside_tls(record, log, profile):
    capture, proto = record([(way, data[1:]) for way, data in TICKS]), profile.with_suffix(".proto")
    assert len(list(api.read_capture(capture, proto=proto, tls_keylog=log))) == len(TICKS)


def test_a_profile_with_no_keys_says_that_tls_hides_it(local, record, profile):
    result = local.run(f"decode {record(TICKS)} --profile {profile}")
    assert (result.code, result.out) == (1, "")
    assert "1 TLS connection not decrypted: no keys were given" in result.err


def test_secrets_inside_a_pcapng_are_used(record, log):
    messages = api.read_capture(with_secrets_inside(record(REQUESTS), log), protocol="http")
    assert len(list(messages)) == len(REQUESTS)


@pytest.mark.parametrize("scheme", ["tls", "tcp"])
def test_replay_sends_the_plain_text(local, record, log, scheme):
    command = f"replay {record(REQUESTS)} --tls-keylog {log} --to {scheme}://127.0.0.1:9 --dry-run"
    sent = [each["fields"]["hex"] for each in local.run(command, "--json").records[:-1]]
    assert sent == [data.hex() for way, data in REQUESTS if way is UP]


def test_replay_through_tls_sends_no_records_that_it_cannot_read(local, record):
    result = local.run(f"replay {record(TICKS)} --to tls://127.0.0.1:9 --dry-run")
    assert result.is_one_line_error(2, "not decrypted: no keys were given")


def test_replay_withholds_credentials_that_it_has_decrypted(local, record, log):
    capture = record([web.request("GET", "/", cookie="id=s3cret"), web.response()])
    result = local.run(f"replay {capture} --tls-keylog {log} --to tls://127.0.0.1:9 --dry-run")
    assert result.is_one_line_error(2, "--send-credentials")


def test_replay_sends_a_profiles_messages_and_nothing_of_tls(local, record, log, profile, cert):
    port = serve_tls(local, server_context(cert))
    command = f"replay {record(TICKS)} --tls-keylog {log} --profile {profile} --insecure --json"
    counts = local.run(f"{command} --to 127.0.0.1:{port}").records[-1]
    assert (counts["sent"], counts["reply_bytes"]) == (len(TICKS), 3 * len(TICKS))


@pytest.mark.parametrize("version", VERSIONS)
def test_a_filtered_capture_still_decrypts_and_ends_at_its_last_match(record, log, version):
    saved = save_matches(record(REQUESTS, version), log, 'type == "request" and path == "/5"')
    last = list(api.read_capture(saved, tls_keylog=log))[-1]
    assert (last.type, last.fields()["path"], last.is_partial) == ("request", "/5", False)
    options = "-o", f"tls.keylog_file:{log}", "-d", "tcp.port==50000,tls"
    options += "-d", "tls.port==50000,http"
    assert ["/5"] in tshark_fields(saved, "http.request.uri", options=options)


def test_a_filtered_capture_leaves_out_other_connections_and_keeps_its_order(game, tmp_path):
    everything = list(api.read_capture(game[0], protocol="duxit", tls_keylog=game[1]))
    ports = [each.connection.client.port for each in everything[::-1][:2]]
    (copy := tmp_path / "game.pcapng").write_bytes(game[0].read_bytes())
    saved = save_matches(copy, game[1], " or ".join(f"dst_port == {port}" for port in ports))
    found = api.read_capture(saved, tls_keylog=game[1])
    assert {each.connection.client.port for each in found} == set(ports)
    times = [frame.time_ns for frame in frames_in(saved)]
    assert times == sorted(times)


@pytest.mark.parametrize("version", VERSIONS)
def test_no_secret_is_in_any_output_or_saved_file(local, record, log, tmp_path, version):
    capture = with_secrets_inside(record(REQUESTS, version), log)
    secrets = [bytes.fromhex(each) for each in re.findall(r"(?m) (\w{64,})$", log.read_text())]
    (wrong := tmp_path / "wrong.log").write_text(log.read_text().replace("CLIENT", "X") + "?")
    everything, some = tmp_path / "all.pcapng", tmp_path / "some.pcapng"
    commands = [
        f"decode {capture} --tls-keylog {log} --all --show-secrets -v --write {everything}",
        f"decode {capture} --protocol tls --show-secrets --json --write {some}",
        f"decode {everything} --tls-keylog {wrong} --json",
        f"decode {everything} --tls-keylog {capture}",
        f"decode {log}",
    ]
    text = "".join(result.out + result.err for result in map(local.run, commands))
    written = text.encode() + everything.read_bytes() + some.read_bytes()
    forms = [form for s in secrets for form in (s[:8], s[:8].hex().encode(), b64encode(s[:9]))]
    assert secrets
    assert [form for form in forms if form in written] == []


def test_the_key_log_is_never_written_over(local, record, log):
    result = local.run(f"decode {record(TICKS)} --tls-keylog {log} --write {log} --force")
    assert result.is_one_line_error(2, "is being read")


def test_a_live_capture_follows_the_key_log(isolated, cert, log):
    log.touch()
    port = serve_tls(isolated, server_context(cert))
    capture = isolated.start(f"decode --interface lo --tls-keylog {log} --duration 30s")
    capture.await_line("capturing", "err")
    client = Peers(cert, log).client
    with client.wrap_socket(
        isolated.socket(kind=socket.SOCK_STREAM), server_hostname="localhost"
    ) as sock:
        sock.connect(("127.0.0.1", port))
        sock.sendall(b"\0hello")
        assert capture.await_line("tls data").endswith(b"\0hello".hex())
