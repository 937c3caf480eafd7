"""WebSocket (RFC 6455 and 7692), read passively. What breaks it but can be read gets a problem."""

from collections.abc import Iterator
from typing import NamedTuple

from netkit.message import CaptureProblem
from netkit.wire.compression import MessageInflater
from netkit.wire.parsing import Content, Parser, note

_CONTINUATION, _TEXT, _BINARY, _CLOSE = 0, 1, 2, 8
_TYPES = {_TEXT: "text", _BINARY: "binary", _CLOSE: "close", 9: "ping", 10: "pong"}
_FINAL, _COMPRESSED, _RESERVED, _MASKED = 0x80, 0x40, 0x70, 0x80
_LONGEST_HEADER = 14
_LONGEST_CONTROL = 125
_CLOSE_CODES = (range(1000, 1004), range(1007, 1015), range(3000, 5000))


class WebSocketUnit(NamedTuple):
    type: str
    data: str | bytes
    size: int
    """The message's size on the wire, over all its frames."""
    is_compressed: bool
    close_code: int | None
    problems: list[str]
    is_whole: bool


class _FrameHeader(NamedTuple):
    first_byte: int
    size: int
    length: int
    mask: bytes
    is_minimal: bool


class _PartialMessage:
    def __init__(self, opcode: int, *, is_compressed: bool = False) -> None:
        self.opcode, self.is_compressed = opcode, is_compressed
        self.problems: list[str] = []
        self.content = Content("the message", self.problems)
        self.size = 0
        self.inflates = is_compressed


def frame_end(data: bytes, start: int) -> int | None:
    header = _header(data[start : start + _LONGEST_HEADER])
    return None if header is None else start + header.size + header.length


def whole_frames(data: bytes) -> Iterator[tuple[int, bytes]]:
    """The first byte and the unmasked payload of each frame, in data that ends with a frame."""
    start = 0
    while header := _header(data[start : start + _LONGEST_HEADER]):
        start += header.size + header.length
        yield header.first_byte, _unmasked(data[start - header.length : start], header.mask, 0)


class WebSocketParser(Parser[WebSocketUnit]):
    def __init__(self, *, from_client: bool, extensions: str | None, from_start: bool) -> None:
        """`extensions` are those that the handshake agreed on, or None if it was not seen."""
        self._from_client, self._extensions = from_client, extensions
        self._knows_fragments = self._knows_window = from_start
        self._inflater: MessageInflater | None = None
        self._message: _PartialMessage | None = None
        self._frame: tuple[_FrameHeader, _PartialMessage] | None = None
        self._partial_header = b""
        self._left = 0
        self._has_closed = False

    def feed(self, data: bytes) -> Iterator[tuple[WebSocketUnit, int]]:
        position = 0
        while True:
            if self._frame is None:
                start = self._partial_header + data[position : position + _LONGEST_HEADER]
                if (header := _header(start)) is None:
                    self._partial_header = start
                    return
                if header.first_byte & 0x0F in (_TEXT, _BINARY) and self._message is not None:
                    self._message.content.stop("a new message begins before its last fragment")
                    yield self._conclude(self._message), position
                position += header.size - len(self._partial_header)
                self._partial_header, self._left = b"", header.length
                self._frame = header, self._begin_frame(header)
            header, message = self._frame
            piece = data[position : position + self._left]
            self._add(message, _unmasked(piece, header.mask, header.length - self._left))
            self.inflated = len(self._message.content.data) if self._message else 0
            position, self._left = position + len(piece), self._left - len(piece)
            if self._left:
                return
            self._frame = None
            if header.first_byte & _FINAL or message is not self._message:
                self._add(message, b"", is_last=True)
                yield self._conclude(message), position

    def skip(self, size: int) -> bool:
        if self._frame is None or size > self._left:
            return False
        message = self._frame[1]
        self._left -= size
        message.size += size
        message.content.skip()
        if message.inflates:
            self._lose_window(message)
        return True

    def cut(self, problem: str) -> WebSocketUnit | None:
        message = self._message or (self._frame[1] if self._frame else None)
        if message is None:
            return None
        message.content.stop(problem)
        return self._conclude(message)

    def _begin_frame(self, header: _FrameHeader) -> _PartialMessage:
        opcode, reserved = header.first_byte & 0x0F, header.first_byte & _RESERVED
        if opcode != _CONTINUATION and opcode not in _TYPES:
            raise ValueError(f"opcode {opcode} is reserved")
        if opcode >= _CLOSE:
            message = _PartialMessage(opcode)
            if header.length > _LONGEST_CONTROL or not header.first_byte & _FINAL:
                message.problems.append("a control frame is fragmented, or over 125 bytes")
        elif opcode == _CONTINUATION:
            message = self._message = self._message or self._without_start()
        else:
            message = self._message = self._begin_message(opcode, bool(reserved & _COMPRESSED))
            reserved &= ~_COMPRESSED
        message.size += header.size
        if reserved and self._extensions in ("", "permessage-deflate"):
            note(message.problems, "a reserved bit is set")
        elif reserved:
            message.content.stop(CaptureProblem("it uses an extension that is not read"))
        if not header.is_minimal:
            note(message.problems, "a frame's length is not in its shortest form")
        if self._extensions is not None and bool(header.mask) != self._from_client:
            fault = "a client's frame is not" if self._from_client else "a server's frame is"
            note(message.problems, f"{fault} masked")
        return message

    def _begin_message(self, opcode: int, is_compressed: bool) -> _PartialMessage:
        message, self._knows_fragments = _PartialMessage(opcode, is_compressed=is_compressed), True
        if is_compressed and self._extensions == "":
            message.problems.append("it is marked as compressed, which was not agreed")
        if self._has_closed:
            message.problems.append("it follows its sender's close")
        return message

    def _without_start(self) -> _PartialMessage:
        message = _PartialMessage(_BINARY)
        if self._knows_fragments:
            message.problems.append("a continuation frame continues no message")
        else:
            message.content.stop(CaptureProblem("the capture lacks its first fragment"))
        return message

    def _add(self, message: _PartialMessage, data: bytes, *, is_last: bool = False) -> None:
        """Past the size limit it still inflates, since later messages refer back to this one."""
        message.size += len(data)
        if not message.is_compressed:
            message.content.add(data)
        elif message.inflates:
            inflater = self._inflater = self._inflater or MessageInflater()
            try:
                for piece in inflater.end_message() if is_last else inflater.feed(data):
                    message.content.add(piece)
            except ValueError as error:
                lacking = CaptureProblem("it is compressed against messages that were not read")
                message.content.stop(str(error) if self._knows_window else lacking)
                self._lose_window(message)

    def _lose_window(self, message: _PartialMessage) -> None:
        self._inflater, self._knows_window, message.inflates = None, False, False

    def _conclude(self, message: _PartialMessage) -> WebSocketUnit:
        if message is self._message:
            self._message, self.inflated = None, 0
        payload, problems, code = message.content.value(), message.problems, None
        if message.opcode == _CLOSE:
            self._has_closed = True
            if len(payload) > 1:
                code = int.from_bytes(payload[:2])
                if not any(code in codes for codes in _CLOSE_CODES):
                    problems.append(f"the close code {code} may not be sent")
            elif payload and message.content.is_whole:
                problems.append("the close code has only one byte")
            payload = payload[2:]
        return WebSocketUnit(
            _TYPES[message.opcode],
            _text(payload, problems) if message.opcode in (_TEXT, _CLOSE) else payload,
            message.size,
            message.is_compressed,
            code,
            problems,
            message.content.is_whole,
        )


def _header(data: bytes) -> _FrameHeader | None:
    """The frame header at the start of `data`, or None until it is whole."""
    if len(data) < 2:
        return None
    length, end, least = data[1] & 0x7F, 2, 0
    if length >= 126:
        end, least = (4, 126) if length == 126 else (10, 2**16)
        length = int.from_bytes(data[2:end])
    size = end + 4 if data[1] & _MASKED else end
    if len(data) < size:
        return None
    if length >= 2**63:
        raise ValueError("a frame's length has its top bit set")
    return _FrameHeader(data[0], size, length, data[end:size], length >= least)


def _unmasked(data: bytes, mask: bytes, offset: int) -> bytes:
    if not mask:
        return data
    size, shift = len(data), offset % 4
    key = (mask * (size // 4 + 2))[shift : shift + size]
    return (int.from_bytes(data) ^ int.from_bytes(key)).to_bytes(size)


def _text(data: bytes, problems: list[str]) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        problems.append("the text is not UTF-8")
        return data.decode(errors="backslashreplace")
