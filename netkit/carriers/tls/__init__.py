"""TLS, which is decrypted if a key log has its secrets, and otherwise named."""

from __future__ import annotations

import re
from functools import cached_property
from typing import TYPE_CHECKING

from netkit.carriers.base import ConnectionContext, StreamCarrier, StreamMatch
from netkit.carriers.decryption import Decryption
from netkit.shape import ANY, TEXT, Vocabulary, object_of

if TYPE_CHECKING:
    from netkit.carriers.messages import Connection
    from netkit.carriers.stream_decoder import DuplexDecoder
    from netkit.wire.tls.opener import TrialBudget

_HELLO = rb"(?s)\x16\x03[\x00-\x04]..([\x01\x02])\x00..\x03"
_APPLICATION_DATA = b"\x17\x03"
_SEALED_HEADER = rb"(?s)\x17\x03[\x01-\x03](\x00[\x10-\xff]|[\x01-\x47].)"
_LONGEST_HELLO_START = 13
_SMALLEST_FULL_SEGMENT = 512


class Tls(StreamCarrier):
    name = "tls"
    inner_header = object_of(server_name=TEXT, alpn=TEXT, tls_version=TEXT)
    carries_streams = is_unmistakable = True
    omitted_types = ("encrypted",)

    def __init__(self, decryption: Decryption | None = None) -> None:
        self._decryption = decryption or Decryption()

    def with_decryption(self, decryption: Decryption) -> Tls:
        return Tls(decryption)

    def vocabulary(self) -> Vocabulary:
        texts = "server_name", "version", "cipher", "alpn", "reason", "level", "description", "hex"
        fields = object_of(**dict.fromkeys(texts, TEXT), alpn_offered=ANY)
        types = "encrypted", "handshake", "data", "alert"
        return Vocabulary(types, (fields,), self.inner_header)

    def open_decoder(
        self, connection: Connection, context: ConnectionContext, *, is_start: bool
    ) -> DuplexDecoder:
        from netkit.carriers.tls.decoder import TlsDecoder

        return TlsDecoder(connection, self._decryption, self._budget)

    @cached_property
    def _budget(self) -> TrialBudget:
        from netkit.wire.tls.opener import TrialBudget

        return TrialBudget()

    def match_start(self, data: bytes) -> StreamMatch | None:
        """Match a hello, or whole encrypted records in a capture that missed the hello."""
        if data.startswith(_APPLICATION_DATA):
            return StreamMatch(self, None, is_start=False) if _overrun(data) == 0 else None
        hello = re.match(_HELLO, data)
        return StreamMatch(self, from_client=hello[1] == b"\x01") if hello else None

    def may_yet_start(self, data: bytes) -> bool:
        return data.startswith(b"\x16") and len(data) <= _LONGEST_HELLO_START

    def match_midway(self, data: bytes) -> StreamMatch | None:
        if len(data) < _SMALLEST_FULL_SEGMENT or _overrun(data) is None:
            return None
        return StreamMatch(self, None, is_start=False)


def _overrun(data: bytes) -> int | None:
    """How far the last record reaches past these bytes, or None if they are not records."""
    position = 0
    while position < len(data):
        if not (header := re.match(_SEALED_HEADER, data[position : position + 5])):
            return None
        position += header.end() + int.from_bytes(header[1])
    return position - len(data)
