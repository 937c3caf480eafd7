"""A reply with no number is never timed against another probe."""

import threading
from contextlib import suppress

import pytest

from tests.support.hosts import address_of
from tests.support.profile_servers import profile_in, serve_connections

PROFILE = """carrier = "{}"
schema.type = "Packet"
framing.message = {{ length = "u8" }}
ping = {{ request = "ping", reply = "pong" }}
"""
LOGIN = 'session.login = [{ send = "hello" }]\n'
PING, PONG, DELAY = b"\x02\x2a\x00", b"\x02\x32\x00", 0.4


def answer_late(request, send, *to):
    def answer():
        with suppress(OSError):
            send(PONG, *to)

    if request.endswith(PING):
        threading.Timer(DELAY, answer).start()


def serve_udp(local):
    def loop():
        with suppress(OSError):
            for _ in range(20):
                request, source = sock.recvfrom(99)
                answer_late(request, sock.sendto, source)

    sock = local.socket()
    threading.Thread(target=loop, daemon=True).start()
    return address_of(sock)


def serve_tcp(local):
    def serve(connection):
        while request := connection.recv(99):
            answer_late(request, connection.sendall)

    return f"127.0.0.1:{serve_connections(local, serve)}"


@pytest.fixture(params=[("udp", ""), ("tcp", ""), ("udp", LOGIN), ("tcp", LOGIN)], ids=str)
def ping(request, local, tmp_path):
    carrier, login = request.param
    target = serve_udp(local) if carrier == "udp" else serve_tcp(local)
    profile = profile_in(tmp_path, PROFILE.format(carrier) + login)
    command = f"ping {target} --profile {profile} -c 3 -i 300ms --json"
    return lambda wait: local.run(f"{command} -W {wait}").records[-1]


def test_a_reply_may_take_longer_than_the_interval(ping):
    summary = ping("10s")
    assert summary["received"] == 3
    assert summary["min_ms"] >= DELAY * 1000


def test_a_late_reply_does_not_answer_the_next_probe(ping):
    assert ping("300ms")["loss_percent"] == 100
