"""The server's side of TCP, and connections that never make their owner wait."""

import socket
import struct
import sys
from contextlib import suppress

from netkit.message import Endpoint
from netkit.net.addresses import endpoint_of, socket_address
from netkit.net.failures import bind_failure

_READ_SIZE = 2**16
_LINGER_NOT_AT_ALL = struct.pack("HH" if sys.platform == "win32" else "ii", 1, 0)


class TcpEnd:
    """One end of a connection. Reading and writing raise OSError if it is broken."""

    def __init__(self, raw: socket.socket) -> None:
        self._raw = raw

    def fileno(self) -> int:
        return self._raw.fileno()

    def read(self) -> bytes | None:
        """Return the waiting bytes: none at the end of the stream, and None if it is idle."""
        try:
            return self._raw.recv(_READ_SIZE)
        except BlockingIOError:
            return None

    def write(self, data: bytes) -> int:
        """Send what there is room for, and return how many bytes that was."""
        try:
            return self._raw.send(data)
        except BlockingIOError:
            return 0

    def finish_sending(self) -> None:
        self._raw.shutdown(socket.SHUT_WR)

    def close(self, *, reset: bool = False) -> None:
        if reset:
            with suppress(OSError):  # macOS refuses options once the peer has gone
                self._raw.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _LINGER_NOT_AT_ALL)
        self._raw.close()


class TcpListener:
    def __init__(self, local: Endpoint) -> None:
        family = socket.AF_INET6 if local.is_ipv6 else socket.AF_INET
        try:
            self._raw = socket.create_server(
                socket_address(local), family=family, backlog=socket.SOMAXCONN
            )
        except OSError as error:
            raise bind_failure(local, error) from None
        self._raw.setblocking(False)
        self.local = endpoint_of(self._raw.getsockname())

    def fileno(self) -> int:
        return self._raw.fileno()

    def close(self) -> None:
        self._raw.close()

    def accept(self) -> tuple[TcpEnd, Endpoint] | None:
        """Return a connection, or None if it has gone. Raises OSError if out of descriptors."""
        try:
            raw, address = self._raw.accept()
        except (BlockingIOError, ConnectionError):
            return None
        raw.setblocking(False)
        with suppress(OSError):
            raw.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return TcpEnd(raw), endpoint_of(address)
