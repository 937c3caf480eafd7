"""A server of A2S_INFO, written from Valve's "Server queries" page."""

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


class SourceServer(threading.Thread):
    """It demands a challenge, which takes it `delay` seconds. A `fickle` one accepts none."""

    def __init__(self, sock, *, delay=0.0, fickle=False):
        super().__init__(daemon=True)
        self.sock, self.delay, self.fickle = sock, delay, fickle
        self.requests = []
        self.start()

    def run(self):
        with suppress(OSError):
            for _ in range(1000):
                request, client = self.sock.recvfrom(2048)
                self.requests.append(request)
                challenge = socket.inet_aton(client[0])[2:] + client[1].to_bytes(2)
                if request == REQUEST + challenge and not self.fickle:
                    self.sock.sendto(INFO, client)
                elif request.startswith(REQUEST):
                    time.sleep(self.delay)
                    self.sock.sendto(WHOLE + b"A" + challenge, client)
