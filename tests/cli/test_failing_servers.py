"""Every live command, on every carrier, against a server that dies, stalls, resets or errs.

Each command talks to a real server through a relay of its own, which has the fault from the start
or from half a second in. All the commands of one fault run at once, since most only wait.
"""

import socket
import sys
from urllib.parse import urlsplit

import pytest

from tests.support.arq import EnetServer, KcpServer
from tests.support.faults import FaultyNetwork
from tests.support.forking import run_together
from tests.support.grpc import serve_arena
from tests.support.tls import serve_tls, server_context
from tests.support.web_servers import certificate, serve_beadgame, serve_echo

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs fork")

REPEAT = "-c 4 -i 800ms -W 4s"
SENDS = {
    "snake": "steer up left down right up left down right",
    "hpw": "ping --no-join",
    "tcp": "line hello",
    "http": "get /",
    "ws": "ping",
    "mqtt": "publish a b --qos 1",
    "socketio": "echo 1",
    "duxit": "'send chat' hello",
    "beadgame": "roomlist",
    "cinemania": "available",
    "grpc": "Join",
    "tls": "line hello",
    "kcp": "text hello",
    "enet": "text hello",
}
SCRIPTS = {
    "snake": "[{send: ping}, {expect_no: error, for: 3}]",
    "hpw": "[join, {expect_no: pause, for: 3}]",
    "tcp": "[{send: text, fields: {text: a}}, {expect_no: data, for: 3}]",
    "http": "[{send: request}, {expect_no: response, where: status == 502, for: 3}]",
    "ws": "[{send: text, fields: {text: a}}, {expect_no: binary, for: 3}]",
    "mqtt": "[{send: subscribe, fields: {topic: quiet}}, {expect_no: publish, for: 3}]",
    "socketio": "[join, {expect_no: event, for: 3}]",
    "duxit": "[join, {expect_no: game start aborted, for: 3}]",
    "beadgame": "[{send: test}, {expect_no: uid, for: 3}]",
    "cinemania": "[{send: available}, {expect_no: join, for: 3}]",
    "grpc": "[{send: Join}, {expect_no: Snapshot, for: 3}]",
    "tls": "[{send: text, fields: {text: a}}, {expect_no: data, for: 3}]",
    "kcp": "[{send: text, fields: {text: a}}, {expect_no: data, for: 3}]",
    "enet": "[{send: text, fields: {text: a}}, {expect_no: data, for: 3}]",
}
ON_UDP = ("snake", "hpw", "kcp", "enet")
GAMES = ("snake", "hpw", "duxit", "beadgame", "cinemania")

# Left out, because the server owes no answer there, or an HTTP error is one.
CANNOT_TELL = {
    ("stalls", 0): "ping tcp, send tcp, run tcp, replay tcp",
    ("resets", 0): "ping tcp, run tcp",
    ("errs", 0): "ping tcp, send tcp, run tcp, replay tcp, ping http",
    ("stalls", 0.5): "ping tcp, send tcp, run tcp, replay tcp, send hpw, send socketio, send duxit,"
    " replay ws, replay socketio, replay duxit, subscribe mqtt, watch mqtt,"
    " send tls, run tls, replay tls",
    ("resets", 0.5): "ping tcp, run tcp",
    ("errs", 0.5): "ping tcp, run tcp, ping http, send hpw",
}


@pytest.fixture
def servers(isolated, tmp_path):
    """The port of a healthy server for each scheme."""
    beadgame = serve_beadgame(isolated)
    ports = dict.fromkeys(("http", "ws", "socketio"), serve_echo(isolated))
    sink = isolated.socket(kind=socket.SOCK_STREAM)
    sink.listen(100)
    ports["tcp"] = sink.getsockname()[1]
    ports["grpc"] = serve_arena(isolated).port
    context = server_context(certificate(tmp_path))
    ports["tls"] = serve_tls(isolated, context, lambda connection: connection.makefile("rb").read())
    for scheme, server in (("kcp", KcpServer), ("enet", EnetServer)):
        ports[scheme] = server(isolated, answer=lambda _: []).port
    targets = {"beadgame": beadgame.target, "mqtt": beadgame.broker}
    options = {"snake": "--tick 400ms --width 100 --height 100"}
    for game in ("snake", "hpw", "duxit", "cinemania"):
        targets[game] = isolated.serve(f"{game} --port 0 {options.get(game, '')}").target
    return ports | {scheme: urlsplit(target).port for scheme, target in targets.items()}


def target(scheme, port, servers):
    more = {"ws": "/ws", "tls": " --insecure", "beadgame": f" --broker 127.0.0.1:{servers['mqtt']}"}
    return f"{scheme}://127.0.0.1:{port}{more.get(scheme, '')}"


def sending(scheme):
    return SENDS[scheme] if scheme == "snake" else f"{SENDS[scheme]} {REPEAT}"


def rows(folder, recordings, *, checks):
    """Each as its name, its scheme, and the command with {} for the target."""
    for scheme in SENDS:
        yield "ping", scheme, f"ping {REPEAT} --max-loss 1% {{}}"
        yield "send", scheme, f"send {{}} {sending(scheme)}"
        (folder / f"{scheme}.yaml").write_text(f"steps: {SCRIPTS[scheme]}")
        yield "run", scheme, f"run {folder}/{scheme}.yaml --target {{}}"
        if scheme != "hpw":
            adapt = "--adapt" if scheme in GAMES else ""
            yield "replay", scheme, f"replay {recordings}/{scheme}.pcapng {adapt} --to {{}}"
    yield "subscribe", "mqtt", "send {} subscribe quiet -W 3s"
    for scheme in ("snake", "hpw", "mqtt", "beadgame"):
        yield "watch", scheme, "watch {} --duration 8s"
    for scheme in GAMES if checks else ():
        yield "check", scheme, "check {}"


@pytest.fixture
def recordings(isolated, servers, tmp_path, tmp_path_factory):
    """A folder with a capture of each conversation with its healthy server, made once."""
    folder = tmp_path_factory.getbasetemp() / "healthy-conversations"
    if not folder.exists():
        (unfinished := tmp_path / "recordings").mkdir()
        record(isolated, servers, unfinished)
        unfinished.rename(folder)
    return folder


def record(isolated, servers, folder):
    texts = {"ws": f"text hello {REPEAT}"}
    commands = {
        scheme: f"send {target(scheme, port, servers)} {texts.get(scheme) or sending(scheme)}"
        f" -W 100ms --write {folder}/{scheme}.pcapng"
        for scheme, port in servers.items()
        if scheme != "hpw"
    }
    results = run_together(isolated, commands, folder, time_limit=60)
    assert {name: each.err for name, each in results.items() if each.code} == {}


@pytest.mark.parametrize("fault", [None, "dies", "stalls", "resets", "errs"])
def test_a_command_fails_if_and_only_if_its_server_does(
    isolated, servers, recordings, tmp_path, fault
):
    commands, expected = {}, 1 if fault else 0
    with FaultyNetwork() as network:
        for after in (0, 0.5) if fault else (0,):
            left_out = CANNOT_TELL.get((fault, after), "").split(", ")
            for verb, scheme, command in rows(tmp_path, recordings, checks=fault and not after):
                transport = "udp" if scheme in ON_UDP else "tcp"
                if (transport, fault) == ("udp", "resets") or f"{verb} {scheme}" in left_out:
                    continue
                port = network.relay(transport, servers[scheme], fault, after)
                address = target(scheme, port, servers)
                name = f"{verb} {scheme}", after
                commands[name] = command.format(
                    address.partition(" --broker")[0] if verb == "ping" else address
                )
        results = run_together(isolated, commands, tmp_path, time_limit=120)
    wrong = {
        name: (each.code, each.err[-300:])
        for name, each in results.items()
        if each.code != expected or "Traceback" in each.err
    }
    assert wrong == {}
