"""Socket errors, in the user's terms."""

import errno
import sys
from collections.abc import Sequence

from netkit.errors import CannotRunError, NegativeAnswerError
from netkit.message import Endpoint, Message

CLOSED = "the server closed the connection"
RESET = "reset the connection, so it may not have read what was sent"

# From winerror.h. asyncio reports the Win32 codes, all of which Python turns into EINVAL.
_WINDOWS_ERRORS: dict[int | None, int] = {
    64: errno.ECONNRESET,  # ERROR_NETNAME_DELETED
    121: errno.ETIMEDOUT,  # ERROR_SEM_TIMEOUT
    1225: errno.ECONNREFUSED,
    1231: errno.ENETUNREACH,
    1232: errno.EHOSTUNREACH,
    1236: errno.ECONNABORTED,
    10013: errno.EACCES,
}
_WINDOWS_UDP_ERRORS: dict[int | None, int] = {
    10052: errno.EHOSTUNREACH,  # WSAENETRESET, for ICMP's "time exceeded"
    10054: errno.ECONNREFUSED,  # WSAECONNRESET, for ICMP's "port unreachable"
}


class ServerError(NegativeAnswerError):
    """A server did not do as it should."""

    def __init__(self, peer: Endpoint, reason: str) -> None:
        super().__init__(f"{peer}: {reason}")
        self.peer, self.reason = peer, reason


class UnreachableError(ServerError):
    def __init__(self, peer: Endpoint, error: OSError) -> None:
        super().__init__(peer, explain(error))
        self.cause = error


def portable(error: OSError, *, is_udp: bool = False) -> OSError:
    """The error that Linux gives where Windows gives this one."""
    code = getattr(error, "winerror", None) or error.errno
    number = (is_udp and _WINDOWS_UDP_ERRORS.get(code)) or _WINDOWS_ERRORS.get(code)
    return OSError(number, error.strerror) if number and sys.platform == "win32" else error


def explain(error: OSError, platform: str = sys.platform) -> str:
    """Why a packet did not get through."""
    if error.errno == errno.ETIMEDOUT:
        return "no answer"
    if error.errno == errno.ECONNREFUSED:
        return "port closed (by the host, or by a firewall)"
    if error.errno in (errno.ECONNRESET, errno.ECONNABORTED, errno.EPIPE):
        return CLOSED
    if error.errno == errno.EHOSTUNREACH and platform == "darwin":
        return "no route (or this terminal lacks the Local Network permission in System Settings)"
    if error.errno in (errno.EHOSTUNREACH, errno.EHOSTDOWN):
        return "no route to the host (it is off, has another address, or a firewall rejects it)"
    if error.errno in (errno.ENETUNREACH, errno.ENETDOWN, errno.EADDRNOTAVAIL):
        return "no route to that network (check the address, and this machine's connection)"
    if error.errno in (errno.EPERM, errno.EACCES):
        return "not permitted (a firewall forbids it, or that is a broadcast address)"
    if error.errno == errno.EMSGSIZE:
        return "too large for a datagram, which holds about 65,500 bytes at most"
    return error.strerror or str(error)


def bind_failure(local: Endpoint, error: OSError) -> CannotRunError:
    if error.errno == errno.EADDRINUSE:
        reason = f"port {local.port} is in use; stop the program that holds it, or choose another"
    elif error.errno == errno.EACCES and sys.platform == "win32":  # which has no privileged ports
        reason = f"port {local.port} is in use, or Windows has reserved it"
    elif error.errno == errno.EADDRNOTAVAIL:
        reason = f"{local.host} is not an address of this machine"
    else:
        reason = error.strerror or str(error)
    return CannotRunError(f"cannot listen on {local}: {reason}")


def wrong_source(source: Endpoint, peer: Endpoint, messages: Sequence[Message] = ()) -> str:
    """The warning about a datagram that a client connected to `peer` would not get."""
    part = "port" if source.host == peer.host else "address"
    held = min(messages, key=lambda message: message.is_upkeep, default=None)
    what = f"a datagram ({held.type})" if held else "a datagram"
    return f"{what} came from {source}, which is another {part} than {peer}"
