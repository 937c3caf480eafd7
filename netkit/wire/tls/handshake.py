"""The handshake's messages, as far as they tell how to decrypt and what is inside."""

from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256

CLIENT_HELLO, SERVER_HELLO, NEW_SESSION_TICKET, ENCRYPTED_EXTENSIONS = 1, 2, 4, 8
MAX_KEPT = 2**17
"""The longest message that is read. A longer one can only be a chain of certificates."""

_SERVER_NAME, _ALPN, _SESSION_TICKET, _EARLY_DATA, _SUPPORTED_VERSIONS = 0, 16, 35, 42, 43
_RETRY_RANDOM = sha256(b"HelloRetryRequest").digest()
_LONGEST_NAME = 255
_MOST_PROTOCOLS = 32


class HandshakeSplitter:
    """Cuts messages from handshake records, which may hold several or a part of one."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._to_discard = 0

    @property
    def held(self) -> int:
        return len(self._buffer)

    def feed(self, data: bytes) -> Iterator[tuple[int, bytes]]:
        """The type and the body of each message that `data` completes."""
        buffer = self._buffer
        buffer += data
        while True:
            discarded = min(self._to_discard, len(buffer))
            self._to_discard -= discarded
            del buffer[:discarded]
            end = 4 + int.from_bytes(buffer[1:4])
            if len(buffer) < 4 or len(buffer) < end <= MAX_KEPT:
                return
            self._to_discard = end
            if end <= MAX_KEPT:
                yield buffer[0], bytes(buffer[4:end])


class _Cursor:
    def __init__(self, data: bytes) -> None:
        self._data, self._position = data, 0

    def __bool__(self) -> bool:
        return self._position < len(self._data)

    def take(self, size: int) -> bytes:
        self._position += size
        if self._position > len(self._data):
            raise ValueError("a field is longer than its message")
        return self._data[self._position - size : self._position]

    def number(self, size: int) -> int:
        return int.from_bytes(self.take(size))

    def vector(self, length_size: int) -> bytes:
        return self.take(self.number(length_size))


class Extensions:
    """A message's extensions. Making one raises ValueError if they are malformed."""

    def __init__(self, cursor: _Cursor) -> None:
        found, entries = {}, _Cursor(cursor.vector(2) if cursor else b"")
        while entries:
            kind = entries.number(2)
            found[kind] = entries.vector(2)
        self.server_name: str | None = None
        if names := found.get(_SERVER_NAME):
            self.server_name = _text(_Cursor(names[3:]).vector(2)[:_LONGEST_NAME])
        self.protocols: list[str] = []
        protocols = _Cursor(found.get(_ALPN, b"")[2:])
        while protocols and len(self.protocols) < _MOST_PROTOCOLS:
            self.protocols.append(_text(protocols.vector(1)))
        self.ticket = found.get(_SESSION_TICKET, b"")
        self.has_early_data = _EARLY_DATA in found
        self.chosen_version = int.from_bytes(found.get(_SUPPORTED_VERSIONS, b"")[:2])


@dataclass(frozen=True)
class ClientHello:
    random: bytes
    session_id: bytes
    extensions: Extensions


@dataclass(frozen=True)
class ServerHello:
    random: bytes
    session_id: bytes
    extensions: Extensions
    version: int
    suite: int
    is_compressed: bool

    @property
    def is_retry_request(self) -> bool:
        return self.random == _RETRY_RANDOM


def client_hello(body: bytes) -> ClientHello:
    cursor = _Cursor(body[2:])
    random, session_id = cursor.take(32), cursor.vector(1)
    cursor.vector(2)  # cipher suites
    cursor.vector(1)  # compression methods
    return ClientHello(random, session_id, Extensions(cursor))


def server_hello(body: bytes) -> ServerHello:
    cursor = _Cursor(body)
    version, random, session_id = cursor.number(2), cursor.take(32), cursor.vector(1)
    suite, is_compressed = cursor.number(2), bool(cursor.number(1))
    extensions = Extensions(cursor)
    version = extensions.chosen_version or version
    return ServerHello(random, session_id, extensions, version, suite, is_compressed)


def encrypted_extensions(body: bytes) -> Extensions:
    return Extensions(_Cursor(body))


def session_ticket(body: bytes) -> bytes:
    """The ticket in TLS 1.2's NewSessionTicket."""
    return _Cursor(body[4:]).vector(2)


def _text(data: bytes) -> str:
    return data.decode(errors="backslashreplace")
