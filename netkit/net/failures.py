"""Socket errors, in the user's terms."""

import errno
import sys

from netkit.errors import CannotRunError, NegativeAnswerError
from netkit.message import Endpoint

CLOSED = "the server closed the connection"
RESET = "reset the connection, so it may not have read what was sent"


class ServerError(NegativeAnswerError):
    """A server did not do as it should."""

    def __init__(self, peer: Endpoint, reason: str) -> None:
        super().__init__(f"{peer}: {reason}")
        self.peer, self.reason = peer, reason


class UnreachableError(ServerError):
    def __init__(self, peer: Endpoint, error: OSError) -> None:
        super().__init__(peer, explain(error))
        self.cause = error


def explain(error: OSError, platform: str = sys.platform) -> str:
    """Why a packet did not get through."""
    if error.errno == errno.ETIMEDOUT:
        return "no answer"
    if error.errno == errno.ECONNREFUSED or (error.errno, platform) == (errno.ECONNRESET, "win32"):
        return "port closed (by the host, or by a firewall)"
    if error.errno in (errno.ECONNRESET, errno.EPIPE):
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
    elif error.errno == errno.EADDRNOTAVAIL:
        reason = f"{local.host} is not an address of this machine"
    else:
        reason = error.strerror or str(error)
    return CannotRunError(f"cannot listen on {local}: {reason}")


def wrong_source(source: Endpoint, peer: Endpoint) -> str:
    """The warning about a datagram that a client connected to `peer` would not get."""
    part = "port" if source.host == peer.host else "address"
    return f"a datagram came from {source}, which is another {part} than {peer}"
