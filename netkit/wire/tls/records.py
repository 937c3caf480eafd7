"""Cutting one direction of a connection into records, and finding them again after a loss."""

import re
from collections.abc import Iterator
from typing import NamedTuple

CHANGE_CIPHER_SPEC, ALERT, HANDSHAKE, APPLICATION_DATA = 20, 21, 22, 23
HEADER_SIZE = 5
TAG_SIZE = 16

_HEADER = re.compile(rb"(?s)[\x14-\x18]\x03[\x00-\x04](?:[\x00-\x47].|\x48\x00)")
_SEALED_HEADER = re.compile(rb"(?s)[\x15\x17]\x03\x03(?:\x00[\x10-\xff]|[\x01-\x40].|\x41\x00)")


class Unread(NamedTuple):
    """Bytes that are in no whole record."""

    size: int


class RecordSplitter:
    def __init__(self) -> None:
        self._buffer = b""
        self._is_synced = True
        self._to_discard = 0

    @property
    def held(self) -> int:
        return len(self._buffer)

    def feed(self, data: bytes) -> Iterator[bytes | Unread]:
        """Each record that `data` completes, with its header, and whatever lies between them."""
        if start := min(self._to_discard, len(data)):
            self._to_discard -= start
            yield Unread(start)
        data = self._buffer + data
        while len(data) - start >= HEADER_SIZE:
            if not (self._is_synced and _HEADER.match(data, start)):
                # A false find costs only the records that it overlaps, since none will decrypt.
                found = _SEALED_HEADER.search(data, start)
                self._is_synced = found is not None
                resume = found.start() if found else len(data) - HEADER_SIZE + 1
                if resume > start:
                    yield Unread(resume - start)
                start = resume
                continue
            end = start + _record_size(data, start)
            if end > len(data):
                break
            yield data[start:end]
            start = end
        self._buffer = data[start:]

    def skip(self, size: int) -> Unread:
        """Pass over a gap, and give up the record that it cuts."""
        buffer, self._buffer = self._buffer, b""
        rest = _record_size(buffer, 0) - len(buffer) if len(buffer) >= HEADER_SIZE else 0
        rest += self._to_discard
        self._is_synced = self._is_synced and size <= rest
        self._to_discard = max(rest - size, 0)
        return Unread(len(buffer))


def _record_size(data: bytes, start: int) -> int:
    return HEADER_SIZE + (data[start + 3] << 8 | data[start + 4])
