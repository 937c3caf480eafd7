"""The datagrams that two doctors exchange. No game is ever sent one."""

import socket
import struct
from collections.abc import Sequence
from enum import IntEnum, IntFlag
from typing import NamedTuple

from netkit.message import Endpoint

LARGEST = 65507
SAFE_SIZE = 548
"""The largest UDP payload that every IPv4 host must accept."""
NO_COOKIE = bytes(8)

_MAGIC = b"netkit doctor2"
_HEADER = struct.Struct("!14sBB8s8s4s4sHIH")
SMALLEST = _HEADER.size
_MAX_PORTS = 12


class ProbeType(IntEnum):
    PROBE = 1
    """A datagram to be counted. Its `number` is the sender's tick."""
    HELLO = 2
    """Asks for a report. Its body holds the ports that the user wants to know about."""
    ASK = 3
    """Asks for a probe to a unicast destination."""
    ECHO = 4
    """Asks for a reply of the same size."""
    CHALLENGE = 5
    """Answers any request that lacks the cookie for its source address."""
    REPORT = 6
    REPLY = 7


class Flag(IntFlag):
    NONE = 0
    FROM_LISTENER = 1
    FIRST_ROUND = 2
    DIRECT = 4
    """Sent to the listener's address, which may have been translated on the way."""
    WHOLE = 8
    """The datagram must not be fragmented."""
    FREE_PORTS = 16
    """Asks the listener to hold the games' free ports, so that they can be tested."""


class Probe(NamedTuple):
    kind: ProbeType
    flags: Flag
    session: bytes
    """The id of a client's round, or of a listener's run."""
    host: str
    """The listener that the client wants."""
    dst: Endpoint
    number: int
    cookie: bytes = NO_COOKIE
    body: bytes = b""

    def encode(self, size: int = 0) -> bytes:
        """Return the datagram, padded to `size`."""
        header = _HEADER.pack(
            _MAGIC,
            self.kind,
            self.flags,
            self.session,
            self.cookie,
            socket.inet_aton(self.host),
            socket.inet_aton(self.dst.host),
            self.dst.port,
            self.number,
            len(self.body),
        )
        return (header + self.body).ljust(size, b"\0")


def parse(data: bytes) -> Probe | None:
    """Return the probe in a datagram, or None for anything else, such as a game's traffic."""
    if len(data) < SMALLEST:
        return None
    magic, kind, flags, session, cookie, host, group, port, number, body_size = _HEADER.unpack_from(
        data
    )
    is_known = min(ProbeType) <= kind <= max(ProbeType) and flags <= sum(Flag)
    if magic != _MAGIC or not is_known or SMALLEST + body_size > len(data):
        return None
    dst = Endpoint.of(socket.inet_ntoa(group), port)
    body = data[SMALLEST : SMALLEST + body_size]
    return Probe(
        ProbeType(kind), Flag(flags), session, socket.inet_ntoa(host), dst, number, cookie, body
    )


def ports_body(ports: Sequence[int]) -> bytes:
    return b"".join(port.to_bytes(2) for port in ports[:_MAX_PORTS])


def ports_in(body: bytes) -> tuple[int, ...]:
    return struct.unpack_from(f"!{min(len(body) // 2, _MAX_PORTS)}H", body)
