"""TCP sockets. A TcpSocket has the same interface as a connected UdpSocket."""

import errno
import os
import socket
import struct
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import ip_address
from typing import Self

from netkit.message import Endpoint
from netkit.net.addresses import endpoint_of, socket_address
from netkit.net.failures import UnreachableError, bind_failure, portable
from netkit.net.poller import wait_for
from netkit.net.udp import Datagram

CONNECT_TIMEOUT = 5.0

_STALL_TIMEOUT = 10.0
READ_SIZE = 2**16
_READS_PER_TURN = 64
_MAX_BACKLOG = 1024
_NO_LINGER = struct.pack("HH" if sys.platform == "win32" else "ii", 1, 0)


class TcpSocket:
    """Begins to connect at once. It is writable when that has succeeded or failed."""

    others = None

    def __init__(self, peer: Endpoint, *, is_hurried: bool = False) -> None:
        self.peer = peer
        self.is_closed = False
        """Whether the peer has closed it."""
        self.is_connected = False
        self.is_ready = False
        """Whether it is connected, and done with any handshake."""
        self.failure: OSError | None = None
        """Why it is closed, if a layer on top of TCP has broken."""
        self._was_reset = False
        self.backlog: list[bytes] = []
        """What was read while a send waited for room, which would otherwise deadlock."""
        self.raw = client_socket(peer, is_hurried=is_hurried)
        self.started_at = time.perf_counter()
        try:
            self.raw.connect(socket_address(peer))
        except BlockingIOError:
            pass
        except OSError as error:
            self.raw.close()
            raise UnreachableError(peer, error) from None

    def wait_until_ready(self) -> Self:
        """Finish connecting, or close and raise UnreachableError."""
        deadline = self.started_at + CONNECT_TIMEOUT
        try:
            while not self.is_ready:
                watched = ([self], []) if self.is_connected else ([], [self])
                seconds = deadline - time.perf_counter()
                if seconds <= 0 or not wait_for(*watched, seconds):
                    raise self.timeout_error()
                self.continue_connecting()
        except OSError as error:
            self.close()
            raise UnreachableError(self.peer, error) from None
        return self

    def continue_connecting(self) -> None:
        """Take the next step, once it is writable or, if connected, readable. Raises OSError."""
        if not self.is_connected and (error := self.connect_error()):
            raise error
        self.is_connected = True
        self.is_ready = self._shake_hands()

    def _shake_hands(self) -> bool:
        return True

    def timeout_error(self) -> OSError:
        return _error(errno.ETIMEDOUT)

    def connect_error(self) -> OSError | None:
        number = self.raw.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
        return _error(number) if number else None

    @property
    def was_reset(self) -> bool:
        """Whether the peer reset it, and so may not have read all that was sent."""
        # Of a reset that follows an orderly close, Windows tells only a reader, and Unix no reader.
        try:
            self.raw.recv(1, socket.MSG_PEEK)
        except OSError as error:
            self._was_reset |= isinstance(error, ConnectionError)
        self._was_reset = self._was_reset or self.connect_error() is not None
        return self._was_reset

    @property
    def has_unread(self) -> bool:
        """Whether `receive` has data, though the descriptor may not be readable."""
        return bool(self.backlog)

    def close(self) -> None:
        self.raw.close()

    def fileno(self) -> int:
        return self.raw.fileno()

    @property
    def local(self) -> Endpoint:
        return endpoint_of(self.raw.getsockname())

    def send(self, payload: bytes, to: Endpoint) -> None:
        """Send all of the payload. Raises OSError."""
        unsent = memoryview(payload)
        while unsent:
            try:
                unsent = unsent[self.raw.send(unsent) :]
            except BlockingIOError:
                readable = [] if self.is_closed or len(self.backlog) >= _MAX_BACKLOG else [self]
                if not wait_for(readable, [self], _STALL_TIMEOUT):
                    raise _error(errno.ETIMEDOUT) from None
                if readable:
                    self.backlog += self._read()

    def finish_sending(self) -> None:
        with suppress(OSError):
            self.raw.shutdown(socket.SHUT_WR)

    def receive(self) -> Iterator[Datagram]:
        chunks, self.backlog = [*self.backlog, *self._read()], []
        return (Datagram(chunk, self.peer) for chunk in chunks)

    def _read(self) -> Iterator[bytes]:
        for _ in range(_READS_PER_TURN):
            try:
                chunk = self.raw.recv(READ_SIZE)
            except BlockingIOError:
                return
            except OSError:
                chunk, self._was_reset = b"", True
            if not chunk:
                self.is_closed = True
                return
            yield chunk


def client_socket(peer: Endpoint, *, is_hurried: bool) -> socket.socket:
    """A socket to connect to `peer`. One that `is_hurried` is given less than a second for that."""
    sock = socket.socket(socket.AF_INET6 if peer.is_ipv6 else socket.AF_INET)
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    sock.setblocking(False)
    if sys.platform == "win32":
        from netkit.net.system.windows import limit_syn_retransmissions

        # Windows takes a refusal for a loss, and asks four times more, half a second apart.
        is_one_enough = is_hurried or ip_address(peer.host).is_loopback
        limit_syn_retransmissions(sock, 0 if is_one_enough else 1)
    return sock


def listen(local: Endpoint) -> socket.socket:
    family = socket.AF_INET6 if local.is_ipv6 else socket.AF_INET
    try:
        sock = socket.create_server(socket_address(local), family=family, backlog=socket.SOMAXCONN)
    except OSError as error:
        raise bind_failure(local, error) from None
    sock.setblocking(False)
    return sock


def accept(listener: socket.socket) -> tuple[socket.socket, Endpoint] | None:
    """Return a connection, or None if it has gone. Raises OSError if out of descriptors."""
    try:
        sock, address = listener.accept()
    except (BlockingIOError, ConnectionError):
        return None
    sock.setblocking(False)
    with suppress(OSError):
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return sock, endpoint_of(address)


def close(sock: socket.socket, *, reset: bool) -> None:
    if reset:
        with suppress(OSError):  # macOS refuses options once the peer has gone
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _NO_LINGER)
    sock.close()


def _error(number: int) -> OSError:
    return portable(OSError(number, os.strerror(number)))
