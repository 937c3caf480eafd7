"""A saved TCP connection shows who hung up."""

import pytest

from tests.support.captures import tshark_fields
from tests.support.profile_servers import serve_connections, serve_http


def who_hung_up(saved, port):
    rows = tshark_fields(saved, "tcp.srcport", "tcp.flags.fin")
    senders = [sender for sender, fin in rows if fin in ("1", "True")]
    return ["server" if int(each) == port else "client" for each in senders]


@pytest.mark.parametrize(("reads", "fins"), [(3, ["client"]), (1, ["server", "client"])])
def test_the_fins_are_those_that_were_seen(local, tmp_path, reads, fins):
    port = serve_connections(local, lambda connection: [connection.recv(9) for _ in range(reads)])
    saved, wait = tmp_path / "x.pcapng", "5s" if "server" in fins else "100ms"
    local.run(f"send tcp://127.0.0.1:{port} --hex 01 -W {wait} --write {saved}")
    assert who_hung_up(saved, port) == fins


def test_a_web_server_that_keeps_the_connection_has_no_fin(local, tmp_path):
    (port, _), saved = serve_http(local, lambda *_: (200, b"")), tmp_path / "x.pcapng"
    local.run(f"send http://127.0.0.1:{port} get --write {saved}")
    assert who_hung_up(saved, port) == ["client"]
