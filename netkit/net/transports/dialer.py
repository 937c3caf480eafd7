"""Making a library's TCP and TLS connections for it, so that netkit sees their plain bytes."""

import asyncio
import errno
import socket
import ssl
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from netkit.net.addresses import socket_address
from netkit.net.clock import clock
from netkit.net.failures import UnreachableError, portable
from netkit.net.tcp import CONNECT_TIMEOUT, client_socket
from netkit.net.transports import Address, Traffic
from netkit.net.transports.tap import Tap
from netkit.net.transports.tls import DROPPED, explained, tls_context

P = TypeVar("P", bound=asyncio.Protocol)


class Dialer:
    """Opens one client's connections to one address. `show` is as for a Tap."""

    def __init__(self, address: Address, show: Callable[[Traffic], bool]) -> None:
        self.address, self._show = address, show
        self._taps: set[Tap] = set()
        self.failure: UnreachableError | None = None
        """Why the latest connection could not be made, or how its TLS broke."""
        self.connect_seconds: float | None = None

    async def connect(self, protocol: P) -> P:
        address, start = self.address, clock()
        context = tls_context(address.tls, address.alpn) if address.is_tls else None
        tap, self.failure = Tap(protocol, self._show), None
        if address.is_tls:
            tap.on_error = partial(self._note_tls_error, tap)
        try:
            async with asyncio.timeout(CONNECT_TIMEOUT):
                await asyncio.get_running_loop().create_connection(
                    lambda: tap,
                    sock=await _connected(address),
                    ssl=context,
                    server_hostname=address.name if context else None,
                )
        except OSError as error:
            cause = explained(portable(error), in_handshake=address.is_tls)
            if isinstance(error, TimeoutError):
                cause = OSError(errno.ETIMEDOUT, "")
            self.failure = UnreachableError(address.endpoint, cause)
            raise self.failure from None
        self.connect_seconds = clock() - start
        self._taps = {each for each in self._taps if each.is_open} | {tap}
        return protocol

    async def drain(self, seconds: float) -> None:
        """Give the connections a moment to end by themselves."""
        deadline = clock() + seconds
        while any(tap.is_open for tap in self._taps) and clock() < deadline:
            await asyncio.sleep(0.002)

    def abort(self) -> None:
        for tap in self._taps:
            tap.abort()

    def _note_tls_error(self, tap: Tap, error: Exception) -> None:
        """In TLS 1.3, a server refuses a client's certificate only after the handshake."""
        endpoint = self.address.endpoint
        if isinstance(error, ssl.SSLError):
            self.failure = UnreachableError(endpoint, explained(error, in_handshake=False))
        elif not tap.has_received:  # after a failed write, asyncio does not read the alert
            self.failure = UnreachableError(endpoint, OSError(DROPPED))


async def _connected(address: Address) -> socket.socket:
    sock = client_socket(address.endpoint, is_hurried=address.is_hurried)
    try:
        await asyncio.get_running_loop().sock_connect(sock, socket_address(address.endpoint))
    except BaseException:
        sock.close()
        raise
    return sock
