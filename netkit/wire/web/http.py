"""HTTP/1.x, read passively: each message gets an h11 connection that is ready for just it."""

import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import h11

from netkit.message import CaptureProblem
from netkit.wire.web.parsing import MAX_MESSAGE, LimitError, Parser, TooLargeError, inflation_limit

MAX_HEAD = 2**16

_END_OF_HEAD = re.compile(rb"\n\r?\n")
_VERSION = re.compile(rb"HTTP/(1\.\d)")
_ZLIB_OR_GZIP = 32 + zlib.MAX_WBITS


@dataclass
class HttpUnit:
    version: str
    headers: dict[str, str]
    """By lower-case name. Repeats are joined with commas."""
    method: str | None = None
    path: str | None = None
    status: int | None = None
    body: bytes = b""
    problems: list[str] = field(default_factory=list)


class HttpParser(Parser[HttpUnit]):
    def __init__(self, method_answered: Callable[[], str] | None = None) -> None:
        """A parser of responses is told the method of each request, on which the length depends."""
        self._method_answered = method_answered
        self._reset()

    def _reset(self) -> None:
        self._head = bytearray()
        self._connection: h11.Connection | None = None
        self._unit = HttpUnit("", {})
        self._body = bytearray()

    def feed(self, data: bytes) -> Iterator[tuple[HttpUnit, int]]:
        rest = data
        while rest:
            if self._connection is None and not (rest := self._begin(rest)):
                return
            assert self._connection is not None
            if not self._read(self._connection, rest):
                return
            rest = self._connection.trailing_data[0]
            yield self._conclude(), len(data) - len(rest)

    def finish(self) -> HttpUnit | None:
        try:
            is_whole = self._connection is not None and self._read(self._connection, b"")
        except ValueError:
            return None
        return self._conclude() if is_whole else None

    def _begin(self, data: bytes) -> bytes:
        """Nothing until the head is whole, and then all that has come, for h11 to read."""
        searched = max(len(self._head) - 2, 0)
        self._head += data if self._head else data.lstrip(b"\r\n")
        if not _END_OF_HEAD.search(self._head, searched):
            if len(self._head) > MAX_HEAD:
                raise LimitError(f"the headers are over the limit of {MAX_HEAD:,} bytes")
            return b""
        version = _VERSION.search(self._head, 0, self._head.index(b"\n"))
        self._unit.version = version[1].decode() if version else ""
        if self._method_answered is None:
            self._connection = h11.Connection(h11.SERVER, MAX_HEAD)
            # h11 refuses a 1.1 request with no Host, which hand-written clients do send.
            return bytes(self._head).replace(b" HTTP/1.1", b" HTTP/1.0", 1)
        self._connection = h11.Connection(h11.CLIENT, MAX_HEAD)
        headers = [("Host", "-"), ("Upgrade", "-")]
        self._connection.send(
            h11.Request(method=self._method_answered(), target="/", headers=headers)
        )
        self._connection.send(h11.EndOfMessage())
        return bytes(self._head)

    def _read(self, connection: h11.Connection, data: bytes) -> bool:
        """Whether the message is now whole."""
        unit = self._unit
        try:
            connection.receive_data(data)
            while (event := connection.next_event()) is not h11.NEED_DATA:
                if isinstance(event, h11.Data):
                    self._body += event.data if len(self._body) <= MAX_MESSAGE else b""
                    continue
                if isinstance(event, h11.Request):
                    unit.method, unit.path = event.method.decode(), _text(event.target)
                elif isinstance(event, h11.Response | h11.InformationalResponse):
                    unit.status = event.status_code
                for name, value in getattr(event, "headers", ()):
                    earlier = unit.headers.get(name.decode())
                    unit.headers[name.decode()] = ", ".join(filter(None, (earlier, _text(value))))
                if not isinstance(event, h11.Request | h11.Response):
                    return True
        except h11.RemoteProtocolError as error:
            # Its text goes on to quote the line, which may hold a secret.
            raise ValueError(str(error).partition(": ")[0]) from None
        return False

    def _conclude(self) -> HttpUnit:
        unit, body = self._unit, bytes(self._body)
        self._reset()
        try:
            if len(body) > MAX_MESSAGE:
                raise TooLargeError("the body")
            unit.body = _decompressed(body, unit.headers.get("content-encoding", "").lower())
        except TooLargeError as error:
            unit.problems.append(CaptureProblem(f"{error}, so it is left out"))
        except ValueError as error:
            unit.body = body
            unit.problems.append(str(error))
        return unit


def _decompressed(body: bytes, encoding: str) -> bytes:
    if not body or encoding in ("", "identity"):
        return body
    if encoding not in ("gzip", "x-gzip", "deflate"):
        raise ValueError(f"the body is left as sent, in the encoding '{encoding}'")
    inflater, limit = zlib.decompressobj(_ZLIB_OR_GZIP), inflation_limit(len(body))
    try:
        plain = inflater.decompress(body, limit + 1)
    except zlib.error:
        raise ValueError(f"the body is not valid {encoding}") from None
    if len(plain) > limit:
        raise TooLargeError(f"decompressed from {len(body):,} bytes, the body", limit)
    if not inflater.eof:
        raise ValueError(f"the {encoding} body is cut short")
    return plain


def _text(value: bytes) -> str:
    return value.decode(errors="backslashreplace")
