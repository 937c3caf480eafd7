"""Who holds a port, found out without taking one datagram from them."""

import errno
import os
import socket
import sys
from contextlib import suppress
from typing import NamedTuple

from netkit.errors import CannotRunError
from netkit.message import Endpoint
from netkit.net.system.interfaces import usable_interfaces
from netkit.net.udp import UdpSocket


class Holder(NamedTuple):
    address: str
    pid: int | None
    """The pid and the program are None for another user's process."""
    program: str | None
    port: int = 0
    transport: str = "udp"


def claim(local: Endpoint) -> UdpSocket:
    """Bind only if that takes no traffic from another socket. Raises CannotRunError."""
    # Windows lets one address be bound beside another program's 0.0.0.0, and takes its traffic.
    if sys.platform == "win32" and holders(local.port):
        raise CannotRunError(f"cannot listen on {local}: another program has port {local.port}")
    return UdpSocket.bound(local)


def is_free(port: int, transport: str = "udp") -> bool:
    if transport == "tcp":
        # Windows and macOS let 0.0.0.0 be bound beside a server that has one address.
        hosts = ["0.0.0.0", *(each.address for each in usable_interfaces())]
        return all(_is_free_for_tcp(host, port) for host in hosts)
    with suppress(CannotRunError), claim(Endpoint.of("0.0.0.0", port)):
        return True
    return False


def _is_free_for_tcp(host: str, port: int) -> bool:
    with socket.socket() as sock:
        if sys.platform != "win32":  # or a connection that has just ended fails the bind
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            sock.bind((host, port))
        except OSError as error:  # a port below 1024 may be refused though nobody has it
            return error.errno != errno.EADDRINUSE and not holders(port, "tcp")
    return True


def holders(port: int, transport: str = "udp") -> list[Holder]:
    """Other processes' sockets on the port."""
    return [each for each in listening() or () if (each.port, each.transport) == (port, transport)]


def listening() -> list[Holder] | None:
    """Other processes' sockets that anyone may send to. macOS lists them only for root."""
    import psutil

    try:
        sockets = psutil.net_connections("inet")
    except (psutil.Error, OSError):
        return None
    found = []
    for each in sockets:
        if each.laddr and not each.raddr and each.pid != os.getpid():
            program = None
            with suppress(psutil.Error, OSError):
                program = psutil.Process(each.pid).name() if each.pid else None
            transport = "tcp" if each.type == socket.SOCK_STREAM else "udp"
            found.append(Holder(each.laddr.ip, each.pid, program, each.laddr.port, transport))
    return found
