"""From a key log's secrets to the keys that open records: RFC 8446, 5246, 5288 and 7905."""

import hmac
from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM, ChaCha20Poly1305

from netkit.wire.tls.names import CipherSuite
from netkit.wire.tls.records import HEADER_SIZE, TAG_SIZE

_NONCE_SIZE = 12
_SALT_SIZE = 4


class Plaintext(NamedTuple):
    kind: int
    data: bytes


class RecordKey(ABC):
    """The key of one direction. It is a plain class, so that no `repr` can show a secret."""

    def __init__(self, suite: CipherSuite, key: bytes, iv: bytes) -> None:
        self._suite, self._iv = suite, int.from_bytes(iv)
        self._cipher = AESGCM(key) if suite.is_gcm else ChaCha20Poly1305(key)

    @cached_property
    def updated(self) -> "RecordKey | None":
        """The key that follows a KeyUpdate, in a version that has those."""
        return None

    @abstractmethod
    def open(self, record: bytes, sequence: int) -> Plaintext | None:
        """The content of a record, or None unless this key sealed it under that number."""

    def _decrypt(self, nonce: int, sealed: bytes, associated: bytes) -> bytes | None:
        try:
            return self._cipher.decrypt(nonce.to_bytes(_NONCE_SIZE), sealed, associated)
        except InvalidTag:
            return None


class Tls13Key(RecordKey):
    def __init__(self, suite: CipherSuite, secret: bytes) -> None:
        key = _expand_label(suite, secret, b"key", suite.key_size)
        super().__init__(suite, key, _expand_label(suite, secret, b"iv", _NONCE_SIZE))
        self._secret = secret

    @cached_property
    def updated(self) -> "Tls13Key":
        suite, secret = self._suite, self._secret
        return Tls13Key(suite, _expand_label(suite, secret, b"traffic upd", len(secret)))

    def open(self, record: bytes, sequence: int) -> Plaintext | None:
        padded = self._decrypt(self._iv ^ sequence, record[HEADER_SIZE:], record[:HEADER_SIZE])
        if padded is None:
            return None
        inner = padded.rstrip(b"\0") or b"\0"
        return Plaintext(inner[-1], inner[:-1])


class Tls12Key(RecordKey):
    def __init__(
        self, suite: CipherSuite, master_secret: bytes, randoms: bytes, *, is_client: bool
    ):
        """`randoms` is the server's, then the client's."""
        key_size, iv_size = suite.key_size, _SALT_SIZE if suite.is_gcm else _NONCE_SIZE
        block = _prf(suite, master_secret, b"key expansion" + randoms, 2 * (key_size + iv_size))
        keys, ivs = block[: 2 * key_size], block[2 * key_size :]
        key = keys[:key_size] if is_client else keys[key_size:]
        super().__init__(suite, key, ivs[:iv_size] if is_client else ivs[iv_size:])

    def open(self, record: bytes, sequence: int) -> Plaintext | None:
        if self._suite.is_gcm:  # whose records give the last 8 bytes of their nonce
            start = HEADER_SIZE + _NONCE_SIZE - _SALT_SIZE
            nonce, sealed = (
                self._iv << 64 | int.from_bytes(record[HEADER_SIZE:start]),
                record[start:],
            )
        else:
            nonce, sealed = self._iv ^ sequence, record[HEADER_SIZE:]
        size = max(len(sealed) - TAG_SIZE, 0)
        data = self._decrypt(nonce, sealed, sequence.to_bytes(8) + record[:3] + size.to_bytes(2))
        return None if data is None else Plaintext(record[0], data)


def _expand_label(suite: CipherSuite, secret: bytes, label: bytes, size: int) -> bytes:
    """HKDF-Expand-Label with no context. No output here is longer than one block."""
    label = b"tls13 " + label
    info = size.to_bytes(2) + bytes([len(label)]) + label + b"\0"
    return hmac.digest(secret, info + b"\x01", suite.hash_name)[:size]


def _prf(suite: CipherSuite, secret: bytes, seed: bytes, size: int) -> bytes:
    output, chained = b"", seed
    while len(output) < size:
        chained = hmac.digest(secret, chained, suite.hash_name)
        output += hmac.digest(secret, chained + seed, suite.hash_name)
    return output[:size]
