"""What proxies put at the start of a TCP stream: a PROXY header, or a SOCKS handshake.

Bytes that may be one are held until that is certain. If they are not, they go on unchanged.
"""

import re
from dataclasses import dataclass, field, replace

from netkit.capture.omissions import Omissions
from netkit.message import Packet

MAX_SIZE = 4096
MAX_PACKETS = 128
MAX_UNDECIDED = 256

_PROXY_V1 = re.compile(rb"PROXY (?:TCP4|TCP6|UNKNOWN)[ -~]*\r\n")
_LONGEST_PROXY_V1 = 107
_PROXY_V2 = b"\r\n\r\n\x00\r\nQUIT\n"
_SOCKS_COMMANDS = (1, 2, 3)
_SOCKS5_REPLY_CODES = range(9)
_SOCKS5_PASSWORD = 2
_SOCKS5_METHODS = (*range(10), *range(0x80, 0xFF))  # the assigned ones, and the private ones
_SOCKS4_REPLY_CODES = range(0x5A, 0x5E)
_SOCKS4_REPLY_SIZE = 8


@dataclass(slots=True, eq=False)
class PreambleState:
    """The first packets of one direction, held until it is known whether they are a preamble."""

    is_decided: bool = False
    had_socks: bool = False
    held: list[Packet] = field(default_factory=list)

    @property
    def data(self) -> bytes:
        return b"".join(packet.payload for packet in self.held)


class PreambleRemover:
    def __init__(self, omissions: Omissions, out: list[Packet]) -> None:
        """Packets are appended to `out` as they are released."""
        self._omissions, self._out = omissions, out
        self._undecided: dict[PreambleState, None] = {}

    def add(self, packet: Packet, start: PreambleState, reverse: PreambleState) -> None:
        start.held.append(packet)
        self._undecided[start] = None
        try:
            self._decide(start, reverse)
        except IndexError:  # more bytes are needed
            is_full = len(start.held) >= MAX_PACKETS or len(start.data) >= MAX_SIZE
            if is_full or packet.missing or packet.ends_stream:
                self._release(start)
        if len(self._undecided) > MAX_UNDECIDED:
            self._release(next(iter(self._undecided)))

    def _decide(self, start: PreambleState, reverse: PreambleState) -> None:
        while size := _proxy_size(data := start.data):
            self._remove(start, size, "PROXY header")
        if size := _socks5_client_size(data) or _socks5_server_size(data):
            start.had_socks = True
            self._remove(start, size, "" if reverse.had_socks else "SOCKS handshake")
        elif not reverse.is_decided and _socks4_request_size(data):
            raise IndexError  # it is too like other bytes to be believed with no reply
        elif (
            reverse.held and _is_socks4_reply(data) and (size := _socks4_request_size(reverse.data))
        ):
            self._remove(reverse, size, "SOCKS handshake")
            self._remove(start, _SOCKS4_REPLY_SIZE, "")
            self._release(reverse)
        if reverse.held and not start.had_socks:  # it was sent first
            self._release(reverse)
        self._release(start)

    def _remove(self, start: PreambleState, size: int, noun: str) -> None:
        if noun:
            self._omissions.add(noun, "passed over", start.held[0].frame or 0)
        while size:
            first = start.held.pop(0)
            if rest := first.payload[size:]:
                start.held.insert(0, replace(first, payload=rest))
            size -= len(first.payload) - len(rest)

    def _release(self, start: PreambleState) -> None:
        self._out += start.held
        start.held, start.is_decided = [], True
        del self._undecided[start]


# Each of these returns the size of a preamble, or 0. IndexError means that it is too soon to say.


def _proxy_size(data: bytes) -> int:
    if _begins(data, _PROXY_V2):
        return _within(data, 16 + (data[14] << 8 | data[15])) if data[12] >> 4 == 2 else 0
    if not _begins(data, b"PROXY "):
        return 0
    if b"\n" not in data:
        _within(data, _LONGEST_PROXY_V1)
    match = _PROXY_V1.match(data, endpos=_LONGEST_PROXY_V1)
    return match.end() if match else 0


def _socks5_client_size(data: bytes) -> int:
    if data[0] != 5 or not data[1]:
        return 0
    end = 2 + data[1]
    if any(method not in _SOCKS5_METHODS for method in data[2:end]):
        return 0
    if data[end] == 1 and _SOCKS5_PASSWORD in data[2:end]:
        end += 2 + data[end + 1]  # the user
        end += 1 + data[end]  # the password
    return _socks5_address_end(data, end) if data[end + 1] in _SOCKS_COMMANDS else 0


def _socks5_server_size(data: bytes) -> int:
    if data[0] != 5 or data[1] not in (0, _SOCKS5_PASSWORD):
        return 0
    end = 4 if data[1] == _SOCKS5_PASSWORD else 2
    return _socks5_address_end(data, end) if data[end + 1] in _SOCKS5_REPLY_CODES else 0


def _socks5_address_end(data: bytes, start: int) -> int:
    """The end of a SOCKS 5 request or reply, which have the same form."""
    if data[start] != 5 or data[start + 2] != 0:
        return 0
    kind = data[start + 3]
    size = {1: 4, 3: 1 + data[start + 4], 4: 16}.get(kind)
    return 0 if size is None else _within(data, start + 4 + size + 2)


def _socks4_request_size(data: bytes) -> int:
    if data[0] != 4 or data[1] not in _SOCKS_COMMANDS:
        return 0
    names_a_host = data[7] != 0 and data[4:7] == bytes(3)  # SOCKS 4a
    end = 8
    for _ in range(2 if names_a_host else 1):
        while data[end] >= 0x20:
            end += 1
        if data[end] != 0:
            return 0
        end += 1
    return end


def _is_socks4_reply(data: bytes) -> bool:
    return data[0] == 0 and data[1] in _SOCKS4_REPLY_CODES and _within(data, _SOCKS4_REPLY_SIZE) > 0


def _begins(data: bytes, signature: bytes) -> bool:
    return signature.startswith(data[: len(signature)]) and _within(data, len(signature)) > 0


def _within(data: bytes, size: int) -> int:
    if size > len(data):
        raise IndexError(size)
    return size
