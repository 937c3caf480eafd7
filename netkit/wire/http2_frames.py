"""The layout of HTTP/2's frames (RFC 9113), and telling them from other bytes."""

import struct
from collections.abc import Iterator

from netkit.wire.grpc import begins_messages

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
HEAD = struct.Struct("!IBI")
"""The length with the type in its last byte, the flags, and the stream."""
STREAM_MASK = 2**31 - 1

DATA, HEADERS, PRIORITY, RST_STREAM, SETTINGS = range(5)
PUSH_PROMISE, PING, GOAWAY, WINDOW_UPDATE, CONTINUATION = range(5, 10)
END_STREAM = ACK = 0x01
END_HEADERS, PADDED, HAS_PRIORITY = 0x04, 0x08, 0x20

_ERRORS = (
    *("NO_ERROR", "PROTOCOL_ERROR", "INTERNAL_ERROR", "FLOW_CONTROL_ERROR", "SETTINGS_TIMEOUT"),
    *("STREAM_CLOSED", "FRAME_SIZE_ERROR", "REFUSED_STREAM", "CANCEL", "COMPRESSION_ERROR"),
    *("CONNECT_ERROR", "ENHANCE_YOUR_CALM", "INADEQUATE_SECURITY", "HTTP_1_1_REQUIRED"),
)
_PSEUDO_HEADERS = range(0x82, 0x8F)  # a method, path, scheme or status from the static table
_USUAL_FRAME = 2**14
_LARGEST_LIKELY_DATA = 2**22
_HIGHEST_LIKELY_STREAM = 2**28


def error_name(code: int) -> str:
    return _ERRORS[code] if code < len(_ERRORS) else f"error {code}"


def begins_frames(data: bytes) -> bool:
    """Whether bytes from the middle of an HTTP/2 connection begin with a frame."""
    likely = [_is_likely(*head) for *head, _ in _heads(data)]
    return data.startswith(PREFACE) or (bool(likely) and all(likely))


def whole_frames(data: bytes) -> list[tuple[int, int, bytes]]:
    """The type, flags and payload of each frame. Empty unless the bytes are whole, likely ones."""
    frames, end = [], 0
    for kind, flags, stream, length, start in _heads(data):
        if not _is_likely(kind, flags, stream, length):
            return []
        end = start + length
        frames.append((kind, flags, data[start:end]))
    return frames if end == len(data) else []


def is_unmistakable(data: bytes) -> bool:
    """Whether bytes from the middle of an unknown connection can only be HTTP/2's."""
    return any(_is_evidence(*frame) for frame in whole_frames(data))


def _is_evidence(kind: int, flags: int, payload: bytes) -> bool:
    """Whether another protocol's length prefix is unlikely to look like this frame."""
    if kind == DATA:
        return begins_messages(payload)
    if kind == HEADERS:
        start = payload[5:] if flags & HAS_PRIORITY else payload
        return any(byte in _PSEUDO_HEADERS for byte in start[:1])
    return kind == PING or (kind == WINDOW_UPDATE and any(payload))


def _heads(data: bytes) -> Iterator[tuple[int, int, int, int, int]]:
    position = 0
    while position + HEAD.size <= len(data):
        word, flags, stream = HEAD.unpack_from(data, position)
        position += HEAD.size
        yield word & 0xFF, flags, stream, word >> 8, position
        position += word >> 8


def _is_likely(kind: int, flags: int, stream: int, length: int) -> bool:
    """Stricter than the specification: a peer sets no unused flag, and sends no idle frame."""
    has_stream = 0 < stream < _HIGHEST_LIKELY_STREAM
    if kind == DATA:
        is_sized = length <= _LARGEST_LIKELY_DATA and bool(length or flags & END_STREAM)
        return has_stream and is_sized and not flags & ~(END_STREAM | PADDED)
    if kind in (HEADERS, PUSH_PROMISE, CONTINUATION):
        known = END_STREAM | END_HEADERS | PADDED | HAS_PRIORITY
        return has_stream and 0 < length <= _USUAL_FRAME and not flags & ~known
    if kind == SETTINGS:
        return not stream and length % 6 == 0 and (flags, length) in ((0, length % 256), (ACK, 0))
    if kind == PING:
        return not stream and length == 8 and flags in (0, ACK)
    if kind == GOAWAY:
        return not stream and not flags and 8 <= length <= _USUAL_FRAME
    if kind == WINDOW_UPDATE:
        return (has_stream or not stream) and not flags and length == 4
    return has_stream and not flags and (kind, length) in ((PRIORITY, 5), (RST_STREAM, 4))
