"""A connected UDP socket that tells when each datagram really left and arrived.

Linux stamps packets in the kernel, so a round trip leaves out the time this process spent waiting
for a CPU. It also returns each ICMP error with the datagram that caused it. Elsewhere there are
no stamps, and an error comes on its own.
"""

import os
import socket
import struct
import sys
from collections.abc import Iterator
from typing import NamedTuple

from netkit.net.failures import portable
from netkit.net.udp import UdpSocket

# From Linux's headers; Python does not export them.
_RECEIVE_STAMP = (socket.SOL_SOCKET, 35)  # SO_TIMESTAMPNS
_SEND_STAMP = (socket.SOL_SOCKET, 37)  # SO_TIMESTAMPING
_TX_SCHED = 1 << 8  # before this machine's own queue, in which a game's datagrams wait too
_REPORT_SOFTWARE = 1 << 4
_RECVERR = {socket.AF_INET: (socket.IPPROTO_IP, 11), socket.AF_INET6: (41, 25)}
_SENDER = {socket.AF_INET: slice(20, 24), socket.AF_INET6: slice(24, 40)}  # SO_EE_OFFENDER
_ORIGIN_LOCAL, _ORIGIN_TIMESTAMPING = 1, 4

_TIMESPEC = struct.Struct("ll")
_READS_PER_TURN = 256


class Departure(NamedTuple):
    frame: bytes
    """The payload, behind its headers."""
    kernel_ns: int


class Arrival(NamedTuple):
    payload: bytes
    kernel_ns: int | None


class IcmpError(NamedTuple):
    quoted: bytes
    """As much of the payload as the ICMP error quoted, which may be none."""
    error: OSError
    sender: str | None = None
    """The address that it came from, on systems that say."""


class StampedSocket(UdpSocket):
    def __init__(self, *, ipv6: bool = False) -> None:
        super().__init__(ipv6=ipv6)
        if sys.platform == "linux":
            self.raw.setsockopt(*_RECEIVE_STAMP, 1)
            self.raw.setsockopt(*_SEND_STAMP, _TX_SCHED | _REPORT_SOFTWARE)
        keep_icmp_errors(self.raw)

    def events(self) -> Iterator[Departure | Arrival | IcmpError]:
        """Yield what is waiting. A datagram's departure comes before any arrival that it caused."""
        for _ in range(_READS_PER_TURN):
            try:
                arrival = self._arrival()
            except BlockingIOError:
                yield from error_queue(self.raw)
                return
            except OSError as error:
                alone = IcmpError(b"", portable(error, is_udp=True))
                yield from list(error_queue(self.raw)) or [alone]
            else:
                yield from error_queue(self.raw)
                yield arrival

    def _arrival(self) -> Arrival:
        if sys.platform != "linux":
            return Arrival(self.raw.recv(2**16), None)
        payload, control, _, _ = self.raw.recvmsg(2**16, 256)
        stamps = (data for level, kind, data in control if (level, kind) == _RECEIVE_STAMP)
        return Arrival(payload, next(map(_nanoseconds, stamps), None))


def keep_icmp_errors(sock: socket.socket) -> None:
    """Have Linux keep a socket's ICMP errors for `error_queue`."""
    if sys.platform == "linux":
        sock.setsockopt(*_RECVERR[sock.family], 1)


def error_queue(sock: socket.socket) -> Iterator[Departure | IcmpError]:
    if sys.platform != "linux":
        return
    while True:
        try:
            payload, ancillary, _, _ = sock.recvmsg(2**16, 512, socket.MSG_ERRQUEUE)
        except BlockingIOError:
            return
        control = {(level, kind): data for level, kind, data in ancillary}
        report = control[_RECVERR[sock.family]]
        number, origin = struct.unpack_from("IB", report)
        if origin == _ORIGIN_TIMESTAMPING:
            yield Departure(payload, _nanoseconds(control[_SEND_STAMP]))
        elif origin != _ORIGIN_LOCAL:  # which the failed send has already reported
            sender = socket.inet_ntop(sock.family, report[_SENDER[sock.family]])
            yield IcmpError(payload, OSError(number, os.strerror(number)), sender)


def _nanoseconds(timespec: bytes) -> int:
    seconds, nanoseconds = _TIMESPEC.unpack_from(timespec)
    return int(seconds * 1_000_000_000 + nanoseconds)
