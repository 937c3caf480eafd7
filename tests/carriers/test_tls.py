"""TLS in captures, made by OpenSSL and checked against tshark."""

import re
import subprocess
import tracemalloc
from dataclasses import replace

import pytest

from netkit import api
from netkit.carriers.tls import decoder
from netkit.wire.tls import names, opener
from tests.support import web
from tests.support.captures import tshark
from tests.support.needs import SHARED, need_program
from tests.support.tls import RECORDINGS, VERSIONS, Peers, Reader, plain_turns
from tests.support.web import DOWN, UP
from tests.support.web_servers import certificate

TALK = [(UP, b"\0one"), (DOWN, b"\0two"), (UP, b"\0three"), (DOWN, b"\0four")]
COUNTING = [(DOWN, b"\0%03d" % number) for number in range(40)]
SUITES = {
    "1.3": ("1.3", "DEFAULT"),
    "1.2 AES-128": ("1.2", "ECDHE-ECDSA-AES128-GCM-SHA256"),
    "1.2 AES-256": ("1.2", "ECDHE-ECDSA-AES256-GCM-SHA384"),
    "1.2 ChaCha20": ("1.2", "ECDHE-ECDSA-CHACHA20-POLY1305"),
}


@pytest.fixture(scope="module")
def cert(tmp_path_factory):
    return certificate(tmp_path_factory.mktemp("server"))


@pytest.fixture
def log(tmp_path):
    return tmp_path / "keys.log"


@pytest.fixture(params=VERSIONS)
def peers(request, cert, log):
    return Peers(cert, log, request.param)


def types_of(messages):
    return [each.type for each in messages]


def keep_lines(log, pattern):
    log.write_text("".join(re.findall(rf"(?m)^(?:{pattern}) .*\n", log.read_text())))


def tshark_streams(capture, log, stream=0):
    """The plain text of the client and of the server, as tshark decrypts it."""
    arguments = "-q", "-o", f"tls.keylog_file:{log}", "-d", "tcp.port==1-65535,tls"
    output = tshark(capture, *arguments, "-z", f"follow,tls,raw,{stream}")
    sides = (re.findall(rf"(?m)^{indent}([0-9a-f]+)$", output) for indent in ("", "\t"))
    return {bytes.fromhex("".join(lines)) for lines in sides}


def netkit_streams(capture, log, connection=0):
    found = {}
    for each in api.read_capture(capture, protocol="tls", tls_keylog=log):
        sides = found.setdefault(each.connection, {UP: b"", DOWN: b""})
        sides[each.from_client] += each.packet.payload if each.type == "data" else b""
    return set(list(found.values())[connection].values())


@pytest.mark.parametrize(("version", "cipher"), SUITES.values(), ids=SUITES)
def test_each_suite_decrypts_as_tshark_does(cert, log, tmp_path, version, cipher):
    large = bytes(range(256)) * 200
    capture = web.recorded(tmp_path, Peers(cert, log, version, cipher).seal([*TALK, (UP, large)]))
    expected = {b"\0one\0three" + large, b"\0two\0four"}
    assert netkit_streams(capture, log) == tshark_streams(capture, log) == expected


@pytest.mark.parametrize(
    ("name", "connection", "client", "server"),
    [
        ("aes-128-gcm", 0, "one", "two"),
        ("chacha20-poly1305", 0, "one", "two"),
        ("key-update", 0, "one three six", "two four five"),  # with padding
        ("early-data", 1, "early two", "three"),
        ("renegotiation", 0, "one three", "two four"),
    ],
)
def test_openssl_recordings_decrypt_as_tshark_does(name, connection, client, server):
    files = RECORDINGS / f"{name}.pcap", RECORDINGS / f"{name}.keylog", connection
    expected = {"".join(f"{word}\n" for word in side.split()).encode() for side in (client, server)}
    assert netkit_streams(*files) == tshark_streams(*files) == expected


@pytest.mark.skipif(not (SHARED / "recordings/protobuf/mumble").exists(), reason="no recording")
@pytest.mark.parametrize("connection", [0, 1])
def test_mumble_decrypts_as_tshark_does(connection):
    folder = SHARED / "recordings/protobuf/mumble"
    files = folder / "a.pcap", folder / "a.keylog", connection
    assert netkit_streams(*files) == tshark_streams(*files)


def test_suites_have_the_names_that_tshark_gives():
    need_program("tshark")
    values = subprocess.run(["tshark", "-G", "values"], capture_output=True, check=True).stdout
    known = re.findall(rb"\ttls.handshake.ciphersuite\t(\w+)\t(\w+)", values)
    assert names.SUITES.items() <= {(int(number, 0), name.decode()) for number, name in known}


@pytest.mark.parametrize("name", ["early-data-refused", "early-data-retry"])
def test_early_data_that_the_server_refused_is_counted_and_left_out(name, caplog):
    caplog.set_level("INFO")
    streams = netkit_streams(RECORDINGS / f"{name}.pcap", RECORDINGS / f"{name}.keylog")
    assert streams == {b"one\n", b"two\n"}
    assert "1 TLS record left out, as early data" in caplog.text


def test_early_data_with_no_key_is_a_loss(log):
    log.write_text((RECORDINGS / "early-data.keylog").read_text())
    keep_lines(log, r"\w+_HANDSHAKE_TRAFFIC_SECRET|\w+_0")
    messages = api.read_capture(RECORDINGS / "early-data.pcap", tls_keylog=log)
    assert types_of(messages)[4:8] == ["handshake", "skipped", "data", "data"]


def test_alerts_are_shown():
    files = RECORDINGS / "aes-128-gcm.pcap", RECORDINGS / "aes-128-gcm.keylog"
    *_, last = api.read_capture(files[0], tls_keylog=files[1])
    assert last.fields() == {"level": "warning", "description": "close_notify"}


def test_a_failed_handshake_is_named_with_its_alert(peers):
    hello, reader = peers.seal([])[0], Reader(None)
    messages = reader.read([hello, (DOWN, b"\x15\x03\x03\x00\x02\x02\x28")])
    assert [each.summary() for each in messages][1:] == ["alert handshake_failure (fatal)"]
    assert "its handshake failed" in reader.remarks


@pytest.mark.parametrize("piece", [1, 7, 100])
def test_records_may_be_cut_anywhere(peers, log, piece):
    sealed = peers.seal(TALK)
    assert plain_turns(Reader(log).read(sealed, piece=piece)) == TALK


def test_a_segment_may_hold_many_records(peers, log):
    sealed = peers.seal(COUNTING)
    joined = [*sealed[:-40], (DOWN, b"".join(data for _, data in sealed[-40:]))]
    assert plain_turns(Reader(log).read(joined)) == COUNTING


def test_a_resumed_session_decrypts(peers, log):
    peers.seal([])
    sealed = peers.seal(TALK, resumes=True)
    assert plain_turns(Reader(log).read(sealed)) == TALK


def test_a_resumed_session_that_was_not_logged_has_the_first_ones_secret(cert, log):
    peers = Peers(cert, log, "1.2")
    first, reader = peers.seal(TALK), Reader(log)
    second = peers.seal(TALK, resumes=True)
    peers.client.keylog_filename = None  # Windows deletes no open file
    log.unlink()
    reader.read(first)
    assert plain_turns(reader.read(second)) == TALK


def test_a_retried_hello_decrypts(cert, log):
    peers = Peers(cert, log)
    usual = peers.seal(TALK)
    peers.server.set_ecdh_curve("secp521r1")
    sealed = peers.seal(TALK)
    assert len(sealed) == len(usual) + 2
    assert plain_turns(Reader(log).read(sealed)) == TALK


def test_traffic_secrets_are_enough(cert, log):
    sealed = Peers(cert, log).seal(TALK)
    keep_lines(log, r"\w+_TRAFFIC_SECRET_0")
    assert types_of(Reader(log).read(sealed)) == ["handshake", *["data"] * 4]


INSIDE = {
    "http": [web.request("GET", "/"), web.response(b"hello")],
    "websocket": [*web.UPGRADE, web.frame(UP, "hello"), web.frame(DOWN, b"\1\2")],
    "mqtt": [web.MQTT_CONNECT, web.mqtt(UP, 0x30, "a/b", b"hello")],
}


@pytest.mark.parametrize("saw_start", [True, False])
@pytest.mark.parametrize("name", INSIDE)
def test_what_is_inside_decodes_as_it_does_outside(peers, log, name, saw_start):
    sealed = peers.seal(INSIDE[name])
    inside = Reader(log, name).read(sealed, saw_start=saw_start)
    assert [m.summary() for m in inside] == [m.summary() for m in web.read(INSIDE[name], name)]


def test_the_agreed_protocol_is_passed_on(cert, log):
    sealed = Peers(cert, log, alpn=["game/1"]).seal(TALK)
    last = Reader(log).read(sealed)[-1]
    assert last.inner_protocol == "game/1"
    assert last.record()["header"] == {
        "server_name": "localhost",
        "alpn": "game/1",
        "tls_version": "1.3",
    }


def test_with_no_keys_the_hellos_are_shown(cert, log):
    peers, reader = Peers(cert, log, *SUITES["1.2 AES-128"], alpn=["h2", "x"]), Reader(None)
    (message,) = reader.read(peers.seal(TALK))
    assert (message.type, message.packet.frame, message.problems) == ("encrypted", 1, ())
    assert message.fields() == {
        "server_name": "localhost",
        "version": "1.2",
        "cipher": "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256",
        "alpn": "h2",
        "alpn_offered": ["h2", "x"],
        "reason": "no keys were given; decode --tls-keylog FILE takes them",
    }


def test_missing_keys_are_counted(peers, log):
    conversations = [peers.seal(TALK), peers.seal(TALK)]
    log.write_text("")
    reader = Reader(log)
    assert [types_of(reader.read(each)) for each in conversations] == [["encrypted"]] * 2
    assert "2 TLS connections not decrypted: the key log has no key" in reader.remarks


def test_a_wrong_key_is_named(peers, log):
    sealed = peers.seal(TALK)
    log.write_text(re.sub(r"(?m)[0-9a-f]{8}$", "00000000", log.read_text()))
    assert types_of((reader := Reader(log)).read(sealed)) == ["encrypted"]
    assert "1 TLS connection not decrypted: its key in the key log is wrong" in reader.remarks


def test_one_direction_is_read_though_the_other_has_no_key(cert, log):
    sealed = Peers(cert, log).seal(TALK)
    keep_lines(log, r"SERVER_\w+")
    assert plain_turns((reader := Reader(log)).read(sealed)) == TALK[1::2]
    assert "the key log has no key" in reader.remarks


@pytest.mark.parametrize("lost", [1, 2, 4])
def test_a_missed_handshake_is_named(peers, log, lost):
    sealed = peers.seal(TALK)[lost:]
    assert types_of((reader := Reader(log)).read(sealed, saw_start=False)) == ["encrypted"]
    assert "1 TLS connection not decrypted: the capture lacks its handshake" in reader.remarks


def test_an_unread_cipher_is_named(cert, log):
    sealed = Peers(cert, log, "1.2", "ECDHE-ECDSA-AES128-SHA256").seal(TALK)
    (reader := Reader(log)).read(sealed)
    assert "its cipher is TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA256" in reader.remarks


def test_an_unread_version_is_named():
    (message,) = api.read_capture(RECORDINGS / "tls10.pcap", tls_keylog=RECORDINGS / "tls10.keylog")
    assert message.fields()["reason"] == "its version is 1.0; netkit reads 1.2 and 1.3"


@pytest.mark.parametrize(("version", "cipher"), SUITES.values(), ids=SUITES)
@pytest.mark.parametrize(("start", "size"), [(0, 1), (2, 1), (8, 3), (0, 500), (11, 500)])
def test_only_the_records_that_a_gap_touches_are_lost(cert, log, version, cipher, start, size):
    sealed = Peers(cert, log, version, cipher).seal(COUNTING)
    rest, each = b"".join(data for _, data in sealed[-38:]), len(sealed[-1][1])
    turns = [*sealed[:-38], (DOWN, rest[:start]), (DOWN, size), (DOWN, rest[start + size :])]
    messages = Reader(log).read([turn for turn in turns if turn[1]])
    assert plain_turns(messages) == COUNTING[:2] + COUNTING[3 + (start + size - 1) // each :]
    assert [(m.type, m.faults) for m in messages if m.problems] == [("gap", [])]


def test_a_gap_in_the_certificate_loses_no_plain_text(peers, log):
    hello, (_, flight), *rest = peers.seal(TALK)
    at = int.from_bytes(flight[3:5]) + 180  # past the ServerHello, which OpenSSL 3.5 makes long
    turns = [hello, (DOWN, flight[:at]), (DOWN, 50), (DOWN, flight[at + 50 :]), *rest]
    assert types_of(Reader(log).read(turns)) == ["handshake", *["data"] * 4]


def test_a_gap_may_hide_a_key_update(tmp_path):
    cut = tmp_path / "cut.pcap"
    tshark(RECORDINGS / "key-update.pcap", "-Y", "frame.number != 16", "-w", cut)
    messages = api.read_capture(cut, tls_keylog=RECORDINGS / "key-update.keylog")
    assert (UP, b"three\n") in plain_turns(messages)


def test_what_is_inside_does_not_join_the_sides_of_a_gap(peers, log):
    _, publish = web.mqtt(UP, 0x30, "a/b", b"0123456789")
    plain = [web.MQTT_CONNECT, (UP, publish[:9]), (UP, publish[9:]), (UP, publish)]
    *before, (_, lost), last = peers.seal(plain)
    messages = Reader(log, "mqtt").read([*before, (UP, len(lost)), last])
    whole = [each.fields().get("payload") for each in messages if not each.problems]
    assert whole == [None, "0123456789"]
    assert not any(each.faults for each in messages)


def test_a_damaged_record_is_skipped(peers, log):
    *before, (way, damaged), last = peers.seal(COUNTING[:3])
    messages = Reader(log).read([*before, (way, damaged[:-1] + bytes([damaged[-1] ^ 1])), last])
    assert types_of(messages) == ["handshake", "data", "skipped", "data"]


def test_a_record_that_the_capture_cuts_is_counted(peers, log):
    *before, (way, last) = peers.seal(TALK)
    messages = (reader := Reader(log)).read([*before, (way, last[:-3])], is_cut=True)
    assert (messages[-1].type, messages[-1].faults) == ("skipped", [])
    assert "1 run of TLS records lost" in reader.remarks


def test_a_gap_past_the_limit_is_named(peers, log, monkeypatch):
    monkeypatch.setattr(opener, "MAX_LOST_RECORDS", 10)
    sealed = peers.seal(COUNTING * 3)
    (reader := Reader(log)).read([*sealed[:-100], (DOWN, 1000), *sealed[-80:]])
    assert "decrypted only in part: no record decrypts after a gap" in reader.remarks


@pytest.mark.parametrize("written", [0, 0.3, 0.6, 0.97])
def test_a_live_capture_waits_for_the_key_log_to_grow(peers, log, written):
    packets, text = list(web.packets(peers.seal(TALK))), log.read_text()
    log.write_text(text[: int(len(text) * written)])
    reader = Reader(log, is_live=True)
    messages = reader.decode(packets[:-3])
    log.write_text(text)
    messages += reader.decode(packets[-3:])
    assert (types_of(messages), reader.remarks) == (["handshake", *["data"] * 4], "")
    assert sorted(plain_turns(messages)) == sorted(TALK)


def test_a_live_capture_soon_says_that_a_key_is_missing(peers, log):
    *packets, last = list(web.packets(peers.seal(TALK)))[:-2]
    log.write_text("")
    reader = Reader(log, is_live=True)
    assert reader.decode(packets) == []
    assert types_of(reader.decode([replace(last, time=3.0)])) == ["encrypted"]


@pytest.mark.parametrize("has_key", [True, False])
def test_memory_is_flat_on_ten_times_the_records(cert, log, monkeypatch, has_key):
    monkeypatch.setattr(decoder, "MAX_WAITING", 100_000)

    def peak(count):
        sealed = Peers(cert, log).seal([(DOWN, bytes(500))] * count)
        log.write_text(log.read_text() if has_key else "")
        reader = Reader(log, "tls", is_live=True)
        tracemalloc.start()
        for packet in web.packets(sealed):
            reader.decode([packet])
        return tracemalloc.get_traced_memory()[1], tracemalloc.stop()

    peak(1)
    assert peak(2000)[0] < 2 * peak(200)[0]
