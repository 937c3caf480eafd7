"""The length-prefixed messages in the body of a gRPC or gRPC-Web call."""

import binascii
import re
import struct
from collections.abc import Sequence
from typing import Literal, NamedTuple

from netkit.message import CaptureProblem, counted
from netkit.wire.compression import BodyDecompressor, InflationBudget
from netkit.wire.http_head import HttpUnit
from netkit.wire.parsing import MAX_MESSAGE, Content, problem_of
from netkit.wire.protobuf.records import FIXED_SIZES, MalformedError, WireType, read_varint

MEDIA_TYPE = "application/grpc"

_PREFIX = struct.Struct("!BI")
_COMPRESSED, _TRAILERS = 0x01, 0x80
_MAGICS = {b"\x1f\x8b": "gzip", b"\x78": "deflate", b"\x28\xb5\x2f\xfd": "zstd"}
_BASE64_RUN = re.compile(rb"[^=]+=*")
_MEDIA = re.compile(r"application/grpc(?:-web(?:-text)?)?(?:\+.*)?")
_PIECE = 1024
_FIELDS_SAMPLED = 16
_HIGHEST_LIKELY_FIELD = 2**14


class GrpcUnit(NamedTuple):
    kind: Literal["message", "trailers", "truncated", "malformed", "skipped"]
    data: bytes
    """Decompressed. Of a compressed message that cannot be, nothing is kept."""
    size: int
    """On the wire."""
    problems: Sequence[str] = ()
    is_compressed: bool = False


def is_grpc(media_type: str) -> bool:
    return media_type.startswith(MEDIA_TYPE) and _MEDIA.fullmatch(media_type) is not None


def framed(message: bytes) -> bytes:
    return _PREFIX.pack(0, len(message)) + message


class GrpcParser:
    """Reads one direction of one call. After a loss, it waits for a piece that begins a message."""

    def __init__(
        self, budget: InflationBudget, media_type: str, encoding: str | None, *, from_start: bool
    ) -> None:
        """`encoding` is the `grpc-encoding`, or None if the capture may lack that header."""
        self._budget, self._encoding = budget, encoding
        may_be_web = not media_type or media_type.startswith(f"{MEDIA_TYPE}-web")
        self._known_flags = _COMPRESSED | _TRAILERS if may_be_web else _COMPRESSED
        self._is_text = media_type.startswith(f"{MEDIA_TYPE}-web-text")
        self._is_synced = from_start
        self._is_sync_guessed = False
        self._text = self._prefix = b""
        self._body: Content | None = None
        self._problems: list[str] = []
        self._flags = self._length = self._left = 0
        self.skipped = 0
        """The bytes that were passed over since the last message."""

    @property
    def held(self) -> int:
        return len(self._prefix) if self._body is None else _PREFIX.size + len(self._body.data)

    def feed(self, data: bytes) -> list[GrpcUnit]:
        if self._is_text:
            try:
                data = self._from_base64(data)
            except binascii.Error:
                return self._refuse("the body is not valid base64", len(data))
        units: list[GrpcUnit] = []
        if not self._is_synced:
            if not begins_messages(data, self._known_flags):
                self.skipped += len(data)
                return units
            units, self._is_synced, self._is_sync_guessed = self._skip_report(), True, True
        data, self._prefix = self._prefix + data, b""
        position = 0
        while position < len(data):
            if self._body is not None:
                piece = data[position : position + self._left]
                position += len(piece)
                self._body.add(piece)
                units += self._advance(len(piece))
            elif data[position] & ~self._known_flags:
                problem = f"a message has the unknown flags {data[position]:#04x}"
                return units + self._refuse(problem, len(data) - position)
            elif position + _PREFIX.size > len(data):
                self._prefix = data[position:]
                break
            else:
                self._flags, self._length = _PREFIX.unpack_from(data, position)
                position += _PREFIX.size
                if position + self._length <= len(data):
                    units.append(self._unit(data[position : position + self._length]))
                    position += self._length
                else:
                    self._left, self._problems = self._length, []
                    self._body = Content("the message", self._problems)
        return units

    def skip(self, size: int) -> list[GrpcUnit]:
        """Pass over that many bytes, which the capture lacks."""
        if self._body is None or size > self._left or self._is_text:
            units = self.cut(CaptureProblem("the capture lacks a part of the message"))
            self._is_synced = False
            return units
        self._body.skip()
        return self._advance(size)

    def lose_sync(self) -> None:
        self._is_synced = False

    def cut(self, problem: str) -> list[GrpcUnit]:
        """Give up whatever is unfinished."""
        units = self._skip_report()
        if self._body is not None:
            self._body.stop(problem)
            units.append(self._conclude(self._body))
            self._is_synced = False
        elif begun := self._prefix + self._text:
            units.append(GrpcUnit("truncated", b"", len(begun), [problem]))
            self._is_synced, self._prefix, self._text = False, b"", b""
        return units

    def _from_base64(self, text: bytes) -> bytes:
        """A sender pads whatever it flushes, so padding may come anywhere."""
        text = self._text + text.translate(None, b"\r\n")
        end = len(text) - len(text) % 4
        self._text = text[end:]
        runs = _BASE64_RUN.findall(text, 0, end)
        return b"".join(binascii.a2b_base64(run, strict_mode=True) for run in runs)

    def _refuse(self, problem: str, size: int) -> list[GrpcUnit]:
        if not self._is_synced:
            self.skipped += size
            return []
        self._is_synced, self._body, self._prefix, self._text = False, None, b"", b""
        problem = CaptureProblem(problem) if self._is_sync_guessed else problem
        return [GrpcUnit("malformed", b"", size, [problem])]

    def _skip_report(self) -> list[GrpcUnit]:
        size, self.skipped = self.skipped, 0
        if not size:
            return []
        problem = CaptureProblem(f"no message begins in {counted(size, 'byte')} of the call")
        return [GrpcUnit("skipped", b"", size, [problem])]

    def _advance(self, size: int) -> list[GrpcUnit]:
        self._left -= size
        return [] if self._left or self._body is None else [self._conclude(self._body)]

    def _conclude(self, body: Content) -> GrpcUnit:
        self._body = None
        if body.is_whole:
            return self._unit(bytes(body.data))
        start = b"" if self._flags else bytes(body.data)
        size = _PREFIX.size + self._length - self._left
        return GrpcUnit("truncated", start, size, self._problems)

    def _unit(self, data: bytes) -> GrpcUnit:
        size = _PREFIX.size + len(data)
        kind: Literal["message", "trailers"] = "trailers" if self._flags & _TRAILERS else "message"
        if not self._flags & _COMPRESSED:
            return GrpcUnit(kind, data, size)
        problems: list[str] = []
        try:
            plain = self._decompressed(data, problems)
        except ValueError as error:
            return GrpcUnit("malformed", b"", size, [problem_of(error)], is_compressed=True)
        kind_read = kind if plain.is_whole else "truncated"
        return GrpcUnit(kind_read, bytes(plain.data), size, problems, is_compressed=True)

    def _decompressed(self, data: bytes, problems: list[str]) -> Content:
        if self._encoding in ("", "identity"):
            problems.append("the message is compressed, but its call names no grpc-encoding")
        named = self._encoding if self._encoding != "identity" else None
        name = named or _coding_of(data) or "unknown"
        decompressor = BodyDecompressor([name], self._budget, problems)
        plain = Content("the decompressed message", problems)
        self._budget.check()
        for piece in decompressor.feed(data):
            self._budget.charge(len(piece))  # the body around it may be compressed too
            plain.add(piece)
            if not plain.is_whole:
                return plain
        if data and not decompressor.is_complete:
            raise ValueError("the compressed message is cut short")
        return plain


def units_in_body(unit: HttpUnit, wire_size: int, budget: InflationBudget) -> list[GrpcUnit]:
    """The messages of a request or response that came with its body."""
    encoding = unit.headers.get("grpc-encoding", "")
    parser = GrpcParser(budget, unit.media_type, encoding, from_start=True)
    budget.credit(wire_size)
    units: list[GrpcUnit] = []
    for start in range(0, len(unit.body), _PIECE):
        if len(units) > wire_size:  # as only compression can make them
            problem = CaptureProblem("the body inflates to more messages than it has bytes")
            return [*units, GrpcUnit("skipped", b"", len(unit.body) - start, [problem])]
        units += parser.feed(unit.body[start : start + _PIECE])
    if unit.is_whole:
        return units + parser.cut("the message is unfinished, and the body ends")
    return units + parser.cut(CaptureProblem("the rest of the body is lacking"))


def begins_messages(data: bytes, known_flags: int = _COMPRESSED) -> bool:
    """Whether a piece of a body, with nothing known before it, begins with a message."""
    position = empty = 0
    while position + _PREFIX.size <= len(data):
        flags, length = _PREFIX.unpack_from(data, position)
        start = position + _PREFIX.size
        position = start + length
        body = data[start:position]
        empty += not length  # zeros in the middle of a message would look like several
        if flags & ~known_flags or length > MAX_MESSAGE or empty > 1:
            return False
        if not (
            _coding_of(body) if flags & _COMPRESSED else flags or _begins_protobuf(body, length)
        ):
            return False
    return position >= max(len(data), 1)


def _coding_of(data: bytes) -> str | None:
    return next((name for magic, name in _MAGICS.items() if data.startswith(magic)), None)


def _begins_protobuf(start: bytes, length: int) -> bool:
    """Whether the first fields are well formed, in a message of that length."""
    position = 0
    for _ in range(_FIELDS_SAMPLED):
        if position >= len(start):
            return position > 0 or not length
        try:
            tag, position = read_varint(start, position, len(start))
            if tag & 7 in FIXED_SIZES:
                position += FIXED_SIZES[WireType(tag & 7)]
            elif tag & 7 in (WireType.VARINT, WireType.BYTES):
                value, position = read_varint(start, position, len(start))
                position += value if tag & 7 == WireType.BYTES else 0
            else:
                return False
        except MalformedError:
            return len(start) < length and position > 0
        if not 0 < tag >> 3 < _HIGHEST_LIKELY_FIELD or position > length:
            return False
    return True
