"""One direction of an HTTP/2 connection, read passively. Its upkeep yields nothing."""

from collections.abc import Iterator
from typing import NamedTuple

from netkit.wire.compression import InflationBudget
from netkit.wire.http import MAX_HEAD
from netkit.wire.http2_frames import (
    CONTINUATION,
    DATA,
    END_HEADERS,
    END_STREAM,
    GOAWAY,
    HAS_PRIORITY,
    HEAD,
    HEADERS,
    PADDED,
    PREFACE,
    PUSH_PROMISE,
    RST_STREAM,
    SETTINGS,
    STREAM_MASK,
    error_name,
)
from netkit.wire.http2_headers import HeaderBlock, HeaderReader
from netkit.wire.parsing import LimitError, Parser

MAX_BLOCK = 4 * MAX_HEAD
"""The limit for a header block as it is sent, and for any other frame but DATA."""

_LARGEST_PIECE = 2**16  # of DATA, which may have megabytes, and a message in every five bytes
_READ_TYPES = frozenset((DATA, HEADERS, RST_STREAM, PUSH_PROMISE, GOAWAY, CONTINUATION))


class DataFrame(NamedTuple):
    stream: int
    data: bytes
    ends_stream: bool
    missing: int = 0
    """How many bytes after `data` the capture lacks."""


class HeadersFrame(NamedTuple):
    """HEADERS or PUSH_PROMISE, with its CONTINUATIONs. A promise has the promised stream."""

    stream: int
    block: HeaderBlock
    ends_stream: bool
    is_promise: bool = False


class ResetFrame(NamedTuple):
    stream: int
    error: str


class GoAwayFrame(NamedTuple):
    last_stream: int
    error: str
    debug: bytes


Http2Frame = DataFrame | HeadersFrame | ResetFrame | GoAwayFrame


class Http2Parser(Parser[Http2Frame]):
    def __init__(self, budget: InflationBudget, *, from_start: bool) -> None:
        self._headers = HeaderReader(budget, from_start=from_start)
        self._from_start = self._awaits_settings = from_start
        self._may_have_preface = True
        self._buffer = bytearray()  # the start of a frame
        self._needed = 0
        self._opening: HeadersFrame | None = None  # whose block goes on in a CONTINUATION
        self._block = bytearray()
        self._holed: DataFrame | None = None  # which has a gap, and `_needed` bytes to come

    def feed(self, data: bytes) -> Iterator[tuple[Http2Frame | None, int]]:
        position, earlier = 0, len(self._buffer)
        if self._holed is not None:
            position = min(self._needed, len(data))
            self._needed -= position
            if self._needed:
                return
            frame, self._holed = self._holed, None
            yield frame, position
        elif earlier:
            self._buffer += data
            if len(self._buffer) < self._needed:
                return
            data, self._buffer = bytes(self._buffer), bytearray()
        if self._may_have_preface:
            if len(data) < len(PREFACE) and PREFACE.startswith(data):
                self._buffer += data
                return
            self._may_have_preface = False
            position = len(PREFACE) if data.startswith(PREFACE) else 0

        size, yielded, self._needed = len(data), 0, 0
        while position + HEAD.size <= size:
            word, flags, stream = HEAD.unpack_from(data, position)
            kind, length = word & 0xFF, word >> 8
            if self._awaits_settings or self._opening or length > MAX_BLOCK:
                self._check(kind, length)
            start = position + HEAD.size
            if start + length > size:
                self._needed = HEAD.size + min(length, _LARGEST_PIECE if kind == DATA else length)
                break
            position = start + length
            if kind in _READ_TYPES and (
                read := self._read(kind, flags, stream & STREAM_MASK, data[start:position])
            ):
                yielded = position
                yield read, position - earlier
        self._buffer += data[position:]
        if len(self._buffer) >= self._needed > 0 and (piece := self._take_piece()):
            yield piece, size - earlier
        elif position > max(yielded, earlier) and self._opening is None:
            yield None, position - earlier

    def skip(self, size: int) -> bool:
        if self._holed is None and (start := self._unfinished_data()) is not None:
            whole = HEAD.size + int.from_bytes(self._buffer[:3])
            self._holed, self._needed = start, whole - len(self._buffer)
            self._buffer = bytearray()
        if self._holed is None or size > self._needed:
            return False
        self._needed -= size
        return True

    def cut(self, problem: str) -> Http2Frame | None:
        start = self._holed or self._unfinished_data()
        return start and start._replace(ends_stream=False, missing=0)

    def _take_piece(self) -> DataFrame | None:
        """What has come of a long DATA frame. The rest is then awaited as a shorter frame."""
        piece = self._unfinished_data()
        if piece is None or not (piece.data and piece.missing):
            return None
        del self._buffer[-len(piece.data) :]
        self._buffer[:3] = (int.from_bytes(self._buffer[:3]) - len(piece.data)).to_bytes(3)
        self._needed = 0
        return piece._replace(ends_stream=False, missing=0)

    def _unfinished_data(self) -> DataFrame | None:
        if len(self._buffer) < HEAD.size or self._may_have_preface:
            return None
        word, flags, stream = HEAD.unpack_from(self._buffer)
        data, length = bytes(self._buffer[HEAD.size :]), word >> 8
        if word & 0xFF != DATA or (flags & PADDED and not data):
            return None
        if flags & PADDED:
            length = max(length - 1 - data[0], 0)
            data = data[1 : 1 + length]
        return DataFrame(stream & STREAM_MASK, data, bool(flags & END_STREAM), length - len(data))

    def _check(self, kind: int, length: int) -> None:
        if self._awaits_settings and kind != SETTINGS:
            raise ValueError("this is not HTTP/2, which begins with SETTINGS")
        self._awaits_settings = False
        if self._opening and kind != CONTINUATION:
            raise ValueError("another frame interrupts a header block")
        if kind != DATA and len(self._block) + length > MAX_BLOCK:
            raise LimitError(f"a frame or header block is over the limit of {MAX_BLOCK:,} bytes")

    def _read(self, kind: int, flags: int, stream: int, payload: bytes) -> Http2Frame | None:
        if kind == GOAWAY:
            if len(payload) < 8:
                raise ValueError("a GOAWAY is shorter than 8 bytes")
            last, code = int.from_bytes(payload[:4]) & STREAM_MASK, int.from_bytes(payload[4:8])
            return GoAwayFrame(last, error_name(code), payload[8:])
        if not stream:
            raise ValueError("a frame that needs a stream is on stream 0")
        if kind == RST_STREAM:
            if len(payload) != 4:
                raise ValueError("a RST_STREAM is not 4 bytes long")
            return ResetFrame(stream, error_name(int.from_bytes(payload)))
        if flags & PADDED and kind != CONTINUATION:
            if not payload or payload[0] >= len(payload):
                raise ValueError("a frame's padding is longer than the frame")
            payload = payload[1 : len(payload) - payload[0]]
        if kind == DATA:
            return DataFrame(stream, payload, bool(flags & END_STREAM))
        return self._read_headers(kind, flags, stream, payload)

    def _read_headers(
        self, kind: int, flags: int, stream: int, payload: bytes
    ) -> HeadersFrame | None:
        opening = self._opening
        if kind == HEADERS:
            opening = HeadersFrame(stream, _UNREAD, bool(flags & END_STREAM))
            payload = payload[5:] if flags & HAS_PRIORITY else payload
        elif kind == PUSH_PROMISE:
            promised = int.from_bytes(payload[:4]) & STREAM_MASK
            opening, payload = HeadersFrame(promised, _UNREAD, True, True), payload[4:]
        elif opening is None:
            if self._from_start:
                raise ValueError("a CONTINUATION follows no HEADERS")
            self._headers.forget()
            return None
        if not flags & END_HEADERS:
            self._opening = opening
            self._block += payload
            return None
        if self._opening:
            payload, self._opening, self._block = bytes(self._block) + payload, None, bytearray()
        block = self._headers.read(payload)
        self.inflated = self._headers.held
        return HeadersFrame(opening.stream, block, opening.ends_stream, opening.is_promise)


_UNREAD = HeaderBlock({})
