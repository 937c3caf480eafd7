"""Engine.IO revisions 3 and 4: packets, and the polling bodies that hold several."""

import re
from base64 import b64decode
from collections.abc import Iterator
from itertools import islice

from netkit.wire.parsing import LimitError

TYPES = ("open", "close", "ping", "pong", "message", "upgrade", "noop")
MAX_PACKETS = 10_000
"""The most packets in one polling body."""

_SEPARATOR = "\x1e"
_LENGTH = re.compile(rb"(\d{1,9}):")
_LENGTH_IN_UTF16 = re.compile(rb"((?:\d\x00){1,9}):\x00")
_BINARY_HEADER = re.compile(rb"([\x00\x01])([\x00-\x09]{1,9})\xff")


def parse_packet(data: str | bytes, revision: int) -> tuple[str, str | bytes]:
    """The type and data of a WebSocket message, or of one part of a polling body."""
    if isinstance(data, bytes):
        if revision > 3:
            return "message", data
        return _type(str(data[0]) if data else ""), data[1:]
    if not data.startswith("b"):
        return _type(data[:1]), data[1:]
    if revision > 3:
        return "message", b64decode(data[1:], validate=True)
    return _type(data[1:2]), b64decode(data[2:], validate=True)


def revision_of(body: bytes) -> int:
    """The revision of a handshake's answer. Some servers answer in 4 whatever was asked for."""
    return 3 if _LENGTH.match(body) or _BINARY_HEADER.match(body) else 4


def split_body(body: bytes, revision: int) -> list[str | bytes]:
    if revision > 3:
        parts: list[str | bytes] = [*body.decode().split(_SEPARATOR, MAX_PACKETS)]
    else:
        split = _split_binary if body[:1] < b"\x02" else _split_text
        parts = list(islice(split(body), MAX_PACKETS + 1))
    if len(parts) > MAX_PACKETS:
        raise LimitError(f"the body is over the limit of {MAX_PACKETS:,} packets")
    return parts


def _split_text(body: bytes) -> Iterator[str]:
    # The lengths are JavaScript's, which counts UTF-16 units.
    units, position = body.decode().encode("utf-16-le"), 0
    while position < len(units):
        header = _LENGTH_IN_UTF16.match(units, position)
        if header is None:
            raise ValueError(f"character {position // 2}: expected a length and a colon")
        position = header.end() + 2 * int(header[1][::2])
        if position > len(units):
            raise ValueError("a packet runs past the end of the body")
        yield units[header.end() : position].decode("utf-16-le")


def _split_binary(body: bytes) -> Iterator[str | bytes]:
    position = 0
    while position < len(body):
        header = _BINARY_HEADER.match(body, position)
        if header is None:
            raise ValueError(f"offset {position}: expected a packet's kind and length")
        position = header.end() + int("".join(map(str, header[2])))
        if position > len(body):
            raise ValueError("a packet runs past the end of the body")
        part = body[header.end() : position]
        yield part.decode() if header[1] == b"\x00" else part


def _type(digit: str) -> str:
    if not "0" <= digit <= "6" or len(digit) > 1:
        raise ValueError(f"'{digit}' is not an Engine.IO packet type")
    return TYPES[int(digit)]
