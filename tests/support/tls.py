"""TLS peers made with Python's ssl, on sockets or in memory."""

import socket
import ssl
import sys
import threading
from contextlib import suppress

from netkit.capture.key_log import KeyLog
from netkit.capture.omissions import Omissions
from netkit.carriers.decryption import Decryption
from netkit.engine.dispatch import Dispatcher, choose
from tests.support.hosts import TIME_LIMIT, stop_accepting
from tests.support.needs import ROOT
from tests.support.web import DOWN, UP, packets

RECORDINGS = ROOT / "tests/carriers/data/tls"
"""Of OpenSSL's s_client and s_server, for what Python's ssl cannot be made to do."""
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
        if sys.platform == "win32" and context.verify_mode == ssl.CERT_REQUIRED:
            host.enter_context(plain.dup())  # or a reset would discard the alert, unread
        with suppress(OSError), plain, context.wrap_socket(plain, server_side=True) as connection:
            talk(connection)

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=answer, args=listener.accept()[:1], daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    host.callback(stop_accepting, listener)
    return listener.getsockname()[1]


class Peers:
    """A client and a server that talk in memory, and log their keys in `key_log`."""

    def __init__(self, cert, key_log, version="1.3", cipher="DEFAULT", alpn=()):
        self.key_log, self.session = key_log, None
        self.server = server_context(cert, version)
        self.client = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.client.load_verify_locations(cert)
        self.client.keylog_filename = key_log and str(key_log)  # Windows takes no Path
        self.client.set_ciphers(cipher)
        for context in (self.client, self.server) if alpn else ():
            context.set_alpn_protocols(alpn)

    def seal(self, turns, *, resumes=False):
        """The turns of a handshake, and then one encrypted turn for each of these."""
        wires, sealed = {UP: ssl.MemoryBIO(), DOWN: ssl.MemoryBIO()}, []
        inputs = {UP: ssl.MemoryBIO(), DOWN: ssl.MemoryBIO()}
        session = self.session if resumes else None
        ends = {
            UP: self.client.wrap_bio(inputs[UP], wires[UP], False, "localhost", session),
            DOWN: self.server.wrap_bio(inputs[DOWN], wires[DOWN], True),
        }

        def carry(way):
            if data := wires[way].read():
                sealed.append((way, data))
                inputs[not way].write(data)

        for way in (UP, DOWN) * 4:
            with suppress(ssl.SSLWantReadError):
                ends[way].do_handshake()
            carry(way)
        with suppress(ssl.SSLWantReadError):
            ends[UP].read()  # the tickets
        assert ends[UP].session_reused == resumes
        self.session = ends[UP].session
        for way, data in turns:
            ends[way].write(data)
            sealed.append((way, wires[way].read()))
        return sealed


class Reader:
    """Decodes conversations with a key log, and keeps the counts of what it could not."""

    def __init__(self, key_log, *wanted, profile=None, is_live=False):
        self.omissions = Omissions()
        decryption = Decryption(KeyLog(key_log and str(key_log)), self.omissions.add, is_live)
        self.decode = Dispatcher(choose(wanted, profile), decryption).decode

    def read(self, turns, **how):
        return self.decode(packets(turns, **how))

    @property
    def remarks(self):
        return "\n".join(self.omissions.sentences())


def plain_turns(messages):
    return [(m.from_client, m.packet.payload) for m in messages if m.type == "data"]
