"""Each server takes malformed and out-of-order messages, and then serves a client.

NETKIT_FLOOD=100000 pytest -n0 -s tests/fuzz/test_floods.py
"""

import json
import os
import re
import socket
import struct
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path
from random import Random

import psutil
import pytest

from netkit import registry
from netkit.core.session import Peer
from netkit.games.beadgame.codec import Status
from netkit.net.transports.http_server import MAX_CONNECTIONS
from tests.fuzz.datagrams import bad_snake_payload
from tests.fuzz.mutation import JSON_PART, bad_json, mutated_bytes, mutated_text
from tests.fuzz.samples import CAPTURES, packets_in
from tests.support import web
from tests.support.hosts import TIME_LIMIT, wait_until
from tests.support.needs import linux_only, need, need_program
from tests.support.web import UP

COUNT = int(os.environ.get("NETKIT_FLOOD", "1000"))
BATCH = 50
MAX_GROWTH = 50 * 2**20


def capture_of(game):
    return next(path for path in CAPTURES if path.name.startswith(f"{game}-game"))


def start(host, game, options="--port 0"):
    server = host.start(f"serve {game} {options} --duration 10m")
    host.callback(server.interrupt)
    server.target = server.await_line()
    server.address = "127.0.0.1", int(server.target.rpartition(":")[2])
    return server


def flood(server, send_batch):
    """`send_batch` returns how many messages the server has been seen to take."""
    process = psutil.Process(server.popen.pid)
    before, taken = process.memory_info().rss, 0
    for _ in range(COUNT):
        if (taken := taken + send_batch()) >= COUNT:
            break
    after = process.memory_info().rss
    print(f"{server.target}: {taken:,} messages, {before >> 20} to {after >> 20} MiB")
    assert taken >= COUNT
    assert after - before < MAX_GROWTH


def ends_cleanly(server):
    result = server.interrupt()
    assert "Traceback" not in result.err, result.err[:3000]
    assert "\x1b" not in result.out + result.err
    return result.code == 0


@pytest.mark.parametrize(
    ("game", "spoil", "request_"),
    [("snake", bad_snake_payload, "steer up"), ("hpw", mutated_bytes, "chat hello")],
)
def test_datagram_servers(lan, game, spoil, request_):
    host, random = lan.host(), Random(0)
    server, pinger = start(host, game), registry.find(game).pinger(Peer())
    payloads = [each.payload for each in packets_in(capture_of(game))]
    # One of each length, or keep-alives would crowd out the rest.
    payloads = list({len(each): each for each in payloads}.values()) + payloads[:50]
    prober, *peers = (host.socket(f"127.0.0.{number}") for number in range(2, 202))

    def send_batch():
        for _ in range(BATCH):
            payload = random.choice(payloads)
            payload = payload if random.random() < 0.3 else spoil(random, payload)
            random.choice(peers).sendto(payload, server.address)
        prober.sendto(pinger.request(1), server.address)
        prober.recv(2**16)
        return BATCH

    flood(server, send_batch)
    sockets = Path(f"/proc/{server.popen.pid}/net/udp").read_text().splitlines()
    assert {row.split()[-1] for row in sockets if f":{server.address[1]:04X} " in row} == {"0"}
    wait_until(lambda: host.run(f"send {server.target} {request_}").code == 0)
    assert ends_cleanly(server)


def connect(address):
    sock = socket.create_connection(address, TIME_LIMIT)
    # A reset leaves no port waiting, of which a flood would run out.
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    return sock


class Requests:
    """A game's recorded HTTP requests, spoilt."""

    def __init__(self, host, server, game):
        self._random, self._address = Random(0), server.address
        self._line = host.enter_context(closing(HTTPConnection(*server.address, TIME_LIMIT)))
        messages = web.Log(capture_of(game))
        carriers = (each.carrier for each in messages if each.protocol == game and each.from_client)
        self._recorded = [each for each in carriers if each.protocol == "http"]

    def ask(self, method, path, body="", kind="application/json"):
        self._line.request(method, path, body.encode(errors="replace"), {"Content-Type": kind})
        response = self._line.getresponse()
        assert response.status < 500, (path, body)
        return response.read()

    def send_batch(self):
        random = self._random
        for request in random.choices(self._recorded, k=BATCH):
            if random.random() < 0.2:
                with connect(self._address) as sock, suppress(OSError):
                    sock.sendall(mutated_bytes(random, request.packet.payload, 200))
                    sock.shutdown(socket.SHUT_WR)
                    sock.recv(2**16)
            else:
                body = random.choice((str, lambda text: spoilt(random, text)))(request.text)
                self.ask(request.unit.method, request.unit.path, body, request.media_type)
        return BATCH


def spoilt(random, text):
    if random.random() < 0.3:
        return mutated_text(random, text)
    return JSON_PART.sub(lambda found: bad_json(random, found[0]), text)


def test_cinemania(local):
    server = start(local, "cinemania")
    flood(server, Requests(local, server, "cinemania").send_batch)
    assert local.run(f"run docs/scripts/cinemania --target {server.target}").code == 0
    assert ends_cleanly(server)


def test_beadgame(isolated):
    need_program("mosquitto")
    server, random = start(isolated, "beadgame"), Random(0)
    broker = re.search(r"mqtt://\S+", server.await_line("broker", "err"))[0]
    address = "127.0.0.1", int(broker.rpartition(":")[2])
    requests, line = (
        Requests(isolated, server, "beadgame"),
        isolated.enter_context(connect(address)),
    )
    line.sendall(web.mqtt(UP, 0x10, "MQTT", b"\x04\x02\x00\x00", "flood")[1])

    def publish(room, text):
        return web.mqtt(UP, 0x30, f"catgirl/room/{room}", text.encode(errors="replace"))[1]

    def send_batch():
        for room in ("ann", "last"):
            requests.ask("POST", "/createroom", json.dumps({"id": room}))
        requests.ask("POST", "/joinroom", '{"id": "bob", "roomid": "ann"}')
        for _ in range(4 * BATCH):
            status = {"id": random.choice(("ann", "bob")), "status": random.choice(list(Status))}
            line.sendall(publish("ann", spoilt(random, json.dumps(status))))
        with connect(address) as sock:
            sock.sendall(mutated_bytes(random, web.MQTT_CONNECT[1] + publish("ann", "{}")))
        line.sendall(publish("last", json.dumps({"id": "last", "status": Status.LEAVE})))
        server.await_line("room last is closed")
        return 4 * BATCH + requests.send_batch()

    flood(server, send_batch)
    script = f"run docs/scripts/beadgame --target {server.target} --broker {broker}"
    assert isolated.run(script).code == 0
    assert ends_cleanly(server)


def _await_bytes(sock, wanted):
    seen = b""
    while wanted not in seen:
        if not (data := sock.recv(2**16)):
            raise ConnectionResetError
        seen = seen[-len(wanted) :] + data


def open_session(address, room):
    sock = connect(address)
    handshake = {"sec_websocket_version": 13, "sec_websocket_key": "A" * 22 + "=="}
    path = "/socket.io/?EIO=4&transport=websocket"
    sock.sendall(
        web.request("GET", path, upgrade="websocket", connection="Upgrade", **handshake)[1]
    )
    _await_bytes(sock, b"pingInterval")
    for text in ("40", f'42["join player",{{"roomID":"{room}"}}]'):
        sock.sendall(web.frame(UP, text)[1])
    return sock


def test_a_frame_that_ends_a_websocket_ends_its_session(local):
    server = start(local, "duxit")
    room = json.loads(Requests(local, server, "duxit").ask("POST", "/rooms"))["roomID"]
    with open_session(server.address, room) as sock:
        server.await_line("joined room")
        sock.sendall(web.frame(UP, "not a packet")[1])
        with suppress(OSError):
            _await_bytes(sock, b"never sent")
    # The room goes with its last player.
    assert b"CODE" in Requests(local, server, "duxit").ask("GET", f"/rooms/{room}")


def test_duxit(local):
    server, random = start(local, "duxit", "--port 0 --time-scale 0.01"), Random(0)
    requests = Requests(local, server, "duxit")
    carriers = [each.carrier for each in web.Log(capture_of("duxit")) if each.protocol == "duxit"]
    events = list({c.content["event"]: c.carrier.data for c in carriers if c.session}.values())
    moves = [c.carrier.data for c in carriers if c.session and c.from_client]

    def bad_frame():
        text = f"4{random.choice(random.choice((events, moves)))}"
        text = random.choice((text, spoilt(random, text), spoilt(random, text)))
        data = text.encode(errors="replace")
        return web.frame(UP, data if random.random() < 0.01 else data.decode())[1]

    def send_batch():
        room, taken = json.loads(requests.ask("POST", "/rooms"))["roomID"], 0
        players = [open_session(server.address, room) for _ in range(3)]
        for sock in random.choices(players, k=20):
            with suppress(OSError):  # some messages end the session
                frames = (*(bad_frame() for _ in range(10)), web.frame(UP, b"done", 0x89)[1])
                sock.sendall(b"".join(frames))
                _await_bytes(sock, b"\x8a\x04done")
                taken += 10
        for sock in players:
            sock.close()
        return taken + requests.send_batch()

    flood(server, send_batch)
    assert local.run(f"run docs/scripts/duxit --target {server.target}").code == 0
    assert ends_cleanly(server)


@pytest.mark.parametrize("options", ["", "--all"])
@linux_only("psutil sets limits only there")
def test_connections_past_the_limit_are_closed(local, options):
    soft, hard = psutil.Process().rlimit(psutil.RLIMIT_NOFILE)
    need(hard >= 4 * MAX_CONNECTIONS, f"{4 * MAX_CONNECTIONS:,} open files")
    psutil.Process().rlimit(psutil.RLIMIT_NOFILE, (1024, hard))  # as most shells have it
    server = start(local, "cinemania", f"--port 0 {options}")
    psutil.Process().rlimit(psutil.RLIMIT_NOFILE, (max(soft, 4 * MAX_CONNECTIONS), hard))

    def is_served(sock):
        with suppress(OSError):
            sock.sendall(web.request("GET", "/")[1])
            return sock.recv(999).startswith(b"HTTP")

    held = []
    for _ in range(MAX_CONNECTIONS):
        held.append(local.enter_context(connect(server.address)))
        assert is_served(held[-1])
    assert not is_served(local.enter_context(connect(server.address)))
    held[0].close()
    wait_until(lambda: is_served(local.enter_context(connect(server.address))))
    assert ends_cleanly(server)
