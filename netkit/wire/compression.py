"""HTTP's codings and WebSocket's permessage-deflate, undone a bounded piece at a time."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence

from netkit.wire.parsing import MAX_MESSAGE, LimitError, note

MAX_CODINGS = 4

_DEFLATE_RATIO = 1032  # the most that the format can reach
_DEFLATE_SLICE = 1024
_ZSTD_SLICE = 64  # four bytes can stand for 128 KiB
_BROTLI_PIECE = 2**16
_GZIP_MAGIC = b"\x1f\x8b"
_WINDOW = 2**zlib.MAX_WBITS
_FLUSH_MARKER = b"\x00\x00\xff\xff"
_LAST_BLOCK = b"\x01" + _FLUSH_MARKER
_LONGEST_TRIED = 2**20


class InflationBudget:
    """Holds Brotli, zstd and stacked codings, over a whole capture, to the ratio of deflate.

    They can make gigabytes of a few bytes, so a limit on each message would not bound the work.
    """

    _RESERVE = 4 * MAX_MESSAGE

    def __init__(self) -> None:
        self._left = self._RESERVE

    def credit(self, wire_size: int) -> None:
        self._left = min(self._left + _DEFLATE_RATIO * wire_size, self._RESERVE)

    def charge(self, size: int) -> None:
        self._left -= size

    def check(self) -> None:
        if self._left < 0:
            raise LimitError(f"the traffic inflates past the limit of {_DEFLATE_RATIO:,} times")


class _Coding(ABC):
    is_complete = False

    def __init__(self, name: str, problems: list[str]) -> None:
        self._name, self._problems = name, problems

    @abstractmethod
    def feed(self, data: bytes) -> Iterator[bytes]: ...

    def _invalid(self) -> ValueError:
        if self.is_complete:
            return ValueError(f"other bytes follow the {self._name} data")
        return ValueError(f"the body is not valid {self._name}")


class _Deflate(_Coding):
    """gzip or deflate: any number of members, each in whichever wrapper it really has."""

    _inflater: "zlib._Decompress | None" = None
    _start = b""

    def feed(self, data: bytes) -> Iterator[bytes]:
        for rest in _slices(data, _DEFLATE_SLICE):
            while rest:
                if self._inflater is None:
                    rest, self._start = self._start + rest, b""
                    if len(rest) < len(_GZIP_MAGIC):
                        self._start = rest
                        break
                    self._inflater = zlib.decompressobj(self._window_bits(rest))
                    self.is_complete = False
                try:
                    yield self._inflater.decompress(rest)
                except zlib.error:
                    raise self._invalid() from None
                rest = self._inflater.unused_data
                if self._inflater.eof:
                    self._inflater, self.is_complete = None, True

    def _window_bits(self, start: bytes) -> int:
        is_gzip, wants_gzip = start.startswith(_GZIP_MAGIC), self._name != "deflate"
        is_zlib = start[0] & 0x8F == 8 and int.from_bytes(start[:2]) % 31 == 0
        if not is_gzip and (self.is_complete or (wants_gzip and not is_zlib)):
            raise self._invalid()
        if not (is_gzip if wants_gzip else is_zlib):
            header = "gzip" if wants_gzip else "zlib"
            note(self._problems, f"the {self._name} body has no {header} header")
        return 32 + zlib.MAX_WBITS if is_gzip or is_zlib else -zlib.MAX_WBITS


class _Brotli(_Coding):
    def __init__(self, name: str, problems: list[str]) -> None:
        import brotli

        super().__init__(name, problems)
        self._decompressor, self._error = brotli.Decompressor(), brotli.error

    def feed(self, data: bytes) -> Iterator[bytes]:
        try:
            while piece := self._decompressor.process(data, output_buffer_limit=_BROTLI_PIECE):
                data = b""
                yield piece
        except self._error:
            raise self._invalid() from None
        self.is_complete = self._decompressor.is_finished()


class _Zstd(_Coding):
    def __init__(self, name: str, problems: list[str]) -> None:
        import zstandard

        super().__init__(name, problems)
        self._context, self._error = zstandard.ZstdDecompressor(), zstandard.ZstdError
        self._frame = self._context.decompressobj()

    def feed(self, data: bytes) -> Iterator[bytes]:
        for rest in _slices(data, _ZSTD_SLICE):
            while rest:
                try:
                    yield self._frame.decompress(rest)
                except self._error:
                    raise self._invalid() from None
                rest, self.is_complete = self._frame.unused_data, self._frame.eof
                if self.is_complete:
                    self._frame = self._context.decompressobj()


_CODINGS: dict[str, Callable[[str, list[str]], _Coding]] = {
    "gzip": _Deflate,
    "x-gzip": _Deflate,
    "deflate": _Deflate,
    "br": _Brotli,
    "zstd": _Zstd,
}


class BodyDecompressor:
    """Undoes the codings of one HTTP body, given in the order in which they were applied."""

    def __init__(self, names: Sequence[str], budget: InflationBudget, problems: list[str]) -> None:
        if len(names) > MAX_CODINGS:
            raise LimitError(f"the body is over the limit of {MAX_CODINGS} codings")
        for name in names:
            if name not in _CODINGS:
                raise LimitError(f"the body is left as sent, in the encoding '{name}'")
        self._codings = [_CODINGS[name](name, problems) for name in reversed(names)]
        self._budget = budget

    @property
    def is_complete(self) -> bool:
        return all(coding.is_complete for coding in self._codings)

    def feed(self, data: bytes) -> Iterable[bytes]:
        first, *others = self._codings
        pieces = first.feed(data) if isinstance(first, _Deflate) else self._budgeted(first, [data])
        for coding in others:
            pieces = self._budgeted(coding, pieces)
        return pieces

    def _budgeted(self, coding: _Coding, pieces: Iterable[bytes]) -> Iterator[bytes]:
        self._budget.check()
        try:
            for piece in pieces:
                for plain in coding.feed(piece):
                    self._budget.charge(len(plain))
                    self._budget.check()
                    yield plain
        except ValueError:
            self._budget.charge(MAX_MESSAGE // 4)  # for the window that it may have filled unseen
            raise


class MessageInflater:
    """Inflates one direction of permessage-deflate. The largest window fits any agreed one."""

    def __init__(self) -> None:
        self._window = b""
        self._restart()

    def _restart(self) -> None:
        self._inflater = zlib.decompressobj(-zlib.MAX_WBITS, self._window)
        self._has_input = False

    def feed(self, data: bytes) -> Iterator[bytes]:
        for rest in _slices(data, _DEFLATE_SLICE):
            while rest:
                try:
                    plain = self._inflater.decompress(rest)
                except zlib.error:
                    raise ValueError("the message is not valid deflate") from None
                self._window, self._has_input = (self._window + plain)[-_WINDOW:], True
                rest = self._inflater.unused_data
                if self._inflater.eof:  # a block with BFINAL set, after which the window lives on
                    self._restart()
                yield plain

    def end_message(self) -> Iterator[bytes]:
        return self.feed(_FLUSH_MARKER if self._has_input else b"")


def is_deflated_message(data: bytes) -> bool:
    """Whether it has the form of a permessage-deflate message, whatever it refers back to."""
    inflater = zlib.decompressobj(-zlib.MAX_WBITS, bytes(_WINDOW))
    try:
        inflater.decompress(data + _FLUSH_MARKER + _LAST_BLOCK, _LONGEST_TRIED)
    except zlib.error:
        return False
    return inflater.eof and not inflater.unused_data


def _slices(data: bytes, size: int) -> Iterator[bytes]:
    return (data[start : start + size] for start in range(0, len(data), size))
