"""Targets over TLS: plain ones, a profile's, and client certificates on every kind."""

import socket
import ssl
import subprocess
import time
from contextlib import closing

import pytest

from netkit import api
from netkit.engine.target import Access, parse_target
from netkit.errors import UsageError
from netkit.message import Endpoint
from netkit.net.transports import Address, TlsOptions
from netkit.net.transports.tls import TlsSocket, tls_context
from netkit.profile.config import Sources
from netkit.profile.loader import load_profile
from netkit.tools.ping import Ping, PingSchedule
from tests.support.captures import save, stream
from tests.support.hosts import address_of, wait_until
from tests.support.tls import VERSIONS, serve_tls, server_context
from tests.support.web_servers import certificate, mosquitto

PROTO = 'syntax = "proto3"; message Tick { uint32 number = 1; }'
PROFILE = """
format = 1
name = "ticks"
transport = "tcp"
[schema]
proto = ["ticks.proto"]
type = "Tick"
[framing]
message = [{ length = "u16be" }]
[ping]
request = "Tick"
reply = "Tick"
number_field = "number"
"""


@pytest.fixture(scope="module")
def cert(tmp_path_factory):
    return certificate(tmp_path_factory.mktemp("server"))


@pytest.fixture(scope="module")
def login(tmp_path_factory):
    """A client's certificate and key, as keywords."""
    path = certificate(tmp_path_factory.mktemp("client"))
    return {"cert": path, "key": path.with_name("key.pem")}


@pytest.fixture
def profile(tmp_path):
    (tmp_path / "ticks.proto").write_text(PROTO)
    (tmp_path / "ticks.toml").write_text(PROFILE)
    return tmp_path / "ticks.toml"


def echoed(target, payload=b"hello", **options):
    with api.connect(target, **options) as client:
        client.send_bytes(payload)
        return client.expect("data", within=10).packet.payload


def ping(port, profile=None, timeout=10, **options):
    game = profile and load_profile([str(profile)], Sources([], [], []), [], None)
    access = Access(tls=TlsOptions(**options))
    target = parse_target(f"tls://localhost:{port}", game, access)
    with Ping([target], PingSchedule(count=1, timeout=timeout), socket.AF_INET) as run:
        list(run.results())
    return run.trackers[0].summary()


def answer_http(connection):
    connection.recv(65536)
    connection.sendall(b"HTTP/1.1 204 No Content\r\n\r\n")
    connection.recv(1)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_plain_target_speaks_through_tls(local, cert, version):
    port = serve_tls(local, server_context(cert, version))
    assert echoed(f"tls://localhost:{port}", ca_file=cert) == b"hello"


def test_a_profile_speaks_through_tls_and_its_plain_text_is_saved(local, cert, profile, tmp_path):
    port, saved = serve_tls(local, server_context(cert)), tmp_path / "a.pcapng"
    command = f"send tls://localhost:{port} Tick --profile {profile} --insecure --write {saved}"
    assert local.run(command, "--data", '{"number": 7}').code == 0
    assert [m.fields() for m in api.read_capture(saved, profile=profile)] == [{"number": 7}] * 2


def test_a_self_signed_certificate_is_refused_with_advice(local, cert):
    port = serve_tls(local, server_context(cert))
    with pytest.raises(api.NetkitError, match=r"self-signed.*--ca-file.*--insecure"):
        echoed(f"tls://localhost:{port}")


def test_a_certificate_for_another_name_is_refused(local, cert):
    port = serve_tls(local, server_context(cert))
    with pytest.raises(api.NetkitError, match="use the name that it is for"):
        echoed(f"tls://127.0.0.1:{port}", ca_file=cert)


def test_a_plain_server_is_named_as_one(local):
    listener = local.socket(kind=socket.SOCK_STREAM)
    listener.listen()
    address = Address(Endpoint(address_of(listener)), "tcp", is_tls=True)
    sock = TlsSocket(address)
    local.enter_context(listener.accept()[0]).sendall(b"220 ready for mail\r\n")
    with pytest.raises(api.NetkitError, match="if the server is plain"):
        sock.wait_until_ready()


def test_megabytes_cross_while_the_server_echoes_them(local, cert):
    port, payload = serve_tls(local, server_context(cert)), bytes(range(256)) * 40_000
    address = Address(Endpoint.of("127.0.0.1", port), "tcp", tls=TlsOptions(insecure=True))
    received = bytearray()

    def has_all():
        received.extend(b"".join(each.payload for each in sock.receive()))
        return len(received) >= len(payload)

    with closing(TlsSocket(address).wait_until_ready()) as sock:
        sock.send(payload, sock.peer)
        wait_until(has_all)
    assert received == payload


@pytest.mark.parametrize("version", VERSIONS)
def test_the_server_is_told_of_the_close(local, cert, version):
    endings = []

    def talk(connection):
        connection.suppress_ragged_eofs = False
        connection.sendall(connection.recv(5))
        try:
            endings.append(connection.recv(1))
        except ssl.SSLEOFError as error:
            endings.append(error)

    echoed(f"tls://localhost:{serve_tls(local, server_context(cert, version), talk)}", ca_file=cert)
    assert wait_until(lambda: endings) == [b""]


def test_replay_sends_a_plain_recording_through_tls(local, cert, tmp_path):
    port = serve_tls(local, server_context(cert))
    capture = save(tmp_path / "a.pcap", stream(b"one", b"two"))
    result = local.run(f"replay {capture} --to tls://localhost:{port} --ca-file {cert} --json")
    assert result.code == 0, result.err
    assert result.records[-1]["reply_bytes"] == 6


@pytest.mark.parametrize("has_profile", [False, True])
def test_ping_leaves_the_handshake_out_of_the_round_trip(local, cert, profile, has_profile):
    port = serve_tls(local, server_context(cert), before_handshake=lambda: time.sleep(0.5))
    summary = ping(port, profile if has_profile else None, insecure=True)
    assert summary.max_ms < 500 <= summary.connect_ms


@pytest.mark.parametrize("has_profile", [False, True])
def test_ping_verifies_the_certificate(local, cert, profile, has_profile):
    summary = ping(serve_tls(local, server_context(cert)), profile if has_profile else None)
    assert "certificate is not accepted" in summary.reason


@pytest.mark.parametrize("has_profile", [False, True])
def test_ping_names_a_handshake_that_gets_no_answer(local, profile, has_profile):
    listener = local.socket(kind=socket.SOCK_STREAM)
    listener.listen()
    summary = ping(listener.getsockname()[1], profile if has_profile else None, timeout=0.2)
    assert "no answer to the TLS handshake" in summary.reason


@pytest.mark.parametrize("version", VERSIONS)
def test_a_client_certificate_is_shown(local, cert, login, version):
    port = serve_tls(local, server_context(cert, version, login["cert"]))
    assert echoed(f"tls://localhost:{port}", ca_file=cert, **login) == b"hello"


@pytest.mark.parametrize("version", VERSIONS)
def test_a_server_that_wants_a_certificate_says_so(local, cert, login, version):
    port = serve_tls(local, server_context(cert, version, login["cert"]))
    with pytest.raises(api.NetkitError, match="give one with --cert"):
        echoed(f"tls://localhost:{port}", ca_file=cert)


def test_a_refused_client_certificate_is_named(local, cert, login):
    port = serve_tls(local, server_context(cert, client_issuer=cert))
    with pytest.raises(api.NetkitError, match="does not accept the client certificate"):
        echoed(f"tls://localhost:{port}", ca_file=cert, **login)


def test_a_web_target_shows_a_client_certificate(local, cert, login):
    port = serve_tls(local, server_context(cert, client_issuer=login["cert"]), answer_http)
    with api.connect(f"https://localhost:{port}", ca_file=cert, **login) as client:
        client.send("request")
        assert client.expect("response", within=10).fields()["status"] == 204


def test_a_web_server_that_wants_a_certificate_says_so(local, cert, login):
    port = serve_tls(local, server_context(cert, client_issuer=login["cert"]), answer_http)
    with (
        api.connect(f"https://localhost:{port}", ca_file=cert) as client,
        pytest.raises(api.NetkitError, match="give one with --cert"),
    ):
        client.send("request")


def test_mosquitto_admits_only_a_client_with_a_certificate(lan, cert, login, tmp_path):
    settings = (
        f"allow_anonymous true\ncertfile {cert}\nkeyfile {cert.with_name('key.pem')}\n"
        f"cafile {login['cert']}\nrequire_certificate true"
    )
    mosquitto(host := lan.host(), tmp_path, settings, port=8883)
    command = f"send mqtts://localhost publish a b --qos 1 --ca-file {cert}"
    assert host.run(command).is_one_line_error(1, "give one with --cert")
    assert host.run(f"{command} --cert {login['cert']} --key {login['key']}").code == 0


def test_files_that_are_no_certificate_and_key_are_refused(cert, login, tmp_path):
    locked = tmp_path / "locked.pem"
    command = f"openssl pkey -in {login['key']} -aes128 -passout pass:word -out {locked}"
    subprocess.run(command.split(), check=True)
    for files, reason in [
        ({"key": login["key"]}, "add --cert"),
        ({"cert": login["cert"]}, "in the same file or with --key"),
        ({"cert": cert, "key": login["key"]}, "not that certificate's"),
        ({"cert": login["cert"], "key": locked}, "the key is encrypted"),
        ({"cert": tmp_path / "absent.pem"}, "No such file"),
    ]:
        with pytest.raises(UsageError, match=reason):
            tls_context(TlsOptions(**files), ())


def test_the_proxy_relays_tls_and_says_that_it_cannot_read_it(local, cert, profile):
    port = serve_tls(local, server_context(cert))
    proxy = local.start(f"proxy --to tls://127.0.0.1:{port} --profile {profile}")
    assert echoed(proxy.await_line(), insecure=True) == b"hello"
    result = proxy.interrupt()
    assert "TLS is relayed as it is" in result.err
    assert "malformed" not in result.out
