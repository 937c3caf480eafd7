"""Making a library's TCP and TLS connections for it, so that netkit sees their plain bytes."""

import asyncio
import errno
import ssl
from collections.abc import Callable
from functools import cache
from typing import TypeVar

from netkit.errors import UsageError
from netkit.net.clock import clock
from netkit.net.failures import UnreachableError
from netkit.net.tcp import CONNECT_TIMEOUT
from netkit.net.transports import Address, Traffic
from netkit.net.transports.tap import Tap

P = TypeVar("P", bound=asyncio.Protocol)

# From OpenSSL's x509_vfy.h; Python does not export them.
_HOSTNAME_MISMATCH, _IP_ADDRESS_MISMATCH = 62, 64


@cache
def tls_context(ca_file: str | None, *, insecure: bool) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        reason = (
            "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        )
        raise UsageError(f"cannot use --ca-file {ca_file}: {reason}") from None
    if insecure:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


class Dialer:
    """Opens one client's connections to one address. `show` is as for a Tap."""

    def __init__(self, address: Address, show: Callable[[Traffic], bool]) -> None:
        self.address, self._show = address, show
        self._tls = (
            tls_context(address.ca_file, insecure=address.insecure) if address.is_tls else None
        )
        self._taps: set[Tap] = set()
        self.failure: UnreachableError | None = None
        """Why the latest connection could not be made."""
        self.connect_seconds: float | None = None

    async def connect(self, protocol: P) -> P:
        address, start = self.address, clock()
        endpoint, name = address.endpoint, address.name if address.is_tls else None
        try:
            async with asyncio.timeout(CONNECT_TIMEOUT):
                _, tap = await asyncio.get_running_loop().create_connection(
                    lambda: Tap(protocol, self._show),
                    endpoint.host,
                    endpoint.port,
                    ssl=self._tls,
                    server_hostname=name,
                )
        except OSError as error:
            self.failure = UnreachableError(endpoint, _explained(error, is_tls=bool(name)))
            raise self.failure from None
        self.failure, self.connect_seconds = None, clock() - start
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


def _explained(error: OSError, *, is_tls: bool) -> OSError:
    if isinstance(error, ssl.SSLCertVerificationError):
        is_misnamed = error.verify_code in (_HOSTNAME_MISMATCH, _IP_ADDRESS_MISMATCH)
        cure = "use the name that it is for" if is_misnamed else "trust its issuer with --ca-file"
        advice = f"{cure}, or skip the check with --insecure"
        return OSError(f"its certificate is not accepted ({error.verify_message}); {advice}")
    if isinstance(error, ssl.SSLError) or (is_tls and isinstance(error, ConnectionResetError)):
        return OSError("the TLS handshake failed; if the server is plain, drop the scheme's last s")
    return OSError(errno.ETIMEDOUT, "") if isinstance(error, TimeoutError) else error
