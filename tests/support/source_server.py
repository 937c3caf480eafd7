"""A server of A2S_INFO, written from Valve's "Server queries" page."""

import select
import socket
import struct
import threading
import time
from contextlib import suppress

WHOLE = b"\xff\xff\xff\xff"
REQUEST = WHOLE + b"TSource Engine Query\0"
INFO = (
    WHOLE
    + b"I\x11Dorm \xc3\xbc\0de_dust2\0cstrike\0Counter-Strike: Source\0"
    + struct.pack("<HBBB", 240, 5, 16, 2)
    + b"dl\x01\x011.0.0.22\0\xf1"
    + struct.pack("<HQH", 27015, 90071992547409921, 27020)
    + b"TV\0alltalk\0"
    + struct.pack("<Q", 240)
)


def in_background(host, sock, serve):
    """Call `serve` whenever the socket is readable, and stop before the host closes it."""
    stop = threading.Event()

    def run():
        for _ in range(2000):
            if stop.is_set():
                return
            if select.select([sock], [], [], 0.05)[0]:
                with suppress(ConnectionError):
                    serve()

    thread = threading.Thread(target=run)
    thread.start()
    host.callback(thread.join)
    host.callback(stop.set)


class SourceServer:
    """It demands a challenge, which takes it `delay` seconds. A `fickle` one accepts none."""

    def __init__(self, host, address="127.0.0.1", port=0, *, delay=0.0, fickle=False):
        self.sock, self.delay, self.fickle = host.socket(address, port), delay, fickle
        self.requests = []
        in_background(host, self.sock, self._answer)

    def _answer(self):
        request, client = self.sock.recvfrom(2048)
        self.requests.append(request)
        challenge = socket.inet_aton(client[0])[2:] + client[1].to_bytes(2)
        if request == REQUEST + challenge and not self.fickle:
            self.sock.sendto(INFO, client)
        elif request.startswith(REQUEST):
            time.sleep(self.delay)
            self.sock.sendto(WHOLE + b"A" + challenge, client)
