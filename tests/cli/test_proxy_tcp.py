import socket
import struct
import time
from random import Random

import pytest

from tests.support.captures import decode, frames_in
from tests.support.hosts import address_of
from tests.support.needs import not_on_windows
from tests.support.proxying import (
    connect,
    in_background,
    messages_in,
    read_to_end,
    start_proxy,
    tcp_listener,
)

PING = bytes.fromhex("4f52 0002 2a00")


def tcp_proxy(host, options="", *more, address="127.0.0.1"):
    listener = tcp_listener(host, address)
    return start_proxy(host, f"tcp://{address_of(listener)}", options, *more), listener


def send_and_finish(sock, data):
    sock.sendall(data)
    sock.shutdown(socket.SHUT_WR)


def test_bytes_keep_their_order_under_jitter_and_each_way_ends_by_itself(local, tmp_path):
    proxy, listener = tcp_proxy(local, "--jitter 3ms -q --write", tmp_path / "out", address="::1")
    client, server = connect(local, proxy, listener)
    request, reply = Random(1).randbytes(3_000_000), b"after the request has ended"
    in_background(send_and_finish, client, request)
    assert read_to_end(server) == request
    send_and_finish(server, reply)
    assert read_to_end(client) == reply
    proxy.interrupt()
    messages, remarks = decode(frames_in(tmp_path / "out"), "raw")
    assert b"".join(each.packet.payload for each in messages) == request + reply
    assert remarks == []


def test_a_message_in_pieces_is_decoded_and_only_it_is_delayed(local):
    options = """--profile docs/orbit/orbit.toml --delay 200ms --where 'type == "ping"'"""
    proxy, listener = tcp_proxy(local, options)
    client, server = connect(local, proxy, listener)
    client.sendall(PING[:3])
    assert server.recv(99) == PING[:3]
    sent_at = time.perf_counter()
    client.sendall(PING[3:])
    assert server.recv(99) == PING[3:]
    assert time.perf_counter() - sent_at >= 0.2
    server.sendall(PING[:5])
    client.recv(99)
    assert [(m["type"], m.get("impairment")) for m in messages_in(proxy.interrupt())] == [
        ("ping", {"delay_ms": 200}),
        ("truncated", None),
    ]


@not_on_windows("a reset discards what has not been read")
def test_a_reset_is_passed_on_after_the_last_words(local):
    proxy, listener = tcp_proxy(local, "--delay 50ms")
    client, server = connect(local, proxy, listener)
    server.sendall(b"bye")
    server.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    server.close()
    assert client.recv(99) == b"bye"
    with pytest.raises(ConnectionResetError):
        client.recv(99)


def test_a_server_that_is_down_is_reported_and_may_start_later(local):
    listener = local.socket(kind=socket.SOCK_STREAM)
    proxy = start_proxy(local, f"tcp://{address_of(listener)}")
    with pytest.raises(ConnectionResetError), socket.create_connection(proxy.address) as early:
        early.recv(99)
    proxy.await_line("port closed", stream="err")
    listener.listen()
    client, server = connect(local, proxy, listener)
    server.sendall(b"hello")
    assert client.recv(99) == b"hello"


@pytest.mark.parametrize("options", ["", "--show-secrets"])
def test_http_is_recognised_and_its_secrets_are_masked_unless_asked_for(local, options):
    proxy, listener = tcp_proxy(local, f"--delay 1ms {options}")
    client, server = connect(local, proxy, listener)
    request = b"GET / HTTP/1.1\r\nHost: x\r\nCookie: id=hunter2\r\n\r\n"
    send_and_finish(client, request)
    assert read_to_end(server) == request
    result = proxy.interrupt()
    assert [(m["protocol"], m["type"]) for m in messages_in(result)] == [("http", "request")]
    assert ("hunter2" in result.out) == bool(options)


def test_the_target_for_a_tls_server_is_the_proxys_own_address(local):
    proxy = start_proxy(local, "https://127.0.0.2:1")
    assert proxy.address[0] == "127.0.0.1"
