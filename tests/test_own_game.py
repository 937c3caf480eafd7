"""The shortest commands of docs/reference/own-protocol.md, against a server on each carrier."""

import re
import shlex

import pytest

from tests.support import tls
from tests.support.arq import EnetServer, KcpServer
from tests.support.grpc import serve_arena
from tests.support.needs import ROOT
from tests.support.profile_servers import serve_connections, serve_http, serve_websockets
from tests.support.web_servers import certificate, mosquitto

PAGE = (ROOT / "docs/reference/own-protocol.md").read_text()
PAIRS = re.findall(r"\nnetkit (decode game.pcap.*)\nnetkit (send (\w+)://.*)", PAGE)


def serve_broker(host, folder):
    mosquitto(host, folder, port=7000)
    return 7000


SERVERS = {
    "udp": lambda host, _: host.socket().getsockname()[1],
    "tcp": lambda host, _: serve_connections(host, tls.echo),
    "ws": lambda host, _: serve_websockets(host, lambda peer, data: peer.send(data))[0],
    "http": lambda host, _: serve_http(host, lambda _, body: (200, body))[0],
    "mqtt": serve_broker,
    "grpc": lambda host, _: serve_arena(host).port,
    "tls": lambda host, folder: tls.serve_tls(host, tls.server_context(certificate(folder))),
    "kcp": lambda host, _: KcpServer(host, conv=7).port,
    "enet": lambda host, _: EnetServer(host).port,
}


def test_each_carrier_has_its_commands():
    assert [scheme for _, _, scheme in PAIRS] == list(SERVERS)


@pytest.mark.parametrize(("decode", "send", "scheme"), PAIRS, ids=[each[2] for each in PAIRS])
def test_what_is_sent_is_saved_and_decodes_again(isolated, tmp_path, decode, send, scheme):
    (tmp_path / "game.proto").write_text('syntax = "proto3"; message Move { sint32 dx = 1; }')
    (tmp_path / "keys.log").touch()  # what netkit saves is plain text
    port = SERVERS[scheme](isolated, tmp_path)

    def run(command):
        here = re.sub(
            r"\b\w+\.(pcap|proto|log|pem)", lambda m: shlex.quote(str(tmp_path / m[0])), command
        )
        result = isolated.run(here.replace(":7000", f":{port}"), "--json")
        assert result.code == 0, result.err
        return [each["fields"] for each in result.records if "message" in each]

    sent = run(f"{send} --write game.pcap -W 300ms")
    assert sent[0] in ({"dx": 1}, {"name": "ann"})
    assert len(sent) == (1 if scheme == "udp" else 2)
    assert run(decode)[-len(sent) :] == sent
