"""TLS, which is named but not decrypted."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from netkit.carriers.base import ConnectionContext, StreamCarrier, StreamMatch
from netkit.shape import Vocabulary

if TYPE_CHECKING:
    from netkit.carriers.messages import Connection
    from netkit.carriers.stream_decoder import DuplexDecoder

_HELLO = rb"(?s)\x16\x03[\x00-\x04]..([\x01\x02])\x00..\x03"
_APPLICATION_DATA = rb"(?s)\x17\x03[\x01-\x03](..)"
_LONGEST_HELLO_START = 13


class Tls(StreamCarrier):
    name = "tls"
    carries_streams = True

    def vocabulary(self) -> Vocabulary:
        return Vocabulary(("encrypted",), ())

    def open_decoder(
        self, connection: Connection, context: ConnectionContext, *, is_start: bool
    ) -> DuplexDecoder:
        from netkit.carriers.opaque import Opaque

        return Opaque(connection, self.name, "encrypted")

    def match_start(self, data: bytes) -> StreamMatch | None:
        hello = re.match(_HELLO, data)
        return StreamMatch(self, from_client=hello[1] == b"\x01") if hello else None

    def may_yet_start(self, data: bytes) -> bool:
        return data.startswith(b"\x16") and len(data) <= _LONGEST_HELLO_START

    def match_midway(self, data: bytes) -> StreamMatch | None:
        record = re.match(_APPLICATION_DATA, data)
        is_tls = record and int.from_bytes(record[1]) == len(data) - record.end()
        return StreamMatch(self, None, is_start=False) if is_tls else None
