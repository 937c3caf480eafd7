"""HTTP/1.x (RFC 9112), read passively. What breaks it but can still be read gets a problem."""

import re
from collections.abc import Callable, Iterator
from enum import Enum, auto

from netkit.message import CaptureProblem
from netkit.wire.compression import BodyDecompressor, InflationBudget
from netkit.wire.event_stream import EventParser, ServerEvent
from netkit.wire.http_head import HttpUnit, add_field, parse_request_line, parse_status_line
from netkit.wire.parsing import MAX_MESSAGE, Content, LimitError, Parser, note, problem_of

MAX_HEAD = 2**16
MAX_EVENTS = 2**14
"""The most events from one piece of a compressed event stream."""

_CHUNK_SIZE = re.compile(rb"([0-9A-Fa-f]+)[ \t]*(?:;.*)?", re.DOTALL)
_FRAMING_FIELD = re.compile(rb"(?i)(?:content-(?:length|encoding|type)|transfer-encoding):.{0,99}")
_HEAD_TOO_LARGE = f"the headers are over the limit of {MAX_HEAD:,} bytes"

Unit = HttpUnit | ServerEvent


class _State(Enum):
    START_LINE = auto()
    HEADERS = auto()
    SIZED_BODY = auto()
    BODY_UNTIL_CLOSE = auto()
    CHUNK_SIZE = auto()
    CHUNK = auto()
    CHUNK_END = auto()
    TRAILERS = auto()
    DONE = auto()


class HttpParser(Parser[Unit]):
    """Parses requests or responses. An event stream yields its head, and then each event."""

    def __init__(
        self, budget: InflationBudget, method_answered: Callable[[], str | None] | None = None
    ) -> None:
        """A parser of responses is told the method of each request, on which the length depends."""
        self._budget, self._method_answered = budget, method_answered
        self._line = bytearray()
        self._reset()

    def _reset(self) -> None:
        self._state = _State.START_LINE
        self._unit = HttpUnit("", {})
        self._body = Content("the body", [])
        self._events: _EventBody | None = None
        self._last_field: str | None = None
        self._head_size = self._left = 0
        self._may_lack_body = False  # as the answer to a HEAD that was not seen would

    @property
    def head(self) -> HttpUnit | None:
        """The head of the message whose body is awaited."""
        return None if self._state in (_State.START_LINE, _State.HEADERS) else self._unit

    def feed(self, data: bytes) -> Iterator[tuple[Unit | None, int]]:
        self._budget.credit(len(data))
        position = 0
        while position < len(data) or self._state is _State.DONE:
            if self._may_lack_body and data.startswith(b"HTTP/1.", position):
                self._state = _State.DONE
            self._may_lack_body = False
            if self._state is _State.DONE:
                yield self._conclude(), position
            elif self._state in (_State.SIZED_BODY, _State.CHUNK, _State.BODY_UNTIL_CLOSE):
                piece = data[position : position + self._left] if self._left else data[position:]
                position += len(piece)
                self._advance(len(piece))
                if self._events is None:
                    self._body.add(piece)
                else:
                    yield from ((event, position) for event in self._events.feed(piece))
            else:
                end = data.find(b"\n", position) + 1 or len(data)
                self._line += data[position : min(end, position + MAX_HEAD + 1 - len(self._line))]
                position = end
                if data[end - 1 : end] == b"\n":
                    yield from ((unit, position) for unit in self._read_line())
        self.inflated = self._events.held if self._events else 0
        if self._events is not None and self._events.parser.is_idle:
            yield None, position

    def skip(self, size: int) -> bool:
        is_inside = self._state in (_State.SIZED_BODY, _State.CHUNK) and size <= self._left
        if not (is_inside or self._state is _State.BODY_UNTIL_CLOSE) or self._may_lack_body:
            return False
        if self._events is not None and not self._events.skip():
            return False
        self._advance(size)
        self._body.skip()
        return True

    def cut(self, problem: str) -> Unit | None:
        if self._events is not None:
            return self._events.parser.cut(problem)
        if self.head is None:
            return None
        self._body.stop(problem)
        return self._conclude()

    def finish(self) -> Unit | None:
        is_whole = self._state is _State.BODY_UNTIL_CLOSE or self._may_lack_body
        return self._conclude() if is_whole else None

    def _advance(self, size: int) -> None:
        if self._state is not _State.BODY_UNTIL_CLOSE:
            self._left -= size
            if not self._left:
                self._state = _State.CHUNK_END if self._state is _State.CHUNK else _State.DONE

    def _read_line(self) -> Iterator[HttpUnit | None]:
        raw, self._line = bytes(self._line), bytearray()
        line, state = raw.removesuffix(b"\n").removesuffix(b"\r"), self._state
        if state is _State.START_LINE and not line:
            yield None
            return
        if state is _State.START_LINE:
            self._begin(line)
        if raw.endswith(b"\n") and not raw.endswith(b"\r\n"):
            note(self._unit.problems, "a line ends with a bare line feed")
        match state:
            case _State.HEADERS | _State.TRAILERS if line:
                self._add_field(line)
            case _State.HEADERS:
                self._begin_body()
                if self._events is not None:
                    yield self._unit
            case _State.TRAILERS:
                self._state = _State.DONE
            case _State.CHUNK_SIZE:
                if (size := _CHUNK_SIZE.fullmatch(line)) is None:
                    raise ValueError("a chunk does not begin with its size")
                self._left = int(size[1], 16)
                self._state = _State.CHUNK if self._left else _State.TRAILERS
            case _State.CHUNK_END:
                if line:
                    raise ValueError("a chunk is longer than its size says")
                self._state = _State.CHUNK_SIZE

    def _begin(self, line: bytes) -> None:
        if len(line) > MAX_HEAD:
            raise LimitError(_HEAD_TOO_LARGE)
        parse = parse_request_line if self._method_answered is None else parse_status_line
        self._unit, self._state, self._head_size = parse(line), _State.HEADERS, len(line)
        self._body = Content("the body", self._unit.problems)

    def _add_field(self, line: bytes) -> None:
        self._head_size += len(line)
        if self._head_size > MAX_HEAD:
            note(self._unit.problems, CaptureProblem(f"{_HEAD_TOO_LARGE}, so some are left out"))
            name = line.partition(b":")[0].lower()
            if not _FRAMING_FIELD.fullmatch(line) or name.decode() in self._unit.headers:
                return
        self._last_field = add_field(self._unit, line, self._last_field)

    def _begin_body(self) -> None:
        """Decide how the body is delimited, by RFC 9112, section 6.3."""
        unit, self._state, self._last_field = self._unit, _State.DONE, None
        method = self._method_answered() if self._method_answered else None
        if unit.status is not None and _has_no_body(unit.status, method):
            return
        if transfer := unit.codings("transfer-encoding"):
            if "content-length" in unit.headers:
                unit.problems.append("there is both a Transfer-Encoding and a Content-Length")
            if transfer[-1] != "chunked" and unit.status is None:
                raise ValueError("a request's last transfer coding is not chunked")
            is_chunked = transfer[-1] == "chunked"
            self._state = _State.CHUNK_SIZE if is_chunked else _State.BODY_UNTIL_CLOSE
        elif length := unit.content_length():
            self._state, self._left = _State.SIZED_BODY, length
        elif length is None and unit.status is not None:
            self._state = _State.BODY_UNTIL_CLOSE
        if unit.status is None or self._state is _State.DONE:
            return
        if unit.media_type == "text/event-stream":
            self._events = _EventBody(_decompressor(unit, self._budget))
        else:
            self._may_lack_body = method is None

    def _conclude(self) -> Unit | None:
        unit: Unit | None = self._unit
        if self._events is not None:
            unit = self._events.parser.cut("the event stream ends before the event's blank line")
        else:
            self._unit.body, self._unit.is_whole = plain_body(self._unit, self._body, self._budget)
        self._reset()
        return unit


def plain_body(unit: HttpUnit, sent: Content, budget: InflationBudget) -> tuple[bytes, bool]:
    """The body, decompressed as far as possible or else as sent, and whether it is whole."""
    if not sent.data:
        return b"", sent.is_whole
    plain = Content("the decompressed body", unit.problems)
    try:
        if (decompressor := _decompressor(unit, budget)) is None:
            return sent.value(), sent.is_whole
        for piece in decompressor.feed(bytes(sent.data)):
            plain.add(piece)
            if not plain.is_whole:
                return plain.value(), False
        if sent.is_whole and not decompressor.is_complete:
            raise ValueError("the compressed body is cut short")
    except ValueError as error:
        plain.stop(_RANGE_OF_COMPRESSED if unit.status == 206 else problem_of(error))
    plain.is_whole &= sent.is_whole
    return (plain.value() if plain.data or plain.is_whole else bytes(sent.data)), plain.is_whole


def _decompressor(unit: HttpUnit, budget: InflationBudget) -> BodyDecompressor | None:
    transfer = [name for name in unit.codings("transfer-encoding") if name != "chunked"]
    if not (names := unit.codings("content-encoding") + transfer):
        return None
    return BodyDecompressor(names, budget, unit.problems)


_RANGE_OF_COMPRESSED = CaptureProblem("a range of a compressed body cannot be read alone")


class _EventBody:
    def __init__(self, decompressor: BodyDecompressor | None) -> None:
        self.parser = EventParser()
        self._decompressor = decompressor
        self._window = 0

    @property
    def held(self) -> int:
        return len(self.parser.content.data) + min(self._window, MAX_MESSAGE)

    def feed(self, data: bytes) -> Iterator[ServerEvent]:
        if self._decompressor is None:
            yield from self.parser.feed(data)
            return
        count = 0
        for piece in self._decompressor.feed(data):
            self._window += len(piece)
            for event in self.parser.feed(piece):
                if (count := count + 1) > MAX_EVENTS:
                    raise LimitError(f"over the limit of {MAX_EVENTS:,} compressed events at once")
                yield event

    def skip(self) -> bool:
        if self._decompressor is None:
            self.parser.skip()
        return self._decompressor is None


def _has_no_body(status: int, method: str | None) -> bool:
    is_tunnel = method == "CONNECT" and status // 100 == 2
    return status < 200 or status in (204, 304) or method == "HEAD" or is_tunnel
