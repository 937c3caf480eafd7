"""TLS peers made with Python's ssl."""

import socket
import ssl
import threading
from contextlib import suppress

from tests.support.hosts import TIME_LIMIT

VERSIONS = {"1.2": ssl.TLSVersion.TLSv1_2, "1.3": ssl.TLSVersion.TLSv1_3}


def server_context(cert, version="1.3", client_issuer=None):
    """With `client_issuer`, it insists on a client certificate from that issuer."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(cert, cert.with_name("key.pem"))
    context.maximum_version = VERSIONS[version]
    if client_issuer is not None:
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_verify_locations(client_issuer)
    return context


def echo(connection):
    while data := connection.recv(65536):
        connection.sendall(data)


def serve_tls(host, context, talk=echo, before_handshake=lambda: None):
    """Run `talk(connection)` for each client, until the test ends. Returns the port."""
    listener = host.socket(kind=socket.SOCK_STREAM)
    listener.listen()

    def answer(plain):
        plain.settimeout(TIME_LIMIT)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        before_handshake()
        with suppress(OSError), plain, context.wrap_socket(plain, server_side=True) as connection:
            talk(connection)

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=answer, args=listener.accept()[:1], daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    host.callback(listener.shutdown, socket.SHUT_RDWR)
    return listener.getsockname()[1]
